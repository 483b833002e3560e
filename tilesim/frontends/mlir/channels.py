"""Gives the Design its channels, the streams between them, and their tasks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import lcm, prod

from tilesim.design import descriptors
from tilesim.design.builder import Builder
from tilesim.design.ops import Acquire, AcquireEqual, Descriptor, Dimension, Release, Task
from tilesim.design.tables import Connection, Endpoint
from tilesim.frontends.mlir.calls import core_name
from tilesim.frontends.mlir.layout import layout
from tilesim.frontends.mlir.model import Bd, Chain, Channel, Device, Flow, Pairs, Port
from tilesim.frontends.mlir.splitting import is_contiguous
from tilesim.machine.dtypes import uint32
from tilesim.machine.model import DmaDirection, Tile
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, invalid

Key = tuple[Tile, DmaDirection, int]

_UNMODELLED = (
    "Trace",
    "TileControl",
    "Ctrl",
)  # what they send is trace, tokens or the answers to control packets


def _key(channel: Channel) -> Key:
    return channel.place.tile, channel.way, channel.number


def _unsupported(what: str, where: Location) -> Exception:
    return invalid("unsupported", f"tilesim doesn't model {what}", where)


class Channels:
    """`used` is every channel that has a task or is waited for, with the line that shows so."""

    def __init__(self, builder: Builder, device: Device, used: Iterable[tuple[Channel, Location]]) -> None:
        self._builder, self._device = builder, device
        self._cores = {core.place.tile: core_name(core) for core in device.cores}
        self._names: dict[Key, str] = {}
        self._flows: dict[Key, list[Flow]] = defaultdict(list)  # by their source
        self._used = {_key(channel): (channel, where) for channel, where in reversed(list(used))}
        self.ports: dict[Tile, dict[str, tuple[Connection, int]]] = defaultdict(
            dict
        )  # of each core, by the names that kernels use
        for flow in _merged(device.flows):
            with builder.faults.gathering():
                self._connect(flow)
        for channel, where in reversed(self._used.values()):
            self._declare(channel, where, None)
        for cascade in device.cascades:
            tiles = [cascade.source.tile, cascade.target.tile]
            for tile in (tile for tile in tiles if tile not in self._cores):
                self._cores[tile] = f"core[{tile.column},{tile.row}]"
                builder.core(self._cores[tile], cascade.location, tile, (), stack=0)
            source, target = (Endpoint(self._cores[tile]) for tile in tiles)
            name = f"{source.name} -> {target.name}"
            self._add_ports(
                builder.connect(name, cascade.location, source, [target], kind="cascade"), "cascade", tiles
            )

    def name(self, channel: Channel) -> str:
        return self._names[_key(channel)]

    def _declare(self, channel: Channel, where: Location, fifo: str | None) -> str:
        tile, way, number = key = _key(channel)
        if key not in self._names:
            known = (name for name, row in self._device.allocations.items() if _key(row.channel) == key)
            owner = fifo or next(known, None)
            self._names[key] = f"{f'{owner}.' if owner else ''}{way}{number}[{tile.column},{tile.row}]"
            self._builder.channel(self._names[key], where, tile, way, number)
        return self._names[key]

    def _is_used(self, port: Port, way: DmaDirection) -> bool:
        return port.bundle == "DMA" and (port.place.tile, way, port.channel) in self._used

    def _connect(self, flow: Flow) -> None:
        if flow.source.bundle == "Trace":
            self._device.traced = self._device.traced or flow.location
            return
        if {port.bundle for port in (flow.source, *flow.targets)} & set(_UNMODELLED):
            if self._is_used(flow.source, "mm2s") or any(
                self._is_used(port, "s2mm") for port in flow.targets
            ):
                raise _unsupported("control packets", flow.location)
            return
        source = self._endpoint(flow.source, "mm2s", flow)
        targets = [self._endpoint(port, "s2mm", flow) for port in flow.targets]
        name = flow.name or f"{source.name} -> {', '.join(target.name for target in targets)}"
        fifos = (fifo for fifo in self._device.fifos if fifo.name == flow.name)
        dtype = next((fifo.producer.type.dtype for fifo in fifos), uint32)
        connection = self._builder.connect(name, flow.location, source, targets, dtype, flow.packet)
        tiles = [port.place.tile if port.bundle == "Core" else None for port in (flow.source, *flow.targets)]
        self._add_ports(connection, "stream", tiles)
        self._flows[flow.source.place.tile, "mm2s", flow.source.channel] += [flow] * (
            flow.source.bundle == "DMA"
        )

    def _endpoint(self, port: Port, way: DmaDirection, flow: Flow) -> Endpoint:
        if port.bundle == "DMA":
            channel = Channel(port.place, way, port.channel)
            if self._device.traces_into(channel):
                raise _unsupported("a channel that receives both trace and data", flow.location)
            return Endpoint(self._declare(channel, flow.location, flow.name))
        if (port.bundle, port.channel, flow.packet) != (
            "Core",
            0,
            None,
        ) or port.place.tile not in self._cores:
            raise _unsupported(
                f"this flow's end at `{port.bundle} : {port.channel}` of tile {port.place.tile}",
                flow.location,
            )
        return Endpoint(self._cores[port.place.tile])

    def _add_ports(self, connection: Connection, kind: str, tiles: Iterable[Tile | None]) -> None:
        for end, tile in enumerate(tiles):
            if tile:
                self.ports[tile][f"{kind}_{'in' if end else 'out'}"] = connection, end

    def tasks(self, channel: Channel, chain: Chain) -> Iterator[Task]:
        """A chain that loops back to its middle is a task for the start, and an endless one for the rest."""
        self._check(channel, chain)
        if chain.loop:
            yield self._task(channel, chain.bds[: chain.loop], 1, chain.pad_value)
        yield self._task(
            channel, chain.bds[chain.loop :], chain.runs if chain.loop is None else None, chain.pad_value
        )

    def _check(self, channel: Channel, chain: Chain) -> None:
        """These limits are on what the file says, and the Design keeps no trace of that."""
        machine, place, where = self._device.machine, channel.place, chain.bds[0].location
        dma = machine.kind(place.tile).dma
        if chain.loop is None and chain.runs > dma.repeats:
            message = f"this chain runs {chain.runs:,} times, and a task repeats up to {dma.repeats:,}"
            raise Refused(Diagnostic("field", message, where, chain.runs, dma.repeats, "repeats"))
        if chain.pad_value and not (dma.padding and channel.way == "mm2s"):
            raise Refused(Diagnostic("padding", "only a memory tile's sender has a `pad_value`", where))
        for bd in chain.bds:
            if (needed := len(bd.dimensions)) > dma.dimensions:
                message = f"the descriptor has {needed} dimensions, and this DMA allows {dma.dimensions}"
                raise Refused(Diagnostic("field", message, bd.location, needed, dma.dimensions, "dimensions"))
            legal = layout().bursts.get(machine.name, (bd.burst,))
            if bd.burst and (place.kind != "interface" or bd.burst not in legal):
                message = f"`burst_length` is for interface tiles, and is one of {', '.join(map(str, legal))}"
                raise Refused(Diagnostic("field", message, bd.location))

    def _task(self, channel: Channel, bds: tuple[Bd, ...], runs: int | None, pad_value: int) -> Task:
        """A descriptor that steps its address stands in the task once for each step."""
        name, dma = self.name(channel), self._device.machine.kind(channel.place.tile).dma
        written = [replace(self._written(channel, bd), pad_value=pad_value % 2**uint32.bits) for bd in bds]
        first = self._builder.task(name, written, 1)
        steps = [
            self._steps(bd, descriptor, channel) for bd, descriptor in zip(bds, first.chain, strict=True)
        ]
        rounds = min(lcm(*map(len, steps)), runs or dma.iterations * dma.repeats)
        chain = tuple(each[n % len(each)] for n in range(rounds) for each in steps)
        return Task(chain, runs and runs * len(bds), rounds if len(bds) == 1 else 1)

    def _steps(self, bd: Bd, descriptor: Descriptor, channel: Channel) -> list[Descriptor]:
        (size, stride, current), transfer, word = (
            bd.iteration,
            descriptor.transfer,
            self._device.machine.dma.word,
        )
        if transfer and (covered := transfer.access.words * word // bd.element) != bd.length:
            if bd.padding and covered > bd.length:
                message = f"with its padding the descriptor has {covered:,} elements, and its length is {bd.length:,}"
                raise Refused(Diagnostic("padding", message, bd.location, covered, bd.length, "elements"))
            raise _unsupported(
                f"a length of {bd.length:,} for dimensions that hold {covered:,} elements", bd.location
            )
        if size == 1 or not stride or not transfer:
            return [descriptor]
        step, spare = divmod(stride * bd.element, word)
        if spare:
            message = f"a DMA moves whole {word}-byte words, but this descriptor steps by {stride * bd.element:,} bytes"
            raise Refused(Diagnostic("alignment", message, bd.location))
        dma, access = self._device.machine.kind(channel.place.tile).dma, transfer.access
        if faults := list(
            descriptors.beyond_fields(access, dma, channel.way == "mm2s", bd.location, Dimension(size, step))
        ):
            raise Refused(*faults)
        moved = (access._replace(offset=access.offset + (current + n) % size * step) for n in range(size))
        return [replace(descriptor, transfer=replace(transfer, access=each)) for each in moved]

    def _written(self, channel: Channel, bd: Bd) -> descriptors.Bd:
        """Restates a descriptor in the elements of its buffer, or in words."""
        word, own = self._device.machine.dma.word, bd.buffer.type.dtype.bytes
        unit = word if bd.element == word else min(own, bd.element)
        dimensions, padding = _shape(
            bd,
            self._device.machine.kind(channel.place.tile).dma.dimensions,
            merges=channel.place.kind == "interface",
        )
        if unit not in (own, word) or bd.offset % unit:
            message = (
                f"a DMA moves whole {word}-byte words, but this descriptor starts {bd.offset:,} bytes in"
            )
            raise Refused(Diagnostic("alignment", message, bd.location))
        if (scale := bd.element // unit) > 1:
            dimensions, padding = _in_parts(dimensions, padding, scale)
        if any(size > 1 and not stride for size, stride in dimensions):
            raise Refused(
                Diagnostic(
                    "field", "only a descriptor's fourth dimension may have a stride of 0", bd.location
                )
            )
        acquire: Acquire | AcquireEqual | None = None
        if taken := bd.acquire:
            acquire = (AcquireEqual if taken.action == "Acquire" else Acquire)(
                taken.lock.name, taken.value, location=bd.location
            )
        release = bd.release and Release(bd.release.lock.name, bd.release.value, location=bd.location)
        sizes, strides = zip(*dimensions, strict=True)
        packet, header = self._packet(channel, bd)
        return descriptors.Bd(
            bd.location, bd.buffer.name, bd.offset // unit, sizes, strides, padding, unit != own,
            acquire, release, packet, bd.id, header=header,
        )  # fmt: skip

    def _packet(self, channel: Channel, bd: Bd) -> tuple[int | None, int | None]:
        """Returns the ID that picks the descriptor's flow, and the header if the receiver gets that as data."""
        flows = self._flows[_key(channel)]
        if not bd.packet and any(flow.packet is not None for flow in flows):
            raise _unsupported(
                "a descriptor with no packet ID on a packet flow, whose data must hold the headers",
                bd.location,
            )
        if not bd.packet:
            return None, None
        header = layout().header_word(bd.packet, channel.place.tile)
        if any(layout().header[key].of(header) != value for key, value in bd.packet._asdict().items()):
            raise Refused(Diagnostic("field", "a packet's header can't hold this ID and type", bd.location))
        if not flows and channel.way == "mm2s" and channel.place.kind == "interface":
            raise _unsupported(
                "packets with no flow, such as those for the compiler's control overlay", bd.location
            )
        if not flows:
            return None, None
        if flows[0].packet is None:
            return None, header
        return bd.packet.id, header if any(
            f.keeps_header for f in flows if f.packet == bd.packet.id
        ) else None


