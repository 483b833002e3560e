"""Writes a Program as Python for numba: loops stay loops, and each operation is one intrinsic.

The function takes a frame of 64-bit words: its operands' addresses, and whatever outlasts a return.
It returns DONE, WAITING for a port, or the number of a failed index check, counted from 1.
"""

from collections import Counter as Tally
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tilesim.kernel.ir import (
    INSTRUCTION,
    Affine,
    Branch,
    Counter,
    Loop,
    Op,
    Program,
    Register,
    Statement,
    last_start,
    reads,
    walk,
)
from tilesim.kernel.vector.batches import Batch, batched

DONE, WAITING = 0, -1
HOME, STEP, BAD_INDEX = range(3)  # words of the frame; the first holds its own address


@dataclass
class _Step:
    """A stretch of a resumable kernel that runs without waiting: all its gets come before its puts."""

    counters: tuple[Counter, ...]  # of the loops that it is in
    statements: list[Statement] = field(default_factory=list)
    repeats_from: int | None = None  # if it ends its innermost loop: that loop's first step


class Source:
    def __init__(self, program: Program) -> None:
        self._operands = {operand.name: operand for operand in program.operands}
        self._words = 3
        self.address = {name: self._word() for name in self._operands}  # for a port, of its next byte
        self.fed_until = {o.name: self._word() for o in program.operands if o.role.endswith("_in")}
        branches = sum(isinstance(statement, Branch) for statement in walk(program.body))
        self.counts = range(self._words, self._word(branches) + branches)
        self.checks: list[Op] = []
        self._lines: list[str] = []
        self._depth = 1
        self._pointers: dict[str, str] = {}  # those that the line being written can use
        self._intrinsics: dict[tuple[Any, ...], str] = {}
        self._memory = {o.name: f"m{place}" for place, o in enumerate(program.operands) if o.in_memory}
        for name, variable in self._memory.items():
            self._line(f"{variable} = frame[{self.address[name]}]")
        if len(self._memory) < len(program.operands):
            self._resumable(_steps(program.body))
        else:
            self._lines += [f"    frame[{word}] = 0" for word in self.counts]
            self._statements(program.body)
            self._line(f"return {DONE}")

    @property
    def frame_words(self) -> int:
        return self._words

    @property
    def text(self) -> str:
        definitions = [f"{name} = operation{arguments!r}" for arguments, name in self._intrinsics.items()]
        heading = "from tilesim.kernel.vector.intrinsics import operation"
        return "\n".join([heading, "", *definitions, "", "", "def kernel(frame):", *self._lines, ""])

    def _word(self, count: int = 1) -> int:
        self._words += count
        return self._words - count

    def _line(self, text: str) -> None:
        self._lines.append("    " * self._depth + text)

    @contextmanager
    def _under(self, heading: str) -> Iterator[None]:
        self._line(heading)
        pointers = dict(self._pointers)
        self._depth += 1
        yield
        self._depth -= 1
        self._pointers = pointers

    def _intrinsic(self, key: tuple[Any, ...]) -> str:
        """The name of the function that `intrinsics.operation` makes of these arguments."""
        return self._intrinsics.setdefault(key, f"{key[0]}_{len(self._intrinsics)}")

    def _call(self, opcode: str, result: Register | None, *arguments: str, detail: Any = None) -> str:
        name = self._intrinsic((opcode, len(arguments), result and (result.dtype.name, result.lanes), detail))
        return f"{_name(result) + ' = ' if result else ''}{name}({', '.join(arguments)})"

    def _statements(self, body: Sequence[Statement]) -> None:
        for statement in batched(body):
            if isinstance(statement, list):
                self._products(statement)
            elif isinstance(statement, Op):
                self._op(statement)
            elif isinstance(statement, Loop):
                with self._under(f"for i{statement.counter.number} in range({statement.counter.trips}):"):
                    self._statements(statement.body)
            else:
                with self._under(f"if {self._call('number', None, _name(statement.condition))}:"):
                    self._line(f"frame[{self.counts[statement.number]}] += 1")
                    self._statements(statement.body)

    def _op(self, op: Op) -> None:
        inputs = [_name(register) for register in op.inputs]
        if op.access:
            self._access(op, inputs)
        elif op.opcode == "copy" and op.result:
            self._line(f"{_name(op.result)} = {inputs[0]}")
        elif op.opcode == "index":
            self._line(self._call("index", op.result, _sum(op.detail)))
        elif op.opcode != INSTRUCTION:
            self._line(self._call(op.opcode, op.result, *inputs, detail=op.detail))

    def _products(self, batch: Batch) -> None:
        results, inputs = [op.result for op in batch if op.result], [r for op in batch for r in op.inputs]
        terms = tuple(map(tuple, batch[0].detail))
        key = "products", len(inputs), (results[0].dtype.name, results[0].lanes), terms, len(batch)
        names, arguments = (", ".join(map(_name, registers)) for registers in (results, inputs))
        self._line(f"{names}, = {self._intrinsic(key)}({arguments})")

    def _access(self, op: Op, inputs: list[str]) -> None:
        assert op.access
        name, nbytes, address, alignment = op.access
        operand = self._operands[name]
        if not operand.in_memory:
            cursor = f"frame[{self.address[name]}]"
            self._line(self._call("load" if op.result else "store", op.result, cursor, *inputs))
            self._line(f"{cursor} += {nbytes}")
            return
        place, size = self._memory[name], operand.dtype.bytes
        if address:
            place = _sum(Affine(address.constant), self._pointer(place, address))
        elif op.opcode == "lookup":
            self._check(op, self._call("worst", None, *inputs), operand.size - 1, 1)
        else:
            self._check(
                op, self._call("number", None, inputs.pop()), last_start(operand, nbytes), alignment // size
            )
            place = f"{place} + index * {size}"
        self._line(self._call(op.opcode, op.result, place, *inputs))

    def _pointer(self, memory: str, address: Affine) -> str:
        """A variable for the part of an address that loops change. Each statement costs numba time."""
        text = _sum(address._replace(constant=0), memory)
        if address.terms and text not in self._pointers:
            self._pointers[text] = f"p{len(self._lines)}"
            self._line(f"{self._pointers[text]} = {text}")
        return self._pointers.get(text, memory)

    def _check(self, op: Op, index: str, last: int, multiple: int) -> None:
        self.checks.append(op)
        self._line(f"index = {index}")
        with self._under(f"if index < 0 or index > {last}{f' or index & {multiple - 1}' * (multiple > 1)}:"):
            self._line(f"frame[{BAD_INDEX}] = index")
            self._line(f"return {len(self.checks)}")

    def _resumable(self, steps: list[_Step]) -> None:
        """Compiled code cannot block, so each step leaves in the frame what later steps need."""
        used = [_registers(step.statements) for step in steps]
        shared = [
            register for register, count in Tally(r for each in used for r in each).items() if count > 1
        ]
        kept = {register: self._word(register.lanes * register.dtype.parts) for register in shared}
        counters = {counter: self._word() for step in steps for counter in step.counters[-1:]}
        self._line(f"home = frame[{HOME}]")
        with self._under("while True:"):
            for number, (step, registers) in enumerate(zip(steps, used, strict=True)):
                with self._under(f"if frame[{STEP}] == {number}:"):
                    self._step(step, {r: f"home + {8 * kept[r]}" for r in registers if r in kept}, counters)
                    self._next_step(step, number, counters)
            with self._under(f"if frame[{STEP}] == {len(steps)}:"):
                self._line(f"return {DONE}")

    def _step(self, step: _Step, kept: dict[Register, str], counters: dict[Counter, int]) -> None:
        wanted: Tally[str] = Tally()
        for op in step.statements:
            if isinstance(op, Op) and op.opcode == "get" and op.access:
                wanted[op.access.operand] += op.access.nbytes
        for port, nbytes in wanted.items():
            with self._under(f"if frame[{self.address[port]}] + {nbytes} > frame[{self.fed_until[port]}]:"):
                self._line(f"return {WAITING}")
        for counter in step.counters:
            self._line(f"i{counter.number} = frame[{counters[counter]}]")
        for register, place in kept.items():
            self._line(self._call("restore", register, place))
        self._statements(step.statements)
        written = {op.result for op in walk(step.statements) if isinstance(op, Op)}
        for register, place in kept.items():
            if register in written:
                self._line(self._call("save", None, place, _name(register)))

    def _next_step(self, step: _Step, number: int, counters: dict[Counter, int]) -> None:
        if step.repeats_from is None:
            self._line(f"frame[{STEP}] = {number + 1}")
            return
        counter = step.counters[-1]
        is_last = f"i{counter.number} == {counter.trips - 1}"
        self._line(f"frame[{counters[counter]}] = 0 if {is_last} else i{counter.number} + 1")
        self._line(f"frame[{STEP}] = {number + 1} if {is_last} else {step.repeats_from}")


