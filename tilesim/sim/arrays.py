"""The host's side of the ports: inputs made an iteration at a time, and outputs as they arrive."""

from collections import Counter
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache

import numpy as np

from tilesim.design.tables import Design, HostArray
from tilesim.sim.stream import Bytes


class Feeds:
    def __init__(self, design: Design) -> None:
        self.first: int | None = None  # the cycle in which a per-iteration input first sent a word
        self._moved: Counter[tuple[str, str]] = Counter()
        # The channels of one DRAM input run at about the same pace.
        self._iteration = lru_cache(maxsize=2 * len(design.arrays))(_iteration)

    def current(self, array: HostArray, actor: str) -> Bytes:
        return self._iteration(array, self._moved[array.name, actor] // array.shares[actor])

    def sent(self, array: HostArray, actor: str, words: int, start: int) -> None:
        self._moved[array.name, actor] += words
        if not array.once and (self.first is None or start < self.first):
            self.first = start


def _iteration(array: HostArray, number: int) -> Bytes:
    assert array.feed
    data = array.dtype.pack(array.feed.take(number * array.size, array.size))
    return np.pad(data, (0, array.nbytes - len(data))) if len(data) < array.nbytes else data


class Drains:
    """An iteration ends when every actor that writes an output has moved its share."""

    def __init__(self, design: Design, values: bool, stop: Callable[[int], None]) -> None:
        count = self._iterations = design.iterations
        self.data = {
            array.name: np.zeros((count, array.nbytes), np.uint8) for array in design.outputs if values
        }
        self.stamps: dict[str, list[Fraction]] = {array.name: [] for array in design.outputs if array.stamped}
        self.moved = {(array.name, actor): 0 for array in design.outputs for actor in array.shares}
        self.owed = set(self.moved)
        self.longest = 0
        self._closed = dict.fromkeys(self.moved, 0)  # cycle of each writer's latest share
        self._arrivals: dict[int, list[int]] = {n: [] for n in (0, count // 2 - 1, count - 1) if n >= 0}
        self._stop = stop

    def current(self, array: HostArray, actor: str) -> Bytes | None:
        """None once the actor has written all its iterations."""
        number = self.moved[array.name, actor] // array.shares[actor]
        return self.data[array.name][number] if number < self._iterations else None

    def received(self, array: HostArray, actor: str, words: int, cycle: int) -> None:
        writer = array.name, actor
        self.moved[writer] += words
        done, part = divmod(self.moved[writer], array.shares[actor])
        if part >= words or writer not in self.owed:
            return
        self.longest, self._closed[writer] = max(self.longest, cycle - self._closed[writer]), cycle
        if done - 1 in self._arrivals:
            self._arrivals[done - 1].append(cycle)
        if done == self._iterations:
            self.owed.remove(writer)
            if not self.owed:
                self._stop(max(self._arrivals[done - 1]))

    @property
    def ends(self) -> dict[int, int]:
        return {n: max(cycles) for n, cycles in self._arrivals.items() if len(cycles) == len(self.moved)}
