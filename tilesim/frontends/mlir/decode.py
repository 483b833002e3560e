"""Decodes the code of a core or a runtime sequence: its loops, branches, calls and the dialect's own operations."""

from collections.abc import Sequence
from typing import NamedTuple

from tilesim.frontends.mlir import affine, arithmetic, memrefs, vectors
from tilesim.frontends.mlir.arithmetic import Decoder
from tilesim.frontends.mlir.code import Body, Constant, FifoUse, LockAction, Memref, Operand, Value, index
from tilesim.frontends.mlir.jumps import Jumps
from tilesim.frontends.mlir.literals import (
    BOOLEAN,
    INDEX,
    WORD,
    Type,
    integer,
    name,
    read_type,
    read_types,
    unsupported,
)
from tilesim.frontends.mlir.model import Fifo, Function, Lock
from tilesim.frontends.mlir.scope import Scope, find
from tilesim.frontends.mlir.syntax import Block, Group, Item, Items, Operation, Region, is_value, split, words

LOCK_ACTIONS = "Acquire", "AcquireGreaterEqual", "Release"
TERMINATORS = (
    "scf.yield",
    "affine.yield",
    "scf.condition",
    "func.return",
    "return",
    "aie.end",
    "cf.br",
    "cf.cond_br",
)


class Subview(NamedTuple):
    """A subview is the objects of one acquire, in the spelling before 2026-08."""

    objects: tuple[Value, ...]


def decode(scope: Scope, op: Operation) -> Body:
    """Decodes the one region of a core or a sequence."""
    with scope.body() as body:
        Jumps(scope, _region(op, 0), _statements).decode()
    return body


def parameters(items: Items, op: Operation) -> list[tuple[str, Type]]:
    """Reads `%a: i32, %b: i32`. A declaration's parameters have no names."""
    parts = [(str(part[0]), part[2:]) if part and is_value(part[0]) else ("", part) for part in split(items)]
    return [(key, read_type(of, op)) for key, of in parts]


def _region(op: Operation, number: int) -> Region:
    if len(op.regions) <= number:
        raise op.malformed()
    return op.regions[number]


def _statements(scope: Scope, block: Block) -> Operation | None:
    """Decodes a block, and returns its terminator."""
    for op in block.operations:
        scope.op = op
        if op.name in TERMINATORS:
            return op
        scope.spend()
        decoders = IN_SEQUENCES if scope.place is None else IN_CORES
        if op.name not in decoders and (scope.place or not op.name.startswith("aie")):
            raise unsupported(op, f"`{op.name}` in {'a core' if scope.place else 'a runtime sequence'}")
        results = decoders.get(op.name, _command)(scope, op)
        scope.op = op
        if op.results:
            scope.bind(op.results, results)
    return None


def _block(scope: Scope, region: Region, types: Sequence[Type] | None) -> tuple[Operand, ...]:
    """Decodes a region of one block, and returns what it yields."""
    if len(region) != 1:
        raise scope.op.malformed()
    end = _statements(scope, region[0])
    match end.items if end else []:
        case [Group("(", condition), *rest]:
            yields = scope.passed(condition) + scope.passed(rest)
        case items:
            yields = scope.passed(items)
    if types is not None:
        scope.check_types(yields, types)
    return yields


def _assignments(scope: Scope, items: Items) -> tuple[list[Item], tuple[Operand, ...]]:
    """Reads `%a = %first, %b = %second`."""
    parts = split(items)
    if any(len(part) != 3 for part in parts):
        raise scope.op.malformed()
    return [part[0] for part in parts], tuple(scope.passed(part[2:])[0] for part in parts)


def _for(scope: Scope, op: Operation) -> Sequence[Value]:
    bounds: list[Item]
    match op.items:
        case [counter, "=", lower, "to", upper, "step", step, *rest]:
            bounds = [lower, upper, step]
        case [counter, "=", lower, "to", upper, *rest] if op.name == "affine.for":
            bounds = [lower, upper, "1"]
        case _:
            raise unsupported(op, f"this form of `{op.name}`")
    match rest:
        case ["iter_args", Group("(", items), *_]:
            names, initial = _assignments(scope, items)
        case _:
            names, initial = [], ()
    given = [scope.value(item) if is_value(item) else scope.index([item]) for item in bounds]
    if any(bound.type.container or bound.type.is_float for bound in given):
        raise op.malformed()
    first, stop, stride = (_converted(scope, bound, INDEX) for bound in given)
    types = [value.type for value in initial]
    passes = _passes(scope, first, stop, stride)
    with scope.body((Value(INDEX), *map(Value, types))) as body:
        position = scope.binary("+", scope.binary("*", body.arguments[0], stride), first)
        scope.bind([counter, *names], [_converted(scope, position, given[0].type), *body.arguments[1:]])
        body.yields = _block(scope, _region(op, 0), types)
    return scope.emit("for", types, (passes, *initial), bodies=(body,))