def _steps(body: Sequence[Statement]) -> list[_Step]:
    steps = [_Step(())]

    def split(body: Sequence[Statement], counters: tuple[Counter, ...]) -> None:
        for statement in body:
            if isinstance(statement, Loop) and _does("get", statement.body):
                first, inner = len(steps), (*counters, statement.counter)
                steps.append(_Step(inner))
                split(statement.body, inner)
                steps[-1].repeats_from = first
                steps.append(_Step(counters))
                continue
            if _does("get", [statement]) and _does("put", steps[-1].statements):
                steps.append(_Step(counters))
            steps[-1].statements.append(statement)

    split(body, ())
    return steps


def _does(opcode: str, body: Sequence[Statement]) -> bool:
    return any(isinstance(statement, Op) and statement.opcode == opcode for statement in walk(body))


def _registers(body: Sequence[Statement]) -> list[Register]:
    results = [statement.result for statement in walk(body) if isinstance(statement, Op) and statement.result]
    return list(
        dict.fromkeys([*results, *(register for statement in walk(body) for register in reads(statement))])
    )


def _name(register: Register) -> str:
    return f"v{register.number}"


def _sum(affine: Affine, base: str = "") -> str:
    terms = [
        base,
        *(f"{step} * i{counter.number}" for counter, step in affine.terms),
        str(affine.constant or ""),
    ]
    return " + ".join(filter(None, terms)) or "0"
