"""This module chooses the instructions that move a value through a stream or a cascade, beat by beat."""

from tilesim.kernel.ir import (
    Op,
)
from tilesim.kernel.schedule.code import Instruction, Part, Parts
from tilesim.kernel.schedule.selection.emitter import Emitter, joined, share


class Ports(Emitter):
    def _get(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result
        result, beats = self.fresh(op.result.file, op.result.bits), self._beats(op)
        if op.result.file == "scalar" or beats <= len(result):
            for beat in range(beats):
                self._move(op, beat, (), share(result, beat, beats) if beat < len(result) else ())
            return result
        filling: dict[Part, Parts] = {}
        for beat in range(beats):  # each word is pushed into its place in the vector
            target, word = share(result, beat, beats)[0], (Part("scalar"),)
            if words := self._wide_words(op):
                is_last = (beat + 1) % words == 0
                move = self._move(op, beat, filling.get(target, ()), (Part(target.file),) * is_last, is_last)
                filling[target] = move.writes or filling.get(target, ())
                continue
            self._move(op, beat, (), word)
            filling[target] = self._emit(
                op, "shuffle", word + filling.get(target, ()), (Part(target.file),)
            ).writes
        return joined(filling.values())

    def _put(self, op: Op, inputs: list[Parts]) -> None:
        value, beats = self._in_register(op, inputs[0]), self._beats(op)
        for beat in range(beats):
            sources = share(value, beat, beats)
            if words := self._wide_words(op):
                self._move(op, beat, sources * (beat % words == 0), (), beat % words == 0)
                continue
            if op.inputs[0].file != "scalar" and beats > len(value):
                sources = self._emit(op, "shuffle", sources, (Part("scalar"),)).writes
            self._move(op, beat, sources, ())

    def _wide_words(self, op: Op) -> int:
        """Returns how many of a stream's words one instruction moves, if they need no shuffles. Else it is 0."""
        assert op.access
        wide, beat = (self.core.wide_stream_bits or 0) // 8, self._beat_bytes(op)
        return wide // beat if wide > beat and op.access.nbytes % wide == 0 else 0

    def _beat_bytes(self, op: Op) -> int:
        assert op.access
        is_cascade = self._operands[op.access.operand].role in ("cascade_in", "cascade_out")
        return self.core.cascade_bytes if is_cascade else self.core.stream_bits // 8

    def _beats(self, op: Op) -> int:
        assert op.access
        return -(-op.access.nbytes // self._beat_bytes(op))

    def _move(self, op: Op, beat: int, reads: Parts, writes: Parts, issues: bool = True) -> Instruction:
        """The last beat of a value may be short. One that doesn't issue only passes through the port's FIFO."""
        assert op.access
        move, most = self._emit(op, op.opcode, reads, writes), self._beat_bytes(op)
        move.port, move.nbytes = op.access.operand, min(most, op.access.nbytes - beat * most)
        if not issues:
            move.timing = move.timing.model_copy(update={"slots": ()})
        return move
