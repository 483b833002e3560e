"""The library's neural-network kernels against NumPy. Each schedule is validated on the way."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.validator import validate
from tilesim.dsl import bfloat16, cint32, float32, int8, int16, int32, uint8

FIRST_LAYER = {"filters": 16, "window": (6, 6), "stride": 2, "relu": True}
FIRST_LAYER |= {"weights": random(bfloat16, 16, 1, 6, 6), "bias": random(bfloat16, 16)}


def checked(name, **arguments):
    bench = Bench(name, **arguments)
    validate(bench)
    return bench


def pooled(x, pool):
    rows, cols = x.shape[0] // pool, x.shape[1] // pool
    return x[: rows * pool, : cols * pool].reshape(rows, pool, cols, pool, -1).max(axis=(1, 3))


def convolved(x, weights, bias, stride):
    windows = sliding_window_view(x.astype(float), weights.shape[2:], axis=(0, 1))[::stride, ::stride]
    return np.einsum("yxcij,fcij->yxf", windows, weights.astype(float)) + bias


def assert_rounded(result, wanted):
    """Within half a bfloat16 step, give or take the float32 sum's error."""
    assert_allclose(result, wanted.ravel(), rtol=2**-8, atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "size"), [(int8, 1), (uint8, 77), (bfloat16, 10), (int32, 1024), (cint32, 13)]
)
def test_copy(dtype, size):
    x = random(dtype, size)
    assert_array_equal(checked("copy", dtype=dtype, size=size)(x), x)


@pytest.mark.parametrize(
    ("channels", "filters", "pool", "most"), [(1, 6, 1, 2), (3, 16, 2, 1.5), (2, 10, 1, 2.5)]
)
def test_conv2d_of_few_channels_on_the_first_generation(channels, filters, pool, most):
    """It takes at most so many times as long as its products do, at eight a cycle."""
    x, weights, bias = (
        random(float32, 8, 20, channels),
        random(float32, filters, channels, 3, 3),
        random(float32, filters),
    )
    shape = {"patch": (8, 20), "window": (3, 3), "channels": channels, "filters": filters, "pool": pool}
    bench = Bench("conv2d", core("aie1"), dtype=float32, weights=weights, bias=bias, **shape)
    assert_allclose(bench(x), pooled(convolved(x, weights, bias, 1), pool).ravel(), atol=1e-5)
    assert bench.cycles < most * 6 * 18 * weights.size / 8
    validate(bench)


@pytest.mark.parametrize(
    ("dtype_in", "patch", "channels", "filters", "window", "stride", "pool", "relu"),
    [
        (uint8, (8, 8), 1, 16, (6, 6), 2, 2, True),
        (bfloat16, (8, 8), 16, 16, (6, 6), 2, 2, True),
        (bfloat16, (7, 13), 3, 21, (3, 2), 1, 1, False),
        (int8, (9, 15), 5, 3, (2, 5), 2, 3, False),
        (bfloat16, (4, 5), 43, 6, (3, 3), 1, 2, True),
    ],
)
def test_conv2d_in_bfloat16(dtype_in, patch, channels, filters, window, stride, pool, relu):
    x, weights, bias = (
        random(dtype_in, *patch, channels),
        random(bfloat16, filters, channels, *window),
        random(bfloat16, filters),
    )
    arguments = {
        "patch": patch,
        "channels": channels,
        "filters": filters,
        "window": window,
        "stride": stride,
        "pool": pool,
    }
    bench = checked(
        "conv2d", dtype_in=dtype_in, weights=weights, bias=bias, relu=relu, rounding="conv_even", **arguments
    )
    wanted = pooled(convolved(x, weights, bias, stride), pool)
    assert_rounded(bench(x), np.maximum(wanted, 0) if relu else wanted)
    assert bench.schedule.ideal_cost.macs == wanted.size * pool**2 * weights[0].size


