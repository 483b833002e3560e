"""This module finds how many passes a loop makes, and what the source says about it."""

from collections import defaultdict

from tilesim.dsl import convert, scalars
from tilesim.kernel.cpp.llvm.flow import Flow, NaturalLoop
from tilesim.kernel.cpp.llvm.induction import Induction, Test
from tilesim.kernel.cpp.llvm.model import Use
from tilesim.kernel.cpp.translation.instructions import Instructions
from tilesim.kernel.cpp.translation.memory import Memory
from tilesim.kernel.cpp.translation.values import Linear
from tilesim.kernel.ir import UNBOUNDED, Affine, Hint, Register
from tilesim.machine.dtypes import int32, uint32
from tilesim.spec.diagnostics import Location

_SIGNS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}


def node_of(flow: Flow, loop: NaturalLoop) -> str | None:
    """Returns the metadata that describes a loop."""
    return next(
        filter(None, (flow.blocks[latch][-1].metadata.get("llvm.loop") for latch in loop.latches)), None
    )


class Counts:
    def __init__(self, flow: Flow, induction: Induction, memory: Memory, instructions: Instructions) -> None:
        self._flow, self._induction, self._instructions = flow, induction, instructions
        self._debug, self._values, self._rec = memory.debug, memory.values, memory.values.rec
        # Each is kept by the block that checks it, and by its loop's line.
        self._hints: dict[tuple[str, Location], set[Hint]] = defaultdict(set)
        placed = [(block, each) for block in flow.order for each in flow.blocks[block]]
        for block, each in placed:
            if instructions.operation(each) == "passes" and (
                where := instructions.location(each.metadata.get("dbg"))
            ):
                least, most, line = ((self._values.constant(use) or 0) % 2**32 for use in each.operands[-3:])
                self._hints[block, Location(where.file, line)].add(
                    Hint(max(1, least), min(most, UNBOUNDED), stated=least > 0)
                )

    def location(self, loop: NaturalLoop) -> Location:
        marks = self._debug.items(node_of(self._flow, loop))
        marks += [each.metadata.get("dbg", "") for each in self._flow.blocks[loop.header]]
        return next(filter(None, map(self._instructions.location, marks)), self._rec.here())

    def may_pipeline(self, loop: NaturalLoop) -> bool:
        return "llvm.loop.pipeline.disable" not in self._debug.properties(node_of(self._flow, loop))

    def interval(self, loop: NaturalLoop) -> int:
        return self._debug.number(node_of(self._flow, loop), "llvm.loop.pipeline.initiationinterval") or 0

    def hint(self, loop: NaturalLoop, is_counted_at_run_time: bool) -> Hint:
        """LLVM tests a loop at its end, so each makes a pass. One that it has unrolled makes fewer than hinted."""
        hints = self._hints_after(loop)
        is_unrolled = "llvm.loop.unroll.disable" in self._debug.properties(node_of(self._flow, loop))
        return (
            next(iter(hints))
            if is_counted_at_run_time and len(hints) == 1 and not is_unrolled
            else Hint(1, stated=any(each.stated for each in hints))
        )

    def _hints_after(self, loop: NaturalLoop) -> set[Hint]:
        """A template's instances share a line, so a loop takes the first check of that line that it leads to."""
        where, reached = self.location(loop), [loop.header]
        for block in reached:
            if hints := self._hints.get((block, where)):
                return hints
            reached += [each for each in self._flow.successors(block) if each not in reached]
        return set()

    def count(self, loop: NaturalLoop) -> Linear | None:
        """Returns the passes that the test at its end allows, worked out before the loop, or None if they cannot be."""
        test, values = self._induction.tests.get(loop), self._values
        if (known := self._induction.trips.get(loop)) or not test:
            return Linear.of(known) if known and known < UNBOUNDED else None
        first = values.linear(Use(test.phi.type, test.phi.name)).shifted(test.offset)
        bound = values.linear(test.bound)
        distance = values.add(bound, first.times(-1))
        if distance.constant is not None:
            trips = test.trips(distance.constant)
            return Linear.of(trips) if trips and trips < UNBOUNDED else None
        return self._at_run_time(test, first, bound, distance) if len(loop.exits) == 1 else None

    def _at_run_time(self, test: Test, first: Linear, bound: Linear, distance: Linear) -> Linear:
        values, rec, step = self._values, self._rec, abs(test.step)
        ahead = distance.times(1 if test.step > 0 else -1)
        if test.relation == "ne":
            count = self._divided(ahead, step).shifted(1)
            rest = scalars.binary(rec, "remainder", self._unsigned(ahead), values.number(step, uint32))
            self._require(scalars.binary(rec, "==", rest, values.number(0, uint32)))
        else:
            ends = (
                convert.view(rec, values.register(end), int32 if test.is_signed else uint32)
                for end in (first, bound)
            )
            goes_on = scalars.binary(rec, _SIGNS[test.relation], *ends)
            more = self._divided(ahead.shifted(-test.relation.endswith("t")), step).shifted(2)
            count = Linear(
                Affine(0), scalars.select(rec, goes_on, values.register(more), values.number(1)), 1
            )
        self._require(scalars.binary(rec, ">", values.register(count), values.number(0)))
        return count

    def _unsigned(self, number: Linear) -> Register:
        return convert.view(self._rec, self._values.register(number), uint32)

    def _divided(self, number: Linear, divisor: int) -> Linear:
        if divisor == 1:
            return number
        quotient = scalars.binary(
            self._rec, "divide", self._unsigned(number), self._values.number(divisor, uint32)
        )
        return Linear(Affine(0), convert.view(self._rec, quotient, int32), 1)

    def _require(self, holds: Register) -> None:
        message = "this loop starts past its end or steps over it, so it would go on for billions of passes"
        self._instructions.operations.require(holds, "kernel-endless-loop", message)
