"""A recording keeps every interval and lock event in a temporary file, so memory doesn't grow with the run."""

import weakref
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from tempfile import TemporaryFile
from typing import NamedTuple

import numpy as np

from tilesim.analysis.signals import Rows
from tilesim.design.tables import Design
from tilesim.native.structs import Integers
from tilesim.sim.trace import CALL_WIDTH, INTERVAL_WIDTH, LOCK_EVENT_WIDTH, Activity
from tilesim.spec.diagnostics import invalid

END, START, BUSY, DRAM, ACTIVITY, CAUSE, CAUSE_CYCLE, WAITED = range(INTERVAL_WIDTH)  # an interval's columns
KERNEL, NUMBER = 2, 3  # A call's row has these after its end and its start.

PAGES_AT_ONCE = 16  # of one table
PAGES_IN_ALL = 512  # of all tables together, as a waveform reads them side by side
_WRITE_BYTES = 2**18


class Span(NamedTuple):
    start: int
    end: int
    busy: int
    dram: int  # of the stalled cycles, those spent waiting for a burst
    activity: Activity
    cause: tuple[str, int] | None  # the actor that ended it, and the cycle in which it did so
    waited: int  # for a lock's release, or for a transfer's words to begin to flow


class _Spool:
    def __init__(self) -> None:
        self._file, self._size = TemporaryFile(), 0  # noqa: SIM115 (it lives as long as the recording)
        self._unwritten = bytearray()  # Pages gather here, as each write has a cost of its own.
        weakref.finalize(self, self._file.close)

    def put(self, values: memoryview) -> int:
        offset = self._size + len(self._unwritten)
        self._unwritten += values
        if len(self._unwritten) >= _WRITE_BYTES:
            self._write()
        return offset

    def get(self, offset: int, into: memoryview) -> None:
        if offset >= self._size:
            into[:] = self._unwritten[offset - self._size : offset - self._size + len(into)]
        else:
            self._file.seek(offset)
            self._file.readinto(into)

    def _write(self) -> None:
        try:
            self._file.seek(self._size)
            self._size += self._file.write(self._unwritten)
            self._file.flush()
        except OSError as error:
            message = f"cannot keep the run's events in a temporary file: {error.strerror}; set TMPDIR"
            raise invalid("write", message) from None
        self._unwritten.clear()


class _Table:
    """A table has rows of `width` integers, in the order of their first."""

    def __init__(self, spool: _Spool, width: int) -> None:
        self._spool, self._width, self.count = spool, width, 0
        self._offsets, self._sizes, self._lasts = array("q"), array("q"), array("q")  # of each page
        self._cached: tuple[int, list[int], list[list[int]]] = -1, [], []

    def extend(self, page: memoryview) -> None:
        self._offsets.append(self._spool.put(page))
        self._sizes.append(page.nbytes)
        self._lasts.append(page[-self._width])
        self.count += len(page) // self._width

    def rows(self, since: int, pages: int) -> Rows:
        """Yields the rows from the first whose key is `since` or more, so many pages at a time."""
        for first in range(bisect_left(self._lasts, since), len(self._offsets), pages):
            rows = self._read(range(first, min(first + pages, len(self._offsets))))
            yield rows[np.searchsorted(rows[:, 0], since) :]

    def find(self, key: int) -> list[int] | None:
        """Returns the first row whose key is `key` or more."""
        number, keys, rows = self._cached
        if not (keys and keys[0] < key <= keys[-1]):
            if (page := bisect_left(self._lasts, key)) == len(self._lasts):
                return None
            if page != number:
                read = self._read(range(page, page + 1))
                _, keys, rows = self._cached = page, read[:, 0].tolist(), read.tolist()
        return rows[bisect_left(keys, key)]

    def last(self) -> int:
        return self._lasts[-1] if self._lasts else 0

    def _read(self, pages: range) -> Integers:
        data, at = np.empty(sum(self._sizes[pages.start : pages.stop]), np.uint8), 0
        for page in pages:
            self._spool.get(self._offsets[page], data.data[at : at + self._sizes[page]])
            at += self._sizes[page]
        return data.view(np.int64).reshape(-1, self._width)


class Recording:
    def __init__(self, design: Design) -> None:
        self._spool, self._actors = _Spool(), list(design.actors)
        self._intervals: dict[str, _Table] = {}
        self._calls: dict[str, _Table] = {}
        self._activities: dict[str, Callable[[int], Activity]] = {}
        # A lock's events come out of order, but each actor's own are in order.
        self._locks: dict[str, dict[str, _Table]] = defaultdict(dict)

    def intervals(self, actor: str, activity: Callable[[int], Activity]) -> Callable[[memoryview], None]:
        self._intervals[actor], self._activities[actor] = _Table(self._spool, INTERVAL_WIDTH), cache(activity)
        return self._intervals[actor].extend

    def calls(self, actor: str) -> Callable[[memoryview], None]:
        self._calls[actor] = _Table(self._spool, CALL_WIDTH)
        return self._calls[actor].extend

    def lock_events(self, lock: str, actor: str) -> Callable[[memoryview], None]:
        self._locks[lock][actor] = _Table(self._spool, LOCK_EVENT_WIDTH)
        return self._locks[lock][actor].extend

    @cached_property
    def events(self) -> int:
        """The run must be over."""
        locks = (table for tables in self._locks.values() for table in tables.values())
        return sum(table.count for table in (*self._intervals.values(), *locks))

    def count(self, actor: str) -> int:
        return self._intervals[actor].count

    def interval_rows(self, actor: str, since: int = 0) -> Rows:
        """Yields the rows of the intervals that end in cycle `since` or later."""
        return self._rows(self._intervals[actor], since)

    def call_rows(self, actor: str, since: int = 0) -> Rows:
        """Yields the rows of the calls that end in cycle `since` or later."""
        return self._rows(self._calls[actor], since)

    def activity(self, actor: str, number: int) -> Activity:
        return self._activities[actor](number)

    def spans(self, actor: str) -> Iterator[Span]:
        for rows in self.interval_rows(actor):
            for end, start, busy, dram, activity, rank, cycle, waited in rows.tolist():
                cause = (self._actors[rank], cycle) if rank >= 0 else None
                yield Span(start, end, busy, dram, self.activity(actor, activity), cause, waited)

    def row_before(self, actor: str, cycle: int) -> list[int] | None:
        """Returns the row for what the actor was doing just before `cycle`, or None if it had finished."""
        return self._intervals[actor].find(cycle)

    def finished(self, actor: str) -> int:
        return self._intervals[actor].last()

    def users(self, lock: str) -> list[str]:
        return [actor for actor, table in self._locks[lock].items() if table.count]

    def changes(self, lock: str, actor: str) -> Rows:
        """Yields rows of the cycle, the change in value, and whether it is a release that ends a hold."""
        table = self._locks[lock].get(actor)
        return self._rows(table, 0) if table else iter(())

    def _rows(self, table: _Table, since: int) -> Rows:
        """A table's share of the pages goes by its length, so that all are read through the run in step."""
        return table.rows(since, min(PAGES_AT_ONCE, 1 + PAGES_IN_ALL * table.count // max(1, self.events)))
