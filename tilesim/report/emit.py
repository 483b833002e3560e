"""Writes a mapped Design as a workload of memories, locks, descriptor chains and core steps."""

import os
import re
from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import yaml

from tilesim.design import tables
from tilesim.design.ops import (
    Access,
    Acquire,
    Call,
    Delay,
    Descriptor,
    Dimension,
    Loop,
    Op,
    Push,
    Release,
    Task,
    Transfer,
    Wait,
    contiguous,
    walk,
)
from tilesim.design.tables import Actor, Design
from tilesim.formats import arrays
from tilesim.graph.handwritten import Host, Memory
from tilesim.graph.model import End, Graph, Input, Kernel, Link, Output, Port
from tilesim.machine.dtypes import DType
from tilesim.machine.model import Machine
from tilesim.mapping.wiring import channel_names

Entry = dict[str, Any]


def emit(design: Design, graph: Graph, machine: Machine, folder: Path | None) -> str:
    """Paths are relative to `folder`, or absolute if there is none."""
    workload = _given(**_Emitter(design, graph, machine, folder).workload())
    header = f"# `{graph.name}` as mapped to `{machine.name}`, written by `tilesim check --emit`.\n"
    return header + yaml.dump(workload, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=110)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_multi_representer(str, lambda dumper, text: dumper.represent_str(str(text)))


def _given(**entry: Any) -> Entry:
    return {key: value for key, value in entry.items() if value not in (None, {}, [])}


def _unless(default: object, value: object) -> object:
    return None if value == default else value


def _count(value: Fraction | int | None, endless: str = "forever") -> int | str:
    return endless if value is None else int(value) if value % 1 == 0 else str(value)


