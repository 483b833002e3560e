"""Every kind of node gets from its links their connections, descriptor chains and DMA channels."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from tilesim.backend.addresses import with_memory_tile_addresses
from tilesim.design.builder import Builder, dma_channel, transfers_on, unused
from tilesim.design.encode import encode
from tilesim.design.ops import Access, Acquire, Descriptor, Ops, Release, Transfer, contiguous
from tilesim.design.patterns import Pattern
from tilesim.design.tables import Actor, Connection, Endpoint, Lock, Memory
from tilesim.graph.model import Buffer, End, Graph, Link, Port, has_several
from tilesim.machine.model import Dma, DmaDirection, Machine
from tilesim.spec.diagnostics import Diagnostic, Faults


@dataclass(eq=False)
class Group:
    """A group is the copies of one buffer, with the locks and channels that must be within reach of them."""

    memories: list[Memory]
    locks: list[Lock] = field(default_factory=list)
    channels: dict[End, Actor] = field(default_factory=dict)
    purposes: dict[str, str] = field(default_factory=dict)  # each lock's, such as `free`

    def lock(
        self,
        purpose: str,
        kind: Literal["free", "full"],
        initial: int,
        binary: bool = False,
        number: int | None = None,
    ) -> str:
        first = self.memories[0]
        name = f"{first.owner}.{purpose}" + ("" if number is None else f"[{number}]")
        self.purposes[name] = purpose
        lock = Lock(name=name, owner=first.owner, location=first.location, kind=kind, initial=initial)
        self.locks.append(replace(lock, binary=first.owner) if binary else lock)
        return name


def copy_names(owner: str, depth: int) -> list[str]:
    return [owner] if depth == 1 else [f"{owner}.{slot}" for slot in range(depth)]


def way_of(link: Link, end: End) -> DmaDirection:
    return "mm2s" if end is link.source else "s2mm"


def is_rtp(link: Link) -> bool:
    return any(isinstance(end.node, Port) and end.node.via == "rtp" for end in link.ends)


def is_cascade(link: Link) -> bool:
    return any(end.role in ("cascade_in", "cascade_out") for end in link.ends)


def locked(
    acquire: Acquire | None, transfers: Iterable[Transfer], release: Release | None
) -> list[Descriptor]:
    """Returns a chain that acquires before its first word and releases after its last."""
    chain = list(transfers)
    last = len(chain) - 1
    return [
        Descriptor(acquire if n == 0 else None, transfer, release if n == last else None)
        for n, transfer in enumerate(chain)
    ]


class Wiring:
    def __init__(self, graph: Graph, machine: Machine, faults: Faults, depths: Mapping[str, int]) -> None:
        self.graph, self.machine, self.faults = graph, machine, faults
        self.depths = depths  # that replace the workload's, by the name of a buffer or a kernel's port
        self.taken = with_memory_tile_addresses(graph.taken or self.new_builder().build(), machine)
        self.connections = connect_links(graph.links, self.new_builder())
        self.families = {
            self.name(link, end): _channel_name(link, end, graph.family)
            for link in graph.links
            for end in link.ends
            if has_several(end.node)
        }
        self._chains: dict[tuple[Pattern, int, Dma], tuple[Access, ...]] = {}

    def new_builder(self) -> Builder:
        return Builder(self.machine, self.graph.name, self.graph.iterations, self.faults)

    def name(self, link: Link, end: End) -> str:
        """Returns the name of the actor at an end."""
        return self.connections[link].ends[link.ends.index(end)].name

    def word(self, link: Link) -> int:
        return self.connections[link].word

    def blocks(self, link: Link, end: End) -> int:
        """Counts the blocks that pass an end in the whole run."""
        return self.graph.rates.blocks.get(end, 1) * self.graph.rounds(link)

    def transfers(self, link: Link, end: End, memory: str, chain: Iterable[Access]) -> list[Transfer]:
        return transfers_on(self.connections[link], link.ends.index(end), memory, chain)

    def chain(self, link: Link, end: End, pattern: Pattern, dma: Dma) -> tuple[Access, ...]:
        """Returns the pattern's descriptors. After a fault, a stand-in lets the other checks go on."""
        if is_rtp(link):
            return (contiguous(pattern.count, pattern.tilings[0].offset[0]),)
        key = pattern, link.dtype.bytes, dma
        if key not in self._chains:
            self._chains[key] = (contiguous(1),)
            if not (dma.padding and end is link.source) and (fault := _overhang(pattern, end)):
                self.faults.add(fault)
                return self._chains[key]
            with self.faults.gathering():
                self._chains[key] = encode(pattern, link.dtype.bytes, self.word(link), dma, end.name)
            if end.shaped and (count := len(self._chains[key])) > len(pattern.tilings):
                message = (
                    f"the pattern at `{end.name}` doesn't fit one descriptor, so it is split into {count:,}"
                )
                self.faults.add(
                    Diagnostic("split", message, pattern.location, count, None, "descriptors", "note")
                )
        return self._chains[key]

    def channel(self, link: Link, end: End, program: Ops) -> Actor:
        """Returns the DMA channel at an end or, for a run-time parameter, the host's write in its place."""
        dram = isinstance(end.node, Port | Buffer) and end.node.via == "dram"
        row = dma_channel(
            self.machine, self.name(link, end), end.node.name, end.location, way_of(link, end), dram
        )
        return replace(row, kind="port" if is_rtp(link) else "dma", program=program)


def connect_links(links: tuple[Link, ...], builder: Builder) -> dict[Link, Connection]:
    """Packets bound for one receiver meet at one arbiter, which the workload may share with others."""
    taken: set[str] = set()

    def endpoint(link: Link, end: End) -> Endpoint:
        if end.operand and not end.operand.in_memory:
            return Endpoint(end.node.name, end.operand.name)
        if not has_several(end.node):
            return Endpoint(end.name)
        taken.add(name := unused(_channel_name(link, end, str), taken))
        return Endpoint(name)

    ends = {link: [endpoint(link, end) for end in link.ends] for link in links}
    arbiters = {ends[link][1]: link.arbiter for link in links if link.arbiter}
    return {
        link: builder.connect(
            link.name,
            link.location,
            source,
            targets,
            link.dtype,
            link.packet,
            arbiters.get(targets[0], link.targets[0].name),
            "rtp" if is_rtp(link) else "cascade" if is_cascade(link) else "switched",
            tuple(end.fifo for end in link.targets),
        )
        for link, (source, *targets) in ends.items()
    }


def _channel_name(link: Link, end: End, naming: Callable[[str], str]) -> str:
    arrow, other = ("->", link.targets[0]) if end is link.source else ("<-", link.source)
    return f"{end.called(naming)}{arrow}{other.called(naming)}"


def _overhang(pattern: Pattern, end: End) -> Diagnostic | None:
    for tiling in pattern.tilings:
        if (dimension := tiling.overhang()) is not None:
            (low, high), size = tiling.span(dimension), tiling.boundary[dimension]
            message = (
                f"the pattern at `{end.name}` runs from {low:,} to {high:,} along dimension {dimension}, outside "
                f"0 to {size - 1:,}; only a read from a memory tile can pad with zeros"
            )
            return Diagnostic("padding", message, pattern.location, high - min(low, 0) + 1, size, "elements")
    return None
