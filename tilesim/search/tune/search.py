"""The search simulates each plan that its bound can't rule out, the cheap ones first."""

import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, islice, zip_longest
from math import inf
from pathlib import Path
from typing import NamedTuple

from tilesim.search.evaluate import Progress
from tilesim.search.rewrites.draft import Draft
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.rewrites.writing import write
from tilesim.search.sweep.local import Runner
from tilesim.search.sweep.point import Job, Outcome
from tilesim.search.tune.planner import MAX_SHARERS, Planner
from tilesim.search.tune.plans import Limit, Plan, Room
from tilesim.search.tune.start import Start
from tilesim.sim.engine import AUTO
from tilesim.spec.frozen import frozen

ITERATIONS = 8  # of a timing run
ALIKE = 1.02  # a period within this ratio of another is not worth more tiles

_ROUNDING = 1 + 1e-6
_STRIDE = 2  # on the way to the fastest plans, the search simulates one for each such gain
_WORTH_SHARING = 0.9  # sharing must save this much of the cores, as it pins them
_TRIES = 6  # plans that reach a rate, in case the smallest don't fit


class Limits(NamedTuple):
    cores: int
    ports: float = inf
    period: float | None = None  # the cycles of a frame at the rate that is wanted
    seconds: float = inf
    frames: int = 1  # of the original's iterations, in one of the result's


@frozen(eq=False)
class Trial:
    """A design was simulated. If it didn't run clean, `reason` says why."""

    plan: Plan | None  # None for the user's own design
    draft: Draft
    period: float = inf  # of a frame
    cores: int = 0
    memory_tiles: int = 0
    latency: int | None = None
    reason: str | None = None
    code: str | None = None  # of the error, if the design was written

    @property
    def ports(self) -> int:
        return sum(map(self.draft.streams, self.draft.nodes("inputs", "outputs")))


