"""This module translates LLVM's own arithmetic, which is what plain C++ on scalars becomes."""

from collections.abc import Callable

from tilesim.dsl import convert, lanewise, scalars, shuffle
from tilesim.kernel.cpp.lacking import unmodelled
from tilesim.kernel.cpp.llvm.model import Instruction, Type, Use
from tilesim.kernel.cpp.translation.lanes import picked
from tilesim.kernel.cpp.translation.values import Kind, Values, kind_of, unsigned
from tilesim.kernel.elements import float64, int64, limits
from tilesim.kernel.ir import Register, Shifting
from tilesim.machine.dtypes import bfloat16, float32, int8, int32

_OPCODES = {
    **dict.fromkeys(("add", "fadd"), "add"),
    **dict.fromkeys(("sub", "fsub"), "subtract"),
    **dict.fromkeys(("mul", "fmul"), "multiply"),
    **dict.fromkeys(("udiv", "sdiv", "fdiv"), "divide"),
    **dict.fromkeys(("urem", "srem", "frem", "fmod"), "remainder"),
    **dict.fromkeys(("lshr", "ashr"), "shift_right"),
    **dict.fromkeys(("umax", "smax", "maxnum", "fmax"), "maximum"),
    **dict.fromkeys(("umin", "smin", "minnum", "fmin"), "minimum"),
    **{name: name for name in ("and", "or", "xor", "copysign", "atan2")},
    "shl": "shift_left",
    "pow": "power",
}
_UNARY = {
    **{name: name for name in ("sqrt", "floor", "ceil", "trunc", "round", *scalars.C_FUNCTIONS)},
    **dict.fromkeys(("rint", "nearbyint", "roundeven"), "round_even"),
    **dict.fromkeys(("abs", "fabs"), "absolute"),
    "fneg": "negate",
    "ctlz": "leading_zeros",
    "cttz": "trailing_zeros",
    "ctpop": "count_ones",
}
_SIGNED = "sdiv", "srem", "ashr", "smax", "smin", "abs", "sext", "sitofp"
_UNSIGNED = "udiv", "urem", "lshr", "umax", "umin", "zext", "uitofp"
_SIGNS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"eq": "ne", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


