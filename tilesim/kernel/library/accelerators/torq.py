"""A kernel for a Torq slice is one nest of loops, from which all of its address streams are derived."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import prod
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tilesim.dsl import (
    Array,
    Builder,
    DType,
    Index,
    Tensor,
    elementwise_product_accumulate,
    float32,
    int8,
    int16,
    int32,
    kernel,
    outer_product_accumulate,
    rescale_clamp,
    scalar_product_accumulate,
)
from tilesim.kernel.library.common import pad_to, power_of_two, read_or_zeros, require_positive


@kernel
def add(
    k: Builder,
    size: int,
    distance: int | None = None,
    weights: tuple[int, int] = (1, 1),
    bias: int = 0,
    scale: int = 1,
    shift: int = 0,
    zero_point: int = 0,
    low: int | None = None,
    high: int | None = None,
    hoist: bool = True,
) -> None:
    """Gives the weighted sum of two int8 vectors, `distance` elements apart in `in`, rescaled to int16.

    Without `hoist`, the weights and the bias are loaded where they are used, in the inner loops.
    """
    distance, products = size if distance is None else distance, _products(k, int8, int16)
    lanes, results = products.lanes, _divisor(products.lanes, products.results)
    k.require(size > 0 and size % lanes == 0, f"`size` must be a multiple of {lanes}")
    k.require(distance >= 0, "`distance` can't be negative")
    blocks = size // lanes
    source = k.tensor(k.input("in", int8, distance + size), (2, blocks, lanes), (distance, lanes, 1))
    target = k.tensor(k.output("out", int16, size), (blocks, lanes // results, results))
    factors, pair = _table(k, "weights", int16, weights), _table(k, "bias", int32, [bias, scale])
    rescale = partial(rescale_clamp, dtype=int16, shift=shift, zero_point=zero_point, low=low, high=high)
    if hoist:
        factors, pair = factors.load("wram"), pair.load("bram")
    for block in k.loop(blocks):
        for i in k.loop(2):
            factor = factors[i] if hoist else factors[i].load("wram")
            data = source[i, block].load("iram")
            sums = scalar_product_accumulate(data, factor)
        for row, part in _rows(k, sums, results):
            result = rescale(part, pair if hoist else pair.load("bram"))
            target[block, row].store(result)


@kernel
def multiply(
    k: Builder, size: int, dtype_out: DType = int16, scale: int = 1, shift: int = 0, zero_point: int = 0
) -> None:
    """Computes `a * b` of int8 vectors, rescaled."""
    require_positive(k, size=size)
    products = _products(k, int8, int8)
    lanes, results = _widths(k, products, size, min(products.lanes, k.slice.alu.weight_bytes))
    a, b = (k.tensor(k.input(name, int8, size), (size // lanes, lanes)) for name in "ab")
    target = k.tensor(k.output("out", dtype_out, size), (size // lanes, lanes // results, results))
    pair = _table(k, "bias", int32, [0, scale]).load("bram")
    for block in k.loop(size // lanes):
        sums = elementwise_product_accumulate(a[block].load("iram"), b[block].load("wram"))
        for row, part in _rows(k, sums, results):
            target[block, row].store(rescale_clamp(part, pair, dtype_out, shift=shift, zero_point=zero_point))


@kernel
def dense(
    k: Builder,
    inputs: int,
    outputs: int,
    weights: Array,
    bias: Array | None = None,
    transposed: bool = False,
    batch: int = 1,
    dtype: DType = int8,
    dtype_out: DType | None = None,
    scale: int = 1,
    shift: int = 0,
    zero_point: int = 0,
    low: float | None = None,
    high: float | None = None,
) -> None:
    """Computes `weights @ x + bias` for each of `batch` rows x, rescaled and clamped.

    `weights` are [output, input], or [input, output] if `transposed`. The ALU's lanes run along the outputs,
    so a column of `weights` is its data, and an element of x its weight.
    """
    require_positive(k, inputs=inputs, outputs=outputs, batch=batch)
    k.require(scale == 1 or not dtype.is_float, "floats take no `scale`")
    products, dtype_out = _products(k, dtype, dtype), dtype_out or dtype
    most = products.results if dtype.is_float else min(products.results, k.slice.activation.bias_pairs)
    # A row of sums has `pitch` lanes, of which the first `results` are outputs and the rest are padding.
    results = _divisor(outputs, most)
    pitch = next((n for n in range(results, products.lanes) if _can_step(k, products, n)), results)
    rows = _divisor(
        outputs // results, min(products.lanes // pitch, k.slice.ndl.strided.get("ACPR", outputs))
    )
    chunk = _divisor(inputs, min(k.slice.wram.bus, k.slice.wram.size) // dtype.bytes)
    chunks, groups = inputs // chunk, outputs // (rows * results)
    source = k.tensor(k.input("in", dtype, batch * inputs), (batch, chunks, chunk))
    target = k.tensor(k.output("out", dtype_out, batch * outputs), (batch, groups, rows, results))
    values = (
        weights.read(dtype, (inputs, outputs)) if transposed else weights.read(dtype, (outputs, inputs)).T
    )
    padded = pad_to(values.reshape(inputs, groups, rows, results), 1, 1, 1, pitch if rows > 1 else 1)
    matrix = _table(k, "weights", dtype, padded.reshape(chunks, chunk, groups, -1))
    offsets = _biases(k, bias, (groups, rows, results), None if dtype.is_float else scale)
    rescale = partial(rescale_clamp, dtype=dtype_out, shift=shift, zero_point=zero_point, low=low, high=high)
    for item in k.loop(batch):
        for group in k.loop(groups):
            for c in k.loop(chunks):
                x = source[item, c].load("wram")
                for i in k.loop(chunk):
                    sums = scalar_product_accumulate(matrix[c, i, group].load("iram"), x[i])
            for row, part in _rows(k, sums, padded.shape[-1]):
                target[item, group, row].store(rescale(part[:results], offsets[group, row].load("bram")))


@kernel
def conv2d(
    k: Builder,
    patch: tuple[int, int],
    channels: int,
    filters: int,
    window: tuple[int, int],
    weights: Array,
    bias: Array | None = None,
    dtype_out: DType = int8,
    scale: int = 1,
    shift: int = 0,
    zero_point: int = 0,
    low: int | None = None,
    high: int | None = None,
) -> None:
    """Convolves `in` [channel, row, col] into `out` [filter, row, col], in int8 and with no padding.

    `weights` are [filter, channel, row, col]. A step multiplies a strip of a row by one tap of several filters,
    and one load of the strip serves a run of taps, each an element further along.
    """
    (height, width), (down, across) = patch, window
    require_positive(k, channels=channels, filters=filters, window=window)
    k.require(down <= height and across <= width, "the `window` is larger than the `patch`")
    rows, columns = height - down + 1, width - across + 1
    together, lanes, results = _outer_widths(k, filters, columns)
    groups, strips = filters // together, columns // lanes
    run = _divisor(across, min(k.slice.wram.size // together, k.slice.ndl.strided.get("CEDR", across)))
    source = k.tensor(  # the windows overlap: a row and a tap's row have the same stride
        k.input("in", int8, channels * height * width),
        (rows, strips, channels, down, across // run, lanes + run - 1),
        (width, lanes, height * width, width, run, 1),
    )
    maps = k.output("out", dtype_out, filters * rows * columns)
    target = k.tensor(maps, (groups, together, rows, strips, lanes // results, results))
    values = weights.read(int8, (filters, channels, down, across))
    values = values.reshape(groups, together, channels, down, across // run, run)
    taps = _table(k, "weights", int8, np.moveaxis(values, 1, -1))
    pairs = _biases(k, bias, (groups, together), scale)
    rescale = partial(rescale_clamp, dtype=dtype_out, shift=shift, zero_point=zero_point, low=low, high=high)
    for group, row, strip in _nest(k, groups, rows, strips):
        for c, y, x in _nest(k, channels, down, across // run):
            data = source[row, strip, c, y, x].load("iram").windows(lanes)
            held = taps[group, c, y, x].load("wram")
            for tap in k.loop(run):
                sums = outer_product_accumulate(data[tap], held[tap])
        for f in k.loop(together):
            pair = pairs[group, f].load("bram")
            for piece, part in _rows(k, sums[f], results):
                target[group, f, row, strip, piece].store(rescale(part, pair))


def _products(k: Builder, data: DType, weights: DType) -> Any:
    known = k.slice.alu.products
    k.require(f"{data}_{weights}" in known, f"the ALU cannot multiply {data} by {weights}")
    return known[f"{data}_{weights}"]


def _divisor(number: int, most: int) -> int:
    return max(divisor for divisor in range(1, max(1, most) + 1) if number % divisor == 0)


def _can_step(k: Builder, products: Any, sums: int) -> bool:
    """The activation unit's address can advance by so many sums, or it can't."""
    partials = sums * max(1, k.slice.activation.partials // products.results)
    return k.slice.ndl.can_stride("ACPR", partials * int32.bytes)


def _widths(k: Builder, products: Any, count: int, widest: int, rows: int = 1) -> tuple[int, int]:
    """These are the most lanes that divide `count`, and the results a step, if one loop drains `rows` of them."""
    longest = k.slice.ndl.strided.get("ACPR", rows * widest)
    widths = [
        (lanes, results)
        for lanes, results in product(range(1, widest + 1), range(1, products.results + 1))
        if count % lanes == 0 and lanes % results == 0 and rows * lanes // results <= longest
        if results == lanes or _can_step(k, products, results)
    ]
    return max(widths, default=(1, 1))


def _outer_widths(k: Builder, filters: int, columns: int) -> tuple[int, int, int]:
    """Finds the filters, lanes and results of the outer product that does most in a step."""
    products = _products(k, int8, int8)
    k.require(bool(products.outer), "the ALU has no outer product of int8")
    heights = [(_divisor(filters, tall), wide) for wide, tall in products.outer]
    shapes = [(tall, *_widths(k, products, columns, wide, tall)) for tall, wide in heights]
    return max(shapes, key=lambda shape: shape[0] * shape[1])


def _nest(k: Builder, *counts: int) -> Iterator[tuple[Index, ...]]:
    """Nests the loops, with the first outermost."""
    for index in k.loop(counts[0]):
        for rest in _nest(k, *counts[1:]) if counts[1:] else [()]:
            yield index, *rest


def _rows(k: Builder, sums: Tensor, results: int) -> Iterator[tuple[Index, Tensor]]:
    """Loops over the sums, as many at a time as the activation unit takes."""
    shaped = sums.reshape(sums.shape[0] // results, results)
    for row in k.loop(shaped.shape[0]):
        yield row, shaped[row]


def _table(k: Builder, name: str, dtype: DType, values: ArrayLike) -> Tensor:
    return k.tensor(k.constant(name, dtype, values), np.shape(values))


def _biases(k: Builder, bias: Array | None, shape: tuple[int, ...], scale: int | None) -> Tensor:
    """Integer biases are each paired with `scale`; floats have none."""
    dtype = float32 if scale is None else int32
    values = read_or_zeros(bias, dtype, prod(shape)).reshape(shape)
    if scale is not None:
        return _table(k, "bias", dtype, np.stack([values, np.full(shape, scale)], axis=-1))
    # Rows of a power of two never start within one LRAM bank and end in the next.
    padded = pad_to(values, *shape[:-1], power_of_two(shape[-1]))
    return _table(k, "bias", dtype, padded)[:, :, : shape[-1]]
