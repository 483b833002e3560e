"""A Graph says what is connected to what, and how often each part runs."""

from collections.abc import Callable, Mapping
from dataclasses import field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from tilesim.design.ops import Acquire, Ops, walk
from tilesim.design.patterns import Pattern
from tilesim.design.tables import Design, Expectation
from tilesim.formats.arrays import Series, Source
from tilesim.kernel.ir import Axis, Operand, Program
from tilesim.kernel.schedule import Schedule
from tilesim.machine.dtypes import DType
from tilesim.machine.model import Tile, Via
from tilesim.spec.diagnostics import Diagnostic, Location
from tilesim.spec.frozen import frozen


@frozen
class Stated:
    """The workload gives this count, which is checked against the rates."""

    count: int
    location: Location
    key: str | None = None  # its name in a source that is not a workload


@frozen(eq=False, kw_only=True)
class Node:
    name: str
    location: Location
    at: Tile | None = None


@frozen(eq=False, kw_only=True)
class Port(Node):
    via: Via
    bits: int = 0  # of a PLIO
    clock: Fraction = Fraction(0)
    rate: Fraction | None = None  # elements a second
    continuous: bool = False  # whether one task moves all iterations, so that DRAM's latency is paid once
    ports: int | None = None  # if it is given, each link has a stream of its own
    pad: int = 0  # elements at the end of `size` that the host adds as zeros, or drops


@frozen(eq=False, kw_only=True)
class Input(Port):
    dtype: DType
    size: int
    source: Source
    series: Series


@frozen(eq=False, kw_only=True)
class Output(Port):
    dtype: DType | None  # what is left out follows from the links
    size: Stated | None
    shape: tuple[int, ...] | None
    file: Path | None
    expect: Source | None
    tolerance: float
    print: str | None
    packets: bool = False  # whether packets from several links merge here, and keep their headers


@frozen(eq=False, kw_only=True)
class Buffer(Node):
    dtype: DType
    size: int
    depth: int
    passes: Stated | None
    via: Literal["dram"] | None = None  # otherwise it lies in a memory tile


@frozen(eq=False, kw_only=True)
class Terminal(Node):
    """A link may end at a hand-written channel, which takes or sends whatever it likes."""

    sends: bool
    rtp: bool  # whether it stands for the host's write of a run-time parameter


def splits_packets(node: Node) -> bool:
    """Tells whether the node is an input whose data says which link each packet takes."""
    return isinstance(node, Input) and bool(node.series.samples and node.series.samples.packets)


def has_several(node: Node) -> bool:
    """Tells whether each link at the node has a DMA channel or a PLIO of its own, and with it a pattern."""
    return isinstance(node, Buffer) or (isinstance(node, Port) and (node.via == "dram" or bool(node.ports)))


@frozen(eq=False)
class Code:
    """Code is a kernel function traced with its arguments. Copies of a kernel share one."""

    use: str | tuple[Path, str]
    arguments: Mapping[str, object]
    program: Program
    schedule: Schedule
    keys: Mapping[str, object] = field(default_factory=dict)  # any others that a workload names it by


class Pinned(NamedTuple):
    """The workload says where a kernel's blocks lie."""

    at: Tile | Literal["own"] | None
    banks: tuple[int, ...]  # the bank pair of each copy, in turn
    location: Location


@frozen(eq=False, kw_only=True)
class Kernel(Node):
    operands: Mapping[str, Operand]
    code: Code | None  # a sketch has none
    cycles: int | None
    steps: Ops  # of a sketch; its ports stand for locks
    firings: Stated | None
    by_hand: bool = False  # whether a hand-written core calls it, so that only its streams are linked
    stack: int | None = None
    pinned: Mapping[str, Pinned] = field(default_factory=dict)  # by operand
    axes: tuple[Axis, ...] = ()  # along which a call can be given more work, or less

    @cached_property
    def stepped(self) -> Mapping[str, int]:
        """A firing takes so many blocks of each port that the steps acquire themselves."""
        blocks: dict[str, int] = {}
        for step, times in walk(self.steps):
            if isinstance(step, Acquire):
                blocks[step.lock] = blocks.get(step.lock, 0) + step.count * (times or 0)
        return blocks


@frozen(eq=False)
class End:
    """A link has an end at its sender and at each receiver."""

    node: Node
    location: Location
    operand: Operand | None = None  # at a kernel
    pattern: Pattern | None = None  # of one block or pass; None where the end takes whatever comes
    shaped: bool = False  # whether the workload gave the pattern
    depth: int = 1
    hold: int | None = 1  # firings or passes that share a block; None is the whole run
    overlap: int = 0
    restart: bool = False
    fifo: int = 0  # words that wait on the way to a receiver, beyond what the switches hold

    @property
    def name(self) -> str:
        return self.called(str)

    def called(self, naming: Callable[[str], str]) -> str:
        """`naming` turns a node's name into another, such as its family's."""
        return f"{naming(self.node.name)}.{self.operand.name}" if self.operand else naming(self.node.name)

    @property
    def role(self) -> str | None:
        return self.operand.role if self.operand else None


@frozen(eq=False)
class Link:
    """A link is one stream, or one set of shared blocks, from a sender to all its receivers."""

    source: End
    targets: tuple[End, ...]
    dtype: DType
    location: Location
    packet: int | None = None
    arbiter: str | None = None

    @property
    def name(self) -> str:
        return self.called(str)

    def called(self, naming: Callable[[str], str]) -> str:
        more = f" and {len(self.targets) - 1} more" if len(self.targets) > 1 else ""
        return f"{self.source.called(naming)} -> {self.targets[0].called(naming)}{more}"

    @property
    def ends(self) -> tuple[End, ...]:
        return self.source, *self.targets


@frozen
class Rates:
    """These counts are for one iteration; for the nodes and links in `once`, for the whole run."""

    runs: Mapping[Node, int]  # a kernel's firings, a buffer's passes
    blocks: Mapping[End, int]
    elements: Mapping[Link, int]
    once: frozenset[Node | Link]


N = TypeVar("N", bound=Node)


@frozen
class Graph:
    name: str
    location: Location
    iterations: int
    borrow_neighbours: bool
    nodes: Mapping[str, Node]
    links: tuple[Link, ...]
    rates: Rates
    expectations: tuple[Expectation, ...] = ()
    families: Mapping[str, str] = field(default_factory=dict)  # `conv` for `conv[2]`, which a `for` made
    taken: Design | None = None  # by hand-written parts
    remarks: tuple[Diagnostic, ...] = ()  # on the source; an error fails the run, but doesn't prevent it
    frames: int = 1  # in an iteration

    def family(self, name: str) -> str:
        return self.families.get(name, name)

    def every(self, kind: type[N]) -> list[N]:
        return [node for node in self.nodes.values() if isinstance(node, kind)]

    def rounds(self, part: Node | Link) -> int:
        """Says how many times the run repeats a node's or link's counts."""
        return 1 if part in self.rates.once else self.iterations

    @cached_property
    def attached(self) -> Mapping[Node, list[tuple[Link, End]]]:
        return attachments(self.nodes, self.links)


def attachments(nodes: Mapping[str, Node], links: tuple[Link, ...]) -> dict[Node, list[tuple[Link, End]]]:
    """Returns the link ends at each node."""
    ends: dict[Node, list[tuple[Link, End]]] = {node: [] for node in nodes.values()}
    for link in links:
        for end in link.ends:
            ends[end.node].append((link, end))
    return ends
