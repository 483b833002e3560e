"""The Design: memories, locks, streams, kernels and actors. A tile is only a label here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from math import prod
from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import NDArray

from tilesim.design.ops import Binding, Call, Op, Ops, Push, walk
from tilesim.kernel.ir import Program
from tilesim.kernel.schedule.fixed import CostModel
from tilesim.machine.dtypes import DType
from tilesim.machine.model import DmaDirection, Tile
from tilesim.spec.diagnostics import Diagnostic, Location


@dataclass(frozen=True, eq=False, kw_only=True)
class Part:
    name: str
    owner: str  # what the user calls the thing that this belongs to
    location: Location
    tile: Tile | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Memory(Part):
    """One copy of a buffer."""

    dtype: DType
    nbytes: int
    address: int | None = None  # in a compute tile
    spans: bool = False  # the memory tiles to the east as well
    in_dram: bool = False  # interface tiles' channels read and write it, and the host may copy it
    initial: bytes | None = None
    watched: bool = False  # for hazards; a memory that its locks and patterns prove safe is not


class InputData(Protocol):
    def take(self, start: int, count: int) -> NDArray[Any]: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class HostArray(Part):
    """An input or an output. It is made anew for each iteration."""

    dtype: DType
    shape: tuple[int, ...]
    nbytes: int  # with any padding after the elements of `shape`
    shares: Mapping[str, int]  # words that each of its actors moves in an iteration
    feed: InputData | None = None  # None for an output
    once: bool = False
    stamped: bool = False  # whether the time of each word is kept

    @property
    def size(self) -> int:
        return prod(self.shape)


@dataclass(frozen=True, eq=False, kw_only=True)
class Lock(Part):
    """A counting semaphore."""

    kind: Literal["free", "full", "arbiter"]
    initial: int
    latency: int | None = None  # from a release to the next grant, if it isn't the acquirer's own
    id: int | None = None  # among its tile's locks


class StreamEnd(NamedTuple):
    period: Fraction  # cycles from one word to the next
    latency: int = 0  # of a receiver: cycles from the sender
    depth: int = 0  # and the words that the way to it holds


@dataclass(frozen=True, eq=False, kw_only=True)
class Stream(Part):
    """`ends[0]` sends, and every other end receives each word."""

    ends: tuple[StreamEnd, ...]
    word: int  # bytes
    dtype: DType
    cascade: bool = False
    arbiter: str | None = None  # a lock that the sender holds for each packet
    header: int = 0  # cycles that a packet's header takes
    route: tuple[tuple[Tile, Tile], ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Kernel(Part):
    bindings: tuple[Binding, ...]
    program: Program | None = None  # a sketch has none
    schedule: CostModel | None = None
    cycles: int | None = None  # replaces the schedule's cost


class Timing(NamedTuple):
    """An actor's fixed costs, in cycles."""

    lock_latency: int = 1  # from a release until this actor can take the credit
    lock_interval: int = 0  # between its lock operations
    lock_stall: int = 0  # after each of them
    gap: int = 0  # before each descriptor's first word
    start: int = 0  # before each task's
    drain: int = 0  # from its last word until that has arrived, with the actor already free
    continuous: bool = False  # whether one transfer follows another with no break, as at a PLIO
    wake: int = 0  # the cycle in which it starts


@dataclass(frozen=True, eq=False, kw_only=True)
class Actor(Part):
    kind: Literal["core", "dma", "port", "host"]
    program: Ops  # empty for a channel whose tasks the host pushes
    timing: Timing = field(default_factory=Timing)
    way: DmaDirection | None = None
    number: int | None = None  # of a DMA channel
    dram: bool = False


class Dram(NamedTuple):
    """A port that every DRAM channel shares, a burst at a time."""

    bytes_per_cycle: Fraction
    burst: int  # bytes


class Usage(NamedTuple):
    tile: Tile
    resource: str
    used: int
    available: int
    users: tuple[str, ...]


@dataclass(frozen=True)
class Design:
    name: str
    clock: Fraction
    iterations: int
    memories: Mapping[str, Memory]
    arrays: Mapping[str, HostArray]
    locks: Mapping[str, Lock]
    streams: Mapping[str, Stream]
    kernels: Mapping[str, Kernel]
    actors: Mapping[str, Actor]
    word: int  # bytes
    bank_pair: int
    lock_limit: int
    task_queue: int
    dram: Dram | None = None
    usage: tuple[Usage, ...] = ()
    remarks: tuple[Diagnostic, ...] = ()

    @property
    def outputs(self) -> list[HostArray]:
        return [array for array in self.arrays.values() if array.feed is None]

    def operands(self, call: Call) -> tuple[Binding, ...]:
        return self.kernels[call.kernel].bindings + call.operands

    def operations(self) -> Iterator[tuple[str, Op, int | None]]:
        """Every operation, after the actor that runs it and before how often. A pushed task is its channel's."""
        for actor in self.actors.values():
            for op, times in walk(actor.program):
                yield actor.name, op, times
                if isinstance(op, Push):
                    yield from ((op.channel, *inner) for inner in walk((op.task,), times))
