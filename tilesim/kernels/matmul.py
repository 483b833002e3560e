"""Matrix multiplication: a few tiles of C stay in accumulators while the inner dimension goes by."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tilesim.dsl import (
    Accuracy,
    Buffer,
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Stream,
    Value,
    Variable,
    concat,
    float32,
    int32,
    kernel,
    mac,
    mmul,
    select,
)
from tilesim.kernels.common import (
    Narrowing,
    ceil_div,
    load,
    require_positive,
    rows_of,
    store,
    strips,
    tiles_of,
)

_UNROLLED_MULTIPLIES = 64  # in one block; an unrolled block overlaps the next, but costs program memory

Shape = tuple[int, int, int]
Span = tuple[Index, int]  # a start and a length


@kernel
def matmul(
    builder: Builder,
    m: int,
    k: int,
    n: int,
    dtype: DType,
    dtype_b: DType | None = None,
    dtype_out: DType | None = None,
    shift: int = 0,
    accumulate: int = 1,
    layout: Literal["tiled", "rows"] = "tiled",
    block: Shape | None = None,
    cascade: Literal["first", "middle", "last"] | None = None,
    accuracy: Accuracy = "fast",
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """c[m, n] = a[m, k] @ b[k, n], plus what the cascade brings and what earlier calls left in `c`."""
    require_positive(builder, m=m, k=k, n=n, accumulate=accumulate)
    dtype_b = dtype_b or dtype
    tile = _Tile.choose(
        builder, dtype, dtype_b, block, one_row=m == 1 and layout == "rows", accuracy=accuracy
    )
    blocks = _blocks(builder, (m, k, n), layout, block, tile.shape)
    a = _Matrix(builder, builder.input("a", dtype, m * k), k, blocks[0])
    b = _Matrix(builder, builder.input("b", dtype_b, k * n), n, blocks[1])
    narrow = Narrowing(dtype_out or dtype, shift, rounding, saturation)
    ends = _Ends(builder, tile, narrow)
    if cascade in ("middle", "last"):
        ends.upstream = builder.cascade_in("cascade_in", tile.accumulator)
    if cascade in ("first", "middle"):
        ends.downstream = builder.cascade_out("cascade_out", tile.accumulator)
    else:
        ends.c = _Matrix(builder, builder.output("c", narrow.dtype, m * n, calls=accumulate), n, blocks[2])
        ends.has_partial_sums = _count_calls(builder, accumulate) if accumulate > 1 else None
    product = _Product(builder, tile, a, b, k)
    for rows in _spans(builder, m, product.tall * tile.shape[0], a.block[0]):
        for columns in _spans(builder, n, product.wide * tile.shape[2], b.block[1]):
            sums = ends.begin(rows, columns)
            product.add_to(sums, rows, columns)
            ends.finish(sums, rows, columns)
    builder.count_macs(m * k * n)


@dataclass(frozen=True)
class _Tile:
    """What one multiply covers: a native matrix shape, or one row on the elementwise multiplier."""

    shape: Shape
    accumulator: DType
    is_native: bool
    accuracy: Accuracy

    @staticmethod
    def choose(
        k: Builder, a: DType, b: DType, block: Shape | None, one_row: bool, accuracy: Accuracy
    ) -> "_Tile":
        native = [
            _Tile((r, s, t), acc, True, accuracy) for (r, s, t), acc in k.shapes("matrix", a, b).items()
        ]
        by_row = [
            _Tile((1, s, t), acc, False, accuracy) for (t, s), acc in k.shapes("elementwise", a, b).items()
        ]
        tiles = by_row + native if one_row else native + by_row
        if block is None:
            return tiles[0]
        require_positive(k, block=block)
        fitting = [
            tile
            for tile in tiles
            if all(side % own == 0 for side, own in zip(block, tile.shape, strict=True))
        ]
        offered = " or ".join(str(list(tile.shape)) for tile in tiles)
        k.require(bool(fitting), f"`block` must be a multiple of {offered} for {a} x {b}, not {list(block)}")
        return next((tile for tile in fitting if tile.shape == block), fitting[0])

    def multiply(self, acc: Value, a: Value, b: Value) -> Value:
        if self.is_native:
            return mmul(acc, a, b, self.shape, accuracy=self.accuracy)
        width = self.shape[2]
        return mac(
            acc, [each.broadcast(width) for each in a.split(1)], b.split(width), accuracy=self.accuracy
        )


def _blocks(
    k: Builder, sizes: Shape, layout: str, block: Shape | None, native: Shape
) -> list[tuple[int, int]]:
    """The rows and columns of a block of A, of B and of C. A plain row counts as a block."""
    _, inner, n = sizes
    if layout == "rows":
        k.require(block is None, "`block` describes the `tiled` layout, not `rows`")
        return [(1, inner), (1, n), (1, n)]
    r, s, t = block or native
    fits = all(size % side == 0 for size, side in zip(sizes, (r, s, t), strict=True))
    k.require(
        fits, f"[m, k, n] = {list(sizes)} is not whole blocks of {[r, s, t]}; pad it, or use `layout: rows`"
    )
    k.note(f"tiled in blocks of {r}x{s}x{t}: a in {r}x{s}, b in {s}x{t}, c in {r}x{t}")
    return [(r, s if r > 1 else inner), (s, t), (r, t)]


def _spans(k: Builder, total: int, step: int, block: int, unroll: bool = False) -> Iterator[Span]:
    """Pieces of at most `step`, each of them whole blocks or a part of one block."""
    if step % block == 0:
        yield from strips(k, total, step, unroll)
        return
    for outer, _ in strips(k, total, block, unroll):
        for start, count in strips(k, block, step, unroll):
            yield outer + start, count


def _count_calls(k: Builder, period: int) -> Value:
    """How many calls have already added into this block of `c`."""
    calls = k.state("calls", int32, 1)
    done = calls[0]
    calls[0] = select(done == period - 1, 0, done + 1)
    return done


@dataclass(frozen=True)
class _Matrix:
    """A buffer of row-major blocks, in row-major order."""

    k: Builder
    buffer: Buffer
    columns: int
    block: tuple[int, int]

    def _index(self, row: Index, column: Index) -> Index:
        height, width = self.block
        return (
            row // height * height * self.columns
            + column // width * height * width
            + row % height * width
            + column % width
        )

    def _pieces(self, columns: Span) -> list[Span]:
        start, count = columns
        return [(start + at, min(count - at, self.block[1])) for at in range(0, count, self.block[1])]

    def _is_contiguous(self, rows: Span, count: int, height: int, width: int) -> bool:
        return count == self.block[1] and rows[1] == height and count >= width and count.bit_count() == 1

    def load(
        self, rows: Span, columns: Span, height: int, width: int, zero_fill: bool = False
    ) -> list[Value]:
        """One row of tiles. Missing columns hold junk; missing rows repeat the last, or are zero."""
        tiles = []
        for column, count in self._pieces(columns):
            if self._is_contiguous(rows, count, height, width):
                whole = load(self.buffer, self._index(rows[0], column), height * count)
                tiles += whole.transpose(height, count // width).split(height * width)
            else:
                lines = [load(self.buffer, self._index(rows[0] + y, column), count) for y in range(rows[1])]
                filler = self.k.zeros(self.buffer.dtype, count) if zero_fill else lines[-1]
                tiles += tiles_of(self.k, lines + [filler] * (height - rows[1]), width)
        return tiles

    def store(self, rows: Span, columns: Span, tiles: list[Value], height: int) -> None:
        width = tiles[0].lanes // height
        for column, count in self._pieces(columns):
            across = ceil_div(count, width)
            own, tiles = tiles[:across], tiles[across:]
            if self._is_contiguous(rows, count, height, width):
                store(self.buffer, self._index(rows[0], column), concat(own).transpose(across, height))
            else:
                for y, line in zip(range(rows[1]), rows_of(own, height), strict=False):
                    store(self.buffer, self._index(rows[0] + y, column), line, count)


def _bands(span: Span, height: int) -> list[Span]:
    start, count = span
    return [(start + at, min(height, count - at)) for at in range(0, count, height)]


@dataclass
class _Ends:
    """Where a block's sums start from, and where they go."""

    k: Builder
    tile: _Tile
    narrow: Narrowing
    upstream: Stream | None = None
    downstream: Stream | None = None
    c: _Matrix | None = None
    has_partial_sums: Value | None = None

    def begin(self, rows: Span, columns: Span) -> list[list[Variable]]:
        return [
            [self.k.variable(acc) for acc in self._starts(band, columns)]
            for band in _bands(rows, self.tile.shape[0])
        ]

    def _starts(self, band: Span, columns: Span) -> list[Value]:
        (height, _, width), accumulator = self.tile.shape, self.tile.accumulator
        across = range(ceil_div(columns[1], width))
        cells, upstream = height * width, self.upstream
        if self.c is None or self.has_partial_sums is None:
            return [upstream.get(cells) if upstream else self.k.zeros(accumulator, cells) for _ in across]
        starts = []
        for stored in self.c.load(band, columns, height, width):
            kept = select(self.has_partial_sums, stored.widen(accumulator, self.narrow.shift), 0)
            starts.append(kept + upstream.get(cells) if upstream else kept)
        return starts

    def finish(self, sums: list[list[Variable]], rows: Span, columns: Span) -> None:
        height = self.tile.shape[0]
        for band, tiles in zip(_bands(rows, height), sums, strict=True):
            if self.c:
                self.c.store(band, columns, [self.narrow(acc) for acc in tiles], height)
            elif self.downstream:
                for acc in tiles:
                    self.downstream.put(acc)


