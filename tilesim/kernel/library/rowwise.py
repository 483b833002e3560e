"""These kernels work on `batch` rows of `size` bfloat16 numbers, each row `pitch` elements after the last."""

from collections.abc import Iterator
from math import inf
from typing import Literal

import numpy as np

from tilesim.dsl import (
    Array,
    Buffer,
    Builder,
    Index,
    Value,
    accfloat,
    bfloat16,
    float32,
    kernel,
    mac,
    maximum,
    minimum,
    mul,
)
from tilesim.kernel.library.common import (
    load,
    padded,
    read_or_zeros,
    require_positive,
    store,
    store_with_zeros,
    strips,
)
from tilesim.kernel.library.functions import Activation, Function, multiply_add, reciprocal, rsqrt, short

Operation = Literal["add", "subtract", "multiply", "divide", "maximum", "minimum"]
Extent = Literal["whole", "row", "column"]


@kernel
def activation(
    k: Builder,
    size: int,
    function: Function = "identity",
    alpha: float = 0.01,
    scale: float = 1,
    offset: float = 0,
    low: float | None = None,
    high: float | None = None,
    step: float | None = None,
) -> None:
    """Computes `function(x * scale + offset)` of each element, and clips it."""
    require_positive(k, size=size)
    finish = Activation(k, function, alpha, scale, offset, low, high, step)
    source, target = k.input("in", bfloat16, size), k.output("out", bfloat16, size)
    for start, count in strips(k, size, k.lanes(bfloat16)):
        store(target, start, finish(load(source, start, count, k.lanes(bfloat16))), count)


@kernel
def arithmetic(
    k: Builder,
    operation: Operation,
    size: int,
    batch: int = 1,
    extents: tuple[Extent, Extent] = ("whole", "whole"),
    column_pitch: int = 1,
    function: Function = "identity",
    alpha: float = 0.01,
    low: float | None = None,
    high: float | None = None,
    step: float | None = None,
) -> None:
    """Combines `a` and `b` element by element. Either may be one row, or one number for each row."""
    require_positive(k, size=size, batch=batch, column_pitch=column_pitch)
    finish = Activation(k, function, alpha, low=low, high=high, step=step)
    sizes = {"whole": batch * size, "row": size, "column": batch * column_pitch}
    operands = [k.input(name, bfloat16, sizes[extent]) for name, extent in zip("ab", extents, strict=True)]
    target = k.output("out", bfloat16, batch * size)
    lanes = k.lanes(bfloat16)

    def piece(source: Buffer, extent: Extent, row: Index, start: Index, count: int) -> Value:
        if extent == "column":
            return source[row * column_pitch].broadcast(lanes)
        return load(source, start + (row * size if extent == "whole" else 0), count, lanes)

    for row in k.loop(batch):
        for start, count in strips(k, size, lanes):
            a, b = (piece(*each, row, start, count) for each in zip(operands, extents, strict=True))
            store(target, row * size + start, finish(_combined(k, operation, a, b)), count)


def _combined(k: Builder, operation: Operation, a: Value, b: Value) -> Value:
    match operation:
        case "add":
            return a.widen() + b.widen()
        case "subtract":
            return a.widen() - b.widen()
        case "multiply":
            return mul(a, b)
        case "divide":
            return mul(a, short(reciprocal(k, b)))
    return maximum(a, b) if operation == "maximum" else minimum(a, b)


@kernel
def layer_norm(
    k: Builder,
    size: int,
    batch: int = 1,
    pitch: int | None = None,
    gain: Array | None = None,
    bias: Array | None = None,
    epsilon: float = 1e-5,
) -> None:
    """Gives each row a mean of 0 and a variance of 1, and then multiplies by `gain` and adds `bias`."""
    _normalise(_Rows(k, size, batch, pitch), gain, bias, epsilon, centre=True)


