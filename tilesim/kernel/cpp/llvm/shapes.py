"""This module finds what Peano makes of a loop's shape: whether it unrolls it, and which pointers come cheaply."""

from tilesim.kernel.cpp.llvm.flow import Flow, NaturalLoop
from tilesim.kernel.cpp.llvm.model import Instruction, Use
from tilesim.machine.core import Architecture

# These are the defaults in llvm-aie's AIEBaseTargetTransformInfo.cpp.
_MOST_PASSES = 32
_MOST_SIZE: dict[Architecture, int] = {"aie2": 200, "aie2p": 350}
_LOOP_CONTROL = 2  # a comparison and a jump, which are not copied
_FREE = "phi", "getelementptr", "bitcast", "trunc", "freeze"


def is_unrolled(flow: Flow, loop: NaturalLoop, trips: int, architecture: Architecture) -> bool:
    """With no hint, Peano unrolls a short scalar loop of one block."""
    body = flow.blocks[loop.header]
    types = [each.type for each in body] + [use.type for each in body for use in each.operands]
    size = sum(each.opcode not in _FREE for each in body) - _LOOP_CONTROL
    return (
        len(loop.blocks) == 1
        and trips <= _MOST_PASSES
        and trips * size + _LOOP_CONTROL < _MOST_SIZE.get(architecture, 0)
        and all(each.kind != "vector" for each in types)
    )


def cursors(flow: Flow, loop: NaturalLoop) -> int:
    """Counts the loop's pointers that start a constant way from one that is already in a register.

    Peano rebuilds any other from the counters of the loops round it.
    """

    def is_at_hand(start: Use) -> bool:
        maker = flow.definitions.get(start.value) if isinstance(start.value, str) else None
        if (
            not (maker and loop.parent and flow.home[maker.name] in loop.parent.blocks)
            or maker.opcode == "phi"
        ):
            return True
        base, *steps = maker.operands
        return (
            maker.opcode == "getelementptr"
            and all(isinstance(each.value, int) for each in steps)
            and is_at_hand(base)
        )

    def start(phi: Instruction) -> Use:
        return next(
            use for use, label in zip(phi.operands, phi.labels, strict=True) if label not in loop.blocks
        )

    return sum(phi.type.kind == "pointer" and is_at_hand(start(phi)) for phi in flow.phis(loop.header))
