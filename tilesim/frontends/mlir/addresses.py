"""Gives buffers the addresses that AMD's compiler does, as register writes and bank conflicts depend on them."""

from collections import defaultdict

from tilesim.frontends.mlir.layout import layout
from tilesim.frontends.mlir.model import Buffer, Device, Place
from tilesim.machine.model import Tile
from tilesim.spec.diagnostics import Diagnostic, Refused

Addresses = dict[Buffer, int]


def assign_addresses(device: Device) -> None:
    """What doesn't fit runs past the end of the memory, for the verifier to refuse."""
    on_tile: dict[Tile, list[Buffer]] = defaultdict(list)
    for buffer in device.buffers:
        assert buffer.place
        on_tile[buffer.place.tile].append(buffer)
    stacks = {core.place.tile: core.stack for core in device.cores}
    for tile, buffers in on_tile.items():
        place = device.place_at(tile, device.location)
        allocator = _Allocator(device, place, buffers, stacks.get(tile, 0))
        addresses = None if place.scheme == "basic-sequential" else allocator.by_banks()
        if addresses is None and place.scheme == "bank-aware":
            message = f"the buffers of tile {tile} don't fit within its banks, as `bank-aware` demands"
            raise Refused(Diagnostic("memory", message, place.location))
        for buffer, address in (addresses or allocator.in_sequence()).items():
            buffer.address = address


def memory_size(device: Device, place: Place) -> int:
    machine = device.machine
    return {"compute": machine.compute.memory, "memory": machine.memory_tile.memory}.get(place.kind, 0)


class _Allocator:
    def __init__(self, device: Device, place: Place, buffers: list[Buffer], stack: int) -> None:
        self._stack, self._banks = stack, layout().tile(place.kind).banks
        self._bank = memory_size(device, place) // self._banks
        self._alignment = (
            device.machine.compute.alignment if place.kind == "compute" else device.machine.dma.word
        )
        self._pinned = dict(
            sorted(((b, b.address) for b in buffers if b.address is not None), key=lambda p: p[1])
        )
        self._open = [buffer for buffer in buffers if buffer.address is None]
        for buffer, address in self._pinned.items():
            if address < 0 or address != self._aligned(address, buffer):
                message = f"`{buffer.name}` is at {address:,}, which is not a multiple of {self._alignment}"
                raise Refused(Diagnostic("alignment", message, buffer.location))

    def _aligned(self, address: int, buffer: Buffer) -> int:
        return -(-address // self._alignment) * self._alignment if buffer.aligned else address

    def by_banks(self) -> Addresses | None:
        """The largest go first, each in the next bank that has room."""
        free = [self._stack, *(n * self._bank for n in range(1, self._banks))]
        addresses = dict(self._pinned)
        for buffer, address in self._pinned.items():
            bank = address // self._bank
            if bank >= self._banks or address < free[bank] or buffer.bank not in (None, bank):
                return None
            free[bank] = address + buffer.type.nbytes
        turn = 0
        for buffer in sorted(self._open, key=lambda b: (0, 0) if b.bank is not None else (1, -b.type.nbytes)):
            banks = [bank % self._banks for bank in range(turn, turn + self._banks)]
            fitting = (
                n
                for n in banks
                if self._aligned(free[n], buffer) + buffer.type.nbytes <= (n + 1) * self._bank
            )
            if (chosen := next((n for n in fitting if buffer.bank in (None, n)), None)) is None:
                return None
            addresses[buffer] = self._aligned(free[chosen], buffer)
            free[chosen] = addresses[buffer] + buffer.type.nbytes
            turn = chosen + 1 if buffer.bank is None else turn
        return addresses if all(end <= (n + 1) * self._bank for n, end in enumerate(free)) else None

    def in_sequence(self) -> Addresses:
        """The largest go first, one after another, round those that have an address."""
        addresses, ahead, address = dict(self._pinned), list(self._pinned.items())[::-1], self._stack
        for buffer in sorted(self._open, key=lambda buffer: -buffer.type.nbytes):
            address = self._aligned(address, buffer)
            while ahead and address + buffer.type.nbytes > ahead[-1][1]:
                other, start = ahead.pop()
                address = self._aligned(max(address, start + other.type.nbytes), buffer)
            addresses[buffer] = address
            address += buffer.type.nbytes
        return addresses
