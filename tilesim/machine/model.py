"""A Machine describes a tile array as tables. The values, with their sources, are in configs/."""

from fractions import Fraction
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from tilesim.machine.core import Core
from tilesim.spec.schema import (
    Bandwidth,
    Bytes,
    Clock,
    Count,
    Flag,
    Format,
    Natural,
    Number,
    Real,
    Schema,
    Seconds,
    Words,
    one_of,
)

MAX_TILES = 16_384

Direction = Literal["north", "south", "east", "west"]
Via = Literal["plio", "dram", "rtp"]
DmaDirection = Literal["mm2s", "s2mm"]

STEPS: dict[Direction, tuple[int, int]] = {"north": (0, 1), "south": (0, -1), "east": (1, 0), "west": (-1, 0)}
_MIRRORED: dict[Direction, Direction] = {"east": "west", "west": "east"}

Size = Annotated[Bytes, Field(gt=0)]
DirectionField = Annotated[Direction, one_of(*STEPS)]


class Tile(NamedTuple):
    column: int
    row: int  # 0 is the interface row

    def __str__(self) -> str:
        return f"({self.column}, {self.row})"

    def toward(self, direction: Direction) -> "Tile":
        east, north = STEPS[direction]
        return Tile(self.column + east, self.row + north)

    def direction(self, neighbour: "Tile") -> Direction:
        return next(direction for direction in STEPS if self.toward(direction) == neighbour)

    def distance(self, other: "Tile") -> int:
        return abs(self.column - other.column) + abs(self.row - other.row)


class Dma(Schema):
    """Lengths, steps, wraps and padding count words."""

    mm2s: Annotated[Natural, Field(le=256)]
    s2mm: Annotated[Natural, Field(le=256)]
    descriptors: Count
    pools: Count = 1  # channel n draws its descriptors from pool n % pools
    reaching: Natural = 0  # how many channels each way, from channel 0, reach the west and east tiles
    dimensions: Annotated[Count, Field(le=8)]
    length: Count
    step: Count
    wrap: Count
    padding: tuple[Natural, ...] = ()  # on each side, by dimension; reads only
    iterations: Count  # runs of a task over which a descriptor's address can advance
    repeats: Count  # of a task
    alignment: Size = 1  # of a descriptor's first address, where that is more than a word

    def channels(self, way: DmaDirection) -> int:
        return self.mm2s if way == "mm2s" else self.s2mm

    def pool(self, channel: int) -> range:
        """Returns the IDs of the descriptors that a channel can use."""
        size = self.descriptors // self.pools
        return range(channel % self.pools * size, (channel % self.pools + 1) * size)


class Switch(Schema):
    """A switch has ports for so many streams in each direction."""

    north: Natural
    south: Natural
    east: Natural
    west: Natural


class TileKind(Schema):
    locks: Natural
    dma: Dma
    switch: Switch


class MarginCopy(Schema):
    setup: Natural
    bytes_per_cycle: Size


class DmaConflict(Schema):
    access: Size  # what a channel reads or writes at a time
    core_loses: Annotated[Real, Field(ge=0, le=1)]  # the share of its meetings with one that stall the core


class ComputeTiles(TileKind):
    rows: Count
    memory: Size
    bank_pair: Size
    alignment: Size
    stack: Bytes
    reach: tuple[DirectionField, ...]  # neighbours whose memory and locks the core uses
    mirrored_rows: Flag = False  # in even rows, east and west change places for `reach` and the cascade
    startup: Natural = 0  # from reset to a core's first step
    dma_conflict: DmaConflict | None = None
    streams_in: Natural
    streams_out: Natural
    margin_copy: MarginCopy

    @model_validator(mode="after")
    def _few_banks(self) -> Self:
        if not 1 <= self.memory / self.bank_pair <= 256:
            raise ValueError("`memory` must hold from 1 to 256 of `bank_pair`")
        return self


class MemoryTiles(TileKind):
    rows: Natural
    memory: Size


def _no_memory_tiles() -> MemoryTiles:
    def zeros(schema: type[Schema], **others: Any) -> Any:
        required: dict[str, Any] = {key: 0 for key, info in schema.model_fields.items() if info.is_required()}
        return schema.model_construct(**required | others)

    tiles: MemoryTiles = zeros(MemoryTiles, dma=zeros(Dma), switch=zeros(Switch))
    return tiles


class Plio(Schema):
    columns: tuple[Natural, ...]
    inputs: Natural  # in each column, each of `width` bits
    outputs: Natural
    width: Count
    bits: tuple[Count, ...]
    default_bits: Count
    default_clock: Clock
    crossing_latency: Natural
    crossing_words: Natural
    output_latency: Natural = 0  # that an output adds to `crossing_latency`, in a pipeline of as many words


class MemoryChannels(Schema):
    count: Annotated[Count, Field(le=256)]
    interleave: Annotated[Size, Field(le=2**16)]  # bytes that lie side by side in one
    bandwidth: Bandwidth  # of each


class Dram(Schema):
    columns: tuple[Natural, ...]
    bandwidth: Bandwidth  # of reads and writes together
    read_bandwidth: Bandwidth | None = None
    write_bandwidth: Bandwidth | None = None
    read_efficiency: Annotated[Number, Field(gt=0, le=1)] | None = (
        None  # a channel's share of its stream's rate
    )
    memory_channels: MemoryChannels | None = None
    burst: Size
    prefetch: Flag = False  # whether a queued task's reads start while the task before it runs
    read_latency: Natural
    write_latency: Natural


