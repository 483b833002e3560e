"""These are the API's multiplies. Where the core has no such instruction, they are built from those that it has."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from math import prod
from typing import Any

from tilesim.dsl import convert, multiplier
from tilesim.dsl.recorder import Mistake, Recorder
from tilesim.dsl.value import Value
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.translation.lanes import Number, constant, picked, rotated
from tilesim.kernel.cpp.translation.values import Kind, register_of
from tilesim.kernel.elements import REGISTER_TYPES, acc32, acc64, int4, uint4
from tilesim.kernel.ir import JUNK, Register, Term
from tilesim.machine.core import Core, Form
from tilesim.machine.dtypes import DType, cint16, cint32, int8, int16, int32, uint8, uint16

Shape = tuple[int, ...]
Meeting = tuple[Sequence[int], Sequence[int]]  # for each lane of a result, a lane of each factor

_WIDER = {int4: int8, uint4: int8, int8: int16, uint8: int16, int16: int32, uint16: int32, cint16: cint32}


def _modes(core: Core, form: Form, a: DType, b: DType, into: DType) -> tuple[DType, DType, list[Shape]]:
    """Returns the narrowest types that hold the factors and go into this accumulator, and their shapes, if any."""

    def widths(dtype: DType) -> list[DType]:
        return [dtype, *widths(_WIDER[dtype])] if dtype in _WIDER else [dtype]

    for left, right in sorted(product(widths(a), widths(b)), key=lambda pair: pair[0].bits * pair[1].bits):
        with suppress(Mistake):
            shapes = multiplier.shapes(core, form, left, right)
            if fitting := [shape for shape, accumulator in shapes.items() if accumulator == into]:
                return left, right, fitting
    return a, b, []


def _factor(rec: Recorder, register: Register, dtype: DType) -> Value:
    return Value(rec, convert.resize(rec, register, dtype))


def _sum(
    rec: Recorder,
    acc: Register,
    sign: int | Sequence[int],
    pairs: Sequence[tuple[Register, Register]],
    conjugated: tuple[Number, Number] = (0, 0),
    mac: Callable[..., Value] = multiplier.mac,
) -> Register:
    """Returns `acc`, plus or less the products of each pair, lane by lane."""
    if all(conjugated):
        raise unmodelled("a product of two conjugates")
    pairs = [(b, a) if conjugated[0] else (a, b) for a, b in pairs]
    left, right, _ = _modes(rec.core, "elementwise", pairs[0][0].dtype, pairs[0][1].dtype, acc.dtype)
    factors = [_factor(rec, a, left) for a, _ in pairs], [_factor(rec, b, right) for _, b in pairs]
    options = {"sign": sign, "conjugate": any(conjugated), "accuracy": rec.core.float32_accuracy}
    return register_of(mac(Value(rec, acc), *factors, **options))


def gathered(
    rec: Recorder,
    acc: Register,
    sign: int,
    a: Register,
    b: Register,
    meetings: Sequence[Meeting],
    conjugated: tuple[Number, Number] = (0, 0),
) -> Register:
    """Returns a sum of products of any lanes. A factor is shuffled first, unless the multiplier picks its lanes."""
    pairs = [(picked(rec, [a], left), picked(rec, [b], right)) for left, right in meetings]
    return _sum(rec, acc, sign, pairs, conjugated) if pairs else acc


def multiply(
    rec: Recorder, _: Kind, acc: Register, sign: int, a: Register, b: Register, *conjugated: int
) -> Register:
    return _sum(rec, acc, sign, [(a, b)], (conjugated[0], conjugated[1]))


def multiply_two(rec: Recorder, _: Kind, acc: Register, conjugate: int, *terms: Any) -> Register:
    """Each of the two terms is a sign and its factors."""
    return _sum(rec, acc, terms[::3], list(zip(terms[1::3], terms[2::3], strict=True)), (0, conjugate))


def paired_multiply(rec: Recorder, _: Kind, acc: Register, sign: int, a: Register, b: Register) -> Register:
    halves = [range(start, start + acc.lanes) for start in (0, acc.lanes)]
    return gathered(rec, acc, sign, a, b, [(half, half) for half in halves])


def weighted_sum(
    rec: Recorder, _: Kind, acc: Register, sign: int, weights: Register, start: Number, *data: Register
) -> Register:
    weights, start = _rotated(rec, weights, start)
    spread = [picked(rec, [weights], [(start + n) % weights.lanes] * acc.lanes) for n in range(len(data))]
    return _sum(rec, acc, sign, list(zip(data, spread, strict=True)))


def _rotated(rec: Recorder, vector: Register, start: Number) -> tuple[Register, int]:
    return rotated(rec, vector, start, is_free=vector.bits <= rec.core.operand_select_bits)


def _in_wide_lanes(rec: Recorder, acc: Register, change: Callable[[Register], Register]) -> Register:
    """Returns what `change` makes of an acc32 in lanes of 64 bits, as the API does where the core has only those."""
    if multiplier.is_clear(rec, acc):
        wide = convert.constant(rec, 0, acc64, acc.lanes)
    else:
        wide = convert.widen(rec, convert.view(rec, acc, int32), acc64)
    return convert.view(rec, convert.narrow(rec, change(wide), int32, 0, "floor", "none"), acc32)


def sliding_multiply(
    rec: Recorder, _: Kind, acc: Register, sign: int, taps: Register, data: Register, *numbers: Number
) -> Register:
    conjugated = numbers[0], numbers[1]
    (taps, first_tap), (data, first) = _rotated(rec, taps, numbers[2]), _rotated(rec, data, numbers[3])
    points, tap_step, x_step, y_step = (constant(number, "a step") for number in numbers[4:])
    tap_lanes = [(first_tap + point * tap_step) % taps.lanes for point in range(points)]
    *types, shapes = _modes(rec.core, "sliding", data.dtype, taps.dtype, acc.dtype)
    if rec.core.operand_select_bits and shapes and all(points % length for _, length in shapes):
        rec.notes[
            f"a sliding multiply sums all its {points} points here; AIE1's API drops what fills no instruction"
        ] = None
    done, is_plain = 0, (sign, x_step, y_step) == (1, 1, 1) and not any(conjugated)
    if is_plain and not shapes and acc.dtype == acc32 and data.dtype.bits == taps.dtype.bits == 16:
        numbers = 0, 0, first_tap, first, *numbers[4:]
        return _in_wide_lanes(
            rec, acc, lambda wide: sliding_multiply(rec, _, wide, sign, taps, data, *numbers)
        )
    if shapes and is_plain:
        (width, length), sums = shapes[0], []
        if points % length and not acc.dtype.is_float:  # Zeros make up the last group of taps.
            tap_lanes += [taps.lanes] * (-points % length)
        zeros = convert.constant(rec, 0, taps.dtype, taps.lanes)
        done = len(tap_lanes) // length * length
        for start in range(0, acc.lanes, width):
            total = Value(rec, picked(rec, [acc], range(start, start + width)))
            for point in range(0, done, length):
                span = [(first + start + point + n) % data.lanes for n in range(width + length - 1)]
                span += [JUNK] * (2 * width - len(span))
                group = tap_lanes[point : point + length]
                factors = (
                    picked(rec, [data], span),
                    picked(rec, [taps, zeros][: 1 + (taps.lanes in group)], group),
                )
                left, right = (_factor(rec, *each) for each in zip(factors, types, strict=True))
                total = multiplier.sliding_mac(total, left, right, width)
            sums.append(register_of(total))
        acc = picked(rec, sums, range(acc.lanes))
    meetings = [
        (
            [tap_lanes[point]] * acc.lanes,
            [(first + point * x_step + n * y_step) % data.lanes for n in range(acc.lanes)],
        )
        for point in range(done, points)
    ]
    return gathered(rec, acc, sign, taps, data, meetings, conjugated)


def channel_multiply(
    rec: Recorder, _: Kind, acc: Register, sign: int, taps: Register, data: Register, *numbers: Number
) -> Register:
    """Records a sliding multiply of several channels, whose lanes lie side by side. The multiplier has it for bytes."""
    channels, points, step = (constant(number, "a step") for number in numbers[2:])
    (taps, first_tap), (data, first) = _rotated(rec, taps, numbers[0]), _rotated(rec, data, numbers[1])
    meetings = [
        (
            tuple(
                (first_tap + point * step * channels + n % channels) % taps.lanes for n in range(acc.lanes)
            ),
            tuple((first + point * channels + n) % data.lanes for n in range(acc.lanes)),
        )
        for point in range(points)
    ]
    if (taps.dtype.bits, data.dtype.bits) != (8, 8):
        return gathered(rec, acc, sign, taps, data, meetings)
    total, together = Value(rec, acc), max(1, multiplier.peak(rec.core, data.dtype, taps.dtype) // acc.lanes)
    for start in range(0, points, together):
        group, lead = meetings[start : start + together], first + start * channels
        moved = picked(rec, [data], [(lead + n) % data.lanes for n in range(data.lanes)])
        terms = [
            Term(0, left, 1, tuple((n - lead) % data.lanes for n in right), (sign,)) for left, right in group
        ]
        total = multiplier.mac_terms(
            total, [Value(rec, taps), Value(rec, moved)], terms, len(group) * acc.lanes
        )
    return register_of(total)


def _whole_columns(rec: Recorder, count: int, data: Register, taps: Register, acc: Register) -> int:
    """AIE1's API takes whole instructions of pairs, and AMD's own filters rely on those beyond their `Points`."""
    fewest = min(acc.lanes, rec.core.cascade_bits // acc.dtype.bits)  # lanes in one instruction
    rate = multiplier.peak(rec.core, data.dtype, taps.dtype)
    columns = rate // (acc.lanes if data.dtype == taps.dtype == int16 else fewest)
    if count % max(1, columns) and acc.lanes > fewest and not data.dtype == taps.dtype == int16:
        columns //= 2
    return count + -count % max(1, columns)


def symmetric_multiply(
    rec: Recorder,
    _: Kind,
    acc: Register,
    sign: int,
    taps: Register,
    left: Register,
    right: Register,
    *numbers: Number,
) -> Register:
    """Each tap meets the sum or the difference of two samples, which move towards each other."""
    (taps, first_tap), (left, rising), (right, falling) = map(
        partial(_rotated, rec), (taps, left, right), numbers
    )
    mirror, points, tap_step, x_step, y_step = (constant(number, "a step") for number in numbers[3:])
    pairs = []
    for point in range(points // 2 if points % 2 else _whole_columns(rec, points // 2, left, taps, acc)):
        tap = picked(rec, [taps], [(first_tap + point * tap_step) % taps.lanes] * acc.lanes)
        for data, start in (left, rising + point * x_step), (right, falling - point * x_step):
            pairs.append(
                (tap, picked(rec, [data], [(start + n * y_step) % data.lanes for n in range(acc.lanes)]))
            )
    if points % 2:  # The centre tap meets one sample, as if the other were zero.
        tap = picked(rec, [taps], [(first_tap + points // 2 * tap_step) % taps.lanes] * acc.lanes)
        centre = [(rising + points // 2 * x_step + n * y_step) % left.lanes for n in range(acc.lanes)]
        pairs += (tap, picked(rec, [left], centre)), (tap, convert.constant(rec, 0, left.dtype, acc.lanes))
    return _sum(rec, acc, [sign, sign * mirror] * (len(pairs) // 2), pairs, mac=multiplier.mac_pre_added)


def _tiling(core: Core, a: DType, b: DType, into: DType, shape: Shape) -> tuple[DType, DType, Shape | None]:
    """Returns the core's shape that covers this one in the fewest instructions, and then with the fewest shuffles."""
    left, right, shapes = _modes(core, "matrix", a, b, into)

    def cost(native: Shape) -> tuple[int, bool, bool, int]:
        count = prod(-(-size // step) for size, step in zip(shape, native, strict=True))
        return count * prod(native), native[2] != shape[2], native[1] != shape[1], count

    return left, right, min(shapes, key=cost, default=None)


def _tile(rows: range, columns: range, size: tuple[int, int], beyond: int = JUNK) -> list[int]:
    """Returns the lanes of a part of a matrix of this size."""
    return [i * size[1] + j if i < size[0] and j < size[1] else beyond for i in rows for j in columns]


def _steps(size: int, step: int) -> list[range]:
    return [range(start, start + step) for start in range(0, size, step)]


def _tile_order(native: Shape | None, rows: int, columns: int) -> list[int]:
    """Returns the lanes of a result, in the order in which an `aie::mmul` keeps them."""
    height, width = (native[0], native[2]) if native else (rows, columns)
    tiles = product(_steps(rows, height), _steps(columns, width))
    return [lane for i, j in tiles for lane in _tile(i, j, (rows, columns)) if lane != JUNK]


def to_tiles(rec: Recorder, _: Kind, acc: Register, a: str, b: str, *shape: int) -> Register:
    native = _tiling(rec.core, REGISTER_TYPES[a], REGISTER_TYPES[b], acc.dtype, shape)[2]
    return (
        acc if multiplier.is_clear(rec, acc) else picked(rec, [acc], _tile_order(native, shape[0], shape[2]))
    )


def from_tiles(rec: Recorder, _: Kind, acc: Register, a: str, b: str, *shape: int) -> Register:
    native = _tiling(rec.core, REGISTER_TYPES[a], REGISTER_TYPES[b], acc.dtype, shape)[2]
    order = _tile_order(native, shape[0], shape[2])
    return picked(rec, [acc], sorted(range(acc.lanes), key=order.__getitem__))


def matrix_multiply(rec: Recorder, _: Kind, acc: Register, a: Register, b: Register, *shape: int) -> Register:
    rows, inner, columns = shape
    left, right, native = _tiling(rec.core, a.dtype, b.dtype, acc.dtype, shape)
    if not native:
        cells = list(product(range(rows), range(columns)))
        meetings = [
            ([i * inner + k for i, _ in cells], [k * columns + j for _, j in cells]) for k in range(inner)
        ]
        return gathered(rec, acc, 1, a, b, meetings)
    place = {lane: place for place, lane in enumerate(_tile_order(native, rows, columns))}
    sums: list[Register] = []
    homes: dict[int, int] = {}
    for i, j in product(_steps(rows, native[0]), _steps(columns, native[2])):
        lanes = [place.get(lane, JUNK) for lane in _tile(i, j, (rows, columns))]
        homes.update({lane: len(sums) * len(lanes) + n for n, lane in enumerate(lanes)})
        total = Value(rec, picked(rec, [acc], lanes))
        for k in _steps(inner, native[1]):
            factors = (
                _padded(rec, a, i, k, (rows, inner), left),
                _padded(rec, b, k, j, (inner, columns), right),
            )
            total = multiplier.mmul(
                total, *factors, (native[0], native[1], native[2]), accuracy=rec.core.float32_accuracy
            )
        sums.append(register_of(total))
    return picked(rec, sums, [homes[lane] for lane in range(acc.lanes)])


def block_multiply(rec: Recorder, _: Kind, acc: Register, a: Register, b: Register, *shape: int) -> Register:
    rows, inner, columns = shape
    return register_of(
        multiplier.mmul_blocks(Value(rec, acc), Value(rec, a), Value(rec, b), (rows, inner, columns))
    )


def _padded(
    rec: Recorder, matrix: Register, rows: range, columns: range, size: tuple[int, int], dtype: DType
) -> Value:
    """Returns a tile of a factor, with zeros where it overhangs."""
    lanes = _tile(rows, columns, size, beyond=matrix.lanes)
    zeros = [convert.constant(rec, 0, matrix.dtype, matrix.lanes)] if matrix.lanes in lanes else []
    return _factor(rec, picked(rec, [matrix, *zeros], lanes), dtype)
