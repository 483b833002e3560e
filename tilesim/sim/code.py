"""Flattens an actor's program into straight code, so that its state is a counter or two per line."""

from dataclasses import dataclass

from tilesim.design.ops import (
    Acquire,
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
    Turn,
    Wait,
    walk,
)
from tilesim.design.tables import Actor, Design


@dataclass(frozen=True)
class Again:
    """Jumps back to `start` until the loop has run `count` times; None is for ever."""

    start: int
    count: int | None


@dataclass(frozen=True)
class Finish:
    """Completes the transfer or move on the line before."""

    op: Transfer | Move


@dataclass(frozen=True)
class Return:
    """Completes a call that has a body, which took `spent` of its cycles."""

    kernel: str
    spent: int


@dataclass(frozen=True)
class Fetch:
    """Waits out the latency of a task's first word."""

    cycles: int


@dataclass(frozen=True)
class Serve:
    """Waits for the host to push a task, and jumps to it."""

    entries: dict[Task, int]


@dataclass(frozen=True)
class Done:
    """Ends a pushed task, and jumps back to `Serve`."""


Line = (
    Acquire
    | Release
    | Transfer
    | Move
    | Delay
    | Call
    | Turn
    | Push
    | Wait
    | Again
    | Finish
    | Return
    | Fetch
    | Serve
    | Done
)


def assemble(actor: Actor, design: Design, addressed: bool = True) -> list[Line]:
    """Unless `addressed`, descriptors that differ only in their place in a host array become one loop."""
    assembler = _Assembler(actor, design, addressed)
    if actor.program or actor.kind != "dma":
        assembler.add(actor.program)
        return assembler.code
    hosts = [host for host in design.actors.values() if host.kind == "host"]
    pushes = [op for host in hosts for op, _ in walk(host.program) if isinstance(op, Push)]
    serve = Serve({})
    assembler.code.append(serve)
    for task in dict.fromkeys(push.task for push in pushes if push.channel == actor.name):
        serve.entries[task] = len(assembler.code)
        assembler.add((task,))
        assembler.code.append(Done())
    return assembler.code


class _Assembler:
    def __init__(self, actor: Actor, design: Design, addressed: bool) -> None:
        self.code: list[Line] = []
        self._timing, self._design, self._addressed = actor.timing, design, addressed

    def add(self, ops: Ops) -> None:
        for op in ops:
            if isinstance(op, Loop):
                self._loop(op.count, op.body)
            elif isinstance(op, Task):
                self._task(op)
            elif isinstance(op, Transfer):
                arbiter = None if op.end else self._design.streams[op.stream].arbiter
                lines: list[Line] = [op, Finish(op)]
                self.code += (
                    [Acquire(arbiter), *lines, Release(arbiter, ends=(arbiter, 1))] if arbiter else lines
                )
            elif isinstance(op, Move):
                self.code += op, Finish(op)
            elif isinstance(op, Call) and op.body:
                self.code.append(op)
                self.add(op.body)
                spent = sum(
                    inner.cycles * (times or 0) for inner, times in walk(op.body) if isinstance(inner, Delay)
                )
                self.code.append(Return(op.kernel, spent))
            else:
                assert isinstance(op, Line)
                self.code.append(op)

    def _loop(self, count: int | None, body: Ops) -> None:
        start = len(self.code)
        if count != 0:
            self.add(body)
        if count != 1 and len(self.code) > start:
            self.code.append(Again(start, count))

    def _task(self, task: Task) -> None:
        if task.runs == 0:
            return
        if self._timing.start:
            self.code.append(Fetch(self._timing.start))
        ring = task.chain if self._addressed else self._folded(task.chain)
        rounds, rest = (None, 0) if task.runs is None else divmod(task.runs, len(ring))
        for count, chain in (rounds, ring), (1, ring[:rest]):
            steps: list[Op | None] = []
            for descriptor in chain:
                steps += (
                    descriptor.acquire,
                    descriptor.transfer or Delay(self._timing.gap),
                    descriptor.release,
                )
            self._loop(count, tuple(filter(None, steps)))

    def _folded(self, chain: tuple[Descriptor, ...]) -> tuple[Descriptor, ...]:
        """The shortest start of the chain that, repeated, takes the same time."""
        timings = []
        for descriptor in chain:
            op = descriptor.transfer
            if op is None or op.memory not in self._design.arrays:
                return chain
            timings.append(
                (descriptor.acquire, descriptor.release, op.stream, op.end, op.memory, op.access.words)
            )
        sizes = (size for size in range(1, len(chain) + 1) if len(chain) % size == 0)
        return chain[: next(size for size in sizes if timings[size:] == timings[:-size])]
