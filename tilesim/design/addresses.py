"""A NumPy view of a memory gives a descriptor's addresses."""

from math import gcd
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tilesim.design.ops import Access

T = TypeVar("T", bound=np.generic)


def window(words: NDArray[T], access: Access) -> NDArray[T]:
    """Returns the words that the access touches, in its order, without the padding. NumPy checks the bounds."""
    outer_first, size = access.dimensions[::-1], words.itemsize
    shape, strides = [d.wrap for d in outer_first], [d.step * size for d in outer_first]
    return np.ndarray(shape, words.dtype, words, access.offset * size, strides)


def padded(words: NDArray[T], access: Access) -> NDArray[T]:
    """Returns what a `window` sends, as a row with its zeros in place."""
    outer_first = access.dimensions[::-1]
    sent = np.zeros([d.length for d in outer_first], words.dtype)
    sent[tuple(slice(d.before, d.before + d.wrap) for d in outer_first)] = words
    return sent.reshape(-1)


def touched(accesses: list[Access], words: int) -> NDArray[np.bool_]:
    """Says which of a memory's words any of the accesses touches."""
    mask = np.zeros(words, np.bool_)
    for access in set(accesses):
        window(mask, access)[...] = True
    return mask


def covers_once(accesses: list[Access], words: int) -> bool:
    """Says whether the accesses together touch every word exactly once."""
    if sum(access.words for access in accesses) != words or any(access.end > words for access in accesses):
        return False
    return len(accesses) == len(accesses[0].dimensions) == 1 or bool(touched(accesses, words).all())


def pieces(access: Access, most: int, grain: int) -> list[Access]:
    """Cuts an access along its outermost dimension. Each piece but the last has a multiple of `grain` words."""
    *inner, outermost = access.dimensions
    if any(dimension.padded for dimension in access.dimensions):
        return [access]
    least = grain // gcd(grain, access.words // outermost.wrap)
    items = -(-outermost.wrap // (most * least)) * least
    return [
        Access(
            access.offset + first * outermost.step,
            (*inner, outermost._replace(wrap=min(items, outermost.wrap - first))),
        )
        for first in range(0, outermost.wrap, items)
    ]