def _merged(flows: list[Flow]) -> Iterable[Flow]:
    """Flows from one port, with one ID or none, are a broadcast."""
    merged: dict[object, Flow] = {}
    for flow in flows:
        key = flow.source.place.tile, *flow.source[1:], flow.packet
        first = merged.setdefault(key, flow)
        merged[key] = replace(first, targets=tuple(dict.fromkeys((*first.targets, *flow.targets))))
    return merged.values()


def _in_parts(dimensions: Pairs, padding: Pairs, parts: int) -> tuple[Pairs, Pairs]:
    """Restates a pattern in units of which each element has so many. A run of elements stays one run."""
    *outer, (size, stride) = [(size, stride * parts) for size, stride in dimensions]
    if stride != parts and size > 1:
        return (*outer, (size, stride), (parts, 1)), padding and (*padding, (0, 0))
    inner = [(before * parts, after * parts) for before, after in padding[-1:]]
    return (*outer, (size * parts, 1)), (*padding[:-1], *inner)


def _shape(bd: Bd, most: int, merges: bool) -> tuple[Pairs, Pairs]:
    """Returns the dimensions and the padding that the descriptor runs through.

    The last of the `most` dimensions that a DMA has never wraps, so there the length may run on.
    """
    if not bd.dimensions or (merges and not bd.padding and is_contiguous(bd.dimensions)):
        return ((bd.length, 1),), ()
    (size, stride), *inner = bd.dimensions
    outermost, spare = divmod(bd.length, prod(size for size, _ in inner))
    if spare or bd.padding or (outermost > size and len(bd.dimensions) != most):
        return bd.dimensions, bd.padding
    return ((outermost, stride), *inner), ()
