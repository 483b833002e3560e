"""A layer of filters over a patch is a matrix product of pixels by filters. Convolutions and `dense` share it.

Along one row of the window, a pixel's inputs lie side by side in memory: that is a run. Every output starts
from its bias and adds its products in memory order, so it doesn't depend on how the layer is cut into calls.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.dsl import (
    Array,
    Buffer,
    Builder,
    DType,
    Index,
    Value,
    Variable,
    bfloat16,
    float32,
    int8,
    int16,
    int32,
    mac,
    maximum,
    mmul,
    select,
)
from tilesim.kernel.library.common import (
    Narrowing,
    batched,
    ceil_div,
    load,
    pad_to,
    read_or_zeros,
    registers,
    repeating_last,
    round_up,
    row_lanes,
    rows_of,
    store,
    strips,
    tiles_of,
)
from tilesim.kernel.library.slide import Slide

_UNROLLED_MULTIPLIES = 64  # a longer loop body would gain little, and costs program memory
_FILLED = 0.75  # of a vector's lanes, by filters


def weight_type(k: Builder, dtype_in: DType, dtype: DType) -> DType:
    """Weights have the output's type if the multiplier takes it, and else are integers as wide as the input."""
    k.require(not (dtype.is_complex or dtype_in.is_complex), "complex types are not supported")
    k.require(dtype.is_float or not dtype_in.is_float, f"{dtype_in} inputs need a float `dtype`, not {dtype}")
    return dtype if dtype.is_float or dtype in (int8, int16) else int8 if dtype_in.bits == 8 else int16


def read_bias(bias: Array | None, dtype_weights: DType, size: int) -> tuple[DType, NDArray[Any]]:
    """An integer bias is on the accumulator's scale, so it needs more bits than a weight."""
    dtype = dtype_weights if dtype_weights.is_float else int32
    return dtype, read_or_zeros(bias, dtype, size)


def multipliable(k: Builder, source: Buffer, dtype_weights: DType) -> Buffer:
    """Returns `source`, or a converted copy if the multiplier cannot pair its type with the weights'."""
    if source.dtype.is_float or not (dtype_weights.is_float or source.dtype.bits < dtype_weights.bits):
        return source
    converted = k.scratch("converted", dtype_weights, source.size)
    lanes = max(k.lanes(source.dtype), k.lanes(bfloat16))
    for start, count in strips(k, source.size, lanes, unroll=source.size <= 2 * lanes):
        value = load(source, start, count)
        if dtype_weights.is_float:
            store(converted, start, value.to_float().narrow(dtype_weights, rounding="conv_even"))
        else:
            store(converted, start, value.cast(dtype_weights))
    return converted


