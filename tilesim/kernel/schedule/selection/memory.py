"""This module chooses the loads, stores and lookups, each within an aligned word."""

from collections.abc import Sequence
from itertools import islice

from tilesim.kernel.elements import bfp16, int64
from tilesim.kernel.ir import (
    Affine,
    Op,
    Program,
    Register,
    operations,
)
from tilesim.kernel.schedule.code import Base, Instruction, Part, Parts, Touch
from tilesim.kernel.schedule.selection.emitter import joined, share
from tilesim.kernel.schedule.selection.shuffles import Shuffles
from tilesim.machine.core import Core
from tilesim.machine.dtypes import int32


class Memory(Shuffles):
    def __init__(self, program: Program, core: Core) -> None:
        super().__init__(program, core)
        self._variables = {op.result for op in operations(program.body) if op.opcode == "copy"}
        self._offsets: dict[Parts, Parts] = {}  # the indices that this block has moved to offset registers
        self._loaded: dict[Part, Touch] = {}  # what this block has read, and no store has since changed

    def take_code(self) -> list[Instruction]:
        self._offsets, self._loaded = {}, {}
        return super().take_code()

    def _load(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result and op.access
        if self._operands[op.access.operand].role == "scalar":  # the caller moves it to a register
            return self._in_register(op, ())
        offset = self._offset(op, inputs)
        touches, in_place = self._touches(op, writes=False)
        if op.result.file == "scalar":
            return (self._read(op, "load_scalar", touches[0], offset),)
        words = tuple(self._read(op, "load", touch, offset) for touch in touches)
        return words if in_place else self._realigned(op, words, self.fresh("vector", op.result.bits))

    def _load_again(self, op: Op, inputs: list[Parts], kind: str) -> Parts:
        """Converts in the load itself, if nothing else wants the loaded vector."""
        assert op.result
        if op.result.file == "scalar" or len(op.instructions) != 1 or self._uses[op.inputs[0]] != 1:
            return ()
        result = self.fresh(op.result.file, op.result.bits)
        if len(result) % len(inputs[0]):
            return ()
        if all(part in self._loaded for part in inputs[0]):
            for index, part in enumerate(inputs[0]):
                load = self._emit(op, kind, joined(inputs[1:]), share(result, index, len(inputs[0])))
                load.touch = self._loaded[part]
            return result
        loads = [self.maker.get(part) for part in inputs[0]]
        if any(inputs[1:]) or not all(each and each.kind == "load" and each in self.code for each in loads):
            return ()
        for index, first in enumerate(filter(None, loads)):  # A store may have come since, so it goes back.
            self._emit(op, kind, first.reads, share(result, index, len(loads))).touch = first.touch
            self.code.insert(self.code.index(first), self.code.pop())
        return result

    def _read(self, op: Op, kind: str, touch: Touch, offset: Parts) -> Part:
        reusable = kind == "load" and touch.base is None
        # Reusing an older load would hold its register for longer than loading again is worth.
        for part, earlier in islice(reversed(self._loaded.items()), self.core.registers.vector // 4):
            if reusable and earlier == touch:
                return part
        part = Part("scalar" if kind == "load_scalar" else "vector")
        self._emit(op, kind, offset, (part,)).touch = touch
        if reusable:
            self._loaded[part] = touch
        return part

    def _realigned(self, op: Op, sources: Parts, targets: Parts) -> Parts:
        step = self.core.vector_bits // self.core.access_bits
        for start in range(0, len(targets), step):
            reached = sources[min(start, len(sources) - 1) : start + step + 1]
            self._emit(op, "shuffle", reached, targets[start : start + step])
        return targets

    def _store(self, op: Op, inputs: list[Parts]) -> None:
        assert op.access
        value, offset = self._in_register(op, inputs[0]), self._offset(op, inputs[1:])
        touches, in_place = self._touches(op, writes=True)
        if op.inputs[0].file == "scalar":
            self._emit(
                op, "store" if op.access.nbytes >= int32.bytes else "store_subword", value + offset
            ).touch = touches[0]
        else:
            if not in_place:
                value = self._realigned(op, value, tuple(Part("vector") for _ in touches))
            for index, (part, touch) in enumerate(zip(value, touches, strict=True)):
                if not in_place or (index == len(value) - 1 and self._ends_inside_a_word(op)):
                    old, new, part = (
                        self._read(op, "load", touch._replace(writes=False), offset),
                        part,
                        Part("vector"),
                    )
                    self._emit(op, "vector", (old, new), (part,))
                kind, sources = self._narrowed.get(part, ("store", (part,)))
                self._emit(op, kind, sources + offset).touch = touch
        self._loaded = {part: t for part, t in self._loaded.items() if t.memory != touches[0].memory}

    def _ends_inside_a_word(self, op: Op) -> bool:
        """Says whether a store must keep the bytes after its own. An operand's padding need not be kept."""
        assert op.access
        operand, nbytes = op.access.operand, op.access.nbytes
        is_last = op.access.fixed == Affine(self._operands[operand].nbytes - nbytes)
        return nbytes % self.core.alignment(1) != 0 and not is_last and op.inputs[0].dtype != bfp16

    def _offset(self, op: Op, index: Sequence[Parts]) -> Parts:
        """An index of elements is scaled for each access. One of bytes goes to an offset register once."""
        assert op.access
        if not (index and index[0]):
            return ()
        if op.access.scale != 1 or index[0] not in self._offsets:
            self._offsets[index[0]] = self._emit(op, "address", index[0], (Part("scalar"),)).writes
        return self._offsets[index[0]]

    def _touch(self, op: Op, writes: bool) -> Touch:
        assert op.access
        operand, nbytes, address, _, scale = op.access
        index = op.inputs[-1] if scale else None
        base = Base((index, self.parts[index], scale), self._varies(index)) if index else None
        return Touch(operand, address, nbytes, writes, base, self._operands[operand].may_alias)

    def _varies(self, index: Register) -> bool:
        return index in self._recent or index in self._variables

    def _touches(self, op: Op, writes: bool) -> tuple[list[Touch], bool]:
        """Returns the aligned accesses that cover an operation's bytes, and whether those start with them."""
        assert op.access
        whole, (_, nbytes, address, alignment, scale) = self._touch(op, writes), op.access
        word, short = self.core.access_bits // 8, self.core.short_access_bits // 8
        data = op.inputs[0] if writes else op.result
        assert data
        if data.file == "scalar" or data.dtype == bfp16:  # blocks go through a FIFO that realigns them
            return [whole], True
        if nbytes <= short and alignment % (least := self.core.alignment(nbytes)) == 0:
            return [whole._replace(nbytes=max(least, nbytes))], True
        grain = self.core.alignment(word)
        if not scale and address.stride % grain == 0:
            lead, reach = address.constant % grain, word
        else:  # the lead varies, so each access may lie anywhere in a wider span
            lead = max(0, grain - alignment)
            reach = word + lead
        starts = range(-lead, nbytes, word)
        return [
            whole._replace(address=address.plus(Affine(start)), nbytes=reach) for start in starts
        ], lead == 0

    def _lookup(self, op: Op, inputs: list[Parts]) -> Parts:
        assert op.result and op.access
        count, step = (
            -(-op.result.lanes // self.core.lookup_lanes),
            self.core.vector_bits // self.core.access_bits,
        )
        touch, keys = self._touch(op, writes=False), inputs[0]
        addresses = tuple(Part("vector") for _ in keys)
        for start in range(0, len(keys), step):
            self._emit(op, "vector", keys[start : start + step], addresses[start : start + step])
        found = tuple(
            self._read(op, "lookup", touch, share(addresses, index, count)) for index in range(count)
        )
        result = self.fresh("vector", op.result.bits)
        if op.result.dtype.bits == int64.bits:  # Entries arrive in lanes of this width.
            return tuple(self._halves(list(share(found, n, len(result)))) for n in range(len(result)))
        for index, part in enumerate(result):
            self._shuffle(op, share(found, index, len(result)), (part,))
        return result
