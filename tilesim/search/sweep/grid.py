"""A sweep's points are every combination of its lists and ranges of values."""

import re
from collections.abc import Iterable, Iterator, Mapping
from decimal import Context
from fractions import Fraction
from itertools import islice, product
from math import prod
from os import PathLike

from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid
from tilesim.spec.expressions import Quantity
from tilesim.spec.scope import Scope

MAX_POINTS = 100_000

Values = dict[str, str]  # one point: each varied name, and its value as `--set` would take it

_NUMBER = r"[-+]?\.?[0-9][\w. /]*?"
_RANGE = re.compile(rf"({_NUMBER})\s*\.\.\s*({_NUMBER})\s*(?::\s*([*x]?)\s*({_NUMBER}))?")
_RANGE_ATTEMPT = re.compile(r"[-+]?[0-9][\w .]*\.\.[^/]*|[0-9]+(:[0-9]+){1,2}")
_UNIT = re.compile(r"[-+]?[0-9._]+(?:[eE][-+]?[0-9]+)?(\s*[A-Za-z/]+)")
_DECIMALS = Context(prec=30)


def points_of(vary: Mapping[str, object]) -> list[Values]:
    """The points come in written order, with the last name changing fastest."""
    if not vary:
        raise invalid("option", "a sweep needs something to vary, as in --vary COPIES=1,2,4")
    axes = [_axis(given, Location(f"--vary {name}")) for name, given in vary.items()]
    if (count := prod(map(len, axes))) > MAX_POINTS:
        message = f"these values make {count:,} points, past the limit of {MAX_POINTS:,}"
        raise Invalid(Diagnostic("limit", message, Location("--vary"), count, MAX_POINTS, "points"))
    return [dict(zip(vary, values, strict=True)) for values in product(*axes)]


def label(values: Values) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())


def _axis(given: object, where: Location) -> list[str]:
    if isinstance(given, str):
        given = (value for item in _items(given) for value in _expanded(item.strip(), where))
    elif isinstance(given, PathLike) or not isinstance(given, Iterable):
        given = [given]
    try:
        values = [str(value).strip() for value in islice(given, MAX_POINTS + 1)]
    except ValueError as error:
        raise invalid("option", str(error), where) from None
    if len(values) > MAX_POINTS:
        raise invalid("limit", f"more than {MAX_POINTS:,} values", where)
    if not values or "" in values:
        raise invalid("option", "a value is missing; write A,B,C or FIRST..LAST", where)
    return list(dict.fromkeys(values))


def _items(text: str) -> Iterator[str]:
    """Splits at commas, but not at those within brackets."""
    start = depth = 0
    for position, character in enumerate(text):
        depth += (character in "([{") - (character in ")]}")
        if character == "," and depth <= 0:
            yield text[start:position]
            start = position + 1
    yield text[start:]


def _expanded(item: str, where: Location) -> Iterable[str]:
    match = _RANGE.fullmatch(item)
    if "..." in item or not match:
        if _RANGE_ATTEMPT.fullmatch(item):
            raise invalid("option", f"`{item}` is not a range; write 1..8, 0..64:16 or 1..64:*2", where)
        return [item]
    first, last, geometric, step = match.groups()
    start, stop = Scope().quantity(first), Scope().quantity(last)
    # Values are spelled in the first one's unit, which is also that of a step that is left out.
    unit = written[1] if start.dimension and (written := _UNIT.fullmatch(first)) else ""
    one = Scope().quantity(f"1 {unit}")
    stride = Scope().quantity(step) if step else one
    if start.dimension != stop.dimension or stride.dimension != (None if geometric else start.dimension):
        raise ValueError(f"in `{item}`, give both ends and the step a unit, as in 32kB..128kB:32kB")
    numbers = _geometric(start, stop, stride) if geometric else _arithmetic(start, stop, stride)
    return (_spelled(number / one.value) + unit for number in numbers)


def _arithmetic(start: Quantity, stop: Quantity, step: Quantity) -> Iterator[Fraction]:
    if not step.value:
        raise ValueError("a range's step can't be 0")
    stride = abs(step.value) if stop.value >= start.value else -abs(step.value)
    return (start.value + n * stride for n in range((stop.value - start.value) // stride + 1))


def _geometric(start: Quantity, stop: Quantity, factor: Quantity) -> Iterator[Fraction]:
    if not 0 < start.value <= stop.value or factor.value < Fraction(101, 100):
        raise ValueError("a range with `*` runs upward from above 0, by a factor of 1.01 or more")
    value = start.value
    while value <= stop.value:
        yield value
        value *= factor.value


def _spelled(value: Fraction) -> str:
    if value.denominator == 1:
        return str(value)
    return f"{_DECIMALS.divide(value.numerator, value.denominator):f}"
