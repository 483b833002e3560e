"""A kernel locks its asynchronous ports itself. A trial run shows how many calls each block of one lasts.

The `lease` of ports.hpp counts the locks in the trial, and then holds every real call to what the trial showed.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from tilesim.kernel.cpp import lacking
from tilesim.kernel.cpp.entry import Argument, View
from tilesim.kernel.ir import WHOLE_RUN, Operand, Program
from tilesim.machine.dtypes import int32
from tilesim.spec.diagnostics import Invalid

_TRIAL_CALLS = 4096  # A block that lasts so long is taken to last the whole run.
_WORDS, _ACQUIRED = 5, 4  # of a lease


def lease_for(port: Operand, calls: int = 0, first: int = 0) -> Operand:
    """A lease for 0 calls checks nothing."""
    initial = np.array([calls, first, *[0] * (_WORDS - 2)], np.int32).tobytes()
    return Operand(f"{port.name}_lease", "state", int32, _WORDS, len(initial), initial)


def widened(
    program: Program, arguments: Sequence[Argument], leases: Mapping[Operand, Operand]
) -> list[Argument] | None:
    """A core locks only between calls, so the blocks that one call acquires of a port become one long block.

    Returns the arguments with such ports, or None if there are none.
    """
    acquired = next(_calls(program, leases))
    wider = list(arguments)
    for place, view in enumerate(arguments):
        if isinstance(view, View) and (blocks := acquired.get(port := view.operand, 0)) > 1:
            row = replace(port, size=blocks * port.size, nbytes=blocks * port.nbytes)
            wider[place] = view._replace(operand=row, blocks=blocks)
    return wider if max(acquired.values()) > 1 else None


def measured(program: Program, leases: Mapping[Operand, Operand]) -> Program:
    """Returns the program with the `calls` of each leased port, and with its leases set to check them."""
    changed: dict[str, Operand] = {}
    rhythms = _trial(program, leases)
    for port in leases.keys() - rhythms.keys():  # One that is never locked is the kernel's own memory.
        changed[port.name] = replace(port, role="state", initial=bytes(port.nbytes))
        changed[leases[port].name] = lease_for(port, WHOLE_RUN, first=-1)
    for port, (calls, first) in rhythms.items():
        changed |= {port.name: replace(port, calls=calls), leases[port].name: lease_for(port, calls, first)}
    return replace(program, operands=tuple(changed.get(each.name, each) for each in program.operands))


def _trial(program: Program, leases: Mapping[Operand, Operand]) -> dict[Operand, tuple[int, int]]:
    """Returns the calls that a block of each port lasts, and which of them acquires it, if any does."""

    def refused(what: str) -> Invalid:
        return Invalid(lacking.diagnostic(lacking.unmodelled(what), program.location))

    rhythms = {}
    for port, calls in _acquiring_calls(program, leases).items():
        if not calls:
            continue
        first, second = [*calls, WHOLE_RUN][:2]
        if first == second:
            raise refused(f"a call that acquires more blocks of `{port.name}` than the first call does")
        if port.role == "in" and first:
            raise refused(f"an asynchronous input that the first call doesn't acquire, as `{port.name}` is")
        if port.role != "in" and (second == WHOLE_RUN or first >= second - first):
            raise refused(
                f"an asynchronous output that isn't acquired at even intervals, as `{port.name}` isn't"
            )
        rhythms[port] = second - first, first
    return rhythms


def _acquiring_calls(program: Program, leases: Mapping[Operand, Operand]) -> dict[Operand, list[int]]:
    """Returns the first two calls that acquire each port."""
    found: dict[Operand, list[int]] = {port: [] for port in leases}
    for call, acquired in enumerate(_calls(program, leases)):
        for port, calls in found.items():
            calls += [call] * (min(2, acquired[port]) - len(calls))
        if all(calls[1:] for calls in found.values()):
            break
    return found


def _calls(program: Program, leases: Mapping[Operand, Operand]) -> Iterator[dict[Operand, int]]:
    """Calls the kernel on zeros. After each call, it yields how often each port has been acquired so far."""
    from tilesim.kernel import vector  # LLVM is slow to load.

    code = vector.Compiled(program)
    memories = {
        each.name: np.frombuffer(bytearray((each.initial or b"").ljust(each.padded_bytes, b"\0")), np.uint8)
        for each in program.operands
        if each.in_memory
    }
    for _ in range(_TRIAL_CALLS):
        running = code.start(list(memories.values()))
        for stream in (each for each in program.operands if each.role in ("stream_in", "cascade_in")):
            running.feed(stream.name, np.zeros(stream.nbytes, np.uint8))
        running.finish()
        yield {port: int(memories[lease.name].view(np.int32)[_ACQUIRED]) for port, lease in leases.items()}
