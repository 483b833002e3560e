"""What the page shows of the Design itself. `names` are the nodes and links that pick a thing out."""

from collections.abc import Iterator
from typing import Any

from tilesim.analysis.findings import Findings
from tilesim.analysis.flows import Flow, find_flows
from tilesim.analysis.timing import ChannelTime, KernelTime, Timing
from tilesim.analysis.topology import Topology
from tilesim.design.tables import Design, Memory
from tilesim.machine.device import Device
from tilesim.machine.model import Machine, Tile
from tilesim.sim.run import Run

MAX_DESCRIPTORS = 64  # that are drawn for one channel

Json = dict[str, Any]


def describe(run: Run, topology: Topology, findings: Findings, machine: Device) -> Json:
    timing, design = findings.timing, run.design
    assert timing
    flows, once = find_flows(run, topology), topology.once()
    names = dict.fromkeys(name for flow in flows for name in (flow.source, flow.target))
    names |= dict.fromkeys(timing.kernels)
    return {
        "families": {name: each.family for name, each in design.origins.items() if each.family != name},
        "nodes": [_node(name, topology, timing) for name in names],
        "flows": [_flow(flow, bool(once & {flow.link, flow.source}), design.iterations) for flow in flows],
        "tiles": _tiles(run, timing, machine),
        "routes": [{"link": s.owner, "hops": s.route} for s in design.streams.values() if s.route],
        "bankPair": design.bank_pair if isinstance(machine, Machine) else None,
        "stalls": list(_stalls(run, topology, timing)),
        "patterns": list(_patterns(run, topology)),
    }


def actor_names(actor: str, run: Run, topology: Topology) -> list[str]:
    row = run.design.actors[actor]
    if row.kind == "core":
        return list(run.accounts[actor])
    link = [topology.link(topology.ends[actor][0]).name] if actor in topology.ends else []
    return [run.design.node(row.owner), *link]


def _flow(flow: Flow, once: bool, iterations: int) -> Json:
    return flow._asdict() | {
        "nbytes": flow.nbytes and flow.nbytes / (1 if once else iterations),
        "once": once,
    }


def _busy(kernel: KernelTime, timing: Timing) -> float:
    """In the steady state, if there is one."""
    return kernel.steady_busy or (kernel.busy + kernel.stalls["memory"]) / max(1, timing.cycles)


def _node(name: str, topology: Topology, timing: Timing) -> Json:
    node: Json = topology.node(name)._asdict()
    if kernel := timing.kernels.get(name):
        node |= {"busy": _busy(kernel, timing), "calls": kernel.calls / topology.design.iterations}
    elif copies := topology.copies.get(name):
        node |= {"copies": len(copies), "bytes": topology.design.memories[copies[0]].nbytes}
    return node


def _tiles(run: Run, timing: Timing, machine: Device) -> list[Json]:
    design = run.design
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
            if entry["kind"] != "compute" and design.node(actor.owner) not in entry["nodes"]:
                entry["nodes"].append(design.node(actor.owner))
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


def _stalls(run: Run, topology: Topology, timing: Timing) -> Iterator[Json]:
    def row(name: str, names: list[str], time: KernelTime | ChannelTime) -> Json:
        return {
            "label": name,
            "names": names,
            "cycles": {"busy": time.busy, **time.stalls, "idle": time.idle},
        }

    yield from (row(name, [name], time) for name, time in timing.kernels.items())
    for name, channel in (timing.ports | timing.channels).items():
        yield row(name, actor_names(name, run, topology), channel)


def _patterns(run: Run, topology: Topology) -> Iterator[Json]:
    """A channel's descriptors on the first copy of each buffer that it serves."""
    design = run.design
    for actor, transfers in topology.transfers.items():
        served = [design.memories.get(t.memory) or design.arrays[t.memory] for t in transfers]
        firsts = {memory.owner: memory for memory in reversed(served)}
        for memory in firsts.values() if design.actors[actor].kind == "dma" else ():
            own = [transfer for transfer in transfers if transfer.memory == memory.name]
            word = design.streams[own[0].stream].word
            yield {
                "label": actor if len(firsts) == 1 else f"{actor} on {memory.owner}",
                "names": actor_names(actor, run, topology),
                "buffer": memory.owner,
                "writes": bool(own[0].end),
                "word": word,
                "words": -(memory.nbytes // -word),
                "descriptors": len(own),
                "accesses": [transfer.access for transfer in own[:MAX_DESCRIPTORS]],
            }
