"""This module finds the factors that are worth widening once, ahead of the multiplies that use them many times."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tilesim.kernel.ir import Loop, Op, Operand, Program, Register, Statement, inside, operations, reads, walk
from tilesim.kernel.vector.host import CACHE_LINE, period
from tilesim.machine.dtypes import bfloat16

_LEAST_REUSE = 2  # times that a call must read each element of an operand, to repay a pass over it
_MOST_BYTES = 2**17  # of all a kernel's prepared operands, whose floats may lie on the host's stack


def prepared_loads(program: Program) -> dict[Register, Operand]:
    """Returns the loaded values that multiplies can take from a float32 copy of their operand, with that operand."""
    if not all(operand.in_memory for operand in program.operands):
        return {}  # A call that waits on ports returns, and loses its stack.
    written = {op.access.operand for op in operations(program.body) if op.access and not op.result}
    operands = {each.name: each for each in program.operands if not (each.may_alias or each.name in written)}
    uses = Tally(register for statement in walk(program.body) for register in reads(statement))
    as_factor = Tally(factor for op in operations(program.body) for factor in _repeated_factors(op))
    found: dict[Register, Operand] = {}
    read: dict[Operand, float] = defaultdict(float)
    for op, runs in _runs(program.body, 1):
        if op.opcode == "load" and op.result and op.access and uses[op.result] == as_factor[op.result]:
            operand = operands.get(op.access.operand)
            if operand and op.access.alignment % bfloat16.bytes == operand.reach % bfloat16.bytes == 0:
                found[op.result] = operand
                read[operand] += runs * op.access.nbytes
    worthy = {each for each in read if each.role == "constant" or read[each] >= _LEAST_REUSE * each.nbytes}
    fits = sum(each.reach for each in worthy) <= _MOST_BYTES
    return {register: operand for register, operand in found.items() if fits and operand in worthy}


@lru_cache(maxsize=256)
def floats_of(content: bytes) -> NDArray[np.float32]:
    """Returns the bfloat16 numbers in `content`, from the start of a cache line.

    Kernels with equal weights share them.
    """
    numbers = bfloat16.unpack(np.frombuffer(content, np.uint8))
    room = np.empty(len(numbers) + CACHE_LINE, np.float32)
    aligned = room[-room.ctypes.data % CACHE_LINE // room.itemsize :][: len(numbers)]
    aligned[:] = numbers
    return aligned


def _repeated_factors(op: Op) -> Iterator[Register]:
    """Yields the bfloat16 inputs of a multiply of which every term only repeats a few neighbouring lanes."""
    if op.opcode == "products":
        sides = [side for term in op.detail for side in ((term.a, term.a_lanes), (term.b, term.b_lanes))]
        for place in {place for place, _ in sides} - {place for place, lanes in sides if not period(lanes)}:
            if op.inputs[place].dtype == bfloat16:
                yield op.inputs[place]


def _runs(body: Sequence[Statement], runs: float) -> Iterator[tuple[Op, float]]:
    for statement in body:
        if isinstance(statement, Op):
            yield statement, runs
        else:
            yield from _runs(
                inside(statement), runs * (statement.expected if isinstance(statement, Loop) else 1)
            )
