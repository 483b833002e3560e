"""The finite impulse response filter."""

from functools import reduce
from operator import add
from typing import Any, Literal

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
    Stream,
    Value,
    cint16,
    cint32,
    concat,
    float32,
    int8,
    int16,
    int32,
    kernel,
    mac,
    sliding_mac,
)
from tilesim.kernels.common import Narrowing, batched, ceil_div, load, pad_to, require_positive, store, strips

_UNROLLED_MULTIPLIES = 32


@kernel
def fir(
    k: Builder,
    dtype: DType,
    size: int,
    taps: Array,
    length: int | None = None,
    dtype_taps: DType | None = None,
    shift: int = 0,
    io: Literal["buffer", "stream"] = "buffer",
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """y[n] = sum(taps[j] * x[n - j]) on `size` samples a call. The samples before the first are zeros."""
    dtype_taps = dtype_taps or (dtype if dtype.is_float else int8 if dtype.bits == 8 else int16)
    length = taps.length(dtype_taps) if length is None else length
    k.require(length is not None, "generated `taps` need a `length`")
    assert length is not None
    require_positive(k, size=size, length=length)
    source = k.input("in", dtype, size) if io == "buffer" else k.stream_in("in", dtype)
    target = k.output("out", dtype, size) if io == "buffer" else k.stream_out("out", dtype)
    # Real taps filter the two parts of complex samples apart.
    is_split = dtype.is_complex and not dtype_taps.is_complex
    plane_type = {cint16: int16, cint32: int32}[dtype] if is_split else dtype
    narrow = Narrowing(plane_type, shift, rounding, saturation)
    weights = _Taps(k, plane_type, dtype_taps, taps.read(dtype_taps, (length,)))
    lanes, past = weights.lanes, ceil_div(weights.length - 1, weights.lanes) * weights.lanes
    names = ["line_real", "line_imaginary"] if is_split else ["line"]
    lines = [k.state(name, plane_type, past + size + lanes) for name in names]
    for start, count in strips(k, size, lanes):
        samples = (source.get(count) if isinstance(source, Stream) else load(source, start, count)).grow(
            lanes
        )
        planes = samples.view(plane_type).transpose(lanes, 2).split(lanes) if is_split else [samples]
        for line, plane in zip(lines, planes, strict=True):
            line.store(past + start, plane)
        sums = [narrow(acc) for acc in weights.apply(lines, past + start)]
        result = concat(sums).transpose(len(sums), lanes).view(dtype).extract(0, count)
        if isinstance(target, Stream):
            target.put(result)
        else:
            store(target, start, result)
    for start in k.loop(0, past, lanes):
        for line in lines:
            line.store(start, load(line, size + start, lanes))
    k.count_macs(size * length * len(lines))


class _Taps:
    """Oldest first, in groups of as many as one sliding multiply takes, or else one by one in every lane."""

    def __init__(self, k: Builder, dtype: DType, dtype_taps: DType, values: NDArray[Any]) -> None:
        sliding = k.shapes("sliding", dtype, dtype_taps)
        shapes = sliding or k.shapes("elementwise", dtype, dtype_taps)
        (self.lanes, self.group), self.accumulator = next(iter(shapes.items()))
        self.k, self.slides = k, bool(sliding)
        if sliding:
            oldest_first = pad_to(values, self.group)[::-1]
            table = pad_to(oldest_first.reshape(dtype_taps.shaped((-1, self.group))), 1, self.lanes)
        else:
            oldest_first = values[::-1]
            table = np.repeat(oldest_first, self.lanes, axis=0)
        self.length, self.table = len(oldest_first), k.constant("taps", dtype_taps, table)

    def apply(self, lines: list[Buffer], newest: Index) -> list[Value]:
        """For each delay line, a vector of outputs. The first one's newest sample is at `newest`."""
        k, lanes = self.k, self.lanes
        is_light = self.table.dtype != float32  # which takes many instructions a product
        unroll = is_light and len(lines) * self.length <= _UNROLLED_MULTIPLIES * self.group
        # In a loop over the taps, sums take turns so that none waits for its last product.
        turns = 1 if unroll or not is_light else (4 if self.accumulator.is_float else 2) // len(lines)
        sums = [[k.variable(k.zeros(self.accumulator, lanes)) for _ in range(turns)] for _ in lines]
        for start, count in strips(k, self.length, lanes if is_light else self.group, unroll):
            for turn, taps in enumerate(batched([start + tap for tap in range(count)], self.group)):
                for own, line in zip(sums, lines, strict=True):
                    own[turn % turns].set(
                        self._add(own[turn % turns], line, newest - (self.length - 1), taps)
                    )
        return [reduce(add, own) for own in sums]

    def _add(self, acc: Value, line: Buffer, oldest: Index, taps: list[Index]) -> Value:
        lanes = self.lanes
        if self.slides:
            factors = self.table.load(taps[0] // self.group * lanes, self.group)
            return sliding_mac(acc, load(line, oldest + taps[0], lanes + self.group - 1), factors, lanes)
        samples = [load(line, oldest + tap, lanes) for tap in taps]
        return mac(acc, samples, [self.table.load(tap * lanes, lanes) for tap in taps])
