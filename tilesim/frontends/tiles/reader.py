"""The reader turns hand-written parts into the rows of a Design."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import count

from tilesim.design import tables
from tilesim.design.builder import Builder, bind
from tilesim.design.descriptors import Bd
from tilesim.design.ops import Acquire, Binding, Call, Loop, Op, Push, Release, Task, Transfer, Wait
from tilesim.design.tables import Design, Lock, Memory
from tilesim.frontends.tiles import entries
from tilesim.frontends.tiles.steps import Times, Verb, credits, delay, lock_verbs, read_steps
from tilesim.graph.model import Input, Kernel, Link, Output, Terminal
from tilesim.mapping.ports import host_array
from tilesim.mapping.programs import kernel_row
from tilesim.mapping.wiring import connect_links
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, invalid, listing, suggest
from tilesim.spec.document import Table
from tilesim.spec.names import Budget, Namespace, copies
from tilesim.spec.schema import read
from tilesim.spec.scope import Scope


class Reader:
    """Parts are declared first. Their programs are read by `finish`, as descriptors and calls need the links."""

    def __init__(self, builder: Builder, names: Namespace, budget: Budget) -> None:
        self._builder, self._names, self._budget = builder, names, budget
        self._programs: list[Callable[[], None]] = []
        self._rotations: dict[str, tuple[Location, Mapping[str, document.Node], Scope]] = {}
        self._pushed: set[str] = set()
        self._works = count()

    def memory(self, name: str, where: Location, entry: entries.MemoryEntry, _: Scope) -> Memory:
        dtype, data = entry.dtype, entry.data
        row = Memory(
            name=name,
            owner=name,
            location=where,
            tile=entry.at,
            dtype=dtype,
            nbytes=entry.size * dtype.bytes,
            address=entry.address,
            spans=entry.span and entry.at is not None and entry.at.row in self._builder.machine.memory_rows,
            in_dram=entry.via == "dram",
            initial=dtype.pack(data.read(dtype, (entry.size,))).tobytes() if data else None,
            source=data,
            watched=entry.hazards,
            trackable=entry.hazards,
        )
        self._builder.add(row)
        return row

    def lock(self, name: str, where: Location, entry: entries.LockEntry, _: Scope) -> Lock:
        """A lock with `copies` is a free and a full lock, which together hold as many credits."""
        initial = entry.initial
        row = Lock(name=name, owner=name, location=where, tile=entry.at, kind="full", initial=initial)
        if entry.copies is None:
            self._builder.add(replace(row, kind="free") if initial else row)
            return row
        if initial > entry.copies:
            raise invalid("value", "`initial` counts the `copies` that start full", entry.where("initial"))
        free, full = f"{name}.free", f"{name}.full"
        half = replace(row, binary=name if self._builder.machine.locks.binary else None)
        self._builder.add(
            replace(half, name=free, owner=free, kind="free", initial=entry.copies - initial),
            replace(half, name=full, owner=full),
        )
        return row

    def kernel(self, name: str, where: Location, memories: Mapping[str, document.Node], scope: Scope) -> None:
        """Notes the `memories` of a kernel that a hand-written core is to call."""
        self._rotations[name] = where, memories, scope

    def channel(self, name: str, where: Location, entry: entries.ChannelEntry, scope: Scope) -> Terminal:
        if entry.tasks and entry.descriptors:
            raise invalid("value", "a channel has `descriptors` or `tasks`, not both", entry.where("tasks"))
        builder, rtp = self._builder, entry.direction == "rtp"
        builder.channel(name, where, entry.at, "mm2s" if entry.direction == "mm2s" else "s2mm", entry.number)
        if rtp:  # the host writes the memory itself
            builder.add(replace(builder.actors[name], kind="port"))
        self._programs.append(partial(self._channel_program, name, entry, scope))
        return Terminal(name=name, location=where, at=entry.at, sends=entry.direction == "mm2s", rtp=rtp)

    def core(self, name: str, where: Location, entry: entries.CoreEntry, scope: Scope) -> tables.Actor:
        self._builder.core(name, where, entry.at, (), entry.stack, entry.stack_at)
        core = self._builder.actors[name]
        verbs = {"cycles": partial(self._work, core), "call": partial(self._call, core)}
        every: dict[str, Verb] = {**verbs, **lock_verbs(self._lock, "every")}
        self._programs.append(
            lambda: self._builder.program(name, read_steps(entry.steps, scope, every, self._budget))
        )
        return core

    def host(self, name: str, where: Location, entry: entries.HostEntry, scope: Scope) -> tables.Part:
        def program() -> None:
            verbs = {"cycles": delay, "push": self._push, "wait": self._wait, **lock_verbs(self._lock)}
            steps = read_steps(entry.steps, scope, verbs, self._budget) if entry.steps else ()
            self._builder.host(where, steps, entry.watchdog)

        self._programs.append(program)
        return tables.Part(name=name, owner=name, location=where)

    def finish(self, links: tuple[Link, ...]) -> Design | None:
        """Returns what the hand-written parts take, or None if there are none."""
        builder, malformed = self._builder, Faults()
        if not (self._programs or self._rotations or builder.memories or builder.locks):
            return None
        connect_links(links, builder)
        for program in self._programs:
            with malformed.gathering():
                program()
        malformed.raise_if_failed()
        for name, (where, _, _) in self._rotations.items():
            if name not in builder.kernels:
                raise invalid("value", f"`{name}` has `memories`, but no core calls it", where)
        for channel in builder.actors.values():
            if channel.way and not channel.program and channel.name not in self._pushed:
                message = f"`{channel.name}` has no `descriptors`, and the host never pushes it a task"
                code = "unfed" if channel.way == "mm2s" else "undrained"
                builder.faults.add(Diagnostic(code, message, channel.location, 1, 0, "tasks"))
        return builder.build()

    def _lock(self, text: str, scope: Scope, where: Location) -> str:
        (name, half), *more = self._names.resolve(text, scope, where)
        if not more and (found := f"{name}.{half}" if half else name) in self._builder.locks:
            return found
        hint = f", as `{name}.free` or `{name}.full`" if f"{name}.free" in self._builder.locks else ""
        raise invalid("value", f"`{text}` must name one lock{hint}", where)

    def _memories(self, texts: tuple[str, ...], scope: Scope, where: Location) -> tuple[str, ...]:
        names = [name for text in texts for name, _ in self._names.resolve(text, scope, where)]
        return tuple(self._names.one(name, scope, where, {Memory: "memory"}) for name in names)

    def _channel_program(self, name: str, entry: entries.ChannelEntry, scope: Scope) -> None:
        tasks = [self._task(name, entry, scope)] if entry.descriptors else []
        for item in entry.tasks:
            for _, task, inner in copies(item, scope, self._budget):
                tasks.append(self._task(name, read(entries.ChainEntry, task, inner), inner))
        given = entry.written("repeat")
        repeat = read(Times, given, scope, "repeat") if given and entry.tasks else 1
        self._builder.program(name, (Loop(repeat, tuple(tasks)),) if tasks else ())

    def _task(self, channel: str, entry: entries.ChainEntry, scope: Scope) -> Task:
        written = [copy for item in entry.descriptors for copy in copies(item, scope, self._budget)]
        chain = [self._descriptor(read(entries.BdEntry, node, inner), inner) for _, node, inner in written]
        if not chain:
            raise invalid("missing-key", "a task needs `descriptors`", entry.where())
        runs = None if entry.repeat is None else entry.repeat * len(chain)
        if runs is not None and (runs.denominator != 1 or not 0 <= runs < 2**62):
            message = "`repeat` must come to a whole number of descriptors"
            raise invalid("value", message, entry.where("repeat"))
        return self._builder.task(channel, chain, None if runs is None else int(runs))

    def _descriptor(self, entry: entries.BdEntry, scope: Scope) -> Bd:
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
        memory = entry.memory and self._storage(entry.memory, scope, entry.where("memory"))
        acquire, release = lock("acquire"), lock("release")
        return Bd(
            entry.where(),
            memory,
            *(entry.offset, entry.sizes, entry.strides, entry.padding, entry.words),
            acquire=Acquire(*acquire) if acquire else None,
            release=Release(*release) if release else None,
            packet=entry.packet,
        )

    def _storage(self, text: str, scope: Scope, where: Location) -> str:
        name = self._names.one(text, scope, where, {Memory: "memory", Input: "input", Output: "output"})
        port = self._names.nodes[name]
        if isinstance(port, Input):
            self._builder.add(host_array(port, port.dtype, port.size))
        elif isinstance(port, Output):
            if not (port.dtype and port.size):
                message = f"a descriptor writes `{name}`, so it needs a `dtype` and a `size`"
                raise invalid("missing-key", message, port.location)
            self._builder.add(host_array(port, port.dtype, port.size.count))
        return name

    def _work(self, core: tables.Actor, table: Table, scope: Scope) -> list[Op]:
        entry, where = read(entries.WorkEntry, table, scope), table.location
        sides = ("in", entry.reads), ("out", entry.writes)
        row = tables.Kernel(
            name=f"{core.name}#{next(self._works)}",
            owner=core.name,
            location=where,
            tile=core.tile,
            bindings=tuple(
                Binding(name, role, (name,))
                for role, texts in sides
                for name in self._memories(texts, scope, where)
            ),
            cycles=entry.cycles,
        )
        self._builder.add(row)
        return [Call(row.name)]

    def _call(self, core: tables.Actor, table: Table, scope: Scope) -> list[Op]:
        builder, where = self._builder, table.location
        name = self._names.one(read(entries.CallEntry, table, scope).call, scope, where, {Kernel: "kernel"})
        kernel, called = self._names.nodes[name], builder.kernels.get(name)
        assert isinstance(kernel, Kernel) and core.tile
        if not kernel.by_hand or kernel.steps or (called and called.tile != core.tile):
            raise invalid(
                "value", f"to be called by hand, `{name}` needs `memories`, no `steps`, and one core", where
            )
        if not called:
            builder.add(kernel_row(kernel, self._bindings(kernel), core.tile))
        return [builder.call(name, where)]

    def _bindings(self, kernel: Kernel) -> dict[str, Binding]:
        _, written, scope = self._rotations[kernel.name]
        held = {name: operand for name, operand in kernel.operands.items() if operand.in_memory}
        bindings = {}
        for name, node in written.items():
            where, table = node.location, Table(node.location)
            if (operand := held.get(name)) is None:
                raise invalid(
                    "unknown-name", f"`{kernel.name}` has no operand `{name}`{suggest(name, held)}", where
                )
            table.update(node if isinstance(node, Table) else {"copies": node})
            entry = read(entries.RotationEntry, table, scope, name)
            if entry.overlap >= operand.size:
                raise invalid("value", f"`overlap` must be under the {operand.size:,} of a block", where)
            names, hold = (
                self._memories(entry.copies, scope, where),
                operand.calls if entry.hold == 1 else entry.hold,
            )
            bindings[operand.name] = bind(
                operand, names, hold, entry.overlap, entry.restart, self._builder.machine
            )
            for memory in map(self._builder.memories.__getitem__, names):
                if operand.initial is not None and memory.initial is None:
                    self._builder.add(replace(memory, initial=operand.initial))
        if missing := [name for name in held if name not in written and held[name].role in ("in", "out")]:
            raise invalid(
                "missing-key", f"`{kernel.name}` needs `memories` for {listing(missing)}", kernel.location
            )
        return bindings

    def _driven(self, text: str, scope: Scope, where: Location) -> str:
        name = self._names.one(text, scope, where, {Terminal: "channel"})
        if self._builder.actors[name].program:
            raise invalid("value", f"`{name}` has its own `descriptors`, so the host doesn't drive it", where)
        return name

    def _push(self, table: Table, scope: Scope) -> list[Op]:
        entry = read(entries.PushEntry, table, scope)
        self._pushed.add(channel := self._driven(entry.push, scope, table.location))
        return [Push(channel, self._task(channel, entry, scope), table.location)]

    def _wait(self, table: Table, scope: Scope) -> list[Op]:
        channel = self._driven(read(entries.WaitEntry, table, scope).wait, scope, table.location)
        return [Wait(channel, location=table.location)]


def bytes_moved(design: Design) -> dict[str, Fraction]:
    """Returns the bytes that each channel moves in an iteration, unless it runs for ever."""
    moved: dict[str, Fraction] = defaultdict(Fraction)
    endless = set()
    for channel, op, times in design.operations():
        if isinstance(op, Transfer) and times is None:
            endless.add(channel)
        elif isinstance(op, Transfer) and times and design.actors[channel].kind == "dma":
            moved[channel] += Fraction(op.words * design.word * times, design.iterations)
    return {channel: nbytes for channel, nbytes in moved.items() if channel not in endless}
