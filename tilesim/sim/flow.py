"""When each word passes each end of a stream.

With a sender's period ps, and each receiver's period pr, latency L and FIFO depth D, word i is sent at
s[i] and received at r[i]:

    s[i] = max(start, s[i-1] + ps, max over receivers of r[i-D] + 1 cycle)
    r[i] = max(start, r[i-1] + pr, s[i] + L)

`start` is that of the descriptor which holds word i. Times are in ticks, a whole number to each period.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from itertools import repeat
from math import lcm
from typing import NamedTuple

from tilesim.design.tables import StreamEnd

_KEPT = 64  # descriptors remembered before old ones are looked over


class Origin(NamedTuple):
    end: int  # whose descriptor started last, for this word's purposes
    start: int  # that descriptor's tick
    period: int  # at which the words followed from there


class Flow(ABC):
    def __init__(self, ends: Sequence[StreamEnd]) -> None:
        self.ticks = lcm(*(end.period.denominator for end in ends))  # in a cycle
        self.periods = [int(end.period * self.ticks) for end in ends]
        self.latencies = [end.latency * self.ticks for end in ends]
        self.depths = [end.depth for end in ends]
        self.posted = [0] * len(ends)  # words that each end's descriptors cover so far
        self.firsts = [0] * len(ends)  # word of each end's current descriptor

    @abstractmethod
    def post(self, end: int, words: int, start: int) -> None:
        """An end's next descriptor, which may move its first word at tick `start`."""

    @abstractmethod
    def time(self, end: int, word: int) -> int:
        """The tick at which a word of the end's current descriptor passes. It must be below `certain`."""

    @abstractmethod
    def origin(self, end: int, word: int) -> Origin:
        """What decided that word's time."""

    def certain(self, end: int) -> int:
        """How many words will pass an end even if no other descriptor ever starts."""
        posted, depths = self.posted, self.depths
        words = posted[end]
        for other, limit in enumerate(posted):
            if limit + depths[other] < words:
                words = limit + depths[other]
        return words


def flow(ends: Sequence[StreamEnd]) -> Flow:
    """The closed form holds if every FIFO is deep enough to cover its round trip."""
    sender, *receivers = ends
    covered = all(end.depth * max(end.period, sender.period) >= end.latency + 1 for end in receivers)
    return ClosedForm(ends) if covered else Recurrence(ends)


class _Path(NamedTuple):
    """A way from one end to another that takes `ticks` and `words`, and spends further words at `period`."""

    words: int
    ticks: int
    period: int

    def beats(self, other: "_Path") -> bool:
        caught_up = self.ticks + (other.words - self.words) * self.period
        return self.words <= other.words and self.period >= other.period and caught_up >= other.ticks


class _Starts:
    """The running maximum of `start - first word * period` over one end's descriptors, where it rises."""

    __slots__ = "end", "leads", "period", "words"

    def __init__(self, end: int, period: int) -> None:
        self.end, self.period = end, period
        self.words: list[int] = []
        self.leads: list[int] = []


