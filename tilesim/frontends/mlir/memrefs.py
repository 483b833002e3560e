"""Decodes the `memref` dialect. A view becomes arithmetic on an offset."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from tilesim.frontends.mlir.arithmetic import Decoder, from_and_to, typed
from tilesim.frontends.mlir.code import Constant, Memref, Operand, Value, index
from tilesim.frontends.mlir.literals import INDEX, Type, dense, name, read_type, unsupported
from tilesim.frontends.mlir.model import Buffer
from tilesim.frontends.mlir.scope import Scope, find, row_major
from tilesim.frontends.mlir.syntax import Group, Items, Operation, split

Subscripts = Callable[[Scope, Items], list[Operand]]  # it reads what stands in an access's brackets


def address(scope: Scope, memref: Memref, subscripts: Sequence[Operand]) -> Operand:
    """Returns the bytes from the start of the base to an element."""
    if len(subscripts) != len(memref.strides):
        raise scope.op.error(
            f"the memref has {len(memref.strides)} dimensions, for {len(subscripts)} subscripts"
        )
    offset = memref.offset
    for subscript, stride in zip(subscripts, memref.strides, strict=True):
        offset = scope.binary(
            "+", offset, scope.binary("*", subscript, index(stride * memref.type.dtype.bytes))
        )
    return offset


def subscripts(scope: Scope, items: Items) -> list[Operand]:
    return [scope.index(part) for part in split(items)]


def _known(scope: Scope, items: Items) -> list[int]:
    found = [
        o.value for o in subscripts(scope, items) if isinstance(o, Constant) and isinstance(o.value, int)
    ]
    if len(found) != len(split(items)):
        raise unsupported(scope.op, "a view whose sizes or strides are computed as the code runs")
    return found


def load(read: Subscripts, scope: Scope, op: Operation) -> Sequence[Value]:
    match typed(op)[0]:
        case [source, Group("[", items)]:
            memref = scope.memref(source)
            offset = address(scope, memref, read(scope, items))
            return scope.emit("load", (memref.type.element,), (memref.base, offset))
    raise op.malformed()


def store(read: Subscripts, scope: Scope, op: Operation) -> Sequence[Value]:
    match typed(op)[0]:
        case [value, ",", target, Group("[", items)]:
            memref = scope.memref(target)
            offset = address(scope, memref, read(scope, items))
            return scope.emit("store", (), (memref.base, offset, scope.value(value, memref.type.element)))
    raise op.malformed()


def _copy(scope: Scope, op: Operation) -> Sequence[Value]:
    def loops(source: Memref, target: Memref, counters: tuple[Value, ...]) -> None:
        if len(counters) == len(source.strides):
            (value,) = scope.emit(
                "load", (source.type.element,), (source.base, address(scope, source, counters))
            )
            scope.emit("store", (), (target.base, address(scope, target, counters), value))
            return
        with scope.body((Value(INDEX),)) as body:
            loops(source, target, counters + body.arguments)
        scope.emit("for", (), (index(source.type.shape[len(counters)] or 0),), bodies=(body,))

    match typed(op)[0]:
        case [source, ",", target] if scope.memref(source).type == scope.memref(target).type:
            loops(scope.memref(source), scope.memref(target), ())
            return ()
    raise op.malformed()


def _result(op: Operation) -> Type:
    """Returns the type that ends the operation."""
    if (of := read_type(op.items[-2:], op)).container != "memref":
        raise op.malformed()
    return of


def _subview(scope: Scope, op: Operation) -> list[Memref]:
    match typed(op)[0]:
        case [source, Group("[", offsets), Group("[", sizes), Group("[", steps)]:
            memref, rank = scope.memref(source), len(_result(op).shape)
            offset = address(scope, memref, subscripts(scope, offsets))
            columns = _known(scope, sizes), _known(scope, steps), memref.strides
            if any(len(column) != len(memref.strides) for column in columns):
                raise op.malformed()
            kept = [(size, step * stride) for size, step, stride in zip(*columns, strict=True)]
            for n, wanted in enumerate((*_result(op).shape, -1)):
                while len(kept) > rank and kept[n][0] == 1 != wanted:
                    del kept[n]
            of = memref.type.shaped("memref", tuple(size for size, _ in kept))
            return [Memref(of, memref.base, offset, tuple(stride for _, stride in kept))]
    raise op.malformed()


def _reinterpret_cast(scope: Scope, op: Operation) -> list[Memref]:
    """The new offset counts from the base, whatever the source's was."""
    match op.items:
        case [source, "to", *rest] if len(lists := [i.items for i in rest[:11] if isinstance(i, Group)]) == 3:
            memref, (offset, sizes, strides) = scope.memref(source), lists
            start = scope.binary("*", scope.index(offset), index(memref.type.dtype.bytes))
            if len(split(sizes)) == len(split(strides)):
                of = memref.type.shaped("memref", tuple(_known(scope, sizes)))
                return [Memref(of, memref.base, start, tuple(_known(scope, strides)))]
    raise op.malformed()


