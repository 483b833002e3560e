"""A signal is a value over time, as a stream of arrays, so that a long one is quick to work on and needs no room."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from tilesim.native.loops import native
from tilesim.native.structs import Integers

# Each array has a cycle in each row's first column. The rows are in the order of those, across the arrays too.
Rows = Iterator[Integers]

_LAST_CYCLE = np.iinfo(np.int64).max


def merged(tables: Sequence[Rows]) -> Rows:
    """Merges tables by cycle, and adds a last column with each row's table. Ties keep the tables' order."""
    held: dict[int, Integers] = {}
    unread, low = dict(enumerate(tables)), dict.fromkeys(range(len(tables)), 0)
    while unread or held:
        # A table that is running low is read on, or it would end the next round early.
        for number in [number for number in unread if len(held.get(number, ())) <= low[number]]:
            if (rows := next(filter(len, unread[number]), None)) is None:
                del unread[number]
            else:
                low[number] = len(rows) // 2
                held[number] = np.concatenate([held[number], rows]) if number in held else rows
        horizon, parts = min((held[number][-1, 0] for number in unread), default=_LAST_CYCLE), {}
        for number, rows in sorted(held.items()):
            count = rows[:, 0].searchsorted(horizon, "right")
            parts[number], held[number] = rows[:count], rows[count:]
        held = {number: rows for number, rows in held.items() if len(rows)}
        if parts:
            yield _interleaved(parts)


def _interleaved(parts: dict[int, Integers]) -> Integers:
    rows = np.ascontiguousarray(np.concatenate([*parts.values()]), np.int64)
    tables = np.repeat(np.array([*parts], np.int64), [len(part) for part in parts.values()])
    out = np.empty((len(rows), rows.shape[1] + 1), np.int64)
    _gather(out, rows, rows.shape[1], tables, np.argsort(rows[:, 0], kind="stable"))
    return out


@native
def _gather(out: Integers, rows: Integers, width: int, tables: Integers, order: Integers) -> int:
    for place in range(len(order)):
        for column in range(width):
            out[place, column] = rows[order[place], column]
        out[place, width] = tables[order[place]]
    return len(order)


def stretches(changes: Iterable[Integers], initial: int, start: int, end: int) -> Rows:
    """Turns rows of a cycle and a value into rows of a start, an end and a value.

    They cover `start` to `end` with no gaps, and neighbours differ. What comes and goes within a cycle is lost.
    """
    held = np.array([[start, end, initial]], np.int64)  # The next changes may yet alter these.
    for rows in changes:
        found = np.empty((len(held) + len(rows), 3), np.int64)
        found[: len(held)] = held
        count = _extend(found, len(held), np.ascontiguousarray(rows, np.int64), start, end)
        if count > 2:
            yield found[: count - 2]
        held = found[max(0, count - 2) : count]
        if rows[-1, 0] >= end:
            break
    if start < end:
        yield held


@native
def _extend(found: Integers, count: int, changes: Integers, start: int, end: int) -> int:
    """Applies changes to the `count` stretches that were found so far. Returns how many there are then."""
    for row in range(len(changes)):
        cycle, value, last = max(changes[row, 0], start), changes[row, 1], count - 1
        if cycle >= end or value == found[last, 2]:
            continue
        if cycle > found[last, 0]:
            found[last, 1] = cycle
            found[count, 0], found[count, 1], found[count, 2] = cycle, end, value
            count += 1
        elif last and value == found[last - 1, 2]:
            found[last - 1, 1] = end
            count -= 1
        else:
            found[last, 2] = value
    return count


def distinct(values: Integers) -> tuple[list[int], Integers]:
    """Returns the values that occur, and each one's place among those. `np.unique` takes several times as long."""
    ordered = np.sort(values)
    found = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    return found.tolist(), found.searchsorted(values)
