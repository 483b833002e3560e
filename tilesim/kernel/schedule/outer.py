"""A good compiler starts an outer loop's pass before the last has ended: its loads go under the other's stores."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from tilesim.kernel.ir import Loop
from tilesim.kernel.schedule.code import Instruction, instructions
from tilesim.kernel.schedule.segments import Issue, Nest, Piece, Segment, segments


def overlapped(pieces: Sequence[Piece]) -> tuple[Piece, ...]:
    """Every pass starts early. The code in front of the loop is made as much longer, to hold the first."""
    result: list[Piece] = []
    for piece in pieces:
        if isinstance(piece, Nest):
            piece = replace(piece, body=overlapped(piece.body))
            entry, first = result[-1], piece.body[0]
            if isinstance(entry, Segment) and isinstance(first, Segment) and (cycles := _overlap(piece)):
                result[-1] = replace(entry, length=entry.length + cycles, interval=entry.length + cycles)
                piece = replace(piece, body=(replace(first, wait=first.wait - cycles), *piece.body[1:]))
        result.append(piece)
    return tuple(result)


def _overlap(nest: Nest) -> int:
    """Returns the most cycles by which a pass can start early, as slots and registers allow."""
    loop, tail = nest.compound.source, nest.body[-1]
    if nest.trips < 2 or not (isinstance(loop, Loop) and loop.pipeline and isinstance(tail, Segment)):
        return 0
    if tail.away or any(each.port or each.timing.blocks for *_, each in tail.issues):
        return 0
    filling, head = _head(nest)
    ending = [
        issue._replace(time=issue.time - tail.length) for issue in sorted(tail.issues, key=attrgetter("time"))
    ]
    taken = {(time, held) for time, slot, each in ending for held in (slot, *each.timing.holds)}
    last_read: dict[str, int] = {
        part.file: time for time, _, each in ending for part in each.reads if part.file != "scalar"
    }

    def fits(time: int, slot: str, each: Instruction) -> bool:
        lands = time + each.timing.latency
        return (time, slot) not in taken and all(
            lands > last_read.get(part.file, time) for part in each.writes
        )

    tries = range(min(filling, tail.cycles, tail.length), 0, -1)
    return next((early for early in tries if all(fits(t - early, slot, each) for t, slot, each in head)), 0)


def _head(nest: Nest) -> tuple[int, list[Issue]]:
    """Returns the cycles in which a pass only fills registers, and the instructions with which it begins."""
    written = {
        each.touch.memory for each in instructions(nest.compound.body) if each.touch and each.touch.writes
    }
    carried = {phi.part for phi in nest.compound.phis}

    def only_fills(each: Instruction) -> bool:
        """It needs nothing that the pass before makes."""
        if each.port or each.is_jump or each.timing.holds or (each.touch and each.touch.memory in written):
            return False
        return bool(each.writes or each.purpose == "loop") and carried.isdisjoint(each.reads)

    now = 0
    head: list[Issue] = []
    for piece in nest.body:
        if isinstance(piece, Nest) or piece is nest.body[-1]:
            now += min(0, next(segments([piece])).wait)
            break
        head += _first_passes(piece, now)
        now += piece.cycles
    return min([now, *(time for time, _, each in head if not only_fills(each))]), head


def _first_passes(segment: Segment, now: int) -> Iterator[Issue]:
    """Yields the passes that begin before the first has ended."""
    for start in range(0, segment.length, segment.interval or 1)[: segment.trips]:
        yield from (issue._replace(time=now + segment.wait + start + issue.time) for issue in segment.issues)
