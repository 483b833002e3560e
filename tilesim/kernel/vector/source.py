"""This module writes a Program as Python for numba: loops stay loops, and each operation is one intrinsic.

The function takes a frame of 64-bit words: its operands' addresses, and whatever outlasts a return.
It returns DONE, WAITING for a port, or the number of a failed check, counted from 1.
"""

from collections import Counter as Tally
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from math import lcm
from typing import Any

from tilesim.kernel.elements import MODES, lane_bits
from tilesim.kernel.ir import (
    INSTRUCTION,
    Affine,
    Branch,
    Break,
    Counter,
    Hint,
    Loop,
    Op,
    Operand,
    Program,
    Register,
    Statement,
    inside,
    operations,
)
from tilesim.kernel.vector import faults
from tilesim.kernel.vector.batches import Batch, batched
from tilesim.kernel.vector.prepared import Layout, prepare
from tilesim.kernel.vector.steps import Step, registers_of, steps_of
from tilesim.spec.diagnostics import Invalid

DONE, WAITING = 0, -1
# Words of the frame: its own address, the next step, the value that failed a check, the address of the core's state.
HOME, STEP, BAD_INDEX, CORE = range(4)
_CHUNK = 128  # bytes that one step of preparing an operand takes
CORE_WORDS = len(MODES)  # of the state that lasts from one kernel to the next on a core