class Arithmetic:
    def __init__(self, values: Values, to_bfloat16: Callable[[Register], Register]) -> None:
        self._values, self._rec, self._to_bfloat16 = values, values.rec, to_bfloat16

    def _operand(self, use: Use, opcode: str) -> Register:
        """Returns the operand with the sign that the operation takes it to have."""
        kind = kind_of(use.type)
        register = self._values.read(use, unsigned(kind.dtype) if opcode in _UNSIGNED else None)
        spare = kind.dtype.bits - use.type.bits
        if opcode in _SIGNED and kind.scalar and spare:
            return self._with("shift_right", self._with("shift_left", register, spare), spare)
        return register

    def _with(self, name: str, a: Register, b: Register | int) -> Register:
        return scalars.binary(
            self._rec, name, a, b if isinstance(b, Register) else self._values.number(b, a.dtype)
        )

    def _cut(self, register: Register, to: Type) -> Register:
        """An integer of an odd width has zeros above it."""
        is_odd = to.kind == "int" and to.bits < register.dtype.bits
        return self._with("and", register, 2**to.bits - 1) if is_odd else register

    def binary(self, opcode: str, first: Use, second: Use) -> Register:
        a, b = self._operand(first, opcode), self._operand(second, opcode)
        name = _OPCODES[opcode]
        if first.type.bits > 64 and opcode in ("shl", "lshr") and isinstance(second.value, int):
            return self._bytes_from(a, second.value * (1 if opcode == "lshr" else -1), first.type)
        if a.dtype == bfloat16 and shuffle.is_scalar(a) and opcode in ("fadd", "fsub", "fmul", "fdiv"):
            wide = tuple(scalars.convert(self._rec, x, float32) for x in (a, b))
            if opcode == "fmul" and "bfloat16_multiply" in self._rec.core.instructions:
                return self._to_bfloat16(self._rec.compute(name, wide, Kind(float32), ("bfloat16_multiply",)))
            return self._to_bfloat16(self._with(name, *wide))
        if a.file != "scalar":
            sums = ("add", "subtract", "maximum", "minimum") if first.type.kind == "vector" else ()
            if name not in ("and", "or", "xor", *sums) or a.dtype.is_float:
                raise unmodelled(f"`{opcode}` of the compiler's own vectors")
            return lanewise.binary(self._rec, name, a, b)
        result = scalars.binary(self._rec, name, a, b)
        if name in ("maximum", "minimum") and a.dtype.is_float:  # a number wins over a NaN
            is_nan = self._rec.compute("compare", (b, b), Kind(int32), (), "unordered")
            result = scalars.select(self._rec, is_nan, a, result)
        return result if opcode in ("and", "or", "xor", *_UNSIGNED) else self._cut(result, first.type)

    def _bytes_from(self, source: Register, first_bit: int, to: Type) -> Register:
        """LLVM takes a vector apart, and joins one, as an integer of over 64 bits. It has zeros beyond its ends."""
        rec, kind = self._rec, kind_of(to)
        if first_bit % 8 or to.bits % 8:
            raise unmodelled("arithmetic on an integer of over 64 bits")
        if shuffle.is_scalar(source):
            source = shuffle.broadcast(rec, source, 2)
            length = source.dtype.bytes
        else:
            length = source.bits // 8
        data = convert.view(rec, source, int8)
        places = [n + first_bit // 8 if 8 * n < to.bits else -1 for n in range(to.size)]
        table = [place if 0 <= place < length else data.lanes for place in places]
        moved = picked(rec, [data, convert.constant(rec, 0, int8, data.lanes)], table)
        return rec.compute("view", (moved,), kind, ("shuffle",) * kind.scalar)

    def compare(self, instruction: Instruction) -> Register:
        predicate, (first, second) = instruction.words[-1], instruction.operands
        if not kind_of(first.type).scalar:
            raise unmodelled("a comparison of the compiler's own vectors")
        if instruction.opcode == "icmp":
            like = {"s": "smax", "u": "umax"}.get(predicate[0], "")
            return self._with(_SIGNS[predicate[-2:]], self._operand(first, like), self._operand(second, like))
        a, b, relation = self._values.read(first), self._values.read(second), predicate[1:]
        if predicate in ("uno", "ord"):
            holds, is_negated = self._with("unordered", a, b), predicate == "ord"
        elif predicate in ("one", "ueq"):
            holds, is_negated = (
                self._with("or", self._with("<", a, b), self._with(">", a, b)),
                predicate == "ueq",
            )
        else:
            is_negated = predicate[0] == "u" and relation != "ne"
            holds = self._with(_SIGNS[_OPPOSITES[relation] if is_negated else relation], a, b)
        return self._with("xor", holds, 1) if is_negated else holds

    def cast(self, instruction: Instruction) -> Register:
        opcode, to, rec = instruction.opcode, kind_of(instruction.type), self._rec
        source = self._operand(instruction.operands[0], opcode)
        if opcode == "bitcast":
            if (source.file == "scalar") == to.scalar:
                return source if source.file != "scalar" else convert.view(rec, source, to.dtype)
            return rec.compute("view", (source,), to, ("shuffle",))
        if max(instruction.type.bits, instruction.operands[0].type.bits) > 64 and opcode in ("trunc", "zext"):
            return self._bytes_from(source, 0, instruction.type)
        dtype = unsigned(to.dtype) if opcode == "fptoui" else to.dtype
        if source.file != "scalar" or not to.scalar:
            if source.lanes != to.lanes:
                raise unmodelled(f"`{opcode}` of an integer of over 64 bits")
            return convert.cast(rec, source, dtype)
        if dtype == bfloat16:
            return self._to_bfloat16(scalars.convert(rec, source, float32))
        if source.dtype.is_float or dtype.is_float:
            return self._cut(scalars.convert(rec, source, dtype), instruction.type)
        if source.dtype.bits != dtype.bits:
            # A load extends its value, and a store cuts it. Anything else is extended by an instruction.
            is_extended = source.dtype.bits < dtype.bits and self._is_computed(source)
            source = rec.compute("widen", (source,), to, ("scalar",) * is_extended, Shifting())
        return source if opcode == "zext" else self._cut(source, instruction.type)

    def _is_computed(self, register: Register) -> bool:
        maker = self._rec.producer.get(register)
        return bool(maker and (maker.opcode != "view" or self._is_computed(maker.inputs[0])))

    def function(self, name: str, operands: tuple[Use, ...], result: Type) -> Register | None:
        """Returns the result of one of LLVM's intrinsics or of the C library's functions, or None if we lack it."""
        rec = self._rec
        if name in _OPCODES:
            return self.binary(name, *operands)
        if name in _UNARY and kind_of(result).scalar and kind_of(result).dtype.bits == result.bits:
            return scalars.unary(rec, _UNARY[name], self._operand(operands[0], name))
        if name in ("lround", "lrint", "llround", "llrint"):
            rounded = scalars.unary(rec, _UNARY[name.lstrip("l")], self._values.read(operands[0]))
            return scalars.convert(rec, rounded, kind_of(result).dtype)
        method = getattr(self, f"_{name.replace('.', '_')}_of", None)
        return method(*operands) if method and kind_of(result).scalar else None

    def _fmuladd_of(self, a: Use, b: Use, c: Use) -> Register:
        return self._with("add", self.binary("fmul", a, b), self._values.read(c))

    def _fma_of(self, *operands: Use) -> Register:
        a, b, c = (scalars.convert(self._rec, self._values.read(use), float64) for use in operands)
        total = self._with("add", self._with("multiply", a, b), c)
        return scalars.convert(self._rec, total, kind_of(operands[0].type).dtype)

    def _ldexp_of(self, number: Use, exponent: Use) -> Register:
        a, power = (scalars.convert(self._rec, self._values.read(use), float64) for use in (number, exponent))
        scale = self._rec.compute("unary", (power,), Kind(float64), ("scalar",), "exp2")
        return scalars.convert(self._rec, self._with("multiply", a, scale), kind_of(number.type).dtype)

    def _funnel(self, high: Use, low: Use, places: Register) -> Register:
        """Returns the two side by side, shifted right by from 0 to their width."""
        a, b, width = self._operand(high, "lshr"), self._operand(low, "lshr"), high.type.bits
        rest = self._with("subtract", self._values.number(width, places.dtype), places)
        joined = self._with("or", self._with("shift_left", a, rest), self._with("shift_right", b, places))
        joined = scalars.select(self._rec, places, joined, b)
        return scalars.select(self._rec, rest, joined, a)

    def _fshr_of(self, high: Use, low: Use, amount: Use) -> Register:
        return self._funnel(high, low, self._with("and", self._operand(amount, "lshr"), high.type.bits - 1))

    def _fshl_of(self, high: Use, low: Use, amount: Use) -> Register:
        places = self._with("and", self._operand(amount, "lshr"), high.type.bits - 1)
        return self._funnel(
            high, low, self._with("subtract", self._values.number(high.type.bits, places.dtype), places)
        )

    def _swapped(self, use: Use, least: int) -> Register:
        """Exchanges the halves, and the halves of each half, down to pieces of `least` bits."""
        register, bits = self._operand(use, "lshr"), use.type.bits
        for width in (width for width in (32, 16, 8, 4, 2, 1) if least <= width < bits):
            lower = (2**bits - 1) // (2**width + 1)
            up = self._with("shift_left", self._with("and", register, lower), width)
            register = self._with(
                "or", up, self._with("and", self._with("shift_right", register, width), lower)
            )
        return register

    def _bswap_of(self, use: Use) -> Register:
        return self._swapped(use, 8)

    def _bitreverse_of(self, use: Use) -> Register:
        return self._swapped(use, 1)

    def _saturated(self, name: str, like: str, a: Use, b: Use) -> Register:
        narrow = [self._operand(use, like) for use in (a, b)]
        if a.type.bits > 32:
            raise unmodelled("a saturating sum of 64 bits")
        total = self._with(
            name, *(convert.resize(self._rec, each, int32 if a.type.bits < 32 else int64) for each in narrow)
        )
        low, high = limits(narrow[0].dtype)
        return convert.resize(
            self._rec, self._with("minimum", self._with("maximum", total, low), high), narrow[0].dtype
        )

    def with_overflow(self, name: str, a: Use, b: Use) -> tuple[Register, Register]:
        """Returns a sum or a product, and whether it overflows. `name` is as `sadd` or `umul`."""
        if a.type.bits > 32:
            raise unmodelled("a test of 64 bits for overflow")
        left, right = (self._operand(use, f"{name[0]}max") for use in (a, b))
        exact = self._with(_OPCODES[name[1:]], *(convert.resize(self._rec, x, int64) for x in (left, right)))
        result = convert.resize(self._rec, exact, left.dtype)
        return result, self._with("!=", convert.resize(self._rec, result, int64), exact)

    def _sadd_sat_of(self, a: Use, b: Use) -> Register:
        return self._saturated("add", "smax", a, b)

    def _ssub_sat_of(self, a: Use, b: Use) -> Register:
        return self._saturated("subtract", "smax", a, b)

    def _uadd_sat_of(self, a: Use, b: Use) -> Register:
        return self._saturated("add", "umax", a, b)

    def _usub_sat_of(self, a: Use, b: Use) -> Register:
        return self._with("subtract", self.binary("umax", a, b), self._operand(b, "umax"))

    def three_way(self, like: str, a: Use, b: Use, result: Type) -> Register:
        left, right = self._operand(a, like), self._operand(b, like)
        order = self._with("subtract", self._with(">", left, right), self._with("<", left, right))
        return self._cut(convert.resize(self._rec, order, kind_of(result).dtype), result)

    def _is_fpclass_of(self, number: Use, wanted: Use) -> Register:
        """The number's class picks a bit of `wanted`. Its two lowest are for NaNs, which we take as one class."""
        width = number.type.bits
        bits = self._values.read(number, kind_of(Type("int", width)).dtype)
        least_normal = 1 << {16: 7, 32: 23, 64: 52}[width]
        infinity = 2 ** (width - 1) - least_normal
        size = self._with("and", bits, 2 ** (width - 1) - 1)
        rank = self._with(">", size, 0)
        for threshold in (least_normal, infinity):
            rank = self._with("add", rank, self._with(">=", size, threshold))
        below = self._with("subtract", self._values.number(5), rank)
        place = scalars.select(self._rec, self._with("<", bits, 0), below, self._with("add", rank, 6))
        place = scalars.select(self._rec, self._with(">", size, infinity), self._values.number(1), place)
        return self._with("and", self._with("shift_right", self._values.read(wanted), place), 1)
