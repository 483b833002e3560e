"""This module finds how each loop of a scheduled kernel ran, for the report."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilesim.kernel.schedule.code import Block
from tilesim.kernel.schedule.segments import Piece, Segment, segments
from tilesim.kernel.schedule.vliw import Schedule


class LoopTime(NamedTuple):
    """Where the data decides, `interval` and `trips` are means."""

    file: str
    line: int | None
    interval: float  # cycles from the start of one pass to the start of the next
    trips: float  # passes, each time that the loop runs
    bound: str  # the kind of `Bound` that sets the interval, or `jump` if this is no hardware loop


def loops(schedule: Schedule, counts: Sequence[float] | None = None) -> list[LoopTime]:
    """Returns the loops in program order. `counts` are those of a mean call; without them, they are assumed."""
    return list(_loops(schedule.pieces, counts or schedule.assumed_counts))


def _loops(pieces: Sequence[Piece], counts: Sequence[float]) -> Iterator[LoopTime]:
    for piece in pieces:
        if isinstance(piece, Segment):
            block = piece.block
            if block.counters:
                trips = _ratio(_passes(block, counts), block.runs.at(counts)) if block.passes else block.trips
                yield LoopTime(
                    block.location.file, block.location.line, piece.interval, trips, piece.bounds[0].kind
                )
            continue
        compound, where = piece.compound, piece.compound.source.location
        if compound.kind == "loop":
            passes, cycles = (
                compound.runs.at(counts),
                sum(_cycles(each, counts) for each in segments(piece.body)),
            )
            trips = piece.trips or _ratio(passes, compound.entries.at(counts))
            yield LoopTime(where.file, where.line, _ratio(cycles, passes), trips, "jump")
        yield from _loops(piece.body, counts)


def _passes(block: Block, counts: Sequence[float]) -> float:
    return block.passes.at(counts) if block.passes else block.runs.at(counts) * block.trips


def _cycles(segment: Segment, counts: Sequence[float]) -> float:
    runs = segment.block.runs.at(counts)
    return runs * segment.cycles + (_passes(segment.block, counts) - runs * segment.trips) * segment.interval


def _ratio(total: float, count: float) -> float:
    return round(total / count, 3) if count else 0
