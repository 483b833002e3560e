"""Scheduled code: blocks placed one after another, each waiting only for the results that it reads."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from tilesim.dsl.ir import Branch
from tilesim.machine.core import Core
from tilesim.schedule.code import Block, Instruction, Node, Part, Phi
from tilesim.schedule.modulo import Placement, place_loop, place_straight
from tilesim.schedule.problem import Bound, Problem
from tilesim.spec.diagnostics import Location


class Issue(NamedTuple):
    time: int  # within its pass
    slot: str
    instruction: Instruction


class Phase(NamedTuple):
    """`repeats` intervals in a row, each `cycles` long, with the same `events` at these offsets."""

    repeats: int
    cycles: int
    events: list[tuple[int, Issue]]


@dataclass(frozen=True)
class Segment:
    """After `wait` empty cycles, `trips` passes that start `interval` apart and each take `length`."""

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
        return self.wait + (self.trips - 1) * self.interval + self.length

    def phases(self, events: Sequence[tuple[int, Issue]]) -> Iterator[Phase]:
        """The prologue, steady state and epilogue, for `events` timed from the start of their pass."""
        interval = self.interval
        end = max([self.cycles - self.wait, *((self.trips - 1) * interval + time + 1 for time, _ in events)])
        if not end:
            return
        stages = {time // interval for time, _ in events}
        turns = {0, end // interval, -(-end // interval), *stages, *(stage + self.trips for stage in stages)}
        for first, stop in pairwise(sorted(turns)):
            active = [(t % interval, issue) for t, issue in events if 0 <= first - t // interval < self.trips]
            yield Phase(stop - first, min(interval, end - first * interval), active)


@dataclass(frozen=True)
class Nest:
    """Code that runs `trips` times or, if it has a `branch`, whenever that is taken."""

    location: Location
    body: tuple["Piece", ...]
    trips: int
    branch: Branch | None


Piece = Segment | Nest


def segments(pieces: Sequence[Piece]) -> Iterator[Segment]:
    for piece in pieces:
        yield from [piece] if isinstance(piece, Segment) else segments(piece.body)


class Sequencer:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._in_flight: dict[Part, tuple[Instruction, int]] = {}  # its writer, and how many cycles ago

    def place(self, code: Sequence[Node], carried: Sequence[Phi] = ()) -> tuple[Piece, ...]:
        """`carried` are the phis of the loop that `code` is the body of."""
        pieces: list[Piece] = []
        for node in code:
            if isinstance(node, Block):
                self._alias({phi.part: phi.before for phi in node.phis})
                segment = (
                    self._loop(node)
                    if node.counters
                    else self._straight(node, carried if node is code[-1] else ())
                )
                self._advance(segment)
                pieces.append(segment)
            elif node.branch:
                skipped = dict(self._in_flight)
                pieces.append(Nest(node.location, self.place(node.body), 1, node.branch))
                self._in_flight.update(skipped)
                self._alias({phi.part: phi.before for phi in node.phis})
                self._alias({phi.part: phi.after for phi in node.phis})
            else:
                self._alias({phi.part: phi.before for phi in node.phis})
                pieces.append(Nest(node.location, self.place(node.body, node.phis), node.trips, None))
        return tuple(pieces)

    def _alias(self, sources: dict[Part, Part]) -> None:
        self._in_flight.update(
            {new: self._in_flight[old] for new, old in sources.items() if old in self._in_flight}
        )

    def _ready(self, reader: Instruction) -> int:
        flights = [self._in_flight[part] for part in reader.reads if part in self._in_flight]
        return max([0, *(writer.latency_to(reader) - age for writer, age in flights)])

    def _advance(self, segment: Segment) -> None:
        flights = {part: (writer, age + segment.cycles) for part, (writer, age) in self._in_flight.items()}
        for time, _, instruction in segment.issues:
            flights.update(dict.fromkeys(instruction.writes, (instruction, segment.length - time)))
        self._in_flight = {part: (w, age) for part, (w, age) in flights.items() if age < w.timing.latency}

    def _loop(self, block: Block) -> Segment:
        placement = place_loop(Problem(block, self._core, [0] * len(block.instructions)))
        issues = _issues(block, placement)
        length = max([placement.interval, *(issue.time + 1 for issue in issues)])
        to_loop_end = -(-length // placement.interval) * placement.interval
        waits = [self._ready(issue.instruction) - issue.time for issue in issues]
        wait = max(0, self._core.control.loop_distance - to_loop_end, *waits)
        return Segment(block, issues, placement.interval, length, wait, placement.bounds)

    def _straight(self, block: Block, carried: Sequence[Phi]) -> Segment:
        placement = place_straight(
            Problem(block, self._core, [self._ready(each) for each in block.instructions])
        )
        issues, length = _issues(block, placement), placement.interval
        results = {phi.after for phi in carried}  # the next pass is scheduled as if these had landed
        landings = [t + each.timing.latency for t, _, each in issues if results.intersection(each.writes)]
        length = max([length, *landings])
        if issues and issues[-1].instruction.kind == "jump":
            jump = self._last_possible(issues, length)
            issues, length = (*issues[:-1], jump), jump.time + 1 + self._core.control.delay_slots
        return Segment(block, issues, length, length)

    def _last_possible(self, issues: tuple[Issue, ...], length: int) -> Issue:
        """Move the closing jump to where the rest of the block fills its delay slots."""
        *others, jump = issues
        taken = {issue.time for issue in others if issue.slot == jump.slot}
        time = max(jump.time, length - 1 - self._core.control.delay_slots)
        while time in taken:
            time += 1
        return jump._replace(time=time)


def _issues(block: Block, placement: Placement) -> tuple[Issue, ...]:
    return tuple(map(Issue, placement.times, placement.slots, block.instructions))
