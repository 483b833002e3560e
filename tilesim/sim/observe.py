"""Sends what each actor does to a sink as it happens, with who ended each wait."""

from collections import deque
from collections.abc import Mapping
from itertools import repeat
from typing import NamedTuple, Protocol

from tilesim.design.ops import Acquire, Move, Release, Transfer, Wait
from tilesim.design.tables import Design
from tilesim.sim.code import Line, Serve
from tilesim.sim.stream import Pipe


class Cause(NamedTuple):
    """Had `actor` reached `cycle` sooner, the interval would have ended sooner."""

    actor: str
    cycle: int
    pacers: tuple[str, ...] = ()  # on a stream: the actors whose rate the words kept from then on


class Interval(NamedTuple):
    """An actor's time on one line of its code. `busy` of the cycles are work; the rest have `reason`."""

    actor: str
    account: str  # the kernel, on a shared core
    line: Line | None  # None before the actor starts
    start: int
    end: int
    busy: int
    reason: str
    cause: Cause | None  # None if the time was the actor's own, or the run ended first
    dram: int  # of the stalled cycles, those spent waiting for a burst


class LockEvent(NamedTuple):
    lock: str
    actor: str
    cycle: int
    change: int  # below 0 for an acquire
    ends: tuple[str, int] | None  # for a release: the lock and credits whose hold it ends


class Sink(Protocol):
    """Intervals come in the order of their ends. A lock event may come some cycles ahead of its time."""

    def interval(self, interval: Interval) -> None: ...

    def lock(self, event: LockEvent) -> None: ...


class Observer:
    def __init__(self, sink: Sink, design: Design, pipes: Mapping[str, Pipe]) -> None:
        self.dram_waits: dict[str, int] = {}
        self._sink, self._pipes = sink, pipes
        self._host = next((actor.name for actor in design.actors.values() if actor.kind == "host"), "")
        self._credits: dict[str, deque[Cause | None]] = {
            name: deque(repeat(None, lock.initial)) for name, lock in design.locks.items()
        }
        self._grants: dict[str, Cause | None] = {}  # what let each actor's latest acquire through
        self._latencies = {name: actor.timing.lock_latency for name, actor in design.actors.items()}

    def released(self, actor: str, op: Release, cycle: int) -> None:
        self._credits[op.lock].extend(repeat(Cause(actor, cycle), op.count))
        self._sink.lock(LockEvent(op.lock, actor, cycle, op.count, op.ends))

    def acquired(self, actor: str, lock: str, count: int, cycle: int) -> None:
        credits = [self._credits[lock].popleft() for _ in range(count)]
        last = max(filter(None, credits), key=lambda cause: cause.cycle, default=None)
        self._grants[actor] = last if last and last.cycle + self._latencies[actor] >= cycle else None
        self._sink.lock(LockEvent(lock, actor, cycle, -count, None))

    def slept(
        self,
        actor: str,
        account: str,
        line: Line | None,
        start: int,
        end: int,
        busy: int,
        reason: str,
        woken: bool,
    ) -> None:
        cause = self._cause(actor, line, end) if woken else None
        dram = min(self.dram_waits.pop(actor, 0), end - start - busy)
        self._sink.interval(Interval(actor, account, line, start, end, busy, reason, cause, dram))

    def _cause(self, actor: str, line: Line | None, end: int) -> Cause | None:
        if isinstance(line, Acquire):
            return self._grants[actor]
        if isinstance(line, Transfer | Move):
            pipe = self._pipes[line.stream]
            flow = pipe.flow
            origin = flow.origin(line.end, flow.posted[line.end] - 1)
            pacers = tuple(
                user for user, period in zip(pipe.users, flow.periods, strict=True) if period == origin.period
            )
            return Cause(pipe.users[origin.end], origin.start // flow.ticks, pacers)
        if isinstance(line, Serve):
            return Cause(self._host, end)
        return Cause(line.channel, end) if isinstance(line, Wait) else None
