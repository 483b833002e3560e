"""The layers of a network read and write activations, in bfloat16 or as quantised int8.

A quantised activation q, with the zero point z, stands for `scale * (q - z)`. It is stored *centred*: as
q - z, wrapped to 8 bits. So the zeros that a memory tile pads with are true zeros, whatever z is.
"""

from math import frexp, lcm
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.dsl import (
    Array,
    Buffer,
    Builder,
    DType,
    Index,
    Value,
    bfloat16,
    float32,
    int8,
    int16,
    int32,
    kernel,
    maximum,
    minimum,
    mul,
    uint8,
)
from tilesim.kernel.library.common import load, store, strips

_MULTIPLIER_BITS = 30
_LONGEST_TABLE = 256
_ROUNDER = 1.5 * 2**23  # adding it leaves the nearest integer in a float32's low bits


def require_activations(k: Builder, dtype: DType, *zeros: int) -> None:
    k.require(dtype in (bfloat16, int8), f"activations are bfloat16 or int8, not {dtype}")
    k.require(all(-128 <= zero <= 127 for zero in zeros), "a zero point is from -128 to 127")
    k.require(dtype == int8 or not any(zeros), "only int8 has zero points")


def activations(source: Buffer, index: Index, count: int, zero: int) -> Value:
    """Loads `count` activations, as bfloat16 or as q - z in int16."""
    value = load(source, index, count)
    if source.dtype.is_float:
        return value
    return (value + zero).cast(int16) - zero if zero else value.cast(int16)


def fixed_point(k: Builder, scales: ArrayLike) -> tuple[NDArray[Any], int]:
    """Finds int32 multipliers and one right shift that stand for `scales`."""
    values = np.asarray(scales, np.float64)
    largest = float(np.abs(values).max())
    k.require(largest < 2**_MULTIPLIER_BITS, f"a scale must be under 2**{_MULTIPLIER_BITS}, not {largest}")
    shift = min(_MULTIPLIER_BITS - frexp(largest)[1], 2 * _MULTIPLIER_BITS)
    return np.rint(values * 2.0**shift), shift


def read_scales(k: Builder, scale: Array | None, channels: int) -> NDArray[Any]:
    k.require(scale is not None, "int8 needs `scale`: for each channel, the output steps in a sum of 1")
    assert scale is not None
    return scale.read(float32, (channels,))


class Outlet:
    """A layer's `out` port rounds to nearest even, and clips to `low`..`high` and to the type."""

    def __init__(
        self,
        k: Builder,
        dtype: DType,
        size: int,
        zero: int,
        low: float | None,
        high: float | None,
        calls: int = 1,
    ) -> None:
        require_activations(k, dtype, zero)
        self.k, self.target = k, k.output("out", dtype, size, calls=calls)
        self.low, self.high = low, high
        if not dtype.is_float:
            least, most = -128 - zero, 127 - zero
            self.low = least if low is None else round(min(max(low, least), most))
            self.high = most if high is None else round(min(max(high, least), most))

    def clipped(self, value: Value) -> Value:
        value = value if self.low is None else maximum(value, self.low)
        return value if self.high is None else minimum(value, self.high)

    def narrowed(self, total: Value, shift: int = 0) -> Value:
        if total.dtype.is_float:
            return total.narrow(bfloat16, rounding="conv_even")
        return total.narrow(int16, shift, "conv_even", "saturate")

    def put(self, index: Index, value: Value) -> None:
        """Stores what `activations` or `narrowed` gives."""
        value = self.clipped(value)
        store(self.target, index, value if value.dtype.is_float else value.cast(int8))

    def requantise(self, sums: Buffer, scales: NDArray[Any]) -> None:
        """Fills the port from int32 sums, [pixel, channel], each times its channel's scale."""
        k, lanes = self.k, self.k.lanes(int8)
        # Repeated until it is whole vectors, the table serves several narrow pixels at once.
        period = lcm(len(scales), lanes) if lcm(len(scales), lanes) <= _LONGEST_TABLE else len(scales)
        multipliers, shift = fixed_point(k, np.resize(scales, period))
        table = k.constant("multipliers", int32, multipliers)
        for first, length in strips(k, sums.size, period):
            for start, count in strips(k, length, lanes):
                product = mul(load(sums, first + start, count), load(table, start, count))
                self.put(first + start, self.narrowed(product, shift))


@kernel
def convert(
    k: Builder,
    size: int,
    dtype_in: DType,
    dtype: DType,
    scale: float = 1,
    zero: int = 0,
    centred: bool = True,
) -> None:
    """Converts one float type to the other, or a float to or from `scale * (q - zero)` with q of 8 bits."""
    integers = [side for side in (dtype_in, dtype) if not side.is_float]
    k.require(integers in ([], [int8], [uint8]), "one side is a float, and the other a float, int8 or uint8")
    k.require(scale > 0, f"`scale` must be above 0, not {scale}")
    limits = np.iinfo(integers[0].array if integers else np.int8)
    k.require(limits.min <= zero <= limits.max, f"`zero` is from {limits.min} to {limits.max}, not {zero}")
    source, target = k.input("in", dtype_in, size), k.output("out", dtype, size)
    k.axis("size", size)
    for start, count in strips(k, size, k.lanes(integers[0] if integers else bfloat16)):
        value = load(source, start, count)
        if not dtype_in.is_float:
            steps = (value + zero if centred else value).cast(int16) - zero
            exact = steps.to_float().narrow(bfloat16)
            result = mul(exact, k.full(float32, count, scale)).narrow(dtype, rounding="conv_even")
        elif dtype.is_float:
            result = value.widen().narrow(dtype, rounding="conv_even")
        else:
            # A float's bits rise with it, so they can be clipped as integers.
            bits = (mul(value, k.full(float32, count, 1 / scale)) + _ROUNDER).view(int32)
            origin = int(np.float32(_ROUNDER).view(np.int32)) - zero
            steps = minimum(maximum(bits, origin + limits.min), origin + limits.max)
            result = steps.cast(dtype) if centred else steps.cast(dtype) + zero
        store(target, start, result)
