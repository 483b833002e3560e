from pathlib import Path

import pytest

from tilesim.search.sweep.grid import points_of
from tilesim.spec.diagnostics import Invalid


@pytest.mark.parametrize(
    ("given", "values"),
    [
        ("1, 2,4,2", ["1", "2", "4"]),
        ("1..3,8", ["1", "2", "3", "8"]),
        ("0..50:16", ["0", "16", "32", "48"]),
        ("1..20:*2", ["1", "2", "4", "8", "16"]),
        ("1..-1", ["1", "0", "-1"]),
        ("4..1:-2", ["4", "2"]),
        ("0.1..0.3:0.1", ["0.1", "0.2", "0.3"]),
        ("1 GHz..1.5 GHz:250 MHz", ["1 GHz", "1.25 GHz", "1.5 GHz"]),
        ("32kB..128kB:x2", ["32kB", "64kB", "128kB"]),
        ("1GB/s..2GB/s", ["1GB/s", "2GB/s"]),
        ("[south, west],[north]", ["[south, west]", "[north]"]),
        ("../a.npy,1/../b.npy,k.py:fast", ["../a.npy", "1/../b.npy", "k.py:fast"]),
        (range(2, 7, 2), ["2", "4", "6"]),
        (["1..2", 0.5], ["1..2", "0.5"]),
        (Path("x.npy"), ["x.npy"]),
    ],
)
def test_values(given, values):
    assert points_of({"N": given}) == [{"N": value} for value in values]


def test_the_last_name_changes_fastest():
    assert [p["A"] + p["B"] for p in points_of({"A": "1,2", "B": "x,y"})] == ["1x", "1y", "2x", "2y"]


@pytest.mark.parametrize(
    ("vary", "words"),
    [
        ({}, "something to vary"),
        ({"N": ""}, "a value is missing"),
        ({"N": "1,,2"}, "a value is missing"),
        ({"N": []}, "a value is missing"),
        ({"N": "1:8"}, "is not a range"),
        ({"N": "1.."}, "is not a range"),
        ({"N": "1...8"}, "is not a range"),
        ({"N": "1..2..3"}, "cannot read"),
        ({"N": "1..8:0"}, "can't be 0"),
        ({"N": "0..8:*2"}, "from above 0"),
        ({"N": "1..8:*1"}, "by a factor"),
        ({"N": "1..2GHz"}, "a unit"),
        ({"N": "1..1e30"}, "more than 100,000 values"),
        ({"A": "1..1000", "B": "1..1000"}, "1,000,000 points"),
    ],
)
def test_bad_values(vary, words):
    with pytest.raises(Invalid, match=words):
        points_of(vary)
