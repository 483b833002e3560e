"""This module writes the stall and lock tables as CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO

from tilesim.analysis.timing import CHANNEL_STALLS, CORE_STALLS, ChannelTime, KernelTime, Timing
from tilesim.machine.model import Tile

FORMAT = 1  # New columns go at the end, so that the others keep their places.

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")  # a spreadsheet runs a cell that starts with one


def stalls_csv(timing: Timing) -> str:
    stalls = *CORE_STALLS, *CHANNEL_STALLS
    tables: dict[str, dict[str, KernelTime] | dict[str, ChannelTime]] = {
        "kernel": timing.kernels,
        "channel": timing.channels,
        "port": timing.ports,
    }
    rows = (
        [
            name,
            kind,
            *_place(row.tile),
            row.busy,
            row.idle,
            *map(row.stalls.get, stalls),
            FORMAT,
            row.overhead,
        ]
        for kind, table in tables.items()
        for name, row in table.items()
    )
    return _csv(["name", "kind", "column", "row", "busy", "idle", *stalls, "format", "overhead"], rows)


def locks_csv(timing: Timing) -> str:
    figures = "acquires", "blocked_acquires", "wait_cycles", "max_wait", "utilisation", "mean_value"
    actors = "waiters", "holders", "releasers"
    rows = []
    for name, lock in timing.locks.items():
        counts, names = (
            (getattr(lock, key) for key in figures),
            (" ".join(getattr(lock, key)) for key in actors),
        )
        rows.append([name, *_place(lock.tile), *counts, FORMAT, lock.rank, lock.waiting, *names])
    return _csv(["name", "column", "row", *figures, "format", "rank", "waiting", *actors], rows)


def _place(tile: Tile | None) -> tuple[int | None, int | None]:
    return tile or (None, None)


def _csv(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow(header)
    writer.writerows(map(_inert, rows))
    return text.getvalue()


def _inert(row: Sequence[object]) -> Iterator[object]:
    for cell in row:
        yield f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA) else cell
