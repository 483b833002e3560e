"""A layout is one attempt at placing a graph: where the nodes are so far, and how tightly to pack the rest."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from statistics import fmean
from typing import NamedTuple

from tilesim.design.ledger import MEMORY
from tilesim.design.tables import Design, Memory
from tilesim.design.verify import account
from tilesim.design.verify.tiles import wrong_tile
from tilesim.graph.model import Buffer, Graph, Kernel, Node, Port
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic

# Annealing gives a tile to each node, to each kernel's operand, and by name to each stack and channel.
Homes = Mapping[Hashable, Tile]


class Packing(NamedTuple):
    pitch: int  # columns from one memory tile in use to the next, while there are enough
    crowding: float  # the share of a memory tile's channels that buffers may fill together
    row_cost: int  # of a row's distance, in columns; the higher, the wider the kernels spread
    largest_first: bool = False
    straight: bool = False  # whether a column's memory tiles get only the streams that it can carry straight


# Tightest first. Each later one leaves the routes more room.
PACKINGS = (
    Packing(1, 1, 2),
    Packing(1, 1, 2, straight=True),
    Packing(2, 1, 4, largest_first=True),
    Packing(1, 2 / 3, 8),
    Packing(2, 1 / 3, 32),
)


class Stack(NamedTuple):
    kernel: Kernel  # the first on its core
    nbytes: int
    tile: Tile

    @property
    def name(self) -> str:
        return f"stack of {self.kernel.name}"


def wrong_pins(graph: Graph, machine: Machine) -> Iterator[Diagnostic]:
    for node in graph.nodes.values():
        if node.at and isinstance(node, Kernel | Buffer | Port):
            need = "compute" if isinstance(node, Kernel) else node.via or "memory"
            yield from wrong_tile(node.name, node.at, need, node.location, machine)


class Layout:
    def __init__(self, graph: Graph, taken: Design, machine: Machine, packing: Packing, homes: Homes) -> None:
        self.homes = homes
        self.graph, self.taken, self.machine, self.packing = graph, taken, machine, packing
        self.ledger = account(replace(taken, connections={}), machine)
        self.spanning: set[Memory] = set()  # that run on into the memory tiles to the east
        self.tiles: dict[Node, Tile] = {node: node.at for node in graph.nodes.values() if node.at}
        called = (
            (kernel, taken.kernels[kernel.name].tile) for kernel in graph.every(Kernel) if kernel.by_hand
        )
        self.tiles |= {kernel: tile for kernel, tile in called if tile}
        self.stacks: dict[Tile, Stack] = {}  # by the tile of the core
        self._pulls: dict[Node, dict[Node, float]] = {}
        self.order = list(self._walk())

    def cores(self) -> dict[Tile, list[Kernel]]:
        """Returns the kernels that take turns on each core, but for those that are called by hand."""
        cores: dict[Tile, list[Kernel]] = {}
        for kernel in self.graph.every(Kernel):
            if not kernel.by_hand:
                cores.setdefault(self.tiles[kernel], []).append(kernel)
        return cores

    def put_stack(self, stack: Stack) -> None:
        """Takes the memory for a core's stack, and gives back what it had before."""
        core, user = self.tiles[stack.kernel], (stack.name, stack.kernel.location)
        if old := self.stacks.get(core):
            self.ledger.take(old.tile, MEMORY, -old.nbytes, *user)
        self.ledger.take(stack.tile, MEMORY, stack.nbytes, *user)
        self.stacks[core] = stack

    def pulls(self, node: Node) -> dict[Node, float]:
        """Says how much it matters to be near each neighbour. A broadcast's receivers share one route."""
        if node not in self._pulls:
            pulls = self._pulls[node] = defaultdict(float)
            for link, end in self.graph.attached[node]:
                for other in link.targets if end is link.source else [link.source]:
                    if other.node is not node:
                        pulls[other.node] += 1 / len(link.targets)
        return self._pulls[node]

    def anchor(self, node: Node) -> float:
        """Returns the mean column of the closest placed nodes in the graph, or else the middle of the array."""
        frontier: dict[Node, float] = {node: 1}
        for _ in range(3):
            inner, frontier = frontier, defaultdict(float)
            for middle, weight in inner.items():
                for other, pull in self.pulls(middle).items():
                    frontier[other] += weight * pull
            if placed := [other for other in frontier if other in self.tiles]:
                # Squared, so that a few strong ties outweigh many weak ones.
                return fmean(
                    [self.tiles[each].column for each in placed], [frontier[each] ** 2 for each in placed]
                )
        return self.machine.columns // 2

    def _walk(self) -> Iterator[Node]:
        """Walks depth first, along links between kernels before others, so that a pipeline is placed in a run."""
        seen: set[Node] = set()
        stack = sorted(self.graph.nodes.values(), key=lambda node: node.at is None)[::-1]
        while stack:
            if (node := stack.pop()) not in seen:
                seen.add(node)
                yield node
                stack += sorted(self.pulls(node), key=lambda other: not isinstance(other, Kernel))[::-1]
