"""A kernel locks its asynchronous ports itself. A trial run shows how many calls each block of one lasts.

The `lease` of ports.hpp counts the locks in the trial, and then holds every real call to what the trial showed.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from tilesim.kernel.cpp import lacking
from tilesim.kernel.ir import WHOLE_RUN, Operand, Program
from tilesim.machine.dtypes import int32
from tilesim.spec.diagnostics import Invalid

_TRIAL_CALLS = 4096  # A block that lasts so long is taken to last the whole run.
_WORDS, _ACQUIRED = 4, 3  # of a lease


def lease_for(port: Operand, calls: int = 0) -> Operand:
    """A lease for 0 calls checks nothing."""
    initial = np.array([calls, *[0] * (_WORDS - 1)], np.int32).tobytes()
    return Operand(f"{port.name}_lease", "state", int32, _WORDS, len(initial), initial)


def measured(program: Program, leases: Mapping[Operand, Operand]) -> Program:
    """Returns the program with the `calls` of each leased port, and with its leases set to check them."""
    changed: dict[str, Operand] = {}
    for port, calls in _trial(program, leases).items():
        changed |= {port.name: replace(port, calls=calls), leases[port].name: lease_for(port, calls)}
    return replace(program, operands=tuple(changed.get(each.name, each) for each in program.operands))


def _trial(program: Program, leases: Mapping[Operand, Operand]) -> dict[Operand, int]:
    """Calls the kernel on zeros until it has acquired each port a second time."""
    from tilesim.kernel import vector  # LLVM is slow to load.

    code, found = vector.Compiled(program), dict[Operand, int]()
    memories = {
        each.name: np.frombuffer(bytearray((each.initial or b"").ljust(each.padded_bytes, b"\0")), np.uint8)
        for each in program.operands
        if each.in_memory
    }
    for call in range(_TRIAL_CALLS):
        running = code.start(list(memories.values()))
        for stream in (each for each in program.operands if each.role in ("stream_in", "cascade_in")):
            running.feed(stream.name, np.zeros(stream.nbytes, np.uint8))
        running.finish()
        for port in leases.keys() - found.keys():
            acquired = memories[leases[port].name].view(np.int32)[_ACQUIRED]
            if acquired != 1 and not call:
                what = f"a first call that acquires {acquired} blocks of `{port.name}`"
                raise Invalid(lacking.diagnostic(lacking.unmodelled(what), program.location))
            found |= {port: call} if acquired > 1 else {}
        if len(found) == len(leases):
            break
    for port in (each for each in leases if each not in found and each.role != "in"):
        what = f"an output whose block lasts {_TRIAL_CALLS:,} calls or more, as `{port.name}` does"
        raise Invalid(lacking.diagnostic(lacking.unmodelled(what), program.location))
    return {port: found.get(port, WHOLE_RUN) for port in leases}
