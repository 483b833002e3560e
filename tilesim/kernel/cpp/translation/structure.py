"""This module turns jumps into nested branches and loops.

A block with one way into it is written where the jump to it is. A block where ways meet is written after the
block that dominates it, under a flag unless every way leads there. A jump out of a loop is a break, and a loop
with several ways out says in a variable which it took.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tilesim.dsl import control, scalars
from tilesim.kernel.cpp.llvm.flow import Edge, Flow, NaturalLoop
from tilesim.kernel.cpp.llvm.induction import Induction
from tilesim.kernel.cpp.llvm.model import Instruction, Use
from tilesim.kernel.cpp.llvm.shapes import cursors
from tilesim.kernel.cpp.translation.counts import Counts
from tilesim.kernel.cpp.translation.instructions import Instructions
from tilesim.kernel.cpp.translation.memory import Memory
from tilesim.kernel.cpp.translation.traps import check_trap
from tilesim.kernel.cpp.translation.values import Held, Kind, Linear, Slot
from tilesim.kernel.ir import Affine, Counter, Register
from tilesim.machine.dtypes import int32


class Successor(NamedTuple):
    """A Successor is an edge from a block, with its condition. A block's last has no condition."""

    edge: Edge
    condition: Register | None = None
    share: float = 0.5  # how often it is taken, when there is no data to tell


@dataclass
class _OpenLoop:
    loop: NaturalLoop
    counted_exit: Edge | None  # the way out that its count stands for
    results: dict[str, Slot]  # for its values that are used after it
    exit_taken: Slot | None
    known: dict[str, Held | Slot] = field(default_factory=dict)  # results that need no variable of their own

    @property
    def only_counts(self) -> bool:
        return self.loop.exits == [self.counted_exit]


