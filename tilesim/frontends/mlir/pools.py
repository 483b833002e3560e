"""Lowers object FIFOs to buffers, locks, chains of descriptors and flows, by the rules of AMD's compiler."""

from collections import Counter
from collections.abc import Iterator
from itertools import count, pairwise

from tilesim.design.builder import unused
from tilesim.frontends.mlir.code import FifoUse
from tilesim.frontends.mlir.model import (
    Allocation,
    Bd,
    Buffer,
    Chain,
    Channel,
    Device,
    End,
    Fifo,
    Flow,
    Link,
    Lock,
    LockUse,
    Place,
    Pool,
    Port,
    Program,
)
from tilesim.machine.model import DmaDirection, Tile
from tilesim.spec.diagnostics import Diagnostic, Refused, invalid

MAX_OBJECTS = 20_000  # at all the ends of all the FIFOs
MAX_DESCRIPTORS = 4096  # of one chain; far more than a tile has


def lower_fifos(device: Device, acquires: list[tuple[Place, FifoUse]]) -> None:
    """`acquires` is every acquire in the cores' code, which decides some depths."""
    objects = sum(end.depth or 1 for fifo in device.fifos for end in (fifo.producer, *fifo.consumers))
    if objects > MAX_OBJECTS:
        message = f"the FIFOs have {objects:,} objects, past the limit of {MAX_OBJECTS:,}"
        raise invalid("limit", message, device.location)
    _Lowering(device, acquires).run()