class Layer:
    def __init__(
        self,
        slide: Slide,
        source: Buffer,
        dtype_weights: DType,
        weights: NDArray[Any],
        bias: Array | None,
    ) -> None:
        """`weights` are [filter, window row, place in the run]."""
        k = slide.k
        self.k, self.slide = k, slide
        self.source = multipliable(k, source, dtype_weights)
        shapes = k.shapes("matrix", self.source.dtype, dtype_weights)
        k.require(bool(shapes), f"this core has no matrix multiply of {self.source.dtype} x {dtype_weights}")
        (self.height, self.depth, self.width), self.accumulator = next(iter(shapes.items()))
        self.is_native = not self._suits_elementwise(dtype_weights)
        if not self.is_native:
            self.height, self.depth, self.width = 1, 1, k.lanes(dtype_weights)
        self.steps = ceil_div(slide.run, self.depth)
        self.weights = self._pack(dtype_weights, weights)
        dtype_bias, values = read_bias(bias, dtype_weights, slide.filters)
        by_tile = pad_to(values, self.width).reshape(-1, 1, self.width)
        self.bias = k.constant("bias", dtype_bias, np.repeat(by_tile, self.height, axis=1))
        self.is_emulated = k.emulates(self.source.dtype, dtype_weights)
        k.count_macs(slide.macs)

    def _suits_elementwise(self, dtype: DType) -> bool:
        """A core with float32 products of its own makes them as fast one input at a time, with nothing to shuffle."""
        k, filters = self.k, self.slide.filters
        has_floats = self.source.dtype == dtype == float32 and k.multiplies(dtype, dtype)
        return has_floats and filters >= _FILLED * round_up(filters, k.lanes(dtype))

    def _pack(self, dtype: DType, weights: NDArray[Any]) -> list[Buffer]:
        """Stores the tiles in order of use. Alternate ones go in two operands, to feed both load units."""
        filled = pad_to(weights, self.width, 1, self.depth)
        tiles = filled.reshape(-1, self.width, self.slide.window[0], self.steps, self.depth).transpose(
            0, 2, 3, 4, 1
        )
        names = ["weights"] if len(tiles) == 1 else ["weights_even", "weights_odd"]
        return [self.k.constant(name, dtype, tiles[parity::2]) for parity, name in enumerate(names)]

    def run(self, target: Buffer, narrow: Narrowing, relu: bool) -> None:
        k, slide = self.k, self.slide
        rows, cols = slide.outputs
        tall, wide = self._blocking()
        for row in k.loop(rows):
            for col, count in strips(k, cols, max(1, tall * self.height // slide.pool**2)):
                for first, filters in strips(k, slide.filters, wide * self.width):
                    corners = [corner for n in range(count) for corner in slide.corners(row, col + n)]
                    groups = batched(corners, tall * self.height)
                    pixels = (p for group in groups for p in self._pixels(group, first, filters, narrow))
                    for n in range(count):
                        best = reduce(maximum, islice(pixels, slide.pool**2))
                        place = slide.target(row, col + n) + first
                        store(target, place, maximum(best, 0) if relu else best, filters)

    def _blocking(self) -> tuple[int, int]:
        """Chooses a block's tiles of pixels and of filters: enough to hide latency, too few to spill."""
        if self.is_emulated:
            return 1, 2
        k, slide = self.k, self.slide
        if not self.is_native:
            return 2, 2
        sums = k.capacity(self.accumulator) // (self.height * self.width)
        many_pixels = slide.outputs[1] * slide.pool**2 >= 2 * self.height
        room = registers(k, self.source.dtype) // self.height  # for the rows of so many tiles of pixels
        if not many_pixels or sums < 4 or room < (4 if slide.filters > 2 * self.width else 3):
            return 1, 4 if sums >= 4 else 2
        # An unrolled block needs room for the sums of the next, which it overlaps.
        is_unrolled = 4 * slide.window[0] * self.steps <= _UNROLLED_MULTIPLIES
        return 2, 4 if sums >= (16 if is_unrolled else 8) else 2

    def _pixels(self, corners: Sequence[Index], first: Index, filters: int, narrow: Narrowing) -> list[Value]:
        """Computes `filters` outputs from `first` on, for the window at each corner."""
        k, slide, cells = self.k, self.slide, self.height * self.width
        columns = range(ceil_div(filters, self.width))
        groups = batched(corners, self.height)
        starts = [
            load(self.bias, first * self.height + n * cells, cells).widen(self.accumulator) for n in columns
        ]
        sums = [[k.variable(start) for start in starts] for _ in groups]
        per_row = len(groups) * len(columns) * self.steps * (_UNROLLED_MULTIPLIES if self.is_emulated else 1)
        unroll_rows = per_row * slide.window[0] <= _UNROLLED_MULTIPLIES and slide.pool <= 2
        unroll_run = unroll_rows or per_row <= _UNROLLED_MULTIPLIES // 2
        lanes = row_lanes(k, self.source.dtype, len(groups) * self.height + 1)
        chunk = self.depth if self.is_emulated else max(self.depth, lanes)
        for y in range(slide.window[0]) if unroll_rows else k.loop(slide.window[0]):
            for start, count in strips(k, slide.run, chunk, unroll_run):
                inputs = [self._inputs(group, y * slide.pitch + start, count) for group in groups]
                self._multiply(sums, inputs, first, y * self.steps + start // self.depth)
        return [pixel for group in sums for pixel in rows_of([narrow(acc) for acc in group], self.height)]

    def _inputs(self, corners: list[Index], offset: Index, count: int) -> list[Value]:
        """Loads tiles of a few pixels by `count` inputs. Missing pixels repeat the last."""
        rows = repeating_last(load(self.source, corner + offset, count) for corner in corners)
        tiles = tiles_of(self.k, rows, self.height, self.depth)
        if count % self.depth and self.source.dtype.is_float:  # junk may be NaN, which no zero weight cancels
            tiles[-1] = select(
                [n < count % self.depth for n in range(self.depth)] * self.height, tiles[-1], 0
            )
        return tiles

    def _multiply(
        self, sums: list[list[Variable]], inputs: list[list[Value]], first: Index, step: Index
    ) -> None:
        size = self.depth * self.width
        per_column = self.slide.window[0] * self.steps
        for ahead in range(len(inputs[0])):
            for column in range(len(sums[0])):
                pair = first // (2 * self.width) + column // 2
                tile = load(self.weights[column % 2], (pair * per_column + step + ahead) * size, size)
                for group, tiles in zip(sums, inputs, strict=True):
                    group[column].set(self._added(group[column], tiles[ahead], tile))

    def _added(self, total: Value, inputs: Value, weights: Value) -> Value:
        if self.is_native:
            return mmul(total, inputs, weights, (self.height, self.depth, self.width))
        return mac(total, inputs.broadcast(self.width), weights)
