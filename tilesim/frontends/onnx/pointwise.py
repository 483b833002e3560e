"""These operators work on single elements. Most end up fused into the layer before them."""

from dataclasses import replace
from math import inf
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.layers import Add, Depthwise, Quantisation, Softmax, Weighted
from tilesim.frontends.onnx.nodes import FLOATS, Node, integer_type
from tilesim.frontends.onnx.views import Builder, Unsupported, View, converted
from tilesim.machine.dtypes import DTYPES, DType, float32, int8, uint8


def _identity(builder: Builder, view: View) -> View:
    """This adds a layer that changes nothing, for a step that has none to be fused into. `view` is settled."""
    ones, zeros = np.ones((view.tensor.channels, 1, 1)), np.zeros(view.tensor.channels)
    return builder.add_pointwise(Depthwise, "scale", [view], steps=[], weights=ones, bias=zeros)


def clip(builder: Builder, node: Node) -> View:
    view = node.view()
    bounds = (0, inf) if node.kind == "Relu" else (node.setting("min", 1, -inf), node.setting("max", 2, inf))
    low, high = (float(np.asarray(bound).item()) for bound in bounds)
    if np.isnan([low, high]).any() or low == inf or high == -inf:
        raise ValueError(f"it clips to {low}..{high}")
    # Once an output is quantised, only 0 is sure to be one of its values.
    exact = not view.quantisation or {low, high} <= {-inf, 0, inf}
    if not (view.producer and exact) or isinstance(view.producer, Softmax):
        view = _identity(builder, builder.settled(view))
    layer = view.producer
    assert layer
    layer.low, layer.high = (min(max(bound, low), high) for bound in (layer.low, layer.high))
    layer.steps.append(node.kind)
    return view


def _by_channel(view: View, values: NDArray[Any]) -> NDArray[Any] | None:
    """The table has one of `values` for each stored channel. It is None if they vary with more than that."""
    channel, table = view.places % view.tensor.channels, np.zeros(view.tensor.channels)
    table[channel] = values
    return table if (table[channel] == values).all() else None


def _affine(builder: Builder, view: View, gain: Any, offset: Any, step: str) -> View:
    """This computes `view * gain + offset`."""
    if not (np.isfinite(gain).all() and np.isfinite(offset).all()):
        raise ValueError("its constants give NaN or infinity")
    places, gain, offset = np.broadcast_arrays(view.places, gain, offset)
    if places.size != view.places.size:
        raise Unsupported("its constant is larger than its data")
    view = builder.settled(view.at(places))
    if _by_channel(view, gain) is None or _by_channel(view, offset) is None:
        view = builder.laid_out(view, np.arange(places.size).reshape(1, 1, -1))
    gains, offsets = _by_channel(view, gain), _by_channel(view, offset)
    assert gains is not None and offsets is not None
    layer = view.producer
    linear = isinstance(layer, Weighted) and (layer.low, layer.high) == (-inf, inf) and not view.quantisation
    if not (layer and linear and (layer.pool == 1 or gains.min() >= 0)):
        view = _identity(builder, view)
        layer = view.producer
    assert isinstance(layer, Weighted)
    layer.weights = (layer.weights.T * gains).T
    layer.bias = layer.bias * gains + offsets
    layer.grid = None if layer.grid is None else layer.grid * np.abs(gains)
    layer.steps.append(step)
    return view


def batch_normalization(builder: Builder, node: Node) -> View:
    view = node.view()
    # Without `spatial`, each element has parameters of its own, and not each channel.
    shape = (-1, *[1] * (len(view.shape) - 2)) if node.get("spatial", 1) else view.shape[1:]
    scale, bias, mean, variance = (node.reals(n).reshape(shape) for n in range(1, 5))
    gain = scale / np.sqrt(variance + node.get("epsilon", 1e-5))
    return _affine(builder, view, gain, bias - mean * gain, node.kind)


def with_bias(builder: Builder, view: View, bias: NDArray[Any]) -> View:
    return _affine(builder, view, 1.0, bias, "bias")


def arithmetic(builder: Builder, node: Node) -> View:
    """This imports Add, Sub, Mul and Div."""
    dynamic = [isinstance(operand, View) for operand in node.operands]
    if all(dynamic) and node.kind == "Add":
        return _add(builder, node.view(0), node.view(1))
    if all(dynamic) or (node.kind == "Div" and not dynamic[0]):
        raise Unsupported("its second input must be a constant")
    view, constant = node.view(dynamic.index(True)), node.reals(dynamic.index(False))
    sign = 1.0 if dynamic[0] else -1.0
    gain, offset = {
        "Add": (1.0, constant),
        "Sub": (sign, -sign * constant),
        "Mul": (constant, 0.0),
        "Div": (1 / constant, 0.0),
    }[node.kind]
    return _affine(builder, view, gain, offset, node.kind)


def _add(builder: Builder, *views: View) -> View:
    shape = np.broadcast_shapes(*(view.shape for view in views))
    if any(view.places.size != np.prod(shape) for view in views):
        raise Unsupported(f"it broadcasts {list(views[0].shape)} with {list(views[1].shape)}")
    a, b = sorted((view.at(view.places.reshape(shape)) for view in views), key=builder.is_raw)
    a = builder.settled(a)
    return builder.add_pointwise(Add, "add", [a, builder.laid_out(b, builder.order_of(a))], steps=["Add"])


def _quantisation(node: Node, dtype: DType) -> Quantisation:
    """uint8 becomes int8, by moving the zero point."""
    scale = node.reals(1)
    if scale.size > 1:
        raise Unsupported("its data has a scale for each channel; only weights may")
    if scale.item() <= 0:
        raise ValueError(f"its scale is {scale.item()}")
    zero = int(node.reals(2).item()) if node.has(2) else 0
    return Quantisation(scale.item(), zero - 128 * (dtype == uint8))


def quantise(builder: Builder, node: Node) -> View:
    view, dtype = node.view(), DTYPES.get(integer_type(node).name)
    if dtype is None or dtype not in (int8, uint8):
        raise Unsupported(f"it quantises to {integer_type(node)}; use int8 or uint8")
    wanted = _quantisation(node, dtype)
    if view.quantisation == wanted:
        return replace(view, integer=dtype)
    if view.quantisation:
        view = _identity(builder, builder.settled(view))
        assert view.producer
        view.producer.steps.append("requantise")
    if not view.producer:
        return replace(view, owed=wanted, integer=dtype)
    view.tensor.dtype, view.tensor.quantisation = int8, wanted
    return replace(view, integer=dtype)


def cast(builder: Builder, node: Node) -> View:
    """All floats are one to the importer, and an input's integers are quantised with a scale of 1."""
    view = node.view(integer=True)
    if node.get("to") not in FLOATS:
        raise Unsupported("it casts data to something other than a float")
    return _real(builder, view, Quantisation(1.0, -128 * (view.integer == uint8))) if view.integer else view


def dequantise(builder: Builder, node: Node) -> View:
    view = node.view(integer=True)
    if not view.integer:
        raise ValueError("its input is not an integer")
    return _real(builder, view, _quantisation(node, view.integer))


def _real(builder: Builder, view: View, stated: Quantisation) -> View:
    port = view.tensor
    if not view.owed and not port.centred:
        own = stated._replace(zero=stated.zero + 128 * (port.dtype == uint8))
        port.quantisation = port.quantisation or own
        if port.quantisation == own:
            return View(converted(builder.network, port, float32), view.places, owed=stated)
    elif view.quantisation == stated:
        return replace(view, integer=None)
    raise Unsupported("its scale or zero point is not the one that its input was quantised with")
