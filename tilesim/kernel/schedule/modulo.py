"""This module gives each instruction of a block a cycle and a slot.

This is iterative modulo scheduling (B. R. Rau, 1994). To keep values short-lived, each instruction aims at
the cycle that its place in the program suggests, and loads and shuffles sink toward their readers.
"""

from collections.abc import Callable, Iterator, Sequence
from heapq import heapify, heappop, heappush
from operator import sub
from typing import NamedTuple

from tilesim.kernel.schedule.dependences import HORIZON
from tilesim.kernel.schedule.problem import Bound, Claim, Problem, Resource
from tilesim.kernel.schedule.registers import RegisterFiles

_TRIES_PER_INSTRUCTION = 4
_HAND_SPEEDS = (0, 0.25, 0.5, 0.75, 1)  # cycles given to each cycle of demand on the busiest slot
_NO_WRAP = 2**40


class Placement(NamedTuple):
    times: list[int]
    slots: list[str]
    interval: int  # between the starts of passes; for straight-line code, its length
    bounds: tuple[Bound, ...] = ()  # the one that decided the interval comes first

    @property
    def stages(self) -> int:
        """Returns how many passes of a loop are in flight together."""
        return max(self.times) // self.interval + 1


def attempts(problem: Problem, interval: int, serial: Callable[[], Placement]) -> Iterator[Placement]:
    """Yields schedules at this interval, which may not fit the registers. `serial` does fit, and is a guide."""
    for aim in _loop_aims(problem, interval, serial):
        table = _Table(problem, interval)
        if table.fill(aim, aim) and (placement := table.placement()).stages <= HORIZON:
            yield placement


def _loop_aims(problem: Problem, interval: int, serial: Callable[[], Placement]) -> Iterator[list[int]]:
    pace = interval / (problem.progress[-1] + 1)
    yield _aims(problem, pace, interval)
    yield _aims(problem, pace, interval, sink=False)
    if times := problem.earliest(serial().times, interval):
        yield times


def shortest(problem: Problem, interval: int) -> Placement | None:
    """Returns the pass that ends soonest, trusting as a hand coder would that registers can be made to fit."""
    aims = [_aims(problem, speed, interval) for speed in _HAND_SPEEDS]
    plans = [(problem, aim, aim) for aim in aims]
    pinned = problem.with_own_slots()
    for aim in aims:
        if steady := _steady_multiplies(problem, interval, aim):
            plans.append((pinned, _sunk(problem, steady, interval), steady))
    found = []
    for version, priority, release in plans:
        table = _Table(version, interval)
        found += [table.placement()] if table.fill(priority, release) else []
    return min(found, key=lambda placement: max(placement.times), default=None)


def _steady_multiplies(problem: Problem, interval: int, aim: Sequence[int]) -> list[int] | None:
    """Returns the earliest times if, from the first on, a multiply issues in every cycle."""
    multiplies = [index for index, each in enumerate(problem.code) if each.macs]
    release = list(problem.ready)
    for rank, index in enumerate(multiplies):
        release[index] = max(release[index], aim[multiplies[0]] + rank)
    return problem.earliest(release, interval) if multiplies else None


def place_straight(problem: Problem) -> Placement:
    """Packs the code as tightly as the slots allow if that fits the registers, and else as the registers allow."""
    table = _Table(problem, _NO_WRAP)
    aim = _aims(problem, 0, _NO_WRAP)
    table.fill(aim, problem.ready)
    times, slots = table.issue_times(), table.slots
    if _is_overfull(problem, times):
        table = _Table(problem, _NO_WRAP)
        table.fill_within_registers()
        times, slots = table.issue_times(), list(table.slots)
        table.sink_feeders()  # a shuffle that sinks holds its sources for longer, which may not fit
        if not _is_overfull(problem, table.issue_times()):
            times, slots = table.issue_times(), table.slots
    slack = min(map(sub, times, problem.ready), default=0)
    times = [time - slack for time in times]
    return Placement(times, slots, max(times, default=-1) + 1)


def _is_overfull(problem: Problem, times: list[int]) -> bool:
    latest = max((t + each.timing.latency for t, each in zip(times, problem.code, strict=True)), default=0)
    return bool(problem.overfull_file(times, latest + 1))


