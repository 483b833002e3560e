"""The critical path runs from the end of an iteration back through whoever ended each wait."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cache
from math import ceil
from typing import NamedTuple

from tilesim.analysis.bounds import UNSETTLED, Bound, Family, peers
from tilesim.analysis.recording import ACTIVITY, END, Recording
from tilesim.analysis.timing import period_of
from tilesim.analysis.topology import Subject, Topology
from tilesim.design.ops import Acquire, LockOp, Move, Transfer
from tilesim.sim.run import Run
from tilesim.sim.trace import Activity
from tilesim.spec.frozen import frozen

_WORK = {"kernel": "compute", "dram": "dram"}


class Step(NamedTuple):
    """A step is the cycles that the path spends at one actor."""

    actor: str
    start: int
    end: int
    subject: Subject
    cause: str  # compute, banks, locks, hand-over, transfer, dram or latency
    full: str | None = None  # the buffer that had no room, if that is what the actor waited for


@frozen
class Blame:
    name: str
    kind: str
    cycles: float
    share: float
    causes: dict[str, float]


@frozen
class Paths:
    """Each list is in the order in which the path first meets its names."""

    first_frame: list[Blame]  # of the latency
    steady: list[Blame]  # of the period; empty if the run has none
    tied: list[Subject]  # what has the most of that blame, and all that would keep the period without it
    full: list[str]  # the buffers and kernels' ports at which the steady path waits for room
    drift: float  # of the period: what left the path in the run's second half, or what a bound exceeds it by

    @property
    def settled(self) -> bool:
        return self.drift <= UNSETTLED

    @property
    def bottleneck(self) -> list[str]:
        return list(dict.fromkeys(subject.name for subject in self.tied))


class _Tally(NamedTuple):
    cycles: dict[tuple[Subject, str], float]  # by cause
    full: Counter[str]


class PathFinder:
    def __init__(self, run: Run, recording: Recording, topology: Topology) -> None:
        self._run, self._recording, self._topology, self._design = run, recording, topology, run.design
        self._movers = {name: topology.mover(name) for name in run.design.actors}
        self._ports = {name: port for name in run.design.actors if (port := topology.slow_port(name))}
        burst = run.design.dram.burst // run.design.word if run.design.dram else 0
        self._read_gaps = {name: ceil(burst * topology.read_gap(name)) for name in run.design.actors}
        self._actors, self._meaning = list(run.design.actors), cache(self._interpret)

    def paths(self, bounds: list[Bound], rivals: Sequence[Subject] = ()) -> Paths:
        """The period is the distance between two iterations' ends, so its blame is the difference of their paths.

        That cancels the filling and the draining of the pipeline, which both paths go through.
        `rivals` are known to be tied with the bottleneck, though their bounds don't show it.
        """
        run, period = self._run, period_of(self._run)
        first = self._tally(0, run.first_input).cycles if 0 in run.ends else {}
        first_frame = _blames(first, sum(first.values()))
        count = self._design.iterations
        if not period or count == 1:
            return Paths(first_frame, [], [], [], 0)
        early, late = self._tally(count // 2 - 1), self._tally(count - 1)
        gained = {
            key: late.cycles.get(key, 0) - early.cycles.get(key, 0) for key in late.cycles | early.cycles
        }
        by_family: dict[str, float] = defaultdict(float)
        for (subject, _), cycles in gained.items():
            by_family[self._design.family(subject.name)] += cycles
        lost = -sum(cycles for cycles in by_family.values() if cycles < 0)
        drift = max([lost / sum(gained.values()), *(bound.cycles / period - 1 for bound in bounds)])
        steady = _blames(gained, period)
        tied = list(dict.fromkeys([*_tied(steady, bounds, period, self._design.family), *rivals]))
        full = [owner for owner, _ in (late.full - early.full).most_common()]
        return Paths(
            first_frame,
            _shared(steady, {each: self._weight(each) for each in tied}, period),
            tied,
            full,
            drift,
        )

    def steps(self, iteration: int) -> Iterator[Step]:
        """Yields the path from the end of the first, the middle or the last iteration back to reset."""
        cycle = self._run.ends[iteration]
        actor, sent = self._last_writer(cycle)
        if sent < cycle:
            yield Step(actor, sent, cycle, self._movers[actor], "latency")
        cycle, seen, find = sent, set[str](), self._recording.row_before
        while cycle > 0:
            if (row := find(actor, cycle)) is None:
                start = self._recording.finished(actor)
                yield Step(actor, start, cycle, self._movers[actor], "latency")
            else:
                end, start, busy, dram, activity, other, since, _ = row
                wait, work, stalls = self._meaning(actor, activity, dram > self._read_gaps[actor])
                if other >= 0 and end == cycle >= since and actor not in seen:
                    seen.add(actor)  # Waits that end each other within a cycle must not go round for ever.
                    if since < cycle:
                        yield Step(actor, since, cycle, *wait)
                    actor, start = self._actors[other], since
                else:
                    stalled = min(start + busy, cycle) if stalls else cycle
                    if stalled < cycle:
                        yield Step(actor, stalled, cycle, work[0], "banks")
                    yield Step(actor, start, stalled, *work)
            if start < cycle:
                cycle = start
                seen.clear()

    def _interpret(
        self, actor: str, number: int, for_dram: bool
    ) -> tuple[tuple[Subject, str, str | None], tuple[Subject, str], bool]:
        """Returns what an activity means as a wait and as work, and whether it ends in bank stalls."""
        activity = self._recording.activity(actor, number)
        return (
            self._wait(actor, activity, for_dram),
            self._work(actor, activity, for_dram),
            activity.reason == "memory",
        )

    def _weight(self, subject: Subject) -> float:
        """A kernel on a shared core is only part of one resource."""
        accounts = next((each for each in self._run.accounts.values() if subject.name in each), {})
        busy = {name: account.cycles.get("busy", 0) + 1 for name, account in accounts.items()}
        return busy[subject.name] / sum(busy.values()) if busy else 1

    def _last_writer(self, end: int) -> tuple[str, int]:
        """Returns the actor whose last word ended an iteration, and the cycle in which it let go of it."""
        writers = [
            (name, end - self._design.actors[name].timing.drain)
            for array in self._design.outputs
            for name in array.shares
        ]
        for name, cycle in writers:
            row = self._recording.row_before(name, cycle)
            if (
                row
                and row[END] == cycle
                and isinstance(self._recording.activity(name, row[ACTIVITY]).line, Transfer)
            ):
                return name, cycle
        return writers[0][0], end

    def _wait(self, actor: str, activity: Activity, for_dram: bool) -> tuple[Subject, str, str | None]:
        """Returns the subject, the cause and the full buffer for a wait that another actor ended."""
        if not isinstance(activity.line, Acquire):
            subject, cause = self._work(actor, activity, for_dram)
            return subject, cause, None
        lock = self._design.locks[activity.line.lock]
        subject = (
            self._movers[actor]
            if lock.kind == "arbiter"
            else self._topology.node(self._design.node(lock.owner))
        )
        return subject, "hand-over", lock.owner if lock.kind == "free" else None

    def _work(self, actor: str, activity: Activity, for_dram: bool) -> tuple[Subject, str]:
        """Returns the subject and the cause for an actor's own time."""
        row = self._design.actors[actor]
        if for_dram:  # DRAM was serving someone all the while.
            return Subject(row.owner, "dram"), "dram"
        if isinstance(activity.line, Transfer | Move):
            ports = (self._ports[pacer] for pacer in activity.pacers if pacer in self._ports)
            return next(ports, self._topology.link(activity.line.stream)), "transfer"
        if row.kind != "core":
            return self._topology.node(row.owner) if row.kind == "port" else self._movers[actor], "latency"
        return Subject(activity.account, "kernel"), "locks" if isinstance(
            activity.line, LockOp
        ) else "compute"

    def _tally(self, iteration: int, since: int = 0) -> _Tally:
        cycles: dict[tuple[Subject, str], float] = {}
        full: Counter[str] = Counter()
        for step in self.steps(iteration):
            if step.end <= since:
                break
            key = step.subject, step.cause
            cycles[key] = cycles.pop(key, 0) + step.end - max(step.start, since)  # the earliest ends up last
            if step.full:
                full[step.full] += 1
        return _Tally(dict(reversed(cycles.items())), full)


