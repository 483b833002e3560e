"""`tilesim.explain` is defined here."""

from typing import Unpack

from tilesim.api.result import Result
from tilesim.frontends.source import Options
from tilesim.search.candidate import Candidate, Settings
from tilesim.search.evaluate import FAILURES, Progress, findings_of
from tilesim.search.explain import study
from tilesim.search.explain.tables import as_data, as_text
from tilesim.spec.document import Document

TRIALS = 40


def explain(
    machine: Document,
    workload: Document,
    *,
    set: Settings | None = None,
    iterations: int | None = None,
    trials: int = TRIALS,
    all: bool = False,
    progress: Progress | None = None,
    **options: Unpack[Options],
) -> Result:
    """Says what limits a design's speed, and tries remedies. The arguments are those of `tilesim explain`."""
    try:
        found = study.explain(Candidate.of(machine, workload, set, iterations, options), trials, progress)
    except FAILURES as failure:
        return Result(findings_of(failure))
    return Result(found.findings, text=as_text(found, all), extra=as_data(found))