def one_pass_at_a_time(problem: Problem) -> Placement:
    times, slots, interval, _ = place_straight(problem)
    for source, target, latency, distance in problem.edges:
        if distance:
            interval = max(interval, -(-(times[source] + latency - times[target]) // distance))
    claims = [(r, time + delay) for i, time in enumerate(times) for r, delay in problem.claims[i][slots[i]]]
    interval = max(interval, 1)
    while len({(resource, cycle % interval) for resource, cycle in claims}) < len(claims):
        interval += 1
    return Placement(times, slots, interval)


def _aims(problem: Problem, pace: float, interval: int, sink: bool = True) -> list[int]:
    """Says when each instruction would issue if the program advanced at `pace` and slots were free."""
    release = [
        max(ready, int(pace * done)) for ready, done in zip(problem.ready, problem.progress, strict=True)
    ]
    times = problem.earliest(release, interval)
    assert times is not None, "the interval is at least the recurrence bound"
    return _sunk(problem, times, interval) if sink else times


def _sunk(problem: Problem, earliest: Sequence[int], interval: int) -> list[int]:
    times = list(earliest)
    for index in reversed(range(len(times))):
        if problem.is_feeder[index]:
            times[index] = max(times[index], _latest(problem, times, index, interval))
    return times


def _latest(problem: Problem, times: Sequence[int], index: int, interval: int) -> int:
    """Says how late an instruction can issue without delaying another. With no reader in its pass, it stays."""
    after = problem.after[index]
    if all(edge.distance for edge in after):
        return times[index]
    return min(times[e.target] + interval * e.distance - e.latency for e in after if e.target != index)


class _Table:
    """The reservation table says who holds each slot and bank in each cycle, modulo the interval."""

    def __init__(self, problem: Problem, interval: int) -> None:
        self._problem, self._interval = problem, interval
        self._holder: dict[tuple[Resource, int], int] = {}
        self._times: dict[int, int] = {}
        self.slots = [""] * len(problem.code)

    def issue_times(self) -> list[int]:
        return [self._times[index] for index in range(len(self.slots))]

    def placement(self) -> Placement:
        times = self.issue_times()
        first = min(times)
        return Placement([time - first for time in times], self.slots, self._interval)

    def fill(self, priority: Sequence[int], release: Sequence[int]) -> bool:
        """Places everything, displacing what is in the way. Returns False if that doesn't settle."""
        waiting = [(rank, index) for index, rank in enumerate(priority)]
        heapify(waiting)
        tried: dict[int, int] = {}
        for _ in range(_TRIES_PER_INSTRUCTION * len(waiting)):
            if not waiting:
                break
            _, index = heappop(waiting)
            start = max(release[index], self._ready(index))
            time, slot = self._first_free(index, range(start, start + self._interval)) or (
                max(start, tried.get(index, -1) + 1),
                next(iter(self._problem.claims[index])),
            )
            for other in self._in_the_way(index, time, slot):
                self._remove(other)
                heappush(waiting, (priority[other], other))
            self._put(index, time, slot)
            tried[index] = time
        if not waiting:
            self.sink_feeders()
        return not waiting

    def fill_within_registers(self) -> None:
        """Places the instructions in program order, which fits. Each goes as early as its result has a register."""
        files = RegisterFiles(self._problem.block, self._problem.core)
        for index, ready in enumerate(self._problem.ready):
            start = max(ready, self._ready(index), files.take(index))
            found = self._first_free(index, range(start, _NO_WRAP))
            assert found
            self._put(index, *found)
            files.issue(index, found[0])

    def _ready(self, index: int) -> int:
        times, interval, ready = self._times, self._interval, 0
        for source, _, latency, distance in self._problem.before[index]:
            if source in times:
                ready = max(ready, times[source] + latency - interval * distance)
        return ready

    def _cells(self, claims: list[Claim], time: int) -> list[tuple[Resource, int]]:
        return [(resource, (time + delay) % self._interval) for resource, delay in claims]

    def _first_free(self, index: int, times: range) -> tuple[int, str] | None:
        options, holder, interval = self._problem.claims[index].items(), self._holder, self._interval
        for time in times:
            for slot, claims in options:
                for resource, delay in claims:
                    if (resource, (time + delay) % interval) in holder:
                        break
                else:
                    return time, slot
        return None

    def _in_the_way(self, index: int, time: int, slot: str) -> list[int]:
        cells = self._cells(self._problem.claims[index][slot], time)
        others = {self._holder[cell] for cell in cells if cell in self._holder}
        for _, target, latency, distance in self._problem.after[index]:
            if target in self._times and self._times[target] + self._interval * distance < time + latency:
                others.add(target)
        return sorted(others)

    def _put(self, index: int, time: int, slot: str) -> None:
        self._times[index], self.slots[index] = time, slot
        self._holder.update(dict.fromkeys(self._cells(self._problem.claims[index][slot], time), index))

    def _remove(self, index: int) -> None:
        for cell in self._cells(self._problem.claims[index][self.slots[index]], self._times.pop(index)):
            del self._holder[cell]

    def sink_feeders(self) -> None:
        times = self.issue_times()
        for index in sorted(range(len(times)), key=lambda index: (-times[index], -index)):
            if not self._problem.is_feeder[index]:
                continue
            latest = _latest(self._problem, times, index, self._interval)
            if latest > times[index]:
                self._remove(index)
                found = self._first_free(index, range(latest, times[index] - 1, -1))
                assert found, "its own place is free"
                self._put(index, *found)
                times[index] = found[0]
