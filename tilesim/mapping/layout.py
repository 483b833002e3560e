"""One attempt at placing a graph: where the nodes are so far, and how tightly to pack the rest."""

from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from tilesim.graph.model import Graph, Kernel, Node
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.ledger import Ledger


class Packing(NamedTuple):
    pitch: int  # columns from one memory tile in use to the next, while there are enough
    crowding: float  # the share of a memory tile's channels that buffers may fill together
    row_cost: int  # of a row's distance, in columns; the higher, the wider the kernels spread
    largest_first: bool = False


# Tightest first. Each later one leaves the routes more room.
PACKINGS = (
    Packing(1, 1, 2),
    Packing(2, 1, 4, largest_first=True),
    Packing(1, 2 / 3, 8),
    Packing(2, 1 / 3, 32),
)


class Layout:
    def __init__(self, graph: Graph, machine: Machine, packing: Packing) -> None:
        self.graph, self.machine, self.packing = graph, machine, packing
        self.ledger = Ledger(machine)
        self.tiles: dict[Node, Tile] = {node: node.at for node in graph.nodes.values() if node.at}
        self.order = list(self._walk())

    def neighbours(self, node: Node) -> list[Node]:
        """The senders that a node hears, and the receivers that hear it."""
        ends = [
            other
            for link, end in self.graph.attached[node]
            for other in (link.targets if end is link.source else [link.source])
        ]
        return [end.node for end in ends if end.node is not node]

    def anchor(self, node: Node) -> float:
        """The mean column of the closest placed nodes in the graph, or else the middle of the array."""
        ring = [node]
        for _ in range(3):
            ring = list(dict.fromkeys(other for inner in ring for other in self.neighbours(inner)))
            if columns := [self.tiles[other].column for other in ring if other in self.tiles]:
                return fmean(columns)
        return self.machine.columns // 2

    def _walk(self) -> Iterator[Node]:
        """Depth first, along links between kernels before others, so that a pipeline is placed in a run."""
        seen: set[Node] = set()
        stack = sorted(self.graph.nodes.values(), key=lambda node: node.at is None)[::-1]
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack += sorted(self.neighbours(node), key=lambda other: not isinstance(other, Kernel))[::-1]
