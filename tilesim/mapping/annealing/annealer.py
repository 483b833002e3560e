"""The annealer moves cells, items and trunks, and keeps the load on every resource of every tile.

It is compiled by `tilesim.native`, so it keeps to that part of Python, and to integers.
"""

from math import log

from tilesim.mapping.annealing.cells import (
    AT_HOME,
    AWAY,
    CORE,
    EAST,
    FIXED,
    NONE,
    NORTH,
    SHARED,
    SOUTH,
    WEST,
    WIRE,
    Cell,
    Item,
    Net,
    Site,
    Supply,
)
from tilesim.native.structs import Other, Struct

_AWAY = 3 * WIRE  # An item on a neighbour's tile costs more than the wires that it could save.
_UNSHARED = 2 * _AWAY  # for each end of a link that neighbours could share, as a DMA channel may slow it
_ROOMY = 4  # tiles for each kernel. With fewer, that cost makes a layout that fits harder to find.
_PULL = 8 * WIRE  # for each column between a cell and its guide
_RISE = WIRE // 2  # of a resource's price, each time that it is found overdrawn

# These are percentages of all moves.
_TRUNK_MOVES, _ITEM_MOVES = 10, 20
_DIRECTED_MOVES = 30  # of a cell, to beside something that it is linked to
_URGENT_MOVES = 25  # of what is part of an excess

_GUIDED = 8 * WIRE  # Above this temperature, cells are drawn to their guides.
_RISING = 3 * WIRE  # Below this one, what is overdrawn grows dearer.

_DRAWS = 1024


