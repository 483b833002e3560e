"""Each `use` checks its inputs' shapes, and makes a layer."""

from collections.abc import Callable
from functools import partial
from itertools import accumulate
from math import prod
from typing import Any, get_args

import numpy as np

from tilesim.formats.arrays import Source
from tilesim.frontends.layers import entries, hosted, long_rows
from tilesim.frontends.layers.context import Context, broadcast
from tilesim.kernel.library.rowwise import Operation
from tilesim.machine.dtypes import bfloat16, float32, int8
from tilesim.mapping.layers.network import (
    GROUP_MULTIPLE,
    HUGE,
    PAIR,
    Constant,
    Join,
    Layer,
    Lazy,
    Product,
    RowWise,
    Shape,
    Strided,
    View,
    Weights,
    Window,
)

_ACTIVATION = "function", "alpha", "scale", "offset", "low", "high", "step"


def _activation_of(entry: entries.LayerEntry) -> dict[str, object]:
    return {key: value for key in _ACTIVATION if (value := getattr(entry, key, None)) is not None}


def _optional(context: Context, source: Source | None, shape: Shape, dtype: Any = float32) -> Lazy | None:
    return context.array(source, dtype, shape) if source else None


def constant(context: Context, entry: entries.ConstantEntry) -> Layer:
    context.inputs(0)
    return Constant(
        **context.fields(), shape=entry.shape, values=context.array(entry.data, float32, entry.shape)
    )


def _weights(
    context: Context, entry: entries.ProductEntry, shape: Shape, group: int | None = None
) -> Weights:
    """`shape` starts with the filters, and has the channels next. They go last, as they do in a tensor."""
    filters, inputs = shape[0], prod(shape[1:])
    context.require(entry.weights, "it needs `weights`")
    context.require(entry.bits in (4, 8, 16), f"`bits` is 4, 8 or 16, not {entry.bits}")
    assert entry.weights
    bias, bits = _optional(context, entry.bias, (filters,)), entry.bits
    written = context.array(entry.weights, float32 if bits == 16 else int8, shape)

    def checked(values: Lazy, what: str) -> Any:
        found = values()
        fits = bits == 16 or -(2 ** (bits - 1)) <= found.min() <= found.max() < 2 ** (bits - 1)
        context.require(fits, f"its `{what}` don't fit {bits} bits")
        return found

    def values() -> Any:
        return np.moveaxis(checked(written, "weights"), 1, -1).reshape(filters, inputs)

    if bits == 16:
        return Weights(values, bias)
    group = min(group or inputs, inputs)
    whole = group == inputs or not (inputs % group or group % GROUP_MULTIPLE)
    context.require(
        whole, f"`group` must be a multiple of {GROUP_MULTIPLE} that divides the {inputs:,} inputs"
    )
    context.require(entry.scales, f"weights of {bits} bits need `scales`")
    groups = inputs // group
    zeros = _optional(context, entry.zeros, (filters, groups), int8)
    scales = _optional(context, entry.scales, (filters, groups))
    return Weights(values, bias, bits, groups, scales, zeros and partial(checked, zeros, "zeros"))


def matmul(context: Context, entry: entries.MatmulEntry) -> Layer:
    a, *others = context.inputs(1, 2)
    scaled = {"scale": (entry.scale or 1) * a.shape[-1] ** -0.5} if entry.normalise else {}
    fields: dict[str, Any] = context.fields() | {"finish": _activation_of(entry) | scaled}
    if not others:
        context.require(
            entry.filters and not entry.transposed, "with one input it needs `filters`, and no `transposed`"
        )
        assert entry.filters
        shape, weights = (
            (*a.shape[:-1], entry.filters),
            _weights(context, entry, (entry.filters, a.shape[-1]), entry.group),
        )
        return Product(**fields, shape=shape, inputs=(a,), target=Strided.of(shape), weights=weights)
    (b,) = others
    context.require(
        not (entry.weights or entry.bias or entry.filters), "a product of two tensors has no weights or bias"
    )
    context.require(min(len(a.shape), len(b.shape)) >= 2, "each input needs two axes or more")
    inner, n = b.shape[-2:][:: -1 if entry.transposed else 1]
    context.require(inner == a.shape[-1], f"it can't multiply {list(a.shape)} by {list(b.shape)}")
    outer = _common_shape(context, a.shape[:-2], b.shape[:-2])
    a, b = (broadcast(view, (*outer, *view.shape[-2:])) for view in (a, b))
    batch = max(
        (axis + 1 for axis, size in enumerate(outer) if size > 1 and b.loops.strides[axis]), default=0
    )
    b = b.looping(b.shape[:batch] + b.shape[-2:], b.loops.strides[:batch] + b.loops.strides[-2:])
    shape = *a.shape[:-1], n
    return Product(
        **fields,
        shape=shape,
        inputs=(a, b),
        target=Strided.of(shape),
        batch=batch,
        transposed=entry.transposed,
    )


