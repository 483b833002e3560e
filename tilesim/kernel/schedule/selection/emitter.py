"""This module emits the instructions that an operation names, where nothing is fused."""

from collections import Counter as Tally
from collections.abc import Iterable

from tilesim.kernel.ir import (
    File,
    Op,
    Program,
    Register,
    Shifting,
    reads,
    walk,
)
from tilesim.kernel.schedule.code import Instruction, Part, Parts, timing_of
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Location

CLEARS = "clear", "clear_float"


def share(parts: Parts, index: int, count: int) -> Parts:
    """Returns the parts that overlap the `index`th of `count` equal slices of a value."""
    return parts[index * len(parts) // count : -(-(index + 1) * len(parts) // count)]


def joined(groups: Iterable[Parts]) -> Parts:
    return tuple(dict.fromkeys(part for group in groups for part in group))


class Emitter:
    """An Emitter appends instructions to `code`. `parts` says where each register's value now lies.

    A method `_opcode` chooses the instructions of that opcode. Any other opcode takes those that it names.
    """

    def __init__(self, program: Program, core: Core) -> None:
        self.program, self.core = program, core
        self.parts: dict[Register, Parts] = {}
        self.code: list[Instruction] = []
        self.maker: dict[Part, Instruction] = {}
        self._operands = {operand.name: operand for operand in program.operands}
        self._recent: set[Register | None] = set()  # the registers that this block has written
        self._uses = Tally(register for statement in walk(program.body) for register in reads(statement))
        self._pieces: set[Register] = set()  # of wider vectors
        self._split: set[Register | None] = set()  # factors that lie in a register for each of their pieces
        self._widened: dict[Parts, Parts] = {}  # for an accumulator, the vector that it was made from
        self._narrowed: dict[Part, tuple[str, Parts]] = {}  # a store that could take the accumulator instead

    def take_code(self) -> list[Instruction]:
        """Ends the block. Nothing is fused across its end."""
        code, self.code = self.code, []
        self._narrowed, self._recent = {}, set()
        return code

    def fresh(self, file: File, bits: int) -> Parts:
        return tuple(Part(file) for _ in range(1 if file == "scalar" else -(-bits // self.core.access_bits)))

    def emit(self, kind: str, purpose: str, location: Location, reads: Parts, writes: Parts) -> Instruction:
        timing = timing_of(self.core, kind, self.program.blame(location))
        if timing.routine:  # its result is moved from the register in which it returns
            self.code.append(Instruction(kind, timing, purpose, location, reads))
            return self.emit("scalar", purpose, location, (), writes)
        for left in reversed(range(timing.repeat)):
            results = tuple(Part(part.file) for part in writes) if left else writes
            self.code.append(Instruction(kind, timing, purpose, location, reads, results))
            reads = results
        self.maker.update(dict.fromkeys(writes, self.code[-1]))
        return self.code[-1]

    def select(self, op: Op) -> None:
        inputs = [self.parts[register] for register in op.inputs]
        if isinstance(op.detail, Shifting):  # the modes are in control registers
            inputs = inputs[: 1 + (op.detail.shift is None)]
        result = getattr(self, f"_{op.opcode}", self._compute)(op, inputs)
        if op.result:
            self.parts[op.result] = result
            self._recent.add(op.result)

    def _emit(self, op: Op, kind: str, reads: Parts, writes: Parts = ()) -> Instruction:
        return self.emit(kind, op.opcode, op.location, reads, writes)

    def _kind(self, kind: str, op: Op) -> str:
        """A core's table may give floats a kind of their own."""
        is_float = op.result and op.result.dtype.is_float
        return f"{kind}_float" if is_float and f"{kind}_float" in self.core.instructions else kind

    def _compute(self, op: Op, inputs: list[Parts]) -> Parts:
        """Emits the operation's chain of instructions, once for each slice that they can hold."""
        if not op.result:
            self._emit(op, op.instructions[0], joined(inputs))
            return ()
        if not op.instructions:
            return self._free(op, op.result, inputs)
        widest = max(register.bits for register in (op.result, *op.inputs))
        width = timing_of(self.core, op.instructions[-1], self.program.blame(op.location)).bits or widest
        slices = -(-widest // width)
        result = self.fresh(op.result.file, op.result.bits)
        written: dict[Part, Part] = {}
        for index in range(slices):
            sources = joined(share(parts, index, slices) for parts in inputs)
            targets = share(result, index, slices)
            earlier = tuple(
                written[part] for part in targets if part in written
            )  # slices share a narrow result
            written.update({part: Part(part.file) for part in targets})
            self._chain(op, sources + earlier, tuple(written[part] for part in targets))
        self.code[-1].macs = op.macs
        result = tuple(written[part] for part in result)
        self._offer_to_stores(op, inputs, result)
        return result

    def _free(self, op: Op, result: Register, inputs: list[Parts]) -> Parts:
        """A result of no instruction lies where an input does. A scalar with no input is in no register."""
        fresh = self.fresh(result.file, result.bits)
        if same := next((parts for parts in inputs if len(parts) == len(fresh)), ()):
            return same
        return () if result.file == "scalar" else self._emit(op, "immediate", joined(inputs), fresh).writes

    def _in_register(self, op: Op, parts: Parts) -> Parts:
        return parts or self._emit(op, "immediate", (), (Part("scalar"),)).writes

    def _constant(self, op: Op, inputs: list[Parts]) -> Parts:
        is_clear = op.instructions == ("clear",)
        return self._compute(op._replace(instructions=(self._kind("clear", op),)) if is_clear else op, inputs)

    def _copy(self, op: Op, inputs: list[Parts]) -> Parts:
        return self._in_register(op, inputs[0])

    def _chain(self, op: Op, sources: Parts, targets: Parts) -> None:
        for kind in op.instructions[:-1]:
            between = (Part("scalar"),) if kind == "immediate" else tuple(Part(part.file) for part in targets)
            self._emit(op, kind, sources, between)
            sources = between
        self._emit(op, op.instructions[-1], sources, targets)

    def _offer_to_stores(self, op: Op, inputs: list[Parts], result: Parts) -> None:
        if (
            op.opcode in ("narrow", "view")
            and len(op.instructions) == 1
            and op.inputs[0].file == "accumulator"
        ):
            kind = "store" if op.opcode == "view" else self._kind("store_narrow", op)
            for index, part in enumerate(result):
                self._narrowed[part] = kind, joined([share(inputs[0], index, len(result)), *inputs[1:]])

    def _select(self, op: Op, inputs: list[Parts]) -> Parts:
        return self._compute(op, inputs[:2] if op.inputs[1].file == "accumulator" else inputs)
