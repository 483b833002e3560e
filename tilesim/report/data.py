"""This module turns findings into the JSON report. docs/reports.md defines every key."""

import json
from dataclasses import fields, is_dataclass
from math import isfinite
from typing import Any

from tilesim.analysis.findings import Findings
from tilesim.spec.diagnostics import Diagnostic

FORMAT = 1

_UNTIMED: dict[str, Any] = {
    "cycles": None,
    "latency_cycles": None,
    "first_sample_cycles": None,
    "period_cycles": None,
    "kernels": {},
    "channels": {},
    "locks": {},
}


def as_data(findings: Findings) -> dict[str, Any]:
    verdict = findings.verdict
    report: dict[str, Any] = {
        "format": FORMAT,
        "status": findings.status,
        "failure": findings.failure,
        "machine": findings.machine,
        "workload": findings.workload,
        "clock_hz": findings.clock and float(findings.clock),
        "iterations": findings.iterations,
        "engine": findings.engine,
        "diagnostics": [_diagnostic(diagnostic) for diagnostic in findings.diagnostics],
        "expectations": findings.expectations,
        "resources": findings.resources,
        **(vars(findings.timing) if findings.timing else _UNTIMED),
        "verdict": verdict and verdict.text,
        "limited_by": verdict and {"kind": verdict.limit, "names": verdict.names},
        "limits": verdict.limits if verdict else [],
        "steady": verdict and not verdict.unsteady,
        "unsteady": verdict and verdict.unsteady,
        "chip": findings.chip,
        "launch": findings.launch,
        "accuracy": findings.accuracy,
        "outputs": findings.outputs,
        "nodes": findings.nodes,
        "usage": [{**vars(use), "fullest": use.fullest._asdict()} for use in findings.uses],
        "deadlock": findings.deadlock and {**vars(findings.deadlock), "cure": findings.cure},
    }
    if findings.layers:
        report |= {key: getattr(findings, key) for key in ("layers", "roofline", "tokens_per_second")}
    return {key: plain(value) for key, value in report.items()}


def as_json(report: dict[str, Any]) -> str:
    return json.dumps(report, indent=2, allow_nan=False) + "\n"


def _diagnostic(diagnostic: Diagnostic) -> dict[str, Any]:
    where = diagnostic.location
    return {
        "severity": diagnostic.severity,
        "code": diagnostic.code,
        "message": diagnostic.message,
        "file": where and where.file,
        "line": where and where.line,
        "needed": diagnostic.needed,
        "available": diagnostic.available,
        "unit": diagnostic.unit,
    }


def plain(value: Any) -> Any:
    """Keeps to what JSON has: no tuples, no infinities, and whole numbers without a point."""
    if isinstance(value, float):
        return None if not isfinite(value) else int(value) if value.is_integer() else value
    if isinstance(value, str):
        return str(value)
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in fields(value)}
    return value
