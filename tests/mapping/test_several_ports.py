"""An input or an output may be spread over `ports`, and an iteration may hold several `frames`."""

import numpy as np
import pytest

import tilesim
from tests.helpers import errors, found, succeeded, write
from tilesim.cli import main


def columns(ports=4, written=4, dtype="int16"):
    """Each link takes two columns of a 64 x 8 matrix, and they come back in reverse order."""
    part = {"sizes": [64, 2], "strides": [8, 1]}
    return {
        "iterations": 4,
        "inputs": {"x": {"dtype": dtype, "size": 512, "data": "ramp", "ports": ports}},
        "outputs": {"y": {"shape": [64, 4, 2], "ports": written}},
        "links": [
            {"for": {"i": written}, "from": "x", "to": "y"}
            | {"read": part | {"offset": "2 * i"}, "write": part | {"offset": "6 - 2 * i"}}
        ],
    }


EXPECTED = np.arange(4 * 512).reshape(4, 64, 4, 2)[:, :, ::-1]


@pytest.mark.parametrize("engine", ["simpy", "compiled"])
def test_each_link_carries_its_own_part_on_its_own_stream(engine):
    result = succeeded(tilesim.run("aie", columns(), engine=engine, values=True))
    assert (result.outputs["y"] == EXPECTED).all()
    assert result.report["period_cycles"] == 512 * 2 / 4 / 4  # bytes, over four streams of a word a cycle


@pytest.mark.parametrize("dtype", ["int16", "int32"])
def test_the_emitted_design_is_the_same(dtype, tmp_path):
    path = write(tmp_path, columns(dtype=dtype) | {"frames": 2})
    assert main(["check", "aie", str(path), "--emit", str(tmp_path / "emitted.yaml")]) == 0
    first, second = (succeeded(tilesim.run("aie", each)) for each in (path, tmp_path / "emitted.yaml"))
    assert (second.outputs["y"] == EXPECTED).all()
    assert all(first.report[key] == second.report[key] for key in ("cycles", "frames_per_second"))


def test_ports_must_match_the_links_and_fill_the_output():
    assert errors(tilesim.check("aie", columns(ports=3))) == ["port"]
    assert (
        "384 of the 512"
        in found(tilesim.check("aie", columns(ports=3, written=3)), "unwritten")[0]["message"]
    )


def test_frames_count_toward_the_rate_and_not_the_period():
    one, four = (tilesim.run("aie", columns() | {"frames": n}, timing_only=True) for n in (1, 4))
    assert four.report["period_cycles"] == one.report["period_cycles"]
    assert four.report["frames_per_second"] == 4 * one.report["frames_per_second"]
    assert "(4 every 64 cycles" in str(four)
