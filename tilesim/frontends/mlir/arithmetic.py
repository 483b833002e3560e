"""Decodes the `arith` and `math` dialects."""

from collections.abc import Callable, Sequence
from functools import partial

from tilesim.frontends.mlir.code import Constant, Operand
from tilesim.frontends.mlir.literals import BOOLEAN, Type, dense, name, number, read_type, unsupported
from tilesim.frontends.mlir.scope import Scope
from tilesim.frontends.mlir.syntax import Items, Operation, is_value, split

Decoder = Callable[[Scope, Operation], Sequence[object]]  # it returns what the results stand for

_SIGNED = {
    "addi": "+",
    "subi": "-",
    "muli": "*",
    "divsi": "/",
    "remsi": "%",
    "andi": "&",
    "ori": "|",
    "xori": "^",
    "shli": "<<",
    "shrsi": ">>",
    "minsi": "min",
    "maxsi": "max",
}
_UNSIGNED = {"divui": "/", "remui": "%", "shrui": ">>", "minui": "min", "maxui": "max"}
_FLOAT = {"addf": "+", "subf": "-", "mulf": "*", "divf": "/"}
_EXTREMES = {"minimumf": "<", "maximumf": ">", "minnumf": "<", "maxnumf": ">"}
_PREDICATES = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SIGNED_CASTS = "extsi", "trunci", "index_cast", "sitofp", "fptosi", "extf", "truncf"
_UNSIGNED_CASTS = "extui", "index_castui", "uitofp", "fptoui"
_UNARY = {
    "arith.negf": "negate",
    "math.absf": "absolute",
    "math.absi": "absolute",
    "math.rsqrt": "inverse_sqrt",
    "math.roundeven": "round_even",
    **{f"math.{f}": f for f in ("sqrt", "floor", "ceil", "round", "trunc", "tanh", "sin", "cos", "erf")},
    **{f"math.{f}": f for f in ("exp", "exp2", "log", "log2", "log10")},
}


def typed(op: Operation) -> tuple[Items, Items]:
    """Splits an operation's text at the colon before its types."""
    if ":" not in op.items:
        raise op.malformed()
    colon = op.items.index(":")
    return op.items[:colon], op.items[colon + 1 :]


def from_and_to(items: Items, op: Operation, word: str = "to") -> tuple[Type, Type]:
    if word not in items:
        raise op.malformed()
    return read_type(items[: items.index(word)], op), read_type(items[items.index(word) + 1 :], op)


def constant(op: Operation) -> Constant:
    match op.items:
        case ["true" | "false" as flag, *_]:
            return Constant(BOOLEAN, int(flag == "true"))
        case ["dense", values, ":", *of]:
            vector = read_type(of, op)
            return Constant(vector, dense(["dense", values], vector, op))
        case [text, ":", *of] if not (scalar := read_type(of, op)).container:
            return Constant(scalar, number(text, scalar, op))
    raise op.malformed()


def filled(scope: Scope, value: int, of: Type) -> Operand:
    scalar = Constant(of.element, value)
    return scope.compute("permute", of, (scalar,), (0,) * of.size) if of.container else scalar


def _operands(scope: Scope, op: Operation, count: int, floats: bool | None = None) -> list[Operand]:
    text, types = typed(op)
    of = read_type(types, op)
    values = [scope.value(item, of) for item in text if is_value(item)]
    if len(values) != count or floats not in (None, of.is_float):
        raise op.malformed()
    return values


def _binary(sign: str, unsigned: bool, floats: bool, scope: Scope, op: Operation) -> list[Operand]:
    a, b = _operands(scope, op, 2, floats)
    return [scope.binary(sign, a, b, unsigned)]


def _rounded_division(up: bool, unsigned: bool, scope: Scope, op: Operation) -> list[Operand]:
    a, b = _operands(scope, op, 2, floats=False)
    return [rounded_quotient(scope, a, b, up, unsigned)]


def rounded_quotient(scope: Scope, a: Operand, b: Operand, up: bool, unsigned: bool) -> Operand:
    """C's division rounds toward zero, so a remainder may call for one step more."""
    zero, quotient = filled(scope, 0, a.type), scope.binary("/", a, b, unsigned)
    short = scope.binary("!=", scope.binary("%", a, b, unsigned), zero)
    if not unsigned:
        short = scope.binary("&", short, scope.binary(">=" if up else "<", scope.binary("^", a, b), zero))
    stepped = scope.binary("+" if up else "-", quotient, filled(scope, 1, a.type))
    return scope.compute("select", a.type, (short, stepped, quotient))


