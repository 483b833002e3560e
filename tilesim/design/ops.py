"""Actors run these operations, which name the locks, memories and streams of the Design's tables."""

from collections.abc import Callable, Iterator
from dataclasses import field, replace
from math import prod
from typing import Literal, NamedTuple

from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen


class Dimension(NamedTuple):
    """A dimension has `wrap` items, `step` words apart, between `before` and `after` items of padding."""

    wrap: int
    step: int
    before: int = 0
    after: int = 0

    @property
    def padded(self) -> bool:
        return bool(self.before or self.after)

    @property
    def length(self) -> int:
        return self.before + self.wrap + self.after


class Access(NamedTuple):
    """An access is the addresses of one buffer descriptor, in words. `dimensions[0]` is innermost."""

    offset: int
    dimensions: tuple[Dimension, ...]

    @property
    def words(self) -> int:
        return prod(dimension.length for dimension in self.dimensions)

    @property
    def end(self) -> int:
        """The end is one past the highest address."""
        return self.offset + 1 + sum((d.wrap - 1) * d.step for d in self.dimensions)


def contiguous(words: int, offset: int = 0) -> Access:
    return Access(offset, (Dimension(words, 1),))


@frozen
class Register:
    """A register holds a signed 64-bit integer, and starts at 0. Each actor has its own."""

    name: str


Scalar = int | Register
Operator = Literal[
    "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "min", "max", "==", "!=", "<", "<=", ">", ">="
]


@frozen
class Binding:
    """A kernel's operand steps through some memories, one for each `hold` calls. None holds the first."""

    operand: str
    role: str
    copies: tuple[str, ...]
    nbytes: int | None = None  # that a call uses of each; None is all
    hold: int | None = 1
    overlap: int = 0  # bytes copied from the end of each block to the front of the next
    overlap_cycles: int = 0
    restart: int = 0  # blocks after which nothing is carried over; 0 is never
    index: Register | None = None  # picks the copy in place of `hold`, modulo their number
    offset: Scalar = 0  # bytes from the start of the copy


@frozen
class Located:
    """An operation may know the line that it came from, for diagnostics."""

    location: Location | None = field(default=None, compare=False, kw_only=True)


@frozen
class Acquire(Located):
    """The actor waits until the lock has `count` credits, and takes them."""

    lock: str
    count: int = 1
    every: int = 1  # it acts on the first of so many times
    computed: Register | None = None  # replaces `count`; nothing happens unless it is above 0


@frozen
class Release(Located):
    """The actor adds `count` credits to the lock."""

    lock: str
    count: int = 1
    every: int = 1  # it acts on the last of so many times
    ends: tuple[str, int] | None = None  # the lock and credits whose hold this ends
    computed: Register | None = None  # replaces both counts; nothing happens unless it is above 0


@frozen
class AcquireEqual(Located):
    """The actor waits until the lock has exactly this value, and leaves it as it is."""

    lock: str
    value: int


@frozen
class SetLock(Located):
    """The actor overwrites the lock's value."""

    lock: str
    value: int


@frozen
class Transfer:
    """A channel moves words between a stream and a memory, or a host array."""

    stream: str
    end: int  # 0 sends; the others receive
    memory: str
    access: Access
    packet: int | None = None  # the ID in a sender's header
    pad_value: int = 0  # the word that a sender pads with
    header: int | None = None  # a word that goes first, as a packet's header does if its receiver keeps it

    @property
    def words(self) -> int:
        return self.access.words + (self.header is not None)


@frozen
class Descriptor(Located):
    acquire: Acquire | AcquireEqual | None = None
    transfer: Transfer | None = None
    release: Release | SetLock | None = None
    id: int | None = None  # among its tile's descriptors


