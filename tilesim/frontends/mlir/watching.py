"""Picks the buffers that a run watches for hazards.

The checker takes a call to touch the whole of each operand, so a buffer is left out where that could raise a
false alarm. So is one that only a single actor uses.
"""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import replace
from typing import NamedTuple

from tilesim.design.ops import Call, Load, Store, Transfer, While, walk
from tilesim.design.tables import Design
from tilesim.kernel import ir


class _Use(NamedTuple):
    actor: str
    whole: bool  # whether it touches all of the buffer
    exact: bool  # whether the checker knows what it touches
    scratch: bool = False  # whether it reads only what it has just written, for all that is known


def with_watches(design: Design, guarded: Container[str]) -> Design:
    """`guarded` is the FIFOs whose locks keep their objects safe."""
    uses: dict[str, set[_Use]] = defaultdict(set)
    for name, use in _uses(design):
        uses[name].add(use)
    loops = (op for _, op, _ in design.operations() if isinstance(op, While))
    polled = {op.memory for loop in loops for op, _ in walk(loop.body) if isinstance(op, Load)}
    watched = {
        name: replace(memory, watched=True)
        for name, memory in design.memories.items()
        if memory.tile and memory.owner not in guarded and name not in polled and _is_checkable(uses[name])
    }
    return replace(design, memories={**design.memories, **watched})


def _is_checkable(uses: set[_Use]) -> bool:
    pairs = [(use, other) for use in uses for other in uses if use.actor != other.actor]
    return (
        bool(pairs)
        and not any(use.scratch for use in uses)
        and all(use.exact or other.whole for use, other in pairs)
    )


def _uses(design: Design) -> Iterator[tuple[str, _Use]]:
    for actor, op, _ in design.operations():
        if isinstance(op, Transfer):
            whole = op.access.words * design.word >= design.memories[op.memory].nbytes
            yield op.memory, _Use(actor, whole, True)
        elif isinstance(op, Load | Store):
            yield op.memory, _Use(actor, op.dtype.bytes == design.memories[op.memory].nbytes, True)
        elif isinstance(op, Call):
            program = design.kernels[op.kernel].program
            for binding in op.operands:
                exact = program is not None and _extent(program, binding.operand) == (0, binding.nbytes)
                if binding.role == "inout" and not (program and _reads_first(program, binding.operand)):
                    yield from ((name, _Use(actor, False, False, True)) for name in binding.copies)
                yield from (
                    (name, _Use(actor, exact and binding.offset == 0, exact)) for name in binding.copies
                )


def _reads_first(program: ir.Program, operand: str) -> bool:
    ops = (op for op in ir.operations(program.body) if op.access and op.access.operand == operand)
    return next(ops).opcode != "store"


def _extent(program: ir.Program, operand: str) -> tuple[int, int] | None:
    """Returns the first byte that a kernel touches and one past the last, if the data has no say in that."""
    accesses = [op.access for op in ir.operations(program.body) if op.access and op.access.operand == operand]
    if not accesses or any(access.scale for access in accesses):
        return None
    return min(a.address.extremes[0] for a in accesses), max(
        a.address.extremes[1] + a.nbytes for a in accesses
    )
