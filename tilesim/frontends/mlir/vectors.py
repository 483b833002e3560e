"""Decodes the `vector` dialect. A vector of several dimensions is its lanes in a row."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.mlir.arithmetic import Decoder, bitcast, extreme, from_and_to, typed
from tilesim.frontends.mlir.code import Constant, Memref, Operand, index
from tilesim.frontends.mlir.literals import Type, integers, name, read_type, unsupported
from tilesim.frontends.mlir.memrefs import address, subscripts
from tilesim.frontends.mlir.scope import Scope
from tilesim.frontends.mlir.syntax import Group, Item, Items, Operation, is_value, split, words

MAX_LANES = 1024

_REDUCTIONS = {
    "add": ("+", False),
    "mul": ("*", False),
    "and": ("&", False),
    "or": ("|", False),
    "xor": ("^", False),
    "minsi": ("min", False),
    "maxsi": ("max", False),
    "minui": ("min", True),
    "maxui": ("max", True),
}
_FLOAT_EXTREMES = "minimumf", "maximumf", "minnumf", "maxnumf"


def _shape(of: Type, op: Operation) -> tuple[int, ...]:
    if of.container not in (None, "vector") or not 0 < of.size <= MAX_LANES:
        raise unsupported(op, f"a vector that hasn't from 1 to {MAX_LANES:,} lanes")
    return tuple(size or 0 for size in of.shape)


def _lanes(of: Type, op: Operation, first: int = 0) -> NDArray[Any]:
    """Returns each lane's number, in the vector's shape."""
    shape = _shape(of, op)
    return np.arange(first, first + of.size).reshape(shape)


def _permute(scope: Scope, sources: Sequence[Operand], lanes: NDArray[Any]) -> Operand:
    element = sources[0].type.element
    if not lanes.size or any(source.type.element != element for source in sources):
        raise scope.op.malformed()
    of = element.shaped("vector", lanes.shape) if lanes.shape else element
    return scope.compute("permute", of, sources, tuple(lanes.reshape(-1).tolist()))


def _values(scope: Scope, op: Operation, count: int) -> list[Operand]:
    values = [scope.value(item) for item in typed(op)[0] if is_value(item)]
    if len(values) != count:
        raise op.malformed()
    return values


def _rows(scope: Scope, target: Item, items: Items, of: Type) -> tuple[Memref, list[Operand]]:
    """Returns the memref, and the offset in it of each of the vector's rows."""
    op, memref, start = scope.op, scope.memref(target), subscripts(scope, items)
    shape = _shape(of, op)
    if not 0 < len(shape) <= len(start) or of.element != memref.type.element:
        raise op.malformed()
    if memref.strides[-1:] != (1,):
        raise unsupported(op, "a vector whose lanes are not side by side in memory")
    offsets = []
    for row in product(*map(range, shape[:-1])):
        steps = (0,) * (len(start) - len(shape)) + (*row, 0)
        offsets.append(
            address(
                scope, memref, [scope.binary("+", s, index(n)) for s, n in zip(start, steps, strict=True)]
            )
        )
    return memref, offsets


def _load(scope: Scope, op: Operation) -> list[Operand]:
    text, types = typed(op)
    match text:
        case [source, Group("[", items)] | [source, Group("[", items), ",", _] if types:
            of = read_type(split(types)[-1], op)
            memref, offsets = _rows(scope, source, items, of)
            row = of.shaped("vector", of.shape[-1:])
            rows = [scope.emit("load", (row,), (memref.base, offset))[0] for offset in offsets]
            return [rows[0] if row == of else _permute(scope, rows, _lanes(of, op))]
    raise unsupported(op, "this form of a vector's load, such as one with a mask")


def _store(scope: Scope, op: Operation) -> list[Operand]:
    match typed(op)[0]:
        case [source, ",", target, Group("[", items)]:
            vector = scope.value(source)
            memref, offsets = _rows(scope, target, items, vector.type)
            for offset, lanes in zip(offsets, _lanes(vector.type, op).reshape(len(offsets), -1), strict=True):
                row = vector if len(vector.type.shape) == 1 else _permute(scope, [vector], lanes)
                scope.emit("store", (), (memref.base, offset, row))
            return []
    raise unsupported(op, "this form of a vector's store, such as one with a mask")


def _broadcast(scope: Scope, op: Operation) -> list[Operand]:
    (source,) = _values(scope, op, 1)
    shape = _shape(read_type(op.items[-2:], op), op)
    return [_permute(scope, [source], np.broadcast_to(_lanes(source.type, op), shape))]


def _position(scope: Scope, op: Operation) -> tuple[int, ...]:
    """Returns the subscripts in the operation's brackets, or the lane that an older form names there."""
    groups = [item.items for item in typed(op)[0] if isinstance(item, Group)]
    if len(groups) != 1:
        raise op.malformed()
    found = [
        scope.value(part[0]) if part and is_value(part[0]) else scope.index(part) for part in split(groups[0])
    ]
    known = [o.value for o in found if isinstance(o, Constant) and isinstance(o.value, int) and o.value >= 0]
    if len(known) != len(found):
        raise unsupported(op, "a lane that is chosen as the code runs")
    return tuple(known)


