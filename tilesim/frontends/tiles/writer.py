"""The writer turns a Design into a workload of memories, locks, descriptor chains and core steps."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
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
    LockOp,
    Loop,
    Move,
    Op,
    Push,
    Release,
    Task,
    Transfer,
    Turn,
    Wait,
    contiguous,
    walk,
)
from tilesim.design.tables import Actor, Connection, Design, Endpoint, HostArray, Lock
from tilesim.formats import arrays
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Invalid
from tilesim.spec.text import printable

Entry = dict[str, Any]


def emit(design: Design, folder: Path | None) -> str:
    """Paths are relative to `folder`, or absolute if there is none."""
    if faults := list(_inexpressible(design)):
        raise Invalid(*faults)
    workload = _given(**_Writer(design, folder).workload())
    title = printable(f"`{design.name}` as mapped to `{design.machine}`")
    header = f"# {title}, written by `tilesim check --emit`.\n"
    return header + yaml.dump(workload, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=110)


def _inexpressible(design: Design) -> Iterator[Diagnostic]:
    """A workload has no words for some of what other sources can say."""
    for array in design.arrays.values():
        is_result = array.port.via == "rtp" and not array.feed
        if is_result or (array.feed and array.feed.samples and array.feed.samples.packets):
            yield Diagnostic(
                "unsupported", f"--emit can't write the port `{array.name}` as YAML", array.location
            )
    for actor, op, _ in design.operations():
        if isinstance(op, Call):
            kernel = design.kernels[op.kernel]
            plain = not (op.operands or op.scalars) and bool(kernel.definition or not kernel.program)
        elif isinstance(op, Acquire | Release):
            plain = op.computed is None
        elif isinstance(op, Transfer):
            plain = not op.pad_value and op.header is None
        elif isinstance(op, Push):
            plain = op.token and not op.polls
        else:
            plain = isinstance(op, Task | Move | Delay | Turn | Wait | Loop)
        if not plain:
            where = getattr(op, "location", None) or design.actors[actor].location
            yield Diagnostic("unsupported", f"--emit can't write this step of `{actor}` as YAML", where)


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


class _Writer:
    def __init__(self, design: Design, folder: Path | None) -> None:
        self._design, self._folder = design, folder
        self._kernels = {name: row for name, row in design.kernels.items() if row.owner == name}
        self._taken = {"host", *design.arrays, *self._kernels}
        self._memories = self._renamed(design.memories) | {name: name for name in design.arrays}
        self._lock_rows = [lock for lock in design.locks.values() if lock.kind != "arbiter"]
        self._locks = self._renamed(dict.fromkeys(lock.binary or lock.name for lock in self._lock_rows))
        self._channels = self._renamed(
            name
            for name, actor in design.actors.items()
            if actor.kind == "dma" or (actor.kind == "port" and actor.owner not in design.arrays)
        )

    def workload(self) -> Entry:
        design, cores = self._design, self._design.actors_of("core")
        core_names = self._renamed(
            f"{core.name}_core" if core.name in design.kernels else core.name for core in cores
        )
        return {
            "format": 1,
            "name": design.name,
            "iterations": design.iterations,
            "frames": _unless(1, design.frames),
            "inputs": {name: self._input(array) for name, array in design.arrays.items() if array.feed},
            "outputs": {array.name: self._output(array) for array in design.outputs},
            "memories": {self._memories[name]: self._memory(row) for name, row in design.memories.items()},
            "locks": self._lock_entries(),
            "kernels": {name: self._kernel(row) for name, row in self._kernels.items()},
            "channels": {new: self._channel(design.actors[name]) for name, new in self._channels.items()},
            "cores": {
                new: _given(
                    at=_at(core), stack=core.stack, stack_at=core.stack_tile and list(core.stack_tile)
                )
                | {"steps": self._steps(core.program)}
                for core, new in zip(cores, core_names.values(), strict=True)
            },
            "links": [self._link(each) for each in design.connections.values() if each.kind != "open"],
            "host": self._host(),
        }

    def _renamed(self, names: Iterable[str]) -> dict[str, str]:
        """Returns identifiers for the Design's names: `conv[0].in.1` becomes `conv_0_in_1`."""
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
        """Writes a kernel's argument, or an array."""
        if isinstance(value, arrays.File):
            return _given(file=self._path(value.path), hex=value.hexadecimal or None, first=value.first)
        if isinstance(value, arrays.Supplied):
            return value.array.reshape(-1).tolist()
        if isinstance(value, arrays.Random):
            return _given(random=value.seed, low=value.low, high=value.high, whole=value.whole or None)
        if isinstance(value, arrays.Listed):
            return [int(n) if n.is_integer() else n for n in value.numbers]
        if isinstance(value, arrays.Source):
            return "ramp" if isinstance(value, arrays.Ramp) else "zeros"
        if isinstance(value, tuple):
            return [self._value(item) for item in value]
        if isinstance(value, Mapping):
            return {key: self._value(item) for key, item in value.items()}
        if isinstance(value, Path):
            return self._path(value)
        return value.name if isinstance(value, DType) else value

    def _port(self, array: HostArray) -> Entry:
        port, actor = array.port, self._design.actors.get(array.name)
        clock, rate = (value and f"({value}) Hz" for value in (port.clock, port.rate))
        return _given(
            via=port.via,
            bits=port.bits or None,
            clock=clock or None,
            rate=rate,
            ports=port.ports if port.via == "plio" else None,
            pad=port.pad or None,
            at=actor and _at(actor),
        )

    def _input(self, array: HostArray) -> Entry:
        return _given(
            dtype=array.dtype.name, size=array.size, data=self._value(array.port.source)
        ) | self._port(array)

    def _output(self, array: HostArray) -> Entry:
        port = array.port
        return self._port(array) | _given(
            dtype=array.dtype.name,
            shape=list(array.shape),
            file=self._value(port.file),
            expect=self._value(port.expect),
            tolerance=port.tolerance or None,
            print=port.print,
        )

    def _memory(self, row: tables.Memory) -> Entry:
        return _place(row) | _given(
            dtype=row.dtype.name,
            size=-(-row.nbytes // row.dtype.bytes),
            address=row.address,
            span=row.spans or None,
            data=self._value(row.source),
            hazards=None if row.trackable else False,
        )

    def _lock_entries(self) -> Entry:
        """A pair that stands for binary locks is written as one lock with `copies`."""
        entries: Entry = {}
        for lock in self._lock_rows:
            entry = entries.setdefault(self._locks[lock.binary or lock.name], _place(lock))
            if lock.binary:
                entry["copies"] = entry.get("copies", 0) + lock.initial
            if lock.initial and not (lock.binary and lock.kind == "free"):
                entry["initial"] = lock.initial
        return entries

    def _lock(self, lock: Lock) -> str:
        return f"{self._locks[lock.binary]}.{lock.kind}" if lock.binary else self._locks[lock.name]

    def _kernel(self, row: tables.Kernel) -> Entry:
        operands = {operand.name: operand for operand in row.operands}
        memories = {}
        for binding in row.bindings:
            copies = [self._memories[name] for name in binding.copies]
            extras = _given(
                hold=_unless(1, _count(binding.hold, "run")),
                overlap=binding.overlap // operands[binding.operand].dtype.bytes or None,
                restart=binding.restart or None,
            )
            memories[binding.operand] = {"copies": copies, **extras} if extras else copies
        entry = {key: self._value(value) for key, value in row.definition.items()}
        if isinstance(entry.get("use"), list):  # a file, and a function in it
            entry["use"] = ":".join(entry["use"])
        for role in () if row.program else ("in", "out"):
            entry[role] = {
                o.name: {"dtype": o.dtype.name, "size": o.size} for o in row.operands if o.role == role
            }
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
        row = self._design.storage(transfer.memory)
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

    def _credits(self, op: LockOp) -> str | dict[str, int]:
        assert isinstance(op, Acquire | Release)
        name = self._lock(self._design.locks[op.lock])
        return name if op.count == 1 else {name: op.count}

    def _steps(self, ops: Iterable[Op]) -> list[Entry]:
        return [step for op in ops if (step := self._step(op))]

    def _step(self, op: Op) -> Entry | None:
        if isinstance(op, Acquire | Release):
            verb = "acquire" if isinstance(op, Acquire) else "release"
            return _given(**{verb: self._credits(op)}, every=_unless(1, op.every))
        if isinstance(op, Loop):
            return {"repeat": _count(op.count), "steps": self._steps(op.body)}
        if isinstance(op, Call) and op.kernel in self._kernels:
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

    def _link(self, connection: Connection) -> Entry:
        def name(end: Endpoint) -> str:
            if end.operand:
                return f"{end.name}.{end.operand}"
            return self._channels.get(end.name) or self._design.actors[end.name].owner

        source, *targets = connection.ends
        array = self._design.arrays.get(name(source))
        return _given(
            **{"from": name(source), "to": [name(end) for end in targets]},
            read=self._part(source),
            write=next(filter(None, map(self._part, targets)), None),
            hold="run" if array and array.once else None,
            fifo=max(connection.fifos, default=None),
            packet=connection.packet,
            arbiter=connection.arbiter,
        )

    def _part(self, end: Endpoint) -> list[Entry]:
        """One of several PLIOs has a pattern for its own part of the array."""
        actor = self._design.actors.get(end.name)
        array = self._design.arrays.get(actor.owner) if actor and actor.kind == "port" else None
        if not (actor and array and array.port.ports):
            return []
        each, entries = Fraction(self._design.word, array.dtype.bytes), []
        for offset, dimensions in (op.access for op, _ in walk(actor.program) if isinstance(op, Transfer)):
            *outer, inner = [(d.wrap, d.step * each) for d in dimensions[::-1]]
            run = [(inner[0] * each, 1)] if dimensions[0].step == 1 else [inner, (each, 1)]
            sizes, strides = zip(*outer, *run, strict=True)
            entries.append(
                {"offset": int(offset * each), "sizes": [*map(int, sizes)], "strides": [*map(int, strides)]}
            )
        return entries

    def _host(self) -> Entry:
        watchdog = self._design.watchdog
        steps = [step for host in self._design.actors_of("host") for step in self._steps(host.launch)]
        return _given(watchdog=watchdog and f"({watchdog.seconds}) s", steps=steps)


def _place(part: tables.Part) -> Entry:
    return {"at": _at(part)} if part.tile else {"via": "dram"}


def _at(part: tables.Part) -> list[int] | None:
    return list(part.tile) if part.tile else None


def _unrolled(ops: Iterable[Op]) -> Iterator[Task]:
    for op in ops:
        if isinstance(op, Loop):
            yield from list(_unrolled(op.body)) * (op.count or 0)
        elif isinstance(op, Task) and op.chain:
            yield op
