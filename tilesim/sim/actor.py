"""What all actors share: running straight code, using locks, and giving each cycle a reason."""

from collections.abc import Callable, Generator
from functools import partial

from simpy import Event

from tilesim.design import tables
from tilesim.design.ops import Acquire, Delay, Release
from tilesim.sim.clock import Alarm
from tilesim.sim.code import Again, Line, assemble
from tilesim.sim.lock import Semaphore
from tilesim.sim.run import Account, Overflow
from tilesim.sim.world import World

Step = Callable[[], Alarm | None]


class Actor:
    """A step does one line of code, and returns the alarm to sleep on if that takes time."""

    delay_reason = "idle"

    def __init__(self, row: tables.Actor, rank: int, world: World) -> None:
        self.row, self.name, self.world = row, row.name, world
        self.code = assemble(row, world.design)
        self.counters = [0] * len(
            self.code
        )  # for the lines that count: loops, and what acts only now and then
        self.pc = 0
        self.now = 0
        self.alarm: Alarm | None = None
        self.account = Account(row.name)
        self.accounts = {row.name: self.account}
        self._rank, self._timing = rank, row.timing
        self._reason, self._work = "idle", 0  # of the sleep: its first `work` cycles are busy
        self._at = 0  # the `pc` when it began
        self._next_lock_op = 0
        self._last_lap = -1

    def process(self) -> Generator[Event, None, None]:
        steps = [self.step(line, index) for index, line in enumerate(self.code)]
        yield self.sleep("idle").ring(self._timing.wake)
        self.now = self._timing.wake
        while self.pc < len(steps):
            self.pc += 1
            if (alarm := steps[self.pc - 1]()) is not None:
                yield alarm
                self.settle(alarm.cycle)
        self.alarm = None

    def sleep(self, reason: str, work: int = 0) -> Alarm:
        self._reason, self._work, self._at = reason, work, self.pc
        self.alarm = alarm = Alarm(self.world.env, self._rank)
        return alarm

    def settle(self, cycle: int) -> None:
        """Accounts for the sleep up to `cycle`."""
        elapsed, cycles = cycle - self.now, self.account.cycles
        busy = self._work if self._work < elapsed else elapsed
        cycles["busy"] += busy
        cycles[self._reason] += elapsed - busy
        if self.world.observer and elapsed:
            woken = self.alarm is not None and self.alarm.set and self.alarm.cycle == cycle
            span = self.now, cycle, busy, self._reason
            self.world.observer.slept(self.name, self.account.name, self._line, *span, woken)
        self.now = cycle

    @property
    def _line(self) -> Line | None:
        return self.code[self._at - 1] if self._at else None

    def stop(self, cycle: int) -> None:
        """The run ends at `cycle`, whatever the actor is doing."""
        if self.alarm and cycle > self.now:
            since = self.now
            self.settle(cycle)
            self.now = since

    @property
    def blocked(self) -> bool:
        """Whether only another actor can wake it."""
        return self.alarm is not None and not self.alarm.set

    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Again):
            return partial(self._again, line.start, line.count, index)
        if isinstance(line, Delay):
            return partial(self.delay, line.cycles, self.delay_reason)
        assert isinstance(line, Acquire | Release)
        lock, reason = self.world.locks[line.lock], self.lock_reason(line)
        if isinstance(line, Acquire):
            step = partial(self._acquire, lock, line.count, reason)
        else:
            step = partial(self._release, lock, line, reason)
        # Equal lines count together, as a kernel that shares a core may have several turns in a round.
        turn = 0 if isinstance(line, Acquire) else line.every - 1
        return (
            step
            if line.every == 1
            else partial(self._now_and_then, step, line.every, turn, self.code.index(line))
        )

    def lock_reason(self, op: Acquire | Release) -> str:
        return "lock"

    def delay(self, cycles: int, reason: str) -> Alarm | None:
        return self.sleep(reason).ring(self.now + cycles) if cycles else None

    def _again(self, start: int, count: int | None, index: int) -> Alarm | None:
        if count is None:
            self.pc = start
            # An endless loop that took no time would never let anyone else run.
            spinning, self._last_lap = self._last_lap == self.now, self.now
            return self.delay(1, "idle") if spinning else None
        self.counters[index] = lap = (self.counters[index] + 1) % count
        if lap:
            self.pc = start
        return None

    def _now_and_then(self, step: Step, every: int, turn: int, index: int) -> Alarm | None:
        count = self.counters[index]
        self.counters[index] = (count + 1) % every
        return step() if count == turn else None

    def _acquire(self, lock: Semaphore, count: int, reason: str) -> Alarm | None:
        alarm = self.sleep(reason)
        issued = self._next_lock_op if self._next_lock_op > self.now else self.now
        latency = lock.row.latency or self._timing.lock_latency
        if len(lock.credits) < count:
            lock.wait(
                self.name, count, issued, latency, lambda cycle: alarm.ring(self._granted(lock, count, cycle))
            )
            return alarm
        resume = self._granted(lock, count, lock.take(self.name, count, issued, latency))
        return alarm.ring(resume) if resume > self.now else None

    def _granted(self, lock: Semaphore, count: int, cycle: int) -> int:
        """Returns the cycle in which the actor goes on."""
        self._next_lock_op = cycle + self._timing.lock_interval
        if self.world.watch:
            self.world.watch.acquired(self.row, lock.row.name, count)
        if self.world.observer:
            self.world.observer.acquired(self.name, lock.row.name, count, cycle)
        return cycle + self._timing.lock_stall

    def _release(self, lock: Semaphore, op: Release, reason: str) -> Alarm | None:
        world = self.world
        issued = self._next_lock_op if self._next_lock_op > self.now else self.now
        self._next_lock_op = issued + self._timing.lock_interval
        if op.ends:
            world.locks[op.ends[0]].end_hold(self.name, op.ends[1], issued)
        if world.watch:
            world.watch.released(self.name, op.lock, op.count)
        if world.observer:
            world.observer.released(self.name, op, issued)
        lock.release(self.name, op.count, issued)
        if len(lock.credits) > world.design.lock_limit:
            world.overflow(Overflow(op.lock, self.name, issued, len(lock.credits)))
        return self.delay(issued + self._timing.lock_stall - self.now, reason)
