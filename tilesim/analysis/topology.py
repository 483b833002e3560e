"""The topology is the user's nodes and links, as far as the Design's tables tell them."""

from collections import defaultdict
from typing import NamedTuple

from tilesim.design.ops import Acquire, AcquireEqual, Call, Move, Release, SetLock, Transfer, Turn
from tilesim.design.tables import Design, Lock


class Subject(NamedTuple):
    """A subject is a node or a link that can be to blame, by the name that the workload gives it."""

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
        # By actor, and then by a lock that it holds, these are the locks whose release ends that hold.
        self.partners: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.copies: dict[str, list[str]] = defaultdict(list)  # the memories of a buffer or a kernel's port
        self.cores = {actor.name: actor.name for actor in design.actors_of("core")}  # by account
        self.calls: dict[str, dict[Call, None]] = defaultdict(dict)  # each account's, in order
        self._accounts: dict[tuple[str, str, bool], str] = {}  # by lock, actor and whether it acquires
        turns: dict[str, str] = {}  # the kernel that each shared core has come to
        for actor, op, _ in design.operations():
            if isinstance(op, Turn) and actor in self.cores:
                turns[actor], self.cores[op.kernel] = op.kernel, actor
            elif isinstance(op, Call):
                self.calls[turns.get(actor, actor)][op] = None
            elif actor in turns and isinstance(op, Acquire | AcquireEqual | Release | SetLock):
                self._accounts[op.lock, actor, isinstance(op, Acquire | AcquireEqual)] = turns[actor]
            if isinstance(op, Transfer | Move):
                _add(self.users[op.stream, op.end], actor)
            if isinstance(op, Transfer):
                self.ends.setdefault(actor, (op.stream, op.end))
                self.transfers[actor][op] = None
            elif isinstance(op, Acquire | Release):
                _add((self.acquirers if isinstance(op, Acquire) else self.releasers)[op.lock], actor)
            if isinstance(op, Release) and op.ends:
                _add(self.partners[actor][op.ends[0]], op.lock)
        for memory in design.memories.values():
            self.copies[memory.owner].append(memory.name)
        # An accelerator's copy ends at a port that only listens. Users know both ends by the sender's name.
        self.listeners = {
            actor.name: self.users[self.ends[actor.name][0], 0][0]
            for actor in design.actors_of("port")
            if actor.way == "s2mm" and actor.owner not in design.arrays and actor.name in self.ends
        }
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

    def acquirer(self, lock: str, actor: str) -> str:
        """Returns the actor's name or, on a shared core, that of the kernel which acquires the lock."""
        return self._accounts.get((lock, actor, True), actor)

    def releaser(self, lock: str, actor: str) -> str:
        return self._accounts.get((lock, actor, False)) or self.listeners.get(actor, actor)

    def port(self, account: str, lock: Lock) -> str | None:
        """Returns the kernel's operand whose memories the lock guards, if there is one."""
        bindings = (binding for call in self.calls[account] for binding in self.design.operands(call))
        return next(
            (b.operand for b in bindings if self.design.memories[b.copies[0]].owner == lock.owner), None
        )

    def subject(self, actor: str) -> Subject:
        """Returns what an actor's own time counts toward."""
        return Subject(actor, "kernel") if actor in self.cores else self.mover(actor)

    def link(self, stream: str) -> Subject:
        return Subject(self.design.streams[stream].owner, "link")

    def once(self) -> set[str]:
        """Finds the nodes and links that run only once, as weights and a host's setup do."""
        senders = (actor for array in self.design.arrays.values() if array.once for actor in array.shares)
        links = {self.link(self.ends[actor][0]).name for actor in senders}
        return links | {name for name, origin in self.design.origins.items() if origin.once}

    def slow_port(self, actor: str) -> Subject | None:
        """Returns the input or output that the actor serves, if that holds the stream below its own rate."""
        owner = self.design.actors[actor].owner
        if owner not in self.design.arrays or actor not in self.ends:
            return None
        stream, end = self.ends[actor]
        periods = [each.period for each in self.design.streams[stream].ends]
        return self.node(owner) if periods[end] > min(periods) else None

    def read_gap(self, actor: str) -> float:
        """Returns the cycles that a channel waits for each word of DRAM, however much bandwidth is to spare."""
        row, dram = self.design.actors[actor], self.design.dram
        if not (dram and dram.channel_reads and row.dram and row.way == "mm2s" and actor in self.ends):
            return 0
        stream = self.design.streams[self.ends[actor][0]]
        return max(0.0, float(stream.word / dram.channel_reads - stream.ends[0].period))

    def mover(self, actor: str) -> Subject:
        """Returns what a channel's own time counts toward."""
        if actor not in self.ends:
            return self.node(self.design.node(self.design.actors[actor].owner))
        return self.slow_port(actor) or self.link(self.ends[actor][0])

    def tile_kind(self, actor: str) -> str:
        """Returns `compute`, `memory` or `interface`, going by the memory that the actor works on."""
        if not self.transfers[actor]:
            return "compute"
        memory = self.design.memories.get(next(iter(self.transfers[actor])).memory)
        if memory is None or memory.in_dram:
            return "interface"
        return "compute" if memory.tile and memory.tile.row not in self.design.memory_rows else "memory"

    def sides(self) -> dict[str, tuple[list[str], list[str]]]:
        """Returns the actors that fill each buffer or kernel's port, and those that free it."""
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
