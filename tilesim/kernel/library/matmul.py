"""In a matrix product, a few tiles of C stay in accumulators while the inner dimension goes by."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from tilesim.dsl import (
    Accuracy,
    Builder,
    DType,
    Rounding,
    Saturation,
    Stream,
    Value,
    Variable,
    cfloat,
    cint16,
    cint32,
    float32,
    int16,
    int32,
    kernel,
    mac,
    mmul,
    select,
)
from tilesim.kernel.library.common import (
    Narrowing,
    ceil_div,
    elementwise_shapes,
    emulates,
    native_shapes,
    product_type,
    registers,
    require_positive,
    row_lanes,
    strips,
)
from tilesim.kernel.library.matrix import Matrix, Span
from tilesim.spec.frozen import frozen

_PACKED_BYTES = 8192  # the most that is set aside for a tiled copy of one operand
_PACKED_USES = 2  # blocks that must read an operand for its copy to pay
_UNROLLED_MULTIPLIES = 64  # in one block; an unrolled block overlaps the next, but costs program memory
# AMD's DSP library has a product of these types, so they take its loops: so many tiles, and k not unrolled.
_DSP_TYPES = {int16, int32, cint16, cint32, float32, cfloat}
_DSP_BLOCKING = 2, 2

Shape = tuple[int, int, int]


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
    transposed_b: bool = False,
    blocking: tuple[int, int] | None = None,
    unroll: bool | None = None,
) -> None:
    """Computes c[m, n] = a[m, k] @ b[k, n], plus what the cascade brings and what earlier calls left in `c`."""
    require_positive(builder, m=m, k=k, n=n, accumulate=accumulate)
    dtype_b = dtype_b or dtype
    tile = _Tile.choose(
        builder, dtype, dtype_b, block, one_row=m == 1 and layout == "rows", accuracy=accuracy
    )
    blocks = _blocks(builder, (m, k, n), layout, block, tile.shape)
    a = Matrix(builder, builder.input("a", dtype, m * k), k, blocks[0])
    b = Matrix(builder, builder.input("b", dtype_b, k * n), n, blocks[1], transposed_b)
    builder.require(
        not transposed_b or (tile.is_native and layout == "tiled" and blocks[1] == tile.shape[1:]),
        "`transposed_b` needs the `tiled` layout, in blocks of a native matrix shape",
    )
    plain_out = product_type(dtype, dtype_b) if dtype_b.is_complex and not dtype.is_complex else dtype
    narrow = Narrowing(dtype_out or plain_out, shift, rounding, saturation)
    ends = _Ends(builder, tile, narrow)
    if cascade in ("middle", "last"):
        ends.upstream = builder.cascade_in("cascade_in", tile.accumulator)
    if cascade in ("first", "middle"):
        ends.downstream = builder.cascade_out("cascade_out", tile.accumulator)
    else:
        ends.c = Matrix(builder, builder.output("c", narrow.dtype, m * n, calls=accumulate), n, blocks[2])
        ends.has_partial_sums = _count_calls(builder, accumulate) if accumulate > 1 else None
    product = _Product(builder, tile, a, b, narrow.dtype if layout == "rows" and cascade is None else None)
    is_amds = layout == "tiled" and accumulate == 1 and {dtype, dtype_b} <= _DSP_TYPES
    if is_amds and not emulates(builder, dtype, dtype_b):
        blocking, unroll = blocking or _DSP_BLOCKING, bool(unroll)
    product.arrange(blocking, unroll, is_alone=cascade is None)
    for rows in _spans(builder, m, product.tall * tile.shape[0], blocks[0][0]):
        for columns in _spans(builder, n, product.wide * tile.shape[2], blocks[1][1]):
            sums = ends.begin(rows, columns)
            product.add_to(sums, rows, columns)
            ends.finish(sums, rows, columns)
    builder.count_macs(m * k * n)


@frozen
class _Tile:
    """One multiply covers a tile: a native matrix shape, or one row on the elementwise multiplier."""

    shape: Shape
    accumulator: DType
    is_native: bool
    accuracy: Accuracy

    @staticmethod
    def choose(
        k: Builder, a: DType, b: DType, block: Shape | None, one_row: bool, accuracy: Accuracy
    ) -> "_Tile":
        native = [
            _Tile((r, s, t), acc, True, accuracy)
            for (r, s, t), acc in native_shapes(k, "matrix", a, b).items()
        ]
        by_row = [
            _Tile((1, s, t), acc, False, accuracy) for (t, s), acc in elementwise_shapes(k, a, b).items()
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
    """Returns the rows and columns of a block of A, of B and of C. A plain row counts as a block."""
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
    """Gives pieces of at most `step`, each of them whole blocks or a part of one block."""
    if step % block == 0:
        yield from strips(k, total, step, unroll)
        return
    for outer, _ in strips(k, total, block, unroll):
        for start, count in strips(k, block, step, unroll):
            yield outer + start, count


def _count_calls(k: Builder, period: int) -> Value:
    """Says how many calls have already added into this block of `c`."""
    calls = k.state("calls", int32, 1)
    done = calls[0]
    calls[0] = select(done == period - 1, 0, done + 1)
    return done


def _bands(span: Span, height: int) -> list[Span]:
    start, count = span
    return [(start + at, min(height, count - at)) for at in range(0, count, height)]


@dataclass
class _Ends:
    """This says where a block's sums start from, and where they go."""

    k: Builder
    tile: _Tile
    narrow: Narrowing
    upstream: Stream | None = None
    downstream: Stream | None = None
    c: Matrix | None = None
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
        height, _, width = self.tile.shape
        for band, tiles in zip(_bands(rows, height), sums, strict=True):
            if self.c:
                self.c.store(band, columns, map(self.narrow, tiles), height, width)
            elif self.downstream:
                for acc in tiles:
                    self.downstream.put(acc)


