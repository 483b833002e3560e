"""A program's counts can be worked out before it runs, if no branch or loop depends on what it reads."""

import operator
from collections.abc import Callable, Sequence

from tilesim.kernel.elements import is_unsigned
from tilesim.kernel.ir import Break, Loop, Op, Program, Register, Statement, walk
from tilesim.kernel.liveness import needed

_MOST_STEPS = 1_000_000


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# An operation is found by its detail if that is a name, and else by its opcode.
_OPERATIONS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("copy", "view", "widen"), operator.pos),
    **{"add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "negate": operator.neg},
    **{"and": operator.and_, "or": operator.or_, "xor": operator.xor},
    **{"maximum": max, "minimum": min, "absolute": abs},
    **{"<": operator.lt, "<=": operator.le, "==": operator.eq},
    **{">": operator.gt, ">=": operator.ge, "!=": operator.ne},
    "divide": _quotient,
    "remainder": lambda a, b: a - b * _quotient(a, b),
    "shift_left": lambda a, places: a << places % 64,
    "shift_right": lambda a, places: a >> places % 64,
    "select": lambda condition, a, b: a if condition else b,
    "undefined": int,
}


class _Unknown(Exception):
    """The data decides, or the program runs too long to follow."""


def known_counts(program: Program) -> list[int] | None:
    """Returns what every call would count (see `Program.counts`), or None if calls may differ."""
    counter = _Counter(program)
    try:
        counter.run(program.body)
    except _Unknown:
        return None
    return counter.counts


class _Counter:
    """This runs only the integer operations that steer a program."""

    def __init__(self, program: Program) -> None:
        self._places, self._steps = program.counts, 0
        self.counts = [0] * sum(map(len, program.counts.values()))
        statements = [each for each in walk(program.body) if not isinstance(each, Op) or each.result]
        self._steering = needed(statements)
        self._values: dict[Register, int] = {}
        self._passes: dict[int, int] = {}  # by counter
        self._bodies: dict[int, list[Statement]] = {}

    def run(self, body: Sequence[Statement]) -> bool:
        """Returns whether the statements break out of their loop."""
        for statement in self._steering_part(body):
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise _Unknown
            if isinstance(statement, Op):
                self._compute(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            else:
                taken = bool(self._value(statement.condition))
                self.counts[self._places[statement].start] += taken
                if isinstance(statement, Break):
                    if taken:
                        return True
                elif self.run(statement.body if taken else statement.otherwise):
                    return True
        return False

    def _steering_part(self, body: Sequence[Statement]) -> list[Statement]:
        if id(body) not in self._bodies:
            self._bodies[id(body)] = [s for s in body if not isinstance(s, Op) or s.result in self._steering]
        return self._bodies[id(body)]

    def _loop(self, loop: Loop) -> None:
        most = max(0, self._value(loop.count)) if loop.count else loop.counter.trips
        passes = 0
        if not self._steering_part(loop.body):
            passes = most
        while passes < most:
            self._passes[loop.counter.number] = passes
            passes += 1
            if self.run(loop.body):
                break
        if loop.varies:
            starts, all_passes = self._places[loop]
            self.counts[starts] += bool(passes)
            self.counts[all_passes] += passes

    def _value(self, register: Register) -> int:
        if register not in self._values:
            raise _Unknown
        return self._values[register]

    def _compute(self, op: Op) -> None:
        assert op.result
        dtype = op.result.dtype
        try:
            number = self._result(op)
        except (KeyError, ZeroDivisionError):
            number = None
        if number is None or op.result.file != "scalar" or op.result.lanes > 1 or dtype.is_float:
            self._values.pop(op.result, None)
        else:
            least = 0 if is_unsigned(dtype) else -(2 ** (dtype.bits - 1))
            self._values[op.result] = (number - least) % 2**dtype.bits + least

    def _result(self, op: Op) -> int:
        if op.opcode == "constant":
            return int(op.detail[0])
        if op.opcode == "index":
            return int(op.detail.at(self._passes))
        function = _OPERATIONS[op.detail if op.opcode in ("compare", "unary") else op.opcode]
        return function(*(self._values[register] for register in op.inputs))
