"""`tilesim.sweep` is defined here, with what it returns."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from tilesim.analysis.findings import Findings
from tilesim.api.result import Result
from tilesim.formats.files import replacing
from tilesim.frontends.source import Options
from tilesim.native.cache import folder as cache_folder
from tilesim.search.candidate import Candidate, Settings
from tilesim.search.evaluate import asked_values
from tilesim.search.sweep import running, tables
from tilesim.search.sweep.plan import make_plan
from tilesim.search.sweep.plot import KINDS, write_plot
from tilesim.search.sweep.ranking import read_goal
from tilesim.search.sweep.running import Progress
from tilesim.search.sweep.store import Store
from tilesim.search.sweep.tables import Survey
from tilesim.spec.diagnostics import Faults, Rejected, invalid, listing
from tilesim.spec.document import Document


class Sweep(Result):
    """A Sweep holds what a sweep found. Its `status` is `ok` even when points fail. Printing it gives the table."""

    def __init__(self, findings: Findings, survey: Survey | None = None) -> None:
        found = tables.as_data(survey) if survey else {"goal": None, "best": None, "points": []}
        super().__init__(findings, extra=found)
        self._survey = survey

    @property
    def points(self) -> list[dict[str, Any]]:
        """Lists each point's `values`, `status`, figures and `reason`, in the order of the grid."""
        return list(self.report["points"])

    @property
    def best(self) -> dict[str, Any] | None:
        """Returns the point with the fewest tiles that reaches `rate`, if any does."""
        return self.report["best"] and dict(self.report["best"])

    def _summary(self, everything: bool = False) -> str:
        return tables.as_text(self._survey, everything) if self._survey else super()._summary(everything)

    def __repr__(self) -> str:
        return f"<tilesim.Sweep {self.status}, {len(self.points):,} points>"


def sweep(
    machine: Document,
    workload: Document,
    vary: Mapping[str, object],
    *,
    set: Settings | None = None,
    iterations: int | None = None,
    timing_only: bool = False,
    engine: str = "auto",
    values: bool = False,
    rate: str | float | None = None,
    samples: str | int | None = None,
    csv: str | PathLike[str] | None = None,
    plot: str | PathLike[str] | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    store: str | PathLike[str] | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """Runs every combination of the values in `vary`. The other arguments are those of `tilesim sweep`.

    `vary` maps a name to an iterable of values, or to text such as `"1,2,4"` or `"1..8"`. `progress` is
    called with the points that are done and their total. Bad input doesn't raise: it gives the status `invalid`.
    """
    try:
        candidate = Candidate.of(machine, workload, set, iterations, options)
        plan = make_plan(candidate, vary, asked_values(timing_only, values), engine)
        goal = read_goal(rate, samples, plan.scope({}))
        launch = running.launcher(jobs, scheduler)
        if plot is not None and Path(plot).suffix.lower() not in KINDS:
            raise invalid("option", f"the name of a --plot ends in one of {listing(KINDS)}")
        kept = Store(cache_folder() / "sweeps" if store is None else Path(store))
        points = running.run_points(plan, launch, timeout, kept, fresh, progress or (lambda *_: None))
        plan.check_not_all_broken([point.outcome for point in points])
        survey = Survey([running.rated(point, plan, goal) for point in points], goal)
    except Rejected as rejection:
        return Sweep(Findings(rejection.status, rejection.diagnostics))
    faults = Faults()
    for remark in filter(None, [kept.failure, running.changed_midway(points), running.too_short(points)]):
        faults.add(remark)
    names = "machine" if isinstance(machine, Mapping) else Path(machine).stem, candidate.source.path.stem
    if csv is not None:
        with faults.gathering(), replacing(running.not_an_input(Path(csv), points)) as file:
            file.write(tables.as_csv(survey).encode(errors="backslashreplace"))
    if plot is not None:
        with faults.gathering():
            write_plot(Path(plot), survey, " on ".join(reversed(names)))
    return Sweep(Findings("invalid" if faults.failed else "ok", tuple(faults.diagnostics), *names), survey)
