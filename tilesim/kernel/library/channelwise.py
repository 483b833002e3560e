"""The layers of a trained network that slide a window over each channel alone, in bfloat16 or int8."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import inf, prod
from typing import Literal

import numpy as np

from tilesim.dsl import (
    Array,
    Builder,
    DType,
    Index,
    Value,
    acc32,
    accfloat,
    float32,
    int16,
    int32,
    kernel,
    mac,
    maximum,
    minimum,
    mul,
    select,
)
from tilesim.kernel.library.common import load, read_or_zeros, require_positive, store, strips
from tilesim.kernel.library.quantised import (
    Outlet,
    activations,
    fixed_point,
    read_scales,
    require_activations,
)

_UNROLLED_TAPS = 9


@dataclass(frozen=True)
class _Slide:
    """A window that slides over a [row, col, channel] patch."""

    k: Builder
    patch: tuple[int, int]
    channels: int
    window: tuple[int, int]
    stride: int

    def __post_init__(self) -> None:
        require_positive(
            self.k, patch=self.patch, channels=self.channels, window=self.window, stride=self.stride
        )
        self.k.require(min(self.outputs) >= 1, f"a patch of {list(self.patch)} is smaller than the window")

    @property
    def outputs(self) -> list[int]:
        return [(p - w) // self.stride + 1 for p, w in zip(self.patch, self.window, strict=True)]

    def places(self, lanes: int) -> Iterator[tuple[Index, Index, Index, int]]:
        """Each output's row and column, for each vector of channels: its first, and how many."""
        for first, count in strips(self.k, self.channels, lanes):
            for row in self.k.loop(self.outputs[0]):
                for col in self.k.loop(self.outputs[1]):
                    yield row, col, first, count

    def taps(self) -> Iterator[tuple[Index, Index]]:
        height, width = self.window
        for y in range(height) if height * width <= _UNROLLED_TAPS else self.k.loop(height):
            for x in range(width) if width <= _UNROLLED_TAPS else self.k.loop(width):
                yield y, x

    def source(self, row: Index, col: Index, y: Index, x: Index) -> Index:
        return ((row * self.stride + y) * self.patch[1] + col * self.stride + x) * self.channels

    def target(self, row: Index, col: Index) -> Index:
        return (row * self.outputs[1] + col) * self.channels


@kernel
def depthwise(
    k: Builder,
    dtype: DType,
    patch: tuple[int, int],
    channels: int,
    window: tuple[int, int],
    weights: Array,
    bias: Array | None = None,
    stride: int = 1,
    low: float | None = None,
    high: float | None = None,
    scale: Array | None = None,
    zero_in: int = 0,
    zero_out: int = 0,
) -> None:
    """A filter for each channel. `weights` are [channel, row, col], and of up to 16 bits for int8."""
    require_activations(k, dtype, zero_in)
    slide = _Slide(k, patch, channels, window, stride)
    source = k.input("in", dtype, prod(patch) * channels)
    outlet = Outlet(k, dtype, prod(slide.outputs) * channels, zero_out, low, high)
    narrow, wide, accumulator = (dtype, float32, accfloat) if dtype.is_float else (int16, int32, acc32)
    taps = k.constant("weights", narrow, weights.read(narrow, (channels, *window)).transpose(1, 2, 0))
    offsets = k.constant("bias", wide, read_or_zeros(bias, wide, channels))
    if not dtype.is_float:
        multipliers, shift = fixed_point(k, read_scales(k, scale, channels))
        table = k.constant("multipliers", int32, multipliers)
    for row, col, first, count in slide.places(k.lanes(dtype)):
        total = k.variable(load(offsets, first, count).widen(accumulator))
        for y, x in slide.taps():
            value = activations(source, slide.source(row, col, y, x) + first, count, zero_in)
            total.set(mac(total, value, load(taps, (y * window[1] + x) * channels + first, count)))
        if dtype.is_float:
            result = outlet.narrowed(total)
        else:
            result = outlet.narrowed(mul(total.narrow(int32), load(table, first, count)), shift)
        outlet.put(slide.target(row, col) + first, result)
    k.count_macs(prod(slide.outputs) * prod(window) * channels)


@kernel
def global_average(
    k: Builder,
    dtype: DType,
    pixels: int,
    channels: int,
    calls: int = 1,
    low: float | None = None,
    high: float | None = None,
    scale: float = 1,
    zero_in: int = 0,
    zero_out: int = 0,
) -> None:
    """The mean of each channel, times `scale`, over an image that comes in `calls` pieces of `pixels`."""
    require_positive(k, pixels=pixels, channels=channels, calls=calls)
    require_activations(k, dtype, zero_in)
    source = k.input("in", dtype, pixels * channels)
    outlet = Outlet(k, dtype, channels, zero_out, low, high, calls)
    wide, accumulator = (float32, accfloat) if dtype.is_float else (int32, acc32)
    share, shift = (
        (scale / (pixels * calls), 0) if dtype.is_float else fixed_point(k, scale / (pixels * calls))
    )
    sums, done = k.state("sums", wide, channels), k.state("done", int32, 1)
    earlier = done[0]
    done[0] = select(earlier == calls - 1, 0, earlier + 1)
    for first, count in strips(k, channels, k.lanes(dtype)):
        total = k.variable(select(earlier, load(sums, first, count).widen(accumulator), 0))
        for pixel in k.loop(pixels):
            total.set(total + activations(source, pixel * channels + first, count, zero_in).widen())
        store(sums, first, whole := total.narrow(wide))
        factor = k.full(wide, count, float(share) if dtype.is_float else int(share))
        outlet.put(first, outlet.narrowed(mul(whole, factor), shift))


class _Inside:
    """Tells the image from its padding. It counts the calls, to know how far down the image a patch is."""

    def __init__(self, slide: _Slide, box: tuple[int, int, int, int], calls: int, advance: int) -> None:
        self.slide, self.box = slide, box
        require_positive(slide.k, calls=calls, advance=advance)
        position = slide.k.state("top", int32, 1)
        self.top = position[0]
        position[0] = select(self.top == (calls - 1) * advance, 0, self.top + advance)

    def count(self, row: Index, col: Index, y: Index, x: Index, size: tuple[int, int]) -> Value:
        """How many pixels are the image's, of a rectangle that starts at a tap of an output's window."""
        top, left, bottom, right = self.box
        down = self.top + row * self.slide.stride + y
        across = self.slide.k.scalar(0) + col * self.slide.stride + x
        rows = maximum(minimum(down + size[0], bottom) - maximum(down, top), 0)
        return rows * maximum(minimum(across + size[1], right) - maximum(across, left), 0)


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
    """The greatest or the mean of each window, times `scale`.

    With `inside`, only the pixels in that box of the padded image count: [top, left, bottom, right]. An
    image then takes `calls` patches, each `advance` rows below the last, and is padded with zeros.
    """
    require_activations(k, dtype, zero_in)
    k.require(kind == "average" or scale == 1, "only an average has a `scale`")
    slide = _Slide(k, patch, channels, window, stride)
    source = k.input("in", dtype, prod(patch) * channels)
    outlet = Outlet(k, dtype, prod(slide.outputs) * channels, zero_out, low, high)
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
    for row, col, first, count in slide.places(k.lanes(dtype)):
        outlet.put(
            slide.target(row, col) + first, (greatest if kind == "max" else mean)(row, col, first, count)
        )
