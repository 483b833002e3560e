"""This module chooses the instructions that change a type, and leaves to a load what it can do."""

from tilesim.kernel.ir import (
    SPLIT,
    Op,
    Program,
)
from tilesim.kernel.schedule.code import Instruction, Part, Parts
from tilesim.kernel.schedule.selection.emitter import joined
from tilesim.kernel.schedule.selection.memory import Memory
from tilesim.machine.core import Core
from tilesim.machine.dtypes import int16


class Conversions(Memory):
    def __init__(self, program: Program, core: Core) -> None:
        super().__init__(program, core)
        self._moved: dict[Part, Part] = {}  # for each vector part that this block copied out, its accumulator

    def take_code(self) -> list[Instruction]:
        self._moved = {}
        return super().take_code()

    def _widen(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result
        if op.result.file == "vector":
            is_unpack = op.inputs[0].dtype.bits < op.result.dtype.bits <= int16.bits
            fuses = is_unpack and "load_unpack" in self.core.instructions
            return (self._load_again(op, inputs, "load_unpack") if fuses else ()) or self._compute(op, inputs)
        result = self._load_again(op, inputs, self._kind("load_widen", op)) or self._compute(op, inputs)
        self._widened[result] = inputs[0]
        return result

    def _narrow(self, op: Op, inputs: list[Parts]) -> Parts:
        """A function such as `tanh` takes its floats from an accumulator."""
        return self._compute(op, [tuple(self._moved.get(part, part) for part in inputs[0]), *inputs[1:]])

    def _view(self, op: Op, inputs: list[Parts]) -> Parts:
        """What was copied out of an accumulator is still there."""
        assert op.result
        if op.detail == (SPLIT, len(op.instructions)):
            return self._split_up(op, inputs[0])
        is_move_back = op.result.file == "accumulator" and op.instructions == ("move",)
        if is_move_back and all(part in self._moved for part in inputs[0]):
            return tuple(self._moved[part] for part in inputs[0])
        loaded = self._load_again(op, inputs, "load_accumulator") if op.result.file == "accumulator" else ()
        result = loaded or self._compute(op, inputs)
        if (op.inputs[0].file, op.result.file) == ("accumulator", "vector") and len(result) == len(inputs[0]):
            self._moved.update(zip(result, inputs[0], strict=True))
        return result

    def _split_up(self, op: Op, factor: Parts) -> Parts:
        """Under AMD's compilers each piece has a register. Otherwise they take turns in the factor's room."""
        self._split.add(op.result)
        step, is_kept = self.core.vector_bits // self.core.access_bits, self.core.has_vendor_compiler
        pieces = [] if is_kept else [factor[start : start + step] for start in range(0, len(factor), step)]
        for _ in op.instructions:
            source = factor if is_kept else pieces.pop(0)
            pieces.append(self.fresh("vector", self.core.vector_bits))
            self._emit(op, "shuffle", source, pieces[-1])
        return joined(pieces)
