"""The scalar unit computes in its operands' own type. This module says what each operation costs."""

from tilesim.dsl.convert import resize
from tilesim.dsl.recorder import Recorder, mistyped
from tilesim.dsl.shuffle import describe, is_scalar
from tilesim.kernel.elements import float64, is_unsigned
from tilesim.kernel.ir import Register
from tilesim.machine.dtypes import DType, bfloat16, int32

Kinds = tuple[str, ...]

COMPARISONS = "<", "<=", "==", "!=", ">=", ">", "unordered"
SHIFTS = "shift_left", "shift_right"

_SIMPLE = ("add", "subtract", "and", "or", "xor", "maximum", "minimum", "negate", "absolute", "leading_zeros")
_OF_INTEGERS: dict[str, Kinds] = {
    **dict.fromkeys((*_SIMPLE, *SHIFTS, *COMPARISONS[:-1]), ("scalar",)),
    "multiply": ("scalar_multiply",),
    "divide": ("scalar_divide",),
    "remainder": ("scalar_divide",),
    "trailing_zeros": ("scalar",) * 4,  # the leading zeros of the lowest set bit
    "count_ones": ("scalar",) * 11 + ("scalar_multiply",),  # sums of ever wider fields
}
C_FUNCTIONS = (
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "erf", "erfc"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)
_OF_FLOATS: dict[str, Kinds] = {
    **dict.fromkeys(("add", "subtract"), ("float_add",)),
    **{name: (f"float_{name}",) for name in ("multiply", "divide", "sqrt", "inverse", "inverse_sqrt")},
    **dict.fromkeys(COMPARISONS, ("float_compare",)),
    **dict.fromkeys(("maximum", "minimum"), ("float_compare", "scalar")),
    **dict.fromkeys(("floor", "ceil", "trunc", "round", "round_even"), ("float_convert",) * 2),
    **dict.fromkeys(("negate", "absolute"), ("scalar",)),
    "copysign": ("scalar",) * 3,
    **dict.fromkeys((*C_FUNCTIONS, "power", "atan2", "remainder"), ("float_function",)),
}


def binary(rec: Recorder, name: str, a: Register, b: Register) -> Register:
    """`name` is an opcode or a comparison. The operands are of one type, but for the amount of a shift."""
    if not (is_scalar(a) and is_scalar(b)) or (a.dtype != b.dtype and name not in SHIFTS):
        raise mistyped(f"`{name}` takes scalars of one type, not {describe(a)} and {describe(b)}")
    kinds = _kinds(rec, name, a.dtype)
    if name in COMPARISONS:
        return rec.compute("compare", (a, b), (int32, 1, True), kinds, name)
    if "scalar_divide" in kinds and _is_power_of_two(rec, b):
        kinds = ("scalar",) * (1 if is_unsigned(a.dtype) else 4)  # a negative number is first biased
    return rec.compute(name, (a, b), (a.dtype, 1, True), kinds)


def unary(rec: Recorder, name: str, a: Register) -> Register:
    if not is_scalar(a):
        raise mistyped(f"`{name}` takes a scalar, not {describe(a)}")
    return rec.compute("unary", (a,), (a.dtype, 1, True), _kinds(rec, name, a.dtype), name)


def convert(rec: Recorder, a: Register, dtype: DType) -> Register:
    """As in C, a float goes to an integer toward zero, and anything to a float to the nearest."""
    if a.dtype == dtype or not (a.dtype.is_float or dtype.is_float):
        return resize(rec, a, dtype)
    rec.require_core()
    if not is_scalar(a) or a.dtype.is_complex or dtype.is_complex:
        raise mistyped(f"{describe(a)} cannot be converted to a scalar {dtype}")
    kinds: Kinds = ("scalar",) * (a.dtype == bfloat16)  # its bits are the upper half of a float32's
    if not (a.dtype.is_float and dtype.is_float) or float64 in (a.dtype, dtype):
        kinds += ("float_convert",)
    return rec.compute("convert", (a,), (dtype, 1, True), kinds + _rounding(dtype))


def select(rec: Recorder, condition: Register, a: Register, b: Register) -> Register:
    return rec.compute("select", (condition, a, b), (a.dtype, 1, True), ("scalar",) * _words(a.dtype))


def _kinds(rec: Recorder, name: str, dtype: DType) -> Kinds:
    """A type of two words takes each instruction twice."""
    table = _OF_FLOATS if dtype.is_float else _OF_INTEGERS
    if name not in table or dtype.is_complex:
        raise mistyped(f"there is no `{name}` of a scalar {dtype}")
    if table[name] not in (("scalar",), ("scalar_multiply",)):
        rec.require_core()
    is_rounded = name not in (*COMPARISONS, "maximum", "minimum", "negate", "absolute", "copysign")
    return table[name] * _words(dtype) + _rounding(dtype) * is_rounded


def _rounding(dtype: DType) -> Kinds:
    """A float32 is rounded to a bfloat16 by adding half a step, with care for ties, and shifting."""
    return ("scalar",) * 4 * (dtype == bfloat16)


def _words(dtype: DType) -> int:
    return -(-dtype.bits // int32.bits)


def _is_power_of_two(rec: Recorder, register: Register) -> bool:
    maker = rec.producer.get(register)
    return (
        maker is not None
        and maker.opcode == "constant"
        and maker.detail[0] > 0
        and maker.detail[0].bit_count() == 1
    )
