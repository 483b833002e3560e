"""A tensor of the model is a table of places in some layer's result. Data moves only if a DMA can't read it so."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.evaluation import finite
from tilesim.frontends.onnx.views import MAX_ELEMENTS, TooLarge, Unsupported
from tilesim.mapping.layers.network import PAIR, Shape, Strided, padded_shape, round_up

Places = NDArray[np.integer[Any]]

_LARGEST_SELECTION = 2**24  # elements of a matrix of ones and zeros that reorders rows


class Read(NamedTuple):
    entry: "Entry"
    loops: Strided


@dataclass(eq=False)
class Entry:
    """This is one entry of the workload's `inputs` or `layers`. Arrays among its `keys` become files."""

    name: str
    use: str
    shape: Shape
    inputs: list[Read] = field(default_factory=list)
    keys: dict[str, Any] = field(default_factory=dict)
    origin: str = ""  # the name of the model's node that began it

    @property
    def on_host(self) -> bool:
        return self.use in ("input", "gather", "host")


@dataclass(frozen=True, eq=False)
class Tensor:
    entry: Entry
    places: Places

    @classmethod
    def of(cls, entry: Entry) -> "Tensor":
        if prod(entry.shape) > 4 * MAX_ELEMENTS:
            raise TooLarge(prod(entry.shape))
        shape = padded_shape(entry.shape)
        return cls(entry, np.arange(prod(shape), dtype=np.int32).reshape(shape)[..., : entry.shape[-1]])

    @property
    def shape(self) -> Shape:
        return self.places.shape

    def at(self, places: Places) -> "Tensor":
        return Tensor(self.entry, np.asarray(places))

    def transposed(self, order: Sequence[int] | NDArray[Any]) -> "Tensor":
        return self.at(self.places.transpose(tuple(order)))

    def reshaped(self, *shape: int) -> "Tensor":
        return self.at(self.places.reshape(shape))

    @property
    def order(self) -> list[int]:
        """The axes are stored in this order, the outermost first. One of size 1 is last if no other is dense."""
        steps = [abs(step) or np.inf for step in _steps(self.places)]
        order = sorted(range(len(steps)), key=lambda axis: -steps[axis])
        if 1 not in steps and 1 in self.shape:
            order.append(order.pop(max(n for n, axis in enumerate(order) if self.shape[axis] == 1)))
        return order


def _steps(places: Places) -> list[int]:
    """The first step along each axis moves so far."""
    lines = (np.moveaxis(places, axis, -1)[(0,) * (places.ndim - 1)] for axis in range(places.ndim))
    return [int(line[1]) - int(line[0]) if len(line) > 1 else 0 for line in lines]


def loops_of(places: Places) -> Strided | None:
    """One loop for each axis visits the places, or else the result is None."""
    first, strides = int(places.flat[0]), _steps(places)
    loops = Strided(first, places.shape, (*strides[:-1], strides[-1] if places.shape[-1] > 1 else 1))
    return loops if min(strides) >= 0 and np.array_equal(loops.indices(), places) else None


def factored(places: Places) -> Places:
    """Each axis is split into as many as it takes for one loop to visit each, if that can be."""
    shape: list[int] = []
    for axis in range(places.ndim):
        line, sizes = np.moveaxis(places, axis, -1)[(0,) * (places.ndim - 1)], list[int]()
        while len(line) > 1:
            breaks = np.flatnonzero(np.diff(line) != line[1] - line[0])
            run = int(breaks[0]) + 1 if len(breaks) and len(line) % (breaks[0] + 1) == 0 else len(line)
            sizes.insert(0, run)
            line = line[::run]
        shape += sizes or [1]
    return places.reshape(shape)


class Draft:
    """A draft is the workload so far."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.origin = ""  # the name of the node in hand
        self._counts: Counter[str] = Counter()
        self._names: set[str] = set()
        self._made: dict[tuple[Entry, Shape, bytes], Read] = {}

    def named(self, stem: str, numbered: bool = True) -> str:
        name = stem
        while name in self._names or (numbered and name == stem):
            self._counts[stem] += 1
            name = f"{stem}{self._counts[stem]}"
        self._names.add(name)
        return name

    def add(
        self, use: str, shape: Shape, inputs: Sequence[Read] = (), stem: str = "", /, **keys: Any
    ) -> Tensor:
        given = {key: value for key, value in keys.items() if value is not None}
        self.entries.append(
            Entry(self.named(stem or use), use, tuple(shape), list(inputs), given, self.origin)
        )
        return Tensor.of(self.entries[-1])

    def constant(self, values: NDArray[Any]) -> Tensor:
        shape = values.shape or (1,)
        return self.add("constant", shape, shape=list(shape), data=finite(values)).reshaped(*values.shape)

    def read(self, tensor: Tensor) -> Read:
        """A layer reads the tensor with this pattern. Layers that reorder it are added first, if need be."""
        loops = loops_of(tensor.places)
        if loops and (loops.is_whole_words or tensor.entry.on_host):
            return Read(tensor.entry, loops)
        key = tensor.entry, tensor.shape, tensor.places.tobytes()
        if key not in self._made:
            self._made[key] = self.read(self._reordered(tensor))
        return self._made[key]

    def spread(self, tensor: Tensor) -> tuple[Tensor, Places] | None:
        """Each row may take the same elements from a run of them. The result is those runs, and the elements."""
        rows = tensor.places.reshape(-1, tensor.shape[-1])
        firsts = rows.min(1) // PAIR * PAIR
        columns = rows[0] - firsts[0]
        span = int(columns.max()) + 1
        if not np.array_equal(rows, firsts[:, np.newaxis] + columns) or span > 16 * round_up(
            len(columns), PAIR
        ):
            return None
        return tensor.at((firsts[:, np.newaxis] + np.arange(span)).reshape(*tensor.shape[:-1], span)), columns

    def _reordered(self, tensor: Tensor) -> Tensor:
        """The result has the same elements, in a layout that is nearer to the model's order."""
        width, parts = tensor.shape[-1], factored(tensor.places)
        loops = loops_of(parts)
        if (
            loops
            and (loops.is_whole_words or tensor.entry.on_host)
            and (parts.shape[-1] == width or parts.shape[-1] % PAIR == 0)
        ):
            return self.add("activation", parts.shape, [Read(tensor.entry, loops)], "copy").reshaped(
                *tensor.shape
            )
        if (found := self.spread(tensor)) and found[0].shape[-1] * width <= _LARGEST_SELECTION:
            runs, columns = found
            if loops_of(factored(runs.places)) and not np.array_equal(runs.places, tensor.places):
                ones = np.eye(runs.shape[-1], dtype=np.float32)[columns]
                return self.add(
                    "matmul", tensor.shape, [self.read(runs)], "select", filters=width, weights=ones
                )
        if loops and 1 in loops.strides[:-1] and (axis := loops.strides.index(1)) < parts.ndim - 1:
            size = parts.shape[axis]
            if size * size <= _LARGEST_SELECTION:
                rows = tensor.at(np.moveaxis(parts, axis, -1))
                inputs = [self.read(self.constant(np.eye(size))), self.read(rows)]
                turned = self.add(
                    "matmul", (*rows.shape[:-2], size, rows.shape[-2]), inputs, "transpose", transposed=True
                )
                return turned.at(np.moveaxis(turned.places, -2, axis).reshape(tensor.shape))
        raise Unsupported("the nodes before it leave its elements in an order that no nested loops visit")
