"""This module turns commands into actors and locks.

Each copy and each kernel is an actor, so any may overtake another. A command waits at its `ready` lock for a credit
from the host and one from each command in its wait list, and then at the lock of its unit or link. It tells the
host by `done`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from math import ceil, gcd
from typing import Any, Literal, NamedTuple

from tilesim.design import tables
from tilesim.design.ops import (
    Access,
    Acquire,
    Binding,
    Call,
    Delay,
    Loop,
    Op,
    Ops,
    Release,
    Transfer,
    contiguous,
)
from tilesim.design.tables import Actor, Design, Lock, Memory, Origin, Stream, StreamEnd, Timing
from tilesim.graph.model import Graph, Node
from tilesim.kernel.ir import Operand, Program
from tilesim.machine.dtypes import DType
from tilesim.mapping.origins import origins
from tilesim.offload.commands.model import Command, Copy, DeviceBuffer, Launch, Script
from tilesim.offload.lowering.copies import access, host_arrays, too_deep
from tilesim.offload.lowering.footprints import of_ports
from tilesim.offload.lowering.hazards import hazards
from tilesim.offload.lowering.memories import Layout
from tilesim.offload.lowering.order import Order
from tilesim.offload.lowering.target import Link, Target, constants_of
from tilesim.spec.diagnostics import Diagnostic, Faults

_PROMPT = Timing(lock_latency=0)  # the driver's costs are stated apart


def lower(graph: Graph, target: Target, clock: Fraction, faults: Faults) -> Design:
    """It raises Refused with every fault. A hazard doesn't stop a run, so it is among the Design's remarks."""
    lowering = _Lowering(graph, target)
    for fault in lowering.overruns():
        faults.add(fault)
    faults.raise_if_failed()
    return lowering.design(clock, faults)


def _event(lock: str, credits: int = 1) -> Ops:
    """An event is waited for and not held, so the hold ends at once."""
    return Acquire(lock, credits), Release(lock, 0, ends=(lock, credits))


class _End(NamedTuple):
    memory: str
    dtype: DType
    accesses: tuple[Access, ...]


class _Lowering:
    def __init__(self, graph: Graph, target: Target) -> None:
        self._graph, self._target, self._driver = graph, target, target.driver
        (self._script,) = graph.every(Script)
        self._setup, self._iteration = (
            Order(commands, self._driver.in_order, self._unit)
            for commands in (self._script.setup, self._script.iteration)
        )
        self._layout = Layout(graph, target)
        constants = self._constants(self._setup.launches + self._iteration.launches)
        dtypes = [each.dtype for each in graph.every(DeviceBuffer)] + [each.dtype for each in constants]
        self._word = gcd(*(dtype.bytes for dtype in dtypes))
        self._locks: dict[str, Lock] = {}
        self._streams: dict[str, Stream] = {}
        self._kernels: dict[str, tables.Kernel] = {}
        self._actors: dict[str, Actor] = {}
        self._movers: dict[Copy, str] = {}
        commands = self._script.setup + self._script.iteration
        self._origins = origins(graph, {command.name: command.family for command in commands})
        for kernel, memories in self._layout.operands.items():
            for operand in memories:
                self._within(kernel.name, operand)

    def _within(self, name: str, suffix: str) -> str:
        """Names a part of something, which has the same origin."""
        node, family, *_ = self._origins[name]
        self._origins[f"{name}.{suffix}"] = Origin(node, f"{family}.{suffix}")
        return f"{name}.{suffix}"

    def overruns(self) -> Iterator[Diagnostic]:
        yield from self._layout.overflows()
        for command in (*self._setup.commands, *self._iteration.commands):
            if isinstance(command, Copy):
                yield from too_deep(command, self._driver.dimensions)

    def design(self, clock: Fraction, faults: Faults) -> Design:
        graph, script = self._graph, self._script
        program = self._lower(self._setup, 1) + self._lower(self._iteration, graph.iterations)
        host = Actor(**_part(script.name, script), kind="host", program=program, timing=_PROMPT)
        arrays = host_arrays(self._movers, graph.rates.once, self._word, faults)
        return Design(
            name=graph.name,
            clock=clock,
            iterations=graph.iterations,
            memories=self._layout.memories,
            arrays=arrays,
            locks=self._locks,
            streams=self._streams,
            kernels=self._kernels,
            actors={host.name: host, **self._actors},
            word=self._word,
            bank_pair=1,
            lock_limit=len(self._locks),  # no wait list is longer
            task_queue=1,
            dram=self._driver.dram,
            usage=self._layout.usage,
            remarks=(*faults.diagnostics, *dict.fromkeys(self._remarks())),
            origins=self._origins,
            expectations=graph.expectations,
        )

    def _remarks(self) -> Iterator[Diagnostic]:
        yield from self._target.remarks(self._iteration, self._layout.operands)
        for kernel in (launch.kernel for launch in self._setup.launches + self._iteration.launches):
            for note in kernel.program.notes:
                yield Diagnostic(
                    "remark", f"`{self._graph.family(kernel.name)}`: {note}", kernel.location, severity="note"
                )
        yield from hazards(self._setup, self._iteration, self._graph.iterations > 1)

    def _unit(self, command: Command) -> str:
        if isinstance(command, Copy):
            return self._link(command).name
        assert isinstance(command, Launch)
        return self._target.unit(command.kernel).name

    def _link(self, copy: Copy) -> Link:
        return self._driver.upload if copy.upward else self._driver.download

    def _lock(self, name: str, user: Command, kind: Literal["full", "arbiter"] = "full") -> str:
        self._locks.setdefault(name, Lock(**_part(name, user), kind=kind, initial=int(kind == "arbiter")))
        return name

    def _lower(self, order: Order, times: int) -> Ops:
        """This makes the actors of some commands, and returns the host's program for them."""
        ready = {
            command: self._lock(self._within(command.name, "ready"), command) for command in order.commands
        }
        done = {
            command: self._lock(self._within(command.name, "done"), command) for command in order.commands
        }
        signals = {command: [Release(done[command])] for command in order.commands}
        for command, waits in order.queue_waits.items():
            for earlier in waits:
                signals[earlier].append(Release(ready[command]))
        host: list[Op] = []
        work: dict[str, Actor] = {}
        uploaded: set[Memory] = set()
        for command in order.commands:
            if isinstance(command, Launch):
                missing = [memory for memory in self._constants([command]) if memory not in uploaded]
                uploaded.update(missing)
                for memory in missing:
                    steps, actors = self._upload(memory, command)
                    host += steps
                    work |= {actor.name: actor for actor in actors}
            host += (op for earlier in order.host_waits[command] for op in _event(done[earlier]))
            host += Delay(self._driver.enqueue), Release(ready[command])
            start, end = _event(ready[command], 1 + len(order.queue_waits[command])), tuple(signals[command])
            for actor in self._command(command, order, start, end):
                _extend(work, actor, actor.program)
        for actor in work.values():
            _extend(self._actors, actor, (Loop(times, actor.program),))
        host += (op for earlier in order.last_waits for op in _event(done[earlier]))
        return (Loop(times, tuple(host)),) if host else ()

    def _constants(self, launches: Sequence[Launch]) -> list[Memory]:
        return constants_of(launches, self._layout.operands) if self._driver.uploads_constants else []

    def _upload(self, constant: Memory, launch: Launch) -> tuple[Ops, list[Actor]]:
        """The host starts the copy of a kernel's constant, and waits for it. These are its steps and actors."""
        name, whole = self._within(constant.name, "upload"), (contiguous(constant.nbytes // self._word),)
        original = replace(constant, name=self._within(constant.name, "original"), tile=None, address=None)
        self._layout.memories[original.name] = original
        ready, done = (
            self._lock(self._within(name, "ready"), launch),
            self._lock(self._within(name, "done"), launch),
        )
        source, sink = (_End(memory.name, memory.dtype, whole) for memory in (original, constant))
        actors = self._hop(launch, name, self._driver.upload, source, sink, _event(ready), (Release(done),))
        return (Delay(self._driver.enqueue), Release(ready), *_event(done)), actors

    def _command(self, command: Command, order: Order, start: Ops, end: Ops) -> list[Actor]:
        if isinstance(command, Launch):
            return [self._launch(command, order, start, end)]
        assert isinstance(command, Copy)
        actors = self._copy(command, start, end)
        self._movers[command] = actors[0 if command.upward else -1].name
        return actors

    def _launch(self, launch: Launch, order: Order, start: Ops, end: Ops) -> Actor:
        kernel, unit = launch.kernel, self._target.unit(launch.kernel)
        memories = self._layout.operands[kernel]
        self._kernels[launch.name] = tables.Kernel(
            name=launch.name,
            owner=kernel.name,
            location=kernel.location,
            tile=unit.tile,
            bindings=tuple(
                Binding(o.name, _role(o, kernel.program), (memories[o.name].name,), o.nbytes)
                for o in kernel.program.operands
            ),
            program=kernel.program,
            schedule=self._target.cost(launch, order, self._layout.operands),
            cycles=kernel.cycles,
        )
        program = *start, *self._holding(unit.name, launch, (Call(launch.name),)), *end
        timing = Timing(lock_latency=self._driver.launch)
        return Actor(
            **_part(kernel.name, kernel), tile=unit.tile, kind="core", program=program, timing=timing
        )

    def _holding(self, unit: str, user: Command, work: Ops) -> Ops:
        return Acquire(self._lock(unit, user, "arbiter")), *work, Release(unit, ends=(unit, 1))

    def _copy(self, copy: Copy, start: Ops, end: Ops) -> list[Actor]:
        """An array that isn't page-aligned goes by way of one that is."""
        dtype, words = copy.buffer.dtype, copy.buffer.dtype.bytes // self._word
        array = _End(copy.port.name, dtype, tuple(access(tiling, words) for tiling in copy.pattern.tilings))
        buffer = _End(copy.buffer.name, dtype, (contiguous(copy.pattern.count * words, copy.offset * words),))
        source, sink = (array, buffer) if copy.upward else (buffer, array)
        crossing = copy.name, self._link(copy)
        if copy.aligned or not self._driver.staging:
            return self._hop(copy, *crossing, source, sink, start, end)
        staged = Memory(
            **_part(self._within(copy.name, "staged"), copy),
            dtype=dtype,
            nbytes=copy.pattern.count * dtype.bytes,
        )
        self._layout.memories[self._lock(staged.name, copy)] = staged
        middle = _End(staged.name, dtype, (contiguous(copy.pattern.count * words),))
        first, second = [(self._within(copy.name, "copy"), self._driver.staging), crossing][
            :: 1 if copy.upward else -1
        ]
        return [
            *self._hop(copy, *first, source, middle, start, (Release(staged.name),)),
            *self._hop(copy, *second, middle, sink, _event(staged.name), end),
        ]

    def _hop(
        self, user: Command, name: str, link: Link, source: _End, sink: _End, start: Ops, end: Ops
    ) -> list[Actor]:
        """The sender takes the link; the receiver always listens, and tells of the end."""
        period = self._word / link.bytes_per_cycle
        ends = StreamEnd(period), StreamEnd(period, link.latency, ceil((link.latency + 1) / period))
        self._streams[name] = Stream(**_part(name, user), ends=ends, word=self._word, dtype=source.dtype)
        sends, receives = (
            tuple(Transfer(name, number, side.memory, each) for each in side.accesses)
            for number, side in enumerate((source, sink))
        )
        sender = *start, *self._holding(link.name, user, sends)
        return [
            Actor(
                **_part(name, user), kind="dma", program=sender, timing=_PROMPT, way="mm2s", dram=link.dram
            ),
            Actor(
                **_part(self._within(name, "end"), user),
                kind="port",
                program=(*receives, *end),
                timing=_PROMPT,
                way="s2mm",
            ),
        ]


def _role(operand: Operand, program: Program) -> str:
    """A kernel that works in place reads its output too."""
    return "inout" if operand.role == "out" and of_ports(program)[operand.name].reads else operand.role


def _extend(actors: dict[str, Actor], actor: Actor, more: Ops) -> None:
    """The launches of one kernel use the same buffers, so one actor runs them in turn."""
    before = actors[actor.name].program if actor.name in actors else ()
    actors[actor.name] = replace(actor, program=before + more)


def _part(name: str, user: Command | Node) -> dict[str, Any]:
    return {"name": name, "owner": name, "location": user.location}
