"""This module joins the parts of the translation."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from tilesim.dsl.recorder import Mistake, Recorder
from tilesim.kernel.cpp import lacking
from tilesim.kernel.cpp.llvm.flow import Flow, Irreducible
from tilesim.kernel.cpp.llvm.reader import Module
from tilesim.kernel.cpp.llvm.shapes import is_unrolled
from tilesim.kernel.cpp.translation.bounds import bad_accesses
from tilesim.kernel.cpp.translation.counts import node_of
from tilesim.kernel.cpp.translation.hoisting import hoisted
from tilesim.kernel.cpp.translation.instructions import Instructions
from tilesim.kernel.cpp.translation.memory import Memory
from tilesim.kernel.cpp.translation.structure import Structure
from tilesim.kernel.ir import Operand, Program, operations
from tilesim.machine.core import Core
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location

_MOST_UNROLLED = 1000  # of LLVM's instructions that a loop may grow to, unless a hint unrolls it


class Translation(NamedTuple):
    program: Program
    faults: list[Diagnostic]
    # These are the latches of loops that keep arrays or lanes out of registers, or that Peano unrolls.
    worth_unrolling: list[str]


def translated(
    text: str, entry: str, name: str, given: Sequence[Operand], core: Core, home: Location
) -> Translation:
    """`given` are the operands that the entry's parameters point at."""
    module, rec = Module(text), Recorder(core, home)
    rec.location = home
    function = module.function(f"@{entry}")
    assert function
    try:
        flow = Flow(function)
        memory = Memory(rec, module, function, flow, given)
        instructions = Instructions(module, flow, memory)
        structure = Structure(flow, memory, instructions)
        structure.write(flow.entry)
    except Irreducible:
        raise Invalid(
            lacking.diagnostic(lacking.unmodelled("a jump into the middle of a loop"), home)
        ) from None
    except Mistake as mistake:
        if "unsupported" in mistake.code:
            raise Invalid(*instructions.faults, lacking.diagnostic(mistake, rec.here())) from None
        raise mistake.at(rec.here()) from None
    operands = {operand.name: operand for operand in memory.operands()}
    operands |= {port: stream._operand for port, stream in instructions.operations.streams.items()}
    program = rec.program(name, operands.values())
    unknowns = instructions.operations.unknowns
    faults = instructions.faults + [
        lacking.diagnostic(
            lacking.unmodelled(f"{unknowns[op.result]}, unless it is only printed"), op.location
        )
        for op in operations(program.body)
        if op.result in unknowns
    ]
    faults = faults or list(bad_accesses(program))
    is_peano = core.building(compiled=True).scheduling == "peano"
    latches = [
        loop.latches[0]
        for counter, loop in structure.loops.items()
        if (
            (
                counter in memory.values.worth_unrolling
                and counter.trips * sum(len(flow.blocks[block]) for block in loop.blocks) <= _MOST_UNROLLED
            )
            or (is_peano and is_unrolled(flow, loop, counter.trips, core.architecture))
        )
        and "llvm.loop.unroll.disable" not in memory.debug.properties(node_of(flow, loop))
    ]
    return Translation(
        replace(program, body=hoisted(program.body), compiled=True), list(dict.fromkeys(faults)), latches
    )
