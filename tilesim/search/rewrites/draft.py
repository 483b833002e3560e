"""A Draft is a workload's graph while it is rewritten, with the text that each family of nodes came from."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import count
from math import prod
from typing import Self

import numpy as np

from tilesim.design.patterns import linear
from tilesim.frontends.workload.entries import WorkloadEntry
from tilesim.frontends.workload.load import MAX_NODES
from tilesim.graph.model import (
    Buffer,
    End,
    Graph,
    Input,
    Kernel,
    Link,
    Node,
    Output,
    Port,
    Stated,
    splits_packets,
)
from tilesim.machine.dtypes import DType
from tilesim.machine.model import Machine
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.spec.document import Table
from tilesim.spec.frozen import frozen
from tilesim.spec.names import Budget, copies
from tilesim.spec.schema import read
from tilesim.spec.scope import Scope

SECTIONS = "inputs", "buffers", "kernels", "outputs"
PING_PONG = 2


@frozen
class Family:
    """One entry of the workload makes these nodes. They are numbered in the order of its `for` loops."""

    section: str
    entry: Table | None  # None for buffers that a rewrite made or changed
    loops: Mapping[str, int]
    nodes: Mapping[int, Node]
    changes: Mapping[str, object] = field(default_factory=dict)  # to the entry's keys; None drops one
    remark: str = ""

    @property
    def is_regular(self) -> bool:
        """It isn't if one loop's count depends on another's variable."""
        return len(self.nodes) == prod(self.loops.values())


