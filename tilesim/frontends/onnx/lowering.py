"""Each layer gets the element types that its kernel takes, and each skip connection gets a buffer."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.layers import (
    Conv,
    Convert,
    Layer,
    Mean,
    Move,
    Network,
    Pool,
    Skip,
    Softmax,
    Tensor,
    Weighted,
)
from tilesim.frontends.onnx.views import converted
from tilesim.machine.dtypes import DType, bfloat16, float32, int8, int16

_LARGEST_WEIGHT = 2**14
_LARGEST_BIAS = 2**30


class Integers(NamedTuple):
    """A quantised layer has these numbers. `scales` are the real value of a sum of 1, for each channel."""

    weights: NDArray[Any]
    bias: NDArray[Any]
    scales: NDArray[Any]

    @property
    def dtype(self) -> DType:
        """Weights with a zero point of their own need a ninth bit."""
        return int8 if self.weights.min() >= -128 and self.weights.max() <= 127 else int16


def integers(layer: Weighted) -> Integers | None:
    """The result is None for a layer that must run in floats."""
    quantisation, grid = layer.inputs[0].quantisation, layer.grid
    if quantisation is None or (grid is None and isinstance(layer, Conv)):
        return None
    if grid is None:  # the finest that can't overflow
        reach = np.abs(layer.weights).sum((1, 2)) / _LARGEST_WEIGHT
        grid = np.maximum(reach, np.abs(layer.bias) / quantisation.scale / (_LARGEST_BIAS // 2))
    # A channel with no weights still has its bias to give.
    grid = np.where(grid > 0, grid, np.abs(layer.bias) / quantisation.scale / _LARGEST_WEIGHT)
    divisor = np.where(grid > 0, grid, 1)
    weights, bias = np.rint(layer.weights.T / divisor).T, np.rint(layer.bias / divisor / quantisation.scale)
    if np.abs(weights).max() > _LARGEST_WEIGHT or np.abs(bias).max() > _LARGEST_BIAS:
        return None
    return Integers(weights, bias, grid * quantisation.scale)


def _is_integer(layer: Layer) -> bool:
    if isinstance(layer, Softmax) or not all(tensor.quantisation for tensor in (*layer.inputs, layer.output)):
        return False
    return not isinstance(layer, Weighted) or integers(layer) is not None


def assign_types(network: Network) -> None:
    """A layer runs in int8 if all that it touches is quantised, and else in bfloat16 between conversions."""
    _narrow_inputs(network)
    layers, network.layers = network.layers, []
    for layer in layers:
        if isinstance(layer, Convert | Move) or _is_integer(layer):
            network.layers.append(layer)
            continue
        # Logits are large and only their differences count, so those that have more bits keep them.
        dtype = float32 if isinstance(layer, Softmax) and layer.inputs[0].dtype != bfloat16 else bfloat16
        layer.inputs = [converted(network, tensor, dtype) for tensor in layer.inputs]
        network.layers.append(layer)
        if (result := layer.output).quantisation:
            layer.output = replace(
                result, name=network.named(f"{layer.name}_real"), dtype=dtype, quantisation=None
            )
            name, image = network.named("convert", numbered=True), (result.rows, result.cols)
            network.layers.append(
                Convert(name=name, steps=[], inputs=[layer.output], output=result, image=image)
            )


def _narrow_inputs(network: Network) -> None:
    """An input that needs no reordering arrives as bfloat16, which saves a tile."""
    for port in network.inputs:
        readers = [layer for layer in network.layers if port.tensor in layer.inputs]
        leaves = any(output.tensor is port.tensor for output in network.outputs)
        if (
            port.tensor.dtype == float32
            and not leaves
            and not any(isinstance(r, Convert | Move) for r in readers)
        ):
            port.tensor.dtype = bfloat16


def stand_rows_upright(network: Network) -> None:
    """A row of pixels lies in memory as a column does, and only a column can be taken in bands."""
    for layer in network.layers:
        output, flat = layer.output, (layer.image[0], layer.window[0], layer.output.rows) == (1, 1, 1)
        if flat and not layer.padding[0] and not isinstance(layer, Move | Mean):
            layer.image, layer.window, layer.padding = (
                layer.image[::-1],
                layer.window[::-1],
                layer.padding[::-1],
            )
            layer.stride, output.rows, output.cols = (layer.stride[1], layer.stride[1]), output.cols, 1
            if isinstance(layer, Weighted):
                layer.weights = layer.weights.swapaxes(-1, -2)
            if isinstance(layer, Pool) and layer.inside:
                _, left, _, right = layer.inside
                layer.inside = left, 0, right, 1


def stages(network: Network) -> dict[Tensor, int]:
    """A tensor's stage is the most layers on any path to it from an input."""
    found = {port.tensor: 0 for port in network.inputs}
    for layer in network.layers:
        found[layer.output] = 1 + max(found[tensor] for tensor in layer.inputs)
    return found


def add_skip_buffers(network: Network) -> None:
    """A frame that goes round some layers waits in a buffer of its own, so that the next can follow it."""
    stage, layers = stages(network), list[Layer]()
    for layer in network.layers:
        for n, tensor in enumerate(layer.inputs):
            if stage[layer.output] - stage[tensor] > 2:
                layer.inputs[n] = skip = replace(tensor, name=network.named(f"{layer.name}_skip"))
                image = tensor.rows, tensor.cols
                layers.append(Skip(name=skip.name, steps=[], inputs=[tensor], output=skip, image=image))
        layers.append(layer)
    network.layers = layers