def _pair(numbers: Shape) -> tuple[int, int]:
    return numbers[0], numbers[-1]


def _images(
    context: Context, entry: entries.Sliding, dilation: Shape, fill: float
) -> tuple[View, tuple[int, int]]:
    """The result is the padded input, and the rows and columns of the output."""
    (view,) = context.inputs(1)
    context.require(
        len(view.shape) == 4, f"its input must be [batch, row, col, channel], not {list(view.shape)}"
    )
    context.require(
        len(entry.padding) != 3, "`padding` is one number, [rows, cols] or [top, left, bottom, right]"
    )
    top, left, bottom, right = entry.padding * (4 // len(entry.padding))
    view = context.padded(view, (0, top, left, 0), (0, bottom, right, 0), fill)
    sides = zip(view.shape[1:3], _pair(entry.window), _pair(entry.stride), _pair(dilation), strict=True)
    rows, cols = ((size - (window - 1) * gap - 1) // stride + 1 for size, window, stride, gap in sides)
    context.require(min(rows, cols) >= 1, f"its window is larger than its padded input of {list(view.shape)}")
    return view, (rows, cols)


def conv(context: Context, entry: entries.ConvEntry) -> Layer:
    view, outputs = _images(context, entry, entry.dilation, 0)
    images, channels, groups, window = view.shape[0], view.shape[-1], entry.groups, _pair(entry.window)
    context.require(entry.filters, "it needs `filters`")
    assert entry.filters
    even = groups == 1 or not (channels % (PAIR * groups) or entry.filters % (PAIR * groups))
    context.require(even, f"each of its {groups} groups must have an even number of channels and of filters")
    channels, filters, shape = channels // groups, entry.filters // groups, (images, *outputs, entry.filters)
    image, row, col, _ = view.loops.strides
    (down, across), gaps = _pair(entry.stride), _pair(entry.dilation)
    patches = view.looping(
        (groups, images, *outputs, *window, channels),
        (channels, image, row * down, col * across, row * gaps[0], col * gaps[1], 1),
    )
    return Product(
        **context.fields(kind=f"conv {window[0]}x{window[1]}"),
        shape=shape,
        inputs=(patches,),
        target=Strided(0, (groups, *shape[:-1], filters), (filters, *Strided.of(shape).strides)),
        batch=1,
        taps=2,
        weights=_weights(context, entry, (entry.filters, channels, *window)),
        finish=_activation_of(entry),
    )


def sliding(context: Context, entry: entries.PoolEntry) -> Layer:
    """This makes a depthwise convolution or a pool."""
    view, outputs = _images(context, entry, (1,), -HUGE if context.use == "max_pool" else 0)
    window, channels = _pair(entry.window), view.shape[-1]
    strides = {stride for stride, count in zip(_pair(entry.stride), outputs, strict=True) if count > 1}
    context.require(len(strides) <= 1, "its `stride` must be the same both ways")
    fields = context.fields(kind=f"{context.use} {window[0]}x{window[1]}")
    fields |= {
        "shape": (view.shape[0], *outputs, channels),
        "window": window,
        "stride": max(strides, default=1),
    }
    if isinstance(entry, entries.DepthwiseEntry):
        values = context.array(entry.weights, float32, (channels, prod(window)))
        weights = Weights(values, _optional(context, entry.bias, (channels,)))
        return Window(
            **fields, inputs=(view,), kernel="depthwise", weights=weights, arguments=_activation_of(entry)
        )
    arguments = _activation_of(entry) | {"kind": "max" if context.use == "max_pool" else "average"}
    return Window(**fields, inputs=(view,), kernel="pool2d", arguments=arguments)


def _common_shape(context: Context, *shapes: Shape) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        context.require(
            False, f"the shapes {' and '.join(str(list(shape)) for shape in shapes)} don't broadcast"
        )
        raise


def arithmetic(context: Context, entry: entries.Activated) -> Layer:
    views = context.inputs(2)
    shape, arguments = _common_shape(context, *(view.shape for view in views)), _activation_of(entry)
    inputs = tuple(broadcast(view, shape) for view in views)
    return RowWise(
        **context.fields(),
        shape=shape,
        inputs=inputs,
        kernel="arithmetic",
        arguments=arguments | {"operation": context.use},
    )


def activation(context: Context, entry: entries.ActivationEntry) -> Layer:
    (view,) = context.inputs(1)
    fields = context.fields(kind=entry.function or "")
    return RowWise(
        **fields, shape=view.shape, inputs=(view,), kernel="activation", arguments=_activation_of(entry)
    )


def softmax(context: Context, entry: entries.SoftmaxEntry) -> Layer:
    (view,) = context.inputs(1)
    if view.shape[-1] > context.longest_row:
        return long_rows.softmax(context, view, entry.log)
    arguments = {"log": entry.log, "rounding": "conv_even", "floor": -HUGE / 2}
    return RowWise(
        **context.fields(), shape=view.shape, inputs=(view,), kernel="softmax", arguments=arguments
    )


def norm(context: Context, entry: entries.NormEntry) -> Layer:
    (view,) = context.inputs(1)
    written = {"gain": entry.gain, "bias": entry.bias}
    tables = {name: context.array(each, bfloat16, view.shape[-1:]) for name, each in written.items() if each}
    if view.shape[-1] > context.longest_row:
        return long_rows.norm(context, view, entry.epsilon, tables)
    return RowWise(
        **context.fields(),
        shape=view.shape,
        inputs=(view,),
        kernel="layer_norm" if context.use == "layer_norm" else "rms_norm",
        arguments={"epsilon": entry.epsilon},
        tables=tables,
    )


def rope(context: Context, _: entries.LayerEntry) -> Layer:
    view, turns = context.inputs(2)
    suits = (
        _common_shape(context, view.shape, turns.shape) == view.shape and turns.shape[-1] == view.shape[-1]
    )
    context.require(
        suits and view.shape[-1] % 2 == 0, "its turns need a cosine and a sine for each pair of a row"
    )
    return RowWise(
        **context.fields(), shape=view.shape, inputs=(view, broadcast(turns, view.shape)), kernel="rope"
    )


def concat(context: Context, entry: entries.ConcatEntry) -> Layer:
    views, axis = context.inputs(), entry.axis
    shape = views[0].shape
    others = {(*view.shape[:axis], *view.shape[axis + 1 :], len(view.shape)) for view in views}
    context.require(axis < len(shape) and len(others) == 1, f"its inputs must differ only along axis {axis}")
    *starts, end = accumulate((view.shape[axis] for view in views), initial=0)
    context.require(
        axis < len(shape) - 1 or not any(n % PAIR for n in starts), "joined rows must be of even length"
    )
    corners = tuple(tuple(start if n == axis else 0 for n in range(len(shape))) for start in starts)
    return Join(
        **context.fields(),
        shape=(*shape[:axis], end, *shape[axis + 1 :]),
        inputs=tuple(views),
        corners=corners,
    )


def pad(context: Context, entry: entries.PadEntry) -> Layer:
    (view,) = context.inputs(1)
    context.require(
        len(entry.before) == len(entry.after) == len(view.shape),
        "`before` and `after` need a number for each axis",
    )
    return context.padding(view, entry.before, entry.after, entry.value)


OPERATORS: dict[str, tuple[type[entries.LayerEntry], Callable[[Context, Any], Layer]]] = {
    "matmul": (entries.MatmulEntry, matmul),
    "conv": (entries.ConvEntry, conv),
    "depthwise": (entries.DepthwiseEntry, sliding),
    **dict.fromkeys(("max_pool", "average_pool"), (entries.PoolEntry, sliding)),
    **dict.fromkeys(get_args(Operation), (entries.Activated, arithmetic)),
    "activation": (entries.ActivationEntry, activation),
    "softmax": (entries.SoftmaxEntry, softmax),
    **dict.fromkeys(("layer_norm", "rms_norm"), (entries.NormEntry, norm)),
    "rope": (entries.LayerEntry, rope),
    "concat": (entries.ConcatEntry, concat),
    "pad": (entries.PadEntry, pad),
    "constant": (entries.ConstantEntry, constant),
    "gather": (entries.GatherEntry, hosted.gather),
    "host": (entries.HostEntry, hosted.model),
}
