"""The router leads streams through the switches by negotiated congestion (McMurchie and Ebeling's PathFinder)."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from heapq import heappop, heappush
from itertools import chain
from typing import NamedTuple

from tilesim.design.tables import Design, Hop
from tilesim.machine.model import STEPS, Machine, Tile

ROUNDS = 24
_TREND = 3  # rounds over which progress is judged


class Net(NamedTuple):
    source: Tile
    targets: tuple[Tile, ...]
    sharers: Hashable  # nets with the same value share their ports, as packets do


def with_routes(design: Design, machine: Machine) -> Design:
    """A Design that has routes already keeps them. A connection with an end on no tile gets none."""
    if any(connection.route for connection in design.connections.values()):
        return design
    nets = {}
    for connection in design.connections.values():
        source, *targets = tiles = [design.tile_of(end) for end in connection.ends]
        if connection.kind == "switched" and source and all(tiles):
            nets[connection] = Net(source, tuple(filter(None, targets)), connection.arbiter or connection)
    routes = zip(nets, route(list(nets.values()), machine), strict=True)
    routed = {connection.name: replace(connection, route=hops) for connection, hops in routes}
    return replace(design, connections={**design.connections, **routed})


def route(nets: Sequence[Net], machine: Machine) -> list[tuple[Hop, ...]]:
    """Returns a route for each net. If the ports can't carry them all, the last try is returned, overdrawn."""
    router = _Router(machine)
    trees = [router.add(net) for net in nets]
    excesses = [router.excess()]
    while excesses[-1] and not _hopeless(excesses):
        router.raise_prices()
        for index, net in enumerate(nets):
            if any(wire.excess > 0 for wire in trees[index]):
                router.remove(net, trees[index])
                trees[index] = router.add(net)
        excesses.append(router.excess())
    return [tuple(wire.hop for wire in tree) for tree in trees]


def _hopeless(excesses: list[int]) -> bool:
    """Tells whether the rounds that are left can't clear the excess, even at twice the recent pace."""
    if len(excesses) <= _TREND:
        return False
    left, least = ROUNDS + 1 - len(excesses), min(excesses)
    pace = max(min(excesses[:-_TREND]) - least, 1) / _TREND
    return least > 2 * pace * left


@dataclass(eq=False, slots=True)
class _Wire:
    """A wire stands for the ports from one switch to a neighbour."""

    hop: Hop
    start: int
    end: int
    excess: int  # users beyond the ports; negative while some are free
    users: dict[Hashable, int] = field(default_factory=dict)
    history: int = 1  # grows with each round in which it was overdrawn
    price: int = 1  # for one more user


class _Router:
    """Switches go by number, as this is most of the time that a large design takes to map."""

    def __init__(self, machine: Machine) -> None:
        self._tiles = sorted(machine.tiles(range(machine.rows)))
        self._numbers = {tile: number for number, tile in enumerate(self._tiles)}
        self._exits = [list(self._wires_from(tile, machine)) for tile in self._tiles]
        self._distances: dict[Tile, list[int]] = {}
        self._pressure = 4

    def _wires_from(self, tile: Tile, machine: Machine) -> Iterator[_Wire]:
        for way in STEPS:
            to, ports = tile.toward(way), getattr(machine.kind(tile).switch, way)
            if ports and to in self._numbers:
                yield _Wire((tile, to), self._numbers[tile], self._numbers[to], -ports)

    def add(self, net: Net) -> list[_Wire]:
        reached, tree = [self._numbers[net.source]], []
        for target in sorted(set(net.targets), key=lambda tile: (net.source.distance(tile), tile)):
            for wire in self._path(reached, target, net.sharers):
                reached.append(wire.end)
                tree.append(wire)
                self._count(wire, net.sharers, 1)
        return tree

    def remove(self, net: Net, tree: list[_Wire]) -> None:
        for wire in tree:
            self._count(wire, net.sharers, -1)

    def excess(self) -> int:
        return sum(wire.excess for wires in self._exits for wire in wires if wire.excess > 0)

    def raise_prices(self) -> None:
        self._pressure += self._pressure // 2
        for wire in chain.from_iterable(self._exits):
            if wire.excess >= 0:
                wire.history += wire.excess > 0
                self._reprice(wire)

    def _count(self, wire: _Wire, sharers: Hashable, change: int) -> None:
        before = wire.users.pop(sharers, 0)
        if before + change:
            wire.users[sharers] = before + change
        wire.excess += bool(before + change) - bool(before)
        self._reprice(wire)

    def _reprice(self, wire: _Wire) -> None:
        wire.price = wire.history * (1 + self._pressure * max(0, wire.excess + 1))

    def _path(self, tree: list[int], target: Tile, sharers: Hashable) -> list[_Wire]:
        """Finds the cheapest way from any switch of the tree, by A*. It is empty if there is none."""
        if target not in self._distances:
            column, row = target
            self._distances[target] = [abs(c - column) + abs(r - row) for c, r in self._tiles]
        ahead, goal = self._distances[target], self._numbers[target]
        costs, came_by = dict.fromkeys(tree, 0), {}
        # Of equal guesses, the one that has come furthest goes first.
        frontier = sorted((ahead[switch], 0, switch) for switch in tree)
        while frontier:
            _, negated, switch = heappop(frontier)
            if switch == goal:
                break
            if -negated > costs[switch]:
                continue
            for wire in self._exits[switch]:
                cost, end = (wire.history if sharers in wire.users else wire.price) - negated, wire.end
                if end not in costs or cost < costs[end]:
                    costs[end], came_by[end] = cost, wire
                    heappush(frontier, (cost + ahead[end], -cost, end))
        path = []
        while goal in came_by:
            path.append(came_by[goal])
            goal = path[-1].start
        return path[::-1]
