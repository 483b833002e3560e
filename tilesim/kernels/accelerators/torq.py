"""Kernels for a Torq slice. Each is one nest of loops, from which all of its address streams are derived."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
from tilesim.kernels.common import pad_to, power_of_two, read_or_zeros, require_positive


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
    """The weighted sum of two int8 vectors, `distance` elements apart in `in`, rescaled to int16.

    Without `hoist`, the weights and the bias are loaded where they are used, in the inner loops.
    """
    distance = size if distance is None else distance
    lanes, results = k.slice.alu.products["int8_int16"].lanes, k.slice.alu.products["int8_int16"].results
    k.require(size > 0 and size % lanes == 0, f"`size` must be a multiple of {lanes}")
    k.require(distance >= 0, "`distance` can't be negative")
    blocks, rows = size // lanes, lanes // results
    source = k.tensor(k.input("in", int8, distance + size), (2, blocks, lanes), (distance, lanes, 1))
    target = k.tensor(k.output("out", int16, size), (blocks, rows, results))
    w, pair = (
        _table(k, "weights", int16, np.array(weights)),
        _table(k, "bias", int32, np.array([bias, scale])),
    )
    if hoist:
        w, pair = w.load("wram"), pair.load("bram")
    for block in k.loop(blocks):
        for i in k.loop(2):
            sums = scalar_product_accumulate(
                source[i, block].load("iram"), w[i] if hoist else w[i].load("wram")
            )
        for row in k.loop(rows):
            part, held = sums.reshape(rows, results)[row], pair if hoist else pair.load("bram")
            result = rescale_clamp(part, held, int16, shift=shift, zero_point=zero_point, low=low, high=high)
            target[block, row].store(result)


@kernel
def multiply(
    k: Builder, size: int, dtype_out: DType = int16, scale: int = 1, shift: int = 0, zero_point: int = 0
) -> None:
    """`a * b` of int8 vectors, rescaled."""
    require_positive(k, size=size)
    lanes = _divisor(size, k.slice.alu.weight_bytes)
    results = _divisor(lanes, k.slice.alu.products["int8_int8"].results)
    a, b = (k.tensor(k.input(name, int8, size), (size // lanes, lanes)) for name in "ab")
    target = k.tensor(k.output("out", dtype_out, size), (size // lanes, lanes // results, results))
    pair = _table(k, "bias", int32, np.array([0, scale])).load("bram")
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
    batch: int = 1,
    dtype: DType = int8,
    dtype_out: DType | None = None,
    scale: int = 1,
    shift: int = 0,
    zero_point: int = 0,
    low: float | None = None,
    high: float | None = None,
) -> None:
    """`x @ weights + bias` for each of `batch` rows x, rescaled and clamped; `weights` are [input, output].

    The ALU's lanes run along the outputs, so a row of `weights` is its data and an element of x its weight.
    """
    require_positive(k, inputs=inputs, outputs=outputs, batch=batch)
    hardware, dtype_out = k.slice, dtype_out or dtype
    k.require(f"{dtype}_{dtype}" in hardware.alu.products, f"the ALU cannot multiply {dtype} by {dtype}")
    k.require(scale == 1 or not dtype.is_float, "floats take no `scale`")
    products = hardware.alu.products[f"{dtype}_{dtype}"]
    lanes, chunk = _divisor(outputs, products.lanes), _divisor(inputs, hardware.wram.bus // dtype.bytes)
    results = _divisor(lanes, products.results if dtype.is_float else hardware.activation.bias_pairs)
    chunks, groups, rows = inputs // chunk, outputs // lanes, lanes // results
    source = k.tensor(k.input("in", dtype, batch * inputs), (batch, chunks, chunk))
    target = k.tensor(k.output("out", dtype_out, batch * outputs), (batch, groups, rows, results))
    matrix = _table(k, "weights", dtype, weights.read(dtype, (inputs, outputs))).reshape(
        chunks, chunk, groups, lanes
    )
    offsets = _biases(k, bias, (groups, rows, results), None if dtype.is_float else scale)
    limits: dict[str, Any] = {"shift": shift, "zero_point": zero_point, "low": low, "high": high}
    for item in k.loop(batch):
        for group in k.loop(groups):
            for c in k.loop(chunks):
                x = source[item, c].load("wram")
                for i in k.loop(chunk):
                    sums = scalar_product_accumulate(matrix[c, i, group].load("iram"), x[i])
            for row, part in _rows(k, sums, results):
                result = rescale_clamp(part, offsets[group, row].load("bram"), dtype_out, **limits)
                target[item, group, row].store(result)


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
    """An int8 convolution with no padding. `in` is [channel, row, col], `out` is [filter, row, col], and
    `weights` are [filter, channel, row, col]. A step multiplies part of a row by one tap of several filters.
    """
    (height, width), (down, across) = patch, window
    require_positive(k, channels=channels, filters=filters, window=min(window))
    k.require(down <= height and across <= width, "the `window` is larger than the `patch`")
    rows, columns = height - down + 1, width - across + 1
    products = k.slice.alu.products["int8_int8"]
    shapes = [(_divisor(columns, wide), _divisor(filters, tall)) for wide, tall in products.outer]
    lanes, together = max(shapes, key=lambda shape: shape[0] * shape[1])
    results, strips, groups = _divisor(lanes, products.results), columns // lanes, filters // together
    source = k.tensor(  # the windows overlap: a row and a tap's row have the same stride
        k.input("in", int8, channels * height * width),
        (rows, strips, channels, down, across, lanes),
        (width, lanes, height * width, width, 1, 1),
    )
    target = k.tensor(
        k.output("out", dtype_out, filters * rows * columns),
        (groups, together, rows, strips, lanes // results, results),
    )
    values = weights.read(int8, (filters, channels, down, across)).reshape(
        groups, together, channels, down, across
    )
    taps = _table(k, "weights", int8, np.moveaxis(values, 1, -1))
    pairs = _biases(k, bias, (groups, together), scale)
    limits: dict[str, Any] = {"shift": shift, "zero_point": zero_point, "low": low, "high": high}
    for group in k.loop(groups):
        for row in k.loop(rows):
            for strip in k.loop(strips):
                for c in k.loop(channels):
                    for y in k.loop(down):
                        for x in k.loop(across):
                            data = source[row, strip, c, y, x].load("iram")
                            sums = outer_product_accumulate(data, taps[group, c, y, x].load("wram"))
                for f in k.loop(together):
                    pair = pairs[group, f].load("bram")
                    for piece, part in _rows(k, sums[f], results):
                        target[group, f, row, strip, piece].store(
                            rescale_clamp(part, pair, dtype_out, **limits)
                        )


def _divisor(number: int, most: int) -> int:
    return max(divisor for divisor in range(1, max(1, most) + 1) if number % divisor == 0)


def _rows(k: Builder, sums: Tensor, results: int) -> Iterator[tuple[Index, Tensor]]:
    """A loop over the sums, as many at a time as the activation unit takes."""
    shaped = sums.reshape(sums.shape[0] // results, results)
    for row in k.loop(shaped.shape[0]):
        yield row, shaped[row]


def _table(k: Builder, name: str, dtype: DType, values: NDArray[Any]) -> Tensor:
    return k.tensor(k.constant(name, dtype, values), values.shape)


def _biases(k: Builder, bias: Array | None, shape: tuple[int, ...], scale: int | None) -> Tensor:
    """Integer biases are each paired with `scale`; floats have none."""
    dtype = float32 if scale is None else int32
    values = read_or_zeros(bias, dtype, int(np.prod(shape))).reshape(shape)
    if scale is not None:
        return _table(k, "bias", dtype, np.stack([values, np.full(shape, scale)], axis=-1))
    rows = pad_to(
        values, *[1] * (len(shape) - 1), power_of_two(shape[-1])
    )  # so that none straddles two banks
    return k.tensor(
        k.constant("bias", dtype, rows), shape, [stride // rows.itemsize for stride in rows.strides]
    )
