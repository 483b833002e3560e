"""Machine code before it is scheduled: instructions on register parts, in blocks, loops and branches.

It is read for timing only, so an instruction says what it depends on and not what it computes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from tilesim.kernel.ir import Affine, Branch, Counter, File
from tilesim.machine.core import Core, Timing
from tilesim.spec.diagnostics import Diagnostic, Location, Refused

STACK = "(stack)"


@dataclass(eq=False, slots=True)
class Part:
    """A scalar register, or as much of a wide one as one load fills. Each is written once."""

    file: File


Parts = tuple[Part, ...]


class Touch(NamedTuple):
    """The bytes that an instruction may reach: anywhere in the operand, if there is no `address`."""

    operand: str
    address: Affine | None
    nbytes: int
    writes: bool


@dataclass(eq=False, slots=True)
class Instruction:
    kind: str
    timing: Timing
    purpose: str  # the operation that it serves
    location: Location
    reads: Parts = ()
    writes: Parts = ()
    touch: Touch | None = None
    port: str | None = None
    macs: int = 0

    def latency_to(self, reader: "Instruction") -> int:
        timing = self.timing
        return timing.chained if timing.chained and reader.timing.slots == timing.slots else timing.latency


class Phi(NamedTuple):
    """`part` is `after` if control came through the body of a loop or a branch, and else `before`."""

    part: Part
    before: Part
    after: Part


@dataclass(eq=False)
class Block:
    """Straight-line code or, if it has `counters`, the body of a hardware loop."""

    location: Location
    instructions: list[Instruction] = field(default_factory=list)
    counters: tuple[Counter, ...] = ()
    phis: list[Phi] = field(default_factory=list)
    pipeline: bool = True
    live_out: frozenset[Part] = frozenset()

    @property
    def trips(self) -> int:
        return prod(counter.trips for counter in self.counters)


@dataclass(eq=False)
class Compound:
    """A loop over `counter` that closes with a jump or, if it has a `branch`, code that a jump may skip."""

    location: Location
    body: list["Node"]
    phis: list[Phi]
    counter: Counter | None = None
    branch: Branch | None = None


Node = Block | Compound


def timing_of(core: Core, kind: str, location: Location) -> Timing:
    if kind not in core.instructions:
        message = f"this needs a `{kind}` instruction, which the core's table doesn't have"
        raise Refused(Diagnostic("kernel-unsupported", message, location))
    return core.instructions[kind]


def nodes(code: Sequence[Node]) -> Iterator[Node]:
    for node in code:
        yield node
        if isinstance(node, Compound):
            yield from nodes(node.body)


def blocks(code: Sequence[Node]) -> Iterator[Block]:
    return (node for node in nodes(code) if isinstance(node, Block))


def instructions(code: Sequence[Node]) -> Iterator[Instruction]:
    return (instruction for block in blocks(code) for instruction in block.instructions)
