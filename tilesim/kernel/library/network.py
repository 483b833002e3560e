"""These layers of a trained network add tensors, in bfloat16 or quantised int8."""

from functools import reduce
from operator import add

from tilesim.dsl import Array, Builder, DType, bfloat16, float32, int8, int32, kernel, mul
from tilesim.kernel.library.common import load, require_positive, store, strips
from tilesim.kernel.library.quantised import (
    Outlet,
    activations,
    fixed_point,
    read_scales,
    require_activations,
)


@kernel
def sum_partials(
    k: Builder,
    dtype: DType,
    pixels: int,
    parts: int,
    channels: int,
    low: float | None = None,
    high: float | None = None,
    scale: Array | None = None,
    zero_out: int = 0,
) -> None:
    """Finishes a layer that was split along its inputs. `in` is [pixel, part, channel], of 32 bits."""
    require_positive(k, pixels=pixels, parts=parts, channels=channels)
    k.axis("pixels", pixels)
    outlet = Outlet(k, dtype, pixels * channels, zero_out, low, high)
    source = k.input("in", float32 if dtype.is_float else int32, pixels * parts * channels)
    sums = None if dtype.is_float else k.scratch("sums", int32, pixels * channels)
    for pixel in k.loop(pixels):
        for start, count in strips(k, channels, k.lanes(bfloat16)):
            terms = [load(source, (pixel * parts + part) * channels + start, count) for part in range(parts)]
            if sums:
                store(sums, pixel * channels + start, reduce(add, terms))
            else:
                outlet.put(
                    pixel * channels + start, outlet.narrowed(reduce(add, terms[1:], terms[0].widen()))
                )
    if sums:
        outlet.requantise(sums, read_scales(k, scale, channels))


@kernel
def residual(
    k: Builder,
    dtype: DType,
    size: int,
    low: float | None = None,
    high: float | None = None,
    scale: tuple[float, float] = (1, 1),
    zero_in: tuple[int, int] = (0, 0),
    zero_out: int = 0,
) -> None:
    """Computes `a + b`, clipped. In int8, `scale` gives the output steps in one step of `a`, and of `b`."""
    require_activations(k, dtype, *zero_in)
    k.require(dtype == int8 or scale == (1, 1), "only int8 has a `scale`")
    sources = k.input("a", dtype, size), k.input("b", dtype, size)
    outlet = Outlet(k, dtype, size, zero_out, low, high)
    multipliers, shift = fixed_point(k, scale)
    k.axis("size", size)
    for start, count in strips(k, size, k.lanes(dtype)):
        a, b = (activations(port, start, count, zero) for port, zero in zip(sources, zero_in, strict=True))
        total = a + b if dtype.is_float else mul([k.full(int32, count, int(m)) for m in multipliers], [a, b])
        outlet.put(start, outlet.narrowed(total, shift))
