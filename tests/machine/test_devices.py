"""What sets the bundled devices apart, and a matrix product on each."""

import numpy as np
import pytest

import tilesim
from tests.helpers import ROOT, check, errors, found, random_integers, succeeded
from tests.kernel.plain import tiled


@pytest.mark.parametrize("machine", ["npu1", "npu2", "small"])
def test_gemm_from_dram(machine):
    result = succeeded(tilesim.run(machine, "gemm", set={"M": 128, "K": 128, "N": 64, "ROWS": 2, "COLS": 1}))
    a, b = random_integers(1, -128, 127, 128, 128), random_integers(2, -128, 127, 128, 64)
    np.testing.assert_array_equal(result.outputs["c"][0], a @ b)


def test_gemm_from_programmable_logic():
    result = succeeded(tilesim.run("aie1", "gemm_plio", set={"K": 128, "ROWS": 2, "COLS": 2}))

    def plain(seed, rows, columns, height, width):
        pieces = random_integers(seed, -128, 127, 2, rows // height, columns // width, height, width)
        return pieces.transpose(0, 1, 3, 2, 4).reshape(2, rows, columns)

    wanted = (plain(1, 32, 64, 4, 8) @ plain(2, 64, 32, 8, 4)).sum(axis=0)
    np.testing.assert_array_equal(result.outputs["c[1,0]"][0], tiled(wanted, 4, 4).ravel())


def pair(first, second, **link):
    ports = {"in": {"x": {"dtype": "int32", "size": 64}}, "out": {"y": {"dtype": "int32", "size": 64}}}
    return {
        "iterations": 4,
        "inputs": {"x": {"dtype": "int32", "size": 64, "data": "ramp"}},
        "kernels": {"a": {**ports, "cycles": 100, "at": first}, "b": {**ports, "cycles": 100, "at": second}},
        "outputs": {"y": {}},
        "links": ["x -> a.x", {"from": "a.y", "to": "b.x", **link}, "b.y -> y"],
    }


def test_the_first_generation_has_no_memory_tiles():
    assert "has no memory tiles" in found(tilesim.check("aie1", "gemm"), "tiles")[0]["message"]


@pytest.mark.parametrize(("machine", "row", "wanted"), [("aie", 3, []), ("aie1", 1, ["locks"])])
def test_each_copy_takes_a_binary_lock(tmp_path, machine, row, wanted):
    assert errors(check(tmp_path, pair([10, row], [10, row + 1], depth=8), machine)) == []
    assert errors(check(tmp_path, pair([10, row], [10, row + 1], depth=17), machine))[:1] == wanted


@pytest.mark.parametrize(
    ("row", "column", "fits"), [(1, 11, True), (1, 9, False), (2, 9, True), (2, 11, False)]
)
def test_the_first_generations_cascade_turns_at_each_row(tmp_path, row, column, fits):
    product = {"m": 8, "k": 8, "n": 8, "dtype": "int16"}
    workload = {
        "inputs": {name: {"dtype": "int16", "size": 64, "data": "ramp"} for name in "ab"},
        "kernels": {
            role: {"use": "matmul", "with": {**product, "cascade": role}, "at": [at, row]}
            for role, at in [("first", 10), ("last", column)]
        },
        "outputs": {"c": {}},
        "links": [
            *(f"{name} -> {role}.{name}" for name in "ab" for role in ("first", "last")),
            "first.cascade_out -> last.cascade_in",
            "last.c -> c",
        ],
    }
    assert errors(check(tmp_path, workload, "aie1")) == ([] if fits else ["cascade"])


@pytest.mark.parametrize(("address", "stalls"), [("8 kB", 32), ("16 kB", 0)])
def test_a_channel_in_the_cores_bank_stalls_it(address, stalls):
    """The core holds one of two banks in each cycle, and the channel makes 64 accesses: it loses every meeting."""
    settings = {"SENT": address, "machine.compute.dma_conflict.core_loses": 1}
    result = tilesim.run(
        "npu1", ROOT / "benchmarks/accuracy/workloads/banks.yaml", set=settings, timing_only=True
    )
    row = succeeded(result).report["kernels"]["main"]
    assert 15 * stalls <= row["stalls"]["memory"] <= 16 * stalls  # the run ends during the 16th call


@pytest.mark.parametrize(("stride", "rate"), [(2**16, 16), (2**11, 32), (2**16 + 256, 56.8)])
def test_a_stride_that_skips_memory_channels_gets_the_rate_of_the_rest(stride, rate):
    """Sixteen channels of 16 GB/s take turns every 256 B, so 64 kB comes back to one, and 2 kB to one of two."""
    settings = {"LANES": 8, "WRITTEN": 1, "ROW": 64, "STRIDE": stride // 4}
    workload = ROOT / "benchmarks/accuracy/workloads/dram.yaml"
    result = succeeded(tilesim.run("strix-halo", workload, set=settings, timing_only=True))
    assert 8 * 2**16 * 1.81 / result.report["period_cycles"] == pytest.approx(rate, rel=0.01)
    assert result.report["limits"][0]["kind"] == "dram" and "unmodelled" not in str(result)
