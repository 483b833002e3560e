"""The library on each generation of core, whose registers and lanes call for other blocks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.test_figures import scheduled
from tests.kernel.test_layers import convolved, pooled
from tests.kernel.test_matmul import check, product
from tests.kernel.test_signals import in_layers, stockham
from tests.kernel.validator import validate
from tilesim.dsl import cint16, cint32, float32, int8, int16, int32


@pytest.mark.parametrize(
    ("machine", "dtype", "out", "m", "k", "n", "packed"),
    [
        ("aie", int8, int8, 17, 19, 41, {"b_tiled"}),
        ("aie1", float32, float32, 18, 7, 9, {"a_tiled", "b_tiled"}),
        ("npu2", int8, int32, 9, 12, 35, {"a_tiled"}),
    ],
    ids=lambda value: "+".join(sorted(value)) if isinstance(value, set) else str(value),
)
def test_matmul_tiles_the_rows_that_it_reuses(machine, dtype, out, m, k, n, packed):
    x, y = random(dtype, m, k), random(dtype, k, n, seed=1)
    bench = Bench("matmul", core(machine), m=m, k=k, n=n, dtype=dtype, dtype_out=out, layout="rows")
    check(bench(x, y), product(x, y), out)
    assert bench.operands.keys() == {"a", "b", "c", *packed}
    validate(bench)


@pytest.mark.parametrize(
    ("machine", "points", "scratch"),
    [("aie1", 128, cint16), ("npu2", 32, cint16), ("npu2", 256, cint32)],
    ids=str,
)
def test_fft(machine, points, scratch):
    x, bench = random(cint16, points), Bench("fft", core(machine), points=points, scratch=scratch, shift=16)
    formula = in_layers if machine == "aie1" else stockham
    assert_array_equal(bench(x), formula(x, (scratch, cint16), False, 16, "floor", "none"))
    validate(bench)


@pytest.mark.parametrize(
    ("machine", "dtype", "dtype_taps", "size", "length"),
    [("aie1", cint16, cint16, 45, 70), ("aie1", float32, float32, 24, 9), ("npu2", cint16, int16, 70, 37)],
    ids=str,
)
def test_fir(machine, dtype, dtype_taps, size, length):
    x, taps, shift = random(dtype, 4 * size), random(dtype_taps, length), 0 if dtype.is_float else 7
    bench = Bench("fir", core(machine), dtype=dtype, dtype_taps=dtype_taps, size=size, taps=taps, shift=shift)
    result = np.concatenate([bench(block) for block in np.split(x, 4)])
    signal, response = (plain.as_complex(v) if v.ndim == 2 else v.astype(float) for v in (x, taps))
    wanted = np.convolve(signal, response)[: len(x)]
    if dtype.is_float:
        assert_allclose(result, wanted, rtol=2 ** -(dtype.bits // 2), atol=1e-5)
    else:
        parts = np.stack([wanted.real, wanted.imag], axis=-1) if dtype.is_complex else wanted
        assert_array_equal(result, plain.srs_all(parts, shift, dtype))
    validate(bench)


@pytest.mark.parametrize(
    ("machine", "dtype", "patch", "channels", "filters", "window", "pool"),
    [("aie1", int8, (4, 11), 5, 19, (3, 3), 2), ("npu2", int16, (2, 10), 12, 36, (2, 2), 1)],
    ids=str,
)
def test_conv2d(machine, dtype, patch, channels, filters, window, pool):
    x, weights = random(dtype, *patch, channels), random(dtype, filters, channels, *window)
    shape = {"patch": patch, "channels": channels, "filters": filters, "window": window, "pool": pool}
    bench = Bench("conv2d", core(machine), dtype=dtype, weights=weights, shift=9, **shape)
    wanted = pooled(plain.srs_all(convolved(x, weights, 0, 1), 9, dtype), pool)
    assert_array_equal(bench(x), wanted.ravel())
    validate(bench)


@pytest.mark.parametrize("machine", ["aie", "aie1", "npu2", "small"])
@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
def test_no_library_kernel_spills(machine, dtype):
    for name, written in [
        ("matmul", "m: 32, k: 64, n: 32, accumulate: 2"),
        ("matmul", "m: 32, k: 32, n: 32, layout: rows"),
        ("fir", "size: 256, length: 40"),
        ("conv2d", "patch: [4, 18], window: [3, 3], channels: 16, filters: 32"),
    ]:
        assert not scheduled(name, f"{written}, dtype: {dtype}", machine).warnings, name
