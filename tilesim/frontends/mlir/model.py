"""These are a device's declarations, as the dialect states them. Sizes and offsets count elements.

Placement, the FIFO lowering and the allocator each fill in what the file left open.
"""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tilesim.frontends.mlir.literals import Type
from tilesim.frontends.mlir.syntax import Operation
from tilesim.machine.model import DmaDirection, Machine, Tile
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen

Kind = Literal["compute", "memory", "interface"]
Pairs = tuple[tuple[int, int], ...]  # sizes and strides, or padding before and after; outermost first


@dataclass(eq=False)
class Place:
    """A place is a tile. A logical tile may leave either coordinate to the placer."""

    name: str
    kind: Kind
    column: int | None
    row: int | None
    location: Location
    logical: bool = False
    scheme: str | None = None  # by which its buffers get their addresses

    @property
    def tile(self) -> Tile:
        assert self.column is not None and self.row is not None
        return Tile(self.column, self.row)


@dataclass(eq=False)
class Buffer:
    name: str
    owner: str
    place: Place | None  # None is DRAM
    type: Type
    location: Location
    address: int | None = None
    bank: int | None = None
    aligned: bool = True
    initial: bytes | None = None


@dataclass(eq=False)
class Lock:
    name: str
    owner: str
    place: Place
    initial: int
    location: Location
    id: int | None = None
    kind: Literal["free", "full"] | None = None


class Slice(NamedTuple):
    """A slice is a memref that starts `offset` bytes into a buffer."""

    buffer: Buffer
    offset: int
    type: Type


class LockUse(NamedTuple):
    lock: Lock
    action: str  # Acquire, AcquireGreaterEqual or Release
    value: int


class Packet(NamedTuple):
    id: int
    type: int


class Iteration(NamedTuple):
    """A descriptor's address advances by `stride` on each run, and starts again after `size` runs."""

    size: int = 1
    stride: int = 0
    current: int = 0


@frozen
class Bd:
    """A buffer descriptor moves `length` elements of `element` bytes, from `offset` bytes into its buffer."""

    location: Location
    buffer: Buffer
    element: int
    offset: int
    length: int
    dimensions: Pairs = ()
    padding: Pairs = ()
    iteration: Iteration = field(default_factory=Iteration)
    acquire: LockUse | None = None
    release: LockUse | None = None
    packet: Packet | None = None
    id: int | None = None
    burst: int = 0  # bytes in each of its accesses to DRAM; 0 leaves that to the compiler


@frozen
class Chain:
    """A chain runs `runs` times, unless its last descriptor leads back to the one at `loop`."""

    bds: tuple[Bd, ...]
    runs: int = 1
    loop: int | None = None
    pad_value: int = 0


class Port(NamedTuple):
    """A port is where a tile meets the stream switch."""

    place: Place
    bundle: str
    channel: int


class Channel(NamedTuple):
    place: Place
    way: DmaDirection
    number: int


@frozen
class Flow:
    source: Port
    targets: tuple[Port, ...]
    location: Location
    name: str | None = None
    packet: int | None = None
    keeps_header: bool = False


@frozen
class Cascade:
    source: Place
    target: Place
    location: Location


@frozen
class Program:
    """A program is the chain that a channel starts with, before the host does anything."""

    channel: Channel
    chain: Chain
    location: Location


@frozen
class Allocation:
    """An allocation is the name by which the runtime sequence knows a channel."""

    channel: Channel
    packet: Packet | None = None


@dataclass(eq=False)
class End:
    """An end is a FIFO's producer, or one of its consumers."""

    place: Place
    type: Type
    depth: int
    dimensions: Pairs = ()
    channel: int | None = None
    stream: int | None = None  # the core's stream port, if that takes the place of a channel