@frozen
class Task:
    """A channel runs `runs` descriptors, going round the chain; None is for ever."""

    chain: tuple[Descriptor, ...]
    runs: int | None
    iterations: int = 1  # over 1 if the chain is so many passes through descriptors whose addresses advance

    @property
    def written(self) -> tuple[Descriptor, ...]:
        """The hardware holds these descriptors, which are the chain's first pass."""
        return self.chain[: len(self.chain) // self.iterations]


@frozen
class Move:
    """A core reads or writes a stream or the cascade. That takes no time unless it has to wait."""

    stream: str
    end: int
    words: int
    operand: str


@frozen
class Delay:
    cycles: int


@frozen
class Call(Located):
    """A core calls a kernel."""

    kernel: str
    body: "Ops" = ()  # for a kernel that uses streams: its moves, and the delays between them
    operands: tuple[Binding, ...] = ()  # of this call, beside those that the kernel has for every call
    scalars: tuple[tuple[str, Scalar], ...] = ()  # by the name of the kernel's operand


@frozen
class Turn:
    """What follows on a shared core counts toward this kernel."""

    kernel: str


@frozen
class Compute(Located):
    """The actor sets a register, in no time. The arithmetic is C's, and wraps round; a comparison gives 0 or 1."""

    target: Register
    operator: Operator
    left: Scalar
    right: Scalar


@frozen
class Load(Located):
    """The actor reads an element into a register, in no time. A float is read as its bits."""

    target: Register
    memory: str
    offset: Scalar  # bytes
    dtype: DType


@frozen
class Store(Located):
    """The actor writes an element, in no time."""

    value: Scalar
    memory: str
    offset: Scalar  # bytes
    dtype: DType


@frozen
class Push:
    """The host queues a task on a channel. If the queue is full, the task is lost, unless the host polls."""

    channel: str
    task: Task
    location: Location
    token: bool = True  # whether the task gives a token when it ends
    polls: bool = False  # whether the host waits for room in the queue


@frozen
class Wait(Located):
    """The host waits for the channel's next token."""

    channel: str


@frozen
class Copy(Located):
    """The host copies an iteration of an input into a memory, or of an output out of one, in no time."""

    array: str
    memory: str


@frozen
class Loop:
    count: int | None  # None is for ever
    body: "Ops"


@frozen
class While(Located):
    """The body runs as long as the register isn't 0. As in an endless loop, no two laps end in one cycle."""

    condition: Register
    body: "Ops"


@frozen
class If(Located):
    """The body runs if the register isn't 0."""

    condition: Register
    body: "Ops"
    otherwise: "Ops" = ()


LockOp = Acquire | Release | AcquireEqual | SetLock
ScalarOp = Compute | Load | Store
HostOp = Push | Wait | Copy
Op = LockOp | ScalarOp | HostOp | Transfer | Task | Move | Delay | Call | Turn | Loop | While | If
Ops = tuple[Op, ...]


def walk(ops: Ops, times: int | None = 1) -> Iterator[tuple[Op, int | None]]:
    """Yields every operation that can run, with how often. None is for ever, or as often as the data says."""
    for op in ops:
        yield op, times
        if isinstance(op, Call):
            yield from walk(op.body, times)
        elif isinstance(op, Loop) and op.count != 0:
            yield from walk(op.body, _product(times, op.count))
        elif isinstance(op, While):
            yield from walk(op.body, None)
        elif isinstance(op, If):
            yield from walk(op.body, None)
            yield from walk(op.otherwise, None)
        elif isinstance(op, Task):
            for index, descriptor in enumerate(op.chain):
                runs = None if op.runs is None else len(range(index, op.runs, len(op.chain)))
                parts = descriptor.acquire, descriptor.transfer, descriptor.release
                yield from ((part, _product(times, runs)) for part in parts if part and runs != 0)
        if (isinstance(op, Loop) and op.count is None) or (isinstance(op, Task) and op.runs is None):
            return


def rewrite(ops: Ops, change: Callable[[Op], Op]) -> Ops:
    """Applies `change` to every operation, inner ones first. A task counts as one operation."""

    def rebuilt(op: Op) -> Op:
        if isinstance(op, If):
            op = replace(op, otherwise=rewrite(op.otherwise, change))
        if isinstance(op, Call | Loop | While | If):
            op = replace(op, body=rewrite(op.body, change))
        elif isinstance(op, Push):
            task = change(op.task)
            assert isinstance(task, Task)
            op = replace(op, task=task)
        return change(op)

    return tuple(map(rebuilt, ops))


def _product(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a * b
