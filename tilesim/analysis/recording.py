"""A sink that keeps every interval and lock event in a temporary file, so memory doesn't grow with the run."""

import weakref
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import NamedTuple

from tilesim.design.tables import Design
from tilesim.sim.code import Line
from tilesim.sim.observe import Interval, LockEvent
from tilesim.spec.diagnostics import invalid

_PAGE = 256  # rows that a track gathers before they go to the file


class Activity(NamedTuple):
    """What many intervals have in common."""

    account: str
    line: Line | None
    reason: str
    pacers: tuple[str, ...]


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

    def put(self, values: "array[int]") -> int:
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


class _Track:
    """Rows of `width` integers, in the order of their first."""

    def __init__(self, spool: _Spool, width: int) -> None:
        self._spool, self._width = spool, width
        self._open = array("q")
        self._offsets, self._lasts = array("q"), array("q")  # of each page in the file
        self._cached = -1, self._open

    def __len__(self) -> int:
        return len(self._offsets) * _PAGE + len(self._open) // self._width

    def append(self, row: tuple[int, ...]) -> None:
        self._open.extend(row)
        if len(self._open) == _PAGE * self._width:
            self._offsets.append(self._spool.put(self._open))
            self._lasts.append(row[0])
            self._open = array("q")

    def rows(self, since: int = 0) -> Iterator[tuple[int, ...]]:
        """From the first row whose key is `since` or more."""
        first = bisect_left(self._lasts, since)
        for number in range(first, len(self._offsets) + 1):
            page = self._page(number)
            skipped = self._place(page, since) if number == first else 0
            yield from zip(*[iter(page[skipped:])] * self._width, strict=True)

    def find(self, key: int) -> "array[int]":
        """The first row whose key is `key` or more; empty if there is none."""
        page = self._page(bisect_left(self._lasts, key))
        place = self._place(page, key)
        return page[place : place + self._width]

    def last(self) -> int:
        return self._open[-self._width] if self._open else self._lasts[-1] if self._lasts else 0

    def _place(self, page: "array[int]", key: int) -> int:
        return self._width * bisect_left(range(0, len(page), self._width), key, key=page.__getitem__)

    def _page(self, number: int) -> "array[int]":
        if number == len(self._offsets):
            return self._open
        if self._cached[0] != number:
            self._cached = number, self._spool.get(self._offsets[number], _PAGE * self._width)
        return self._cached[1]


class Recording:
    def __init__(self, design: Design) -> None:
        self._spool = spool = _Spool()
        self._actors = list(design.actors)
        self._ranks = {name: rank for rank, name in enumerate(self._actors)}
        self._intervals = {name: _Track(spool, 7) for name in self._actors}
        # A lock's events come out of order, but each actor's own are in order.
        self._locks: dict[str, dict[str, _Track]] = defaultdict(dict)
        self._activities: list[Activity] = []
        self._numbers: dict[tuple[object, ...], int] = {}

    def interval(self, interval: Interval) -> None:
        actor, account, line, start, end, busy, reason, cause, dram = interval
        pacers = cause.pacers if cause else ()
        key = account, id(line), reason, pacers  # a line is slow to hash
        if (number := self._numbers.get(key)) is None:
            number = self._numbers[key] = len(self._activities)
            self._activities.append(Activity(account, line, reason, pacers))
        rank, cycle = (self._ranks.get(cause.actor, -1), cause.cycle) if cause else (-1, 0)
        self._intervals[actor].append((end, start, busy, dram, number, rank, cycle))

    def lock(self, event: LockEvent) -> None:
        tracks = self._locks[event.lock]
        if event.actor not in tracks:
            tracks[event.actor] = _Track(self._spool, 3)
        tracks[event.actor].append((event.cycle, event.change, event.ends is not None))

    @property
    def events(self) -> int:
        locks = (track for tracks in self._locks.values() for track in tracks.values())
        return sum(map(len, (*self._intervals.values(), *locks)))

    def count(self, actor: str) -> int:
        return len(self._intervals[actor])

    def spans(self, actor: str, since: int = 0) -> Iterator[Span]:
        """Those that end in cycle `since` or later."""
        return (self._span(*row) for row in self._intervals[actor].rows(since))

    def span_before(self, actor: str, cycle: int) -> Span | None:
        """What the actor was doing just before `cycle`; None if it had finished."""
        row = self._intervals[actor].find(cycle)
        return self._span(*row) if row else None

    def finished(self, actor: str) -> int:
        return self._intervals[actor].last()

    def users(self, lock: str) -> list[str]:
        return list(self._locks[lock])

    def changes(self, lock: str, actor: str) -> Iterator[tuple[int, ...]]:
        """The cycle, the change in value, and whether it is a release that ends a hold."""
        track = self._locks[lock].get(actor)
        return track.rows() if track else iter(())

    def _span(self, end: int, start: int, busy: int, dram: int, number: int, rank: int, cycle: int) -> Span:
        cause = (self._actors[rank], cycle) if rank >= 0 else None
        return Span(start, end, busy, dram, self._activities[number], cause)
