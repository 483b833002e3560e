"""These functions find how a core's kernels' loops ran, and the span between their two events."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tilesim.design.ops import Call, walk
from tilesim.design.tables import Actor
from tilesim.kernel.schedule import Schedule
from tilesim.kernel.schedule.loops import loops
from tilesim.sim.run import Run


class Called(NamedTuple):
    schedule: Schedule
    calls: int
    counts: list[float] | None  # of a mean call; None if they are assumed


def called(core: Actor, account: str, run: Run) -> Iterator[Called]:
    """Yields the kernel that an account is named after, or else all that count toward the core itself."""
    names = [account] if account in run.design.kernels else _without_account(core, run)
    for name in names:
        schedule, record = run.design.kernels[name].schedule, run.kernels.get(name)
        if isinstance(schedule, Schedule):
            calls, counts = (record.calls, record.counts) if record else (0, None)
            yield Called(schedule, calls, [count / calls for count in counts] if counts and calls else None)


def loops_of(kernels: Sequence[Called]) -> list[dict[str, Any]]:
    return [loop._asdict() for each in kernels for loop in loops(each.schedule, each.counts)]


def span_of(kernels: Sequence[Called], stalls: float) -> float | None:
    """Returns the mean over the calls that mark a span. `stalls` are the bank conflicts of a mean call."""
    spans = [(each.schedule.span(each.counts, stalls), each.calls) for each in kernels if each.calls]
    marked = [(span, calls) for span, calls in spans if span is not None]
    return sum(span * calls for span, calls in marked) / sum(calls for _, calls in marked) if marked else None


def _without_account(core: Actor, run: Run) -> list[str]:
    names = dict.fromkeys(op.kernel for op, _ in walk(core.program) if isinstance(op, Call))
    return [name for name in names if name not in run.accounts[core.name]]
