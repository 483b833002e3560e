"""This module gathers multiplies that don't depend on each other, so that the host can work on them side by side.

One multiply is a chain of additions, each of which waits for the last. A host runs several such chains in the
time of one, but only if their instructions alternate. A batch is followed by the multiplies that add to its
sums, which then stay in the host's registers.
"""

from collections.abc import Iterator, Sequence

from tilesim.kernel.ir import Op, Register, Statement
from tilesim.kernel.vector import host

_BATCH_BITS = host.REGISTERS // 2 * host.LANES * 32  # of sums, which may fill half of the host's registers
_MOST_DEFERRED = 256  # operations, as the time to order them grows with their square

Batch = list[Op]


def batched(body: Sequence[Statement]) -> Iterator[Statement | Batch]:
    """Yields the same work, with each multiply in a batch. Only multiplies, copies and loads move."""
    loads: list[Op] = []  # They wait for the batch that needs them, or the host would spill their values.
    for step in _gathered(body):
        if isinstance(step, Op) and step.opcode == "load" and not any(_depends(step, load) for load in loads):
            loads.append(step)
            continue
        due = [load for load in loads if not isinstance(step, list) or any(_depends(op, load) for op in step)]
        loads = [load for load in loads if load not in due]
        yield from due
        yield step
    yield from loads


def _gathered(body: Sequence[Statement]) -> Iterator[Statement | Batch]:
    deferred: list[Op] = []
    for statement in body:
        if len(deferred) == _MOST_DEFERRED:
            yield from _ordered(deferred)
            deferred = []
        if isinstance(statement, Op):
            is_free = not any(_depends(statement, earlier) for earlier in deferred)
            if statement.opcode == "products" or (statement.opcode == "copy" and not is_free):
                deferred.append(statement)
                continue
            if is_free:
                yield statement
                continue
        yield from _ordered(deferred)
        deferred = []
        yield statement
    yield from _ordered(deferred)


def _ordered(ops: Sequence[Op]) -> Iterator[Op | Batch]:
    """This is list scheduling: an operation is ready once all that it depends on have been yielded."""
    awaited = {
        place: {earlier for earlier in range(place) if _depends(op, ops[earlier])}
        for place, op in enumerate(ops)
    }
    sums: set[Register | None] = set()  # that the host has in its registers
    while awaited:
        ready = [place for place, earlier in awaited.items() if not earlier]
        if chosen := [place for place in ready if ops[place].opcode == "copy"][:1]:
            copy = ops[chosen[0]]
            sums |= {copy.result} if copy.inputs[0] in sums else set()
            yield copy
        else:
            chosen = _next_batch({place: ops[place] for place in ready}, sums)
            sums = {ops[place].result for place in chosen}
            yield [ops[place] for place in chosen]
        awaited = {place: earlier - {*chosen} for place, earlier in awaited.items() if place not in chosen}


def _next_batch(ready: dict[int, Op], sums: set[Register | None]) -> list[int]:
    """Prefers the multiplies that add to `sums`, and then those that need the fewest more factors."""
    chosen = [min(ready, key=lambda place: ready[place].inputs[-1] not in sums)]
    first = ready[chosen[0]]
    assert first.result
    alike = {place: _factors(op) for place, op in ready.items() if _form(op) == _form(first)}
    held = alike.pop(chosen[0])
    while alike and (len(chosen) + 1) * first.result.bits <= _BATCH_BITS:
        chosen.append(min(alike, key=lambda n: (ready[n].inputs[-1] not in sums, len(alike[n] - held))))
        held |= alike.pop(chosen[-1])
    return chosen


def _factors(op: Op) -> set[object]:
    """Returns what each host register holds that a multiply's first term needs."""
    term = op.detail[0]
    return {
        (op.inputs[place], lanes[start : start + host.LANES])
        for place, lanes in ((term.a, term.a_lanes), (term.b, term.b_lanes))
        for start in range(0, len(lanes), host.LANES)
    }


def _depends(op: Op, earlier: Op) -> bool:
    return earlier.result in op.inputs or op.result in (earlier.result, *earlier.inputs)


def _form(op: Op) -> object:
    return op.detail, [
        (each.dtype, each.dtype.precision, each.lanes) for each in (op.result, *op.inputs) if each
    ]
