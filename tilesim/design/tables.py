"""A Design is tables of memories, locks, streams, kernels and actors."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import field
from fractions import Fraction
from math import prod
from pathlib import Path
from typing import Literal, NamedTuple

from tilesim.design.dram import Dram
from tilesim.design.ops import Binding, Call, Loop, Op, Ops, Push, walk
from tilesim.formats.arrays import Series, Source
from tilesim.kernel.ir import Operand, Program
from tilesim.kernel.schedule.fixed import CostModel
from tilesim.machine.dtypes import DType
from tilesim.machine.model import DmaDirection, Tile, Via
from tilesim.spec.diagnostics import Diagnostic, Location
from tilesim.spec.frozen import frozen

Hop = tuple[Tile, Tile]


@frozen(eq=False, kw_only=True)
class Part:
    name: str
    owner: str  # what the user calls the thing that this belongs to
    location: Location
    tile: Tile | None = None


@frozen(eq=False, kw_only=True)
class Memory(Part):
    """A memory holds one copy of a buffer."""

    dtype: DType
    nbytes: int
    address: int | None = None  # in its tile; the backend picks one if none is given
    bank: int | None = None  # the bank pair in which it must start
    spans: bool = False  # whether it may run on into the memory tiles to the east
    in_dram: bool = False  # interface tiles' channels read and write it, and the host may copy it
    initial: bytes | Callable[[], bytes] | None = None  # a function is called only by a run with values
    source: Source | None = None  # where `initial` came from
    watched: bool = False  # for hazards; a memory that its locks and patterns prove safe is not
    trackable: bool = True  # whether the operations say when it is read and written


@frozen(kw_only=True)
class Port:
    """A port says how an array reaches the device, and what the user wants done with it."""

    via: Via = "dram"
    bits: int = 0  # of a PLIO
    clock: Fraction = Fraction(0)
    rate: Fraction | None = None  # elements a second, on each stream
    ports: int | None = None  # if it is given, so many streams each carry their own part
    pad: int = 0  # elements after the array's own, which the host adds as zeros or drops
    source: Source | None = None  # of an input's data
    expect: Source | None = None
    tolerance: float = 0.0
    file: Path | None = None
    print: str | None = None
    block: int = 0  # elements that an output's sender sends at a time, if that is known


@frozen(eq=False, kw_only=True)
class HostArray(Part):
    """A host array is an input or an output. It is made anew for each iteration."""

    dtype: DType
    shape: tuple[int, ...]
    nbytes: int  # with any padding after the elements of `shape`
    shares: Mapping[str, int] = field(default_factory=dict)  # words that each actor moves in an iteration
    feed: Series | None = None  # None for an output
    once: bool = False
    stamped: bool = False  # whether the time of each word is kept
    port: Port = Port()
    picks: tuple[int, tuple[int, ...]] | None = (
        None  # the offset and strides of an output that is not in order
    )

    @property
    def size(self) -> int:
        return prod(self.shape)


@frozen(eq=False, kw_only=True)
class Lock(Part):
    """A lock is a counting semaphore. One on no tile is kept by the host.

    Binary locks that are taken in turn, one for each copy of a buffer, behave as a free and a full semaphore.
    Each of the two counts the locks that have one value.
    """

    kind: Literal["free", "full", "arbiter"]
    initial: int
    latency: int | None = None  # from a release to the next grant, if it isn't the acquirer's own
    id: int | None = None  # among its tile's locks
    binary: str | None = None  # names the binary locks that it and its partner stand for


class Endpoint(NamedTuple):
    """A stream ends at an actor, or at an operand of a kernel."""

    name: str
    operand: str | None = None


@frozen(eq=False, kw_only=True)
class Connection(Part):
    """A connection joins a sender to its receivers. Packets for one receiver travel on one `stream`."""

    kind: Literal["switched", "cascade", "rtp", "open"]  # an open one has no far end
    ends: tuple[Endpoint, ...]  # the sender is first
    stream: str
    word: int  # bytes
    dtype: DType
    packet: int | None = None
    arbiter: str | None = None  # packets that name the same one take turns
    fifos: tuple[int, ...] = ()  # words that wait before each receiver, beyond what the switches hold
    route: tuple[Hop, ...] = ()


class StreamEnd(NamedTuple):
    period: Fraction  # cycles from one word to the next
    latency: int = 0  # of a receiver: cycles from the sender
    depth: int = 0  # and the words that the way to it holds


@frozen(eq=False, kw_only=True)
class Stream(Part):
    """A stream is the timing of a connection. `ends[0]` sends, and every other end receives each word."""

    ends: tuple[StreamEnd, ...]
    word: int  # bytes
    dtype: DType
    cascade: bool = False
    arbiter: str | None = None  # a lock that the sender holds for each packet
    header: int = 0  # cycles that a packet's header takes
    route: tuple[Hop, ...] = ()


@frozen(eq=False, kw_only=True)
class Kernel(Part):
    bindings: tuple[Binding, ...]
    program: Program | None = None  # a sketch has none
    schedule: CostModel | None = None
    cycles: int | None = None  # replaces the schedule's cost
    operands: tuple[Operand, ...] = ()
    overlay: int | None = None  # kernels of different overlays are never in program memory together
    definition: Mapping[str, object] = field(default_factory=dict)  # the keys that name it in a workload


class Timing(NamedTuple):
    """An actor has these fixed costs, in cycles."""

    lock_latency: int = 1  # from a release until this actor can take the credit
    lock_interval: int = 0  # between its lock operations
    lock_stall: int = 0  # after each of them
    gap: int = 0  # before each descriptor's first word
    start: int = 0  # before each task's
    drain: int = 0  # from its last word until that has arrived, with the actor already free
    continuous: bool = False  # whether one transfer follows another with no break, as at a PLIO
    wake: int = 0  # the cycle in which it starts
    prefetches: bool = False  # whether a pushed task's `start` passes while it waits in the queue

    # Only a host has these.
    push: int = 0  # after it pushes a task of one descriptor
    descriptor: int = 0  # for each further descriptor of the task
    token: int = 0  # after a token has come
    store: int = 0  # after it writes a word


@frozen(eq=False, kw_only=True)
class Actor(Part):
    kind: Literal["core", "dma", "port", "host"]
    program: Ops  # empty for a channel whose tasks the host pushes
    timing: Timing = field(default_factory=Timing)
    way: DmaDirection | None = None
    number: int | None = None  # of a DMA channel
    dram: bool = False
    stack: int | None = None  # bytes of a core's stack, if the user states them
    stack_tile: Tile | None = None  # a neighbour that holds it in place of the core's own tile

    @property
    def launch(self) -> Ops:
        """The host runs these operations once in each iteration."""
        (loop,) = self.program
        assert isinstance(loop, Loop)
        return loop.body


class Usage(NamedTuple):
    tile: Tile
    resource: str
    used: int
    available: int
    users: tuple[str, ...]
    in_switch: bool = False


class Origin(NamedTuple):
    """An origin says what a name in the Design stands for in the user's file."""

    node: str  # `conv[2]` for `conv[2].in`
    family: str  # the name that its copies share: `conv.in`
    once: bool = False  # whether it runs once in the whole run, as weights do
    runs: int | None = None  # a kernel's firings or a buffer's passes, in an iteration