class _Emitter:
    def __init__(self, design: Design, graph: Graph, machine: Machine, folder: Path | None) -> None:
        self._design, self._graph, self._machine, self._folder = design, graph, machine, folder
        self._taken = {
            "host",
            *(node.name for node in graph.nodes.values() if isinstance(node, Port | Kernel)),
        }
        self._memories = self._renamed(design.memories) | {name: name for name in design.arrays}
        self._locks = self._renamed(name for name, lock in design.locks.items() if lock.kind != "arbiter")
        self._channels = self._renamed(
            name
            for name, actor in design.actors.items()
            if actor.kind == "dma" or any(isinstance(op, Task) for op, _ in walk(actor.program))
        )
        self._streams, self._ends = channel_names(graph)

    def workload(self) -> Entry:
        design, graph = self._design, self._graph
        cores = [actor for actor in design.actors.values() if actor.kind == "core"]
        core_names = self._renamed(
            f"{core.name}_core" if core.name in design.kernels else core.name for core in cores
        )
        return {
            "format": 1,
            "name": graph.name,
            "iterations": graph.iterations,
            "inputs": {port.name: self._input(port) for port in graph.every(Input)},
            "outputs": {port.name: self._output(port) for port in graph.every(Output)},
            "memories": {self._memories[name]: self._memory(row) for name, row in design.memories.items()},
            "locks": {
                new: _given(at=_at(design.locks[name]), initial=design.locks[name].initial or None)
                for name, new in self._locks.items()
            },
            "kernels": {kernel.name: self._kernel(kernel) for kernel in graph.every(Kernel)},
            "channels": {new: self._channel(design.actors[name]) for name, new in self._channels.items()},
            "cores": {
                new: {"at": _at(core), "steps": self._steps(core.program)}
                for core, new in zip(cores, core_names.values(), strict=True)
            },
            "links": [self._link(link) for link in graph.links if self._streams[link] in design.streams],
            "host": next((self._host(host) for host in graph.every(Host)), None),
        }

    def _renamed(self, names: Iterable[str]) -> dict[str, str]:
        """Identifiers for the Design's names: `conv[0].in.1` becomes `conv_0_in_1`."""
        renamed = {}
        for name in names:
            new = re.sub(r"\W+", "_", name.replace("->", "_to_").replace("<-", "_from_")).strip("_")[:100]
            new = name if re.fullmatch(r"\w+(\[[\d,]+\])?", name) and name not in self._taken else new
            while new in self._taken or not (new[:1].isalpha() or new[:1] == "_"):
                new = f"_{new}"
            self._taken.add(new)
            renamed[name] = new
        return renamed

    def _path(self, path: Path) -> str:
        return (
            os.path.relpath(path.resolve(), self._folder.resolve()) if self._folder else str(path.resolve())
        )

    def _value(self, value: object) -> Any:
        """A kernel's argument, or an array."""
        if isinstance(value, arrays.File):
            return _given(file=self._path(value.path), hex=value.hexadecimal or None)
        if isinstance(value, arrays.Random):
            return _given(random=value.seed, low=value.low, high=value.high, whole=value.whole or None)
        if isinstance(value, arrays.Listed):
            return [int(n) if n.is_integer() else n for n in value.numbers]
        if isinstance(value, arrays.Source):
            return "ramp" if isinstance(value, arrays.Ramp) else "zeros"
        if isinstance(value, tuple):
            return [self._value(item) for item in value]
        return value.name if isinstance(value, DType) else value

    def _port(self, port: Port) -> Entry:
        actor = self._design.actors.get(port.name)
        clock, rate = (value and f"({value}) Hz" for value in (port.clock, port.rate))
        return _given(
            via=port.via,
            bits=port.bits or None,
            clock=clock or None,
            rate=rate,
            pad=port.pad or None,
            at=actor and _at(actor),
        )

    def _input(self, port: Input) -> Entry:
        return {
            "dtype": port.dtype.name,
            "size": port.size - port.pad,
            "data": self._value(port.source),
            **self._port(port),
        }

    def _output(self, port: Output) -> Entry:
        array = self._design.arrays[port.name]
        return self._port(port) | _given(
            dtype=array.dtype.name,
            shape=list(array.shape),
            file=port.file and self._path(port.file),
            expect=self._value(port.expect),
            tolerance=port.tolerance or None,
            print=port.print,
        )

    def _memory(self, row: tables.Memory) -> Entry:
        node = self._graph.nodes.get(row.name)
        by_hand = node if isinstance(node, Memory) else None
        data = by_hand and by_hand.source
        # A sketch's steps say nothing of which copy they touch, so its blocks can't be tracked.
        stepped = any(
            row.name in binding.copies
            for kernel in self._graph.every(Kernel)
            if kernel.steps
            for binding in self._design.kernels[kernel.name].bindings
        )
        return _given(
            at=_at(row),
            dtype=row.dtype.name,
            size=-(-row.nbytes // row.dtype.bytes),
            address=row.address,
            span=row.spans or None,
            data=self._value(data),
            hazards=False if stepped or (by_hand and not by_hand.hazards) else None,
        )

    def _kernel(self, kernel: Kernel) -> Entry:
        row = self._design.kernels[kernel.name]
        memories = {}
        for binding in row.bindings:
            copies = [self._memories[name] for name in binding.copies]
            overlap = binding.overlap // kernel.operands[binding.operand].dtype.bytes
            extras = _given(
                hold=_unless(1, _count(binding.hold, "run")),
                overlap=overlap or None,
                restart=binding.restart or None,
            )
            memories[binding.operand] = {"copies": copies, **extras} if extras else copies
        if kernel.code is None:
            sides = {
                role: {
                    o.name: {"dtype": o.dtype.name, "size": o.size}
                    for o in kernel.operands.values()
                    if o.role == role
                }
                for role in ("in", "out")
            }
            return _given(**sides, cycles=row.cycles) | {"memories": memories}
        use = kernel.code.use
        arguments = {name: self._value(value) for name, value in kernel.code.arguments.items()}
        entry = {"use": use if isinstance(use, str) else f"{self._path(use[0])}:{use[1]}", "with": arguments}
        return _given(**entry, cycles=row.cycles) | {"memories": memories}

    def _channel(self, actor: Actor) -> Entry:
        entry = _given(
            at=_at(actor), direction=actor.way if actor.kind == "dma" else "rtp", number=actor.number
        )
        first, *rest = actor.program or (Loop(1, ()),)
        repeat, ops = (
            (first.count, first.body) if isinstance(first, Loop) and not rest else (1, actor.program)
        )
        tasks = [self._task(task) for task in _unrolled(ops)]
        if len(tasks) == repeat == 1:
            return entry | tasks[0]
        return entry | _given(tasks=tasks, repeat=_unless(1, _count(repeat)))

    def _task(self, task: Task) -> Entry:
        chain = task.chain[:: task.iterations]
        repeat = None if task.runs is None else Fraction(task.runs, len(task.chain))
        return _given(
            descriptors=[self._descriptor(bd, task) for bd in chain], repeat=_unless(1, _count(repeat))
        )

    def _descriptor(self, descriptor: Descriptor, task: Task) -> Entry:
        acquire, transfer, release = descriptor.acquire, descriptor.transfer, descriptor.release
        assert isinstance(acquire, Acquire | None) and isinstance(release, Release | None)
        access = self._access(transfer, task) if transfer else {}
        return _given(
            acquire=acquire and self._credits(acquire), **access, release=release and self._credits(release)
        )

    def _access(self, transfer: Transfer, task: Task) -> Entry:
        offset, dimensions = transfer.access
        if task.iterations > 1 and (second := task.chain[1].transfer):
            dimensions += (Dimension(task.iterations, second.access.offset - offset),)
        outer_first, entry = dimensions[::-1], {"memory": self._memories[transfer.memory]}
        row = self._design.memories.get(transfer.memory) or self._design.arrays[transfer.memory]
        stream = self._design.streams[transfer.stream]
        if Access(offset, dimensions) != contiguous(row.nbytes // stream.word):
            entry |= _given(
                offset=offset or None,
                sizes=[d.wrap for d in outer_first],
                strides=[d.step for d in outer_first],
                padding=[[d.before, d.after] for d in outer_first]
                if any(d.padded for d in dimensions)
                else None,
                words=True if stream.word != row.dtype.bytes else None,
            )
        return entry | _given(packet=transfer.packet)

    def _credits(self, op: Acquire | Release) -> str | dict[str, int]:
        return self._locks[op.lock] if op.count == 1 else {self._locks[op.lock]: op.count}

    def _steps(self, ops: Iterable[Op]) -> list[Entry]:
        return [step for op in ops if (step := self._step(op))]

    def _step(self, op: Op) -> Entry | None:
        if isinstance(op, Acquire | Release):
            verb = "acquire" if isinstance(op, Acquire) else "release"
            return _given(**{verb: self._credits(op)}, every=_unless(1, op.every))
        if isinstance(op, Loop):
            return {"repeat": _count(op.count), "steps": self._steps(op.body)}
        if isinstance(op, Call) and op.kernel in self._graph.nodes:
            return {"call": op.kernel}
        if isinstance(op, Call):
            work = self._design.kernels[op.kernel]
            reads, writes = (
                [self._memories[b.operand] for b in work.bindings if b.role == role] for role in ("in", "out")
            )
            return _given(cycles=work.cycles, reads=reads, writes=writes)
        if isinstance(op, Push):
            return {"push": self._channels[op.channel], **self._task(op.task)}
        if isinstance(op, Wait):
            return {"wait": self._channels[op.channel]}
        return {"cycles": op.cycles} if isinstance(op, Delay) else None

    def _link(self, link: Link) -> Entry:
        def name(end: End) -> str:
            return self._channels.get(self._ends[end], end.name)

        once = (
            link in self._graph.rates.once
            and isinstance(link.source.node, Input)
            and link.source.node.via != "dram"
        )
        entry = {"from": name(link.source), "to": [name(end) for end in link.targets]}
        return _given(**entry, hold="run" if once else None, packet=link.packet, arbiter=link.arbiter)

    def _host(self, host: Host) -> Entry:
        actor = self._design.actors.get(host.name)
        steps = self._steps(actor.program)[0]["steps"] if actor else None
        return _given(watchdog=host.watchdog and f"({host.watchdog}) s", steps=steps)


def _at(part: tables.Part) -> list[int] | None:
    return list(part.tile) if part.tile else None


def _unrolled(ops: Iterable[Op]) -> Iterator[Task]:
    for op in ops:
        if isinstance(op, Loop):
            yield from list(_unrolled(op.body)) * (op.count or 0)
        elif isinstance(op, Task) and op.chain:
            yield op