class _Product:
    """The inner loop. A block's size doesn't depend on `inner`, so every link of a cascade agrees on it."""

    def __init__(self, k: Builder, tile: _Tile, a: _Matrix, b: _Matrix, inner: int) -> None:
        self.k, self.tile, self.a, self.b, self.inner = k, tile, a, b, inner
        height, depth, width = tile.shape
        is_emulated = float32 in (a.buffer.dtype, b.buffer.dtype)
        is_tiled = a.block[1] == depth and b.block[1] == width
        # Float sums are half as wide, so twice as many fit. Untiled, a load of B brings four tiles' columns.
        is_wide = not is_emulated and (tile.accumulator.is_float or (tile.is_native and b.block[1] > width))
        self.tall, self.wide = 2, 4 if is_wide else 2
        if not tile.is_native and a.buffer.size == inner:
            self.tall, self.wide = 1, 2 if is_emulated else 4
        # Rows of A are loaded a vector at a time, and so bring several steps' tiles.
        lanes = k.lanes(a.buffer.dtype)
        self.chunk = (
            depth if is_tiled or is_emulated else max(depth, min(lanes, 2 * depth if height > 1 else 8))
        )
        budget = _UNROLLED_MULTIPLIES if is_tiled else _UNROLLED_MULTIPLIES // 2
        self.unroll = not is_emulated and self.tall * self.wide * ceil_div(inner, depth) <= budget

    def add_to(self, sums: list[list[Variable]], rows: Span, columns: Span) -> None:
        height, depth, width = self.tile.shape
        for span in _spans(self.k, self.inner, self.chunk, self.a.block[1], self.unroll):
            lefts = [self.a.load(band, span, height, depth) for band in _bands(rows, height)]
            for step, band in enumerate(_bands(span, depth)):
                rights = self.b.load(band, columns, depth, width, zero_fill=True)
                for column, right in enumerate(rights):
                    for line, tiles in zip(sums, lefts, strict=True):
                        line[column].set(
                            self.tile.multiply(line[column], self._cleaned(tiles[step], band[1]), right)
                        )

    def _cleaned(self, left: Value, count: int) -> Value:
        """B's zero rows cancel junk in A, unless that is a NaN."""
        height, depth, _ = self.tile.shape
        if count == depth or not left.dtype.is_float:
            return left
        return select([n < count for n in range(depth)] * height, left, 0)
