"""Places logical tiles where AMD's sequential placer does, since that decides which FIFOs share memory."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean

from tilesim.frontends.mlir.model import Device, Place, kind_of
from tilesim.machine.model import DmaDirection, Tile
from tilesim.spec.diagnostics import Diagnostic, Refused

MAX_LOGICAL_TILES = 1024
_WAYS: tuple[DmaDirection, ...] = "s2mm", "mm2s"


def place_tiles(device: Device, borrowed: list[tuple[Place, Place]]) -> None:
    """`borrowed` pairs each core with the other tiles whose buffers it uses."""
    logical = [place for place in device.places if place.logical]
    if len(logical) > MAX_LOGICAL_TILES:
        message = f"the design has {len(logical):,} logical tiles, past the limit of {MAX_LOGICAL_TILES:,}"
        raise Refused(
            Diagnostic("placement", message, device.location, len(logical), MAX_LOGICAL_TILES, "tiles")
        )
    if logical:
        _Placer(device, logical, borrowed).run()


def _position(place: Place) -> Tile | None:
    return None if place.column is None or place.row is None else place.tile


class _Placer:
    def __init__(self, device: Device, logical: list[Place], borrowed: list[tuple[Place, Place]]) -> None:
        self._device, self._machine, self._logical, self._borrowed = device, device.machine, logical, borrowed
        self._peers: dict[tuple[Place, DmaDirection], list[Place]] = defaultdict(
            list
        )  # cores with a FIFO to it
        self._channels: Counter[tuple[Place, DmaDirection]] = Counter()  # that it needs wherever it goes
        self._nets: dict[Place, list[list[Place]]] = defaultdict(list)  # the far ends of each of its streams
        self._used: Counter[tuple[Tile, DmaDirection]] = Counter()
        self._reserved: dict[Tile, list[Place]] = defaultdict(list)  # for the peers of these cores
        taken = {core.place.tile for core in device.cores if not core.place.logical}
        tiles = self._machine.tiles(self._machine.compute_rows)
        self._free = sorted(tile for tile in tiles if tile.column < device.columns and tile not in taken)
        self._count_streams()

    def _count_streams(self) -> None:
        for fifo in self._device.fifos:
            source, targets = fifo.producer.place, [end.place for end in fifo.consumers]
            self._add_net(source, targets)
            cores = [t for t in targets if all(p.logical and p.kind == "compute" for p in (source, t))]
            for target in targets:
                self._channels[target, "s2mm"] += target not in cores
                if target in cores and target is not source:
                    self._peers[source, "mm2s"].append(target)
                    self._peers[target, "s2mm"].append(source)
            self._channels[source, "mm2s"] += len(cores) < len(targets)
        flows = self._device.flows
        for flow in flows:
            self._add_net(flow.source.place, [port.place for port in flow.targets])
        for way, ports in zip(
            _WAYS, ({p for f in flows for p in f.targets}, {f.source for f in flows}), strict=True
        ):
            self._channels.update((port.place, way) for port in ports if port.bundle == "DMA")

    def _add_net(self, source: Place, targets: list[Place]) -> None:
        self._nets[source].append(targets)
        for target in targets:
            self._nets[target].append([source])

    def run(self) -> None:
        for place in sorted(self._logical, key=self._rank):
            if _position(place):
                self._settle(place, place.tile)
            elif place.kind == "compute":
                self._settle(place, self._for_core(place))
        others = [place for place in self._logical if not _position(place)]
        for place in sorted(others, key=lambda place: -sum(self._channels[place, way] for way in _WAYS)):
            self._settle(place, self._near_its_cores(place))

    def _rank(self, place: Place) -> tuple[int, int, int]:
        """The most constrained go first, and then the cores that most need their peers beside them."""
        group = [place, *self._all_peers(place)]
        return (place.column, place.row).count(None), -max(map(self._demand, group)), -self._demand(place)

    def _all_peers(self, place: Place) -> list[Place]:
        return [peer for way in _WAYS for peer in self._peers[place, way]]

    def _needed(self, place: Place, way: DmaDirection) -> int:
        """Returns how many of a core's peers must share memory with it, for lack of channels."""
        spare = self._machine.compute.dma.channels(way) - self._channels[place, way]
        return min(len(self._peers[place, way]), max(0, len(self._peers[place, way]) - spare))

    def _demand(self, place: Place) -> int:
        return sum(self._needed(place, way) for way in _WAYS)

    def _settle(self, place: Place, tile: Tile) -> None:
        place.column, place.row = tile
        self._used.update({(tile, way): self._channels[place, way] for way in _WAYS})
        if tile in self._free:
            self._free.remove(tile)
        for neighbour in self._device.reach(tile)[1:] if self._demand(place) else ():
            self._reserved[neighbour].append(place)

    def _for_core(self, place: Place) -> Tile:
        rows, peers = self._machine.compute_rows, self._all_peers(place)
        tiles = [t for t in self._free if place.column in (None, t.column) and place.row in (None, t.row)]
        if self._demand(place):
            tiles.sort(key=lambda tile: (tile.column, tile.row in (rows[0], rows[-1])))
        tiles.sort(key=lambda tile: any(owner not in peers for owner in self._reserved[tile]))
        for tile in tiles:
            if all(self._constraints(place, tile)):
                return tile
        why = "is beside the cores that it must be beside" if tiles else "is left"
        raise Refused(Diagnostic("placement", f"no compute tile for `{place.name}` {why}", place.location))

    def _constraints(self, place: Place, tile: Tile) -> Iterator[bool]:
        def at(other: Place) -> Tile | None:
            return tile if other is place else _position(other)

        def distant(core: Place, way: DmaDirection) -> int:
            reach = self._machine.reach(at(core) or tile)
            return sum(at(peer) not in (None, *reach) for peer in self._peers[core, way])

        for core, owner in self._borrowed:
            if place in (core, owner) and (here := at(core)) and at(owner):
                yield at(owner) in self._machine.reach(here)
        for cascade in self._device.cascades:
            if (
                place in (cascade.source, cascade.target)
                and (here := at(cascade.source))
                and at(cascade.target)
            ):
                yield at(cascade.target) in self._machine.beside(here, self._machine.cascade.directions)
        missing = 0
        for way, opposite in _WAYS, _WAYS[::-1]:
            placed = [peer for peer in self._peers[place, way] if at(peer)]
            missing += max(0, self._needed(place, way) - len(placed) + distant(place, way))
            for core, side in (place, way), *((peer, opposite) for peer in placed):
                yield distant(core, side) <= len(self._peers[core, side]) - self._needed(core, side)
        yield missing <= sum(neighbour in self._free for neighbour in self._machine.reach(tile)[1:])

    def _near_its_cores(self, place: Place) -> Tile:
        """Several may share a tile, while it has the channels."""
        column = self._centre(place) if place.column is None else place.column
        tiles = [
            tile
            for tile in self._machine.tiles(range(self._machine.compute_rows[0]))
            if tile.column < self._device.columns and kind_of(tile, self._machine) == place.kind
            if tile.row or not (dram := self._machine.interface.dram) or tile.column in dram.columns
            if all(
                self._used[tile, w] + self._channels[place, w] <= self._machine.kind(tile).dma.channels(w)
                for w in _WAYS
            )
        ]
        if not tiles:
            wanted = " and ".join(f"{self._channels[place, way]} {way}" for way in _WAYS)
            message = f"no {place.kind} tile has {wanted} channels left for `{place.name}`"
            raise Refused(Diagnostic("channels", message, place.location))
        return min(tiles, key=lambda t: (abs(t.column - column), sum(self._used[t, way] for way in _WAYS), t))

    def _centre(self, place: Place) -> int:
        """Returns the column nearest to the cores that a tile serves, directly or through one other tile."""

        def columns(end: Place) -> list[int]:
            behind = (
                [other for net in self._nets[end] for other in net]
                if end.logical and end is not place
                else []
            )
            return [
                core.tile.column
                for core in ([end] if end.kind == "compute" else behind)
                if core.kind == "compute"
            ]

        spans = [found for net in self._nets[place] if (found := [c for end in net for c in columns(end)])]
        mean = fmean(column for span in spans for column in span) if spans else 0

        def cost(column: int) -> tuple[int, float]:
            return sum(max(0, min(span) - column, column - max(span)) for span in spans), abs(column - mean)

        return min(range(self._device.columns), key=cost)
