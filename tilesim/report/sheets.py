"""The stall and lock tables as CSV."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from io import StringIO

from tilesim.analysis.timing import CHANNEL_STALLS, CORE_STALLS, ChannelTime, KernelTime, LockUse, Timing
from tilesim.machine.model import Tile

FORMAT = 1

_FORMULA = ("=", "+", "-", "@", "\t", "\r", "\n")  # a spreadsheet runs a cell that starts with one


def stalls_csv(timing: Timing) -> str:
    stalls = *CORE_STALLS, *CHANNEL_STALLS
    tables: dict[str, dict[str, KernelTime] | dict[str, ChannelTime]] = {
        "kernel": timing.kernels,
        "channel": timing.channels,
        "port": timing.ports,
    }
    rows = (
        [name, kind, *_place(row.tile), row.busy, row.idle, *(row.stalls.get(stall) for stall in stalls)]
        for kind, table in tables.items()
        for name, row in table.items()
    )
    return _csv(["name", "kind", "column", "row", "busy", "idle", *stalls], rows)


def locks_csv(timing: Timing) -> str:
    figures = [field.name for field in fields(LockUse) if field.name != "tile"]
    rows = (
        [name, *_place(lock.tile), *(getattr(lock, figure) for figure in figures)]
        for name, lock in timing.locks.items()
    )
    return _csv(["name", "column", "row", *figures], rows)


def _place(tile: Tile | None) -> tuple[int | None, int | None]:
    return tile or (None, None)


def _csv(header: list[str], rows: Iterable[Sequence[object]]) -> str:
    text = StringIO()
    writer = csv.writer(text)
    writer.writerow([*header, "format"])
    writer.writerows([*_inert(row), FORMAT] for row in rows)
    return text.getvalue()


def _inert(row: Sequence[object]) -> Iterator[object]:
    for cell in row:
        yield f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA) else cell
