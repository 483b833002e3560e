"""A counting semaphore."""

from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import repeat
from typing import NamedTuple

from tilesim.design.tables import Lock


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


class _Request(NamedTuple):
    actor: str
    credits: int
    issued: int
    latency: int
    granted: Callable[[int], object]


class Semaphore:
    """Each credit remembers when it was released. Waiters are served in the order in which they came."""

    def __init__(self, row: Lock) -> None:
        self.row = row
        self.credits: deque[int | None] = deque(repeat(None, row.initial))  # None has been there since reset
        self._waiting: list[_Request] = []
        self._holders: dict[str, int] = {}
        self._released: dict[str, int] = defaultdict(int)
        self._held = self._held_since = self._held_cycles = self._credit_cycles = 0
        self._acquires = self._blocked = self._wait_cycles = self._max_wait = 0

    def wait(
        self, actor: str, count: int, issued: int, latency: int, granted: Callable[[int], object]
    ) -> None:
        self._waiting.append(_Request(actor, count, issued, latency, granted))

    def release(self, actor: str, count: int, cycle: int) -> None:
        self._released[actor] += count
        self.credits.extend(repeat(cycle, count))
        for request in tuple(self._waiting):
            if len(self.credits) >= request.credits:
                self._waiting.remove(request)
                request.granted(self.take(request.actor, request.credits, request.issued, request.latency))

    def end_hold(self, actor: str, count: int, cycle: int) -> None:
        count = min(count, self._holders.get(actor, 0))
        if count:
            self._holders[actor] -= count
            self._held -= count
            if not self._held and cycle > self._held_since:
                self._held_cycles += cycle - self._held_since
                self._held_since = cycle

    def take(self, actor: str, count: int, issued: int, latency: int) -> int:
        """Takes credits that are there, and returns the cycle of the grant. A release shows after `latency`."""
        cycle = issued
        for _ in range(count):
            if (released := self.credits.popleft()) is not None:
                self._credit_cycles -= released
                if released + latency > cycle:
                    cycle = released + latency
        self._credit_cycles += cycle * count
        self._acquires += 1
        if wait := cycle - issued:
            self._blocked += 1
            self._wait_cycles += wait
            self._max_wait = max(self._max_wait, wait)
        if not self._held and cycle > self._held_since:
            self._held_since = cycle
        self._held += count
        self._holders[actor] = self._holders.get(actor, 0) + count
        return cycle

    def record(self, end: int) -> LockRecord:
        """The counts up to cycle `end`, with the waits and holds that are still open."""
        waits = [end - request.issued for request in self._waiting if request.issued < end]
        held = self._held_cycles + (max(0, end - self._held_since) if self._held else 0)
        return LockRecord(
            acquires=self._acquires + len(waits),
            blocked_acquires=self._blocked + len(waits),
            wait_cycles=self._wait_cycles + sum(waits),
            max_wait=max([self._max_wait, *waits]),
            held_cycles=min(held, end),
            credit_cycles=self._credit_cycles + sum(max(0, end - (since or 0)) for since in self.credits),
            value=len(self.credits),
            holders={actor: count for actor, count in self._holders.items() if count},
            released=dict(self._released),
        )