class Expectation(NamedTuple):
    """The user expects a figure of the report to lie within bounds."""

    path: str
    min: float | None
    max: float | None
    location: Location


class LayerPlan(NamedTuple):
    """Where layers take turns on the array, each has these facts. The host's `Turn` has the layer's name."""

    name: str
    family: str  # the name that its repeats share
    kind: str
    shape: tuple[int, ...]
    host_bytes: int = 0  # of a layer that the host computes, which has none of the other facts
    cores: int = 0
    macs: int = 0
    peak_macs: float = 0  # of all the cores that layers may use, in a cycle
    dram_read: int = 0  # bytes
    dram_written: int = 0
    core_cycles: int = 0  # of the busiest core's kernels
    stream_cycles: int = 0  # of the busiest stream
    changeover_cycles: int = 0


class Watchdog(NamedTuple):
    seconds: Fraction  # that a launch may take
    location: Location


@frozen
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
    suspects: tuple[Diagnostic, ...] = ()  # notes on odd code, which are shown only with a deadlock
    connections: Mapping[str, Connection] = field(default_factory=dict)
    origins: Mapping[str, Origin] = field(default_factory=dict)
    expectations: tuple[Expectation, ...] = ()
    watchdog: Watchdog | None = None
    machine: str = ""  # its name
    layers: tuple[LayerPlan, ...] = ()
    tokens: int = 0  # that an iteration of a language model makes
    memory_rows: range = range(0)
    frames: int = 1  # in an iteration

    @property
    def outputs(self) -> list[HostArray]:
        return [array for array in self.arrays.values() if array.feed is None]

    def origin(self, name: str) -> Origin:
        """A name that has no entry stands for itself."""
        return self.origins.get(name) or Origin(name, name)

    def family(self, name: str) -> str:
        return self.origin(name).family

    def node(self, name: str) -> str:
        return self.origin(name).node

    def storage(self, name: str) -> Memory | HostArray:
        """A transfer names one or the other."""
        return self.memories.get(name) or self.arrays[name]

    def part_at(self, end: Endpoint) -> Actor | Kernel | None:
        return self.kernels.get(end.name) if end.operand else self.actors.get(end.name)

    def tile_of(self, end: Endpoint) -> Tile | None:
        return part.tile if (part := self.part_at(end)) else None

    def actors_of(self, kind: str) -> list[Actor]:
        return [actor for actor in self.actors.values() if actor.kind == kind]

    def operands(self, call: Call) -> tuple[Binding, ...]:
        return self.kernels[call.kernel].bindings + call.operands

    def operations(self) -> Iterator[tuple[str, Op, int | None]]:
        """Yields every operation with its actor, and how often it runs. A pushed task is its channel's."""
        for actor in self.actors.values():
            for op, times in walk(actor.program):
                yield actor.name, op, times
                if isinstance(op, Push):
                    yield from ((op.channel, *inner) for inner in walk((op.task,), times))
