"""A footprint is the elements of a buffer that a command reads and writes, as an integer with a bit for each."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from tilesim.kernel.ir import Counter, Loop, Op, Operand, Program, Statement, inside
from tilesim.offload.commands.model import Command, Copy, DeviceBuffer, Launch


class Footprint(NamedTuple):
    reads: int = 0  # as they were before the command
    writes: int = 0


def elements(start: int, count: int, loops: Iterable[tuple[int, int]] = ()) -> int:
    """The set has `count` elements from `start`, repeated by each (trips, stride)."""
    found = (1 << count) - 1
    for trips, stride in loops:
        start += min(0, (trips - 1) * stride)
        for more in _doublings(trips):
            found |= found << more * abs(stride)
    return found << start


def _doublings(trips: int) -> Iterator[int]:
    """Copying the passes so far adds so many each time, to get from one to `trips`."""
    covered = 1
    while covered < trips:
        yield min(covered, trips - covered)
        covered *= 2


def span(chosen: int) -> str:
    first, last = (chosen & -chosen).bit_length() - 1, chosen.bit_length() - 1
    if first == last:
        return f"element {first:,}"
    return f"{'' if chosen.bit_count() > last - first else 'some of '}elements {first:,} to {last:,}"


class _Touch(NamedTuple):
    """A touch is a load or a store, in elements. Time counts the operations that have run."""

    loads: bool
    start: int
    length: int
    time: int  # of its first run
    loops: tuple[tuple[int, int, int], ...]  # the trips, the stride and the time of a pass

    @property
    def elements(self) -> int:
        return elements(self.start, self.length, (loop[:2] for loop in self.loops))


@lru_cache(maxsize=256)
def of_ports(program: Program) -> dict[str, Footprint]:
    """An index that is known only at run time may be any, and a branch counts as taken."""
    found = {}
    for port in (operand for operand in program.operands if operand.role in ("in", "out")):
        touches = list(_touches(program.body, port, 0, {}))
        reads, writes = (
            reduce(or_, (touch.elements for touch in touches if touch.loads == loads), 0)
            for loads in (True, False)
        )
        found[port.name] = Footprint(_loaded_first(touches, port) if reads & writes else reads, writes)
    return found


def _touches(
    body: Sequence[Statement], port: Operand, time: int, passes: dict[Counter, int]
) -> Iterator[_Touch]:
    for statement in body:
        if not isinstance(statement, Op):
            own = {statement.counter: _duration(statement.body)} if isinstance(statement, Loop) else {}
            yield from _touches(inside(statement), port, time, passes | own)
        elif statement.access and statement.access.operand == port.name:
            loads, address, size = statement.result is not None, statement.access.fixed, port.dtype.bytes
            if address is None:
                yield _Touch(loads, 0, port.size, time, ())
            else:
                loops = tuple((loop.trips, step // size, passes[loop]) for loop, step in address.terms)
                yield _Touch(loads, address.constant // size, statement.access.nbytes // size, time, loops)
        time += _duration([statement])


def _duration(body: Sequence[Statement]) -> int:
    return sum(
        1
        if isinstance(each, Op)
        else _duration(inside(each)) * (each.counter.trips if isinstance(each, Loop) else 1)
        for each in body
    )


def _loaded_first(touches: list[_Touch], port: Operand) -> int:
    """These elements are loaded before they are stored. A running sum loads only what it has stored."""
    first = {loads: np.full(port.size, np.inf) for loads in (True, False)}
    for touch in touches:
        times = np.full(port.size, np.inf)
        times[touch.start : touch.start + touch.length] = touch.time
        for trips, stride, duration in touch.loops:
            for more in _doublings(trips):
                times = np.minimum(times, np.roll(times, more * stride) + more * duration)
        first[touch.loads] = np.minimum(first[touch.loads], times)
    return int.from_bytes(np.packbits(first[True] < first[False], bitorder="little").tobytes(), "little")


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
