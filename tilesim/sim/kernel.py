"""A kernel on its core: which copies each call works on, what it costs, and the values it computes."""

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache
from math import prod
from typing import TYPE_CHECKING, NamedTuple

from tilesim.design import tables
from tilesim.kernel.schedule import Cost
from tilesim.sim.stream import Bytes
from tilesim.sim.world import World

if TYPE_CHECKING:
    from tilesim.kernel.vector import Resumable

_TILE_STRIDE = 1024  # in bank pairs: far enough apart that two memories share none
_COSTS_KEPT = 1024  # of a kernel whose time depends on its data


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
        self.assumed = self._cost(None)

    @cached_property
    def counted(self) -> Callable[[tuple[int, ...]], Cost]:
        """The cost of a call with these branch counts."""
        return lru_cache(_COSTS_KEPT)(self._cost)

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
        from tilesim.kernel import vector  # numba is slow to load, and only values need it

        return vector.load(self._row.program).bind(self._memories)

    def start(self) -> "Resumable | None":
        """Begins a call that waits on streams."""
        if not (self._world.values and self._row.program):
            return None
        from tilesim.kernel import vector

        return vector.load(self._row.program).start(self._memories)


class Wheel(NamedTuple):
    """Operands that step through so many `copies` together, one for each `hold` calls."""

    hold: int
    copies: int


class Overlap(NamedTuple):
    """An operand each of whose blocks starts with the end of the one before."""

    hold: int
    restart: int
    cycles: int

    def carries(self, calls: int) -> bool:
        """Whether a block ends with that call, and hands its tail on."""
        return calls % self.hold == 0 and (self.restart == 0 or calls // self.hold % self.restart != 0)


class Kernel:
    """A phase numbers the turns of all the wheels, the last one fastest."""

    def __init__(self, row: tables.Kernel, world: World) -> None:
        self.row, self.calls, self._world = row, 0, world
        self.peak_macs = (row.schedule and row.schedule.peak_macs) or 1
        self.weight = 1  # of a multiply, in its core's `PEAK`
        self._wheels = [Wheel(b.hold, len(b.copies)) if b.hold else Wheel(1, 1) for b in row.bindings]
        self.wheels = [wheel for wheel in dict.fromkeys(self._wheels) if wheel.copies > 1]
        self.phases = prod(wheel.copies for wheel in self.wheels)
        self.overlaps = [
            (Overlap(b.hold, b.restart, b.overlap_cycles if row.cycles is None else 0), b)
            for b in row.bindings
            if b.overlap and b.hold
        ]
        self._placed: dict[int, Placed] = {}

    def phase(self) -> int:
        phase = 0
        for wheel in self.wheels:
            phase = phase * wheel.copies + self.calls // wheel.hold % wheel.copies
        return phase

    def placed(self) -> Placed:
        """For the call that comes next."""
        phase = self.phase()
        return self._placed.get(phase) or self.in_phase(phase)

    def in_phase(self, phase: int) -> Placed:
        turns, rest = {}, phase
        for wheel in reversed(self.wheels):
            rest, turns[wheel] = divmod(rest, wheel.copies)
        copies = (b.copies[turns.get(w, 0)] for b, w in zip(self.row.bindings, self._wheels, strict=True))
        self._placed[phase] = Placed(self.row, tuple(copies), self._world)
        return self._placed[phase]

    def carry(self) -> int:
        """After a call, carries the tail of each finished block over to the next. Returns the cycles for that."""
        cycles = 0
        for overlap, binding in self.overlaps:
            if not overlap.carries(self.calls):
                continue
            blocks = self.calls // overlap.hold
            old, new = (binding.copies[n % len(binding.copies)] for n in (blocks - 1, blocks))
            cycles += overlap.cycles
            if self._world.values:
                memories, size = self._world.memories, binding.nbytes or 0
                memories[new][: binding.overlap] = memories[old][size - binding.overlap : size]
            if self._world.watch:
                self._world.watch.carried(new, binding.overlap)
        return cycles
