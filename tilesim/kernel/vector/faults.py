"""This module has the diagnostics of checks that fail while a kernel runs. Each is given the value that failed."""

from tilesim.kernel.ir import UNBOUNDED, Loop, Op, Program
from tilesim.spec.diagnostics import Invalid, invalid

MAX_OPERATIONS = 2**28  # in one run of a loop whose passes vary; past that it is taken to be endless


def bad_access(program: Program, op: Op, start: int) -> Invalid:
    assert op.access
    operand = next(each for each in program.operands if each.name == op.access.operand)
    name, size, location = operand.name, operand.dtype.bytes, program.blame(op.location)
    if not 0 <= start <= operand.last_start(op.access.nbytes):
        reached = (start if start < 0 else start + op.access.nbytes - 1) // size
        message = f"`{name}` has {operand.size:,} elements, but with this data it is used at [{reached}]"
        return invalid("kernel-bounds", message, location)
    multiple = op.access.alignment
    if start % size or multiple % size:
        where = f"{multiple} bytes, not at byte {start}"
    else:
        where = f"{multiple // size} elements, not at [{start // size}]"
    message = (
        f"this access to `{name}` must start at a multiple of {where}; move it, or use the unaligned form"
    )
    return invalid("kernel-alignment", message, location)


def zero_divisor(program: Program, op: Op, _: int) -> Invalid:
    return invalid(
        "kernel-divide", "with this data an integer is divided by zero", program.blame(op.location)
    )


def failed_check(program: Program, op: Op, value: int) -> Invalid:
    code, message = op.detail
    shown = message.replace("{}", f"{value:,}") if op.inputs[1:] else message
    return invalid(code, shown, program.blame(op.location))


def broken_hint(program: Program, loop: Loop, passes: int) -> Invalid:
    return invalid("kernel-loop-hint", loop.hint.broken_by(passes), program.blame(loop.location))


def endless_loop(program: Program, loop: Loop, _: int) -> Invalid:
    cause = "its count" if loop.count or loop.counter.trips < UNBOUNDED else "what should end it"
    message = f"this loop was stopped after {MAX_OPERATIONS:,} operations, as it seems endless; check {cause}"
    return invalid("kernel-endless-loop", message, program.blame(loop.location))
