"""A plan says how one layer runs on the grid. Sizes count bfloat16 elements.

Each row of cores hears one broadcast, and so does each column. In a round, a core takes a block from each,
`chunks` times over, and then sends one result down its column. All of these pass through a memory tile.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from math import prod
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.design.encode import encode
from tilesim.design.ops import Access
from tilesim.design.patterns import Pattern, Tiling, TilingLoop
from tilesim.dsl.trace import trace
from tilesim.kernel.library import LIBRARY
from tilesim.kernel.library.common import ceil_div, round_up
from tilesim.kernel.schedule import Schedule, schedule
from tilesim.machine.dtypes import bfloat16
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.layers.network import ELEMENT, Layer, Shape, Strided
from tilesim.mapping.layers.storage import Buffer
from tilesim.spec.diagnostics import Diagnostic, Location, Refused
from tilesim.spec.frozen import frozen

Area = Literal["row", "column", "result", "local"]  # of a core's memory
Offsets = NDArray[np.int64]

BLOCK_CYCLES = 100  # about what a block's locks and call take; it only steers the choice of sizes


class Use(NamedTuple):
    """A kernel's operand lies at this offset in an area, and `step` further on for each row of cores."""

    operand: str
    area: Area
    offset: int = 0
    step: int = 0


class Step(NamedTuple):
    code: Schedule
    uses: tuple[Use, ...]


class Relay(NamedTuple):
    """A memory tile writes a block with these patterns, one after another, and then reads it with those."""

    writes: tuple[Strided, ...]
    reads: tuple[Strided, ...]

    @property
    def size(self) -> int:
        return max(pattern.end for pattern in (*self.writes, *self.reads))


class Round(NamedTuple):
    """So many rows and columns of cores have work."""

    rows: int
    columns: int


class Setup(NamedTuple):
    """The array is set up like this for a layer. It doesn't say where in DRAM the tensors are."""

    row: Relay | None
    column: Relay
    result: Relay  # it has one of `reads` for each row of cores
    result_copies: int
    local: int  # the size of what stays in a core
    start: Step | None  # of a round
    each: Step  # for each chunk
    finish: Step | None
    chunks: int
    rounds: tuple[Round, ...]

    @property
    def steps(self) -> list[Step]:
        return [step for step in (self.start, self.each, self.finish) if step]


class Blocks(NamedTuple):
    """Blocks of one shape start at these places in a buffer."""

    buffer: Buffer
    starts: Offsets
    sizes: Shape
    strides: Shape

    @property
    def nbytes(self) -> int:
        return len(self.starts) * prod(self.sizes) * ELEMENT


class Traffic(NamedTuple):
    """One DRAM channel moves a block of each of `parts` in turn. `times` counts the chunks that come before each."""

    parts: tuple[Blocks, ...]
    times: Offsets


@frozen
class Plan:
    layer: Layer
    setup: Setup
    rows: Sequence[Traffic]
    columns: Sequence[Traffic]
    results: Sequence[Traffic]
    macs: int


