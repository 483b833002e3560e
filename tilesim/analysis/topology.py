"""The user's nodes and links, as far as the Design's tables tell them."""

from collections import defaultdict
from typing import NamedTuple

from tilesim.design.ops import Acquire, Move, Release, Transfer
from tilesim.design.tables import Design


class Subject(NamedTuple):
    """Something that can be to blame: a node or a link, by the name that the workload gives it."""

    name: str
    kind: str  # kernel, input, output, link, dram, buffer, channel, lock or host


class Topology:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.users: dict[tuple[str, int], list[str]] = defaultdict(list)  # the actors at a stream's end
        self.ends: dict[str, tuple[str, int]] = {}  # the stream, and its end, that a channel or port serves
        self.transfers: dict[str, dict[Transfer, None]] = defaultdict(dict)  # each actor's, in order
        self.acquirers: dict[str, list[str]] = defaultdict(list)
        self.releasers: dict[str, list[str]] = defaultdict(list)
        self.copies: dict[str, list[str]] = defaultdict(list)  # the memories of a buffer or a kernel's port
        for actor, op, _ in design.operations():
            if isinstance(op, Transfer | Move):
                _add(self.users[op.stream, op.end], actor)
            if isinstance(op, Transfer):
                self.ends.setdefault(actor, (op.stream, op.end))
                self.transfers[actor][op] = None
            elif isinstance(op, Acquire | Release):
                _add((self.acquirers if isinstance(op, Acquire) else self.releasers)[op.lock], actor)
        for memory in design.memories.values():
            self.copies[memory.owner].append(memory.name)
        self._cores = {actor.owner for actor in design.actors.values() if actor.kind == "core"}

    def node(self, name: str) -> Subject:
        design = self.design
        if name in design.arrays:
            return Subject(name, "input" if design.arrays[name].feed else "output")
        if name in design.kernels or name in self._cores:
            return Subject(name, "kernel")
        if name in design.actors:
            return Subject(name, "host" if design.actors[name].kind == "host" else "channel")
        return Subject(name, "buffer" if name in self.copies else "lock")

    def link(self, stream: str) -> Subject:
        return Subject(self.design.streams[stream].owner, "link")

    def once(self) -> set[str]:
        """Finds the nodes and links that run only once, as weights and a host's setup do."""
        senders = (actor for array in self.design.arrays.values() if array.once for actor in array.shares)
        links = {self.link(self.ends[actor][0]).name for actor in senders}
        return links | {name for name, origin in self.design.origins.items() if origin.once}

    def slow_port(self, actor: str) -> Subject | None:
        """The input or output that the actor serves, if it holds the stream below the stream's own rate."""
        owner = self.design.actors[actor].owner
        if owner not in self.design.arrays or actor not in self.ends:
            return None
        stream, end = self.ends[actor]
        periods = [each.period for each in self.design.streams[stream].ends]
        return self.node(owner) if periods[end] > min(periods) else None

    def mover(self, actor: str) -> Subject:
        """What a channel's own time counts toward."""
        if actor not in self.ends:
            return self.node(self.design.node(self.design.actors[actor].owner))
        return self.slow_port(actor) or self.link(self.ends[actor][0])

    def tile_kind(self, actor: str) -> str:
        """`compute`, `memory` or `interface`, going by the memory that the actor works on."""
        if not self.transfers[actor]:
            return "compute"
        memory = self.design.memories.get(next(iter(self.transfers[actor])).memory)
        if memory is None or memory.in_dram:
            return "interface"
        return "compute" if memory.tile and memory.tile.row not in self.design.memory_rows else "memory"

    def sides(self) -> dict[str, tuple[list[str], list[str]]]:
        """The actors that fill each buffer or kernel's port, and those that free it."""
        sides: dict[str, tuple[list[str], list[str]]] = {}
        for lock in self.design.locks.values():
            if lock.owner in self.copies and lock.kind != "arbiter":
                side = sides.setdefault(lock.owner, ([], []))[lock.kind == "full"]
                for actor in self.acquirers[lock.name]:
                    _add(side, actor)
        return sides


def _add(names: list[str], name: str) -> None:
    if name not in names:
        names.append(name)
