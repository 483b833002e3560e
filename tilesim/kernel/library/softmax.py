"""The core has no exponential, logarithm or division, so softmax builds them."""

from collections.abc import Callable
from math import e, inf, log2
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
    accfloat,
    bfloat16,
    float32,
    int32,
    kernel,
    mac,
    maximum,
    minimum,
    mul,
    uint32,
)
from tilesim.kernel.library.common import (
    Narrowing,
    ceil_div,
    load,
    padded,
    require_positive,
    store_with_zeros,
    strips,
)
from tilesim.kernel.library.streaming import Io, inlet, outlet

_FRACTION_BITS = 23  # of a float32
_TABLE_BITS = 6  # of them, that choose a table's entry
_ROUNDER = 1.5 * 2**_FRACTION_BITS  # adding it leaves the nearest integer in a float32's low bits
_UNDERFLOW = -88.2  # its exponential is below the least normal float32
# The coefficients of a cubic for 2**f on -1/2..1/2, by least squares
_EXP2 = (1, 0.69313, 0.24195, 0.05588)


@kernel
def softmax(
    k: Builder,
    size: int,
    batch: int = 1,
    log: bool = False,
    dtype: DType = bfloat16,
    dtype_in: DType | None = None,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
    pitch: int | None = None,
    floor: float | None = None,
    io: Io = "buffer",
) -> None:
    """Gives the softmax of each of `batch` rows or, with `log`, its logarithm."""
    bias_softmax(k, size, None, batch, log, dtype, dtype_in, rounding, saturation, pitch, floor, io)


@kernel
def bias_softmax(
    k: Builder,
    size: int,
    bias: Array | None = None,
    batch: int = 1,
    log: bool = False,
    dtype: DType = bfloat16,
    dtype_in: DType | None = None,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
    pitch: int | None = None,
    floor: float | None = None,
    io: Io = "buffer",
) -> None:
    """Adds `bias` to each of `batch` rows, and takes the row's softmax or, with `log`, its logarithm."""
    require_positive(k, size=size, batch=batch)
    k.axis("batch", batch)
    dtype_in = dtype_in or dtype
    k.require(dtype.is_float and dtype_in.is_float, "`dtype` and `dtype_in` must be bfloat16 or float32")
    pitch = pitch or size
    k.require(pitch >= size, f"`pitch` must be at least `size`, {size}")
    source = inlet(k, io, dtype_in, batch * pitch)
    with outlet(k, io, dtype, batch * pitch) as target:
        offsets = None if bias is None else k.constant("bias", dtype, bias.read(dtype, (size,)))
        rows = _Rows(k, size, source, offsets, log, floor)
        for start in k.loop(0, batch * pitch, pitch):
            rows.normalise(start, target, Narrowing(dtype, 0, rounding, saturation), pitch - size)


class _Rows:
    def __init__(
        self, k: Builder, size: int, source: Buffer, bias: Buffer | None, log: bool, floor: float | None
    ) -> None:
        self.k, self.size, self.source, self.bias, self.log = k, size, source, bias, log
        self.lanes, self.floor = k.lanes(_factor_type(k)), floor
        self.of_sum = _Interpolation(k, np.log if log else np.reciprocal, size)
        # A row of one vector stays in registers.
        self.kept = (
            k.scratch("kept", float32, ceil_div(size, self.lanes) * self.lanes) if size > self.lanes else None
        )

    def normalise(self, start: Index, target: Buffer, narrow: Narrowing, gap: int) -> None:
        k, lanes = self.k, self.lanes
        peak = self._peak(start).broadcast(lanes)
        peak = (peak if self.floor is None else maximum(peak, self.floor)).widen()
        total = k.variable(k.zeros(accfloat, lanes))
        for at, count in strips(k, self.size, lanes):
            below_peak = self._scores(start, at, count) - peak
            exponential = _exp(k, below_peak)
            total.set(total + exponential)
            term = below_peak.view(float32) if self.log else exponential
            if self.kept:
                self.kept.store(at, term)
        scale = self.of_sum(total.sum().view(float32)[0], lanes)
        for at, count in strips(k, self.size, lanes):
            value = self.kept.load(at, lanes) if self.kept else term
            result = narrow(value - scale if self.log else mul(value, scale, accuracy="low"))
            store_with_zeros(target, start + at, result, count, gap)

    def _scores(self, start: Index, at: Index, count: int) -> Value:
        scores = load(self.source, start + at, count, self.lanes)
        if self.bias:
            scores = (scores + load(self.bias, at, count, self.lanes)).view(float32)
        return padded(scores, count, -inf)

    def _peak(self, start: Index) -> Value:
        if not self.kept:
            return self._scores(start, 0, self.size).max()
        peak = self.k.variable(self._scores(start, 0, self.lanes))
        for at, count in strips(self.k, self.size, self.lanes):
            peak.set(maximum(peak, self._scores(start, at, count)))
        return peak.max()


def _exp(k: Builder, x: Value) -> Value:
    """Computes e**x in float32 for x <= 0, as 2**n * 2**f with n an integer."""
    # Negative floats grow in magnitude as their bits do.
    held = minimum(x.view(uint32), _bits(_UNDERFLOW)).view(float32)
    power = mul(held, log2(e), accuracy="low")
    rounded = power + _ROUNDER
    fraction = _short(k, power - (rounded - _ROUNDER))
    series = k.full(accfloat, x.lanes, _EXP2[-1])
    for coefficient in reversed(_EXP2[:-1]):
        series = mac(k.full(accfloat, x.lanes, coefficient), _short(k, series), fraction)
    scaled = series.view(int32) + (rounded.view(int32) << _FRACTION_BITS)
    return maximum(scaled, 0).view(float32)  # an exponent that underflows borrows from the sign


def _factor_type(k: Builder) -> DType:
    """Returns the float that the core multiplies in one step."""
    return bfloat16 if k.multiplies(bfloat16, bfloat16) else float32


def _short(k: Builder, x: Value) -> Value:
    return x.narrow(_factor_type(k), rounding="conv_even")


def _bits(number: float) -> int:
    return int(np.float32(number).view(np.uint32))


class _Interpolation:
    """This approximates a function on 1..`most` by chords between the floats that have short fractions."""

    def __init__(self, k: Builder, function: Callable[[NDArray[Any]], NDArray[Any]], most: int) -> None:
        self.k, self.dropped = k, _FRACTION_BITS - _TABLE_BITS
        self.first = _bits(1) >> self.dropped
        knots = (
            np.arange(self.first, (_bits(most) >> self.dropped) + 3, dtype=np.uint32) << self.dropped
        ).view(np.float32)
        values = function(knots.astype(np.float64))
        self.values = k.constant("values", float32, values[:-1])
        self.slopes = k.constant("slopes", _factor_type(k), np.diff(values) / np.diff(knots))

    def __call__(self, x: Value, lanes: int) -> Value:
        """Gives the function of a float32 scalar, in every lane of an accumulator."""
        knot = x.view(uint32) >> self.dropped
        entry = minimum(knot - self.first, self.values.size - 1)  # a NaN must not index past the table
        beyond = x.broadcast(lanes) - (knot << self.dropped).view(float32).broadcast(lanes)
        return mac(self.values[entry].broadcast(lanes).widen(), _short(self.k, beyond), self.slopes[entry])
