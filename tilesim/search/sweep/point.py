"""One point of a sweep: what is asked, what came of it, and the simulation between the two."""

import json
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from tilesim import api
from tilesim.analysis.expectations import expected_series
from tilesim.graph.model import Graph, Input
from tilesim.pipeline import prepare
from tilesim.spec.diagnostics import Rejected

Digests = dict[str, str | None]  # of files, by absolute path; None for one that can't be read


@dataclass(frozen=True)
class Job:
    folder: str  # that relative paths start from
    machine: str
    workload: str
    settings: dict[str, str]
    iterations: int | None
    timing_only: bool
    engine: str


@dataclass(frozen=True)
class Outcome:
    status: str  # a run's, or `error` when there was no verdict
    figures: dict[str, Any] = field(default_factory=dict)
    diagnostics: list[dict[str, Any]] = field(default_factory=list)  # as in the JSON report
    files: Digests = field(default_factory=dict)  # all that it read

    @property
    def errors(self) -> list[dict[str, Any]]:
        return [diagnostic for diagnostic in self.diagnostics if diagnostic["severity"] == "error"]

    @property
    def lacks_something(self) -> bool:
        """Whether a file or a Python module may have been missing."""
        return any(error["code"] in ("file", "python") for error in self.errors)

    @property
    def repeatable(self) -> bool:
        """Whether the same files are sure to give the same outcome."""
        return self.status != "error" and not self.lacks_something


def lost(message: str) -> Outcome:
    """The outcome of a point that crashed, timed out or could not be run."""
    blank = dict.fromkeys(("file", "line", "needed", "available", "unit"))
    return Outcome("error", diagnostics=[{"severity": "error", "code": "point", "message": message, **blank}])


def evaluate(job: Job, load_only: bool = False) -> Outcome:
    graph = None
    try:
        mapped = prepare(job.machine, job.workload, job.settings, job.iterations)
        graph = mapped.graph
        if load_only:
            expected_series(graph, mapped.design)
            return Outcome("ok")
        result = api.run_mapped(mapped, timing_only=job.timing_only, engine=job.engine, write_files=False)
    except Rejected as rejection:
        result = api.rejected(rejection)
    report = result.report
    return Outcome(result.status, _figures(report, graph) if graph else {}, report["diagnostics"])


def _figures(report: dict[str, Any], graph: Graph) -> dict[str, Any]:
    used: dict[str, Any] | None = report["resources"]
    if not used:
        return {}
    figures = used | {
        "tiles": used["compute_tiles"] + used["memory_tiles"] + used["borrowed_tiles"],
        "clock_hz": report["clock_hz"],
    }
    if report["status"] == "deadlock":
        return figures
    timed = "period_cycles", "latency_cycles", "frames_per_second", "cycles", "mac_utilisation"
    streamed = [port.size - port.pad for port in graph.every(Input) if port not in graph.rates.once]
    digests = {name: output["sha256"] for name, output in report["outputs"].items() if output["sha256"]}
    return figures | {
        **{key: report[key] for key in timed},
        "latency_seconds": report["latency_cycles"] and report["latency_cycles"] / report["clock_hz"],
        "input_size": max(streamed, default=None),
        "outputs_sha256": sha256(json.dumps(digests, sort_keys=True).encode()).hexdigest()
        if digests
        else None,
    }
