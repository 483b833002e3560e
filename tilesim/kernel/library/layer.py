"""A layer of filters over a patch, as a matrix product of pixels by filters. `conv2d` and `dense` share it.

Along one row of the window, a pixel's inputs lie side by side in memory: that is a run. Every output starts
from its bias and adds its products in memory order, so it doesn't depend on how the layer is cut into calls.
"""

from collections.abc import Sequence
from dataclasses import dataclass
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
    int8,
    int16,
    int32,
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
    row_lanes,
    rows_of,
    store,
    strips,
    tiles_of,
)

_UNROLLED_MULTIPLIES = 64  # a longer loop body would gain little, and costs program memory


@dataclass(frozen=True)
class Geometry:
    patch: tuple[int, int]
    channels: int
    filters: int
    window: tuple[int, int]
    stride: int = 1
    pool: int = 1

    @property
    def outputs(self) -> tuple[int, int]:
        """Rows and columns after pooling."""
        rows, cols = (
            ((p - w) // self.stride + 1) // self.pool for p, w in zip(self.patch, self.window, strict=True)
        )
        return rows, cols

    @property
    def run(self) -> int:
        return self.window[1] * self.channels

    @property
    def pitch(self) -> int:
        return self.patch[1] * self.channels

    @property
    def macs(self) -> int:
        return self.outputs[0] * self.outputs[1] * self.pool**2 * self.filters * self.window[0] * self.run

    def ports(self, k: Builder, dtype_in: DType, dtype: DType) -> tuple[Buffer, Buffer]:
        rows, cols = self.outputs
        return k.input("in", dtype_in, self.patch[0] * self.pitch), k.output(
            "out", dtype, rows * cols * self.filters
        )

    def corners(self, row: Index, col: Index) -> list[Index]:
        """Where each window starts that is pooled into this output."""
        return [
            ((row * self.pool + y) * self.pitch + (col * self.pool + x) * self.channels) * self.stride
            for y in range(self.pool)
            for x in range(self.pool)
        ]

    def place(self, row: Index, col: Index) -> Index:
        return (row * self.outputs[1] + col) * self.filters


def weight_type(k: Builder, dtype_in: DType, dtype: DType) -> DType:
    """The output's type if the multiplier takes it, and else a signed integer as wide as the input."""
    k.require(not (dtype.is_complex or dtype_in.is_complex), "complex types are not supported")
    k.require(dtype.is_float or not dtype_in.is_float, f"{dtype_in} inputs need a float `dtype`, not {dtype}")
    return dtype if dtype.is_float or dtype in (int8, int16) else int8 if dtype_in.bits == 8 else int16


def read_bias(bias: Array | None, dtype_weights: DType, size: int) -> tuple[DType, NDArray[Any]]:
    """An integer bias is on the accumulator's scale, so it needs more bits than a weight."""
    dtype = dtype_weights if dtype_weights.is_float else int32
    return dtype, read_or_zeros(bias, dtype, size)


def multipliable(k: Builder, source: Buffer, dtype_weights: DType) -> Buffer:
    """`source`, or a converted copy if the multiplier cannot pair its type with the weights'."""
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
        k: Builder,
        geometry: Geometry,
        source: Buffer,
        dtype_weights: DType,
        weights: NDArray[Any],
        bias: Array | None,
    ) -> None:
        """`weights` are [filter, window row, place in the run]."""
        self.k, self.geometry = k, geometry
        self.source = multipliable(k, source, dtype_weights)
        shapes = k.shapes("matrix", self.source.dtype, dtype_weights)
        k.require(bool(shapes), f"this core has no matrix multiply of {self.source.dtype} x {dtype_weights}")
        (self.height, self.depth, self.width), self.accumulator = next(iter(shapes.items()))
        self.steps = ceil_div(geometry.run, self.depth)
        self.weights = self._pack(dtype_weights, weights)
        dtype_bias, values = read_bias(bias, dtype_weights, geometry.filters)
        by_tile = pad_to(values, self.width).reshape(-1, 1, self.width)
        self.bias = k.constant("bias", dtype_bias, np.repeat(by_tile, self.height, axis=1))
        self.is_emulated = k.emulates(self.source.dtype, dtype_weights)
        k.count_macs(geometry.macs)

    def _pack(self, dtype: DType, weights: NDArray[Any]) -> list[Buffer]:
        """Tiles in the order of their use. Alternate ones go in two operands, to feed both load units."""
        filled = pad_to(weights, self.width, 1, self.depth)
        tiles = filled.reshape(-1, self.width, self.geometry.window[0], self.steps, self.depth).transpose(
            0, 2, 3, 4, 1
        )
        names = ["weights"] if len(tiles) == 1 else ["weights_even", "weights_odd"]
        return [self.k.constant(name, dtype, tiles[parity::2]) for parity, name in enumerate(names)]

    def run(self, target: Buffer, narrow: Narrowing, relu: bool) -> None:
        k, geometry = self.k, self.geometry
        rows, cols = geometry.outputs
        tall, wide = self._blocking()
        for row in k.loop(rows):
            for col, count in strips(k, cols, max(1, tall * self.height // geometry.pool**2)):
                for first, filters in strips(k, geometry.filters, wide * self.width):
                    corners = [corner for n in range(count) for corner in geometry.corners(row, col + n)]
                    groups = batched(corners, tall * self.height)
                    pixels = (p for group in groups for p in self._pixels(group, first, filters, narrow))
                    for n in range(count):
                        best = reduce(maximum, islice(pixels, geometry.pool**2))
                        place = geometry.place(row, col + n) + first
                        store(target, place, maximum(best, 0) if relu else best, filters)

    def _blocking(self) -> tuple[int, int]:
        """Tiles of pixels and of filters in a block: enough to hide latency, too few to spill."""
        if self.is_emulated:
            return 1, 2
        k, geometry = self.k, self.geometry
        sums = k.capacity(self.accumulator) // (self.height * self.width)
        many_pixels = geometry.outputs[1] * geometry.pool**2 >= 2 * self.height
        room = registers(k, self.source.dtype) // self.height  # for the rows of so many tiles of pixels
        if not many_pixels or sums < 4 or room < (4 if geometry.filters > 2 * self.width else 3):
            return 1, 4 if sums >= 4 else 2
        # An unrolled block needs room for the sums of the next, which it overlaps.
        is_unrolled = 4 * geometry.window[0] * self.steps <= _UNROLLED_MULTIPLIES
        return 2, 4 if sums >= (16 if is_unrolled else 8) else 2

    def _pixels(self, corners: Sequence[Index], first: Index, filters: int, narrow: Narrowing) -> list[Value]:
        """For the window at each corner, `filters` outputs from `first` on."""
        k, geometry, cells = self.k, self.geometry, self.height * self.width
        columns = range(ceil_div(filters, self.width))
        groups = batched(corners, self.height)
        starts = [
            load(self.bias, first * self.height + n * cells, cells).widen(self.accumulator) for n in columns
        ]
        sums = [[k.variable(start) for start in starts] for _ in groups]
        per_row = len(groups) * len(columns) * self.steps * (_UNROLLED_MULTIPLIES if self.is_emulated else 1)
        unroll_rows = per_row * geometry.window[0] <= _UNROLLED_MULTIPLIES and geometry.pool <= 2
        unroll_run = unroll_rows or per_row <= _UNROLLED_MULTIPLIES // 2
        lanes = row_lanes(k, self.source.dtype, len(groups) * self.height + 1)
        chunk = self.depth if self.is_emulated else max(self.depth, lanes)
        for y in range(geometry.window[0]) if unroll_rows else k.loop(geometry.window[0]):
            for start, count in strips(k, geometry.run, chunk, unroll_run):
                inputs = [self._inputs(group, y * geometry.pitch + start, count) for group in groups]
                self._multiply(sums, inputs, first, y * self.steps + start // self.depth)
        return [pixel for group in sums for pixel in rows_of([narrow(acc) for acc in group], self.height)]

    def _inputs(self, corners: list[Index], offset: Index, count: int) -> list[Value]:
        """Tiles of a few pixels by `count` inputs. Missing pixels repeat the last."""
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
        per_column = self.geometry.window[0] * self.steps
        for ahead in range(len(inputs[0])):
            for column in range(len(sums[0])):
                pair = first // (2 * self.width) + column // 2
                tile = load(self.weights[column % 2], (pair * per_column + step + ahead) * size, size)
                for group, tiles in zip(sums, inputs, strict=True):
                    group[column].set(
                        mmul(group[column], tiles[ahead], tile, (self.height, self.depth, self.width))
                    )