@kernel
def rms_norm(
    k: Builder,
    size: int,
    batch: int = 1,
    pitch: int | None = None,
    gain: Array | None = None,
    bias: Array | None = None,
    epsilon: float = 1e-5,
) -> None:
    """Divides each row by its root mean square, and then multiplies by `gain` and adds `bias`."""
    _normalise(_Rows(k, size, batch, pitch), gain, bias, epsilon, centre=False)


@kernel
def row_max(k: Builder, size: int, batch: int = 1, pitch: int | None = None) -> None:
    """Puts each row's largest element in its first place."""
    rows = _Rows(k, size, batch, pitch)
    for row in k.loop(0, batch * rows.pitch, rows.pitch):
        peak = k.variable(k.full(bfloat16, rows.lanes, -inf))
        for _, count, x in rows.pieces(row):
            peak.set(maximum(peak, padded(x, count, -inf)))
        store(rows.target, row, peak.max().broadcast(rows.lanes), min(size, rows.lanes))


@kernel
def rope(k: Builder, size: int, batch: int = 1, pitch: int | None = None, shared: bool = False) -> None:
    """Turns each row's two halves as complex numbers. A row of `turns` has the cosines, and then the sines."""
    rows, half = _Rows(k, size, batch, pitch), size // 2
    k.require(size % 2 == 0, f"`size` must be even, not {size}")
    turns = k.input("turns", bfloat16, rows.pitch * (1 if shared else batch))
    for row in k.loop(0, batch * rows.pitch, rows.pitch):
        for at, count in strips(k, half, rows.lanes):
            cos, sin = (
                load(turns, (0 if shared else row) + part + at, count, rows.lanes) for part in (0, half)
            )
            x, y = (load(rows.source, row + part + at, count, rows.lanes) for part in (0, half))
            store(rows.target, row + at, short(mac(mul(x, cos), y, sin, sign=-1)), count)
            store(rows.target, row + half + at, short(mac(mul(y, cos), x, sin)), count)


class _Rows:
    def __init__(self, k: Builder, size: int, batch: int, pitch: int | None) -> None:
        self.k, self.size, self.batch, self.pitch = k, size, batch, pitch or size
        require_positive(k, size=size, batch=batch)
        k.require(self.pitch >= size, f"`pitch` must be at least `size`, {size}")
        self.lanes = k.lanes(bfloat16)
        self.source = k.input("in", bfloat16, batch * self.pitch)
        self.target = k.output("out", bfloat16, batch * self.pitch)

    def pieces(self, row: Index) -> Iterator[tuple[Index, int, Value]]:
        for at, count in strips(self.k, self.size, self.lanes):
            yield at, count, load(self.source, row + at, count, self.lanes)

    def mean(self, total: Value) -> Value:
        return multiply_add(total.sum().view(float32)[0].broadcast(self.lanes), 1 / self.size)


def _normalise(rows: _Rows, gain: Array | None, bias: Array | None, epsilon: float, centre: bool) -> None:
    k, size, lanes = rows.k, rows.size, rows.lanes
    gains = k.constant("gain", bfloat16, np.ones(size) if gain is None else gain.read(bfloat16, (size,)))
    biases = k.constant("bias", bfloat16, read_or_zeros(bias, bfloat16, size))
    for row in k.loop(0, rows.batch * rows.pitch, rows.pitch):
        total, squares = (k.variable(k.zeros(accfloat, lanes)) for _ in range(2))
        for _, count, x in rows.pieces(row) if centre else ():
            total.set(total + padded(x, count, 0).widen())
        mean = rows.mean(total).widen() if centre else None
        for _, count, x in rows.pieces(row):
            deviation = padded(x if mean is None else short(x.widen() - mean), count, 0)
            squares.set(mac(squares, deviation, deviation))
        scale = rsqrt(k, short(rows.mean(squares) + epsilon)).view(float32)
        for at, count, x in rows.pieces(row):
            factor = short(multiply_add(scale, load(gains, at, count, lanes)))
            deviation = x if mean is None else short(x.widen() - mean)
            result = short(mac(load(biases, at, count, lanes).widen(), deviation, factor))
            store_with_zeros(rows.target, row + at, result, count, rows.pitch - size)
