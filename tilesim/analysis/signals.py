"""A signal is a value over time, as a stream of arrays, so that a long one is quick to work on and needs no room."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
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
                low[number], rows = len(rows) // 2, np.column_stack([rows, np.full(len(rows), number)])
                held[number] = np.concatenate([held[number], rows]) if number in held else rows
        horizon, parts = min((held[number][-1, 0] for number in unread), default=_LAST_CYCLE), []
        for number, rows in sorted(held.items()):
            count = rows[:, 0].searchsorted(horizon, "right")
            parts.append(rows[:count])
            held[number] = rows[count:]
        held = {number: rows for number, rows in held.items() if len(rows)}
        if parts:
            rows = np.concatenate(parts)
            yield rows.take(np.argsort(rows[:, 0], kind="stable"), axis=0) if len(parts) > 1 else rows


def stretches(changes: Iterable[Integers], initial: int, start: int, end: int) -> Rows:
    """Turns rows of a cycle and a value into rows of a start, an end and a value.

    They cover `start` to `end` with no gaps, and neighbours differ. What comes and goes within a cycle is lost.
    """
    since, value = start, initial  # of the open stretch
    last = np.array([[start, initial]])  # It may yet be overtaken within its cycle.
    for rows in changes:
        rows = np.concatenate([last, rows[rows[:, 0] < end] if (ended := rows[-1, 0] >= end) else rows])
        cycles, values, last = np.maximum(rows[:, 0], start), rows[:, 1], rows[-1:]
        settled = np.flatnonzero(cycles[:-1] != cycles[1:])
        if len(settled) and cycles[settled[0]] == start:
            value = values[settled[0]]
        cycles, values = np.append(since, cycles[settled]), np.append(value, values[settled])
        kept = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
        cycles, values = cycles[kept], values[kept]
        since, value = cycles[-1], values[-1]
        if len(kept) > 1:
            yield np.column_stack([cycles[:-1], cycles[1:], values[:-1]])
        if ended:
            break
    cycle, final = max(start, last[0, 0]), last[0, 1]
    rest = [(since, end, value)] if final == value else [(since, cycle, value), (cycle, end, final)]
    if rest := [row for row in rest if row[0] < row[1]]:
        yield np.array(rest, np.int64)
