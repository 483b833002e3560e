"""A stream: it wakes each end when its descriptor's last word has passed, and carries the data."""

from bisect import bisect_left
from collections import deque
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

from tilesim.design.tables import Stream
from tilesim.sim.clock import Alarm
from tilesim.sim.flow import flow

Bytes = NDArray[np.uint8]


class Pipe:
    def __init__(self, row: Stream) -> None:
        self.row = row
        self.flow = flow(row.ends)
        self.users = [""] * len(row.ends)  # the actor that last used each end
        self._waiting: dict[int, tuple[Alarm, int]] = {}
        self._queues: list[deque[Bytes]] = [deque() for _ in row.ends[1:]]

    def post(self, end: int, words: int, start: int, alarm: Alarm, tail: int = 1) -> Alarm:
        """Starts a descriptor at cycle `start`. The alarm rings `tail` cycles after its last word passes."""
        flow, ticks = self.flow, self.flow.ticks
        flow.post(end, words, start * ticks)
        self._waiting[end] = alarm, tail
        for waiter in [end for end in self._waiting if flow.certain(end) == flow.posted[end]]:
            waiting, tail = self._waiting.pop(waiter)
            waiting.ring(tail - flow.time(waiter, flow.posted[waiter] - 1) // -ticks)
        return alarm

    def passed(self, end: int, cycle: int) -> int:
        """Words that have passed an end before `cycle`."""
        flow = self.flow
        words = range(flow.firsts[end], flow.certain(end))
        return words.start + bisect_left(words, cycle * flow.ticks, key=lambda word: flow.time(end, word))

    def cycle(self, end: int, word: int) -> Fraction:
        """When a word of the end's latest descriptor passes."""
        return Fraction(self.flow.time(end, word), self.flow.ticks)

    def send(self, data: Bytes) -> None:
        for queue in self._queues:
            queue.append(data)

    def receive(self, end: int, nbytes: int) -> Bytes:
        queue = self._queues[end - 1]
        if len(queue[0]) == nbytes:
            return queue.popleft()
        pieces = []
        while nbytes >= len(queue[0]):
            pieces.append(queue.popleft())
            if not (nbytes := nbytes - len(pieces[-1])):
                return np.concatenate(pieces)
        head, queue[0] = queue[0][:nbytes], queue[0][nbytes:]
        return np.concatenate([*pieces, head]) if pieces else head
