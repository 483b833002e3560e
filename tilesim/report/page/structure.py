"""This is what the page shows of the Design. `names` are the nodes and links that pick a thing out."""

from collections.abc import Iterator
from typing import Any

from tilesim.analysis.deadlock import Deadlock, Hop
from tilesim.analysis.findings import Findings
from tilesim.analysis.flows import Flow, find_flows
from tilesim.analysis.timing import KernelTime, Timing
from tilesim.analysis.topology import Topology
from tilesim.design.ops import Acquire, AcquireEqual
from tilesim.design.tables import Design, Memory
from tilesim.machine.device import Device
from tilesim.machine.model import Machine, Tile
from tilesim.sim.run import Run

MAX_DESCRIPTORS = 64  # that are drawn for one channel

_HAZARDS = {
    "unwritten": "read before it is written",
    "overwritten": "overwritten before it is read",
    "race": "a race",
}

Json = dict[str, Any]


def describe(run: Run, topology: Topology, findings: Findings, machine: Device) -> Json:
    timing, design = findings.timing, run.design
    assert timing
    flows, once = find_flows(run, topology), topology.once()
    names = dict.fromkeys(name for flow in flows for name in (flow.source, flow.target))
    names |= dict.fromkeys(timing.kernels)
    cascades = {stream.owner for stream in design.streams.values() if stream.cascade}
    return {
        "families": {name: each.family for name, each in design.origins.items() if each.family != name},
        "nodes": [_node(name, run, topology, timing) for name in names],
        "flows": [_flow(flow, bool(once & {flow.link, flow.source}), run, cascades) for flow in flows],
        "tiles": _tiles(topology, timing, machine),
        "routes": [{"link": s.owner, "hops": s.route} for s in design.streams.values() if s.route],
        "bankPair": design.bank_pair if isinstance(machine, Machine) else None,
        "stalls": list(_stalls(topology, timing)),
        "locks": list(_locks(topology, timing)),
        "stuck": findings.deadlock and _stuck(findings.deadlock, run, topology),
        "faults": list(_faults(run)),
        "patterns": list(_patterns(run, topology)),
    }


def actor_names(account: str, topology: Topology) -> list[str]:
    """A core's account stands for its kernel, and a channel for its node and its link."""
    if account in topology.cores:
        return [account]
    link = [topology.link(topology.ends[account][0]).name] if account in topology.ends else []
    return [topology.design.node(topology.design.actors[account].owner), *link]


def _flow(flow: Flow, once: bool, run: Run, cascades: set[str]) -> Json:
    """A run that didn't finish has no rates."""
    nbytes = flow.nbytes / (1 if once else run.design.iterations) if flow.nbytes and run.finished else None
    return flow._asdict() | {"nbytes": nbytes, "once": once, "cascade": flow.link in cascades}


def _busy(kernel: KernelTime, timing: Timing) -> float:
    """Returns the share of the period, or of the run if there is no period."""
    return kernel.steady_busy or (kernel.busy + kernel.stalls["memory"]) / max(1, timing.cycles)


def _node(name: str, run: Run, topology: Topology, timing: Timing) -> Json:
    node: Json = topology.node(name)._asdict()
    if kernel := timing.kernels.get(name):
        node |= {
            "busy": _busy(kernel, timing),
            "calls": kernel.calls / (run.design.iterations if run.finished else 1),
        }
        others = (each for each in kernel.called if name not in (each, run.design.node(each)))
        node["called"] = list(dict.fromkeys(map(run.design.family, others)))
    elif copies := topology.copies.get(name):
        node |= {"copies": len(copies), "bytes": topology.design.memories[copies[0]].nbytes}
    return node


