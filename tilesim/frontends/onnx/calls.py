"""Each layer runs as a library kernel, with these arguments."""

from math import inf, prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.layers import (
    Add,
    Conv,
    Convert,
    Depthwise,
    Layer,
    Mean,
    Pool,
    Softmax,
    Sum,
    Weighted,
)
from tilesim.frontends.onnx.lowering import integers
from tilesim.frontends.onnx.splits import Split
from tilesim.machine.dtypes import bfloat16

_NEVER = -(2.0**100)  # a score that softmax gives no weight, yet finite, so that a zero weight cancels it
_LARGEST = 2.0**127  # exporters write the largest float for "no limit"


class Call(NamedTuple):
    use: str
    arguments: dict[str, Any]
    arrays: dict[str, NDArray[Any]]  # for the whole layer, by output channel


def call_of(split: Split) -> Call:
    layer = split.layer
    match layer:
        case Conv():
            return _conv(layer, split)
        case Depthwise():
            return Call("depthwise", _sliding(split) | _finish(layer), _weights(layer))
        case Pool():
            return _pool(layer, split)
        case Mean():
            return Call("global_average", _pixels(split) | {"calls": split.calls} | _rescaling(layer), {})
        case Sum():
            return _sum(layer, split)
        case Add():
            return _add(layer, split)
        case Softmax():
            return _softmax(layer, split)
    assert isinstance(layer, Convert)
    return _convert(layer, split)


def _step(layer: Layer) -> float:
    """A step of 1 in the output has this real value."""
    return layer.output.quantisation.scale if layer.output.quantisation else 1.0


def _finish(layer: Layer) -> dict[str, Any]:
    """These arguments clip, and give the zero points. Those that would change nothing are left out."""
    bounds = {
        name: bound for name, bound in (("low", layer.low), ("high", layer.high)) if abs(bound) < _LARGEST
    }
    if layer.output.quantisation:
        bounds = {name: round(bound / _step(layer)) for name, bound in bounds.items()}
    sides = ("zero_in", layer.inputs[0].quantisation), ("zero_out", layer.output.quantisation)
    return bounds | {name: side.zero for name, side in sides if side and side.zero}


def _rescaling(layer: Layer) -> dict[str, Any]:
    """This is `_finish` for a layer that keeps its input's magnitude but not its scale."""
    source = layer.inputs[0].quantisation
    return _finish(layer) | ({"scale": source.scale / _step(layer)} if source else {})


def _pixels(split: Split) -> dict[str, Any]:
    return {"dtype": split.layer.output.dtype, "pixels": prod(split.patch), "channels": split.width}


def _sliding(split: Split) -> dict[str, Any]:
    layer, order = split.layer, -1 if split.lies_down else 1
    patch, window = list(split.patch[::order]), list(layer.window[::order])
    stride = {"stride": layer.stride[1]} if layer.stride[1] > 1 else {}
    return {
        "dtype": layer.inputs[0].dtype,
        "patch": patch,
        "channels": split.channels,
        "window": window,
    } | stride


def _sum(layer: Sum, split: Split) -> Call:
    scales = {} if layer.scales is None else {"scale": (layer.scales / _step(layer)).astype(np.float32)}
    return Call("sum_partials", _pixels(split) | {"parts": layer.parts} | _finish(layer), scales)


def _weights(layer: Weighted) -> dict[str, NDArray[Any]]:
    numbers = integers(layer)
    if numbers is None:
        arrays = {"weights": layer.weights.astype(np.float32), "bias": layer.bias.astype(np.float32)}
    else:
        arrays = {
            "weights": numbers.weights.astype(numbers.dtype.array),
            "bias": numbers.bias.astype(np.int32),
        }
        if layer.output.quantisation:
            arrays["scale"] = (numbers.scales / _step(layer)).astype(np.float32)
    return {name: array for name, array in arrays.items() if name != "bias" or array.any()}


def _conv(layer: Conv, split: Split) -> Call:
    arrays, dtype = _weights(layer), layer.inputs[0].dtype
    if split.lies_down:
        arrays["weights"] = arrays["weights"].swapaxes(-1, -2)
    arguments = _sliding(split) | {"filters": split.width} | ({"pool": layer.pool} if layer.pool > 1 else {})
    if layer.inputs[0].quantisation or layer.slices or layer.low not in (-inf, 0) or layer.high < _LARGEST:
        arguments |= {"dtype_weights": "int16"} if arrays["weights"].dtype == np.int16 else {}
        arguments |= _finish(layer) | ({"partial": True} if layer.slices else {})
        return Call("conv_layer", arguments, arrays)
    modes = ({"relu": True} if layer.low == 0 else {}) | {"rounding": "conv_even"}
    types = {"dtype": dtype} if dtype.is_float else {"dtype": bfloat16, "dtype_in": dtype}
    if split.patch != layer.window:
        return Call("conv2d", arguments | types | modes, arrays)
    arrays["weights"] = arrays["weights"].transpose(0, 2, 3, 1).reshape(layer.width, -1)
    return Call("dense", {**types, "inputs": split.size_in, "outputs": split.width, **modes}, arrays)


def _pool(layer: Pool, split: Split) -> Call:
    arguments = (
        {"kind": layer.kind} | _sliding(split) | (_finish if layer.kind == "max" else _rescaling)(layer)
    )
    if layer.inside:
        arguments |= {
            "inside": list(layer.inside),
            "calls": split.calls,
            "advance": split.band * layer.stride[0],
        }
    return Call("pool2d", arguments, {})


def _add(layer: Add, split: Split) -> Call:
    arguments = {"dtype": layer.output.dtype, "size": split.size_out} | _finish(layer)
    if sides := [tensor.quantisation for tensor in layer.inputs if tensor.quantisation]:
        arguments["scale"] = [side.scale / _step(layer) for side in sides]
        arguments["zero_in"] = [side.zero for side in sides]
    return Call("residual", arguments, {})


def _softmax(layer: Softmax, split: Split) -> Call:
    arguments = {
        "size": split.width,
        "batch": prod(split.patch),
        "dtype_in": layer.inputs[0].dtype,
        "dtype": layer.output.dtype,
        "rounding": "conv_even",
    } | ({"log": True} if layer.log else {})
    if layer.classes == split.width:
        return Call("softmax", arguments, {})
    padding = np.arange(split.width) >= layer.classes
    return Call("bias_softmax", arguments, {"bias": np.where(padding, _NEVER, 0).astype(np.float32)})


def _convert(layer: Convert, split: Split) -> Call:
    source, target = layer.inputs[0], layer.output
    arguments: dict[str, Any] = {"size": split.size_out, "dtype_in": source.dtype, "dtype": target.dtype}
    for side in source, target:
        if side.quantisation:
            arguments |= side.quantisation._asdict() | ({} if side.centred else {"centred": False})
    return Call("convert", arguments, {})
