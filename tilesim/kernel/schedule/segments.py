"""Blocks are placed one after another, and each waits only for the results that it reads.

A pipelined loop's prologue and epilogue are straight-line code, and so share bundles with the blocks beside them.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from tilesim.kernel.ir import Affine, File, Loop
from tilesim.kernel.schedule.code import STACK, Block, Compound, Instruction, Node, Part, Phi
from tilesim.kernel.schedule.modulo import Placement, place_straight
from tilesim.kernel.schedule.pipelining import place_loop
from tilesim.kernel.schedule.problem import Bound, Problem
from tilesim.machine.core import Core
from tilesim.spec.frozen import frozen


class Issue(NamedTuple):
    time: int  # within its pass
    slot: str
    instruction: Instruction


class Phase(NamedTuple):
    """A Phase is `repeats` intervals in a row, each `cycles` long, with the same `events` at these offsets."""

    repeats: int
    cycles: int
    events: list[tuple[int, Issue]]


@frozen
class Segment:
    """A Segment waits `wait` cycles. Its `trips` passes then start `interval` apart, and each takes `length`.

    If `wait` is negative, it starts so many cycles before the segment in front of it ends.
    """

    block: Block
    issues: tuple[Issue, ...]
    interval: int
    length: int
    wait: int = 0
    bounds: tuple[Bound, ...] = ()

    @property
    def trips(self) -> int:
        return self.block.trips

    @property
    def cycles(self) -> int:
        return self.wait + (self.trips - 1) * self.interval + self.length + self.away

    @property
    def away(self) -> int:
        """Returns the cycles in the routine that it ends by calling."""
        last = self.issues[-1].instruction.timing if self.issues else None
        return last.latency if last and last.routine else 0

    def phases(self, events: Sequence[tuple[int, Issue]], trips: int | None = None) -> Iterator[Phase]:
        """Yields the prologue, steady state and epilogue, for `events` timed from the start of their pass."""
        interval, trips = self.interval, trips or self.trips
        end = (trips - 1) * interval + max([self.length, *(time + 1 for time, _ in events)])
        if not end:
            return
        stages = {time // interval for time, _ in events}
        turns = {0, end // interval, -(-end // interval), *stages, *(stage + trips for stage in stages)}
        for first, stop in pairwise(sorted(turns)):
            active = [(t % interval, issue) for t, issue in events if 0 <= first - t // interval < trips]
            yield Phase(stop - first, min(interval, end - first * interval), active)


@frozen
class Nest:
    """A Nest is a compound whose body has been scheduled."""

    compound: Compound
    body: tuple["Piece", ...]

    @property
    def trips(self) -> int:
        """Says how often its body is sure to run to its end."""
        source = self.compound.source
        return source.counter.trips if isinstance(source, Loop) and not source.varies else 0


Piece = Segment | Nest


def segments(pieces: Sequence[Piece]) -> Iterator[Segment]:
    for piece in pieces:
        yield from [piece] if isinstance(piece, Segment) else segments(piece.body)


class _Tail:
    """In these last `cycles` of a segment, the next may use each slot and file once this one has done with it."""

    def __init__(self, cycles: int = 0, issues: Sequence[Issue] = (), length: int = 0) -> None:
        self.cycles = cycles
        self._slots: dict[str, int] = {}
        self._files: dict[File, int] = {}
        for time, slot, instruction in sorted(issues, key=lambda issue: issue.time) if cycles else ():
            self._slots[slot] = time + 1 - length
            self._files.update({part.file: time + 1 - length for part in instruction.reads})

    def opens(self, instruction: Instruction) -> int:
        """Returns the first cycle in which it may issue, counted from the segment's end. Ports keep their order."""
        if instruction.port or not self.cycles:
            return 0
        timing, first = instruction.timing, -self.cycles
        slots = (self._slots.get(slot, first) for slot in timing.slots)
        files = (self._files.get(part.file, first) - timing.latency for part in instruction.writes)
        return max(first, *slots, *files)