def _blames(cycles: dict[tuple[Subject, str], float], whole: float) -> list[Blame]:
    """Shares out `whole`. What lost cycles between two paths had a tied one take its place, and gets none."""
    total = sum(count for count in cycles.values() if count > 0)
    causes: dict[Subject, dict[str, float]] = {}
    for (subject, cause), count in cycles.items():
        if count > 0:
            causes.setdefault(subject, {})[cause] = count * whole / total
    return [Blame(*subject, sum(c.values()), sum(c.values()) / whole, c) for subject, c in causes.items()]


def _tied(blames: list[Blame], bounds: list[Bound], period: float, family: Family) -> list[Subject]:
    """Lists all that fill the period, in the Design's order; then what has the most blame, with its peers."""
    top = max(blames, key=lambda blame: blame.cycles)
    own = [each for each in bounds if not each.joint]
    group = [each for each in own if each.fills(period)]
    if bound := next((each for each in own if (each.name, each.kind) == (top.name, top.kind)), None):
        group += peers(bound, own, period, family)
    return [Subject(each.name, each.kind) for each in group] + [Subject(top.name, top.kind)]


def _shared(blames: list[Blame], weights: dict[Subject, float], period: float) -> list[Blame]:
    """The path goes through only one of a tied group, and which is chance. So they share its blame."""
    pooled = {Subject(b.name, b.kind): b for b in blames if Subject(b.name, b.kind) in weights}
    top = max(pooled.values(), key=lambda blame: blame.cycles)
    unit = sum(blame.cycles for blame in pooled.values()) / sum(weights.values())

    def share(subject: Subject) -> Blame:
        cycles = unit * weights[subject]
        like = pooled.get(subject) or (top if subject.kind == top.kind else None)
        causes = (
            {cause: count * cycles / like.cycles for cause, count in like.causes.items()}
            if like
            else {_WORK.get(subject.kind, "transfer"): cycles}
        )
        return Blame(*subject, cycles, cycles / period, causes)

    others = [blame for blame in blames if blame is top or (blame.name, blame.kind) not in pooled]
    return [new for old in others for new in (map(share, weights) if old is top else [old])]
