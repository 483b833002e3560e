"""A Problem says what each instruction of a block occupies, and which bounds follow from that."""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from functools import cached_property
from itertools import accumulate
from typing import Literal, NamedTuple

from tilesim.kernel.ir import File
from tilesim.kernel.schedule.code import Block, Instruction, Part
from tilesim.kernel.schedule.dependences import Edge, edges, origins
from tilesim.kernel.schedule.registers import landing, limits
from tilesim.machine.core import Core

Resource = tuple[Literal["slot", "bank"], str]
Claim = tuple[Resource, int]  # and how many cycles after issue


class Bound(NamedTuple):
    """A Bound is a reason why a loop's passes start no less than `cycles` apart."""

    kind: Literal[
        "slot", "bank", "recurrence", "registers", "packing", "unpipelined", "count", "compiler", "given"
    ]
    what: str
    cycles: int


class Problem:
    """Instructions are known by their place in the block. `ready` is when each can first have its inputs."""

    def __init__(self, block: Block, core: Core, ready: Sequence[int], more: Iterable[Edge] = ()) -> None:
        self.block, self.core, self.ready = block, core, ready
        self.code = block.instructions
        self.edges = sorted([*edges(block, core), *more], key=lambda edge: edge.target)
        self.before: list[list[Edge]] = [[] for _ in self.code]
        self.after: list[list[Edge]] = [[] for _ in self.code]
        for edge in self.edges:
            self.before[edge.target].append(edge)
            self.after[edge.source].append(edge)
        self.claims = [_claims(each, core.memory_slots) for each in self.code]
        self.is_feeder = [each.is_feeder for each in self.code]
        self.progress, self.resource_bounds = self._demand()

    def with_edges(self, more: Iterable[Edge]) -> "Problem":
        return Problem(self.block, self.core, self.ready, dict.fromkeys(more))

    def with_own_slots(self) -> "Problem":
        """Each operand's loads keep to one slot. The busiest operand chooses first, and takes the least used."""
        pinned, choices = copy(self), defaultdict(list)
        pinned.claims = list(self.claims)
        used = Tally(next(iter(claims)) for claims in self.claims if len(claims) == 1)
        for index, each in enumerate(self.code):
            if each.touch and len(self.claims[index]) > 1:
                choices[each.touch.operand, each.timing.slots].append(index)
        for (_, slots), loads in sorted(choices.items(), key=lambda item: -len(item[1])):
            slot = min(slots, key=used.__getitem__)
            used[slot] += len(loads)
            for index in loads:
                pinned.claims[index] = {slot: self.claims[index][slot]}
        return pinned

    @cached_property
    def bounds(self) -> list[Bound]:
        """Returns the bounds on a loop's interval, the highest first."""
        found = [*filter(None, [self.recurrence_bound()]), *self.resource_bounds]
        return sorted(found, key=lambda bound: -bound.cycles)

    def _demand(self) -> tuple[list[int], list[Bound]]:
        """Returns the cycles that slots and banks alone need to reach each instruction, and for the whole block.

        An operand lies in one bank pair, so it takes one access a cycle.
        """
        issued = [each for each in self.code if each.timing.slots]
        # The multiplier comes first, so that a tie is put down to it: that loop cannot do better.
        groups = list(
            dict.fromkeys(each.timing.slots for each in sorted(issued, key=lambda each: -each.macs))
        )
        within = {slots: [group for group in groups if set(slots) <= set(group)] for slots in groups}
        issues = dict.fromkeys(groups, 0)
        accesses: Tally[str] = Tally()
        progress, cycles = [], 0
        for instruction in self.code:
            for group in within.get(instruction.timing.slots, ()):
                issues[group] += max(
                    1 + len(set(instruction.timing.holds) & set(group)), instruction.timing.blocks
                )
                cycles = max(cycles, -(-issues[group] // len(group)))
            if instruction.touch:
                accesses[instruction.touch.operand] += 1
                cycles = max(cycles, accesses[instruction.touch.operand])
            progress.append(cycles - 1)
        bounds = [Bound("slot", "/".join(sorted(g)), -(-count // len(g))) for g, count in issues.items()]
        return progress, bounds + [Bound("bank", operand, count) for operand, count in accesses.items()]

    def earliest(self, release: Sequence[int], interval: int) -> list[int] | None:
        """Returns issue times if slots were unlimited, or None if a recurrence is longer than `interval`."""
        times = list(release)
        for _ in range(self._sweeps):
            settled = True
            for source, target, latency, distance in self.edges:
                if (time := times[source] + latency - interval * distance) > times[target]:
                    times[target], settled = time, False
            if settled:
                return times
        return None

    @cached_property
    def _sweeps(self) -> int:
        """A longest path turns back in program order at most once at each instruction."""
        return 2 + len({edge.target for edge in self.edges if edge.source >= edge.target})

    def recurrence_bound(self) -> Bound | None:
        carried = [edge for edge in self.edges if edge.distance]
        if not carried:
            return None
        zeros = [0] * len(self.code)
        low, high = 0, 1
        while (times := self.earliest(zeros, high)) is None:
            low, high = high, 2 * high
        while high - low > 1:
            middle = (low + high) // 2
            found = self.earliest(zeros, middle)
            low, high, times = (middle, high, times) if found is None else (low, middle, found)
        tightest = max(
            carried, key=lambda e: times[e.source] + e.latency - high * e.distance - times[e.target]
        )
        source = self.code[tightest.source]
        through = f"`{source.touch.operand}`" if source.touch and not source.writes else f"`{source.kind}`"
        return Bound("recurrence", f"{through} at line {source.location.line}", high)

    def overfull_file(self, times: Sequence[int], interval: int) -> File | None:
        """Returns a file that these issue times would overflow. A register is free until its result lands."""
        changes = {file: [0] * (interval + 1) for file in limits(self.core)}
        for part, (start, end) in self._lifetimes(times, interval).items():
            row = changes[part.file]
            laps, rest = divmod(max(0, end + 1 - start), interval)
            first = start % interval
            wraps = first + rest > interval
            row[0] += laps + wraps
            row[first] += 1
            row[first + rest - interval * wraps] -= 1
        return next(
            (f for f, limit in limits(self.core).items() if max(accumulate(changes[f])) > limit), None
        )

    def _lifetimes(self, times: Sequence[int], interval: int) -> dict[Part, list[int]]:
        origin, is_loop = self._origins, bool(self.block.counters)
        spans = {part: [0, interval - 1] for part in self.block.live_out if part not in origin}
        for instruction, time in zip(self.code, times, strict=True):
            for part in instruction.writes:
                start = time + landing(instruction, part)
                spans[part] = [start, interval - 1 if part in self.block.live_out and not is_loop else start]
        for instruction, issued in zip(self.code, times, strict=True):
            time = interval - 1 if instruction.is_jump else issued  # A jump is later moved toward the end.
            for read in instruction.reads:
                part, distance = origin.get(read, (read, 0))
                if part in origin or not is_loop:
                    span = spans.setdefault(part, [0, time])
                    span[1] = max(span[1], time + distance * interval)
        return spans

    @cached_property
    def _origins(self) -> dict[Part, tuple[Part, int]]:
        return origins(self.block)


def _claims(instruction: Instruction, memory_slots: Sequence[str]) -> dict[str, list[Claim]]:
    """Returns all that the instruction would occupy, for each slot that it could issue in."""
    timing = instruction.timing
    shared: list[Claim] = [(("slot", slot), cycle) for slot in memory_slots for cycle in range(timing.blocks)]
    shared += [(("slot", slot), 0) for slot in timing.holds]
    if instruction.touch:
        shared.append((("bank", instruction.touch.operand), timing.memory))
    return {slot: list(dict.fromkeys([(("slot", slot), 0), *shared])) for slot in timing.slots} or {"": []}
