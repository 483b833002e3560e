"""NumPy evaluates the layers that the importer drafts, so that an import is checked without compiling kernels."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from onnx import helper
from onnx.reference import ReferenceEvaluator

from tilesim.frontends.onnx.evaluation import finite
from tilesim.frontends.onnx.layered.formulas import activated
from tilesim.mapping.layers.network import HUGE

JUNK = 7.5  # fills the padding of rows, which nothing may read


def evaluate(imported, inputs):
    """`inputs` are in the model's order, and so are the results."""
    stored, inputs = {}, iter(inputs)

    def read(view):
        return stored[view.entry][view.loops.indices()]

    for entry in imported.entries:
        if entry.use == "input":
            y = np.reshape(next(inputs), entry.shape)
        else:
            y = activated(np.float64(_layer(entry, *map(read, entry.inputs))), entry.keys)
        assert y.shape == entry.shape, entry.name
        padding = [(0, 0)] * (y.ndim - 1) + [(0, y.shape[-1] % 2)]
        stored[entry] = np.pad(np.float64(y), padding, constant_values=JUNK).reshape(-1)
    return [*map(read, imported.outputs.values())]


def _layer(entry, *inputs):
    keys, x, bias = entry.keys, inputs[0] if inputs else None, entry.keys.get("bias", 0)
    match entry.use:
        case "constant":
            return keys["data"].reshape(entry.shape)
        case "gather":
            return keys["table"][x.astype(int)]
        case "host":
            return finite(_on_host(keys["model"], inputs)).reshape(entry.shape)
        case "matmul" if "weights" in keys:
            return x @ _weights(keys).T + bias
        case "matmul":
            return x @ (inputs[1].swapaxes(-1, -2) if keys.get("transposed") else inputs[1])
        case "conv":
            groups = keys.get("groups", 1)
            pairs = zip(np.split(_windows(x, keys), groups, 3), np.split(_weights(keys), groups), strict=True)
            return np.concatenate([np.tensordot(*pair, ([3, 4, 5], [1, 2, 3])) for pair in pairs], -1) + bias
        case "depthwise":
            return (_windows(x, keys) * keys["weights"]).sum((-2, -1)) + bias
        case "max_pool":
            return _windows(x, keys, -np.inf).max((-2, -1))
        case "average_pool":
            return _windows(x, keys).mean((-2, -1))
        case "activation":
            return x
        case "softmax":
            below = x - np.maximum(x.max(-1, keepdims=True), -HUGE / 2)
            below -= np.log(np.exp(below).sum(-1, keepdims=True).clip(1))
            return below if keys.get("log") else np.exp(below)
        case "layer_norm" | "rms_norm":
            x = x - x.mean(-1, keepdims=True) * (entry.use == "layer_norm")
            return x / np.sqrt((x**2).mean(-1, keepdims=True) + keys["epsilon"]) * keys.get("gain", 1) + bias
        case "rope":
            (a, b), (cos, sin) = (np.split(each, 2, -1) for each in inputs)
            return np.concatenate([a * cos - b * sin, b * cos + a * sin], -1)
        case "concat":
            return np.concatenate(inputs, keys["axis"])
        case "pad":
            return np.pad(
                x, np.transpose([keys["before"], keys["after"]]), constant_values=keys.get("value", 0)
            )
    return getattr(np, entry.use)(*inputs)


def _on_host(model, inputs):
    feeds = {}
    for port, values in zip(model.graph.input, inputs, strict=True):
        kind = port.type.tensor_type
        shape = [size.dim_value for size in kind.shape.dim]
        feeds[port.name] = values.astype(helper.tensor_dtype_to_np_dtype(kind.elem_type)).reshape(shape)
    return ReferenceEvaluator(model).run(None, feeds)[0]


def _weights(keys):
    weights = np.float64(keys["weights"])
    if "scales" not in keys:
        return weights
    scales = keys["scales"][..., np.newaxis]
    zeros = keys["zeros"][..., np.newaxis] if "zeros" in keys else 0
    return ((weights.reshape(*scales.shape[:2], -1) - zeros) * scales).reshape(weights.shape)


def _windows(x, keys, fill=0):
    """The result is [batch, row, col, channel, tap row, tap col]."""
    top, left, bottom, right = np.resize(keys.get("padding", 0), 4)
    window, stride, gap = (np.resize(keys.get(key, 1), 2) for key in ("window", "stride", "dilation"))
    padded = np.pad(x, [(0, 0), (top, bottom), (left, right), (0, 0)], constant_values=fill)
    windows = sliding_window_view(padded, (window - 1) * gap + 1, (1, 2))
    return windows[:, :: stride[0], :: stride[1], :, :: gap[0], :: gap[1]]
