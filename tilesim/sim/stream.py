"""A stream wakes each end when its descriptor's last word has passed, and carries the data."""

from bisect import bisect_left

import numpy as np

from tilesim.design import tables
from tilesim.native.primitives import address_of, memmove
from tilesim.native.structs import Exact, Other
from tilesim.sim.actor import Actor, Event
from tilesim.sim.flow import Flow, flow
from tilesim.sim.state import NOBODY, Record
from tilesim.sim.trace import Track

_LEAST_CAPACITY = 4096  # bytes


class Fifo(Record):
    """A FIFO holds the bytes that the sender has gathered and some receiver has yet to scatter.

    Its fields are addresses.
    """

    start: int
    limit: int
    head: Other
    tails: list[Other]  # of each receiver

    def __init__(self, most: int, receivers: int) -> None:
        """It never holds more than `most` bytes."""
        self._buffer = np.zeros(max(2 * most, _LEAST_CAPACITY), np.uint8)
        self.start = self.head = address_of(self._buffer)
        self.limit, self.tails = self.start + len(self._buffer), [self.start] * receivers

    def put(self, nbytes: int) -> int:
        """Returns where the sender is to write its next bytes."""
        if self.head + nbytes > self.limit:
            oldest = min(self.tails)
            memmove(self.start, oldest, self.head - oldest)
            self.head -= oldest - self.start
            for receiver in range(len(self.tails)):
                self.tails[receiver] -= oldest - self.start
            assert self.head + nbytes <= self.limit
        self.head += nbytes
        return self.head - nbytes

    def take(self, end: int, nbytes: int) -> int:
        """Returns where a receiver finds its next bytes."""
        address = self.tails[end - 1]
        self.tails[end - 1] = address + nbytes
        return address


class Stream(Record):
    flow: Flow
    fifo: Fifo | None  # None if the run moves no data
    users: list[Exact]  # the rank of the actor that last used each end
    waiting: list[Exact]  # the rank of the actor that waits at each
    first_words: list[Exact]  # the cycle after the first word passed each end, or 0
    unused: Exact  # ends that no word has passed

    def __init__(self, row: tables.Stream, recall: bool) -> None:
        self.row, self.flow, self.fifo = row, flow(row.ends, recall), None
        self.users, self.waiting = [NOBODY] * len(row.ends), [NOBODY] * len(row.ends)
        self.first_words, self.unused = [0] * len(row.ends), len(row.ends)
        self.longest = [0] * len(row.ends)  # words of any transfer or move at each end

    def allocate(self) -> None:
        """A sender can be one transfer and the way's depth ahead of the end of a receiver's transfer."""
        words = self.longest[0] + self.flow.deepest + max(self.longest[1:], default=0)
        self.fifo = Fifo(words * self.row.word, len(self.longest) - 1)

    def post(self, actor: Actor, end: int, words: int, start: int) -> bool:
        """Starts a descriptor at cycle `start`. The actor sleeps until its last word has passed."""
        flow, waiting = self.flow, self.waiting
        flow.post(end, words, start * flow.ticks)
        waiting[end] = self.users[end] = actor.rank
        certain, posted = min(flow.reach), flow.posted
        for each in range(len(posted)):
            if posted[each] <= certain and waiting[each] != NOBODY:
                sleeper, waiting[each] = actor.world.actors[waiting[each]], NOBODY
                sleeper.wake_at(sleeper.tail - flow.time(each, posted[each] - 1) // -flow.ticks)
        if self.unused and certain:
            self.note_first_words()
        return True

    def note_first_words(self) -> None:
        for end in range(len(self.first_words)):
            if self.flow.posted[end] and not self.first_words[end]:
                self.first_words[end] = 1 - self.flow.time(end, 0) // -self.flow.ticks
                self.unused -= 1

    def blame(self, track: Track, end: int) -> None:
        flow = self.flow
        flow.find_origin(end, flow.posted[end] - 1)
        track.cause, track.cause_cycle = self.users[flow.origin_end], flow.origin_start // flow.ticks
        track.pacer, track.sender = flow.origin_pacer, self.users[0]

    def passed(self, end: int, cycle: int) -> int:
        """Returns the words that have passed an end before `cycle`."""
        flow = self.flow
        words = range(flow.oldest(end), flow.certain(end))
        return words.start + bisect_left(words, cycle * flow.ticks, key=lambda word: flow.time(end, word))

    def awaited(self) -> list[Event]:
        """Only the end that is furthest behind holds the stream up; the others may be waiting for it too."""
        reach = self.flow.reach
        return [Event("words", self.row.name, end) for end, words in enumerate(reach) if words == min(reach)]
