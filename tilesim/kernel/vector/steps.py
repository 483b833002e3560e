"""Compiled code cannot block, so a kernel that waits on ports is cut into steps, between which it can return."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tilesim.kernel.ir import Counter, Loop, Register, Statement, operations, reads, walk


@dataclass
class Step:
    """A step is a stretch of a resumable kernel that runs without waiting. All its gets come before its puts."""

    counters: tuple[Counter, ...]  # of the loops that it is in
    statements: list[Statement] = field(default_factory=list)
    repeats_from: int | None = None  # if it ends its innermost loop: that loop's first step


def steps_of(body: Sequence[Statement]) -> list[Step]:
    steps = [Step(())]

    def split(body: Sequence[Statement], counters: tuple[Counter, ...]) -> None:
        for statement in body:
            if isinstance(statement, Loop) and _does("get", statement.body):
                first, inner = len(steps), (*counters, statement.counter)
                steps.append(Step(inner))
                split(statement.body, inner)
                steps[-1].repeats_from = first
                steps.append(Step(counters))
                continue
            if _does("get", [statement]) and _does("put", steps[-1].statements):
                steps.append(Step(counters))
            steps[-1].statements.append(statement)

    split(body, ())
    return steps


def _does(opcode: str, body: Sequence[Statement]) -> bool:
    return any(op.opcode == opcode for op in operations(body))


def registers_of(body: Sequence[Statement]) -> list[Register]:
    results = [op.result for op in operations(body) if op.result]
    return list(
        dict.fromkeys([*results, *(register for statement in walk(body) for register in reads(statement))])
    )
