"""Looks for a state that the run has been in before.

Repeats come at several scales: a kernel's calls, a frame's tiles, the iterations. So a few loops, from the
rarest to the most frequent, each pause the run as they come round, and each keeps one snapshot to compare
with. A snapshot that finds no match is renewed after twice as long as the last (Brent's method).
"""

from collections import Counter as Tally
from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

from tilesim.sim.actor import Actor, Counter
from tilesim.sim.channel import Channel
from tilesim.sim.clock import FINISHED, NEVER
from tilesim.sim.code import Again
from tilesim.sim.forward.parts import ENDLESS, Part, Period, Totals, parts_of
from tilesim.sim.world import World

# These decide only how soon a repeat is found. Costs are in events.
_FEWEST_LAPS = 6  # of a loop that is worth watching
_SCALE = 4  # between the rates of two such loops
_THRIFT = 5  # times as much work between two pauses, or two snapshots, as each costs
_PAUSE = 8  # whatever the design's size
_LEAST_GAIN = 500  # of a skip


class _Snapshot(NamedTuple):
    cycle: int
    parts: dict[Part, tuple[Totals, object]]
    delivered: list[int]  # words, by each writer of an output
    mishaps: int


@dataclass
class _Anchor:
    actor: Actor
    counter: Counter
    stride: int  # of the counter, between pauses
    events: float  # about so many lie between pauses
    shortest: int  # window
    window: int = 0  # pauses for which the snapshot is kept
    pauses: int = 0  # since the snapshot
    snapshot: _Snapshot | None = None

    def mark(self) -> None:
        self.counter.mark = (self.counter.total // self.stride + 1) * self.stride


class Search:
    def __init__(self, world: World) -> None:
        self.skipped = 0  # cycles
        self._world = world
        self._parts = parts_of(world)
        self._anchors: list[_Anchor] = []

    def plan(self, pause_cost: float, snapshot_cost: float) -> None:
        """Chooses the loops to watch. The costs are the engine's, for each part."""
        self._costs = pause_cost, snapshot_cost
        self._snapshot_cost = snapshot_cost * len(self._parts)
        for anchor in self._anchors:
            anchor.counter.mark = -1
        self._anchors = []
        events, loops = _estimate(self._world)
        spacing, fewest = _THRIFT * (_PAUSE + pause_cost * len(self._parts)), float(_FEWEST_LAPS)
        for laps, actor, counter, unit in sorted(loops, key=lambda loop: loop[0]):
            stride = ceil(spacing * laps / events)
            if actor.due != FINISHED and laps and laps / stride >= fewest:
                between, fewest = events * stride / laps, _SCALE * laps / stride
                shortest = max(2, ceil(_THRIFT * self._snapshot_cost / between))
                self._anchors.append(_Anchor(actor, counter, stride * unit, between, shortest))
                self._anchors[-1].mark()

    def skip(self, stretched: bool, check: int) -> bool:
        """Called at each pause; True if it moved the run on. A run that may be stuck must not pass `check`."""
        if self._world.end != NEVER:
            return False
        if stretched and any(anchor.actor.due == FINISHED for anchor in self._anchors):
            self.plan(*self._costs)
        for anchor in self._anchors:
            if anchor.counter.total >= anchor.counter.mark and self._look(anchor, check):
                for each in self._anchors:
                    each.mark()
                return True
        return False

    def _look(self, anchor: _Anchor, check: int) -> bool:
        anchor.mark()
        anchor.pauses += 1
        gain = max(_LEAST_GAIN, 2 * self._snapshot_cost)
        worthwhile = ceil(gain / (anchor.pauses * anchor.events))
        if skipped := anchor.snapshot is not None and self._skip_from(anchor.snapshot, worthwhile, check):
            anchor.window = max(anchor.shortest, anchor.pauses)
        elif anchor.pauses >= anchor.window:
            anchor.window = max(anchor.shortest, 2 * anchor.window)
        else:
            return False
        anchor.snapshot, anchor.pauses = self._snapshot(), 0
        return skipped

    def _snapshot(self) -> _Snapshot:
        world = self._world
        parts = {part: (part.totals(world.now), part.shape(world.now)) for part in self._parts}
        delivered = [writer.moved for writer in world.drains.writers.values()]
        return _Snapshot(world.now, parts, delivered, len(world.drops))

    def _skip_from(self, snapshot: _Snapshot, worthwhile: int, check: int) -> bool:
        world = self._world
        period = Period(world.now - snapshot.cycle, world.now)
        if not period.cycles or len(world.drops) != snapshot.mishaps:
            return False
        laps, used = ENDLESS, []
        for place, part in enumerate(self._parts):
            (before, shape), after = snapshot.parts[part], part.totals(world.now)
            if before == after:
                laps = min(laps, part.unused_laps(period))
            else:
                laps = min(laps, part.laps(before, after, period) if part.shape(world.now) == shape else 0)
                used.append((part, before, after))
            if laps < worthwhile:
                self._parts.insert(0, self._parts.pop(place))  # it is the likeliest to differ next time too
                return False
        writers = zip(world.drains.writers.values(), snapshot.delivered, strict=True)
        if any(writer.owed and writer.moved == moved for writer, moved in writers):
            laps = min(laps, (check - world.now) // period.cycles - 1)
        if laps < worthwhile:
            return False
        cycles = laps * period.cycles
        for part, before, after in used:
            part.skip([new + laps * (new - old) for old, new in zip(before, after, strict=True)], cycles)
        world.now += cycles
        self.skipped += cycles
        return True


def _estimate(world: World) -> tuple[int, list[tuple[int, Actor, Counter, int]]]:
    """About how many events the run has; and each loop, with its laps and its counter's steps in one."""
    events, loops = 1, []
    for actor in world.actors:
        runs, turns = _runs(actor, world.design.iterations), Tally[Counter]()
        events += sum(runs) * 2 // 3
        if isinstance(actor, Channel):
            events += sum(runs[n] * (job.words // job.burst) for n, job in actor.jobs.items() if job.burst)
        for index, counter in actor.counters.items():
            if isinstance(actor.code[index], Again):
                loops.append((runs[index], actor, counter, 1))
            else:
                turns[counter] += runs[index]
        loops += ((count // counter.limit, actor, counter, counter.limit) for counter, count in turns.items())
    return events, loops


def _runs(actor: Actor, iterations: int) -> list[int]:
    """How often each line runs. What has no count of its own is taken to run once an iteration."""
    runs = [1 if actor.row.program else iterations] * len(actor.code)
    for index, line in enumerate(actor.code):
        if isinstance(line, Again):
            count = line.count or iterations
            runs[line.start : index + 1] = (n * count for n in runs[line.start : index + 1])
    return runs
