"""Each core runs its kernels' acquires, calls and releases."""

from collections.abc import Mapping
from itertools import groupby

from tilesim.design import tables
from tilesim.design.builder import Builder
from tilesim.design.ops import Acquire, Binding, Loop, Op, Ops, Release, Turn, rewrite
from tilesim.graph.model import Graph, Kernel
from tilesim.machine.model import Tile
from tilesim.mapping.blocks import Handle
from tilesim.mapping.turns import take_turns

Handles = Mapping[tuple[Kernel, str], Handle]


def kernel_row(kernel: Kernel, bindings: Mapping[str, Binding], tile: Tile) -> tables.Kernel:
    code = kernel.code
    return tables.Kernel(
        name=kernel.name,
        owner=kernel.name,
        location=kernel.location,
        tile=tile,
        bindings=tuple(bindings[name] for name in kernel.operands if name in bindings),
        program=code.program if code else None,
        schedule=code.schedule if code else None,
        cycles=0 if kernel.steps else kernel.cycles,
        operands=tuple(kernel.operands.values()),
        definition={"use": code.use, "with": code.arguments, **code.keys} if code else {},
    )


def core_program(kernels: list[Kernel], handles: Handles, graph: Graph, builder: Builder) -> Ops:
    firings = {kernel: _Firing(kernel, handles, builder) for kernel in kernels}

    def turn(kernel: Kernel, ops: Ops) -> Ops:
        return (Turn(kernel.name), *ops) if len(kernels) > 1 and ops else ops

    program: list[Op] = []
    for once in True, False:  # what runs once comes first, as the rest waits for it
        if batch := [kernel for kernel in kernels if (kernel in graph.rates.once) == once]:
            order, rounds = take_turns(batch, graph)
            program += (op for kernel in batch for op in turn(kernel, firings[kernel].prelude))
            runs = [(kernel, len(list(run))) for kernel, run in groupby(order)]
            round_ = tuple(
                op for kernel, n in runs for op in turn(kernel, _repeated(n, firings[kernel].body))
            )
            program += _repeated(rounds * graph.rounds(batch[0]), round_)
    return tuple(program)


def _repeated(count: int, body: Ops) -> Ops:
    return body if count <= 1 else (Loop(count, body),)


class _Firing:
    """Every block is acquired before the call and released after it, unless a sketch's steps do so."""

    def __init__(self, kernel: Kernel, handles: Handles, builder: Builder) -> None:
        self._binary = builder.machine.locks.binary
        self._handles = {name: handles[kernel, name] for name in kernel.operands if (kernel, name) in handles}
        ports = [
            name for name, handle in self._handles.items() if handle.takes and name not in kernel.stepped
        ]
        ports.sort(key=lambda name: kernel.operands[name].role != "in")
        holds = {name: self._handles[name].binding.hold for name in ports}
        self.prelude = tuple(self._acquire(name) for name, hold in holds.items() if hold is None)
        self.body = (
            *(self._acquire(name, every=hold) for name, hold in holds.items() if hold),
            *rewrite(kernel.steps, self._on_locks),
            builder.call(kernel.name),
            *(self._release(name, every=hold) for name, hold in holds.items() if hold),
        )

    def _acquire(self, port: str, count: int = 1, every: int = 1) -> Acquire:
        return Acquire(str(self._handles[port].takes), count, every)

    def _release(self, port: str, count: int = 1, every: int = 1) -> Release:
        handle = self._handles[port]
        return Release(str(handle.gives), count, every, (str(handle.takes), count))

    def _on_locks(self, step: Op) -> Op:
        """A sketch's steps name its ports."""
        if not isinstance(step, Acquire | Release):
            return step
        operation = self._acquire if isinstance(step, Acquire) else self._release
        if self._binary and step.count > 1:
            return Loop(step.count, (operation(step.lock),))
        return operation(step.lock, step.count)
