"""The kernel IR is a nest of loops and branches over operations on registers.

`vector` reads each operation's `opcode` and `detail` for its value; `schedule` reads its `instructions` for its
time. A register is written once, unless it is the target of `copy`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import gcd
from typing import Any, Literal, NamedTuple, get_args

from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen

MemoryRole = Literal["in", "out", "inout", "constant", "scratch", "state", "scalar"]
Role = Literal[MemoryRole, "stream_in", "stream_out", "cascade_in", "cascade_out"]
File = Literal["scalar", "vector", "accumulator"]

REGION_ALIGNMENT = 32  # every memory operand starts, and is padded to end, on a multiple of this
INSTRUCTION = "instruction"  # the opcode that marks a Torq instruction, and computes nothing
SPLIT = "split"  # in the detail of a view: each of its shuffles makes one piece of a factor
SCALAR_BYTES = 8  # the region of a scalar operand: a little-endian int64, or a float's bits
UNBOUNDED = 2**31  # the trips of a counter that has no limit before the run
WHOLE_RUN = 2**31 - 1  # as an operand's `calls`: its one block lasts for all of them
JUNK = -1  # in a permutation, a lane that holds nothing


@frozen
class Operand:
    """An operand is a port or a private region of memory. `size` and `nbytes` are per call."""

    name: str
    role: Role
    dtype: DType
    size: int
    nbytes: int
    initial: bytes | None = None
    calls: int = 1
    may_alias: bool = False  # whether a compiler must allow for its being another such operand's memory
    padded: bool = True  # whether a vector may end in its padding
    wide_lanes: bool = False  # whether a cascade port holds each 64 bits in 128, to have room for any sum
    internal: bool = False  # whether it lies in one of a Torq slice's own memories

    @property
    def in_memory(self) -> bool:
        return self.role in get_args(MemoryRole)

    @property
    def is_kept(self) -> bool:
        return self.calls == WHOLE_RUN

    @property
    def padded_bytes(self) -> int:
        if self.role == "scalar":
            return SCALAR_BYTES
        return -(-self.nbytes // REGION_ALIGNMENT) * REGION_ALIGNMENT

    @property
    def reach(self) -> int:
        """Says how many bytes a kernel may touch."""
        return self.padded_bytes if self.padded else self.nbytes

    def last_start(self, nbytes: int) -> int:
        """Returns the highest byte at which an access of `nbytes` may start."""
        return min(self.nbytes - 1, self.reach - nbytes)


@dataclass(frozen=True, eq=False, slots=True)
class Register:
    number: int
    dtype: DType
    lanes: int
    file: File

    @property
    def bits(self) -> int:
        return self.dtype.bits * self.lanes


class Counter(NamedTuple):
    """A loop's counter runs from 0 to `trips` - 1. A loop may stop sooner, if its passes vary."""

    number: int
    trips: int = UNBOUNDED


class Affine(NamedTuple):
    """This is `constant` plus a multiple of each of some loop counters."""

    constant: int
    terms: tuple[tuple[Counter, int], ...] = ()

    def plus(self, other: "Affine") -> "Affine":
        steps = dict(self.terms)
        for counter, step in other.terms:
            steps[counter] = steps.get(counter, 0) + step
        return Affine(self.constant + other.constant, tuple(sorted(t for t in steps.items() if t[1])))

    def times(self, factor: int) -> "Affine":
        terms = tuple((counter, step * factor) for counter, step in self.terms if factor)
        return Affine(self.constant * factor, terms)

    def at(self, values: Sequence[float]) -> float:
        """Returns the sum, where `values` holds each counter's value by its number."""
        return self.constant + sum(step * values[counter.number] for counter, step in self.terms)

    @property
    def extremes(self) -> tuple[int, int]:
        reaches = [step * (counter.trips - 1) for counter, step in self.terms]
        return (
            self.constant + sum(reach for reach in reaches if reach < 0),
            self.constant + sum(reach for reach in reaches if reach > 0),
        )

    @property
    def stride(self) -> int:
        """Returns the greatest number that divides every change of the value; 0 for a constant."""
        return gcd(*(step for _, step in self.terms))

    def is_multiple_of(self, number: int) -> bool:
        return gcd(self.stride, self.constant) % number == 0


class Access(NamedTuple):
    """An operation moves these bytes. They start at `address`, plus `scale` times its last input.

    What cannot be shown to be in bounds and aligned is checked when it runs.
    """

    operand: str
    nbytes: int
    address: Affine = Affine(0)
    alignment: int = 1  # what the start must be a multiple of
    scale: int = 0  # with 0, the operation has no index among its inputs

    @property
    def fixed(self) -> Affine | None:
        """Returns the start, unless it depends on the data."""
        return None if self.scale else self.address


class Shifting(NamedTuple):
    """This is the detail of `widen` and `narrow`. Each field that is None is a further input, in this order."""

    shift: int | None = 0
    rounding: str | None = "floor"
    saturation: str | None = "none"


class Term(NamedTuple):
    """A term is one product for each lane of a result. A complex element counts as two lanes here."""

    a: int  # which input
    a_lanes: tuple[int, ...]
    b: int
    b_lanes: tuple[int, ...]
    signs: tuple[int, ...]  # repeated along the lanes


class Op(NamedTuple):
    opcode: str
    result: Register | None
    inputs: tuple[Register, ...]
    detail: Any  # plain data, whose form the opcode decides
    instructions: tuple[str, ...]  # kinds in the core's table, each feeding the next
    location: Location
    access: Access | None = None
    macs: int = 0


