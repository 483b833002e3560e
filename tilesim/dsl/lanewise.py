"""This module records arithmetic, logic, comparison and selection, lane by lane or on scalars."""

from collections.abc import Sequence
from numbers import Integral, Real

from tilesim.dsl import convert, floats, scalars
from tilesim.dsl.recorder import Recorder, mistyped, unsupported
from tilesim.dsl.shuffle import broadcast, describe, is_scalar
from tilesim.kernel.elements import ACCUMULATORS, mask
from tilesim.kernel.ir import Register
from tilesim.machine.dtypes import DType, float32, int32, uint32

Operand = Register | complex

_SUMS = ("add", "subtract")
_LOGIC = ("and", "or", "xor")
_SHIFTS = ("shift_left", "shift_right")
_COMPARISONS = ("<", "<=", "==", "!=", ">=", ">")


def binary(rec: Recorder, name: str, a: Operand, b: Operand) -> Register:
    """`name` is an opcode or a comparison's sign. One operand may be a Python number."""
    if floats.applies(rec, a, b):
        return floats.compute(rec, name, a, b)
    if all(is_scalar(side) for side in (a, b) if isinstance(side, Register)):
        return _on_scalars(rec, name, a, b)
    if name == "multiply" and not rec.on_fabric:
        raise mistyped("`*` is for scalars; vectors multiply into an accumulator, with `mul` or `mac`")
    if name in _SHIFTS:
        return _shift(rec, name, a, b)
    if name in _SUMS:
        a, b = _summand(rec, a), _summand(rec, b)
    a, b = alike(rec, a, b)
    instruction = _instruction(name, a.dtype)
    if name in _COMPARISONS:
        return rec.compute("compare", (a, b), (mask, a.lanes, False), (instruction,), name)
    return rec.compute(name, (a, b), (a.dtype, a.lanes, False), (instruction,))


def _instruction(name: str, dtype: DType) -> str:
    if dtype.name in ACCUMULATORS:
        if name not in _SUMS:
            raise mistyped(f"accumulators only add and subtract; `narrow` this {dtype} first")
        return "accumulate_float" if dtype.is_float else "accumulate"
    if dtype is mask and name in _LOGIC:
        return "scalar"
    if dtype.bits < 8 or (dtype.is_complex and name not in _SUMS) or (dtype.is_float and name in _LOGIC):
        raise mistyped(f"there is no `{name}` of {dtype}; `view` gives the same bits another type")
    return "compare_float32" if dtype == float32 else "xor" if name == "xor" else "vector"


def _summand(rec: Recorder, operand: Operand) -> Operand:
    """Only the accumulator adds floats."""
    if not (isinstance(operand, Register) and operand.dtype.is_float and operand.file == "vector"):
        return operand
    return convert.widen(rec, operand, None)


def alike(rec: Recorder, a: Operand, b: Operand) -> tuple[Register, Register]:
    """Returns two operands of one type and length: a number or a scalar takes on those of the vector."""
    vectors = [side for side in (a, b) if isinstance(side, Register) and not is_scalar(side)]
    if not vectors:
        raise mistyped("one of the two operands must be a vector")
    a, b = (spread(rec, side, vectors[0].dtype, vectors[0].lanes) for side in (a, b))
    if (a.dtype, a.lanes) != (b.dtype, b.lanes):
        raise mistyped(f"the operands differ: {describe(a)} and {describe(b)}")
    return a, b


def spread(rec: Recorder, operand: Operand, dtype: DType, lanes: int) -> Register:
    if not isinstance(operand, Register):
        return convert.constant(rec, operand, dtype, lanes)
    if not is_scalar(operand):
        return operand
    if dtype.name in ACCUMULATORS:
        return convert.widen(rec, broadcast(rec, operand, lanes), dtype)
    return broadcast(rec, convert.resize(rec, operand, dtype), lanes)


