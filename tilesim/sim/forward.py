"""Fast-forward looks for a state that the run has been in before, and skips the periods that repeat it.

Repeats come at several scales: a kernel's calls, a frame's tiles, the iterations. So a few loops, from the
rarest to the most frequent, each pause the run as they come round, and each keeps one snapshot to compare
with. A snapshot that finds no match is renewed after twice as long as the last (Brent's method).
"""

from dataclasses import dataclass
from math import ceil

from tilesim.sim.actor import FINISHED, Actor
from tilesim.sim.estimate import Estimate
from tilesim.sim.instructions.control import Counter
from tilesim.sim.snapshot import Snapshot, changing_records
from tilesim.sim.state import NEVER, Period, Record
from tilesim.sim.world import World

# These decide only how soon a repeat is found. Costs are in events.
_FEWEST_LAPS = 6  # of a loop that is worth watching
_SCALE = 4  # between the rates of two such loops
_THRIFT = 5  # times as much work between two pauses, or two snapshots, as each costs
_PAUSE = 8  # whatever the design's size
_LEAST_GAIN = 500  # of a skip


@dataclass
class _Anchor:
    actor: Actor
    counter: Counter
    stride: int  # of the counter, between pauses
    events: float  # about so many lie between pauses
    shortest: int  # window
    window: int = 0  # pauses for which the snapshot is kept
    pauses: int = 0  # since the snapshot
    debt: float = 0  # events that must pass to make up for long fingerprints
    snapshot: Snapshot | None = None

    def mark(self) -> None:
        self.counter.mark = (self.counter.total // self.stride + 1) * self.stride


class FastForward:
    def __init__(self, world: World, estimate: Estimate) -> None:
        self.skipped = 0  # cycles
        self._world, self._estimate = world, estimate
        self._parts: list[Record] = []
        self._anchors: list[_Anchor] = []

    def plan(self, pause_cost: float, snapshot_cost: float) -> None:
        """Chooses the loops to watch. The costs are the engine's, for each actor, lock and stream."""
        world, events = self._world, self._estimate.events
        size = len(world.actors) + len(world.locks) + len(world.streams)
        self._costs, self._snapshot_cost = (pause_cost, snapshot_cost), snapshot_cost * size
        for anchor in self._anchors:
            anchor.counter.mark = -1
        self._anchors = []
        spacing, fewest = _THRIFT * (_PAUSE + pause_cost * size), float(_FEWEST_LAPS)
        for laps, actor, counter, unit in sorted(self._estimate.loops, key=lambda loop: loop.laps):
            stride = ceil(spacing * laps / events)
            if actor.due != FINISHED and laps and laps / stride >= fewest:
                between, fewest = events * stride / laps, _SCALE * laps / stride
                shortest = max(2, ceil(_THRIFT * self._snapshot_cost / between))
                self._anchors.append(_Anchor(actor, counter, stride * unit, between, shortest))
                self._anchors[-1].mark()

    def skip(self, stretched: bool, check: int) -> bool:
        """Returns True if it moved the run on at this pause. A run that may be stuck must not pass `check`."""
        if self._world.ended:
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
        anchor.debt = max(0, anchor.debt - anchor.events)
        if anchor.debt:
            return False
        self._parts = self._parts or changing_records(self._world)
        if skipped := anchor.snapshot is not None and self._skip_from(anchor, anchor.snapshot, check):
            anchor.window = max(anchor.shortest, anchor.pauses)
        elif anchor.pauses >= anchor.window:
            anchor.window = max(anchor.shortest, 2 * anchor.window)
        else:
            return False
        self._charge(anchor)
        anchor.snapshot, anchor.pauses = Snapshot(self._parts, self._world.now), 0
        return skipped

    def _charge(self, anchor: _Anchor) -> None:
        scale = _THRIFT * len(self._anchors) * self._costs[1]
        anchor.debt += scale * sum(record.fingerprint_cost() for record in self._parts)

    def _skip_from(self, anchor: _Anchor, snapshot: Snapshot, check: int) -> bool:
        world = self._world
        period = Period(world.now - snapshot.cycle, world.now)
        if not period.cycles:
            return False
        worthwhile = ceil(max(_LEAST_GAIN, 2 * self._snapshot_cost) / (anchor.pauses * anchor.events))
        laps = NEVER
        for place, record in enumerate(self._parts):
            if (laps := min(laps, snapshot.laps(record, period))) < worthwhile:
                self._parts.insert(0, self._parts.pop(place))  # It is the likeliest to differ next time too.
                return False
        owing = [writer for writer in world.outputs.writers.values() if writer.owed]
        if not owing or not all(map(snapshot.used, owing)):
            laps = min(laps, (check - world.now) // period.cycles - 1)
        if laps < worthwhile:
            return False
        if not snapshot.fingerprints_match(world.now):
            self._charge(anchor)
            return False
        snapshot.skip(laps, period)
        world.now += laps * period.cycles
        self.skipped += laps * period.cycles
        return True