class ClosedForm(Flow):
    """The recurrence is a longest path, which spends its spare words at the slowest end that it visits.

    So a word's time takes one term for each end and period, however long the transfer.
    """

    def __init__(self, ends: Sequence[StreamEnd]) -> None:
        super().__init__(ends)
        count = len(ends)
        self._starts: list[dict[int, _Starts]] = [{} for _ in ends]
        self._terms: list[list[tuple[_Starts, int, int]]] = [[] for _ in ends]
        # Only a receiver that is slower than the sender is worth a detour.
        detours = [via for via in range(count) if self.periods[via] > self.periods[0]]
        for origin in range(count):
            for end in range(count):
                for words, ticks, period in self._paths(origin, end, detours):
                    starts = self._starts[origin].setdefault(period, _Starts(origin, period))
                    self._terms[end].append((starts, words, ticks))

    def _paths(self, origin: int, end: int, detours: list[int]) -> list[_Path]:
        paths: list[_Path] = []
        for via in dict.fromkeys([origin, end, 0, *detours]):
            (w1, t1), (w2, t2) = self._hop(origin, via), self._hop(via, end)
            path = _Path(w1 + w2, t1 + t2, self.periods[via])
            if not any(other.beats(path) for other in paths):
                paths = [other for other in paths if not path.beats(other)] + [path]
        return paths

    def _hop(self, origin: int, end: int) -> tuple[int, int]:
        """Words and ticks from one end to another, by way of the sender."""
        if origin == end:
            return 0, 0
        return self.depths[origin], (self.ticks if origin else 0) + self.latencies[end]

    def post(self, end: int, words: int, start: int) -> None:
        self.firsts[end] = first = self.posted[end]
        self.posted[end] = first + words
        for period, starts in self._starts[end].items():
            lead, leads = start - first * period, starts.leads
            if not leads or lead > leads[-1]:
                starts.words.append(first)
                leads.append(lead)
                if len(leads) % _KEPT == 0:
                    self._forget(starts)

    def _forget(self, starts: _Starts) -> None:
        stale = bisect_right(starts.words, min(self.firsts) - 2 * max(self.depths)) - 1
        if stale > 0:
            del starts.words[:stale], starts.leads[:stale]

    def time(self, end: int, word: int) -> int:
        latest = 0
        for starts, words, ticks in self._terms[end]:
            origin = word - words
            if origin >= 0:
                tick = starts.leads[bisect_right(starts.words, origin) - 1] + origin * starts.period + ticks
                if tick > latest:
                    latest = tick
        return latest

    def origin(self, end: int, word: int) -> Origin:
        candidates = []
        for starts, words, ticks in self._terms[end]:
            if word >= words:
                n, period = bisect_right(starts.words, word - words) - 1, starts.period
                origin = Origin(starts.end, starts.leads[n] + starts.words[n] * period, period)
                candidates.append(
                    (starts.leads[n] + (word - words) * period + ticks, starts.end == end, origin)
                )
        return max(candidates)[-1]


class Recurrence(Flow):
    """The law itself, word by word, for FIFOs so shallow that they limit the rate."""

    def __init__(self, ends: Sequence[StreamEnd]) -> None:
        super().__init__(ends)
        self._starts: list[deque[int]] = [deque() for _ in ends]  # of each word that has no time yet
        self._times: list[dict[int, tuple[int, Origin]]] = [{} for _ in ends]
        self._next = [0] * len(ends)
        self._oldest = 0

    def post(self, end: int, words: int, start: int) -> None:
        self.firsts[end] = self.posted[end]
        self.posted[end] += words
        self._starts[end].extend(repeat(start, words))
        while sum(map(self._advance, range(len(self.posted)))):
            pass
        while self._oldest < min(self.firsts) - max(self.depths) - 1:
            for times in self._times:
                del times[self._oldest]
            self._oldest += 1

    def _advance(self, end: int) -> bool:
        word, times = self._next[end], self._times
        if end:
            waits = [(0, word, self.latencies[end])]
        else:
            waits = [
                (n, word - depth, self.ticks) for n, depth in enumerate(self.depths) if n and word >= depth
            ]
        if not self._starts[end] or any(earlier not in times[n] for n, earlier, _ in waits):
            return False
        waits += [(end, word - 1, self.periods[end])] if word else []
        start = self._starts[end].popleft()
        ready = [(times[n][earlier][0] + delay, times[n][earlier][1]) for n, earlier, delay in waits]
        times[end][word] = max([(start, Origin(end, start, self.periods[end])), *ready])
        self._next[end] += 1
        return True

    def time(self, end: int, word: int) -> int:
        return self._times[end][word][0]

    def origin(self, end: int, word: int) -> Origin:
        return self._times[end][word][1]
