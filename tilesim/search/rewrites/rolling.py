"""Entries that differ only in numbers which rise in even steps are rolled into one, with `for` loops."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

MAX_LOOPS = 4


class Roll(NamedTuple):
    """Nested loops of these counts, the outermost first, give the rows `start + steps.T @ variables`."""

    start: tuple[int, ...]
    counts: tuple[int, ...] = ()
    steps: tuple[tuple[int, ...], ...] = ()

    def column(self, place: int) -> NDArray[np.int64]:
        """Returns one number of every row, with an axis for each loop."""
        values = np.array(self.start[place])
        for length, step in zip(self.counts, self.steps, strict=True):
            values = np.add.outer(values, np.arange(length) * step[place])
        return values


def rolled(rows: Iterable[tuple[int, ...]]) -> list[Roll]:
    """Rolls the rows in their own order or in a sorted one, whichever gives the fewest."""
    given = list(rows)
    orders = [given, *(sorted(given, key=lambda row: row[n:] + row[:n]) for n in range(len(given[0])))]
    return min(map(_rolled, orders), key=len)


def _rolled(rows: Sequence[tuple[int, ...]]) -> list[Roll]:
    rolls = [Roll(row) for row in rows]
    for _ in range(MAX_LOOPS):
        rolls = list(_wrapped(rolls))
    return rolls


def _wrapped(rolls: Sequence[Roll]) -> Iterator[Roll]:
    """Wraps each run of like rolls in one more loop."""
    first = 0
    while first < len(rolls):
        head, last = rolls[first], first
        step = _between(head, rolls[first + 1]) if first + 1 < len(rolls) else None
        while step and last + 1 < len(rolls) and _between(rolls[last], rolls[last + 1]) == step:
            last += 1
        yield Roll(head.start, (last - first + 1, *head.counts), (step, *head.steps)) if step else head
        first = last + 1


def _between(one: Roll, other: Roll) -> tuple[int, ...] | None:
    alike = (one.counts, one.steps) == (other.counts, other.steps)
    return tuple(b - a for a, b in zip(one.start, other.start, strict=True)) if alike else None


def expression(values: NDArray[np.int64], variables: Sequence[str]) -> int | str | None:
    """Writes the values as a sum over their loops' variables. Returns None if they are not one."""
    start = int(values.flat[0])
    steps = [int(np.diff(values, axis=axis).flat[0]) for axis in range(values.ndim)]
    if any((np.diff(values, axis=axis) != step).any() for axis, step in enumerate(steps)):
        return None
    terms = [
        name if step == 1 else f"{step} * {name}" for name, step in zip(variables, steps, strict=True) if step
    ]
    return " + ".join([*terms, str(start)] if start else terms).replace("+ -", "- ") if terms else start


def variables(taken: Iterable[str]) -> list[str]:
    """Names the loops, so that none hides a param."""
    avoided = set(taken)
    names = (letter + "_" * extra for extra in count() for letter in "ijkl")
    return [next(name for name in names if name not in avoided) for _ in range(MAX_LOOPS)]
