"""Flows say who hands data to whom in a Design, and how much."""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from tilesim.analysis.topology import Topology
from tilesim.design.ops import Binding, Call
from tilesim.design.tables import Design, Kernel
from tilesim.sim.run import Run


class Flow(NamedTuple):
    source: str
    target: str
    link: str | None  # None where the two share a memory
    nbytes: float | None  # in the whole run


def find_flows(run: Run, topology: Topology) -> list[Flow]:
    flows = *_streams(run, topology), *_shared_blocks(run, topology), *_named_memories(run)
    return [flow for flow in dict.fromkeys(flows) if flow.source != flow.target]


def _streams(run: Run, topology: Topology) -> Iterator[Flow]:
    actors = run.design.actors
    for stream in run.design.streams.values():
        ends = [topology.users[stream.name, end] for end in range(len(stream.ends))]
        for sender in ends[0]:
            for receiver in (actor for end in ends[1:] for actor in end):
                channel = sender if actors[sender].kind != "core" else receiver  # a core counts no words
                words = run.accounts[channel][channel].words
                nbytes = words * stream.word or None
                pairs = product(_served(sender, topology), _served(receiver, topology))
                yield from (Flow(source, target, stream.owner, nbytes) for source, target in pairs)


def _served(actor: str, topology: Topology) -> list[str]:
    """A hand-written channel, or a host's copy, belongs to no node. It stands for the memories that it uses."""
    design = topology.design
    owner = design.actors[actor].owner
    if topology.node(owner).kind != "channel":
        return [owner]
    memories = (design.memories.get(t.memory) or design.arrays[t.memory] for t in topology.transfers[actor])
    return list(dict.fromkeys(design.node(memory.owner) for memory in memories))


def _shared_blocks(run: Run, topology: Topology) -> Iterator[Flow]:
    """Yields a flow from each kernel that writes a block to each that reads it in place."""
    users: dict[tuple[str, str], list[str]] = {}
    for kernel, binding in _bindings(run.design):
        owner = run.design.memories[binding.copies[0]].owner
        users.setdefault((owner, binding.role), []).append(kernel.owner)
    for lock in run.design.locks.values():
        if lock.kind == "full" and (lock.owner, "out") in users:
            block = run.design.memories[topology.copies[lock.owner][0]].nbytes
            nbytes = block * sum(run.locks[lock.name].released.values())
            for reader in users.get((lock.owner, "in"), ()):
                yield Flow(users[lock.owner, "out"][0], reader, None, nbytes)


def _named_memories(run: Run) -> Iterator[Flow]:
    """Yields the flows between a kernel and the memories that are nodes of their own."""
    design = run.design
    for kernel, binding in _bindings(design):
        for name in dict.fromkeys(design.memories[copy].owner for copy in binding.copies):
            if name == design.node(name) and name not in design.kernels:
                if binding.role != "out":
                    yield Flow(name, kernel.owner, None, None)
                if binding.role in ("out", "inout"):
                    yield Flow(kernel.owner, name, None, None)


def _bindings(design: Design) -> list[tuple[Kernel, Binding]]:
    """Lists the operands that each kernel has in every call, and those that single calls give it."""
    calls = (op for _, op, _ in design.operations() if isinstance(op, Call))
    given = ((design.kernels[call.kernel], binding) for call in calls for binding in call.operands)
    return [
        *((kernel, b) for kernel in design.kernels.values() for b in kernel.bindings),
        *dict.fromkeys(given),
    ]
