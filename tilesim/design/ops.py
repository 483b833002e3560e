"""The operations that actors run. They name the locks, memories and streams of the Design's tables."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from tilesim.spec.diagnostics import Location


class Dimension(NamedTuple):
    """`wrap` items, `step` words apart, between `before` and `after` items of zeros."""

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
    """The addresses of one buffer descriptor, in words. `dimensions[0]` is innermost."""

    offset: int
    dimensions: tuple[Dimension, ...]

    @property
    def words(self) -> int:
        return prod(dimension.length for dimension in self.dimensions)

    @property
    def end(self) -> int:
        """One past the highest address."""
        return self.offset + 1 + sum((d.wrap - 1) * d.step for d in self.dimensions)


def contiguous(words: int, offset: int = 0) -> Access:
    return Access(offset, (Dimension(words, 1),))


@dataclass(frozen=True)
class Acquire:
    lock: str
    count: int = 1
    every: int = 1  # it acts on the first of so many times


@dataclass(frozen=True)
class Release:
    lock: str
    count: int = 1
    every: int = 1  # it acts on the last of so many times
    ends: tuple[str, int] | None = None  # the lock and credits whose hold this ends


@dataclass(frozen=True)
class Transfer:
    """Moves words between a stream and a memory, or a host array."""

    stream: str
    end: int  # 0 sends; the others receive
    memory: str
    access: Access
    packet: int | None = None  # the ID in a sender's header


@dataclass(frozen=True)
class Descriptor:
    acquire: Acquire | None = None
    transfer: Transfer | None = None
    release: Release | None = None


@dataclass(frozen=True)
class Task:
    """Runs `runs` descriptors, going round the chain; None is for ever."""

    chain: tuple[Descriptor, ...]
    runs: int | None
    iterations: int = 1  # over 1 if the chain is really one descriptor, whose address advances


@dataclass(frozen=True)
class Move:
    """A core's read or write of a stream or the cascade. It takes no time unless it has to wait."""

    stream: str
    end: int
    words: int
    operand: str


@dataclass(frozen=True)
class Delay:
    cycles: int


@dataclass(frozen=True)
class Call:
    kernel: str
    body: "Ops" = ()  # for a kernel that uses streams: its moves, and the delays between them


@dataclass(frozen=True)
class Turn:
    """What follows on a shared core counts toward this kernel."""

    kernel: str


@dataclass(frozen=True)
class Push:
    """The host queues a task on a channel. If the queue is full, the task is lost."""

    channel: str
    task: Task
    location: Location


@dataclass(frozen=True)
class Wait:
    """The host waits until the channel has finished one more task."""

    channel: str


@dataclass(frozen=True)
class Loop:
    count: int | None  # None is for ever
    body: "Ops"


Op = Acquire | Release | Transfer | Task | Move | Delay | Call | Turn | Push | Wait | Loop
Ops = tuple[Op, ...]


def walk(ops: Ops, times: int | None = 1) -> Iterator[tuple[Op, int | None]]:
    """Every operation that can run, nested ones included, with how often; None is for ever."""
    for op in ops:
        yield op, times
        if isinstance(op, Call):
            yield from walk(op.body, times)
        elif isinstance(op, Loop) and op.count != 0:
            yield from walk(op.body, _product(times, op.count))
        elif isinstance(op, Task):
            for index, descriptor in enumerate(op.chain):
                runs = None if op.runs is None else len(range(index, op.runs, len(op.chain)))
                parts = descriptor.acquire, descriptor.transfer, descriptor.release
                yield from ((part, _product(times, runs)) for part in parts if part and runs != 0)
        if (isinstance(op, Loop) and op.count is None) or (isinstance(op, Task) and op.runs is None):
            return


def _product(a: int | None, b: int | None) -> int | None:
    return None if a is None or b is None else a * b


def descriptors_used(program: Ops) -> int:
    """Each place in a chain takes a descriptor, but a later task can reuse an earlier one's."""
    used: Counter[Descriptor] = Counter()
    for op, _ in walk(program):
        if isinstance(op, Task):
            used |= Counter(op.chain[:: op.iterations])
    return used.total()
