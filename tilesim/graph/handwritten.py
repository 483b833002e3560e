"""The level below graphs: memories, locks, descriptor chains, core steps and the host's sequence."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated, Literal

from pydantic import Field

from tilesim.design.patterns import Counts
from tilesim.formats.arrays import ArrayField, Source
from tilesim.frontends.workload.entries import At, Reference
from tilesim.frontends.workload.steps import Resolver, Times, Verb, credits, lock_verbs, read_steps, work
from tilesim.graph.model import Input, Kernel, Node, Output, Rotation, Step, Work
from tilesim.machine.dtypes import DType, DTypeField
from tilesim.machine.model import DmaDirection, Tile
from tilesim.spec import document
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.document import Table
from tilesim.spec.names import Budget, Namespace, copies
from tilesim.spec.schema import (
    Bytes,
    Count,
    Flag,
    Natural,
    OneOrMore,
    Raw,
    Schema,
    Seconds,
    one_of,
    or_word,
    read,
    scalar,
)
from tilesim.spec.scope import Scope


@dataclass(frozen=True, eq=False, kw_only=True)
class Pinned(Node):
    at: Tile


@dataclass(frozen=True, eq=False, kw_only=True)
class Memory(Pinned):
    dtype: DType
    size: int
    address: int | None
    span: bool
    source: Source | None
    initial: bytes | None
    hazards: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Lock(Pinned):
    initial: int


@dataclass(frozen=True)
class Bd:
    """A buffer descriptor as written. Sizes, strides and padding are outermost first."""

    location: Location
    acquire: tuple[str, int] | None
    release: tuple[str, int] | None
    memory: str | None  # a memory, or a DRAM port
    offset: int
    sizes: tuple[int, ...] | None
    strides: tuple[int, ...] | None
    padding: tuple[tuple[int, int], ...]
    words: bool  # whether the numbers count words, not elements
    packet: int | None


@dataclass(frozen=True)
class Chain:
    descriptors: tuple[Bd, ...]
    runs: int | None  # descriptors run in all, going round the chain; None is for ever


@dataclass(frozen=True, eq=False, kw_only=True)
class Channel(Pinned):
    direction: DmaDirection
    rtp: bool  # the host writes the memory itself, and no DMA channel is used
    number: int | None
    tasks: tuple[Chain, ...]  # none if the host pushes them
    repeat: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Core(Pinned):
    steps: tuple[Step, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Host(Node):
    steps: tuple[Step, ...]  # of one launch
    watchdog: Fraction | None


@dataclass(frozen=True)
class Invoke(Step):
    kernel: str


@dataclass(frozen=True)
class Push(Step):
    channel: str
    chain: Chain


@dataclass(frozen=True)
class Wait(Step):
    channel: str


def _rounds(text: str, scope: Scope) -> Fraction | None:
    return None if scope.text(text).lower() == "forever" else scope.quantity(text).value


class PinnedEntry(Schema):
    at: At


class MemoryEntry(PinnedEntry):
    dtype: DTypeField
    size: Count
    data: ArrayField | None = None
    address: Bytes | None = None
    span: Flag = False
    hazards: Flag = True


class LockEntry(PinnedEntry):
    initial: Natural = 0


class BdEntry(Schema):
    acquire: Raw | None = None
    release: Raw | None = None
    memory: Reference | None = None
    offset: Natural = 0
    sizes: Counts | None = None
    strides: OneOrMore[Natural] | None = None
    padding: tuple[tuple[Natural, Natural], ...] = ()
    words: Flag = False
    packet: Natural | None = None


class ChainEntry(Schema):
    descriptors: OneOrMore[Raw] = ()
    repeat: Annotated[Fraction | None, scalar(_rounds, "a number or `forever`")] = Fraction(1)


class ChannelEntry(PinnedEntry, ChainEntry):
    direction: Annotated[DmaDirection | Literal["rtp"], one_of("mm2s", "s2mm", "rtp")]
    number: Natural | None = None
    tasks: tuple[Raw, ...] = ()


class CoreEntry(PinnedEntry):
    steps: Raw


class HostEntry(Schema):
    steps: Raw | None = None
    watchdog: Annotated[Seconds, Field(gt=0)] | None = None


class RotationEntry(Schema):
    copies: Annotated[OneOrMore[Reference], Field(min_length=1)]
    hold: Annotated[int | None, or_word("run", least=1)] = 1
    overlap: Natural = 0
    restart: Natural = 0


class _WorkEntry(Schema):
    cycles: Natural
    reads: OneOrMore[Reference] = ()
    writes: OneOrMore[Reference] = ()


class _CallEntry(Schema):
    call: Reference


class _PushEntry(ChainEntry):
    push: Reference


class _WaitEntry(Schema):
    wait: Reference


class Reader:
    """Makes hand-written nodes. Each may refer to the kinds that are read before it."""

    def __init__(self, names: Namespace, budget: Budget) -> None:
        self._names = names
        self._budget = budget
        self._lock = self._resolver({Lock: "lock"})
        self._memory = self._resolver({Memory: "memory"})
        self._channel = self._resolver({Channel: "channel"})

    def memory(self, name: str, where: Location, entry: MemoryEntry, _: Scope) -> Memory:
        data = entry.dtype.pack(entry.data.read(entry.dtype, (entry.size,))).tobytes() if entry.data else None
        return Memory(
            name=name,
            location=where,
            at=entry.at,
            dtype=entry.dtype,
            size=entry.size,
            address=entry.address,
            span=entry.span,
            source=entry.data,
            initial=data,
            hazards=entry.hazards,
        )

    def lock(self, name: str, where: Location, entry: LockEntry, _: Scope) -> Lock:
        return Lock(name=name, location=where, at=entry.at, initial=entry.initial)

    def rotations(self, written: Mapping[str, document.Node], scope: Scope) -> dict[str, Rotation]:
        rotations = {}
        for operand, node in written.items():
            table = Table(node.location)
            table.update(node if isinstance(node, Table) else {"copies": node})
            entry = read(RotationEntry, table, scope, operand)
            memories = self._memories(entry.copies, scope, node.location)
            rotations[str(operand)] = Rotation(
                node.location, memories, entry.hold, entry.overlap, entry.restart
            )
        return rotations

    def channel(self, name: str, where: Location, entry: ChannelEntry, scope: Scope) -> Channel:
        if entry.tasks and entry.descriptors:
            raise invalid("value", "a channel has `descriptors` or `tasks`, not both", entry.where("tasks"))
        tasks = [self._chain(entry, scope)] if entry.descriptors else []
        for item in entry.tasks:
            tasks += [
                self._chain(read(ChainEntry, task, inner), inner)
                for _, task, inner in self._copies(item, scope)
            ]
        given = entry.written("repeat")
        return Channel(
            name=name,
            location=where,
            at=entry.at,
            direction="s2mm" if entry.direction == "rtp" else entry.direction,
            rtp=entry.direction == "rtp",
            number=entry.number,
            tasks=tuple(tasks),
            repeat=read(Times, given, scope, "repeat") if given and entry.tasks else 1,
        )

    def core(self, name: str, where: Location, entry: CoreEntry, scope: Scope) -> Core:
        verbs: dict[str, Verb] = {"cycles": self._work, "call": self._call, **lock_verbs(self._lock, "every")}
        return Core(
            name=name, location=where, at=entry.at, steps=read_steps(entry.steps, scope, verbs, self._budget)
        )

    def host(self, name: str, where: Location, entry: HostEntry, scope: Scope) -> Host:
        verbs: dict[str, Verb] = {
            "cycles": work,
            "push": self._push,
            "wait": self._wait,
            **lock_verbs(self._lock),
        }
        steps = read_steps(entry.steps, scope, verbs, self._budget) if entry.steps else ()
        return Host(name=name, location=where, steps=steps, watchdog=entry.watchdog)

    def _resolver(self, kinds: Mapping[type, str]) -> Resolver:
        return lambda text, scope, where: self._names.one(text, scope, where, kinds)

    def _copies(self, node: document.Node, scope: Scope) -> list[tuple[str, document.Node, Scope]]:
        return list(copies(node, scope, self._budget))

    def _memories(self, texts: tuple[str, ...], scope: Scope, where: Location) -> tuple[str, ...]:
        names = [name for text in texts for name, _ in self._names.resolve(text, scope, where)]
        return tuple(self._memory(name, scope, where) for name in names)

    def _chain(self, entry: ChainEntry, scope: Scope) -> Chain:
        written = [copy for item in entry.descriptors for copy in self._copies(item, scope)]
        descriptors = tuple(self._descriptor(read(BdEntry, node, inner), inner) for _, node, inner in written)
        if not descriptors:
            raise invalid("missing-key", "a task needs `descriptors`", entry.where())
        runs = None if entry.repeat is None else entry.repeat * len(descriptors)
        if runs is not None and (runs.denominator != 1 or not 0 <= runs < 2**62):
            raise invalid(
                "value", "`repeat` must come to a whole number of descriptors", entry.where("repeat")
            )
        return Chain(descriptors, None if runs is None else int(runs))

    def _descriptor(self, entry: BdEntry, scope: Scope) -> Bd:
        def lock(key: str) -> tuple[str, int] | None:
            node = getattr(entry, key)
            found = list(credits(node, scope, self._lock)) if node else []
            if len(found) > 1:
                message = f"a descriptor can `{key}` one lock; chain another, with no `memory`, for the next"
                raise invalid("value", message, entry.where(key))
            return found[0] if found else None

        for key in ("strides", "padding"):
            if getattr(entry, key) and len(getattr(entry, key)) != len(entry.sizes or ()):
                raise invalid("value", f"`{key}` needs one entry for each of `sizes`", entry.where(key))
        if entry.sizes and not entry.memory:
            raise invalid("missing-key", "a descriptor with `sizes` needs a `memory`", entry.where())
        kinds = {Memory: "memory", Input: "input", Output: "output"}
        memory = entry.memory and self._names.one(entry.memory, scope, entry.where("memory"), kinds)
        access = entry.offset, entry.sizes, entry.strides, entry.padding, entry.words
        return Bd(entry.where(), lock("acquire"), lock("release"), memory, *access, entry.packet)

    def _work(self, table: Table, scope: Scope) -> list[Step]:
        entry, where = read(_WorkEntry, table, scope), table.location
        reads, writes = (self._memories(texts, scope, where) for texts in (entry.reads, entry.writes))
        return [Work(where, entry.cycles, reads, writes)]

    def _call(self, table: Table, scope: Scope) -> list[Step]:
        name = self._names.one(read(_CallEntry, table, scope).call, scope, table.location, {Kernel: "kernel"})
        return [Invoke(table.location, name)]

    def _push(self, table: Table, scope: Scope) -> list[Step]:
        entry = read(_PushEntry, table, scope)
        return [
            Push(table.location, self._channel(entry.push, scope, table.location), self._chain(entry, scope))
        ]

    def _wait(self, table: Table, scope: Scope) -> list[Step]:
        return [
            Wait(table.location, self._channel(read(_WaitEntry, table, scope).wait, scope, table.location))
        ]
