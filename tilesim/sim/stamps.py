"""An output that is written as time-stamped text keeps the time of each of its words."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np

from tilesim.formats.spool import Spool, pieces
from tilesim.native.structs import Words


class Stamps:
    """It has room for so many `words`, and drops the times of any more."""

    def __init__(self, words: int, ticks: int, folder: Path | None) -> None:
        self._spool, self._count = Spool(folder, (words,), np.int64), 0
        self._ticks = ticks  # in a cycle

    def extend(self, page: Words) -> None:
        kept = np.asarray(page)[: len(self._spool.array) - self._count]
        self._spool.write(self._count, kept)
        self._count += len(kept)

    def __len__(self) -> int:
        return self._count

    def cycles(self, first: int = 0) -> Iterator[Fraction]:
        """Yields the cycle of each word, from the `first` on."""
        for _, piece in pieces(self._spool.array[first : self._count]):
            yield from (Fraction(int(tick), self._ticks) for tick in piece)
