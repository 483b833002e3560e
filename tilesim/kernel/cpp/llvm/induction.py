"""This module finds the values that move by a fixed step in each pass, and the tests that end loops."""

from typing import NamedTuple

from tilesim.kernel.cpp.llvm.flow import Edge, Flow, NaturalLoop
from tilesim.kernel.cpp.llvm.model import Instruction, Use, indices, signed

# A sum of multiples of named values, modulo 2**32. The constant is under the empty name.
Sum = dict[str, int]

_NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}
_SWAPPED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


class Test(NamedTuple):
    """The loop goes on after a pass in which `phi + offset` has this relation to `bound`."""

    exit: Edge
    phi: Instruction
    offset: int
    step: int
    relation: str  # ne, lt, le, gt or ge
    is_signed: bool
    bound: Use

    def trips(self, distance: int) -> int | None:
        """Returns the passes, if `bound` starts `distance` above the other side, or None if it would step over it."""
        if self.relation == "ne":
            passes, rest = divmod(distance, self.step)
            return passes + 1 if passes >= 0 and not rest else None
        ahead = distance * (1 if self.step > 0 else -1) + self.relation.endswith("e")
        return max(0, -(-ahead // abs(self.step))) + 1


def _total(*parts: tuple[Sum, int]) -> Sum:
    total: Sum = {}
    for part, factor in parts:
        for name, multiple in part.items():
            total[name] = total.get(name, 0) + multiple * factor
    return {name: signed(multiple) for name, multiple in total.items() if signed(multiple)}


def summands(instruction: Instruction) -> tuple[int, list[tuple[Use, int]]] | None:
    """If a 32-bit result is a constant plus multiples of its operands: the constant, and those."""
    opcode, operands = instruction.opcode, instruction.operands
    if any(
        each.bits != 32 or each.kind not in ("int", "pointer")
        for each in (instruction.type, *(o.type for o in operands[:1]))
    ):
        return None
    if opcode == "getelementptr":
        constant, scaled = indices(instruction)
        return constant, [(operands[0], 1), *scaled]
    if opcode in ("ptrtoint", "inttoptr", "freeze"):
        return 0, [(operands[0], 1)]
    if opcode in ("add", "sub") or "disjoint" in instruction.words:
        return 0, [(operands[0], 1), (operands[1], -1 if opcode == "sub" else 1)]
    if opcode in ("mul", "shl", "xor") and isinstance(number := operands[1].value, int):
        if opcode != "xor":
            return 0, [(operands[0], number if opcode == "mul" else 1 << number % 32)]
        return (-1, [(operands[0], -1)]) if number == -1 else None
    return None


class Induction:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._sums: dict[str, Sum] = {}
        self.steps: dict[str, int] = {}  # by the phi's name
        self.exits: dict[NaturalLoop, Edge] = {}  # the ways out that a count can stand for
        self.tests: dict[NaturalLoop, Test] = {}
        self.trips: dict[NaturalLoop, int] = {}  # of the loops whose test makes a constant number of passes
        for instruction in flow.instructions():
            if found := self._as_sum(instruction):
                self._sums[instruction.name] = found
        for loop in reversed(flow.loops.values()):
            self._find_steps(loop)
            if test := self._test(loop):
                self._count(loop, test)
            elif self._runs_twice(loop):
                self._count_two(loop)

    def _sum(self, use: Use) -> Sum:
        if isinstance(use.value, Instruction):
            return self._as_sum(use.value) or {str(id(use.value)): 1}
        if isinstance(use.value, str):
            return self._sums.get(use.value, {use.value: 1})
        return {"": use.value} if isinstance(use.value, int) and use.value else {}

    def _as_sum(self, instruction: Instruction) -> Sum | None:
        if instruction.opcode == "phi":
            first, *others = map(self._sum, instruction.operands)
            is_header = self._flow.home[instruction.name] in self._flow.loops
            return first if not is_header and all(other == first for other in others) else None
        if not (found := summands(instruction)):
            return None
        return _total(({"": found[0]}, 1), *((self._sum(use), factor) for use, factor in found[1]))

    def _seen_from(self, total: Sum, loop: NaturalLoop) -> Sum:
        """Returns the same, with the last values of the loops that have ended put in for their phis."""
        parts = []
        for name, multiple in total.items():
            last, home = {name: 1}, self._flow.loops.get(self._flow.home.get(name, ""))
            has_ended = home and loop.header not in home.blocks and len(home.exits) == 1
            if has_ended and name in self.steps and home in self.trips:
                moved = {"": self.steps[name] * (self.trips[home] - 1)}
                last = _total((self._seen_from(self._first(name), loop), 1), (moved, 1))
            parts.append((last, multiple))
        return _total(*parts)

    def _first(self, name: str) -> Sum:
        phi, (entry,) = self._flow.definitions[name], self._flow.entries(self._flow.home[name])
        return self._sum(phi.operands[phi.labels.index(entry)])

    def _find_steps(self, loop: NaturalLoop) -> None:
        for phi in self._flow.phis(loop.header):
            if phi.type.bits == 32 and phi.type.kind != "float":
                later = [
                    use for use, source in zip(phi.operands, phi.labels, strict=True) if source in loop.blocks
                ]
                step, *others = (
                    _total((self._seen_from(self._sum(use), loop), 1), ({phi.name: 1}, -1)) for use in later
                )
                if step.keys() <= {""} and all(other == step for other in others):
                    self.steps[phi.name] = step.get("", 0)

    def _test(self, loop: NaturalLoop) -> Test | None:
        latch, *others = loop.latches
        jump = self._flow.blocks[latch][-1]
        exits = [edge for edge in loop.exits if edge.source == latch]
        if others or jump.opcode != "br" or not exits or self._flow.loop_of[latch] is not loop:
            return None
        compare = self._flow.definitions.get(str(jump.operands[0].value))
        if not compare or compare.opcode != "icmp":
            return None
        predicate = compare.words[-1]
        relation = predicate[-2:] if jump.labels[0] == loop.header else _NEGATED[predicate[-2:]]
        for moving, bound in (compare.operands, compare.operands[::-1]):
            total = self._seen_from(self._sum(moving), loop)
            offset = total.pop("", 0)
            for phi in self._flow.phis(loop.header):
                step = self.steps.get(phi.name)
                if (
                    step
                    and total == {phi.name: 1}
                    and self._flow.home.get(str(bound.value)) not in loop.blocks
                ):
                    nears = relation == "ne" or relation.startswith("l" if step > 0 else "g")
                    return (
                        Test(exits[0], phi, offset, step, relation, predicate[0] == "s", bound)
                        if nears
                        else None
                    )
            relation = _SWAPPED[relation]
        return None

    def _count(self, loop: NaturalLoop, test: Test) -> None:
        # An unsigned count that falls by more than 1 may step over zero, and go on.
        may_wrap = test.step < -1 and test.relation != "ne" and not test.is_signed
        bound = test.bound.value if isinstance(test.bound.value, int) else 0
        is_far = abs(bound) > 2**30 or (bound < 0 and test.relation != "ne" and not test.is_signed)
        if is_far or (may_wrap and test.phi.type.kind != "pointer"):
            return
        self.tests[loop], self.exits[loop] = test, test.exit
        if len(self._flow.entries(loop.header)) == 1:
            ends = (self._sum(test.bound), 1), (self._first(test.phi.name), -1), ({"": test.offset}, -1)
            distance = self._seen_from(_total(*ends), loop)
            if distance.keys() <= {""} and (trips := test.trips(distance.get("", 0))):
                self.trips[loop] = trips

    def _runs_twice(self, loop: NaturalLoop) -> bool:
        """LLVM counts two passes with a flag that says whether this is the first."""
        jump, flow = self._flow.blocks[loop.latches[0]][-1], self._flow
        if len(loop.exits) != 1 or len(flow.predecessors[loop.header]) != 2 or len(jump.labels) != 2:
            return False
        flag = next((phi for phi in flow.phis(loop.header) if phi.name == jump.operands[0].value), None)
        if not flag or loop.exits[0].source != loop.latches[0] or jump.opcode != "br":
            return False
        goes_on = int(jump.labels[0] == loop.header)
        values = {
            source in loop.blocks: use.value for use, source in zip(flag.operands, flag.labels, strict=True)
        }
        return values == {False: goes_on, True: 1 - goes_on}

    def _count_two(self, loop: NaturalLoop) -> None:
        """With two passes, a phi has a step if its second value is a constant away from its first."""
        self.trips[loop], self.exits[loop] = 2, loop.exits[0]
        for phi in self._flow.phis(loop.header):
            if phi.type.bits == 32 and phi.type.kind != "float":
                second = self._sum(phi.operands[phi.labels.index(loop.latches[0])])
                step = self._seen_from(_total((second, 1), (self._first(phi.name), -1)), loop)
                if step.keys() <= {""}:
                    self.steps[phi.name] = step.get("", 0)
