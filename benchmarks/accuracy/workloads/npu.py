"""These kernels have the loop structure that the sources of the NPU figures describe."""

from itertools import product

from tilesim.dsl import Builder, DType, Index, Value, accfloat, bfloat16, float32, kernel, mac, mmul


@kernel
def blocked(
    k: Builder,
    types: tuple[DType, DType],
    size: tuple[int, int, int],
    tile: tuple[int, int, int],
    block: tuple[int, int],
    by_columns: tuple[bool, bool],
    calls: int = 1,
) -> None:
    """C += A B. Each block of C's tiles is loaded, goes through a loop over the inner dimension, and is stored."""
    (dtype, dtype_out), (m, inner, n), (r, s, t), (tall, wide) = types, size, tile, block
    a, b = k.input("a", dtype, m * inner), k.input("b", dtype, inner * n)
    c, accumulator = k.output("c", dtype_out, m * n, calls=calls), k.shapes("matrix", dtype, dtype)[tile]

    def right(at: Index, column: Index) -> Value:
        if by_columns[0]:
            return b.load(column * inner + at * t, s * t).transpose(t, s)
        return b.load(at * n + column * s, s * t)

    def turned(value: Value, rows: int, columns: int) -> Value:
        return value.transpose(rows, columns) if by_columns[1] else value

    for row in k.loop(0, m, tall * r):
        for column in k.loop(0, n, wide * t):
            cells = list(product(range(tall), range(wide)))
            places = [(row + y * r) * n + (column + x * t) * r for y, x in cells]
            sums = [k.variable(turned(c.load(place, r * t), t, r).widen(accumulator)) for place in places]
            for at in k.loop(0, inner, s):
                lefts = [a.load((row + y * r) * inner + at * r, r * s) for y in range(tall)]
                rights = [right(at, column + x * t) for x in range(wide)]
                for total, (y, x) in zip(sums, cells, strict=True):
                    total.set(mmul(total, lefts[y], rights[x], tile))
            for total, place in zip(sums, places, strict=True):
                c.store(place, turned(total.narrow(dtype_out), r, t))


@kernel
def matrix_vector(k: Builder, rows: int, columns: int) -> None:
    """One accumulator runs along each row, and its lanes are then added up."""
    a, b = k.input("a", bfloat16, rows * columns), k.state("b", bfloat16, columns)
    c, lanes = k.output("c", float32, rows), 64
    for row in k.loop(rows):
        total = k.variable(k.zeros(accfloat, lanes))
        for at in k.loop(0, columns, lanes):
            total.set(mac(total, a.load(row * columns + at, lanes), b.load(at, lanes)))
        c[row] = total.sum().view(float32)[0]