def _converted(scope: Scope, value: Operand, to: Type) -> Operand:
    return value if value.type == to else scope.compute("convert", to, (value,), False)


def _passes(scope: Scope, first: Operand, stop: Operand, step: Operand) -> Operand:
    match first, stop, step:
        case _, _, Constant(value=int(stride)) if stride < 1:
            raise scope.op.error("a loop's step must be at least 1")
        case Constant(value=int(low)), Constant(value=int(high)), Constant(value=int(stride)):
            return index(min(2**63 - 1, max(0, -((low - high) // stride))))
    span = scope.binary("+", scope.binary("-", stop, first), scope.binary("-", step, index(1)))
    return scope.binary("/", span, step)


def _while(scope: Scope, op: Operation) -> Sequence[Value]:
    match op.items:
        case [Group("(", items), *_]:
            names, initial = _assignments(scope, items)
        case _:
            names, initial = [], ()
    types = [value.type for value in initial]
    with scope.body(tuple(map(Value, types))) as before:
        scope.bind(names, before.arguments)
        before.yields = _block(scope, _region(op, 0), None)
        scope.check_types(before.yields[:1], (BOOLEAN,))
    with scope.body() as after:
        scope.bind([key for key, _ in parameters(_region(op, 1)[0].arguments, op)], before.yields[1:])
        after.yields = _block(scope, op.regions[1], types)
    return scope.emit("while", [value.type for value in before.yields[1:]], initial, bodies=(before, after))


def _result_types(op: Operation) -> list[Type]:
    """Reads the types after `->`, which end where a region's keyword starts."""
    items = op.items[op.items.index("->") + 1 :] if "->" in op.items else []
    stop = next((n for n, item in enumerate(items) if item in ("else", "case", "default")), len(items))
    return read_types(items[:stop], op)


def _if(scope: Scope, op: Operation) -> Sequence[Value]:
    if not op.items:
        raise op.malformed()
    condition, types = scope.value(op.items[0], BOOLEAN), _result_types(op)
    bodies = []
    for region in _region(op, 0), *(op.regions[1:2] or [[Block(None, (), [])]]):
        with scope.body() as body:
            body.yields = _block(scope, region, types)
        bodies.append(body)
    return scope.emit("if", types, (condition,), bodies=tuple(bodies))


def _switch(scope: Scope, op: Operation) -> Sequence[Operand]:
    cases = [integer(op.items[n + 1 : n + 2], op) for n, item in enumerate(op.items) if item == "case"]
    if not op.items or len(op.regions) != len(cases) + 1:
        raise op.malformed()
    chosen, types = scope.value(op.items[0], INDEX), _result_types(op)

    def from_case(n: int) -> tuple[Operand, ...]:
        if n == len(cases):
            return _block(scope, op.regions[n], types)
        condition = scope.binary("==", chosen, index(cases[n]))
        with scope.body() as taken:
            taken.yields = _block(scope, op.regions[n], types)
        with scope.body() as other:
            other.yields = from_case(n + 1)
        return scope.emit("if", types, (condition,), bodies=(taken, other))

    with scope.nested():
        return from_case(0)


def _region_in_line(scope: Scope, op: Operation) -> Sequence[Operand]:
    with scope.nested():
        return Jumps(scope, _region(op, 0), _statements).decode()


def _call(scope: Scope, op: Operation) -> Sequence[object]:
    match op.items:
        case [symbol, Group("(", items), *_]:
            function = find(scope.device.symbols, name(symbol, op), Function, op)
            arguments = [scope.named(item) for item in items if item != ","]
        case _:
            raise op.malformed()
    if len(arguments) != len(function.parameters):
        raise op.error(f"`{function.name}` takes {len(function.parameters)} arguments, not {len(arguments)}")
    if function.op.regions:
        with scope.nested():
            scope.bind([key for key, _ in function.parameters], arguments)
            return Jumps(scope, function.op.regions[0], _statements).decode()
    operands: list[Operand] = []
    for argument, (_, of) in zip(arguments, function.parameters, strict=True):
        if isinstance(argument, Memref) and of.container == "memref":
            operands += argument.base, argument.offset
        elif isinstance(argument, Value | Constant) and argument.type == of and not of.container:
            operands.append(argument)
        else:
            raise op.error(f"the arguments don't match the scalars and memrefs that `{function.name}` takes")
    if function.results or scope.place is None:
        raise unsupported(op, "an external function that returns a value, or that the host calls")
    return scope.emit("call", (), operands, function)


def fifo_use(op: Operation) -> FifoUse:
    match op.items:
        case [symbol, Group("(", [port, ",", count]), *_] if name(port, op) in ("Produce", "Consume"):
            if (objects := integer(count, op)) >= 0:
                return FifoUse(name(symbol, op), name(port, op) == "Produce", objects)
    raise op.malformed()


def _acquire(scope: Scope, op: Operation) -> Sequence[object]:
    use, types = fifo_use(op), split(arithmetic.typed(op)[1])
    fifo = find(scope.device.symbols, use.fifo, Fifo, op)
    if use.objects > (most := scope.device.machine.locks.max_value):
        raise op.error(f"this acquires {use.objects:,} objects, and a lock counts to {most}")
    objects = scope.emit(
        "acquire", [(fifo.producer if use.produces else fifo.consumers[0]).type] * use.objects, (), use
    )
    return [Subview(objects)] if types and types[0][:1] != ["memref"] else objects


def _release(scope: Scope, op: Operation) -> Sequence[Value]:
    find(scope.device.symbols, fifo_use(op).fifo, Fifo, op)
    return scope.emit("release", (), (), fifo_use(op))


def _access(scope: Scope, op: Operation) -> Sequence[Value]:
    match op.items:
        case [subview, Group("[", position), *_]:
            objects, n = find(scope.names, subview, Subview, op).objects, integer(position, op)
            if not 0 <= n < len(objects):
                raise op.error(f"this takes object {n} of an acquire of {len(objects)}")
            return objects[n : n + 1]
    raise op.malformed()


def lock_use(op: Operation) -> tuple[Item, str, Item]:
    """Returns the lock, the action and the value."""
    if "NonBlocking" in words(op.items):
        raise unsupported(op, "a lock operation that doesn't block")
    match op.items:
        case [Group("(", [lock, ",", action, *rest])] if name(action, op) in LOCK_ACTIONS:
            return lock, name(action, op), rest[1] if len(rest) > 1 else "1"
    raise op.malformed()


def _use_lock(scope: Scope, op: Operation) -> Sequence[Value]:
    lock, action, value = lock_use(op)
    count = scope.value(value, WORD) if is_value(value) else index(integer(value, op))
    return scope.emit("lock", (), (count,), LockAction(find(scope.names, lock, Lock, op), action))


def _port(scope: Scope, op: Operation, items: Items, way: str) -> str:
    """Returns the name that kernels give the port."""
    if op.name.endswith("cascade"):
        return f"cascade_{way}"
    if not items or not isinstance(channel := scope.value(items[0]), Constant) or channel.value != 0:
        raise unsupported(op, "a core's stream other than stream 0")
    return f"stream_{way}"


def _get(scope: Scope, op: Operation) -> Sequence[Value]:
    match op.items:
        case [Group("(", items), ":", *of] if read_type(of, op).container != "memref":
            return scope.emit("get", (read_type(of, op),), (), _port(scope, op, items, "in"))
    raise op.malformed()


def _put(scope: Scope, op: Operation) -> Sequence[Value]:
    match op.items:
        case [Group("(", items)] if items and split(items)[-1]:
            return scope.emit("put", (), (scope.value(split(items)[-1][0]),), _port(scope, op, items, "out"))
    raise op.malformed()


def _event(scope: Scope, op: Operation) -> Sequence[Value]:
    match op.items:
        case [Group("(", ["0" | "1" as number])]:
            return scope.emit("event", (), (), int(number))
    raise op.malformed()


def _command(scope: Scope, op: Operation) -> Sequence[Value]:
    """The host's commands are read when the sequence runs, as only then are their operands numbers."""
    used = (word for inner in op.walk() for word in words(inner.items) if word in scope.names)
    return scope.emit("command", (INDEX,) * len(op.results), (), {word: scope.named(word) for word in used})


IN_SEQUENCES: dict[str, Decoder] = {
    **affine.DECODERS,
    **arithmetic.DECODERS,
    **memrefs.DECODERS,
    "scf.for": _for,
    "affine.for": _for,
    "scf.while": _while,
    "scf.if": _if,
    "scf.index_switch": _switch,
    "scf.execute_region": _region_in_line,
    "func.call": _call,
    "call": _call,
}
IN_CORES: dict[str, Decoder] = {
    **IN_SEQUENCES,
    **vectors.DECODERS,
    "aie.buffer": lambda scope, op: [scope.device.declared[op]],
    "aie.lock": lambda scope, op: [scope.device.declared[op]],
    "aie.objectfifo.acquire": _acquire,
    "aie.objectfifo.release": _release,
    "aie.objectfifo.subview.access": _access,
    "aie.use_lock": _use_lock,
    "aie.get_cascade": _get,
    "aie.get_stream": _get,
    "aie.put_cascade": _put,
    "aie.put_stream": _put,
    "aie.event": _event,
}
