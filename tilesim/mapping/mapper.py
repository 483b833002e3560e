"""The mapper wires each node of a graph, and places the parts round what is already taken."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Self, TypeVar

from tilesim.backend import finish
from tilesim.backend.routing import with_routes
from tilesim.design.tables import Actor, Design, Lock, Memory
from tilesim.design.verify import misplaced
from tilesim.design.verify.resources import enter_routes, stack_size
from tilesim.graph.model import Buffer, End, Graph, Input, Kernel, Output
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.blocks import Blocks, is_shared, private_operands, wire_by_dma, wire_private, wire_shared
from tilesim.mapping.buffers import wire_buffer
from tilesim.mapping.compute_tiles import place_kernels
from tilesim.mapping.data_memory import place_blocks
from tilesim.mapping.interface_tiles import place_ports
from tilesim.mapping.layout import PACKINGS, Layout, Packing, Stack, wrong_pins
from tilesim.mapping.memory_tiles import homeless, impossible, place_buffers
from tilesim.mapping.origins import origins
from tilesim.mapping.ports import wire_port
from tilesim.mapping.programs import core_program, kernel_row
from tilesim.mapping.wiring import Group, Wiring, is_rtp
from tilesim.spec.diagnostics import Faults, Refused

P = TypeVar("P", Memory, Lock, Actor)


def map_graph(
    graph: Graph, machine: Machine, faults: Faults, depths: Mapping[str, int] | None = None
) -> Design:
    """The same graph always gives the same Design. Raises with every fault, those in `faults` included."""
    attempt = None
    with faults.gathering():
        if pins := [*wrong_pins(graph, machine), *(misplaced(graph.taken, machine) if graph.taken else ())]:
            raise Refused(*pins)
        attempt = _best_attempt(_Parts(Wiring(graph, machine, faults, depths or {})))
        faults.diagnostics += attempt.faults.diagnostics
    if attempt is None:
        faults.raise_if_failed()
    assert attempt and attempt.design
    design = finish(attempt.design, machine, faults)
    return replace(design, remarks=design.remarks + graph.remarks)


class _Parts:
    """These parts can be wired before anything is placed."""

    def __init__(self, wiring: Wiring) -> None:
        graph, machine, self.wiring = wiring.graph, wiring.machine, wiring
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


def _best_attempt(parts: _Parts) -> "_Attempt":
    """Returns the tightest packing that fits, or else the one with the fewest faults."""
    routed, overdrawn = [], []
    for packing in PACKINGS:
        attempt = _Attempt(parts, packing)
        if attempt.fault_count():
            overdrawn.append(attempt)  # routing takes long, and can't mend it
            continue
        routed.append(attempt.route())
        if not attempt.fault_count():
            return attempt
    return min(routed or [min(overdrawn, key=_Attempt.fault_count).route()], key=_Attempt.fault_count)


class _Attempt:
    def __init__(self, parts: _Parts, packing: Packing) -> None:
        self.faults = Faults()
        self.design: Design | None = None
        self._parts, self._wiring = parts, parts.wiring
        self._graph, self._machine = parts.wiring.graph, parts.wiring.machine
        self._layout = layout = Layout(self._graph, self._wiring.taken, self._machine, packing)
        self._ledger = layout.ledger
        place_buffers({buffer: group for buffer, group in parts.buffers.items() if not buffer.via}, layout)
        place_kernels(layout, self._wiring.depths)
        self._cores = self._claim_cores()
        self._shared = {link for link in self._graph.links if is_shared(link, layout.tiles, self._machine)}
        self._blocks = self._wire_blocks()
        place_blocks(self._blocks, layout, self.faults)
        self._groups = [*parts.buffers.values(), *(blocks.group for blocks in self._blocks)]
        self._place_ports()

    def route(self) -> Self:
        self.design = with_routes(self._design(), self._machine)
        enter_routes(self.design, self._ledger)
        return self

    def fault_count(self) -> int:
        return len(self.faults.diagnostics) + len(self._ledger.overdrafts())

    def _claim_cores(self) -> dict[Tile, list[Kernel]]:
        """Takes each core's stack, and returns the kernels that take turns on it."""
        cores: dict[Tile, list[Kernel]] = {}
        for kernel in self._graph.every(Kernel):
            if not kernel.by_hand:
                cores.setdefault(self._layout.tiles[kernel], []).append(kernel)
        for tile, kernels in cores.items():
            spills = max((kernel.code.schedule.stack_bytes for kernel in kernels if kernel.code), default=0)
            size = self._machine.aligned(
                stack_size(_stated_stack(kernels), spills, tile, self._machine), tile
            )
            self._layout.put_stack(Stack(kernels[0], size, tile))
        return cores

    def _wire_blocks(self) -> list[Blocks]:
        graph, wiring = self._graph, self._wiring
        blocks = [wire_private(k, o) for k in graph.every(Kernel) for o in private_operands(k, wiring.taken)]
        for link in graph.links:
            if link in self._shared:
                blocks.append(wire_shared(link, wiring))
            else:
                ends = [end for end in link.ends if end.role in ("in", "out")]
                blocks += [wire_by_dma(link, end, self._layout.tiles[end.node], wiring) for end in ends]
        return blocks

    def _place_ports(self) -> None:
        links, tiles = [link for link in self._graph.links if link not in self._shared], self._layout.tiles
        channels = {end: actor for group in self._groups for end, actor in group.channels.items()}
        terminals: dict[End, Tile] = {
            e: tiles[e.node] for link in links for e in link.ends if e.node in tiles
        }
        terminals |= {end: self._ledger.tiles[actor] for end, actor in channels.items() if not actor.dram}
        actors = {end: actor for port in self._parts.ports for end, actor in port.actors.items()}
        actors |= {end: actor for end, actor in channels.items() if actor.dram}
        ports = [(link, e, actors[e]) for link in links if not is_rtp(link) for e in link.ends if e in actors]
        place_ports(ports, terminals, self._layout, self.faults)

    def _design(self) -> Design:
        wiring, graph, taken = self._wiring, self._graph, self._wiring.taken
        builder = wiring.new_builder()
        builder.add(*(each for link, each in wiring.connections.items() if link not in self._shared))
        for port in self._parts.ports:
            builder.add(port.array, *map(self._numbered, port.actors.values()))
        builder.add(*taken.memories.values(), *taken.locks.values())
        builder.add(*(self._numbered(actor) for actor in taken.actors.values() if actor.kind != "host"))
        for host in taken.actors_of("host"):
            builder.host(host.location, host.launch)
        for group in self._groups:
            builder.add(*(replace(self._placed(m), spans=m in self._layout.spanning) for m in group.memories))
            builder.add(*map(self._placed, group.locks))
            builder.add(*map(self._numbered, group.channels.values()))
        handles = {key: handle for blocks in self._blocks for key, handle in blocks.handles.items()}
        builder.add(*(row for row in taken.kernels.values() if row.name not in graph.nodes))
        for kernel in graph.every(Kernel):
            bindings = {
                name: handles[kernel, name].binding for name in kernel.operands if (kernel, name) in handles
            }
            bindings |= {b.operand: b for b in taken.kernels[kernel.name].bindings} if kernel.by_hand else {}
            builder.add(kernel_row(kernel, bindings, self._layout.tiles[kernel]))
        for tile, kernels in self._cores.items():
            program = core_program(kernels, handles, graph, builder)
            first, stack = kernels[0], self._layout.stacks[tile].tile
            builder.core(
                first.name,
                first.location,
                tile,
                program,
                _stated_stack(kernels),
                None if stack == tile else stack,
            )
        names = origins(graph, wiring.families, self._groups)
        return replace(
            builder.build(),
            watchdog=taken.watchdog,
            origins=names,
            expectations=graph.expectations,
            frames=graph.frames,
        )

    def _placed(self, part: P) -> P:
        return replace(part, tile=self._ledger.tiles.get(part, part.tile))

    def _numbered(self, actor: Actor) -> Actor:
        return replace(self._placed(actor), number=self._ledger.numbers.get(actor, actor.number))


def _stated_stack(kernels: list[Kernel]) -> int | None:
    return max((kernel.stack for kernel in kernels if kernel.stack is not None), default=None)
