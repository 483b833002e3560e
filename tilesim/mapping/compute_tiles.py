"""The placer gives each kernel a core, near the nodes that it talks to."""

from collections.abc import Iterator, Mapping
from itertools import pairwise
from math import ceil, inf

from tilesim.design.verify.streams import cascade_rule
from tilesim.graph.model import Kernel, Node
from tilesim.machine.model import STEPS, Tile
from tilesim.mapping.blocks import can_share, private_operands
from tilesim.mapping.layout import Layout
from tilesim.mapping.wiring import is_cascade, is_rtp, way_of
from tilesim.spec.diagnostics import Diagnostic, Refused, listing

# In columns of distance.
_UNSHARED = 8  # for blocks that need DMA, where neighbours could have shared them
_CRAMPED = 1000  # for each neighbour whose memory a kernel needs and can't have


class NoRoom(Refused):
    """The kernels that are placed so far leave no place for the next."""


def place_kernels(layout: Layout, depths: Mapping[str, int]) -> None:
    if layout.homes:
        layout.tiles |= {kernel: layout.homes[kernel] for kernel in layout.graph.every(Kernel)}
        return
    placer = _Placer(layout, depths)
    for chain in _cascades(layout):
        placer.place(chain)


def pack_kernels(layout: Layout, depths: Mapping[str, int]) -> tuple[list[Kernel], list[list[Kernel]]]:
    """Places the kernels with no gaps, longest cascade first. Returns the pinned ones, and the chains of the rest."""
    placer, pinned, loose = _Placer(layout, depths), [], []
    for chain in _cascades(layout):
        if any(kernel in layout.tiles for kernel in chain):
            placer.place(chain)
            pinned += chain
        else:
            loose.append(chain)
    for chain in sorted(loose, key=len, reverse=True):
        placer.pack(chain)
    return pinned, loose


def _cascades(layout: Layout) -> Iterator[list[Kernel]]:
    """Returns the kernels in graph order, each cascade as one chain, and those with a pinned member first."""
    following: dict[Node, Node] = {}
    for link in filter(is_cascade, layout.graph.links):
        if [end.role for end in link.ends] != ["cascade_out", "cascade_in"] or link.source.node in following:
            message = "a cascade joins one kernel's cascade output to the cascade input of one other"
            raise Refused(Diagnostic("cascade", message, link.location))
        following[link.source.node] = link.targets[0].node
    later = set(following.values())
    if len(later) < len(following):
        raise Refused(Diagnostic("cascade", "a core has one cascade input", next(iter(later)).location))
    chains = [[node] for node in layout.order if isinstance(node, Kernel) and node not in later]
    for chain in chains:
        while isinstance(successor := following.pop(chain[-1], None), Kernel):
            chain.append(successor)
    if following:
        message = (
            f"the cascade through {listing(node.name for node in following)} is a loop, which it can't be"
        )
        raise Refused(Diagnostic("cascade", message, next(iter(following)).location))
    return iter(sorted(chains, key=lambda chain: all(kernel.at is None for kernel in chain)))


def _mean_distances(count: int, places: list[tuple[int, float]]) -> list[float]:
    """Returns the distance from each of `count` columns or rows to some others, by their weights."""
    total = sum(weight for _, weight in places)
    return [sum(weight * abs(here - there) for there, weight in places) / total for here in range(count)]


