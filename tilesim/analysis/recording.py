"""A recording keeps every interval and lock event in a temporary file, so memory doesn't grow with the run."""

import weakref
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from tempfile import TemporaryFile
from typing import NamedTuple

from tilesim.design.tables import Design
from tilesim.sim.trace import INTERVAL_WIDTH, LOCK_EVENT_WIDTH, Activity
from tilesim.spec.diagnostics import invalid


class Span(NamedTuple):
    start: int
    end: int
    busy: int
    dram: int  # of the stalled cycles, those spent waiting for a burst
    activity: Activity
    cause: tuple[str, int] | None  # the actor that ended it, and the cycle in which it did so


class _Spool:
    def __init__(self) -> None:
        self._file = TemporaryFile()  # noqa: SIM115 (it lives as long as the recording)
        weakref.finalize(self, self._file.close)

    def put(self, values: memoryview) -> int:
        try:
            offset = self._file.seek(0, 2)
            self._file.write(values)
            self._file.flush()
        except OSError as error:
            message = f"cannot keep the run's events in a temporary file: {error.strerror}; set TMPDIR"
            raise invalid("write", message) from None
        return offset

    def get(self, offset: int, count: int) -> "array[int]":
        values = array("q")
        self._file.seek(offset)
        values.frombytes(self._file.read(count * values.itemsize))
        return values


class _Table:
    """A table has rows of `width` integers, in the order of their first."""

    def __init__(self, spool: _Spool, width: int) -> None:
        self._spool, self._width, self.count = spool, width, 0
        self._offsets, self._sizes, self._lasts = array("q"), array("q"), array("q")  # of each page
        self._cached = -1, array("q")

    def extend(self, page: memoryview) -> None:
        self._offsets.append(self._spool.put(page))
        self._sizes.append(len(page))
        self._lasts.append(page[-self._width])
        self.count += len(page) // self._width

    def rows(self, since: int = 0) -> Iterator[tuple[int, ...]]:
        """Yields the rows from the first whose key is `since` or more."""
        first = bisect_left(self._lasts, since)
        for number in range(first, len(self._offsets)):
            page = self._page(number)
            skipped = self._place(page, since) if number == first else 0
            yield from zip(*[iter(page[skipped:])] * self._width, strict=True)

    def find(self, key: int) -> "array[int] | None":
        """Returns the first row whose key is `key` or more."""
        if key > self.last():
            return None
        page = self._page(bisect_left(self._lasts, key))
        place = self._place(page, key)
        return page[place : place + self._width]

    def last(self) -> int:
        return self._lasts[-1] if self._lasts else 0

    def _place(self, page: "array[int]", key: int) -> int:
        return self._width * bisect_left(range(0, len(page), self._width), key, key=page.__getitem__)

    def _page(self, number: int) -> "array[int]":
        if self._cached[0] != number:
            self._cached = number, self._spool.get(self._offsets[number], self._sizes[number])
        return self._cached[1]


class Recording:
    def __init__(self, design: Design) -> None:
        self._spool, self._actors = _Spool(), list(design.actors)
        self._intervals: dict[str, _Table] = {}
        self._activities: dict[str, Callable[[int], Activity]] = {}
        # A lock's events come out of order, but each actor's own are in order.
        self._locks: dict[str, dict[str, _Table]] = defaultdict(dict)

    def intervals(self, actor: str, activity: Callable[[int], Activity]) -> Callable[[memoryview], None]:
        self._intervals[actor], self._activities[actor] = _Table(self._spool, INTERVAL_WIDTH), cache(activity)
        return self._intervals[actor].extend

    def lock_events(self, lock: str, actor: str) -> Callable[[memoryview], None]:
        self._locks[lock][actor] = _Table(self._spool, LOCK_EVENT_WIDTH)
        return self._locks[lock][actor].extend

    @property
    def events(self) -> int:
        locks = (table for tables in self._locks.values() for table in tables.values())
        return sum(table.count for table in (*self._intervals.values(), *locks))

    def count(self, actor: str) -> int:
        return self._intervals[actor].count

    def spans(self, actor: str, since: int = 0) -> Iterator[Span]:
        """Yields those that end in cycle `since` or later."""
        return (self._span(actor, *row) for row in self._intervals[actor].rows(since))

    def span_before(self, actor: str, cycle: int) -> Span | None:
        """Returns what the actor was doing just before `cycle`, or None if it had finished."""
        row = self._intervals[actor].find(cycle)
        return self._span(actor, *row) if row else None

    def finished(self, actor: str) -> int:
        return self._intervals[actor].last()

    def users(self, lock: str) -> list[str]:
        return [actor for actor, table in self._locks[lock].items() if table.count]

    def changes(self, lock: str, actor: str) -> Iterator[tuple[int, ...]]:
        """Yields the cycle, the change in value, and whether it is a release that ends a hold."""
        table = self._locks[lock].get(actor)
        return table.rows() if table else iter(())

    def _span(self, actor: str, *row: int) -> Span:
        end, start, busy, dram, activity, rank, cycle = row
        cause = (self._actors[rank], cycle) if rank >= 0 else None
        return Span(start, end, busy, dram, self._activities[actor](activity), cause)