def _extract(scope: Scope, op: Operation) -> list[Operand]:
    (source,) = _values(scope, op, 1)
    return [_permute(scope, [source], np.asarray(_lanes(source.type, op)[_position(scope, op)]))]


def _insert(scope: Scope, op: Operation) -> list[Operand]:
    part, vector = _values(scope, op, 2)
    lanes = _lanes(vector.type, op)
    lanes[_position(scope, op)] = _lanes(part.type, op, vector.type.size)
    return [_permute(scope, [vector, part], lanes)]


def _slices(op: Operation, sizes: Sequence[int]) -> tuple[slice, ...]:
    offsets = integers(op.attributes.get("offsets", ()), op)
    sizes = [1] * (len(offsets) - len(sizes)) + list(sizes)
    return tuple(slice(start, start + size) for start, size in zip(offsets, sizes, strict=True))


def _extract_slice(scope: Scope, op: Operation) -> list[Operand]:
    (source,) = _values(scope, op, 1)
    sizes = integers(op.attributes.get("sizes", ()), op)
    return [_permute(scope, [source], _lanes(source.type, op)[_slices(op, sizes)])]


def _insert_slice(scope: Scope, op: Operation) -> list[Operand]:
    part, vector = _values(scope, op, 2)
    lanes = _lanes(vector.type, op)
    lanes[_slices(op, _shape(part.type, op))] = _lanes(part.type, op, vector.type.size)
    return [_permute(scope, [vector, part], lanes)]


def _shuffle(scope: Scope, op: Operation) -> list[Operand]:
    a, b = _values(scope, op, 2)
    lanes = np.concatenate([_lanes(a.type, op), _lanes(b.type, op, a.type.size)])
    return [_permute(scope, [a, b], lanes[list(_position(scope, op))])]


def _transpose(scope: Scope, op: Operation) -> list[Operand]:
    (source,) = _values(scope, op, 1)
    return [_permute(scope, [source], _lanes(source.type, op).transpose(_position(scope, op)))]


def _shape_cast(scope: Scope, op: Operation) -> list[Operand]:
    (source,) = _values(scope, op, 1)
    shape = _shape(from_and_to(typed(op)[1], op)[1], op)
    return [_permute(scope, [source], _lanes(source.type, op).reshape(shape))]


def _fma(scope: Scope, op: Operation) -> list[Operand]:
    a, b, c = _values(scope, op, 3)
    scope.check_types((b, c), (a.type, a.type))
    return [scope.binary("+", scope.binary("*", a, b), c)]


def _reduction(scope: Scope, op: Operation) -> list[Operand]:
    """Integers are folded in halves. Floats are taken in order, as their sum depends on it."""
    text = typed(op)[0]
    kind = name(list(words(text[:1])), op)
    vector, *results = [scope.value(item) for item in text if is_value(item)]
    if kind not in (("add", "mul", *_FLOAT_EXTREMES) if vector.type.is_float else _REDUCTIONS):
        raise op.malformed()
    scope.check_types(results, (vector.type.element,) * len(results))

    def combined(a: Operand, b: Operand) -> Operand:
        if kind in _FLOAT_EXTREMES:
            return extreme(scope, kind, a, b)
        return scope.binary(_REDUCTIONS[kind][0], a, b, _REDUCTIONS[kind][1])

    while not vector.type.is_float and vector.type.size % 2 == 0:
        vector = combined(
            *(_permute(scope, [vector], half) for half in _lanes(vector.type, op).reshape(2, -1))
        )
    total, *rest = results + [
        _permute(scope, [vector], np.asarray(lane)) for lane in _lanes(vector.type, op).flat
    ]
    for lane in rest:
        total = combined(total, lane)
    return [total]


def _checked(decoder: Decoder) -> Decoder:
    """NumPy checks the shapes and the subscripts."""

    def decode(scope: Scope, op: Operation) -> Sequence[object]:
        try:
            return decoder(scope, op)
        except (ValueError, IndexError, OverflowError):
            raise op.error(f"the shapes or the subscripts of `{op.name}` don't agree") from None

    return decode


_DECODERS: dict[str, Decoder] = {
    "load": _load,
    "transfer_read": _load,
    "store": _store,
    "transfer_write": _store,
    "broadcast": _broadcast,
    "splat": _broadcast,
    "extract": _extract,
    "extractelement": _extract,
    "insert": _insert,
    "insertelement": _insert,
    "extract_strided_slice": _extract_slice,
    "insert_strided_slice": _insert_slice,
    "shuffle": _shuffle,
    "transpose": _transpose,
    "shape_cast": _shape_cast,
    "bitcast": bitcast,
    "fma": _fma,
    "reduction": _reduction,
}
DECODERS = {f"vector.{key}": _checked(decoder) for key, decoder in _DECODERS.items()}
