"""Holds the names in scope while code is decoded, and collects its statements."""

from collections import ChainMap
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from tilesim.frontends.mlir import integers
from tilesim.frontends.mlir.code import (
    Body,
    Constant,
    Kind,
    Memref,
    Operand,
    Operator,
    Statement,
    Value,
    index,
)
from tilesim.frontends.mlir.literals import BOOLEAN, INDEX, Type, integer, unsupported
from tilesim.frontends.mlir.model import Buffer, Device, Place
from tilesim.frontends.mlir.syntax import MAX_DEPTH, Item, Items, Operation, is_value, split, written
from tilesim.spec.diagnostics import suggest

T = TypeVar("T")

MAX_STATEMENTS = 500_000
_IDENTITIES = {"+": 0, "-": 0, "*": 1, "/": 1}


def find(names: Mapping[str, object], key: Item, kind: type[T], op: Operation) -> T:
    """Looks up a name, and checks what it stands for."""
    if not isinstance(key, str):
        raise op.malformed()
    if key not in names:
        raise op.error(f"`{key}` is not defined{suggest(key, list(names)[:1000])}", "unknown-name")
    if not isinstance(found := names[key], kind):
        raise op.error(f"`{op.name}` can't take `{key}` here")
    return found


def whole(base: Operand) -> Memref:
    return Memref(base.type, base, index(0), row_major(base.type.shape))


def row_major(shape: Sequence[int | None]) -> tuple[int, ...]:
    strides = [1]
    for size in reversed(shape):
        strides.append(strides[-1] * (size or 0))
    return tuple(strides[-2::-1])


class Scope:
    def __init__(self, device: Device, op: Operation, place: Place | None) -> None:
        self.device, self.op = device, op  # `op` is the one being decoded
        self.place = place  # of the core; None is the host
        self.owned: dict[Operation, Buffer] = {}  # the code's globals and allocations
        self.names: ChainMap[str, object] = ChainMap({}, device.values)
        self._bodies = [Body()]
        self._count = 0

    @contextmanager
    def body(self, arguments: tuple[Value, ...] = ()) -> Iterator[Body]:
        """What the block decodes goes into a new body."""
        op = self.op
        self._bodies.append(Body(arguments))
        with self.nested():
            yield self._bodies[-1]
        self._bodies.pop()
        self.op = op

    @contextmanager
    def nested(self) -> Iterator[None]:
        """The names that the block defines end with it."""
        names = self.names
        if len(names.maps) > MAX_DEPTH:
            raise self.op.error(f"calls, loops and branches nest over {MAX_DEPTH} deep", "limit")
        self.names = names.new_child()
        yield
        self.names = names

    def own(self, op: Operation, name: str, of: Type, initial: bytes | None) -> Buffer:
        """Returns a buffer that only this code uses."""
        return self.owned.setdefault(op, Buffer(name, name, self.place, of, op.location, initial=initial))

    def spend(self) -> None:
        self._count += 1
        if self._count > MAX_STATEMENTS:
            raise self.op.error(
                f"with its calls inlined, the code is over {MAX_STATEMENTS:,} operations", "limit"
            )

    def emit(
        self,
        kind: Kind,
        types: Sequence[Type],
        operands: Sequence[Operand],
        detail: Any = None,
        bodies: tuple[Body, ...] = (),
    ) -> tuple[Value, ...]:
        self.spend()
        statement = Statement(kind, self.op, tuple(map(Value, types)), tuple(operands), detail, bodies)
        self._bodies[-1].statements.append(statement)
        return statement.results

    def compute(self, kind: Kind, of: Type, operands: Sequence[Operand], detail: Any = None) -> Operand:
        """Emits a statement with one result and no effect, unless its result is known already."""
        statement = Statement(kind, self.op, (Value(of),), tuple(operands), detail)
        known = [o.value for o in operands if isinstance(o, Constant) and isinstance(o.value, int)]
        if len(known) == len(operands) and integers.is_arithmetic(statement):
            return Constant(of, integers.evaluate(statement, known, integers.fold))
        return self.emit(kind, (of,), operands, detail)[0]

    def binary(self, sign: str, a: Operand, b: Operand, unsigned: bool = False) -> Operand:
        of = a.type
        if integers.is_integer(of) and b == Constant(of, _IDENTITIES.get(sign, b"")):
            return a
        if integers.is_integer(of) and sign == "+" and a == Constant(of, 0):
            return b
        if sign in integers.COMPARISONS or sign == "unordered":
            of = BOOLEAN.shaped(of.container, of.shape) if of.container else BOOLEAN
        return self.compute("binary", of, (a, b), Operator(sign, unsigned))

    def bind(self, names: Sequence[Item], values: Sequence[object]) -> None:
        if len(names) != len(values) or not all(map(is_value, names)):
            raise self.op.error(
                f"`{self.op.name}` has {len(values)} values here, for {len(names)} names", "syntax"
            )
        for key, value in zip(names, values, strict=True):
            self.names[str(key)] = value

    def named(self, item: Item) -> object:
        """Returns what a name stands for. Any memory comes as a `Memref`."""
        found = find(self.names, item, object, self.op)
        if isinstance(found, Value | Buffer) and found.type.container == "memref":
            return whole(found)
        return found

    def value(self, item: Item, of: Type | None = None) -> Operand:
        """Returns a scalar or a vector."""
        found = self.named(item)
        if not isinstance(found, Value | Constant) or found.type != (of or found.type):
            raise self.op.error(f"`{written([item])}` is not of the type that `{self.op.name}` takes here")
        return found

    def index(self, items: Items) -> Operand:
        """Returns a subscript, which is a value or a literal."""
        if len(items) == 1 and is_value(items[0]):
            return self.value(items[0], INDEX)
        return index(integer(items, self.op))

    def memref(self, item: Item) -> Memref:
        if not isinstance(found := self.named(item), Memref):
            raise self.op.error(f"`{written([item])}` is not a memref")
        return found

    def passed(self, items: Items) -> tuple[Operand, ...]:
        """Returns the operands that a list like `%a, %b : i32, i32` hands to a block or yields from one."""
        names = items[: items.index(":")] if ":" in items else items
        return tuple(self._passed(part) for part in split(names))

    def _passed(self, items: Items) -> Operand:
        if len(items) != 1:
            raise self.op.malformed()
        found = self.named(items[0])
        if not isinstance(found, Memref):
            return self.value(items[0])
        if found != whole(found.base):
            raise unsupported(self.op, "a view that passes into or out of a loop or a branch")
        return found.base

    def check_types(self, operands: Sequence[Operand], types: Sequence[Type]) -> None:
        if [operand.type for operand in operands] != list(types):
            raise self.op.error(f"the values of `{self.op.name}` don't match the types that it should have")
