"""These are the steps of `tune`: time the original, search, and prove the winner."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from math import inf
from typing import NamedTuple

from tilesim.analysis.bounds import pace
from tilesim.analysis.findings import Findings
from tilesim.search.candidate import Candidate
from tilesim.search.diagnose import diagnose
from tilesim.search.evaluate import Progress, evaluate
from tilesim.search.rewrites.draft import Draft
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.sweep.local import Runner
from tilesim.search.tune.proof import Proof, prove
from tilesim.search.tune.search import ALIKE, ITERATIONS, Limits, Search, Trial
from tilesim.search.tune.start import Start
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, Rejected, invalid
from tilesim.spec.frozen import frozen

SECONDS = 75
MAX_FRAMES = 64


class Request(NamedTuple):
    tiles: int | None = None
    ports: int | None = None
    rate: float | None = None  # frames a second
    seconds: float = SECONDS
    frames: int | None = None  # in an iteration; by default more than one only if the rate needs it


@frozen
class Tuning:
    search: Search
    winner: Trial
    proof: Proof


class Unsound(Refused):
    """The original deadlocks or has a hazard, and timing it would only hide that."""

    def __init__(self, findings: Findings) -> None:
        super().__init__(*findings.diagnostics)
        self.findings = findings


def tune(
    candidate: Candidate,
    request: Request,
    launch: AbstractContextManager[Runner],
    final: Callable[[Draft], Candidate],
    progress: Progress | None = None,
) -> Tuning:
    """`final` gives a design as it would be saved, which is what gets proved. Raises Rejected."""
    search = _begin(candidate, request, progress)
    try:
        with launch as runner:
            search.run(runner)
    except KeyboardInterrupt:
        search.interrupted = True
    while True:
        winner = _best(search, request)
        try:
            frames = winner.draft.frames // search.start.draft.frames
            proof = prove(search.start, final(winner.draft), winner.draft.iterations, frames)
            return Tuning(search, winner, proof)
        except KeyboardInterrupt:
            if search.interrupted:
                raise
            search.interrupted = True  # the first one loses nothing, so the proof starts again
        except Rejected as rejection:
            if winner.plan is None:
                raise
            first = next(each for each in rejection.diagnostics if each.severity == "error")
            search.discard(winner, first.message)


def _begin(candidate: Candidate, request: Request, progress: Progress | None) -> Search:
    original = evaluate(replace(candidate, iterations=ITERATIONS))
    findings, machine = original.findings, original.mapped.machine
    try:
        start = Start.of(candidate, original.mapped, findings.verdict.bounds if findings.verdict else [])
    except Inapplicable as reason:
        where = Location(str(candidate.source.path))
        raise invalid("unsupported", f"`tune` rewrites a workload's graph, and {reason}", where) from None
    if findings.status != "ok":
        raise Unsound(diagnose(original))
    timing, used, array = findings.timing, findings.resources, start.draft.machine
    assert timing and timing.period_cycles and used
    period = pace(start.bounds, timing.period_cycles) / start.draft.frames
    first = Trial(None, start.draft, period, used.compute_tiles, used.memory_tiles, timing.latency_cycles)
    cores = min(request.tiles or inf, array.columns * array.compute.rows)
    wanted = float(machine.clock) / request.rate if request.rate else None
    frames = request.frames or (MAX_FRAMES if wanted else 1)
    limits = Limits(int(cores), request.ports or inf, wanted, request.seconds, frames)
    more_ports = request.ports or (wanted and wanted * ALIKE < period)
    return Search(start.unpaced() if more_ports else start, limits, [first], progress)


def _best(search: Search, request: Request) -> Trial:
    where, ran = Location(search.start.draft.table.location.file), [t for t in search.trials if not t.reason]
    if not (ranked := search.ranked()):
        if (ports := min(trial.ports for trial in ran)) > search.limits.ports:
            message = f"the workload's own links take {ports:,} ports, and --ports allows {request.ports:,}"
            raise Refused(Diagnostic("port", message, where, ports, request.ports, "ports"))
        cores = min(trial.cores for trial in ran)
        message = (
            f"the smallest design found takes {cores:,} compute tiles, and --tiles allows {request.tiles:,}"
        )
        raise Refused(Diagnostic("tiles", message, where, cores, request.tiles, "compute tiles"))
    if not search.reaches_rate(best := ranked[0]):
        reached = float(best.draft.machine.clock) / best.period
        message = (
            f"the fastest design found makes {reached:,.0f} frames/s on {best.cores:,} compute tiles, "
            f"short of {request.rate:,.0f}: {search.obstacle(best)}"
        )
        raise Refused(Diagnostic("tune-rate", message, where, request.rate, reached, "frames/s"))
    return best
