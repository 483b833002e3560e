"""Gives `arith`'s integer operations in terms of C's, on numbers or on a core's registers."""

import operator
from collections.abc import Callable, Sequence
from typing import TypeVar

from tilesim.frontends.mlir.code import Statement
from tilesim.frontends.mlir.literals import Type, unsupported

T = TypeVar("T")
Apply = Callable[[str, T | int, T | int], T | int]

_REGISTER_BITS = 64


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda a, b: a << b % _REGISTER_BITS,
    ">>": lambda a, b: a >> b % _REGISTER_BITS,
    "min": min,
    "max": max,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
COMPARISONS = frozenset(("==", "!=", "<", "<=", ">", ">="))


def fold(sign: str, a: int, b: int) -> int:
    """Computes as a register does. Raises ZeroDivisionError."""
    half = 2 ** (_REGISTER_BITS - 1)
    return int((_OPERATORS[sign](a, b) + half) % (2 * half) - half)


def is_integer(of: Type) -> bool:
    return of.container is None and not of.is_float


def is_arithmetic(statement: Statement) -> bool:
    """Tells whether `evaluate` can give the statement's result."""
    values = (*statement.operands, *statement.results)
    return statement.kind in ("binary", "convert", "select") and all(is_integer(v.type) for v in values)


def evaluate(statement: Statement, operands: Sequence[T | int], apply: Apply[T]) -> T | int:
    """Every value is kept signed and within its type, but for a truth, which is 0 or 1."""
    source, target = statement.operands[-1].type, statement.results[0].type

    def widened(value: T | int, unsigned: bool) -> T | int:
        if source.bits == 1:
            return value if unsigned else apply("-", 0, value)
        if not unsigned or (isinstance(value, int) and value >= 0):
            return value
        if source.dtype.bits == _REGISTER_BITS:
            raise unsupported(statement.op, "unsigned 64-bit arithmetic outside a loop of plain arithmetic")
        return apply("&", value, 2**source.dtype.bits - 1)

    def narrowed(value: T | int) -> T | int:
        spare = _REGISTER_BITS - target.bits
        if target.bits == 1:
            return apply("&", value, 1)
        return apply(">>", apply("<<", value, spare), spare) if spare else value

    if statement.kind == "select":
        condition, chosen, other = operands
        return apply("+", other, apply("*", condition, apply("-", chosen, other)))
    if statement.kind == "convert":
        value = widened(operands[0], statement.detail)
        return value if target.bits > source.bits else narrowed(value)
    sign, unsigned = statement.detail
    try:
        result = apply(sign, *(widened(value, unsigned) for value in operands))
    except ZeroDivisionError:
        raise statement.op.error("this divides by zero") from None
    return result if sign in COMPARISONS else narrowed(result)
