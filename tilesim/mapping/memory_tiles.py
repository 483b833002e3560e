"""The placer packs buffers into memory tiles."""

from collections import Counter, defaultdict
from collections.abc import Mapping

from tilesim.design.ledger import CHANNELS, MEMORY, descriptors_used
from tilesim.design.tables import Actor, Memory
from tilesim.graph.model import Buffer
from tilesim.machine.model import DmaDirection, Machine, Tile
from tilesim.mapping.channels import Channel, put_channels
from tilesim.mapping.layout import Layout
from tilesim.mapping.wiring import Group
from tilesim.spec.diagnostics import Diagnostic, listing


def window(machine: Machine, borrow: bool) -> int:
    """Says how many neighbouring memory tiles one channel can address."""
    return machine.memory_window if borrow else 1


def _footprint(group: Group, word: int) -> int:
    return sum(-(-memory.nbytes // word) * word for memory in group.memories)


def homeless(buffer: Buffer, machine: Machine) -> Diagnostic | None:
    if buffer.via and not machine.columns_with("dram"):
        return Diagnostic("port", f"`{machine.name}` has no `dram` ports", buffer.location)
    if buffer.via or machine.memory_rows:
        return None
    advice = "link the kernels to the ports, or to each other"
    message = f"`{machine.name}` has no memory tiles for `{buffer.name}`; {advice}"
    return Diagnostic("tiles", message, buffer.location, 1, 0, "memory tiles")


def impossible(buffer: Buffer, group: Group, machine: Machine, borrow: bool) -> list[Diagnostic]:
    """Says why no place could hold this buffer, even on an empty array."""
    faults = []
    size, tiles = machine.memory_tile.memory, window(machine, borrow)
    needed, depth = _footprint(group, machine.dma.word), len(group.memories)
    available = size * (1 if buffer.at else tiles)
    if needed > available:
        fits = available * depth // needed
        if needed <= size * tiles:
            advice = f"remove `at`, so that it can span {-(-needed // size)} neighbouring tiles"
        else:
            most = available // buffer.dtype.bytes // depth
            advice = (
                f"it would fit with `depth: {fits}`"
                if fits
                else f"at most {most:,} elements fit, so use more passes"
            )
        place = f"memory tile {buffer.at} has" if buffer.at else "its channels can address only"
        message = f"`{buffer.name}` needs {needed:,} bytes, and {place} {available:,}; {advice}"
        faults.append(Diagnostic("memory", message, buffer.location, needed, available, "bytes"))
    dma, spanned = machine.memory_tile.dma, -(-needed // size)
    for way, resource in CHANNELS.items():
        users = [actor.name for actor in group.channels.values() if actor.way == way]
        most = (
            dma.channels(way) + (tiles - 1) * dma.reaching
            if spanned == 1
            else (machine.memory_window + 1 - min(machine.memory_window, spanned)) * dma.reaching
        )
        if len(users) > most and needed <= available:
            message = (
                f"`{buffer.name}` needs {len(users)} {resource.noun}, and {most} can reach it: "
                f"{listing(users, most=16)}; split the buffer, or broadcast one link to several receivers"
            )
            faults.append(Diagnostic("channels", message, buffer.location, len(users), most, "channels"))
    return faults


def is_movable(buffer: Buffer, group: Group, layout: Layout) -> bool:
    """Tells whether a buffer could lie in any one memory tile."""
    return (
        buffer.at is None and _footprint(group, layout.machine.dma.word) <= layout.machine.memory_tile.memory
    )


def place_buffers(groups: Mapping[Buffer, Group], layout: Layout) -> None:
    """Each takes the first fit, in graph order. Pinned buffers go first, then those that need empty tiles to span."""
    machine = layout.machine

    def urgency(buffer: Buffer) -> tuple[bool, int]:
        nbytes = _footprint(groups[buffer], machine.dma.word)
        large = layout.packing.largest_first or nbytes > machine.memory_tile.memory
        return buffer.at is None, -nbytes if large else 0

    buffers = [node for node in layout.order if isinstance(node, Buffer) and node in groups]
    for buffer in sorted((buffer for buffer in buffers if buffer not in layout.homes), key=urgency):
        layout.tiles[buffer] = _Placer(buffer, groups[buffer], layout).place()
    _put_annealed({buffer: groups[buffer] for buffer in buffers if buffer in layout.homes}, layout)


def _put_annealed(groups: Mapping[Buffer, Group], layout: Layout) -> None:
    """Each buffer and channel has its tile already, so a tile's channels can be numbered together."""
    channels: dict[Tile, list[Channel]] = defaultdict(list)
    for buffer, group in groups.items():
        home = layout.tiles[buffer] = layout.homes[buffer]
        depth = len(group.memories)
        for memory in group.memories:
            layout.ledger.put_memory(memory, home, depth)
        for lock in group.locks:
            layout.ledger.put_lock(lock, home)
        for actor in group.channels.values():
            host = layout.homes[actor.name]
            channels[host].append(Channel(actor, host != home, depth))
    for tile, own in channels.items():
        put_channels(own, tile, layout.ledger)


def _put_memory(memory: Memory, tile: Tile, layout: Layout, span: bool, depth: int) -> list[Tile]:
    """Takes a memory tile's next free bytes, running on into the tiles to the east if it may `span`."""
    machine, ledger = layout.machine, layout.ledger
    left = machine.aligned(memory.nbytes, tile)
    tiles: list[Tile] = []
    while left:
        last = not span or not machine.holds(tile.toward("east")) or len(tiles) + 1 >= machine.memory_window
        if amount := left if last else max(0, min(left, ledger.free(tile, MEMORY))):
            ledger.take(tile, MEMORY, amount, memory.owner, memory.location, depth)
            tiles.append(tile)
        left, tile = left - amount, tile.toward("east")
    ledger.tiles[memory] = tiles[0]
    (layout.spanning.add if len(tiles) > 1 else layout.spanning.discard)(memory)
    return tiles


class _Placer:
    def __init__(self, buffer: Buffer, group: Group, layout: Layout) -> None:
        self._buffer, self._group, self._layout = buffer, group, layout
        self._ledger, self._machine = layout.ledger, layout.machine
        self._nbytes = _footprint(group, layout.machine.dma.word)
        self._spanned = -(-self._nbytes // layout.machine.memory_tile.memory)
        self._channels = sorted(group.channels.values(), key=lambda actor: -descriptors_used(actor.program))
        self._ways = Counter(actor.way for actor in self._channels if actor.way)

    def place(self) -> Tile:
        candidates = [self._buffer.at] if self._buffer.at else self._candidates()
        may_borrow = window(self._machine, self._layout.graph.borrow_neighbours) > 1
        for borrow in (False, True)[: 1 + may_borrow]:
            for tile in candidates:
                mark, shared = self._ledger.mark(), self._ledger.used(tile, MEMORY) > 0
                if self._has_room(tile) and self._has_channels(tile, borrow):
                    home = self._put(tile, borrow)
                    if self._ledger.fits_since(mark) and not (shared and self._crowded(tile)):
                        return home
                    self._ledger.undo(mark)
        roomiest = min(candidates, key=lambda tile: self._ledger.used(tile, MEMORY))
        return self._put(roomiest, may_borrow)

    def _candidates(self) -> list[Tile]:
        """Tiles in use come first. A fresh one is best in a column of its own, as a column has few streams."""
        machine, pitch, anchor = self._machine, self._layout.packing.pitch, self._layout.anchor(self._buffer)
        tiles = machine.tiles(machine.memory_rows)
        used = {tile for tile in tiles if self._ledger.used(tile, MEMORY)}
        columns = {tile.column for tile in used}

        def rank(tile: Tile) -> tuple[bool, bool, bool, float]:
            fresh = tile not in used
            near = not columns.isdisjoint(range(tile.column - pitch + 1, tile.column + pitch))
            return fresh, fresh and tile.column in columns, fresh and near, abs(tile.column - anchor)

        return sorted((tile for tile in tiles if tile.column + self._spanned <= machine.columns), key=rank)

    def _has_room(self, tile: Tile) -> bool:
        tiles = [Tile(tile.column + n, tile.row) for n in range(self._spanned)]
        contiguous = not any(self._ledger.used(other, MEMORY) for other in tiles[1:])
        return contiguous and sum(self._ledger.free(other, MEMORY) for other in tiles) >= self._nbytes

    def _has_channels(self, tile: Tile, borrow: bool) -> bool:
        """This is a quick count, as trying a tile takes far longer."""
        reach = borrow or self._spanned > 1
        columns = range(tile.column - reach, tile.column + self._spanned + reach)
        hosts = [host for column in columns if self._machine.holds(host := Tile(column, tile.row))]
        return all(
            sum(self._spare(host, way) for host in hosts) >= count for way, count in self._ways.items()
        )

    def _spare(self, tile: Tile, way: DmaDirection) -> int:
        """Counts the free channels. Streams cross the memory rows only upright, so a column can limit them."""
        free = self._ledger.free(tile, CHANNELS[way])
        if self._layout.packing.straight:
            switch, rows = self._machine.memory_tile.switch, self._machine.memory_rows
            used = sum(self._ledger.used(Tile(tile.column, row), CHANNELS[way]) for row in rows)
            free = min(free, (switch.north if way == "mm2s" else switch.south) - used)
        return max(0, free)

    def _crowded(self, tile: Tile) -> bool:
        ledger, share = self._ledger, self._layout.packing.crowding
        crowded = any(
            ledger.used(tile, kind) > share * ledger.capacity(tile, kind) for kind in CHANNELS.values()
        )
        return crowded and self._buffer.at is None

    def _put(self, tile: Tile, borrow: bool) -> Tile:
        ledger, depth, span = self._ledger, len(self._group.memories), self._spanned > 1
        held: list[Tile] = []
        for memory in self._group.memories:
            held += _put_memory(memory, held[-1] if held else tile, self._layout, span, depth)
        held = list(dict.fromkeys(held))
        home = held[(len(held) - 1) // 2]
        for lock in self._group.locks:
            ledger.put_lock(lock, home)
        around = [home, home.toward("east"), home.toward("west")] if borrow or span else [home]
        hosts = [host for host in around if self._machine.holds(host) and max(map(host.distance, held)) <= 1]
        for actor in self._channels:
            self._put_channel(actor, hosts or [home], held)
        return home

    def _put_channel(self, actor: Actor, hosts: list[Tile], held: list[Tile]) -> None:
        ledger, depth = self._ledger, len(self._group.memories)
        assert actor.way
        for host in (host for host in hosts if self._spare(host, actor.way) > 0):
            mark = ledger.mark()
            ledger.put_channel(actor, host, held != [host], depth)
            if ledger.keep_if_fits(mark):
                return
        ledger.put_channel(actor, hosts[0], held != hosts[:1], depth)
