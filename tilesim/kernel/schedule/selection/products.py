"""This module chooses the instructions of the multiplier."""

from tilesim.kernel.ir import (
    Op,
    Program,
    Register,
)
from tilesim.kernel.schedule.code import Instruction, Parts
from tilesim.kernel.schedule.selection.emitter import CLEARS, Emitter, joined, share
from tilesim.machine.core import Core


def _only_moves_lanes(instruction: Instruction) -> bool:
    is_shuffle = instruction.kind == "shuffle" and instruction.purpose in ("permute", "load")
    return is_shuffle and all(part.file == "vector" for part in instruction.reads)


class Products(Emitter):
    def __init__(self, program: Program, core: Core) -> None:
        super().__init__(program, core)
        self._copies: dict[Parts, Parts] = {}  # that this block has padded
        self._sums: dict[object, Parts] = {}  # this block's products, by their factors, accumulator and terms
        self._twins: dict[Parts, Parts] = {}  # for the second result of a butterfly, the first

    def take_code(self) -> list[Instruction]:
        self._copies, self._sums, self._twins = {}, {}, {}
        return super().take_code()

    def _products(self, op: Op, inputs: list[Parts]) -> Parts:
        """The multiplier can ignore its accumulator, always or on a flag, so clearing it is free."""
        maker = self.maker.get(inputs[-1][0]) if len(inputs) % 2 else None
        if maker and maker.kind in CLEARS:
            inputs = inputs[:-1]
        elif maker and maker.writes == inputs[-1] and self._joins_a_multiply(maker, op):
            inputs = [*inputs[:-1], maker.reads]
        count = len(op.inputs) // 2 * 2
        factors = [self._selected(parts) for parts in inputs[:count]]
        if self.program.compiled and count == 2 and op.instructions == ("mac_float",):
            factors = [self._padded(op, *each) for each in zip(op.inputs, factors, strict=False)]
        if self._split.intersection(op.inputs):
            return self._in_passes(op, factors, joined(inputs[count:]))
        if not self.core.butterfly or op.instructions[-1] != "mac":
            return self._compute(op, [*factors, *inputs[count:]])
        return self._butterfly(op, factors, joined(inputs[count:]))

    def _in_passes(self, op: Op, factors: list[Parts], total: Parts) -> Parts:
        """Each instruction of an emulated product takes its own piece of a factor that was split.

        Integer passes shift their sum up as they go, so the last of them adds the accumulator.
        """
        assert op.result
        step, passes = self.core.vector_bits // self.core.access_bits, len(op.instructions)
        adding = 0 if op.result.dtype.is_float else passes - 1
        result: Parts = ()
        for index, kind in enumerate(op.instructions):
            pieces = [
                share(parts, index * len(parts) // step // passes, len(parts) // step)
                if factor in self._split
                else parts
                for factor, parts in zip(op.inputs, factors, strict=False)
            ]
            sources = joined([*pieces, result, total if index == adding else ()])
            result = self.fresh("accumulator", op.result.bits)
            self._emit(op, kind, sources, result).macs = op.macs // passes
        return result

    def _joins_a_multiply(self, maker: Instruction, op: Op) -> bool:
        """Says whether the multiply can itself make the accumulator that it starts from: choose it, or add two."""
        is_sum = (
            self.core.second_accumulator and maker.kind == "accumulate" and self._uses[op.inputs[-1]] == 1
        )
        return (is_sum or maker.purpose == "select") and maker in self.code

    def _padded(self, op: Op, factor: Register, parts: Parts) -> Parts:
        """The AIE API gives an unused second product zeros, so a piece of a wider vector is copied beside some."""
        core = self.core
        if (
            factor not in self._pieces
            or core.operand_select_bits
            or not factor.bits == core.access_bits < core.vector_bits
        ):
            return parts
        if parts not in self._copies:
            self._copies[parts] = self._emit(op, "move", parts, self.fresh("vector", factor.bits)).writes
        return self._copies[parts]

    def _butterfly(self, op: Op, factors: list[Parts], acc: Parts) -> Parts:
        """A product that this block has already added is subtracted by the same instruction, or the reverse."""
        assert op.result
        opposite = tuple(term._replace(signs=tuple(-sign for sign in term.signs)) for term in op.detail)
        keys = [(*factors, each, opposite) for each in (acc, self._twins.get(acc))]
        other = next((self._sums.pop(key) for key in keys if key in self._sums), None)
        if other is None:
            result = self._sums[(*factors, acc, op.detail)] = self._compute(op, [*factors, acc])
            return result
        result, maker = self.fresh("accumulator", op.result.bits), self.maker[other[0]]
        maker.reads, maker.writes = joined([maker.reads, acc]), maker.writes + result
        if acc in self._widened and len(op.instructions) == 1:
            # It shifts a vector up for itself, so it needs no accumulator until its results land.
            maker.reads = joined([*factors, self._selected(self._widened[acc])])
            maker.timing = maker.timing.model_copy(update={"chained": None})
        self.maker.update(dict.fromkeys(result, maker))
        self._twins[result] = other
        return result

    def _selected(self, factor: Parts) -> Parts:
        """Returns the registers from which a multiplier that picks its own lanes would take a shuffled factor."""
        most = self.core.operand_select_bits // self.core.access_bits
        while most:
            makers = [self.maker.get(part) for part in factor]
            sources = joined(
                maker.reads if maker and _only_moves_lanes(maker) else (part,)
                for part, maker in zip(factor, makers, strict=True)
            )
            if sources == factor or len(sources) > most:
                break
            factor = sources
        return factor
