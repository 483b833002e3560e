"""Lowers hand-written memories, locks, channels, cores and the host, and checks what each can reach."""

from collections.abc import Iterator
from dataclasses import replace

from tilesim.design import tables
from tilesim.design.ops import (
    Acquire,
    Binding,
    Call,
    Delay,
    Descriptor,
    Loop,
    Op,
    Ops,
    Push,
    Release,
    Task,
    Transfer,
    Wait,
    walk,
)
from tilesim.design.tables import Actor, Timing
from tilesim.graph import handwritten as hand
from tilesim.graph.model import Give, Input, Kernel, Node, Output, Port, Repeat, Step, Take, Work, leaves
from tilesim.machine.model import Tile
from tilesim.mapping import literal
from tilesim.mapping.blocks import bind
from tilesim.mapping.programs import call, core_timing
from tilesim.mapping.wiring import Wiring, dma_timing
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, invalid, listing, suggest


class ByHand:
    """The Design's rows for everything that the workload declares directly on a tile."""

    def __init__(self, wiring: Wiring) -> None:
        self._wiring, self._machine, self._nodes = wiring, wiring.machine, wiring.graph.nodes
        graph = wiring.graph
        self.memories = {node: _memory_row(node) for node in graph.every(hand.Memory)}
        self.locks = [_lock_row(node) for node in graph.every(hand.Lock)]
        self.reaching: set[str] = set()  # channels that use a neighbour's memory or locks
        self.works: list[tables.Kernel] = []
        self.callers: dict[Kernel, Tile] = {}
        self.actors = {node: self._channel(node) for node in graph.every(hand.Channel)}
        self.cores = [self._core(node) for node in graph.every(hand.Core)]
        self.hosts = [self._host(node) for node in graph.every(hand.Host) if node.steps]
        for kernel in graph.every(Kernel):
            if kernel.rotations is not None and kernel not in self.callers:
                raise invalid(
                    "value", f"`{kernel.name}` has `memories`, but no core calls it", kernel.location
                )
        self._check_fed()

    def driven(self, port: Port) -> dict[str, list[tuple[Transfer, int]]]:
        """For each channel, its transfers on a DRAM port, and how often each runs in an iteration."""
        found: dict[str, list[tuple[Transfer, int]]] = {}
        for channel, task, times in self._tasks():
            once_through = task if task.runs is not None else replace(task, runs=len(task.chain))
            for op, runs in walk((once_through,), times):
                if isinstance(op, Transfer) and op.memory == port.name and runs:
                    found.setdefault(channel, []).append((op, runs))
        return found

    def bindings(self, kernel: Kernel) -> dict[str, Binding]:
        rotations = kernel.rotations or {}
        held = [name for name, operand in kernel.operands.items() if operand.in_memory]
        for name in rotations.keys() - held:
            raise invalid(
                "unknown-name",
                f"`{kernel.name}` has no operand `{name}`{suggest(name, held)}",
                rotations[name].location,
            )
        if missing := [n for n in held if n not in rotations and kernel.operands[n].role in ("in", "out")]:
            raise invalid(
                "missing-key", f"`{kernel.name}` needs `memories` for {listing(missing)}", kernel.location
            )
        bindings = {}
        for name, rotation in rotations.items():
            operand = kernel.operands[name]
            if rotation.overlap >= operand.size:
                raise invalid(
                    "value", f"`overlap` must be under the {operand.size:,} of a block", rotation.location
                )
            for copy in rotation.memories:
                self._fit(kernel, name, copy, rotation.location)
            hold = operand.calls if rotation.hold == 1 else rotation.hold
            bindings[name] = bind(
                operand, rotation.memories, hold, rotation.overlap, rotation.restart, self._machine
            )
        return bindings

    def _fit(self, kernel: Kernel, name: str, copy: str, where: Location) -> None:
        node, operand = self._nodes[copy], kernel.operands[name]
        assert isinstance(node, hand.Memory)
        self._check_reach(kernel.name, self._machine.reach(self.callers[kernel]), node, where)
        if (nbytes := self.memories[node].nbytes) < operand.nbytes:
            message = f"`{kernel.name}.{name}` is {operand.nbytes:,} bytes, but `{copy}` holds {nbytes:,}"
            self._wiring.faults.add(Diagnostic("bounds", message, where, operand.nbytes, nbytes, "bytes"))
        if operand.initial is not None and node.initial is None:
            self.memories[node] = replace(self.memories[node], initial=operand.initial)

    def _tasks(self) -> Iterator[tuple[str, Task, int]]:
        """Each channel's tasks in an iteration: once through its own, or those that a launch pushes."""
        for actor in self.actors.values():
            yield from ((actor.name, op, 1) for op, _ in walk(actor.program) if isinstance(op, Task))
        for host in self.hosts:
            (launches,) = host.program
            assert isinstance(launches, Loop)
            yield from (
                (op.channel, op.task, times or 1) for op, times in walk(launches.body) if isinstance(op, Push)
            )

    def _check_fed(self) -> None:
        busy = {channel for channel, _, _ in self._tasks()}
        for node in self.actors:
            if node.name not in busy:
                message = f"`{node.name}` has no `descriptors`, and the host never pushes it a task"
                code = "unfed" if node.direction == "mm2s" else "undrained"
                self._wiring.faults.add(Diagnostic(code, message, node.location, 1, 0, "tasks"))

    def _channel(self, node: hand.Channel) -> Actor:
        tasks = tuple(self._task(node, chain) for chain in node.tasks)
        return Actor(
            name=node.name,
            owner=node.name,
            location=node.location,
            kind="port" if node.rtp else "dma",
            program=(Loop(node.repeat, tasks),) if tasks else (),
            timing=dma_timing(self._machine, node.direction, node.at.row == 0),
            way=node.direction,
            number=node.number,
            dram=node.at.row == 0,
        )

    def _task(self, channel: hand.Channel, chain: hand.Chain) -> Task:
        descriptors: list[Descriptor] = []
        held = None
        for bd in chain.descriptors:
            for name, _ in filter(None, (bd.acquire, bd.release)):
                self._check_dma_reach(channel, self._nodes[name], bd.location)
            held = bd.acquire or held
            acquire = Acquire(*self._credits(*bd.acquire, bd.location)) if bd.acquire else None
            release = Release(*self._credits(*bd.release, bd.location), ends=held) if bd.release else None
            held = None if release else held
            transfers: list[Transfer] = []
            with self._wiring.faults.gathering():
                transfers = self._transfers(channel, bd, alone=len(chain.descriptors) == 1)
            descriptors += [Descriptor(acquire, t, release) for t in transfers] or [
                Descriptor(acquire, None, release)
            ]
        repeats = len(descriptors) // len(chain.descriptors)
        return Task(tuple(descriptors), chain.runs and chain.runs * repeats, repeats)

    def _transfers(self, channel: hand.Channel, bd: hand.Bd, alone: bool) -> list[Transfer]:
        if bd.memory is None:
            return []
        node, sending = self._nodes[bd.memory], channel.direction == "mm2s"
        if isinstance(node, hand.Memory):
            self._check_dma_reach(channel, node, bd.location)
            dtype, size = node.dtype, node.size
        elif channel.at.row == 0 and isinstance(node, Input) and node.via == "dram" and sending:
            dtype, size = node.dtype, node.size
        elif channel.at.row == 0 and isinstance(node, Output) and node.via == "dram" and not sending:
            if not (node.dtype and node.size):
                raise invalid(
                    "missing-key",
                    f"a descriptor writes `{node.name}`, so it needs a `dtype` and a `size`",
                    node.location,
                )
            dtype, size = node.dtype, node.size.count
        else:
            message = (
                f"`{channel.name}` can't reach `{node.name}`: only an interface tile's channel reads "
                "a `via: dram` input or writes such an output"
            )
            raise Refused(Diagnostic("reach", message, bd.location))
        dma, word = self._machine.kind(channel.at).dma, dtype.bytes if channel.rtp else self._machine.dma.word
        chain = literal.accesses(bd, dtype.bytes, size * dtype.bytes, word, dma, sending, alone)
        ends = self._wiring.graph.attached[channel]
        ends = [pair for pair in ends if bd.packet is None or not sending or pair[0].packet == bd.packet]
        if self._wiring.graph.attached[channel] and (not ends or (sending and len(ends) > 1)):
            raise invalid(
                "link",
                f"the descriptor's `packet` must pick one of the links from `{channel.name}`",
                bd.location,
            )
        return self._wiring.transfers(*ends[0], bd.memory, chain) if ends else []

    def _check_dma_reach(self, channel: hand.Channel, node: Node, where: Location) -> None:
        tile, kind = channel.at, self._machine.kind(channel.at)
        reaches = kind.dma.reaching > (channel.number or 0)
        self._check_reach(
            channel.name, [tile, tile.toward("west"), tile.toward("east")] if reaches else [tile], node, where
        )
        if node.at != tile or (isinstance(node, hand.Memory) and node.span):
            self.reaching.add(channel.name)

    def _check_reach(self, user: str, reach: list[Tile], node: Node, where: Location) -> None:
        if node.at not in reach:
            message = f"`{user}` can't reach `{node.name}` on tile {node.at}; it reaches {', '.join(map(str, reach))}"
            self._wiring.faults.add(Diagnostic("reach", message, where))

    def _credits(self, lock: str, count: int, where: Location) -> tuple[str, int]:
        self._wiring.check_credits(lock, count, where)
        return lock, count

    def _core(self, node: hand.Core) -> Actor:
        program = self._steps(node.steps, node)
        timing = core_timing(self._machine)
        return Actor(
            name=node.name,
            owner=node.name,
            location=node.location,
            tile=node.at,
            kind="core",
            program=program,
            timing=timing,
        )

    def _host(self, node: hand.Host) -> Actor:
        program = (Loop(self._wiring.graph.iterations, self._steps(node.steps, node)),)
        timing = Timing(lock_interval=self._machine.host.command_cycles)
        return Actor(
            name=node.name,
            owner=node.name,
            location=node.location,
            kind="host",
            program=program,
            timing=timing,
        )

    def _steps(self, steps: tuple[Step, ...], actor: hand.Core | hand.Host) -> Ops:
        partners = self._partners(steps)

        def lowered(step: Step) -> Op:
            if isinstance(step, Repeat):
                return Loop(step.count, tuple(map(lowered, step.steps)))
            if isinstance(step, Take | Give):
                if actor.at:
                    self._check_reach(
                        actor.name, self._machine.reach(actor.at), self._nodes[step.name], step.location
                    )
                credits = self._credits(step.name, step.count, step.location)
                if isinstance(step, Take):
                    return Acquire(*credits, step.every)
                return Release(
                    *credits, step.every, (partners[step.name], step.count) if step.name in partners else None
                )
            return self._core_step(step, actor) if isinstance(actor, hand.Core) else self._host_step(step)

        return tuple(map(lowered, steps))

    def _partners(self, steps: tuple[Step, ...]) -> dict[str, str]:
        """For each lock that the steps release, the one whose hold that ends.

        A descriptor shows a pair by acquiring one and releasing the other. The rest pair up in order.
        """
        taken, given = (
            [*dict.fromkeys(s.name for s, _ in leaves(steps) if isinstance(s, kind))] for kind in (Take, Give)
        )
        releases = [
            op for actor in self.actors.values() for op, _ in walk(actor.program) if isinstance(op, Release)
        ]
        partners = {op.ends[0]: op.lock for op in releases if op.ends and op.lock in taken}
        partners |= {name: name for name in given if name in taken and name not in partners}
        left = [name for name in taken if name not in partners.values()]
        return dict(zip([name for name in given if name not in partners], left, strict=False)) | partners

    def _core_step(self, step: Step, core: hand.Core) -> Op:
        if isinstance(step, hand.Invoke):
            kernel = self._nodes[step.kernel]
            assert isinstance(kernel, Kernel)
            if (
                kernel.rotations is None
                or kernel.steps
                or self.callers.setdefault(kernel, core.at) != core.at
            ):
                message = f"to be called by hand, `{kernel.name}` needs `memories`, no `steps`, and one core"
                raise invalid("value", message, step.location)
            return call(kernel, self._wiring)
        assert isinstance(step, Work)
        for name in step.reads + step.writes:
            self._check_reach(core.name, self._machine.reach(core.at), self._nodes[name], step.location)
        sides = ("in", step.reads), ("out", step.writes)
        bindings = tuple(Binding(name, role, (name,)) for role, names in sides for name in names)
        name = f"{core.name}#{len(self.works)}"
        self.works.append(
            tables.Kernel(
                name=name,
                owner=core.name,
                location=step.location,
                tile=core.at,
                bindings=bindings,
                cycles=step.cycles,
            )
        )
        return Call(name)

    def _host_step(self, step: Step) -> Op:
        if isinstance(step, Work):
            return Delay(step.cycles)
        assert isinstance(step, hand.Push | hand.Wait)
        channel = self._nodes[step.channel]
        assert isinstance(channel, hand.Channel)
        if channel.tasks:
            raise invalid(
                "value",
                f"`{channel.name}` has its own `descriptors`, so the host doesn't drive it",
                step.location,
            )
        return (
            Wait(channel.name)
            if isinstance(step, hand.Wait)
            else Push(channel.name, self._task(channel, step.chain), step.location)
        )


def _memory_row(node: hand.Memory) -> tables.Memory:
    return tables.Memory(
        name=node.name,
        owner=node.name,
        location=node.location,
        dtype=node.dtype,
        nbytes=node.size * node.dtype.bytes,
        address=node.address,
        initial=node.initial,
        watched=node.hazards,
    )


def _lock_row(node: hand.Lock) -> tables.Lock:
    return tables.Lock(
        name=node.name,
        owner=node.name,
        location=node.location,
        tile=node.at,
        kind="free" if node.initial else "full",
        initial=node.initial,
    )
