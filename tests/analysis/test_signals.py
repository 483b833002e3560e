"""Signals, worked on piece by piece in native code, agree with the same values written out cycle by cycle."""

from itertools import groupby

import numpy as np
import pytest

from tilesim.analysis import signals


@pytest.fixture(params=["native", "python"], autouse=True)
def loops(request, monkeypatch):
    """In Python, NumPy also checks each index."""
    for name in ("_extend", "_gather") if request.param == "python" else ():
        monkeypatch.setattr(signals, name, getattr(signals, name).__wrapped__)


def changes(random):
    count = random.integers(1, 40)
    return np.column_stack([np.sort(random.integers(0, 30, count)), random.integers(-1, 2, count)])


def in_pieces(rows, random):
    return filter(len, np.split(rows, np.sort(random.integers(0, len(rows), 6))))


def test_stretches_are_the_runs_of_each_cycles_last_value():
    random = np.random.default_rng(1)
    for _ in range(200):
        rows, (start, end) = changes(random), sorted(random.integers(0, 35, 2))
        values = np.zeros(35, int)
        for cycle, value in rows:
            values[cycle:] = value
        runs = [(list(cycles), value) for value, cycles in groupby(range(start, end), values.__getitem__)]
        found = [
            row for part in signals.stretches(in_pieces(rows, random), 0, start, end) for row in part.tolist()
        ]
        assert found == [[cycles[0], cycles[-1] + 1, value] for cycles, value in runs]


def test_merging_sorts_by_cycle_and_names_each_rows_table():
    random = np.random.default_rng(2)
    for _ in range(100):
        tables = [changes(random) for _ in range(random.integers(1, 5))]
        found = np.concatenate([*signals.merged([in_pieces(rows, random) for rows in tables])])
        assert (np.diff(found[:, 0]) >= 0).all()
        assert [found[found[:, 2] == n, :2].tolist() for n in range(len(tables))] == [
            t.tolist() for t in tables
        ]
