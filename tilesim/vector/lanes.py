"""The value of each opcode, as LLVM vector instructions.

Every register is an LLVM vector, a scalar one of a single lane. A complex element is two lanes, bfloat16
is held as float32, and a mask's or an int4's lane is a byte.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir

from tilesim.dsl.elements import ACCUMULATORS, acc32, int4, is_unsigned, limits, mask, uint4
from tilesim.dsl.ir import JUNK, Term
from tilesim.machine.dtypes import DTYPES, DType, bfloat16

_TYPES = DTYPES | ACCUMULATORS | {dtype.name: dtype for dtype in (int4, uint4, mask)}
_BYTE, _SHORT, _WORD, _LONG = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_FLOAT = ir.FloatType()

Llvm = Any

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


class Kind(NamedTuple):
    dtype: DType
    lanes: int

    @classmethod
    def named(cls, name: str, lanes: int) -> "Kind":
        return cls(_TYPES[name], lanes)

    @property
    def llvm(self) -> Llvm:
        bits = max(8, self.dtype.bits // self.dtype.parts)
        return ir.VectorType(
            _FLOAT if self.dtype.is_float else ir.IntType(bits), self.lanes * self.dtype.parts
        )


class Lanes(NamedTuple):
    value: Llvm
    dtype: DType


def _full(vector_type: Llvm, number: float) -> Llvm:
    return ir.Constant(vector_type, [number] * vector_type.count)


def _like(value: Llvm, element: Llvm) -> Llvm:
    return ir.VectorType(element, value.type.count)


class Emitter:
    """`emit` runs the method named after the opcode. An address, where there is one, is the first input."""

    def __init__(self, builder: Llvm, result: Kind | None, detail: Any) -> None:
        self._b, self._detail = builder, detail
        self._dtype = result.dtype if result else mask
        self._type: Llvm = result.llvm if result else None

    def emit(self, opcode: str, inputs: Sequence[Any]) -> Llvm:
        return getattr(self, f"_{opcode}")(*inputs)

    # Moving lanes

    def _shuffled(self, value: Llvm, lanes: Sequence[int], other: Llvm = None) -> Llvm:
        table = ir.Constant(ir.VectorType(_WORD, len(lanes)), list(lanes))
        return self._b.shuffle_vector(value, value if other is None else other, table)

    def _permute(self, *sources: Lanes) -> Llvm:
        values = [source.value for source in sources]
        while len(values) > 1:
            values += values[-1:] * (len(values) % 2)
            both = range(2 * values[0].type.count)
            values = [self._shuffled(a, both, b) for a, b in zip(values[::2], values[1::2], strict=True)]
        (row,), parts = values, self._dtype.parts
        # Junk is all ones, a NaN in floats, so that a kernel which relies on it gives itself away.
        junk = (
            self._b.bitcast(_full(_like(row, _WORD), -1), row.type)
            if self._dtype.is_float
            else _full(row.type, -1)
        )
        lanes = [
            row.type.count if n == JUNK else n * parts + part for n in self._detail for part in range(parts)
        ]
        return self._shuffled(row, lanes, junk)

    def _resized(self, value: Llvm, element: Llvm, unsigned: bool = False) -> Llvm:
        have, want = value.type.element.width, element.width
        change = self._b.trunc if want < have else self._b.zext if unsigned else self._b.sext
        return value if have == want else change(value, _like(value, element))

    # Constants, memory and the same bits as another type

    def _constant(self) -> Llvm:
        element = _WORD if self._dtype.is_float else self._type.element
        patterns = list(self._detail) * (self._type.count // len(self._detail))
        return self._b.bitcast(ir.Constant(ir.VectorType(element, len(patterns)), patterns), self._type)

    def _index(self, position: Llvm) -> Llvm:
        return self._b.bitcast(self._b.trunc(position, _WORD), self._type)

    def _number(self, scalar: Lanes) -> Llvm:
        """A lane as the generated source's own integer."""
        return self._b.extract_element(
            self._resized(scalar.value, _LONG, is_unsigned(scalar.dtype)), _WORD(0)
        )

    def _worst(self, indices: Lanes) -> Llvm:
        """The index that is furthest from being valid: a negative one, or else the greatest."""
        wide = self._resized(indices.value, _LONG, is_unsigned(indices.dtype))
        worst, *others = (self._b.extract_element(wide, _WORD(lane)) for lane in range(wide.type.count))
        for other in others:
            worst = self._b.select(self._b.icmp_unsigned(">", other, worst), other, worst)
        return worst

    def _as_stored(self, lanes: Lanes) -> Llvm:
        b, value = self._b, lanes.value
        if lanes.dtype == bfloat16:
            words = b.bitcast(value, _like(value, _WORD))
            return self._resized(b.lshr(words, _full(words.type, 16)), _SHORT)
        if lanes.dtype.bits == 4:
            low, high = (self._shuffled(value, range(first, value.type.count, 2)) for first in (0, 1))
            return b.or_(b.and_(low, _full(low.type, 15)), b.shl(high, _full(high.type, 4)))
        return value

    def _stored_type(self) -> Llvm:
        if self._dtype.bits == 4:
            return ir.VectorType(_BYTE, self._type.count // 2)
        return ir.VectorType(_SHORT, self._type.count) if self._dtype == bfloat16 else self._type

    def _from_stored(self, value: Llvm) -> Llvm:
        b = self._b
        if self._dtype == bfloat16:
            words = self._resized(value, _WORD, unsigned=True)
            return b.bitcast(b.shl(words, _full(words.type, 16)), self._type)
        if self._dtype.bits == 4:
            count, four = value.type.count, _full(value.type, 4)
            order = [byte + half * count for byte in range(count) for half in (0, 1)]
            on_top = self._shuffled(b.shl(value, four), order, value)
            return (b.lshr if is_unsigned(self._dtype) else b.ashr)(on_top, _full(self._type, 4))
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
        wide = self._resized(indices.value, _LONG, is_unsigned(indices.dtype))
        found = ir.Constant(_like(wide, element), None)
        for lane in map(_WORD, range(wide.type.count)):
            address = b.add(table, b.mul(b.extract_element(wide, lane), _LONG(self._dtype.bytes)))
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
        b, wide = self._b, _like(a.value, ir.DoubleType())
        exp = b.module.declare_intrinsic(f"llvm.exp.v{wide.count}f64", fnty=ir.FunctionType(wide, [wide]))
        return b.fptrunc(b.call(exp, [b.fpext(a.value, wide)]), self._type)

    def _and(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.and_(a.value, b.value)

    def _or(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.or_(a.value, b.value)

    def _xor(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.xor(a.value, b.value)

    def _holds(self, sign: str, a: Lanes, b: Lanes) -> Llvm:
        if a.dtype.is_float:
            return (self._b.fcmp_unordered if sign == "!=" else self._b.fcmp_ordered)(sign, a.value, b.value)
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
        return self._b.select(self._b.icmp_unsigned("!=", flags, _full(flags.type, 0)), a.value, b.value)

    # Shifts, widening and narrowing

    def _clamped(self, value: Llvm, low: int, high: int) -> Llvm:
        for sign, limit in (("<", _full(value.type, low)), (">", _full(value.type, high))):
            value = self._b.select(self._b.icmp_signed(sign, value, limit), limit, value)
        return value

    def _amount(self, shift: Lanes | int, vector_type: Llvm) -> Llvm:
        """A run-time shift is held to the lane's width."""
        if isinstance(shift, int):
            return _full(vector_type, shift)
        wide = self._resized(shift.value, _LONG, is_unsigned(shift.dtype))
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
            return source.value
        wide = self._resized(source.value, self._type.element, is_unsigned(source.dtype))
        return self._b.shl(wide, self._amount(shift or self._detail, self._type))

    def _narrow(self, source: Lanes, shift: Lanes | None = None) -> Llvm:
        amount, rounding, saturation = self._detail
        if source.dtype.is_float:
            return self._to_bfloat16(source.value, rounding)
        value = self._rounded(source.value, self._amount(shift or amount, source.value.type), rounding)
        if saturation != "none":
            (low, high), (_, most) = limits(self._dtype), limits(source.dtype)
            value = self._clamped(value, low + (saturation == "symmetric" and low < 0), min(high, most))
        return self._resized(value, self._type.element)

    def _rounded(self, x: Llvm, shift: Llvm, rounding: str) -> Llvm:
        """x / 2**shift: the floor, plus one where the mode says so."""
        b, zero, one = self._b, _full(x.type, 0), _full(x.type, 1)
        floor = b.ashr(x, shift)
        rest, half = b.sub(x, b.shl(floor, shift)), b.lshr(b.shl(one, shift), one)
        negative, odd = b.icmp_signed("<", x, zero), b.icmp_signed("!=", b.and_(floor, one), zero)
        to_nearest, which = _ROUNDING[rounding]
        classes = {"negative": negative, "positive": b.not_(negative), "odd": odd, "even": b.not_(odd)}
        up = classes.get(which, _full(odd.type, int(which == "all")))
        if to_nearest:
            up = b.or_(b.icmp_unsigned(">", rest, half), b.and_(b.icmp_unsigned("==", rest, half), up))
        return b.add(floor, b.zext(b.and_(up, b.icmp_unsigned("!=", rest, zero)), x.type))

    def _to_bfloat16(self, value: Llvm, rounding: str) -> Llvm:
        """Floats of one sign are ordered as their bits are, so the integer modes apply to ±bits."""
        b, words = self._b, _like(value, _WORD)
        bits, sixteen = b.bitcast(value, words), _full(words, 16)
        negative = b.icmp_signed("<", bits, _full(words, 0))
        magnitude = b.and_(bits, _full(words, 2**31 - 1))
        rounded = self._rounded(b.select(negative, b.neg(magnitude), magnitude), sixteen, rounding)
        kept = b.or_(b.shl(b.select(negative, b.neg(rounded), rounded), sixteen), b.xor(bits, magnitude))
        nan = b.and_(b.or_(bits, _full(words, 1 << 22)), _full(words, -(1 << 16)))
        return b.bitcast(b.select(b.fcmp_unordered("uno", value, value), nan, kept), self._type)

    # The multiplier

    def _products(self, *inputs: Lanes) -> Llvm:
        """Products are exact, and are added in the terms' order. Integers wrap; floats round as in IEEE 754."""
        terms = [Term(*term) for term in self._detail]
        nothing = _full(self._type, -0.0 if self._dtype.is_float else 0)
        total = inputs[-1].value if len(inputs) % 2 else nothing
        fit_shorts = all(limits(each.dtype)[1] < 2**15 for each in inputs[:2])
        if (
            self._dtype == acc32
            and fit_shorts
            and len(terms) % 2 == 0
            and all(t.signs == (1,) for t in terms)
        ):
            for first, second in zip(terms[::2], terms[1::2], strict=True):
                total = self._b.add(total, self._two_products(inputs, first, second))
        else:
            for term in terms:
                total = self._add_product(total, inputs, term)
        return total

    def _factor(self, source: Lanes, lanes: Sequence[int], element: Llvm) -> Llvm:
        if source.dtype.is_float:
            return self._shuffled(source.value, lanes)
        return self._shuffled(self._resized(source.value, element, is_unsigned(source.dtype)), lanes)

    def _add_product(self, total: Llvm, inputs: Sequence[Lanes], term: Term) -> Llvm:
        b, vector = self._b, self._type
        left = self._factor(inputs[term.a], term.a_lanes, vector.element)
        right = self._factor(inputs[term.b], term.b_lanes, vector.element)
        if self._dtype.is_float:
            name, signature = f"llvm.fma.v{vector.count}f32", ir.FunctionType(vector, [vector] * 3)
            fused = b.module.declare_intrinsic(name, fnty=signature)
            return b.call(fused, [b.fneg(left) if term.signs == (-1,) else left, right, total])
        product = b.mul(left, right)
        if -1 in term.signs:
            product = b.mul(
                product, ir.Constant(vector, list(term.signs) * (vector.count // len(term.signs)))
            )
        return b.add(total, product)

    def _two_products(self, inputs: Sequence[Lanes], first: Term, second: Term) -> Llvm:
        """The sum of two terms, in the form that hosts have one instruction for (x86's pmaddwd)."""
        count = self._type.count
        alternate = [lane + half * count for lane in range(count) for half in (0, 1)]
        factors = []
        for sides in (
            ((first.a, first.a_lanes), (second.a, second.a_lanes)),
            ((first.b, first.b_lanes), (second.b, second.b_lanes)),
        ):
            one, other = (self._factor(inputs[source], lanes, _SHORT) for source, lanes in sides)
            factors.append(self._resized(self._shuffled(one, alternate, other), _WORD))
        products = self._b.mul(*factors)
        return self._b.add(*(self._shuffled(products, range(start, 2 * count, 2)) for start in (0, 1)))
