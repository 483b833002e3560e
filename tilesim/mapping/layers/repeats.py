"""What repeats in a sequence becomes a loop, so that programs stay short."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from tilesim.design.ops import Loop, Op, Ops

T = TypeVar("T", bound=Hashable)

_LONGEST_PERIOD = 128


def looped(items: Sequence[T], lower: Callable[[T], Ops]) -> Ops:
    """`lower` gives the operations of one item, and is called once for items that are equal."""
    numbers: dict[T, int] = {}
    sequence = [numbers.setdefault(item, len(numbers)) for item in items]
    return _folded(sequence, [*map(lower, numbers)])


def _folded(sequence: list[int], bodies: list[Ops]) -> Ops:
    ops: list[Op] = []
    start = 0
    while start < len(sequence):
        period, count = _longest_repeat(sequence, start)
        body = bodies[sequence[start]] if period == 1 else _folded(sequence[start : start + period], bodies)
        ops += [Loop(count, body)] if count > 1 and body else body
        start += period * count
    return tuple(ops)


def _longest_repeat(sequence: list[int], start: int) -> tuple[int, int]:
    best = 1, 1
    for period in range(1, min(_LONGEST_PERIOD, (len(sequence) - start) // 2) + 1):
        if sequence[start + period] != sequence[start] or (
            best[1] > 2 and period % best[0] == 0 < best[0] * best[1] - period
        ):
            continue
        unit, count = sequence[start : start + period], 1
        while sequence[start + count * period : start + (count + 1) * period] == unit:
            count += 1
        if count > 1 and period * count > best[0] * best[1]:
            best = period, count
    return best
