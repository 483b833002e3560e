"""An import is described as text and as JSON."""

from pathlib import Path
from typing import Any

from tilesim.frontends.onnx.workload import describe
from tilesim.search.importer.fitting import Fit


def as_data(fit: Fit) -> dict[str, Any]:
    layers = {
        layer.name: {
            "node": layer.origin,
            "steps": describe(layer),
            "tiles": len(fit.cores(layer)),
            "cycles": max(fit.cores(layer)),
        }
        for layer in fit.plan.splits
    }
    return {"layers": layers}


def as_text(fit: Fit, path: Path) -> str:
    tiles, clock, splits = fit.findings.resources, fit.findings.clock, fit.plan.splits
    assert tiles and clock
    width = max(map(len, ["Layer", *(layer.name for layer in splits)]))
    lines = [
        f"Wrote {path}: {tiles.compute_tiles} compute and {tiles.memory_tiles} memory tiles, "
        f"{float(clock) / fit.period:,.0f} frames/s (one every {fit.period:,.0f} cycles)",
        "",
        f"{'Layer':{width}}  tiles     cycles  gives     steps",
    ]
    for layer in splits:
        figures = f"{len(fit.cores(layer)):5}  {max(fit.cores(layer)):9,.0f}  {layer.output.dtype.name:8}"
        lines.append(f"{layer.name:{width}}  {figures}  {describe(layer)}")
    return "\n".join([*lines, "", _limit(fit)])


def _limit(fit: Fit) -> str:
    verdict = fit.findings.verdict
    assert verdict
    for layer in fit.plan.splits if verdict.limit == "compute" else ():
        if layer.name == fit.findings.family(verdict.names[0]):
            return f"The slowest layer is `{layer.name}`, on {len(fit.cores(layer)):,} of the tiles."
    return verdict.text
