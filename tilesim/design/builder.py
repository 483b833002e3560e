"""Every front end makes its Design with a Builder. The backend then fills in what was left open."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import count
from math import ceil
from typing import Literal

from tilesim.design.descriptors import Bd, accesses
from tilesim.design.dram import Dram, MemoryChannels
from tilesim.design.ops import (
    Access,
    Acquire,
    Binding,
    Call,
    Delay,
    Descriptor,
    Loop,
    Move,
    Op,
    Ops,
    Push,
    Release,
    Task,
    Transfer,
    rewrite,
    walk,
)
from tilesim.design.tables import (
    Actor,
    Connection,
    Design,
    Endpoint,
    HostArray,
    Kernel,
    Lock,
    Memory,
    Timing,
    Watchdog,
)
from tilesim.kernel import schedule
from tilesim.kernel.ir import Operand
from tilesim.machine.dtypes import DType, uint32
from tilesim.machine.model import DmaDirection, Host, Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, Refused, invalid

HOST = "host"
NOWHERE = Endpoint("")


class Builder:
    """A builder gathers rows in any order, but a connection comes before the tasks and calls that use it."""

    def __init__(self, machine: Machine, name: str, iterations: int, faults: Faults) -> None:
        self.machine, self.faults = machine, faults
        self.memories: dict[str, Memory] = {}
        self.arrays: dict[str, HostArray] = {}
        self.locks: dict[str, Lock] = {}
        self.kernels: dict[str, Kernel] = {}
        self.actors: dict[str, Actor] = {}
        self.connections: dict[str, Connection] = {}
        self._name, self._iterations = name, iterations
        self._attached: dict[Endpoint, list[tuple[Connection, int]]] = defaultdict(list)
        self._watchdog: Watchdog | None = None

    def add(self, *rows: Memory | HostArray | Lock | Kernel | Actor | Connection) -> None:
        """A row replaces an earlier one of its kind and name."""
        for row in rows:
            match row:
                case Memory():
                    self.memories[row.name] = row
                case HostArray():
                    self.arrays[row.name] = row
                case Lock():
                    self.locks[row.name] = row
                case Kernel():
                    self.kernels[row.name] = row
                case Actor():
                    self.actors[row.name] = row
                case Connection():
                    self.connections[row.name] = row
                    for number, end in enumerate(row.ends):
                        self._attached[end].append((row, number))

    def channel(
        self, name: str, where: Location, tile: Tile, way: DmaDirection, number: int | None = None
    ) -> None:
        """Declares a DMA channel. It runs what `program` gives it, or what the host pushes."""
        row = dma_channel(self.machine, name, name, where, way, dram=tile.row == 0)
        self.add(replace(row, tile=tile, number=number))

    def program(self, actor: str, ops: Ops) -> None:
        self.add(replace(self.actors[actor], program=ops))

    def core(
        self,
        name: str,
        where: Location,
        tile: Tile,
        ops: Ops,
        stack: int | None = None,
        stack_tile: Tile | None = None,
    ) -> None:
        locks, wake = self.machine.locks, self.machine.compute.startup
        timing = Timing(locks.core_latency, locks.core_interval, locks.core_stall, wake=wake)
        core = Actor(
            name=name, owner=name, location=where, tile=tile, kind="core", program=ops, timing=timing
        )
        self.add(replace(core, stack=stack, stack_tile=stack_tile))

    def host(self, where: Location, launch: Ops, watchdog: Fraction | None = None) -> None:
        """The host runs `launch` once in each iteration."""
        self._watchdog = Watchdog(watchdog, where) if watchdog else None
        if launch:
            program, timing = (Loop(self._iterations, launch),), _host_timing(self.machine.host)
            self.add(
                Actor(name=HOST, owner=HOST, location=where, kind="host", program=program, timing=timing)
            )

    def connect(
        self,
        name: str,
        where: Location,
        source: Endpoint,
        targets: Sequence[Endpoint],
        dtype: DType = uint32,
        packet: int | None = None,
        arbiter: str | None = None,
        kind: Literal["switched", "cascade", "rtp", "open"] = "switched",
        fifos: tuple[int, ...] = (),
    ) -> Connection:
        """Packets for one receiver merge into one stream, and meet at one arbiter."""
        words = {"cascade": self.machine.core.cascade_bytes, "rtp": dtype.bytes}
        unique = unused(name, self.connections)
        merging = [
            other for other, number in self._attached[targets[0]] if number and other.packet is not None
        ]
        connection = Connection(
            name=unique,
            owner=name,
            location=where,
            kind=kind,
            ends=(source, *targets),
            stream=merging[0].stream if merging and packet is not None else unique,
            word=words.get(kind, self.machine.dma.word),
            dtype=dtype,
            fifos=fifos if any(fifos) else (),
            packet=packet,
            arbiter=None if packet is None else arbiter or targets[0].name,
        )
        self.add(connection)
        return connection

    def task(self, channel: str, chain: Sequence[Bd], runs: int | None) -> Task:
        """The task runs `runs` descriptors, going round the chain. A descriptor's fault goes to `faults`."""
        descriptors: list[Descriptor] = []
        held = None
        for bd in chain:
            release = bd.release
            if isinstance(bd.acquire, Acquire):
                held = bd.acquire.lock, bd.acquire.count
            if isinstance(release, Release):
                release, held = replace(release, ends=held), None
            transfers: Sequence[Transfer | None] = [None]
            with self.faults.gathering():
                transfers = self._transfers(self.actors[channel], bd, alone=len(chain) == 1) or transfers
            descriptors += (
                Descriptor(bd.acquire, t, release, bd.id, location=bd.location) for t in transfers
            )
        repeats = len(descriptors) // len(chain)
        return Task(tuple(descriptors), runs and runs * repeats, repeats)

    def _transfers(self, channel: Actor, bd: Bd, alone: bool) -> list[Transfer]:
        if bd.memory is None:
            return []
        assert channel.tile
        sending, memory = channel.way == "mm2s", self.memories.get(bd.memory) or self.arrays[bd.memory]
        connection, end = self._connection(channel, bd)
        chain = accesses(bd, memory, connection.word, self.machine.kind(channel.tile).dma, sending, alone)
        return [
            replace(transfer, pad_value=bd.pad_value, header=bd.header)
            for transfer in transfers_on(connection, end, bd.memory, chain)
        ]

    def _connection(self, channel: Actor, bd: Bd) -> tuple[Connection, int]:
        here, sending = Endpoint(channel.name), channel.way == "mm2s"
        if not self._attached[here]:
            source, target = (here, NOWHERE) if sending else (NOWHERE, here)
            self.connect(channel.name, channel.location, source, [target], kind="open")
        found = self._attached[here]
        if sending and bd.packet is not None and found[0][0].kind != "open":
            found = [(connection, end) for connection, end in found if connection.packet == bd.packet]
        if not found or (sending and len(found) > 1):
            message = f"the descriptor's `packet` must pick one of the links from `{channel.name}`"
            raise invalid("link", message, bd.location)
        return found[0]

    def move(self, end: Endpoint, sending: bool | None = None, nbytes: int | None = None) -> Move:
        """A core moves `nbytes` of a stream or the cascade. By default that is one word of it."""
        where = (self.kernels.get(end.name) or self.actors[end.name]).location
        fitting = [pair for pair in self._attached[end] if sending in (None, pair[1] == 0)]
        if not fitting:
            raise Refused(Diagnostic("link", f"nothing is connected to `{end.operand or end.name}`", where))
        connection, number = fitting[-1]
        words, rest = divmod(nbytes or connection.word, connection.word)
        if rest:
            message = f"a stream carries words of {connection.word} B, but `{end.operand}` moves {nbytes} B at a time"
            raise Refused(Diagnostic("alignment", message, where, connection.word, nbytes, "bytes"))
        return Move(connection.stream, number, words, end.operand or end.name)

    def call(self, kernel: str, where: Location | None = None) -> Call:
        """A call of a kernel with stream ports holds its moves, and the delays between them."""

        def move(name: str, nbytes: int) -> Op:
            port = Endpoint(kernel, name)
            return (
                Delay(0)
                if self.faults.failed and not self._attached[port]
                else self.move(port, nbytes=nbytes)
            )

        cost = self.kernels[kernel].schedule
        timeline = cost.timeline if isinstance(cost, schedule.Schedule) else ()
        return Call(kernel, call_body(timeline, move), location=where)

    def build(self) -> Design:
        """Within a cycle the host wakes first, then the ports, the channels and the cores."""
        machine = self.machine
        actors = sorted(
            map(_prefetching, map(self._with_holds, self.actors.values())),
            key=lambda actor: (actor.kind != "host", actor.kind == "core", actor.owner not in self.arrays),
        )
        design = Design(
            name=self._name,
            clock=machine.clock,
            iterations=self._iterations,
            memories=dict(self.memories),
            arrays=dict(self.arrays),
            locks=dict(self.locks),
            streams={},
            kernels=dict(self.kernels),
            actors={actor.name: actor for actor in actors},
            word=machine.dma.word,
            bank_pair=machine.compute.bank_pair,
            lock_limit=self._lock_limit(),
            task_queue=machine.host.task_queue,
            dram=_dram(machine),
            connections=dict(self.connections),
            watchdog=self._watchdog,
            machine=machine.name,
            memory_rows=machine.memory_rows,
        )
        shares: dict[str, Counter[str]] = defaultdict(Counter)
        for channel, transfer, runs in array_transfers(design):
            shares[transfer.memory][channel] += transfer.words * runs
        arrays = {
            name: replace(row, shares={**row.shares, **shares[name]}) for name, row in self.arrays.items()
        }
        return replace(design, arrays=arrays)

    def _lock_limit(self) -> int:
        """A pair that stands for binary locks counts them all, and the host's own locks count any arrivals."""
        counts: Counter[str] = Counter()
        for lock in self.locks.values():
            if lock.binary or not lock.tile:
                counts[lock.binary or lock.name] += (
                    lock.initial if lock.tile else max(lock.initial, len(self.actors))
                )
        return max([self.machine.locks.max_value, *counts.values()])

    def _with_holds(self, actor: Actor) -> Actor:
        """Tells each release of a core or the host whose hold it ends.

        A descriptor shows a pair of locks by acquiring one and releasing the other. The rest pair up in order.
        """
        ops = [op for op, _ in walk(actor.program)] if actor.kind in ("core", "host") else []
        if all(op.ends for op in ops if isinstance(op, Release)):
            return actor
        taken = dict.fromkeys(op.lock for op in ops if isinstance(op, Acquire))
        given = dict.fromkeys(op.lock for op in ops if isinstance(op, Release))
        channels = (other for other in self.actors.values() if other.way)
        releases = (op for channel in channels for op, _ in walk(channel.program) if isinstance(op, Release))
        partners = {op.ends[0]: op.lock for op in releases if op.ends and op.lock in taken}
        partners |= {lock: lock for lock in given if lock in taken and lock not in partners}
        left = [lock for lock in taken if lock not in partners.values()]
        partners |= dict(zip([lock for lock in given if lock not in partners], left, strict=False))

        def paired(op: Op) -> Op:
            if isinstance(op, Release) and not op.ends and op.lock in partners:
                return replace(op, ends=(partners[op.lock], op.count))
            return op

        return replace(actor, program=rewrite(actor.program, paired))


