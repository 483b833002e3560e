"""These layers of a trained network treat each channel alone, in bfloat16 or int8."""

from math import prod

from tilesim.dsl import (
    Array,
    Builder,
    DType,
    acc32,
    accfloat,
    float32,
    int16,
    int32,
    kernel,
    mac,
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
from tilesim.kernel.library.slide import Slide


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
    """Convolves each channel with its own filter. `weights` are [channel, row, col], and of up to 16 bits for int8."""
    require_activations(k, dtype, zero_in)
    slide = Slide(k, patch, channels, channels, window, stride)
    source = slide.input(dtype)
    outlet = Outlet(k, dtype, slide.size, zero_out, low, high)
    narrow, wide, accumulator = (dtype, float32, accfloat) if dtype.is_float else (int16, int32, acc32)
    taps = k.constant("weights", narrow, weights.read(narrow, (channels, *window)).transpose(1, 2, 0))
    offsets = k.constant("bias", wide, read_or_zeros(bias, wide, channels))
    if not dtype.is_float:
        multipliers, shift = fixed_point(k, read_scales(k, scale, channels))
        table = k.constant("multipliers", int32, multipliers)
    for row, col, first, count in slide.by_channel(k.lanes(dtype)):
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
    """Gives the mean of each channel, times `scale`, over an image that comes in `calls` pieces of `pixels`."""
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
