"""Peano, AMD's LLVM compiler (Xilinx/llvm-aie), has two pipeliners, and each gives up on many loops.

The first runs before registers are assigned, and takes only shallow pipelines. The second takes the registers
that one pass at a time was given, so a pass cannot write one until the pass before has read it.
The limits below are the defaults of the options that they name.
"""

from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Callable, Container, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations, pairwise, product
from operator import attrgetter

from tilesim.kernel.ir import File, Loop
from tilesim.kernel.schedule.code import Block, Part
from tilesim.kernel.schedule.dependences import Edge, access_runs, in_order, origins
from tilesim.kernel.schedule.modulo import Placement, attempts, one_pass_at_a_time
from tilesim.kernel.schedule.problem import Problem
from tilesim.kernel.schedule.registers import limits, pressures

_FIRST_LONGEST = 27  # pipeliner-max-mii
_FIRST_TRIES = 10  # pipeliner-ii-search-range
_FIRST_STAGES = 3  # aie-pipeliner-max-stagecount
_GUARDED_STAGES = 2  # from aie-pipeliner-max-guards
_LEFT_IF_DEEP = 11  # aie-postpipeliner-cutoff: a shorter interval with more stages is left to the second
_LEFT_ALWAYS = 4  # aie-postpipeliner-limit
_SECOND_LONGEST = 60  # aie-postpipeliner-maxii
_SECOND_TRIES = 20  # aie-postpipeliner-maxtry-ii
_SLOW_RESULT = 3  # aie-waw-reg-rewrite-min-lat


def pipelined(problem: Problem, serial: Callable[[], Placement]) -> Placement | None:
    """Returns Peano's schedule, if it finds one. `pipeline(disable)` turns off only the first pipeliner."""
    source = problem.block.source
    if isinstance(source, Loop) and source.interval:
        return _as_asked(problem, source.interval, serial) or _after_allocation(problem, serial)
    first = _before_allocation(problem, serial) if problem.block.pipeline else None
    if first and not _has_room_for_two_passes(problem):
        loads = [index for index, each in enumerate(problem.code) if each.kind == "load"]
        return one_pass_at_a_time(problem.with_edges(Edge(*pair, 0) for pair in pairwise(loads)))
    return first or _after_allocation(problem, serial)


def guarded(problem: Problem, serial: Callable[[], Placement]) -> Placement:
    """A loop that promises only one pass closes with a jump. A guard then lets two passes overlap."""
    held = _as_first_sees(problem)
    closing = 2 + problem.core.control.delay_slots  # a count, and a jump
    for interval in range(max(closing, held.bounds[0].cycles), serial().interval):
        for each in attempts(held, interval, serial):
            if each.stages <= _GUARDED_STAGES and _can_allocate(problem, each):
                return each
    return serial()._replace(interval=max(closing, serial().interval))


def _before_allocation(problem: Problem, serial: Callable[[], Placement]) -> Placement | None:
    least = problem.bounds[0].cycles
    if not _LEFT_ALWAYS <= least <= _FIRST_LONGEST:
        return None
    held = _as_first_sees(problem)
    for interval in range(held.bounds[0].cycles, min(least + _FIRST_TRIES + 1, serial().interval)):
        found = sorted(attempts(held, interval, serial), key=lambda each: each.stages)
        if (
            found
            and _FIRST_STAGES < found[0].stages <= problem.block.known_passes
            and interval < _LEFT_IF_DEEP
        ):
            return None
        for each in found:
            if each.stages <= min(_FIRST_STAGES, problem.block.known_passes) and _can_allocate(problem, each):
                return each if each.stages > 1 else None
    return None


def _as_asked(problem: Problem, interval: int, serial: Callable[[], Placement]) -> Placement | None:
    """Given an interval, the first pipeliner tries only that one, with no limit on its stages."""
    held = _as_first_sees(problem)
    found = attempts(held, interval, serial) if held.bounds[0].cycles <= interval < serial().interval else ()
    fitting = (
        each for each in found if each.stages <= problem.block.known_passes and _can_allocate(problem, each)
    )
    return next(fitting, None)


def _has_room_for_two_passes(problem: Problem) -> bool:
    """Without it, the next pass must take this one's registers in order, and the overlap is lost.

    Half of the file is a limit that we fitted to the listings of MLIR-AIE's matrix kernels.
    """
    own = {part for each in problem.code for part in each.writes if part.file == "vector"}
    most = max(len(own & live) for _, live, _ in pressures(problem.block))
    return 2 * most <= problem.core.registers.vector


def _as_first_sees(problem: Problem) -> Problem:
    """The first pipeliner cannot tell one pass's stores from the next one's lookups, or loads of the same memory."""
    block = problem.block
    touches = [(index, each.touch) for index, each in enumerate(problem.code) if each.touch]
    ordered = [
        in_order(block, store, load, 1)
        for (load, read), (store, written) in combinations(touches, 2)
        if written.writes
        and not read.writes
        and (read.memory == written.memory or problem.code[load].kind == "lookup")
    ]
    return problem.with_edges([*_own_registers(problem), *ordered])


def _across_lookups(block: Block) -> Iterator[Edge]:
    """For the second pipeliner, no access changes places with a lookup of another pass either."""
    runs = access_runs(block)
    if len(runs) > 1:
        ends = [(runs[-1], runs[0])] if len(runs) % 2 == 0 else [(runs[-2], runs[0]), (runs[-1], runs[1])]
        yield from (in_order(block, i, j, 1) for earlier, later in ends for i, j in product(earlier, later))


