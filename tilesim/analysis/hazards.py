"""Puts into words what went wrong while a design ran: data hazards, lost tasks, overflows and overruns."""

from collections.abc import Iterator

from tilesim.design.ops import Copy, Push, Transfer, walk
from tilesim.design.tables import Design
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
    yield from _queue_warnings(run)
    yield from _unfinished(run) if run.finished else ()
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


def _queue_warnings(run: Run) -> Iterator[Diagnostic]:
    """Both depend on how fast the host is, which varies on the chip, so they only warn."""
    for push, cycle in run.polls:
        message = (
            f"in cycle {cycle:,} the host waited for room in the queue of `{push.channel}`, which holds "
            f"{run.design.task_queue} tasks; a host that doesn't poll would lose the task"
        )
        yield Diagnostic("queue", message, push.location, severity="warning")
    for push, number, cycle in {each.push.channel: each for each in reversed(run.rewrites)}.values():
        message = (
            f"in cycle {cycle:,} the host rewrote descriptor {number} for `{push.channel}`, while a task that uses "
            "it was still queued; on the chip that task would run the new one. Await it first"
        )
        yield Diagnostic("queue", message, push.location, severity="warning")


def copies_out(design: Design) -> set[str]:
    """Returns the memories that the host copies outputs from."""
    ops = (op for host in design.actors_of("host") for op, _ in walk(host.program))
    return {op.memory for op in ops if isinstance(op, Copy) and not design.arrays[op.array].feed}


def _unfinished(run: Run) -> Iterator[Diagnostic]:
    """Where the host copies the outputs, the run ends with it, whatever the channels still have to do."""
    design, outputs = run.design, copies_out(run.design)
    pushes = [op for host in design.actors_of("host") for op, _ in walk(host.program) if isinstance(op, Push)]
    for channel, count in run.pending.items() if outputs else ():
        own = [push for push in pushes if push.channel == channel]
        left = [own[-n % len(own)] for n in range(count, 0, -1)]
        ops = (op for push in left for op, _ in walk((push.task,)))
        cut = [
            design.memories[op.memory].owner
            for op in ops
            if isinstance(op, Transfer) and op.end and op.memory in outputs
        ]
        message = f"the host ended with {count} task{'s' * (count > 1)} of `{channel}` unfinished"
        if cut:
            yield Diagnostic(
                "unfinished", f"{message}, so {listing(cut)} is incomplete; await it", left[0].location
            )
        elif left[0].task.runs is not None:
            yield Diagnostic(
                "unfinished",
                f"{message}, which the next launch would meet",
                left[0].location,
                severity="warning",
            )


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
