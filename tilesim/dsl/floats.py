"""An FPGA builds any float32 operator that a kernel asks for, for any number of lanes."""

from tilesim.dsl import convert
from tilesim.dsl.recorder import Recorder, mistyped, unsupported
from tilesim.dsl.shuffle import broadcast, describe, is_scalar
from tilesim.kernel.elements import mask
from tilesim.kernel.ir import Register
from tilesim.machine.dtypes import float32, int32

_OPERATORS = "add", "subtract", "multiply", "divide", "maximum", "minimum", "exp"
_COMPARISONS = "<", "<=", "==", "!=", ">=", ">"


def applies(rec: Recorder, *operands: Register | complex) -> bool:
    return rec.on_fabric and any(isinstance(each, Register) and each.dtype.is_float for each in operands)


def compute(rec: Recorder, name: str, *operands: Register | complex) -> Register:
    """`name` is an opcode or a comparison's sign."""
    if not applies(rec, *operands):
        raise unsupported(f"only an FPGA has `{name}`, and only of float32 values")
    inputs = alike(rec, *operands)
    lanes, scalar = inputs[0].lanes, is_scalar(inputs[0])
    if name in _COMPARISONS:
        return rec.compute("compare", inputs, (int32 if scalar else mask, lanes, scalar), (), name)
    if name not in _OPERATORS:
        raise mistyped(f"there is no `{name}` of float32; `view` gives the same bits another type")
    if name == "exp":
        return rec.compute("unary", inputs, (float32, lanes, scalar), (), name)
    return rec.compute(name, inputs, (float32, lanes, scalar), ())


def alike(rec: Recorder, *operands: Register | complex) -> tuple[Register, ...]:
    """Numbers and scalars take on the lanes of a vector, if there is one."""
    registers = [operand for operand in operands if isinstance(operand, Register)]
    widest = next((register for register in registers if not is_scalar(register)), registers[0])
    for register in registers:
        if register.dtype != float32 or not (is_scalar(register) or register.lanes == widest.lanes):
            raise mistyped(f"the fabric's floats are float32 of one length, not {describe(register)}")

    def spread(operand: Register | complex) -> Register:
        if not isinstance(operand, Register):
            return convert.constant(rec, operand, float32, widest.lanes, is_scalar(widest))
        return operand if is_scalar(operand) == is_scalar(widest) else broadcast(rec, operand, widest.lanes)

    return tuple(map(spread, operands))