def _tiles(topology: Topology, timing: Timing, machine: Device) -> list[Json]:
    design = topology.design
    tiles: dict[Tile, Json] = {}

    def tile(at: Tile) -> Json:
        kind = machine.kind_name(at)
        return tiles.setdefault(at, {"at": at, "kind": kind, "nodes": [], "busy": None, "memories": []})

    for name, kernel in timing.kernels.items():
        if kernel.tile:
            entry = tile(kernel.tile)
            entry["busy"] = (entry["busy"] or 0) + _busy(kernel, timing)
            entry["nodes"].append(name)
    for memory in design.memories.values():
        if memory.tile:
            tile(memory.tile)["memories"].append(_memory(memory, design))
    for actor in design.actors.values():
        if actor.tile and actor.kind != "core":
            entry = tile(actor.tile)
            node, *link = actor_names(actor.name, topology)
            shown = link[0] if link and topology.node(node).kind == "channel" else node
            if entry["kind"] != "compute" and shown not in entry["nodes"]:
                entry["nodes"].append(shown)
    for usage in design.usage:
        if usage.resource == "memory":
            entry = tile(usage.tile)
            entry |= {"used": usage.used, "capacity": usage.available, "users": usage.users}
    return [tiles[at] for at in sorted(tiles)]


def _memory(memory: Memory, design: Design) -> Json:
    return {
        "name": memory.name,
        "node": design.node(memory.owner),
        "address": memory.address,
        "bytes": memory.nbytes,
    }


def _stalls(topology: Topology, timing: Timing) -> Iterator[Json]:
    for name, time in (timing.kernels | timing.ports | timing.channels).items():
        if name not in topology.listeners:
            waits = [vars(wait) for wait in time.waits]
            yield {
                "label": name,
                "names": actor_names(name, topology),
                "cycles": time.reasons(),
                "waits": waits,
            }


def _locks(topology: Topology, timing: Timing) -> Iterator[Json]:
    for name, use in sorted(timing.locks.items(), key=lambda item: item[1].rank):
        actors = {key: list(getattr(use, key).items()) for key in ("waiters", "holders", "releasers")}
        yield {
            **vars(use),
            **actors,  # as pairs, since a script would reorder keys that look like numbers
            "label": name,
            "names": [topology.design.node(topology.design.locks[name].owner)],
            "cores": any(waiter in topology.cores for waiter in use.waiters),
        }


def _stuck(deadlock: Deadlock, run: Run, topology: Topology) -> Json:
    def described(hop: Hop) -> Json:
        op = run.blocked[hop.actor].op if hop.actor in run.blocked else None
        lock = run.design.locks[op.lock] if isinstance(op, Acquire | AcquireEqual) else None
        account = (
            topology.acquirer(lock.name, hop.actor) if lock else topology.listeners.get(hop.actor, hop.actor)
        )
        return {
            "label": account,
            "names": actor_names(account, topology),
            "text": hop.text,
            "waits": hop.actor in run.blocked,
            "full": lock and lock.kind == "free" and lock.owner in deadlock.full,
        }

    cause, victims = (list(map(described, hops)) for hops in (deadlock.cause, deadlock.victims))
    return {"isCycle": deadlock.kind == "cycle", "cause": cause, "victims": victims}


def _faults(run: Run) -> Iterator[Json]:
    """These are marked on the timeline."""
    for hazard in run.hazards:
        yield {
            "label": hazard.actor,
            "cycle": hazard.cycle,
            "text": f"`{hazard.memory}`: {_HAZARDS[hazard.kind]}",
        }
    for overflow in run.overflows:
        yield {
            "label": overflow.actor,
            "cycle": overflow.cycle,
            "text": f"the lock `{overflow.lock}` overflows",
        }
    for drop in run.drops:
        yield {
            "label": drop.push.channel,
            "cycle": drop.cycle,
            "text": "a task is lost, as the queue is full",
        }


def _patterns(run: Run, topology: Topology) -> Iterator[Json]:
    """Yields a channel's descriptors on the first copy of each buffer that it serves."""
    design = run.design
    for actor, transfers in topology.transfers.items():
        served = [design.memories.get(t.memory) or design.arrays[t.memory] for t in transfers]
        firsts = {memory.owner: memory for memory in reversed(served)}
        for memory in firsts.values() if design.actors[actor].kind == "dma" else ():
            own = [transfer for transfer in transfers if transfer.memory == memory.name]
            word = design.streams[own[0].stream].word
            yield {
                "label": actor if len(firsts) == 1 else f"{actor} on {memory.owner}",
                "names": actor_names(actor, topology),
                "buffer": memory.owner,
                "writes": bool(own[0].end),
                "word": word,
                "words": -(memory.nbytes // -word),
                "descriptors": len(own),
                "accesses": [transfer.access for transfer in own[:MAX_DESCRIPTORS]],
            }
