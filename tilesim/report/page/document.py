"""Puts the page together. The user's names reach it only as JSON, which its scripts show as text."""

from collections.abc import Mapping
from importlib.resources import files
from string import Template
from typing import Any, BinaryIO

from pydantic_core import to_json

from tilesim.analysis.critical import PathFinder, Paths
from tilesim.analysis.findings import Findings
from tilesim.analysis.timelines import Timelines
from tilesim.kernel.ir import Program
from tilesim.machine.device import Device
from tilesim.report.layout import number, scaled
from tilesim.report.page import roofline, schedules, structure, tracks
from tilesim.report.text import diagnostics_text
from tilesim.spec.text import printable

FORMAT = 1

_ASSETS = files("tilesim.report.page") / "assets"
_SCRIPTS = [
    "common",
    "pick",
    "graph",
    "floor",
    "tables",
    "tracks",
    "timeline",
    "details",
    "pattern",
    "roofline",
    "main",
]


def write_page(
    file: BinaryIO, timelines: Timelines, findings: Findings, machine: Device, listings: Mapping[Program, str]
) -> None:
    facts = _data(timelines, findings) | structure.describe(
        timelines.run, timelines.topology, findings, machine
    )
    facts["schedules"] = list(schedules.describe(timelines.run.design, listings))
    facts["roofline"] = roofline.describe(findings)
    # The `json` module takes several times as long over so many numbers.
    data = to_json(facts, ensure_ascii=True, inf_nan_mode="null").decode()
    page = Template((_ASSETS / "page.html").read_text("utf-8")).substitute(
        style=(_ASSETS / "page.css").read_text("utf-8"),
        data=data.replace("<", "\\u003c"),  # so that no name can close the element
        dagre=(files("xstatic.pkg.dagre") / "data" / "dagre.min.js").read_text("utf-8"),
        script="\n".join((_ASSETS / f"{name}.js").read_text("utf-8") for name in _SCRIPTS),
    )
    file.write(page.encode())


def _data(timelines: Timelines, findings: Findings) -> dict[str, Any]:
    run, topology, verdict = timelines.run, timelines.topology, findings.verdict
    finder = PathFinder(run, timelines.recording, topology)
    paths = finder.paths(verdict.bounds) if verdict else Paths([], [], [], [], 0)
    steps = finder.steps(run.design.iterations - 1) if run.finished else iter(())
    return {
        "format": FORMAT,
        "title": printable(f"{findings.workload} on {findings.machine}"),
        "figures": _figures(findings),
        "failure": findings.failure and printable(findings.failure),
        "finished": run.finished,
        "unsteady": verdict.unsteady
        if verdict and findings.timing and findings.timing.period_cycles
        else None,
        "limits": verdict.names if verdict and verdict.limit != "unknown" else [],
        "verdict": verdict and verdict.text,
        "diagnostics": diagnostics_text(findings),
        "cycles": run.cycles,
        "window": [timelines.start, timelines.end],
        "cut": sorted(timelines.cut.nodes),
        "events": timelines.recording.events,
        "steady": [vars(blame) for blame in paths.steady],
        "firstFrame": [vars(blame) for blame in paths.first_frame],
        "period": findings.timing and findings.timing.period_cycles,
        "bounds": [vars(bound) for bound in verdict.bounds] if verdict else [],
        "actors": tracks.actor_tracks(timelines, steps),
        "levels": tracks.level_tracks(timelines),
    }


def _figures(findings: Findings) -> dict[str, str]:
    timing, used = findings.timing, findings.resources
    assert timing
    figures = {
        "Status": findings.status,
        "Iterations": findings.iterations and number(findings.iterations),
        "Cycles": number(timing.cycles),
        "Latency": timing.latency_cycles and f"{number(timing.latency_cycles)} cycles",
        "First sample": timing.first_sample_cycles and f"{number(timing.first_sample_cycles)} cycles",
        "Period": timing.period_cycles and f"{number(timing.period_cycles)} cycles",
        "Frames a second": timing.frames_per_second and number(timing.frames_per_second),
        "Clock": findings.clock and scaled(float(findings.clock), "Hz"),
        "Compute tiles": used and used.compute_tiles,
        "Memory tiles": used and used.memory_tiles,
    }
    return {label: str(value) for label, value in figures.items() if value}
