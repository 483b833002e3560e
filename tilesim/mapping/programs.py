"""What each core runs: its kernels' acquires, calls and releases."""

from collections.abc import Mapping
from itertools import groupby

from tilesim.design import tables
from tilesim.design.ops import Acquire, Binding, Call, Delay, Loop, Move, Op, Ops, Release, Turn
from tilesim.design.tables import Actor, Timing
from tilesim.frontends.workload.links import RECEIVING
from tilesim.graph.model import Give, Kernel, Repeat, Step, Take, Work
from tilesim.kernel import schedule
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.blocks import Handle
from tilesim.mapping.turns import take_turns
from tilesim.mapping.wiring import Wiring, is_cascade

Handles = Mapping[tuple[Kernel, str], Handle]


def core_timing(machine: Machine) -> Timing:
    locks = machine.locks
    return Timing(locks.core_latency, locks.core_interval, locks.core_stall, wake=machine.compute.startup)


def kernel_row(kernel: Kernel, bindings: Mapping[str, Binding], tile: Tile) -> tables.Kernel:
    return tables.Kernel(
        name=kernel.name,
        owner=kernel.name,
        location=kernel.location,
        tile=tile,
        bindings=tuple(bindings[name] for name in kernel.operands if name in bindings),
        program=kernel.code.program if kernel.code else None,
        schedule=kernel.code.schedule if kernel.code else None,
        cycles=0 if kernel.steps else kernel.cycles,
    )


def call(kernel: Kernel, wiring: Wiring) -> Call:
    moves: dict[str, Op] = {}
    for link, end in wiring.graph.attached[kernel]:
        assert end.operand
        words = 1 if is_cascade(link) else max(1, wiring.machine.stream.width // wiring.word(link))
        moves[end.operand.name] = Move(wiring.streams[link], link.ends.index(end), words, end.operand.name)

    def lowered(step: schedule.Run | schedule.Move | schedule.Repeat) -> Op:
        if isinstance(step, schedule.Repeat):
            return Loop(step.count, tuple(map(lowered, step.steps)))
        # A port with no link is refused elsewhere.
        return Delay(step.cycles) if isinstance(step, schedule.Run) else moves.get(step.port, Delay(0))

    return Call(kernel.name, tuple(map(lowered, kernel.code.schedule.timeline)) if kernel.code else ())


def core_actor(kernels: list[Kernel], tile: Tile, handles: Handles, wiring: Wiring) -> Actor:
    graph, firings = wiring.graph, {kernel: _Firing(kernel, handles, wiring) for kernel in kernels}

    def turn(kernel: Kernel, ops: Ops) -> Ops:
        return (Turn(kernel.name), *ops) if len(kernels) > 1 and ops else ops

    program: list[Op] = []
    for once in True, False:  # what runs once comes first, as the rest waits for it
        if batch := [kernel for kernel in kernels if (kernel in graph.rates.once) == once]:
            order, rounds = take_turns(batch, graph)
            program += (op for kernel in batch for op in turn(kernel, firings[kernel].prelude))
            spells = [(kernel, len(list(run))) for kernel, run in groupby(order)]
            round_ = tuple(
                op for kernel, n in spells for op in turn(kernel, _repeated(n, firings[kernel].body))
            )
            program += _repeated(rounds * graph.rounds(batch[0]), round_)
    first = kernels[0]
    return Actor(
        name=first.name,
        owner=first.name,
        location=first.location,
        tile=tile,
        kind="core",
        program=tuple(program),
        timing=core_timing(wiring.machine),
    )


def _repeated(count: int, body: Ops) -> Ops:
    return body if count <= 1 else (Loop(count, body),)


class _Firing:
    """Every block is acquired before the call and released after it, unless a sketch's steps do so."""

    def __init__(self, kernel: Kernel, handles: Handles, wiring: Wiring) -> None:
        self._binary = wiring.machine.locks.binary
        self._handles = {name: handles[kernel, name] for name in kernel.operands if (kernel, name) in handles}
        ports = [
            name for name, handle in self._handles.items() if handle.takes and name not in kernel.stepped
        ]
        ports.sort(key=lambda name: kernel.operands[name].role not in RECEIVING)
        holds = {name: self._handles[name].binding.hold for name in ports}
        self.prelude = tuple(self._acquire(name) for name, hold in holds.items() if hold is None)
        self.body = (
            *(self._acquire(name, every=hold) for name, hold in holds.items() if hold),
            *map(self._lowered, kernel.steps),
            call(kernel, wiring),
            *(self._release(name, every=hold) for name, hold in holds.items() if hold),
        )

    def _acquire(self, port: str, count: int = 1, every: int = 1) -> Acquire:
        return Acquire(str(self._handles[port].takes), count, every)

    def _release(self, port: str, count: int = 1, every: int = 1) -> Release:
        handle = self._handles[port]
        return Release(str(handle.gives), count, every, (str(handle.takes), count))

    def _lowered(self, step: Step) -> Op:
        if isinstance(step, Repeat):
            return Loop(step.count, tuple(map(self._lowered, step.steps)))
        if isinstance(step, Work):
            return Delay(step.cycles)
        assert isinstance(step, Take | Give)
        operation = self._acquire if isinstance(step, Take) else self._release
        if self._binary and step.count > 1:
            return Loop(step.count, (operation(step.name),))
        return operation(step.name, step.count)
