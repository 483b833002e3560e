"""This module finds the access pattern that visits given places in a buffer."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.layers import Pattern


class _Loop(NamedTuple):
    wrap: int
    stride: int


def strided(places: NDArray[Any]) -> Pattern | None:
    """The pattern reads `places` in C order. It is None if no nested loops can."""
    loops = _loops(places.reshape(-1))
    if loops is None:
        return None
    outermost_first = loops[::-1] or [_Loop(1, 1)]
    return {
        "sizes": [loop.wrap for loop in outermost_first],
        "strides": [loop.stride for loop in outermost_first],
    }


def padded(places: NDArray[Any], channels: int) -> Pattern | None:
    """The pattern reads `places`, [pixel, channel], and fills each pixel up to `channels` with zeros.

    A DMA pads where a loop runs off the end of a dimension, so each loop needs a dimension of its own.
    """
    inner, outer = _loops(places[0]), _loops(places[:, 0])
    if inner is None or outer is None or len(inner) > 1 or (places != places[:, :1] + places[0]).any():
        return None
    loops = [*(inner or [_Loop(1, 1)]), *outer]
    nested = sorted(loops if any(loop.stride == 1 for loop in loops) else [*loops, _Loop(1, 1)], key=_nesting)
    if any(b.stride % a.stride or b.stride < a.wrap * a.stride for a, b in pairwise(nested)):
        return None
    shape = [b.stride // a.stride for a, b in pairwise(nested)] + [nested[-1].wrap]
    boundary, wraps = [loop.wrap for loop in nested], [channels, *(loop.wrap for loop in outer)]
    return {
        "buffer_dimension": shape,
        **({} if boundary == shape else {"boundary_dimension": boundary}),
        "tiling_dimension": [1] * len(nested),
        "tile_traversal": [
            {"dimension": nested.index(loop), "stride": 1, "wrap": wrap}
            for loop, wrap in zip(loops, wraps, strict=True)
        ],
    }


def _nesting(loop: _Loop) -> tuple[int, int]:
    return loop.stride, loop.wrap


def _loops(places: NDArray[Any]) -> list[_Loop] | None:
    """The loops are listed innermost first. `places` starts at 0."""
    loops = []
    while len(places) > 1:
        steps = np.diff(places)
        breaks = np.flatnonzero(steps != steps[0])
        wrap = int(breaks[0]) + 1 if len(breaks) else len(places)
        if len(places) % wrap or steps[0] < 1 or (np.diff(places.reshape(-1, wrap)) != steps[0]).any():
            return None
        loops.append(_Loop(wrap, int(steps[0])))
        places = places[::wrap]
    return loops