class Target:
    """The grid has the columns that reach DRAM, and as many rows as one memory tile can gather results from."""

    def __init__(self, machine: Machine, tiles: int | None, where: Location) -> None:
        dram, memory = machine.interface.dram, machine.memory_tile
        if not dram or not memory or not memory.rows or min(memory.dma.s2mm, memory.dma.mm2s) < 3:
            message = f"layers take turns through DRAM and memory tiles, which `{machine.name}` lacks"
            raise Refused(Diagnostic("machine-kind", message, where))
        self.machine = machine
        most = min(machine.compute.rows, memory.dma.s2mm - 2, memory.switch.south)
        shapes = [(c, r) for c in range(1, len(dram.columns) + 1) for r in range(1, min(most, c) + 1)]
        self.columns, self.rows = max(
            (shape for shape in shapes if prod(shape) <= (tiles or prod(shape))), key=lambda s: (prod(s), s)
        )
        pair = machine.core.multiplier.get("bfloat16_bfloat16")
        if not (mode := pair and next(pair.modes("matrix"), None)):
            message = f"layers run in bfloat16, and the core of `{machine.name}` has no matrix multiply of it"
            raise Refused(Diagnostic("kernel-unsupported", message, where))
        self.tile = mode.shape[0], mode.shape[1], mode.shape[2]
        self.peak_macs = prod(mode.shape) / mode.passes * self.columns * self.rows  # in a cycle
        self.word, self.memory_rows, self._where = machine.dma.word, memory.rows, where
        self._accesses: dict[tuple[Strided, int], tuple[Access, ...]] = {}
        self.places = dram.columns[: self.columns]
        self.alignment = machine.compute.alignment // ELEMENT
        self.lanes = machine.core.access_bits // bfloat16.bits
        stack = round_up(machine.compute.stack, machine.compute.alignment)
        self.room = (machine.compute.memory - stack) // ELEMENT  # in a core
        self.stream_rate = machine.stream.width / ELEMENT  # elements a cycle
        self.dram_rate = (
            float(min(dram.bandwidth, dram.read_bandwidth or dram.bandwidth) / machine.clock) / ELEMENT
        )
        self.task_cycles = machine.host.command_cycles + machine.host.token_cycles
        self._codes: dict[object, Schedule] = {}

    def aligned(self, size: int) -> int:
        return round_up(size, self.alignment)

    def footprint(self, row: int, column: int, results: int, copies: int, local: int) -> int:
        return 2 * self.aligned(row) + 2 * self.aligned(column) + copies * self.aligned(results) + local

    def setup_cycles(self, columns: int, channels: int) -> int:
        """The host takes about so long to set up some columns, with so many channels at each core."""
        host = self.machine.host
        return columns * (2 * host.command_cycles + (self.rows + 2) * channels * 3 * host.descriptor_cycles)

    def tasks(self, found: Offsets, sizes: Shape, strides: Shape) -> int:
        """It takes about so many tasks to move blocks that start at these places in DRAM.

        Evenly spaced blocks take a descriptor's spare dimensions, and then its task's repeats.
        """
        axes = axes_of([Strided(0, sizes, strides)], range(len(sizes)))
        spare = self.machine.interface.dma.dimensions - len(axes)
        while spare >= 0 and len(steps := np.diff(found)) and (step := np.sort(steps)[len(steps) // 2]) >= 0:
            found, spare = found[np.append(True, steps != step)], spare - 1 if step else -1
        return len(found)

    def code(self, kernel: str, where: Location, /, **arguments: object) -> Schedule:
        key = kernel, *sorted(arguments.items(), key=lambda item: item[0])
        if key not in self._codes:
            core = self.machine.core
            self._codes[key] = schedule(trace(LIBRARY[kernel], core, arguments, where), core)
        return self._codes[key]

    def accesses(self, loops: Strided, tile: Tile) -> tuple[Access, ...]:
        """A DMA channel of the tile runs the loops with these descriptors."""
        if (loops, tile.row) not in self._accesses:
            nest = tuple(
                TilingLoop(0, step, size)
                for size, step in zip(loops.sizes[::-1], loops.strides[::-1], strict=True)
            )
            pattern = Pattern((Tiling((loops.end,), (loops.end,), (loops.offset,), nest),), self._where)
            self._accesses[loops, tile.row] = encode(
                pattern, ELEMENT, self.word, self.machine.kind(tile).dma, "a block"
            )
        return self._accesses[loops, tile.row]

    def is_one_descriptor(self, loops: Strided, tile: Tile) -> bool:
        dma, axes = self.machine.kind(tile).dma, axes_of([loops], range(len(loops.sizes)))
        if len(axes) > dma.dimensions or max(loops.strides) * ELEMENT > dma.step * self.word:
            return False  # this is plain without encoding what may be a long chain
        try:
            return len(self.accesses(loops, tile)) == 1
        except Refused:
            return False

    def too_large(self, layer: Layer, what: str) -> Refused:
        room = self.room * ELEMENT
        message = f"{what} of `{layer.name}` doesn't fit the {room:,} B of a core's memory, in two copies"
        return Refused(Diagnostic("memory", message, layer.location, available=room, unit="bytes"))


def linear(size: int, offset: int = 0) -> Strided:
    return Strided(offset, (size,), (1,))


def pitched(rows: int, width: int, pitch: int, offset: int = 0) -> Strided:
    return Strided(offset, (rows, width), (pitch, 1))


@cache
def lengths(size: int, most: int, multiple: int = 1) -> tuple[int, ...]:
    """These lengths of a tile each cover an axis in the fewest elements, for some number of tiles."""
    counts = {ceil_div(size, length) for length in range(multiple, most + 1, multiple)}
    return tuple(sorted({min(size, round_up(ceil_div(size, count), multiple)) for count in counts}))


def origins(size: int, length: int) -> Offsets:
    """Tiles start here along an axis. The last is moved back so that it ends with the axis, and overlaps."""
    return np.minimum(np.arange(0, size, length), max(0, size - length))


class Axis(NamedTuple):
    """An axis has a stride in each of some tensors."""

    size: int
    strides: Shape


def axes_of(tensors: Sequence[Strided], which: Iterable[int]) -> list[Axis]:
    """Axes that continue each other in every tensor are merged, and those of size 1 are dropped."""
    merged: list[Axis] = []
    for n in which:
        axis = Axis(tensors[0].sizes[n], tuple(tensor.strides[n] for tensor in tensors))
        if merged and merged[-1].strides == tuple(axis.size * stride for stride in axis.strides):
            merged[-1] = Axis(merged[-1].size * axis.size, axis.strides)
        elif axis.size > 1:
            merged.append(axis)
    return merged


def starts(axes: Sequence[Axis], tiles: Sequence[int], tensors: int) -> Offsets:
    """The result is [tile, tensor]: where each tile starts in each tensor, in C order."""
    found = np.zeros((1, tensors), np.int64)
    for axis, length in zip(axes, tiles, strict=True):
        found = (found[:, np.newaxis] + np.outer(origins(axis.size, length), axis.strides)).reshape(
            -1, tensors
        )
    return found


def shares(count: int, takers: int) -> list[Offsets]:
    """Each taker gets a run of the items, and the longer runs come first."""
    return np.array_split(np.arange(count), min(count, takers))