class Structure:
    def __init__(self, flow: Flow, memory: Memory, instructions: Instructions) -> None:
        self._flow, self._memory, self._instructions = flow, memory, instructions
        self._values, self._rec = memory.values, memory.values.rec
        self._induction = Induction(flow)
        self._counts = Counts(flow, self._induction, memory, instructions)
        self._open: list[_OpenLoop] = []
        self._slots: dict[str, Slot] = {}  # of the phis where ways meet
        self._carried: dict[str, Slot] = {}  # of the phis that go from pass to pass
        self._flags: dict[str, Slot] = {}  # of the blocks that may be passed by
        self.loops: dict[Counter, NaturalLoop] = {}
        self._meetings: dict[tuple[NaturalLoop | None, str], list[str]] = defaultdict(list)
        for block in flow.order:
            if len(flow.entries(block)) > 1:
                self._meetings[self._owner(block)].append(block)
        self._users: dict[str, set[str]] = defaultdict(set)
        for block in flow.order:
            traps = [label for label in flow.blocks[block][-1].labels if flow.is_trap(label)]
            for instruction in (each for place in (block, *traps) for each in flow.blocks[place]):
                for use in instruction.operands:
                    if isinstance(use.value, str):
                        self._users[use.value].add(block)

    def _owner(self, block: str) -> tuple[NaturalLoop | None, str]:
        """Returns the loop that a block is written in, and the block or inner loop there that dominates it."""
        flow = self._flow
        level = flow.loops[block].parent if block in flow.loops else flow.loop_of.get(block)
        above = flow.dominator[block]
        inner = flow.loop_of.get(above)
        while inner and inner is not level:
            above, inner = inner.header, inner.parent
        return level, above

    @property
    def _level(self) -> NaturalLoop | None:
        return self._open[-1].loop if self._open else None

    def write(self, block: str | None) -> None:
        """Writes a block, and all that it dominates in its loop."""
        while block:
            loop = self._flow.loops.get(block)
            ways = self._write_loop(loop) if loop and loop is not self._level else self._write_block(block)
            meetings = self._meetings[self._level, block]
            for meeting in meetings:
                self._slots |= {
                    phi.name: self._memory.slot(phi.name, phi.type) for phi in self._flow.phis(meeting)
                }
                if self._may_pass_by(block, meeting, meetings):
                    self._flags[meeting] = Slot(self._values, initial=Linear.of(0))
            block = self._choose(ways)
            for meeting in meetings:
                self.write(block)
                block = self._meet(meeting)

    def _may_pass_by(self, above: str, meeting: str, meetings: list[str]) -> bool:
        """Says whether some way from `above` misses `meeting`, and doesn't break out of the loop."""
        flow, level = self._flow, self._level
        later = meetings[meetings.index(meeting) + 1 :]
        seen, waiting = {above, meeting}, [above]
        while waiting:
            block = waiting.pop()
            if flow.blocks[block][-1].opcode == "ret" or block in later or not flow.dominates(above, block):
                return True
            if level and block in level.latches:
                return True
            onward = {each for each in flow.successors(block) if not level or each in level.blocks} - seen
            seen |= onward
            waiting += onward
        return False

    def _meet(self, block: str) -> str | None:
        """Gives a block's phis their values. It is written now, if it needs a flag."""
        for phi in self._flow.phis(block):
            self._values.named[phi.name] = self._slots[phi.name].get()
        if block not in self._flags:
            return block
        with control.branch(self._rec, self._values.register(self._flags[block].get())):
            self.write(block)
        return None

    def _write_block(self, block: str) -> list[Successor]:
        *body, jump = self._flow.blocks[block]
        if jump.opcode == "unreachable":
            check_trap(self._instructions, self._memory, self._flow.blocks[block], 0)
            return []
        for instruction in body:
            if instruction.opcode != "phi":
                self._instructions.translate(instruction)
        self._instructions.move_to(jump)
        counted = self._open[-1].counted_exit if self._open else None
        if counted and counted.source == block:
            self._prepare_to_leave(counted)
            return [Successor(Edge(block, self._open[-1].loop.header))]
        return self._successors(block, jump)

    def _successors(self, block: str, jump: Instruction) -> list[Successor]:
        if not jump.operands:
            return [Successor(Edge(block, label)) for label in jump.labels]
        tested, *cases = (self._values.read(use) for use in jump.operands)
        if jump.opcode == "br":
            weights = self._memory.debug.weights(jump.metadata.get("prof")) or [1, 1]
            taken, untaken = (Edge(block, label) for label in jump.labels)
            return [Successor(taken, tested, round(weights[0] / sum(weights), 2)), Successor(untaken)]
        conditions: dict[str, Register] = {}
        for case, label in zip(cases, jump.labels[1:], strict=True):
            equal = scalars.binary(self._rec, "==", tested, case)
            conditions[label] = (
                scalars.binary(self._rec, "or", conditions[label], equal) if label in conditions else equal
            )
        default = jump.labels[0]
        ways = [
            Successor(Edge(block, label), condition)
            for label, condition in conditions.items()
            if label != default
        ]
        return [*ways, Successor(Edge(block, default))]

    def _choose(self, ways: Sequence[Successor]) -> str | None:
        """Writes the choice among some ways. It returns a block that can follow with no branch round it."""
        if not ways:
            return None
        (edge, condition, share), *rest = ways
        if condition is None:
            return self._follow(edge)
        if self._ends(edge):
            self._end(edge, condition)
            return self._choose(rest)
        if len(rest) == 1 and self._ends(rest[0].edge):
            self._end(rest[0].edge, self._negated(condition))
            return self._follow(edge)
        if len(rest) == 1 and self._only_sets_phis(edge):
            edge, condition, share, rest = (
                rest[0].edge,
                self._negated(condition),
                1 - share,
                [Successor(edge)],
            )
        if len(rest) == 1 and self._only_sets_phis(rest[0].edge):
            self._follow(rest.pop().edge)  # the other way sets them again
        where = self._rec.location
        with control.branch(self._rec, condition, share):
            self.write(self._follow(edge))
        if rest:
            self._rec.location = where
            with control.otherwise(self._rec):
                self.write(self._choose(rest))
        return None

    def _only_sets_phis(self, edge: Edge) -> bool:
        repeats = self._level and edge.target == self._level.header
        return not repeats and len(self._flow.entries(edge.target)) > 1 and edge.target not in self._flags

    def _ends(self, edge: Edge) -> bool:
        """Says whether an edge leaves the loop, or the program."""
        return self._flow.is_trap(edge.target) or bool(self._level and edge.target not in self._level.blocks)

    def _negated(self, condition: Register) -> Register:
        """This is free, as the core can jump on zero or on anything else."""
        return self._rec.compute("compare", (condition, self._values.number(0)), Kind(int32), (), "==")

    def _incoming(self, edge: Edge) -> dict[str, Use]:
        return {phi.name: phi.operands[phi.labels.index(edge.source)] for phi in self._flow.phis(edge.target)}

    def _follow(self, edge: Edge) -> str | None:
        if self._ends(edge):
            self._end(edge, self._values.number(1))
            return None
        repeats = self._level and edge.target == self._level.header
        uses = self._incoming(edge)
        values = {
            name: self._values.get(use) for name, use in uses.items() if not repeats or name in self._carried
        }
        if not repeats and len(self._flow.entries(edge.target)) == 1:
            self._values.named |= values
            return edge.target
        for name, value in values.items():
            (self._carried if repeats else self._slots)[name].set(value)
        if edge.target in self._flags and not repeats:
            self._flags[edge.target].set(Linear.of(1))
        return None

    def _end(self, edge: Edge, condition: Register) -> None:
        if self._flow.is_trap(edge.target):
            self._values.named |= {name: self._values.get(use) for name, use in self._incoming(edge).items()}
            check_trap(
                self._instructions, self._memory, self._flow.blocks[edge.target], self._negated(condition)
            )
            return
        self._prepare_to_leave(edge)
        with self._instructions.gathering():
            control.break_if(self._rec, condition)

    def _prepare_to_leave(self, edge: Edge) -> None:
        """Sets the loop's results. That does no harm if it goes on after all."""
        current, flow = self._open[-1], self._flow
        if current.exit_taken:
            current.exit_taken.set(Linear.of(current.loop.exits.index(edge)))
        repeated = {}
        if current.only_counts:
            uses = self._incoming(Edge(edge.source, current.loop.header))
            repeated = {use.value: self._carried[name] for name, use in uses.items() if name in self._carried}
        for name, slot in current.results.items():
            if flow.dominates(flow.home[name], edge.source):
                value = self._values.named[name]
                if current.only_counts and self._is_closed(value):
                    current.known[name] = value
                elif name in repeated:
                    current.known[name] = repeated[name]
                else:
                    slot.set(value)

    def _is_closed(self, value: Held) -> bool:
        """Says whether the innermost loop changes a value only through its counter."""
        counter = next(counter for counter, loop in self.loops.items() if loop is self._level)
        return isinstance(value, Linear) and (not value.register or value.register.number < counter.number)

    def _write_loop(self, loop: NaturalLoop) -> list[Successor]:
        flow, values = self._flow, self._values
        self._rec.location = where = self._counts.location(loop)
        count = self._counts.count(loop)
        used_after = [
            each
            for block in sorted(loop.blocks, key=flow.place.__getitem__)
            for each in flow.blocks[block]
            if not self._users[each.name] <= loop.blocks
        ]
        current = _OpenLoop(
            loop,
            None if count is None else self._induction.exits[loop],
            {each.name: self._memory.slot(each.name, each.type) for each in used_after},
            Slot(values) if len(loop.exits) > 1 else None,
        )
        phis = flow.phis(loop.header)
        for phi in phis:
            if phi.name not in self._induction.steps:
                self._carried[phi.name] = self._memory.slot(phi.name, phi.type, values.named[phi.name])
        passes = count and (values.register(count) if count.constant is None else count.constant)
        hint = self._counts.hint(loop, current.only_counts and isinstance(passes, Register))
        with control.loop(
            self._rec,
            passes,
            self._counts.may_pipeline(loop),
            hint,
            cursors=cursors(flow, loop),
            interval=self._counts.interval(loop),
        ) as counter:
            self.loops[counter] = loop
            for phi in phis:
                values.named[phi.name] = self._in_pass(phi, counter)
            self._open.append(current)
            self.write(loop.header)
            self._open.pop()
        self._rec.location = where
        for name, slot in current.results.items():
            result = current.known.get(name, slot)
            values.named[name] = (
                result.get() if isinstance(result, Slot) else self._last(result, counter, count)
            )
        return self._exits(current)

    def _in_pass(self, phi: Instruction, counter: Counter) -> Held:
        if phi.name in self._carried:
            return self._carried[phi.name].get()
        moved = Linear(Affine(0, ((counter, 1),))).times(self._induction.steps[phi.name])
        return self._values.add(self._values.linear(Use(phi.type, phi.name)), moved)

    def _last(self, value: Held, counter: Counter, count: Linear | None) -> Linear:
        """Returns what a sum is in the last pass."""
        assert count and isinstance(value, Linear)
        step = dict(value.affine.terms).get(counter, 0)
        rest = self._values.add(value, Linear(Affine(0, ((counter, -step),))))
        return self._values.add(rest, count.shifted(-1).times(step))

    def _exits(self, ended: _OpenLoop) -> list[Successor]:
        exits = ended.loop.exits
        if not ended.exit_taken:
            return [Successor(edge) for edge in exits]
        taken = self._values.register(ended.exit_taken.get())
        tests = [
            scalars.binary(self._rec, "==", taken, self._values.number(n)) for n in range(len(exits) - 1)
        ]
        return [*map(Successor, exits, tests), Successor(exits[-1])]
