"""A core, which calls kernels between its lock operations."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from tilesim.design import tables
from tilesim.design.ops import Acquire, Call, Move, Release, Turn
from tilesim.sim.actor import Actor, Step
from tilesim.sim.clock import Alarm
from tilesim.sim.code import Finish, Line, Return
from tilesim.sim.kernel import Kernel, Placed
from tilesim.sim.run import Account
from tilesim.sim.stream import Pipe
from tilesim.sim.world import World

if TYPE_CHECKING:
    from tilesim.vector import Resumable


class Core(Actor):
    delay_reason = "busy"

    def __init__(self, row: tables.Actor, rank: int, world: World) -> None:
        super().__init__(row, rank, world)
        called = [line.kernel for line in self.code if isinstance(line, Call)]
        self.kernels = {name: Kernel(world.design.kernels[name], world) for name in called}
        self._running: Resumable | None = None
        self._called = 0  # the cycle in which the current call began

    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Call):
            return partial(self._enter if line.body else self._call, self.kernels[line.kernel])
        if isinstance(line, Return):
            return partial(self._return, self.kernels[line.kernel], line.spent)
        if isinstance(line, Move):
            return partial(self._move, line, self.world.pipes[line.stream])
        if isinstance(line, Finish):
            assert isinstance(line.op, Move)
            return partial(self._moved, line.op, self.world.pipes[line.op.stream])
        if isinstance(line, Turn):
            return partial(
                setattr, self, "account", self.accounts.setdefault(line.kernel, Account(line.kernel))
            )
        return super().step(line, index)

    def lock_reason(self, op: Acquire | Release) -> str:
        """An input is acquired full and released free; an output is the other way round."""
        full = self.world.locks[op.lock].row.kind == "full"
        return "lock_input" if full == isinstance(op, Acquire) else "lock_output"

    def _call(self, kernel: Kernel) -> Alarm | None:
        placed, self._called = kernel.placed(), self.now
        return self._charge(kernel, placed, placed.compute(), 0)

    def _enter(self, kernel: Kernel) -> None:
        self._running, self._called = kernel.placed().start(), self.now

    def _return(self, kernel: Kernel, spent: int) -> Alarm | None:
        counts = self._running.finish() if self._running else None
        return self._charge(kernel, kernel.placed(), counts, spent)

    def _charge(
        self, kernel: Kernel, placed: Placed, counts: Sequence[int] | None, spent: int
    ) -> Alarm | None:
        cost, number = placed.cost(counts), kernel.calls
        busy = cost.busy - spent + kernel.advance()
        end = self.now + busy + cost.memory
        self.account.calls += 1
        self.account.macs += cost.macs
        self.account.peak_cycles += cost.macs / kernel.peak_macs
        if self.world.watch:
            self.world.watch.call(self.name, kernel.row, placed.copies, number, self._called, end)
        return self.sleep("memory", busy).ring(end) if end > self.now else None

    def _move(self, op: Move, pipe: Pipe) -> Alarm:
        pipe.users[op.end] = self.name
        if self._running and not op.end:
            pipe.send(self._running.take(op.operand, op.words * pipe.row.word).copy())
        return pipe.post(
            op.end, op.words, self.now, self.sleep("cascade" if pipe.row.cascade else "stream"), tail=0
        )

    def _moved(self, op: Move, pipe: Pipe) -> None:
        if self._running and op.end:
            self._running.feed(op.operand, pipe.receive(op.end, op.words * pipe.row.word))
