"""These operators slide a window over an image, take means, pad, resize or join."""

from collections.abc import Sequence
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import helper

from tilesim.frontends.onnx.evaluation import evaluated
from tilesim.frontends.onnx.geometry import Axis, window_axes
from tilesim.frontends.onnx.layered.tensors import Draft, Tensor, loops_of
from tilesim.frontends.onnx.nodes import Node
from tilesim.frontends.onnx.views import Unsupported
from tilesim.kernel.library.common import round_up
from tilesim.mapping.layers.network import PAIR

_LARGEST_WINDOW = 256  # pixels that one layer averages


def as_images(x: Tensor) -> Tensor:
    """[batch, channel, row, col] or [batch, channel, col] becomes [batch, row, col, channel]."""
    if len(x.shape) not in (3, 4):
        raise Unsupported(f"its input is {list(x.shape)}; only 1-D and 2-D images are supported")
    return x.reshaped(*x.shape[:2], -1, x.shape[-1]).transposed((0, 2, 3, 1))


def as_model(images: Tensor, like: Tensor) -> Tensor:
    result = images.transposed((0, 3, 1, 2))
    return result if len(like.shape) == 4 else result.at(result.places[:, :, 0])


def sliding_keys(axes: Sequence[Axis]) -> dict[str, Any]:
    """Keys that would change nothing are left out."""
    stride = [axis.stride for axis in axes]
    padding = [*(axis.before for axis in axes), *(max(0, axis.overhang) for axis in axes)]
    return {
        "window": [axis.window for axis in axes],
        "stride": _short(stride) if max(stride) > 1 else None,
        "padding": _short(padding) if any(padding) else None,
    }


def _short(numbers: list[int]) -> int | list[int]:
    return numbers[0] if len(set(numbers)) == 1 else numbers


def per_channel(draft: Draft, use: str, images: Tensor, axes: Sequence[Axis], **keys: Any) -> Tensor:
    """The kernels have one stride, so another is taken by a pattern afterwards."""
    strides = {axis.stride for axis in axes if axis.outputs > 1}
    own = [
        axis._replace(stride=1, outputs=(axis.outputs - 1) * axis.stride + 1) if len(strides) > 1 else axis
        for axis in axes
    ]
    shape = images.shape[0], own[0].outputs, own[1].outputs, images.shape[-1]
    # The model's window may stop short of the edge, where the layer's would take another step.
    covered = images.at(
        images.places[:, : own[0].size + min(0, own[0].overhang), : own[1].size + min(0, own[1].overhang)]
    )
    reaches = all(-axis.overhang < axis.stride for axis in own)
    result = draft.add(use, shape, [draft.read(images if reaches else covered)], **sliding_keys(own), **keys)
    return result.at(result.places[:, :: axes[0].stride, :: axes[1].stride]) if len(strides) > 1 else result


def pool(draft: Draft, node: Node, x: Tensor) -> Tensor:
    images, use = as_images(x), "max_pool" if "Max" in node.kind else "average_pool"
    if node.kind.startswith("Global"):
        return reduced(draft, use, x, tuple(range(2, len(x.shape))))
    axes = window_axes(node, x.shape[2:], tuple(node.get("kernel_shape")))
    result = per_channel(draft, use, images, axes)
    shares = np.outer(*(_counted(axis, bool(node.get("count_include_pad"))) for axis in axes))
    if use == "average_pool" and shares.min() < 1:
        factors = draft.constant(1 / shares[np.newaxis, :, :, np.newaxis])
        result = draft.add("multiply", result.shape, [draft.read(result), draft.read(factors)])
    return as_model(result, x)


def _counted(axis: Axis, counts_padding: bool) -> NDArray[Any]:
    """This share of each window counts toward its average."""
    starts = np.arange(axis.outputs) * axis.stride - axis.before
    low, high = (-axis.before, axis.size + axis.after) if counts_padding else (0, axis.size)
    return np.asarray(
        np.maximum(1, np.minimum(starts + axis.window, high) - np.maximum(starts, low)) / axis.window
    )


