"""The host makes its inputs an iteration at a time, and takes the outputs as they arrive."""

from collections.abc import Callable
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Self

import numpy as np

from tilesim.design.tables import Design, HostArray
from tilesim.formats.spool import Spool
from tilesim.native.primitives import Bytes, address_of
from tilesim.native.structs import Cycle, Exact, Other, Total, interpreted
from tilesim.sim.state import NEVER, Period, Record, laps_before_multiple

NOT_YET = -1


class Share(Record):
    """A share is one actor's part in a host array."""

    share: int  # words in an iteration
    moved: Total
    iteration: Other  # the one that is at `address`
    address: Other

    def __init__(self, share: int, data: Callable[[int], Bytes]) -> None:
        self.share, self._data = share, data
        self.moved, self.iteration, self.address = 0, NOT_YET, 0

    def current(self) -> int:
        """Returns the address of the iteration that holds the actor's next words."""
        if self.moved // self.share != self.iteration:
            self.iteration = self.moved // self.share
            self.address = self.fetch(self.iteration)
        return self.address

    @interpreted
    def fetch(self, iteration: int) -> int:
        self._held = self._data(iteration)
        return address_of(self._held)


class Inputs(Record):
    first: Exact  # the cycle in which an input of each iteration first sent a word

    def __init__(self, design: Design) -> None:
        self.first = NOT_YET
        self._readers: dict[tuple[str, str], Share] = {}
        # The channels of one DRAM input run at about the same pace.
        self._iteration = lru_cache(maxsize=2 * len(design.arrays))(_iteration)

    def reader(self, array: HostArray, actor: str) -> Share:
        if (array.name, actor) not in self._readers:
            self._readers[array.name, actor] = Share(array.shares[actor], lambda n: self._iteration(array, n))
        return self._readers[array.name, actor]

    def forget(self) -> None:
        """Has each input's data made again, as a feed has changed."""
        self._iteration.cache_clear()
        for reader in self._readers.values():
            reader.iteration = NOT_YET

    def sent(self, start: int) -> None:
        if self.first == NOT_YET or start < self.first:
            self.first = start


def _iteration(array: HostArray, number: int) -> Bytes:
    assert array.feed
    data = np.ascontiguousarray(array.dtype.pack(array.feed.take(number * array.size, array.size)))
    return np.pad(data, (0, array.nbytes - len(data))) if len(data) < array.nbytes else data


class Writer(Share):
    iterations: int
    owed: Exact  # 1 until it has written its last iteration
    closed: Cycle  # when it wrote the end of its latest share
    first_end: Exact
    middle_end: Exact
    last_end: Exact

    def __init__(self, share: int, data: Callable[[int], Bytes], iterations: int) -> None:
        super().__init__(share, data)
        self.iterations, self.owed, self.closed = iterations, 1, 0
        self.first_end = self.middle_end = self.last_end = NOT_YET

    def laps(self, before: Self, period: Period) -> int:
        """The ends of the first, the middle and the last iteration are reported, so they are not skipped."""
        if not self.owed or not (words := self.moved - before.moved):
            return NEVER
        ends = (count * self.share for count in (1, self.iterations // 2, self.iterations))
        reported = min((end for end in ends if end > self.moved), default=0)
        return min(
            laps_before_multiple(before.moved, self.moved, self.share), (reported - 1 - self.moved) // words
        )


class _OutputData:
    """An iteration of an output goes to the spool once all its writers have gone on to a later one."""

    def __init__(self, array: HostArray, iterations: int, folder: Path | None) -> None:
        self._spool = Spool(folder, (iterations, array.nbytes), np.uint8)
        self._open: dict[int, Bytes] = {}  # by iteration, the oldest first
        self._latest = dict.fromkeys(array.shares, 0)

    def row(self, actor: str, iteration: int) -> Bytes:
        iterations, nbytes = self._spool.array.shape
        if iteration >= iterations:  # What comes after the last iteration is thrown away.
            return np.empty(nbytes, np.uint8)
        self._latest[actor] = iteration
        oldest = min(self._latest.values())
        for done in list(takewhile(lambda number: number < oldest, self._open)):
            self._spool.write(done, self._open.pop(done)[None])
        if iteration not in self._open:
            self._open[iteration] = np.zeros(nbytes, np.uint8)
        return self._open[iteration]

    def so_far(self) -> Bytes:
        for iteration, row in self._open.items():
            self._spool.write(iteration, row[None])
        return self._spool.array


class Outputs(Record):
    """An iteration ends when every actor that writes an output has moved its share."""

    owed: Exact  # writers
    longest: Exact  # iteration
    last_end: Exact

    def __init__(self, design: Design, values: bool, folder: Path | None) -> None:
        count = self._iterations = design.iterations
        self._data = {array.name: _OutputData(array, count, folder) for array in design.outputs if values}
        self.writers = {
            (array.name, actor): Writer(share, partial(self._row, array.name, actor), count)
            for array in design.outputs
            for actor, share in array.shares.items()
        }
        self.owed, self.longest, self.last_end = len(self.writers), 0, 0

    def _row(self, array: str, actor: str, iteration: int) -> Bytes:
        return self._data[array].row(actor, iteration)

    @property
    def data(self) -> dict[str, Bytes]:
        """Each output has a row for each iteration, and zeros where nothing has arrived yet."""
        return {name: data.so_far() for name, data in self._data.items()}

    def received(self, writer: Writer, words: int, cycle: int) -> bool:
        """Returns whether those were the last words of the run, which then ends at `last_end`."""
        writer.moved += words
        done = writer.moved // writer.share
        if writer.moved % writer.share >= words or not writer.owed:
            return False
        self.longest = max(self.longest, cycle - writer.closed)
        writer.closed = cycle
        if done == 1:
            writer.first_end = cycle
        if done == writer.iterations // 2:
            writer.middle_end = cycle
        if done == writer.iterations:
            writer.last_end = cycle
            writer.owed = 0
            self.owed -= 1
            self.last_end = max(self.last_end, cycle)
        return self.owed == 0

    @property
    def ends(self) -> dict[int, int]:
        numbers = 0, self._iterations // 2 - 1, self._iterations - 1
        arrivals = zip(*((w.first_end, w.middle_end, w.last_end) for w in self.writers.values()), strict=True)
        return {n: max(cycles) for n, cycles in zip(numbers, arrivals, strict=False) if NOT_YET not in cycles}
