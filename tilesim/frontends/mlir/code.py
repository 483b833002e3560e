"""The code of a core or a runtime sequence is decoded to these few kinds of statement.

Views are gone by now: a memory access has a base and an offset in bytes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

from tilesim.frontends.mlir.literals import INDEX, Type
from tilesim.frontends.mlir.model import Buffer, Lock
from tilesim.frontends.mlir.syntax import Operation
from tilesim.spec.frozen import frozen

Kind = Literal[
    "binary",  # the detail is an `Operator`
    "unary",  # the detail names the function
    "convert",  # the detail says whether the integers are unsigned
    "bitcast",
    "select",  # condition, if true, if false
    "permute",  # the detail gives each lane's place among the lanes of all the operands
    "load",  # base, offset
    "store",  # base, offset, value
    "event",  # the detail is its number
    "get",  # the detail is the port
    "put",
    "for",  # passes, then the initial values; the body takes the pass's number, then the carried values
    "while",  # the first body yields the condition and the results, and the second the carried values
    "if",
    "call",  # the detail is the function; a memory is a base and an offset
    "acquire",  # the detail is a `FifoUse`, and the results are the objects
    "release",
    "lock",  # the value; the detail is a `LockAction`
    "command",  # of the host; the detail maps the names in the operation to their operands
]

FOR_EVER = 2**32 - 2  # passes; IRON writes an endless loop as one to 2**63 - 1 or to 2**32 - 1


@frozen(eq=False)
class Value:
    """A value is known only when the code runs."""

    type: Type


@frozen
class Constant:
    type: Type
    value: int | float | bytes


Operand = Value | Constant | Buffer


def index(value: int) -> Constant:
    return Constant(INDEX, value)


@frozen
class Memref:
    """A memref is a view of its base. `offset` counts bytes, and `strides` count elements."""

    type: Type
    base: Operand
    offset: Operand
    strides: tuple[int, ...]


class Operator(NamedTuple):
    sign: str  # as in C, or "min" or "max"
    unsigned: bool = False


class FifoUse(NamedTuple):
    fifo: str
    produces: bool
    objects: int


@dataclass(eq=False)
class Body:
    arguments: tuple[Value, ...] = ()
    statements: list["Statement"] = field(default_factory=list)
    yields: tuple[Operand, ...] = ()


@dataclass(eq=False)
class Statement:
    kind: Kind
    op: Operation
    results: tuple[Value, ...]
    operands: tuple[Operand, ...]
    detail: Any = None
    bodies: tuple[Body, ...] = ()

    def walk(self) -> Iterator["Statement"]:
        yield self
        for body in self.bodies:
            yield from walk(body.statements)

    @cached_property
    def reads(self) -> tuple[Operand, ...]:
        """It reads these operands, in its bodies too. Some may be the bodies' own values."""
        inner = (operand for body in self.bodies for operand in reads(body.statements, body.yields))
        return tuple(dict.fromkeys((*self.operands, *inner)))

    @property
    def endless(self) -> bool:
        passes = self.operands[0] if self.kind == "for" else None
        return isinstance(passes, Constant) and isinstance(passes.value, int) and passes.value >= FOR_EVER


class LockAction(NamedTuple):
    lock: Lock
    action: str


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield from statement.walk()


def reads(statements: Iterable[Statement], yields: Iterable[Operand] = ()) -> Iterator[Operand]:
    for statement in statements:
        yield from statement.reads
    yield from yields
