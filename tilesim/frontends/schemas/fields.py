"""Turns the models' annotations into JSON Schema.

Pydantic's own generator describes values once they are read. An editor sees them as written, where a number may be
an expression, a choice may be `"{PARAM}"`, a list of one needs no brackets, and `null` leaves a key out.
"""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

from tilesim.machine.dtypes import ALIASES, DTYPES, DType
from tilesim.spec.schema import OneOrMore, Schema

Json = dict[str, Any]

_ONE_OR_MORE = get_args(OneOrMore)[1]
_SCALAR = {"type": ["number", "string", "null"]}


def either(*forms: Json) -> Json:
    return forms[0] if len(forms) == 1 else {"anyOf": list(forms)}


def list_of(item: Json) -> Json:
    return {"type": ["array", "null"], "items": item}


def one_or_more(item: Json) -> Json:
    return either(item, list_of(item))


def named(value: Json) -> Json:
    return {"type": ["object", "null"], "additionalProperties": value}


def mapping(properties: Mapping[str, Json], required: Iterable[str] = ()) -> Json:
    table = {"type": ["object", "null"], "properties": dict(properties), "additionalProperties": False}
    return table | ({"required": keys} if (keys := list(required)) else {})


def choice(words: Iterable[object]) -> Json:
    """Case doesn't matter to tilesim, so only a word in lower case is held to the list."""
    return either({"enum": [*words, None]}, {"type": "string", "pattern": "[{A-Z]"})


class Fields:
    """`forms` holds the schemas of the types that have a syntax of their own."""

    def __init__(self, partial: bool = False) -> None:
        self.definitions: Json = {}
        self.forms: dict[object, Json] = {}
        self._partial = partial  # whether required keys may be left to another file

    def define(self, name: str, schema: Json) -> Json:
        assert self.definitions.setdefault(name, schema) == schema, name
        return {"$ref": f"#/definitions/{name}"}

    def model(self, model: type[Schema], **written: Json) -> Json:
        """`written` adds keys, and describes those that the model leaves for other code to read."""
        hints, keys = get_type_hints(model, include_extras=True), model.keys()
        fields = {info.alias or name: (hints[name], info) for name, info in model.model_fields.items()}
        properties = {key: written.get(key) or self.of(fields[key][0]) for key in keys}
        required = [key for key in keys if fields[key][1].is_required() and not self._partial]
        return mapping(properties | written, required)

    def of(self, hint: Any) -> Json:
        origin, members = get_origin(hint), get_args(hint)
        if origin is Annotated:
            listed = any(member is _ONE_OR_MORE for member in members)
            return one_or_more(self.of(get_args(members[0])[0])) if listed else self.of(members[0])
        if origin in (Union, UnionType):
            return either(*(self.of(member) for member in members if member is not NoneType))
        if origin is Literal:
            return choice(members)
        if origin is dict:
            return named(self.of(members[1]))
        if origin is tuple:
            count = {} if ... in members else {"minItems": len(members), "maxItems": len(members)}
            return list_of(self.of(members[0])) | count
        return self._plain(hint)

    def _plain(self, hint: Any) -> Json:
        if hint in self.forms:
            return self.forms[hint]
        if hint in (int, float, Fraction, str):
            return self.define("scalar", _SCALAR)
        if hint is bool:
            return self.define("flag", {"type": ["boolean", "number", "string", "null"]})
        if hint is DType:
            return self.define("dtype", choice(DTYPES | ALIASES))
        if isinstance(hint, type) and issubclass(hint, Schema):
            return self.define(hint.__name__.strip("_"), self.model(hint))
        raise TypeError(f"no JSON Schema is known for {hint}")
