"""The parts of a graph become the annealer's cells, items and nets. A ledger says what each item takes."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import partial

from tilesim.design.ledger import MEMORY, ROUTES, Claim, Ledger, Resource, descriptor_pool
from tilesim.design.tables import Actor, Endpoint
from tilesim.graph.model import Buffer, Kernel, Link, Node, Port, Terminal
from tilesim.machine.model import Tile
from tilesim.mapping.annealing.annealer import Annealer
from tilesim.mapping.annealing.cells import (
    AT_HOME,
    CORE,
    FIXED,
    SHARED,
    WIRE,
    Cell,
    Demand,
    Item,
    Net,
    Site,
    Supply,
)
from tilesim.mapping.annealing.cooling import cool
from tilesim.mapping.annealing.ordering import Neighbours, along_length
from tilesim.mapping.blocks import (
    Blocks,
    can_share,
    pinned_tile,
    private_operands,
    wire_by_dma,
    wire_private,
    wire_shared,
)
from tilesim.mapping.compute_tiles import pack_kernels
from tilesim.mapping.data_memory import put_blocks, stacks_of
from tilesim.mapping.layout import Homes, Layout, Stack
from tilesim.mapping.memory_tiles import is_movable, place_buffers
from tilesim.mapping.parts import Parts
from tilesim.mapping.wiring import Group

BUFFER, PLIO, DRAM = range(CORE + 1, CORE + 4)  # the other kinds of cell

_WIRE_PRICE, _OTHER_PRICE = 3 * WIRE, 8 * WIRE
_MEMORY_UNITS = 8  # Overdrawing a memory by one such part of it is like one channel too many.
_ROUNDS = (1, 20.0), (1, 6.0), (2, 6.0)  # Each has so many times the moves, and a first temperature.
_MESH_LINKS = 2  # for each kernel, straight to another
_MENDABLE = 32  # supplies that a round leaves overdrawn
_MOVES, _LEAST_MOVES = 250, 2**16  # for each item, and in all

_DESCRIPTORS = descriptor_pool(0, 1)


class Placer:
    """Pinned buffers, and those that span tiles, stay where the packing puts them."""

    def __init__(self, parts: Parts, layout: Layout) -> None:
        self._wiring, self._layout, self._machine = parts.wiring, layout, layout.machine
        self._tiles = [Tile(c, r) for r in range(layout.machine.rows) for c in range(layout.machine.columns)]
        self._is_overdrawn_by_hand = bool(layout.ledger.overdrawn())
        self._scratch = Ledger(layout.machine)
        self._resources = {resource: number for number, resource in enumerate(ROUTES.values())}
        self._sharing = parts.sharing
        self._cells: list[Cell] = []
        self._items: dict[Hashable, Item] = {}  # by the key under which the mapper looks for its tile
        self._ends: dict[Endpoint, Item] = {}
        buffers = {buffer: group for buffer, group in parts.buffers.items() if not buffer.via}
        place_buffers({b: group for b, group in buffers.items() if not is_movable(b, group, layout)}, layout)
        self._add_kernels()
        for buffer, group in buffers.items():
            self._add_buffer(buffer, group)
        for _, end, actor in parts.interface_ends:
            self._add_port(end.node, actor)
        for terminal in layout.graph.every(Terminal):
            self._add_fixed(terminal.name, layout.tiles[terminal])
        for channel in parts.sharing.channels:
            assert channel.tile
            self._add_fixed(channel.name, channel.tile)
        self._supplies = [
            [self._supply(tile, resource) for tile in self._tiles] for resource in self._resources
        ]
        self._annealer = Annealer(
            layout.machine.columns, self._sites(), self._supplies, self._cells, self._nets()
        )

    def is_hopeless(self) -> bool:
        """Tells whether no move can help, as when an item is too large for any tile, or the items for all."""
        if not self._items or self._is_overdrawn_by_hand:
            return True
        needed: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
        for item in self._items.values():
            for demand in () if item.partner else item.demands[AT_HOME]:
                needed[item.cell.kind, demand.resource].append(demand.amount)
        sites = self._annealer.sites
        for (kind, resource), amounts in needed.items():
            capacities = [
                self._supplies[resource][n].capacity for n in {site.nearest[kind] for site in sites}
            ]
            if max(amounts) > max(capacities) or sum(amounts) > sum(capacities):
                return True
        return False

    def rounds(self) -> Iterator[Homes]:
        """Each round goes on from the one before. They end early if one leaves much overdrawn."""
        moves = max(_MOVES * len(self._items), _LEAST_MOVES)
        self._guide()
        for effort, hottest in _ROUNDS:
            cool(self._annealer, hottest, effort * moves)
            yield {key: self._tiles[item.tile] for key, item in self._items.items()}
            if self._annealer.overdrawn > _MENDABLE:
                return

    def _guide(self) -> None:
        """Gives each kernel a column, by its place along the graph.

        Large broadcasts say little of that. In a mesh, buffers and all other broadcasts only hide it.
        """
        nets = [net for net in self._annealer.nets if len(net.pins) <= 1 + self._machine.compute.rows]
        direct = [net for net in nets if [pin.cell.kind for pin in net.pins] == [CORE, CORE]]
        is_mesh = len(direct) >= _MESH_LINKS * sum(cell.kind == CORE for cell in self._cells)
        neighbours: Neighbours = {cell.first: [] for cell in self._cells}
        for net in direct if is_mesh else nets:
            sender, *receivers = (pin.cell.first for pin in net.pins)
            for receiver in receivers:
                neighbours[sender].append(receiver)
                neighbours[receiver].append(sender)
        ranks = {first: rank for rank, first in enumerate(along_length(neighbours))}
        kernels = sorted(
            (cell for cell in self._cells if cell.kind == CORE), key=lambda cell: ranks[cell.first]
        )
        for n, cell in enumerate(kernels):
            cell.guide = n * self._machine.columns // len(kernels)

    def learn(self, ledger: Ledger) -> None:
        """Where the real mapping overdrew what the annealer didn't, the annealer has less from now on."""
        for tile, resource in ledger.overdrawn():
            if (number := self._resources.get(_pooled(resource))) is not None:
                supply = self._supplies[number][self._number(tile)]
                if 1 < supply.load <= supply.capacity:
                    supply.capacity = supply.load - 1
                    self._annealer.overdrawn += 1

    # Cells and items

    def _demands(self, put: Callable[[Ledger], object]) -> list[Demand]:
        put(self._scratch)
        amounts: Counter[int] = Counter()
        for claim in self._scratch.undo(0):
            if claim.resource.unit != "uses":  # A channel's number is left to the mapper.
                number = self._resources.setdefault(_pooled(claim.resource), len(self._resources))
                amounts[number] += claim.amount + self._stranded(claim)
        return [Demand(*each) for each in amounts.items()]

    def _stranded(self, claim: Claim) -> int:
        """A channel that nearly fills one pool of descriptors leaves the other channels of that pool useless."""
        if claim.resource == _pooled(claim.resource):
            return 0
        pool = self._scratch.capacity(claim.tile, claim.resource)
        return min(max(0, 2 * claim.amount - pool), 3 * pool // 4)

    def _add_cell(self, kind: int, tile: Tile, length: int, position: int = 0) -> None:
        self._cells.append(Cell(kind, self._number(tile), len(self._cells) - position, length))

    def _add_item(self, key: Hashable, home: list[Demand], away: list[Demand] | None = None) -> Item:
        """Adds to the last cell. An item that has demands `away` may lie on a neighbour."""
        is_loose = away is not None and self._layout.graph.borrow_neighbours
        item = self._items[key] = Item(self._cells[-1], [home, away or home, []], is_loose)
        item.cell.items.append(item)
        return item

    def _add_fixed(self, name: str, tile: Tile) -> None:
        self._add_cell(BUFFER, tile, 0)
        self._ends[Endpoint(name)] = self._add_item(name, [])

    def _add_kernels(self) -> None:
        layout = self._layout
        pinned, chains = pack_kernels(layout, self._wiring.depths)
        stacks = {stack.kernel: stack for stack in stacks_of(layout)}
        places = [(kernel, 0, 0) for kernel in pinned]
        places += ((kernel, len(chain), n) for chain in chains for n, kernel in enumerate(chain))
        for kernel, length, position in places:
            self._add_cell(CORE, layout.tiles[kernel], length, position)
            self._add_kernel(kernel, stacks.get(kernel))
        for link in filter(can_share, layout.graph.links):
            self._add_sharing(link)

    def _add_kernel(self, kernel: Kernel, stack: Stack | None) -> None:
        layout, core = self._layout, self._add_item(kernel, [])
        self._ends |= {Endpoint(kernel.name, operand): core for operand in kernel.operands}
        if stack:
            memory = self._demands(
                lambda ledger: ledger.take(stack.tile, MEMORY, stack.nbytes, "", kernel.location)
            )
            self._add_item(stack.name, memory, memory)
        for operand in private_operands(kernel, layout.taken):
            self._add_blocks(wire_private(kernel, operand))
        for link, end in layout.graph.attached[kernel]:
            if self._sharing.has_own_blocks(end):
                blocks = wire_by_dma(link, end, layout.tiles[kernel], self._wiring)
                self._ends[Endpoint(end.name)] = self._add_blocks(blocks)

    def _add_blocks(self, blocks: Blocks) -> Item:
        ((kernel, operand),) = blocks.handles
        core, pin = self._layout.tiles[kernel], pinned_tile(kernel, operand, self._layout.tiles)
        demands = self._demands(partial(put_blocks, blocks, [core]))
        item = self._add_item((kernel, operand), demands, None if pin else demands)
        if kernel.at and pin in (reach := self._reach(core)):
            item.option = reach.index(pin)
        return item

    def _add_sharing(self, link: Link) -> None:
        """The sender's item has the locks and every other copy, and the receiver's has the rest."""
        group, tile = wire_shared(link, self._wiring).group, self._layout.tiles[link.source.node]
        source, target = (self._ends[Endpoint(end.name)] for end in link.ends)
        source.partner, target.partner = target, source
        for item, half in (
            (source, Group(group.memories[::2], group.locks)),
            (target, Group(group.memories[1::2])),
        ):
            item.demands[SHARED] = self._demands(partial(put_blocks, Blocks(half), [tile]))

    def _add_buffer(self, buffer: Buffer, group: Group) -> None:
        if buffer in self._layout.tiles:
            for actor in group.channels.values():
                self._add_fixed(actor.name, self._layout.ledger.tiles[actor])
            return
        tile = Tile(self._machine.columns // 2, self._machine.memory_rows[0])
        self._add_cell(BUFFER, tile, 1)
        storage = Blocks(Group(group.memories, group.locks))
        self._add_item(buffer, self._demands(partial(put_blocks, storage, [tile])))
        for actor in group.channels.values():
            home, away = (
                self._demands(partial(Ledger.put_channel, actor=actor, tile=tile, reaching=reaching))
                for reaching in (False, True)
            )
            self._ends[Endpoint(actor.name)] = self._add_item(actor.name, home, away)

    def _add_port(self, node: Node, actor: Actor) -> None:
        """A DMA channel's demands include the ports that it would share with PLIOs, if any column has both."""
        assert isinstance(node, Port | Buffer) and node.via
        columns, plios = self._machine.columns_with(node.via), self._machine.columns_with("plio")
        tile = node.at or Tile(max(columns, key=plios.__contains__, default=0), 0)
        if isinstance(node, Port) and node.via == "plio":
            kind, demands = PLIO, self._demands(lambda ledger: ledger.put_plio(actor, tile, node.bits))
        else:
            kind, demands = DRAM, self._demands(lambda ledger: ledger.put_channel(actor, tile))
        self._add_cell(kind, tile, int(node.at is None))
        self._ends[Endpoint(actor.name)] = self._add_item(actor.name, demands)

    def _nets(self) -> list[Net]:
        switched = (each for each in self._wiring.connections.values() if each.kind == "switched")
        nets = [Net([self._ends[end] for end in each.ends], self._machine.rows) for each in switched]
        for net in nets:
            for pin in net.pins:
                pin.nets.append(net)
        return nets

    # Tiles

    def _number(self, tile: Tile) -> int:
        return tile.row * self._machine.columns + tile.column

    def _numbers(self, tiles: Iterable[Tile]) -> list[int]:
        return [self._number(tile) for tile in tiles if self._machine.holds(tile)]

    def _sites(self) -> list[Site]:
        sites = [self._site(tile) for tile in self._tiles]
        for tile in self._numbers(core.tile for core in self._layout.taken.actors_of("core") if core.tile):
            sites[tile].occupant = FIXED
        for cell in self._cells:
            if cell.kind == CORE:
                sites[cell.tile].occupant = cell.first if cell.length else FIXED
        return sites

    def _site(self, tile: Tile) -> Site:
        machine = self._machine
        sideways = (row for row in range(machine.rows) if machine.kind(Tile(0, row)).switch.east)
        nearest = [
            Tile(tile.column, _nearest(tile.row, machine.compute_rows)),
            Tile(tile.column, _nearest(tile.row, machine.memory_rows)),
            *(Tile(_nearest(tile.column, machine.columns_with(via)), 0) for via in ("plio", "dram")),
        ]
        beside = (tile.toward("east"), tile.toward("west")) if machine.memory_window > 1 else ()
        window = [tile, *(each if machine.holds(each) else tile for each in beside)]
        return Site(
            column=tile.column,
            row=tile.row,
            trunk=_nearest(tile.row, sideways),
            nearest=self._numbers(nearest),
            reach=[self._numbers(tiles) for tiles in (self._reach(tile), window, [tile], [tile])],
            onward=self._numbers(machine.cascade_targets(tile)),
        )

    def _reach(self, core: Tile) -> list[Tile]:
        """A core's own tile stands in for a neighbour that it lacks, so that an item keeps its side as it moves."""
        machine, reach = self._machine, self._machine.reach(core)
        return [
            core,
            *(tile if tile in reach else core for tile in machine.beside(core, machine.compute.reach)),
        ]

    def _supply(self, tile: Tile, resource: Resource) -> Supply:
        pools = self._machine.kind(tile).dma.pools
        parts = [descriptor_pool(n, pools) for n in range(pools)] if resource == _DESCRIPTORS else [resource]
        capacity = max(0, sum(self._layout.ledger.free(tile, part) for part in parts))
        if resource in ROUTES.values():
            return Supply(capacity, _WIRE_PRICE, unit=1, rate=WIRE, crowding=WIRE // (2 * capacity + 1))
        unit = max(1, self._machine.compute.memory // _MEMORY_UNITS) if resource == MEMORY else 1
        return Supply(capacity, _OTHER_PRICE, unit, rate=0, crowding=0)


def _pooled(resource: Resource) -> Resource:
    """The annealer counts a tile's descriptors together, whichever pool they are in."""
    return _DESCRIPTORS if resource.code == _DESCRIPTORS.code else resource


def _nearest(number: int, choices: Iterable[int]) -> int:
    """Of two that are as near, the higher is taken."""
    return min(choices, key=lambda choice: (abs(choice - number), -choice), default=0)
