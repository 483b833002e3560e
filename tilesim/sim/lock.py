"""A lock is a counting semaphore, which serves actors in the order in which they reach it."""

from typing import Self

from tilesim.design import tables
from tilesim.native.structs import Cycle, Exact, Other, Total
from tilesim.sim.actor import Actor
from tilesim.sim.run import LockRecord
from tilesim.sim.state import LONG_AGO, NEVER, NOBODY, Period, Record
from tilesim.sim.trace import Log


class Claim(Record):
    """A claim is one actor's dealings with one lock."""

    lock: "Lock"
    latency: int  # from a release until the actor can take the credit
    events: Log | None
    held: Total  # credits
    released: Total
    waited: Total  # cycles from its acquires until the releases that they took
    held_since: Cycle
    held_cycles: Total

    def __init__(self, lock: "Lock", latency: int, events: Log | None) -> None:
        self.lock, self.latency, self.events = lock, latency, events
        self.held = self.released = self.waited = self.held_since = self.held_cycles = 0

    def log(self, cycle: int, change: int, ends_hold: int) -> None:
        if self.events:
            self.events.append(cycle)
            self.events.append(change)
            self.events.append(ends_hold)

    def end_hold(self, count: int, cycle: int) -> None:
        lock = self.lock
        if count > self.held:
            count = self.held
        if count:
            self.held -= count
            lock.held -= count
            if not self.held:
                self.held_cycles += cycle - self.held_since
            if not lock.held and cycle > lock.held_since:
                lock.held_cycles += cycle - lock.held_since
                lock.held_since = cycle

    def laps(self, before: Self, period: Period) -> int:
        """If no release ends a hold, the credits held only pile up, and their number has no say."""
        piles_up = before.held > 0 and not self.lock.holds_end
        return NEVER if before.held == self.held or piles_up else 0

    def hold(self, end: int) -> int:
        """Returns the cycles up to `end` in which the actor held credits."""
        return min(end, self.held_cycles + (max(0, end - self.held_since) if self.held else 0))


class Lock(Record):
    number: int
    limit: int
    compared: bool  # whether some actor waits for it to equal a value
    credits: list[Cycle]  # when each was released
    releasers: list[Other]  # who released each, if the run is traced
    waiting: list[Exact]  # actors, by rank
    changed: Cycle  # when its value last did, if it is compared

    acquires: Total
    blocked_acquires: Total
    wait_cycles: Total
    max_wait: Exact
    credit_cycles: Total  # the cycles of all takings, less those of all releases
    held: Total
    held_since: Cycle
    held_cycles: Total

    def __init__(self, row: tables.Lock, number: int, limit: int) -> None:
        self.row, self.number, self.limit = row, number, limit
        self.compared = self.holds_end = False
        self.claims: dict[str, Claim] = {}
        self.credits, self.releasers = [LONG_AGO] * row.initial, [NOBODY] * row.initial
        self.waiting, self.changed = [], LONG_AGO
        self.acquires = self.blocked_acquires = self.wait_cycles = self.max_wait = self.credit_cycles = 0
        self.held = self.held_since = self.held_cycles = 0

    def grant(self, actor: Actor, claim: Claim, released: int) -> int:
        """Counts an acquire that takes a release of that cycle. Returns when it is granted."""
        issued, visible = actor.issued(), released + claim.latency
        self.acquires += 1
        if visible <= issued:
            return issued
        if released > issued:
            claim.waited += released - issued
            if actor.track:
                actor.track.waited = released - issued
        self.blocked_acquires += 1
        self.wait_cycles += visible - issued
        if visible - issued > self.max_wait:
            self.max_wait = visible - issued
        return visible

    def serve(self, actors: list[Actor]) -> None:
        """Lets through the waiting actors that it can."""
        place = 0
        while place < len(self.waiting):
            waiter = actors[self.waiting[place]]
            if waiter.code[waiter.pc - 1].grant(waiter):
                del self.waiting[place]
                place = 0  # The lock may now equal what an earlier one waits for.
            else:
                place += 1

    def laps(self, before: Self, period: Period) -> int:
        return NEVER if (before.held > 0) == (self.held > 0) else 0

    def record(self, end: int, actors: list[Actor]) -> LockRecord:
        """Returns the counts up to cycle `end`, with the acquires that still wait."""
        unserved = {actors[rank].name: max(0, end - actors[rank].issued()) for rank in self.waiting}
        waits = list(filter(None, unserved.values()))
        waited = {actor: claim.waited + unserved.get(actor, 0) for actor, claim in self.claims.items()}
        open_hold = max(0, end - self.held_since) if self.held else 0
        return LockRecord(
            acquires=self.acquires + len(waits),
            blocked_acquires=self.blocked_acquires + len(waits),
            wait_cycles=self.wait_cycles + sum(waits),
            max_wait=max([self.max_wait, *waits]),
            held_cycles=min(self.held_cycles + open_hold, end),
            credit_cycles=self.credit_cycles + sum(max(end, released) for released in self.credits),
            value=len(self.credits),
            holders={actor: claim.held for actor, claim in self.claims.items() if claim.held},
            released={actor: claim.released for actor, claim in self.claims.items() if claim.released},
            waited={actor: cycles for actor, cycles in waited.items() if cycles},
            held={actor: cycles for actor, claim in self.claims.items() if (cycles := claim.hold(end))},
        )
