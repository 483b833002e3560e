"""The layers of a trained network that mix channels or tensors, in bfloat16 or quantised int8."""

from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.dsl import Array, Buffer, Builder, DType, Value, bfloat16, float32, int8, int32, kernel, mul
from tilesim.kernel.library.common import Narrowing, load, read_or_zeros, require_positive, store, strips
from tilesim.kernel.library.layer import Geometry, Layer
from tilesim.kernel.library.quantised import (
    Outlet,
    activations,
    fixed_point,
    read_scales,
    require_activations,
)


@dataclass(frozen=True)
class _Known:
    """Values that the kernel has worked out, in the place of an argument."""

    values: NDArray[Any]

    def read(self, dtype: DType, shape: tuple[int, ...]) -> NDArray[Any]:
        return self.values.astype(dtype.array).reshape(shape)

    def length(self, dtype: DType) -> int:
        return self.values.size


@dataclass(frozen=True)
class _Clipping(Narrowing):
    outlet: Outlet

    def __call__(self, acc: Value) -> Value:
        return self.outlet.clipped(super().__call__(acc))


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
    """`conv2d` that clips and requantises. With `partial` it gives its 32-bit sums, for `sum_partials`."""
    geometry = Geometry(patch, channels, filters, window, stride, pool)
    require_positive(k, **vars(geometry))
    require_activations(k, dtype, zero_in)
    k.require(min(geometry.outputs) >= 1, f"a patch of {list(patch)} is too small for one output")
    dtype_weights, wide = dtype_weights or dtype, float32 if dtype.is_float else int32
    by_run = weights.read(dtype_weights, (filters, channels, *window)).transpose(0, 2, 3, 1)
    source = k.input("in", dtype, patch[0] * patch[1] * channels)
    if zero_in:  # the multiplier takes q itself, so the bias makes up for the zero point
        source = _uncentred(k, source, zero_in)
        bias = _Known(read_or_zeros(bias, int32, filters) - zero_in * by_run.sum((1, 2, 3), np.int64))
    layer = Layer(k, geometry, source, dtype_weights, by_run.reshape(filters, window[0], -1), bias)
    size, whole = geometry.outputs[0] * geometry.outputs[1] * filters, Narrowing(wide, 0, "floor", "none")
    if partial:
        layer.run(k.output("out", wide, size), whole, False)
        return
    outlet = Outlet(k, dtype, size, zero_out, low, high)
    if dtype.is_float:
        layer.run(outlet.target, _Clipping(bfloat16, 0, "conv_even", "none", outlet), False)
    else:  # pooling the sums first leaves fewer to scale
        sums = k.scratch("sums", int32, size)
        layer.run(sums, whole, False)
        outlet.requantise(sums, read_scales(k, scale, filters))


def _uncentred(k: Builder, source: Buffer, zero: int) -> Buffer:
    plain = k.scratch("uncentred", int8, source.size)
    for start, count in strips(k, source.size, k.lanes(int8)):
        store(plain, start, load(source, start, count) + zero)
    return plain


@kernel
def sum_partials(
    k: Builder,
    dtype: DType,
    pixels: int,
    parts: int,
    channels: int,
    low: float | None = None,
    high: float | None = None,
    scale: Array | None = None,
    zero_out: int = 0,
) -> None:
    """Finishes a layer that was split along its inputs. `in` is [pixel, part, channel], of 32 bits."""
    require_positive(k, pixels=pixels, parts=parts, channels=channels)
    outlet = Outlet(k, dtype, pixels * channels, zero_out, low, high)
    source = k.input("in", float32 if dtype.is_float else int32, pixels * parts * channels)
    sums = None if dtype.is_float else k.scratch("sums", int32, pixels * channels)
    for pixel in k.loop(pixels):
        for start, count in strips(k, channels, k.lanes(bfloat16)):
            terms = [load(source, (pixel * parts + part) * channels + start, count) for part in range(parts)]
            if sums:
                store(sums, pixel * channels + start, reduce(add, terms))
            else:
                outlet.put(
                    pixel * channels + start, outlet.narrowed(reduce(add, terms[1:], terms[0].widen()))
                )
    if sums:
        outlet.requantise(sums, read_scales(k, scale, channels))


@kernel
def residual(
    k: Builder,
    dtype: DType,
    size: int,
    low: float | None = None,
    high: float | None = None,
    scale: tuple[float, float] = (1, 1),
    zero_in: tuple[int, int] = (0, 0),
    zero_out: int = 0,
) -> None:
    """`a + b`, clipped. In int8, `scale` gives the output steps in one step of `a`, and of `b`."""
    require_activations(k, dtype, *zero_in)
    k.require(dtype == int8 or scale == (1, 1), "only int8 has a `scale`")
    sources = k.input("a", dtype, size), k.input("b", dtype, size)
    outlet = Outlet(k, dtype, size, zero_out, low, high)
    multipliers, shift = fixed_point(k, scale)
    for start, count in strips(k, size, k.lanes(dtype)):
        a, b = (activations(port, start, count, zero) for port, zero in zip(sources, zero_in, strict=True))
        total = a + b if dtype.is_float else mul([k.full(int32, count, int(m)) for m in multipliers], [a, b])
        outlet.put(start, outlet.narrowed(total, shift))
