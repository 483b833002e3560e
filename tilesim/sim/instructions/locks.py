"""These instructions acquire, release and set locks."""

from tilesim.design import ops
from tilesim.native.structs import interpreted
from tilesim.sim.actor import BLOCKED, LOCK, LOCK_INPUT, LOCK_OUTPUT, Actor, Event, Instruction
from tilesim.sim.assembler import Assembler, assembles
from tilesim.sim.hazards import HazardChecker
from tilesim.sim.instructions.control import Counter
from tilesim.sim.lock import Claim, Lock
from tilesim.sim.run import Overflow
from tilesim.sim.state import LONG_AGO, NOBODY
from tilesim.sim.trace import Track

_STATED = -1  # in place of a register


class LockInstruction(Instruction):
    lock: Lock
    claim: Claim
    reason: int
    hazards: HazardChecker | None  # None if they don't follow this

    def __init__(self, op: ops.LockOp, code: Assembler, acquiring: bool) -> None:
        super().__init__(op)
        self._actor = actor = code.actor
        self.claim = code.world.claim(actor, op.lock)
        self.lock = self.claim.lock
        hazards = code.world.hazards
        self.hazards = hazards if hazards and hazards.follows(actor.name, op.lock, acquiring) else None
        if actor.row.kind == "core":
            # An input is acquired full and released free; an output is the other way round.
            self.reason = LOCK_INPUT if (self.lock.row.kind == "full") == acquiring else LOCK_OUTPUT
        else:
            arbitrating = self.lock.row.kind == "arbiter" and actor.row.kind != "host"
            self.reason = actor.stream_reason if arbitrating else LOCK


class Waiting(LockInstruction):
    """This takes the actor through a lock, at once or when a release lets it."""

    def passable(self, actor: Actor) -> bool:
        raise NotImplementedError

    def take(self, actor: Actor) -> int:
        """Returns the cycle in which the lock is granted."""
        raise NotImplementedError

    def acquire(self, actor: Actor) -> bool:
        actor.reason = self.reason
        if not self.passable(actor):
            self.lock.waiting.append(actor.rank)
            return True
        resume = self.proceed(actor)
        if self.lock.compared:
            self.lock.serve(actor.world.actors)
        return resume > actor.now and actor.wake_at(resume)

    def grant(self, actor: Actor) -> bool:
        return self.passable(actor) and actor.wake_at(self.proceed(actor))

    def proceed(self, actor: Actor) -> int:
        """Returns the cycle in which the actor goes on."""
        cycle = self.take(actor)
        actor.next_lock_op = cycle + actor.lock_interval
        if cycle > actor.now:
            actor.ready = cycle
        return cycle + actor.lock_stall

    def stop(self, actor: Actor, cycle: int) -> None:
        if actor.track and actor.due == BLOCKED:
            actor.track.waited = max(0, cycle - actor.issued())

    def blame(self, actor: Actor, track: Track, cycle: int) -> None:
        if track.releaser != NOBODY:
            track.cause, track.cause_cycle = track.releaser, track.release_cycle

    def awaits(self) -> list[Event]:
        return [Event("credit", self.lock.row.name)]


def _counter(op: ops.Acquire | ops.Release, code: Assembler, first: int) -> Counter | None:
    """Equal operations count together, as a kernel that shares a core may have several turns in a round."""
    return code.world.shared(Counter, (code.actor, op), op.every, first) if op.every > 1 else None


@assembles(ops.Acquire)
class Acquire(Waiting):
    count: int
    register: int  # that replaces the count
    counter: Counter | None

    def __init__(self, op: ops.Acquire, code: Assembler) -> None:
        super().__init__(op, code, acquiring=True)
        self.count, self.counter = op.count, _counter(op, code, op.every - 1)
        self.register = code.slot(op.computed) if op.computed else _STATED

    def execute(self, actor: Actor) -> bool:
        if self.counter and not self.counter.wraps(actor):
            return False
        if self.register != _STATED and actor.registers[self.register] <= 0:
            return False
        return self.acquire(actor)

    def passable(self, actor: Actor) -> bool:
        count = self.count if self.register == _STATED else actor.registers[self.register]
        return len(self.lock.credits) >= count

    def take(self, actor: Actor) -> int:
        lock, claim, released, newest = self.lock, self.claim, LONG_AGO, 0
        count = self.count if self.register == _STATED else actor.registers[self.register]
        if count == 1:
            released = lock.credits.pop(0)
        else:
            for place in range(count):
                if lock.credits[place] > released:
                    released, newest = lock.credits[place], place
            del lock.credits[:count]
        cycle = lock.grant(actor, claim, released)
        lock.credit_cycles += cycle * count
        if not lock.held and cycle > lock.held_since:
            lock.held_since = cycle
        if not claim.held:
            claim.held_since = cycle
        lock.held += count
        claim.held += count
        if lock.compared:
            lock.changed = max(lock.changed, cycle)
        if self.hazards:
            self.hazards.acquired(actor.rank, lock.number, count, True)
        if actor.track:
            decisive = count > 0 and released + actor.track.lock_latency >= cycle
            actor.track.releaser = lock.releasers[newest] if decisive else NOBODY
            actor.track.release_cycle = released
            del lock.releasers[:count]
            claim.log(cycle, -count, 0)
        return cycle

    def provides(self) -> list[Event]:
        return [Event("change", self.lock.row.name)]


