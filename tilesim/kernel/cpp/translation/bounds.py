"""An access that goes wrong in every call is found before the run, so that a run with no values finds it too."""

from collections.abc import Iterator, Sequence

from tilesim.kernel.ir import Loop, Op, Program, Statement
from tilesim.kernel.vector.faults import bad_access
from tilesim.spec.diagnostics import Diagnostic


def bad_accesses(program: Program) -> Iterator[Diagnostic]:
    operands = {operand.name: operand for operand in program.operands}
    for op in _certain(program.body):
        if not (op.opcode in ("load", "store") and op.access and (address := op.access.fixed)):
            continue
        last = operands[op.access.operand].last_start(op.access.nbytes)
        second_passes = [address.constant + step for counter, step in address.terms if counter.trips > 1]
        for start in address.constant, *second_passes, *address.extremes:
            if not 0 <= start <= last or start % op.access.alignment:
                yield from bad_access(program, op, start).diagnostics
                break


def _certain(body: Sequence[Statement]) -> Iterator[Op]:
    """Yields the operations that run in every pass of their loops, whatever the data."""
    for statement in body:
        if isinstance(statement, Op):
            yield statement
        elif isinstance(statement, Loop) and not statement.varies:
            yield from _certain(statement.body)
