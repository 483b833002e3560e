"""This module gathers the beats of a text or CSV file into samples."""

from array import array
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.cells import read_number
from tilesim.formats.samples import Samples, Widths, check_pairs, converted
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location

MAX_NUMBERS = 2**26
MAX_FILE_BYTES = 2**29


class Beats:
    """A row that repeats is kept once until `flush`, so a file past the limit is refused while it is small."""

    def __init__(self, path: Path, dtype: DType, hexadecimal: bool) -> None:
        self.file = str(path)
        self.dtype = dtype
        self.hexadecimal = hexadecimal
        self.times = array("q")
        self._values = bytearray()  # the numbers so far, in their own type
        self._numbers = array("d")  # the numbers that wait for `flush`
        self._rows = array("q")  # three values for each row of those: its width, line and repeats
        self._total = 0
        self._beats = 0
        self._tlast: list[int] = []
        self._ends: list[int] = []
        self._stalls: list[tuple[int, int]] = []
        self._counts: Counter[int] = Counter()
        self._first_lines: dict[tuple[int, bool], int] = {}
        self._last = 0, 1  # the width and line of the latest beat
        self._last_closes = True

    def at(self, line: int) -> Location:
        return Location(self.file, line)

    def add(self, cells: Sequence[str], line: int, repeat: int = 1, tlast: bool = False) -> None:
        where = self.at(line)
        numbers = [read_number(cell, self.dtype, self.hexadecimal, where) for cell in cells]
        if repeat:
            self._count(len(cells), repeat, line, tlast)
            self._tlast += range(self._beats - repeat, self._beats) if tlast else ()
            self._ends += (
                range(self._total - (repeat - 1) * len(cells), self._total + 1, len(cells)) if tlast else ()
            )
            self._numbers.extend(numbers)
            self._rows.extend((len(cells), line, repeat))

    def add_rows(self, rows: NDArray[Any], last_line: int, tlast: Sequence[int]) -> None:
        """The rows are as wide as an earlier beat. If a number doesn't fit the type, none is added."""
        values = converted(rows.reshape(-1), self.dtype, lambda _: self.at(last_line))
        self.flush()
        self._tlast += [self._beats + row for row in tlast]
        self._ends += [self._total + (row + 1) * rows.shape[1] for row in tlast]
        self._count(rows.shape[1], len(rows), last_line, len(rows) - 1 in tlast[-1:])
        self._values += values.data

    def stall(self, cycles: int) -> None:
        self._stalls.append((self._total // self.dtype.parts, cycles))

    def flush(self) -> None:
        """The numbers that wait are checked against the type, and stored in it."""
        if not self._rows:
            return
        widths, lines, repeats = np.array(self._rows, np.int64).reshape(-1, 3).T
        ends = widths.cumsum()

        def place(index: int) -> Location:
            return self.at(int(lines[np.searchsorted(ends, index, side="right")]))

        values = converted(np.array(self._numbers, np.float64), self.dtype, place)
        start = 0
        for row in np.flatnonzero(repeats > 1):
            self._values += values[start : ends[row]].data
            self._values += values[ends[row] - widths[row] : ends[row]].tobytes() * int(repeats[row] - 1)
            start = ends[row]
        self._values += values[start:].data
        del self._numbers[:], self._rows[:]

    def samples(self) -> Samples:
        self.flush()
        width, line = self._last
        check_pairs(self._total, self.dtype, self.at(line))
        if width:
            self._first_lines.setdefault((width, True), line)
        values = np.frombuffer(self._values, self.dtype.array).reshape(self.dtype.shaped((-1,)))
        widths = Widths(self.file, self._counts, self._first_lines)
        ends = tuple(end // self.dtype.parts for end in self._ends)
        return Samples(
            values, self.at(line), widths, tuple(self._tlast), ends, self.times, tuple(self._stalls)
        )

    def _count(self, width: int, beats: int, line: int, tlast: bool) -> None:
        self._total += width * beats
        if self._total > MAX_NUMBERS:
            message = f"a text file holds at most {MAX_NUMBERS:,} numbers; use .npy for more"
            raise Invalid(Diagnostic("limit", message, self.at(line), self._total, MAX_NUMBERS, "numbers"))
        if self._beats:
            self._first_lines.setdefault((self._last[0], self._last_closes), self._last[1])
        self._beats += beats
        self._counts[width] += beats
        self._last, self._last_closes = (width, line), tlast
