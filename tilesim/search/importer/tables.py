"""An import is described as text and as JSON."""

from pathlib import Path
from typing import Any

from tilesim.frontends.onnx.workload import describe
from tilesim.search.importer.fitting import Fit


def as_data(fit: Fit) -> dict[str, Any]:
    busy = fit.busy()
    layers = {
        layer.name: {
            "node": layer.origin,
            "steps": describe(layer),
            "tiles": split.tiles,
            "cycles": busy[layer],
        }
        for layer, split in fit.plan.splits.items()
    }
    return {"layers": layers}


def as_text(fit: Fit, path: Path) -> str:
    tiles, clock, splits = fit.findings.resources, fit.findings.clock, fit.plan.splits
    assert tiles and clock
    busy, width = fit.busy(), max(map(len, ["Layer", *(layer.name for layer in splits)]))
    lines = [
        f"Wrote {path}: {tiles.compute_tiles} compute and {tiles.memory_tiles} memory tiles, "
        f"{float(clock) / fit.period:,.0f} frames/s (one every {fit.period:,.0f} cycles)",
        "",
        f"{'Layer':{width}}  tiles     cycles  gives     steps",
    ]
    for layer, split in splits.items():
        figures = f"{split.tiles:5}  {busy[layer]:9,.0f}  {layer.output.dtype.name:8}"
        lines.append(f"{layer.name:{width}}  {figures}  {describe(layer)}")
    return "\n".join([*lines, "", f"{fit.limit[0].upper()}{fit.limit[1:]}."])
