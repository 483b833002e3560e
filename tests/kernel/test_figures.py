"""The table of cycles in docs/kernel-library.md is what the schedules give."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from tests.kernel.bench import Bench, core
from tilesim.machine.dtypes import DTYPES
from tilesim.spec.diagnostics import Refused

PAGE = Path(__file__).parents[2] / "docs/kernel-library.md"
MACHINES = ["aie", "aie1", "npu2"]
TABLE = PAGE.read_text().split("## Cycles")[1]
ROWS = re.findall(r"^\| `(\w+)` \| `(.*)` \|(.*)\|$", TABLE, re.MULTILINE)


class Zeros:
    def read(self, dtype, shape):
        return np.zeros(dtype.shaped(shape), dtype.array)


def scheduled(name, written, machine):
    arguments = {
        key: tuple(v) if isinstance(v, list) else DTYPES.get(v, v)
        for key, v in yaml.safe_load(f"{{{written}}}").items()
    }
    arrays = {"conv2d": "weights", "conv2d_binary": "weights", "dense": "weights", "fir": "taps"}
    given = {arrays[name]: Zeros()} if name in arrays else {}
    return Bench(name, core(machine), **arguments, **given).schedule


def cell(name, written, machine):
    try:
        schedule = scheduled(name, written, machine)
    except Refused:
        return "-"
    cost = schedule.ideal_cost
    share = cost.macs and cost.macs / cost.busy / schedule.peak_macs
    return f"{cost.busy:,}" + f" ({share:.0%})" * (share >= 0.01)


@pytest.mark.parametrize(("name", "written", "cells"), ROWS)
def test_documented_cycles(name, written, cells):
    assert [cell(name, written, machine) for machine in MACHINES] == [c.strip() for c in cells.split("|")]


def test_the_table_is_read_whole():
    assert len(ROWS) == TABLE.count("\n| `") > 0
