"""Turns a Program's loops and branches into blocks of machine code."""

from collections.abc import Sequence

from tilesim.kernel.ir import Branch, Counter, Loop, Op, Program, Register, Statement, walk
from tilesim.kernel.schedule.code import Block, Compound, Node, Part, Parts, Phi, blocks, instructions, nodes
from tilesim.kernel.schedule.selection import Selector
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Location


def lower(program: Program, core: Core) -> list[Node]:
    lowering = _Lowering(Selector(program, core))
    code = lowering.sequence(program.body)
    code.append(lowering.jump("return", program.location))
    _drop_unused(code)
    return code


class _Lowering:
    def __init__(self, selector: Selector) -> None:
        self._selector = selector
        self._control = selector.core.control

    def sequence(self, body: Sequence[Statement]) -> list[Node]:
        """Lower `body`. Its last operations stay with the selector, to share a block with what follows."""
        code: list[Node] = []
        for statement in body:
            if isinstance(statement, Op):
                self._selector.select(statement)
            else:
                code += self._loop(statement) if isinstance(statement, Loop) else self._branch(statement)
        return code

    def jump(self, purpose: str, location: Location, condition: Parts = ()) -> Block:
        self._selector.emit("jump", purpose, location, condition, ())
        return self._block(location)

    def _block(self, location: Location) -> Block:
        return Block(location, self._selector.take_code())

    def _loop(self, loop: Loop) -> list[Node]:
        selector, where = self._selector, loop.location
        counters, innermost = self._folded(loop)
        before = self._variables(loop)
        inside = {register: tuple(Part(part.file) for part in parts) for register, parts in before.items()}
        for _ in range(self._control.loop_setup if counters else 1):
            selector.emit("immediate", "loop", where, (), ())
        entry = self._block(where)
        selector.parts.update(inside)
        body = self.sequence(innermost.body)
        phis = self._phis(inside, before)
        if counters:
            return [
                entry,
                Block(innermost.location, selector.take_code(), counters, phis, innermost.pipeline),
            ]
        remaining = selector.emit("scalar", "loop", where, (), (Part("scalar"),)).writes
        return [
            entry,
            Compound(where, [*body, self.jump("loop", where, remaining)], phis, loop.counter),
        ]

    def _folded(self, loop: Loop) -> tuple[tuple[Counter, ...], Loop]:
        """If one hardware loop can run this whole nest: its counters and its innermost loop."""
        nest = [loop]
        while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], Loop):
            nest.append(inner)
        is_straight = all(isinstance(statement, Op) for statement in nest[-1].body)
        if is_straight and len(nest) <= self._control.loop_dimensions and all(n.pipeline for n in nest[:-1]):
            return tuple(level.counter for level in nest), nest[-1]
        return (), loop

    def _branch(self, branch: Branch) -> list[Node]:
        selector, where = self._selector, branch.location
        before = self._variables(branch)
        entry = self.jump("when", where, selector.parts[branch.condition])
        body = [*self.sequence(branch.body), self._block(where)]
        merged = {register: tuple(Part(part.file) for part in parts) for register, parts in before.items()}
        phis = self._phis(merged, before)
        selector.parts.update(merged)
        return [entry, Compound(where, body, phis, branch=branch)]

    def _variables(self, statement: Loop | Branch) -> dict[Register, Parts]:
        """The variables that `statement` changes. Two that start as one value need a copy."""
        selector = self._selector
        written = [inner.result for inner in walk(statement.body) if isinstance(inner, Op)]
        changed = [register for register in dict.fromkeys(written) if register and register in selector.parts]
        claimed: set[Part] = set()
        for register in changed:
            parts = selector.parts[register]
            if claimed.intersection(parts):
                parts = selector.parts[register] = self._copy(parts, statement.location)
            claimed.update(parts)
        return {register: selector.parts[register] for register in changed}

    def _copy(self, parts: Parts, location: Location) -> Parts:
        selector, copies = self._selector, tuple(Part(part.file) for part in parts)
        maker = selector.maker.get(parts[0])
        if maker and maker.kind == "clear":
            selector.emit("clear", "constant", location, (), copies)
            return copies
        step = selector.core.vector_bits // selector.core.access_bits
        for start in range(0, len(parts), step):
            kind = "scalar" if parts[0].file == "scalar" else "move"
            selector.emit(kind, "copy", location, parts[start : start + step], copies[start : start + step])
        return copies

    def _phis(self, merged: dict[Register, Parts], before: dict[Register, Parts]) -> list[Phi]:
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
