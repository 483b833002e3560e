"""What `--emit` writes runs in the same cycles with the same data, on every machine and at other widths."""

import numpy as np
import pytest

import tilesim
from tests.helpers import WORKLOADS, succeeded, write
from tests.random_designs import random_workload
from tilesim.frontends.tiles.writer import emit
from tilesim.search.candidate import prepare

MACHINES = ["aie", "aie1", "npu1", "npu2", "small"]
WIDTHS = [
    {},
    {"machine.stream.width": "8 B"},
    {"machine.stream.width": "2 B"},
    {"machine.stream.width": "16 B", "machine.compute.alignment": "128 B"},
]


def round_trip(folder, path, machine, settings):
    """Returns the first run."""
    text = emit(prepare(machine, path, settings).design, folder)
    changes = {name: value for name, value in settings.items() if name.startswith("machine.")}
    before = succeeded(tilesim.run(machine, path, set=settings))
    after = succeeded(tilesim.run(machine, write(folder, text, "emitted.yaml"), set=changes))
    for key in "cycles", "latency_cycles", "period_cycles", "outputs", "resources":
        assert after.report[key] == before.report[key], key
    return before


def suited(workload, machine):
    """Only `aie` and `aie1` have many PLIOs, and `aie1` has no memory tiles."""
    for port in [*workload["inputs"].values(), *workload["outputs"].values()]:
        if machine.startswith("npu"):
            port.pop("bits", None), port.pop("clock", None)
    for buffer in workload["buffers"].values() if machine == "aie1" else ():
        buffer["via"] = "dram"
    return workload


def fitting_designs(machine, settings, folder, seeds):
    for seed in seeds:
        workload, shallow = random_workload(seed)
        changes = settings | ({} if machine.startswith("npu") else shallow)
        path = write(folder, suited(workload, machine))
        if tilesim.check(machine, path, set=changes).status != "refused":
            yield path, changes


@pytest.mark.parametrize("width", range(len(WIDTHS)))
@pytest.mark.parametrize("machine", MACHINES)
def test_random_designs_on_every_machine(machine, width, tmp_path):
    designs = fitting_designs(machine, WIDTHS[width], tmp_path, range(100 * width, 100 * width + 100))
    for _ in range(2):
        path, settings = next(designs)
        for values in round_trip(tmp_path, path, machine, settings).outputs.values():
            np.testing.assert_array_equal(values.ravel(), np.arange(values.size))


def test_binary_locks(tmp_path):
    round_trip(tmp_path, WORKLOADS / "gemm_plio.yaml", "aie1", {"K": 128, "ROWS": 2, "COLS": 2})
    assert "copies: 2" in (tmp_path / "emitted.yaml").read_text()
