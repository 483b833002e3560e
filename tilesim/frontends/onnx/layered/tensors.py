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
from tilesim.kernel.library.common import round_up
from tilesim.mapping.layers.network import PAIR, Shape, Strided, padded_shape
from tilesim.spec.frozen import frozen

Places = NDArray[np.integer[Any]]

_LONGEST_SELECTION = 2**12  # the side of a matrix of ones and zeros that reorders rows
_LARGEST_SELECTION = _LONGEST_SELECTION**2
_SPARSEST = (
    16  # a selection reads no more than so many elements for each that it keeps, if there is another way
)
_LONGEST_TURN = 128  # elements of a row that are transposed together, if it divides so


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


@frozen(eq=False)
class Tensor:
    entry: Entry
    places: Places
    uncut: "Tensor | None" = None  # a node picked the elements from this, which may be easier to read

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
        return Tensor(self.entry, np.asarray(places), self.uncut)

    def cut(self, places: Places) -> "Tensor":
        """The places are some of the tensor's own."""
        return Tensor(self.entry, np.asarray(places), None if loops_of(self.places) else self)

    def within(self, other: "Tensor") -> "Tensor":
        """The result has the same places in another layer of the same shape."""
        return Tensor(other.entry, self.places, self.uncut and self.uncut.within(other))

    def transposed(self, order: Sequence[int] | NDArray[Any]) -> "Tensor":
        return self.at(self.places.transpose(tuple(order)))

    def reshaped(self, *shape: int) -> "Tensor":
        return self.at(self.places.reshape(shape))

    @property
    def order(self) -> list[int]:
        """The axes are stored in this order, outermost first. One of size 1 is last if no other runs along a row."""
        lines = (np.unique(_line(self.places, axis)) for axis in range(len(self.shape)))
        steps = [np.diff(line).min() if len(line) > 1 else np.inf for line in lines]
        order = sorted(range(len(steps)), key=lambda axis: -steps[axis])
        if (
            1 in self.shape
            and min(steps) > 1
            and not (min(steps) < self.entry.shape[-1] <= _LONGEST_SELECTION)
        ):
            order.append(order.pop(max(n for n, axis in enumerate(order) if self.shape[axis] == 1)))
        return order


def _line(places: Places, axis: int) -> Places:
    return np.asarray(np.moveaxis(places, axis, -1)[(0,) * (places.ndim - 1)])


def _steps(places: Places) -> list[int]:
    """The first step along each axis moves so far."""
    lines = (_line(places, axis) for axis in range(places.ndim))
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
        line, sizes = _line(places, axis), list[int]()
        while len(line) > 1:
            breaks = np.flatnonzero(np.diff(line) != line[1] - line[0])
            run = int(breaks[0]) + 1 if len(breaks) and len(line) % (breaks[0] + 1) == 0 else len(line)
            sizes.insert(0, run)
            line = line[::run]
        shape += sizes or [1]
    return places.reshape(shape)