@dataclass
class Draft:
    machine: Machine
    table: Table  # the workload as it was written
    scope: Scope
    families: dict[str, Family]  # a node's name is its family's
    family_of: Mapping[str, str]  # for each name in the user's own graph
    links: list[Link]
    runs: dict[Node, int]  # a kernel's firings or a buffer's passes, in an iteration
    once: frozenset[Node]
    iterations: int
    frames: int = 1
    paced: frozenset[str] = frozenset()  # these families of ports keep their streams

    @classmethod
    def of(cls, table: Table, scope: Scope, graph: Graph, machine: Machine) -> Self:
        if graph.taken:
            raise Inapplicable("it has hand-written parts")
        families, nodes = dict[str, Family](), dict[Node, Node]()
        for section in SECTIONS:
            written = table.get(section)
            for name, entry in written.items() if isinstance(written, Table) else ():
                entry = entry if isinstance(entry, Table) else Table(entry.location)
                loops, numbered = _members(name, entry, scope, graph)
                if (
                    section in ("buffers", "kernels") and not name.isidentifier()
                ):  # `for` can't copy `conv[0]`
                    name = unused(_identifier(name), {*families, *graph.nodes, *graph.families.values()})
                nodes |= {node: _sized(replace(node, name=name), node, graph) for node in numbered.values()}
                families[name] = Family(section, entry, loops, {n: nodes[old] for n, old in numbered.items()})

        def moved(end: End) -> End:
            node = nodes[end.node]
            whole = isinstance(node, Output) and end.pattern is None and linear(size_of(node), end.location)
            return replace(end, node=node, pattern=whole or end.pattern)

        links = [
            replace(x, source=moved(x.source), targets=tuple(map(moved, x.targets))) for x in graph.links
        ]
        iterations = read(WorkloadEntry, table, scope).iterations
        runs = {new: graph.rates.runs.get(old, 1) for old, new in nodes.items()}
        once = frozenset(new for old, new in nodes.items() if old in graph.rates.once)
        names = {old.name: new.name for old, new in nodes.items()}
        return cls(machine, table, scope, families, names, links, runs, once, iterations, graph.frames)

    def copy(self) -> Self:
        return replace(self, families=dict(self.families), links=list(self.links), runs=dict(self.runs))

    def nodes(self, *sections: str) -> list[Node]:
        return [n for f in self.families.values() if f.section in sections for n in f.nodes.values()]

    def kernels(self, name: str) -> list[Kernel]:
        return [node for node in self.families[name].nodes.values() if isinstance(node, Kernel)]

    def buffers(self, name: str) -> list[Buffer]:
        return [node for node in self.families[name].nodes.values() if isinstance(node, Buffer)]

    def word(self, dtype: DType) -> int:
        """A DMA moves no fewer elements than this at a time."""
        return max(1, self.machine.dma.word // dtype.bytes)

    def readers(self, node: Node) -> list[Link]:
        return [link for link in self.links if link.source.node is node]

    def writers(self, node: Node) -> list[tuple[Link, End]]:
        return [(link, end) for link in self.links for end in link.targets if end.node is node]

    def streams(self, port: Node) -> int:
        return len(self.readers(port)) + len(self.writers(port))

    def can_spread(self, node: Node) -> bool:
        """Says whether a port may have several links. One that has a pace, or times its beats, is one stream."""
        if not isinstance(node, Port) or node.name in self.paced:
            return False
        if node.via == "rtp" or node.rate or node.pad or node.at or splits_packets(node):
            return False
        if isinstance(node, Output):
            return not node.packets and (not node.file or node.file.suffix == ".npy")
        return isinstance(node, Input) and not (node.series.samples and node.series.samples.stalls)

    def takes_any_pattern(self, node: Node) -> bool:
        """Says whether a link at the node can be cut into several, each with its own part."""
        return isinstance(node, Buffer) or self.can_spread(node)

    def is_once(self, link: Link) -> bool:
        return all(end.hold is None or end.node in self.once for end in link.targets)

    def elements(self, link: Link) -> int:
        """Counts what the link carries in an iteration."""
        end = link.source
        assert end.pattern
        stepped = (
            end.node.stepped.get(end.operand.name, 1) if isinstance(end.node, Kernel) and end.operand else 1
        )
        return end.pattern.count * self.runs[end.node] * stepped // (end.hold or 1)

    def change(self, name: str, remark: str = "", **keys: object) -> None:
        """Sets keys of a family's entry, and adds to the comment above it."""
        family = self.families[name]
        remarks = "; ".join(filter(None, [family.remark, remark]))
        self.families[name] = replace(family, changes={**family.changes, **keys}, remark=remarks)

    def swap(self, old: Iterable[Link], new: Iterable[Link]) -> None:
        """The new links take the place of the first old one."""
        leaving = set(old)
        place = next(n for n, link in enumerate(self.links) if link in leaving)
        self.links = [link for link in self.links if link not in leaving]
        self.links[place:place] = new

    def retarget(self, link: Link, old: Collection[End], new: Iterable[End]) -> list[Link]:
        """Changes some of a link's receivers. Returns the link, unless it has none left."""
        targets = *(end for end in link.targets if end not in old), *new
        changed = [replace(link, targets=targets)] if targets else []
        self.swap([link], changed)
        return changed

    def change_ends(self, change: Callable[[End], End]) -> None:
        self.links = [
            replace(x, source=change(x.source), targets=tuple(map(change, x.targets))) for x in self.links
        ]

    def substitute(self, nodes: Mapping[Node, Node]) -> None:
        """Puts changed nodes in the place of others, on the same links."""

        def moved(end: End) -> End:
            node = nodes.get(end.node, end.node)
            if isinstance(node, Kernel) and end.operand and end.operand != node.operands[end.operand.name]:
                operand = node.operands[end.operand.name]
                end = replace(end, operand=operand, pattern=linear(operand.size, end.location))
            return end if node is end.node else replace(end, node=node)

        self.change_ends(moved)
        self.runs |= {new: self.runs[old] for old, new in nodes.items()}
        self.once |= {new for old, new in nodes.items() if old in self.once}
        for name in {node.name for node in nodes}:
            family = self.families[name]
            self.families[name] = replace(family, nodes={n: nodes.get(x, x) for n, x in family.nodes.items()})

    def add_buffer(
        self, name: str, dtype: DType, size: int, passes: int, remark: str, depth: int = PING_PONG
    ) -> Buffer:
        """Adds a buffer to the family of that name, which is made if need be."""
        name = _identifier(name)
        while name in self.families and self.families[name].entry is not None:
            name += "_"
        family = self.families.get(name) or Family("buffers", None, {}, {}, remark=remark)
        buffer = Buffer(
            name=name, location=self.table.location, dtype=dtype, size=size, depth=depth, passes=None
        )
        self.families[name] = replace(
            family, nodes={**family.nodes, max(family.nodes, default=-1) + 1: buffer}
        )
        self.runs[buffer] = passes
        return buffer

    def remove_buffer(self, buffer: Buffer) -> None:
        family = self.families[buffer.name]
        rest = {n: node for n, node in family.nodes.items() if node is not buffer}
        self.families[buffer.name] = replace(family, entry=None, nodes=rest)

    def through_buffer(
        self, link: Link, targets: Collection[End], size: int, name: str, depth: int = PING_PONG
    ) -> tuple[Link, Link]:
        """Puts a new buffer before some of a link's receivers. Returns the links into it and out of it."""
        passes, odd = divmod(self.elements(link), size)
        if odd or link.packet is not None:
            raise Inapplicable(f"no buffer can go on `{link.name}`")
        buffer = self.add_buffer(name, link.dtype, size, passes, f"on the way from {link.source.name}", depth)
        filling, emptying = (
            End(buffer, link.location, pattern=linear(size, link.location)) for _ in range(2)
        )
        onward = Link(emptying, tuple(targets), link.dtype, link.location)
        (inward,) = self.retarget(link, targets, [filling])
        self.links.insert(self.links.index(inward) + 1, onward)
        return inward, onward


def size_of(node: Node) -> int:
    if isinstance(node, Output):
        assert node.size
        return node.size.count
    assert isinstance(node, Input | Buffer)
    return node.size


def unused(stem: str, taken: Collection[str]) -> str:
    names = (f"{stem}{n if n > 1 else ''}" for n in count(1))
    return next(name for name in names if name not in taken)


def _identifier(name: str) -> str:
    return re.sub(r"\W+", "_", name).replace("__", "_").removesuffix("_") if "[" in name else name


def _members(name: str, entry: Table, scope: Scope, graph: Graph) -> tuple[dict[str, int], dict[int, Node]]:
    made = list(copies(entry, scope, Budget(MAX_NODES, "nodes")))
    if not made:
        return {}, {}
    indices = [inner.variables for _, _, inner in made]
    loops = {variable: 1 + max(index[variable] for index in indices) for variable in indices[0]}
    numbers = [
        int(np.ravel_multi_index([*index.values()], [*loops.values()])) if loops else 0 for index in indices
    ]
    return loops, {n: graph.nodes[name + suffix] for n, (suffix, _, _) in zip(numbers, made, strict=True)}


def _sized(node: Node, original: Node, graph: Graph) -> Node:
    """An output may leave its size to its links, and they are about to change."""
    if not isinstance(node, Output) or node.size:
        return node
    ends = graph.attached[original]
    size = max(end.pattern.extent if end.pattern else graph.rates.elements[link] for link, end in ends)
    return replace(node, size=Stated(size, node.location))
