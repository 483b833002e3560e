"""This module writes the values of arithmetic, logic and comparison, lane by lane, as LLVM vector instructions."""

from collections.abc import Callable

from tilesim.kernel.elements import is_unsigned
from tilesim.kernel.vector.conversions import Conversions
from tilesim.kernel.vector.registers import BIT, DOUBLE, LONG, Lanes, Llvm, full, like

# LLVM's names for the functions whose results are exact.
_OF_INTEGERS = {"absolute": "abs", "leading_zeros": "ctlz", "trailing_zeros": "cttz"}
_OF_FLOATS = {"absolute": "fabs", "round_even": "roundeven"} | {
    name: name for name in ("sqrt", "floor", "ceil", "trunc", "round")
}


class Arithmetic(Conversions):
    """Integers wrap. Floats round as in IEEE 754; a bfloat16 is computed as a float32, and rounded again."""

    def _either(
        self, on_integers: Callable[..., Llvm], on_floats: Callable[..., Llvm], *inputs: Lanes
    ) -> Llvm:
        if self._dtype.is_float:
            return self._as_result(on_floats(*map(self._real, inputs)))
        return on_integers(*(each.value for each in inputs))

    def _add(self, a: Lanes, b: Lanes) -> Llvm:
        return self._either(self._b.add, self._b.fadd, a, b)

    def _subtract(self, a: Lanes, b: Lanes) -> Llvm:
        return self._either(self._b.sub, self._b.fsub, a, b)

    def _multiply(self, a: Lanes, b: Lanes) -> Llvm:
        return self._either(self._b.mul, self._b.fmul, a, b)

    def _divide(self, a: Lanes, b: Lanes) -> Llvm:
        return self._either(self._quotient, self._b.fdiv, a, b)

    def _remainder(self, a: Lanes, b: Lanes) -> Llvm:
        return self._either(
            lambda x, y: self._b.sub(x, self._b.mul(self._quotient(x, y), y)), self._b.frem, a, b
        )

    def _quotient(self, x: Llvm, y: Llvm) -> Llvm:
        """Divides toward zero. The host would trap on the least integer over -1, so that divisor only negates."""
        b = self._b
        if is_unsigned(self._dtype):
            return b.udiv(x, y)
        negates = b.icmp_signed("==", y, full(y.type, -1))
        return b.select(negates, b.neg(x), b.sdiv(x, b.select(negates, full(y.type, 1), y)))

    def _zeros(self, a: Lanes) -> Llvm:
        """Returns how many lanes are zero, as the generated source's own integer."""
        flags = self._b.icmp_unsigned("==", a.value, full(a.value.type, 0))
        total, *others = self._each(self._b.zext(flags, like(flags, LONG)))
        for other in others:
            total = self._b.add(total, other)
        return total

    def _copysign(self, a: Lanes, b: Lanes) -> Llvm:
        return self._as_result(self._intrinsic("copysign", self._real(a), self._real(b)))

    def _power(self, a: Lanes, b: Lanes) -> Llvm:
        return self._from_c_library("pow", a, b)

    def _atan2(self, a: Lanes, b: Lanes) -> Llvm:
        return self._from_c_library("atan2", a, b)

    def _unary(self, a: Lanes) -> Llvm:
        b, name = self._b, self._detail
        if name == "negate":
            return self._either(b.neg, b.fneg, a)
        if name == "count_ones":
            return self._intrinsic("ctpop", a.value)
        if not a.dtype.is_float:
            keeps = name == "absolute" and is_unsigned(a.dtype)
            return a.value if keeps else self._intrinsic(_OF_INTEGERS[name], a.value, BIT(0))
        if name in _OF_FLOATS:
            return self._as_result(self._intrinsic(_OF_FLOATS[name], self._real(a)))
        if name in ("inverse", "inverse_sqrt"):
            x = self._doubles(a)
            return self._as_result(
                b.fdiv(full(x.type, 1.0), x if name == "inverse" else self._intrinsic("sqrt", x))
            )
        return self._from_c_library(name, a)

    def _from_c_library(self, name: str, *inputs: Lanes) -> Llvm:
        """It goes by way of doubles, so that a float's last bit doesn't depend on the host."""
        lanes = zip(*(self._each(self._doubles(each)) for each in inputs), strict=True)
        return self._as_result(self._vector([self._function(name, DOUBLE, *lane) for lane in lanes]))

    def _doubles(self, a: Lanes) -> Llvm:
        return self._b.fpext(self._real(a), like(a.value, DOUBLE))

    def _and(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.and_(a.value, b.value)

    def _or(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.or_(a.value, b.value)

    def _xor(self, a: Lanes, b: Lanes) -> Llvm:
        return self._b.xor(a.value, b.value)

    def _holds(self, sign: str, a: Lanes, b: Lanes) -> Llvm:
        if sign == "unordered":
            return self._b.fcmp_unordered("uno", self._real(a), self._real(b))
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
