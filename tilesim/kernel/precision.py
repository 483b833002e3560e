"""On a core whose lanes are not of 32 or 64 bits, each integer accumulator is given its real precision.

A kernel names only `acc64`, so the registers that hold one sum are found together, and take one precision.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tilesim.kernel.ir import Op, Register, Statement, operations
from tilesim.kernel.rewriting import rewritten
from tilesim.machine.dtypes import int32


def with_precisions(
    body: Sequence[Statement], offered: Sequence[int], products: Mapping[Register, int]
) -> tuple[Statement, ...]:
    """`offered` are the core's precisions, and `products` has the one in which each multiply leaves its result."""
    makers = {op.result: op for op in operations(body)}
    renamed: dict[Register, Register] = {}
    for group in _sums(body):
        stated = [register.dtype.precision for register in group if register.dtype.precision]
        multiplied = [products[register] for register in group if register in products]
        is_wide = any(_takes_wide_values(makers[register]) for register in group)
        bits = max(stated or multiplied or (offered if is_wide else [min(offered)]))
        renamed |= {each: replace(each, dtype=replace(each.dtype, precision=bits)) for each in group}
    return rewritten(body, partial(_renamed, renamed))


def _is_sum(register: Register | None) -> bool:
    return register is not None and register.file == "accumulator" and not register.dtype.is_float


def _takes_wide_values(op: Op) -> bool:
    """Says whether it fills an accumulator from words, or from the cascade, where a narrow one might not hold them."""
    vectors = [each.dtype for each in op.inputs[:1] if each.file == "vector"]
    return op.opcode == "get" or any(dtype.bits >= int32.bits * dtype.parts for dtype in vectors)


def _sums(body: Sequence[Statement]) -> Iterator[set[Register]]:
    """Yields the groups of accumulators that operations connect."""
    neighbours: dict[Register, set[Register]] = defaultdict(set)
    for op in operations(body):
        if op.result and _is_sum(op.result):
            neighbours[op.result].update(sources := [*filter(_is_sum, op.inputs)])
            for source in sources:
                neighbours[source].add(op.result)
    while neighbours:
        group, waiting = set(), [next(iter(neighbours))]
        while waiting:
            group.add(register := waiting.pop())
            waiting += neighbours.pop(register, ())
        yield group


def _renamed(new: Mapping[Register, Register], op: Statement) -> Statement:
    if not isinstance(op, Op):
        return op
    result = op.result and new.get(op.result, op.result)
    return op._replace(result=result, inputs=tuple(new.get(each, each) for each in op.inputs))
