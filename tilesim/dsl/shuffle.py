"""This module records operations that move lanes.

Each is a table of lane numbers, in a pattern that the shuffle unit has.
"""

from collections.abc import Sequence
from functools import cache

from tilesim.dsl.recorder import Mistake, Recorder, mistyped
from tilesim.kernel.elements import mask
from tilesim.kernel.ir import JUNK, Register


def describe(register: Register) -> str:
    if is_scalar(register):
        return f"a scalar {register.dtype}"
    return f"{register.lanes} lane{'s' * (register.lanes != 1)} of {register.dtype}"


def is_scalar(register: Register) -> bool:
    return register.file == "scalar" and register.dtype is not mask


def permute(
    rec: Recorder, sources: Sequence[Register], lanes: Sequence[int], scalar: bool = False
) -> Register:
    """`lanes` number the lanes of all `sources` in a row."""
    first, table = sources[0], tuple(lanes)
    if len(sources) == 1 and table == tuple(range(first.lanes)) and scalar == is_scalar(first):
        return first
    if first.dtype.bits < 8:
        raise mistyped(f"lanes of {first.dtype} cannot be moved")
    return rec.compute("permute", tuple(sources), (first.dtype, len(table), scalar), ("shuffle",), table)


def extract(rec: Recorder, source: Register, start: int, lanes: int, scalar: bool = False) -> Register:
    if not (isinstance(start, int) and isinstance(lanes, int)):
        raise mistyped("lanes are chosen by Python integers; to choose at run time, load from memory")
    if not 0 <= start < start + lanes <= source.lanes:
        raise Mistake(
            "kernel-bounds", f"lanes {start} to {start + lanes - 1} are not all in {describe(source)}"
        )
    if scalar and source.file == "accumulator":
        raise mistyped("an accumulator's lane is no scalar; `narrow` it first")
    if lanes == source.lanes and scalar == is_scalar(source):
        return source
    origin, offset = _sliced_from(rec, source)
    return permute(rec, [origin], range(offset + start, offset + start + lanes), scalar)


def _sliced_from(rec: Recorder, source: Register) -> tuple[Register, int]:
    """Returns the vector that `source` was extracted from, and where. Reading that saves a shuffle."""
    maker = rec.producer.get(source)
    if maker and maker.opcode == "permute" and len(maker.inputs) == 1 and maker.inputs[0].file != "scalar":
        start = maker.detail[0]
        if maker.detail == tuple(range(start, start + source.lanes)) and start != JUNK:
            return maker.inputs[0], start
    return source, 0


def grow(rec: Recorder, source: Register, lanes: int) -> Register:
    if lanes < source.lanes:
        raise mistyped(f"{describe(source)} cannot grow to {lanes}")
    return permute(rec, [source], [*range(source.lanes), *[JUNK] * (lanes - source.lanes)])


def broadcast(rec: Recorder, source: Register, lanes: int) -> Register:
    if lanes % source.lanes or source.lanes.bit_count() != 1:
        raise mistyped(f"{describe(source)} cannot be repeated to fill {lanes}; it needs a power of two")
    origin, offset = _sliced_from(rec, source)
    if offset % source.lanes:  # one instruction extracts and broadcasts, but only an aligned group
        origin, offset = source, 0
    return permute(rec, [origin], [*range(offset, offset + source.lanes)] * (lanes // source.lanes))


def concat(rec: Recorder, pieces: Sequence[Register]) -> Register:
    first = pieces[0]
    for piece in pieces:
        if (piece.dtype, piece.lanes) != (first.dtype, first.lanes):
            raise mistyped(f"`concat` joins like pieces, not {describe(first)} and {describe(piece)}")
    odd = len(pieces) > 1 and first.lanes.bit_count() != 1
    if odd and rec.on_core and first.bits % rec.core.access_bits:
        raise mistyped(f"`concat` cannot join pieces of {first.lanes} lanes; `grow` them to a power of two")
    return permute(rec, pieces, range(first.lanes * len(pieces)))


def transpose(rec: Recorder, source: Register, rows: int, columns: int) -> Register:
    if source.lanes.bit_count() != 1 or min(rows, columns) < 1 or source.lanes % (rows * columns):
        raise mistyped(f"{describe(source)} is no {rows} x {columns} matrix with powers of two for sides")
    return permute(rec, [source], _transposed(source.lanes, rows, columns))


@cache
def _transposed(lanes: int, rows: int, columns: int) -> tuple[int, ...]:
    chunk = lanes // (rows * columns)
    starts = [(row * columns + column) * chunk for column in range(columns) for row in range(rows)]
    return tuple(start + lane for start in starts for lane in range(chunk))


def swap_pairs(rec: Recorder, source: Register) -> Register:
    if source.lanes % 2:
        raise mistyped(f"{describe(source)} is not made of pairs")
    return permute(rec, [source], [lane ^ 1 for lane in range(source.lanes)])


def gather(rec: Recorder, source: Register, indices: Register) -> Register:
    """Returns lanes that are chosen at run time. A scalar index gives a scalar. An index wraps round the source."""
    return rec.compute(
        "gather", (source, indices), (source.dtype, indices.lanes, is_scalar(indices)), ("shuffle",)
    )
