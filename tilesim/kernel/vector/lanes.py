"""This module writes the values of the operations that move lanes, as LLVM vector instructions."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from tilesim.kernel.elements import BLOCK, bfp16, is_unsigned, mask, stored_bytes
from tilesim.kernel.ir import JUNK
from tilesim.kernel.vector.arithmetic import Arithmetic
from tilesim.kernel.vector.registers import (
    BIT,
    BYTE,
    DOUBLE,
    LONG,
    SHORT,
    WIDE,
    WORD,
    Lanes,
    Llvm,
    full,
    like,
)
from tilesim.machine.dtypes import DTYPES, bfloat16, float32, int16


class Emitter(Arithmetic):
    """`emit` runs the method named after the opcode. An address, where there is one, is the first input."""

    def emit(self, opcode: str, inputs: Sequence[Any]) -> Llvm:
        return getattr(self, f"_{opcode}")(*inputs)

    # Moving lanes

    def _permute(self, *sources: Lanes) -> Llvm:
        row, parts = self._joined([source.value for source in sources]), self._dtype.parts
        lanes = [
            row.type.count if n == JUNK else n * parts + part for n in self._detail for part in range(parts)
        ]
        return self._shuffled(row, lanes, self._junk(row.type))

    def _gather(self, source: Lanes, indices: Lanes) -> Llvm:
        """An index wraps round the source's lanes."""
        b, parts, chosen = self._b, self._dtype.parts, self._longs(indices)
        firsts = b.mul(
            b.urem(chosen, full(chosen.type, source.value.type.count // parts)), full(chosen.type, parts)
        )
        places = [b.add(first, LONG(part)) for first in self._each(firsts) for part in range(parts)]
        return self._vector([b.extract_element(source.value, place) for place in places])

    def _undefined(self) -> Llvm:
        return self._junk(self._type)

    def _junk(self, vector_type: Llvm) -> Llvm:
        """Junk is all ones, a NaN in floats, so that a kernel which relies on it gives itself away."""
        return self._b.bitcast(full(self._bits(vector_type), -1), vector_type)

    @staticmethod
    def _bits(vector_type: Llvm) -> Llvm:
        if isinstance(vector_type.element, ir.IntType):
            return vector_type
        return ir.VectorType(LONG if vector_type.element == DOUBLE else WORD, vector_type.count)

    # Constants, memory and the same bits as another type

    def _constant(self) -> Llvm:
        patterns = [bits >> 16 if self._dtype == bfloat16 else bits for bits in self._detail]
        patterns *= self._type.count // len(patterns)
        return self._b.bitcast(ir.Constant(self._bits(self._type), patterns), self._type)

    def _index(self, position: Llvm) -> Llvm:
        return self._b.bitcast(self._b.trunc(position, self._type.element), self._type)

    def _number(self, scalar: Lanes) -> Llvm:
        """Returns a lane as the generated source's own integer."""
        return self._b.extract_element(self._longs(scalar), WORD(0))

    def _worst(self, base: Llvm, indices: Lanes) -> Llvm:
        """Returns the byte that a lookup reads furthest from its table: a negative one, or else the greatest."""
        worst, *others = self._places(base, indices)
        for other in others:
            worst = self._b.select(self._b.icmp_unsigned(">", other, worst), other, worst)
        return worst

    def _places(self, base: Llvm, indices: Lanes) -> list[Llvm]:
        b = self._b
        return [b.add(base, b.mul(index, LONG(self._detail))) for index in self._each(self._longs(indices))]

    def _as_stored(self, lanes: Lanes) -> Llvm:
        b, value = self._b, lanes.value
        if lanes.dtype.precision:
            return self._resized(self._wrapped(lanes), ir.IntType(lanes.dtype.bits // lanes.dtype.parts))
        if lanes.dtype == bfp16:
            blocks = range(0, 2 * value.type.count, 2 * BLOCK)
            order = [byte for first in blocks for byte in (first + 1, *range(first, first + 2 * BLOCK, 2))]
            return self._shuffled(b.bitcast(value, ir.VectorType(BYTE, 2 * value.type.count)), order)
        if lanes.dtype == mask:
            return b.trunc(value, like(value, BIT))
        if lanes.dtype.bits == 4:
            low, high = (self._shuffled(value, range(first, value.type.count, 2)) for first in (0, 1))
            return b.or_(b.and_(low, full(low.type, 15)), b.shl(high, full(high.type, 4)))
        return value

    def _stored_type(self) -> Llvm:
        if self._dtype.precision:
            return ir.VectorType(ir.IntType(self._dtype.bits // self._dtype.parts), self._type.count)
        if self._dtype == mask:
            return ir.VectorType(BIT, self._type.count)
        if self._dtype.bits == 4 or self._dtype == bfp16:
            return ir.VectorType(BYTE, stored_bytes(self._dtype, self._type.count))
        return self._type

    def _from_stored(self, value: Llvm) -> Llvm:
        b = self._b
        if self._dtype.precision:
            return self._resized(value, self._type.element)
        if self._dtype == bfp16:
            blocks = range(0, value.type.count, 1 + BLOCK)
            order = [byte for first in blocks for lane in range(BLOCK) for byte in (first + 1 + lane, first)]
            return b.bitcast(self._shuffled(value, order), self._type)
        if self._dtype == mask:
            return b.zext(value, self._type)
        if self._dtype.bits == 4:
            count, four = value.type.count, full(value.type, 4)
            order = [byte + half * count for byte in range(count) for half in (0, 1)]
            on_top = self._shuffled(b.shl(value, four), order, value)
            return (b.lshr if is_unsigned(self._dtype) else b.ashr)(on_top, full(self._type, 4))
        return value

    def _view(self, source: Lanes) -> Llvm:
        if source.dtype.precision and self._dtype.precision and source.value.type == self._type:
            return source.value
        return self._from_stored(self._b.bitcast(self._as_stored(source), self._stored_type()))

    def _read(self, address: Llvm, what: Llvm) -> Llvm:
        return self._b.load(self._b.inttoptr(address, what.as_pointer()), align=1)

    def _load(self, address: Llvm) -> Llvm:
        return self._from_stored(self._read(address, self._stored_type()))

    def _store(self, address: Llvm, source: Lanes) -> None:
        self._save(address, source._replace(value=self._as_stored(source)))

    def _put(self, address: Llvm, source: Lanes) -> None:
        """Writes to a port of wide lanes."""
        if source.dtype.precision and source.dtype.bits == LONG.width * source.dtype.parts:
            lanes = self._wrapped(source)
        else:
            stored, count = (
                self._as_stored(source),
                source.value.type.count * source.dtype.bits // source.dtype.parts // 8,
            )
            row = self._b.bitcast(stored, ir.VectorType(BYTE, count))
            padded = self._shuffled(row, [min(byte, count - 1) for byte in range(-(-count // 8) * 8)])
            lanes = self._b.bitcast(padded, ir.VectorType(LONG, padded.type.count // 8))
        self._save(address, Lanes(self._resized(lanes, WIDE), source.dtype))

    def _get(self, address: Llvm) -> Llvm:
        """Reads from a port of wide lanes."""
        b, count = self._b, self._type.count * self._dtype.bits // self._dtype.parts // 8
        lanes = self._read(address, ir.VectorType(WIDE, -(-count // 8)))
        if self._dtype.precision and self._dtype.bits == LONG.width * self._dtype.parts:
            return self._resized(lanes, self._type.element)
        row = b.bitcast(self._resized(lanes, LONG), ir.VectorType(BYTE, 8 * lanes.type.count))
        return self._from_stored(b.bitcast(self._shuffled(row, range(count)), self._stored_type()))

    def _restore(self, address: Llvm) -> Llvm:
        return self._read(address, self._type)

    def _save(self, address: Llvm, source: Lanes) -> None:
        self._b.store(source.value, self._b.inttoptr(address, source.value.type.as_pointer()), align=1)

    def _stack(self) -> Llvm:
        """Returns the address of `detail` bytes."""
        return self._b.ptrtoint(self._on_stack(ir.ArrayType(BYTE, self._detail)), LONG)

    def _prepare(self, target: Llvm, source: Llvm) -> None:
        """Copies so many elements at twice their width, with each group of them in an order."""
        name, count, order = self._detail
        dtype = DTYPES[name]
        lanes = [start + lane for start in range(0, count, len(order)) for lane in order]
        narrow = self._shuffled(self._read(source, ir.VectorType(ir.IntType(dtype.bits), count)), lanes)
        if dtype == bfloat16:
            self._save(target, Lanes(self._real(Lanes(narrow, dtype)), float32))
        else:
            self._save(target, Lanes(self._resized(narrow, SHORT, is_unsigned(dtype)), int16))

    def _lookup(self, table: Llvm, indices: Lanes) -> Llvm:
        element = ir.IntType(self._dtype.bits)
        found = self._vector([self._read(address, element) for address in self._places(table, indices)])
        return self._from_stored(self._b.bitcast(found, self._stored_type()))
