"""What all actors share: running straight code, using locks, and giving each cycle a reason."""

from collections import defaultdict
from collections.abc import Callable, Generator
from functools import cached_property, partial

from simpy import Environment, Event
from simpy.events import EventPriority

from tilesim.design import tables
from tilesim.design.ops import Acquire, Delay, Release
from tilesim.sim.clock import BLOCKED, FINISHED, Alarm
from tilesim.sim.code import Again, Line, assemble
from tilesim.sim.lock import Claim, Semaphore
from tilesim.sim.run import Account, Overflow
from tilesim.sim.tally import (
    BACKPRESSURE,
    BUSY,
    CALLS,
    IDLE,
    LOCK,
    MACS,
    PEAK,
    REASONS,
    SIZE,
    STARVED,
    WORDS,
    Tally,
)
from tilesim.sim.world import World

Step = Callable[[], bool | None]

_SIMPY_RANKS = 2  # that SimPy keeps for its own events


class Counter:
    """Counts a loop's laps, or the turns of a line that acts only now and then. It is never reset."""

    def __init__(self, limit: int, total: int = 0) -> None:
        self.limit, self.total = limit, total
        self.mark = -1  # the total at which the run pauses

    def wraps(self, world: World) -> bool:
        self.total += 1
        if self.total == self.mark:
            world.until = min(world.until, world.now)
        return self.total % self.limit == 0


