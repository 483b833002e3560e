"""Each tensor gets a place in DRAM. A layer writes straight into the tensor that joins or pads it, if it can."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.mapping.layers.network import (
    Constant,
    Join,
    Layer,
    Network,
    OnHost,
    RowWise,
    Shape,
    Strided,
    View,
    padded_shape,
)


@dataclass(eq=False)
class Buffer:
    """A buffer is a stretch of DRAM. Sizes count bfloat16 elements."""

    name: str
    owner: Layer
    size: int
    tenants: list[tuple[Layer, Strided]] = field(default_factory=list)  # a join comes before its parts
    packed: Callable[[], bytes] | None = None  # of weights, in the order in which they are streamed

    def holds(self, kind: type[Layer]) -> bool:
        return any(isinstance(layer, kind) for layer, _ in self.tenants)

    def contents(self, iteration: int) -> NDArray[np.float32]:
        """The buffer holds these values when an iteration starts."""
        flat = np.zeros(self.size, np.float32)
        for layer, place in self.tenants:
            if isinstance(layer, Join):
                place.select(flat)[...] = layer.fill
            elif isinstance(layer, Constant | OnHost):
                values: Any = layer.values() if isinstance(layer, Constant) else layer.values(iteration)
                place.select(flat)[...] = values.reshape(layer.shape)
        return flat


class Located(NamedTuple):
    buffer: Buffer
    loops: Strided


class Storage:
    """`layers` has a copy before each join whose part has to lie elsewhere too."""

    def __init__(self, network: Network) -> None:
        self.buffers: list[Buffer] = []
        self._places: dict[Layer, Located] = {}
        self._views: dict[Layer, list[Strided]] = defaultdict(list)
        for view in (
            *(view for each in network.layers for view in each.inputs),
            *(o.view for o in network.outputs),
        ):
            self._views[view.layer].append(view.loops)
        backwards: list[Layer] = []
        for layer in reversed(network.layers):
            is_read = bool(self._views[layer])
            if layer not in self._places and (is_read or not isinstance(layer, OnHost)):
                self.buffers.append(buffer := Buffer(layer.name, layer, prod(padded_shape(layer.shape))))
                self._place(layer, Located(buffer, Strided.of(layer.shape)))
            backwards += [layer, *(self._place_parts(layer) if isinstance(layer, Join) else ())]
        self.layers = backwards[::-1]

    def locate(self, view: View) -> Located:
        buffer, place = self._places[view.layer]
        loops = _within(view.loops, place)
        assert loops
        return Located(buffer, loops)

    def add(self, name: str, owner: Layer, size: int, packed: Callable[[], bytes]) -> Buffer:
        self.buffers.append(Buffer(name, owner, size, packed=packed))
        return self.buffers[-1]

    def _place(self, layer: Layer, place: Located) -> None:
        self._places[layer] = place
        place.buffer.tenants.append((layer, place.loops))

    def _place_parts(self, join: Join) -> Iterator[Layer]:
        buffer, whole = self._places[join]
        for number, (part, corner) in enumerate(zip(join.inputs, join.corners, strict=True)):
            offset = whole.offset + int(np.dot(corner, whole.strides))
            place, layer = Strided(offset, part.shape, whole.strides), part.layer
            own = _as_shaped(place, layer.shape) if layer not in self._places and _is_whole(part) else None
            if own and all(_within(loops, own) for loops in self._views[layer]):
                self._place(layer, Located(buffer, own))
                continue
            copy = RowWise(
                name=f"{join.name}.copy{number}",
                family=f"{join.family}.copy{number}",
                kind="copy",
                location=join.location,
                shape=part.shape,
                inputs=(part,),
                kernel="activation",
            )
            self._place(copy, Located(buffer, place))
            yield copy


def _long_axes(loops: Strided) -> list[tuple[int, int]]:
    return [(size, stride) for size, stride in zip(loops.sizes, loops.strides, strict=True) if size > 1]


def _is_whole(view: View) -> bool:
    whole = view.layer.whole.loops
    return (
        not view.loops.offset
        and view.shape[-1] == whole.sizes[-1]
        and _long_axes(view.loops) == _long_axes(whole)
    )


def _as_shaped(place: Strided, shape: Shape) -> Strided:
    """`shape` has the same axes, but for those of size 1."""
    strides = iter(stride for size, stride in zip(place.sizes[:-1], place.strides, strict=False) if size > 1)
    return Strided(place.offset, shape, (*(next(strides) if size > 1 else 0 for size in shape[:-1]), 1))


def _within(loops: Strided, place: Strided) -> Strided | None:
    """The loops count through a tensor that lies at `place`. The result is None if no loops give those addresses."""
    *outer, last = zip(padded_shape(place.sizes), place.strides, strict=True)
    axes = [last]
    for size, stride in reversed(outer):
        if stride == prod(axes[0]):
            axes[0] = size * axes[0][0], axes[0][1]
        elif size > 1:
            axes.insert(0, (size, stride))
    sizes, strides = zip(*axes, strict=True)
    moves = [stride if size > 1 else 0 for size, stride in zip(loops.sizes, loops.strides, strict=True)]
    start, *steps = np.transpose(np.unravel_index([loops.offset, *moves], sizes))
    if (start + (np.array(loops.sizes) - 1) @ np.array(steps) >= sizes).any():
        return None
    return Strided(
        place.offset + int(start @ strides), loops.sizes, tuple(int(step @ strides) for step in steps)
    )