def call_body(timeline: Sequence[schedule.Step], move: Callable[[str, int], Op]) -> Ops:
    """`move` gives the operation that moves so many bytes through one of the kernel's ports."""

    def lowered(step: schedule.Step) -> Op:
        if isinstance(step, schedule.Repeat):
            return Loop(step.count, tuple(map(lowered, step.steps)))
        return Delay(step.cycles) if isinstance(step, schedule.Run) else move(step.port, step.nbytes)

    return tuple(map(lowered, timeline))


def dma_channel(
    machine: Machine, name: str, owner: str, where: Location, way: DmaDirection, dram: bool
) -> Actor:
    """Returns a channel that has no tile or program yet."""
    timing = Timing(machine.locks.dma_latency, machine.locks.dma_interval, gap=machine.dma.descriptor_gap)
    if dram and (memory := machine.interface.dram):
        start, drain = (memory.read_latency, 0) if way == "mm2s" else (0, memory.write_latency)
        timing = timing._replace(start=start, drain=drain, prefetches=memory.prefetch)
    return Actor(
        name=name, owner=owner, location=where, kind="dma", program=(), timing=timing, way=way, dram=dram
    )


def _prefetching(actor: Actor) -> Actor:
    """A channel that never waits for a lock has all its tasks queued at once, so only the first waits for DRAM."""
    timing = actor.timing
    if not (timing.prefetches and actor.program) or any(
        isinstance(op, Acquire) for op, _ in walk(actor.program)
    ):
        return actor
    return replace(actor, timing=timing._replace(start=0, wake=timing.wake + timing.start))


