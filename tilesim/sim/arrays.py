"""The host's side of the ports: inputs made an iteration at a time, and outputs as they arrive."""

from collections import Counter
from fractions import Fraction
from functools import lru_cache

import numpy as np

from tilesim.design.tables import Design, HostArray
from tilesim.sim.stream import Bytes

NOT_YET = -1


class Feeds:
    def __init__(self, design: Design) -> None:
        self.first = NOT_YET  # the cycle in which a per-iteration input first sent a word
        self._moved: Counter[tuple[str, str]] = Counter()
        # The channels of one DRAM input run at about the same pace.
        self._iteration = lru_cache(maxsize=2 * len(design.arrays))(_iteration)

    def take(self, array: HostArray, actor: str, words: int) -> Bytes:
        """The iteration that holds the actor's next words."""
        number = self._moved[array.name, actor] // array.shares[actor]
        self._moved[array.name, actor] += words
        return self._iteration(array, number)

    def sent(self, start: int) -> None:
        if self.first == NOT_YET or start < self.first:
            self.first = start


def _iteration(array: HostArray, number: int) -> Bytes:
    assert array.feed
    data = array.dtype.pack(array.feed.take(number * array.size, array.size))
    return np.pad(data, (0, array.nbytes - len(data))) if len(data) < array.nbytes else data


class Writer:
    """One actor's part in an output."""

    def __init__(self, share: int) -> None:
        self.share = share  # words in an iteration
        self.moved = 0
        self.owed = 1  # until it has written its last iteration
        self.closed = 0  # the cycle of its latest share
        self.first_end = self.middle_end = self.last_end = NOT_YET


class Drains:
    """An iteration ends when every actor that writes an output has moved its share."""

    def __init__(self, design: Design, values: bool) -> None:
        count = self.iterations = design.iterations
        self.data = {
            array.name: np.zeros((count, array.nbytes), np.uint8) for array in design.outputs if values
        }
        self.stamps: dict[str, list[Fraction]] = {array.name: [] for array in design.outputs if array.stamped}
        self.writers = {
            (array.name, actor): Writer(share)
            for array in design.outputs
            for actor, share in array.shares.items()
        }
        self.owed = len(self.writers)
        self.longest = 0
        self.last_end = 0

    def current(self, array: str, writer: Writer) -> Bytes | None:
        """None once the actor has written all its iterations."""
        number = writer.moved // writer.share
        return self.data[array][number] if number < self.iterations else None

    def received(self, writer: Writer, words: int, cycle: int) -> bool:
        """Whether that was the last of the run, which then ends at `last_end`."""
        writer.moved += words
        done = writer.moved // writer.share
        if writer.moved % writer.share >= words or not writer.owed:
            return False
        self.longest = max(self.longest, cycle - writer.closed)
        writer.closed = cycle
        if done == 1:
            writer.first_end = cycle
        if done == self.iterations // 2:
            writer.middle_end = cycle
        if done == self.iterations:
            writer.last_end = cycle
            writer.owed = 0
            self.owed -= 1
            self.last_end = max(self.last_end, cycle)
        return self.owed == 0

    @property
    def ends(self) -> dict[int, int]:
        numbers = 0, self.iterations // 2 - 1, self.iterations - 1
        arrivals = zip(*((w.first_end, w.middle_end, w.last_end) for w in self.writers.values()), strict=True)
        return {n: max(cycles) for n, cycles in zip(numbers, arrivals, strict=False) if NOT_YET not in cycles}
