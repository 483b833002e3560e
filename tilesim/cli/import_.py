"""`tilesim import`."""

import shlex
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from importlib.util import find_spec
from math import inf
from pathlib import Path

from tilesim.api import Result
from tilesim.cli.common import Answer
from tilesim.frontends.onnx.fitting import Fit
from tilesim.frontends.onnx.folder import WORKLOAD
from tilesim.frontends.onnx.workload import describe
from tilesim.spec.diagnostics import invalid


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("model", type=Path, metavar="MODEL.onnx", help="a float or a quantised (QDQ) model")
    parser.add_argument("--machine", default="aie", help="a machine file, or a bundled name (default: aie)")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help=f"gets {WORKLOAD} and the weights"
    )
    parser.add_argument(
        "--input",
        type=Path,
        action="append",
        default=[],
        metavar="X.npy",
        help="frames to run, in the model's layout; once for each of its inputs (default: random data)",
    )
    parser.add_argument("--tiles", type=_count, metavar="N", help="spend up to N compute tiles on speed")
    parser.add_argument(
        "--rate", type=_rate, metavar="FPS", help="spend what it takes to reach these frames/s"
    )
    parser.add_argument(
        "--force", action="store_true", help="replace files in DIR even if they have been edited"
    )
    parser.add_argument(
        "--json", metavar="FILE", help="write the report as JSON; with `-`, print nothing else"
    )


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"`{text}` is not a number of tiles")
    return int(text)


def _rate(text: str) -> float:
    try:
        if 0 < float(text) < inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"`{text}` is not a number of frames a second")


def execute(options: Namespace) -> Answer:
    if not find_spec("onnx"):
        raise invalid("option", "`tilesim import` needs the onnx package: pip install 'tilesim[onnx]'")
    from tilesim.frontends.onnx.convert import import_model

    fit = import_model(
        options.model, options.machine, options.out, options.input, options.tiles, options.rate, options.force
    )
    path = options.out / WORKLOAD
    # The notes are about a draft; `run` gives them again, at the lines of the real file.
    result = Result(replace(fit.result._findings, diagnostics=()))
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
    command = shlex.join(["tilesim", "run", options.machine, str(path)])
    return Answer(result, f"{_summary(fit, path)}\nRun it with: {command}", {"layers": layers})


def _summary(fit: Fit, path: Path) -> str:
    report, splits = fit.result.report, fit.plan.splits
    tiles = report["resources"]
    busy, width = fit.busy(), max(map(len, ["Layer", *(layer.name for layer in splits)]))
    lines = [
        f"Wrote {path}: {tiles['compute_tiles']} compute and {tiles['memory_tiles']} memory tiles, "
        f"{report['clock_hz'] / fit.period:,.0f} frames/s (one every {fit.period:,.0f} cycles)",
        "",
        f"{'Layer':{width}}  tiles     cycles  gives     steps",
    ]
    for layer, split in splits.items():
        figures = f"{split.tiles:5}  {busy[layer]:9,.0f}  {layer.output.dtype.name:8}"
        lines.append(f"{layer.name:{width}}  {figures}  {describe(layer)}")
    return "\n".join([*lines, "", f"{fit.limit[0].upper()}{fit.limit[1:]}."])
