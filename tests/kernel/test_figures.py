"""The table of cycles in docs/kernel-library.md is what the schedules give."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.kernel.bench import Bench
from tilesim.machine.dtypes import DTYPES

PAGE = Path(__file__).parents[2] / "docs/kernel-library.md"
ROWS = re.findall(r"^\| `(\w+)` \| `(.*)` \| ([\d,]+) \| (.*?) ?\|$", PAGE.read_text(), re.MULTILINE)


class Zeros:
    def read(self, dtype, shape):
        return np.zeros(dtype.shaped(shape), dtype.array)


def figures(name, written):
    arguments = {
        key: tuple(v) if isinstance(v, list) else DTYPES.get(v, v)
        for key, v in yaml.safe_load(f"{{{written}}}").items()
    }
    arrays = {"conv2d": "weights", "conv2d_binary": "weights", "dense": "weights", "fir": "taps"}
    schedule = Bench(name, **arguments, **({arrays[name]: Zeros()} if name in arrays else {})).schedule
    cost = schedule.ideal_cost
    return f"{cost.busy:,}", f"{cost.macs / cost.busy / schedule.peak_macs:.0%}" if cost.macs else ""


@pytest.mark.parametrize(("name", "written", "cycles", "share"), ROWS)
def test_documented_cycles(name, written, cycles, share):
    assert figures(name, written) == (cycles, share)


def test_the_table_is_read_whole():
    assert len(ROWS) == PAGE.read_text().split("## Cycles on AIE-ML")[1].count("\n| `") > 0
