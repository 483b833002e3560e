"""A call site knows which copies each call works on, what the call costs, and where the kernel's code finds them."""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from math import prod
from typing import TYPE_CHECKING, Self

from tilesim.design import tables
from tilesim.design.ops import Binding, Call, Copy, Register, Store, Transfer
from tilesim.kernel.schedule import Cost
from tilesim.kernel.schedule.code import STACK
from tilesim.native.primitives import WORD, address_of, memmove, peek, poke, words, zero_words
from tilesim.native.structs import Exact, Other, Routine, Total, Words, interpreted
from tilesim.sim.actor import Actor
from tilesim.sim.assembler import Assembler
from tilesim.sim.state import NEVER, Period, Record, laps_before_multiple
from tilesim.spec.diagnostics import invalid

if TYPE_CHECKING:
    from tilesim.kernel.vector import Compiled, Frame

# A site's table has a row for each choice of copies. The row is filled when a call first needs it.
FILLED, BUSY_CYCLES, STALL_CYCLES, MULTIPLIES, FRAME, FIRST_FRAME, _COLUMNS = range(7)

_BY_CALLS = -1  # in place of a register
_TILE_STRIDE = 1024  # in bank pairs: far enough apart that two memories share none
_COSTS_KEPT = 1024  # of a kernel whose time depends on its data


class Kernel(Record):
    """This is what the call sites of one kernel on one core have in common."""

    weight: int  # of a multiply, in its core's `PEAK`
    number: int  # among the Design's kernels
    calls: Total
    spent: Total  # cycles of its calls, with their stalls
    longest: Exact  # call

    def __init__(self, row: tables.Kernel, actor: Actor) -> None:
        self.row, self.actor, self.weight = row, actor, 1
        self.number = list(actor.world.design.kernels).index(row.name)
        self.calls = self.spent = self.longest = 0
        self.peak_macs = (row.schedule and row.schedule.peak_macs) or 1
        self.counts: list[int] = []  # that its calls returned, summed
        self.cycles: set[tuple[int, int]] = (
            set()
        )  # Each is the calls after which something changes, and recurs.

    def laps(self, before: Self, period: Period) -> int:
        return min(
            (laps_before_multiple(before.calls, self.calls, *each) for each in self.cycles), default=NEVER
        )


class BufferRotation(Record):
    """Some operands step through so many `copies` together: one for each `hold` calls, or as a register says."""

    hold: int
    copies: int
    register: int

    def __init__(self, hold: int, copies: int, register: int) -> None:
        self.hold, self.copies, self.register = hold, copies, register


class Overlap(Record):
    """Each block of this operand starts with the end of the one before."""

    hold: int
    restart: int
    cycles: int
    nbytes: int
    tail: int  # where those bytes start in a block
    addresses: list[int]  # of the copies, in a run with values
    watched: list[int]  # the copies' numbers for the hazard checks, or -1

    def __init__(self, binding: Binding, hold: int, cycles: int, code: Assembler) -> None:
        world = code.world
        self.hold, self.restart, self.cycles = hold, binding.restart, cycles
        self.nbytes, self.tail = binding.overlap, (binding.nbytes or binding.overlap) - binding.overlap
        self.addresses = [address_of(world.memories[name]) for name in binding.copies if world.values]
        self.watched = [world.hazards.number(name) if world.hazards else -1 for name in binding.copies]

    def carry(self, actor: Actor, calls: int) -> int:
        """Carries the tail over if a block ends with that call, and returns the cycles that it takes."""
        blocks = calls // self.hold
        if calls % self.hold or (self.restart and blocks % self.restart == 0):
            return 0
        old, new = (blocks - 1) % len(self.watched), blocks % len(self.watched)
        if self.addresses:
            memmove(self.addresses[new], self.addresses[old] + self.tail, self.nbytes)
        if self.watched[new] >= 0 and actor.world.hazards:
            actor.world.hazards.carried(self.watched[new], self.nbytes)
        return self.cycles


class Argument(Record):
    """An argument comes from a register. It is a scalar operand, or the offset of a view."""

    register: int
    value: Words
    most: int  # of an offset; -1 for a scalar
    slot: int  # the view's place in the frame, in bytes, or 0

    def __init__(self, register: int, most: int = -1) -> None:
        self.register, self.value, self.most, self.slot = register, zero_words(1), most, 0