def _can_allocate(problem: Problem, placement: Placement) -> bool:
    """Peano counts registers as if the stages ran one after another, the last first."""
    count, apart = len(problem.code), max(each.timing.latency for each in problem.code) + 1
    stages = [divmod(time, placement.interval) for time in placement.times]
    order = sorted(range(count), key=lambda index: (-stages[index][0], stages[index][1], index))
    times = {index: (stages[index][0] * count + place) * apart for place, index in enumerate(order)}
    return not problem.overfull_file([times[index] for index in range(count)], count * apart)


def _after_allocation(problem: Problem, serial: Callable[[], Placement]) -> Placement | None:
    if problem.bounds[0].cycles > _SECOND_LONGEST:
        return None
    registers = [*_own_registers(problem), *_shared_registers(problem)]
    fixed = problem.with_edges([*registers, *_across_lookups(problem.block)])
    most = min(_SECOND_LONGEST, max(each.cycles for each in problem.resource_bounds) + _SECOND_TRIES - 1)
    for interval in range(fixed.bounds[0].cycles, min(most + 1, serial().interval)):
        for each in attempts(fixed, interval, serial):
            if each.stages <= problem.block.known_passes:
                return each
    return None


def _overwriting(problem: Problem, reader: int, writer: int, part: Part, distance: int) -> Edge:
    """A result must land after the register's old value has been read."""
    return Edge(reader, writer, 1 - problem.code[writer].latency_to(problem.code[reader], part), distance)


def _readers(problem: Problem) -> dict[Part, list[tuple[int, int]]]:
    """For each part that a pass writes, these are its readers, and how many passes later each reads it."""
    origin, readers = origins(problem.block), defaultdict(list)
    for index, instruction in enumerate(problem.code):
        for part, distance in (origin[read] for read in instruction.reads if read in origin):
            readers[part].append((index, distance))
    return readers


def _own_registers(problem: Problem) -> Iterator[Edge]:
    """No register rotates, so each value must be read before the next pass writes it again."""
    readers = _readers(problem)
    for writer, instruction in enumerate(problem.code):
        for part in instruction.writes:
            for reader, later in readers[part]:
                if later == 0 or (later == 1 and reader < writer):  # any other gets a copy
                    yield _overwriting(problem, reader, writer, part, 1 - later)


def _shared_registers(problem: Problem) -> Iterator[Edge]:
    """Values that take turns in a register keep their order, within a pass and into the next."""
    readers = _readers(problem)
    for tenants in _assignment(problem, readers):
        for place, ((last, old), (writer, _)) in enumerate(pairwise([*tenants, tenants[0]]), 1):
            for reader in [index for index, _ in readers[old]] or [last]:
                if reader != writer:
                    yield _overwriting(problem, reader, writer, old, place == len(tenants))


@dataclass(eq=False)
class _Range:
    """A value holds one register from the instruction of a pass that writes it to the last that reads it."""

    start: int
    end: int
    part: Part


def _assignment(problem: Problem, readers: dict[Part, list[tuple[int, int]]]) -> list[list[tuple[int, Part]]]:
    """Returns the values of each register in order, with their writers.

    The registers are handed out in rotation, first to the results that take long (AIEWawRegRewriter.cpp).
    """
    code, ranges = problem.code, _ranges(problem, readers)
    kept = Tally(part.file for part in problem.block.live_out)
    queues: dict[File, list[list[_Range]]] = {
        file: [[] for _ in range(limit - kept[file])] for file, limit in limits(problem.core).items()
    }
    slow = dict.fromkeys(each for each in ranges if code[each.start].timing.latency >= _SLOW_RESULT)
    for each in dict.fromkeys([*reversed(slow), *ranges]):
        queue = queues[each.part.file]
        free = [
            tenants for tenants in queue if all(t.end <= each.start or each.end <= t.start for t in tenants)
        ]
        if free:
            min(free, key=partial(_cost_of_sharing, each, slow)).append(each)
            queue.sort(key=lambda tenants: each in tenants)
    return [
        [(each.start, each.part) for each in sorted(tenants, key=attrgetter("start"))]
        for queue in queues.values()
        for tenants in queue
        if tenants
    ]


def _cost_of_sharing(value: _Range, slow: Container[_Range], tenants: list[_Range]) -> tuple[bool, ...]:
    """An unused register is best. Next comes one with no slow result, and then one that the value's source left."""
    return (
        bool(tenants),
        any(each in slow for each in tenants),
        all(each.end != value.start for each in tenants),
    )


def _ranges(problem: Problem, readers: dict[Part, list[tuple[int, int]]]) -> list[_Range]:
    """Leaves out the values that go from pass to pass, and the steps of their sums. Those keep their registers."""
    block, code = problem.block, problem.code
    ends = {part: max(index for index, _ in each) for part, each in readers.items() if each}
    sums = {phi.part for phi in block.phis if phi.part.file == "accumulator"}
    sums |= {
        part for each in code if each.timing.chained for part in each.writes if part.file == "accumulator"
    }
    ranges: dict[Part, _Range] = {}
    for now, instruction in enumerate(code):
        updated = [part for part in instruction.reads if part in sums and ends.get(part, now) == now]
        for part in instruction.writes:
            old = updated.pop(0) if updated and part.file == "accumulator" else None
            if part in block.live_out or (old and old not in ranges and old not in block.live_out):
                continue
            ranges[part] = _Range(now, ends.get(part, now), part)
    return list(ranges.values())
