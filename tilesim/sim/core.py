"""A core, which calls kernels between its lock operations."""

from collections.abc import Sequence
from functools import partial
from math import lcm
from typing import TYPE_CHECKING

import numpy as np

from tilesim.design import tables
from tilesim.design.ops import Acquire, Call, Move, Release, Turn
from tilesim.kernel.schedule import Cost
from tilesim.sim.actor import Actor, Step
from tilesim.sim.code import Finish, Line, Return
from tilesim.sim.kernel import Kernel, Placed
from tilesim.sim.stream import Pipe
from tilesim.sim.tally import (
    BUSY,
    CALLS,
    CASCADE,
    LOCK_INPUT,
    LOCK_OUTPUT,
    MACS,
    MEMORY,
    PEAK,
    SIZE,
    STREAM,
    Tally,
)
from tilesim.sim.world import World

if TYPE_CHECKING:
    from tilesim.kernel.vector import Resumable


class Core(Actor):
    delay_reason = BUSY

    def __init__(self, row: tables.Actor, rank: int, world: World) -> None:
        super().__init__(row, rank, world)
        called = dict.fromkeys(line.kernel for line in self.code if isinstance(line, Call))
        self.kernels = {name: Kernel(world.design.kernels[name], world) for name in called}
        self.peak_scale = lcm(*(kernel.peak_macs for kernel in self.kernels.values()))
        for kernel in self.kernels.values():
            kernel.weight = self.peak_scale // kernel.peak_macs
        for line in self.code:
            if isinstance(line, Turn):
                self.tallies.setdefault(line.kernel, [0] * SIZE)
            elif isinstance(line, Move):
                world.pipes[line.stream].flow.expect(line.words)
        self.entered: int | None = (
            None  # the cycle in which a call that waits on streams began, until it ends
        )
        self._running: Resumable | None = None

    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Call):
            return partial(self._enter if line.body else self._call, self.kernels[line.kernel])
        if isinstance(line, Return):
            return partial(self._return, self.kernels[line.kernel], line.spent)
        if isinstance(line, Move):
            return partial(self._move, line, self.world.pipes[line.stream], self.move_reason(line))
        if isinstance(line, Finish):
            assert isinstance(line.op, Move)
            return partial(self._moved, line.op, self.world.pipes[line.op.stream])
        if isinstance(line, Turn):
            return partial(setattr, self, "tally", self.tallies[line.kernel])
        return super().step(line, index)

    def lock_reason(self, op: Acquire | Release) -> int:
        """An input is acquired full and released free; an output is the other way round."""
        full = self.world.locks[op.lock].row.kind == "full"
        return LOCK_INPUT if full == isinstance(op, Acquire) else LOCK_OUTPUT

    def move_reason(self, op: Move) -> int:
        return CASCADE if self.world.pipes[op.stream].row.cascade else STREAM

    def _call(self, kernel: Kernel) -> bool:
        placed = kernel.placed()
        return self._end_call(kernel, placed, placed.compute(), self.now, 0)

    def _enter(self, kernel: Kernel) -> None:
        self._running, self.entered = kernel.placed().start(), self.now

    def _return(self, kernel: Kernel, spent: int) -> bool:
        counts = self._running.finish() if self._running else None
        entered, self.entered = self.entered or 0, None
        return self._end_call(kernel, kernel.placed(), counts, entered, spent)

    def _end_call(
        self, kernel: Kernel, placed: Placed, counts: Sequence[int] | None, began: int, spent: int
    ) -> bool:
        kernel.calls += 1
        cost = placed.assumed if counts is None else placed.counted(tuple(counts))
        end = self.charge(self.tally, kernel, cost, (kernel.carry() if kernel.overlaps else 0) - spent)
        if self.world.watch:
            self.world.watch.call(self.name, kernel.row, placed.copies, kernel.calls - 1, began, end)
        return end > self.now and self.ring(end)

    def charge(self, tally: Tally, kernel: Kernel, cost: Cost, extra: int) -> int:
        """Counts a call that has `extra` busy cycles to go beyond its cost, and returns the cycle of its end."""
        tally[CALLS] += 1
        tally[MACS] += cost.macs
        tally[PEAK] += cost.macs * kernel.weight
        end = self.now + cost.busy + extra + cost.memory
        if end > self.now:
            self.reason, self.work = MEMORY, cost.busy + extra
        return end

    def _move(self, op: Move, pipe: Pipe, reason: int) -> bool:
        pipe.users[op.end] = self.name
        if self._running and not op.end:
            pipe.send(self._running.take(op.operand, op.words * pipe.row.word).tobytes())
        self.reason = reason
        return pipe.post(self.rank, op.end, op.words, self.now)

    def _moved(self, op: Move, pipe: Pipe) -> None:
        if self._running and op.end:
            data = pipe.receive(op.end, op.words * pipe.row.word)
            self._running.feed(op.operand, np.frombuffer(data, np.uint8))
