"""Kernels with the loop structure of those in AMD's tutorials and in the MLIR-AIE programming guide."""

from tilesim.dsl import (
    Builder,
    DType,
    Value,
    accfloat,
    bfloat16,
    concat,
    int8,
    int16,
    kernel,
    mac,
    maximum,
    mmul,
    mul,
)


@kernel
def matmul(k: Builder, dtype_out: DType, together: int) -> None:
    """64 x 64 x 64 in tiles of 4 x 16 x 8, with `together` tiles of C, one above the other, in each pass."""
    a, b, c = k.input("a", int8, 64 * 64), k.input("b", int8, 64 * 64), k.output("c", dtype_out, 64 * 64)
    for row in k.loop(0, 16, together):
        for column in k.loop(8):
            sums: list[Value | None] = [None] * together
            for step in range(4):
                rights = b.load((column * 4 + step) * 128, 128).split(64)
                for y in range(together):
                    lefts = a.load(((row + y) * 4 + step) * 64, 64).transpose(4, 2).split(32)
                    for left, right in zip(lefts, rights, strict=True):
                        sums[y] = mmul(sums[y], left, right, (4, 8, 8))
            for y, total in enumerate(sums):
                assert total is not None
                c.store(((row + y) * 8 + column) * 32, total.narrow(dtype_out))


@kernel
def conv1(k: Builder) -> None:
    """3 x 3 to 16 channels, a pixel a pass. Each row of the window is a register, and a chain of sums."""
    image, out = k.state("a", bfloat16, 28 * 32), k.state("c", bfloat16, 26 * 26 * 16)
    weights = k.state("b", bfloat16, 10 * 16)
    for row in k.loop(26):
        lines = [k.variable(image.load((row + y) * 32, 32)) for y in range(3)]
        for column in k.loop(26):
            total = weights.load(9 * 16, 16).widen()
            for y, line in enumerate(lines):
                pixels = [line.extract(x, 1).broadcast(16) for x in range(3)]
                chain = None
                for x, pixel in enumerate(pixels):
                    chain = mac(chain, pixel, weights.load((3 * y + x) * 16, 16))
                assert chain is not None
                total = total + chain
                line.set(line.extract(1, 31).grow(32))
            out.store((row * 26 + column) * 16, maximum(total.narrow(bfloat16), 0))


@kernel
def pool1(k: Builder) -> None:
    source, out = k.state("a", bfloat16, 52 * 256), k.state("c", bfloat16, 52 * 64)
    for step in k.loop(52):
        for half in range(2):
            w, x, y, z = source.load(step * 256 + half * 128, 128).split(32)
            out.store(step * 64 + half * 32, maximum(maximum(w, x), maximum(y, z)))


@kernel
def conv2(k: Builder) -> None:
    """A pass takes one row of the window to four tiles of pixels. The loads are assumed."""
    image, weights = k.state("a", bfloat16, 13 * 16 * 16), k.state("b", bfloat16, 9 * 16 * 64)
    out = k.state("c", bfloat16, 11 * 16 * 64)
    for row in k.loop(11):
        for group in k.loop(16):
            sums = [k.variable(k.zeros(accfloat, 16)) for _ in range(4)]
            for step in k.loop(6):
                pixels = image.load(row * 256 + step * 128, 128).grow(160)
                for x in range(3):
                    taps = weights.load(((group * 6 + step) * 3 + x) * 32, 32)
                    for n, total in enumerate(sums):
                        total.set(mmul(total, pixels.extract(32 * n + 8 * x, 32), taps, (4, 8, 4)))
            out.store((row * 16 + group) * 64, concat(total.narrow(bfloat16) for total in sums))


@kernel
def scale(k: Builder, lanes: int, pipeline: bool) -> None:
    """1,024 values times a factor: `lanes` at a time, or on the scalar unit."""
    a, c, factor = k.input("a", int16, 1024), k.output("c", int16, 1024), 3
    for at in k.loop(0, 1024, lanes, pipeline=pipeline):
        if lanes == 1:
            c[at] = a[at] * factor
        else:
            c.store(at, mul(a.load(at, lanes), factor).narrow(int16))
