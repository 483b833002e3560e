"""One 64x64x64 int8 matrix product, written four times. docs/kernel-tutorial.md walks through them.

All take tiled operands: A in tiles of 4x8, B in tiles of 8x8 and C in tiles of 4x8, each in row-major order.
"""

from tilesim.dsl import Builder, acc32, int8, int32, kernel, mmul

SIZE = 64
TILE = (4, 8, 8)
DOWN, INNER, ACROSS = SIZE // 4, SIZE // 8, SIZE // 8  # tiles in each direction


def ports(k):
    return k.input("a", int8, SIZE**2), k.input("b", int8, SIZE**2), k.output("c", int32, SIZE**2)


@kernel
def scalar(k: Builder):
    a, b, c = ports(k)
    for i in k.loop(DOWN):
        for j in k.loop(ACROSS):
            for row in k.loop(4):
                for col in k.loop(8):
                    total = k.variable(0)
                    for step in k.loop(INNER):
                        for n in k.loop(8):
                            left = a[(i * INNER + step) * 32 + row * 8 + n]
                            right = b[(step * ACROSS + j) * 64 + n * 8 + col]
                            total.set(total + left * right)
                    c[(i * ACROSS + j) * 32 + row * 8 + col] = total


@kernel
def vector(k: Builder):
    a, b, c = ports(k)
    for i in k.loop(DOWN):
        for j in k.loop(ACROSS):
            total = k.variable(k.zeros(acc32, 32))
            for step in k.loop(INNER):
                left = a.load((i * INNER + step) * 32, 32)
                right = b.load((step * ACROSS + j) * 64, 64)
                total.set(mmul(total, left, right, TILE))
            c.store((i * ACROSS + j) * 32, total.narrow(int32))


@kernel
def unrolled(k: Builder):
    a, b, c = ports(k)
    for i in k.loop(DOWN):
        for j in k.loop(ACROSS):
            total = None
            for step in range(INNER):
                left = a.load((i * INNER + step) * 32, 32)
                right = b.load((step * ACROSS + j) * 64, 64)
                total = mmul(total, left, right, TILE)
            c.store((i * ACROSS + j) * 32, total.narrow(int32))


@kernel
def paired(k: Builder):
    a, b, c = ports(k)
    for i in k.loop(0, DOWN, 2):
        for j in k.loop(ACROSS):
            totals = [None, None]
            for step in range(INNER):
                right = b.load((step * ACROSS + j) * 64, 64)
                for n in range(2):
                    left = a.load(((i + n) * INNER + step) * 32, 32)
                    totals[n] = mmul(totals[n], left, right, TILE)
            for n in range(2):
                c.store(((i + n) * ACROSS + j) * 32, totals[n].narrow(int32))
