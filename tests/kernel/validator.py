"""Steps through a scheduled call instruction by instruction, and checks it against the core's table alone."""

import itertools
import math
from collections import Counter, defaultdict

from tests.kernel.bench import moves
from tilesim.kernel.ir import Break, Loop
from tilesim.kernel.schedule.segments import Segment


class Stepper:
    """`taken` decides each branch and break, and `trips` each run-time count. `now` is the time so far."""

    def __init__(self, schedule, taken=lambda statement: True, trips=lambda loop: 0):
        self.core, self.taken, self.trips, self.places = schedule.core, taken, trips, schedule.program.counts
        self.decided = {}
        self.now = schedule.entry_cycles
        self.values = {}  # each part's current value: [file, writer, issue cycle, last read]
        self.lifetimes = []
        self.slots = set()
        self.accesses = defaultdict(list)  # by the cycle in which they reach memory, and their outer pass
        self.outer_pass = 0  # The cost leaves out stalls between two passes of an outer loop.
        self.history = {}  # when each byte was last read and written
        self.moves = []
        self.counts = Counter()
        self._run(schedule.pieces, {})
        self._check_registers()

    def stalls(self, layout, region):
        total = 0
        for together in self.accesses.values():
            pairs = Counter((layout[name].start + at) // region for name, at in together if name in layout)
            total += max(pairs.values(), default=1) - 1
        return total

    def _run(self, pieces, counters):
        """Returns whether it came to a break that was taken."""
        for piece in pieces:
            if isinstance(piece, Segment):
                self._segment(piece, counters)
                if isinstance(piece.block.source, Break) and self._decide(piece.block.source):
                    return True
            elif piece.compound.kind == "loop":
                self._loop(piece, counters)
            elif self._skippable(piece, counters):
                return True
        return False

    def _decide(self, statement):
        self.decided[statement] = taken = self.taken(statement)
        self.counts[self.places[statement][0]] += taken
        return taken

    def _skippable(self, piece, counters):
        kind, source = piece.compound.kind, piece.compound.source
        if kind == "guard":
            self.decided[source] = self.trips(source)
        runs = self._decide(source) if kind == "branch" else bool(self.decided[source]) == (kind == "guard")
        if runs and self._run(piece.body, counters):
            return True
        self._merge(piece.compound.phis, came_through=runs)
        return False

    def _limit(self, loop):
        if not loop.count:
            return loop.counter.trips
        return self.decided.pop(loop) if loop in self.decided else max(loop.hint.least, self.trips(loop))

    def _tally(self, loop, passes):
        if loop.varies:
            self.counts.update(dict(zip(self.places[loop], (1, passes), strict=True)))

    def _loop(self, piece, counters):
        loop, phis = piece.compound.source, piece.compound.phis
        for trip in range(self._limit(loop)):
            self._merge(phis, came_through=trip > 0)
            self.outer_pass += 1
            if self._run(piece.body, counters | {loop.counter: trip}):
                self.values |= {phi.after: self.values.get(phi.after, self.values[phi.part]) for phi in phis}
                break
        self._tally(loop, trip + 1)

    def _merge(self, phis, came_through):
        self.values.update({phi.part: self.values[phi.after if came_through else phi.before] for phi in phis})

    def _segment(self, segment, outer):
        start, counters = self.now + segment.wait, segment.block.counters
        limits = [self._limit(segment.block.source)] if segment.block.passes else [c.trips for c in counters]
        self.now = start + (math.prod(limits) - 1) * segment.interval + segment.length
        if segment.block.passes:
            self._tally(segment.block.source, *limits)
        history, last_move = self.history, {}
        for trip, position in enumerate(itertools.product(*map(range, limits))):
            self._merge(segment.block.phis, came_through=trip > 0)
            for time, slot, instruction in segment.issues:  # in program order
                cycle = start + trip * segment.interval + time
                assert start <= cycle < self.now
                self._issue(instruction, slot, cycle)
                if instruction.touch:
                    self._touch(
                        instruction, cycle, outer | dict(zip(counters, position, strict=True)), history
                    )
                if instruction.port:
                    self._move(instruction, cycle, last_move)

    def _issue(self, instruction, slot, cycle):
        timing = self.core.instructions[instruction.kind]
        assert slot in timing.slots or (instruction.port and not slot)  # a word within a wide move
        blocked = itertools.product(["load_a", "load_b", "store"], range(cycle, cycle + timing.blocks))
        for claim in {*((each, cycle) for each in (slot, *timing.holds) if each), *blocked}:
            assert claim not in self.slots, f"{claim} is used twice"
            self.slots.add(claim)
        if instruction.kind == "jump" or timing.routine:
            assert cycle + 1 + self.core.control.delay_slots == self.now
            self.now += timing.latency * timing.routine
        for value in (self.values[part] for part in instruction.reads):
            file, writer, issued, _ = value
            bypass = writer.chained if writer.slots == timing.slots else None
            read = cycle + (timing.late if file == "accumulator" and not bypass else 0)
            assert read >= issued + (bypass or writer.latency), f"{instruction.kind} reads too early"
            value[3] = max(value[3], cycle)
        for part in instruction.writes:
            self.values[part] = [part.file, timing, cycle, -1]
            self.lifetimes.append(self.values[part])

    def _touch(self, instruction, cycle, counters, history):
        name, address, _, writes, base, _ = instruction.touch
        address = None if base else address
        reaches = cycle + self.core.instructions[instruction.kind].memory
        at = (
            address.constant + sum(step * counters[counter] for counter, step in address.terms)
            if address
            else 0
        )
        self.accesses[reaches, self.outer_pass].append((name, max(at, 0)))
        nbytes, word = instruction.touch.nbytes, self.core.access_bits // 8
        # A span wider than an access stands for the one aligned word that lies within it.
        first, nbytes = (-(-at // word) * word, word) if nbytes > word else (at, nbytes)
        for byte in range(first, first + nbytes) if address else ():
            last_read, last_write = history.get((name, byte), (-1, -1))
            assert reaches > last_write and (reaches > last_read or not writes), f"`{name}` is out of order"
            history[name, byte] = (last_read, reaches) if writes else (max(last_read, reaches), last_write)

    def _move(self, instruction, cycle, last_move):
        assert cycle > last_move.get(instruction.port, (-1,))[0]
        if instruction.kind == "put":
            assert all(cycle >= earlier for earlier, kind in last_move.values() if kind == "get")
        last_move[instruction.port] = cycle, instruction.kind
        self.moves.append((cycle, instruction.port))

    def _check_registers(self):
        changes = defaultdict(Counter)
        for file, writer, issued, last_read in self.lifetimes:
            if issued + writer.latency <= last_read:
                changes[file].update({issued + writer.latency: 1, last_read + 1: -1})
        for file, steps in changes.items():
            most = max(itertools.accumulate(steps[cycle] for cycle in sorted(steps)))
            assert most <= getattr(self.core.registers, file), f"{most} {file} registers are live"


def validate(bench):
    """The schedule is legal, and its cost and timeline are what stepping through it gives."""
    schedule, outcomes, lengths = (
        bench.schedule,
        itertools.cycle([True, False, False]),
        itertools.cycle([9, 0, 1, 3]),
    )
    stepper = Stepper(schedule, lambda statement: next(outcomes), lambda loop: next(lengths))
    counts = [stepper.counts[place] for places in bench.program.counts.values() for place in places]
    memory = [operand for operand in bench.program.operands if operand.in_memory]
    region = 2**30
    layout = {o.name: range(n % 2 * region, n % 2 * region + o.padded_bytes) for n, o in enumerate(memory)}
    assert schedule.cost(layout, region, counts or None).busy == stepper.now
    if not any(isinstance(statement, Loop) for statement in bench.program.counts):
        assert schedule.cost(layout, region, counts or None).memory == stepper.stalls(layout, region)
    if schedule.timeline or stepper.moves:
        cheapest = Stepper(schedule, lambda statement: False) if counts else stepper
        assert sorted(moves(schedule.timeline)) == sorted(cheapest.moves)
    return stepper
