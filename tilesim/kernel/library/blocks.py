"""These kernels make up a large matrix product, a block at a time. Their matrices lie in the multiplier's tiles."""

from collections.abc import Iterator
from typing import Literal

from tilesim.dsl import (
    Buffer,
    Builder,
    Index,
    Value,
    accfloat,
    bfloat16,
    float32,
    kernel,
    mac,
    mmul,
    mul,
    select,
    uint8,
)
from tilesim.kernel.library.common import ceil_div, load, require_positive, store, strips
from tilesim.kernel.library.functions import Activation, Function, short

TALL, WIDE = 2, 4  # tiles of sums that stay in registers; float sums wait long for each other

Form = Literal["matrix", "elementwise"]


@kernel
def block_clear(k: Builder, size: int) -> None:
    """Sets the sums of `block_product` to zero."""
    require_positive(k, size=size)
    sums = k.output("sums", float32, size)
    for start, count in strips(k, size, k.lanes(float32)):
        store(sums, start, k.zeros(float32, k.lanes(float32)), count)


@kernel
def block_product(
    builder: Builder,
    m: int,
    k: int,
    n: int,
    inner: int | None = None,
    accumulate: bool = False,
    transposed: bool = False,
    bits: Literal[4, 8, 16] = 16,
    groups: int = 1,
    zeros: bool = False,
    form: Form = "matrix",
) -> None:
    """Computes sums[m, n] = a[m, k] @ b[k, n] in float32, or adds it to them. `b` may be 4-bit or 8-bit weights."""
    require_positive(builder, m=m, k=k, n=n, groups=groups)
    r, s, t = shape = _tile(builder, form, m, k, n)
    inner = k if inner is None else inner
    builder.require(1 <= inner <= k, f"`inner` must be from 1 to `k`, not {inner}")
    is_plain = bits == 16 and form == "matrix"
    builder.require(is_plain or not transposed, "only bfloat16 in the matrix form can be `transposed`")
    a = builder.input("a", bfloat16, m * k)
    b = (
        builder.input("b", bfloat16, k * n)
        if bits == 16
        else _dequantised(builder, form, k, n, bits, groups, zeros)
    )
    sums = builder.output("sums", float32, m * n)

    def left_tile(row: Index, at: Index, count: int) -> Value:
        if form == "elementwise":
            return a[row * k + at].broadcast(t)
        return _kept(a.load(row * k + at * r, r * s), [i < count for i in range(s)] * r)

    def added(total: Value, x: Value, y: Value) -> Value:
        return mmul(total, x, y, shape) if form == "matrix" else mac(total, x, y)

    def right(at: Index, column: Index) -> Value:
        if transposed:
            return b.load(column * k + at * t, s * t).transpose(t, s)
        return b.load(at * n + column * s, s * t)

    wide = min(WIDE, max(1, builder.capacity(accfloat) // (r * t * TALL)))
    for top, height in strips(builder, m, TALL * r):
        for left, width in strips(builder, n, wide * t):
            places = [(y, x) for y in range(0, height, r) for x in range(0, width, t)]
            starts = {(y, x): (top + y) * n + (left + x) * r for y, x in places}
            totals = {
                place: builder.variable(
                    sums.load(start, r * t).widen() if accumulate else builder.zeros(accfloat, r * t)
                )
                for place, start in starts.items()
            }
            for at, count in strips(builder, inner, s):
                # What lies past `inner` may be anything, even NaN, so both sides are cleared.
                lefts = {y: left_tile(top + y, at, count) for y in range(0, height, r)}
                for x in range(0, width, t):
                    tile = _kept(right(at, left + x), [i // t < count for i in range(s * t)])
                    for y, own in lefts.items():
                        totals[y, x].set(added(totals[y, x], own, tile))
            for place, start in starts.items():
                sums.store(start, totals[place].narrow(float32))
    builder.count_macs(m * inner * n)


@kernel
def block_finish(
    k: Builder,
    m: int,
    n: int,
    bias: bool = False,
    function: Function = "identity",
    alpha: float = 0.01,
    scale: float = 1,
    low: float | None = None,
    high: float | None = None,
    step: float | None = None,
    form: Form = "matrix",
) -> None:
    """Turns the sums of `block_product` into bfloat16: `function((sums + bias) * scale)`, clipped."""
    require_positive(k, m=m, n=n)
    r, _, t = _tile(k, form, m, 0, n)
    finish = Activation(k, function, alpha, scale, 0, low, high, step)
    sums, target = k.input("sums", float32, m * n), k.output("out", bfloat16, m * n)
    offsets = k.input("bias", float32, n) if bias else None
    for left in k.loop(0, n, t):
        offset = load(offsets, left, t).broadcast(r * t).widen() if offsets else None
        for top in k.loop(0, m, r):
            total = sums.load(top * n + left * r, r * t).widen()
            store(target, top * n + left * r, finish(total if offset is None else total + offset))


def _tile(k: Builder, form: Form, *sizes: int) -> tuple[int, int, int]:
    """An elementwise product multiplies one number by a vector, so its matrices simply lie row by row."""
    shapes = k.shapes("matrix", bfloat16, bfloat16)
    k.require(bool(shapes), "the core has no matrix multiply of bfloat16")
    r, s, t = next(iter(shapes)) if form == "matrix" else (1, 1, k.lanes(bfloat16))
    whole = all(size % side == 0 for size, side in zip(sizes, (r, s, t), strict=True))
    k.require(whole, f"`m`, `k` and `n` must be multiples of {r}, {s} and {t}")
    return r, s, t


def _kept(tile: Value, lanes: list[bool]) -> Value:
    return tile if all(lanes) else select(lanes, tile, 0)


def _dequantised(k: Builder, form: Form, rows: int, n: int, bits: int, groups: int, zeros: bool) -> Buffer:
    """A weight is `(q - zero) * scale`, with a scale for each column of each group of rows.

    q is unsigned, and `zero` is the middle of its range unless it is given. The halves of a 4-bit byte belong
    to the same place in two tiles, of which the lower half's is above the other.
    """
    _, s, t = _tile(k, form, 0, rows, n)
    stacked, height = 8 // bits, ceil_div(rows, groups)
    k.require(
        rows % (groups * stacked * s) == 0, f"each of the `groups` must be a multiple of {stacked * s} rows"
    )
    packed, weights = k.input("b", uint8, rows * n // stacked), k.scratch("weights", bfloat16, rows * n)
    scales = k.input("scales", bfloat16, groups * n)
    points = k.input("zeros", bfloat16, groups * n) if zeros else None
    for group, left in _nest(k, groups, n, t):
        scale = load(scales, group * n + left, t).broadcast(s * t)
        zero = load(points, group * n + left, t).broadcast(s * t).widen() if points else 2 ** (bits - 1)
        for at in (
            range(0, height, stacked * s)
            if groups > 1 and height <= 4 * s
            else k.loop(0, height, stacked * s)
        ):
            top = group * height + at
            first = group * (height // stacked) * n + (at * (n // stacked)) + left * s
            both = packed.load(first, s * t)
            for tile, q in enumerate([both & 15, both >> 4] if stacked > 1 else [both]):
                weights.store((top + tile * s) * n + left * s, short(mul(short(q.to_float() - zero), scale)))
    return weights


def _nest(k: Builder, groups: int, n: int, step: int) -> Iterator[tuple[Index, Index]]:
    for group in k.loop(groups):
        for left in k.loop(0, n, step):
            yield group, left
