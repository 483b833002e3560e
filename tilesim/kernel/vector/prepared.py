"""This module finds the factors that are worth widening once, ahead of the multiplies that use them many times."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.kernel.ir import Loop, Op, Operand, Program, Register, Statement, inside, operations, reads, walk
from tilesim.kernel.vector.host import CACHE_LINE, is_repeat, is_run
from tilesim.kernel.vector.pairs import Side, pairs_of, sides, takes_two
from tilesim.machine.dtypes import DType, bfloat16, int8, uint8

_LEAST_REUSE = 2  # times that a call must read each element of an operand, to repay a pass over it
_MOST_BYTES = 2**17  # of all a kernel's prepared operands, whose copies may lie on the host's stack


class Layout(NamedTuple):
    """A prepared copy has twice the bytes: floats for bfloat16 numbers, and shorts for 8-bit integers."""

    dtype: DType
    order: tuple[int, ...] = (0,)  # of the elements within each group of so many

    @property
    def group(self) -> int:
        return len(self.order) * self.dtype.bytes


class Prepared(NamedTuple):
    operands: dict[Operand, Layout]
    loads: set[Register]  # that multiplies take from those copies


def prepare(program: Program) -> Prepared:
    if not all(operand.in_memory for operand in program.operands):
        return Prepared({}, set())  # A call that waits on ports returns, and loses its stack.
    written = {op.access.operand for op in operations(program.body) if op.access and not op.result}
    operands = {each.name: each for each in program.operands if not (each.may_alias or each.name in written)}
    factors = _only_factors(program)
    layouts: dict[Operand, Layout] = {}
    loads: dict[Operand, set[Register]] = defaultdict(set)
    read: dict[Operand, float] = defaultdict(float)
    for op, runs in _runs(program.body, 1):
        if op.opcode == "load" and op.access and op.result in factors and op.access.operand in operands:
            operand, layout = operands[op.access.operand], factors[op.result]
            is_aligned = op.access.alignment % layout.group == 0 or (
                not op.access.scale and op.access.address.is_multiple_of(layout.group)
            )
            if (
                is_aligned
                and operand.reach % layout.group == 0
                and layouts.setdefault(operand, layout) == layout
            ):
                loads[operand].add(op.result)
                read[operand] += runs * op.access.nbytes
    worthy = [each for each in read if each.role == "constant" or read[each] >= _LEAST_REUSE * each.nbytes]
    if sum(each.reach for each in worthy) > _MOST_BYTES:
        return Prepared({}, set())
    return Prepared(
        {each: layouts[each] for each in worthy}, {load for each in worthy for load in loads[each]}
    )


@lru_cache(maxsize=256)
def copy_of(content: bytes, layout: Layout) -> NDArray[Any]:
    """Returns the prepared copy, from the start of a cache line. Kernels with equal weights share it."""
    numbers = layout.dtype.unpack(np.frombuffer(content, np.uint8))
    room = np.empty(len(numbers) + CACHE_LINE, np.float32 if layout.dtype.is_float else np.int16)
    aligned = room[-room.ctypes.data % CACHE_LINE // room.itemsize :][: len(numbers)]
    aligned[:] = numbers.reshape(-1, len(layout.order))[:, layout.order].reshape(-1)
    return aligned


def _only_factors(program: Program) -> dict[Register, Layout]:
    """Returns the values that are set once, and that nothing uses but multiplies that want the same layout."""
    uses = Tally(register for statement in walk(program.body) for register in reads(statement))
    results = Tally(op.result for op in operations(program.body))
    wanted = Tally(factor for op in operations(program.body) for factor in _factors(op))
    return {
        each: layout for (each, layout), count in wanted.items() if (count, 1) == (uses[each], results[each])
    }


def _factors(op: Op) -> Iterator[tuple[Register, Layout]]:
    """Yields the inputs of a multiply whose host registers could all be loaded from a prepared copy."""
    if op.opcode != "products" or not op.result:
        return
    left, right = sides(op.detail)
    is_paired = takes_two(op.result.dtype, [each.dtype for each in op.inputs[:2]], op.detail)
    for place in {place for place, _ in left} ^ {place for place, _ in right}:
        factor, side = op.inputs[place], left if place in dict(left) else right
        if (
            factor.dtype == bfloat16
            and not is_paired
            and all(is_repeat(lanes) for own, lanes in side if own == place)
        ):
            yield factor, Layout(bfloat16)
        elif (
            is_paired and factor.dtype in (int8, uint8) and (order := _pair_order(side, place, factor.lanes))
        ):
            yield factor, Layout(factor.dtype, order)


def _pair_order(side: Side, place: int, lanes: int) -> tuple[int, ...] | None:
    """Returns the order that puts a factor's lanes in pairs, if each lane is in one pair and loads can fetch them."""
    pairs = pairs_of(side, place)
    order = tuple(lane for pair in pairs for lane in pair)
    if sorted(order) != list(range(lanes)):
        return None
    for (one, firsts), (other, seconds) in zip(side[::2], side[1::2], strict=True):
        if place in (one, other) and (
            one != other or not is_run([pairs.index(pair) for pair in zip(firsts, seconds, strict=True)])
        ):
            return None
    return (0,) if order == tuple(range(lanes)) else order


def _runs(body: Sequence[Statement], runs: float) -> Iterator[tuple[Op, float]]:
    for statement in body:
        if isinstance(statement, Op):
            yield statement, runs
        else:
            yield from _runs(
                inside(statement), runs * (statement.expected if isinstance(statement, Loop) else 1)
            )