def extreme(scope: Scope, kind: str, a: Operand, b: Operand) -> Operand:
    """`minimumf` and `maximumf` pass a NaN on; `minnumf` and `maxnumf` take the other operand."""
    tested = b if kind.endswith("numf") else a
    first = scope.binary("|", scope.binary(_EXTREMES[kind], a, b), scope.binary("unordered", tested, tested))
    return scope.compute("select", a.type, (first, a, b))


def _extreme(kind: str, scope: Scope, op: Operation) -> list[Operand]:
    return [extreme(scope, kind, *_operands(scope, op, 2, floats=True))]


def _compare_integers(scope: Scope, op: Operation) -> list[Operand]:
    a, b = _operands(scope, op, 2, floats=False)
    predicate = name(op.items[0], op)
    if predicate[-2:] not in _PREDICATES:
        raise op.malformed()
    return [scope.binary(_PREDICATES[predicate[-2:]], a, b, predicate.startswith("u"))]


def _compare_floats(scope: Scope, op: Operation) -> list[Operand]:
    """C's `!=` holds for a NaN, and its other comparisons fail. An `o` predicate fails, and a `u` holds."""
    a, b = _operands(scope, op, 2, floats=True)
    predicate = name(op.items[0], op)
    if predicate == "uno":
        return [scope.binary("unordered", a, b)]
    if predicate == "ord":
        return [scope.binary("&", scope.binary("==", a, a), scope.binary("==", b, b))]
    if predicate == "one":
        return [scope.binary("|", scope.binary("<", a, b), scope.binary(">", a, b))]
    if predicate[1:] not in _PREDICATES:
        raise unsupported(op, f"the predicate `{predicate}`")
    result = scope.binary(_PREDICATES[predicate[1:]], a, b)
    return [scope.binary("|", result, scope.binary("unordered", a, b)) if predicate[0] == "u" else result]


def _select(scope: Scope, op: Operation) -> list[Operand]:
    text, types = typed(op)
    operands = scope.passed(text)
    if len(operands) != 3 or not types or operands[0].type.bits != 1:
        raise op.malformed()
    of = read_type(split(types)[-1], op)
    scope.check_types(operands[1:], (of, of))
    if of.container != "memref":
        if operands[0].type.shape not in ((), of.shape):
            raise op.malformed()
        return [scope.compute("select", of, operands)]
    scope.check_types(operands[:1], (BOOLEAN,))
    with scope.body() as chosen:
        chosen.yields = operands[1:2]
    with scope.body() as other:
        other.yields = operands[2:]
    return [*scope.emit("if", (of,), operands[:1], bodies=(chosen, other))]


def _convert(unsigned: bool, scope: Scope, op: Operation) -> list[Operand]:
    text, types = typed(op)
    source, target = from_and_to(types, op)
    if not text or (source.container, source.shape) != (target.container, target.shape):
        raise op.malformed()
    return [scope.compute("convert", target, (scope.value(text[0], source),), unsigned)]


def bitcast(scope: Scope, op: Operation) -> list[Operand]:
    text, types = typed(op)
    source, target = from_and_to(types, op)
    if not text or source.nbytes != target.nbytes or source.container != target.container:
        raise op.malformed()
    return [scope.compute("bitcast", target, (scope.value(text[0], source),))]


def _unary(function: str, scope: Scope, op: Operation) -> list[Operand]:
    (operand,) = _operands(scope, op, 1, floats=op.name != "math.absi")
    return [scope.compute("unary", operand.type, (operand,), function)]


DECODERS: dict[str, Decoder] = {
    "arith.constant": lambda _, op: [constant(op)],
    **{f"arith.{key}": partial(_binary, sign, False, False) for key, sign in _SIGNED.items()},
    **{f"arith.{key}": partial(_binary, sign, True, False) for key, sign in _UNSIGNED.items()},
    **{f"arith.{key}": partial(_binary, sign, False, True) for key, sign in _FLOAT.items()},
    **{f"arith.{key}": partial(_extreme, key) for key in _EXTREMES},
    "arith.floordivsi": partial(_rounded_division, False, False),
    "arith.ceildivsi": partial(_rounded_division, True, False),
    "arith.ceildivui": partial(_rounded_division, True, True),
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.select": _select,
    **{f"arith.{key}": partial(_convert, False) for key in _SIGNED_CASTS},
    **{f"arith.{key}": partial(_convert, True) for key in _UNSIGNED_CASTS},
    "arith.bitcast": bitcast,
    "ub.poison": lambda scope, op: [filled(scope, 0, read_type(typed(op)[1], op))],
    **{key: partial(_unary, function) for key, function in _UNARY.items()},
}
