"""Maps a graph: wires each node, places the parts, routes the streams, and fills in the Design."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Self, TypeVar

from tilesim.design import tables
from tilesim.design.tables import Actor, Design, Dram, Part
from tilesim.graph.model import Buffer, End, Graph, Input, Kernel, Output
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.balance import unbalanced
from tilesim.mapping.blocks import Blocks, is_shared, private_operands, wire_by_dma, wire_private, wire_shared
from tilesim.mapping.buffers import wire_buffer
from tilesim.mapping.by_hand import ByHand
from tilesim.mapping.compute_tiles import place_kernels
from tilesim.mapping.contention import with_dma_stalls
from tilesim.mapping.data_memory import aligned, assign_addresses, place_blocks
from tilesim.mapping.interface_tiles import place_ports
from tilesim.mapping.layout import PACKINGS, Layout, Packing
from tilesim.mapping.ledger import CORE_STREAMS, LOCKS, MEMORY, PROGRAM
from tilesim.mapping.memory_tiles import homeless, impossible, place_buffers, put_memory
from tilesim.mapping.packets import oversized_ids
from tilesim.mapping.pins import misplaced
from tilesim.mapping.ports import wire_port
from tilesim.mapping.programs import core_actor, kernel_row
from tilesim.mapping.streams import connect
from tilesim.mapping.wiring import Wiring, is_rtp
from tilesim.spec.diagnostics import Diagnostic, Faults, Refused

P = TypeVar("P", bound=Part)


def map_graph(
    graph: Graph, machine: Machine, faults: Faults, depths: Mapping[str, int] | None = None
) -> Design:
    """The same graph always gives the same Design. Raises with every fault, those in `faults` included."""
    with faults.gathering():
        if pins := misplaced(graph, machine):
            raise Refused(*pins)
        attempt = _best_attempt(_Parts(Wiring(graph, machine, faults, depths or {})))
        for fault in attempt.diagnostics():
            faults.add(fault)
        design = None if faults.failed else with_dma_stalls(attempt.design(), machine)
    faults.raise_if_failed()
    assert design
    return replace(design, remarks=tuple(dict.fromkeys([*faults.diagnostics, *unbalanced(design)])))


class _Parts:
    """All that can be wired before anything is placed."""

    def __init__(self, wiring: Wiring) -> None:
        graph, self.wiring = wiring.graph, wiring
        for fault in oversized_ids(graph, wiring.machine):
            wiring.faults.add(fault)
        self.by_hand = ByHand(wiring)
        self.bound = {kernel: self.by_hand.bindings(kernel) for kernel in self.by_hand.callers}
        self.buffers = {}
        for buffer in graph.every(Buffer):
            if not wiring.machine.memory_rows:
                wiring.faults.add(homeless(buffer, wiring.machine))
                continue
            group = wire_buffer(buffer, wiring)
            reasons = impossible(buffer, group, wiring.machine, graph.borrow_neighbours)
            for reason in reasons:
                wiring.faults.add(reason)
            if not reasons:
                self.buffers[buffer] = group
        ports = [node for node in graph.nodes.values() if isinstance(node, Input | Output)]
        driven = {port: self.by_hand.driven(port) for port in ports}
        self.ports = [
            wire_port(port, wiring, driven[port]) for port in ports if graph.attached[port] or driven[port]
        ]


def _best_attempt(parts: _Parts) -> "_Attempt":
    """The tightest packing that fits, or else the one with the fewest faults."""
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
        self._faults = Faults()
        self._parts, self._wiring = parts, parts.wiring
        self._graph, self._machine = parts.wiring.graph, parts.wiring.machine
        self._layout = layout = Layout(self._graph, self._machine, packing)
        self._ledger = layout.ledger
        self._reserve_handwritten()
        place_buffers(parts.buffers, layout)
        place_kernels(layout, self._wiring.depths)
        self._stacks = self._claim_cores()
        self._shared = {link for link in self._graph.links if is_shared(link, layout.tiles, self._machine)}
        self._blocks = self._wire_blocks()
        place_blocks(self._blocks, layout)
        self._groups = [*parts.buffers.values(), *(blocks.group for blocks in self._blocks)]
        self._links = [link for link in self._graph.links if link not in self._shared]
        self._terminals = self._place_ends()

    def route(self) -> Self:
        ends = self._terminals
        placed = [link for link in self._links if is_rtp(link) or all(end in ends for end in link.ends)]
        self._streams, self._arbiters = connect(placed, ends, self._wiring, self._ledger, self._faults)
        return self

    def diagnostics(self) -> list[Diagnostic]:
        return [*self._faults.diagnostics, *self._ledger.overdrafts()]

    def fault_count(self) -> int:
        return sum(diagnostic.severity == "error" for diagnostic in self.diagnostics())

    def _reserve_handwritten(self) -> None:
        by_hand, ledger = self._parts.by_hand, self._ledger
        self._layout.tiles.update(by_hand.callers.items())
        for node, memory in by_hand.memories.items():
            if node.at.row in self._machine.memory_rows:
                put_memory(memory, node.at, ledger, node.span)
            else:
                ledger.put(memory, node.at, MEMORY, aligned(memory.nbytes, ledger))
        for lock in by_hand.locks:
            assert lock.tile
            ledger.put(lock, lock.tile, LOCKS)
        for channel, actor in sorted(by_hand.actors.items(), key=lambda pair: pair[0].number is None):
            ledger.put_channel(actor, channel.at, actor.name in by_hand.reaching)

    def _claim_cores(self) -> dict[Tile, int]:
        """Takes each core's program memory, stream ports and stack. Returns the stacks' sizes."""
        users: dict[Tile, Part | Kernel] = {
            core.tile: core for core in self._parts.by_hand.cores if core.tile
        }
        spills: dict[Tile, int] = {}
        for kernel in self._graph.every(Kernel):
            tile = self._layout.tiles[kernel]
            users.setdefault(tile, kernel)
            if kernel.code:
                self._ledger.take(
                    tile, PROGRAM, kernel.code.schedule.program_bytes, kernel.name, kernel.location
                )
                spills[tile] = max(spills.get(tile, 0), kernel.code.schedule.stack_bytes)
            for operand in kernel.operands.values():
                if operand.role in CORE_STREAMS:
                    self._ledger.take(
                        tile, CORE_STREAMS[operand.role], 1, f"{kernel.name}.{operand.name}", kernel.location
                    )
        stacks = {
            tile: aligned(self._machine.compute.stack + spills.get(tile, 0), self._ledger) for tile in users
        }
        for tile, user in users.items():
            self._ledger.take(tile, MEMORY, stacks[tile], f"stack of {user.name}", user.location)
        return stacks

    def _wire_blocks(self) -> list[Blocks]:
        blocks = [
            wire_private(kernel, o) for kernel in self._graph.every(Kernel) for o in private_operands(kernel)
        ]
        for link in self._graph.links:
            if link in self._shared:
                blocks.append(wire_shared(link, self._wiring))
            else:
                blocks += [
                    wire_by_dma(link, end, self._wiring) for end in link.ends if end.role in ("in", "out")
                ]
        return blocks

    def _place_ends(self) -> dict[End, Tile]:
        """The tile at which each end of a stream meets the switches."""
        links, tiles = self._links, self._layout.tiles
        terminals = {end: tiles[end.node] for link in links for end in link.ends if end.node in tiles}
        terminals |= {
            end: self._ledger.tiles[a] for group in self._groups for end, a in group.channels.items()
        }
        actors = {end: actor for port in self._parts.ports for end, actor in port.actors.items()}
        ports = [
            (link, end, actors[end])
            for link in links
            if not is_rtp(link)
            for end in link.ends
            if end in actors
        ]
        place_ports(ports, terminals, self._layout, self._faults)
        # Packets that merge into one PLIO all end where it is.
        outlets = {end.node: terminals[end] for _, end, _ in ports if end in terminals}
        return {e: outlets[e.node] for link in links for e in link.targets if e.node in outlets} | terminals

    def design(self) -> Design:
        parts, machine, ledger = self._parts, self._machine, self._ledger
        kernels, cores = self._kernels()
        memories = [*parts.by_hand.memories.values(), *(m for group in self._groups for m in group.memories)]
        addresses = assign_addresses(memories, kernels, self._stacks, ledger, self._wiring.faults)
        actors = [
            *parts.by_hand.hosts,
            *(actor for port in parts.ports for actor in port.actors.values()),
            *parts.by_hand.actors.values(),
            *(actor for group in self._groups for actor in group.channels.values()),
            *parts.by_hand.cores,
            *cores,
        ]
        paired = [lock for group in self._groups for lock in group.locks]
        locks = [*parts.by_hand.locks, *paired, *self._arbiters]
        dram = machine.interface.dram
        return Design(
            name=self._graph.name,
            clock=machine.clock,
            iterations=self._graph.iterations,
            memories=self._table(memories, address=addresses, spans=ledger.spans),
            arrays=self._table(port.array for port in parts.ports),
            locks=self._table(locks),
            streams=self._table(self._streams),
            kernels=self._table(kernels),
            actors=self._table(actors, number=ledger.numbers),
            word=machine.dma.word,
            bank_pair=machine.compute.bank_pair,
            lock_limit=max([machine.locks.max_value, *(lock.initial for lock in paired)]),
            task_queue=machine.host.task_queue,
            dram=Dram(dram.bandwidth / machine.clock, dram.burst) if dram else None,
            usage=tuple(ledger.usage()),
        )

    def _kernels(self) -> tuple[list[tables.Kernel], list[Actor]]:
        handles = {key: handle for blocks in self._blocks for key, handle in blocks.handles.items()}
        rows, on_tile = list(self._parts.by_hand.works), dict[Tile, list[Kernel]]()
        for kernel in self._graph.every(Kernel):
            tile = self._layout.tiles[kernel]
            bindings = {
                name: handles[kernel, name].binding for name in kernel.operands if (kernel, name) in handles
            }
            rows.append(kernel_row(kernel, bindings | self._parts.bound.get(kernel, {}), tile))
            if kernel.rotations is None:
                on_tile.setdefault(tile, []).append(kernel)
        return rows, [core_actor(kernels, tile, handles, self._wiring) for tile, kernels in on_tile.items()]

    def _table(self, parts: Iterable[P], **columns: Mapping[Any, Any]) -> dict[str, P]:
        """Rows by name, with what placement decided filled in."""
        columns["tile"] = self._ledger.tiles
        return {
            part.name: replace(part, **{key: found[part] for key, found in columns.items() if part in found})
            for part in parts
        }
