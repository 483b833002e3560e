"""A split cuts one layer across tiles. Each has its memory and its traffic."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import product
from math import inf, prod

from tilesim.frontends.onnx.layers import (
    Conv,
    Depthwise,
    Layer,
    Mean,
    Pair,
    Pool,
    Slices,
    Softmax,
    Sum,
    divisors,
)
from tilesim.frontends.onnx.lowering import integers
from tilesim.kernel.library.common import ceil_div, round_up
from tilesim.machine.dtypes import DType, bfloat16
from tilesim.machine.model import Machine
from tilesim.spec.frozen import frozen

_RESERVE = 3072  # bytes for spilled registers, small tables and alignment
_CALLS = 4  # in a frame, where there are the rows: enough for transfers to overlap the work
_CROWD = 3  # buffers full of links, past which a layer is easier to route with half the kernels
_TABLE_BYTES = 4  # of a bias or a multiplier


@frozen
class Split:
    """A kernel runs for each of `rows` x `cols` blocks of the image, `groups` slices of the input's channels and
    `filters` sets of a group's filters. Each call makes `band` rows of `width` channels."""

    layer: Layer
    rows: int
    cols: int
    groups: int
    filters: int
    width: int
    gathered: int  # sets of channels that meet in a buffer on the way, or 0 if all write to the output
    band: int = 1
    depth: int = 2
    borrows: bool = False  # each kernel keeps half its weights in a neighbour's memory

    @property
    def readers(self) -> int:
        return self.rows * self.cols * self.groups

    @property
    def tiles(self) -> int:
        return self.readers * self.filters

    @property
    def area(self) -> int:
        """The area counts tiles, with those that only lend their memory."""
        return self.tiles * (1 + self.borrows)

    @property
    def writers(self) -> int:
        """So many links enter the output's buffer."""
        return self.groups * self.filters // self.gathered if self.gathered else self.tiles

    @property
    def pitch(self) -> int:
        """The output's buffer has so many channels. Equal sets of filters may add up to more than the layer has."""
        return self.groups * self.filters * self.width

    @property
    def block(self) -> Pair:
        """One kernel has so many positions."""
        rows, cols = self.layer.positions
        return rows // self.rows, cols // self.cols

    @property
    def calls(self) -> int:
        return self.block[0] // self.band

    @property
    def patch(self) -> Pair:
        return self.layer.span(0, self.band), self.layer.span(1, self.block[1])

    @property
    def lies_down(self) -> bool:
        """The multiplier takes several pixels of a row at once, so it is told that a column is a row."""
        return isinstance(self.layer, Conv) and self.patch[1] == 1 and self.patch != self.layer.window

    @property
    def slices(self) -> Slices:
        """Each group reads one of these slices."""
        each = self.layer.inputs[0].channels // self.groups
        return (isinstance(self.layer, Conv) and self.layer.slices) or Slices(each, each)

    @property
    def channels(self) -> int:
        return self.slices.channels

    @property
    def advance(self) -> int:
        """Each call's patch starts so many rows below the last."""
        return self.band * self.layer.pool * self.layer.stride[0]

    @property
    def descriptors(self) -> int:
        """A reader needs these for a frame: each patch that hangs over the top or the bottom has its own."""
        layer = self.layer
        below = layer.span(0, layer.positions[0]) - layer.padding[0] - layer.image[0]
        return min(
            self.calls, 1 + sum(ceil_div(max(0, rows), self.advance) for rows in (layer.padding[0], below))
        )

    @property
    def size_in(self) -> int:
        return prod(self.patch) * self.channels

    @property
    def size_out(self) -> int:
        return self.width * (1 if isinstance(self.layer, Mean) else self.band * self.block[1])


