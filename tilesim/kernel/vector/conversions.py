"""This module writes shifts, and conversions between types, as LLVM vector instructions."""

from llvmlite import ir

from tilesim.kernel.elements import BLOCK, MODES, Mode, bfp16, is_unsigned, limits
from tilesim.kernel.vector.registers import (
    BIT,
    BLOCK_FRACTION_BITS,
    DOUBLE,
    FLOAT,
    FRACTION_BITS,
    SHORT,
    WORD,
    Lanes,
    Llvm,
    Writer,
    full,
    like,
    suffix,
)
from tilesim.machine.dtypes import bfloat16

Setting = str | Lanes  # a mode's name, or its number in a register

_TO_NEAREST = "negative_inf", "positive_inf", "symmetric_zero", "symmetric_inf", "conv_even", "conv_odd"
# The modes in which each class of inexact value goes up. In a mode that takes the nearest, only a tie does.
_GO_UP = {
    "negative": ("ceil", "symmetric_floor", "positive_inf", "symmetric_zero"),
    "positive": ("ceil", "symmetric_ceil", "positive_inf", "symmetric_inf"),
    "odd": ("conv_even",),
    "even": ("conv_odd",),
}


class Conversions(Writer):
    def _shift_left(self, a: Lanes, shift: Lanes) -> Llvm:
        return self._b.shl(a.value, self._amount(shift, self._type))

    def _shift_right(self, a: Lanes, shift: Lanes) -> Llvm:
        shifted = self._b.lshr if is_unsigned(a.dtype) else self._b.ashr
        return shifted(a.value, self._amount(shift, self._type))

    def _widen(self, source: Lanes, *settings: Lanes) -> Llvm:
        if source.dtype.is_float:
            return self._real(source)
        shift, _, saturation = self._settings(settings)
        lane = self._type.element
        wide = lane if saturation == "none" else ir.IntType(2 * lane.width)
        value = self._resized(source.value, wide, is_unsigned(source.dtype))
        value = self._b.shl(value, self._resized(self._amount(shift, self._type), wide))
        return self._resized(self._saturated(value, saturation), lane)

    def _narrow(self, source: Lanes, *settings: Lanes) -> Llvm:
        shift, rounding, saturation = self._settings(settings)
        if source.dtype.is_float:
            return (self._to_blocks if self._dtype == bfp16 else self._to_bfloat16)(
                self._real(source), rounding
            )
        whole = self._longs(source) if is_unsigned(source.dtype) else self._wrapped(source)
        value = self._rounded(whole, self._amount(shift, whole.type), rounding)
        return self._resized(self._saturated(value, saturation), self._type.element)

    def _convert(self, source: Lanes) -> Llvm:
        """Conversions are C's. A float that an integer type cannot hold gives its nearest limit, and NaN gives 0."""
        b, unsigned = self._b, is_unsigned(source.dtype)
        if not self._dtype.is_float:
            if not source.dtype.is_float:
                return self._resized(source.value, self._type.element, unsigned)
            real, sign = self._real(source), "u" if is_unsigned(self._dtype) else "s"
            return self._function(
                f"llvm.fpto{sign}i.sat.{suffix(self._type)}.{suffix(real.type)}", self._type, real
            )
        if source.dtype.is_float:
            return self._as_result(self._real(source))
        reals = like(source.value, FLOAT if self._dtype == bfloat16 else self._type.element)
        return self._as_result((b.uitofp if unsigned else b.sitofp)(source.value, reals))

    def _as_result(self, real: Llvm) -> Llvm:
        """Returns a float32 or a float64 in the result's type, rounded to the nearest."""
        if self._type.element == DOUBLE:
            return self._b.fpext(real, self._type)
        single = self._b.fptrunc(real, like(real, FLOAT))
        return self._to_bfloat16(single, "conv_even") if self._dtype == bfloat16 else single

    def _settings(self, inputs: tuple[Lanes, ...]) -> tuple[int | Lanes, Setting, Setting]:
        rest = iter(inputs)
        shift, rounding, saturation = (next(rest) if field is None else field for field in self._detail)
        return shift, rounding, saturation

    def _is_among(self, setting: Setting, kind: Mode, names: tuple[str, ...]) -> Llvm:
        """Returns one bit, which LLVM works out for itself wherever the mode is constant."""
        if isinstance(setting, str):
            return BIT(int(setting in names))
        b, members = self._b, sum(1 << MODES[kind].index(name) for name in names)
        number = b.and_(b.extract_element(self._resized(setting.value, WORD), WORD(0)), WORD(WORD.width - 1))
        return b.trunc(b.lshr(WORD(members), number), BIT)

    def _clamped(self, value: Llvm, low: Llvm, high: Llvm) -> Llvm:
        for sign, limit in (("<", low), (">", high)):
            value = self._b.select(self._b.icmp_signed(sign, value, limit), limit, value)
        return value

    def _saturated(self, value: Llvm, saturation: Setting) -> Llvm:
        if saturation == "none":
            return value
        b, (low, high), most = self._b, limits(self._dtype), 2 ** (value.type.element.width - 1) - 1
        low, high = max(low, -most - 1), min(high, most)
        is_symmetric = self._is_among(saturation, "saturation", ("symmetric",))
        least = b.select(is_symmetric, full(value.type, low + (low < 0)), full(value.type, low))
        held = self._clamped(value, least, full(value.type, high))
        return b.select(self._is_among(saturation, "saturation", ("none",)), value, held)

    def _amount(self, shift: Lanes | int, vector_type: Llvm) -> Llvm:
        """A run-time shift is held to the lane's width."""
        if isinstance(shift, int):
            return full(vector_type, shift)
        wide, count = self._longs(shift), vector_type.count
        held = self._clamped(wide, full(wide.type, 0), full(wide.type, vector_type.element.width - 1))
        lanes = [lane * wide.type.count // count for lane in range(count)]
        return self._shuffled(self._resized(held, vector_type.element), lanes)

    def _rounded(self, x: Llvm, shift: Llvm, rounding: Setting) -> Llvm:
        """Returns x / 2**shift: the floor, plus one where the mode says so."""
        b, zero, one = self._b, full(x.type, 0), full(x.type, 1)
        floor = b.ashr(x, shift)
        if rounding == "floor":
            return floor
        rest, half = b.sub(x, b.shl(floor, shift)), b.lshr(b.shl(one, shift), one)
        negative, odd = b.icmp_signed("<", x, zero), b.icmp_signed("!=", b.and_(floor, one), zero)
        classes = {"negative": negative, "positive": b.not_(negative), "odd": odd, "even": b.not_(odd)}
        up = never = full(odd.type, 0)
        for name, members in classes.items():
            up = b.or_(up, b.select(self._is_among(rounding, "rounding", _GO_UP[name]), members, never))
        nearest = b.or_(b.icmp_unsigned(">", rest, half), b.and_(b.icmp_unsigned("==", rest, half), up))
        up = b.select(self._is_among(rounding, "rounding", _TO_NEAREST), nearest, up)
        return b.add(floor, b.zext(b.and_(up, b.icmp_unsigned("!=", rest, zero)), x.type))

    def _to_bfloat16(self, value: Llvm, rounding: Setting) -> Llvm:
        """Floats of one sign are ordered as their bits are, so the integer modes apply to ±bits."""
        b, words = self._b, like(value, WORD)
        bits, sixteen = b.bitcast(value, words), full(words, 16)
        negative = b.icmp_signed("<", bits, full(words, 0))
        magnitude = b.and_(bits, full(words, 2**31 - 1))
        rounded = self._rounded(b.select(negative, b.neg(magnitude), magnitude), sixteen, rounding)
        kept = b.or_(b.shl(b.select(negative, b.neg(rounded), rounded), sixteen), b.xor(bits, magnitude))
        # A NaN keeps its upper half. Where that would be infinite, the core sets its lowest bit.
        is_low = b.icmp_unsigned("<", magnitude, full(words, 0x7F81 << 16))
        nan = b.or_(bits, b.shl(b.zext(is_low, words), sixteen))
        return self._resized(
            b.lshr(b.select(b.fcmp_unordered("uno", value, value), nan, kept), sixteen), SHORT
        )

    def _to_blocks(self, value: Llvm, rounding: Setting) -> Llvm:
        """A block takes the greatest exponent of its lanes. A mantissa that rounds up too far is held at its limit."""
        b, words = self._b, like(value, WORD)
        bits, one = b.bitcast(value, words), full(words, 1 << FRACTION_BITS)
        shared = own = b.and_(b.lshr(bits, full(words, FRACTION_BITS)), full(words, 0xFF))
        for step in range(BLOCK.bit_length() - 1):
            shared = self._intrinsic(
                "umax", shared, self._shuffled(shared, [n ^ 1 << step for n in range(words.count)])
            )
        magnitude = b.or_(b.and_(bits, b.sub(one, full(words, 1))), one)
        magnitude = b.select(b.icmp_unsigned("==", own, full(words, 0)), full(words, 0), magnitude)
        whole = b.select(b.icmp_signed("<", bits, full(words, 0)), b.neg(magnitude), magnitude)
        shift = b.add(b.sub(shared, own), full(words, FRACTION_BITS - BLOCK_FRACTION_BITS))
        rounded = self._rounded(whole, self._intrinsic("umin", shift, full(words, WORD.width - 2)), rounding)
        mantissas = b.and_(self._intrinsic("smin", rounded, full(words, 0x7F)), full(words, 0xFF))
        return self._resized(b.or_(b.shl(shared, full(words, 8)), mantissas), SHORT)
