"""Location constraints become tiles for nodes, and tiles and banks for kernels' blocks."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from tilesim.frontends.adf.entries import Entry, Located
from tilesim.frontends.adf.netlist import Buffer, Kernel, Netlist, Pin, Placement, pin_of
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Faults, Location

OWN = "own"  # the tile of a block's kernel


class _Tie(NamedTuple):
    """One part lies so many columns and rows from another."""

    other: Pin
    columns: int
    rows: int
    location: Location


_ORIGIN = Pin(0)  # A part with a stated tile is tied to this, at tile (0, 0).


def placed(graph: Netlist, machine: Machine, faults: Faults) -> dict[Pin, Entry]:
    """Returns the `at` and `banks` of each node or kernel's port that has a constraint."""
    placer = _Placer(graph, machine, faults)
    for placement in graph.placements:
        placer.add(placement)
    return placer.solve()


class _Placer:
    def __init__(self, graph: Netlist, machine: Machine, faults: Faults) -> None:
        self._graph, self._machine, self._faults = graph, machine, faults
        self._ties: dict[Pin, list[_Tie]] = defaultdict(list, {_ORIGIN: []})
        self._entries: dict[Pin, Entry] = defaultdict(dict)
        self._tiles: dict[Pin, Tile] = {}
        self._private: list[tuple[str, Pin, Placement]] = []

    def add(self, placement: Placement) -> None:
        (_, kind, subject), where = placement.subject, placement.location
        pin = pin_of(subject, where)
        if kind in ("stack", "parameter"):
            self._private.append((kind, Pin(pin.number), placement))
            return
        ties = [self._tie(pin, each, where) for each in placement.places]
        offsets = [each for (each, *_) in placement.places if each[0] == "offset"]
        if kind != OWN or pin.number not in self._graph.nodes or not (all(ties) or offsets):
            return self._ignore("this kind of location is not modelled", where)
        if len(set(ties)) > 1:
            self._ignore("all copies of a block lie in one tile, here that of the first", where)
        if tie := ties[0]:
            self._ties[pin].append(tie)
            self._ties[tie.other].append(_Tie(pin, -tie.columns, -tie.rows, where))
        banks = [self._bank(each) for each, *_ in placement.places]
        if pin.side and None not in banks and len(set(ties)) == 1:
            self._entries[pin]["banks"] = Located(banks, where)

    def _tie(self, pin: Pin, place: list[Any], where: Location) -> _Tie | None:
        (kind, *said), columns, rows = place
        if kind == "of" and said[0] != "other":
            other = pin_of(said[1], where)
            other = other if said[0] == OWN else Pin(other.number)
            is_alike = other.number in self._graph.nodes and self._rows(other) == self._rows(pin)
            return _Tie(other, columns, rows, where) if is_alike else None
        if kind == "shim":
            return _Tie(_ORIGIN, said[0] + columns, 0, where)
        if kind in ("tile", "bank", "address"):
            return _Tie(_ORIGIN, said[0] + columns, self._rows(pin).start + said[1] + rows, where)
        return None

    def _rows(self, pin: Pin) -> range:
        """ADF counts each kind of tile's rows from 0."""
        node = self._graph.nodes.get(pin.number)
        if isinstance(node, Kernel):
            return self._machine.compute_rows
        return self._machine.memory_rows if isinstance(node, Buffer) and not node.is_external else range(1)

    def _bank(self, place: list[Any]) -> int | None:
        """Only an address's bank bears on time."""
        if place[0] in ("address", "offset"):
            return int(place[-1]) // self._machine.compute.bank_pair
        return place[-1] if place[0] == "bank" else None

    def _ignore(self, reason: str, where: Location) -> None:
        self._faults.add(
            Diagnostic("adf-constraint", f"this constraint is not met: {reason}", where, severity="warning")
        )

    def solve(self) -> dict[Pin, Entry]:
        seen: set[Pin] = set()
        for start in self._ties:
            if start not in seen:
                group = self._group(start)
                seen |= group.keys()
                self._place(group)
        for pin, tile in list(self._tiles.items()):
            # A kernel that is free to go anywhere goes where its block is.
            cores = {at for other, at in self._tiles.items() if not other.side}
            if pin.side and Pin(pin.number) not in self._tiles and tile not in cores:
                self._tiles[Pin(pin.number)] = tile
                self._entries[Pin(pin.number)]["at"] = self._entries[pin]["at"]
        for kind, kernel, placement in self._private:
            self._check_private(kind, kernel, placement)
        return self._entries

    def _group(self, start: Pin) -> dict[Pin, _Tie]:
        """Returns how far each part that is tied to `start` lies from it."""
        group, waiting = {start: _Tie(start, 0, 0, self._graph.home)}, [start]
        while waiting:
            here = waiting.pop()
            for tie in self._ties[here]:
                there = _Tie(
                    start, group[here].columns - tie.columns, group[here].rows - tie.rows, tie.location
                )
                if tie.other not in group:
                    group[tie.other] = there
                    waiting.append(tie.other)
                elif group[tie.other][1:3] != there[1:3] and tie.other != start:
                    message = f"this constraint contradicts the one at {group[tie.other].location}"
                    self._faults.add(Diagnostic("placement", message, tie.location))
        if self._ties[start]:
            group[start] = group[start]._replace(location=self._ties[start][0].location)
        return group

    def _place(self, group: dict[Pin, _Tie]) -> None:
        """A group with no stated tile goes where it first fits, unless it is only a kernel and its blocks."""
        first = next(iter(group))
        if all(pin.number == first.number and tie[1:3] == (0, 0) for pin, tie in group.items()):
            for pin in (pin for pin in group if pin.side and Pin(pin.number) in group):
                self._entries[pin]["at"] = Located(OWN, group[pin].location)
            return
        if first != _ORIGIN and any(pin.side and Pin(pin.number) not in group for pin in group):
            return self._ignore("a block is tied to a part that its own kernel is not", group[first].location)
        origins = [Tile(0, 0)] if first == _ORIGIN else self._origins(first)
        for origin in origins:
            tiles = {
                pin: Tile(origin.column + tie.columns, origin.row + tie.rows) for pin, tie in group.items()
            }
            if first == _ORIGIN or self._has_room(tiles):
                tiles.pop(_ORIGIN, None)
                self._tiles |= tiles
                for pin, tile in tiles.items():
                    self._check_on_array(pin, tile, group[pin].location)
                    self._entries[pin]["at"] = Located(list(tile), group[pin].location)
                return
        message = "no free tiles lie as this constraint and those tied to it ask"
        self._faults.add(Diagnostic("placement", message, group[first].location))

    def _check_on_array(self, pin: Pin, tile: Tile, where: Location) -> None:
        rows, columns = self._rows(pin), self._machine.columns
        if tile.row not in rows or not 0 <= tile.column < columns:
            message = (
                f"this constraint asks for the tile ({tile.column}, {tile.row - rows.start}), but "
                f"`{self._machine.name}` has {columns} columns and {len(rows)} rows of that kind"
            )
            self._faults.add(Diagnostic("placement", message, where))

    def _origins(self, pin: Pin) -> Iterator[Tile]:
        """Yields tiles row by row, each from the middle outward."""
        middle = self._machine.columns // 2
        columns = sorted(range(self._machine.columns), key=lambda column: abs(column - middle))
        return (Tile(column, row) for row in self._rows(pin) for column in columns)

    def _has_room(self, tiles: dict[Pin, Tile]) -> bool:
        taken = set(self._tiles.values())
        return all(
            0 <= tile.column < self._machine.columns
            and tile.row in self._rows(pin)
            and tile not in taken
            and (not pin.side or tile in self._machine.reach(tiles[Pin(pin.number)]))
            for pin, tile in tiles.items()
        )

    def _check_private(self, kind: str, kernel: Pin, placement: Placement) -> None:
        """The stack is always at the start of its core's memory, and parameters prefer that tile too."""
        place, where = placement.places[0], placement.location
        tie, bank = self._tie(kernel, place, where), self._bank(place[0])
        base = tie and (Tile(0, 0) if tie.other == _ORIGIN else self._tiles.get(tie.other))
        is_own = tie and (
            tie[:3] == (kernel, 0, 0)
            or (base and Tile(base.column + tie.columns, base.row + tie.rows) == self._tiles.get(kernel))
        )
        if not is_own or bank:
            start = "at the start of" if kind == "stack" else "in any bank of"
            self._ignore(f"a kernel's {kind} lies {start} its own tile's memory", where)