class Splitter:
    def __init__(self, layer: Layer, machine: Machine, grain: int) -> None:
        self.layer, self._machine, self._grain = layer, machine, grain
        dma = machine.memory_tile.dma
        self.fan = min(dma.mm2s, dma.s2mm) + dma.reaching  # leaves some of the neighbours' channels free
        self.room = machine.compute.memory - machine.compute.stack - _RESERVE

    @cached_property
    def fitting(self) -> list[Split]:
        """These splits fit a tile. Those with the fewest tiles come first."""
        found = list(filter(None, map(self._banded, self.cuts())))
        crowded = min((split.tiles for split in found), default=inf) > _CROWD * self.fan
        if crowded and isinstance(self.layer, Conv):
            cuts = (replace(cut, borrows=True) for cut in self.cuts() if cut.width > self.multiplier[2])
            found += filter(None, map(self._banded, cuts))
        return sorted(
            found, key=lambda s: (s.tiles, s.borrows, -s.depth, s.pitch, s.calls * s.size_in, s.cols)
        )

    def cuts(self) -> Iterator[Split]:
        layer, fan = self.layer, self.fan
        whole = isinstance(layer, Mean) or (
            isinstance(layer, Pool) and layer.inside
        )  # these count their calls
        down, across = ([1] if whole else divisors(side, fan) for side in layer.positions)
        for rows, cols, (groups, filters, width) in product(down, across, list(self._channel_cuts())):
            blocks, sets = rows * cols, groups * filters
            if blocks * groups <= fan:
                gathered = 0 if blocks * sets <= fan else divisors(sets, fan // blocks)[-1]
                split = Split(layer, rows, cols, groups, filters, width, gathered)
                if split.writers <= fan and self._is_whole_words(split):
                    yield split

    def _is_whole_words(self, split: Split) -> bool:
        """Each block's columns start and end on a word, which a pixel of one channel is not."""
        layer, source = self.layer, self.layer.inputs[0]
        widths = split.patch[1], split.block[1] * layer.pool * layer.stride[1] * (split.cols > 1)
        return source.channels > 1 or not any(n * source.dtype.bytes % self._machine.dma.word for n in widths)

    def _channel_cuts(self) -> Iterator[tuple[int, int, int]]:
        layer, grain = self.layer, self._grain
        if isinstance(layer, Softmax | Sum):
            yield 1, 1, layer.width
        elif not isinstance(layer, Conv):
            yield from ((n, 1, layer.width // n) for n in divisors(max(1, layer.width // grain), self.fan))
        else:
            each = layer.width // layer.groups
            for filters in range(1, min(each // grain, self.fan**2) + 1):
                width = round_up(-(-each // filters), grain)
                if layer.groups == 1 or width * filters == each:
                    yield layer.groups, filters, width

    def _banded(self, cut: Split) -> Split | None:
        layer, rows = self.layer, cut.block[0]
        # The kernels have one stride, so where the rows' differs the DMA must take it.
        bands = divisors(rows, rows) if layer.stride[0] == layer.stride[1] else [1]
        aim = max(1, rows // _CALLS)
        for depth, band in product((2, 1), sorted(bands, key=lambda n: (n > aim, abs(n - aim)))):
            split = replace(cut, band=band, depth=depth)
            if self.memory(split) <= self.room and _reaches_image(split):
                return split
        return None

    @cached_property
    def _weight_type(self) -> DType:
        dtype = self.layer.inputs[0].dtype if self.layer.inputs[0].quantisation else bfloat16
        numbers = integers(self.layer) if isinstance(self.layer, Conv) and not dtype.is_float else None
        return numbers.dtype if numbers else dtype

    @cached_property
    def multiplier(self) -> tuple[int, ...]:
        """One matrix multiply covers at most so many pixels, inputs and filters, among the native shapes."""
        pair = self._machine.core.multiplier.get(f"{self._weight_type}_{self._weight_type}")
        shapes = [mode.shape for mode in pair.modes("matrix")] if pair else []
        return tuple(max(sides) for sides in zip((1, 1, 1), *shapes, strict=True))

    def memory(self, split: Split) -> int:
        """One kernel's blocks, weights and scratch take so many bytes."""
        layer, source = self.layer, self.layer.inputs[0]
        total = split.depth * (
            len(layer.inputs) * split.size_in * source.dtype.bytes + split.size_out * layer.output.dtype.bytes
        )
        if isinstance(layer, Conv):
            pixels, inputs, filters = self.multiplier
            rows, cols = layer.window[::-1] if split.lies_down else layer.window
            taps = rows * round_up(cols * split.channels, inputs)
            columns = ceil_div(split.width, filters)
            own = ceil_div(columns, 1 + split.borrows)
            total += filters * (own * taps * self._weight_type.bytes + columns * pixels * _TABLE_BYTES)
            if source.quantisation:
                copies = bool(source.quantisation.zero) + 2 * (self._weight_type.bytes > 1)
                total += copies * split.size_in
            elif not source.dtype.is_float:
                total += split.size_in * bfloat16.bytes
        if isinstance(layer, Depthwise):
            total += split.width * (2 * prod(layer.window) + _TABLE_BYTES)
        if isinstance(layer, Softmax | Mean):
            total += 2 * split.width * _TABLE_BYTES
        elif layer.output.quantisation and isinstance(layer, Conv | Sum | Depthwise):
            total += (split.width + split.size_out * (not isinstance(layer, Depthwise))) * _TABLE_BYTES
        return total


def _reaches_image(split: Split) -> bool:
    """A DMA pads round the data that it reads, so every patch must hold some."""
    layer = split.layer
    for axis, step in enumerate((split.band, split.block[1])):
        last = (layer.positions[axis] - step) * layer.pool * layer.stride[axis] - layer.padding[axis]
        if split.patch[axis] <= layer.padding[axis] or last >= layer.image[axis]:
            return False
    return True