class Sequencer:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._tail = _Tail()
        self._in_flight: dict[Part, tuple[Instruction, int]] = {}  # its writer, and how many cycles ago
        self._memory_busy = 0  # cycles until a new access can neither meet nor overtake an earlier block's
        self._soonest = min((t.memory for t in core.instructions.values() if t.memory), default=0)

    def place(self, code: Sequence[Node], carried: Sequence[Phi] | None = None) -> tuple[Piece, ...]:
        """If `code` is the body of a loop, `carried` are that loop's phis."""
        pieces: list[Piece] = []
        self._tail = _Tail()  # nothing moves across the target of a jump
        for node in code:
            if isinstance(node, Block):
                self._alias({phi.part: phi.before for phi in node.phis})
                if node.counters:
                    segment = self._loop(node, self._sets_pointers(pieces, is_nested=carried is not None))
                else:
                    segment = self._straight(node, carried if node is code[-1] else None)
                self._advance(segment)
                pieces.append(segment)
            elif node.kind != "loop":
                skipped, busy = dict(self._in_flight), self._memory_busy
                pieces.append(Nest(node, self.place(node.body)))
                self._in_flight.update(skipped)
                self._memory_busy = max(self._memory_busy, busy)
                self._alias({phi.part: phi.before for phi in node.phis})
                self._alias({phi.part: phi.after for phi in node.phis})
            else:
                self._alias({phi.part: phi.before for phi in node.phis})
                pieces.append(Nest(node, self.place(node.body, node.phis)))
        self._tail = _Tail()
        return tuple(pieces)

    def _sets_pointers(self, before: Sequence[Piece], is_nested: bool) -> bool:
        """Says whether the next loop waits for its pointers. Those of a call's first loop come with the ports."""
        scheduling = self._core.scheduling
        follows_loop = any(isinstance(each, Segment) and each.block.counters for each in before[-2:-1])
        return scheduling != "hand" and (follows_loop or (is_nested and scheduling == "peano"))

    def _alias(self, sources: dict[Part, Part]) -> None:
        self._in_flight.update(
            {new: self._in_flight[old] for new, old in sources.items() if old in self._in_flight}
        )

    def _ready(self, reader: Instruction) -> int:
        flights = [(part, *self._in_flight[part]) for part in reader.reads if part in self._in_flight]
        waits = [writer.latency_to(reader, part) - age for part, writer, age in flights]
        is_held = any(slot in self._core.memory_slots for slot in reader.timing.slots)
        return max([self._tail.opens(reader), *[self._memory_busy] * is_held, *waits])

    def _memory_free(self, issues: Sequence[Issue]) -> int:
        timings = [(time, instruction.timing) for time, _, instruction in issues if instruction.touch]
        return max([0, *(time + max(t.blocks, t.memory - self._soonest + 1) for time, t in timings)])

    def _advance(self, segment: Segment) -> None:
        overhang = self._memory_free(segment.issues) - segment.length
        self._memory_busy = max(self._memory_busy - segment.cycles, overhang)
        self._tail = tail = _Tail(_shared_cycles(segment), segment.issues, segment.length)
        flights = {part: (writer, age + segment.cycles) for part, (writer, age) in self._in_flight.items()}
        for time, _, instruction in segment.issues:
            flights.update(dict.fromkeys(instruction.writes, (instruction, segment.length - time)))
        self._in_flight = {
            part: (w, age) for part, (w, age) in flights.items() if age - tail.cycles < w.timing.latency
        }

    def _loop(self, block: Block, sets_pointers: bool) -> Segment:
        placement = place_loop(Problem(block, self._core, [0] * len(block.instructions)))
        issues, control = _issues(block, placement), self._core.control
        length = max([placement.interval, *(issue.time + 1 for issue in issues)])
        to_loop_end = -(-length // placement.interval) * placement.interval
        waits = [self._ready(issue.instruction) - issue.time for issue in issues]
        # The timeline repeats whole intervals, so one that moves a word starts after the block in front.
        waits += [-(time - time % placement.interval) for time, _, each in issues if each.port]
        carried = (
            block.source.cursors if isinstance(block.source, Loop) and self._core.scheduling == "peano" else 0
        )
        if (
            sets_pointers
            and (aimed := min(_pointers(block) - carried, control.pointers) * control.pointer_setup) > 0
        ):
            waits.append(aimed)
        prologue = min(length - placement.interval, self._tail.cycles)
        wait = max(-prologue, control.loop_distance - to_loop_end, *waits)
        return Segment(block, issues, placement.interval, length, wait, placement.bounds)

    def _straight(self, block: Block, carried: Sequence[Phi] | None) -> Segment:
        ready = [self._ready(each) for each in block.instructions]
        early = -min([0, *ready])
        placement = place_straight(Problem(block, self._core, [early + time for time in ready]))
        issues, length = _issues(block, placement), placement.interval
        results = {phi.after for phi in carried or ()}  # the next pass is scheduled as if these had landed
        landings = [t + each.timing.latency for t, _, each in issues if results.intersection(each.writes)]
        landings += [
            early + w.timing.latency - age for p, (w, age) in self._in_flight.items() if p in results
        ]
        length = max([length, early, *landings, 0 if carried is None else self._memory_free(issues)])
        if issues and issues[-1].instruction.is_jump:
            jump = self._last_possible(issues, length)
            issues, length = (*issues[:-1], jump), jump.time + 1 + self._core.control.delay_slots
        return Segment(block, issues, length, length, -early)

    def _last_possible(self, issues: tuple[Issue, ...], length: int) -> Issue:
        """Moves the closing jump to where the rest of the block fills its delay slots."""
        *others, jump = issues
        taken = {issue.time for issue in others if issue.slot == jump.slot}
        time = max(jump.time, length - 1 - self._core.control.delay_slots)
        while time in taken:
            time += 1
        return jump._replace(time=time)


def _pointers(block: Block) -> int:
    """Counts the pointers that a loop steps. Accesses that lie side by side share one."""
    touches = [each.touch for each in block.instructions if each.touch and each.touch.operand != STACK]
    ends = {(each.operand, each.base, each.address.plus(Affine(each.nbytes))) for each in touches}
    return len({(each.operand, each.base, each.address) for each in touches} - ends)


def _shared_cycles(segment: Segment) -> int:
    """Says how many of its last cycles the next segment may share: a loop's epilogue, or code with no jump or event."""
    if segment.block.counters:
        return min(segment.length - segment.interval, segment.cycles)
    is_closed = any(each.is_jump or each.purpose == "event" for each in segment.block.instructions)
    return 0 if is_closed else segment.cycles


def _issues(block: Block, placement: Placement) -> tuple[Issue, ...]:
    return tuple(map(Issue, placement.times, placement.slots, block.instructions))
