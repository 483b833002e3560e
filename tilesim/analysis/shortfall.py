"""When the waits of a deadlock end at something that has finished, some count asks for more than is sent."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tilesim.design.ops import Acquire, Move, Op, Push, Transfer, Wait
from tilesim.sim.run import Run


class Shortfall(NamedTuple):
    actor: str
    times: int  # its program does the step so often, in the whole run
    wanted: int
    given: int
    unit: str


def find_shortfall(waiting: Sequence[str], run: Run) -> Shortfall | None:
    """Finds the first of the actors whose count is not `forever`. They are listed from the cause on."""
    return next((found for name in waiting if name in run.blocked for found in _short(name, run)), None)


def _short(name: str, run: Run) -> Iterator[Shortfall]:
    design, op = run.design, run.blocked[name].op
    steps = [
        (each, times) for actor, each, times in design.operations() if actor == name and _is_like(each, op)
    ]
    counted = [(each, times) for each, times in steps if times is not None]
    if len(counted) < len(steps):
        return
    times = sum(times for _, times in counted)
    if isinstance(op, Acquire):
        lock = design.locks[op.lock]
        wanted = sum(each.count * -(-n // each.every) for each, n in counted if isinstance(each, Acquire))
        given = lock.initial + sum(run.locks[op.lock].released.values())
        unit = f"credits of `{lock.name}`"
    elif isinstance(op, Transfer) and op.end:
        each_word = design.streams[op.stream].word / design.storage(op.memory).dtype.bytes
        wanted = int(each_word * sum(each.words * n for each, n in counted if isinstance(each, Transfer)))
        given = int(each_word * run.accounts[name][name].words)
        unit = "elements"
    elif isinstance(op, Wait):
        pushes = (
            n for _, each, n in design.operations() if isinstance(each, Push) and each.channel == op.channel
        )
        wanted, given, unit = times, sum(n or 0 for n in pushes), f"tasks of `{op.channel}`"
    else:
        return
    if wanted > given:
        yield Shortfall(name, times, wanted, given, unit)


def _is_like(one: Op, other: Op | None) -> bool:
    if isinstance(one, Acquire) and isinstance(other, Acquire):
        return one.lock == other.lock
    if isinstance(one, Transfer | Move) and isinstance(other, Transfer | Move):
        return (one.stream, one.end) == (other.stream, other.end)
    return isinstance(one, Wait) and isinstance(other, Wait) and one.channel == other.channel
