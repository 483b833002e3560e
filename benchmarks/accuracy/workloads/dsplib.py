"""Kernels with the loop structure of the Vitis DSP library's, as its documentation describes them."""

from itertools import product

from tilesim.dsl import Buffer, Builder, DType, Index, Value, cint16, concat, int16, kernel, mac, mmul, mul

Shape = tuple[int, int, int]


class _Chain:
    """A kernel's place in a cascade: where its sums start from, and where they go."""

    def __init__(self, k: Builder, link: int, links: int, acc: DType, dtype: DType, size: int) -> None:
        self._upstream = k.cascade_in("cascade_in", acc) if link else None
        self._downstream = k.cascade_out("cascade_out", acc) if link < links - 1 else None
        self._out = None if self._downstream else k.output("c", dtype, size)

    def begin(self, lanes: int) -> Value | None:
        return self._upstream.get(lanes) if self._upstream else None

    def finish(self, index: Index, acc: Value) -> None:
        if self._out:
            self._out.store(index, acc.narrow(self._out.dtype, 0 if acc.dtype.is_float else 1))
        elif self._downstream:
            self._downstream.put(acc)


def _tile_multiply(k: Builder, acc: Value | None, a: Value, b: Value, tile: Shape) -> Value:
    """One tile of A by one of B, in as many native multiplies as the core needs."""
    rows, inner, columns = tile
    if rows == 1:
        return mac(acc, [each.broadcast(columns) for each in a.split(1)], b.split(columns))
    depth = max(s for r, s, t in k.shapes("matrix", a.dtype, b.dtype) if (r, t) == (rows, columns))
    lefts = a.transpose(rows, inner // depth).split(rows * depth)
    for left, right in zip(lefts, b.split(depth * columns), strict=True):
        acc = mmul(acc, left, right, (rows, depth, columns))
    assert acc is not None
    return acc


@kernel
def gemm(k: Builder, a: DType, b: DType, size: Shape, tile: Shape, link: int, links: int) -> None:
    """Blocks of 2 x 2 tiles of C, each with a pipelined loop over the inner dimension."""
    (m, inner, n), (r, s, t) = size, tile
    left, right = k.input("a", a, m * inner), k.input("b", b, inner * n)
    accumulator = next(iter(k.shapes("elementwise", a, b).values()))
    chain = _Chain(k, link, links, accumulator, a, m * n)
    block = list(product(range(2), repeat=2))

    def step(sums: list[Value | None], row: Index, column: Index, at: Index) -> list[Value]:
        lefts = [left.load((row + y * r) * inner + at * r, r * s) for y in range(2)]
        rights = [right.load(at * n + (column + x * t) * s, s * t) for x in range(2)]
        return [
            _tile_multiply(k, acc, lefts[y], rights[x], tile) for acc, (y, x) in zip(sums, block, strict=True)
        ]

    for row in k.loop(0, m, 2 * r):
        for column in k.loop(0, n, 2 * t):
            sums = [k.variable(acc) for acc in step([chain.begin(r * t) for _ in block], row, column, 0)]
            for at in k.loop(s, inner, s):
                for total, acc in zip(sums, step([*sums], row, column, at), strict=True):
                    total.set(acc)
            for total, (y, x) in zip(sums, block, strict=True):
                chain.finish((row + y * r) * n + (column + x * t) * r, total)


@kernel
def gemv(k: Builder, dtype: DType, rows: int, columns: int, frames: int, link: int, links: int) -> None:
    """One accumulator for a vector of rows runs over all the columns."""
    matrix, vector = k.input("a", dtype, frames * rows * columns), k.input("b", dtype, frames * columns)
    accumulator = next(iter(k.shapes("elementwise", dtype, dtype).values()))
    chain, lanes = _Chain(k, link, links, accumulator, dtype, frames * rows), k.lanes(dtype)
    for frame in k.loop(frames):
        for row in k.loop(0, rows, lanes, pipeline=False):
            start = chain.begin(lanes)
            total = k.variable(k.zeros(accumulator, lanes) if start is None else start)
            for first in k.loop(0, columns, lanes):
                for n, factor in enumerate(vector.load(frame * columns + first, lanes).split(1)):
                    column = matrix.load((frame * columns + first + n) * rows + row, lanes)
                    total.set(mac(total, column, factor.broadcast(lanes)))
            chain.finish(frame * rows + row, total)


def _times(a: Value, b: Value, dtype: DType) -> Value:
    if (a.dtype, b.dtype) == (int16, cint16):  # a real factor meets both parts
        return _times(concat([a, a]).transpose(2, a.lanes), b.view(int16), int16).view(cint16)
    return mul(a, b).narrow(dtype, 1)


@kernel
def hadamard(k: Builder, a: DType, b: DType, length: int, frames: int) -> None:
    """A pipelined loop over the frames, each of them unrolled."""
    wider, size = max(a, b, key=lambda dtype: dtype.bits), length * frames
    left, right, out = k.input("a", a, size), k.input("b", b, size), k.output("c", wider, size)
    lanes = max(k.lanes(a), k.lanes(b))
    for frame in k.loop(0, size, length):
        for at in range(0, length, lanes):
            out.store(frame + at, _times(left.load(frame + at, lanes), right.load(frame + at, lanes), wider))


@kernel
def copy(k: Builder, dtype: DType, size: int, outputs: int, stream_in: bool, stream_out: bool) -> None:
    source = k.stream_in("a", dtype) if stream_in else k.input("a", dtype, size)
    names = [f"c{n}" for n in range(outputs)]
    targets = [k.stream_out(name, dtype) if stream_out else k.output(name, dtype, size) for name in names]
    lanes = k.lanes(dtype)
    for at in k.loop(0, size, lanes):
        value = source.load(at, lanes) if isinstance(source, Buffer) else source.get(lanes)
        for target in targets:
            if isinstance(target, Buffer):
                target.store(at, value)
            else:
                target.put(value)
