"""A softmax or a norm whose rows no core can hold takes several layers, each of which works on pieces of a row."""

from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from tilesim.frontends.layers.context import Context, broadcast
from tilesim.mapping.layers.network import (
    HUGE,
    PAIR,
    Constant,
    Layer,
    Lazy,
    Product,
    RowWise,
    Strided,
    View,
    Weights,
    Window,
)

_PIECE = 1024  # elements of a row, about


def softmax(context: Context, x: View, log: bool) -> Layer:
    """The sum is at least 1, unless a mask hides the whole row. That row then gives zeros."""
    peak = _peak(context, x)
    powers = context.add(_combined(context, ".exp", "subtract", x, peak, function="exp")).whole
    if not log:
        return _combined(context, "", "divide", powers, _sum(context, ".sum", powers, low=1))
    below = context.add(_combined(context, ".below", "subtract", x, peak)).whole
    return _combined(context, "", "subtract", below, _sum(context, ".sum", powers, function="log"))


def norm(context: Context, x: View, epsilon: float, tables: Mapping[str, Lazy]) -> Layer:
    """`tables` may have a `gain` and a `bias`."""
    size = x.shape[-1]
    if context.use == "layer_norm":
        x = context.add(
            _combined(context, ".centred", "subtract", x, _sum(context, ".mean", x, scale=1 / size))
        ).whole
    squares = context.add(_combined(context, ".squares", "multiply", x, x)).whole
    steps = [
        (
            "normal",
            "multiply",
            _sum(context, ".scale", squares, size * epsilon, scale=1 / size, function="rsqrt"),
        )
    ]
    for name, values in tables.items():
        table = context.add(Constant(**context.fields(f".{name}_table"), shape=(size,), values=values))
        steps.append((name, "add" if name == "bias" else "multiply", table.whole))
    for name, operation, other in steps[:-1]:
        x = context.add(_combined(context, f".{name}", operation, x, other)).whole
    return _combined(context, "", steps[-1][1], x, steps[-1][2])


def _combined(context: Context, suffix: str, operation: str, a: View, b: View, **finish: Any) -> Layer:
    inputs, arguments = (a, broadcast(b, a.shape)), {"operation": operation, **finish}
    return RowWise(
        **context.fields(suffix), shape=a.shape, inputs=inputs, kernel="arithmetic", arguments=arguments
    )


def _sum(context: Context, suffix: str, x: View, start: float = 0, **finish: Any) -> View:
    shape, ones = (*x.shape[:-1], 1), Weights(lambda: np.ones((1, x.shape[-1])), lambda: np.full(1, start))
    fields: dict[str, Any] = context.fields(suffix) | {"shape": shape, "target": Strided.of(shape)}
    return context.add(Product(**fields, inputs=(x,), weights=ones, finish=finish)).whole


def _peak(context: Context, x: View) -> View:
    """The pieces overlap, so that they can all have one length. A pool then takes the largest of their peaks."""
    *outer, size = x.shape
    count, rows = -(-size // _PIECE), prod(outer)
    step = size // count // PAIR * PAIR
    pieces = x.looping((*outer, count, size - (count - 1) * step), (*x.loops.strides[:-1], step, 1))
    peaks = context.add(
        RowWise(**context.fields(".peaks"), shape=pieces.shape, inputs=(pieces,), kernel="row_max")
    )
    pitch = peaks.whole.loops.strides[-2]
    pixels = peaks.whole.looping((rows, 1, count, 1), (count * pitch, count * pitch, pitch, 1))
    fields: dict[str, Any] = context.fields(".peak") | {
        "shape": (rows, 1, 1, 1),
        "window": (1, count),
        "stride": 1,
    }
    peak = Window(**fields, inputs=(pixels,), kernel="pool2d", arguments={"kind": "max", "low": -HUGE / 2})
    return View(context.add(peak), Strided.of((*outer, 1)))
