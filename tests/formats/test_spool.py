"""With `out`, long outputs go to the disk as they arrive."""

import hashlib
import tracemalloc

import numpy as np
import pytest

import tilesim
from tilesim.formats import spool

SIZE = 4096


def doubling(dtype, **output):
    return {
        "format": 1,
        "inputs": {"x": {"dtype": dtype, "size": SIZE, "data": "ramp"}},
        "kernels": {"twice": {"use": "add", "with": {"dtype": dtype, "size": SIZE}}},
        "outputs": {"y": {"dtype": dtype, "size": SIZE} | output},
        "links": ["x -> twice.a", "x -> twice.b", "twice.out -> y"],
    }


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr(spool, "PIECE_BYTES", 2**15)


@pytest.mark.parametrize("dtype", ["int32", "bfloat16"])
@pytest.mark.parametrize("engine", ["simpy", "compiled"])
def test_outputs_on_the_disk_are_those_in_memory(tmp_path, dtype, engine):
    x = np.random.default_rng(0).integers(-100, 100, (25, SIZE))
    options = {"iterations": 25, "inputs": {"x": x}, "engine": engine, "values": True}
    result = tilesim.run("aie", doubling(dtype), out=tmp_path, **options)
    assert result.status == "ok", result
    wanted = (2 * x).astype(result.outputs["y"].dtype)
    np.testing.assert_array_equal(result.outputs["y"], wanted)
    np.testing.assert_array_equal(np.load(tmp_path / "outputs.npz")["y"], wanted)
    assert result.report["outputs"]["y"]["sha256"] == hashlib.sha256(wanted.data).hexdigest()
    assert result.report == tilesim.run("aie", doubling(dtype), **options).report
    assert {path.name for path in tmp_path.iterdir()} == {"outputs.npz", "report.json"}


def test_a_wrong_element_is_found_in_a_late_piece(tmp_path):
    wanted = 2 * np.arange(25 * SIZE, dtype=np.int32)
    wanted[21 * SIZE + 5] += 1
    np.save(tmp_path / "y.npy", wanted)
    result = tilesim.run(
        "aie", doubling("int32", expect=str(tmp_path / "y.npy")), iterations=25, out=tmp_path
    )
    assert "in 1 of 102,400 elements. The first is [5] of iteration 21" in str(result)


def test_memory_does_not_grow_with_the_run(tmp_path):
    def peak(iterations):
        tracemalloc.start()
        assert tilesim.run("aie", doubling("int32"), iterations=iterations, out=tmp_path).status == "ok"
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(4)
    assert peak(400) - peak(40) < 360 * SIZE * 4 / 10


def test_a_run_that_the_disk_cannot_hold_is_refused_before_it_starts(tmp_path):
    result = tilesim.run("aie", doubling("int32"), iterations=10**9, out=tmp_path)
    assert result.status == "invalid"
    assert "they come to 16,384,000,000,000 bytes, and the disk has" in str(result)