class Annealer(Struct):
    columns: int
    rows: int
    sites: list[Site]
    supplies: list[list[Supply]]  # by resource and tile
    cells: list[Cell]
    items: list[Item]
    nets: list[Net]
    thresholds: list[int]  # A move is kept if it costs less than the temperature times a random one of these.
    unshared: int  # `_UNSHARED`, or 0 on a crowded array
    seed: Other
    move: Other
    overdrawn: Other  # supplies
    tried: Other  # moves of cells, in the last sweep
    kept: Other
    temperature: Other
    # Native code can't make a list, so each of these has room for everything, and a count of what it holds.
    urgent: list[Item]
    urgent_count: int
    moved_cells: list[Cell]
    cell_count: int
    moved_items: list[Item]
    item_count: int
    moved_nets: list[Net]
    net_count: int
    changed: list[Supply]
    change_count: int
    # These are the rows that one net reaches in each column.
    lowest: list[int]
    highest: list[int]

    def __init__(
        self,
        columns: int,
        sites: list[Site],
        supplies: list[list[Supply]],
        cells: list[Cell],
        nets: list[Net],
    ) -> None:
        self.columns, self.rows = columns, len(sites) // columns
        self.sites, self.supplies, self.cells, self.nets = sites, supplies, cells, nets
        self.items = [item for cell in cells for item in cell.items]
        self.thresholds = [round(-WIRE * log((n + 0.5) / _DRAWS)) for n in range(_DRAWS)]
        self.unshared = _UNSHARED if len(sites) >= _ROOMY * sum(cell.kind == CORE for cell in cells) else 0
        self.seed = self.move = self.overdrawn = self.tried = self.kept = self.temperature = 0
        self.urgent, self.moved_items = list(self.items), list(self.items)
        self.moved_cells, self.moved_nets = list(cells), list(nets)
        self.changed = [supply for each in supplies for supply in each]
        self.urgent_count = self.cell_count = self.item_count = self.net_count = self.change_count = 0
        self.lowest, self.highest = [self.rows] * columns, [NONE] * columns

    def sweep(self, moves: int, temperature: int, reach: int) -> None:
        """Tries so many moves. A cell goes at most `reach` columns."""
        if not self.move:
            self._lay_everything()
        self.tried, self.kept, self.temperature = 0, 0, temperature
        self._find_excess()
        for _ in range(moves):
            self._begin()
            item, kind = self.items[self._below(len(self.items))], self._below(100)
            if self.urgent_count and self._below(100) < _URGENT_MOVES:
                item = self.urgent[self._below(self.urgent_count)]
            threshold = self.thresholds[self._below(_DRAWS)]
            allowance = temperature * threshold // WIRE
            if kind < _TRUNK_MOVES:
                self._try_trunk(item, allowance)
            elif kind < _TRUNK_MOVES + _ITEM_MOVES:
                self._try_option(item, min(allowance, threshold))
            elif not item.cell.length or self._below(item.cell.length):
                continue  # A cascade moves whole, and no more often than a lone kernel.
            elif kind < _TRUNK_MOVES + _ITEM_MOVES + _DIRECTED_MOVES and item.nets:
                pins = item.nets[self._below(len(item.nets))].pins
                self._try_cell(item.cell, self._near(pins[self._below(len(pins))].cell.tile, 1), allowance)
            else:
                self.tried += 1
                self.kept += self._try_cell(item.cell, self._near(item.cell.tile, reach), allowance)

    def _below(self, count: int) -> int:
        """Returns a random number, by the linear congruence of POSIX's `drand48` in two halves."""
        low = (self.seed & 0xFFFFFF) * 0x5DEECE66D + 11
        self.seed = (low + (((self.seed >> 24) * 0xECE66D & 0xFFFFFF) << 24)) & 0xFFFFFFFFFFFF
        return (self.seed >> 18) * count >> 30

    def _near(self, tile: int, reach: int) -> int:
        site, rise = self.sites[tile], min(reach, self.rows >> 1)
        row = min(max(site.row + self._below(2 * rise + 1) - rise, 0), self.rows - 1)
        column = min(max(site.column + self._below(2 * reach + 1) - reach, 0), self.columns - 1)
        return row * self.columns + column

    def _lay_everything(self) -> None:
        self._begin()
        for item in self.items:
            self._touch(item)
        self._settle()
        self._lay(1)
        self._commit()

    def _find_excess(self) -> None:
        """Lists the items that take what is overdrawn, themselves or by their nets."""
        for supplies in self.supplies:
            for supply in supplies:
                if supply.load > supply.capacity and self.temperature < _RISING:
                    supply.price += _RISE
        for net in self.nets:
            self._begin()
            self._lay_net(net, 1)
            net.is_overdrawn = 0
            for n in range(self.change_count):
                net.is_overdrawn |= self.changed[n].load > self.changed[n].capacity
        self.urgent_count = 0
        for item in self.items:
            if self._is_short(item) or item.is_jammed():
                self.urgent[self.urgent_count] = item
                self.urgent_count += 1

    def _is_short(self, item: Item) -> bool:
        found = False
        for demand in item.demands[item.place]:
            supply = self.supplies[demand.resource][item.tile]
            found |= supply.load > supply.capacity
        return found

    # Moves

    def _try_trunk(self, item: Item, allowance: int) -> None:
        if item.nets:
            net = item.nets[self._below(len(item.nets))]
            old = net.trunk
            self._lay_net(net, -1)
            net.trunk = self._below(self.rows + 2)
            self._lay_net(net, 1)
            if self._cost() <= allowance:
                self._commit()
            else:
                net.trunk = old

    def _try_option(self, item: Item, allowance: int) -> None:
        """An item leaves home only when it must, and never hot: two that change places can hardly change back."""
        must = self._is_short(item) or (self.temperature < _RISING and item.is_jammed())
        if item.is_loose and (must or item.place != AT_HOME):
            old, cell = item.option, item.cell
            self._touch(item)
            cost = self._lay(-1)
            item.option = self._below(len(self.sites[cell.tile].reach[cell.kind]))
            if not self._is_kept(allowance - cost):
                item.option = old
                self._settle()

    def _try_cell(self, cell: Cell, tile: int, allowance: int) -> bool:
        if not self._propose(cell.first, self.sites[tile].nearest[cell.kind]):
            return False
        cost = self._lay(-1) + (self._pull() if self.temperature > _GUIDED else 0)
        self._exchange()
        if not self._is_kept(allowance - cost):
            self._exchange()
            self._settle()
            return False
        if cell.kind == CORE:
            for n in range(self.cell_count):
                self.sites[self.moved_cells[n].target].occupant = NONE
            for n in range(self.cell_count):
                self.sites[self.moved_cells[n].tile].occupant = self.moved_cells[n].first
        return True

    def _pull(self) -> int:
        """Returns the cost of taking the moved cells further from their guides."""
        columns = 0
        for n in range(self.cell_count):
            cell = self.moved_cells[n]
            if cell.guide != NONE:
                before, after = self.sites[cell.tile].column, self.sites[cell.target].column
                columns += max(after - cell.guide, cell.guide - after) - max(
                    before - cell.guide, cell.guide - before
                )
        return columns * _PULL

    def _propose(self, first: int, tile: int) -> bool:
        """Sends a cascade to a tile. Cascades of one length change places; a lone kernel gives way to any."""
        cells, length, other = self.cells, self.cells[first].length, self.sites[tile].occupant
        if cells[first].kind != CORE:
            self._send(cells[first], tile)
            return True
        if other >= 0 and other != first and cells[other].length == length:
            for n in range(length):
                self._send(cells[first + n], cells[other + n].tile)
                self._send(cells[other + n], cells[first + n].tile)
            return True
        self._send(cells[first], tile)
        is_straight, way = self._below(2), self._below(2)
        for n in range(1, length):
            onward = self.sites[tile].onward
            if not onward:
                return False
            tile = onward[min(way if is_straight else self._below(2), len(onward) - 1)]
            if self._is_target(tile):
                return False
            self._send(cells[first + n], tile)
        return self._give_way(first, length)

    def _give_way(self, first: int, length: int) -> bool:
        """Sends the kernels that are in a cascade's way to the tiles that it leaves."""
        leaving = first
        for n in range(length):
            other = self.sites[self.cells[first + n].target].occupant
            if other == FIXED or (other >= 0 and other != first and self.cells[other].length > 1):
                return False
            if other >= 0 and other != first:
                while self._is_target(self.cells[leaving].tile):
                    leaving += 1
                self._send(self.cells[other], self.cells[leaving].tile)
        return True

    def _is_target(self, tile: int) -> bool:
        n = 0
        while n < self.cell_count and self.moved_cells[n].target != tile:
            n += 1
        return n < self.cell_count

    # What a move touches

    def _begin(self) -> None:
        self.move += 1
        self.cell_count = self.item_count = self.net_count = self.change_count = 0

    def _send(self, cell: Cell, tile: int) -> None:
        cell.target = tile
        self.moved_cells[self.cell_count] = cell
        self.cell_count += 1
        for item in cell.items:
            self._touch(item)

    def _touch(self, item: Item) -> None:
        if item.move == self.move:
            return
        item.move = self.move
        self.moved_items[self.item_count] = item
        self.item_count += 1
        for net in item.nets:
            if net.move != self.move:
                net.move = self.move
                self.moved_nets[self.net_count] = net
                self.net_count += 1
        if item.partner:
            self._touch(item.partner)

    def _exchange(self) -> None:
        """Makes the cells' moves. Doing so again undoes them."""
        for n in range(self.cell_count):
            cell = self.moved_cells[n]
            cell.tile, cell.target = cell.target, cell.tile

    def _settle(self) -> None:
        """Works out where each touched item lies."""
        for n in range(self.item_count):
            item = self.moved_items[n]
            home = item.cell.tile
            item.tile = self.sites[home].reach[item.cell.kind][item.option]
            item.place = AT_HOME if item.tile == home else AWAY
            if item.partner:
                other = item.partner.cell.tile
                reaches, is_reached = self._reaches(home, other), self._reaches(other, home)
                if reaches or is_reached:
                    item.tile = other if reaches and (item.option or not is_reached) else home
                    item.place = SHARED

    def _reaches(self, core: int, tile: int) -> bool:
        found = False
        for each in self.sites[core].reach[CORE]:
            found |= each == tile
        return found

    # Loads and costs

    def _is_kept(self, allowance: int) -> bool:
        """Puts down what was taken up, and keeps it there if that costs little enough."""
        self._settle()
        if self._lay(1) + self._cost() > allowance:
            return False
        self._commit()
        return True

    def _lay(self, sign: int) -> int:
        """Puts down all that a move touches or, with a `sign` of -1, takes it up. Returns the items' own cost."""
        cost = 0
        for n in range(self.item_count):
            item = self.moved_items[n]
            cost += _AWAY if item.place == AWAY else 0
            cost += self.unshared if item.partner and item.place != SHARED else 0
            for demand in item.demands[item.place]:
                self._charge(self.supplies[demand.resource][item.tile], sign * demand.amount)
        for n in range(self.net_count):
            self._lay_net(self.moved_nets[n], sign)
        return sign * cost

    def _lay_net(self, net: Net, sign: int) -> None:
        if net.pins[0].place == SHARED:
            return
        source, lowest, highest = self.sites[net.pins[0].tile], self.lowest, self.highest
        west = east = source.column
        for n in range(1, len(net.pins)):
            site = self.sites[net.pins[n].tile]
            west, east = min(west, site.column), max(east, site.column)
            lowest[site.column] = min(lowest[site.column], site.row)
            highest[site.column] = max(highest[site.column], site.row)
        tile = net.trunk * self.columns if net.trunk < self.rows else net.pins[net.trunk - self.rows].tile
        trunk = self.sites[tile].trunk
        if west < east:
            lowest[source.column] = min(lowest[source.column], trunk)
            highest[source.column] = max(highest[source.column], trunk)
        for column in range(west, east + 1):
            if source.column <= column < east:
                self._charge(self.supplies[EAST][trunk * self.columns + column], sign)
            if west < column <= source.column:
                self._charge(self.supplies[WEST][trunk * self.columns + column], sign)
            if highest[column] != NONE:
                self._lay_branch(column, source.row if column == source.column else trunk, sign)

    def _lay_branch(self, column: int, start: int, sign: int) -> None:
        north, south, columns = self.supplies[NORTH], self.supplies[SOUTH], self.columns
        for row in range(start, self.highest[column]):
            self._charge(north[row * columns + column], sign)
        for row in range(self.lowest[column] + 1, start + 1):
            self._charge(south[row * columns + column], sign)
        self.lowest[column], self.highest[column] = self.rows, NONE

    def _charge(self, supply: Supply, amount: int) -> None:
        if supply.move != self.move:
            supply.move, supply.change = self.move, 0
            self.changed[self.change_count] = supply
            self.change_count += 1
        supply.change += amount

    def _cost(self) -> int:
        cost = 0
        for n in range(self.change_count):
            supply = self.changed[n]
            if supply.change:
                cost += supply.cost(supply.load + supply.change) - supply.cost(supply.load)
        return cost

    def _commit(self) -> None:
        for n in range(self.change_count):
            supply = self.changed[n]
            self.overdrawn -= supply.load > supply.capacity
            supply.load += supply.change
            self.overdrawn += supply.load > supply.capacity


def sweep(annealer: Annealer, moves: int, temperature: int, reach: int) -> int:
    """Returns how many supplies are left overdrawn."""
    annealer.sweep(moves, temperature, reach)
    return annealer.overdrawn