def mean(draft: Draft, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """The axes stay, with a size of 1."""
    axes = tuple(axis for axis in axes if x.shape[axis] > 1)
    if not axes or (last := x.order[-1]) not in axes:
        return reduced(draft, "average_pool", x, axes)
    rows, size = x.transposed(x.order), x.shape[last]
    ones = np.ones((1, size), np.float32)
    means = draft.add(
        "matmul", (*rows.shape[:-1], 1), [draft.read(rows)], "mean", filters=1, weights=ones, scale=1 / size
    )
    return reduced(draft, "average_pool", means.transposed(np.argsort(x.order)), axes)


def reduced(draft: Draft, use: str, x: Tensor, axes: tuple[int, ...]) -> Tensor:
    """A pool takes the axes down to a size of 1, in steps whose windows fit a core."""
    if not (axes := tuple(axis for axis in axes if x.shape[axis] > 1)):
        return x
    inner = [axis for axis in x.order if axis not in axes][-1:]
    order = [
        *(axis for axis in x.order if axis not in (*axes, *inner)),
        *(axis for axis in x.order if axis in axes),
        *inner,
    ]
    rows = x.transposed(order)
    kept, pixels = rows.shape[: len(order) - len(axes) - len(inner)], prod(x.shape[axis] for axis in axes)
    images = rows.reshaped(
        prod(kept), -1, x.shape[order[len(kept) + len(axes) - 1]], x.shape[inner[0]] if inner else 1
    )
    while pixels > 1:
        batch, height, width, channels = images.shape
        across = max(n for n in range(1, min(width, _LARGEST_WINDOW) + 1) if width % n == 0)
        across = width if across == 1 else across
        down = height if across == width and height * width <= _LARGEST_WINDOW else 1
        if across < width or down < height:  # each window becomes an image of its own
            images = (
                images.reshaped(-1, 1, across, channels)
                if loops_of(images.places.reshape(-1, across, channels))
                else images
            )
            across = images.shape[2]
        shape = images.shape[0], images.shape[1] // down, 1, channels
        pixels //= down * across
        images = draft.add(use, shape, [draft.read(images)], window=[down, across]).reshaped(
            batch, 1, pixels, channels
        )
    return images.reshaped(*(1 if axis in axes else x.shape[axis] for axis in order)).transposed(
        np.argsort(order)
    )


def _in_words(draft: Draft, rows: Tensor) -> Tensor:
    """A row of odd length gets the padding that is stored after it."""
    read = draft.read(rows)
    width = round_up(rows.shape[-1], PAIR)
    if width > rows.shape[-1] and read.entry.on_host:
        return _in_words(draft, draft.add("activation", rows.shape, [read], "copy"))
    return Tensor(read.entry, read.loops._replace(sizes=(*rows.shape[:-1], width)).indices())


def concat(draft: Draft, parts: list[Tensor | NDArray[Any]], axis: int) -> Tensor:
    tensors = [part for part in parts if isinstance(part, Tensor) and part.places.size]
    leader = max(tensors, key=lambda tensor: (not tensor.entry.on_host, tensor.places.size))
    order = leader.order
    np.concatenate([np.broadcast_to(0, part.shape) for part in parts], axis)  # this checks the shapes
    rows = [
        part.transposed(order) if isinstance(part, Tensor) else draft.constant(part.transpose(order))
        for part in parts
        if prod(part.shape)
    ]
    if len(rows) == 1:
        return leader
    stored, sizes = order.index(axis), [each.shape[order.index(axis)] for each in rows]
    if stored == len(order) - 1:
        rows = [*(_in_words(draft, each) for each in rows[:-1]), rows[-1]]
    starts = np.cumsum([0, *(each.shape[stored] for each in rows)])
    shape = *rows[0].shape[:stored], int(starts[-1]), *rows[0].shape[stored + 1 :]
    result = draft.add("concat", shape, [*map(draft.read, rows)], axis=stored)
    kept = np.concatenate([start + np.arange(size) for start, size in zip(starts, sizes, strict=False)])
    return result.at(result.places.take(kept, stored)).transposed(np.argsort(order))


def pad(draft: Draft, node: Node, x: Tensor) -> Tensor:
    widths = np.zeros((2, len(x.shape)), int)
    widths[:, node.setting("axes", 3, slice(None))] = np.reshape(node.setting("pads", 1), (2, -1))
    x = x.at(
        x.places[
            *(slice(max(0, -a), size + min(0, b)) for (a, b), size in zip(widths.T, x.shape, strict=True))
        ]
    )
    widths, order = widths.clip(0), x.order
    if not widths.any():
        return x
    if (mode := node.get("mode", "constant")) != "constant":
        for axis, (size, (before, after)) in enumerate(zip(x.shape, widths.T, strict=True)):
            sources = np.pad(np.arange(size), (before, after), mode)
            parts = (x.at(x.places.take(each, axis)) for each in np.split(sources, [before, before + size]))
            x = concat(draft, [*parts], axis) if before or after else x
        return x
    # A row starts on a word, so the axis that is stored last is best one that isn't padded.
    if widths[:, order[-1]].any() and x.entry.on_host:
        order.sort(key=lambda axis: not widths[:, axis].any() and x.shape[axis] > 1)
    rows, (before, after) = x.transposed(order), widths[:, order].tolist()
    value = float(np.ravel(node.setting("value", 2, 0))[0])
    if (before[-1] or after[-1]) and (before[-1] % PAIR or rows.shape[-1] % PAIR):
        sides = [np.full((*rows.shape[:-1], width), value) for width in (before[-1], after[-1])]
        rows, before[-1], after[-1] = concat(draft, [sides[0], rows, sides[1]], len(order) - 1), 0, 0
    shape = tuple(map(sum, zip(before, rows.shape, after, strict=True)))
    result = draft.add("pad", shape, [draft.read(rows)], before=before, after=after, value=value or None)
    return result.transposed(np.argsort(order))


def resize(draft: Draft, node: Node, x: Tensor) -> Tensor:
    """Each axis is resized by a matrix, which ONNX's reference gives. One that only repeats becomes a pattern."""
    if (
        node.get("coordinate_transformation_mode") == "tf_crop_and_resize"
        or node.get("keep_aspect_ratio_policy", "stretch") != "stretch"
    ):
        raise Unsupported("it crops, or keeps the aspect ratio")
    is_old = node.kind == "Upsample" or node.opset < 11
    scales = node.setting("scales", 1) if is_old else node.setting("scales", 2)
    settings = {key: node.get(key) for key in node.attributes if key not in ("scales", "axes")}
    settings |= {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"} if is_old else {}
    name, wanted = ("scales", np.float32(scales)) if scales else ("sizes", np.int64(node.setting("sizes", 3)))
    for axis, amount in zip(node.get("axes") or range(len(x.shape)), np.ravel(wanted), strict=True):
        size = x.shape[axis]
        if amount == (1 if scales else size):
            continue
        single = helper.make_node("Resize", ["x", "", *[""] * (name == "sizes"), name], ["y"], **settings)
        both = np.array([amount, 1 if scales else size], amount.dtype)
        (matrix,) = evaluated(single, {"x": np.eye(size, dtype=np.float32), name: both}, 19)
        x = _resized(draft, x, axis % len(x.shape), matrix)
    return x


def _resized(draft: Draft, x: Tensor, axis: int, matrix: NDArray[Any]) -> Tensor:
    sources = matrix.argmax(1)
    if np.array_equal(matrix, np.eye(len(matrix.T))[sources]):
        times = len(matrix) // len(matrix.T)
        if axis == x.order[-1] or np.array_equal(sources, np.arange(len(matrix.T)).repeat(times)):
            return x.at(x.places.take(sources, axis))
    return draft.mixed(x, axis, matrix, "resize")
