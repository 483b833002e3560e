"""Puts into words what went wrong while a design ran: data hazards, lost tasks, overflows and overruns."""

from collections.abc import Iterator

from tilesim.sim.run import Hazard, Run
from tilesim.spec.diagnostics import Diagnostic, listing


def faults_of(run: Run) -> Iterator[Diagnostic]:
    design = run.design
    for channel in dict.fromkeys(drop.push.channel for drop in run.drops):
        first, *more = (drop for drop in run.drops if drop.push.channel == channel)
        message = (
            f"push {first.number:,} to `{channel}` was lost in cycle {first.cycle:,}, as its queue already held "
            f"{design.task_queue} tasks{f'; so were {len(more):,} more' if more else ''}. "
            f"Wait for task n - {design.task_queue} before pushing task n"
        )
        yield Diagnostic(
            "dropped", message, first.push.location, design.task_queue + 1, design.task_queue, "tasks"
        )
    for lock, actor, cycle, value in run.overflows:
        message = (
            f"`{actor}` raised the lock `{lock}` to {value} in cycle {cycle:,}, past its {design.lock_limit}"
        )
        yield Diagnostic(
            "lock-value", message, design.locks[lock].location, value, design.lock_limit, "credits"
        )
    for hazard in sorted(run.hazards, key=lambda hazard: hazard.cycle):
        yield _described(hazard, run)
    if design.watchdog and (seconds := run.longest_iteration / design.clock) > design.watchdog.seconds:
        taken, most = float(seconds), float(design.watchdog.seconds)
        message = (
            f"a launch takes {taken:.3g} s, past the watchdog's {most:.3g} s; "
            "it is slow, not stuck, but the driver would kill it"
        )
        yield Diagnostic("watchdog", message, design.watchdog.location, taken, most, "seconds", "warning")


def _described(hazard: Hazard, run: Run) -> Diagnostic:
    memory, actor = run.design.memories[hazard.memory], run.design.actors[hazard.actor]
    size = memory.dtype.bytes
    place = (
        f"bytes {hazard.start:,} to {hazard.stop - 1:,} of `{memory.name}` "
        f"(elements {hazard.start // size:,} to {(hazard.stop - 1) // size:,})"
    )
    others = listing(hazard.others)
    what = {
        "unwritten": f"read {place} before "
        + (f"{others} had written them" if others else "anything had written them"),
        "overwritten": f"overwrote {place}, which {others} had written and nothing had read",
        "race": f"used {place} while {others} did, with no lock between them",
    }[hazard.kind]
    noun = ("call" if actor.kind == "core" else "transfer") + "s" * (len(hazard.turns) > 1)
    message = (
        f"in cycle {hazard.cycle:,}, `{actor.name}` {what} (its {noun} {', '.join(map(str, hazard.turns))})"
    )
    return Diagnostic(hazard.kind, message, memory.location)
