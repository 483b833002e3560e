"""These kernels convolve a [row, col, channel] patch, with ReLU and max-pooling fused in."""

from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.dsl import (
    Array,
    Buffer,
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Value,
    bfloat16,
    float32,
    int8,
    int32,
    kernel,
    maximum,
    uint8,
)
from tilesim.kernel.library.common import (
    Narrowing,
    load,
    pad_to,
    read_or_zeros,
    store,
    strips,
)
from tilesim.kernel.library.layer import Layer, read_bias, weight_type
from tilesim.kernel.library.quantised import Outlet, read_scales, require_activations
from tilesim.kernel.library.slide import Slide
from tilesim.spec.frozen import frozen

_UNROLLED_TAPS = 8


@kernel
def conv2d(
    k: Builder,
    patch: tuple[int, int],
    filters: int,
    window: tuple[int, int],
    weights: Array,
    bias: Array | None = None,
    dtype: DType = bfloat16,
    dtype_in: DType | None = None,
    dtype_weights: DType | None = None,
    channels: int = 1,
    stride: int = 1,
    pool: int = 1,
    relu: bool = False,
    shift: int = 0,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """Convolves a patch, with max-pooling and ReLU fused in. `weights` are [filter, channel, row, col]."""
    slide = Slide(k, patch, channels, filters, window, stride, pool)
    source, target = slide.input(dtype_in or dtype), slide.output(dtype)
    layer = _layer(slide, source, dtype_weights or weight_type(k, source.dtype, dtype), weights, bias)
    layer.run(target, Narrowing(dtype, shift, rounding, saturation), relu)


@kernel
def conv_layer(
    k: Builder,
    dtype: DType,
    patch: tuple[int, int],
    channels: int,
    filters: int,
    window: tuple[int, int],
    weights: Array,
    bias: Array | None = None,
    stride: int = 1,
    pool: int = 1,
    low: float | None = None,
    high: float | None = None,
    scale: Array | None = None,
    zero_in: int = 0,
    zero_out: int = 0,
    dtype_weights: DType | None = None,
    partial: bool = False,
) -> None:
    """Convolves, clips and requantises. With `partial` it gives its 32-bit sums, for `sum_partials`."""
    slide = Slide(k, patch, channels, filters, window, stride, pool)
    require_activations(k, dtype, zero_in)
    layer = _layer(slide, slide.input(dtype), dtype_weights or dtype, weights, bias, zero_in)
    whole = Narrowing(float32 if dtype.is_float else int32, 0, "floor", "none")
    if partial:
        layer.run(slide.output(whole.dtype), whole, False)
        return
    outlet = Outlet(k, dtype, slide.size, zero_out, low, high)
    if dtype.is_float:
        layer.run(outlet.target, _Clipping(bfloat16, 0, "conv_even", "none", outlet), False)
    else:  # pooling the sums first leaves fewer to scale
        sums = k.scratch("sums", int32, slide.size)
        layer.run(sums, whole, False)
        outlet.requantise(sums, read_scales(k, scale, filters))


@kernel
def conv2d_binary(
    k: Builder,
    patch: tuple[int, int],
    filters: int,
    window: tuple[int, int],
    weights: Array,
    bias: Array | None = None,
    dtype: DType = bfloat16,
    dtype_in: DType = uint8,
    dtype_weights: DType | None = None,
    channels: int = 1,
    stride: int = 1,
    pool: int = 1,
    relu: bool = False,
    shift: int = 0,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """Convolves an image of zeros and ones: it tests each pixel, and adds weights unless it is 0."""
    slide = Slide(k, patch, channels, filters, window, stride, pool)
    k.require(
        not dtype_in.is_float, f"the scalar unit tests only integers, so `dtype_in` cannot be {dtype_in}"
    )
    source, target = slide.input(dtype_in), slide.output(dtype)
    dtype_weights = dtype_weights or weight_type(k, dtype_in, dtype)
    narrow, lanes = Narrowing(dtype, shift, rounding, saturation), k.lanes(bfloat16)
    by_tap = pad_to(_by_run(weights, dtype_weights, slide), lanes).transpose(1, 2, 0)
    table = k.constant("weights", dtype_weights, by_tap)
    offsets = k.constant("bias", *read_bias(bias, dtype_weights, filters))

    def pixel(corner: Index, first: Index, count: int) -> Value:
        total = k.variable(load(offsets, first, count, lanes).widen())
        for y in k.loop(window[0]):
            for start, taps in strips(k, slide.run, _UNROLLED_TAPS):
                bits = [source[corner + y * slide.pitch + start + tap] for tap in range(taps)]
                for tap, bit in enumerate(bits):
                    # Loaded before the test, so that the jump's delay slots hide the load.
                    weight = load(table, (y * slide.run + start + tap) * by_tap.shape[2] + first, lanes)
                    addend = weight.widen(total.dtype)
                    with k.when(bit):
                        total.set(total + addend)
        return narrow(total)

    for row, col, first, count in slide.by_pixel(lanes):
        best = reduce(maximum, (pixel(corner, first, count) for corner in slide.corners(row, col)))
        store(target, slide.target(row, col) + first, maximum(best, 0) if relu else best, count)


@frozen
class _Known:
    """The kernel has worked out these values, which take the place of an argument."""

    values: NDArray[Any]

    def read(self, dtype: DType, shape: tuple[int, ...]) -> NDArray[Any]:
        return self.values.astype(dtype.array).reshape(shape)

    def length(self, dtype: DType) -> int:
        return self.values.size


@frozen
class _Clipping(Narrowing):
    outlet: Outlet

    def __call__(self, acc: Value) -> Value:
        return self.outlet.clipped(super().__call__(acc))


def _layer(
    slide: Slide, source: Buffer, dtype_weights: DType, weights: Array, bias: Array | None, zero: int = 0
) -> Layer:
    """`conv2d` and `conv_layer` are this layer. They differ in how its sums become outputs."""
    k, by_run = slide.k, _by_run(weights, dtype_weights, slide)
    if zero:  # the multiplier takes q itself, so the bias makes up for the zero point
        centred, source = source, k.scratch("uncentred", int8, source.size)
        for start, count in strips(k, source.size, k.lanes(int8)):
            store(source, start, load(centred, start, count) + zero)
        bias = _Known(read_or_zeros(bias, int32, slide.filters) - zero * by_run.sum((1, 2), np.int64))
    return Layer(slide, source, dtype_weights, by_run, bias)


def _by_run(weights: Array, dtype: DType, slide: Slide) -> NDArray[Any]:
    values = weights.read(dtype, (slide.filters, slide.channels, *slide.window))
    return values.transpose(0, 2, 3, 1).reshape(slide.filters, slide.window[0], slide.run)
