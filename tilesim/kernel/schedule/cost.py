"""Adds up scheduled code: cycles, multiplier work, and the stalls that a placement in memory causes."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import combinations, product
from math import prod
from typing import NamedTuple

from tilesim.kernel.schedule.code import STACK, Touch
from tilesim.kernel.schedule.segments import Piece, Segment
from tilesim.machine.core import Core


class Cost(NamedTuple):
    """One call. `busy` leaves out locks and the `memory` stalls."""

    busy: int
    memory: int
    macs: int
    multiplier: int


class Reach(NamedTuple):
    """The bytes of an operand that one instruction ranges over; `stop` is None if that may be all."""

    operand: str
    start: int = 0
    stop: int | None = None


@dataclass
class Account:
    """The code that always runs, or one taking of a branch, without the branches inside it."""

    assumed: float = 1  # how often it runs in a call, when there is no data to tell
    cycles: int = 0
    macs: int = 0
    multiplier: int = 0
    accesses: Tally[str] = field(default_factory=Tally)  # of single banks, by operand
    meetings: Tally[tuple[Reach, ...]] = field(default_factory=Tally)  # accesses in the same cycle

    def cost(self, layout: Mapping[str, range], region: int) -> Cost:
        stalls = sum(count * _stall(reaches, layout, region) for reaches, count in self.meetings.items())
        return Cost(self.cycles, round(stalls), self.macs, self.multiplier)


def accounts(pieces: Sequence[Piece], core: Core) -> list[Account]:
    """First the code that always runs, then each branch by its number."""
    found = {-1: Account()}
    multiplier = {
        slot
        for kind in ("mac", "mac_float")
        if kind in core.instructions
        for slot in core.instructions[kind].slots
    }

    def add(pieces: Sequence[Piece], account: Account, runs: int) -> None:
        for piece in pieces:
            if isinstance(piece, Segment):
                _add_segment(account, piece, runs, multiplier, core.short_access_bits)
            elif piece.branch:
                found[piece.branch.number] = Account(account.assumed * runs * piece.branch.taken)
                add(piece.body, found[piece.branch.number], 1)
            else:
                add(piece.body, account, runs * piece.trips)

    add(pieces, found[-1], 1)
    return [found[number] for number in sorted(found)]


def _add_segment(account: Account, segment: Segment, runs: int, multiplier: set[str], bank_bits: int) -> None:
    passes = runs * segment.trips
    account.cycles += runs * segment.cycles
    account.macs += passes * sum(issue.instruction.macs for issue in segment.issues)
    account.multiplier += passes * sum(issue.slot in multiplier for issue in segment.issues)
    reaches = {
        each: _reach(each.touch)
        for each in segment.block.instructions
        if each.touch and each.touch.operand != STACK
    }
    for touch in filter(None, (each.touch for each in reaches)):
        account.accesses[touch.operand] += passes * (1 if touch.nbytes * 8 <= bank_bits else 2)
    events = [(i.time + i.instruction.timing.memory, i) for i in segment.issues if i.instruction in reaches]
    for phase in segment.phases(events):
        by_cycle: dict[int, list[Reach]] = defaultdict(list)
        for time, issue in phase.events:
            by_cycle[time].append(reaches[issue.instruction])
        for together in by_cycle.values():
            if len(together) > 1:
                account.meetings[tuple(together)] += runs * phase.repeats


def _reach(touch: Touch) -> Reach:
    if touch.address is None:
        return Reach(touch.operand)
    low, high = touch.address.extremes
    return Reach(touch.operand, max(0, low), high + touch.nbytes)


def _stall(reaches: Sequence[Reach], layout: Mapping[str, range], region: int) -> Fraction | int:
    """A bank pair serves one access a cycle. An access that ranges over two is in each for its share."""
    shares = [
        _shares(layout[reach.operand][reach.start : reach.stop] or layout[reach.operand], region)
        for reach in reaches
    ]
    expected: Fraction | int = 0
    for choice in product(*shares):
        pairs = [pair for pair, _ in choice]
        expected += (max(map(pairs.count, pairs)) - 1) * prod(share for _, share in choice)
    return expected


def _shares(addresses: range, region: int) -> list[tuple[int, Fraction | int]]:
    first, last = addresses.start // region, (addresses.stop - 1) // region
    if first == last:
        return [(first, 1)]
    return [
        (
            pair,
            Fraction(
                min(addresses.stop, (pair + 1) * region) - max(addresses.start, pair * region), len(addresses)
            ),
        )
        for pair in range(first, last + 1)
    ]


def conflicts(all_accounts: Sequence[Account]) -> dict[tuple[str, str], int]:
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for account in all_accounts:
        for reaches, count in account.meetings.items():
            for pair in combinations(sorted({reach.operand for reach in reaches}), 2):
                totals[pair] += count * account.assumed
    return {pair: round(cycles) for pair, cycles in sorted(totals.items()) if round(cycles)}
