"""These operators become a layer of their own: convolutions, dense layers, pools and softmax."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.geometry import Axis, dilations_of, window_axes
from tilesim.frontends.onnx.layers import Conv, Depthwise, Mean, Move, Pair, Pool, Softmax, divisors
from tilesim.frontends.onnx.nodes import Constant, Node
from tilesim.frontends.onnx.pointwise import with_bias
from tilesim.frontends.onnx.views import (
    MAX_ELEMENTS,
    MIXES_BATCH,
    Batched,
    Builder,
    TooLarge,
    Unsupported,
    View,
)
from tilesim.kernel.library.common import pad_to

_MOST_GROUPS = 4  # each takes a tile, so more are merged, with zeros for the weights between them
_LARGEST_FUSED_POOL = 3  # its windows are unrolled
_WIDEST_ROW = 8  # of a matrix's rows that are taken as an image


def _as_image(view: View) -> View:
    """[1, channel, row, col] or [1, channel, col] becomes [row, col, channel]."""
    if len(view.shape) not in (3, 4):
        raise Unsupported(f"its input is {list(view.shape)}; only 1-D and 2-D images are supported")
    if view.shape[0] != 1:
        raise Batched(f"its input is a batch of {view.shape[0]}; export with a batch of 1, or a free one")
    return view.at(view.places.reshape(view.shape[1], -1, view.shape[-1]).transpose(1, 2, 0))


def _as_model(image: View, like: View) -> View:
    places = image.places.transpose(2, 0, 1)[np.newaxis]
    return image.at(places if len(like.shape) == 4 else places[:, :, 0])


def _geometry(axes: list[Axis]) -> dict[str, Pair]:
    down, across = axes
    return {
        "image": (down.size, across.size),
        "window": (down.window, across.window),
        "stride": (down.stride, across.stride),
        "padding": (down.before, across.before),
    }


def _grid(weights: Constant, stored: int) -> NDArray[Any] | None:
    """Each filter of quantised weights has this scale. The result is None if one has several."""
    if weights.grid is None:
        return None
    by_filter = weights.grid.reshape(len(weights.grid), -1)
    return pad_to(by_filter[:, 0], stored) if (by_filter == by_filter[:, :1]).all() else None


def _zeros(*shape: int) -> NDArray[Any]:
    if prod(shape) > 16 * MAX_ELEMENTS:
        raise TooLarge(prod(shape))
    return np.zeros(shape)


def _dilated(weights: NDArray[Any], dilations: list[int]) -> NDArray[Any]:
    sides = [(side - 1) * gap + 1 for side, gap in zip(weights.shape[2:], dilations, strict=True)]
    spread = _zeros(*weights.shape[:2], *sides)
    spread[tuple(slice(None, None, gap) for gap in (1, 1, *dilations))] = weights
    return spread


def _regrouped(weights: NDArray[Any], groups: int, grain: int) -> tuple[NDArray[Any], int]:
    """The same convolution is written in few groups, each of whole words."""
    filters, channels = len(weights), weights.shape[1] * groups
    kept = max(
        n
        for n in divisors(groups, _MOST_GROUPS)
        if n == 1 or not (filters // n % grain or channels // n % grain)
    )
    merged = _zeros(filters, channels // kept, *weights.shape[2:])
    for group, rows in enumerate(np.split(np.arange(filters), groups)):
        start = group % (groups // kept) * weights.shape[1]
        merged[rows, start : start + weights.shape[1]] = weights[rows]
    return pad_to(merged, grain, grain), kept


def conv(builder: Builder, node: Node) -> View:
    view, groups = node.view(), node.get("group", 1)
    image = _as_image(view)
    weights = _dilated(node.reals(1), dilations_of(node, node.constant(1).shape[2:]))
    axes = window_axes(node, view.shape[2:], weights.shape[2:])
    filters, channels, stored = len(weights), view.shape[1], builder.stored(len(weights))
    if groups < 1 or weights.shape[1] * groups != channels or filters % groups:
        raise ValueError(
            f"weights of {list(weights.shape)} in {groups} groups don't suit {channels} channels"
        )
    weights = weights.reshape(filters, -1, axes[0].window, axes[1].window)
    shape = axes[0].outputs, axes[1].outputs, filters
    fields: dict[str, Any] = {
        "steps": [f"Conv {'x'.join(map(str, node.constant(1).shape[2:]))}"],
        "inputs": [builder.image(image)],
        "bias": pad_to(node.reals(2).reshape(filters), stored) if node.has(2) else np.zeros(stored),
        "grid": _grid(node.constant(1), stored),
        **_geometry(axes),
    }
    if groups == channels == filters > 1:
        result = builder.add(Depthwise, "depthwise", shape, weights=pad_to(weights[:, 0], stored), **fields)
    else:
        weights, groups = _regrouped(weights, groups, builder.network.grain)
        result = builder.add(Conv, "conv", shape, weights=weights, groups=groups, **fields)
    return _as_model(result, view)


def _as_pixels(view: View) -> View:
    """The rows of a matrix become the pixels of an image, whose channels are the last axis."""
    count, tensor = prod(view.shape[:-1]), view.tensor
    cols = tensor.cols if tensor.pixels == count else divisors(count, _WIDEST_ROW)[-1]
    return view.at(view.places.reshape(-1, cols, view.shape[-1]))


def _dense(builder: Builder, view: View, matrix: Constant, step: str) -> View:
    """`matrix` is [output, input]."""
    outputs, inputs = matrix.shape
    if view.shape[-1] != inputs:
        raise ValueError(f"it multiplies {list(view.shape)} by {[inputs, outputs]}")
    stored = builder.stored(outputs)
    fields: dict[str, Any] = {"steps": [step], "bias": np.zeros(stored), "grid": _grid(matrix, stored)}
    if view.places.size == inputs:  # one window over the image as it lies, so only the weights are reordered
        flat = builder.settled(view, flat=True)
        tensor, shape = flat.tensor, (1, 1, outputs)
        weights = _zeros(stored, tensor.size)
        weights[:outputs, flat.places.reshape(-1)] = matrix.values
        weights = weights.reshape(stored, tensor.rows, tensor.cols, -1).transpose(0, 3, 1, 2)
        fields["image"] = fields["window"] = tensor.rows, tensor.cols
    else:
        image = _as_pixels(view)
        tensor, shape = builder.image(image), (image.shape[0], image.shape[1], outputs)
        weights = pad_to(matrix.values, stored, tensor.channels)[..., np.newaxis, np.newaxis]
        fields["image"] = image.shape[:2]
    result = builder.add(Conv, "dense", shape, inputs=[tensor], weights=weights, **fields)
    return result.at(result.places.reshape(*view.shape[:-1], outputs))


def _matrix(node: Node, position: int) -> Constant:
    values = node.reals(position)
    if values.ndim < 2 or values.size != prod(values.shape[-2:]):
        raise Unsupported(f"its weights are {list(values.shape)}, not one matrix")
    return replace(node.constant(position), values=values).rearranged(lambda x: x.reshape(x.shape[-2:]))


def matmul(builder: Builder, node: Node) -> View:
    """This imports MatMul and Gemm."""
    on_left = isinstance(node.operands[0], Constant)  # then it is the transpose of the transposes' product
    view, matrix = node.view(int(on_left)), _matrix(node, int(not on_left))
    flips = [bool(node.get(name)) for name in (("transB", "transA") if on_left else ("transA", "transB"))]
    if flips[0] != on_left:
        if len(view.shape) < 2:
            raise Unsupported("it multiplies a matrix by a vector with one axis")
        if len(view.shape) == 2 and builder.network.batch > 1:
            raise Unsupported(MIXES_BATCH)
        view = view.at(view.places.swapaxes(-1, -2))
    if flips[1] == on_left:
        matrix = matrix.rearranged(np.transpose)
    alpha = node.get("alpha", 1.0)
    matrix = Constant(matrix.values * alpha, None if matrix.grid is None else matrix.grid * abs(alpha))
    result = _dense(builder, view, matrix, node.kind)
    places = result.places.swapaxes(-1, -2) if on_left else result.places
    extra = len(node.constant(int(not on_left)).shape) - max(2, places.ndim)
    result = result.at(places.reshape((1,) * extra + places.shape))
    return with_bias(builder, result, node.reals(2) * node.get("beta", 1.0)) if node.has(2) else result


def pool(builder: Builder, node: Node) -> View:
    """This imports MaxPool and AveragePool, and their global forms."""
    view, is_max = node.view(integer="Max" in node.kind), "Max" in node.kind
    if view.integer and not view.quantisation:
        raise Unsupported(f"its input is {view.integer}, not dequantised")
    image = _as_image(view)
    window = tuple(node.get("kernel_shape", view.shape[2:]))
    axes, step = window_axes(node, view.shape[2:], window), f"{node.kind} {'x'.join(map(str, window))}"
    result = _max_pool(builder, image, axes, step) if is_max else None
    result = result or _average(builder, image, axes, step, bool(node.get("count_include_pad")))
    return replace(_as_model(result, view), integer=view.integer)


def reduce_mean(builder: Builder, node: Node) -> View:
    view = node.view()
    reduced = sorted(axis % len(view.shape) for axis in node.setting("axes", 1) or ())
    if len(view.shape) != 4 or reduced not in ([2, 3], [1, 2]):
        raise Unsupported("it is not a mean over the rows and columns of an image")
    image = _as_image(view.at(np.moveaxis(view.places, reduced, (2, 3))))
    axes = [Axis(size, size, 1, 0, 0, 1) for size in image.shape[:2]]
    result = _average(builder, image, axes, node.kind, False)
    places = result.places.reshape(1, -1)
    return result.at(np.expand_dims(places, tuple(reduced)) if node.get("keepdims", 1) else places)


def _max_pool(builder: Builder, image: View, axes: list[Axis], step: str) -> View:
    tensor, (down, across) = builder.image(image), axes
    layer, side = image.producer, down.window
    padded = any(axis.before or axis.overhang > 0 for axis in axes)
    tiles = all(axis.window == side and (axis.stride == side or axis.outputs == 1) for axis in axes)
    if (
        isinstance(layer, Conv)
        and (layer.output, layer.pool, layer.stride[0]) == (tensor, 1, layer.stride[1])
        and (tensor.rows, tensor.cols) == image.shape[:2]
        and tiles
        and not padded
        and side <= _LARGEST_FUSED_POOL
    ):
        layer.pool, tensor.rows, tensor.cols = side, down.outputs, across.outputs
        layer.steps.append(step)
        stored = np.arange(tensor.size).reshape(tensor.rows, tensor.cols, -1)
        return image.at(stored[..., : image.shape[2]])
    # Where nothing is negative, the zeros that a memory tile pads with never win.
    rectified = any(other.output is tensor and other.low >= 0 for other in builder.network.layers)
    harmless = rectified or (tensor.quantisation is not None and tensor.quantisation.zero == -128)
    result = _pool(
        builder, image, axes, steps=[step], kind="max", inside=_box(axes) if padded and not harmless else None
    )
    if tensor.quantisation:
        result.tensor.dtype, result.tensor.quantisation = tensor.dtype, tensor.quantisation
    return result


def _average(builder: Builder, image: View, axes: list[Axis], step: str, counts_padding: bool) -> View:
    if all(axis.window == axis.size and axis.before == axis.after == 0 for axis in axes):
        source = builder.image(image)
        fields = {"steps": [step], "inputs": [source], "image": (source.pixels, 1)}
        return builder.add(Mean, "pool", (1, 1, image.shape[2]), **fields)
    if counts_padding:
        box = (0, 0, *(axis.before + axis.size + axis.after for axis in axes))
        ragged = any(axis.overhang > axis.after for axis in axes)
    else:
        box, ragged = _box(axes), any(axis.before or axis.overhang > 0 for axis in axes)
    return _pool(builder, image, axes, steps=[step], kind="average", inside=box if ragged else None)


def _box(axes: list[Axis]) -> tuple[int, ...]:
    return *(axis.before for axis in axes), *(axis.before + axis.size for axis in axes)


def _pool(builder: Builder, image: View, axes: list[Axis], /, **fields: Any) -> View:
    shape = axes[0].outputs, axes[1].outputs, image.shape[2]
    return builder.add(Pool, "pool", shape, inputs=[builder.image(image)], **_geometry(axes), **fields)


def pad(builder: Builder, node: Node) -> View:
    view = node.view(integer=True)
    widths = np.zeros((2, len(view.shape)), int)
    widths[:, node.setting("axes", 3, slice(None))] = np.reshape(node.setting("pads", 1), (2, -1))
    if not widths.any():
        return view
    view = node.view()
    if np.any(node.setting("value", 2, 0)) or widths.min() < 0:
        raise Unsupported("it pads with something other than zeros, or it crops")
    if channels_last := len(view.shape) > 2 and widths[:, 1].any():
        view, widths = (
            view.at(np.moveaxis(view.places, -1, 1)),
            np.insert(widths[:, :-1], 1, widths[:, -1], 1),
        )
    if widths[:, :2].any():
        raise Unsupported("it pads more than the rows and columns of an image")
    image = _as_image(view)
    source, (before, after) = builder.image(image), np.pad(widths[:, 2:], ((0, 0), (4 - len(view.shape), 0)))
    shape = *(before + image.shape[:2] + after).tolist(), image.shape[2]
    fields = {
        "steps": ["Pad"],
        "inputs": [source],
        "image": image.shape[:2],
        "padding": tuple(before.tolist()),
    }
    result = _as_model(builder.add(Move, "pad", shape, **fields), view)
    result.tensor.dtype, result.tensor.quantisation = source.dtype, source.quantisation
    return View(result.tensor, np.moveaxis(result.places, 1, -1) if channels_last else result.places)


def softmax(builder: Builder, node: Node) -> View:
    view = node.view()
    axis = range(len(view.shape))[node.get("axis", -1 if node.opset >= 13 else 1)]
    if axis == 0 and builder.network.batch > 1:
        raise Unsupported(MIXES_BATCH)
    indices = np.arange(view.places.size).reshape(view.shape)
    # Before operator set 13, all axes from `axis` on are one.
    rows = np.moveaxis(indices, axis, -1) if node.opset >= 13 else indices.reshape(*view.shape[:axis], -1)
    laid = builder.laid_out(view, _as_pixels(view.at(rows)).places)
    fields = {"steps": [node.kind], "classes": rows.shape[-1], "log": node.kind == "LogSoftmax"}
    return builder.add_pointwise(Softmax, "softmax", [laid], **fields)
