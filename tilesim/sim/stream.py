"""A stream: it wakes each end when its descriptor's last word has passed, and carries the data."""

from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from fractions import Fraction
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from tilesim.design.tables import Stream
from tilesim.sim.flow import flow

Bytes = NDArray[np.uint8]
Data = bytes | memoryview

NOBODY = -1


class Sleeper(Protocol):
    tail: int

    def ring(self, cycle: int) -> bool: ...


class Pipe:
    def __init__(self, row: Stream, actors: Sequence[Sleeper], recall: bool) -> None:
        self.row = row
        self.flow = flow(row.ends, recall)
        self.users = [""] * len(row.ends)  # the actor that last used each end
        self.waiting = [NOBODY] * len(row.ends)  # the rank of the actor that waits at each
        self._actors = actors
        self._queues: list[deque[Data]] = [deque() for _ in row.ends[1:]]

    def post(self, rank: int, end: int, words: int, start: int) -> bool:
        """Starts a descriptor at cycle `start`. The actor sleeps until its last word has passed."""
        flow, waiting = self.flow, self.waiting
        flow.post(end, words, start * flow.ticks)
        waiting[end] = rank
        certain = min(flow.reach)
        for end, words in enumerate(flow.posted):
            if words <= certain and waiting[end] != NOBODY:
                actor, waiting[end] = self._actors[waiting[end]], NOBODY
                actor.ring(actor.tail - flow.time(end, words - 1) // -flow.ticks)
        return True

    def passed(self, end: int, cycle: int) -> int:
        """Words that have passed an end before `cycle`."""
        flow = self.flow
        words = range(flow.oldest(end), flow.certain(end))
        return words.start + bisect_left(words, cycle * flow.ticks, key=lambda word: flow.time(end, word))

    def cycle(self, end: int, word: int) -> Fraction:
        """When a word of the end's latest descriptor passes."""
        return Fraction(self.flow.time(end, word), self.flow.ticks)

    def send(self, data: Data) -> None:
        for queue in self._queues:
            queue.append(data)

    def receive(self, end: int, nbytes: int) -> Data:
        queue = self._queues[end - 1]
        if len(queue[0]) == nbytes:
            return queue.popleft()
        pieces = []
        while nbytes >= len(queue[0]):
            pieces.append(queue.popleft())
            if not (nbytes := nbytes - len(pieces[-1])):
                return b"".join(pieces)
        rest = memoryview(queue[0])
        queue[0] = rest[nbytes:]
        return b"".join([*pieces, rest[:nbytes]]) if pieces else rest[:nbytes]
