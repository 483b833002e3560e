"""A loop over NumPy arrays can run as native code, where whole-array operations would be slow or obscure."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np

from tilesim.native.primitives import address_of

P = ParamSpec("P")


def native(function: Callable[P, int]) -> Callable[P, int]:
    """Marks a function of integers and `Integers`. Native code doesn't check its indices."""

    @wraps(function)
    def call(*arguments: Any) -> int:
        from tilesim.native.routines import routine  # LLVM is slow to load.

        headers = [_header(each) if isinstance(each, np.ndarray) else None for each in arguments]
        words = (
            int(each) if h is None else address_of(h) for each, h in zip(arguments, headers, strict=True)
        )
        return routine(function)(*words)

    return call  # type: ignore[return-value]


def _header(array: Any) -> Any:
    """It is laid out as a list's, with the width of a row in the place of the capacity."""
    assert array.dtype == np.int64
    assert array.flags.c_contiguous
    return np.array([len(array), array.shape[-1], address_of(array)], np.int64)
