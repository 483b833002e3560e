"""A model is imported as layers that take turns, and the result is proved by simulating it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from tilesim.analysis.findings import Findings
from tilesim.frontends.onnx.folder import WORKLOAD
from tilesim.frontends.onnx.frames import Input, read_frames
from tilesim.frontends.onnx.layered.walk import read_layers
from tilesim.frontends.onnx.layered.writer import write
from tilesim.frontends.onnx.workload import Workload
from tilesim.frontends.source import Source
from tilesim.report.data import plain
from tilesim.report.text import summary_text
from tilesim.search.candidate import Candidate
from tilesim.search.evaluate import evaluate
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, Rejected
from tilesim.spec.document import Table


class Turns(NamedTuple):
    workload: Workload
    findings: Findings
    inputs: list[str]
    origins: Mapping[str, str]  # the model's node for each layer

    def as_text(self, path: Path) -> str:
        return f"Wrote {path}, whose layers take turns on the array.\n\n{summary_text(self.findings)}"

    def as_data(self) -> dict[str, Any]:
        layers = {
            name: {"node": self.origins.get(name), **plain(layer)}
            for name, layer in self.findings.layers.items()
        }
        return {"schedule": "layers", "layers": layers}


def take_turns(
    model: onnx.ModelProto,
    machine: str | Table,
    paths: Sequence[Path],
    top: Mapping[str, object],
    title: str,
    rate: float | None,
    where: Location,
) -> Turns:
    """`top` has the workload's first keys."""
    entries, outputs, notes = read_layers(model, where)
    if all(entry.use == "input" for entry in entries):
        message = "the model only passes its inputs on, so it has no layers to take turns"
        raise Refused(Diagnostic("onnx-unsupported", message, where))
    inputs = {entry.name: entry for entry in entries if entry.use == "input"}
    frames = read_frames(
        [Input(name, entry.shape, entry.keys["dtype"]) for name, entry in inputs.items()], paths
    )
    for name, array in frames.items():
        inputs[name].keys["data"] = array
    workload = write(
        entries, outputs, title, {**top, "iterations": max(map(len, frames.values()), default=1)}
    )
    findings = _simulated(workload, machine, where)
    assert findings.timing and findings.timing.frames_per_second
    if rate and (reached := findings.timing.frames_per_second) < rate:
        message = (
            f"with its layers taking turns, the model makes {reached:,.1f} frames/s, short of {rate:,.0f}"
        )
        raise Refused(Diagnostic("import-rate", message, where, rate, reached, "frames/s"))
    origins = {entry.name: entry.origin for entry in entries}
    return Turns(workload, replace(findings, diagnostics=tuple(notes)), [*inputs], origins)


def _simulated(workload: Workload, machine: str | Table, where: Location) -> Findings:
    table = document.parse(workload.text, WORKLOAD)
    assert isinstance(table, Table)
    files = workload.arrays | {name: np.frombuffer(data, np.uint8) for name, data in workload.others.items()}
    try:
        findings = evaluate(Candidate(machine, Source(table, files), {}, 1), engine="auto").findings
        if findings.status != "ok":
            raise Refused(*findings.diagnostics)
    except Rejected as rejection:
        errors = (fault for fault in rejection.diagnostics if fault.severity == "error")
        raise type(rejection)(*(replace(fault, location=where) for fault in errors)) from None
    return findings
