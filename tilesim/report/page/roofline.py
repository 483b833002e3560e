"""Where layers take turns, the page lists them, and plots those that multiply under the roofline."""

from typing import Any

from tilesim.analysis.findings import Findings


def describe(findings: Findings) -> dict[str, Any] | None:
    timed = [{"name": name, **vars(layer)} for name, layer in findings.layers.items() if layer.cycles]
    if not timed or not findings.roofline or not findings.clock:
        return None
    return {"layers": timed, "clock": float(findings.clock), **vars(findings.roofline)}
