"""The allocator gives addresses in a data memory, keeping apart what a core accesses in the same cycle."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

PASSES = 3


class Item(NamedTuple):
    nbytes: int
    fixed: int | None = None  # its address
    bank: int | None = None  # the bank pair in which it must start


Conflicts = Mapping[tuple[int, int], float]  # cycles lost if two items, by index, share a bank pair


def spread(start: int, nbytes: int, size: int) -> dict[int, float]:
    """Returns the share of some bytes that lies in each bank pair of this `size`."""
    pairs = range(start // size, (start + nbytes - 1) // size + 1)
    return {n: (min(start + nbytes, (n + 1) * size) - max(start, n * size)) / nbytes for n in pairs}


def allocate(
    items: Sequence[Item], conflicts: Conflicts, capacity: int, bank_pair: int, alignment: int
) -> tuple[int, ...] | None:
    """Returns an address for each item, or None if the fixed ones leave no room."""
    return _allocate(tuple(items), tuple(conflicts.items()), capacity, bank_pair, alignment)


@lru_cache(maxsize=256)  # copies of a kernel ask the same question
def _allocate(
    items: tuple[Item, ...],
    conflicts: tuple[tuple[tuple[int, int], float], ...],
    capacity: int,
    bank_pair: int,
    alignment: int,
) -> tuple[int, ...] | None:
    memory = _Memory(items, dict(conflicts), capacity, bank_pair, alignment)
    loose = [index for index, item in enumerate(items) if item.fixed is None]
    loose.sort(key=lambda index: (items[index].bank is None, -items[index].nbytes))
    # Aligning to banks can leave gaps too small for the rest; end to end always fits.
    if not (memory.fill(loose, apart=True) or memory.fill(loose, apart=False)):
        return None
    for _ in range(PASSES):
        for index in loose:
            memory.place(index, apart=True)
    return tuple(memory.addresses[index] for index in range(len(items)))


class _Memory:
    def __init__(
        self, items: Sequence[Item], conflicts: Conflicts, capacity: int, bank_pair: int, alignment: int
    ) -> None:
        self.addresses: dict[int, int] = {}
        self._items, self._capacity, self._bank_pair = items, capacity, bank_pair
        self._alignment = alignment
        self._rivals: dict[int, list[tuple[int, float]]] = {index: [] for index in range(len(items))}
        for (a, b), cycles in conflicts.items():
            self._rivals[a].append((b, cycles))
            self._rivals[b].append((a, cycles))

    def fill(self, order: list[int], apart: bool) -> bool:
        self.addresses = {n: item.fixed for n, item in enumerate(self._items) if item.fixed is not None}
        return all(self.place(index, apart) for index in order)

    def place(self, index: int, apart: bool) -> bool:
        old = self.addresses.pop(index, None)
        nbytes, _, bank = self._items[index]
        places = [] if old is None else [old]
        places += (at for at in self._places(nbytes) if bank in (None, at // self._bank_pair))
        if places:
            self.addresses[index] = min(places, key=lambda at: self._cost(index, at)) if apart else places[0]
        return bool(places)

    def _places(self, nbytes: int) -> Iterator[int]:
        taken = sorted((at, at + self._items[index].nbytes) for index, at in self.addresses.items())
        for (_, start), (stop, _) in pairwise([(0, 0), *taken, (self._capacity, 0)]):
            start, stop = start + -start % self._alignment, min(stop - stop % self._alignment, self._capacity)
            if start + nbytes <= stop:
                yield start
                yield from range(start + -start % self._bank_pair, stop - nbytes + 1, self._bank_pair)
                yield stop - nbytes

    def _cost(self, index: int, address: int) -> float:
        mine = self._spread(index, address)
        return sum(
            cycles * share * mine.get(pair, 0)
            for rival, cycles in self._rivals[index]
            if rival in self.addresses
            for pair, share in self._spread(rival, self.addresses[rival]).items()
        )

    def _spread(self, index: int, start: int) -> dict[int, float]:
        return spread(start, self._items[index].nbytes, self._bank_pair)