@dataclass
class Search:
    """Its results stand if it is interrupted."""

    start: Start
    limits: Limits
    trials: list[Trial]  # the first is the user's own design
    progress: Progress | None = None
    bound: Limit = field(init=False)  # on a frame, for any plan within the limits
    fewest: int | None = None  # no plan reaches the rate on fewer cores, but by sharing them
    lacks_calls: bool = False  # whether more frames in an iteration would lower the bound
    ruled_out: int = 0
    timed_out: bool = False
    interrupted: bool = False

    def __post_init__(self) -> None:
        self._began = time.monotonic()
        self._tried: set[Plan] = set()
        self._texts: dict[str, Trial | None] = {write(self.start.draft): self.trials[0]}  # None while it runs
        self._planners: dict[int, Planner] = {}
        self.bound = Limit(0, "no faster design was found")

    def ranked(self) -> list[Trial]:
        """Returns the designs that are within the limits, the best first."""
        limits = self.limits
        fitting = [
            t for t in self.trials if not t.reason and t.cores <= limits.cores and t.ports <= limits.ports
        ]
        enough = (limits.period or ALIKE * min((trial.period for trial in fitting), default=0)) * _ROUNDING
        return sorted(
            fitting, key=lambda t: (max(t.period, enough), t.cores, t.ports, t.plan is not None, t.period)
        )

    def reaches_rate(self, trial: Trial) -> bool:
        return trial.period <= (self.limits.period or inf) * _ROUNDING

    def discard(self, trial: Trial, reason: str) -> None:
        self.trials = [replace(each, reason=reason) if each is trial else each for each in self.trials]

    def obstacle(self, trial: Trial) -> str:
        """Says what keeps a design from being faster."""
        faster = (t for t in self.trials if t.reason and t.plan and t.plan.period * ALIKE < trial.period)
        if nearest := max(faster, key=lambda t: t.plan.period if t.plan else 0, default=None):
            return f"a faster design was tried, but {re.split('; |: `', nearest.reason or '')[0]}"
        if self.interrupted or self.timed_out:
            return "the search was interrupted" if self.interrupted else "the time ran out"
        return self.bound.reason

    def run(self, runner: Runner) -> None:
        plans = self._plans()
        self._attempt(lambda: self._in_order(plans), runner)
        self.ruled_out += sum(plan not in self._tried and not self._can_win(plan) for plan in plans)
        for most in 2, 4, MAX_SHARERS:
            if not self._share(most, runner):
                break

    def _in_order(self, plans: Sequence[Plan]) -> list[Plan]:
        """Puts first the plans from which there is most to learn. A large design is slow to map, and to refuse."""
        if self.limits.period:
            fast = [plan for plan in plans if plan.period <= self.limits.period * _ROUNDING]
            return sorted(fast, key=lambda plan: plan.cores) or list(plans[-1:])
        best = min((trial.period for trial in self.ranked()), default=inf)
        refused = max(
            (t.plan.period for t in self.trials if t.reason and t.plan and t.plan.period < best), default=0
        )
        untried = [plan for plan in plans if plan not in self._tried and self._can_win(plan)]
        nearer = [plan for plan in untried if plan.period > refused]
        first = (
            [*nearer[len(nearer) // 2 :][:1], *reversed(nearer)]
            if refused
            else [*_strides(nearer, best), *reversed(nearer)]
        )
        return [*first, *untried]

    def _plans(self) -> list[Plan]:
        """Lists the plans, the slowest first. More frames go into an iteration only while that helps."""
        plans, frames, misses = self._ladder(self.start), 1, 0
        while frames < self.limits.frames and misses < 2:
            fastest, frames = plans[-1].period if plans else inf, min(2 * frames, self.limits.frames)
            if fastest <= (self.limits.period or 0) * _ROUNDING:
                break
            try:
                faster = [p for p in self._ladder(self.start.batched(frames)) if p.period * ALIKE < fastest]
            except Inapplicable:
                break
            plans, misses = plans + faster, 0 if faster else misses + 1
        return plans

    def _ladder(self, start: Start) -> list[Plan]:
        planner = self._planners[start.draft.frames] = Planner(start, self.limits.cores, self.limits.ports)
        if self.limits.period and (
            plans := list(islice(planner.ladder(self.limits.period * _ROUNDING), _TRIES))
        ):
            self.fewest = min(self.fewest or plans[0].cores, plans[0].cores)
            return plans
        plans = _thinned(list(self._in_time(planner.ladder())))
        if self.timed_out:  # the plans have not come to their end, so they bound nothing
            self.bound = Limit(0, "the time ran out")
        elif plans and (not self.bound.cycles or plans[-1].period < self.bound.cycles):
            self.lacks_calls = planner.lacks_calls
            self.bound = Limit(plans[-1].period, planner.stop)
        return plans

    def _in_time(self, plans: Iterable[Plan]) -> Iterator[Plan]:
        """Planning may take half of the time, so that the rest is left for simulation."""
        for plan in plans:
            yield plan
            if self._elapsed() > 1 / 2:
                self.timed_out = True
                return

    def _elapsed(self) -> float:
        share = (time.monotonic() - self._began) / self.limits.seconds
        if self.progress:
            self.progress(min(1, share))
        return share

    def _can_win(self, plan: Plan, draft: Draft | None = None) -> bool:
        period = plan.least_period(draft) if draft else plan.period
        if not (best := next(iter(self.ranked()), None)):
            return True
        if self.limits.period and self.reaches_rate(best):
            return plan.cores < best.cores and period <= self.limits.period * _ROUNDING
        return period * ALIKE < best.period or (period <= best.period * ALIKE and plan.cores < best.cores)

    def _attempt(self, plans: Callable[[], Sequence[Plan]], runner: Runner) -> None:
        """Simulates the plans in turn, as many at once as the runner takes. A plan's variants follow it."""
        variants: list[Plan] = []
        while batch := list(islice(self._drafts(variants, plans()), runner.width)):
            if (left := (1 - self._elapsed()) * self.limits.seconds) <= 0:
                self.timed_out = True
                return
            jobs = {n: self._job(text) for n, (_, _, text) in enumerate(batch)}
            outcomes: dict[int, Trial] = {}
            for n, outcome in runner.run(jobs, left if left < inf else None):
                if self._elapsed() < 1 or outcome.status != "error":  # one that was cut short shows nothing
                    plan, draft, text = batch[n]
                    self._texts[text] = outcomes[n] = _trial(plan, draft, outcome)
                    self.trials.append(outcomes[n])
            variants += [variant for n in sorted(outcomes) for variant in self._variants(outcomes[n])]
            self.timed_out |= self._elapsed() >= 1

    def _drafts(self, variants: list[Plan], plans: Sequence[Plan]) -> Iterator[tuple[Plan, Draft, str]]:
        """Gives the plans that are new, and that could win. The variants come first."""
        while plan := next(
            (each for each in chain(variants, plans) if each not in self._tried and self._can_win(each)), None
        ):
            self._tried.add(plan)
            try:
                draft = plan.draft()
                if (ports := Trial(plan, draft).ports) > self.limits.ports:
                    raise Inapplicable(f"it would take {ports:,} ports")
            except Inapplicable as reason:
                self.trials.append(trial := Trial(plan, plan.start.draft, reason=str(reason)))
                variants += self._variants(trial)
                continue
            if not self._can_win(plan, draft):
                self.ruled_out += 1
            elif (text := write(draft)) not in self._texts:
                self._texts[text] = None
                yield plan, draft, text
            elif same := self._texts[text]:
                variants += self._variants(replace(same, plan=plan))

    def _job(self, text: str) -> Job:
        candidate = replace(self.start.rewritten(text), iterations=ITERATIONS)
        return Job(str(Path.cwd()), candidate, values=False, engine=AUTO, diagnoses=False)

    def _variants(self, trial: Trial) -> list[Plan]:
        """A design that waits may need more room. One that doesn't fit may with less, or with other buffers."""
        plan, machine = trial.plan, self.start.draft.machine
        dma = machine.memory_tile.dma
        assert plan
        waits = not (trial.reason or plan.shares) and trial.period > plan.least_period(trial.draft) * ALIKE**2
        if waits or trial.code == "deadlock":
            rooms = (replace(plan, room=room) for room in Room if room > max(plan.room, Room.NEEDED))
            return list(islice((each for each in rooms if write(each.draft()) not in self._texts), 1))
        if not trial.reason or plan.room != Room.NEEDED:
            return []
        if trial.code == "memory":
            return [replace(plan, room=Room.AS_WRITTEN)]
        if plan.fan != min(dma.mm2s, dma.s2mm):
            return []
        # Routes run short where more kernels write to a buffer than its column has streams. Otherwise DMA
        # channels do, and a buffer that borrows some of its neighbours' needs fewer others round it.
        fan = machine.compute.switch.south if trial.code == "route" else plan.fan + dma.reaching // 2
        return [replace(plan, fan=fan)] if fan != plan.fan else []

    def _share(self, most: int, runner: Runner) -> bool:
        """Tries the best design with its idle kernels together. Says whether more to a core may yet work."""
        if not (best := next(iter(self.ranked()), None)):
            return False
        period = max(best.period, self.limits.period or 0)
        planner = self._planners[best.draft.frames]
        if not (plan := best.plan or planner.plan(period * ALIKE)):
            return False
        if (packed := planner.packed(plan, period, most)).cores > _WORTH_SHARING * best.cores:
            return True
        self._attempt(lambda: [packed], runner)
        return self.ranked()[0] is not best


def _thinned(plans: Sequence[Plan]) -> list[Plan]:
    """Of the plans that differ only in their streams, a few will do."""
    kept: list[Plan] = []
    for plan, following in zip_longest(plans, plans[1:]):
        alike = following and following.choices == plan.choices and following.shares == plan.shares
        if not (alike and kept and plan.period * _STRIDE > kept[-1].period):
            kept.append(plan)
    return kept


def _strides(plans: Sequence[Plan], period: float) -> Iterator[Plan]:
    for plan in plans:
        if plan.period * _STRIDE <= period:
            yield plan
            period = plan.period


def _trial(plan: Plan, draft: Draft, outcome: Outcome) -> Trial:
    if outcome.status != "ok":
        error = outcome.errors[0]
        return Trial(plan, draft, reason=error["message"].splitlines()[0], code=error["code"])
    figures = outcome.figures
    assert outcome.pace
    period = outcome.pace / draft.frames
    return Trial(
        plan, draft, period, figures["compute_tiles"], figures["memory_tiles"], figures["latency_cycles"]
    )
