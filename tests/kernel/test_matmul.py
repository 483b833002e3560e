import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import run, succeeded
from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.plain import tiled
from tests.kernel.validator import validate
from tilesim.dsl import bfloat16, cfloat, cint16, cint32, float32, int8, int16, int32, uint8


def product(a, b):
    if a.ndim == 3:
        return plain.complex_product(a[:, :, np.newaxis], b[np.newaxis]).sum(axis=1)
    return a.astype(float) @ b if a.dtype == np.float32 else a.astype(object) @ b.astype(object)


def check(result, wanted, dtype_out, shift=0):
    if dtype_out.is_float:  # a float32 sum of up to 200 products below 1
        assert_allclose(result.ravel(), wanted.ravel(), rtol=0, atol=2e-5)
    else:
        assert_array_equal(result.ravel(), plain.srs_all(wanted, shift, dtype_out).ravel())


@pytest.mark.parametrize(
    ("a", "b", "out", "shift", "sizes", "native"),
    [
        (int8, int8, int32, 0, (12, 16, 24), (4, 8, 8)),
        (uint8, int8, int8, 10, (8, 264, 16), (4, 8, 8)),
        (int16, int8, int16, 9, (8, 16, 8), (4, 8, 4)),
        (int16, int16, int32, 3, (8, 12, 12), (4, 4, 4)),
        (int32, int16, int32, 18, (8, 6, 8), (4, 2, 4)),
        (int32, int32, int32, 0, (4, 4, 8), (4, 2, 4)),
        (cint16, cint16, cint16, 17, (3, 12, 16), (1, 2, 8)),
        (cint32, cint16, cint32, 17, (2, 5, 8), (1, 1, 8)),
        (bfloat16, bfloat16, float32, 0, (8, 24, 20), (4, 8, 4)),
        (float32, float32, float32, 0, (8, 16, 8), (4, 8, 4)),
    ],
    ids=str,
)
def test_tiled_in_the_native_shape(a, b, out, shift, sizes, native):
    (m, k, n), (r, s, t) = sizes, native
    x, y = random(a, m, k), random(b, k, n, seed=1)
    bench = Bench("matmul", m=m, k=k, n=n, dtype=a, dtype_b=b, dtype_out=out, shift=shift)
    check(bench(tiled(x, r, s), tiled(y, s, t)), tiled(product(x, y), r, t), out, shift)
    assert f"{r}x{s}x{t}" in bench.program.notes[0]
    validate(bench)


@pytest.mark.parametrize(
    ("machine", "a", "b", "block"),
    [
        ("aie", int16, int32, (4, 4, 4)),
        ("aie", cint16, int16, (4, 4, 4)),
        ("aie", int16, cint32, (1, 2, 8)),
        ("aie", cfloat, float32, (1, 2, 8)),
        ("aie1", int16, int32, (4, 2, 2)),
        ("aie1", int16, cint16, (4, 2, 2)),
        ("aie1", cint32, int16, (2, 4, 2)),
        ("aie1", cint16, cint32, (2, 2, 2)),
        ("aie1", float32, cfloat, (2, 4, 2)),
        ("aie1", cfloat, cfloat, (4, 2, 2)),
    ],
    ids=str,
)
def test_mixed_types_in_the_blocks_of_amds_library(machine, a, b, block):
    def matrix(dtype, seed):
        values = random(float32 if dtype.is_float else int16, *dtype.shaped((8, 8)), seed=seed, most=3000)
        return values, plain.as_complex(values) if dtype.is_complex else values.astype(float)

    (x, left), (y, right), (r, s, t) = matrix(a, 0), matrix(b, 1), block
    out, wanted = cfloat if a.is_float else cint32 if a.is_complex or b.is_complex else int32, left @ right
    bench = Bench("matmul", core(machine), m=8, k=8, n=8, dtype=a, dtype_b=b, dtype_out=out, block=block)
    wanted = np.stack([wanted.real, wanted.imag], axis=-1) if out.is_complex else wanted
    assert_allclose(
        bench(tiled(x, r, s), tiled(y, s, t)).ravel(), tiled(wanted, r, t).ravel(), rtol=0, atol=1e-5
    )
    validate(bench)


@pytest.mark.parametrize(("blocking", "unroll"), [((1, 1), True), ((4, 2), False)])
def test_b_may_be_transposed_in_any_loop_structure(blocking, unroll):
    x, y = random(int8, 16, 24), random(int8, 24, 32, seed=1)
    options = {"transposed_b": True, "blocking": blocking, "unroll": unroll}
    bench = Bench("matmul", m=16, k=24, n=32, dtype=int8, dtype_out=int32, **options)
    check(bench(tiled(x, 4, 8), tiled(y.T, 8, 8)), tiled(product(x, y), 4, 8), int32)
    validate(bench)


def test_the_rate_has_no_cliff_where_k_stops_being_unrolled():
    short, long = (64 * k * 64 / Bench("matmul", m=64, k=k, n=64, dtype=int8).cycles for k in (128, 136))
    assert long > 0.85 * short


