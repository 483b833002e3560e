"""This module gathers multiplies that don't depend on each other, so that the host can work on them side by side.

One multiply is a chain of additions, each of which waits for the last. A host runs several such chains in the
time of one, but only if their instructions alternate.
"""

from collections.abc import Iterator, Sequence

from tilesim.kernel.ir import Op, Statement
from tilesim.kernel.vector import host

_BATCH_BITS = host.REGISTERS // 2 * host.LANES * 32  # of sums, which may fill half of the host's registers

Batch = list[Op]


def batched(body: Sequence[Statement]) -> Iterator[Statement | Batch]:
    """Yields the same work, with each multiply in a batch. Only multiplies and copies move, and only later."""
    batch: Batch = []
    copies: list[Op] = []  # that must follow the batch
    for statement in body:
        if isinstance(statement, Op):
            is_free = not any(_depends(statement, earlier) for earlier in (*batch, *copies))
            if is_free and statement.opcode != "products":
                yield statement
                continue
            if is_free and _joins(statement, batch):
                batch.append(statement)
                continue
            if statement.opcode == "copy":
                copies.append(statement)
                continue
        yield from filter(None, [batch, *copies])
        is_multiply = isinstance(statement, Op) and statement.opcode == "products"
        batch, copies = [statement] if isinstance(statement, Op) and is_multiply else [], []
        if not is_multiply:
            yield statement
    yield from filter(None, [batch, *copies])


def _depends(op: Op, earlier: Op) -> bool:
    return earlier.result in op.inputs or op.result in (earlier.result, *earlier.inputs)


def _joins(op: Op, batch: Batch) -> bool:
    assert op.result
    return not batch or (_form(op) == _form(batch[0]) and (len(batch) + 1) * op.result.bits <= _BATCH_BITS)


def _form(op: Op) -> object:
    return op.detail, [
        (each.dtype, each.dtype.precision, each.lanes) for each in (op.result, *op.inputs) if each
    ]
