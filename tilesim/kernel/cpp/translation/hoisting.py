"""This module moves out of each loop what doesn't change in it, as LLVM cannot see inside our operations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from tilesim.kernel.ir import Branch, Loop, Op, Register, Statement, operations

# These change or read state, may fault, or are free or cheap to make where they are used.
_STAYING = "copy", "get_mode", "divide", "remainder", "undefined"


def hoisted(body: Sequence[Statement]) -> tuple[Statement, ...]:
    return tuple(each for statement in body for each in _hoisted(statement))


def _hoisted(statement: Statement) -> Iterator[Statement]:
    if isinstance(statement, Branch):
        yield replace(statement, body=hoisted(statement.body), otherwise=hoisted(statement.otherwise))
    elif isinstance(statement, Loop):
        body, kept = hoisted(statement.body), []
        changing = {op.result for op in operations(body)}
        for each in body:
            if isinstance(each, Op) and _is_invariant(each, statement, changing):
                changing.remove(each.result)
                yield each
            else:
                kept.append(each)
        yield replace(statement, body=tuple(kept))
    else:
        yield statement


def _is_invariant(op: Op, loop: Loop, changing: set[Register | None]) -> bool:
    if not op.result or op.access or op.opcode in _STAYING or op.result.file == "accumulator":
        return False
    if op.opcode == "index":
        return all(counter != loop.counter for counter, _ in op.detail.terms)
    return not changing.intersection(op.inputs)
