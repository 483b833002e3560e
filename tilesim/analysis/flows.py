"""The graph that a Design carries out: who hands data to whom, and how much in an iteration."""

from collections.abc import Iterator
from typing import NamedTuple

from tilesim.analysis.topology import Topology, node_of
from tilesim.sim.run import Run


class Flow(NamedTuple):
    source: str
    target: str
    link: str | None  # None where the two share a memory
    nbytes: float | None  # an iteration


def find_flows(run: Run, topology: Topology) -> list[Flow]:
    flows = *_streams(run, topology), *_shared_blocks(run, topology), *_by_hand(run, topology)
    return [flow for flow in dict.fromkeys(flows) if flow.source != flow.target]


def _streams(run: Run, topology: Topology) -> Iterator[Flow]:
    actors = run.design.actors
    for stream in run.design.streams.values():
        ends = [topology.users[stream.name, end] for end in range(len(stream.ends))]
        for sender in ends[0]:
            for receiver in (actor for end in ends[1:] for actor in end):
                channel = sender if actors[sender].kind != "core" else receiver  # a core counts no words
                words = run.accounts[channel][channel].words
                nbytes = words * stream.word / run.design.iterations or None
                yield Flow(actors[sender].owner, actors[receiver].owner, stream.owner, nbytes)


def _shared_blocks(run: Run, topology: Topology) -> Iterator[Flow]:
    """From each kernel that writes a block to each that reads it in place."""
    users: dict[tuple[str, str], list[str]] = {}
    for kernel in run.design.kernels.values():
        for binding in kernel.bindings:
            owner = run.design.memories[binding.copies[0]].owner
            users.setdefault((owner, binding.role), []).append(kernel.owner)
    for lock in run.design.locks.values():
        if lock.kind == "full" and (lock.owner, "out") in users:
            block = run.design.memories[topology.copies[lock.owner][0]].nbytes
            nbytes = block * sum(run.locks[lock.name].released.values()) / run.design.iterations
            for reader in users.get((lock.owner, "in"), ()):
                yield Flow(users[lock.owner, "out"][0], reader, None, nbytes)


def _by_hand(run: Run, topology: Topology) -> Iterator[Flow]:
    """A hand-written channel or core is a node of its own, beside the memories that it uses."""
    design = run.design
    for actor, transfers in topology.transfers.items():
        owner = design.actors[actor].owner
        for transfer in transfers:
            memory = node_of((design.memories.get(transfer.memory) or design.arrays[transfer.memory]).owner)
            yield Flow(owner, memory, None, None) if transfer.end else Flow(memory, owner, None, None)
    for kernel in design.kernels.values():
        for binding in kernel.bindings:
            for name in dict.fromkeys(design.memories[copy].owner for copy in binding.copies):
                if name == node_of(name):
                    ends = (kernel.owner, name) if binding.role == "out" else (name, kernel.owner)
                    yield Flow(*ends, None, None)