def is_contiguous(memref: Memref) -> bool:
    dimensions = zip(memref.type.shape, memref.strides, row_major(memref.type.shape), strict=True)
    return all(size == 1 or stride == packed for size, stride, packed in dimensions)


def _source(scope: Scope, op: Operation) -> Memref:
    if not op.items:
        raise op.malformed()
    return scope.memref(op.items[0])


def _reshape(scope: Scope, op: Operation) -> list[Memref]:
    memref, of = _source(scope, op), _result(op)
    if not is_contiguous(memref) or None in of.shape:
        raise unsupported(op, "a new shape for a view with gaps, or with sizes left open")
    return [replace(memref, type=of, strides=row_major(of.shape))]


def _view(scope: Scope, op: Operation) -> list[Memref]:
    match typed(op)[0]:
        case [_, Group("[", shift), Group("[", [])]:
            (memref,) = _reshape(scope, op)
            return [replace(memref, offset=scope.binary("+", memref.offset, scope.index(shift)))]
    raise unsupported(op, "a view whose sizes are computed as the code runs")


def _cast(scope: Scope, op: Operation) -> list[Memref]:
    """A cast only forgets or asserts what is known here already."""
    from_and_to(typed(op)[1], op)
    return [_source(scope, op)]


def _dim(scope: Scope, op: Operation) -> list[Operand]:
    shape, text = _source(scope, op).type.shape, typed(op)[0]
    match _known(scope, text[2:]):
        case [n] if 0 <= n < len(shape) and (size := shape[n]):
            return [index(size)]
    raise op.malformed()


def _allocate(scope: Scope, op: Operation) -> list[Buffer]:
    if not (of := _result(op)).size:
        raise unsupported(op, "an allocation whose size is computed as the code runs")
    return [scope.own(op, "".join(op.results), of, None)]


def _get_global(scope: Scope, op: Operation) -> list[Buffer]:
    symbol = name(op.items[:1], op)
    declaration = find(scope.device.symbols, symbol, Operation, op)
    of, items = _result(op), declaration.items
    initial = items[items.index("=") + 1 :] if "=" in items else ["uninitialized"]
    data = None if initial == ["uninitialized"] else dense(initial, of, declaration)
    return [scope.own(declaration, symbol, of, data)]


DECODERS: dict[str, Decoder] = {
    "memref.load": partial(load, subscripts),
    "memref.store": partial(store, subscripts),
    "memref.copy": _copy,
    "memref.subview": _subview,
    "memref.reinterpret_cast": _reinterpret_cast,
    "memref.collapse_shape": _reshape,
    "memref.expand_shape": _reshape,
    "memref.view": _view,
    "memref.cast": _cast,
    "memref.memory_space_cast": _cast,
    "memref.assume_alignment": lambda scope, op: [_source(scope, op)][: len(op.results)],
    "memref.dim": _dim,
    "memref.alloca": _allocate,
    "memref.alloc": _allocate,
    "memref.dealloc": lambda *_: (),
    "memref.get_global": _get_global,
}
