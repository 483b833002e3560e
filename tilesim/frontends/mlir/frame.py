"""Holds what is known of a core's values while its code is lowered, and emits the arithmetic on the rest."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count
from typing import NamedTuple, cast

from tilesim.design import ops
from tilesim.design.ops import Compute, Op, Ops, Register, Scalar
from tilesim.frontends.mlir import integers
from tilesim.frontends.mlir.code import Constant, Operand, Value
from tilesim.frontends.mlir.literals import to_bits, unsupported
from tilesim.frontends.mlir.model import Buffer
from tilesim.frontends.mlir.syntax import Operation


class Pointer(NamedTuple):
    """A pointer stands for one of some buffers."""

    copies: tuple[Buffer, ...]
    pick: Scalar = 0

    @property
    def candidates(self) -> tuple[Buffer, ...]:
        return self.copies if isinstance(self.pick, Register) else (self.copies[self.pick],)


class Spill(NamedTuple):
    """A vector waits on the stack between two kernels."""

    buffer: Buffer


Held = Scalar | Pointer | Spill  # a float is held as its bits


def is_static(value: Held) -> bool:
    return not isinstance(value.pick if isinstance(value, Pointer) else value, Register)


class Frame:
    def __init__(self, op: Operation) -> None:
        self.op = op  # that is being lowered
        self.values: dict[object, Held] = {}  # by `Value`, or by the key of a FIFO's counter
        self._ops: list[Op] = []
        self._numbers = count()

    def emit(self, *emitted: Op) -> None:
        self._ops += emitted

    @contextmanager
    def collecting(self, into: list[Op]) -> Iterator[None]:
        outer, self._ops = self._ops, into
        yield
        self._ops = outer

    def register(self) -> Register:
        return Register(f"r{next(self._numbers)}")

    def get(self, operand: Operand) -> Held:
        if isinstance(operand, Buffer):
            return Pointer((operand,))
        if isinstance(operand, Value) and operand in self.values:
            return self.values[operand]
        if isinstance(operand, Constant) and not isinstance(operand.value, bytes):
            return to_bits(operand.value, operand.type) if operand.type.is_float else int(operand.value)
        raise unsupported(self.op, "a vector that lives this long in a loop or a branch with locks or calls")

    def scalar(self, operand: Operand) -> Scalar:
        value = self.get(operand)
        assert isinstance(value, int | Register)
        return value

    def pointer(self, operand: Operand) -> Pointer:
        value = self.get(operand)
        assert isinstance(value, Pointer)
        return value

    def apply(self, sign: str, a: Scalar, b: Scalar) -> Scalar:
        if isinstance(a, int) and isinstance(b, int):
            return integers.fold(sign, a, b)
        if (sign, b) in (("+", 0), ("-", 0), ("*", 1)):
            return a
        target = self.register()
        self.emit(Compute(target, cast(ops.Operator, sign), a, b, location=self.op.location))
        return target

    def move(self, target: Register, value: Scalar) -> None:
        self.emit(Compute(target, "+", value, 0))

    def variable(self, values: Sequence[Held]) -> Held:
        """Returns a register that can hold any of the values, or a pointer that one picks."""
        if all(isinstance(value, int | Register) for value in values):
            return self.register()
        if not all(isinstance(value, Pointer) for value in values):
            raise unsupported(self.op, "a vector that is chosen by a branch with locks or calls in it")
        copies: tuple[Buffer, ...] = ()
        for value in values:
            assert isinstance(value, Pointer)
            copies += value.copies if _position(value.copies, copies) is None else ()
        return Pointer(copies, self.register())

    def fits(self, value: Held, variable: Held) -> bool:
        if isinstance(variable, Pointer) and isinstance(value, Pointer):
            return _position(value.copies, variable.copies) is not None
        return isinstance(variable, Register) and isinstance(value, int | Register)

    def assign(self, pairs: Sequence[tuple[Held, Held]]) -> None:
        """Sets each variable to its value, all at once."""
        moves = []
        for variable, value in pairs:
            if isinstance(variable, Pointer) and isinstance(value, Pointer):
                first = _position(value.copies, variable.copies) or 0
                variable, value = variable.pick, self.apply("+", value.pick, first)
            assert isinstance(variable, Register) and isinstance(value, int | Register)
            moves.append((variable, self.apply("|", value, 0)))
        for target, source in moves:
            self.move(target, source)


def _position(part: tuple[Buffer, ...], copies: tuple[Buffer, ...]) -> int | None:
    return next((n for n in range(len(copies)) if copies[n : n + len(part)] == part), None)


def pruned(program: Ops) -> Ops:
    """Drops the arithmetic that nothing needs, so that a core whose control is static has no registers."""
    while True:
        live = _live(program)
        smaller = _without_dead(program, live)
        if smaller == program:
            return program
        program = smaller


def _live(program: Ops) -> set[Register]:
    sources: dict[Register, list[Register]] = {}
    needed: list[Register] = []
    for op, _ in ops.walk(program):
        inputs = [value for value in _inputs(op) if isinstance(value, Register)]
        (sources.setdefault(op.target, []) if isinstance(op, Compute | ops.Load) else needed).extend(inputs)
    live = set(needed)
    for register in needed:
        needed += (new := set(sources.get(register, ())) - live)
        live |= new
    return live


def _inputs(op: Op) -> tuple[object, ...]:
    match op:
        case Compute():
            return op.left, op.right
        case ops.Load():
            return (op.offset,)
        case ops.If() | ops.While():
            return (op.condition,)
        case ops.Acquire() | ops.Release():
            return (op.computed,)
        case ops.Call():
            return *(value for _, value in op.scalars), *(
                part for b in op.operands for part in (b.index, b.offset)
            )
    return ()


def _without_dead(program: Ops, live: set[Register]) -> Ops:
    kept: list[Op] = []
    for op in program:
        if isinstance(op, ops.Loop | ops.While | ops.If):
            op = replace(op, body=_without_dead(op.body, live))
        match op:
            case Compute() | ops.Load() if op.target not in live:
                pass
            case ops.If():
                otherwise = _without_dead(op.otherwise, live)
                kept += [replace(op, otherwise=otherwise)] if op.body or otherwise else []
            case ops.Loop(count, body) if not body or count in (0, 1):
                if count is None:
                    break
                kept += body if count else ()
            case _:
                kept.append(op)
        if isinstance(op, ops.Loop) and op.count is None:
            break
    return tuple(kept)