def words(rec: Recorder, *operands: Operand) -> tuple[Register, ...]:
    """Returns scalar operands as C promotes them: to int32, or to uint32 if any is."""
    dtypes = [side.dtype for side in operands if isinstance(side, Register)]
    for dtype in dtypes:
        if dtype.is_float or dtype.is_complex:
            hint = "`cast` it to an integer" if dtype.is_float else "`broadcast` it to a vector"
            raise unsupported(f"the scalar unit cannot do this with a {dtype}; {hint}")
    dtype = uint32 if uint32 in dtypes else int32
    return tuple(
        convert.resize(rec, side, dtype)
        if isinstance(side, Register)
        else convert.constant(rec, side, dtype, 1, scalar=True)
        for side in operands
    )


def promoted(rec: Recorder, *operands: Operand) -> tuple[Register, ...]:
    """Returns scalar operands in one type: float32 if any is a float, and else a 32-bit integer."""
    if not any(
        side.dtype.is_float if isinstance(side, Register) else _is_fraction(side) for side in operands
    ):
        return words(rec, *operands)
    return reals(rec, *operands)


def reals(rec: Recorder, *operands: Operand) -> tuple[Register, ...]:
    return tuple(
        scalars.convert(rec, side, float32)
        if isinstance(side, Register)
        else convert.constant(rec, side, float32, 1, scalar=True)
        for side in operands
    )


def _is_fraction(number: object) -> bool:
    return isinstance(number, Real) and not isinstance(number, Integral)


def _on_scalars(rec: Recorder, name: str, a: Operand, b: Operand) -> Register:
    if name not in _SHIFTS:
        return scalars.binary(rec, name, *promoted(rec, a, b))
    _check_shift(b, int32.bits)
    return scalars.binary(rec, name, words(rec, a)[0], words(rec, a, b)[1])


def _shift(rec: Recorder, name: str, a: Operand, amount: Operand) -> Register:
    """The vector unit has no shifter: the value goes through an accumulator."""
    if not isinstance(a, Register) or a.file != "vector" or a.dtype.is_float or a.dtype.bits < 8:
        raise mistyped("only integer vectors and scalars shift; `widen` and `narrow` shift accumulators")
    _check_shift(amount, a.dtype.bits // a.dtype.parts)
    return rec.compute(name, (a, *words(rec, amount)), (a.dtype, a.lanes, False), ("widen", "narrow"))


def _check_shift(amount: Operand, bits: int) -> None:
    if isinstance(amount, Register):
        if not is_scalar(amount):
            raise mistyped(f"a shift is by a scalar, not by {describe(amount)}")
    elif not (isinstance(amount, Integral) and 0 <= int(amount) < bits):
        raise mistyped(f"a shift of {bits} bits is from 0 to {bits - 1}, not {amount}")


def lane_mask(rec: Recorder, chosen: Sequence[bool]) -> Register:
    return rec.compute("constant", (), (mask, len(chosen), False), ("immediate",), tuple(map(int, chosen)))


def select(rec: Recorder, condition: Register, a: Operand, b: Operand) -> Register:
    if is_scalar(condition):
        (condition,) = words(rec, condition)
        if all(is_scalar(side) for side in (a, b) if isinstance(side, Register)):
            a, b = floats.alike(rec, a, b) if floats.applies(rec, a, b) else promoted(rec, a, b)
            return scalars.select(rec, condition, a, b)
    a, b = alike(rec, a, b)
    if not is_scalar(condition) and (condition.dtype, condition.lanes) != (mask, a.lanes):
        raise mistyped(f"choosing among {describe(a)} takes a mask of as many, not {describe(condition)}")
    instruction = "vector"
    if a.file == "accumulator":
        maker = rec.producer.get(b)
        if not (is_scalar(condition) and maker and maker.instructions == ("clear",)):
            raise mistyped("an accumulator can only be kept or cleared whole: `select(scalar, acc, 0)`")
        instruction = "accumulate_float" if a.dtype.is_float else "accumulate"
    return rec.compute("select", (condition, a, b), (a.dtype, a.lanes, False), (instruction,))
