"""For each part of the world: whether it has come round again, how often it will, and what that leaves.

A part that nothing used in the period stays as it is. Any other must have the same shape as a period ago.
The run then does the same again, lap after lap, until some count runs out or some sleeper wakes.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from tilesim.design.ops import Release
from tilesim.sim.actor import Actor
from tilesim.sim.arrays import Drains, Writer
from tilesim.sim.channel import Channel
from tilesim.sim.clock import FINISHED, NEVER
from tilesim.sim.core import Core
from tilesim.sim.lock import Semaphore
from tilesim.sim.stream import NOBODY, Pipe
from tilesim.sim.tally import SIZE, WORDS
from tilesim.sim.watch import Watch
from tilesim.sim.world import DramPort, TaskQueue, World

Totals = list[int]
ENDLESS = NEVER  # laps


class Period(NamedTuple):
    cycles: int
    now: int  # its end, after every actor has acted in that cycle


class Part(ABC):
    @abstractmethod
    def totals(self, now: int) -> Totals:
        """What grows by the same amount in every period. Some of it changes whenever the part is used."""

    @abstractmethod
    def shape(self, now: int) -> object:
        """All else that the part's future depends on, with times counted from `now`."""

    @abstractmethod
    def skip(self, totals: Totals, cycles: int) -> None:
        """Takes the totals that it will have after so many cycles, and moves its times on."""

    def laps(self, before: Totals, after: Totals, period: Period) -> int:
        """How many more periods will be like the last, which left it in the same shape."""
        return ENDLESS

    def unused_laps(self, period: Period) -> int:
        return ENDLESS


def parts_of(world: World) -> list[Part]:
    lines = [line for actor in world.actors for line in actor.code]
    ended = {line.ends[0] for line in lines if isinstance(line, Release) and line.ends}
    kinds = {Core: _Core, Channel: _Channel}
    return [
        *(kinds.get(type(actor), _Actor)(actor) for actor in world.actors),
        *(_Lock(lock, name in ended) for name, lock in world.locks.items()),
        *map(_Pipe, world.pipes.values()),
        *map(_Queue, world.queues.values()),
        *(_Writer(writer, world.drains) for writer in world.drains.writers.values()),
        *([_Dram(world.dram)] if world.dram else []),
        *([_Watch(world.watch, world.actors)] if world.watch else []),
    ]


def _count_laps(before: int, after: int, limit: int, circle: int = 0) -> int:
    """For a count that matters at each multiple of `limit`, and is as it was after `circle`, or after `limit`.

    Either it goes round a whole number of times in a period, or the laps must end before its next multiple.
    """
    if (after - before) % (circle or limit) == 0:
        return ENDLESS
    return (limit - 1 - after % limit) // (after - before) if before // limit == after // limit else 0


def _moment_laps(before: int, after: int, period: Period) -> int:
    """For a cycle that is set anew whenever it has had its say."""
    return ENDLESS if after - before in (0, period.cycles) else 0


class _Actor(Part):
    def __init__(self, actor: Actor) -> None:
        self.actor = actor
        self.counters = list(dict.fromkeys(actor.counters.values()))

    def totals(self, now: int) -> Totals:
        actor = self.actor
        totals = [*self.own_totals(), actor.now, actor.due, *(counter.total for counter in self.counters)]
        for tally in actor.tallies.values():
            totals += tally
        return totals

    def own_totals(self) -> Totals:
        return []

    def shape(self, now: int) -> object:
        actor = self.actor
        times = actor.now - now, actor.issued() - now, actor.due - now if actor.due >= 0 else actor.due
        sleep = actor.reason, actor.work, actor.dram_wait, actor.retry
        return actor.pc, times, sleep, id(actor.tally), actor.last_lap == actor.now

    def laps(self, before: Totals, after: Totals, period: Period) -> int:
        start = len(self.own_totals()) + 2
        counts = enumerate(self.counters, start)
        return min((_count_laps(before[n], after[n], c.limit) for n, c in counts), default=ENDLESS)

    def unused_laps(self, period: Period) -> int:
        return (self.actor.due - 1 - period.now) // period.cycles if self.actor.due >= 0 else ENDLESS

    def skip(self, totals: Totals, cycles: int) -> None:
        actor, rest = self.actor, iter(totals[len(self.own_totals()) :])
        actor.now, actor.due = next(rest), next(rest)
        actor.next_lock_op += cycles
        actor.last_lap += cycles
        for counter in self.counters:
            counter.total = next(rest)
        for tally in actor.tallies.values():
            tally[:] = islice(rest, SIZE)


