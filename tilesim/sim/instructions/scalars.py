"""These instructions work on an actor's registers, and take no time. Only the host's stores do."""

from typing import get_args

from tilesim.design import ops
from tilesim.native.primitives import WORD, address_of, memmove, wrapped, zero_words
from tilesim.native.structs import Words, interpreted
from tilesim.sim.actor import BUSY, Actor, Instruction
from tilesim.sim.assembler import Assembler, assembles
from tilesim.sim.instructions.control import Sleep
from tilesim.spec.diagnostics import invalid

OPERATORS = get_args(ops.Operator)
ADD, SUBTRACT, MULTIPLY, DIVIDE, REMAINDER, AND, OR, XOR, SHIFT_LEFT, SHIFT_RIGHT = range(10)
MINIMUM, MAXIMUM, EQUAL, UNEQUAL, LESS, AT_MOST, GREATER, AT_LEAST = range(10, len(OPERATORS))

_BITS = 8 * WORD


@assembles(ops.Compute)
class Compute(Instruction):
    operator: int
    target: int
    left: int
    right: int

    def __init__(self, op: ops.Compute, code: Assembler) -> None:
        super().__init__(op)
        self.operator, self._where = OPERATORS.index(op.operator), op.location or code.actor.row.location
        self.target, self.left, self.right = map(code.slot, (op.target, op.left, op.right))

    def execute(self, actor: Actor) -> bool:
        operator, a, b = self.operator, actor.registers[self.left], actor.registers[self.right]
        if DIVIDE <= operator <= REMAINDER and b == 0:
            self.divided_by_zero(actor.now)
        result = _arithmetic(operator, a, b) if operator < EQUAL else int(_compared(operator, a, b))
        actor.registers[self.target] = wrapped(result)
        return False

    @interpreted
    def divided_by_zero(self, cycle: int) -> None:
        raise invalid("kernel-divide", f"in cycle {cycle:,}, this divides by zero", self._where)


def _arithmetic(operator: int, a: int, b: int) -> int:
    if operator == ADD:
        return a + b
    if operator == SUBTRACT:
        return a - b
    if operator == MULTIPLY:
        return a * b
    if operator == DIVIDE:
        return _quotient(a, b)
    if operator == REMAINDER:
        return a - _quotient(a, b) * b
    if operator == AND:
        return a & b
    if operator == OR:
        return a | b
    if operator == XOR:
        return a ^ b
    if operator == SHIFT_LEFT:
        return a << b % _BITS
    if operator == SHIFT_RIGHT:
        return a >> b % _BITS
    return min(a, b) if operator == MINIMUM else max(a, b)


def _quotient(a: int, b: int) -> int:
    """C rounds toward zero, where Python rounds down."""
    if b == -1:  # The host traps on the one quotient that overflows.
        return -a
    return a // b + (a % b != 0 and (a < 0) != (b < 0))


def _compared(operator: int, a: int, b: int) -> bool:
    if operator <= UNEQUAL:
        return (a == b) == (operator == EQUAL)
    if operator <= AT_MOST:
        return a < b or (a == b and operator == AT_MOST)
    return a > b or (a == b and operator == AT_LEAST)


class ScalarAccess(Instruction):
    """This moves one element between a register and a memory."""

    register: int
    offset: int  # a register
    nbytes: int
    size: int  # of the memory
    address: int  # of the memory, or 0 if the run doesn't keep its contents
    watched: int  # the memory's number for the hazard checks, or -1
    element: Words  # Its bytes pass through here.
    element_address: int

    def __init__(self, op: ops.Load | ops.Store, code: Assembler, register: ops.Scalar) -> None:
        super().__init__(op)
        world, self._memory, self._where = code.world, op.memory, op.location or code.actor.row.location
        self.register, self.offset = code.slot(register), code.slot(op.offset)
        self.nbytes, self.size = op.dtype.bytes, code.design.memories[op.memory].nbytes
        self.address = address_of(world.memories[op.memory]) if op.memory in world.memories else 0
        self.watched = world.hazards.number(op.memory) if world.hazards else -1
        self.element = zero_words(1)
        self.element_address = address_of(self.element)

    def checked_offset(self, actor: Actor, writing: bool) -> int:
        offset = actor.registers[self.offset]
        if not 0 <= offset <= self.size - self.nbytes:
            self.out_of_bounds(offset)
        if self.watched >= 0 and actor.world.hazards:
            actor.world.hazards.touched(
                actor.rank, actor.turns + 1, self.watched, offset, self.nbytes, writing, actor.now
            )
        return offset

    @interpreted
    def out_of_bounds(self, offset: int) -> None:
        size, index = self.size // self.nbytes, offset // self.nbytes
        message = f"`{self._memory}` has {size:,} elements, but with this data it is used at [{index}]"
        raise invalid("kernel-bounds", message, self._where)


@assembles(ops.Load)
class Load(ScalarAccess):
    extension: int  # the bits above a signed element's

    def __init__(self, op: ops.Load, code: Assembler) -> None:
        super().__init__(op, code, op.target)
        self.extension = _BITS - op.dtype.bits if op.dtype.array.startswith("int") else 0

    def execute(self, actor: Actor) -> bool:
        memmove(self.element_address, self.address + self.checked_offset(actor, False), self.nbytes)
        actor.registers[self.register] = wrapped(self.element[0] << self.extension) >> self.extension
        return False


@assembles(ops.Store)
def _store(op: ops.Store, code: Assembler) -> None:
    code.emit(Store(op, code))
    if code.timing.store:
        code.emit(Sleep(op, code.timing.store, BUSY))


class Store(ScalarAccess):
    def __init__(self, op: ops.Store, code: Assembler) -> None:
        super().__init__(op, code, op.value)

    def execute(self, actor: Actor) -> bool:
        offset = self.checked_offset(actor, True)
        if self.address:
            self.element[0] = actor.registers[self.register]
            memmove(self.address + offset, self.element_address, self.nbytes)
        return False
