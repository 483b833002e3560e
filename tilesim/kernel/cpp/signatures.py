"""This module reads a file's functions and their parameters from clang's debug information."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, cast

from tilesim.kernel.cpp import clang
from tilesim.kernel.cpp.llvm.debug import Debug, Node
from tilesim.kernel.cpp.llvm.reader import NAME
from tilesim.kernel.cpp.sources import Unit
from tilesim.kernel.elements import REGISTER_TYPES
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Location, invalid, suggest

Kind = Literal["buffer", "window", "stream", "cascade", "pointer", "array", "scalar", "object"]

_PORT_KINDS: tuple[Kind, ...] = "buffer", "window", "stream", "cascade"  # as in ports.hpp
_CHOSEN = "tilesim_chosen"
_FUNCTION = re.compile(r"(::)?[A-Za-z_][\w:<>,\s.+*/()-]*")
_DEFINITION = re.compile(rf"^define [^@\n]*(@{NAME})\(.* !dbg (!\d+) {{$", re.MULTILINE)
_NUMBERS = {
    "signed": "int",
    "signed_char": "int",
    "unsigned": "uint",
    "unsigned_char": "uint",
    "float": "float",
}


class Parameter(NamedTuple):
    """An `array` is any other reference that isn't to a constant number. An `object` is a class, by value."""

    name: str
    kind: Kind
    element: str | None = None  # the name of its elements' type, if they are numbers
    direction: Literal["in", "out"] | None = None  # of a port; `in` also for what is const
    size: int | None = None  # elements, if its type says
    margin: int = 0
    by_reference: bool = False
    is_async: bool = False

    @property
    def dtype(self) -> DType | None:
        return REGISTER_TYPES.get(self.element or "")


class Signature(NamedTuple):
    name: str  # as C++ spells it
    symbol: str
    parameters: tuple[Parameter, ...]
    location: Location
    is_method: bool


def defined(unit: Unit) -> list[Signature]:
    """Returns the functions of the user's files that clang makes code for: no template that nothing uses."""
    return _decoded(unit.cached("functions", lambda: _encoded(_signatures(unit.compiled()))))


def find(unit: Unit, name: str) -> Signature:
    """Returns the function that has this name or symbol. It may be a template's instance, or a method."""
    if not _FUNCTION.fullmatch(name):
        raise invalid("unknown-name", f"`{name}` is not the name of a C++ function", unit.where)
    functions = [] if "<" in name else defined(unit)
    found = [each for each in functions if each.symbol == name] or [
        each for each in functions if each.name == name
    ]
    if len(found) == 1:
        return found[0]
    try:
        return _decoded(unit.cached(("function", name), lambda: _encoded(_chosen(unit, name))))[0]
    except clang.Failure as rejection:
        first = rejection.diagnostics[0]
        if first.location != unit.where:
            raise
        known = [each.name for each in functions if "<" not in each.name]
        reason = suggest(name, known) if "undeclared" in first.message else f": {first.message}"
        if "overloaded" in first.message:
            reason = "; it is overloaded, or is a template and needs its arguments, as in `fir<16>`"
        raise invalid(
            "unknown-name", f"{unit.file} has no one function `{name}`{reason}", unit.where
        ) from None


def _chosen(unit: Unit, name: str) -> Iterator[Signature]:
    text = unit.compiled(f"auto {_CHOSEN} = &{name};")
    pointer = re.search(rf"^@{_CHOSEN} = .*?@({NAME})", text, re.MULTILINE)
    found = [each for each in _signatures(text) if pointer and each.symbol == pointer[1].strip('"')]
    if not found:
        raise clang.Failure(Diagnostic("unknown-name", "it is not defined there", unit.where))
    yield found[0]._replace(name=name)


def _encoded(signatures: Iterator[Signature]) -> str:
    return json.dumps([each._replace(location=cast(Any, vars(each.location))) for each in signatures])


def _decoded(text: str) -> list[Signature]:
    return [
        Signature(name, symbol, tuple(Parameter(*each) for each in parameters), Location(**place), is_method)
        for name, symbol, parameters, place, is_method in json.loads(text)
    ]


def _signatures(text: str) -> Iterator[Signature]:
    debug = Debug(text)
    for symbol, reference in _DEFINITION.findall(text):
        function = debug[reference]
        if "name" in function and clang.is_users(file := debug.file(function)):
            variables = [debug[each] for each in debug.items(function.get("retainedNodes"))]
            arguments = sorted(
                (each for each in variables if "arg" in each), key=lambda each: int(each["arg"])
            )
            written = [each for each in arguments if "DIFlagObjectPointer" not in each.get("flags", "")]
            parameters = tuple(
                _parameter(debug, each.get("name", f"arg{place}"), each["type"])
                for place, each in enumerate(written)
            )
            location = Location(file, int(function.get("line", 1)))
            yield Signature(
                debug.qualified(function), symbol[1:].strip('"'), parameters, location, written != arguments
            )


def _parameter(debug: Debug, name: str, reference: str) -> Parameter:
    outer, _ = debug.bare(reference)
    by_reference = "reference" in outer.get("tag", "")
    if not (by_reference or outer.get("tag") == "DW_TAG_pointer_type"):
        element = _element(debug, outer)
        return Parameter(name, "scalar" if element else "object", element)
    target, qualifiers = debug.bare(outer.get("baseType"))
    if target.get("name", "").startswith("port<") and debug[target.get("scope")].get("name") == "tilesim":
        return _port(debug, name, target)._replace(by_reference=by_reference)
    size = None
    while target.get("tag") == "DW_TAG_array_type":
        for dimension in debug.items(target["elements"]):
            size = (size or 1) * int(debug[dimension].get("count", 0))
        target, more = debug.bare(target["baseType"])
        qualifiers |= more
    is_constant = "DW_TAG_const_type" in qualifiers
    if by_reference and is_constant and not size and target["class"] == "DIBasicType":
        return Parameter(name, "scalar", _element(debug, target))
    kind: Kind = "array" if by_reference else "pointer"
    return Parameter(
        name, kind, _element(debug, target), "in" if is_constant else None, size, 0, by_reference
    )


def _port(debug: Debug, name: str, port: Node) -> Parameter:
    arguments = [debug[each] for each in debug.items(port["templateParams"])]
    element = _element(debug, debug.bare(arguments.pop(2)["type"])[0])
    values = [each["value"].split()[-1] for each in arguments]
    number, is_input, size, margin, is_async = (int({"true": "1", "false": "0"}.get(v, v)) for v in values)
    kind = "cascade" if "acc" in (element or "") else _PORT_KINDS[number]
    return Parameter(
        name, kind, element, "in" if is_input else "out", size or None, margin, is_async=bool(is_async)
    )


def _element(debug: Debug, node: Node) -> str | None:
    name = node.get("name", "")
    if node.get("tag") == "DW_TAG_enumeration_type":
        return f"int{node['size']}"
    if node.get("class") == "DIBasicType":
        family = _NUMBERS.get(node.get("encoding", "").removeprefix("DW_ATE_"), "uint")
        return "bfloat16" if name == "__bf16" else f"{family}{node.get('size', 32)}"
    if name.startswith("complex<"):
        part = _element(debug, debug.bare(debug[debug.items(node["templateParams"])[0]]["type"])[0])
        return "cfloat" if part == "float32" else f"c{part}"
    return name if re.fullmatch(r"c?acc(\d+|float)|u?int4|bfp16ebs8", name) else None
