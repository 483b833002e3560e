"""A counting semaphore."""

from collections import deque
from dataclasses import dataclass

from tilesim.design.tables import Actor, Lock

LONG_AGO = -(2**40)  # when the credits that are there at reset were released


@dataclass(frozen=True)
class LockRecord:
    acquires: int
    blocked_acquires: int
    wait_cycles: int
    max_wait: int
    held_cycles: int  # in which some actor held credits from it
    credit_cycles: int  # its value, summed over the cycles
    value: int
    holders: dict[str, int]
    released: dict[str, int]  # credits, by actor


class Claim:
    """One actor's dealings with one lock."""

    def __init__(self, lock: "Semaphore", latency: int) -> None:
        self.lock = lock
        self.latency = latency  # from a release until the actor can take the credit
        self.held = self.released = 0  # credits
        self.wanted = 0  # by the acquire that it last had to wait in


class Semaphore:
    def __init__(self, row: Lock, limit: int) -> None:
        self.row, self.limit = row, limit
        self.credits = deque([LONG_AGO] * row.initial)  # the cycle in which each was released
        self.waiting: list[int] = []  # actors, by rank
        self.claims: dict[str, Claim] = {}
        self.held = self.held_since = self.held_cycles = 0
        self.credit_cycles = 0  # the cycles of all takings, less those of all releases
        self.acquires = self.blocked_acquires = self.wait_cycles = self.max_wait = 0

    def claim(self, actor: Actor) -> Claim:
        if actor.name not in self.claims:
            self.claims[actor.name] = Claim(self, self.row.latency or actor.timing.lock_latency)
        return self.claims[actor.name]

    def newest_of(self, count: int) -> int:
        """Removes so many credits, and returns when the last of them was released."""
        return max([self.credits.popleft() for _ in range(count)], default=LONG_AGO)

    def grant(self, claim: Claim, count: int, issued: int, released: int) -> int:
        """Counts an acquire, and returns the cycle in which it is granted."""
        cycle = released + claim.latency
        if cycle > issued:
            self.blocked_acquires += 1
            self.wait_cycles += cycle - issued
            if cycle - issued > self.max_wait:
                self.max_wait = cycle - issued
        else:
            cycle = issued
        self.acquires += 1
        self.credit_cycles += cycle * count
        if not self.held and cycle > self.held_since:
            self.held_since = cycle
        self.held += count
        claim.held += count
        return cycle

    def count_release(self, claim: Claim, count: int, cycle: int) -> None:
        claim.released += count
        self.credit_cycles -= cycle * count

    def end_hold(self, claim: Claim, count: int, cycle: int) -> None:
        if count > claim.held:
            count = claim.held
        if count:
            claim.held -= count
            self.held -= count
            if not self.held and cycle > self.held_since:
                self.held_cycles += cycle - self.held_since
                self.held_since = cycle

    def settle(self, cycle: int) -> None:
        """Accounts for an open hold up to `cycle`."""
        if cycle > self.held_since:
            self.held_cycles += cycle - self.held_since if self.held else 0
            self.held_since = cycle

    def record(self, end: int, issued: list[int]) -> LockRecord:
        """The counts up to cycle `end`. `issued` is when each acquire that still waits began."""
        waits = [end - cycle for cycle in issued if cycle < end]
        self.settle(end)
        return LockRecord(
            acquires=self.acquires + len(waits),
            blocked_acquires=self.blocked_acquires + len(waits),
            wait_cycles=self.wait_cycles + sum(waits),
            max_wait=max([self.max_wait, *waits]),
            held_cycles=min(self.held_cycles, end),
            credit_cycles=self.credit_cycles + sum(max(end, released) for released in self.credits),
            value=len(self.credits),
            holders={actor: claim.held for actor, claim in self.claims.items() if claim.held},
            released={actor: claim.released for actor, claim in self.claims.items() if claim.released},
        )
