"""The function behind `tilesim.sweep`, and what it returns."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from threading import TIMEOUT_MAX
from typing import Any

from tilesim.analysis.findings import Findings
from tilesim.api import Result
from tilesim.formats.files import replacing
from tilesim.kernel.vector.cache import folder as cache_folder
from tilesim.pipeline import Settings, Source
from tilesim.report.text import diagnostics_text
from tilesim.search.sweep import tables
from tilesim.search.sweep.cluster import on_cluster
from tilesim.search.sweep.plan import Plan, make_plan
from tilesim.search.sweep.plot import KINDS, write_plot
from tilesim.search.sweep.point import Job
from tilesim.search.sweep.processes import Finished, cores, on_this_computer
from tilesim.search.sweep.ranking import Goal, Point, read_goal
from tilesim.search.sweep.sources import Disk
from tilesim.search.sweep.store import Store
from tilesim.search.sweep.tables import Survey
from tilesim.spec.diagnostics import Diagnostic, Faults, Rejected, invalid, listing

Progress = Callable[[int, int], None]


class Sweep(Result):
    """What a sweep found. Its `status` is `ok` even when points fail. Printing it gives the table."""

    def __init__(self, findings: Findings, survey: Survey | None = None) -> None:
        super().__init__(findings)
        self._survey = survey

    @cached_property
    def report(self) -> dict[str, Any]:
        """The JSON report."""
        found = tables.as_data(self._survey) if self._survey else {"goal": None, "best": None, "points": []}
        return Result(self._findings).report | found

    @property
    def points(self) -> list[dict[str, Any]]:
        """Each point's `values`, `status`, figures and `reason`, in the order of the grid."""
        return list(self.report["points"])

    @property
    def best(self) -> dict[str, Any] | None:
        """The point with the fewest tiles that reaches `rate`, if any does."""
        return self.report["best"] and dict(self.report["best"])

    def __str__(self) -> str:
        if not self._survey:
            return super().__str__()
        return "\n\n".join(filter(None, [diagnostics_text(self._findings), tables.as_text(self._survey)]))

    def __repr__(self) -> str:
        return f"<tilesim.Sweep {self.status}, {len(self.points):,} points>"


def sweep(
    machine: Source,
    workload: Source,
    vary: Mapping[str, object],
    *,
    set: Settings | None = None,
    iterations: int | None = None,
    timing_only: bool = False,
    engine: str = "simpy",
    rate: str | float | None = None,
    samples: str | int | None = None,
    csv: Source | None = None,
    plot: Source | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float | None = None,
    store: Source | None = None,
    fresh: bool = False,
    progress: Progress | None = None,
) -> Sweep:
    """Runs every combination of the values in `vary`. The other arguments are those of `tilesim sweep`.

    `vary` maps a name to an iterable of values, or to text such as `"1,2,4"` or `"1..8"`. `progress` is
    called with the points that are done and their total. Bad input doesn't raise: it gives the status `invalid`.
    """
    try:
        plan = make_plan(machine, workload, vary, set or {}, iterations, timing_only, engine)
        goal = read_goal(rate, samples, plan.scope({}))
        launch = _launcher(jobs, scheduler, timeout)
        if plot is not None and Path(plot).suffix.lower() not in KINDS:
            raise invalid("option", f"the name of a --plot ends in one of {listing(KINDS)}")
        kept = Store(cache_folder() / "sweeps" if store is None else Path(store))
        points = _run(plan, launch, kept, fresh, progress or (lambda *_: None))
        plan.check_not_all_broken([point.outcome for point in points])
        survey = Survey([_rated(point, plan, goal) for point in points], goal)
    except Rejected as rejection:
        return Sweep(Findings(rejection.status, rejection.diagnostics))
    faults = Faults()
    for remark in filter(None, [kept.failure, _changed_midway(points), _too_short(points)]):
        faults.add(remark)
    names = Path(machine).stem, Path(workload).stem
    if csv is not None:
        with faults.gathering(), replacing(_not_an_input(Path(csv), points)) as file:
            file.write(tables.as_csv(survey).encode(errors="backslashreplace"))
    if plot is not None:
        with faults.gathering():
            write_plot(Path(plot), survey, " on ".join(reversed(names)))
    return Sweep(Findings("invalid" if faults.failed else "ok", tuple(faults.diagnostics), *names), survey)


def _launcher(
    jobs: int | None, scheduler: str | None, timeout: float | None
) -> Callable[[Mapping[int, Job]], Finished]:
    if timeout is not None and not 0 < timeout < TIMEOUT_MAX:
        raise invalid("option", "--timeout is a number of seconds above 0")
    if scheduler is None:
        if jobs is not None and jobs < 1:
            raise invalid("option", "--jobs is 1 or more")
        return partial(on_this_computer, workers=jobs or cores(), timeout=timeout)
    if not scheduler.strip():
        raise invalid("option", "--scheduler needs an address, such as tcp://127.0.0.1:8786")
    if jobs is not None:
        raise invalid(
            "option", "--jobs counts local processes; with --scheduler, the workers' threads decide"
        )
    return partial(on_cluster, address=scheduler, timeout=timeout)


def _run(
    plan: Plan, launch: Callable[[Mapping[int, Job]], Finished], store: Store, fresh: bool, progress: Progress
) -> list[Point]:
    jobs = dict(enumerate(map(plan.job, plan.grid)))
    outcomes = {} if fresh else {n: outcome for n, job in jobs.items() if (outcome := store.find(job))}
    owed = {n: job for n, job in jobs.items() if n not in outcomes}
    progress(len(outcomes), len(jobs))
    if owed:
        with closing(launch(owed)) as finished:
            for n, outcome in finished:
                store.keep(jobs[n], outcome)
                outcomes[n] = outcome
                progress(len(outcomes), len(jobs))
    return [Point(values, outcomes[n], reused=n not in owed) for n, values in enumerate(plan.grid)]


def _rated(point: Point, plan: Plan, goal: Goal | None) -> Point:
    return (
        replace(point, rate=goal.rate_of(point.outcome.figures, plan.scope(point.values))) if goal else point
    )


def _changed_midway(points: list[Point]) -> Diagnostic | None:
    disk = Disk()
    if not (changed := [path for point in points for path in disk.changed(point.outcome.files)]):
        return None
    message = (
        f"{listing(changed)} changed during the sweep; run it again to renew the points that came before"
    )
    return Diagnostic("stale", message, severity="warning")


def _too_short(points: list[Point]) -> Diagnostic | None:
    if not any(point.ok and point["period_cycles"] is None for point in points):
        return None
    message = "below 4 iterations there is no period, and throughput includes start-up; give --iterations"
    return Diagnostic("short-run", message, severity="warning")


def _not_an_input(path: Path, points: list[Point]) -> Path:
    inputs = {file for point in points for file in point.outcome.files}
    if path.resolve() in {Path(file).resolve() for file in inputs}:
        raise invalid("option", f"--csv would overwrite {path}, which the sweep reads")
    return path
