"""docs/torq.md and docs/fpga.md are whole, and their figures are today's."""

import inspect
import re

import pytest
import yaml

import tilesim
from tests.helpers import ROOT
from tilesim.kernel.library.accelerators import LIBRARIES


def page(machine):
    return (ROOT / f"docs/{machine}.md").read_text()


def keys(table):
    for key, value in table.items():
        yield key
        if isinstance(value, dict) and key not in ("products", "strided", "widths", "strides"):
            yield from keys(value)


@pytest.mark.parametrize("machine", ["torq", "fpga"])
def test_every_key_kernel_and_argument_is_on_the_page(machine):
    names = {*keys(yaml.safe_load((ROOT / f"configs/{machine}.yaml").read_text()))} - {
        "format",
        "name",
        "kind",
    }
    for name, kernel in LIBRARIES[machine].items():
        names |= {name, *list(inspect.signature(kernel.function).parameters)[1:]}
    assert names - set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", page(machine))))) == set()


@pytest.mark.parametrize("machine", ["aie", "torq", "fpga"])
def test_the_table_of_three_machines(machine):
    workload, *stated = re.search(rf"\| `{machine}` \| `(\w+)` \| (\S+) \| (\S+) \|", page("fpga")).groups()
    report = tilesim.run(machine, workload, timing_only=True).report
    found = [report[f"{figure}_cycles"] / report["clock_hz"] * 1e6 for figure in ("latency", "period")]
    assert [f"{float(f'{us:.3g}'):,g}" for us in found] == stated, "renew the row in docs/fpga.md"
