"""A loop over NumPy arrays can run as native code, where whole-array operations would be slow or obscure."""

from array import array
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, ParamSpec

import numpy as np

from tilesim.native.primitives import address_of
from tilesim.native.structs import Integers, Routine

P = ParamSpec("P")


def native(function: Callable[P, int]) -> Callable[P, int]:
    """Marks a function of integers and `Integers`. Native code doesn't check its indices."""

    @wraps(function)
    def call(*arguments: Any) -> int:
        passed = [_header(each) if isinstance(each, np.ndarray) else int(each) for each in arguments]
        return routine_of(function)(
            *(each if isinstance(each, int) else each.buffer_info()[0] for each in passed)
        )

    return call  # type: ignore[return-value]


@cache
def routine_of(function: Callable[..., Any]) -> Routine:
    """LLVM is slow to load, so this imports it only when a routine is first wanted."""
    from tilesim.native.routines import routine

    return routine(function)


def _header(values: Integers) -> "array[int]":
    """It is laid out as a list's, with the width of a row in the place of the capacity."""
    assert values.dtype == np.int64
    assert values.flags.c_contiguous
    return array("q", [len(values), values.shape[-1], address_of(values)])
