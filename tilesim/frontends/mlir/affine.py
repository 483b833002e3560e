"""Decodes the maps and subscripts of the `affine` dialect, as arithmetic on indices."""

from collections.abc import Mapping
from functools import partial

from tilesim.frontends.mlir import memrefs
from tilesim.frontends.mlir.arithmetic import Decoder, rounded_quotient
from tilesim.frontends.mlir.code import Operand, index
from tilesim.frontends.mlir.scope import Scope
from tilesim.frontends.mlir.syntax import Group, Items, Operation, split, words

Variables = Mapping[str, Operand]  # a map's dimensions and symbols

_FACTORS = "*", "floordiv", "ceildiv", "mod"


def _sum(scope: Scope, items: Items, variables: Variables) -> Operand:
    """Reads a sum of products, from left to right."""
    total, sign, start = None, "+", 0
    for n, item in enumerate((*items, "+")):
        if item in ("+", "-") and n > start and items[n - 1] not in _FACTORS:
            term = _product(scope, items[start:n], variables)
            total, sign, start = scope.binary(sign, total, term) if total else term, str(item), n + 1
    if not total or start <= len(items):
        raise scope.op.malformed()
    return total


def _product(scope: Scope, items: Items, variables: Variables) -> Operand:
    if items[0] == "-":
        items = ["-1", "*", *items[1:]]
    if len(items) % 2 == 0:
        raise scope.op.malformed()
    result, *factors = (_factor(scope, [item], variables) for item in items[::2])
    for operator, factor in zip(items[1::2], factors, strict=True):
        if operator not in _FACTORS:
            raise scope.op.malformed()
        if operator == "*":
            result = scope.binary("*", result, factor)
            continue
        quotient = rounded_quotient(scope, result, factor, up=operator == "ceildiv", unsigned=False)
        result = (
            scope.binary("-", result, scope.binary("*", quotient, factor)) if operator == "mod" else quotient
        )
    return result


def _factor(scope: Scope, items: Items, variables: Variables) -> Operand:
    match items:
        case [Group("(", inner)]:
            return _sum(scope, inner, variables)
        case [str(name)] if name in variables:
            return variables[name]
        case [str(name)] if name.removeprefix("-") in variables:
            return scope.binary("*", variables[name[1:]], index(-1))
    return scope.index(items)


def _names(items: Items) -> list[str]:
    return [word for word in words(items) if word != ","]


def _apply(scope: Scope, op: Operation) -> list[Operand]:
    """`affine.apply` has one expression. `affine.min` and `affine.max` take the extreme of several."""
    match op.items:
        case ["affine_map", Group("<", [*declared, "->", Group("(", results)]), *given] if results:
            if len(_names(declared)) != len(_names(given)):
                raise op.malformed()
        case _:
            raise op.malformed()
    variables = {key: scope.index([item]) for key, item in zip(_names(declared), _names(given), strict=True)}
    result, *others = (_sum(scope, part, variables) for part in split(results))
    if others and op.name == "affine.apply":
        raise op.malformed()
    for other in others:
        result = scope.binary(op.name.removeprefix("affine."), result, other)
    return [result]


def _subscripts(scope: Scope, items: Items) -> list[Operand]:
    return [_sum(scope, [item for item in part if item != "symbol"], {}) for part in split(items)]


DECODERS: dict[str, Decoder] = {
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _apply),
    "affine.load": partial(memrefs.load, _subscripts),
    "affine.store": partial(memrefs.store, _subscripts),
}
