"""Decodes the host's register writes into descriptors, tasks, lock values and words of memory."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from tilesim.design.builder import unused
from tilesim.frontends.mlir.addresses import memory_size
from tilesim.frontends.mlir.declarations import tile_at
from tilesim.frontends.mlir.layout import layout
from tilesim.frontends.mlir.literals import WORD, unsupported
from tilesim.frontends.mlir.model import (
    Bd,
    Buffer,
    Chain,
    Channel,
    Command,
    Device,
    Iteration,
    Lock,
    LockUse,
    Overwrite,
    Packet,
    Place,
    Slice,
    Start,
    Write,
)
from tilesim.frontends.mlir.syntax import Operation
from tilesim.machine.model import Tile
from tilesim.spec.diagnostics import Diagnostic, Faults, Refused

ALL_BITS = 2**WORD.bits - 1
_BYTES = WORD.dtype.bytes


@dataclass
class _Descriptor:
    """These are the registers of one buffer descriptor."""

    op: Operation  # that wrote it last
    words: dict[int, int] = field(default_factory=lambda: defaultdict(int))
    patched: Slice | None = None  # the argument that its address points into


class Registers:
    def __init__(self, device: Device, faults: Faults) -> None:
        self._device, self._faults = device, faults
        self._descriptors: dict[tuple[Tile, int], _Descriptor] = {}
        self._gaps: dict[tuple[Tile, int], Buffer] = {}  # memory that no buffer covers, by where it starts

    def decoded(self, address: int, op: Operation) -> tuple[Place, int]:
        """Splits a whole address into its tile and its offset there."""
        fields = layout()
        return tile_at(self._device, fields.column.of(address), fields.row.of(address), op), fields.offset.of(
            address
        )

    def forget(self, tile: Tile, number: int) -> None:
        """A task or a `dma_memcpy_nd` has filled this descriptor."""
        self._descriptors.pop((tile, number), None)

    def write(self, place: Place, offset: int, value: int, mask: int, op: Operation) -> Iterator[Command]:
        fields, registers = layout(), layout().tile(place.kind)
        kind, value = self._device.machine.kind(place.tile), value & mask
        descriptor, within = divmod(offset - registers.descriptors, fields.descriptor_step)
        channel, is_queue = divmod(offset - registers.channels, fields.channel_step)
        lock, past_lock = divmod(offset - registers.locks, fields.lock_step)
        if offset % _BYTES:
            raise op.error(f"the address {offset:#x} is not that of a word")
        if offset < memory_size(self._device, place):
            yield Write(*self._buffer_at(place, offset, _BYTES, op), value, mask, op.location)
        elif 0 <= descriptor < kind.dma.descriptors:
            found = self._descriptors.setdefault((place.tile, descriptor), _Descriptor(op))
            found.op, found.words[within // _BYTES] = op, found.words[within // _BYTES] & ~mask | value
            if within // _BYTES == registers.fields["buffer_offset"].word:
                found.patched = None
        elif 0 <= channel < kind.dma.s2mm + kind.dma.mm2s:
            sends, number = divmod(channel, kind.dma.s2mm)
            if is_queue:
                first, repeats = registers.first_descriptor.of(value), fields.queue["repeats"].of(value)
                token = bool(fields.queue["token"].of(value))
                yield from self.push(
                    Channel(place, "mm2s" if sends else "s2mm", number), first, repeats, token, op
                )
            elif value & ~fields.controller.mask:
                raise unsupported(
                    op, f"a write that resets channel {number} of tile {place.tile}, or sets its mode"
                )
        elif 0 <= lock < kind.locks and not past_lock and mask == ALL_BITS:
            yield Overwrite(self._lock(place, lock, op), value, op.location)
        elif any(start <= offset < stop for start, stop in registers.trace):
            self._device.traced = self._device.traced or op.location
        else:
            raise unsupported(op, f"the register at {offset:#x} of {place.kind} tile {place.tile}")

    def write_fields(self, place: Place, number: int, values: Mapping[str, int], op: Operation) -> None:
        """Fills a descriptor as `writebd` does, whose `buffer_offset` counts bytes on a compute tile."""
        self._check_number(place, number, op)
        registers, descriptor = layout().tile(place.kind), _Descriptor(op)
        for key, value in values.items():
            scaled = value // _BYTES if key == "buffer_offset" and place.kind == "compute" else value
            bits = registers.fields.get(key)
            if bits and not -(2**bits.bits) // 2 <= scaled < 2**bits.bits:
                message = f"`{key}` is {value:,}, and its field has {bits.bits} bits on {place.kind} tiles"
                raise Refused(Diagnostic("field", message, op.location))
            if not bits and value and ("zero" in key or key == "d2_size"):
                raise Refused(
                    Diagnostic("field", f"only a memory tile's descriptor has `{key}`", op.location)
                )
            if key == "burst_length" and value and place.kind != "interface":
                raise Refused(
                    Diagnostic("field", f"only an interface tile's descriptor has `{key}`", op.location)
                )
            if bits and key != "d2_size":
                descriptor.words[bits.word] |= bits.holding(scaled)
        self._descriptors[place.tile, number] = descriptor

    def patch(self, place: Place, offset: int, argument: Slice, op: Operation) -> None:
        """The driver writes an argument's address into a descriptor."""
        registers = layout().tile(place.kind)
        number, within = divmod(offset - registers.descriptors, layout().descriptor_step)
        if place.kind != "interface" or within // _BYTES != registers.fields["buffer_offset"].word:
            raise unsupported(op, "an address patch of any register but an interface descriptor's address")
        self._descriptors.setdefault((place.tile, number), _Descriptor(op)).patched = argument

    def push(self, channel: Channel, first: int, repeats: int, token: bool, op: Operation) -> Iterator[Start]:
        """The task is the descriptors as they stand now."""
        if self._device.traces_into(channel):
            return
        most = self._device.machine.kind(channel.place.tile).dma.repeats
        if not 0 <= repeats < most:
            raise Refused(
                Diagnostic(
                    "field", f"a push repeats its task 0 to {most - 1} times, not {repeats:,}", op.location
                )
            )
        place, fields = channel.place, layout().tile(channel.place.kind).fields
        bds: dict[int, Bd] = {}
        number: int | None = first
        while number is not None and number not in bds:
            self._check_number(place, number, op)
            if not (descriptor := self._descriptors.get((place.tile, number))):
                raise unsupported(op, f"a push of descriptor {number}, unless register writes have filled it")
            values = defaultdict(
                int, {key: bits.of(descriptor.words[bits.word]) for key, bits in fields.items()}
            )
            if not values["valid_bd"] or not values["buffer_length"] or values["enable_compression"]:
                raise unsupported(op, f"a push of descriptor {number}, which is invalid, empty or compressed")
            bds[number] = bd = self._bd(place, number, values, descriptor)
            current = fields["iteration_current"]
            descriptor.words[current.word] &= ~current.mask
            descriptor.words[current.word] |= current.holding(
                (bd.iteration.current + repeats + 1) % bd.iteration.size
            )
            number = values["next_bd"] if values["use_next_bd"] else None
        loop = None if number is None else list(bds).index(number)
        yield Start(channel, Chain(tuple(bds.values()), repeats + 1, loop), token, op.location)

    def _check_number(self, place: Place, number: int, op: Operation) -> None:
        available = self._device.machine.kind(place.tile).dma.descriptors
        if not 0 <= number < available:
            message = f"tile {place.tile} has descriptors 0 to {available - 1}, and this names {number}"
            raise Refused(
                Diagnostic("descriptors", message, op.location, number + 1, available, "descriptors")
            )

    def _bd(self, place: Place, number: int, values: Mapping[str, int], descriptor: _Descriptor) -> Bd:
        """A stride's field holds one less than the stride, and a size of 0 never wraps."""
        op, length = descriptor.op, values["buffer_length"]
        dimensions, padding, inner, extent = [], [], 1, 1
        for n in range(self._device.machine.kind(place.tile).dma.dimensions):
            pads = values[f"d{n}_zero_before"], values[f"d{n}_zero_after"]
            size = values[f"d{n}_size"] or max(1, -(-length // inner) - sum(pads))
            dimensions.append((size, values[f"d{n}_stride"] + 1))
            padding.append(pads)
            inner, extent = inner * (size + sum(pads)), extent + (size - 1) * dimensions[-1][1]
            if not values[f"d{n}_size"]:
                break
        size = values["iteration_size"] + 1
        iteration = Iteration(size, values["iteration_stride"] + 1, values["iteration_current"] % size)
        extent += (size - 1) * iteration.stride
        buffer, offset = self._memory(place, values["buffer_offset"], extent * _BYTES, descriptor)
        acquire, release = self._lock_uses(place, values, op)
        packet = Packet(values["packet_id"], values["packet_type"]) if values["enable_packet"] else None
        shape = tuple(dimensions[::-1]), tuple(padding[::-1]) if any(map(any, padding)) else ()
        return Bd(
            op.location, buffer, _BYTES, offset, length, *shape, iteration, acquire, release, packet, number
        )

    def _lock_uses(
        self, place: Place, values: Mapping[str, int], op: Operation
    ) -> tuple[LockUse | None, LockUse | None]:
        """A negative acquire waits for at least that many credits. Any other waits for that value."""

        def lock(key: str) -> Lock:
            return self._lock(
                *self._window(place, values[key], self._device.machine.kind(place.tile).locks, op), op
            )

        half = 2 ** (layout().tile(place.kind).fields["lock_acq_val"].bits - 1)
        taken, given = ((values[key] + half) % (2 * half) - half for key in ("lock_acq_val", "lock_rel_val"))
        if given < 0:
            raise unsupported(op, "a release of a negative number")
        action = "AcquireGreaterEqual" if taken < 0 else "Acquire"
        return (
            LockUse(lock("lock_acq_id"), action, abs(taken)) if values["lock_acq_enable"] else None,
            LockUse(lock("lock_rel_id"), "Release", given) if given else None,
        )

    def _memory(self, place: Place, field: int, nbytes: int, descriptor: _Descriptor) -> tuple[Buffer, int]:
        op, address = descriptor.op, field * layout().tile(place.kind).address_unit
        if place.kind != "interface":
            return self._buffer_at(
                *self._window(place, address, memory_size(self._device, place), op), nbytes, op
            )
        if not descriptor.patched:
            raise unsupported(op, "an address in DRAM that no `address_patch` has set")
        return descriptor.patched.buffer, descriptor.patched.offset

    def _window(self, place: Place, position: int, size: int, op: Operation) -> tuple[Place, int]:
        """A memory tile's descriptors number the addresses and locks of its neighbours along with its own."""
        windows = layout().tile(place.kind).windows
        window, within = divmod(position, size)
        if window >= len(windows):
            raise Refused(
                Diagnostic(
                    "reach", f"this descriptor points past all that tile {place.tile} reaches", op.location
                )
            )
        tile = Tile(place.tile.column + windows[window], place.tile.row)
        if 0 <= tile.column < self._device.columns:
            return self._device.place_at(tile, op.location), within
        message = (
            f"this descriptor points into tile {tile}, which the design lacks; {place.tile} stands in for it"
        )
        self._faults.add(Diagnostic("reach", message, op.location, severity="warning"))
        return place, within

    def _lock(self, place: Place, number: int, op: Operation) -> Lock:
        for lock in self._device.locks:
            if (lock.place.tile, lock.id) == (place.tile, number):
                return lock
        name = unused(f"lock_{place.tile.column}_{place.tile.row}_{number}", self._device.symbols)
        self._device.locks.append(Lock(name, name, place, 0, op.location, number))
        return self._device.locks[-1]

    def _buffer_at(self, place: Place, address: int, nbytes: int, op: Operation) -> tuple[Buffer, int]:
        """Returns the buffer that holds some bytes, and their offset in it. Free memory becomes a buffer too."""
        here = [
            b
            for b in self._device.buffers
            if b.place and b.place.tile == place.tile and b not in self._gaps.values()
        ]
        start = next((core.stack for core in self._device.cores if core.place.tile == place.tile), 0)
        for buffer in sorted(here, key=lambda buffer: buffer.address or 0):
            offset = address - (buffer.address or 0)
            if 0 <= offset <= buffer.type.nbytes - nbytes:
                return buffer, offset
            if -nbytes < offset < buffer.type.nbytes:
                raise unsupported(op, f"an access by address that runs into or out of `{buffer.name}`")
            start = -(-(address - offset + buffer.type.nbytes) // _BYTES) * _BYTES if offset > 0 else start
        if address < start:
            raise unsupported(op, f"an access to the stack of tile {place.tile}")
        if not (gap := self._gaps.get((place.tile, start))):
            name = unused(f"memory_{place.tile.column}_{place.tile.row}_{start:#x}", self._device.symbols)
            gap = self._gaps[place.tile, start] = Buffer(name, name, place, WORD, op.location, start)
            self._device.buffers.append(gap)
        gap.type = WORD.shaped("memref", (max(gap.type.size, (address - start + nbytes) // _BYTES),))
        return gap, address - start
