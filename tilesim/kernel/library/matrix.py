"""A matrix in memory is read and written in the tiles that the multiplier takes."""

from collections.abc import Iterator
from itertools import chain, islice

from tilesim.dsl import Buffer, Builder, Index, Value, concat
from tilesim.kernel.library.common import (
    ceil_div,
    load,
    repeating_last,
    row_lanes,
    rows_of,
    store,
    strips,
    tiles_of,
)
from tilesim.spec.frozen import frozen

Span = tuple[Index, int]  # a start and a length


@frozen
class Matrix:
    """The buffer holds row-major blocks, in row-major order. A plain row counts as a block."""

    k: Builder
    buffer: Buffer
    columns: int
    block: tuple[int, int]
    is_transposed: bool = False  # whether the blocks, and the elements of each, are in column-major order

    @property
    def rows(self) -> int:
        return self.buffer.size // self.columns

    def load(
        self, rows: Span, columns: Span, height: int, width: int, zero_fill: bool = False
    ) -> Iterator[Value]:
        """Loads one row of tiles. Missing columns hold junk; missing rows repeat the last, or are zero."""
        for column, count in self._pieces(columns, height, width):
            if self.is_transposed:
                tile = load(self.buffer, column * self.rows + rows[0] * width, height * width)
                yield tile.transpose(width, height)
            elif self.block == (height, width):
                yield load(self.buffer, self._index(rows[0], column), height * width)
            elif self._is_contiguous(rows, count, height, width):
                whole = load(self.buffer, self._index(rows[0], column), height * count)
                yield from whole.transpose(height, count // width).split(height * width)
            else:
                yield from tiles_of(self.k, self._lines(rows, column, count, zero_fill), height, width)

    def store(self, rows: Span, columns: Span, tiles: Iterator[Value], height: int, width: int) -> None:
        for column, count in self._pieces(columns, height, width):
            across = ceil_div(count, width)
            own = list(islice(tiles, across))
            if self._is_contiguous(rows, count, height, width):
                store(self.buffer, self._index(rows[0], column), concat(own).transpose(across, height))
            else:
                for y, line in zip(range(rows[1]), rows_of(own, height), strict=False):
                    store(self.buffer, self._index(rows[0] + y, column), line, count)

    def packed(self, height: int, width: int) -> "Matrix":
        """Makes a copy in whole tiles, so that plain rows are shuffled once and not at each use."""
        k, dtype, columns = self.k, self.buffer.dtype, ceil_div(self.columns, width) * width
        size = ceil_div(self.rows, height) * height * columns
        copy = Matrix(k, k.scratch(f"{self.buffer.name}_tiled", dtype, size), columns, (height, width))
        for rows in strips(k, self.rows, height):
            for start, count in strips(k, self.columns, self._reach(height, width)):
                for n, tile in enumerate(self.load(rows, (start, count), height, width, zero_fill=True)):
                    store(copy.buffer, copy._index(rows[0], start + n * width), tile)
        return copy

    def _index(self, row: Index, column: Index) -> Index:
        height, width = self.block
        return (
            row // height * height * self.columns
            + column // width * height * width
            + row % height * width
            + column % width
        )

    def _reach(self, height: int, width: int) -> int:
        """Says how many columns are moved together."""
        if self.block[0] > 1 or height == 1:
            return self.block[1]
        return max(width, row_lanes(self.k, self.buffer.dtype, height))

    def _pieces(self, columns: Span, height: int, width: int) -> list[Span]:
        (start, count), step = columns, self._reach(height, width)
        return [(start + at, min(count - at, step)) for at in range(0, count, step)]

    def _is_contiguous(self, rows: Span, count: int, height: int, width: int) -> bool:
        return count == self.block[1] and rows[1] == height and count >= width and count.bit_count() == 1

    def _lines(self, rows: Span, column: Index, count: int, zero_fill: bool) -> Iterator[Value]:
        lines = (load(self.buffer, self._index(rows[0] + y, column), count) for y in range(rows[1]))
        return repeating_last(chain(lines, [self.k.zeros(self.buffer.dtype, count)] if zero_fill else []))