def spread(tensor: Tensor, sparsest: int = _SPARSEST) -> tuple[Tensor, Places] | None:
    """Each row may take the same elements from a run of them. The result is those runs, and the elements."""
    rows = tensor.places.reshape(-1, tensor.shape[-1])
    firsts = rows.min(1, keepdims=True) // PAIR * PAIR
    columns = rows[0] - firsts[0]
    span = int(columns.max()) + 1
    if span > min(sparsest * round_up(len(columns), PAIR), 4 * MAX_ELEMENTS // len(rows)):
        return None
    if not np.array_equal(rows, firsts + columns):
        return None
    return tensor.at((firsts + np.arange(span)).reshape(*tensor.shape[:-1], span)), columns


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

    def settled(self, tensor: Tensor) -> Tensor:
        """The result has the same elements, which one loop for each axis visits."""
        if loops_of(tensor.places):
            return tensor
        order = tensor.order
        entry, loops = self.read(tensor.transposed(order))
        return Tensor(entry, loops.indices()).transposed(np.argsort(order))

    def mixed(self, x: Tensor, axis: int, matrix: NDArray[Any], stem: str) -> Tensor:
        """Each line of the tensor along the axis is multiplied by the matrix, which is [output, input]."""
        order = [each for each in x.order if each != axis]
        order.insert(len(order) - (axis != x.order[-1]), axis)
        rows, count = x.transposed(order), len(matrix)
        if order[-1] == axis:
            result = self.add(
                "matmul", (*rows.shape[:-1], count), [self.read(rows)], stem, filters=count, weights=matrix
            )
        else:
            inputs = [self.read(self.constant(matrix)), self.read(rows)]
            result = self.add("matmul", (*rows.shape[:-2], count, rows.shape[-1]), inputs, stem)
        return result.transposed(np.argsort(order))

    # Each of these ways gives the same elements in a layout that is nearer to the model's order, or else None.

    def _reordered(self, tensor: Tensor) -> Tensor:
        ways = (
            self._copied,
            self._selected,
            self._turned,
            self._recut,
            self._resettled,
            self._gathered,
            self._picked,
        )
        for way in ways:
            if found := way(tensor):
                return found
        raise Unsupported("the nodes before it leave its elements in an order that no nested loops visit")

    def _copied(self, tensor: Tensor) -> Tensor | None:
        """More loops than there are axes may visit it."""
        loops = loops_of(parts := factored(tensor.places))
        if not loops or not (loops.is_whole_words or tensor.entry.on_host):
            return None
        if parts.shape[-1] != tensor.shape[-1] and parts.shape[-1] % PAIR:
            return None
        copy = self.add("activation", parts.shape, [Read(tensor.entry, loops)], "copy")
        return copy.reshaped(*tensor.shape)

    def _selected(self, tensor: Tensor, sparsest: int = _SPARSEST) -> Tensor | None:
        """A matrix of ones and zeros reorders each row."""
        if (
            not (found := spread(tensor, sparsest))
            or found[0].shape[-1] * tensor.shape[-1] > _LARGEST_SELECTION
        ):
            return None
        runs, columns = found
        if np.array_equal(runs.places, tensor.places):
            return None
        ones = _ones(columns, runs.shape[-1])
        return self.add("matmul", tensor.shape, [self.read(runs)], "select", filters=len(ones), weights=ones)

    def _turned(self, tensor: Tensor) -> Tensor | None:
        """An identity matrix times the transpose of the rows is their transpose. Long rows go piece by piece."""
        loops = loops_of(parts := factored(tensor.places))
        if not loops or 1 not in loops.strides[:-1]:
            return None
        axis = loops.strides.index(1)
        size = parts.shape[axis]
        if size > _LONGEST_TURN:
            size = max((n for n in range(8 * PAIR, _LONGEST_TURN + 1, PAIR) if size % n == 0), default=size)
        if size * size > _LARGEST_SELECTION:
            return None
        pieces = parts.reshape(*parts.shape[:axis], -1, size, *parts.shape[axis + 1 :])
        rows = tensor.at(np.moveaxis(pieces, axis + 1, -1))
        inputs = [self.read(self.constant(np.eye(size))), self.read(rows)]
        shape = *rows.shape[:-2], size, rows.shape[-2]
        turned = self.add("matmul", shape, inputs, "transpose", transposed=True)
        return turned.at(np.moveaxis(turned.places, -2, axis + 1).reshape(tensor.shape))

    def _recut(self, tensor: Tensor) -> Tensor | None:
        """What it was picked from is laid out plainly, and it is picked again."""
        if not (uncut := tensor.uncut):
            return None
        plain, moved = self.settled(uncut), np.full(prod(padded_shape(tensor.entry.shape)), -1)
        moved[uncut.places] = plain.places
        places = moved.take(tensor.places, mode="clip")
        return plain.at(places) if places.min() >= 0 else None

    def _resettled(self, tensor: Tensor) -> Tensor | None:
        """It is put in order along the axis that is stored last, before it is transposed."""
        is_stored_so = tensor.order[-1] == len(tensor.shape) - 1
        return None if is_stored_so or loops_of(tensor.places) else self.settled(tensor)

    def _gathered(self, tensor: Tensor) -> Tensor | None:
        """A matrix of ones and zeros reorders the rows along one axis."""
        places = tensor.places
        for axis in range(places.ndim - 1):
            line = _line(places, axis) - _line(places, axis).min()
            if not line.any() or loops_of(factored(line)):
                continue
            step, lowest = int(np.gcd.reduce(line)), places.min(axis, keepdims=True)
            span, along = int(line.max()) // step + 1, [-1 if n == axis else 1 for n in range(places.ndim)]
            if span * len(line) <= _LARGEST_SELECTION and np.array_equal(
                places, lowest + line.reshape(along)
            ):
                regular = Tensor(tensor.entry, lowest + (np.arange(span) * step).reshape(along))
                return self.mixed(regular, axis, _ones(line // step, span), "select")
        return None

    def _picked(self, tensor: Tensor) -> Tensor | None:
        """Several rows are selected together, from a run that holds them all. At worst that is the whole tensor."""
        *outer, width = tensor.shape
        places = np.pad(tensor.places, [(0, 0)] * len(outer) + [(0, width % PAIR)], "edge")
        for kept in reversed(range(len(outer) + 1)):
            rows = Tensor(tensor.entry, places.reshape(*outer[:kept], -1))
            if result := self._selected(rows, sparsest=_LARGEST_SELECTION):
                return result.at(result.places.reshape(places.shape)[..., :width])
        return None


def _ones(columns: Places, width: int) -> NDArray[np.float32]:
    """Each row of the matrix has a one in its column."""
    return np.asarray(columns[:, np.newaxis] == np.arange(width), np.float32)
