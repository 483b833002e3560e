"""This module turns a Program's loops and branches into blocks of machine code."""

from collections.abc import Callable, Sequence
from typing import Literal

from tilesim.kernel.ir import (
    UNBOUNDED,
    Affine,
    Branch,
    Break,
    Counter,
    Loop,
    Op,
    Program,
    Register,
    Statement,
    operations,
    walk,
)
from tilesim.kernel.liveness import has_effect, needed
from tilesim.kernel.schedule.code import (
    ONCE,
    Block,
    Compound,
    Node,
    Part,
    Parts,
    Phi,
    blocks,
    instructions,
    nodes,
)
from tilesim.kernel.schedule.selection import CLEARS, Selector, joined
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Location

Variables = dict[Register, Parts]


def lower(program: Program, core: Core) -> list[Node]:
    lowering = _Lowering(program, core)
    code = lowering.sequence(program.body)
    code.append(lowering.jump("return", program.location))
    _drop_unused(code)
    return code


class _Lowering:
    def __init__(self, program: Program, core: Core) -> None:
        self._selector, self._core, self._counts = Selector(program, core), core, program.counts
        on_chip = [
            each for each in walk(program.body) if not (isinstance(each, Op) and each.opcode == "check")
        ]
        self._needed = needed(on_chip)
        self._runs = ONCE  # how often a call comes to the code being lowered
        self._in_span = False
        self._heads: list[
            tuple[Loop, Variables]
        ] = []  # what each open loop's variables hold as a pass begins

    def sequence(self, body: Sequence[Statement]) -> list[Node]:
        """Lowers `body`. Its last operations stay with the selector, to share a block with what follows."""
        code: list[Node] = []
        for statement in body:
            if isinstance(statement, Op):
                code += self._operation(statement)
            elif isinstance(statement, Loop):
                code += (
                    self._guarded(statement)
                    if statement.count and not statement.hint.least
                    else self._loop(statement)
                )
            else:
                code += self._branch(statement) if isinstance(statement, Branch) else [self._break(statement)]
        return code

    def jump(self, purpose: str, location: Location, condition: Parts = ()) -> Block:
        self._selector.emit("jump", purpose, location, condition, ())
        return self._block(location)

    def _block(self, location: Location) -> Block:
        return Block(location, self._selector.take_code(), runs=self._runs, in_span=self._in_span)

    def _count(self, statement: Loop | Branch | Break, which: int = 0) -> Affine:
        return Affine(0, ((Counter(self._counts[statement][which]), 1),))

    def _is_on_chip(self, op: Op) -> bool:
        return op.opcode != "check" and (has_effect(op) or op.result in self._needed)

    def _ends_block(self, op: Op) -> bool:
        timings = (self._core.instructions.get(kind) for kind in op.instructions)
        return self._is_on_chip(op) and (op.opcode == "event" or any(t and t.routine for t in timings))

    def _operation(self, op: Op) -> list[Block]:
        """An event ends its block, and so does each call to a routine."""
        if self._is_on_chip(op):
            self._selector.select(op)
        if not self._ends_block(op):
            return []
        code, ended = self._selector.take_code(), []
        for instruction in code:
            self._selector.code.append(instruction)
            if instruction.is_jump:
                ended.append(self._block(op.location))
        if op.opcode == "event":
            ended.append(self._block(op.location))
            self._in_span = op.detail == 0
        return ended

    def _guarded(self, loop: Loop) -> list[Node]:
        assert loop.count
        selector, where, entries = self._selector, loop.location, self._runs
        positive = selector.emit(
            "scalar", "loop", where, selector.parts[loop.count], (Part("scalar"),)
        ).writes
        before = self._variables([loop], where)
        entry = self.jump("loop", where, positive)
        skipped = self._skippable("guard", loop, before, self._count(loop), lambda: self._loop(loop))
        self._runs = entries
        return [entry, skipped]

    def _loop(self, loop: Loop) -> list[Node]:
        selector, where, entries = self._selector, loop.location, self._runs
        counters, innermost = self._folded(loop)
        before = self._variables([loop], where)
        inside = {register: tuple(Part(part.file) for part in parts) for register, parts in before.items()}
        for step in range(self._core.control.loop_setup if counters else 1):
            selector.emit(
                "immediate", "loop", where, selector.parts[loop.count] if loop.count and not step else (), ()
            )
        entry = self._block(where)
        selector.parts.update(inside)
        passes = self._count(loop, 1) if loop.varies else None
        if counters:
            self.sequence(innermost.body)
            block = self._block(innermost.location)
            block.counters, block.phis, block.pipeline = (
                counters,
                self._phis(inside, before),
                innermost.pipeline,
            )
            block.passes, block.source = passes, innermost
            return [entry, block]
        self._runs = runs = passes or entries.times(loop.counter.trips)
        self._heads.append((loop, inside))
        body = self.sequence(loop.body)
        self._heads.pop()
        phis = self._phis(inside, before)
        body += self._closing_jump(loop)
        self._runs = entries
        return [entry, Compound("loop", loop, body, phis, runs, entries)]

    def _closing_jump(self, loop: Loop) -> list[Block]:
        """A `while` that tests last needs no other jump than its break's."""
        if loop.count or loop.counter.trips < UNBOUNDED:
            remaining = self._selector.emit("scalar", "loop", loop.location, (), (Part("scalar"),)).writes
            return [self.jump("loop", loop.location, remaining)]
        return [] if loop.body and isinstance(loop.body[-1], Break) else [self.jump("loop", loop.location)]

    def _break(self, statement: Break) -> Block:
        """The jump reads what the pass has so far given the loop's variables, as the code after the loop may."""
        parts = self._selector.parts
        loop, head = self._heads[-1]
        changed = [parts[register] for register, first in head.items() if parts[register] != first]
        kept = () if statement is loop.body[-1] else joined(changed)
        block = self.jump("break", statement.location, parts[statement.condition] + kept)
        block.source, self._runs = statement, self._runs.plus(self._count(statement).times(-1))
        return block

    def _folded(self, loop: Loop) -> tuple[tuple[Counter, ...], Loop]:
        """Returns the counters and the innermost loop of a nest that one hardware loop can run, or no counters."""
        nest = [loop]
        while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], Loop):
            nest.append(inner)
        is_straight = all(isinstance(each, Op) and not self._ends_block(each) for each in nest[-1].body)
        is_counted = (
            loop.count is not None if len(nest) == 1 and loop.varies else not any(n.varies for n in nest)
        )
        is_real_compiler = self._core.has_vendor_compiler  # Neither merges nested loops.
        dimensions = 1 if is_real_compiler else self._core.control.loop_dimensions
        fits = len(nest) <= dimensions and all(n.pipeline for n in nest[:-1])
        if is_straight and is_counted and fits:
            return tuple(level.counter for level in nest), nest[-1]
        return (), loop

    def _branch(self, branch: Branch) -> list[Node]:
        """The second arm is code that runs whenever the first does not, and that the first jumps over."""
        where, entries, taken, in_span = branch.location, self._runs, self._count(branch), self._in_span

        def first_arm() -> list[Node]:
            code = self.sequence(branch.body)
            return [*code, self.jump("when", where)] if branch.otherwise else code

        before = self._variables(branch.body, where)
        entry = self.jump("when", where, self._selector.parts[branch.condition])
        code: list[Node] = [entry, self._skippable("branch", branch, before, taken, first_arm)]
        through, self._runs = self._runs, entries.plus(taken.times(-1))
        if branch.otherwise:
            self._in_span, in_span = in_span, self._in_span
            before = self._variables(branch.otherwise, where)
            code += [self._block(where)] if self._selector.code else []
            code += [
                self._skippable(
                    "otherwise", branch, before, self._runs, lambda: self.sequence(branch.otherwise)
                )
            ]
            self._in_span |= in_span
        self._runs = self._runs.plus(through)
        return code

    def _skippable(
        self,
        kind: Literal["branch", "otherwise", "guard"],
        source: Loop | Branch,
        before: Variables,
        runs: Affine,
        lowered: Callable[[], list[Node]],
    ) -> Compound:
        entries, self._runs = self._runs, runs
        body = [*lowered(), self._block(source.location)]
        merged = {register: tuple(Part(part.file) for part in parts) for register, parts in before.items()}
        phis = self._phis(merged, before)
        self._selector.parts.update(merged)
        return Compound(kind, source, body, phis, runs, entries)

    def _variables(self, body: Sequence[Statement], location: Location) -> Variables:
        """Returns the variables that `body` changes. Two that start as one value need a copy."""
        selector = self._selector
        written = [op.result for op in operations(body)]
        changed = [register for register in dict.fromkeys(written) if register and register in selector.parts]
        claimed: set[Part] = set()
        for register in changed:
            parts = selector.parts[register]
            if claimed.intersection(parts):
                parts = selector.parts[register] = self._copy(parts, location)
            claimed.update(parts)
        return {register: selector.parts[register] for register in changed}

    def _copy(self, parts: Parts, location: Location) -> Parts:
        selector, copies = self._selector, tuple(Part(part.file) for part in parts)
        maker = selector.maker.get(parts[0])
        if maker and maker.kind in CLEARS:
            selector.emit(maker.kind, "constant", location, (), copies)
            return copies
        step = selector.core.vector_bits // selector.core.access_bits
        for start in range(0, len(parts), step):
            kind = "scalar" if parts[0].file == "scalar" else "move"
            selector.emit(kind, "copy", location, parts[start : start + step], copies[start : start + step])
        return copies

    def _phis(self, merged: Variables, before: Variables) -> list[Phi]:
        after = self._selector.parts
        return [Phi(*trio) for r in before for trio in zip(merged[r], before[r], after[r], strict=True)]


def _drop_unused(code: list[Node]) -> None:
    """Fusing leaves instructions that nothing reads, and so does using a part of a wide value."""
    sources: dict[Part, Parts] = {
        phi.part: (phi.before, phi.after) for node in nodes(code) for phi in node.phis
    }
    waiting: list[Part] = []
    for instruction in instructions(code):
        sources.update(dict.fromkeys(instruction.writes, instruction.reads))
        if instruction.port or not instruction.writes:
            waiting += instruction.reads
    needed: set[Part] = set()
    while waiting:
        part = waiting.pop()
        if part not in needed:
            needed.add(part)
            waiting += sources[part]
    for node in nodes(code):
        node.phis = [phi for phi in node.phis if phi.part in needed]
    for block in blocks(code):
        block.instructions = [
            each
            for each in block.instructions
            if each.port or not each.writes or needed.intersection(each.writes)
        ]
