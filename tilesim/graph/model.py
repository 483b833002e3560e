"""The workload as a graph: what is connected to what, and how often each part runs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, TypeVar

from tilesim.design.patterns import Pattern
from tilesim.formats.arrays import Series, Source
from tilesim.kernel.ir import Operand, Program
from tilesim.kernel.schedule import Schedule
from tilesim.machine.dtypes import DType
from tilesim.machine.model import Tile, Via
from tilesim.spec.diagnostics import Location


@dataclass(frozen=True)
class Stated:
    """A count that the workload gives, to be checked against the rates."""

    count: int
    location: Location


@dataclass(frozen=True)
class Step:
    location: Location


@dataclass(frozen=True)
class Take(Step):
    """Acquire blocks of a sketch's port, or credits of a lock."""

    name: str
    count: int
    every: int = 1  # it acts on the first of so many times


@dataclass(frozen=True)
class Give(Step):
    name: str
    count: int
    every: int = 1  # it acts on the last of so many times


@dataclass(frozen=True)
class Work(Step):
    cycles: int
    reads: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Repeat(Step):
    count: int | None  # None is for ever
    steps: tuple[Step, ...]


def leaves(steps: tuple[Step, ...], times: int | None = 1) -> Iterator[tuple[Step, int | None]]:
    """Each step that isn't a loop, with how often it runs; None is for ever."""
    for step in steps:
        if not isinstance(step, Repeat):
            yield step, times
        elif step.count != 0:
            yield from leaves(step.steps, None if times is None or step.count is None else times * step.count)


@dataclass(frozen=True, eq=False, kw_only=True)
class Node:
    name: str
    location: Location
    at: Tile | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Port(Node):
    via: Via
    bits: int = 0  # of a PLIO
    clock: Fraction = Fraction(0)
    rate: Fraction | None = None  # elements a second
    pad: int = 0  # elements at the end of `size` that the host adds as zeros, or drops


@dataclass(frozen=True, eq=False, kw_only=True)
class Input(Port):
    dtype: DType
    size: int
    source: Source
    series: Series


@dataclass(frozen=True, eq=False, kw_only=True)
class Output(Port):
    dtype: DType | None  # what is left out follows from the links
    size: Stated | None
    shape: tuple[int, ...] | None
    file: Path | None
    expect: Source | None
    tolerance: float
    print: str | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Buffer(Node):
    dtype: DType
    size: int
    depth: int
    passes: Stated | None


def has_several(node: Node) -> bool:
    """Whether each link at the node has a DMA channel of its own, and with it a pattern."""
    return isinstance(node, Buffer) or (isinstance(node, Port) and node.via == "dram")


@dataclass(frozen=True, eq=False)
class Code:
    """A kernel function traced with its arguments. Copies of a kernel share one."""

    use: str | tuple[Path, str]
    arguments: Mapping[str, object]
    program: Program
    schedule: Schedule


@dataclass(frozen=True)
class Rotation:
    """The hand-written memories that a kernel's operand steps through."""

    location: Location
    memories: tuple[str, ...]
    hold: int | None = 1
    overlap: int = 0
    restart: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Kernel(Node):
    operands: Mapping[str, Operand]
    code: Code | None  # a sketch has none
    cycles: int | None
    steps: tuple[Step, ...]
    firings: Stated | None
    rotations: Mapping[str, Rotation] | None  # set if a hand-written core calls it

    @cached_property
    def stepped(self) -> Mapping[str, int]:
        """Blocks a firing takes of each port that the steps acquire themselves."""
        blocks: dict[str, int] = {}
        for step, times in leaves(self.steps):
            if isinstance(step, Take):
                blocks[step.name] = blocks.get(step.name, 0) + step.count * (times or 0)
        return blocks


@dataclass(frozen=True, eq=False)
class End:
    """One end of a link."""

    node: Node
    location: Location
    operand: Operand | None = None  # at a kernel
    pattern: Pattern | None = None  # of one block or pass; None where the end takes whatever comes
    shaped: bool = False  # whether the workload gave the pattern
    depth: int = 1
    hold: int | None = 1  # firings or passes that share a block; None is the whole run
    overlap: int = 0
    restart: bool = False

    @property
    def name(self) -> str:
        return f"{self.node.name}.{self.operand.name}" if self.operand else self.node.name

    @property
    def role(self) -> str | None:
        return self.operand.role if self.operand else None


@dataclass(frozen=True, eq=False)
class Link:
    """One stream, or one set of shared blocks: a sender and all who receive from it."""

    source: End
    targets: tuple[End, ...]
    dtype: DType
    location: Location
    packet: int | None = None
    arbiter: str | None = None

    @property
    def name(self) -> str:
        more = f" and {len(self.targets) - 1} more" if len(self.targets) > 1 else ""
        return f"{self.source.name} -> {self.targets[0].name}{more}"

    @property
    def ends(self) -> tuple[End, ...]:
        return self.source, *self.targets


@dataclass(frozen=True)
class Rates:
    """Counts for one iteration; for the nodes and links in `once`, for the whole run."""

    runs: Mapping[Node, int]  # a kernel's firings, a buffer's passes
    blocks: Mapping[End, int]
    elements: Mapping[Link, int]
    once: frozenset[Node | Link]


class Expectation(NamedTuple):
    path: str
    min: float | None
    max: float | None
    location: Location


N = TypeVar("N", bound=Node)


@dataclass(frozen=True)
class Graph:
    name: str
    location: Location
    iterations: int
    borrow_neighbours: bool
    nodes: Mapping[str, Node]
    links: tuple[Link, ...]
    rates: Rates
    expectations: tuple[Expectation, ...] = field(default=())

    def every(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes.values() if isinstance(node, kind)]

    def rounds(self, part: Node | Link) -> int:
        """How many times the run repeats a node's or link's counts."""
        return 1 if part in self.rates.once else self.iterations

    @cached_property
    def attached(self) -> Mapping[Node, list[tuple[Link, End]]]:
        return attachments(self.nodes, self.links)


def attachments(nodes: Mapping[str, Node], links: tuple[Link, ...]) -> dict[Node, list[tuple[Link, End]]]:
    """The link ends at each node."""
    ends: dict[Node, list[tuple[Link, End]]] = {node: [] for node in nodes.values()}
    for link in links:
        for end in link.ends:
            ends[end.node].append((link, end))
    return ends