@assembles(ops.AcquireEqual)
class AcquireEqual(Waiting):
    value: int

    def __init__(self, op: ops.AcquireEqual, code: Assembler) -> None:
        super().__init__(op, code, acquiring=True)
        self.value, self.lock.compared = op.value, True

    def execute(self, actor: Actor) -> bool:
        return self.acquire(actor)

    def passable(self, actor: Actor) -> bool:
        return len(self.lock.credits) == self.value

    def take(self, actor: Actor) -> int:
        lock = self.lock
        cycle = lock.grant(actor, self.claim, lock.changed)
        if actor.track:
            decisive = lock.changed + self.claim.latency >= cycle and len(lock.releasers) > 0
            actor.track.releaser = lock.releasers[-1] if decisive else NOBODY
            actor.track.release_cycle = lock.changed
        return cycle

    def awaits(self) -> list[Event]:
        return [Event("change", self.lock.row.name)]


class Giving(LockInstruction):
    """This adds credits to a lock, and lets through whoever can now pass."""

    def give(self, actor: Actor, count: int, issued: int, ends_hold: int) -> bool:
        lock = self.lock
        actor.next_lock_op = issued + actor.lock_interval
        if self.hazards:
            self.hazards.released(actor.rank, lock.number, count)
        if actor.track:
            for _ in range(count):
                lock.releasers.append(actor.rank)
            self.claim.log(issued, count, ends_hold)
        self.claim.released += count
        lock.credit_cycles -= issued * count
        if count == 1:
            lock.credits.append(issued)
        else:
            for _ in range(count):
                lock.credits.append(issued)
        if lock.compared:
            lock.changed = max(lock.changed, issued)
        if lock.waiting:
            lock.serve(actor.world.actors)
        if len(lock.credits) > lock.limit:
            # What a lock holds after it overflows is unknown, so the run can't go on.
            self.overflow(issued, len(lock.credits))
            actor.world.stop(issued)
        actor.reason = self.reason
        return issued + actor.lock_stall > actor.now and actor.wake_at(issued + actor.lock_stall)

    @interpreted
    def overflow(self, cycle: int, value: int) -> None:
        self._actor.world.notices.overflows.append(
            Overflow(self.lock.row.name, self._actor.name, cycle, value)
        )

    def provides(self) -> list[Event]:
        return [Event("credit", self.lock.row.name), Event("change", self.lock.row.name)]


@assembles(ops.Release)
class Release(Giving):
    count: int
    register: int  # that replaces both counts
    counter: Counter | None
    held: Claim | None  # whose hold this ends
    ended: int  # credits of that hold

    def __init__(self, op: ops.Release, code: Assembler) -> None:
        super().__init__(op, code, acquiring=False)
        self.count, self.counter = op.count, _counter(op, code, 0)
        self.register = code.slot(op.computed) if op.computed else _STATED
        self.held, self.ended = None, 0
        if op.ends:
            self.held, self.ended = code.world.claim(code.actor, op.ends[0]), op.ends[1]
            self.held.lock.holds_end = True

    def execute(self, actor: Actor) -> bool:
        if self.counter and not self.counter.wraps(actor):
            return False
        count, ended, issued = self.count, self.ended, actor.issued()
        if self.register != _STATED:
            # Twice the limit overflows whoever waits, so more would only take time.
            count = ended = min(actor.registers[self.register], 2 * self.lock.limit + 1)
            if count <= 0:
                return False
        if self.held:
            self.held.end_hold(ended, issued)
        return self.give(actor, count, issued, self.held is not None)


@assembles(ops.SetLock)
class SetLock(Giving):
    value: int

    def __init__(self, op: ops.SetLock, code: Assembler) -> None:
        super().__init__(op, code, acquiring=False)
        self.value = op.value

    def execute(self, actor: Actor) -> bool:
        lock, issued, old = self.lock, actor.issued(), len(self.lock.credits)
        lock.credit_cycles += issued * old
        del lock.credits[:old]
        if self.hazards:
            self.hazards.acquired(actor.rank, lock.number, old, False)
        if actor.track:
            del lock.releasers[:old]
            self.claim.log(issued, -old, 0)
        return self.give(actor, self.value, issued, 0)
