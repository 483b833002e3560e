"""These instructions spend time, loop and branch."""

from collections.abc import Iterable
from typing import Self

from tilesim.design import ops
from tilesim.native.structs import Other, Total
from tilesim.sim.actor import BUSY, FINISHED, IDLE, Actor, Instruction
from tilesim.sim.assembler import Assembler, assembles
from tilesim.sim.state import Period, Record, laps_before_multiple


class Counter(Record):
    """A counter counts a loop's laps, or the turns of an instruction that acts only now and then."""

    limit: int
    total: Total  # It is never reset.
    mark: Other  # the total at which the run pauses, for fast-forward

    def __init__(self, limit: int, total: int = 0) -> None:
        self.limit, self.total, self.mark = limit, total, -1

    def wraps(self, actor: Actor) -> bool:
        self.total += 1
        if self.total == self.mark:
            actor.world.until = min(actor.world.until, actor.now)
        return self.total % self.limit == 0

    def laps(self, before: Self, period: Period) -> int:
        return laps_before_multiple(before.total, self.total, self.limit)


class Sleep(Instruction):
    cycles: int
    reason: int

    def __init__(self, op: ops.Op, cycles: int, reason: int) -> None:
        super().__init__(op)
        self.cycles, self.reason = cycles, reason

    def execute(self, actor: Actor) -> bool:
        return actor.delay(self.cycles, self.reason)


@assembles(ops.Delay)
def _delay(op: ops.Delay, code: Assembler) -> Sleep:
    return Sleep(op, op.cycles, BUSY if code.actor.row.kind in ("core", "dma") else IDLE)


class Halt(Instruction):
    """This ends a program. The run can be told to end with it."""

    ends_run: Other

    def __init__(self) -> None:
        super().__init__(None)
        self.ends_run = 0

    def execute(self, actor: Actor) -> bool:
        actor.due = FINISHED
        if self.ends_run:
            actor.world.stop(actor.now)
        return True

    def successors(self, pc: int) -> Iterable[int]:
        return ()


class Jump(Instruction):
    target: int

    def __init__(self, op: ops.Op, target: int = 0) -> None:
        super().__init__(op)
        self.target = target

    def execute(self, actor: Actor) -> bool:
        actor.pc = self.target
        return False

    def successors(self, pc: int) -> Iterable[int]:
        return (self.target,)


class JumpIfZero(Jump):
    condition: int

    def __init__(self, op: ops.If | ops.While, code: Assembler) -> None:
        super().__init__(op)
        self.condition = code.slot(op.condition)

    def execute(self, actor: Actor) -> bool:
        if not actor.registers[self.condition]:
            actor.pc = self.target
        return False

    def successors(self, pc: int) -> Iterable[int]:
        return pc, self.target


class LoopEnd(Jump):
    """This jumps back until the loop has run its count."""

    counter: Counter

    def __init__(self, op: ops.Loop, start: int, count: int) -> None:
        super().__init__(op, start)
        self.counter = Counter(count)

    def execute(self, actor: Actor) -> bool:
        if not self.counter.wraps(actor):
            actor.pc = self.target
        return False

    def successors(self, pc: int) -> Iterable[int]:
        return (pc, self.target) if (self.counter.total + 1) % self.counter.limit else (pc,)


class EndlessLap(Instruction):
    """A lap of a loop with no count takes at least a cycle, or nobody else would ever run."""

    def __init__(self, op: ops.Loop | ops.While, start: int, place: int) -> None:
        super().__init__(op)
        self.start, self.place = start, place

    def encloses(self, place: int) -> bool:
        return self.start <= place <= self.place

    def execute(self, actor: Actor) -> bool:
        spinning, actor.last_lap = actor.last_lap == actor.now, actor.now
        return spinning and actor.delay(1, IDLE)


@assembles(ops.Loop)
def _loop(op: ops.Loop, code: Assembler) -> None:
    start = code.here
    if op.count != 0:
        code.add(op.body)
    if op.count == 1 or code.here == start:
        return
    if op.count is None:
        code.emit(EndlessLap(op, start, code.here))
        code.emit(Jump(op, start))
    else:
        code.emit(LoopEnd(op, start, op.count))


@assembles(ops.While)
def _while(op: ops.While, code: Assembler) -> None:
    start = code.here
    code.emit(test := JumpIfZero(op, code))
    code.add(op.body)
    code.emit(EndlessLap(op, start, code.here))
    code.emit(Jump(op, start))
    test.target = code.here


@assembles(ops.If)
def _if(op: ops.If, code: Assembler) -> None:
    code.emit(test := JumpIfZero(op, code))
    code.add(op.body)
    code.emit(skip := Jump(op))
    test.target = code.here
    code.add(op.otherwise)
    skip.target = code.here
