"""Reads MLIR-AIE, as IRON prints it, and builds its Design. `load` is the way in, and docs/iron.md the manual."""

from tilesim.frontends.source import Source

DEPTH = "depth."  # a param with this prefix sets an object FIFO's depth


def is_mlir(source: Source) -> bool:
    return isinstance(source.design, str) and source.path.suffix.lower() == ".mlir"
