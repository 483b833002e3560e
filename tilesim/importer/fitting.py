"""Finds a plan that the mapper accepts and, given a budget, simulates plans to spend it well."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from tilesim import api
from tilesim.graph.names import family
from tilesim.importer.folder import WORKLOAD, drafted
from tilesim.importer.layers import Layer
from tilesim.importer.plan import Plan, Planner, Splits
from tilesim.importer.workload import Workload
from tilesim.machine.model import Machine
from tilesim.pipeline import Source
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, Refused

_DEPTHS = (8, 2, 1)  # the most copies of a buffer, tried in turn
_BY_DEPTH = {"memory", "descriptors", "locks"}  # the faults that fewer copies may cure
_FRAMES = 8  # of a timing run
_ROUNDS = 4  # of planning and simulating
_MARGIN = 0.98  # on the period that is aimed for, once an estimate has proved too hopeful


@dataclass(frozen=True)
class Fit:
    plan: Plan
    workload: Workload
    result: api.Result

    @property
    def period(self) -> float:
        """Simulated cycles between frames."""
        return float(self.result.report["period_cycles"])

    def busy(self) -> dict[Layer, float]:
        """The cycles that each layer's busiest core works on an image."""
        cycles: dict[str, float] = {}
        for name, kernel in self.result.report["kernels"].items():
            own = kernel["cycles_per_call"] * kernel["calls"] / (_FRAMES * self.plan.network.batch)
            cycles[family(name)] = max(own, cycles.get(family(name), 0))
        return {layer: cycles[layer.name] for layer in self.plan.splits}


@dataclass(frozen=True)
class Fitter:
    planner: Planner
    machine: Machine
    source: Source  # of the machine
    write: Callable[[Plan], Workload]
    where: Location

    def fit(self, tiles: int | None, rate: float | None) -> Fit:
        """Raises Refused, with the limit that rules the model out."""
        smallest, cores = self.planner.smallest(), self.machine.columns * self.machine.compute.rows
        self._check_tiles(smallest, min(tiles or cores, cores), tiles is not None and tiles < cores)
        best = self._first_to_fit([smallest], _DEPTHS)
        if not (tiles or rate):
            return best
        goal = float(self.machine.clock) / rate if rate else 0
        best = self._improved(best, min(tiles or cores, cores), goal)
        if rate and best.period > goal:
            raise Refused(self._too_slow(best, rate, tiles))
        return best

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

    def _improved(self, best: Fit, tiles: int, goal: float) -> Fit:
        latest, aim, tried = best, goal / best.plan.network.batch, [best.plan.splits]
        for _ in range(_ROUNDS):
            if best.period <= goal:
                break
            self.planner.learn(latest.plan.splits, latest.busy())
            try:
                latest = self._first_to_fit(self._untried(tiles, aim, tried), _DEPTHS[:1])
            except Refused:
                break
            best = min(best, latest, key=lambda fit: (fit.period, fit.plan.tiles))
            estimate = max(map(self.planner.period, latest.plan.splits.values()))
            aim = min(aim, estimate * goal / latest.period * _MARGIN)
        return best

    def _untried(self, tiles: int, aim: float, tried: list[Splits]) -> Iterator[Splits]:
        """The best plan first, and then those with fewer links on a buffer, which are easier to route."""
        dma = self.machine.memory_tile.dma
        for fan in range(dma.mm2s + dma.reaching // 2, 1, -2):
            splits = self.planner.fastest(tiles, aim, fan)
            if splits not in tried:
                tried.append(splits)
                yield splits

    def _first_to_fit(self, candidates: Iterable[Splits], depths: tuple[int, ...]) -> Fit:
        faults: tuple[Diagnostic, ...] = ()
        for plan in (self.planner.plan(splits, deepest) for splits in candidates for deepest in depths):
            workload = self.write(plan)
            with drafted(workload.files) as folder:
                result = api.run(self.source, folder / WORKLOAD, iterations=_FRAMES, timing_only=True)
            if result.status == "ok":
                return Fit(plan, workload, result)
            errors = [fault for fault in result._findings.diagnostics if fault.severity == "error"]
            faults = tuple(replace(fault, location=self.where) for fault in errors)
            if result.status == "invalid":
                raise Invalid(*faults)
            if len(depths) > 1 and _BY_DEPTH.isdisjoint(fault.code for fault in faults):
                break
        raise Refused(*faults)

    def _too_slow(self, best: Fit, rate: float, tiles: int | None) -> Diagnostic:
        reached = float(self.machine.clock) / best.period
        self.planner.learn(best.plan.splits, best.busy())
        slowest = max(best.plan.splits.values(), key=self.planner.period, default=None)
        limit = "one stream carries a whole frame"
        if slowest and self.planner.period(slowest) > self.planner.floor():
            reason = f"within --tiles {tiles}" if tiles else "within the channels of its buffers"
            limit = f"`{slowest.layer.name}`, on {slowest.tiles} of them, can't be split further {reason}"
        message = (
            f"the fastest design found makes {reached:,.0f} frames/s on {best.plan.tiles} compute tiles, "
            f"short of {rate:,.0f}: {limit}"
        )
        return Diagnostic("import-rate", message, self.where, rate, reached, "frames/s")
