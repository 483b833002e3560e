"""Buffers and ports can be wired before anything is placed, so every attempt shares them."""

from tilesim.design.tables import Actor
from tilesim.graph.model import Buffer, End, Input, Link, Output
from tilesim.mapping.buffers import wire_buffer
from tilesim.mapping.memory_tiles import homeless, impossible
from tilesim.mapping.ports import wire_port
from tilesim.mapping.sharing import share_channels
from tilesim.mapping.wiring import Group, Wiring, is_rtp


class Parts:
    def __init__(self, wiring: Wiring) -> None:
        graph, machine, self.wiring = wiring.graph, wiring.machine, wiring
        self.sharing = share_channels(wiring)
        self.taken = self.sharing.added_to(wiring.taken)
        self.buffers: dict[Buffer, Group] = {}
        for buffer in graph.every(Buffer):
            if fault := homeless(buffer, machine):
                wiring.faults.add(fault)
                continue
            group = wire_buffer(buffer, wiring)
            reasons = [] if buffer.via else impossible(buffer, group, machine, graph.borrow_neighbours)
            wiring.faults.diagnostics += reasons
            if not reasons:
                self.buffers[buffer] = group
        ports = [node for node in graph.nodes.values() if isinstance(node, Input | Output)]
        self.ports = [
            wire_port(p, wiring) for p in ports if graph.attached[p] or p.name in wiring.taken.arrays
        ]
        actors = {end: actor for port in self.ports for end, actor in port.actors.items()}
        actors |= {end: a for group in self.buffers.values() for end, a in group.channels.items() if a.dram}
        links = [link for link in graph.links if not is_rtp(link)]
        self.interface_ends: list[tuple[Link, End, Actor]] = [
            (link, end, actors[end]) for link in links for end in link.ends if end in actors
        ]
