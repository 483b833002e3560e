"""A sweep runs the points that its store lacks, and remarks on what came of them."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from threading import TIMEOUT_MAX

from tilesim.search.pool import cores
from tilesim.search.sweep.cluster import on_cluster
from tilesim.search.sweep.local import Runner, on_this_computer
from tilesim.search.sweep.plan import Plan
from tilesim.search.sweep.ranking import Goal, Point
from tilesim.search.sweep.sources import Disk
from tilesim.search.sweep.store import Store
from tilesim.spec.diagnostics import Diagnostic, invalid, listing

Progress = Callable[[int, int], None]  # it is told the points that are done, and their total


def launcher(jobs: int | None, scheduler: str | None) -> AbstractContextManager[Runner]:
    """Checks the options now. Processes start, or the cluster is reached, only when the result is entered."""
    if scheduler is None:
        if jobs is not None and jobs < 1:
            raise invalid("option", "--jobs is 1 or more")
        return on_this_computer(jobs or cores())
    if not scheduler.strip():
        raise invalid("option", "--scheduler needs an address, such as tcp://127.0.0.1:8786")
    if jobs is not None:
        raise invalid(
            "option", "--jobs counts local processes; with --scheduler, the workers' threads decide"
        )
    return on_cluster(scheduler)


def run_points(
    plan: Plan,
    launch: AbstractContextManager[Runner],
    timeout: float | None,
    store: Store,
    fresh: bool,
    progress: Progress,
) -> list[Point]:
    if timeout is not None and not 0 < timeout < TIMEOUT_MAX:
        raise invalid("option", "--timeout is a number of seconds above 0")
    jobs = dict(enumerate(map(plan.job, plan.grid)))
    outcomes = {} if fresh else {n: outcome for n, job in jobs.items() if (outcome := store.find(job))}
    owed = {n: job for n, job in jobs.items() if n not in outcomes}
    progress(len(outcomes), len(jobs))
    if owed:
        with launch as runner:
            for n, outcome in runner.run(owed, timeout):
                store.keep(jobs[n], outcome)
                outcomes[n] = outcome
                progress(len(outcomes), len(jobs))
    return [Point(values, outcomes[n], reused=n not in owed) for n, values in enumerate(plan.grid)]


def rated(point: Point, plan: Plan, goal: Goal | None) -> Point:
    return (
        replace(point, rate=goal.rate_of(point.outcome.figures, plan.scope(point.values))) if goal else point
    )


def changed_midway(points: list[Point]) -> Diagnostic | None:
    disk = Disk()
    if not (changed := [path for point in points for path in disk.changed(point.outcome.files)]):
        return None
    message = (
        f"{listing(changed)} changed during the sweep; run it again to renew the points that came before"
    )
    return Diagnostic("stale", message, severity="warning")


def too_short(points: list[Point]) -> Diagnostic | None:
    if not any(point.ok and point["period_cycles"] is None for point in points):
        return None
    message = "below 4 iterations there is no period, and throughput includes start-up; give --iterations"
    return Diagnostic("short-run", message, severity="warning")


def not_an_input(path: Path, points: list[Point]) -> Path:
    inputs = {file for point in points for file in point.outcome.files}
    if path.resolve() in {Path(file).resolve() for file in inputs}:
        raise invalid("option", f"--csv would overwrite {path}, which the sweep reads")
    return path
