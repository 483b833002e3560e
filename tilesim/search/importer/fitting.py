"""Finds a plan that the mapper accepts and, given a budget, simulates plans to spend it well."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from tilesim.analysis.findings import Findings
from tilesim.frontends.onnx.folder import WORKLOAD
from tilesim.frontends.onnx.layers import Layer
from tilesim.frontends.onnx.plan import Plan, Planner, Splits
from tilesim.frontends.onnx.workload import Workload
from tilesim.frontends.source import Source
from tilesim.machine.model import Machine
from tilesim.search.candidate import Candidate
from tilesim.search.evaluate import evaluate
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, Rejected
from tilesim.spec.document import Table

_DEPTHS = (8, 2, 1)  # the most copies of a buffer, tried in turn
_BY_DEPTH = {"memory", "descriptors", "locks"}  # the faults that fewer copies may cure
_FRAMES = 8  # of a timing run
_ROUNDS = 5  # of planning and simulating
_ALIKE = 1.02  # periods within this ratio are not worth more tiles


@dataclass(frozen=True)
class Fit:
    plan: Plan
    workload: Workload
    findings: Findings
    limit: str = ""  # what sets the period

    @property
    def period(self) -> float:
        """Simulated cycles between frames."""
        assert self.findings.timing and self.findings.timing.period_cycles
        return self.findings.timing.period_cycles

    def busy(self) -> dict[Layer, float]:
        """The cycles that each layer's busiest core works on an image."""
        cycles: dict[str, float] = {}
        assert self.findings.timing
        for name, kernel in self.findings.timing.kernels.items():
            own = (kernel.cycles_per_call or 0) * kernel.calls / (_FRAMES * self.plan.network.batch)
            layer = self.findings.family(name)
            cycles[layer] = max(own, cycles.get(layer, 0))
        return {layer: cycles[layer.name] for layer in self.plan.splits}


@dataclass(frozen=True)
class Fitter:
    planner: Planner
    machine: Machine
    source: str | Table  # of the machine
    write: Callable[[Plan], Workload]
    where: Location

    def fit(self, tiles: int | None, rate: float | None) -> Fit:
        """Raises Refused, with the limit that rules the model out."""
        smallest, cores = self.planner.smallest(), self.machine.columns * self.machine.compute.rows
        allowed = min(tiles or cores, cores)
        self._check_tiles(smallest, allowed, allowed < cores)
        first = self._deepest(smallest)
        if not (tiles or rate):
            return replace(first, limit=self._limit(first))
        goal = float(self.machine.clock) / rate if rate else 0
        fits = [first, *self._faster(first, allowed, goal)]
        fastest = min(fits, key=lambda fit: fit.period)
        if rate and fastest.period > goal:
            raise Refused(self._too_slow(fastest, rate, tiles))
        enough = [fit for fit in fits if fit.period <= (goal or fastest.period * _ALIKE)]
        best = min(enough, key=lambda fit: (fit.plan.tiles, fit.period))
        return replace(best, limit=self._limit(best))

    def _check_tiles(self, splits: Splits, available: int, by_option: bool) -> None:
        needed = sum(split.tiles for split in splits.values())
        if needed > available:
            most = sorted(splits.values(), key=lambda split: -split.tiles)[:3]
            users = ", ".join(f"`{split.layer.name}` {split.tiles}" for split in most if split.tiles > 1)
            limit = "--tiles allows" if by_option else f"`{self.machine.name}` has"
            message = (
                f"the model's {len(splits)} layers need at least {needed:,} compute tiles"
                f"{f' ({users})' if users else ''}, and {limit} {available:,}"
            )
            raise Refused(Diagnostic("tiles", message, self.where, needed, available, "compute tiles"))

    def _faster(self, fit: Fit, tiles: int, goal: float) -> Iterator[Fit]:
        """Each simulation corrects the estimates that the next plan is made from."""
        planner, batch, dma = self.planner, fit.plan.network.batch, self.machine.memory_tile.dma
        fan, aim, tried = dma.mm2s + dma.reaching // 2, goal / batch, [fit.plan.splits]
        for _ in range(_ROUNDS):
            splits = planner.fastest(tiles, aim, fan)
            if splits == fit.plan.splits and splits and fit.period > goal > 0:
                # Each layer alone is fast enough, but together they are not.
                aim = max(map(planner.period, splits.values())) * goal / fit.period / _ALIKE
                splits = planner.fastest(tiles, aim, fan)
            if splits in tried:
                return
            tried.append(splits)
            try:
                yield (fit := self._simulated(planner.plan(splits, _DEPTHS[0])))
            except Refused:
                fan = max(2, fan - 2)  # fewer links on a buffer are easier to place and route
                while fan > 2 and planner.fastest(tiles, aim, fan) == splits:
                    fan -= 1
                tiles = tiles if fan > 2 else (fit.plan.tiles + sum(s.tiles for s in splits.values())) // 2
            if not goal and fit.period <= planner.floor() * batch * _ALIKE:
                return

    def _deepest(self, splits: Splits) -> Fit:
        for depth in _DEPTHS[:-1]:
            try:
                return self._simulated(self.planner.plan(splits, depth))
            except Refused as refusal:
                if _BY_DEPTH.isdisjoint(fault.code for fault in refusal.diagnostics):
                    raise
        return self._simulated(self.planner.plan(splits, _DEPTHS[-1]))

    def _simulated(self, plan: Plan) -> Fit:
        workload = self.write(plan)
        table = document.parse(workload.text, WORKLOAD)
        assert isinstance(table, Table)
        try:
            findings = evaluate(Candidate(self.source, Source(table, workload.arrays), {}, _FRAMES)).findings
            if findings.status != "ok":
                raise Refused(*findings.diagnostics)
        except Rejected as rejection:
            errors = (fault for fault in rejection.diagnostics if fault.severity == "error")
            raise type(rejection)(*(replace(fault, location=self.where) for fault in errors)) from None
        fit = Fit(plan, workload, findings)
        self.planner.learn(plan.splits, fit.busy())
        return fit

    def _limit(self, fit: Fit) -> str:
        slowest = max(fit.plan.splits.values(), key=self.planner.period, default=None)
        if slowest and self.planner.period(slowest) > self.planner.floor():
            return f"the slowest layer is `{slowest.layer.name}`, on {slowest.tiles:,} of the tiles"
        return f"one stream carries all of `{self.planner.longest.name}`, so more tiles would not help"

    def _too_slow(self, best: Fit, rate: float, tiles: int | None) -> Diagnostic:
        reached = float(self.machine.clock) / best.period
        message = (
            f"the fastest design found{f' within --tiles {tiles}' if tiles else ''} makes {reached:,.0f} frames/s "
            f"on {best.plan.tiles} compute tiles, short of {rate:,.0f}: {self._limit(best)}"
        )
        return Diagnostic("import-rate", message, self.where, rate, reached, "frames/s")
