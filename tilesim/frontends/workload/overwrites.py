"""Keeps an output's `file` from replacing data that the workload reads, or another output."""

from collections.abc import Iterable, Iterator
from os.path import realpath

from tilesim.design.tables import Memory
from tilesim.formats.arrays import File
from tilesim.graph.model import Node, Output
from tilesim.spec.diagnostics import invalid


def check_overwrites(nodes: Iterable[object]) -> None:
    nodes = list(nodes)
    writers = [node for node in nodes if isinstance(node, Output) and node.file]
    if not writers:
        return
    uses = {
        _real(file.path): f"`{node.name}` reads"
        for node in nodes
        if isinstance(node, Node | Memory)
        for file in _files(node)
    }
    for output in writers:
        if (path := _real(output.file)) in uses:
            message = f"`{output.name}` would overwrite {output.file}, which {uses[path]}; give it a `file` of its own"
            raise invalid("duplicate", message, output.location)
        uses[path] = f"`{output.name}` writes"


def _real(path: object) -> str:
    return realpath(str(path).replace("\0", ""))


def _files(node: Node | Memory) -> Iterator[File]:
    """Finds a node's own data, and that in a kernel's arguments."""
    arguments = getattr(getattr(node, "code", node), "arguments", {})
    return (each for each in (*vars(node).values(), *arguments.values()) if isinstance(each, File))
