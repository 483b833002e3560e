"""Access patterns: the order in which a DMA channel visits a buffer, in AMD's dialect or IRON's."""

from dataclasses import field, replace
from itertools import accumulate
from math import prod
from operator import mul
from typing import Annotated, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, ValidationInfo

from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.document import Items, Node, Table
from tilesim.spec.frozen import frozen
from tilesim.spec.schema import Count, Integer, Natural, OneOrMore, ReadBy, Schema, read, scope_of

PADDING = -1
MAX_LOOPS = 32


class TilingLoop(NamedTuple):
    dimension: int
    stride: int
    wrap: int


@frozen
class Tiling:
    """A tiling is nested loops over a shaped buffer. Dimension 0 is contiguous, and `loops[0]` is innermost.

    A coordinate below 0, or at or past its `boundary`, is padding and reads as zero.
    """

    shape: tuple[int, ...]
    boundary: tuple[int, ...]
    offset: tuple[int, ...]
    loops: tuple[TilingLoop, ...]

    @property
    def count(self) -> int:
        return prod(loop.wrap for loop in self.loops)

    @property
    def pitches(self) -> tuple[int, ...]:
        """Elements between neighbours along each dimension."""
        return tuple(accumulate(self.shape[:-1], mul, initial=1))

    def span(self, dimension: int) -> tuple[int, int]:
        """Returns the least and the greatest coordinate visited along a dimension."""
        travel = sum((loop.wrap - 1) * loop.stride for loop in self.loops if loop.dimension == dimension)
        return self.offset[dimension], self.offset[dimension] + travel

    def overhang(self) -> int | None:
        """Returns the first dimension along which the loops leave the buffer."""
        spans = enumerate(map(self.span, range(len(self.shape))))
        return next((d for d, (low, high) in spans if low < 0 or high >= self.boundary[d]), None)

    def order(self) -> NDArray[np.int64]:
        """Returns the index of each element visited, or PADDING."""
        index, inside = np.zeros(self.count, np.int64), np.ones(self.count, bool)
        for dimension, pitch in enumerate(self.pitches):
            coordinate = np.array([self.offset[dimension]])
            for loop in self.loops:
                stride = loop.stride if loop.dimension == dimension else 0
                coordinate = np.add.outer(np.arange(loop.wrap) * stride, coordinate).reshape(-1)
            inside &= (coordinate >= 0) & (coordinate < self.boundary[dimension])
            index += coordinate * pitch
        return np.where(inside, index, PADDING)


@frozen
class Pattern:
    """Tilings that run one after the other."""

    tilings: tuple[Tiling, ...]
    location: Location = field(compare=False)

    @property
    def count(self) -> int:
        return sum(tiling.count for tiling in self.tilings)

    @property
    def extent(self) -> int:
        """Elements that a buffer needs in order to hold the pattern."""
        return max(prod(tiling.shape) for tiling in self.tilings)

    def at(self, position: int) -> int:
        """Returns `order()[position]`, without making the rest."""
        for tiling in self.tilings:
            if position < tiling.count:
                break
            position -= tiling.count
        corner = list(tiling.offset)
        for loop in tiling.loops:
            position, turn = divmod(position, loop.wrap)
            corner[loop.dimension] += turn * loop.stride
        return int(replace(tiling, offset=tuple(corner), loops=()).order()[0])

    def order(self) -> NDArray[np.int64]:
        return np.concatenate([tiling.order() for tiling in self.tilings])


def linear(size: int, location: Location, start: int = 0) -> Pattern:
    """Elements `start` to `size`, in order."""
    return Pattern((Tiling((size,), (size,), (start,), (TilingLoop(0, 1, size - start),)),), location)


Counts = Annotated[OneOrMore[Count], Field(min_length=1, max_length=MAX_LOOPS)]


class Traversal(Schema):
    dimension: Natural
    stride: Natural
    wrap: Count


class AmdTiling(Schema):
    buffer_dimension: Counts | None = None
    tiling_dimension: Counts
    offset: OneOrMore[Integer] | None = None
    tile_traversal: Annotated[OneOrMore[Traversal], Field(max_length=MAX_LOOPS)] = ()
    boundary_dimension: Counts | None = None
    repetition: Count = 1

    def tiling(self, size: int | None) -> Tiling:
        rank = len(self.tiling_dimension)
        if self.buffer_dimension is None and (rank > 1 or size is None):
            raise invalid("missing-key", "this tiling needs a `buffer_dimension`", self.where())
        shape = self.buffer_dimension or (size or 0,)
        boundary, offset = self.boundary_dimension or shape, self.offset or (0,) * rank
        for key, values in ("buffer_dimension", shape), ("offset", offset), ("boundary_dimension", boundary):
            if len(values) != rank:
                message = f"`{key}` has {len(values)} dimensions, but `tiling_dimension` has {rank}"
                raise invalid("value", message, self.where(key))
        if any(edge > extent for edge, extent in zip(boundary, shape, strict=True)):
            message = "`boundary_dimension` lies outside `buffer_dimension`"
            raise invalid("value", message, self.where("boundary_dimension"))
        loops = [TilingLoop(dimension, 1, wrap) for dimension, wrap in enumerate(self.tiling_dimension)]
        for step in self.tile_traversal:
            if step.dimension >= rank:
                message = f"there is no dimension {step.dimension}; this tiling has 0 to {rank - 1}"
                raise invalid("value", message, step.where("dimension"))
            loops.append(TilingLoop(step.dimension, step.stride, step.wrap))
        return Tiling(shape, boundary, offset, (*loops, TilingLoop(0, 0, self.repetition)))


class IronTiling(Schema):
    sizes: Counts
    strides: OneOrMore[Natural] | None = None
    offset: Natural = 0

    def tiling(self, size: int | None) -> Tiling:
        wraps = self.sizes[::-1]
        strides = self.strides[::-1] if self.strides else tuple(accumulate(wraps[:-1], mul, initial=1))
        if len(strides) != len(wraps):
            message = f"there are {len(wraps)} `sizes` but {len(strides)} `strides`"
            raise invalid("value", message, self.where("strides"))
        loops = tuple(TilingLoop(0, stride, wrap) for stride, wrap in zip(strides, wraps, strict=True))
        extent = self.offset + sum((loop.wrap - 1) * loop.stride for loop in loops) + 1
        return Tiling((extent,), (extent,), (self.offset,), loops)


@frozen
class PatternEntry:
    """This is a pattern as written, before the size of its buffer is known."""

    entries: tuple[AmdTiling | IronTiling, ...]
    location: Location

    def over(self, size: int | None) -> Pattern:
        pattern = Pattern(tuple(entry.tiling(size) for entry in self.entries), self.location)
        if pattern.count > 2**48:
            raise invalid("limit", "a pattern visits at most 2**48 elements", self.location)
        return pattern


def _entry(node: Node, info: ValidationInfo) -> PatternEntry:
    def dialect(item: Node) -> type[Schema]:
        iron = isinstance(item, Table) and ("sizes" in item or "strides" in item)
        return IronTiling if iron else AmdTiling

    items = node if isinstance(node, Items) and node else [node]
    return PatternEntry(tuple(read(dialect(item), item, scope_of(info)) for item in items), node.location)


PatternField = Annotated[PatternEntry, ReadBy(_entry)]
