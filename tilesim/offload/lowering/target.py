"""A target tells the lowering of commands what it needs to know of a device."""

from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple, Protocol

from tilesim.design.dram import Dram
from tilesim.design.tables import Memory
from tilesim.kernel.schedule.fixed import FixedCost
from tilesim.machine.model import Tile
from tilesim.offload.commands.model import DeviceBuffer, DeviceKernel, Launch
from tilesim.offload.lowering.order import Order
from tilesim.spec.diagnostics import Diagnostic


class Link(NamedTuple):
    """A link carries one copy at a time."""

    name: str
    bytes_per_cycle: Fraction
    latency: int = 0
    dram: bool = False  # whether it shares the Design's DRAM port


class Driver(NamedTuple):
    """The driver takes commands to the device. Times are in cycles."""

    upload: Link
    download: Link
    dimensions: int  # of a copy's pattern on the host's side
    in_order: bool  # the host itself waits out each wait list, so nothing overtakes
    enqueue: int  # the host's own time for a command
    launch: int = 0  # from when a launch could start until it does
    staging: Link | None = None  # between an unaligned array and an aligned one
    dram: Dram | None = None
    uploads_constants: bool = False  # before the first launch of a list that reads them


class Space(NamedTuple):
    name: str
    tile: Tile
    size: int  # bytes
    alignment: int


class Unit(NamedTuple):
    """A unit runs one launch at a time."""

    name: str
    tile: Tile


Operands = Mapping[DeviceKernel, Mapping[str, Memory]]


def constants_of(launches: Iterable[Launch], operands: Operands) -> list[Memory]:
    """Kernels with equal arguments share their constants, so each memory is listed once."""
    return list(
        dict.fromkeys(
            operands[launch.kernel][operand.name]
            for launch in launches
            for operand in launch.kernel.program.operands
            if operand.role == "constant"
        )
    )


class Target(Protocol):
    """Making one raises Refused if a kernel or a buffer is not for this device."""

    @property
    def driver(self) -> Driver: ...

    def space(self, buffer: DeviceBuffer | None) -> Space:
        """A buffer lies in this space. For None, the kernels' constants, scratch and state do."""

    def unit(self, kernel: DeviceKernel) -> Unit: ...

    def cost(self, launch: Launch, order: Order, operands: Operands) -> FixedCost: ...

    def remarks(self, order: Order, operands: Operands) -> Iterator[Diagnostic]:
        """The remarks say where the time of these commands goes."""
