"""Short programs on operands that stay in memory: compiler tests, hand-written kernels and probes."""

from itertools import product

from tilesim.dsl import (
    Buffer,
    Builder,
    DType,
    acc32,
    accfloat,
    bfloat16,
    float32,
    int8,
    int32,
    kernel,
    mac,
    mmul,
    mul,
)

PASSES = 32


def _operands(k: Builder, dtype: DType, size: int, dtype_out: DType | None = None) -> list[Buffer]:
    return [k.state("a", dtype, size), k.state("b", dtype, size), k.state("c", dtype_out or dtype, size)]


@kernel
def gemm_bf16(k: Builder) -> None:
    source, out = k.state("a", bfloat16, PASSES * 256), k.state("c", float32, 256)
    sums = [k.variable(k.zeros(accfloat, 16)) for _ in range(16)]
    for step in k.loop(PASSES):
        tiles = [source.load(step * 256 + 32 * n, 32).transpose(4, 8) for n in range(8)]
        for total, (left, right) in zip(sums, product(tiles[:4], tiles[4:]), strict=True):
            total.set(mmul(total, left, right, (4, 8, 4)))
    for n, total in enumerate(sums):
        out.store(16 * n, total.narrow(float32))


@kernel
def conv2d_int8(k: Builder) -> None:
    """Activations and weights lie in one operand, as all the loads use one unit."""
    source, out = k.state("a", int8, PASSES * 256), k.state("c", int8, 256)
    sums = [k.variable(k.zeros(acc32, 32)) for _ in range(8)]
    for step in k.loop(PASSES):
        rows = [source.load(step * 256 + 64 * n, 64).extract(8, 56).grow(64) for n in range(2)]
        lefts = [row.transpose(*sides).extract(0, 32) for row in rows for sides in ((2, 4), (4, 2))]
        rights = source.load(step * 256 + 128, 128).split(64)
        for total, (right, left) in zip(sums, product(rights, lefts), strict=True):
            total.set(mmul(total, left, right, (4, 8, 8)))
    for n, total in enumerate(sums):
        out.store(32 * n, total.narrow(int8))


@kernel
def xor(k: Builder) -> None:
    a, b, c = _operands(k, int8, PASSES * 64)
    for at in k.loop(0, c.size, 64):
        c.store(at, a.load(at, 64) ^ b.load(at, 64))


@kernel
def rounding(k: Builder) -> None:
    a, _, c = _operands(k, int8, PASSES * 64)
    for at in k.loop(0, c.size, 64):
        for start in at, at + 32:
            c.store(start, a.load(start, 32).widen().narrow(int8, 2).widen(shift=2).narrow(int8))


@kernel
def load_mac_store(k: Builder) -> None:
    a, b, c = _operands(k, int8, PASSES * 64)
    offset, factor = b.load(0, 32).widen(), b.load(32, 32)
    for at in k.loop(0, c.size, 64):
        for start, value in (at, a.load(at, 32)), (at + 32, a.load(at + 32, 32).swap()):
            c.store(start, mac(offset, value, factor).narrow(int8))


@kernel
def mul_unpipelined(k: Builder) -> None:
    source, out = k.state("a", int8, PASSES * 128), k.state("c", int8, PASSES * 64)
    for at in k.loop(0, out.size, 64, pipeline=False):
        for start in at, at + 32:
            out.store(start, mul(*source.load(2 * start, 64).split(32)).narrow(int8))


def _blocked(k: Builder, types: tuple[DType, DType, DType], size: tuple[int, ...], wide: int) -> None:
    """C += A B, with 2 x `wide` tiles of C in accumulators for the whole unrolled inner dimension."""
    (dtype, dtype_out, accumulator), (m, inner, n) = types, size
    r, s, t = shape = next(shape for shape in k.shapes("matrix", dtype, dtype))
    a, b, c = k.state("a", dtype, m * inner), k.state("b", dtype, inner * n), k.state("c", dtype_out, m * n)
    for row in k.loop(0, m, 2 * r):
        for column in k.loop(0, n, wide * t):
            places = {(y, x): (row + y * r) * n + (column + x * t) * r for x in range(wide) for y in range(2)}
            sums = {key: c.load(place, r * t).view(accumulator) for key, place in places.items()}
            for at in range(0, inner, s):
                lefts = [a.load((row + y * r) * inner + at * r, r * s) for y in range(2)]
                for x in range(wide):
                    right = b.load(at * n + (column + x * t) * s, s * t)
                    sums |= {(y, x): mmul(sums[y, x], lefts[y], right, shape) for y in range(2)}
            for key, place in places.items():
                c.store(place, sums[key].view(dtype_out))


@kernel
def xdna1(k: Builder) -> None:
    _blocked(k, (bfloat16, float32, accfloat), (32, 32, 32), wide=4)


@kernel
def xdna2(k: Builder) -> None:
    """int8 stands in for bfp16: the same shape of multiply, and a load for each tile."""
    _blocked(k, (int8, int32, acc32), (64, 96, 64), wide=2)


@kernel
def single_mac(k: Builder) -> None:
    a, b, c = _operands(k, bfloat16, 32, float32)
    c.store(0, mmul(c.load(0, 16).view(accfloat), a.load(0, 32), b.load(0, 32), (4, 8, 4)).view(float32))


@kernel
def two_loads(k: Builder) -> None:
    a, b, c = _operands(k, int8, PASSES * 32)
    for at in k.loop(0, c.size, 32, pipeline=False):
        c.store(at, a.load(at, 32) + b.load(at, 32))


@kernel
def scalar_loop(k: Builder) -> None:
    a, _, c = _operands(k, int32, 1000)
    for at in k.loop(1000, pipeline=False):
        c[at] = a[at] + 1


def _mac_chain(k: Builder, dtype: DType) -> None:
    (r, s, t), accumulator = next(iter(k.shapes("matrix", dtype, dtype).items()))
    a, b, c = _operands(k, dtype, 64)
    left, right, total = a.load(0, r * s), b.load(0, s * t), k.variable(k.zeros(accumulator, r * t))
    for _ in k.loop(8):
        total.set(mmul(total, left, right, (r, s, t)))
    c.store(0, total.narrow(dtype))


@kernel
def mac_chain_bfloat16(k: Builder) -> None:
    _mac_chain(k, bfloat16)


@kernel
def mac_chain_int8(k: Builder) -> None:
    _mac_chain(k, int8)


@kernel
def one_store(k: Builder) -> None:
    k.state("c", int32, 1)[0] = 1


@kernel
def sparse_accesses(k: Builder) -> None:
    """Two loads and a store in ten bundles."""
    a = k.state("a", int32, 64)
    for at in k.loop(30, pipeline=False):
        a[at] = a[at] + a[at + 32]


@kernel
def dense_stores(k: Builder) -> None:
    a, value = k.state("a", int32, 1500), k.scalar(1)
    for at in k.loop(1500):
        a[at] = value
