"""The assembler flattens an actor's program into straight code."""

from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from tilesim.design.ops import Op, Register, Scalar
from tilesim.native.primitives import wrapped
from tilesim.sim.actor import Actor, Instruction

Rule = Callable[[Any, "Assembler"], Instruction | None]
R = TypeVar("R", bound=Rule)

RULES: dict[type, Rule] = {}


def assembles(kind: type) -> Callable[[R], R]:
    """Registers what assembles an operation: an instruction's class, or a function that emits several."""

    def register(rule: R) -> R:
        RULES[kind] = rule
        return rule

    return register


class Assembler:
    def __init__(self, actor: Actor) -> None:
        self.actor, self.world, self.design = actor, actor.world, actor.world.design
        self.timing = actor.row.timing
        self.enclosing: list[Instruction] = []  # those that began the calls whose bodies are being assembled
        self._slots: dict[Scalar, int] = {}

    @property
    def here(self) -> int:
        return len(self.actor.code)

    def add(self, ops: Iterable[Op]) -> None:
        for op in ops:
            if instruction := RULES[type(op)](op, self):
                self.emit(instruction)

    def emit(self, instruction: Instruction) -> None:
        self.actor.code.append(instruction)

    def slot(self, scalar: Scalar) -> int:
        """Returns a place among the actor's registers. A constant gets one too."""
        if scalar not in self._slots:
            self._slots[scalar] = len(self.actor.registers)
            self.actor.registers.append(0 if isinstance(scalar, Register) else wrapped(scalar))
        return self._slots[scalar]
