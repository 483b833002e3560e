"""This module adds up scheduled code: cycles, multiplier work, and the stalls that a placement in memory causes."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import lru_cache
from itertools import combinations, product
from math import gcd, prod
from typing import NamedTuple

from tilesim.kernel.ir import Affine, Branch, Loop, Program, Statement
from tilesim.kernel.schedule.code import ONCE, STACK, Touch
from tilesim.kernel.schedule.segments import Issue, Phase, Piece, Segment, segments
from tilesim.machine.core import Core


class Cost(NamedTuple):
    """One call costs this much. `busy` leaves out locks and the `memory` stalls."""

    busy: int
    memory: int
    macs: int
    multiplier: int


class Reach(NamedTuple):
    """One instruction ranges over these bytes of an operand. `stop` is None if that may be all."""

    operand: str
    start: int = 0
    stop: int | None = None


@dataclass
class Account:
    """An Account holds the work of one run of all the code that runs equally often."""

    runs: Affine  # in a call, by its counts
    in_span: bool
    cycles: int = 0
    macs: int = 0
    multiplier: int = 0
    accesses: Tally[str] = field(default_factory=Tally)  # of single banks, by operand
    meetings: Tally[tuple[Reach, ...]] = field(default_factory=Tally)  # accesses in the same cycle

    def cost(self, layout: Mapping[str, range], region: int) -> Cost:
        stalls = sum(count * _stall(reaches, layout, region) for reaches, count in self.meetings.items())
        return Cost(self.cycles, round(stalls), self.macs, self.multiplier)


def accounts(pieces: Sequence[Piece], core: Core) -> list[Account]:
    found = {(ONCE, False): Account(ONCE, False)}

    def account(runs: Affine, segment: Segment) -> tuple[Account, int]:
        """Returns the account for code that runs so often, and how many times that code runs in each of its runs."""
        times = gcd(runs.constant, runs.stride) or 1
        unit = Affine(runs.constant // times, tuple((count, step // times) for count, step in runs.terms))
        key = unit, segment.block.in_span
        return found.setdefault(key, Account(*key)), times

    for segment in segments(pieces):
        events = [(issue.time + issue.instruction.timing.memory, issue) for issue in _accesses(segment)]
        whole, times = account(segment.block.runs, segment)
        if segment.block.passes is None:
            whole.cycles += times * segment.cycles
            _add_passes(whole, segment, times * segment.trips, core)
            _add_meetings(whole, segment.phases(events), times)
        else:  # every pass is charged as one in the steady state
            whole.cycles += times * (segment.cycles - segment.interval)
            each, times = account(segment.block.passes, segment)
            each.cycles += times * segment.interval
            _add_passes(each, segment, times, core)
            steady = Phase(1, segment.interval, [(time % segment.interval, issue) for time, issue in events])
            _add_meetings(each, [steady], times)
    return list(found.values())


def assumed_counts(program: Program) -> list[float]:
    """Returns the counts of a call when there is no data to tell. No break is taken."""
    counts = [0.0] * sum(map(len, program.counts.values()))

    def visit(body: Sequence[Statement], runs: float) -> None:
        for statement in body:
            if isinstance(statement, Branch):
                counts[program.counts[statement].start] = runs * statement.taken
                visit(statement.body, runs * statement.taken)
                visit(statement.otherwise, runs * (1 - statement.taken))
            elif isinstance(statement, Loop) and statement.varies:
                starts, passes = program.counts[statement]
                counts[starts], counts[passes] = runs * min(1, statement.expected), runs * statement.expected
                visit(statement.body, counts[passes])
            elif isinstance(statement, Loop):
                visit(statement.body, runs * statement.counter.trips)

    visit(program.body, 1)
    return counts


def _accesses(segment: Segment) -> list[Issue]:
    return [issue for issue in segment.issues if issue.instruction.touch]


def _add_passes(account: Account, segment: Segment, passes: int, core: Core) -> None:
    timings = (core.instructions[kind] for kind in ("mac", "mac_float") if kind in core.instructions)
    multiplier = {slot for timing in timings for slot in timing.slots}
    account.macs += passes * sum(issue.instruction.macs for issue in segment.issues)
    account.multiplier += passes * sum(issue.slot in multiplier for issue in segment.issues)
    for touch in filter(None, (issue.instruction.touch for issue in _accesses(segment))):
        account.accesses[touch.operand] += passes * (1 if touch.nbytes * 8 <= core.short_access_bits else 2)


def _add_meetings(account: Account, phases: Iterable[Phase], runs: int) -> None:
    for phase in phases:
        by_cycle: dict[int, list[Touch]] = defaultdict(list)
        for time, issue in phase.events:
            by_cycle[time] += filter(None, [issue.instruction.touch])
        for together in by_cycle.values():
            if len(together) > 1:
                account.meetings[tuple(map(_reach, together))] += runs * phase.repeats


@lru_cache(maxsize=1024)
def _reach(touch: Touch) -> Reach:
    if touch.base:
        return Reach(touch.operand)
    low, high = touch.address.extremes
    return Reach(touch.operand, max(0, low), high + touch.nbytes)


def _stall(reaches: Sequence[Reach], layout: Mapping[str, range], region: int) -> Fraction | int:
    """A bank pair serves one access a cycle. An access that ranges over two is in each for its share."""
    shares = [
        _shares(layout[reach.operand][reach.start : reach.stop] or layout[reach.operand], region)
        for reach in reaches
        if reach.operand in layout
    ]
    expected: Fraction | int = 0
    for choice in product(*shares) if shares else ():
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


def conflicts(all_accounts: Sequence[Account], counts: Sequence[float]) -> dict[tuple[str, str], int]:
    totals: dict[tuple[str, str], float] = defaultdict(float)
    for account in all_accounts:
        for reaches, count in account.meetings.items():
            for pair in combinations(sorted({reach.operand for reach in reaches} - {STACK}), 2):
                totals[pair] += count * account.runs.at(counts)
    return {pair: round(cycles) for pair, cycles in sorted(totals.items()) if round(cycles)}