@dataclass(eq=False)
class Fifo:
    name: str
    producer: End
    consumers: tuple[End, ...]
    location: Location
    exact: bool = False  # whether the file gives each end's depth
    via_dma: bool = False
    must_share: bool = False  # whether the file asks for shared memory
    synchronized: bool = True
    repeat: int | None = None
    rounds: int | None = None  # the `iter_count`
    padding: Pairs = ()
    pad_value: int = 0
    initial: tuple[bytes, ...] = ()
    delegate: Place | None = None  # the tile that `objectfifo.allocate` puts its objects on


@frozen
class Link:
    inputs: tuple[Fifo, ...]
    outputs: tuple[Fifo, ...]
    offsets: tuple[int, ...]  # of the segments of a join or a distribute
    location: Location


@dataclass(eq=False)
class Pool:
    """A pool is the objects at an end of a FIFO. Each segment of them has a free lock and a full one."""

    fifo: Fifo
    buffers: list[Buffer]
    locks: list[tuple[Lock, Lock]]
    repeat: int  # credits that stand for one object


@frozen
class Core:
    place: Place
    op: Operation
    stack: int
    objects: tuple[str, ...]  # the files that it is linked with


@frozen(eq=False)
class Function:
    """A function with no region is external: it is in C++, in the file that `link_with` names."""

    name: str
    op: Operation
    parameters: tuple[tuple[str, Type], ...]
    results: bool  # whether it has any
    link_with: str | None


class Start(NamedTuple):
    """The host queues a chain on a channel."""

    channel: Channel
    chain: Chain
    token: bool
    location: Location


class Await(NamedTuple):
    channel: Channel
    location: Location


class Write(NamedTuple):
    """The host writes the bits of a word that `mask` picks, `offset` bytes into a buffer."""

    buffer: Buffer
    offset: int
    value: int
    mask: int
    location: Location


class Overwrite(NamedTuple):
    """The host overwrites a lock's value."""

    lock: Lock
    value: int
    location: Location


Command = Start | Await | Write | Overwrite


@dataclass
class Device:
    machine: Machine
    columns: int
    location: Location
    values: dict[str, object] = field(default_factory=dict)  # by their `%` names
    symbols: dict[str, object] = field(default_factory=dict)  # by their `@` names
    declared: dict[Operation, Buffer | Lock] = field(default_factory=dict)
    places: list[Place] = field(default_factory=list)
    buffers: list[Buffer] = field(default_factory=list)
    locks: list[Lock] = field(default_factory=list)
    flows: list[Flow] = field(default_factory=list)
    cascades: list[Cascade] = field(default_factory=list)
    programs: list[Program] = field(default_factory=list)
    allocations: dict[str, Allocation] = field(default_factory=dict)
    fifos: list[Fifo] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)
    cores: list[Core] = field(default_factory=list)
    traced: Location | None = None  # the first line that sets up trace
    pools: dict[tuple[str, bool, Tile], Pool] = field(
        default_factory=dict
    )  # by FIFO, and whether a tile produces

    def place_at(self, tile: Tile, location: Location) -> Place:
        """Returns the place of a tile, which the file need not have declared."""
        for place in self.places:
            if (place.column, place.row) == tile:
                return place
        self.places.append(Place(str(tile), kind_of(tile, self.machine), *tile, location))
        return self.places[-1]

    def traces_into(self, channel: Channel) -> bool:
        """Tells whether a channel receives trace, which tilesim doesn't make."""
        wanted = channel.place.tile, "DMA", channel.number
        targets = (port for flow in self.flows if flow.source.bundle == "Trace" for port in flow.targets)
        return channel.way == "s2mm" and any((p.place.tile, p.bundle, p.channel) == wanted for p in targets)

    def reach(self, tile: Tile) -> list[Tile]:
        """Returns the tiles whose memory a core or a memory tile can use, its own first."""
        if tile.row in self.machine.compute_rows:
            return self.machine.reach(tile)
        sides = (tile.toward("west"), tile.toward("east")) if tile.row else ()
        return [tile, *(side for side in sides if 0 <= side.column < self.columns)]


def kind_of(tile: Tile, machine: Machine) -> Kind:
    return "interface" if tile.row == 0 else "memory" if tile.row in machine.memory_rows else "compute"
