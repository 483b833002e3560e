"""These kernels pool each channel of a [row, col, channel] patch."""

from functools import reduce
from itertools import islice
from math import gcd, inf, prod
from typing import Literal

import numpy as np

from tilesim.dsl import (
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Value,
    acc32,
    accfloat,
    concat,
    float32,
    int16,
    int32,
    kernel,
    maximum,
    minimum,
    mul,
    select,
)
from tilesim.kernel.library.common import load, require_positive, store
from tilesim.kernel.library.quantised import (
    Outlet,
    activations,
    fixed_point,
    require_activations,
)
from tilesim.kernel.library.slide import Slide

_MOST_TOGETHER = 4  # pixels; more would spill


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
    """Gives the greatest of each whole `pool` x `pool` square of a [row, col, channel] patch."""
    require_positive(k, patch=patch, pool=pool)
    k.require(pool <= min(patch), f"a pool of {pool} doesn't fit a patch of {list(patch)}")
    slide = Slide(k, patch, channels, channels, (1, 1), pool=pool)
    source, target = slide.input(dtype), slide.output(dtype)
    lanes, (rows, cols) = k.lanes(dtype), slide.outputs

    def greatest(row: Index, col: Index, first: Index, count: int) -> Value:
        return reduce(maximum, (load(source, corner + first, count) for corner in slide.corners(row, col)))

    # A store of part of a vector waits for the one before, so a few narrow pixels are stored together.
    common = gcd(lanes, channels)
    together = lanes // common
    if channels < lanes and together <= _MOST_TOGETHER and cols % together == 0:
        for row in k.loop(rows):
            for col in k.loop(0, cols, together):
                pixels = (greatest(row, col + each, 0, channels) for each in range(together))
                pieces = (piece for pixel in pixels for piece in pixel.split(common))
                for at in range(0, together * channels, lanes):
                    store(target, slide.target(row, col) + at, concat(islice(pieces, together)))
        return
    for row, col, first, count in slide.by_pixel(lanes):
        store(target, slide.target(row, col) + first, greatest(row, col, first, count))


@kernel
def pool2d(
    k: Builder,
    dtype: DType,
    kind: Literal["max", "average"],
    patch: tuple[int, int],
    channels: int,
    window: tuple[int, int],
    stride: int = 1,
    low: float | None = None,
    high: float | None = None,
    scale: float = 1,
    zero_in: int = 0,
    zero_out: int = 0,
    inside: tuple[int, int, int, int] | None = None,
    calls: int = 1,
    advance: int = 1,
) -> None:
    """Gives the greatest or the mean of each window, times `scale`.

    With `inside`, only the pixels in that box of the padded image count: [top, left, bottom, right]. An
    image then takes `calls` patches, each `advance` rows below the last, and is padded with zeros.
    """
    require_activations(k, dtype, zero_in)
    k.require(kind == "average" or scale == 1, "only an average has a `scale`")
    slide = Slide(k, patch, channels, channels, window, stride)
    source = slide.input(dtype)
    outlet = Outlet(k, dtype, slide.size, zero_out, low, high)
    image = _Inside(slide, inside, calls, advance) if inside else None

    def greatest(row: Index, col: Index, first: Index, count: int) -> Value:
        least = k.full(dtype, count, -inf) if dtype.is_float else k.full(int16, count, -(2**15))
        best = k.variable(least)
        for y, x in slide.taps():
            value = activations(source, slide.source(row, col, y, x) + first, count, zero_in)
            best.set(
                maximum(best, select(image.count(row, col, y, x, (1, 1)), value, least) if image else value)
            )
        return best

    def mean(row: Index, col: Index, first: Index, count: int) -> Value:
        total = k.variable(k.zeros(accfloat if dtype.is_float else acc32, count))
        for y, x in slide.taps():
            total.set(
                total + activations(source, slide.source(row, col, y, x) + first, count, zero_in).widen()
            )
        share = shares[maximum(image.count(row, col, 0, 0, window) - 1, 0) if image else 0]
        return outlet.narrowed(mul(total.narrow(shares.dtype), share), shift)

    if kind == "average":
        factors = scale / np.arange(1 if image else prod(window), prod(window) + 1)
        factors, shift = (factors, 0) if dtype.is_float else fixed_point(k, factors)
        shares = k.constant("shares", float32 if dtype.is_float else int32, factors)
    for row, col, first, count in slide.by_channel(k.lanes(dtype)):
        outlet.put(
            slide.target(row, col) + first, (greatest if kind == "max" else mean)(row, col, first, count)
        )


class _Inside:
    """This tells the image from its padding. It counts the calls, to know how far down a patch is."""

    def __init__(self, slide: Slide, box: tuple[int, int, int, int], calls: int, advance: int) -> None:
        self.slide, self.box = slide, box
        require_positive(slide.k, calls=calls, advance=advance)
        position = slide.k.state("top", int32, 1)
        self.top = position[0]
        position[0] = select(self.top == (calls - 1) * advance, 0, self.top + advance)

    def count(self, row: Index, col: Index, y: Index, x: Index, size: tuple[int, int]) -> Value:
        """Counts the image's pixels in a rectangle that starts at a tap of an output's window."""
        top, left, bottom, right = self.box
        down = self.top + row * self.slide.stride + y
        across = self.slide.k.scalar(0) + col * self.slide.stride + x
        rows = maximum(minimum(down + size[0], bottom) - maximum(down, top), 0)
        return rows * maximum(minimum(across + size[1], right) - maximum(across, left), 0)
