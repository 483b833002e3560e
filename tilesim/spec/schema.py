"""A schema reads located text into typed fields. Pydantic checks them, and each fault has its file and line."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    PrivateAttr,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails, core_schema

from tilesim.spec.diagnostics import MOST_MISTAKES, Diagnostic, Invalid, Location, nearest, suggest
from tilesim.spec.document import QUOTING_HINT, Items, Node, Table, Text
from tilesim.spec.expressions import show
from tilesim.spec.scope import Scope

T = TypeVar("T")

MAX_INTEGER = 2**62

_ABSENT = ("", "~", "null")
_TRUTH = {
    "true": True,
    "yes": True,
    "on": True,
    "1": True,
    "false": False,
    "no": False,
    "off": False,
    "0": False,
}


@dataclass
class _Context:
    scope: Scope
    faults: list[Diagnostic] = field(default_factory=list)


def read(kind: Any, node: Node, scope: Scope | None = None, name: str = "") -> Any:
    """This reads `node` as a `Schema` or any annotated type. It raises Invalid with every fault found."""
    context = _Context(scope or Scope())
    try:
        value = _adapter(kind).validate_python(node, context=context)
    except ValidationError as error:
        found = [_diagnose(detail, node, name) for detail in error.errors(include_url=False)]
        raise Invalid(*context.faults, *found) from None
    except Invalid as nested:
        raise Invalid(*context.faults, *nested.diagnostics) from None
    if context.faults:
        raise Invalid(*context.faults)
    return value


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class ReadBy:
    """In `Annotated`, this lets a function read the field alone. Pydantic's `PlainValidator` is slow to set up."""

    def __init__(self, function: Callable[[Any, ValidationInfo], Any]) -> None:
        self._function = function

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        return core_schema.with_info_plain_validator_function(self._function)


def scope_of(info: ValidationInfo) -> Scope:
    assert isinstance(info.context, _Context)
    return info.context.scope