class _Product:
    """This is the inner loop. A block's size doesn't depend on `inner`, so a cascade's links agree on it."""

    def __init__(self, k: Builder, tile: _Tile, a: Matrix, b: Matrix, rows_out: DType | None) -> None:
        """`rows_out` is the type of C, if that lies in plain rows and no other kernel shares its blocks."""
        self.k, self.tile, self.inner = k, tile, a.columns
        height, depth, width = tile.shape
        is_emulated = emulates(k, a.buffer.dtype, b.buffer.dtype)
        if rows_out and tile.is_native and not is_emulated:
            # Rows of A become tiles on the way at no cost, if the registers have room for them.
            if 4 * height > registers(k, a.buffer.dtype) and b.columns >= _PACKED_USES * 2 * width:
                a = _packed(a, height, depth)
            if a.rows >= _PACKED_USES * 2 * height:
                b = _packed(b, depth, width)
        self.a, self.b = a, b
        self.tall, self.wide = self._block(is_emulated)
        if rows_out and 2 * self.wide * width < k.lanes(
            rows_out
        ):  # too short a row to store without reading it
            self.tall, self.wide = 1, 2 * self.wide

    def arrange(self, blocking: tuple[int, int] | None, unroll: bool | None, is_alone: bool) -> None:
        """Settles the block and the loop over `inner`. A kernel that `is_alone` has no cascade to agree with."""
        k, a, b, (height, depth, width) = self.k, self.a, self.b, self.tile.shape
        is_emulated = emulates(k, a.buffer.dtype, b.buffer.dtype)
        if blocking:
            require_positive(k, blocking=blocking)
            self.tall, self.wide = blocking
        budget = _UNROLLED_MULTIPLIES if b.block[1] == width and not is_emulated else 0
        self.unroll = (
            self.tall * self.wide * ceil_div(self.inner, depth) <= budget if unroll is None else unroll
        )
        has_room = 2 * self.tall * self.wide * height * width <= k.capacity(self.tile.accumulator)
        if (
            budget
            and is_alone
            and has_room
            and not (self.unroll or blocking)
            and b.columns % (2 * self.wide * width) == 0
        ):
            self.wide *= 2  # Twice the multiplies then share each start of the loop.
        # Rows of A are loaded a vector at a time, and so bring several steps' tiles.
        lanes = row_lanes(k, a.buffer.dtype, self.tall * height)
        is_by_tile = a.block[1] == depth or is_emulated
        self.chunk = depth if is_by_tile else max(depth, min(lanes, 2 * depth if height > 1 else 8))

    def _block(self, is_emulated: bool) -> tuple[int, int]:
        """Chooses a block's tiles of C, down and across."""
        k, tile, a, b = self.k, self.tile, self.a, self.b
        height, depth, width = tile.shape
        if not tile.is_native and a.rows == 1:
            return 1, 2 if is_emulated else 4
        is_cramped = a.block[1] > depth and 4 * height > registers(k, a.buffer.dtype)  # by the rows of A
        if is_emulated:  # each tile of A is held with its three pieces
            return 1 if is_cramped or 6 * height * depth > k.capacity(float32) else 2, 2
        sums = k.capacity(tile.accumulator) // (height * width)
        if is_cramped or sums < 4:
            return 1, 4 if sums >= 4 else 2
        # Float sums wait longer for each other. Untiled, a load of B brings four tiles' columns.
        is_wide = tile.accumulator.is_float or (tile.is_native and b.block[1] > width)
        return 2, 4 if is_wide and sums >= 8 else 2

    def add_to(self, sums: list[list[Variable]], rows: Span, columns: Span) -> None:
        height, depth, width = self.tile.shape
        for span in _spans(self.k, self.inner, self.chunk, self.a.block[1], self.unroll):
            lefts = [list(self.a.load(band, span, height, depth)) for band in _bands(rows, height)]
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


def _packed(matrix: Matrix, height: int, width: int) -> Matrix:
    fits = matrix.buffer.size * matrix.buffer.dtype.bytes <= _PACKED_BYTES
    return matrix.packed(height, width) if fits and matrix.columns > width else matrix
