"""A layer's long sums are cut into slices, where a whole one would leave a tile little room for filters."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.layers import Conv, Layer, Network, Pool, Slices, Sum, Tensor
from tilesim.frontends.onnx.lowering import integers
from tilesim.frontends.onnx.splits import Split, Splitter
from tilesim.kernel.library.common import pad_to, round_up
from tilesim.machine.dtypes import float32, int32
from tilesim.machine.model import Machine

_EXTRA_TILES = 2  # that add the slices' sums, and pool them


def slice_long_sums(network: Network, machine: Machine) -> None:
    layers, network.layers = network.layers, []
    for layer in layers:
        sliced = (
            _best(layer, machine, network.grain) if isinstance(layer, Conv) and layer.groups == 1 else None
        )
        network.layers += _finished(layer, sliced, network) if sliced else [layer]


def _best(layer: Conv, machine: Machine, grain: int) -> Conv | None:
    """The result is None if the layer takes no more tiles whole."""
    whole = Splitter(layer, machine, grain)
    area = whole.fitting[0].area if whole.fitting else inf
    if area <= whole.fan:
        return None
    options: list[Split] = []
    for sliced in _slicings(layer, whole.fan, grain):
        options += Splitter(sliced, machine, grain).fitting[:1]
    best = min(options, key=lambda split: (split.area, split.tiles), default=None)
    if best is None or best.area + _EXTRA_TILES >= area:
        return None
    assert isinstance(best.layer, Conv)
    return best.layer


def _slicings(layer: Conv, most: int, grain: int) -> Iterator[Conv]:
    """A sum is cut by channels, or by the window's rows. Slices overlap where they can't be equal otherwise."""
    source, result, (rows, cols) = layer.inputs[0], layer.output, layer.window
    padded = layer.padding[0] or layer.span(0, result.rows) > layer.image[0]
    for parts in range(2, most + 1):
        cuts = []
        if step := _step(source.channels // grain, parts) * grain:
            cuts.append((Slices(source.channels - (parts - 1) * step, step), layer.window))
        if not padded and (step := _step(rows, parts)):
            cuts.append((Slices(source.channels, 0, step), (rows - (parts - 1) * step, cols)))
        for width in sorted({round_up(layer.width, grain * n) for n in range(1, most + 1)}):
            shape = result.rows * layer.pool, result.cols * layer.pool, parts * width
            sums = Tensor(result.name, *shape, int32 if source.quantisation else float32)
            plain = replace(layer, output=sums, groups=parts, pool=1, low=-inf, high=inf)
            yield from (replace(plain, slices=slices, window=window) for slices, window in cuts)


def _step(length: int, parts: int) -> int:
    """The step is 0 if the slices would overlap by much."""
    step = length // parts
    return step if 2 * (length % parts) <= step else 0


def _sliced_weights(layer: Conv, slices: Slices, width: int) -> NDArray[Any]:
    """Where slices overlap, the first takes the weights and the second has zeros."""
    left, parts = pad_to(layer.weights, width), []
    for n in range(layer.groups):
        piece = left[:, n * slices.channel_step :, n * slices.row_step :][
            :, : slices.channels, : layer.window[0]
        ]
        parts.append(piece.copy())
        piece[...] = 0
    return np.concatenate(parts)


def _finished(whole: Layer, sliced: Conv, network: Network) -> list[Layer]:
    """`sliced` gets its own weights, and further layers make the whole one's output from its sums."""
    assert sliced.slices
    parts, sums, numbers = sliced.groups, sliced.output, integers(sliced)
    width, image = sums.channels // parts, (sums.rows, sums.cols)
    sums.name = network.named(f"{whole.name}_sums")
    sliced.weights = _sliced_weights(sliced, sliced.slices, width)
    sliced.bias = pad_to(sliced.bias, sums.channels)
    if numbers and (source := sliced.inputs[0].quantisation):
        sliced.grid = np.tile(pad_to(numbers.scales / source.scale, width), parts)
    total = Sum(
        name=network.named(f"{whole.name}_sum"),
        steps=[f"the sum of {parts} slices"],
        inputs=[sums],
        output=whole.output,
        image=image,
        low=whole.low,
        high=whole.high,
        parts=parts,
        scales=pad_to(numbers.scales, width) if numbers else None,
    )
    if whole.pool == 1:
        return [sliced, total]
    total.output = replace(
        whole.output, name=network.named(f"{total.name}_out"), rows=image[0], cols=image[1]
    )
    side = whole.pool, whole.pool
    pool = Pool(
        name=network.named(f"{whole.name}_pool"),
        steps=["MaxPool"],
        inputs=[total.output],
        output=whole.output,
        image=image,
        window=side,
        stride=side,
        kind="max",
    )
    return [sliced, total, pool]
