"""`explain` runs a design until it is steady, follows its critical paths, and has remedies tried."""

from collections.abc import Callable
from dataclasses import field, replace
from itertools import count
from typing import NamedTuple

from tilesim.analysis.bounds import TIED, Spare, find_spare
from tilesim.analysis.critical import PathFinder, Paths
from tilesim.analysis.findings import Findings
from tilesim.analysis.recording import Recording
from tilesim.analysis.timing import MIN_PERIODIC, period_of
from tilesim.analysis.topology import Topology
from tilesim.analysis.verdict import judge
from tilesim.search.candidate import Candidate, Mapped, build
from tilesim.search.diagnose import diagnose
from tilesim.search.evaluate import Progress, evaluate
from tilesim.search.explain.hypotheses import faster
from tilesim.search.explain.remedies import Search
from tilesim.search.explain.trials import Bench, Figures, Trial
from tilesim.sim.run import Run
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.frozen import frozen

MAX_ITERATIONS = 64  # unless the user asks for more
MAX_RIVALS = 8
MAX_EVENTS = 100_000  # a run of more isn't doubled, as every trial would be too


@frozen
class Explanation:
    findings: Findings
    paths: Paths | None = None  # None unless the run finished
    base: Figures | None = None  # None unless it had a period
    spare: list[Spare] = field(default_factory=list)
    trials: list[Trial] = field(default_factory=list)


class _Study(NamedTuple):
    mapped: Mapped
    run: Run
    findings: Findings
    finder: PathFinder
    paths: Paths | None
    events: int


def explain(candidate: Candidate, trials: int, progress: Progress | None = None) -> Explanation:
    """Raises Rejected. At most `trials` changes are simulated."""
    mapped = build(candidate)
    if mapped.design.layers:  # the report by layer says what bounds each, and no remedy applies to them
        return Explanation(diagnose(evaluate(mapped, engine="auto")))
    if candidate.iterations is None:
        study = _steady(mapped, lambda iterations: build(replace(candidate, iterations=iterations)))
    elif mapped.design.iterations < MIN_PERIODIC:
        message = f"a steady state takes {MIN_PERIODIC} or more iterations"
        raise invalid("option", message, Location("--iterations"))
    else:
        study = _study(mapped)
    mapped, run, findings, _, paths, _ = study
    if not (paths and paths.steady and findings.verdict):
        return Explanation(findings, paths)
    paths = _with_rivals(study)
    base, done = Figures.of(findings), count(1)
    bench = Bench(mapped, base, trials, lambda: progress(next(done) / trials) if progress else None)
    if findings.status == "ok" and trials:  # timing a design with a hazard would only hide it
        Search(bench, paths, replace(candidate, iterations=mapped.design.iterations)).run()
    # Where things take turns, a core's idle time is no sign that it could take on another's work.
    paced = findings.verdict.limit in ("input", "output", "compute", "stream")
    spare = find_spare(run, findings.verdict.bounds, base.period) if paced else []
    return Explanation(findings, paths, base, spare, bench.trials)


def _steady(own: Mapped, lasting: Callable[[int], Mapped]) -> _Study:
    """Runs the workload's own iterations if they will do, so that the period is the one that `run` gives."""
    iterations = min(max(own.design.iterations, MIN_PERIODIC), MAX_ITERATIONS)
    study = _study(own if iterations == own.design.iterations else lasting(iterations))
    if not study.run.finished and iterations > own.design.iterations:
        return _study(own)  # hand-written counts may allow no more
    while study.paths and study.paths.drift > TIED and study.events <= MAX_EVENTS:
        iterations *= 2
        if iterations > MAX_ITERATIONS or not (longer := _study(lasting(iterations))).run.finished:
            break
        study = longer
    return study


def _with_rivals(study: _Study) -> Paths:
    """Two loops of waits may be equally long, and no bound shows that. Shortening one brings the other to light."""
    paths, verdict, period = study.paths, study.findings.verdict, period_of(study.run)
    assert paths and verdict and period
    for _ in range(MAX_RIVALS):
        design = faster(study.mapped.design, paths.tied)
        if (period_of(evaluate(replace(study.mapped, design=design)).run) or 0) < period:
            break
        other = _study(replace(study.mapped, design=design))
        if not other.paths or {*other.paths.tied} <= {*paths.tied}:
            break
        paths = study.finder.paths(verdict.bounds, [*paths.tied, *other.paths.tied])
    return paths


def _study(mapped: Mapped) -> _Study:
    recording = Recording(mapped.design)
    evaluation = evaluate(mapped, sink=recording)
    run, findings = evaluation.run, diagnose(evaluation)
    finder = PathFinder(run, recording, topology := Topology(mapped.design))
    paths = finder.paths(findings.verdict.bounds) if findings.verdict else None
    if findings.verdict and not findings.verdict.proven:
        findings = replace(findings, verdict=judge(run, topology, paths))
    return _Study(mapped, run, findings, finder, paths, recording.events)
