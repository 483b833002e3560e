"""The importer finds the smallest plan that fits. Given a budget, it hands that to the search of `tune`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from tilesim.analysis.findings import Findings
from tilesim.frontends.onnx.folder import WORKLOAD
from tilesim.frontends.onnx.layers import Layer
from tilesim.frontends.onnx.plan import Plan, Planner, Splits
from tilesim.frontends.onnx.workload import Workload
from tilesim.frontends.source import Source
from tilesim.machine.model import Machine
from tilesim.search.candidate import Candidate, build
from tilesim.search.evaluate import evaluate
from tilesim.search.rewrites.draft import Draft
from tilesim.search.rewrites.writing import write
from tilesim.search.sweep.running import launcher
from tilesim.search.tune.planner import Planner as RewritePlanner
from tilesim.search.tune.search import ITERATIONS
from tilesim.search.tune.start import Start
from tilesim.search.tune.tuning import Request, tune
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, Refused, Rejected
from tilesim.spec.document import Table
from tilesim.spec.frozen import frozen

_DEPTHS = (8, 2, 1)  # the most copies of a buffer, tried in turn
_BY_DEPTH = {"memory", "descriptors", "locks"}  # the faults that fewer copies may cure
_HEADER = """\
{title}, on {tiles} compute tiles.
Edit it freely: `tilesim import` doesn't replace a file that has changed.

Between layers, an image waits in buffers as [row, col, channel], its channels padded to whole words. \
A buffer's `depth` is the frames that it can hold."""


@frozen
class Fit:
    plan: Plan
    workload: Workload
    findings: Findings

    @property
    def period(self) -> float:
        """The simulation took so many cycles between frames."""
        assert self.findings.timing and self.findings.timing.period_cycles
        return self.findings.timing.period_cycles

    def cores(self, layer: Layer) -> list[float]:
        """Lists the cycles that each of a layer's kernels works on an image."""
        timing, images = self.findings.timing, (self.findings.iterations or 1) * self.plan.network.batch
        assert timing
        kernels = (
            kernel for name, kernel in timing.kernels.items() if self.findings.family(name) == layer.name
        )
        return [(kernel.cycles_per_call or 0) * kernel.calls / images for kernel in kernels]


@frozen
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
            return first
        fit = self._with_filters_shared(first, allowed, float(self.machine.clock) / rate if rate else 0)
        request = Request(allowed, rate=rate, frames=1)  # an iteration stays one frame of the model
        with self._about_the_model():
            tuned = tune(
                self._candidate(fit.workload), request, launcher(None, None), partial(self._final, fit)
            )
        if tuned.winner.plan is None:
            return fit
        return Fit(fit.plan, self._written(fit, tuned.winner.draft), tuned.proof.findings)

    def _with_filters_shared(self, fit: Fit, tiles: int, goal: float) -> Fit:
        """The search shares out a layer's calls. Where there are too few, as in a dense layer, its filters are cut."""
        while True:
            candidate, verdict = self._candidate(fit.workload), fit.findings.verdict
            planner = RewritePlanner(
                Start.of(candidate, build(candidate), verdict.bounds if verdict else []), tiles
            )
            slowest = planner.too_few_calls(goal)
            splits = self.planner.finer(fit.plan.splits, slowest) if slowest else None
            if not splits or sum(split.tiles for split in splits.values()) > tiles:
                return fit
            try:
                fit = self._deepest(splits)
            except Refused:
                return fit

    def _candidate(self, workload: Workload) -> Candidate:
        return Candidate(self.source, Source(document.parse_table(workload.text, WORKLOAD), workload.arrays))

    def _final(self, fit: Fit, draft: Draft) -> Candidate:
        return self._candidate(self._written(fit, draft))

    def _written(self, fit: Fit, draft: Draft) -> Workload:
        """Each layer keeps the comment that says what it is in the model."""
        families = {
            name: replace(
                family, remark="; ".join(filter(None, [fit.workload.comments.get(name), family.remark]))
            )
            for name, family in draft.families.items()
        }
        tiles = len({kernel.at or kernel for kernel in draft.nodes("kernels")})
        header = _HEADER.format(title=fit.workload.title, tiles=tiles)
        return replace(fit.workload, text=write(replace(draft, families=families), header))

    @contextmanager
    def _about_the_model(self) -> Iterator[None]:
        """A fault's line is in a draft that the user never sees, so the model takes the blame."""
        try:
            yield
        except Rejected as rejection:
            errors = (
                replace(fault, location=self.where)
                for fault in rejection.diagnostics
                if fault.severity == "error"
            )
            faults = (
                replace(fault, code="import-rate") if fault.code == "tune-rate" else fault for fault in errors
            )
            raise (Invalid if isinstance(rejection, Invalid) else Refused)(*faults) from None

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
        with self._about_the_model():
            findings = evaluate(replace(self._candidate(workload), iterations=ITERATIONS)).findings
            if findings.status != "ok":
                raise Refused(*findings.diagnostics)
        return Fit(plan, workload, findings)
