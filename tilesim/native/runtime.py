"""These functions give native code the operations of Python's lists. Each takes the address of a list's header."""

from tilesim.native.image import CAPACITY, ITEMS
from tilesim.native.primitives import WORD, memmove, peek, poke
from tilesim.native.structs import interpreted

_CAPACITY, _ITEMS = CAPACITY * WORD, ITEMS * WORD


@interpreted
def grow(items: int) -> None:
    """The image does this, as it owns the memory."""
    raise NotImplementedError


@interpreted
def assertion_failed(line: int) -> None:
    raise AssertionError(f"an assertion on line {line} failed in native code")


def append(items: int, value: int) -> None:
    length = peek(items)
    if length == peek(items + _CAPACITY):
        grow(items)
    poke(peek(items + _ITEMS) + length * WORD, value)
    poke(items, length + 1)


def remove(items: int, index: int, count: int) -> None:
    length = max(index, peek(items) - count)
    if index < length:
        gap = peek(items + _ITEMS) + index * WORD
        memmove(gap, gap + count * WORD, (length - index) * WORD)
    poke(items, length)


def pop(items: int, index: int) -> int:
    value = peek(peek(items + _ITEMS) + index * WORD)
    remove(items, index, 1)
    return value


def bisect_right(items: list[int], value: int) -> int:
    """What is looked for is nearly always recent, so the last few items are tried first."""
    low, high = 0, len(items)
    while low < high:
        middle = high - 1 if len(items) - high < 4 else (low + high) >> 1
        if items[middle] > value:
            high = middle
        else:
            low = middle + 1
    return low


def least(items: list[int]) -> int:
    best = items[0]
    for item in items:
        best = min(best, item)
    return best


def greatest(items: list[int]) -> int:
    best = items[0]
    for item in items:
        best = max(best, item)
    return best
