"""Which elements of each buffer a command reads and writes. A set of elements is an integer, a bit for each."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from tilesim.dsl.ir import Op, Program, walk
from tilesim.graph.queued.model import Command, Copy, DeviceBuffer, Launch


class Footprint(NamedTuple):
    reads: int = 0  # as they were before the command
    writes: int = 0


def elements(start: int, count: int, loops: Iterable[tuple[int, int]] = ()) -> int:
    """`count` elements from `start`, repeated by each (trips, stride)."""
    found = (1 << count) - 1
    for trips, stride in loops:
        start += min(0, (trips - 1) * stride)
        covered = 1
        while covered < trips:
            more = min(covered, trips - covered)
            found |= found << more * abs(stride)
            covered += more
    return found << start


def span(chosen: int) -> str:
    first, last = (chosen & -chosen).bit_length() - 1, chosen.bit_length() - 1
    if first == last:
        return f"element {first:,}"
    return f"{'' if chosen.bit_count() > last - first else 'some of '}elements {first:,} to {last:,}"


def of_ports(program: Program) -> dict[str, Footprint]:
    """An index that is known only at run time may be any."""
    ports = {operand.name: operand for operand in program.operands if operand.role in ("in", "out")}
    found = dict.fromkeys(ports, Footprint())
    for op in walk(program.body):
        if isinstance(op, Op) and op.access and (port := ports.get(op.access.operand)):
            touched, size = elements(0, port.size), port.dtype.bytes
            if address := op.access.address:
                loops = [(counter.trips, step // size) for counter, step in address.terms]
                touched &= elements(address.constant // size, op.access.nbytes // size, loops)
            reads, writes = found[port.name]
            found[port.name] = (
                Footprint(reads | touched & ~writes, writes)
                if op.result
                else Footprint(reads, writes | touched)
            )
    return found


def of_command(command: Command) -> dict[DeviceBuffer, Footprint]:
    if isinstance(command, Copy):
        moved = elements(command.offset, command.pattern.count)
        return {command.buffer: Footprint(writes=moved) if command.upward else Footprint(reads=moved)}
    assert isinstance(command, Launch)
    found: dict[DeviceBuffer, Footprint] = defaultdict(Footprint)
    for port, (reads, writes) in of_ports(command.kernel.program).items():
        buffer = command.kernel.buffers[port]
        found[buffer] = Footprint(found[buffer].reads | reads, found[buffer].writes | writes)
    return found