@pytest.mark.parametrize(
    ("dtype", "out", "block"),
    [
        (int8, int32, (4, 16, 8)),
        (int8, int16, (12, 8, 24)),
        (int16, int32, (2, 4, 8)),
        (bfloat16, float32, (8, 8, 8)),
        (cint16, cint32, (1, 4, 8)),
    ],
    ids=str,
)
def test_tiled_in_a_chosen_block(dtype, out, block):
    r, s, t = block
    x, y = random(dtype, 2 * r, 2 * s), random(dtype, 2 * s, 2 * t, seed=1)
    bench = Bench("matmul", m=2 * r, k=2 * s, n=2 * t, dtype=dtype, dtype_out=out, block=block)
    check(bench(tiled(x, r, s), tiled(y, s, t)), tiled(product(x, y), r, t), out)
    validate(bench)


@pytest.mark.parametrize(
    ("dtype", "out", "m", "k", "n"),
    [
        (bfloat16, float32, 1, 196, 64),
        (bfloat16, float32, 1, 7, 10),
        (bfloat16, float32, 10, 29, 10),
        (int8, int32, 9, 35, 17),
        (int8, int8, 16, 32, 32),
        (int16, int16, 3, 1, 1),
        (cint16, cint32, 3, 5, 9),
        (float32, float32, 3, 11, 5),
    ],
    ids=str,
)
def test_rows_of_any_size(dtype, out, m, k, n):
    x, y = random(dtype, m, k), random(dtype, k, n, seed=1)
    bench = Bench("matmul", m=m, k=k, n=n, dtype=dtype, dtype_out=out, layout="rows")
    check(bench(x, y), product(x, y), out)
    validate(bench)


@pytest.mark.parametrize(("dtype", "out"), [(int8, int32), (bfloat16, float32)])
def test_calls_accumulate_and_then_start_afresh(dtype, out):
    bench = Bench("matmul", m=5, k=8, n=10, dtype=dtype, dtype_out=out, layout="rows", accumulate=3)
    assert bench.operands["c"].calls == 3 and bench.schedule.assumption is None
    for seed in range(2):
        x, y = random(dtype, 5, 24, seed=seed), random(dtype, 24, 10, seed=seed)
        results = [bench(x[:, at : at + 8], y[at : at + 8]) for at in (0, 8, 16)]
        check(results[-1], product(x, y), out)
    validate(bench)


def test_partial_sums_are_rounded_in_each_call():
    bench = Bench("matmul", m=4, k=8, n=8, dtype=int8, dtype_out=int16, shift=4, accumulate=2)
    x, y = random(int8, 4, 8), random(int8, 8, 8)
    bench(x, y)
    assert_array_equal(bench(x, y), 2 * (product(x, y).ravel() >> 4))


@pytest.mark.parametrize(
    ("dtype", "out", "native"), [(int8, int32, (4, 8, 8)), (bfloat16, float32, (4, 8, 4))]
)
def test_a_cascade_sums_over_links_of_different_depths(dtype, out, native):
    r, s, t = native
    x, y, sums = random(dtype, 12, 168), random(dtype, 168, 32), []
    for role, part in {"first": slice(8), "middle": slice(8, 152), "last": slice(152, None)}.items():
        bench = Bench("matmul", m=12, k=len(y[part]), n=32, dtype=dtype, dtype_out=out, cascade=role)
        sums = [bench(tiled(x[:, part], r, s), tiled(y[part], s, t), *sums)]
        assert ("c" in bench.operands) == (role == "last")
        validate(bench)
    check(sums[0], tiled(product(x, y), r, t), out)


@pytest.mark.parametrize(
    ("dtype", "out", "peak"), [(int8, int32, 256), (int16, int32, 64), (bfloat16, float32, 128)]
)
@pytest.mark.parametrize("accumulate", [1, 8])
def test_a_64_cube_runs_near_the_peak(dtype, out, peak, accumulate):
    fastest = {"unroll": True} if (dtype, accumulate) == (int16, 1) else {}  # in place of AMD's loops
    bench = Bench("matmul", m=64, k=64, n=64, dtype=dtype, dtype_out=out, accumulate=accumulate, **fastest)
    assert bench.schedule.peak_macs == peak
    assert 0.88 < 64**3 / peak / bench.cycles < 1
    validate(bench)


@pytest.mark.parametrize(("dtype", "published"), [(int16, 472), (cint16, 137)], ids=str)
def test_the_types_of_amds_library_take_its_time(tmp_path, dtype, published):
    """Its 16 x 64 x 16 product gives so many million outputs a second, at 1.25 GHz."""
    workload = {
        "iterations": 8,
        "inputs": {name: {"dtype": dtype.name, "size": 16 * 64} for name in "ab"},
        "kernels": {"mm": {"use": "matmul", "with": {"m": 16, "k": 64, "n": 16, "dtype": dtype.name}}},
        "outputs": {"c": {}},
        "links": ["a -> mm.a", "b -> mm.b", "mm.c -> c"],
    }
    report = succeeded(run(tmp_path, workload, "aie1", timing_only=True)).report
    assert report["period_cycles"] == pytest.approx(256 * 1250 / published, rel=0.05)