class _Core(_Actor):
    actor: Core

    def own_totals(self) -> Totals:
        return [kernel.calls for kernel in self.actor.kernels.values()]

    def laps(self, before: Totals, after: Totals, period: Period) -> int:
        laps = [super().laps(before, after, period)]
        for kernel, old, new in zip(self.actor.kernels.values(), before, after, strict=False):
            laps += (_count_laps(old, new, hold, hold * copies) for hold, copies in kernel.wheels)
            for (hold, restart, _), _ in kernel.overlaps:
                laps += _count_laps(old, new, hold), _count_laps(old, new, hold * (restart or 1))
        return min(laps)

    def skip(self, totals: Totals, cycles: int) -> None:
        super().skip(totals, cycles)
        for kernel, calls in zip(self.actor.kernels.values(), totals, strict=False):
            kernel.calls = calls
        if self.actor.entered is not None:
            self.actor.entered += cycles


class _Channel(_Actor):
    actor: Channel

    def own_totals(self) -> Totals:
        actor = self.actor
        return [actor.left, actor.tally[WORDS], actor.ready if actor.continuous else 0]

    def laps(self, before: Totals, after: Totals, period: Period) -> int:
        laps = min(super().laps(before, after, period), _moment_laps(before[2], after[2], period))
        if (
            granted := before[0] - after[0]
        ):  # it must be in one transfer still, and leave the last burst alone
            return min(laps, max(0, after[0] - 1) // granted) if before[1] == after[1] else 0
        return laps

    def skip(self, totals: Totals, cycles: int) -> None:
        super().skip(totals, cycles)
        self.actor.left, _, self.actor.ready = totals[:3]


class _Lock(Part):
    """If no release `ended` a hold, the credits held only pile up, and their number has no say."""

    def __init__(self, lock: Semaphore, ended: bool) -> None:
        self.lock, self.ended, self.claims = lock, ended, list(lock.claims.values())
        self.latency = max((claim.latency for claim in self.claims), default=0)

    def totals(self, now: int) -> Totals:
        lock = self.lock
        lock.settle(now)
        totals = [lock.acquires, lock.blocked_acquires, lock.wait_cycles, lock.credit_cycles]
        totals += lock.held, lock.held_cycles
        for claim in self.claims:
            totals += claim.held, claim.released
        return totals

    def shape(self, now: int) -> object:
        lock = self.lock
        credits = [max(released - now, -self.latency) for released in lock.credits]
        held = [claim.held for claim in self.claims] if self.ended else lock.held > 0
        return credits, list(lock.waiting), held, lock.held_since - now

    def skip(self, totals: Totals, cycles: int) -> None:
        lock = self.lock
        lock.acquires, lock.blocked_acquires, lock.wait_cycles, lock.credit_cycles, *rest = totals
        lock.held, lock.held_cycles, *rest = rest
        for claim, held, released in zip(self.claims, rest[::2], rest[1::2], strict=True):
            claim.held, claim.released = held, released
        lock.held_since += cycles
        for _ in range(len(lock.credits)):
            lock.credits.append(lock.credits.popleft() + cycles)


class _Pipe(Part):
    """An end may sit out the period in one long descriptor, while the others work through it."""

    def __init__(self, pipe: Pipe) -> None:
        self.pipe, self.flow = pipe, pipe.flow

    def totals(self, now: int) -> Totals:
        return [max(self.flow.firsts), *self.flow.firsts, *self.flow.posted]

    def shape(self, now: int) -> object:
        flow, word = self.flow, max(self.flow.firsts)
        oldest = [flow.oldest(end) - word for end in range(len(flow.posted))]
        return list(self.pipe.waiting), oldest, flow.outlook(word, now * flow.ticks)

    def laps(self, before: Totals, after: Totals, period: Period) -> int:
        words, *gains = (new - old for old, new in zip(before, after, strict=True))
        ends = len(self.flow.posted)
        if not words or gains[:ends] != gains[ends:] or not set(gains) <= {0, words}:
            return 0
        posted = list(zip(self.flow.posted, gains, strict=False))
        ahead = max(count for count, gain in posted if gain) + 2 * self.flow.deepest + 1
        return min(((count - ahead) // words for count, gain in posted if not gain), default=ENDLESS)

    def skip(self, totals: Totals, cycles: int) -> None:
        flow, ends = self.flow, len(self.flow.posted)
        flow.shift(totals[0] - max(flow.firsts), cycles * flow.ticks)
        flow.firsts[:], flow.posted[:] = totals[1 : 1 + ends], totals[1 + ends :]
        flow.reach[:] = (words + depth for words, depth in zip(flow.posted, flow.depths, strict=True))


class _Queue(Part):
    def __init__(self, queue: TaskQueue) -> None:
        self.queue = queue

    def totals(self, now: int) -> Totals:
        return [self.queue.pushes, len(self.queue.tasks), len(self.queue.finished), self.queue.host != NOBODY]

    def shape(self, now: int) -> object:
        return list(self.queue.tasks), [max(0, cycle - now) for cycle in self.queue.finished], self.queue.host

    def skip(self, totals: Totals, cycles: int) -> None:
        self.queue.pushes, finished = totals[0], self.queue.finished
        for _ in range(len(finished)):
            finished.append(finished.popleft() + cycles)


class _Writer(Part):
    def __init__(self, writer: Writer, drains: Drains) -> None:
        self.writer, self.iterations = writer, drains.iterations

    def totals(self, now: int) -> Totals:
        return [self.writer.moved, self.writer.closed]

    def shape(self, now: int) -> object:
        return self.writer.owed

    def laps(self, before: Totals, after: Totals, period: Period) -> int:
        if not self.writer.owed:
            return ENDLESS
        share, words = self.writer.share, after[0] - before[0]
        # The ends of these iterations are reported, so they are not skipped.
        ends = share, self.iterations // 2 * share, self.iterations * share
        reported = min((end for end in ends if end > after[0]), default=0)
        return min(
            _count_laps(before[0], after[0], share),
            _moment_laps(before[1], after[1], period),
            (reported - 1 - after[0]) // words,
        )

    def skip(self, totals: Totals, cycles: int) -> None:
        self.writer.moved, self.writer.closed = totals


class _Dram(Part):
    def __init__(self, dram: DramPort) -> None:
        self.dram = dram

    def totals(self, now: int) -> Totals:
        return [self.dram.free]

    def shape(self, now: int) -> object:
        return max(0, self.dram.free - now * self.dram.ticks)

    def skip(self, totals: Totals, cycles: int) -> None:
        self.dram.free += cycles * self.dram.ticks


class _Watch(Part):
    def __init__(self, watch: Watch, actors: list[Actor]) -> None:
        self.watch, self.actors = watch, actors

    def totals(self, now: int) -> Totals:
        return [now, *self.watch.turns.values()]  # any lock operation uses it

    def shape(self, now: int) -> object:
        begun = list(self._accesses_begun())
        return [cycle - now for cycle in begun], self.watch.outlook(now, min(begun, default=now))

    def _accesses_begun(self) -> Iterator[int]:
        for actor in self.actors:
            if isinstance(actor, Channel) and actor.job and actor.job.watched:
                yield actor.now
            elif isinstance(actor, Core) and actor.entered is not None and actor.due != FINISHED:
                yield actor.entered

    def skip(self, totals: Totals, cycles: int) -> None:
        self.watch.turns.update(zip(list(self.watch.turns), totals[1:], strict=True))
        self.watch.shift(cycles)
