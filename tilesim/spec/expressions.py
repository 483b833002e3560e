"""Expressions are arithmetic on exact fractions, with units. The text is parsed, never evaluated as code."""

import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

MAX_LENGTH = 1000
MAX_NESTING = 32
MAX_BITS = 1024


class Quantity(NamedTuple):
    value: Fraction
    dimension: str | None = None  # what its unit measures, if it was written with one


def _prefixed(suffixes: str, dimension: str, **scales: int | Fraction) -> dict[str, Quantity]:
    return {
        prefix.strip("_") + suffix: Quantity(Fraction(scale), dimension)
        for prefix, scale in scales.items()
        for suffix in suffixes.split()
    }


# Case is ignored. Sizes are binary, as in the hardware manuals; rates are decimal.
_UNITS = {
    **_prefixed("b ib byte bytes", "bytes", _=1, k=2**10, m=2**20, g=2**30),
    **_prefixed("hz sa/s sps", "frequency", _=1, k=10**3, m=10**6, g=10**9),
    **_prefixed("b/s", "bandwidth", _=1, k=10**3, m=10**6, g=10**9),
    **_prefixed("s", "time", _=1, m=Fraction(1, 10**3), u=Fraction(1, 10**6), n=Fraction(1, 10**9)),
}

_TOKEN = re.compile(
    r"0[xX][0-9a-fA-F]+|(?:[0-9][0-9_]*\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
    r"|[kKMG]?(?:Sa|B)/s\b|[^\W\d]\w*|\*\*|//|\S"
)


def _power(base: Fraction, exponent: Fraction) -> Fraction:
    if exponent.denominator != 1:
        raise ValueError("an exponent must be whole")
    if abs(exponent) > MAX_BITS:
        raise ValueError("the exponent is too large")
    return base ** int(exponent)


_BINARY: dict[str, tuple[int, Callable[[Fraction, Fraction], Fraction | int]]] = {
    "+": (1, operator.add),
    "-": (1, operator.sub),
    "*": (2, operator.mul),
    "/": (2, operator.truediv),
    "//": (2, operator.floordiv),
    "%": (2, operator.mod),
    "**": (3, _power),
}
_POWER = _BINARY["**"][0]


def evaluate(text: str, lookup: Callable[[str], Quantity]) -> Quantity:
    """`lookup` gives the value of each name in `text`. A fault raises ValueError with the cause."""
    if len(text) > MAX_LENGTH:
        raise ValueError(f"an expression has at most {MAX_LENGTH:,} characters")
    if text.isascii() and text.isdigit():
        return Quantity(_bounded(Fraction(int(text))))
    try:
        return _Parser(text, lookup).whole()
    except ZeroDivisionError:
        raise ValueError(f"`{text}` divides by zero") from None


def show(value: Fraction) -> str:
    return f"{value.numerator:,}" if value.denominator == 1 else f"{float(value):,.6g}"


def _bounded(value: Fraction) -> Fraction:
    if max(value.numerator.bit_length(), value.denominator.bit_length()) >= MAX_BITS:
        raise ValueError("the number is too large")
    return value


def _number(token: str) -> Fraction:
    if token[:2].lower() == "0x":
        return _bounded(Fraction(int(token, 16)))
    digits, _, exponent = token.lower().replace("_", "").partition("e")
    return _bounded(Fraction(digits) * _power(Fraction(10), Fraction(exponent or 0)))


class _Parser:
    def __init__(self, text: str, lookup: Callable[[str], Quantity]) -> None:
        self._text = text
        self._lookup = lookup
        self._tokens = ["", *reversed(_TOKEN.findall(text.replace("\N{MINUS SIGN}", "-")))]

    def whole(self) -> Quantity:
        result = self._expression(1, 0)
        self._expect("")
        return result

    def _expression(self, precedence: int, depth: int) -> Quantity:
        if depth > MAX_NESTING:
            raise ValueError(f"an expression nests at most {MAX_NESTING} deep")
        left = self._operand(depth)
        while self._tokens[-1] in _BINARY and _BINARY[self._tokens[-1]][0] >= precedence:
            symbol = self._tokens.pop()
            binding, apply = _BINARY[symbol]
            right = self._expression(min(binding + 1, _POWER), depth + 1)
            cancels = symbol in ("/", "//") and left.dimension == right.dimension
            dimension = None if cancels else left.dimension or right.dimension
            left = Quantity(_bounded(Fraction(apply(left.value, right.value))), dimension)
        return left

    def _operand(self, depth: int) -> Quantity:
        token = self._tokens.pop()
        if token in ("-", "+"):
            value, dimension = self._expression(_POWER, depth + 1)
            return Quantity(-value if token == "-" else value, dimension)
        if token == "(":
            operand = self._expression(1, depth + 1)
            self._expect(")")
        elif re.match(r"\.?[0-9]", token):
            operand = Quantity(_number(token))
        elif token.isidentifier():
            operand = self._lookup(token)
        else:
            raise self._unexpected(token)
        if unit := _UNITS.get(self._tokens[-1].lower()):
            self._tokens.pop()
            return Quantity(operand.value * unit.value, unit.dimension)
        return operand

    def _expect(self, wanted: str) -> None:
        if (token := self._tokens.pop()) != wanted:
            raise self._unexpected(token)

    def _unexpected(self, token: str) -> ValueError:
        if not self._text:
            return ValueError("expected a number, found nothing")
        problem = f"`{token}` is out of place" if token else "it ends too soon"
        hint = "; write 1000 or 1_000, with a point for decimals" if token == "," else ""
        return ValueError(f"cannot read `{self._text}` as a number: {problem}{hint}")
