"""This module finds what must come before what in a block: through registers, through memory and on ports."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby, pairwise, product
from operator import itemgetter
from typing import NamedTuple

from tilesim.kernel.ir import Affine, Counter
from tilesim.kernel.schedule.code import Block, Part, Touch
from tilesim.machine.core import Core

HORIZON = 64  # passes of a loop that may be in flight together, and so how far ahead memory is compared


class Edge(NamedTuple):
    """`target`, `distance` passes later, issues at least `latency` cycles after `source`."""

    source: int
    target: int
    latency: int
    distance: int = 0


def edges(block: Block, core: Core) -> list[Edge]:
    found = [*_through_registers(block), *_through_memory(block), *_on_ports(block)]
    return list(dict.fromkeys([*found, *(_around_lookups(block) if core.scheduling == "peano" else ())]))


def origins(block: Block) -> dict[Part, tuple[Part, int]]:
    """Maps each part that the block makes to the part that an instruction wrote, and how many passes ago."""
    found = {part: (part, 0) for instruction in block.instructions for part in instruction.writes}
    while known := [phi for phi in block.phis if phi.after in found and phi.part not in found]:
        found.update({phi.part: (found[phi.after][0], found[phi.after][1] + 1) for phi in known})
    return found


def _through_registers(block: Block) -> Iterator[Edge]:
    code, origin = block.instructions, origins(block)
    writer = {part: index for index, instruction in enumerate(code) for part in instruction.writes}
    for index, instruction in enumerate(code):
        for part, distance in (origin[part] for part in instruction.reads if part in origin):
            yield Edge(writer[part], index, code[writer[part]].latency_to(instruction, part), distance)


def _through_memory(block: Block) -> Iterator[Edge]:
    code = block.instructions
    written = {each.touch.memory for each in code if each.touch and each.touch.writes}
    touches: dict[str | None, list[tuple[int, Touch]]] = defaultdict(list)
    for index, instruction in enumerate(code):
        if instruction.touch and instruction.touch.memory in written:
            touches[instruction.touch.memory].append((index, instruction.touch))

    edge = partial(in_order, block)
    for same_memory in touches.values():
        for place, (j, second) in enumerate(same_memory):
            for i, first in reversed(same_memory[:place]):
                if not (first.writes or second.writes):
                    continue
                if _overlap(first, second):
                    yield edge(i, j, 0)
                elif distance := _passes_to_overlap(first, second, block.counters):
                    yield edge(i, j, distance)
                if distance := _passes_to_overlap(second, first, block.counters):
                    yield edge(j, i, distance)
                if not block.counters and first.writes and first._replace(writes=second.writes) == second:
                    break  # whatever else must come first is already ordered before that store


def _around_lookups(block: Block) -> Iterator[Edge]:
    """Peano doesn't know what a table lookup reads, so no other access changes places with one."""
    for earlier, later in pairwise(access_runs(block)):
        yield from (in_order(block, i, j) for i, j in product(earlier, later))


def access_runs(block: Block) -> list[list[int]]:
    """Returns the block's accesses in runs, which are lookups and other accesses by turns."""
    accesses = [(index, each.kind == "lookup") for index, each in enumerate(block.instructions) if each.touch]
    return [[index for index, _ in run] for _, run in groupby(accesses, key=itemgetter(1))]


def in_order(block: Block, source: int, target: int, distance: int = 0) -> Edge:
    """One access reaches memory after another. Two loads may reach it together."""
    first, second = block.instructions[source], block.instructions[target]
    gap = any(each.touch and each.touch.writes for each in (first, second))
    return Edge(source, target, max(0, first.timing.memory + gap - second.timing.memory), distance)


def _overlap(first: Touch, second: Touch) -> bool:
    """Says whether they can meet within one pass."""
    if not first.is_beside(second):
        return True
    if first.address.terms == second.address.terms:
        low = high = second.address.constant - first.address.constant
    else:
        low, high = second.address.plus(first.address.times(-1)).extremes
    return low < first.nbytes and high > -second.nbytes


def _passes_to_overlap(first: Touch, second: Touch, counters: tuple[Counter, ...]) -> int | None:
    """Returns the fewest passes after which `second` can meet `first`."""
    if not counters:
        return None
    if not first.is_beside(second) or (first.base and first.base.varies):
        return 1
    if first.address.terms != second.address.terms:
        (low, high), (later_low, later_high) = first.address.extremes, second.address.extremes
        return 1 if later_low < high + first.nbytes and low < later_high + second.nbytes else None
    gap = second.address.constant - first.address.constant
    return _first_advance(counters, Affine(0, first.address.terms), -second.nbytes - gap, first.nbytes - gap)


@lru_cache(maxsize=4096)
def _first_advance(counters: tuple[Counter, ...], address: Affine, above: int, below: int) -> int | None:
    return next((passes for passes, advance in _advances(counters, address) if above < advance < below), None)


@lru_cache(maxsize=256)
def _advances(counters: tuple[Counter, ...], address: Affine) -> list[tuple[int, int]]:
    """Returns every distance that `address` can move in 1, 2, ... passes. An inner counter may wrap on the way."""
    steps = dict(address.terms)

    def moves(levels: tuple[Counter, ...], passes: int) -> list[int]:
        if not levels:
            return [] if passes else [0]
        inner = levels[-1]
        wraps, rest = divmod(passes, inner.trips)
        ways = [(wraps, rest), (wraps + 1, rest - inner.trips)] if rest else [(wraps, 0)]
        return [
            outer + own * steps.get(inner, 0) for carry, own in ways for outer in moves(levels[:-1], carry)
        ]

    return [(passes, advance) for passes in range(1, HORIZON + 1) for advance in moves(counters, passes)]


def _on_ports(block: Block) -> Iterator[Edge]:
    """A port keeps its order, and no put overtakes a get, on whose data it may depend.

    In a block that is `in_order`, no get overtakes a put either: it may be waiting for the reply to it.
    """
    code = block.instructions
    moves = [index for index, instruction in enumerate(code) if instruction.port]
    last: dict[str | None, tuple[int, int]] = {}  # each port's latest move, and in which of two passes
    for turn in range(2 if block.counters else 1):
        for index in moves:
            port, kind = code[index].port, code[index].kind
            for other, earlier in [(other, move) for other, (move, its_turn) in last.items() if not its_turn]:
                kinds = code[earlier].kind, kind
                if other == port or (block.in_order and kinds == ("put", "get")):
                    yield Edge(earlier, index, 1, turn)
                elif kinds == ("get", "put"):
                    yield Edge(earlier, index, 0, turn)
            last[port] = index, turn
