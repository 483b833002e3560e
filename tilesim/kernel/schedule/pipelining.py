"""Each choice of `core.scheduling` finds a hardware loop's interval in its own way."""

from collections.abc import Callable
from functools import cache, partial

from tilesim.kernel.ir import Loop
from tilesim.kernel.schedule import peano
from tilesim.kernel.schedule.dependences import HORIZON
from tilesim.kernel.schedule.modulo import Placement, attempts, one_pass_at_a_time, shortest
from tilesim.kernel.schedule.problem import Bound, Problem

Serial = Callable[[], Placement]


def place_loop(problem: Problem) -> Placement:
    serial, core = cache(partial(one_pass_at_a_time, problem)), problem.core
    placement, reason = _place(problem, serial)
    if key := core.interval_key(problem.block.location):
        placement, reason = _at_interval(problem, core.intervals[key], placement), Bound("given", key, 0)
    reasons = [reason._replace(cycles=placement.interval)] if reason else []
    return placement._replace(bounds=(*reasons, *problem.bounds))


def _place(problem: Problem, serial: Serial) -> tuple[Placement, Bound | None]:
    """Returns the schedule, and what kept its interval above the problem's own bounds."""
    block, scheduling = problem.block, problem.core.scheduling
    is_off = scheduling == "unpipelined" or not (block.pipeline or block.compiled)
    if is_off or not problem.bounds:
        return serial(), Bound("unpipelined", "", 0)
    if problem.core.has_vendor_compiler and block.known_passes < 2:
        is_guarded = scheduling == "peano" and isinstance(block.source, Loop) and block.source.hint.stated
        return peano.guarded(problem, serial) if is_guarded else serial(), Bound("count", "", 0)
    if scheduling == "peano":
        placement = peano.pipelined(problem, serial) or serial()
        return placement, Bound("compiler", "Peano", 0) if placement.interval > problem.bounds[
            0
        ].cycles else None
    return _lowest_interval(problem, serial, block.known_passes if scheduling == "chess" else HORIZON)


def _lowest_interval(problem: Problem, serial: Serial, stages: int) -> tuple[Placement, Bound | None]:
    interval = least = problem.bounds[0].cycles
    obstacle = None
    while not isinstance(best := _fitting(problem, interval, serial, stages), Placement):
        obstacle = best
        interval += max(1, interval // 32, (interval - least) // 4)
        if interval >= serial().interval:
            best = serial()
            break
    return best, obstacle if best.interval > least else None


def _fitting(problem: Problem, interval: int, serial: Serial, stages: int) -> Placement | Bound:
    """Returns a schedule at this interval, or what stood in the way of one."""
    obstacle = Bound("packing", "", interval)
    if problem.core.scheduling == "hand":
        return shortest(problem, interval) or obstacle
    for placement in attempts(problem, interval, serial):
        if placement.stages > stages:
            obstacle = Bound("count", "", interval)
        elif file := problem.overfull_file(placement.times, interval):
            obstacle = Bound("registers", file, interval)
        else:
            return placement
    return obstacle


def _at_interval(problem: Problem, interval: int, own: Placement) -> Placement:
    """The user's compiler is believed, even where its instructions must differ from ours to be so fast."""
    is_possible = problem.bounds and interval >= problem.bounds[0].cycles
    return (is_possible and shortest(problem, interval)) or own._replace(interval=interval)