class InterfaceTiles(TileKind):
    default: Annotated[Via, one_of("plio", "dram")]
    plio: Plio | None = None
    dram: Dram | None = None


class Locks(Schema):
    max_value: Count
    binary: Flag = False  # each copy of a block has a lock of its own, where a counting pair would serve all
    core_interval: Natural  # from one of a core's lock operations to its next
    core_stall: Natural  # that each costs, even when the lock is free
    core_latency: Count  # from a release until a core can take the credit
    dma_latency: Count
    dma_interval: Natural = 0  # from a channel's release to its next acquire


class Transfers(Schema):
    word: Size
    descriptor_gap: Natural
    input_words: Natural = 0  # that a receiving channel takes in while it waits for its lock


class Streams(Schema):
    """A beat is `width` bytes, and a port carries one a cycle."""

    width: Size
    hop_latency: Count
    hop_beats: Count
    local_latency: Count
    local_beats: Count
    packet_ids: Count
    packet_rules: Count | None = None  # on each input of a switch; None is no limit
    arbitration: Count  # from one packet's end to the next one's grant


class Cascade(Schema):
    directions: tuple[Annotated[Direction, one_of("south", "east")], ...]
    latency: Count
    beats: Count


class Host(Schema):
    task_queue: Count  # tasks that a channel holds, the running one included
    command_cycles: Natural  # from one push to the next
    write_cycles: Natural | None = (
        None  # of a word or a lock; with None, a word is free and a lock is a command
    )
    token_cycles: Natural = 0  # to collect one that has come
    rtp_latency: Count
    descriptor_cycles: Natural = 0  # to write one; a push includes its task's first
    load_bytes_per_cycle: Annotated[Number, Field(gt=0)] | None = (
        None  # of program memory; None takes no time
    )
    launch_time: Seconds | None = None  # that the driver and the firmware add to each launch
    reset_time: Seconds | None = None  # of the array, before another design is loaded
    reload_time: Seconds | None = (
        None  # to reset and load the whole array by control packets, within a launch
    )


class Machine(Schema):
    format: Format = 1
    name: Words
    chip: Words | None = None  # and its power mode, where the clock and the bandwidths depend on them
    measured_as: Words | None = None  # the device whose measured errors a report quotes
    clock: Clock
    columns: Count
    core: Core
    compute: ComputeTiles
    memory_tile: MemoryTiles = Field(default_factory=_no_memory_tiles)
    interface: InterfaceTiles
    locks: Locks
    dma: Transfers
    stream: Streams
    cascade: Cascade
    host: Host

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.columns * self.rows > MAX_TILES:
            raise ValueError(f"{self.columns * self.rows:,} tiles is past the limit of {MAX_TILES:,}")
        return self

    @property
    def rows(self) -> int:
        return 1 + self.memory_tile.rows + self.compute.rows

    @property
    def memory_rows(self) -> range:
        return range(1, 1 + self.memory_tile.rows)

    @property
    def compute_rows(self) -> range:
        return range(1 + self.memory_tile.rows, self.rows)

    @property
    def word_period(self) -> Fraction:
        """A stream takes so many cycles from one word to the next."""
        return Fraction(self.dma.word, self.stream.width)

    @property
    def memory_window(self) -> int:
        """One channel can address so many neighbouring memory tiles: its own, the west one and the east one."""
        return min(3, self.columns) if self.memory_tile.dma.reaching else 1

    def columns_with(self, via: str) -> list[int]:
        """Returns the columns whose interface tiles have PLIOs, or a DMA."""
        ports = self.interface.plio if via == "plio" else self.interface.dram
        return [column for column in ports.columns if column < self.columns] if ports else []

    def memory_of(self, tile: Tile) -> int:
        return self.memory_tile.memory if tile.row in self.memory_rows else self.compute.memory

    def aligned(self, nbytes: int, tile: Tile) -> int:
        """Rounds up to the step in which the tile's memory is handed out."""
        step = self.dma.word if tile.row in self.memory_rows else self.compute.alignment
        return -(-nbytes // step) * step

    def holds(self, tile: Tile) -> bool:
        return 0 <= tile.column < self.columns and 0 <= tile.row < self.rows

    def tiles(self, rows: range) -> list[Tile]:
        return [Tile(column, row) for row in rows for column in range(self.columns)]

    def kind(self, tile: Tile) -> TileKind:
        if tile.row == 0:
            return self.interface
        return self.memory_tile if tile.row <= self.memory_tile.rows else self.compute

    def kind_name(self, tile: Tile) -> str:
        return "interface" if tile.row == 0 else "memory" if tile.row in self.memory_rows else "compute"

    def beside(self, core: Tile, directions: tuple[Direction, ...]) -> list[Tile]:
        """Returns the tiles in some directions, as seen from a core that may be a mirror image."""
        mirror = _MIRRORED if self.compute.mirrored_rows and core.row % 2 == 0 else {}
        return [core.toward(mirror.get(direction, direction)) for direction in directions]

    def cascade_targets(self, core: Tile) -> list[Tile]:
        return [tile for tile in self.beside(core, self.cascade.directions) if tile.row in self.compute_rows]

    def reach(self, core: Tile) -> list[Tile]:
        """Returns the tiles whose memory and locks a core can use, its own first."""
        neighbours = self.beside(core, self.compute.reach)
        return [core, *(tile for tile in neighbours if self.holds(tile) and tile.row in self.compute_rows)]