class _Placer:
    def __init__(self, layout: Layout, depths: Mapping[str, int]) -> None:
        self._layout, self._machine, self._depths = layout, layout.machine, depths
        taken = {tile for node, tile in layout.tiles.items() if isinstance(node, Kernel)}
        taken |= {core.tile for core in layout.taken.actors_of("core") if core.tile}
        self._free = dict.fromkeys(
            t for t in self._machine.tiles(self._machine.compute_rows) if t not in taken
        )
        self._lent: set[Tile] = set()  # left without a core, so that a neighbour can have the memory

    def place(self, chain: list[Kernel]) -> None:
        self._take_cheapest(chain, [self._costs(kernel) for kernel in chain])
        for kernel in chain:
            self._lent.update(self._lenders(self._layout.tiles[kernel])[: self._borrowed(kernel)])

    def pack(self, chain: list[Kernel]) -> None:
        """Fills the array from the north-west: by columns if a cascade can go south, and else by rows."""
        rows, columns = self._machine.rows, self._machine.columns
        across, down = (rows, 1) if "south" in self._machine.cascade.directions else (1, columns)
        order = {tile: float(across * tile.column - down * tile.row) for tile in self._free}
        self._take_cheapest(chain, [dict(order) for _ in chain])

    def _take_cheapest(self, chain: list[Kernel], costs: list[dict[Tile, float]]) -> None:
        """Finds the cheapest places for a chain, from its last kernel back."""
        directions = self._machine.cascade.directions
        for later, earlier in pairwise(reversed(costs)):
            for tile in earlier:
                earlier[tile] += min(
                    (later.get(to, inf) for to in self._machine.beside(tile, directions)), default=inf
                )
        if min(costs[0].values(), default=inf) == inf:
            raise NoRoom(self._no_room(chain))
        options = list(costs[0])
        for kernel, cost in zip(chain, costs, strict=True):
            tile = min((option for option in options if option in cost), key=cost.__getitem__)
            self._layout.tiles[kernel] = tile
            self._free.pop(tile, None)
            options = self._machine.beside(tile, directions)

    def _no_room(self, chain: list[Kernel]) -> Diagnostic:
        if len(chain) == 1:
            total = self._machine.columns * self._machine.compute.rows
            return Diagnostic(
                "tiles",
                f"no core is left for `{chain[0].name}`",
                chain[0].location,
                total + 1,
                total,
                "compute tiles",
            )
        names = listing(kernel.name for kernel in chain)
        message = f"there is no place for the cascade {names}: {cascade_rule(self._machine)}"
        return Diagnostic("cascade", message, chain[0].location)

    def _costs(self, kernel: Kernel) -> dict[Tile, float]:
        if kernel in self._layout.tiles:
            return {self._layout.tiles[kernel]: 0}
        layout, row_cost = self._layout, self._layout.packing.row_cost
        near = [
            (layout.tiles[node], pull) for node, pull in layout.pulls(kernel).items() if node in layout.tiles
        ]
        # Rows cost more than columns, so that kernels spread over the columns' streams.
        targets = near or [(Tile(round(layout.anchor(kernel)), 0), 1)]
        across = _mean_distances(self._machine.columns, [(t.column, pull) for t, pull in targets])
        up = _mean_distances(self._machine.rows, [(t.row, pull) for t, pull in targets])
        costs = {tile: across[tile.column] + row_cost * up[tile.row] for tile in self._free}
        for partner in self._partners(kernel):
            beside = {
                *self._machine.reach(partner),
                *(t for t in map(partner.toward, STEPS) if partner in self._machine.reach(t)),
            }
            for tile in beside & costs.keys():
                costs[tile] -= _UNSHARED * row_cost
        for tile in self._lent & costs.keys():
            costs[tile] += _CRAMPED
        if borrowed := self._borrowed(kernel):
            for tile in costs:
                costs[tile] += _CRAMPED * max(0, borrowed - len(self._lenders(tile)))
        return costs

    def _partners(self, kernel: Kernel) -> list[Tile]:
        links = [link for link, _ in self._layout.graph.attached[kernel] if can_share(link)]
        return [
            self._layout.tiles[end.node]
            for link in links
            for end in link.ends
            if end.node in self._layout.tiles
        ]

    def _lenders(self, tile: Tile) -> list[Tile]:
        return [
            other
            for other in self._machine.reach(tile)[1:]
            if other in self._free and other not in self._lent
        ]

    def _borrowed(self, kernel: Kernel) -> int:
        """Counts how many neighbours' memories or channels the kernel needs besides its own."""
        if not self._layout.graph.borrow_neighbours:
            return 0
        compute = self._machine.compute
        ends = [(link, end) for link, end in self._layout.graph.attached[kernel] if end.role in ("in", "out")]
        sizes = [operand.nbytes for operand in private_operands(kernel, self._layout.taken)]
        for link, end in ends:
            nbytes = end.operand.nbytes * self._depths.get(end.name, end.depth) if end.operand else 0
            sizes.append(nbytes // 2 if can_share(link) else nbytes)  # Its partner finds room for the rest.
        room = [compute.memory - compute.stack]
        for nbytes in sorted(sizes, reverse=True):
            if max(room) < nbytes:
                room.append(compute.memory)
            room[next((n for n, left in enumerate(room) if left >= nbytes), -1)] -= nbytes
        ways = [way_of(link, end) for link, end in ends if not is_rtp(link)]
        by_channels = (ceil(ways.count(way) / max(1, compute.dma.channels(way))) for way in ways)
        return max(len(room), *by_channels, 1) - 1
