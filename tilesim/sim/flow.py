"""When each word passes each end of a stream.

With a sender's period ps, and each receiver's period pr, latency L and FIFO depth D, word i is sent at
s[i] and received at r[i]:

    s[i] = max(start, s[i-1] + ps, max over receivers of r[i-D] + 1 cycle)
    r[i] = max(start, r[i-1] + pr, s[i] + L)

`start` is that of the descriptor which holds word i. Times are in ticks, a whole number to each period.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from math import lcm
from typing import Any, NamedTuple

from tilesim.design.tables import StreamEnd

KEPT = 16  # descriptors remembered before old ones are looked over


def forget(items: list[Any], count: int) -> None:
    if count > 0:
        del items[:count]


class Origin(NamedTuple):
    end: int  # whose descriptor started last, for this word's purposes
    start: int  # that descriptor's tick
    period: int  # at which the words followed from there


class Flow(ABC):
    """With `recall`, it knows the time of every word of each end's descriptor; else only of the recent ones."""

    def __init__(self, ends: Sequence[StreamEnd], recall: bool = True) -> None:
        self.ticks = lcm(*(end.period.denominator for end in ends))  # in a cycle
        self.periods = [end.period.numerator * self.ticks // end.period.denominator for end in ends]
        self.latencies = [end.latency * self.ticks for end in ends]
        self.depths = [end.depth for end in ends]
        self.deepest = max(self.depths)
        self.posted = [0] * len(ends)  # words that each end's descriptors cover so far
        self.reach = list(self.depths)  # and with the words that its FIFO can take
        self.firsts = [0] * len(ends)  # word of each end's current descriptor
        self.recall = recall
        self.longest = 0  # words of any descriptor

    def expect(self, words: int) -> None:
        """Says beforehand that a descriptor will have so many words."""
        self.longest = max(self.longest, words)

    @abstractmethod
    def post(self, end: int, words: int, start: int) -> None:
        """An end's next descriptor, which may move its first word at tick `start`."""

    @abstractmethod
    def time(self, end: int, word: int) -> int:
        """The tick at which a word passes. It must be from `oldest` on, and below `certain`."""

    @abstractmethod
    def origin(self, end: int, word: int) -> Origin:
        """What decided that word's time."""

    @abstractmethod
    def outlook(self, word: int, tick: int) -> object:
        """All that the times still to be asked for depend on, counted from that word and tick."""

    @abstractmethod
    def shift(self, words: int, ticks: int) -> None:
        """Moves the times that it remembers on."""

    def certain(self, end: int) -> int:
        """How many words will pass an end even if no other descriptor ever starts."""
        return min(self.posted[end], *self.reach)

    def oldest(self, end: int) -> int:
        """Words before this have passed the end: they are an earlier descriptor's, or a FIFO behind one."""
        first = self.firsts[end]
        return first if self.recall else max(first, max(self.firsts) - self.deepest)

    def horizon(self) -> int:
        """No time that can still be asked for depends on a word before this."""
        return (min(self.firsts) if self.recall else max(self.firsts) - self.deepest) - 2 * self.deepest


def flow(ends: Sequence[StreamEnd], recall: bool) -> Flow:
    """The closed form holds if every FIFO is deep enough to cover its round trip."""
    sender, *receivers = ends
    covered = all(end.depth * max(end.period, sender.period) >= end.latency + 1 for end in receivers)
    return (ClosedForm if covered else _Traced if recall else Recurrence)(ends, recall)


class _Path(NamedTuple):
    """A way from one end to another that takes `ticks` and `words`, and spends further words at `period`."""

    words: int
    ticks: int
    period: int

    def beats(self, other: "_Path") -> bool:
        caught_up = self.ticks + (other.words - self.words) * self.period
        return self.words <= other.words and self.period >= other.period and caught_up >= other.ticks


def _unbeaten(candidates: Iterable[_Path]) -> list[_Path]:
    paths: list[_Path] = []
    for path in candidates:
        if not any(other.beats(path) for other in paths):
            paths = [other for other in paths if not path.beats(other)] + [path]
    return paths


class Starts:
    """The running maximum of `start - first word * period` over one end's descriptors, where it rises."""

    def __init__(self, end: int, period: int) -> None:
        self.end, self.period = end, period
        self.words: list[int] = []
        self.leads: list[int] = []


class Term:
    """A path from the end that has these `starts`."""

    def __init__(self, starts: Starts, words: int, ticks: int) -> None:
        self.starts, self.words, self.ticks = starts, words, ticks


class ClosedForm(Flow):
    """The recurrence is a longest path, which spends its spare words at the slowest end that it visits.

    So a word's time takes one term for each end and period, however long the transfer.
    """

    def __init__(self, ends: Sequence[StreamEnd], recall: bool = True) -> None:
        super().__init__(ends, recall)
        count = len(ends)
        self.starts: list[list[Starts]] = []  # by the end that they are of
        self.terms: list[list[Term]] = [[] for _ in ends]  # by the end that they lead to
        # Only a receiver that is slower than the sender is worth a detour.
        detours = [via for via in range(count) if self.periods[via] > self.periods[0]]
        for origin in range(count):
            starts: dict[int, Starts] = {}
            for end in range(count):
                vias = dict.fromkeys([origin, end, 0, *detours])
                for words, ticks, period in _unbeaten(self._path(origin, via, end) for via in vias):
                    self.terms[end].append(
                        Term(starts.setdefault(period, Starts(origin, period)), words, ticks)
                    )
            self.starts.append(list(starts.values()))

    def _path(self, origin: int, via: int, end: int) -> _Path:
        (w1, t1), (w2, t2) = self._hop(origin, via), self._hop(via, end)
        return _Path(w1 + w2, t1 + t2, self.periods[via])

    def _hop(self, origin: int, end: int) -> tuple[int, int]:
        """Words and ticks from one end to another, by way of the sender."""
        if origin == end:
            return 0, 0
        return self.depths[origin], (self.ticks if origin else 0) + self.latencies[end]

    def post(self, end: int, words: int, start: int) -> None:
        self.firsts[end] = first = self.posted[end]
        self.posted[end] = first + words
        self.reach[end] += words
        for starts in self.starts[end]:
            lead, leads = start - first * starts.period, starts.leads
            if len(leads) == 0 or lead > leads[-1]:
                starts.words.append(first)
                leads.append(lead)
                if len(leads) % KEPT == 0:
                    stale = bisect_right(starts.words, self.horizon()) - 1
                    forget(starts.words, stale)
                    forget(leads, stale)

    def time(self, end: int, word: int) -> int:
        latest = 0
        for term in self.terms[end]:
            starts, origin = term.starts, word - term.words
            count = bisect_right(starts.words, origin)
            if count:
                tick = starts.leads[count - 1] + origin * starts.period + term.ticks
                if tick > latest:
                    latest = tick
        return latest

    def origin(self, end: int, word: int) -> Origin:
        candidates = []
        for term in self.terms[end]:
            starts, words, ticks = term.starts, term.words, term.ticks
            if word >= words:
                n, period = bisect_right(starts.words, word - words) - 1, starts.period
                origin = Origin(starts.end, starts.leads[n] + starts.words[n] * period, period)
                candidates.append(
                    (starts.leads[n] + (word - words) * period + ticks, starts.end == end, origin)
                )
        return max(candidates)[-1]

    def outlook(self, word: int, tick: int) -> object:
        return [sorted(_unbeaten(self._bounds(end, word, tick))) for end in range(len(self.terms))]

    def _bounds(self, end: int, word: int, tick: int) -> Iterator[_Path]:
        """A word's time is the latest of these: each holds from some word on, and rises by its period."""
        oldest = self.oldest(end)
        for term in self.terms[end]:
            starts, words, ticks = term.starts, term.words, term.ticks
            for n in range(max(0, bisect_right(starts.words, oldest - words) - 1), len(starts.words)):
                origin = max(starts.words[n], oldest - words)
                time = starts.leads[n] + origin * starts.period + ticks
                yield _Path(origin + words - word, time - tick, starts.period)

    def shift(self, words: int, ticks: int) -> None:
        for starts in (starts for each in self.starts for starts in each):
            starts.words[:] = [word + words for word in starts.words]
            starts.leads[:] = [lead + ticks - words * starts.period for lead in starts.leads]


class Recurrence(Flow):
    """The law itself, word by word, for FIFOs so shallow that they limit the rate."""

    def __init__(self, ends: Sequence[StreamEnd], recall: bool = True) -> None:
        super().__init__(ends, recall)
        self.begun = [0] * len(ends)  # the start of each end's current descriptor
        self.timed = [0] * len(ends)  # words that have a time at each end
        self.times: list[list[int]] = [[] for _ in ends]  # of the latest of those

    def post(self, end: int, words: int, start: int) -> None:
        self.firsts[end] = self.posted[end]
        self.posted[end] += words
        self.reach[end] += words
        self.begun[end] = start
        # The sender's word needs only earlier words of the receivers, and theirs need only the sender's.
        certain = min(self.reach)
        for word in range(min(self.timed), certain):
            for end in range(len(self.timed)):
                if self.timed[end] == word < self.posted[end]:
                    self.times[end].append(self.earliest(end, word))
                    self.timed[end] += 1
        for end in range(len(self.times)):
            times = self.times[end]
            stale = len(times) - self.timed[end] + self.horizon()
            forget(times, stale if stale > len(times) // 2 else 0)

    def earliest(self, end: int, word: int) -> int:
        tick = self.begun[end]
        if word:
            tick = max(tick, self.time(end, word - 1) + self.periods[end])
        if end:
            return max(tick, self.time(0, word) + self.latencies[end])
        for receiver in range(1, len(self.depths)):
            if word >= self.depths[receiver]:
                tick = max(tick, self.time(receiver, word - self.depths[receiver]) + self.ticks)
        return tick

    def time(self, end: int, word: int) -> int:
        return self.times[end][word - self.timed[end]]

    def origin(self, end: int, word: int) -> Origin:
        raise NotImplementedError("only a flow that recalls keeps origins")

    def outlook(self, word: int, tick: int) -> object:
        ends = []
        for end, timed in enumerate(self.timed):
            words = range(max(0, self.horizon()), timed)
            # Once a descriptor's first word has a time, or the word before is later, its start has no more say.
            begun = timed == self.firsts[end] < self.posted[end]
            begun = begun and not (timed and self.time(end, timed - 1) >= self.begun[end])
            times = [self.time(end, n) - tick for n in words]
            ends.append((timed - word, times, self.begun[end] - tick if begun else None))
        return ends

    def shift(self, words: int, ticks: int) -> None:
        for end, times in enumerate(self.times):
            times[:] = [time + ticks for time in times]
            self.timed[end] += words
            self.begun[end] += ticks


class _Traced(Recurrence):
    """Also keeps the origin of each word's time."""

    def __init__(self, ends: Sequence[StreamEnd], recall: bool = True) -> None:
        super().__init__(ends, recall)
        self._origins: list[list[Origin]] = [[] for _ in ends]

    def earliest(self, end: int, word: int) -> int:
        tick = super().earliest(end, word)
        waits = [(end, word - 1, self.periods[end])]
        if end:
            waits.append((0, word, self.latencies[end]))
        else:
            waits += [(n, word - depth, self.ticks) for n, depth in enumerate(self.depths) if n]
        origins = [
            self.origin(n, at) for n, at, delay in waits if at >= 0 and self.time(n, at) + delay == tick
        ]
        origins += [Origin(end, tick, self.periods[end])] if self.begun[end] == tick else []
        forget(self._origins[end], len(self._origins[end]) - len(self.times[end]))
        self._origins[end].append(max(origins))
        return tick

    def origin(self, end: int, word: int) -> Origin:
        return self._origins[end][word - self.timed[end]]
