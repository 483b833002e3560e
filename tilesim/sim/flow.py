"""A flow knows when each word passes each end of a stream.

With a sender's period ps, and each receiver's period pr, latency L and FIFO depth D, word i is sent at
s[i] and received at r[i]:

    s[i] = max(start, s[i-1] + ps, max over receivers of r[i-D] + 1 cycle)
    r[i] = max(start, r[i-1] + pr, s[i] + L)

`start` is that of the descriptor which holds word i. Times are in ticks, a whole number to each period.
"""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from math import lcm
from typing import NamedTuple, Self

from tilesim.design.tables import StreamEnd
from tilesim.native.structs import Other, Total
from tilesim.sim.state import NEVER, Period, Record

_KEPT = 16  # descriptors remembered before old ones are looked over


class Flow(Record):
    ticks: int  # in a cycle
    periods: list[int]
    latencies: list[int]
    depths: list[int]
    deepest: int
    recall: bool  # whether it knows the time of every word of each end's descriptor, or only of recent ones
    posted: list[Total]  # words that each end's descriptors cover so far
    reach: list[Total]  # and with the words that its FIFO can take
    firsts: list[Total]  # word of each end's current descriptor

    # `find_origin` sets these.
    origin_end: Other  # whose descriptor started last, for that word's purposes
    origin_start: Other  # that descriptor's tick
    origin_pacer: Other  # an end at whose period the words followed from there

    def __init__(self, ends: Sequence[StreamEnd], recall: bool = True) -> None:
        self.ticks = lcm(*(end.period.denominator for end in ends))
        self.periods = [end.period.numerator * self.ticks // end.period.denominator for end in ends]
        self.latencies = [end.latency * self.ticks for end in ends]
        self.depths = [end.depth for end in ends]
        self.deepest, self.recall = max(self.depths), recall
        self.posted, self.reach, self.firsts = [0] * len(ends), list(self.depths), [0] * len(ends)
        self.origin_end = self.origin_start = self.origin_pacer = 0

    def post(self, end: int, words: int, start: int) -> None:
        """Takes an end's next descriptor, which may move its first word at tick `start`."""
        raise NotImplementedError

    def time(self, end: int, word: int) -> int:
        """Returns the tick at which a word passes. The word must be from `oldest` on, and below `certain`."""
        raise NotImplementedError

    def find_origin(self, end: int, word: int) -> None:
        """Finds what decided a word's time. The flow must recall."""
        raise NotImplementedError

    def certain(self, end: int) -> int:
        """Returns how many words will pass an end even if no other descriptor ever starts."""
        return min(self.posted[end], *self.reach)

    def oldest(self, end: int) -> int:
        """Words before this have passed the end: they are an earlier descriptor's, or a FIFO behind one."""
        first = self.firsts[end]
        return first if self.recall else max(first, max(self.firsts) - self.deepest)

    def horizon(self) -> int:
        """No time that can still be asked for depends on a word before this."""
        return (min(self.firsts) if self.recall else max(self.firsts) - self.deepest) - 2 * self.deepest

    def gained(self, before: Self) -> int:
        return max(self.firsts) - max(before.firsts)

    def laps(self, before: Self, period: Period) -> int:
        """An end may sit out the period in one long descriptor, while the others work through it."""
        gains = [new - old for old, new in zip(before.posted, self.posted, strict=True)]
        if not any(gains):
            return NEVER
        words, firsts = self.gained(before), zip(before.firsts, self.firsts, strict=True)
        if not words or gains != [new - old for old, new in firsts] or not set(gains) <= {0, words}:
            return 0
        posted = list(zip(self.posted, gains, strict=True))
        ahead = max(count for count, gain in posted if gain) + 2 * self.deepest + 1
        return min(((count - ahead) // words for count, gain in posted if not gain), default=NEVER)

    def fingerprint(self, now: int) -> object:
        return [self.oldest(end) - max(self.firsts) for end in range(len(self.posted))]


def flow(ends: Sequence[StreamEnd], recall: bool) -> Flow:
    """The closed form holds if every FIFO is deep enough to cover its round trip."""
    sender, *receivers = ends
    covered = all(end.depth * max(end.period, sender.period) >= end.latency + 1 for end in receivers)
    return (ClosedForm if covered else Recurrence)(ends, recall)


class _Path(NamedTuple):
    """A path from one end to another takes `ticks` and `words`, and spends further words at `period`."""

    words: int
    ticks: int
    period: int

    def beats(self, other: "_Path") -> bool:
        caught_up = self.ticks + (other.words - self.words) * self.period
        return self.period >= other.period and caught_up >= other.ticks


def _unbeaten(candidates: Iterable[_Path]) -> list[_Path]:
    """Of the earlier paths with one period, the last that was kept beats all that the others do."""
    paths: list[_Path] = []
    best: dict[int, _Path] = {}
    for path in sorted(candidates, key=lambda path: (path.words, -path.period, -path.ticks)):
        if not any(other.beats(path) for other in best.values()):
            paths.append(path)
            best[path.period] = path
    return paths


class Starts(Record):
    """This is the running maximum of `start - first word * period` over one end's descriptors, where it rises."""

    end: int
    period: int
    pacer: int  # an end that has this period
    words: list[Other]
    leads: list[Other]

    def __init__(self, end: int, period: int, pacer: int) -> None:
        self.end, self.period, self.pacer, self.words, self.leads = end, period, pacer, [], []


class Term(Record):
    """A term is a path from the end that has these `starts`."""

    starts: Starts
    words: int
    ticks: int

    def __init__(self, starts: Starts, words: int, ticks: int) -> None:
        self.starts, self.words, self.ticks = starts, words, ticks


class ClosedForm(Flow):
    """The recurrence is a longest path, which spends its spare words at the slowest end that it visits.

    So a word's time takes one term for each end and period, however long the transfer.
    """

    starts: list[list[Starts]]  # by the end that they are of
    terms: list[list[Term]]  # by the end that they lead to

    def __init__(self, ends: Sequence[StreamEnd], recall: bool = True) -> None:
        super().__init__(ends, recall)
        count = len(ends)
        self.starts, self.terms = [], [[] for _ in ends]
        # Only a receiver that is slower than the sender is worth a detour.
        detours = [via for via in range(count) if self.periods[via] > self.periods[0]]
        for origin in range(count):
            starts: dict[int, Starts] = {}
            for end in range(count):
                vias = {origin, end, 0, *detours}
                for words, ticks, period in _unbeaten(self._path(origin, via, end) for via in vias):
                    if period not in starts:
                        starts[period] = Starts(origin, period, self.periods.index(period))
                    self.terms[end].append(Term(starts[period], words, ticks))
            self.starts.append(list(starts.values()))

    def _path(self, origin: int, via: int, end: int) -> _Path:
        (w1, t1), (w2, t2) = self._hop(origin, via), self._hop(via, end)
        return _Path(w1 + w2, t1 + t2, self.periods[via])

    def _hop(self, origin: int, end: int) -> tuple[int, int]:
        """Returns the words and ticks from one end to another, by way of the sender."""
        if origin == end:
            return 0, 0
        return self.depths[origin], (self.ticks if origin else 0) + self.latencies[end]

    def post(self, end: int, words: int, start: int) -> None:
        self.firsts[end] = first = self.posted[end]
        self.posted[end] = first + words
        self.reach[end] += words
        for starts in self.starts[end]:
            lead, leads = start - first * starts.period, starts.leads
            if not leads or lead > leads[-1]:
                starts.words.append(first)
                leads.append(lead)
                if len(leads) % _KEPT == 0:
                    stale = max(0, bisect_right(starts.words, self.horizon()) - 1)
                    del starts.words[:stale]
                    del leads[:stale]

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

    def find_origin(self, end: int, word: int) -> None:
        """A tie goes to the end itself, then to the last end, the latest start and the longest period."""
        latest, best = self.time(end, word), -1
        for term in self.terms[end]:
            starts, origin = term.starts, word - term.words
            place = bisect_right(starts.words, origin) - 1
            if place < 0 or starts.leads[place] + origin * starts.period + term.ticks != latest:
                continue
            rank = len(self.terms) if starts.end == end else starts.end
            start = starts.leads[place] + starts.words[place] * starts.period
            slower = starts.period > self.periods[self.origin_pacer]
            later = start > self.origin_start or (start == self.origin_start and slower)
            if rank > best or (rank == best and later):
                best, self.origin_end = rank, starts.end
                self.origin_start, self.origin_pacer = start, starts.pacer

    def fingerprint(self, now: int) -> object:
        word, tick = max(self.firsts), now * self.ticks
        bounds = [_unbeaten(self._bounds(end, word, tick)) for end in range(len(self.terms))]
        return super().fingerprint(now), bounds

    def fingerprint_cost(self) -> float:
        return sum(max(0, len(term.starts.words) - 2 * _KEPT) for terms in self.terms for term in terms)

    def _bounds(self, end: int, word: int, tick: int) -> Iterator[_Path]:
        """A word's time is the latest of these: each holds from some word on, and rises by its period."""
        oldest = self.oldest(end)
        for term in self.terms[end]:
            starts, words, ticks = term.starts, term.words, term.ticks
            for n in range(max(0, bisect_right(starts.words, oldest - words) - 1), len(starts.words)):
                origin = max(starts.words[n], oldest - words)
                time = starts.leads[n] + origin * starts.period + ticks
                yield _Path(origin + words - word, time - tick, starts.period)

    def skip(self, before: Self, laps: int, period: Period) -> None:
        words, ticks = laps * self.gained(before), laps * period.cycles * self.ticks
        for starts in (starts for each in self.starts for starts in each):
            starts.words[:] = [word + words for word in starts.words]
            starts.leads[:] = [lead + ticks - words * starts.period for lead in starts.leads]


class Recurrence(Flow):
    """This is the law itself, word by word, for FIFOs so shallow that they limit the rate."""

    begun: list[Other]  # the start of each end's current descriptor
    timed: list[Other]  # words that have a time at each end
    times: list[list[Other]]  # of the latest of those
    origin_ends: list[list[Other]]  # beside `times`, if it recalls
    origin_starts: list[list[Other]]

    def __init__(self, ends: Sequence[StreamEnd], recall: bool = True) -> None:
        super().__init__(ends, recall)
        self.begun, self.timed = [0] * len(ends), [0] * len(ends)
        self.times = [[] for _ in ends]
        self.origin_ends, self.origin_starts = [[] for _ in ends], [[] for _ in ends]

    def post(self, end: int, words: int, start: int) -> None:
        self.firsts[end] = self.posted[end]
        self.posted[end] += words
        self.reach[end] += words
        self.begun[end] = start
        # The sender's word needs only earlier words of the receivers, and theirs need only the sender's.
        for word in range(min(self.timed), min(self.reach)):
            for each in range(len(self.timed)):
                if self.timed[each] == word < self.posted[each]:
                    self._pass(each, word)
        for each in range(len(self.times)):
            stale = len(self.times[each]) - self.timed[each] + self.horizon()
            if stale > len(self.times[each]) // 2:
                del self.times[each][:stale]
                del self.origin_ends[each][:stale]
                del self.origin_starts[each][:stale]

    def _pass(self, end: int, word: int) -> None:
        self.origin_end, self.origin_start = end, self.begun[end]
        tick = self._after(self.begun[end], end, word - 1, self.periods[end])
        if end:
            tick = self._after(tick, 0, word, self.latencies[end])
        else:
            for receiver in range(1, len(self.depths)):
                tick = self._after(tick, receiver, word - self.depths[receiver], self.ticks)
        self.times[end].append(tick)
        self.timed[end] += 1
        if self.recall:
            self.origin_ends[end].append(self.origin_end)
            self.origin_starts[end].append(self.origin_start)

    def _after(self, tick: int, end: int, word: int, delay: int) -> int:
        """Returns the later of `tick` and `delay` after a word, and keeps the origin of whichever that is."""
        if word < 0:
            return tick
        place = word - self.timed[end]
        earliest = self.times[end][place] + delay
        if self.recall and earliest >= tick:
            origin, start = self.origin_ends[end][place], self.origin_starts[end][place]
            later = origin > self.origin_end or (origin == self.origin_end and start > self.origin_start)
            if earliest > tick or later:
                self.origin_end, self.origin_start = origin, start
        return earliest if earliest > tick else tick

    def time(self, end: int, word: int) -> int:
        return self.times[end][word - self.timed[end]]

    def find_origin(self, end: int, word: int) -> None:
        self.origin_end = self.origin_pacer = self.origin_ends[end][word - self.timed[end]]
        self.origin_start = self.origin_starts[end][word - self.timed[end]]

    def fingerprint(self, now: int) -> object:
        word, tick, ends = max(self.firsts), now * self.ticks, []
        for end, timed in enumerate(self.timed):
            # Once a descriptor's first word has a time, or the word before is later, its start has no more say.
            begun = timed == self.firsts[end] < self.posted[end]
            begun = begun and not (timed and self.time(end, timed - 1) >= self.begun[end])
            times = [self.time(end, n) - tick for n in range(max(0, self.horizon()), timed)]
            ends.append((timed - word, times, self.begun[end] - tick if begun else None))
        return super().fingerprint(now), ends

    def fingerprint_cost(self) -> float:
        return sum(map(len, self.times)) / _KEPT

    def skip(self, before: Self, laps: int, period: Period) -> None:
        words, ticks = laps * self.gained(before), laps * period.cycles * self.ticks
        for end, times in enumerate(self.times):
            times[:] = [time + ticks for time in times]
            self.timed[end] += words
            self.begun[end] += ticks
