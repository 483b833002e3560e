"""This module finds what a kernel needs to compute, and drops the rest, as a compiler would."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from tilesim.kernel.ir import Branch, Hint, Loop, Op, Register, Statement, reads, walk


def has_effect(statement: Statement) -> bool:
    """Says whether it matters even if nothing reads its result."""
    return not isinstance(statement, Op) or statement.result is None or statement.opcode == "get"


def needed(statements: Sequence[Statement]) -> set[Register]:
    """Returns the registers on which the statements with an effect depend. Their bodies are not searched."""
    sources: dict[Register | None, list[Register]] = defaultdict(list)
    for statement in statements:
        result = statement.result if isinstance(statement, Op) and not has_effect(statement) else None
        sources[result] += reads(statement)
    found: set[Register] = set()
    waiting = sources[None]
    while waiting:
        register = waiting.pop()
        if register not in found:
            found.add(register)
            waiting += sources[register]
    return found


def pruned(body: Sequence[Statement]) -> tuple[Statement, ...]:
    return _kept(body, needed(list(walk(body))))


def _kept(body: Sequence[Statement], live: set[Register]) -> tuple[Statement, ...]:
    kept: list[Statement] = []
    for statement in body:
        if isinstance(statement, Branch):
            arms = _kept(statement.body, live), _kept(statement.otherwise, live)
            kept.append(replace(statement, body=arms[0], otherwise=arms[1]))
        elif isinstance(statement, Loop):
            if (inner := _kept(statement.body, live)) or statement.varies or statement.hint != Hint():
                kept.append(replace(statement, body=inner))
        elif not isinstance(statement, Op) or has_effect(statement) or statement.result in live:
            kept.append(statement)
    return tuple(kept)
