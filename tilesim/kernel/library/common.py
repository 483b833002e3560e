"""The library's kernels share these helpers."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any, Literal, TypeVar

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
    cacc64,
    caccfloat,
    cfloat,
    cint16,
    cint32,
    concat,
    float32,
    int16,
    int32,
    select,
)
from tilesim.spec.frozen import frozen

__tracebackhide__ = True  # listings give the lines that call these helpers

T = TypeVar("T")
Shapes = dict[tuple[int, ...], DType]

_ROWS_PER_SHUFFLE = 4  # it reads two registers, and a loaded row is half of one


@frozen
class Narrowing:
    """A Narrowing turns a kernel's accumulators into its output."""

    dtype: DType
    shift: int
    rounding: Rounding
    saturation: Saturation

    def __call__(self, acc: Value) -> Value:
        return acc.narrow(self.dtype, self.shift, self.rounding, self.saturation)


def require_positive(k: Builder, /, **arguments: int | tuple[int, ...]) -> None:
    for name, value in arguments.items():
        shown = list(value) if isinstance(value, tuple) else value
        k.require(np.min(value) >= 1, f"`{name}` must be at least 1, not {shown}")


def share(k: Builder, part: tuple[int, int], total: int, what: str) -> range:
    """Returns the items of the first of `part`'s numbers, when the second is how many kernels share them."""
    index, count = part
    k.require(0 <= index < count, f"`part` is [i, n] with i from 0 to n - 1, not {list(part)}")
    k.require(count <= total, f"{count} parts cannot share {total} {what}")
    each, rest = divmod(total, count)  # As in AMD's library, the earlier kernels take the rest.
    return range(index * each + min(index, rest), (index + 1) * each + min(index + 1, rest))


def native_shapes(k: Builder, form: Literal["matrix", "sliding"], a: DType, b: DType) -> Shapes:
    """Returns no shapes, where `k.shapes` would refuse types that the core multiplies only in another way."""
    are_real_floats = all(each.is_float and not each.is_complex for each in (a, b))
    return k.shapes(form, a, b) if k.multiplies(a, b) or are_real_floats else {}


