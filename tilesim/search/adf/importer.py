"""`tilesim import` runs a graph's program once, and keeps the workload that it described."""

from pathlib import Path

from tilesim.analysis.findings import Findings
from tilesim.frontends.adf.text import as_files
from tilesim.frontends.onnx.folder import WORKLOAD, save
from tilesim.mapping.mapper import map_graph
from tilesim.search.adf.main import run_main
from tilesim.search.candidate import Candidate, Mapped
from tilesim.search.evaluate import verify
from tilesim.spec.diagnostics import Faults


def write_workload(candidate: Candidate, folder: Path, force: bool) -> Findings:
    """Returns what `check` finds. A graph that the machine refuses raises, and nothing is written."""
    recorded, faults = run_main(candidate.source, candidate.device(), candidate.params, folder), Faults()
    graph, machine = recorded.graph(faults), recorded.machine
    findings = verify(Mapped(machine, graph, map_graph(graph, machine, faults)))
    save(as_files(recorded.workload, candidate.source, machine.name, folder / WORKLOAD), folder, force=force)
    return findings
