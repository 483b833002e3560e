"""What every kind of node needs from its links: stream names, descriptor chains and DMA channels."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from tilesim.design.encode import encode
from tilesim.design.ops import Access, Acquire, Descriptor, Ops, Release, Transfer, contiguous
from tilesim.design.patterns import Pattern
from tilesim.design.tables import Actor, Lock, Memory, Timing
from tilesim.graph.model import End, Graph, Link, Port, has_several
from tilesim.machine.model import Dma, DmaDirection, Machine
from tilesim.spec.diagnostics import Diagnostic, Faults, Location


@dataclass(eq=False)
class Group:
    """The copies of one buffer, with the locks and channels that must be within reach of them."""

    memories: list[Memory]
    locks: list[Lock] = field(default_factory=list)
    channels: dict[End, Actor] = field(default_factory=dict)

    def lock(self, suffix: str, kind: Literal["free", "full"], initial: int) -> str:
        first = self.memories[0]
        name = f"{first.owner}.{suffix}"
        self.locks.append(
            Lock(name=name, owner=first.owner, location=first.location, kind=kind, initial=initial)
        )
        return name


def copy_names(owner: str, depth: int) -> list[str]:
    return [owner] if depth == 1 else [f"{owner}.{slot}" for slot in range(depth)]


def way_of(link: Link, end: End) -> DmaDirection:
    return "mm2s" if end is link.source else "s2mm"


def is_rtp(link: Link) -> bool:
    return isinstance(link.source.node, Port) and link.source.node.via == "rtp"


def is_cascade(link: Link) -> bool:
    return any(end.role in ("cascade_in", "cascade_out") for end in link.ends)


def locked(
    acquire: Acquire | None, transfers: Iterable[Transfer], release: Release | None
) -> list[Descriptor]:
    """A chain that acquires before its first word and releases after its last."""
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
        self._chains: dict[tuple[Pattern, int, Dma], tuple[Access, ...]] = {}
        self.streams, self.names = channel_names(graph)

    def word(self, link: Link) -> int:
        if is_rtp(link):
            return link.dtype.bytes
        return self.machine.core.cascade_bits // 8 if is_cascade(link) else self.machine.dma.word

    def blocks(self, link: Link, end: End) -> int:
        """In the whole run."""
        return self.graph.rates.blocks.get(end, 1) * self.graph.rounds(link)

    def transfers(self, link: Link, end: End, memory: str, chain: Iterable[Access]) -> list[Transfer]:
        packet = link.packet if end is link.source else None
        return [
            Transfer(self.streams[link], link.ends.index(end), memory, access, packet) for access in chain
        ]

    def chain(self, link: Link, end: End, pattern: Pattern, dma: Dma) -> tuple[Access, ...]:
        """The pattern's descriptors. After a fault, a stand-in lets the other checks go on."""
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
        """The DMA channel at an end or, for a run-time parameter, the host's write in its place."""
        dram = isinstance(end.node, Port)
        return Actor(
            name=self.names[end],
            owner=end.node.name,
            location=end.location,
            kind="port" if is_rtp(link) else "dma",
            program=program,
            timing=dma_timing(self.machine, way_of(link, end), dram),
            way=way_of(link, end),
            dram=dram,
        )

    def check_credits(self, owner: str, credits: int, where: Location) -> None:
        if credits > (limit := self.machine.locks.max_value):
            message = (
                f"`{owner}` needs a lock that counts to {credits:,}, and one stops at {limit}; use less depth"
            )
            self.faults.add(Diagnostic("lock-value", message, where, credits, limit, "credits"))


def dma_timing(machine: Machine, way: DmaDirection, dram: bool) -> Timing:
    timing = Timing(machine.locks.dma_latency, machine.locks.dma_interval, gap=machine.dma.descriptor_gap)
    if not dram or not (memory := machine.interface.dram):
        return timing
    return (
        timing._replace(start=memory.read_latency)
        if way == "mm2s"
        else timing._replace(drain=memory.write_latency)
    )


def channel_names(graph: Graph) -> tuple[dict[Link, str], dict[End, str]]:
    """What the Design calls each link's stream, and the actor at each end."""
    streams: dict[Link, str] = {}
    names: dict[End, str] = {}
    taken: set[str] = set()
    merged: dict[str, str] = {}
    for link in graph.links:
        name = _unique(link.name, taken)
        names |= {
            end: _unique(_channel_name(link, end), taken) if has_several(end.node) else end.name
            for end in link.ends
        }
        receiver = names[link.targets[0]]
        # Packets to one receiver arrive on one stream.
        streams[link] = name if link.packet is None else merged.setdefault(receiver, name)
    return streams, names


def _channel_name(link: Link, end: End) -> str:
    return f"{end.name}->{link.targets[0].name}" if end is link.source else f"{end.name}<-{link.source.name}"


def _unique(name: str, taken: set[str]) -> str:
    candidates = (name if n == 1 else f"{name}#{n}" for n in range(1, len(taken) + 2))
    taken.add(unique := next(candidate for candidate in candidates if candidate not in taken))
    return unique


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
