"""This module keeps what `main` has asked of one graph, and works out how many iterations that makes."""

from tilesim.frontends.adf.dataflow import Application, Dataflow
from tilesim.frontends.adf.netlist import Pin, unsupported
from tilesim.frontends.adf.supplies import Stored, Supply, supply_for
from tilesim.frontends.workload.entries import MAX_ITERATIONS
from tilesim.spec.diagnostics import Invalid, Location, invalid


class Runs:
    def __init__(self, flow: Dataflow, application: Application) -> None:
        self.flow = flow
        self.asked: int | None = 0  # iterations; None is for ever
        self.awaited = 0  # iterations that `main` has waited for
        self.location = application.netlist.home  # of the latest `run`
        self.pauses = False  # whether it has gone on providing after a wait
        self._last: int | None = None  # what `run()` repeats
        arrays = application.source.inputs
        self.supplies: dict[Pin, Supply] = {
            pin: supply_for(boundary, arrays) for pin, boundary in flow.boundaries.items()
        }

    def run(self, count: int | None, where: Location) -> None:
        if count is not None:
            if count > 0 and count % self.flow.period:
                what = f"a run that ends within an asynchronous block, which lasts {self.flow.period:,} iterations"
                raise Invalid(unsupported(what, where))
            self._last = count // self.flow.period if count >= 0 else None
        self.asked = None if self._last is None or self.asked is None else self.asked + self._last
        self.location, self.pauses = where, self.pauses or self.awaited > 0
        if (self.asked or 0) > MAX_ITERATIONS:
            raise invalid("limit", f"a graph runs at most {MAX_ITERATIONS:,} iterations", where)

    @property
    def is_running(self) -> bool:
        return self.asked is None or self.asked > self.awaited

    def limit(self, kind: type[Supply] = Supply) -> int | None:
        """Returns the most iterations that `run` and the inputs of that kind allow, or None if none sets a limit."""
        inputs = [s for s in self.supplies.values() if s.boundary.is_input and isinstance(s, kind)]
        return min(
            (n for n in (self.asked, *(each.iterations() for each in inputs)) if n is not None), default=None
        )

    def total(self) -> int:
        """Returns the iterations that are done by the time the graph stops, and at least one."""
        return max(self.awaited, self.limit() or 0, 1)

    def check_files(self, iterations: int) -> None:
        for supply in self.supplies.values():
            if isinstance(supply, Stored) and (most := supply.iterations()) is not None and most < iterations:
                raise supply.too_short(iterations)

    def shortfalls(self, iterations: int) -> list[str]:
        """Says what `main` has yet to provide for so many iterations."""
        reasons = [
            supply.shortfall(iterations)
            for supply in self.supplies.values()
            if supply.is_live and (most := supply.iterations()) is not None and most < iterations
        ]
        if self.asked is not None and self.asked < iterations:
            reasons.insert(0, f"that takes {iterations:,} iterations, and `run` has asked for {self.asked:,}")
        return reasons
