"""A trace is what each actor did from cycle to cycle, and who ended each wait. It goes to a sink page by page."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

from tilesim.design.ops import Move, Op, Transfer
from tilesim.native.primitives import zero_words
from tilesim.native.structs import Other, Words, interpreted
from tilesim.sim.actor import REASONS, ROW, Actor
from tilesim.sim.state import NOBODY, Record

PAGE = 256  # rows that gather before they go to the sink
INTERVAL_WIDTH, LOCK_EVENT_WIDTH, CALL_WIDTH = 8, 3, 4


class Activity(NamedTuple):
    """An activity is what many intervals have in common."""

    account: str  # the kernel, on a shared core
    line: Op | None  # None before the actor starts, and while a channel has no task
    reason: str
    pacers: tuple[str, ...]  # on a stream: the actors whose rate the words kept


class Sink(Protocol):
    """Each method returns what takes the pages of one table. Only a table's last page is short."""

    def intervals(self, actor: str, activity: Callable[[int], Activity]) -> Callable[[Words], None]:
        """A row is: end, start, cycles busy, cycles for DRAM, activity, the cause's rank and cycle, and the wait.

        The wait is the cycles until a lock's release, or until a transfer's words began to flow.
        Had the actor of that rank reached that cycle sooner, the interval would have ended sooner.
        """

    def calls(self, actor: str) -> Callable[[Words], None]:
        """A row is: end, start, the kernel's place in the Design, and which of its calls this is, from 1."""

    def lock_events(self, lock: str, actor: str) -> Callable[[Words], None]:
        """A row is: the cycle, the change in the lock's value, and whether it is a release that ends a hold."""


class Log(Record):
    """A log gathers integers, and hands them on whenever it has a page of them."""

    page: Words
    used: Other

    def __init__(self, size: int, consumer: Callable[[Words], None]) -> None:
        self.page, self.used, self._consumer = zero_words(size), 0, consumer

    def append(self, value: int) -> None:
        self.page[self.used] = value
        self.advance(1)

    def advance(self, count: int) -> None:
        self.used += count
        if self.used == len(self.page):
            self.hand_on(self.used)
            self.used = 0

    @interpreted
    def hand_on(self, count: int) -> None:
        self._consumer(self.page[:count])

    def close(self) -> None:
        if self.used:
            self.hand_on(self.used)
        self.used = 0


class Track(Record):
    """A track holds one actor's intervals, and its calls."""

    log: Log
    calls: Log
    lock_latency: int
    actors: int  # how many there are

    # An instruction's `blame` sets these.
    cause: Other
    cause_cycle: Other
    pacer: Other  # an end of the stream that has the rate which the words kept
    sender: Other  # the rank of the stream's sender

    # These say what let the actor's latest acquire through.
    releaser: Other
    release_cycle: Other

    waited: Other  # in the current interval

    def __init__(self, actor: Actor, sink: Sink) -> None:
        self._actor, self.lock_latency = actor, actor.row.timing.lock_latency
        self.actors = len(actor.world.design.actors)
        self.log = Log(PAGE * INTERVAL_WIDTH, sink.intervals(actor.name, self._activity))
        self.calls = Log(PAGE * CALL_WIDTH, sink.calls(actor.name))
        self.cause = self.pacer = self.sender = self.releaser = NOBODY
        self.cause_cycle = self.release_cycle = self.waited = 0

    def called(self, start: int, end: int, kernel: int, number: int) -> None:
        page, at = self.calls.page, self.calls.used
        page[at], page[at + 1], page[at + 2], page[at + 3] = end, start, kernel, number
        self.calls.advance(CALL_WIDTH)

    def slept(self, actor: Actor, cycle: int) -> None:
        """Records the actor's sleep, which ends at `cycle`."""
        if cycle <= actor.now:
            return
        self.cause = self.pacer = self.sender = NOBODY
        self.cause_cycle = 0
        if actor.due == cycle and actor.place() >= 0:
            actor.code[actor.place()].blame(actor, self, cycle)
        # `_activity` takes this number apart again.
        activity = (self.pacer + 1) * (self.actors + 1) + self.sender + 1
        activity = activity * len(actor.totals) + actor.account + actor.reason
        activity = activity * (len(actor.code) + 1) + actor.place() + 1
        page, at, busy = self.log.page, self.log.used, min(actor.work, cycle - actor.now)
        page[at], page[at + 1], page[at + 2] = cycle, actor.now, busy
        page[at + 3] = min(actor.dram_wait, cycle - actor.now - busy)
        page[at + 4], page[at + 5], page[at + 6] = activity, self.cause, self.cause_cycle
        page[at + 7], self.waited = min(self.waited, cycle - actor.now - busy), 0
        self.log.advance(INTERVAL_WIDTH)

    def _activity(self, number: int) -> Activity:
        actor, world = self._actor, self._actor.world
        number, place = divmod(number, len(actor.code) + 1)
        number, total = divmod(number, len(actor.totals))
        pacer, sender = (each - 1 for each in divmod(number, self.actors + 1))
        op, pacers = actor.code[place - 1].op if place else None, []
        if isinstance(op, Transfer | Move) and pacer != NOBODY:
            stream = world.streams[op.stream]
            users = zip([sender, *stream.users[1:]], stream.flow.periods, strict=True)
            pacers = [rank for rank, period in users if period == stream.flow.periods[pacer]]
        names = tuple(world.actors[rank].name for rank in pacers if rank != NOBODY)
        return Activity(actor.account_names[total // ROW], op, REASONS[total % ROW], names)
