"""Without data, a loop with a run-time count is taken to go as far as its buffers reach."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from tilesim.kernel.ir import UNBOUNDED, Access, Counter, Loop, Operand, Statement, operations
from tilesim.kernel.rewriting import rewritten


def with_estimates(body: Sequence[Statement], operands: Mapping[str, Operand]) -> tuple[Statement, ...]:
    """A loop keeps its own estimate if that is higher, or if a hint gives its most passes."""

    def estimated(loop: Statement) -> Statement:
        if not (isinstance(loop, Loop) and loop.count and loop.hint.most == UNBOUNDED):
            return loop
        accesses = (op.access for op in operations(loop.body) if op.access)
        room = [_passes_within(operands[each.operand], each, loop.counter) for each in accesses]
        return replace(loop, expected=max(loop.expected, min(filter(None, room), default=0)))

    return rewritten(body, estimated)


def _passes_within(operand: Operand, access: Access, counter: Counter) -> int | None:
    """Says how many passes keep an access in bounds, if the loop alone is what moves it at run time."""
    steps = dict(access.address.terms)
    step = steps.pop(counter, 0)
    if not step or access.scale or any(other.trips == UNBOUNDED for other in steps):
        return None
    low, high = access.address._replace(terms=tuple(steps.items())).extremes
    return 1 + (low if step < 0 else operand.last_start(access.nbytes) - high) // abs(step)