class Source:
    def __init__(self, program: Program) -> None:
        self._operands = {operand.name: operand for operand in program.operands}
        self._program = program
        self._words = CORE + 1
        self.address = {name: self._word() for name in self._operands}  # for a port, of its next byte
        self.fed_until = {
            o.name: self._word() for o in program.operands if o.role in ("stream_in", "cascade_in")
        }
        counted = sum(map(len, program.counts.values()))
        self.counts = range(self._words, self._word(counted) + counted)
        self.checks: list[Callable[[int], Invalid]] = []  # each makes its fault from the value that failed
        self._lines: list[str] = []
        self._depth = 1
        self._pointers: dict[str, str] = {}  # those that the line being written can use
        self._intrinsics: dict[tuple[Any, ...], str] = {}
        self._memory = {o.name: f"m{place}" for place, o in enumerate(program.operands) if o.in_memory}
        for name, variable in self._memory.items():
            self._line(f"{variable} = frame[{self.address[name]}]")
        self.prepared = prepare(program)
        self.copies = {operand.name: self._word() for operand in self.prepared.operands}
        self._prologue()
        if len(self._memory) < len(program.operands):
            self._resumable(steps_of(program.body))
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

    def _prologue(self) -> None:
        """The core's modes are kept in variables, so that LLVM sees where they are constant."""
        for op in {
            op.detail: op for op in operations(self._program.body) if op.opcode == "get_mode"
        }.values():
            self._line(self._call("restore", op.result, _mode_address(op.detail)))
            self._line(f"{op.detail} = {_name(op.result)}")
        for operand, layout in self.prepared.operands.items():
            self._prepare(operand, layout)
        if any(isinstance(statement, Loop) for statement in self._program.counts):
            self._line("work = 0")

    def _prepare(self, operand: Operand, layout: Layout) -> None:
        """A call widens the operand on its stack, unless the frame has the address of a copy that stays right."""
        memory, chunk = self._memory[operand.name], lcm(_CHUNK, layout.group)
        copy, whole = f"{memory}_copy", operand.reach - operand.reach % chunk
        self._line(f"{copy} = frame[{self.copies[operand.name]}]")
        with self._under(f"if {copy} == 0:"):
            self._line(f"{copy} = {self._call('stack', None, detail=2 * operand.reach)}")
            for start, stop, step in (0, whole, chunk), (whole, operand.reach, operand.reach - whole):
                if start < stop:
                    places = f"{copy} + 2 * at", f"{memory} + at"
                    with self._under(f"for at in range({start}, {stop}, {step}):"):
                        detail = layout.dtype.name, step // layout.dtype.bytes, layout.order
                        self._line(self._call("prepare", None, *places, detail=detail))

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
        lines = len(self._lines)
        yield
        if len(self._lines) == lines:
            self._line("pass")
        self._depth -= 1
        self._pointers = pointers

    def _intrinsic(self, key: tuple[Any, ...]) -> str:
        """Returns the name of the function that `intrinsics.operation` makes of these arguments."""
        return self._intrinsics.setdefault(key, f"{key[0]}_{len(self._intrinsics)}")

    def _call(self, opcode: str, result: Register | None, *arguments: str, detail: Any = None) -> str:
        name = self._intrinsic((opcode, len(arguments), result and _kind(result), detail))
        return f"{_name(result) + ' = ' if result else ''}{name}({', '.join(arguments)})"

    def _statements(self, body: Sequence[Statement]) -> None:
        for statement in batched(body):
            if isinstance(statement, list):
                self._products(statement)
            elif isinstance(statement, Op):
                self._op(statement)
            elif isinstance(statement, Loop):
                self._loop(statement)
            else:
                self._branch(statement)

    def _loop(self, loop: Loop) -> None:
        number = loop.counter.number
        limit = self._number(loop.count) if loop.count else str(loop.counter.trips)
        passes = f"passes{number}" if loop.varies else limit
        if loop.varies:
            self._line(f"{passes}, before{number} = 0, work")
        with self._under(f"for i{number} in range({limit}):"):
            if loop.varies:
                self._line(f"{passes} += 1")
                self._line(f"work += {1 + _operation_count(loop.body)}")
                endless = partial(faults.endless_loop, self._program, loop)
                self._check(endless, f"work - before{number}", 0, faults.MAX_OPERATIONS)
            self._statements(loop.body)
        if loop.varies:
            starts, total = (self.counts[place] for place in self._program.counts[loop])
            self._line(f"frame[{starts}] += {passes} > 0")
            self._line(f"frame[{total}] += {passes}")
        if (hint := loop.hint) != Hint():
            fault = partial(faults.broken_hint, self._program, loop)
            self._check(fault, passes, hint.least, hint.most, hint.multiple)

    def _branch(self, branch: Branch | Break) -> None:
        with self._under(f"if {self._number(branch.condition)}:"):
            self._line(f"frame[{self.counts[self._program.counts[branch].start]}] += 1")
            if isinstance(branch, Break):
                self._line("break")
                return
            self._statements(branch.body)
        if branch.otherwise:
            with self._under("else:"):
                self._statements(branch.otherwise)

    def _number(self, scalar: Register) -> str:
        return self._call("number", None, _name(scalar))

    def _check(
        self, fault: Callable[[int], Invalid], value: str, low: int, high: int, multiple: int = 1
    ) -> None:
        """The function returns unless `value` is a multiple from `low` to `high`."""
        self.checks.append(fault)
        bounds = map(str, (low, high, multiple, len(self.checks)))
        self._line(self._call("guard", None, "frame", value, *bounds, detail=BAD_INDEX))

    def _op(self, op: Op) -> None:
        inputs = [_name(register) for register in op.inputs]
        if op.opcode in ("divide", "remainder") and not op.inputs[1].dtype.is_float:
            zeros = self._call("zeros", None, inputs[1])
            self._check(partial(faults.zero_divisor, self._program, op), zeros, 0, 0)
        if op.access:
            self._access(op, inputs)
        elif op.opcode == "copy":
            self._line(f"{_name(op.result)} = {inputs[0]}")
        elif op.opcode == "index":
            self._line(self._call("index", op.result, _sum(op.detail)))
        elif op.opcode == "get_mode":
            self._line(f"{_name(op.result)} = {op.detail}")
        elif op.opcode == "set_mode":
            self._line(f"{op.detail} = {inputs[0]}")
            self._line(self._call("save", None, _mode_address(op.detail), inputs[0]))
        elif op.opcode == "check":
            with self._under(f"if not {self._number(op.inputs[0])}:"):
                self._check(
                    partial(faults.failed_check, self._program, op), self._number(op.inputs[-1]), 1, 0
                )
        elif op.opcode not in (INSTRUCTION, "event"):
            detail = tuple(op.detail) if isinstance(op.detail, tuple) else op.detail
            self._line(self._call(op.opcode, op.result, *inputs, detail=detail))

    def _products(self, batch: Batch) -> None:
        results, inputs = [op.result for op in batch if op.result], [r for op in batch for r in op.inputs]
        terms = tuple(map(tuple, batch[0].detail))
        key = "products", len(inputs), _kind(results[0]), terms, len(batch)
        names, arguments = (", ".join(map(_name, registers)) for registers in (results, inputs))
        self._line(f"{names}, = {self._intrinsic(key)}({arguments})")

    def _access(self, op: Op, inputs: list[str]) -> None:
        assert op.access
        name, nbytes, address, alignment, scale = op.access
        operand = self._operands[name]
        if not operand.in_memory:
            cursor = f"frame[{self.address[name]}]"
            opcode = op.opcode if operand.wide_lanes else "load" if op.result else "store"
            self._line(self._call(opcode, op.result, cursor, *inputs))
            self._line(f"{cursor} += {nbytes}")
            return
        memory, last = self._memory[name], operand.last_start(nbytes)
        low, high = address.extremes
        if not scale and low >= 0 and high <= last and address.is_multiple_of(alignment):
            place = _sum(Affine(address.constant), self._pointer(memory, address))
            self._move(op, place, inputs)
            return
        terms = self._pointer("", address)
        start = _sum(Affine(address.constant), terms)
        self.checks.append(partial(faults.bad_access, self._program, op))

        def checked(offset: str) -> str:
            arguments = "frame", memory, offset, str(len(self.checks))
            return self._call("address", None, *arguments, detail=(BAD_INDEX, last, alignment))

        if op.opcode == "lookup":
            self._line(checked(self._call("worst", None, start, *inputs, detail=scale)))
            self._move(op, f"{memory} + {start}", inputs)
        else:
            self._move(
                op,
                checked(
                    f"{start} + {scale} * {self._call('number', None, inputs.pop())}" if scale else start
                ),
                inputs,
            )

    def _move(self, op: Op, place: str, inputs: list[str]) -> None:
        """A prepared factor is not loaded: its register holds the address of its copy."""
        assert op.access
        if op.result in self.prepared.loads:
            memory = self._memory[op.access.operand]
            self._line(f"{_name(op.result)} = {memory}_copy + 2 * ({place} - {memory})")
        else:
            scale = op.access.scale if op.opcode == "lookup" else None
            self._line(self._call(op.opcode, op.result, place, *inputs, detail=scale))

    def _pointer(self, memory: str, address: Affine) -> str:
        """Returns a variable for the part of an address that loops change. Each statement costs numba time."""
        text = _sum(address._replace(constant=0), memory)
        if address.terms and text not in self._pointers:
            self._pointers[text] = f"p{len(self._lines)}"
            self._line(f"{self._pointers[text]} = {text}")
        return self._pointers.get(text, memory)

    def _resumable(self, steps: list[Step]) -> None:
        """Each step leaves in the frame what later steps need."""
        used = [registers_of(step.statements) for step in steps]
        shared = [
            register for register, count in Tally(r for each in used for r in each).items() if count > 1
        ]
        kept = {register: self._word(_words(register)) for register in shared}
        counters = {counter: self._word() for step in steps for counter in step.counters[-1:]}
        self._line(f"home = frame[{HOME}]")
        with self._under("while True:"):
            for number, (step, registers) in enumerate(zip(steps, used, strict=True)):
                with self._under(f"if frame[{STEP}] == {number}:"):
                    self._step(step, {r: f"home + {8 * kept[r]}" for r in registers if r in kept}, counters)
                    self._next_step(step, number, counters)
            with self._under(f"if frame[{STEP}] == {len(steps)}:"):
                self._line(f"return {DONE}")

    def _step(self, step: Step, kept: dict[Register, str], counters: dict[Counter, int]) -> None:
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
        written = {op.result for op in operations(step.statements)}
        for register, place in kept.items():
            if register in written:
                self._line(self._call("save", None, place, _name(register)))

    def _next_step(self, step: Step, number: int, counters: dict[Counter, int]) -> None:
        if step.repeats_from is None:
            self._line(f"frame[{STEP}] = {number + 1}")
            return
        counter = step.counters[-1]
        is_last = f"i{counter.number} == {counter.trips - 1}"
        self._line(f"frame[{counters[counter]}] = 0 if {is_last} else i{counter.number} + 1")
        self._line(f"frame[{STEP}] = {number + 1} if {is_last} else {step.repeats_from}")


def _operation_count(body: Sequence[Statement]) -> int:
    """Says about how many operations one pass runs. A loop within it whose passes vary adds its own."""

    def repeats(statement: Statement) -> int:
        return 1 if not isinstance(statement, Loop) else 0 if statement.varies else statement.counter.trips

    return sum(1 + repeats(statement) * _operation_count(inside(statement)) for statement in body)


def _mode_address(kind: str) -> str:
    return f"frame[{CORE}] + {8 * [*map(str, MODES)].index(kind)}"


def _kind(register: Register) -> tuple[str, int, int | None]:
    return register.dtype.name, register.lanes, register.dtype.precision


def _words(register: Register) -> int:
    """Says how many words of the frame hold it."""
    return -(-register.lanes * register.dtype.parts * lane_bits(register.dtype) // 64)


def _name(register: Register | None) -> str:
    assert register
    return f"v{register.number}"


def _sum(affine: Affine, base: str = "") -> str:
    terms = [
        base,
        *(f"{step} * i{counter.number}" for counter, step in affine.terms),
        str(affine.constant or ""),
    ]
    return " + ".join(filter(None, terms)) or "0"