def elementwise_shapes(k: Builder, a: DType, b: DType) -> Shapes:
    """Complex products that the core lacks are made of real ones, in which each part takes a lane."""
    if not (a.is_complex or b.is_complex):
        return k.shapes("elementwise", a, b)
    if (k.multiplies(a, b) or k.multiplies(b, a)) and (shapes := k.shapes("elementwise", a, b)):
        return shapes
    (lanes, together), _ = next(iter(k.shapes("elementwise", real_part(a), real_part(b)).items()))
    return {(lanes // 2, together): caccfloat if a.is_float else cacc64}


def emulates(k: Builder, a: DType, b: DType) -> bool:
    return a.is_float and b.is_float and k.emulates(real_part(a), real_part(b))


def real_part(dtype: DType) -> DType:
    return {cint16: int16, cint32: int32, cfloat: float32}.get(dtype, dtype)


def product_type(a: DType, b: DType) -> DType:
    """The product has the wider of the two types' parts, and is complex if either is."""
    part = max(real_part(a), real_part(b), key=lambda dtype: dtype.bits)
    if not (a.is_complex or b.is_complex):
        return part
    return cfloat if part.is_float else cint32 if part.bits > int16.bits else cint16


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()


def batched(items: Sequence[T], size: int) -> list[list[T]]:
    return [list(items[start : start + size]) for start in range(0, len(items), size)]


def strips(k: Builder, total: int, step: int, unroll: bool = False) -> Iterator[tuple[Index, int]]:
    """Gives the start and length of each piece of a range: a loop over the whole steps, then the rest."""
    whole = total - total % step
    for start in range(0, whole, step) if unroll else k.loop(0, whole, step):
        yield start, step
    if whole < total:
        yield whole, total - whole


def load(buffer: Buffer, index: Index, count: int, lanes: int | None = None) -> Value:
    """Loads `count` elements from anywhere, in a vector of `lanes` whose other lanes hold junk."""
    return buffer.load(index, count, aligned=False).grow(lanes or count)


def store(buffer: Buffer, index: Index, value: Value, count: int | None = None) -> None:
    """Writes the first `count` lanes anywhere."""
    buffer.store(index, value.extract(0, count or value.lanes), aligned=False)


def padded(value: Value, count: int, filler: float) -> Value:
    """Returns `value` with `filler` in every lane from `count` on."""
    return value if count == value.lanes else select([n < count for n in range(value.lanes)], value, filler)


def store_with_zeros(buffer: Buffer, index: Index, value: Value, count: int, gap: int) -> None:
    """The first `count` lanes are written. Zeros follow them, as far as the vector and a `gap` after a row go."""
    stored = min(value.lanes, count + gap)
    store(buffer, index, value if stored == count else padded(value, count, 0), stored)


def registers(k: Builder, dtype: DType) -> int:
    """Says how many loads the vector registers hold."""
    return k.capacity(dtype) // k.lanes(dtype)


def row_lanes(k: Builder, dtype: DType, rows: int) -> int:
    """Says how much of each of several rows to hold: a whole load, if there is room to shuffle them all."""
    return k.lanes(dtype) if 2 * rows <= registers(k, dtype) else k.lanes(dtype) // 2


def tiles_of(k: Builder, rows: Iterable[Value], height: int, width: int) -> list[Value]:
    """Cuts `height` rows into row-major tiles of `width` columns. Rows are taken only as they are needed."""
    rest = iter(rows)
    first = next(rest)
    if height > _ROWS_PER_SHUFFLE and first.lanes > width:
        halves = [tiles_of(k, half, height // 2, width) for half in (chain([first], rest), rest)]
        return [concat(pair) for pair in zip(*halves, strict=True)]
    lanes = max(power_of_two(first.lanes), width)
    if lanes > width:  # rows that fill their registers are joined for free
        lanes = max(lanes, k.lanes(first.dtype))
    matrix = concat(row.grow(lanes) for row in [first, *islice(rest, height - 1)])
    return matrix.transpose(height, lanes // width).split(height * width)[: ceil_div(first.lanes, width)]


def dealt(value: Value, ways: int) -> list[Value]:
    """Deals the lanes out to so many vectors in turn. Shuffles take only powers of two, so other rows are padded."""
    lanes, padded_ways = value.lanes // ways, power_of_two(ways)
    if padded_ways > ways:
        value = concat(row.grow(padded_ways) for row in value.split(ways))
    return value.transpose(lanes, padded_ways).split(lanes)[:ways] if ways > 1 else [value]


def interleaved(values: Sequence[Value]) -> Value:
    """Undoes `dealt`, for a power of two of vectors."""
    return concat(values).transpose(len(values), values[0].lanes) if len(values) > 1 else values[0]


def repeating_last(rows: Iterable[T]) -> Iterator[T]:
    for row in rows:
        yield row
    while True:
        yield row


def rows_of(tiles: Sequence[Value], height: int) -> list[Value]:
    """Returns the rows of row-major tiles that lie side by side. Lanes past the last tile are junk."""
    count = power_of_two(len(tiles))
    matrix = concat(tiles).grow(count * tiles[0].lanes).transpose(count, height)
    return matrix.split(matrix.lanes // height)


def pad_to(array: NDArray[Any], *multiples: int) -> NDArray[Any]:
    """Adds zeros until each of the first axes is a multiple of its number."""
    widths = [(0, -size % multiple) for size, multiple in zip(array.shape, multiples, strict=False)]
    return np.pad(array, widths + [(0, 0)] * (array.ndim - len(widths)))


def read_or_zeros(array: Array | None, dtype: DType, size: int) -> NDArray[Any]:
    return np.zeros(size, dtype.array) if array is None else array.read(dtype, (size,))
