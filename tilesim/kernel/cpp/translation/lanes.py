"""This module has the API's operations that move lanes. A distance or a place may be known only at run time."""

from collections.abc import Sequence

from tilesim.dsl import convert, shuffle
from tilesim.dsl.recorder import Mistake, Recorder
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.translation.values import Kind
from tilesim.kernel.elements import mask, real_part
from tilesim.kernel.ir import JUNK, Register
from tilesim.machine.dtypes import int8, int32, uint32

Number = int | Register


def constant(number: Number, what: str) -> int:
    if isinstance(number, Register):
        raise unmodelled(f"{what} that is known only at run time")
    return number


def picked(rec: Recorder, sources: Sequence[Register], lanes: Sequence[int]) -> Register:
    """`lanes` number the lanes of all `sources` in a row. Those of an undefined source are left so."""
    first = sources[0]
    if first.dtype.bits < 8:
        return _picked_in_pairs(rec, sources, lanes)
    is_defined = [getattr(rec.producer.get(source), "opcode", "") != "undefined" for source in sources]
    table = tuple(
        n if 0 <= n < first.lanes * len(sources) and is_defined[n // first.lanes] else JUNK for n in lanes
    )
    if table == tuple(range(first.lanes)):
        return first
    return rec.compute("permute", tuple(sources), (first.dtype, len(table), False), ("shuffle",), table)


def _picked_in_pairs(rec: Recorder, sources: Sequence[Register], lanes: Sequence[int]) -> Register:
    pairs = list(zip(lanes[::2], lanes[1::2], strict=True))
    if any(low >= 0 and (low % 2 or high != low + 1) for low, high in pairs):
        raise unmodelled("moving 4-bit lanes one by one")
    as_bytes = [convert.view(rec, source, int8) for source in sources]
    return convert.view(rec, picked(rec, as_bytes, [low // 2 for low, _ in pairs]), sources[0].dtype)


def _counting(rec: Recorder, lanes: int, start: Register, name: str = "add") -> Register:
    """Returns each lane's number, plus or less `start`. The shuffle unit takes only `start`, so this is free."""
    kind = Kind(int32, lanes, False)
    numbers = rec.compute("constant", (), kind, (), tuple(range(lanes)))
    starts = rec.compute("gather", (convert.view(rec, start, int32), numbers), kind, ())
    return rec.compute(name, (starts, numbers) if name == "add" else (numbers, starts), kind, ())


def concat(rec: Recorder, result: Kind, *pieces: Register) -> Register:
    return picked(rec, pieces, range(result.lanes))


def window(rec: Recorder, result: Kind, start: Number, *sources: Register) -> Register:
    """Returns neighbouring lanes of the sources in a row. Those beyond either end are undefined."""
    total = sum(source.lanes for source in sources)
    if isinstance(start, Register):
        row = picked(rec, sources, range(total))
        return shuffle.gather(rec, row, _counting(rec, result.lanes, start))
    if result.lanes < sources[0].lanes and not 0 <= start <= total - result.lanes:
        raise Mistake(
            "kernel-bounds", f"a vector of {total} lanes has no {result.lanes} from lane {start} on"
        )
    return picked(rec, sources, range(start, start + result.lanes))


def rotated(rec: Recorder, vector: Register, start: Number, is_free: bool = False) -> tuple[Register, int]:
    """Returns a vector and a constant start, which stand for these. AIE1 takes a start from a register for free."""
    if isinstance(start, int):
        return vector, start
    kind, places = Kind(vector.dtype, vector.lanes, False), _counting(rec, vector.lanes, start)
    return rec.compute("gather", (vector, places), kind, () if is_free else ("shuffle",)), 0


def grow(rec: Recorder, result: Kind, piece: Register, start: Number) -> Register:
    return window(rec, result, -constant(start, "a place to grow a vector at"), piece)


def insert(rec: Recorder, result: Kind, whole: Register, piece: Register, start: Number) -> Register:
    """`piece` may be a scalar."""
    lanes, length = whole.lanes, piece.lanes
    if isinstance(start, Register):
        kind = Kind(uint32, lanes, False)
        places = convert.view(rec, _counting(rec, lanes, start, "subtract"), uint32)
        limit = rec.compute("constant", (), kind, (), (length,))
        chosen = rec.compute("compare", (places, limit), (mask, lanes, False), ("scalar",), "<")
        return rec.compute("select", (chosen, repeat(rec, result, piece), whole), result, ("vector",))
    if not 0 <= start <= lanes - length:
        raise Mistake("kernel-bounds", f"a vector of {lanes} lanes has no {length} from lane {start} on")
    wide = repeat(rec, result, piece) if piece.file == "scalar" else picked(rec, [piece], range(lanes))
    return picked(
        rec, [whole, wide], [lanes + n - start if 0 <= n - start < length else n for n in range(lanes)]
    )


def repeat(rec: Recorder, result: Kind, piece: Number) -> Register:
    if isinstance(piece, int):
        return convert.constant(rec, piece, result.dtype, result.lanes)
    maker = rec.producer.get(piece)
    if maker and maker.opcode == "constant" and piece.file == "scalar":
        return rec.compute("constant", (), result, ("immediate", "shuffle"), maker.detail)
    return shuffle.broadcast(rec, piece, result.lanes)


def stretch(rec: Recorder, result: Kind, *sources: Register) -> Register:
    """Each lane is repeated, in its place."""
    total = sum(source.lanes for source in sources)
    return picked(rec, sources, [lane * total // result.lanes for lane in range(result.lanes)])


def swap(rec: Recorder, result: Kind, source: Register) -> Register:
    """The two parts of each complex lane change places."""
    parts = convert.view(rec, source, real_part(source.dtype))
    return convert.view(rec, shuffle.swap_pairs(rec, parts), result.dtype)


def reverse(rec: Recorder, result: Kind, source: Register) -> Register:
    return picked(rec, [source], range(result.lanes)[::-1])


def transpose(rec: Recorder, result: Kind, *operands: Number) -> Register:
    """The sources hold one matrix after another, of `chunk` lanes an entry."""
    rows, columns, chunk, start = (constant(number, "a shape to reorder lanes by") for number in operands[:4])
    sources = [source for source in operands[4:] if isinstance(source, Register)]
    size, total = rows * columns * chunk, sum(source.lanes for source in sources)
    if min(rows, columns, chunk) < 1 or total % size:
        raise Mistake(
            "kernel-type", f"{total} lanes are no {rows} x {columns} matrix of {chunk} lanes an entry"
        )
    entries = [row * columns + column for column in range(columns) for row in range(rows)]
    order = [
        first + entry * chunk + n
        for first in range(0, total, size)
        for entry in entries
        for n in range(chunk)
    ]
    return picked(rec, sources, order[start : start + result.lanes])
