"""This module translates each instruction that doesn't jump."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from tilesim.dsl import convert, scalars, shuffle
from tilesim.dsl.recorder import Mistake
from tilesim.kernel.cpp import clang, lacking
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.llvm.flow import Flow
from tilesim.kernel.cpp.llvm.induction import summands
from tilesim.kernel.cpp.llvm.model import Instruction, Use
from tilesim.kernel.cpp.llvm.reader import BINARY, CASTS, Module, demangled
from tilesim.kernel.cpp.translation import lanes
from tilesim.kernel.cpp.translation.arithmetic import Arithmetic
from tilesim.kernel.cpp.translation.memory import Memory
from tilesim.kernel.cpp.translation.operations import PRINTING, Operations
from tilesim.kernel.cpp.translation.values import Held, Kind, Linear, kind_of
from tilesim.kernel.elements import ACCUMULATORS, REGISTER_TYPES, acc64, int64, limits
from tilesim.kernel.ir import JUNK, Affine, Register
from tilesim.machine.dtypes import DType, int32
from tilesim.spec.diagnostics import Diagnostic, Location

_OURS = "@_ZN7tilesim"
_IGNORED = "lifetime", "assume", "experimental.noalias", "invariant", "stacksave", "stackrestore", "prefetch"
_HEAP = re.compile(r"malloc|calloc|realloc|aligned_alloc|free|_Z(n[aw]|d[al])\w+")
_PRINTS = "@printf", "@puts", "@putchar", "@fprintf", "@fflush", "@fputs", "@fwrite", "@fputc"


class Instructions:
    """It goes on after a fault, so that `faults` lists them all."""

    def __init__(self, module: Module, flow: Flow, memory: Memory) -> None:
        self._module, self._memory = module, memory
        self._values, self._rec = memory.values, memory.values.rec
        in_loops = (each for block in flow.loop_of for each in flow.blocks[block])
        self.operations = Operations(memory, any(self.operation(each) == "set_mode" for each in in_loops))
        self._arithmetic = Arithmetic(self._values, self.operations.to_bfloat16)
        self._pairs: dict[object, tuple[Register, Register]] = {}  # results that have two fields
        self.faults: list[Diagnostic] = []
        self._find_accumulators(flow)

    def _find_accumulators(self, flow: Flow) -> None:
        """A phi takes the type of the operations that make its values."""
        known = self._values.accumulators
        for each in flow.instructions():
            if (
                self.operation(each)
                and "acc" in (name := self.text(each.operands[2]) or "")
                and name in REGISTER_TYPES
            ):
                known[each.name] = REGISTER_TYPES[name]
            elif self.operation(each) == "sums_as_floats":
                known[each.name] = REGISTER_TYPES[self.text(each.operands[3]) or ""]
        phis = [phi for block in flow.order for phi in flow.phis(block)]
        while found := {
            phi.name: known[use.value]
            for phi in phis
            if phi.name not in known
            for use in phi.operands
            if isinstance(use.value, str) and use.value in known
        }:
            known |= found

    def location(self, reference: str | None) -> Location | None:
        """Returns the innermost of the user's lines at a debug location."""
        places = self._memory.debug.lines(reference)
        return next((Location(file, line) for file, line in places if line and clang.is_users(file)), None)

    def move_to(self, instruction: Instruction) -> None:
        self._rec.location = self.location(instruction.metadata.get("dbg")) or self._rec.location

    @contextmanager
    def gathering(self) -> Iterator[None]:
        try:
            yield
        except Mistake as mistake:
            if mistake.code == "kernel-program-size":
                raise
            self.faults.append(lacking.diagnostic(mistake, self._rec.here()))

    def translate(self, instruction: Instruction) -> None:
        self.move_to(instruction)
        result: Held | None = None
        with self.gathering():
            result = self._result(instruction)
        if instruction.name:
            self._values.named[instruction.name] = self._anything(instruction) if result is None else result

    def _anything(self, instruction: Instruction) -> Held:
        try:
            return convert.undefined(self._rec, *kind_of(instruction.type))
        except Mistake:
            return Linear.of(0)

    def _result(self, instruction: Instruction) -> Held | None:
        opcode, operands = instruction.opcode, instruction.operands
        if found := summands(instruction):
            return self._values.total(*found)
        if opcode in BINARY:
            return self._arithmetic.binary(opcode, *operands)
        if opcode in CASTS:
            return self._arithmetic.cast(instruction)
        if opcode in ("icmp", "fcmp"):
            return self._arithmetic.compare(instruction)
        if not (method := getattr(self, f"_{opcode}", None)):
            raise unmodelled("inline assembly" if opcode == "asm" else f"LLVM's instruction `{opcode}`")
        return method(instruction, *operands)  # type: ignore[no-any-return]

    def _freeze(self, _: Instruction, value: Use) -> Held:
        return self._values.get(value)

    def _extractvalue(self, _: Instruction, pair: Use, field: Use) -> Held:
        if pair.value not in self._pairs:
            raise unmodelled("a structure that is held whole in registers")
        return self._pairs[pair.value][bool(field.value)]

    def _fneg(self, instruction: Instruction, value: Use) -> Held | None:
        return self._arithmetic.function("fneg", (value,), instruction.type)

    def _alloca(self, instruction: Instruction, *_: Use) -> Held:
        return Linear.of(self._memory.address(instruction.name))

    def _load(self, instruction: Instruction, pointer: Use) -> Held:
        return self._memory.load(pointer, instruction.type, instruction.alignment)

    def _store(self, instruction: Instruction, value: Use, pointer: Use) -> None:
        held = self._values.get(value)
        self._memory.store(pointer, value.type, instruction.alignment, self._values.register(held))

    def _select(self, instruction: Instruction, condition: Use, *choices: Use) -> Held:
        values, rec, flag = self._values, self._rec, self._values.read(condition)
        if base := self._memory.base(Use(instruction.type, instruction.name)):
            offsets = (values.register(values.linear(choice).shifted(-base)) for choice in choices)
            return Linear(Affine(base), scalars.select(rec, flag, *offsets), 1)
        if kind_of(instruction.type).scalar:
            return scalars.select(rec, flag, *map(values.read, choices))
        a, b = (values.read(choice, int32) for choice in choices)  # only vector registers have a choice
        return rec.compute("select", (flag, a, b), (int32, a.lanes, False), ("vector",))

    def _as_lanes(self, vector: Use) -> tuple[Register, int]:
        """Returns a vector, and how many of its lanes make one of LLVM's elements."""
        kind = kind_of(vector.type)
        register = self._values.read(vector, acc64 if kind.dtype.name in ACCUMULATORS else kind.dtype)
        return register, register.lanes // vector.type.length

    def _lane(self, index: Use, lanes_each: int) -> lanes.Number:
        place = self._values.linear(index).times(lanes_each)
        self._values.worth_unrolling.update(counter for counter, _ in place.affine.terms)
        return self._values.register(place) if place.constant is None else place.constant

    def _extractelement(self, _: Instruction, vector: Use, index: Use) -> Held:
        source, each = self._as_lanes(vector)
        lane = self._lane(index, each)
        if each > 1:
            return lanes.window(self._rec, Kind(source.dtype, each, False), lane, source)
        if source.file == "accumulator":
            source = convert.view(self._rec, source, int64)
        if isinstance(lane, int):
            return shuffle.extract(self._rec, source, lane, 1, scalar=True)
        return shuffle.gather(self._rec, source, lane)

    def _insertelement(self, _: Instruction, vector: Use, value: Use, index: Use) -> Held:
        whole, each = self._as_lanes(vector)
        if whole.file == "accumulator":
            whole = convert.view(self._rec, whole, int64)
        kind, piece = Kind(whole.dtype, whole.lanes, False), self._values.read(value, whole.dtype)
        return lanes.insert(self._rec, kind, whole, piece, self._lane(index, each))

    def _shufflevector(self, _: Instruction, a: Use, b: Use, order: Use) -> Held:
        (first, each), (second, _each) = self._as_lanes(a), self._as_lanes(b)
        chosen = order.value if isinstance(order.value, tuple) else (order,) * order.type.length
        table = [
            element.value * each + lane if isinstance(element.value, int) else JUNK
            for element in chosen
            for lane in range(each)
        ]
        return lanes.picked(self._rec, [first, second], table)

    def _call(self, instruction: Instruction, function: Use, *operands: Use) -> Held | None:
        symbol = str(function.value)
        if name := self.operation(instruction):
            return self._operation(name, instruction, operands[1:])
        if symbol in _PRINTS:
            self._rec.notes[PRINTING] = None
            return None
        if not symbol.startswith("@"):
            raise unmodelled("a call through a pointer that is known only at run time")
        if self._module.function(symbol):
            raise unmodelled(
                f"`{demangled(symbol)}`, which is recursive, or has an array or arguments of a varying number"
            )
        name = re.sub(r"(\.(v\d+)?[a-z]+\d+)*$", "", symbol[1:].removeprefix("llvm."))
        if name.startswith(_IGNORED):
            return None
        return self._library(name, instruction, operands)

    def _library(self, name: str, instruction: Instruction, operands: tuple[Use, ...]) -> Held | None:
        if name in ("memcpy", "memmove", "memset"):
            target, source, length, *_ = operands
            if name == "memset":
                self._memory.fill(target, source, length)
            else:
                self._memory.copy(target, source, length, may_overlap=name == "memmove")
            return None
        if name.endswith(".with.overflow"):
            self._pairs[instruction.name] = self._arithmetic.with_overflow(name[:4], *operands)
            return None
        if name in ("scmp", "ucmp"):
            return self._arithmetic.three_way(f"{name[0]}max", operands[0], operands[1], instruction.type)
        for spelling in (name, name.removesuffix("f")):
            if result := self._arithmetic.function(spelling, operands, instruction.type):
                return result
        if _HEAP.fullmatch(name):
            raise unmodelled("memory from the heap")
        raise unmodelled(f"a call of `{demangled(name)}`, which no source here defines")

    def text(self, use: Use) -> str | None:
        """Returns the text that a pointer to a literal points at."""
        variable = self._module.variable(use.value) if isinstance(use.value, str) else None
        if variable and variable.initial and str(use.value).startswith("@.str"):
            return self._values.bytes_of(variable.initial).rstrip(b"\0").decode(errors="replace")
        return None

    def operation(self, instruction: Instruction) -> str | None:
        """Returns the name of the operation that this calls, as operation.hpp passes it."""
        is_ours = instruction.opcode == "call" and str(instruction.operands[0].value).startswith(_OURS)
        return self.text(instruction.operands[1]) if is_ours else None

    def _operation(self, name: str, instruction: Instruction, uses: tuple[Use, ...]) -> Held | None:
        count = len(uses) // 2
        returned, *types = (self._dtype(use) for use in uses[: count + 1])
        operands = [self._operand(use, dtype) for use, dtype in zip(uses[count + 1 :], types, strict=True)]
        held = instruction.type
        result = returned and Kind(returned, 8 * held.size // returned.bits, held.kind != "vector")
        return self.operations.named(name)(result, *operands)

    def _dtype(self, use: Use) -> DType | None:
        name = self.text(use)
        if name and name not in REGISTER_TYPES:
            raise unmodelled(f"the type `{name}`")
        return REGISTER_TYPES.get(name or "")

    def _operand(self, use: Use, dtype: DType | None) -> object:
        if not dtype:
            text = self.text(use)
            return use if text is None else text
        number = None if dtype.is_complex else self._values.constant(use)
        if number is None:
            return self._values.read(use, dtype)
        return number % 2**dtype.bits if limits(dtype)[0] == 0 else number
