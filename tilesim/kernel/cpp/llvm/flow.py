"""This module finds a function's control flow: the order of its blocks, their dominators, and its loops."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from tilesim.kernel.cpp.llvm.model import Function, Instruction


class Irreducible(Exception):
    """A jump enters a loop by a side door. Its argument is that jump."""


class Edge(NamedTuple):
    source: str
    target: str


@dataclass(eq=False)
class NaturalLoop:
    header: str
    blocks: set[str]
    latches: list[str]  # the blocks that jump back to the header
    exits: list[Edge] = field(default_factory=list)
    parent: "NaturalLoop | None" = None


class Flow:
    """A trap is a block that ends in `unreachable`. The graph leaves out the edges to traps."""

    def __init__(self, function: Function) -> None:
        self.blocks = function.blocks
        self.entry = next(iter(self.blocks))
        self.order = self._reverse_postorder()
        self.place = {block: place for place, block in enumerate(self.order)}
        self.predecessors: dict[str, list[str]] = defaultdict(list)
        for block in self.order:
            for successor in self.successors(block):
                self.predecessors[successor].append(block)
        self.dominator = self._dominators()
        self.loops: dict[str, NaturalLoop] = {}  # by header, outermost first
        self.loop_of: dict[str, NaturalLoop] = {}  # the innermost round a block
        for block in self.order:
            self._find_loop(block)
        self.definitions = {each.name: each for each in self.instructions() if each.name}
        self.home = {each.name: block for block in self.order for each in self.blocks[block] if each.name}

    def is_trap(self, block: str) -> bool:
        return self.blocks[block][-1].opcode == "unreachable"

    def successors(self, block: str) -> list[str]:
        return [label for label in dict.fromkeys(self.blocks[block][-1].labels) if not self.is_trap(label)]

    def instructions(self) -> Iterator[Instruction]:
        return (instruction for block in self.order for instruction in self.blocks[block])

    def phis(self, block: str) -> list[Instruction]:
        return [instruction for instruction in self.blocks[block] if instruction.opcode == "phi"]

    def entries(self, block: str) -> list[str]:
        """Returns the predecessors that don't jump back."""
        return [source for source in self.predecessors[block] if self.place[source] < self.place[block]]

    def dominates(self, above: str, block: str) -> bool:
        while self.place[block] > self.place[above]:
            block = self.dominator[block]
        return block == above

    def _reverse_postorder(self) -> list[str]:
        finished, seen = [], {self.entry}
        path = [(self.entry, self.successors(self.entry))]
        while path:
            block, waiting = path[-1]
            if not waiting:
                finished.append(path.pop()[0])
            elif (block := waiting.pop()) not in seen:
                seen.add(block)
                path.append((block, self.successors(block)))
        return finished[::-1]

    def _dominators(self) -> dict[str, str]:
        """One pass is enough, unless the flow is irreducible."""
        dominator: dict[str, str] = {}
        for block in self.order[1:]:
            common, *others = self.entries(block)
            for other in others:
                while common != other:
                    if self.place[common] > self.place[other]:
                        common = dominator[common]
                    else:
                        other = dominator[other]
            dominator[block] = common
        return dominator

    def _find_loop(self, header: str) -> None:
        latches = [source for source in self.predecessors[header] if self.place[source] >= self.place[header]]
        for latch in latches:
            if not self.dominates(header, latch):
                raise Irreducible(self.blocks[latch][-1])
        if not latches:
            return
        loop = self.loops[header] = NaturalLoop(header, {header}, latches, parent=self.loop_of.get(header))
        waiting = list(latches)
        while waiting:
            if (block := waiting.pop()) not in loop.blocks:
                loop.blocks.add(block)
                waiting += self.predecessors[block]
        for block in sorted(loop.blocks, key=self.place.__getitem__):
            self.loop_of[block] = loop
            loop.exits += [Edge(block, to) for to in self.successors(block) if to not in loop.blocks]
