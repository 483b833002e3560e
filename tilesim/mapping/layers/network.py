"""A network is a list of layers. Each gives one tensor of bfloat16, whose rows are padded to whole words."""

from collections.abc import Callable, Mapping
from dataclasses import field
from itertools import accumulate
from math import prod
from operator import mul
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.design.tables import Expectation, Port
from tilesim.kernel.library.common import round_up
from tilesim.machine.dtypes import bfloat16
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen

Shape = tuple[int, ...]
Lazy = Callable[[], NDArray[Any]]  # a timing run never asks for the values

ELEMENT = bfloat16.bytes
PAIR = 2  # a row is padded to a multiple of so many elements; this is part of the workload's format
GROUP_MULTIPLE = 16  # so is this: the quantised weights that share a scale are a multiple of so many
HUGE = 2.0**122  # it stands for infinity, which would make a NaN of a product with zero

_DIVIDING = {"divide", "reciprocal", "sqrt", "rsqrt"}
_LARGEST_QUOTIENT = 2.0**60  # its square is finite too


def with_finite_padding(arguments: Mapping[str, object], width: int) -> dict[str, object]:
    """A kernel also works on the padding of odd rows. A later product weighs that by 0, so it must be finite."""
    may_overflow = not _DIVIDING.isdisjoint((arguments.get("function"), arguments.get("operation")))
    bounds = {"low": -_LARGEST_QUOTIENT, "high": _LARGEST_QUOTIENT} if may_overflow and width % PAIR else {}
    return {**bounds, **arguments}


def padded_shape(shape: Shape) -> Shape:
    return (*shape[:-1], round_up(shape[-1], PAIR))


def dense_strides(shape: Shape) -> Shape:
    return tuple(accumulate(shape[:0:-1], mul, initial=1))[::-1]


class Strided(NamedTuple):
    """Nested loops visit some elements. The outermost is first."""

    offset: int
    sizes: Shape
    strides: Shape

    @classmethod
    def of(cls, shape: Shape) -> "Strided":
        """The loops visit a whole tensor."""
        return cls(0, shape, dense_strides(padded_shape(shape)))

    @property
    def count(self) -> int:  # type: ignore[override]
        return prod(self.sizes)

    @property
    def end(self) -> int:
        return (
            self.offset
            + 1
            + sum((size - 1) * step for size, step in zip(self.sizes, self.strides, strict=True))
        )

    @property
    def is_whole_words(self) -> bool:
        """A DMA channel can read such rows: each lies side by side, and starts on a word."""
        *outer, (width, step) = zip(self.sizes, self.strides, strict=True)
        starts = [self.offset, *(stride for size, stride in outer if size > 1)]
        return (step == 1 or width == 1) and not any(start % PAIR for start in starts)

    def indices(self) -> NDArray[np.int64]:
        steps = (np.arange(size) * stride for size, stride in zip(self.sizes, self.strides, strict=True))
        return np.asarray(sum(np.ix_(*steps), self.offset), np.int64)

    def select(self, flat: NDArray[Any]) -> NDArray[Any]:
        """The result shares `flat`'s memory."""
        assert self.end <= len(flat)
        steps = [stride * flat.itemsize for stride in self.strides]
        return np.lib.stride_tricks.as_strided(flat[self.offset :], self.sizes, steps)


class View(NamedTuple):
    """A layer reads these elements of an earlier one's tensor."""

    layer: "Layer"
    loops: Strided

    @property
    def shape(self) -> Shape:
        return self.loops.sizes

    def looping(self, sizes: Shape, strides: Shape) -> "View":
        return View(self.layer, Strided(self.loops.offset, sizes, strides))


@frozen(eq=False, kw_only=True)
class Layer:
    name: str
    family: str  # the name that its repeats share
    kind: str  # for people
    location: Location
    shape: Shape
    inputs: tuple[View, ...] = ()

    @property
    def whole(self) -> View:
        return View(self, Strided.of(self.shape))


@frozen(eq=False, kw_only=True)
class Constant(Layer):
    values: Lazy


@frozen(eq=False, kw_only=True)
class OnHost(Layer):
    """The host has this tensor before an iteration starts: it is an input, or is computed from inputs."""

    values: Callable[[int], NDArray[Any]]  # of an iteration
    is_input: bool = False


@frozen(eq=False, kw_only=True)
class Join(Layer):
    """Each input lies at its corner, and `fill` is everywhere else. This is how tensors are joined or padded."""

    corners: tuple[Shape, ...]
    fill: float = 0


class Weights(NamedTuple):
    """`values` are [output, input]. With fewer `bits` than 16 they are integers, and stand for `(q - zero) * scale`."""

    values: Lazy
    bias: Lazy | None = None
    bits: int = 16
    groups: int = 1  # of inputs; `scales` and `zeros` are [output, group]
    scales: Lazy | None = None
    zeros: Lazy | None = None


@frozen(eq=False, kw_only=True)
class Product(Layer):
    """A matrix product, or a convolution, sums over the last axis of its first input and the `taps` before that.

    The input is [*batch, *rows, *taps, k], and `target` is [*batch, *rows, n]. The other factor is `weights`,
    or a second input that is [*batch, k, n] or, if it is `transposed`, [*batch, n, k].
    """

    target: Strided
    batch: int = 0  # axes
    taps: int = 0  # axes
    weights: Weights | None = None
    transposed: bool = False
    finish: Mapping[str, object] = field(default_factory=dict)  # arguments of `block_finish`


@frozen(eq=False, kw_only=True)
class RowWise(Layer):
    """A library kernel works on each row. An input has the layer's shape, or one number for each row."""

    kernel: Literal["activation", "arithmetic", "softmax", "row_max", "layer_norm", "rms_norm", "rope"]
    arguments: Mapping[str, object] = field(default_factory=dict)
    tables: Mapping[str, Lazy] = field(default_factory=dict)  # the values of the kernel's constants


@frozen(eq=False, kw_only=True)
class Window(Layer):
    """A window slides over each channel of images that are [batch, row, col, channel], and are padded already."""

    kernel: Literal["depthwise", "pool2d"]
    window: tuple[int, int]
    stride: int
    arguments: Mapping[str, object] = field(default_factory=dict)
    weights: Weights | None = None  # `values` are [channel, tap]


class Output(NamedTuple):
    name: str
    location: Location
    view: View
    port: Port


class Network(NamedTuple):
    name: str
    location: Location
    iterations: int
    layers: tuple[Layer, ...]  # each after those that it reads
    outputs: tuple[Output, ...]
    tiles: int | None = None  # the most compute tiles to use
    expectations: tuple[Expectation, ...] = ()
    tokens: int = 0  # in an iteration