class Hint(NamedTuple):
    """A kernel promises this of the number of a loop's passes. The promise is checked."""

    least: int = 0
    most: int = UNBOUNDED
    multiple: int = 1
    stated: bool = False  # whether the source gives a least count, though that may be only 1

    def allows(self, passes: int) -> bool:
        return self.least <= passes <= self.most and passes % self.multiple == 0

    def broken_by(self, passes: int) -> str:
        """Returns the message for a loop that makes so many passes."""
        if passes < self.least:
            promise = f"at least {self.least:,}"
        else:
            promise = f"at most {self.most:,}" if passes > self.most else f"a multiple of {self.multiple:,}"
        made = f"{passes:,} pass{'es' * (passes != 1)}"
        return f"this loop makes {made}, but its hint promises {promise}, and a compiler relies on that"


@frozen(eq=False)
class Loop:
    """A loop makes `count` passes, or else its counter's `trips`, unless a `Break` ends it sooner."""

    counter: Counter
    body: tuple["Statement", ...]
    pipeline: bool
    location: Location
    count: Register | None = None
    hint: Hint = Hint()
    expected: float = 1  # the passes of a loop that varies, when there is no data to tell
    cursors: int = 0  # its pointers that the source carries to it, so that none need be worked out
    interval: int = 0  # the initiation interval that the source asks its compiler to try

    @cached_property
    def varies(self) -> bool:
        """Says whether the data decides how many passes it makes."""
        return self.count is not None or self.counter.trips == UNBOUNDED or breaks(self.body)


@frozen(eq=False)
class Branch:
    """A branch runs `body` if `condition` is not zero, and `otherwise` if it is."""

    condition: Register
    taken: float  # how often, when there is no data to tell
    body: tuple["Statement", ...]
    location: Location
    otherwise: tuple["Statement", ...] = ()


@frozen(eq=False)
class Break:
    """A break leaves the innermost loop if `condition` is not zero."""

    condition: Register
    location: Location


Statement = Op | Loop | Branch | Break


@frozen
class Axis:
    """A call does `count` like steps along an axis. It does one more if `argument` grows by `step`."""

    argument: str
    value: int | tuple[int, ...]
    step: int | tuple[int, ...]
    count: int
    ports: tuple[tuple[str, tuple[int, int]], ...] = ()

    def at(self, count: int) -> int | list[int]:
        """Returns the argument with which a call does so many steps."""
        if isinstance(self.value, tuple) and isinstance(self.step, tuple):
            return [
                value + (count - self.count) * step for value, step in zip(self.value, self.step, strict=True)
            ]
        assert isinstance(self.value, int) and isinstance(self.step, int)
        return self.value + (count - self.count) * self.step

    def layout(self, port: Operand) -> tuple[int, int]:
        """Returns the rows of a port's block, and the elements that each row gains with a step."""
        return dict(self.ports).get(port.name, (1, port.size // self.count))


@frozen(eq=False)
class Program:
    name: str
    operands: tuple[Operand, ...]
    notes: tuple[str, ...]
    body: tuple[Statement, ...]
    location: Location  # of a user's function, or of the workload line that uses a library kernel
    from_library: bool
    peak_macs: int
    useful_macs: int | None  # per call, if the kernel multiplies padding too
    axes: tuple[Axis, ...] = ()
    compiled: bool = False  # whether it comes from source that AMD's compilers build
    as_built: "Program | None" = None  # for timing: as compiled with no sight of its arguments

    def blame(self, location: Location) -> Location:
        """Says where to report a fault at `location`: a user cannot mend the library's lines."""
        return self.location if self.from_library else location

    @cached_property
    def counts(self) -> dict[Loop | Branch | Break, range]:
        """Returns each statement's places among the counts that a call returns, from which its cycles follow.

        A branch or a break counts how often it was taken. A loop that varies counts how often it made any
        pass at all, and then its passes.
        """
        places: dict[Loop | Branch | Break, range] = {}
        start = 0
        for statement in walk(self.body):
            if isinstance(statement, Branch | Break) or (isinstance(statement, Loop) and statement.varies):
                places[statement] = range(start, start + 1 + isinstance(statement, Loop))
                start = places[statement].stop
        return places


def inside(statement: Statement) -> tuple[Statement, ...]:
    """Returns the statements that lie directly within one."""
    if isinstance(statement, Branch):
        return statement.body + statement.otherwise
    return statement.body if isinstance(statement, Loop) else ()


def walk(body: Sequence[Statement]) -> Iterator[Statement]:
    """Yields every statement, at any depth, in program order."""
    for statement in body:
        yield statement
        if not isinstance(statement, Op):
            yield from walk(inside(statement))


def operations(body: Sequence[Statement]) -> Iterator[Op]:
    return (statement for statement in walk(body) if isinstance(statement, Op))


def breaks(body: Sequence[Statement]) -> bool:
    """Says whether these statements may leave the loop that holds them."""
    return any(
        isinstance(each, Break) or (isinstance(each, Branch) and breaks(inside(each))) for each in body
    )


def reads(statement: Statement) -> tuple[Register, ...]:
    if isinstance(statement, Op):
        return statement.inputs
    if isinstance(statement, Loop):
        return (statement.count,) if statement.count else ()
    return (statement.condition,)
