"""`tilesim check` says whether a design fits, without running it."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from tilesim.api.result import Result
from tilesim.cli.common import add_design_options, candidate_of, is_argument
from tilesim.formats.files import replacing
from tilesim.frontends.mlir import is_mlir
from tilesim.frontends.tiles.writer import emit
from tilesim.machine.device import NOUNS, Accelerator
from tilesim.search.candidate import build
from tilesim.search.evaluate import verify
from tilesim.spec.diagnostics import invalid


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument(
        "--emit",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the mapped design as locks and descriptors",
    )


def execute(options: Namespace) -> Result:
    if options.emit == options.json == "-":
        raise invalid("option", "--emit and --json can't both use standard output; give one a file")
    mapped = build(candidate := candidate_of(options))
    findings = verify(mapped)
    if not options.emit:
        return Result(findings)
    if isinstance(mapped.machine, Accelerator):
        noun = NOUNS[mapped.machine.kind]
        raise invalid("option", f"--emit writes an array's locks and descriptors, and this is {noun}")
    if mapped.design.layers:
        raise invalid(
            "unsupported", "--emit can't write layers that take turns, as they rewrite their descriptors"
        )
    if is_mlir(candidate.source):
        raise invalid(
            "unsupported", "--emit writes a workload, which can't hold MLIR's core code or sequence"
        )
    if options.emit == "-":
        return Result(findings, text=emit(mapped.design, None).rstrip())
    path = Path(options.emit)
    if is_argument(options.emit, options) or path.resolve() == candidate.source.path.resolve():
        raise invalid("option", f"--emit would overwrite {path}, which it is made from")
    with replacing(path) as file:
        file.write(emit(mapped.design, path.parent).encode())
    return Result(findings)
