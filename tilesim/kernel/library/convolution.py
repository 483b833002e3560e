"""Two-dimensional convolution of a [row, col, channel] patch, with ReLU and max-pooling fused in."""

from functools import reduce
from typing import Any

from numpy.typing import NDArray

from tilesim.dsl import (
    Array,
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Value,
    bfloat16,
    kernel,
    maximum,
    uint8,
)
from tilesim.kernel.library.common import Narrowing, load, pad_to, require_positive, store, strips
from tilesim.kernel.library.layer import Geometry, Layer, read_bias, weight_type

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
    """A convolution of a patch, with max-pooling and ReLU fused in. `weights` are [filter, channel, row, col]."""
    geometry = _checked(k, Geometry(patch, channels, filters, window, stride, pool))
    source, target = geometry.ports(k, dtype_in or dtype, dtype)
    dtype_weights = dtype_weights or weight_type(k, source.dtype, dtype)
    layer = Layer(k, geometry, source, dtype_weights, _by_run(weights, dtype_weights, geometry), bias)
    layer.run(target, Narrowing(dtype, shift, rounding, saturation), relu)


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
    """`conv2d` for an image of zeros and ones: it tests each pixel, and adds weights unless it is 0."""
    geometry = _checked(k, Geometry(patch, channels, filters, window, stride, pool))
    k.require(
        not dtype_in.is_float, f"the scalar unit tests only integers, so `dtype_in` cannot be {dtype_in}"
    )
    source, target = geometry.ports(k, dtype_in, dtype)
    dtype_weights = dtype_weights or weight_type(k, dtype_in, dtype)
    narrow, lanes = Narrowing(dtype, shift, rounding, saturation), k.lanes(bfloat16)
    by_tap = pad_to(_by_run(weights, dtype_weights, geometry), lanes).transpose(1, 2, 0)
    table = k.constant("weights", dtype_weights, by_tap)
    offsets = k.constant("bias", *read_bias(bias, dtype_weights, filters))

    def pixel(corner: Index, first: Index, count: int) -> Value:
        total = k.variable(load(offsets, first, count, lanes).widen())
        for y in k.loop(window[0]):
            for start, taps in strips(k, geometry.run, _UNROLLED_TAPS):
                bits = [source[corner + y * geometry.pitch + start + tap] for tap in range(taps)]
                for tap, bit in enumerate(bits):
                    # Loaded before the test, so that the jump's delay slots hide the load.
                    weight = load(table, (y * geometry.run + start + tap) * by_tap.shape[2] + first, lanes)
                    addend = weight.widen(total.dtype)
                    with k.when(bit):
                        total.set(total + addend)
        return narrow(total)

    for row in k.loop(geometry.outputs[0]):
        for col in k.loop(geometry.outputs[1]):
            for first, count in strips(k, filters, lanes):
                best = reduce(maximum, (pixel(corner, first, count) for corner in geometry.corners(row, col)))
                store(target, geometry.place(row, col) + first, maximum(best, 0) if relu else best, count)


def _checked(k: Builder, geometry: Geometry) -> Geometry:
    require_positive(k, **vars(geometry))
    needed = [side + (geometry.pool - 1) * geometry.stride for side in geometry.window]
    message = (
        f"one output needs a patch of {needed} with this window, stride and pool, not {list(geometry.patch)}"
    )
    k.require(min(geometry.outputs) >= 1, message)
    return geometry


def _by_run(weights: Array, dtype: DType, geometry: Geometry) -> NDArray[Any]:
    values = weights.read(dtype, (geometry.filters, geometry.channels, *geometry.window))
    return values.transpose(0, 2, 3, 1).reshape(geometry.filters, geometry.window[0], geometry.run)
