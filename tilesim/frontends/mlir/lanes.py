"""Records arithmetic on scalars and vectors. What the vector unit can't do is done a lane at a time."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tilesim.dsl import convert, lanewise, multiplier, scalars, shuffle
from tilesim.dsl import value as dsl
from tilesim.dsl.recorder import Mistake, Recorder
from tilesim.frontends.mlir.code import Constant, Statement
from tilesim.frontends.mlir.literals import Type
from tilesim.kernel.elements import int64, mask, uint64
from tilesim.kernel.ir import Register
from tilesim.machine.dtypes import DType, float32, int8, int16, int32, uint8, uint16, uint32

_OPCODES = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "%": "remainder",
    "&": "and",
    "|": "or",
    "^": "xor",
    "<<": "shift_left",
    ">>": "shift_right",
    "min": "minimum",
    "max": "maximum",
}
_UNSIGNED = {int8: uint8, int16: uint16, int32: uint32, int64: uint64}
_SIGNED = {unsigned: signed for signed, unsigned in _UNSIGNED.items()}


def _held(of: Type) -> DType:
    """A truth is held as a word of 0 or 1, and a vector of them as a mask."""
    return of.dtype if of.bits > 1 else mask if of.container else int32


def undefined(rec: Recorder, of: Type) -> Register:
    return convert.undefined(rec, _held(of), of.size, scalar=not of.container)


def constant(rec: Recorder, given: Constant) -> Register:
    of = given.type
    if not isinstance(given.value, bytes):
        number = given.value % 2**of.bits if of.dtype in _SIGNED else given.value
        return convert.constant(rec, number, _held(of), 1, scalar=True)
    numbers = of.dtype.unpack(np.frombuffer(given.value, np.uint8)).tolist()
    if of.bits == 1:
        return lanewise.lane_mask(rec, numbers)
    if given.value == given.value[: of.dtype.bytes] * of.size:
        return convert.constant(rec, numbers[0], of.dtype, of.size)
    return _joined(rec, [convert.constant(rec, number, of.dtype, 1, scalar=True) for number in numbers])


def from_memory(rec: Recorder, loaded: Register, of: Type) -> Register:
    if of.bits > 1:
        return loaded
    return lanewise.binary(rec, "!=", loaded, 0)


def to_memory(rec: Recorder, value: Register, of: Type) -> Register:
    if of.bits > 1 or not of.container:
        return convert.resize(rec, value, of.dtype)
    return _of_truths(rec, value, 1, of)


def _of_truths(rec: Recorder, truths: Register, true: int, of: Type) -> Register:
    yes, no = (convert.constant(rec, number, of.dtype, of.size) for number in (true, 0))
    return lanewise.select(rec, truths, yes, no)


def compute(rec: Recorder, statement: Statement, operands: Sequence[Register]) -> Register:
    of = statement.results[0].type
    if statement.kind == "bitcast":
        return convert.view(rec, operands[0], of.dtype)
    if statement.kind == "permute":
        return _permuted(rec, statement, operands)
    if not of.container:
        return _scalar(rec, statement, operands)
    with suppress(Mistake):
        if result := _vector(rec, statement, operands):
            return result
    split = [
        _split(rec, register, operand.type, of.size)
        for register, operand in zip(operands, statement.operands, strict=True)
    ]
    results = [_scalar(rec, statement, lane) for lane in zip(*split, strict=True)]
    return from_memory(rec, _joined(rec, [to_memory(rec, result, of.element) for result in results]), of)


def _permuted(rec: Recorder, statement: Statement, operands: Sequence[Register]) -> Register:
    of = statement.results[0].type
    sources = [
        to_memory(rec, register, o.type) for register, o in zip(operands, statement.operands, strict=True)
    ]
    return from_memory(rec, _permute(rec, sources, statement.detail, scalar=not of.container), of)


def _permute(
    rec: Recorder, sources: Sequence[Register], table: Sequence[int], scalar: bool = False
) -> Register:
    """The kernel IR takes sources of one length, so the shorter ones grow."""
    width = max(source.lanes for source in sources)
    places = [n * width + lane for n, source in enumerate(sources) for lane in range(source.lanes)]
    alike = [source if source.lanes == width else shuffle.grow(rec, source, width) for source in sources]
    return shuffle.permute(rec, alike, [places[lane] for lane in table], scalar)


def _split(rec: Recorder, register: Register, of: Type, count: int) -> list[Register]:
    if not of.container:
        return [register] * count
    vector = to_memory(rec, register, of)
    return [
        from_memory(rec, shuffle.extract(rec, vector, n, 1, scalar=True), of.element) for n in range(count)
    ]


def _joined(rec: Recorder, lanes: Sequence[Register]) -> Register:
    """Each scalar takes an instruction to insert."""
    vector = shuffle.permute(rec, lanes[:1], [0] * len(lanes))
    for n, lane in enumerate(lanes[1:], 1):
        vector = _permute(rec, [vector, lane], [len(lanes) if k == n else k for k in range(len(lanes))])
    return vector


def _as(rec: Recorder, register: Register, unsigned: bool) -> Register:
    return convert.view(
        rec, register, (_UNSIGNED if unsigned else _SIGNED).get(register.dtype, register.dtype)
    )


def _scalar(rec: Recorder, statement: Statement, operands: Sequence[Register]) -> Register:
    source, target = statement.operands[-1].type.element, statement.results[0].type.element

    def widened(register: Register, unsigned: bool) -> Register:
        return (
            scalars.unary(rec, "negate", register)
            if source.bits == 1 and not unsigned
            else _as(rec, register, unsigned)
        )

    if statement.kind == "select":
        return scalars.select(rec, *operands)
    if statement.kind == "unary":
        return scalars.unary(rec, statement.detail, operands[0])
    if statement.kind == "convert":
        wanted = _UNSIGNED.get(_held(target), target.dtype) if statement.detail else _held(target)
        result = scalars.convert(rec, widened(operands[0], statement.detail), wanted)
    else:
        sign, unsigned = statement.detail
        unsigned |= source.bits == 1 and sign in ("&", "|", "^")
        result = scalars.binary(
            rec, _OPCODES.get(sign, sign), *(widened(each, unsigned) for each in operands)
        )
        if sign not in _OPCODES or sign in ("&", "|", "^"):
            return convert.view(rec, result, _held(target))
    result = convert.view(rec, result, _held(target))
    return lanewise.binary(rec, "and", result, 1) if target.bits == 1 else result


def _vector(rec: Recorder, statement: Statement, operands: Sequence[Register]) -> Register | None:
    """Returns None, or raises a Mistake, if the vector unit has no way to do it."""
    source, of = statement.operands[-1].type, statement.results[0].type
    if statement.kind == "select":
        return lanewise.select(rec, *operands) if of.bits > 1 else None
    if statement.kind == "unary" or max(source.dtype.bits, of.dtype.bits) > int32.bits:
        return None
    if statement.kind == "convert":
        if source.bits == 1 and of.bits > 1:
            return _of_truths(rec, operands[0], 1 if statement.detail else -1, of)
        if of.bits == 1 or (source.is_float and statement.detail):
            return None
        return convert.cast(rec, _as(rec, operands[0], statement.detail), of.dtype)
    sign, unsigned = statement.detail
    a, b = (_as(rec, operand, unsigned) for operand in operands)
    if sign in ("/", "%", "unordered") or (sign == "*" and of.dtype == float32):
        return None
    if sign in ("<<", ">>"):
        result = rec.compute(_OPCODES[sign], (a, b), (a.dtype, a.lanes, False), ("widen", "narrow"))
    elif sign == "*":
        product = dsl.operand(multiplier.mul(dsl.Value(rec, a), dsl.Value(rec, b)))
        assert isinstance(product, Register)
        result = product
    else:
        result = lanewise.binary(rec, _OPCODES.get(sign, sign), a, b)
    if result.file == "accumulator":
        return convert.narrow(rec, result, of.dtype, 0, "conv_even" if of.is_float else "floor", "none")
    return convert.view(rec, result, _held(of))
