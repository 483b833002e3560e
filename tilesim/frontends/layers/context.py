"""An operator sees its inputs through a context, which also adds the layers that pad them or lay them out."""

from collections.abc import Container
from functools import cache, partial
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.arrays import Source
from tilesim.formats.samples import MAX_ELEMENTS, too_many
from tilesim.kernel.library.common import pad_to
from tilesim.machine.dtypes import DType
from tilesim.mapping.layers.network import PAIR, Join, Layer, Lazy, OnHost, Shape, Strided, View
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, Refused, invalid
from tilesim.spec.frozen import frozen

L = TypeVar("L", bound=Layer)

MAX_WEIGHTS = 2**31  # in one layer


def check_size(shape: Shape, where: Location) -> None:
    if prod(shape) > MAX_ELEMENTS:
        raise too_many(prod(shape), where, f"a tensor of {list(shape)} has")


def broadcast(view: View, shape: Shape) -> View:
    own = [
        stride if size > 1 else 0 for size, stride in zip(view.shape[:-1], view.loops.strides, strict=False)
    ]
    return view.looping((*shape[:-1], view.shape[-1]), (*[0] * (len(shape) - len(view.shape)), *own, 1))


@frozen
class Context:
    name: str
    family: str
    use: str
    where: Location
    given: list[View]  # as the entry's `in` has them
    layers: list[Layer]
    shared: dict[object, Layer]  # the paddings and layouts so far, which other layers may read too
    supplied: Container[str]  # the names of files that are in memory
    longest_row: int  # that a core can take whole

    def add(self, layer: L) -> L:
        check_size(layer.shape, self.where)
        self.layers.append(layer)
        return layer

    def fields(self, suffix: str = "", kind: str = "") -> dict[str, Any]:
        """Every layer has these fields."""
        return {
            "name": self.name + suffix,
            "family": self.family + suffix,
            "kind": kind or self.use,
            "location": self.where,
        }

    def require(self, condition: object, message: str) -> None:
        if not condition:
            raise invalid("value", f"`{self.name}`: {message}", self.where)

    def inputs(self, *counts: int) -> list[View]:
        """The layer takes one of these numbers of inputs, or else any. DMA channels will read them."""
        wanted = " or ".join(map(str, counts)) or "1 or more"
        self.require(
            len(self.given) in (counts or range(1, len(self.given) + 1)),
            f"`{self.use}` takes {wanted} under `in`",
        )
        return [self._readable(view, number) for number, view in enumerate(self.given)]

    def hosted(self) -> list[OnHost]:
        """The inputs of a layer that the host computes must be the host's own."""
        for view in self.given:
            self.require(
                isinstance(view.layer, OnHost), f"the host runs `{self.use}` first, so it reads only inputs"
            )
        return [self._on_host(view) for view in self.given]

    def padded(self, view: View, before: Shape, after: Shape, fill: float) -> View:
        key = view, before, after, fill
        if any((*before, *after)) and key not in self.shared:
            self.shared[key] = self.add(self.padding(view, before, after, fill, ".padded"))
        return self.shared[key].whole if key in self.shared else view

    def padding(self, view: View, before: Shape, after: Shape, fill: float, suffix: str = "") -> Join:
        whole = not (before[-1] or after[-1]) or not (before[-1] % PAIR or view.shape[-1] % PAIR)
        self.require(whole, "a row, and the padding before it, must be an even number of elements")
        shape = tuple(map(sum, zip(before, view.shape, after, strict=True)))
        return Join(**self.fields(suffix), shape=shape, inputs=(view,), corners=(before,), fill=fill)

    def array(self, source: Source, dtype: DType, shape: Shape) -> Lazy:
        """A file's length is checked now, and a generator's values are made only if a run computes."""
        if prod(shape) > MAX_WEIGHTS:
            message = f"`{self.name}` has {prod(shape):,} weights, past the limit of {MAX_WEIGHTS:,}"
            raise Invalid(Diagnostic("limit", message, self.where, prod(shape), MAX_WEIGHTS, "elements"))
        series = source.exactly(dtype, shape)
        if series.samples:
            values = series.samples.values.reshape(shape)
            return lambda: values
        return cache(lambda: series.take(0, prod(shape)).reshape(shape))

    def _readable(self, view: View, number: int) -> View:
        if view.loops.is_whole_words:
            return view
        if not isinstance(view.layer, OnHost):
            message = (
                f"a DMA moves whole words, so each row that `{self.name}` reads of `{view.layer.name}` must lie "
                f"side by side, and start at a multiple of {PAIR} elements"
            )
            raise Refused(Diagnostic("alignment", message, self.where))
        if view not in self.shared:
            self.shared[view] = self.add(self._on_host(view, f".in{number}"))
        return self.shared[view].whole

    def _on_host(self, view: View, suffix: str = "") -> OnHost:
        assert isinstance(view.layer, OnHost)
        values = partial(_picked, view.layer, view.loops)
        return OnHost(**self.fields(suffix, "layout"), shape=view.shape, values=values)


def _picked(layer: OnHost, loops: Strided, iteration: int) -> NDArray[Any]:
    rows = layer.values(iteration).reshape(-1, layer.shape[-1])
    return np.array(loops.select(pad_to(rows, 1, PAIR).reshape(-1)))
