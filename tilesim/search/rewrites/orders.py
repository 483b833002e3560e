"""An Order lists the elements that a pattern visits. A rewrite rearranges the list, and its loops are found again."""

from collections.abc import Sequence
from dataclasses import replace
from math import isqrt
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tilesim.design.patterns import Pattern, Tiling, TilingLoop
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen

MAX_ELEMENTS = 2**23


class Inapplicable(Exception):
    """A rewrite can't be made here. The message says why."""


@frozen
class Order:
    """Each row of `points` is an element's coordinates. There is one coordinate, unless the pattern pads."""

    points: NDArray[np.int64]
    shape: tuple[int, ...] = ()  # of a padded pattern's buffer
    boundary: tuple[int, ...] = ()

    @classmethod
    def of(cls, pattern: Pattern | None) -> Self:
        if pattern is None or pattern.count > MAX_ELEMENTS:
            raise Inapplicable("a pattern is too long to rewrite")
        if not pads(pattern):
            return cls(pattern.order()[:, np.newaxis])
        tiling, *more = pattern.tilings
        if more:
            raise Inapplicable("a list of patterns pads")
        points = np.array([tiling.offset])
        for loop in tiling.loops:
            steps = np.zeros((loop.wrap, 1, len(tiling.shape)), np.int64)
            steps[:, 0, loop.dimension] = np.arange(loop.wrap) * loop.stride
            points = (steps + points).reshape(-1, len(tiling.shape))
        return cls(points, tiling.shape, tiling.boundary)

    def rounds(self, *lengths: int) -> NDArray[np.int64]:
        """Cuts the points into rounds of that shape."""
        return self.points.reshape(-1, *lengths, self.points.shape[1])

    def visiting(self, points: NDArray[Any], where: Location) -> Pattern:
        """Finds the nest of loops that visits these points of the same buffer."""
        points = points.reshape(-1, self.points.shape[1])
        offset, loops = tuple(map(int, points[0])), _loops(points)
        if self.shape and (tiling := Tiling(self.shape, self.boundary, offset, loops)).overhang() is not None:
            return Pattern((tiling,), where)
        return Pattern((flattened(tiling) if self.shape else _flat(offset[0], loops),), where)


def _loops(points: NDArray[np.int64]) -> tuple[TilingLoop, ...]:
    loops = []
    while len(points) > 1:
        steps = np.diff(points, axis=0)
        breaks = np.flatnonzero((steps != steps[0]).any(axis=1)) + 1
        wrap = int(np.gcd.reduce(breaks, initial=len(points)))
        if wrap == 1 or steps[0].min() < 0 or np.count_nonzero(steps[0]) > 1:
            raise Inapplicable("no nest of loops visits the elements in that order")
        loops.append(TilingLoop(int(steps[0].argmax()), int(steps[0].max()), wrap))
        points = points[::wrap]
    return tuple(loops) or (TilingLoop(0, 1, 1),)


def _flat(offset: int, loops: Sequence[TilingLoop]) -> Tiling:
    extent = offset + sum((loop.wrap - 1) * loop.stride for loop in loops) + 1
    return Tiling((extent,), (extent,), (offset,), tuple(loops))


def flattened(tiling: Tiling) -> Tiling:
    """Returns a tiling that doesn't pad in one dimension, with the fewest loops."""
    loops: list[TilingLoop] = []
    for dimension, stride, wrap in tiling.loops:
        stride *= tiling.pitches[dimension]
        if loops and stride == loops[-1].stride * loops[-1].wrap:
            loops[-1] = loops[-1]._replace(wrap=loops[-1].wrap * wrap)
        elif wrap > 1:
            loops.append(TilingLoop(0, stride, wrap))
    offset = sum(start * pitch for start, pitch in zip(tiling.offset, tiling.pitches, strict=True))
    return _flat(offset, loops or [TilingLoop(0, 1, 1)])


def divisors(number: int) -> list[int]:
    small = [n for n in range(1, isqrt(number) + 1) if number % n == 0]
    return sorted({*small, *(number // n for n in small)})


def pads(pattern: Pattern) -> bool:
    return any(tiling.overhang() is not None for tiling in pattern.tilings)


def is_linear(pattern: Pattern, size: int) -> bool:
    """Says whether the pattern visits a whole buffer once, in order."""
    return not pads(pattern) and [*map(flattened, pattern.tilings)] == [_flat(0, [TilingLoop(0, 1, size)])]


def span(pattern: Pattern | None) -> range:
    """Finds the part of its buffer that a pattern reaches. One that pads reaches whole rows."""
    assert pattern

    def reach(tiling: Tiling) -> tuple[int, int]:
        if tiling.overhang() is None:
            return flattened(tiling).offset[0], flattened(tiling).shape[0]
        low, high = tiling.span(len(tiling.shape) - 1)
        return max(low, 0) * tiling.pitches[-1], min(high + 1, tiling.boundary[-1]) * tiling.pitches[-1]

    starts, stops = zip(*map(reach, pattern.tilings), strict=True)
    return range(min(starts), max(stops))


def within(pattern: Pattern | None, part: range) -> Pattern:
    """Moves a pattern into a buffer that holds only that part of its own."""
    assert pattern

    def moved(tiling: Tiling) -> Tiling:
        if tiling.overhang() is None:
            flat = flattened(tiling)
            return _flat(flat.offset[0] - part.start, flat.loops)
        first, odd = divmod(part.start, tiling.pitches[-1])
        if odd:
            raise Inapplicable("a band starts within a row that is padded")
        rows = min(len(part) // tiling.pitches[-1], tiling.boundary[-1] - first)
        offset = *tiling.offset[:-1], tiling.offset[-1] - first
        return Tiling((*tiling.shape[:-1], rows), (*tiling.boundary[:-1], rows), offset, tiling.loops)

    return replace(pattern, tilings=tuple(map(moved, pattern.tilings)))


def joined(patterns: Sequence[Pattern | None]) -> Pattern:
    """Runs patterns one after the other, as one nest of loops if there is one."""
    orders, given = [Order.of(pattern) for pattern in patterns], [pattern for pattern in patterns if pattern]
    try:
        if len({(order.shape, order.boundary) for order in orders}) == 1:
            return orders[0].visiting(np.concatenate([order.points for order in orders]), given[0].location)
    except Inapplicable:
        pass
    return Pattern(tuple(tiling for pattern in given for tiling in pattern.tilings), given[0].location)
