"""The host computes these layers from the inputs, before the array starts. They take no simulated time."""

from functools import cache
from importlib.util import find_spec
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.arrays import beside
from tilesim.frontends.layers.context import Context
from tilesim.frontends.layers.entries import GatherEntry, HostEntry
from tilesim.machine.dtypes import float32
from tilesim.mapping.layers.network import Layer, OnHost
from tilesim.spec.diagnostics import invalid


def gather(context: Context, entry: GatherEntry) -> Layer:
    """Each index picks a row of the table. A negative one counts from its end."""
    context.require(len(context.given) == 1, "`gather` takes 1 under `in`")
    (indices,), rows = context.hosted(), entry.shape[0]
    series = entry.table.exactly(float32, entry.shape)
    width = prod(entry.shape[1:])

    def values(iteration: int) -> NDArray[Any]:
        chosen = indices.values(iteration).reshape(-1)
        if len(wrong := chosen[(chosen < -rows) | (chosen >= rows) | (chosen % 1 != 0)]):
            raise invalid(
                "data-range", f"`{context.name}` has {rows:,} rows, and no row {wrong[0]}", context.where
            )
        return np.stack([series.take(int(row) % rows * width, width) for row in chosen])

    return OnHost(**context.fields(), shape=(*indices.shape, *entry.shape[1:]), values=values)


def model(context: Context, entry: HostEntry) -> Layer:
    """ONNX's reference evaluator runs a small model, whose inputs are the layer's and which has one output."""
    inputs, path = context.hosted(), beside(context.where, entry.model)
    context.require(find_spec("onnx"), "it needs the onnx package: pip install 'tilesim[onnx]'")
    context.require(path.is_file() or entry.model in context.supplied, f"there is no file {path}")

    @cache
    def evaluator() -> Any:
        from tilesim.frontends.onnx.evaluation import Evaluator

        return Evaluator(path)

    def values(iteration: int) -> NDArray[Any]:
        result: NDArray[Any] = evaluator().run([each.values(iteration) for each in inputs])
        context.require(
            result.size == prod(entry.shape), f"its model gives {list(result.shape)}, not its `shape`"
        )
        return result

    return OnHost(**context.fields(), shape=entry.shape, values=values)