def _dram(machine: Machine) -> Dram | None:
    if not (dram := machine.interface.dram):
        return None
    reads, writes = (rate and rate / machine.clock for rate in (dram.read_bandwidth, dram.write_bandwidth))
    channel = dram.read_efficiency and dram.read_efficiency * machine.stream.width
    memory = None
    if given := dram.memory_channels:
        words = max(1, given.interleave // machine.dma.word)
        memory = MemoryChannels(given.count, words, given.bandwidth / machine.clock)
    return Dram(dram.bandwidth / machine.clock, dram.burst, reads, writes, channel, memory)


def _host_timing(host: Host) -> Timing:
    return Timing(
        lock_interval=host.command_cycles if host.write_cycles is None else host.write_cycles,
        push=host.command_cycles,
        descriptor=host.descriptor_cycles,
        token=host.token_cycles,
        store=host.write_cycles or 0,
    )


def transfers_on(connection: Connection, end: int, memory: str, chain: Iterable[Access]) -> list[Transfer]:
    packet = None if end else connection.packet
    return [Transfer(connection.stream, end, memory, access, packet) for access in chain]


def bind(
    operand: Operand, copies: tuple[str, ...], hold: int | None, overlap: int, restart: int, machine: Machine
) -> Binding:
    """`overlap` counts elements."""
    nbytes, copy = overlap * operand.dtype.bytes, machine.compute.margin_copy
    cycles = copy.setup + ceil(nbytes / copy.bytes_per_cycle) if nbytes else 0
    return Binding(operand.name, operand.role, copies, operand.nbytes, hold, nbytes, cycles, restart)


def array_transfers(design: Design) -> Iterator[tuple[str, Transfer, int]]:
    """Yields each DMA transfer on a host array, with its channel and how often it runs in an iteration.

    An iteration is once through a channel's own tasks, or those that a launch pushes.
    """
    own = ((a.name, *each) for a in design.actors_of("dma") if a.dram for each in walk(a.program))
    tasks = [(channel, op, 1) for channel, op, _ in own if isinstance(op, Task)]
    for host in design.actors_of("host"):
        tasks += ((op.channel, op.task, n or 1) for op, n in walk(host.launch) if isinstance(op, Push))
    for channel, task, times in tasks:
        once_through = task if task.runs is not None else replace(task, runs=len(task.chain))
        for op, runs in walk((once_through,), times):
            if isinstance(op, Transfer) and op.memory in design.arrays and runs:
                yield channel, op, runs


def unused(name: str, taken: Container[str]) -> str:
    """Returns the name, with a number after it if it is taken."""
    candidates = (name if n == 1 else f"{name}#{n}" for n in count(1))
    return next(candidate for candidate in candidates if candidate not in taken)