class CallSite(Record):
    kernel: Kernel
    rotations: list[BufferRotation]
    overlaps: list[Overlap]
    arguments: list[Argument]
    table: Words
    function: Routine | None  # None for a sketch, and in a run without values
    frame_bytes: int
    counted: bool  # whether a call's cost depends on its data
    watched: bool
    row: Other  # of the table, for the call that is under way

    def __init__(self, op: Call, code: Assembler) -> None:
        world, row = code.world, code.design.kernels[op.kernel]
        self._world, self._op, self._bindings = world, op, code.design.operands(op)
        self.kernel = world.shared(Kernel, (code.actor, op.kernel), row, code.actor)
        self._rotations = [_rotation(binding, code) for binding in self._bindings]
        self.rotations = [BufferRotation(*each) for each in dict.fromkeys(self._rotations) if each[1] > 1]
        self.kernel.cycles |= {(r.hold, r.hold * r.copies) for r in self.rotations if r.register == _BY_CALLS}
        self.overlaps = [
            Overlap(binding, binding.hold, binding.overlap_cycles if row.cycles is None else 0, code)
            for binding in self._bindings
            if binding.overlap and binding.hold
        ]
        self.kernel.cycles |= {(o.hold * n, 0) for o in self.overlaps for n in (1, o.restart or 1)}
        self._arguments = {name: Argument(code.slot(value)) for name, value in op.scalars}
        for binding in self._bindings:
            if isinstance(binding.offset, Register):
                least = min(code.design.memories[name].nbytes for name in binding.copies)
                most = max(0, least - (binding.nbytes or least))
                self._arguments[binding.operand] = Argument(code.slot(binding.offset), most)
        self.arguments = list(self._arguments.values())
        self.table, self.row = zero_words(_COLUMNS * prod(each.copies for each in self.rotations)), 0
        self.watched = any(code.design.memories[n].watched for b in self._bindings for n in b.copies)
        self._copies: dict[int, list[str]] = {}  # by row, as are the next two
        self._costs: dict[int, Callable[[tuple[int, ...]], Cost]] = {}
        self._frames: dict[int, tuple[Frame, Words]] = {}
        self.function, self.frame_bytes, self.counted = None, 0, False
        self.code: Compiled | None = None
        if world.values and row.program:
            self._load(row)

    def _load(self, row: tables.Kernel) -> None:
        from tilesim.kernel import vector  # LLVM is slow to load, and only values need it.

        assert row.program
        self.code = self._world.shared(vector.Compiled, row.program, row.program)
        source, self.function = self.code.source, self.code.function
        self.frame_bytes, self.counted = source.frame_words * WORD, bool(source.counts)
        self._core = self._world.shared(vector.CoreState, self.kernel.actor)
        for name, argument in self._arguments.items():
            argument.slot = source.address[name] * WORD if argument.most >= 0 else 0

    def prepare(self, actor: Actor, fresh: bool) -> None:
        """Picks the copies for the next call, and passes its arguments. A `fresh` frame is reset first."""
        choice = 0
        for rotation in self.rotations:
            by_calls = rotation.register == _BY_CALLS
            turn = self.kernel.calls // rotation.hold if by_calls else actor.registers[rotation.register]
            choice = choice * rotation.copies + turn % rotation.copies
        self.row = row = choice * _COLUMNS
        table = self.table
        if not table[row + FILLED]:
            self.fill(row)
        if fresh:
            memmove(table[row + FRAME], table[row + FIRST_FRAME], self.frame_bytes)
        if self.arguments:
            self.pass_arguments(actor)

    def pass_arguments(self, actor: Actor) -> None:
        for place in range(len(self.arguments)):
            argument = self.arguments[place]
            argument.value[0] = value = actor.registers[argument.register]
            if argument.most >= 0 and not 0 <= value <= argument.most:
                self.out_of_bounds(place)
            if argument.slot:
                start = peek(self.table[self.row + FIRST_FRAME] + argument.slot)
                poke(self.table[self.row + FRAME] + argument.slot, start + value)

    def run(self) -> int:
        """Runs the kernel until it ends, which returns 0, or until it waits for a port."""
        status = self.function(self.table[self.row + FRAME]) if self.function else 0
        if status > 0:
            self.fail(self.row, status)
        return status

    @interpreted
    def fill(self, row: int) -> None:
        turns, rest = {}, row // _COLUMNS
        for each in reversed(self.rotations):
            rest, turns[each.hold, each.copies, each.register] = divmod(rest, each.copies)
        pairs = zip(self._bindings, self._rotations, strict=True)
        self._copies[row] = copies = [binding.copies[turns.get(rotation, 0)] for binding, rotation in pairs]
        cost = partial(self._cost, self._layout(copies))
        self.table[row + FILLED] = 1
        self._set_cost(row, cost(None))
        if self.code:
            frame = self.code.frame(self._regions(copies), self._core, self._fixed(copies))
            self._frames[row], self._costs[row] = (frame, words(frame.words)), lru_cache(_COSTS_KEPT)(cost)
            self.table[row + FRAME] = address_of(frame.words)
            self.table[row + FIRST_FRAME] = address_of(self._frames[row][1])

    def _layout(self, copies: Sequence[str]) -> dict[str, range]:
        design, layout = self._world.design, {}
        memories = [design.memories[name] for name in copies]
        tiles = list(dict.fromkeys(memory.tile for memory in memories))
        for binding, memory in zip(self._bindings, memories, strict=True):
            start = tiles.index(memory.tile) * _TILE_STRIDE * design.bank_pair + (memory.address or 0)
            span = range(start, start + memory.nbytes)[_stated_offset(binding) :]
            layout[binding.operand] = span[: binding.nbytes] if binding in self._op.operands else span
        if (tile := self.kernel.actor.row.tile) in tiles:  # The stack starts the core's own memory.
            start = tiles.index(tile) * _TILE_STRIDE * design.bank_pair
            layout[STACK] = range(start, start + 1)
        return layout

    def _regions(self, copies: Sequence[str]) -> dict[str, memoryview]:
        memories, pairs = self._world.memories, zip(self._bindings, copies, strict=True)
        scalars = {name: self._arguments[name].value for name, _ in self._op.scalars}
        return scalars | {b.operand: memories[name][_stated_offset(b) :].data for b, name in pairs}

    def _fixed(self, copies: Sequence[str]) -> list[str]:
        """Returns the operands whose bytes are the same in every call."""
        pairs, written = (
            zip(self._bindings, copies, strict=True),
            self._world.shared(_Written, (), self._world.design),
        )
        return [
            b.operand
            for b, name in pairs
            if name not in written.memories and not isinstance(b.offset, Register)
        ]

    def _cost(self, layout: dict[str, range], counts: Sequence[int] | None) -> Cost:
        row, bank_pair = self.kernel.row, self._world.design.bank_pair
        cost = row.schedule.cost(layout, bank_pair, counts) if row.schedule else Cost(0, 0, 0, 0)
        return cost if row.cycles is None else cost._replace(busy=row.cycles, memory=0)

    def _set_cost(self, row: int, cost: Cost) -> None:
        table = self.table
        table[row + BUSY_CYCLES], table[row + STALL_CYCLES], table[row + MULTIPLIES] = cost[:3]

    @interpreted
    def count(self, row: int) -> None:
        """Sets the cost from what the call that has just run did."""
        counts, kernel = tuple(self._frames[row][0].counts() or ()), self.kernel
        kernel.counts = [*map(sum, zip(kernel.counts, counts, strict=True))] if kernel.counts else [*counts]
        self._set_cost(row, self._costs[row](counts))

    @interpreted
    def check(self, row: int, call: int, turn: int, start: int, end: int) -> None:
        """Tells the hazard checks what the kernel's call of that number touched."""
        assert self._world.hazards
        for binding, name in zip(self._bindings, self._copies[row], strict=True):
            computed = isinstance(binding.offset, Register)
            offset = self._arguments[binding.operand].value[0] if computed else _stated_offset(binding)
            self._world.hazards.call(
                self.kernel.actor.rank, turn, binding, name, offset, call, range(start, end)
            )

    @interpreted
    def fail(self, row: int, status: int) -> None:
        raise self._frames[row][0].fault(status)

    @interpreted
    def out_of_bounds(self, place: int) -> None:
        name, argument = [*self._arguments.items()][place]
        message = (
            f"with this data, `{name}` of `{self.kernel.row.owner}` starts at byte {argument.value[0]:,} of its "
            f"memory, and only 0 to {argument.most:,} keep it inside"
        )
        raise invalid("kernel-bounds", message, self._op.location or self.kernel.row.location)


def _rotation(binding: Binding, code: Assembler) -> tuple[int, int, int]:
    if binding.index:
        return 1, len(binding.copies), code.slot(binding.index)
    return (binding.hold, len(binding.copies), _BY_CALLS) if binding.hold else (1, 1, _BY_CALLS)


def _stated_offset(binding: Binding) -> int:
    return 0 if isinstance(binding.offset, Register) else binding.offset


class _Written:
    """These are the memories that anything may write in a run."""

    def __init__(self, design: tables.Design) -> None:
        self.memories: set[str] = set()
        for _, op, _ in design.operations():
            if isinstance(op, Store | Copy) or (isinstance(op, Transfer) and op.end):
                self.memories.add(op.memory)
            elif isinstance(op, Call):
                changed = [b for b in design.operands(op) if b.overlap or b.role not in ("in", "constant")]
                self.memories.update(name for binding in changed for name in binding.copies)
