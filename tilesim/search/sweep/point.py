"""This module simulates one point of a sweep, and holds what was asked and what came of it."""

import json
import os
from contextlib import chdir
from dataclasses import field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any

from tilesim.analysis.bounds import pace
from tilesim.design.tables import Design
from tilesim.report.data import as_data
from tilesim.search.candidate import Candidate, build
from tilesim.search.diagnose import diagnose
from tilesim.search.evaluate import FAILURES, evaluate, findings_of, verify
from tilesim.search.sweep.sources import Digests, reads
from tilesim.spec.frozen import frozen
from tilesim.spec.paths import MIRROR, joined


@frozen
class Job:
    folder: str  # relative paths start from here
    candidate: Candidate
    values: bool | None
    engine: str
    diagnoses: bool = True  # whether a run that goes wrong is run again, to find what mends it


@frozen
class Outcome:
    status: str  # a run's, or `error` when there was no verdict
    figures: dict[str, Any] = field(default_factory=dict)
    diagnostics: list[dict[str, Any]] = field(default_factory=list)  # as in the JSON report
    files: Digests = field(default_factory=dict)  # all that it read
    pace: float | None = None  # the period, or more if a longer run would show more

    @property
    def errors(self) -> list[dict[str, Any]]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic["severity"] == "error"]

    @property
    def lacks_something(self) -> bool:
        """Says whether a file or a Python module may have been missing."""
        return any(error["code"] in ("file", "python") for error in self.errors)

    @property
    def repeatable(self) -> bool:
        """Says whether the same files are sure to give the same outcome."""
        passing = self.status == "error" or any(error["code"] == "out-of-memory" for error in self.errors)
        return not passing and not self.lacks_something


def lost(message: str) -> Outcome:
    """Returns the outcome of a point that crashed, timed out or could not be run."""
    blank = dict.fromkeys(("file", "line", "needed", "available", "unit"))
    return Outcome("error", diagnostics=[{"severity": "error", "code": "point", "message": message, **blank}])


def answer(job: Job, load_only: bool = False, mirror: Path | None = None) -> Outcome:
    """A child process runs this. On a cluster's worker, `mirror` holds copies of the user's files."""
    MIRROR.set(mirror)
    try:
        with chdir(joined(Path(), job.folder)), reads() as files:
            return replace(_outcome(job, load_only), files=files)
    except Exception as error:
        if os.environ.get("TILESIM_DEBUG"):
            raise
        return lost(f"internal error: {error!r}. Please report it; TILESIM_DEBUG=1 shows where")


def _outcome(job: Job, load_only: bool) -> Outcome:
    try:
        mapped = build(job.candidate)
        if load_only:
            verify(mapped)
            return Outcome("ok")
        done = evaluate(mapped, values=job.values, expect=True, engine=job.engine)
        report = as_data(diagnose(done, job.candidate) if job.diagnoses else done.findings)
    except FAILURES as failure:
        report = as_data(findings_of(failure))
        return Outcome(report["status"], diagnostics=report["diagnostics"])
    period, verdict = report.get("period_cycles"), done.findings.verdict
    settled = pace(verdict.bounds, period) if period and verdict else period
    return Outcome(report["status"], _figures(report, mapped.design), report["diagnostics"], pace=settled)


def _figures(report: dict[str, Any], design: Design) -> dict[str, Any]:
    used: dict[str, Any] = report["resources"]
    figures = used | {
        "tiles": used["compute_tiles"] + used["memory_tiles"] + used["borrowed_tiles"],
        "clock_hz": report["clock_hz"],
    }
    if report["status"] == "deadlock":
        return figures
    timed = "period_cycles", "latency_cycles", "frames_per_second", "cycles", "mac_utilisation"
    streamed = [array.size for array in design.arrays.values() if array.feed and not array.once]
    digests = {name: output["sha256"] for name, output in report["outputs"].items() if output["sha256"]}
    return figures | {
        **{key: report[key] for key in timed},
        "latency_seconds": report["latency_cycles"] and report["latency_cycles"] / report["clock_hz"],
        "input_size": max(streamed) / report["frames"] if streamed else None,
        "outputs_sha256": sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()
        if digests
        else None,
    }
