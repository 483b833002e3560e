"""The mapper wires each node of a graph, and places the parts round what is already taken."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Self, TypeVar

from tilesim.backend import finish
from tilesim.backend.routing import with_routes
from tilesim.design.tables import Actor, Design, Lock, Memory
from tilesim.design.verify import misplaced
from tilesim.design.verify.resources import enter_routes
from tilesim.graph.model import End, Graph, Kernel
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.blocks import Blocks, is_shared, private_operands, wire_by_dma, wire_private, wire_shared
from tilesim.mapping.compute_tiles import NoRoom, place_kernels
from tilesim.mapping.data_memory import place_blocks, stacks_of, stated_stack
from tilesim.mapping.interface_tiles import place_ports
from tilesim.mapping.layout import PACKINGS, Homes, Layout, Packing, wrong_pins
from tilesim.mapping.memory_tiles import place_buffers
from tilesim.mapping.origins import origins
from tilesim.mapping.parts import Parts
from tilesim.mapping.programs import core_program, kernel_row
from tilesim.mapping.wiring import Wiring
from tilesim.spec.diagnostics import Faults, Refused

_SPREAD = Packing(2, 1, 2)  # for what annealing doesn't move
_FEW_NODES = 64

P = TypeVar("P", Memory, Lock, Actor)


def map_graph(
    graph: Graph, machine: Machine, faults: Faults, depths: Mapping[str, int] | None = None
) -> Design:
    """The same graph always gives the same Design. Raises with every fault, those in `faults` included."""
    attempt = None
    with faults.gathering():
        if pins := [*wrong_pins(graph, machine), *(misplaced(graph.taken, machine) if graph.taken else ())]:
            raise Refused(*pins)
        attempt = _best_attempt(Parts(Wiring(graph, machine, faults, depths or {})))
        faults.diagnostics += attempt.faults.diagnostics
    if attempt is None:
        faults.raise_if_failed()
    assert attempt and attempt.design
    design = finish(attempt.design, machine, faults)
    return replace(design, remarks=design.remarks + graph.remarks)


def _best_attempt(parts: Parts) -> "_Attempt":
    """Returns the first attempt that fits, or else the one with the fewest faults."""
    attempts = []
    for attempt in _attempts(parts):
        if attempt.fits():
            return attempt
        attempts.append(attempt)
    routed = [attempt for attempt in attempts if attempt.design]
    best = min(routed or attempts or [_Attempt(parts, PACKINGS[0], {})], key=_Attempt.fault_count)
    return best if best.design else best.route()


def _attempts(parts: Parts) -> Iterator["_Attempt"]:
    """For a large graph, the looser packings take longer than annealing, and seldom fit."""
    wiring = parts.wiring
    early = len(PACKINGS) if len(wiring.graph.nodes) <= _FEW_NODES else 1
    yield from _packed(parts, PACKINGS[:early])
    if wiring.faults.failed:
        return
    from tilesim.mapping.annealing.placer import Placer  # LLVM is slow to load.

    with suppress(NoRoom):
        placer = Placer(parts, Layout(wiring.graph, parts.taken, wiring.machine, _SPREAD, {}))
        if placer.is_hopeless():
            return
        for homes in placer.rounds():
            yield (attempt := _Attempt(parts, _SPREAD, homes))
            placer.learn(attempt.ledger)
    yield from _packed(parts, PACKINGS[early:])


def _packed(parts: Parts, packings: Iterable[Packing]) -> Iterator["_Attempt"]:
    for packing in packings:
        with suppress(NoRoom):  # Cascades may leave gaps that the rest don't fit. Annealing starts with none.
            yield _Attempt(parts, packing, {})


class _Attempt:
    def __init__(self, parts: Parts, packing: Packing, homes: Homes) -> None:
        self.faults = Faults()
        self.design: Design | None = None
        self._parts, self._wiring = parts, parts.wiring
        self._graph, self._machine = parts.wiring.graph, parts.wiring.machine
        self._layout = layout = Layout(self._graph, parts.taken, self._machine, packing, homes)
        self.ledger = layout.ledger
        place_buffers({buffer: group for buffer, group in parts.buffers.items() if not buffer.via}, layout)
        place_kernels(layout, self._wiring.depths)
        for stack in stacks_of(layout):
            layout.put_stack(stack)
        self._shared = {link for link in self._graph.links if is_shared(link, layout.tiles, self._machine)}
        self._blocks = self._wire_blocks()
        place_blocks(self._blocks, layout, self.faults)
        self._groups = [*parts.buffers.values(), *(blocks.group for blocks in self._blocks)]
        self._place_ports()

    def fits(self) -> bool:
        """Routing takes long and mends nothing, so it waits until all else fits."""
        return not (self.fault_count() or self.route().fault_count())

    def route(self) -> Self:
        self.design = with_routes(self._design(), self._machine)
        enter_routes(self.design, self.ledger)
        return self

    def fault_count(self) -> int:
        return len(self.faults.diagnostics) + len(self.ledger.overdrawn())

    def _wire_blocks(self) -> list[Blocks]:
        graph, wiring = self._graph, self._wiring
        blocks = [wire_private(k, o) for k in graph.every(Kernel) for o in private_operands(k, wiring.taken)]
        for link in graph.links:
            if link in self._shared:
                blocks.append(wire_shared(link, wiring))
            else:
                ends = [end for end in link.ends if self._parts.sharing.has_own_blocks(end)]
                blocks += [wire_by_dma(link, end, self._layout.tiles[end.node], wiring) for end in ends]
        return blocks

    def _place_ports(self) -> None:
        links, tiles = [link for link in self._graph.links if link not in self._shared], self._layout.tiles
        channels = {end: actor for group in self._groups for end, actor in group.channels.items()}
        terminals: dict[End, Tile] = {
            e: tiles[e.node] for link in links for e in link.ends if e.node in tiles
        }
        terminals |= {end: self.ledger.tiles[actor] for end, actor in channels.items() if not actor.dram}
        place_ports(self._parts.interface_ends, terminals, self._layout, self.faults)

    def _design(self) -> Design:
        wiring, graph, taken = self._wiring, self._graph, self._parts.taken
        builder = wiring.new_builder()
        builder.add(*(each for link, each in wiring.connections.items() if link not in self._shared))
        builder.add(*self._parts.sharing.connections)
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
        handles |= self._parts.sharing.handles
        builder.add(*(row for row in taken.kernels.values() if row.name not in graph.nodes))
        for kernel in graph.every(Kernel):
            bindings = {
                name: handles[kernel, name].binding for name in kernel.operands if (kernel, name) in handles
            }
            bindings |= {b.operand: b for b in taken.kernels[kernel.name].bindings} if kernel.by_hand else {}
            builder.add(kernel_row(kernel, bindings, self._layout.tiles[kernel]))
        for tile, kernels in self._layout.cores().items():
            program = core_program(kernels, handles, graph, builder)
            first, stack = kernels[0], self._layout.stacks[tile].tile
            builder.core(
                first.name,
                first.location,
                tile,
                program,
                stated_stack(kernels),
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
        return replace(part, tile=self.ledger.tiles.get(part, part.tile))

    def _numbered(self, actor: Actor) -> Actor:
        return replace(self._placed(actor), number=self.ledger.numbers.get(actor, actor.number))
