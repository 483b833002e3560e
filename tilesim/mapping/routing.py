"""Routes streams through the switches by negotiated congestion (McMurchie and Ebeling's PathFinder)."""

from collections import Counter
from collections.abc import Hashable, Sequence
from heapq import heappop, heappush
from itertools import pairwise
from typing import NamedTuple

from tilesim.machine.model import STEPS, Direction, Machine, Tile

ROUNDS = 24

Edge = tuple[Tile, Tile]


class Net(NamedTuple):
    source: Tile
    targets: tuple[Tile, ...]
    sharers: Hashable  # nets with the same value share their ports, as packets do


class Route(NamedTuple):
    edges: tuple[Edge, ...]
    hops: tuple[int | None, ...]  # to each target; None if there is no way at all


def direction(edge: Edge) -> Direction:
    step = edge[1].column - edge[0].column, edge[1].row - edge[0].row
    return next(name for name, offset in STEPS.items() if offset == step)


def route(nets: Sequence[Net], machine: Machine) -> list[Route]:
    """A route for each net. If the ports can't carry them all, the last try is returned, overdrawn."""
    router = _Router(machine)
    routes = [router.add(net) for net in nets]
    for _ in range(ROUNDS):
        crowded = router.crowded()
        if not crowded:
            break
        router.raise_prices(crowded)
        for index, net in enumerate(nets):
            if not crowded.isdisjoint(routes[index].edges):
                router.remove(net, routes[index])
                routes[index] = router.add(net)
    return routes


class _Router:
    def __init__(self, machine: Machine) -> None:
        self._ports: dict[Tile, dict[Tile, int]] = {}
        for tile in machine.tiles(range(machine.rows)):
            exits = {tile.toward(way): getattr(machine.kind(tile).switch, way) for way in STEPS}
            self._ports[tile] = {to: ports for to, ports in exits.items() if ports and machine.holds(to)}
        self._users: dict[Edge, Counter[Hashable]] = {}
        self._history: Counter[Edge] = Counter()
        self._pressure = 4

    def add(self, net: Net) -> Route:
        depths = {net.source: 0}
        edges: list[Edge] = []
        for target in sorted(set(net.targets), key=lambda tile: (net.source.distance(tile), tile)):
            for edge in pairwise(self._path(depths, target, net.sharers)):
                depths[edge[1]] = depths[edge[0]] + 1
                edges.append(edge)
                self._users.setdefault(edge, Counter())[net.sharers] += 1
        return Route(tuple(edges), tuple(map(depths.get, net.targets)))

    def remove(self, net: Net, route: Route) -> None:
        for edge in route.edges:
            self._users[edge] -= Counter([net.sharers])

    def crowded(self) -> set[Edge]:
        return {edge for edge, users in self._users.items() if len(users) > self._ports[edge[0]][edge[1]]}

    def raise_prices(self, crowded: set[Edge]) -> None:
        self._history.update(crowded)
        self._pressure += self._pressure // 2

    def _path(self, tree: dict[Tile, int], target: Tile, sharers: Hashable) -> list[Tile]:
        """The cheapest way from any tile of the tree, by A*. Empty if there is none."""
        frontier = sorted((tile.distance(target), 0, tile, tile) for tile in tree)
        before: dict[Tile, Tile] = {}
        while frontier and target not in before:
            _, negated, tile, previous = heappop(frontier)
            if tile in before:
                continue
            before[tile] = previous
            for to, ports in self._ports[tile].items():
                if to not in before and to not in tree:
                    cost = self._price((tile, to), ports, sharers) - negated
                    heappush(frontier, (cost + to.distance(target), -cost, to, tile))
        path = [target] if target in before else []
        while path and path[-1] not in tree:
            path.append(before[path[-1]])
        return path[::-1]

    def _price(self, edge: Edge, ports: int, sharers: Hashable) -> int:
        users = self._users.get(edge)
        if not users:
            return 1 + self._history[edge]
        excess = 0 if sharers in users else max(0, len(users) + 1 - ports)
        return (1 + self._history[edge]) * (1 + self._pressure * excess)
