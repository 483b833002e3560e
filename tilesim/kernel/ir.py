"""A traced kernel: a nest of loops and branches over operations on registers.

`tilesim.kernel.vector` reads each operation's `opcode` and `detail` for its value; `tilesim.kernel.schedule` reads its
`instructions` for its time. A register is written once, unless it is the target of `copy`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import gcd
from typing import Any, Literal, NamedTuple

from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location

Role = Literal[
    "in", "out", "constant", "scratch", "state", "stream_in", "stream_out", "cascade_in", "cascade_out"
]
File = Literal["scalar", "vector", "accumulator"]

REGION_ALIGNMENT = 32  # every memory operand starts, and is padded to end, on a multiple of this
INSTRUCTION = "instruction"  # the opcode that marks a Torq instruction, and computes nothing
JUNK = -1  # in a permutation, a lane that holds nothing


@dataclass(frozen=True)
class Operand:
    """A port or a private region of memory. `size` and `nbytes` are per call."""

    name: str
    role: Role
    dtype: DType
    size: int
    nbytes: int
    initial: bytes | None = None
    calls: int = 1

    @property
    def in_memory(self) -> bool:
        return self.role in ("in", "out", "constant", "scratch", "state")

    @property
    def padded_bytes(self) -> int:
        return -(-self.nbytes // REGION_ALIGNMENT) * REGION_ALIGNMENT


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
    """A loop's variable, which runs from 0 to `trips` - 1."""

    number: int
    trips: int


class Affine(NamedTuple):
    """`constant` plus a multiple of each of some loop counters."""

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

    @property
    def extremes(self) -> tuple[int, int]:
        reaches = [step * (counter.trips - 1) for counter, step in self.terms]
        return (
            self.constant + sum(reach for reach in reaches if reach < 0),
            self.constant + sum(reach for reach in reaches if reach > 0),
        )

    @property
    def stride(self) -> int:
        """The greatest number that divides every change of the value; 0 for a constant."""
        return gcd(*(step for _, step in self.terms))

    def is_multiple_of(self, number: int) -> bool:
        return gcd(self.stride, self.constant) % number == 0


class Access(NamedTuple):
    """The bytes that an operation moves. With no `address`, its last input holds the element's index."""

    operand: str
    nbytes: int
    address: Affine | None = None
    alignment: int = 1  # what the address is known to be, or must be checked to be, a multiple of


class Term(NamedTuple):
    """One product for each lane of a result. A complex element counts as two lanes here."""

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


@dataclass(frozen=True)
class Loop:
    counter: Counter
    body: tuple["Statement", ...]
    pipeline: bool
    location: Location


@dataclass(frozen=True)
class Branch:
    """Runs `body` if `condition` is not zero. `number` is its place among a call's branch counts."""

    number: int
    condition: Register
    taken: float  # how often, when there is no data to tell
    body: tuple["Statement", ...]
    location: Location


Statement = Op | Loop | Branch


@dataclass(frozen=True, eq=False)
class Program:
    name: str
    operands: tuple[Operand, ...]
    notes: tuple[str, ...]
    body: tuple[Statement, ...]
    location: Location  # of a user's function, or of the workload line that uses a library kernel
    from_library: bool
    peak_macs: int
    useful_macs: int | None  # per call, if the kernel multiplies padding too

    def blame(self, location: Location) -> Location:
        """Where to report a fault at `location`: a user cannot mend the library's lines."""
        return self.location if self.from_library else location


def walk(body: Sequence[Statement]) -> Iterator[Statement]:
    """Every statement, at any depth, in program order."""
    for statement in body:
        yield statement
        if not isinstance(statement, Op):
            yield from walk(statement.body)


def reads(statement: Statement) -> tuple[Register, ...]:
    if isinstance(statement, Op):
        return statement.inputs
    return (statement.condition,) if isinstance(statement, Branch) else ()


def last_start(declared: Operand, nbytes: int) -> int:
    """The highest index for an access of `nbytes`: it starts in the operand, and may end in its padding."""
    return min(declared.size - 1, (declared.padded_bytes - nbytes) // declared.dtype.bytes)
