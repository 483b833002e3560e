"""A kernel on its core: which copies each call works on, what it costs, and the values it computes."""

from collections.abc import Callable, Sequence
from functools import cached_property
from math import lcm
from typing import TYPE_CHECKING

from tilesim.design import tables
from tilesim.schedule import Cost
from tilesim.sim.stream import Bytes
from tilesim.sim.world import World

if TYPE_CHECKING:
    from tilesim.vector import Resumable

_TILE_STRIDE = 1024  # in bank pairs: far enough apart that two memories share none


class Placed:
    """A kernel with one copy chosen for each of its operands."""

    def __init__(self, row: tables.Kernel, copies: tuple[str, ...], world: World) -> None:
        self.copies = copies
        self._row, self._world = row, world
        memories = [world.design.memories[name] for name in copies]
        tiles = list(dict.fromkeys(memory.tile for memory in memories))
        self._layout: dict[str, range] = {}
        for binding, memory in zip(row.bindings, memories, strict=True):
            start = tiles.index(memory.tile) * _TILE_STRIDE * world.design.bank_pair + (memory.address or 0)
            self._layout[binding.operand] = range(start, start + memory.nbytes)
        self._assumed = self._cost(None)

    def cost(self, counts: Sequence[int] | None) -> Cost:
        return self._assumed if counts is None else self._cost(counts)

    def _cost(self, counts: Sequence[int] | None) -> Cost:
        row = self._row
        cost = (
            row.schedule.cost(self._layout, self._world.design.bank_pair, counts)
            if row.schedule
            else Cost(0, 0, 0, 0)
        )
        return cost if row.cycles is None else cost._replace(busy=row.cycles, memory=0)

    @cached_property
    def _memories(self) -> list[Bytes]:
        assert self._row.program
        sizes = [operand.padded_bytes for operand in self._row.program.operands if operand.in_memory]
        return [self._world.memories[name][:size] for name, size in zip(self.copies, sizes, strict=True)]

    @cached_property
    def compute(self) -> Callable[[], Sequence[int] | None]:
        """Runs one call, and returns its branch counts."""
        if not (self._world.values and self._row.program):
            return lambda: None
        from tilesim import vector  # numba is slow to load, and only values need it

        return vector.load(self._row.program).bind(self._memories)

    def start(self) -> "Resumable | None":
        """Begins a call that waits on streams."""
        if not (self._world.values and self._row.program):
            return None
        from tilesim import vector

        return vector.load(self._row.program).start(self._memories)


class Kernel:
    def __init__(self, row: tables.Kernel, world: World) -> None:
        self.row, self.calls, self._world = row, 0, world
        self.peak_macs = (row.schedule and row.schedule.peak_macs) or 1
        self._period = lcm(*(binding.hold * len(binding.copies) for binding in row.bindings if binding.hold))
        self._by_phase: dict[int, Placed] = {}
        self._by_copies: dict[tuple[str, ...], Placed] = {}
        self._overlapping = [binding for binding in row.bindings if binding.overlap and binding.hold]

    def placed(self) -> Placed:
        """For the call that comes next."""
        phase = self.calls % self._period
        if phase not in self._by_phase:
            copies = tuple(
                b.copies[phase // b.hold % len(b.copies) if b.hold else 0] for b in self.row.bindings
            )
            if copies not in self._by_copies:
                self._by_copies[copies] = Placed(self.row, copies, self._world)
            self._by_phase[phase] = self._by_copies[copies]
        return self._by_phase[phase]

    def advance(self) -> int:
        """Ends a call. Carries the tail of each finished block over to the next; returns the cycles for that."""
        self.calls += 1
        cycles = 0
        for binding in self._overlapping:
            blocks, part = divmod(self.calls, binding.hold or 1)
            if part or (binding.restart and blocks % binding.restart == 0):
                continue
            old, new = (binding.copies[n % len(binding.copies)] for n in (blocks - 1, blocks))
            cycles += binding.overlap_cycles if self.row.cycles is None else 0
            if self._world.values:
                memories, size = self._world.memories, binding.nbytes or 0
                memories[new][: binding.overlap] = memories[old][size - binding.overlap : size]
            if self._world.watch:
                self._world.watch.carried(new, binding.overlap)
        return cycles
