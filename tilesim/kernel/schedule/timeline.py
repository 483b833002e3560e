"""This module finds when a call moves each word on its streams and each beat on the cascade."""

from collections.abc import Iterable, Iterator, Sequence

from tilesim.kernel.schedule.code import Instruction
from tilesim.kernel.schedule.segments import Phase, Piece, Segment
from tilesim.spec.frozen import frozen


@frozen
class Run:
    cycles: int


@frozen
class Move:
    """A Move is one beat. It takes no cycles of its own, but the whole core waits until it can move."""

    port: str
    nbytes: int


@frozen
class Repeat:
    count: int
    steps: tuple["Step", ...]


Step = Run | Move | Repeat


def timeline(pieces: Sequence[Piece], entry: int) -> tuple[Step, ...]:
    """Returns a call that spends `entry` cycles getting in; empty if nothing moves.

    Code that runs only if the data says so is left out, and is charged at the end of the call.
    """
    steps = _merged([Run(entry), *_steps(pieces)])
    return () if all(isinstance(step, Run) for step in steps) else steps


def _steps(pieces: Sequence[Piece]) -> Iterator[Step]:
    for piece in pieces:
        if isinstance(piece, Segment):
            yield Run(piece.wait)
            for phase in piece.phases(
                [(issue.time, issue) for issue in piece.issues if issue.instruction.port]
            ):
                yield from _repeated(phase.repeats, _moves(phase))
            yield Run(piece.away)
        elif piece.trips:
            yield from _repeated(piece.trips, _steps(piece.body))


def _moves(phase: Phase) -> Iterator[Step]:
    now = 0
    for time, (*_, move) in sorted(phase.events, key=lambda event: (event[0], _order(event[1].instruction))):
        yield Run(time - now)
        yield Move(move.port or "", move.nbytes)
        now = time
    yield Run(phase.cycles - now)


def _order(move: Instruction) -> tuple[bool, str]:
    """Within a cycle the gets come first."""
    return move.kind == "put", move.port or ""


def _repeated(count: int, steps: Iterable[Step]) -> tuple[Step, ...]:
    body = _merged(steps)
    if all(isinstance(step, Run) for step in body):
        return tuple(Run(count * step.cycles) for step in body if isinstance(step, Run))
    return body if count == 1 else (Repeat(count, body),)


def _merged(steps: Iterable[Step]) -> tuple[Step, ...]:
    merged: list[Step] = []
    for step in steps:
        if isinstance(step, Run) and merged and isinstance(merged[-1], Run):
            merged[-1] = Run(merged[-1].cycles + step.cycles)
        elif step != Run(0):
            merged.append(step)
    return tuple(merged)