class Actor:
    """A step does one line of code, and returns True if the actor now sleeps.

    Between steps an actor is only integers, so a run can be taken up by another engine, or at a later cycle.
    Within a cycle, actors wake in the order of their `rank`: their order in the Design.
    """

    delay_reason = IDLE
    tail = 0  # cycles from a transfer's last word until the actor goes on

    def __init__(self, row: tables.Actor, rank: int, world: World) -> None:
        self.row, self.name, self.rank, self.world = row, row.name, rank, world
        self.code = assemble(row, world.design, world.addressed)
        self.pc = self.now = 0
        self.due = row.timing.wake
        self.reason, self.work = IDLE, 0  # of the sleep: its first `work` cycles are busy
        self.dram_wait = 0  # and so many of the rest are for DRAM
        self.left = 0  # words of a transfer that DRAM has yet to grant
        self.retry = 0  # 1 if it sleeps before its line, to try that again, and not after it
        self.ready = row.timing.wake  # since when a continuous port has had words to move
        self.next_lock_op = 0
        self.last_lap = -1  # the cycle in which an endless loop last came round
        self.lock_interval, self.lock_stall = row.timing.lock_interval, row.timing.lock_stall
        self.drain, self.continuous = row.timing.drain, row.timing.continuous
        self.stream_reason, self.dram_reason = (BACKPRESSURE, STARVED)[:: 1 if row.way == "mm2s" else -1]
        self.tally: Tally = [0] * SIZE
        self.tallies = {row.name: self.tally}  # on a shared core, one for each kernel
        self.peak_scale = 1  # of `PEAK`, to keep it whole
        self.counters: dict[int, Counter] = {}  # by line
        self.claims: dict[int, Claim] = {}  # likewise
        self._index_lines()

    def _index_lines(self) -> None:
        # Equal lines count together, as a kernel that shares a core may have several turns in a round.
        shared: dict[Line, Counter] = {}
        for index, line in enumerate(self.code):
            if isinstance(line, Again) and line.count:
                self.counters[index] = Counter(line.count)
            elif isinstance(line, Acquire | Release):
                self.claims[index] = self.world.locks[line.lock].claim(self.row)
                if line.every > 1:
                    first = line.every - 1 if isinstance(line, Acquire) else 0
                    self.counters[index] = shared.setdefault(line, Counter(line.every, first))

    def start(self, env: Environment) -> None:
        """Goes on, as a process of `env`, from wherever it is."""
        self._alarm, self._priority = Alarm(env), EventPriority(self.rank + _SIMPY_RANKS)
        self._schedule = env.schedule
        env.process(self._process())
        if self.due >= 0:
            self.ring(self.due)

    def _process(self) -> Generator[Event, None, None]:
        world, alarm, steps = self.world, self._alarm, self._steps
        while True:
            yield alarm
            alarm.callbacks = []
            world.now = cycle = self.due
            if world.observer:
                self._observe(cycle)
            self.settle(self.tally, cycle)
            self.due = BLOCKED
            while True:
                pc = self.pc
                self.pc = pc + 1
                if steps[pc]():
                    break

    def ring(self, cycle: int) -> bool:
        """Sets the cycle in which the actor wakes."""
        self.due = cycle
        self._schedule(self._alarm, self._priority, cycle - self.world.now)
        return True

    def settle(self, tally: Tally, cycle: int) -> None:
        """Accounts for the sleep up to `cycle`."""
        stalled = cycle - self.now
        self.now = cycle
        if self.work:
            busy = self.work if self.work < stalled else stalled
            tally[BUSY] += busy
            stalled -= busy
        if self.dram_wait:
            waited = min(self.dram_wait, stalled)
            tally[self.dram_reason] += waited
            stalled -= waited
        tally[self.reason] += stalled
        self.work = self.dram_wait = 0

    def _observe(self, cycle: int) -> None:
        if self.world.observer and cycle > self.now:
            account = next(name for name, tally in self.tallies.items() if tally is self.tally)
            span = self.now, cycle, min(self.work, cycle - self.now), REASONS[self.reason]
            self.world.observer.slept(self.name, account, self.line, *span, self.due == cycle)

    @property
    def line(self) -> Line | None:
        """The one on which it sleeps; None before it starts."""
        return self.code[self.pc + self.retry - 1] if self.pc or self.retry else None

    def stop(self, cycle: int) -> None:
        """The run ends at `cycle`, whatever the actor is doing."""
        if self.due != FINISHED and cycle > self.now:
            self._observe(cycle)
            self.settle(self.tally, cycle)

    def accounts(self) -> dict[str, Account]:
        return {
            name: Account(
                name,
                defaultdict(int, zip(REASONS, tally, strict=False)),
                *(tally[CALLS], tally[WORDS], tally[MACS], tally[PEAK] / self.peak_scale),
            )
            for name, tally in self.tallies.items()
        }

    @cached_property
    def _steps(self) -> list[Step]:
        return [*(self.step(line, index) for index, line in enumerate(self.code)), self._finish_program]

    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Again):
            if line.count is None:
                return partial(self._for_ever, line.start)
            return partial(self._again, line.start, self.counters[index])
        if isinstance(line, Delay):
            return partial(self.delay, line.cycles, self.delay_reason)
        assert isinstance(line, Acquire | Release)
        lock, claim, reason = self.world.locks[line.lock], self.claims[index], self.lock_reason(line)
        if isinstance(line, Acquire):
            step = partial(self._acquire, lock, claim, line.count, reason)
        else:
            step = partial(self._release, lock, claim, line, *self.hold_ended(line), reason)
        return step if line.every == 1 else partial(self._now_and_then, step, self.counters[index])

    def hold_ended(self, op: Release) -> tuple[Claim | None, int]:
        """The claim whose hold a release ends, and of how many credits."""
        return (self.world.locks[op.ends[0]].claims.get(self.name), op.ends[1]) if op.ends else (None, 0)

    def lock_reason(self, op: Acquire | Release) -> int:
        return LOCK

    def delay(self, cycles: int, reason: int) -> bool:
        if not cycles:
            return False
        self.reason, self.ready = reason, self.now + cycles
        return self.ring(self.ready)

    def _finish_program(self) -> bool:
        self.due = FINISHED
        return True

    def _again(self, start: int, counter: Counter) -> None:
        if not counter.wraps(self.world):
            self.pc = start

    def _for_ever(self, start: int) -> bool:
        # An endless loop that took no time would never let anyone else run.
        spinning = self.last_lap == self.now
        self.pc, self.last_lap = start, self.now
        return spinning and self.delay(1, IDLE)

    def _now_and_then(self, step: Step, counter: Counter) -> bool | None:
        return counter.wraps(self.world) and step()

    def issued(self) -> int:
        """The cycle of its next lock operation, or of the acquire that it waits in."""
        return self.next_lock_op if self.next_lock_op > self.now else self.now

    def _acquire(self, lock: Semaphore, claim: Claim, count: int, reason: int) -> bool:
        self.reason = reason
        if len(lock.credits) < count:
            claim.wanted = count
            lock.waiting.append(self.rank)
            return True
        resume = self._take(lock, claim, count)
        return resume > self.now and self.ring(resume)

    def _take(self, lock: Semaphore, claim: Claim, count: int) -> int:
        """Takes credits that are there, and returns the cycle in which the actor goes on."""
        released = lock.credits.popleft() if count == 1 else lock.newest_of(count)
        cycle = lock.grant(claim, count, self.issued(), released)
        if self.world.watch:
            self.world.watch.acquired(self.row, lock.row.name, count)
        if self.world.observer:
            self.world.observer.acquired(self.name, lock.row.name, count, cycle)
        return self.granted(cycle)

    def granted(self, cycle: int) -> int:
        self.next_lock_op = cycle + self.lock_interval
        if cycle > self.now:
            self.ready = cycle
        return cycle + self.lock_stall

    def _release(
        self, lock: Semaphore, claim: Claim, op: Release, held: Claim | None, ended: int, reason: int
    ) -> bool:
        world, issued, count = self.world, self.issued(), op.count
        self.next_lock_op = issued + self.lock_interval
        if held:
            held.lock.end_hold(held, ended, issued)
        if world.watch:
            world.watch.released(self.name, op.lock, count)
        if world.observer:
            world.observer.released(self.name, op, issued)
        lock.count_release(claim, count, issued)
        lock.credits.extend((issued,) * count)
        if lock.waiting:
            self._serve_waiters(lock)
        if len(lock.credits) > lock.limit:
            world.overflow(Overflow(op.lock, self.name, issued, len(lock.credits)))
        self.reason = reason
        return issued + self.lock_stall > self.now and self.ring(issued + self.lock_stall)

    def _serve_waiters(self, lock: Semaphore) -> None:
        """In the order in which they came."""
        for rank in tuple(lock.waiting):
            waiter = self.world.actors[rank]
            claim = waiter.claims[waiter.pc - 1]
            if len(lock.credits) >= claim.wanted:
                lock.waiting.remove(rank)
                waiter.ring(waiter._take(lock, claim, claim.wanted))