@pytest.mark.parametrize(
    ("dtype_in", "dtype", "dtype_weights", "channels", "filters", "shift"),
    [
        (uint8, int8, int8, 3, 19, 9),
        (int8, int32, int8, 32, 16, 0),
        (int16, int16, int16, 2, 5, 17),
        (int8, int16, int16, 1, 8, 10),
    ],
)
def test_conv2d_in_integers(dtype_in, dtype, dtype_weights, channels, filters, shift):
    x, weights = random(dtype_in, 5, 11, channels), random(dtype_weights, filters, channels, 3, 3)
    bias, modes = random(int32, filters, most=5000), {"rounding": "conv_even", "saturation": "saturate"}
    shape = {"patch": (5, 11), "channels": channels, "filters": filters, "window": (3, 3)}
    bench = checked(
        "conv2d", dtype_in=dtype_in, dtype=dtype, weights=weights, bias=bias, shift=shift, **shape, **modes
    )
    assert_array_equal(
        bench(x), plain.srs_all(convolved(x, weights, bias, 1), shift, dtype, *modes.values()).ravel()
    )


def test_fused_unfused_and_branching_layers_give_the_same_bits():
    fused = checked("conv2d", dtype_in=uint8, patch=(8, 8), pool=2, **FIRST_LAYER)
    binary = checked("conv2d_binary", patch=(8, 8), pool=2, **FIRST_LAYER)
    single = checked("conv2d", patch=(6, 6), **FIRST_LAYER)
    pool = checked("maxpool", dtype=bfloat16, patch=(2, 2), channels=16)
    for seed in range(20):
        x = random(uint8, 8, 8, seed=seed, most=1)
        windows = [x[y : y + 6, col : col + 6] for y in (0, 2) for col in (0, 2)]
        assert fused(x).tobytes() == binary(x).tobytes() == pool([single(w) for w in windows]).tobytes()
        assert sum(binary.counts) == np.sum(windows)


def test_the_branching_layer_takes_longer_for_more_ones():
    bench = Bench("conv2d_binary", patch=(8, 8), pool=2, **FIRST_LAYER)
    layout = {name: range(n, n + 1) for n, name in enumerate(bench.operands)}
    cycles = []
    for pixel in (0, 1):
        bench(np.full(64, pixel))
        cycles.append(bench.schedule.cost(layout, 1, bench.counts).busy)
    assert cycles[0] < cycles[1] and bench.cycles == sum(cycles) / 2
    assert "50%" in bench.schedule.assumption


def test_the_branching_layer_in_integers():
    x, weights, bias = random(uint8, 4, 6, 3, most=1), random(int8, 18, 3, 2, 3), random(int32, 18, most=99)
    shape = {"patch": (4, 6), "channels": 3, "filters": 18, "window": (2, 3)}
    bench = checked("conv2d_binary", dtype=int32, weights=weights, bias=bias, **shape)
    assert_array_equal(bench(x), convolved(x, weights, bias, 1).ravel())


@pytest.mark.parametrize(
    ("dtype", "patch", "channels", "pool"),
    [(int8, (7, 9), 3, 3), (bfloat16, (4, 6), 40, 2), (float32, (2, 4), 1, 2), (float32, (4, 16), 6, 2)],
)
def test_maxpool(dtype, patch, channels, pool):
    x = random(dtype, *patch, channels)
    assert_array_equal(
        checked("maxpool", dtype=dtype, patch=patch, channels=channels, pool=pool)(x), pooled(x, pool).ravel()
    )


@pytest.mark.parametrize(
    ("inputs", "outputs", "batch"), [(6160, 2, 1), (203, 3, 2), (130, 1, 1), (37, 10, 1), (64, 20, 9)]
)
def test_dense_in_bfloat16(inputs, outputs, batch):
    x, weights, bias = (
        random(bfloat16, batch, inputs),
        random(bfloat16, outputs, inputs, seed=1),
        random(bfloat16, outputs),
    )
    bench = checked(
        "dense", inputs=inputs, outputs=outputs, batch=batch, weights=weights, bias=bias, rounding="conv_even"
    )
    assert_rounded(bench(x), x.astype(float) @ weights.T + bias)


