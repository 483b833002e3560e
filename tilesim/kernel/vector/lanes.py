"""The value of each opcode, as LLVM vector instructions."""

from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from tilesim.kernel.elements import is_unsigned, limits
from tilesim.kernel.ir import JUNK
from tilesim.kernel.vector.registers import BYTE, LONG, SHORT, WORD, Kind, Lanes, Llvm, Writer, full, like
from tilesim.machine.dtypes import bfloat16

# Whether a mode takes the nearest integer, and which inexact values (or, if it does, which ties) go up.
_ROUNDING = {
    "floor": (False, "none"),
    "ceil": (False, "all"),
    "symmetric_floor": (False, "negative"),
    "symmetric_ceil": (False, "positive"),
    "negative_inf": (True, "none"),
    "positive_inf": (True, "all"),
    "symmetric_zero": (True, "negative"),
    "symmetric_inf": (True, "positive"),
    "conv_even": (True, "odd"),
    "conv_odd": (True, "even"),
}


class Emitter(Writer):
    """`emit` runs the method named after the opcode. An address, where there is one, is the first input."""

    def __init__(self, builder: Llvm, result: Kind | None, detail: Any) -> None:
        super().__init__(builder, result)
        self._detail = detail

    def emit(self, opcode: str, inputs: Sequence[Any]) -> Llvm:
        return getattr(self, f"_{opcode}")(*inputs)

    # Moving lanes

    def _permute(self, *sources: Lanes) -> Llvm:
        row, parts = self._joined([source.value for source in sources]), self._dtype.parts
        # Junk is all ones, a NaN in floats, so that a kernel which relies on it gives itself away.
        junk = self._b.bitcast(full(self._bits(row.type), -1), row.type)
        lanes = [
            row.type.count if n == JUNK else n * parts + part for n in self._detail for part in range(parts)
        ]
        return self._shuffled(row, lanes, junk)

    @staticmethod
    def _bits(vector_type: Llvm) -> Llvm:
        is_integer = isinstance(vector_type.element, ir.IntType)
        return vector_type if is_integer else ir.VectorType(WORD, vector_type.count)

    # Constants, memory and the same bits as another type

    def _constant(self) -> Llvm:
        patterns = [bits >> 16 if self._dtype == bfloat16 else bits for bits in self._detail]
        patterns *= self._type.count // len(patterns)
        return self._b.bitcast(ir.Constant(self._bits(self._type), patterns), self._type)

    def _index(self, position: Llvm) -> Llvm:
        return self._b.bitcast(self._b.trunc(position, WORD), self._type)

    def _number(self, scalar: Lanes) -> Llvm:
        """A lane as the generated source's own integer."""
        return self._b.extract_element(self._resized(scalar.value, LONG, is_unsigned(scalar.dtype)), WORD(0))

    def _worst(self, indices: Lanes) -> Llvm:
        """The index that is furthest from being valid: a negative one, or else the greatest."""
        wide = self._resized(indices.value, LONG, is_unsigned(indices.dtype))
        worst, *others = (self._b.extract_element(wide, WORD(lane)) for lane in range(wide.type.count))
        for other in others:
            worst = self._b.select(self._b.icmp_unsigned(">", other, worst), other, worst)
        return worst

    def _as_stored(self, lanes: Lanes) -> Llvm:
        b, value = self._b, lanes.value
        if lanes.dtype.bits == 4:
            low, high = (self._shuffled(value, range(first, value.type.count, 2)) for first in (0, 1))
            return b.or_(b.and_(low, full(low.type, 15)), b.shl(high, full(high.type, 4)))
        return value

    def _stored_type(self) -> Llvm:
        if self._dtype.bits == 4:
            return ir.VectorType(BYTE, self._type.count // 2)
        return self._type

    def _from_stored(self, value: Llvm) -> Llvm:
        b = self._b
        if self._dtype.bits == 4:
            count, four = value.type.count, full(value.type, 4)
            order = [byte + half * count for byte in range(count) for half in (0, 1)]
            on_top = self._shuffled(b.shl(value, four), order, value)
            return (b.lshr if is_unsigned(self._dtype) else b.ashr)(on_top, full(self._type, 4))
        return value

    def _view(self, source: Lanes) -> Llvm:
        return self._from_stored(self._b.bitcast(self._as_stored(source), self._stored_type()))

    def _read(self, address: Llvm, what: Llvm) -> Llvm:
        return self._b.load(self._b.inttoptr(address, what.as_pointer()), align=1)

    def _load(self, address: Llvm) -> Llvm:
        return self._from_stored(self._read(address, self._stored_type()))

    def _store(self, address: Llvm, source: Lanes) -> None:
        self._save(address, source._replace(value=self._as_stored(source)))

    def _restore(self, address: Llvm) -> Llvm:
        return self._read(address, self._type)

    def _save(self, address: Llvm, source: Lanes) -> None:
        self._b.store(source.value, self._b.inttoptr(address, source.value.type.as_pointer()), align=1)

    def _lookup(self, table: Llvm, indices: Lanes) -> Llvm:
        b, element = self._b, ir.IntType(self._dtype.bits)
        wide = self._resized(indices.value, LONG, is_unsigned(indices.dtype))
        found = ir.Constant(like(wide, element), None)
        for lane in map(WORD, range(wide.type.count)):
            address = b.add(table, b.mul(b.extract_element(wide, lane), LONG(self._dtype.bytes)))
            found = b.insert_element(found, self._read(address, element), lane)
        return self._from_stored(b.bitcast(found, self._stored_type()))

    # Lane by lane

    def _add(self, a: Lanes, b: Lanes) -> Llvm:
        return (self._b.fadd if a.dtype.is_float else self._b.add)(a.value, b.value)

    def _subtract(self, a: Lanes, b: Lanes) -> Llvm:
        return (self._b.fsub if a.dtype.is_float else self._b.sub)(a.value, b.value)

    def _multiply(self, a: Lanes, b: Lanes) -> Llvm:
        return (self._b.fmul if a.dtype.is_float else self._b.mul)(a.value, b.value)

    def _divide(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.fdiv(a.value, b.value)

    def _exp(self, a: Lanes) -> Llvm:
        """By way of doubles, so that the last bit doesn't depend on the host's `expf`."""
        b, wide = self._b, like(a.value, ir.DoubleType())
        return b.fptrunc(self._intrinsic("exp", b.fpext(a.value, wide)), self._type)

    def _and(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.and_(a.value, b.value)

    def _or(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.or_(a.value, b.value)

    def _xor(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.xor(a.value, b.value)

    def _holds(self, sign: str, a: Lanes, b: Lanes) -> Llvm:
        if a.dtype.is_float:
            return (self._b.fcmp_unordered if sign == "!=" else self._b.fcmp_ordered)(
                sign, self._real(a), self._real(b)
            )
        return (self._b.icmp_unsigned if is_unsigned(a.dtype) else self._b.icmp_signed)(
            sign, a.value, b.value
        )

    def _compare(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.zext(self._holds(self._detail, a, b), self._type)

    def _maximum(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.select(self._holds(">", a, b), a.value, b.value)

    def _minimum(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.select(self._holds("<", a, b), a.value, b.value)

    def _select(self, condition: Lanes, a: Lanes, b: Lanes) -> Llvm:
        count, flags = self._type.count, condition.value
        flags = self._shuffled(flags, [lane * flags.type.count // count for lane in range(count)])
        return self._b.select(self._b.icmp_unsigned("!=", flags, full(flags.type, 0)), a.value, b.value)

    # Shifts, widening and narrowing

    def _clamped(self, value: Llvm, low: int, high: int) -> Llvm:
        for sign, limit in (("<", full(value.type, low)), (">", full(value.type, high))):
            value = self._b.select(self._b.icmp_signed(sign, value, limit), limit, value)
        return value

    def _amount(self, shift: Lanes | int, vector_type: Llvm) -> Llvm:
        """A run-time shift is held to the lane's width."""
        if isinstance(shift, int):
            return full(vector_type, shift)
        wide = self._resized(shift.value, LONG, is_unsigned(shift.dtype))
        held = self._clamped(wide, 0, vector_type.element.width - 1)
        return self._shuffled(self._resized(held, vector_type.element), [0] * vector_type.count)

    def _shift_left(self, a: Lanes, shift: Lanes) -> Llvm:
        return self._b.shl(a.value, self._amount(shift, self._type))

    def _shift_right(self, a: Lanes, shift: Lanes) -> Llvm:
        return (self._b.lshr if is_unsigned(a.dtype) else self._b.ashr)(
            a.value, self._amount(shift, self._type)
        )

    def _widen(self, source: Lanes, shift: Lanes | None = None) -> Llvm:
        if source.dtype.is_float:
            return self._real(source)
        wide = self._resized(source.value, self._type.element, is_unsigned(source.dtype))
        return self._b.shl(wide, self._amount(shift or self._detail, self._type))

    def _narrow(self, source: Lanes, shift: Lanes | None = None) -> Llvm:
        amount, rounding, saturation = self._detail
        if source.dtype.is_float:
            return self._to_bfloat16(self._real(source), rounding)
        value = self._rounded(source.value, self._amount(shift or amount, source.value.type), rounding)
        if saturation != "none":
            (low, high), (_, most) = limits(self._dtype), limits(source.dtype)
            value = self._clamped(value, low + (saturation == "symmetric" and low < 0), min(high, most))
        return self._resized(value, self._type.element)

    def _rounded(self, x: Llvm, shift: Llvm, rounding: str) -> Llvm:
        """x / 2**shift: the floor, plus one where the mode says so."""
        b, zero, one = self._b, full(x.type, 0), full(x.type, 1)
        floor = b.ashr(x, shift)
        rest, half = b.sub(x, b.shl(floor, shift)), b.lshr(b.shl(one, shift), one)
        negative, odd = b.icmp_signed("<", x, zero), b.icmp_signed("!=", b.and_(floor, one), zero)
        to_nearest, which = _ROUNDING[rounding]
        classes = {"negative": negative, "positive": b.not_(negative), "odd": odd, "even": b.not_(odd)}
        up = classes.get(which, full(odd.type, int(which == "all")))
        if to_nearest:
            up = b.or_(b.icmp_unsigned(">", rest, half), b.and_(b.icmp_unsigned("==", rest, half), up))
        return b.add(floor, b.zext(b.and_(up, b.icmp_unsigned("!=", rest, zero)), x.type))

    def _to_bfloat16(self, value: Llvm, rounding: str) -> Llvm:
        """Floats of one sign are ordered as their bits are, so the integer modes apply to ±bits."""
        b, words = self._b, like(value, WORD)
        bits, sixteen = b.bitcast(value, words), full(words, 16)
        negative = b.icmp_signed("<", bits, full(words, 0))
        magnitude = b.and_(bits, full(words, 2**31 - 1))
        rounded = self._rounded(b.select(negative, b.neg(magnitude), magnitude), sixteen, rounding)
        kept = b.or_(b.shl(b.select(negative, b.neg(rounded), rounded), sixteen), b.xor(bits, magnitude))
        nan = b.or_(bits, full(words, 1 << 22))
        return self._resized(
            b.lshr(b.select(b.fcmp_unordered("uno", value, value), nan, kept), sixteen), SHORT
        )
