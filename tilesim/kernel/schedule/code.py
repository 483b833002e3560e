"""Before it is scheduled, machine code is instructions on register parts, in blocks, loops and branches.

It is read for timing only, so an instruction says what it depends on and not what it computes.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal, NamedTuple

from tilesim.kernel.ir import Affine, Branch, Break, Counter, File, Loop
from tilesim.machine.core import Core, Timing
from tilesim.spec.diagnostics import Diagnostic, Location, Refused

STACK = "(stack)"
ONCE = Affine(1)  # how often code runs is a sum of multiples of the call's counts


@dataclass(eq=False, slots=True)
class Part:
    """A Part is a scalar register, or as much of a wide one as one load fills. Each is written once."""

    file: File


Parts = tuple[Part, ...]


class Base(NamedTuple):
    """A Base is the part of an address that the data decides. Equal bases are one number within a pass."""

    value: object
    varies: bool  # whether it may change from one pass of a hardware loop to the next


class Touch(NamedTuple):
    """An instruction may reach these bytes. `address` is counted from the `base`, if there is one."""

    operand: str
    address: Affine
    nbytes: int
    writes: bool
    base: Base | None = None
    may_alias: bool = False

    @property
    def memory(self) -> str | None:
        """Touches can meet only if this is the same for both."""
        return None if self.may_alias else self.operand

    def is_beside(self, other: "Touch") -> bool:
        """Says whether their addresses are counted from the same byte."""
        return (self.operand, self.base) == (other.operand, other.base)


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
    nbytes: int = 0  # that it moves through the port
    macs: int = 0

    @property
    def is_jump(self) -> bool:
        return self.kind == "jump" or self.timing.routine

    @property
    def is_feeder(self) -> bool:
        """Says whether it fills more registers than it frees, and so is best issued late."""
        wide = sum(part.file != "scalar" for part in self.reads)
        return bool(self.writes) and len(self.writes) >= wide and not self.macs

    def latency_to(self, reader: "Instruction", part: Part) -> int:
        """Returns the cycles from this instruction's issue until `reader` can issue, if it reads this result."""
        timing = self.timing
        if timing.chained and reader.timing.slots == timing.slots and part.file != "scalar":
            return timing.chained
        return max(0, timing.latency - reader.timing.late) if part.file == "accumulator" else timing.latency


class Phi(NamedTuple):
    """`part` is `after` if control came through the body of a loop or a branch, and else `before`."""

    part: Part
    before: Part
    after: Part


@dataclass(eq=False)
class Block:
    """A Block is straight-line code or, if it has `counters`, the body of a hardware loop."""

    location: Location
    instructions: list[Instruction] = field(default_factory=list)
    counters: tuple[Counter, ...] = ()
    phis: list[Phi] = field(default_factory=list)
    pipeline: bool = True
    compiled: bool = False  # whether `pipeline` is only a pragma, which doesn't rule pipelining out
    live_out: frozenset[Part] = frozenset()
    runs: Affine = ONCE  # how often a call comes to it
    passes: Affine | None = None  # in all of those runs, if its count is known only at run time
    source: Loop | Break | None = None  # the loop whose body it is, or the break that it ends with
    in_order: bool = False  # whether its gets must wait for its earlier puts
    in_span: bool = False  # whether it lies between event 0 and event 1

    @property
    def trips(self) -> int:
        """Returns the passes that each run is sure to make."""
        return 1 if self.passes else prod(counter.trips for counter in self.counters)

    @property
    def known_passes(self) -> int:
        """Returns the passes that a compiler can count on, with the loop's hint."""
        return max(self.trips, self.source.hint.least if isinstance(self.source, Loop) else 0)


@dataclass(eq=False)
class Compound:
    """A Compound is the body of a loop that closes with a jump, or code that a jump may skip.

    A `guard` skips a loop that would make no pass.
    """

    kind: Literal["loop", "branch", "otherwise", "guard"]
    source: Loop | Branch
    body: list["Node"]
    phis: list[Phi]
    runs: Affine  # how often a call comes to its body
    entries: Affine  # and to the compound itself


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
