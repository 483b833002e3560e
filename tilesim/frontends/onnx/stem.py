"""A first convolution on one channel can read the model's input as it comes.

Other layers take whole words of channels, in their own type. For a grey image that would double the
first layer's work, and add a chain of conversions before it.
"""

from math import inf

import numpy as np

from tilesim.frontends.onnx import reorder
from tilesim.frontends.onnx.layers import Conv, Convert, Layer, Move, Network, Port, Tensor
from tilesim.machine.dtypes import bfloat16


def read_grey_inputs_directly(network: Network, word: int) -> None:
    for port in network.inputs:
        chain = _chain(network, port.tensor)
        way, conv = chain[:-1], chain and chain[-1]
        if not (isinstance(conv, Conv) and _is_plain(conv) and _only_pads(port, way, conv)):
            continue
        source, (rows, cols) = port.tensor, conv.image
        dtype = bfloat16 if source.dtype.is_float else source.dtype
        if not any(width * dtype.bytes % word for width in (cols, conv.span(1, conv.output.cols))):
            port.tensor = Tensor(source.name, rows, cols, 1, dtype)
            conv.inputs, conv.weights = [port.tensor], conv.weights[:, :1]
            network.layers = [layer for layer in network.layers if layer not in way]


def _chain(network: Network, tensor: Tensor) -> list[Layer]:
    """Follows a tensor through conversions and moves to the first other layer. It is empty if the way forks."""
    readers = [layer for layer in network.layers if tensor in layer.inputs]
    if len(readers) != 1 or any(port.tensor is tensor for port in network.outputs):
        return []
    if not isinstance(readers[0], Convert | Move):
        return readers
    rest = _chain(network, readers[0].output)
    return rest and readers + rest


def _is_plain(conv: Conv) -> bool:
    """The library's `conv2d` can run it, and it reaches past no edge of the image."""
    inside = all(conv.span(axis, conv.positions[axis]) <= conv.image[axis] for axis in range(2))
    clips = conv.low not in (-inf, 0) or conv.high < inf
    return (
        conv.inputs[0].dtype == bfloat16 and conv.groups == 1 and inside and not (any(conv.padding) or clips)
    )


def _only_pads(port: Port, way: list[Layer], conv: Conv) -> bool:
    """The layers on the way keep each value, and do no more than add channels of zeros."""
    pixels = conv.image[0] * conv.image[1]
    padding = reorder.padded(np.arange(pixels).reshape(-1, 1), conv.inputs[0].channels)
    moves = [layer.pattern for layer in way if isinstance(layer, Move)]
    rounded = [layer.output.quantisation for layer in way if layer.output.quantisation]
    if port.tensor.dtype.is_float:
        exact = not rounded
    else:  # a Cast, whose integers may be moved into the range of int8 and back
        zero = -128 * (np.iinfo(port.tensor.dtype.array).min == 0)
        exact = port.tensor.quantisation == (1, 0) and all(each == (1, zero) for each in rounded)
    return exact and port.tensor.size == pixels and moves == [padding]
