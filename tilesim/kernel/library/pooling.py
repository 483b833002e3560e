"""Pooling."""

from functools import reduce

from tilesim.dsl import Builder, DType, Rounding, Saturation, kernel, maximum
from tilesim.kernel.library.common import load, require_positive, store, strips


@kernel
def maxpool(
    k: Builder,
    dtype: DType,
    patch: tuple[int, int],
    channels: int = 1,
    pool: int = 2,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """The greatest of each whole `pool` x `pool` square of a [row, col, channel] patch."""
    require_positive(k, patch=patch, channels=channels, pool=pool)
    k.require(pool <= min(patch), f"a pool of {pool} doesn't fit a patch of {list(patch)}")
    rows, cols = (side // pool for side in patch)
    source = k.input("in", dtype, patch[0] * patch[1] * channels)
    target = k.output("out", dtype, rows * cols * channels)
    square = [(y * patch[1] + x) * channels for y in range(pool) for x in range(pool)]
    for row in k.loop(rows):
        for col in k.loop(cols):
            for channel, count in strips(k, channels, k.lanes(dtype)):
                corner = (row * patch[1] + col) * pool * channels + channel
                best = reduce(maximum, (load(source, corner + offset, count) for offset in square))
                store(target, (row * cols + col) * channels + channel, best)
