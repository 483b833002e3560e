"""`tilesim import` writes a model or a graph as a workload."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from math import inf
from pathlib import Path

from tilesim.api.importing import SCHEDULES, import_model
from tilesim.api.result import Result
from tilesim.cli.common import add_cpp_options, add_settings
from tilesim.frontends.onnx.folder import WORKLOAD


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        type=Path,
        metavar="MODEL",
        help="a float or quantised (QDQ) ONNX model, or an ADF graph's .cpp",
    )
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
    parser.add_argument(
        "--dim",
        type=_dim,
        action="append",
        default=[],
        metavar="NAME=N",
        help="fix a size that the model leaves free",
    )
    parser.add_argument(
        "--random-weights",
        type=_seed,
        metavar="SEED",
        help="make up the weights that have a shape but no data",
    )
    parser.add_argument(
        "--schedule",
        choices=SCHEDULES,
        default="auto",
        help="`pipeline` gives each layer its own tiles; with `layers` they take turns, and weights stream from DRAM",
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
    add_settings(parser)
    add_cpp_options(parser.add_argument_group("ADF graphs").add_argument)


def _count(text: str) -> int:
    if not text.strip().isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"`{text}` is not a number of tiles")
    return int(text)


def _dim(text: str) -> tuple[str, int]:
    name, _, size = text.rpartition("=")
    if not name.strip() or not size.strip().isdecimal():
        raise ArgumentTypeError(f"`{text}` is not a name and a size, such as `sequence_length=128`")
    return name.strip(), int(size)


def _seed(text: str) -> int:
    if not text.strip().isdecimal():
        raise ArgumentTypeError(f"`{text}` is not a whole number")
    return int(text)


def _rate(text: str) -> float:
    try:
        if 0 < float(text) < inf:
            return float(text)
    except ValueError:
        pass
    raise ArgumentTypeError(f"`{text}` is not a number of frames a second")


def execute(options: Namespace) -> Result:
    return import_model(
        options.model,
        options.out,
        machine=options.machine,
        inputs=options.input,
        tiles=options.tiles,
        rate=options.rate,
        force=options.force,
        dims=dict(options.dim),
        random_weights=options.random_weights,
        schedule=options.schedule,
        set=dict(options.set),
        kernels=options.kernels,
        include=options.include,
        defines=dict(options.defines),
    )