@pytest.mark.parametrize(("dtype", "outputs", "shift"), [(int8, 2, 10), (int8, 33, 10), (int16, 4, 20)])
def test_dense_in_integers(dtype, outputs, shift):
    x, weights, bias = (
        random(dtype, 2, 300),
        random(dtype, outputs, 300, seed=1),
        random(int32, outputs, most=9999),
    )
    bench = checked(
        "dense",
        dtype=dtype,
        inputs=300,
        outputs=outputs,
        batch=2,
        weights=weights,
        bias=bias,
        shift=shift,
        relu=True,
    )
    assert_array_equal(
        bench(x),
        np.maximum(((x.astype(np.int64) @ weights.T + bias) >> shift).astype(dtype.array), 0).ravel(),
    )


def test_a_narrow_dense_layer_does_not_pad_its_weights():
    bench = Bench("dense", inputs=6160, outputs=2, weights=np.zeros((2, 6160)))
    assert sum(o.nbytes for o in bench.program.operands if o.role == "constant") < 1.01 * 6160 * 2 * 2


def log_softmax(x):
    shifted = x.astype(float) - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


@pytest.mark.parametrize(("size", "batch"), [(10, 1), (1, 2), (10, 40), (100, 3)])
@pytest.mark.parametrize("log", [False, True])
def test_softmax(size, batch, log):
    """The exponential is good to 2**-9, and it enters twice; then the result rounds to 8 bits."""
    x = plain.nearest_bfloat16(random(float32, batch, size) * 12)
    result = checked("softmax", size=size, batch=batch, log=log, rounding="conv_even")(x)
    if log:
        assert_allclose(result, log_softmax(x).ravel(), rtol=2**-8, atol=2**-9)
    else:
        assert_allclose(result, np.exp(log_softmax(x)).ravel(), rtol=2**-8 + 2 * 2**-9)


def test_softmax_gives_the_same_bits_on_streams():
    x = random(bfloat16, 3, 22)
    on_streams, on_buffers = (checked("softmax", size=22, batch=3, io=io) for io in ("stream", "buffer"))
    assert_array_equal(on_streams(x), on_buffers(x))


def test_softmax_of_extreme_scores():
    bench = Bench("softmax", size=10, rounding="conv_even")
    assert bench([3e38, -3e38, -np.inf, 0, 1, 2, 3, 4, 5, 6]).tolist() == [1] + [0] * 9
    assert bench([-1e30] * 8 + [-np.inf] * 2).tolist() == [0.125] * 8 + [0, 0]
    assert bench([np.nan] * 10).shape == (10,)


def test_bias_kernels_take_float32_partial_sums():
    x, bias = random(float32, 3, 21) * 8, random(bfloat16, 21)
    arguments = {"size": 21, "batch": 3, "bias": bias, "dtype_in": float32, "rounding": "conv_even"}
    assert_array_equal(
        checked("bias_relu6", **arguments)(x), plain.nearest_bfloat16(np.clip(x + bias, 0, 6)).ravel()
    )
    assert_allclose(
        checked("bias_softmax", log=True, **arguments)(x),
        log_softmax(x + bias).ravel(),
        rtol=2**-8,
        atol=2**-9,
    )


@pytest.mark.parametrize(("size", "io"), [(5, "buffer"), (100, "stream")])
def test_softmax_on_a_core_without_bfloat16(size, io):
    x, bench = 8 * random(float32, size), Bench("softmax", core("aie1"), size=size, dtype=float32, io=io)
    assert_allclose(bench(x), np.exp(x) / np.exp(x).sum(), rtol=0.004)
    validate(bench)