class Schema(BaseModel):
    """A schema is a mapping with fixed keys, which remembers where it was written."""

    model_config = ConfigDict(frozen=True, arbitrary_types_allowed=True, defer_build=True)
    _source: Table = PrivateAttr()

    def where(self, key: str = "") -> Location:
        """This is the line of `key`, or of the whole mapping if it has no such key."""
        return self._source.where(key)

    def written(self, key: str) -> Node | None:
        """This is the value of `key` as it was written."""
        return self._source.get(key)

    @classmethod
    def keys(cls) -> list[str]:
        return [info.alias or name for name, info in cls.model_fields.items()]

    @model_validator(mode="wrap")
    @classmethod
    def _locate(cls, node: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Self:
        if isinstance(node, cls):
            return node
        if isinstance(node, Text) and node in _ABSENT:
            node = Table(node.location)
        if not isinstance(node, Table):
            raise ValueError(f"expected a mapping, found {describe(node)}")
        assert isinstance(info.context, _Context)
        self: Self = validate(_known(node, cls.keys(), info.context.faults))
        self._source = node
        return self


def _known(table: Table, keys: list[str], faults: list[Diagnostic]) -> dict[str, Node]:
    known = {key: value for key, value in table.items() if key in keys and value not in _ABSENT}
    for key in [key for key in table if key not in keys][:MOST_MISTAKES]:
        faults.append(Diagnostic("unknown-key", unknown_key(key, table, keys), table.where(key)))
        if meant := nearest(key, keys):
            known.setdefault(meant, table[key])  # so that a typo isn't also reported as a missing key
    return known


def unknown_key(key: str, table: Table, keys: list[str]) -> str:
    if table[key] == "" and not nearest(key, keys):
        return f"unknown key `{key}`; {QUOTING_HINT}, and a space after each colon"
    return f"unknown key `{key}`{suggest(key, keys)}"


def describe(node: object) -> str:
    if isinstance(node, Mapping):
        if len(node) == 1 and "" in node.values():
            return f'a mapping; to use a param here, write "{{{next(iter(node))}}}" with the quotes'
        return "a mapping"
    return "a list" if isinstance(node, list) else f"`{node}`"


def _diagnose(error: ErrorDetails, root: Node, name: str) -> Diagnostic:
    node, where = root, root.location
    for step in error["loc"]:
        if isinstance(node, Table) and isinstance(step, str) and step in node:
            where, node = node.where(step), node[step]
        elif isinstance(node, Items) and isinstance(step, int) and step < len(node):
            node = node[step]
            where = node.location
    path = ".".join(filter(None, [name, *(step for step in error["loc"] if isinstance(step, str))]))
    kind = error["type"]
    if kind == "missing" and isinstance(error["loc"][-1], str):
        return Diagnostic("missing-key", f"`{path}` is missing", where)
    if kind == "value_error":
        problem = str(error["ctx"]["error"])
    elif kind == "missing":
        problem = "the list is too short"
    elif kind in ("tuple_type", "list_type", "dict_type"):
        problem = f"expected {'a mapping' if kind == 'dict_type' else 'a list'}, found {describe(node)}"
    else:
        problem = error["msg"].replace("Tuple", "the list").replace(" after validation", "")
    return Diagnostic("value", f"`{path}`: {problem}" if path else problem, where)


def scalar(convert: Callable[[str, Scope], Any], wanted: str) -> ReadBy:
    """The field is written as one scalar. `convert` raises ValueError with the cause."""

    def validate(node: Any, info: ValidationInfo) -> Any:
        if not isinstance(node, str):
            raise ValueError(f"expected {wanted}, found {describe(node)}")
        return convert(node, scope_of(info))

    return ReadBy(validate)


def _measure(text: str, scope: Scope, dimension: str | None = None) -> Fraction:
    quantity = scope.quantity(text)
    if quantity.dimension not in (None, dimension):
        wanted = dimension or "a plain number (a workload's sizes count elements)"
        raise ValueError(f"`{text}` is in units of {quantity.dimension}, but this takes {wanted}")
    return quantity.value


def whole(text: str, scope: Scope, least: int = -MAX_INTEGER, dimension: str | None = None) -> int:
    value = _measure(text, scope, dimension)
    found = f"`{text}`" if text == show(value) else f"`{text}` is {show(value)}, which"
    if value.denominator != 1:
        raise ValueError(f"{found} is not a whole number")
    if abs(value) > MAX_INTEGER:
        raise ValueError(f"`{text}` is too large")
    if value < least:
        raise ValueError(f"{found} is less than {least}")
    return int(value)


def _rate(dimension: str, example: str) -> ReadBy:
    def convert(text: str, scope: Scope) -> Fraction:
        value = _measure(text, scope, dimension)
        if not 1 <= value <= MAX_INTEGER:
            raise ValueError(f"`{text}` is out of range; write it like `{example}`")
        return value

    return scalar(convert, f"a {dimension} such as `{example}`")


def _clock(text: str, scope: Scope) -> Fraction:
    value = _measure(text, scope, "frequency")
    if not 10**4 <= value <= 10**12:
        raise ValueError(f"`{text}` is {show(value)} Hz; write a clock with its unit, like `500 MHz`")
    return value


def _flag(text: str, scope: Scope) -> bool:
    word = (scope.spelling(text) if text in scope.params else scope.text(text)).lower()
    if word not in _TRUTH:
        raise ValueError(f"expected true or false, found `{text}`")
    return _TRUTH[word]


def choose(options: Mapping[str, T], what: str, excluded: Mapping[str, str] | None = None) -> ReadBy:
    """The field names one of `options`, in any case."""

    def convert(text: str, scope: Scope) -> T:
        word = scope.text(text)
        if word.lower() in options:
            return options[word.lower()]
        if excluded and word.lower() in excluded:
            raise ValueError(excluded[word.lower()])
        hint = f'; to use the param, write "{{{word}}}"' if word in scope.params else suggest(word, options)
        raise ValueError(f"`{word}` is not {what}{hint}")

    return scalar(convert, what)


def one_of(*words: str) -> ReadBy:
    return choose({word.lower(): word for word in words}, "a choice here")


def or_word(word: str, least: int) -> ReadBy:
    """The field is a whole number, or None where `word` stands for "without end"."""

    def convert(text: str, scope: Scope) -> int | None:
        return None if scope.text(text).lower() == word else whole(text, scope, least)

    return scalar(convert, f"a whole number or `{word}`")


def _listed(node: Any) -> Any:
    return node if isinstance(node, list) else [node]


def _format(text: str, scope: Scope) -> int:
    number = whole(text, scope, least=1)
    if number > 1:
        raise ValueError(f"this tilesim reads format 1; format {number} needs a newer one")
    return number


Integer = Annotated[int, scalar(whole, "a whole number")]
Natural = Annotated[int, scalar(lambda text, scope: whole(text, scope, least=0), "a whole number")]
Count = Annotated[int, scalar(lambda text, scope: whole(text, scope, least=1), "a whole number")]
Bytes = Annotated[int, scalar(lambda text, scope: whole(text, scope, 0, "bytes"), "a size")]
Number = Annotated[Fraction, scalar(_measure, "a number")]
Real = Annotated[float, scalar(lambda text, scope: float(_measure(text, scope)), "a number")]
Seconds = Annotated[Fraction, scalar(lambda text, scope: _measure(text, scope, "time"), "a time")]
Clock = Annotated[Fraction, scalar(_clock, "a clock such as `500 MHz`")]
Rate = Annotated[Fraction, _rate("frequency", "125 MSa/s")]
Bandwidth = Annotated[Fraction, _rate("bandwidth", "25.6 GB/s")]
Flag = Annotated[bool, scalar(_flag, "true or false")]
Words = Annotated[str, scalar(lambda text, scope: scope.text(text), "text")]
Format = Annotated[Literal[1], scalar(_format, "a format number")]
OneOrMore = Annotated[tuple[T, ...], BeforeValidator(_listed)]
Raw = Annotated[Node, ReadBy(lambda node, _: node)]