class _Lowering:
    def __init__(self, device: Device, acquires: list[tuple[Place, FifoUse]]) -> None:
        self._device = device
        self._links = {fifo: link for link in device.links for fifo in (*link.inputs, *link.outputs)}
        self._most: Counter[tuple[str, bool, Tile]] = Counter()
        for place, use in acquires:
            key = use.fifo, use.produces, place.tile
            self._most[key] = max(self._most[key], use.objects)
        self._pools: dict[End, Pool] = {}
        self._used: Counter[Tile] = Counter()  # bytes

    def run(self) -> None:
        streamed = [fifo for fifo in self._device.fifos if not self._home(fifo)]
        for fifo in (fifo for fifo in streamed if fifo.must_share):
            message = f"`{fifo.name}` asks for shared memory, but its ends or its attributes need a DMA"
            raise Refused(Diagnostic("fifo", message, fifo.location))
        for fifo, end in self._in_allocation_order(streamed):
            self._pools[end] = pool = self._pool(fifo, end)
            sides = (end,) if fifo in streamed else (fifo.producer, *fifo.consumers)
            for side in sides if not self._link_at(fifo, end) else ():
                self._device.pools[fifo.name, side is fifo.producer, side.place.tile] = pool
        self._number_channels(streamed)
        for fifo in streamed:
            self._connect(fifo)

    def _home(self, fifo: Fifo) -> Place | None:
        """Returns the tile that holds a FIFO's objects, if its ends share them and need no DMA."""
        producer, (consumer, *others) = fifo.producer, fifo.consumers
        plain = not any(end.dimensions or end.stream is not None for end in (producer, consumer))
        if others or fifo.via_dma or fifo.repeat or not plain:
            return None
        if producer.place.kind != consumer.place.kind or producer.place.kind == "interface":
            return None
        if fifo in self._links:
            if fifo.delegate:
                raise invalid(
                    "unsupported", "tilesim doesn't model `allocate` for a FIFO in a link", fifo.location
                )
            return None
        for holder, other in (producer, consumer), (consumer, producer):
            if holder.place.tile in self._device.reach(other.place.tile):
                return holder.place
        return None

    def _link_at(self, fifo: Fifo, end: End) -> Link | None:
        link = self._links.get(fifo)
        return link if link and end is _linked_end(link, fifo) else None

    def _in_allocation_order(self, streamed: list[Fifo]) -> list[tuple[Fifo, End]]:
        """Lists the ends that have a pool. In memory tiles the largest objects go first."""
        ends = [
            (fifo, end)
            for fifo in self._device.fifos
            for end in (fifo.producer, *(fifo.consumers[::-1] if fifo in streamed else ()))
            if end.place.kind != "interface" and end.stream is None
            if not (link := self._link_at(fifo, end)) or _owner(link) is fifo
        ]
        large = iter(
            sorted((e for e in ends if e[1].place.kind == "memory"), key=lambda e: -e[1].type.nbytes)
        )
        return [next(large) if end.place.kind == "memory" else (fifo, end) for fifo, end in ends]

    def _depth(self, fifo: Fifo, end: End) -> int:
        """A core's end of a stream has one object more than the core acquires, unless the file says exactly."""
        most = self._most[fifo.name, end is fifo.producer, end.place.tile]
        stated = fifo.exact or self._home(fifo) or (fifo.initial and end is fifo.producer)
        return end.depth if stated or not most or not end.depth or most == end.depth == 1 else most + 1

    def _pool(self, fifo: Fifo, end: End) -> Pool:
        device, link, produces = self._device, self._link_at(fifo, end), end is fifo.producer
        place = (fifo.delegate if produces else None) or self._home(fifo) or end.place
        users = [fifo.producer, *fifo.consumers] if place is fifo.delegate else []
        if far := [user.place.tile for user in users if place.tile not in device.reach(user.place.tile)]:
            message = f"`{fifo.name}` is allocated on tile {place.tile}, which tile {far[0]} can't reach"
            raise Refused(Diagnostic("reach", message, fifo.location))
        depth, initial = self._depth(fifo, end), fifo.initial if produces else ()
        repeat = (link.outputs[0].repeat if link else fifo.repeat if produces else None) or 1
        number = f"_{fifo.consumers.index(end)}" if not produces and fifo.consumers[1:] else ""
        prefix, pool = fifo.name if produces else f"{fifo.name}{number}_cons", Pool(fifo, [], [], repeat)
        replayed = initial and (fifo.rounds or 1) > 1 and not link
        for n in (
            range(len(link.offsets) if link else 1) if fifo.synchronized and depth and not replayed else ()
        ):
            free = Lock(
                self._name(f"{prefix}_prod_lock_{n}"), fifo.name, place, 0, fifo.location, kind="free"
            )
            full = Lock(
                self._name(f"{prefix}_cons_lock_{n}"), fifo.name, place, 0, fifo.location, kind="full"
            )
            (full if initial else free).initial = depth * repeat
            pool.locks.append((free, full))
            device.locks += free, full
        for n in range(depth):
            name, holder = self._name(f"{prefix}_buff_{n}"), self._holder(place, end.type.nbytes)
            data = initial[n] if initial else None
            pool.buffers.append(Buffer(name, fifo.name, holder, end.type, fifo.location, initial=data))
        device.buffers[:0] = pool.buffers
        return pool

    def _name(self, wanted: str) -> str:
        name = unused(wanted, self._device.symbols)
        self._device.symbols[name] = None
        return name

    def _holder(self, place: Place, nbytes: int) -> Place:
        """A full memory tile puts an object in the emptier of its neighbours."""
        tile, room = place.tile, self._device.machine.memory_tile.memory - nbytes
        if place.kind == "memory" and self._used[tile] > room:
            neighbours = [other for other in self._device.reach(tile)[1:] if self._used[other] <= room]
            tile = min(neighbours, key=self._used.__getitem__, default=tile)
        self._used[tile] += nbytes
        return place if tile == place.tile else self._device.place_at(tile, place.location)

    def _pool_of(self, fifo: Fifo, end: End) -> Pool | None:
        link = self._link_at(fifo, end)
        return self._pools.get(_linked_end(link, _owner(link)) if link else end)

    def _number_channels(self, fifos: list[Fifo]) -> None:
        """Pinned channels come first, then those that reach into a neighbour, then the rest in order."""
        device = self._device
        declared = [row.channel for row in device.programs] + [
            row.channel for row in device.allocations.values()
        ]
        taken = {(channel.place.tile, channel.way, channel.number) for channel in declared}

        def rank(fifo: Fifo, end: End) -> int:
            pool = self._pool_of(fifo, end)
            reaches = pool and any(b.place and b.place.tile != end.place.tile for b in pool.buffers)
            return 0 if end.channel is not None else 1 if reaches else 2

        ends = [
            (fifo, end) for fifo in fifos for end in (fifo.producer, *fifo.consumers) if end.stream is None
        ]
        for fifo, end in sorted(ends, key=lambda pair: rank(*pair)):
            tile, way = end.place.tile, _way(fifo, end)
            if end.channel is None:
                end.channel = next(n for n in count() if (tile, way, n) not in taken)
            elif (tile, way, end.channel) in taken:
                message = f"`{fifo.name}` asks for {way} channel {end.channel} of tile {tile}, which is taken"
                raise Refused(Diagnostic("channels", message, fifo.location))
            taken.add((tile, way, end.channel))

    def _connect(self, fifo: Fifo) -> None:
        ports = []
        for end in fifo.producer, *fifo.consumers:
            ports.append(
                Port(end.place, "DMA" if end.stream is None else "Core", end.stream or end.channel or 0)
            )
            channel = Channel(end.place, _way(fifo, end), end.channel or 0)
            if end.place.kind == "interface":
                self._device.allocations.setdefault(fifo.name, Allocation(channel))
            elif end.stream is None and (pool := self._pool_of(fifo, end)) and pool.buffers:
                bds = tuple(self._ring(fifo, end, pool))
                rounds = fifo.rounds if end.place.kind == "memory" else None
                pad_value = fifo.pad_value if end is fifo.producer else 0
                chain = Chain(bds, rounds or 1, None if rounds else 0, pad_value)
                self._device.programs.append(Program(channel, chain, fifo.location))
        self._device.flows.append(Flow(ports[0], tuple(ports[1:]), fifo.location, fifo.name))

    def _ring(self, fifo: Fifo, end: End, pool: Pool) -> Iterator[Bd]:
        """A sender has a descriptor for each repeat. A receiver hands over the credits for all of them."""
        sending, element = end is fifo.producer, pool.buffers[0].type.dtype.bytes
        buffers = pool.buffers if end.place.kind == "memory" else pool.buffers[: self._depth(fifo, end)]
        segments, credits = self._segments(fifo, end, pool), 1 if sending else pool.repeat
        once = not sending or (len(buffers) == len(segments) == 1 and not fifo.rounds)
        repeats = 1 if once else pool.repeat
        if (needed := len(buffers) * repeats * len(segments)) > MAX_DESCRIPTORS:
            available = self._device.machine.kind(end.place.tile).dma.descriptors
            message = (
                f"`{fifo.name}` needs {needed:,} descriptors on tile {end.place.tile}, which has {available}"
            )
            raise Refused(Diagnostic("descriptors", message, fifo.location, needed, available, "descriptors"))
        for buffer in buffers:
            for number, start, length in segments * repeats:
                acquire = release = None
                if pool.locks:
                    taken, given = pool.locks[number][:: -1 if sending else 1]
                    acquire, release = (
                        LockUse(taken, "AcquireGreaterEqual", credits),
                        LockUse(given, "Release", credits),
                    )
                padding = fifo.padding if sending else ()
                yield Bd(
                    fifo.location, buffer, element, start * element, length, end.dimensions, padding,
                    acquire=acquire, release=release,
                )  # fmt: skip

    def _segments(self, fifo: Fifo, end: End, pool: Pool) -> list[tuple[int, int, int]]:
        """Returns the number, offset and length of each part of an object that an end moves."""
        link, size = self._link_at(fifo, end), pool.buffers[0].type.size
        if not link or len(link.offsets) == 1:
            return [(0, 0, max(size, end.type.size) if end.place.kind == "memory" else end.type.size)]
        segments = [
            (n, start, stop - start) for n, (start, stop) in enumerate(pairwise((*link.offsets, size)))
        ]
        narrow = link.inputs if len(link.inputs) > 1 else link.outputs
        return [segments[narrow.index(fifo)]] if fifo in narrow else segments


def _way(fifo: Fifo, end: End) -> DmaDirection:
    return "mm2s" if end is fifo.producer else "s2mm"


def _linked_end(link: Link, fifo: Fifo) -> End:
    """Returns the FIFO's end on the link's tile."""
    if fifo in link.outputs:
        return fifo.producer
    return next(end for end in fifo.consumers if end.place is link.outputs[0].producer.place)


def _owner(link: Link) -> Fifo:
    """Returns the FIFO whose objects both sides of a link use."""
    first, last = link.inputs[0], link.outputs[0]
    if len(link.offsets) > 1:
        return last if len(link.inputs) > 1 else first
    larger = last.producer.type.size > _linked_end(link, first).type.size
    return last if last.initial or (larger and not last.padding) else first
