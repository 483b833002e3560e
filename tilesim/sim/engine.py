"""This module runs a Design, on either engine, and records what happened."""

from collections.abc import Callable, Collection
from dataclasses import replace
from math import lcm
from pathlib import Path
from typing import Protocol

from tilesim.design.ops import Call, While
from tilesim.design.tables import Design
from tilesim.sim import waits
from tilesim.sim.actor import CALLS, FINISHED, ROW, Actor
from tilesim.sim.assembler import Assembler
from tilesim.sim.callsite import Kernel
from tilesim.sim.estimate import estimate
from tilesim.sim.forward import FastForward
from tilesim.sim.instructions.control import EndlessLap, Halt
from tilesim.sim.instructions.tasks import TaskQueue, serve_pushed_tasks
from tilesim.sim.run import Blocked, KernelRecord, Run
from tilesim.sim.state import NEVER
from tilesim.sim.trace import Sink, Track
from tilesim.sim.world import World, steered_by_values
from tilesim.spec.diagnostics import Diagnostic, invalid, suggest

Progress = Callable[[float], None]

ENGINES = ("simpy", "compiled")
AUTO = "auto"

_FIRST_CHECK = 4096  # the cycle in which endless loops are first looked at; it doubles from there
_EVENTS_WORTH_COMPILING = 400_000  # SimPy takes as long for these as the compiled engine for its first start.
_TRACED_EVENT = 2  # An event that is traced takes SimPy as long as so many others.
_ACTORS_THAT_DOUBLE = 400  # the time of each event, as their state outgrows the host's caches


class Engine(Protocol):
    # These are in events, for each actor, lock and stream: to pause the run, and to take a snapshot as well.
    pause_cost: float
    snapshot_cost: float

    def advance(self) -> bool:
        """Runs whole cycles, up to the world's `until`. Returns True if it broke off sooner, after a stretch."""

    def due(self) -> int:
        """Returns the cycle of the next event, or NEVER."""

    def restart(self) -> None:
        """Takes up the run from a state that it didn't bring about itself."""


def simulate(
    design: Design,
    values: bool = True,
    progress: Progress | None = None,
    sink: Sink | None = None,
    engine: str = "simpy",
    fast_forward: bool = True,
    folder: Path | None = None,
) -> Run:
    """Runs until every output has arrived, or nothing that matters can move. Long outputs are kept in `folder`."""
    check_engine(engine)
    notes = []
    if not values and (memory := steered_by_values(design)):
        message = f"what the design does depends on the data in `{memory}`, so values were computed after all"
        notes.append(Diagnostic("engine", message, design.memories[memory].location, severity="note"))
    world = assemble(design, values or bool(notes), sink, folder)
    work = estimate(world)
    if engine == AUTO:
        weight = (_TRACED_EVENT if sink else 1) * (1 + len(world.actors) / _ACTORS_THAT_DOUBLE)
        chosen = "compiled" if work.events * weight > _EVENTS_WORTH_COMPILING else "simpy"
    else:
        chosen = engine
    forward = FastForward(world, work) if fast_forward and not (world.values or sink) else None
    try:
        run = _Driver(world, _engine(chosen, world), forward, progress).run()
    except OverflowError:
        if chosen == "simpy":
            raise
        run = simulate(design, values, progress, sink, "simpy", fast_forward, folder)
        message = "the compiled engine counts in 64 bits, which are too few here, so SimPy ran this"
        warnings = () if engine == AUTO else (Diagnostic("engine", message, severity="warning"),)
        return replace(run, notes=warnings + run.notes)
    if forward and forward.skipped:
        skipped = min(forward.skipped, run.cycles)
        message = f"the run repeats itself, so {skipped:,} of its {run.cycles:,} cycles were skipped"
        notes.append(Diagnostic("fast-forward", f"{message}; every figure is still exact", severity="note"))
    return replace(run, outputs=run.outputs if values else None, engine=chosen, notes=tuple(notes))


def check_engine(name: str) -> None:
    if name not in (AUTO, *ENGINES):
        raise invalid("option", f"there is no engine `{name}`{suggest(name, (AUTO, *ENGINES))}")


def _engine(name: str, world: World) -> Engine:
    """Each engine's library is slow to load, so only the chosen one is imported."""
    if name == "simpy":
        from tilesim.sim.reference import SimPyEngine

        return SimPyEngine(world)
    from tilesim.sim.compiled import CompiledEngine

    return CompiledEngine(world)


def assemble(design: Design, values: bool, sink: Sink | None, folder: Path | None = None) -> World:
    world = World(design, values, sink, folder)
    for actor in sorted(world.actors, key=lambda actor: not actor.row.program):
        code = Assembler(actor)
        if actor.row.kind == "dma" and not actor.row.program:
            serve_pushed_tasks(code)
        code.add(actor.row.program)
        code.emit(Halt())
        if sink:
            actor.track = Track(actor, sink)
            world.logs += actor.track.log, actor.track.calls
    kernels = world.every(Kernel)
    for kernel in kernels:
        kernel.actor.peak_scale = lcm(kernel.actor.peak_scale, kernel.peak_macs)
    for kernel in kernels:
        kernel.weight = kernel.actor.peak_scale // kernel.peak_macs
    for stream in world.streams.values() if values else ():
        stream.allocate()
    return world


class _Driver:
    def __init__(
        self, world: World, engine: Engine, forward: FastForward | None, progress: Progress | None
    ) -> None:
        self._world, self._engine, self._forward, self._progress = world, engine, forward, progress
        self._laps = {
            actor.name: laps
            for actor in world.actors
            if (laps := [each for each in actor.code if isinstance(each, EndlessLap)])
        }
        self._last_seen: object = None
        self._polling: dict[str, Blocked] = {}

    def run(self) -> Run:
        world = self._world
        if self._forward:
            self._forward.plan(self._engine.pause_cost, self._engine.snapshot_cost)
        self._drive(lambda: [name for (_, name), writer in world.outputs.writers.items() if writer.owed])
        run = _record(world, self._blocked() if world.outputs.owed else {})
        if run.finished and not run.overflows and not all(map(self._ends, world.actors)):
            return replace(run, finished=False, blocked=self._blocked())
        return run

    def _ends(self, host: Actor) -> bool:
        """The figures end with the outputs, but the host must still get through its last launch."""
        endless = any(not isinstance(lap.op, While) for lap in self._laps.get(host.name, ()))
        if host.row.kind != "host" or host.due == FINISHED or endless:
            return True
        world, halt = self._world, host.code[-1]
        assert isinstance(halt, Halt)
        for actor in world.actors:
            actor.track = None
        world.ended, halt.ends_run, self._progress = 0, 1, None
        self._engine.restart()
        self._drive(lambda: [host.name])
        return host.due == FINISHED or bool(world.notices.overflows)

    def _drive(self, awaited: Callable[[], Collection[str]]) -> None:
        world, engine, forward = self._world, self._engine, self._forward
        done = _gauge(world) if self._progress else None
        while (due := engine.due()) != NEVER and not (world.ended and due > world.end):
            # Checking at set cycles, and not after so many events, makes the end the same however it was reached.
            check = max(_FIRST_CHECK, 1 << (due - 1).bit_length()) if self._laps else NEVER
            world.until = min(world.end, check) if world.ended else check
            stretched = engine.advance()
            if self._laps and engine.due() > check and not world.ended and self._only_spinning(awaited()):
                return
            if forward and forward.skip(stretched, check):
                engine.restart()
            if stretched and self._progress and done:
                self._progress(done())

    def _only_spinning(self, awaited: Collection[str]) -> bool:
        """Returns whether all that still moves is loops with no count, and an awaited actor is beyond their help."""
        actors = self._world.actors
        living = waits.alive(actors, waits.blocked(actors))
        if living <= self._laps.keys() and any(name not in living for name in awaited):
            return True
        return self._only_polling()

    def _only_polling(self) -> bool:
        """Returns whether, since the last check, actors have only gone round loops that changed nothing."""
        world, polling = self._world, {}
        for actor in (actor for actor in world.actors if actor.due >= 0):
            loops = (lap.op for lap in self._laps.get(actor.name, ()) if lap.encloses(actor.place()))
            if not isinstance(loop := next(loops, None), While):
                self._last_seen = None
                return False
            polling[actor.name] = Blocked(loop, actor.now, 0, ())
        state = (
            [(actor.turns, actor.registers[:], actor.name in polling or actor.now) for actor in world.actors],
            [(lock.acquires, len(lock.credits)) for lock in world.locks.values()],
            [stream.flow.posted[:] for stream in world.streams.values()],
            world.fingerprint(world.now),
        )
        laps = {name: world.actors[world.ranks[name]].last_lap for name in polling}
        seen, self._last_seen = self._last_seen, (state, world.now)
        if isinstance(seen, tuple) and seen[0] == state and all(lap > seen[1] for lap in laps.values()):
            self._polling = polling
        return bool(self._polling)

    def _blocked(self) -> dict[str, Blocked]:
        return waits.blocked(self._world.actors) | self._polling


def _gauge(world: World) -> Callable[[], float]:
    """Returns a function that tells the share of the run that is done."""
    design, writers = world.design, world.outputs.writers.values()
    counts = [times for _, op, times in design.operations() if isinstance(op, Call)]
    if None not in counts and (calls := sum(filter(None, counts))):
        return lambda: sum(sum(actor.totals[CALLS::ROW]) for actor in world.actors) / calls
    return lambda: min(writer.moved / writer.share for writer in writers) / design.iterations


def _record(world: World, blocked: dict[str, Blocked]) -> Run:
    design, outputs, actors, notices = world.design, world.outputs, world.actors, world.notices
    cycles = world.end if world.ended else world.now
    locks = {name: lock.record(cycles, actors) for name, lock in world.locks.items()}
    for actor in actors:
        actor.stop(cycles)
    for log in world.logs:
        log.close()
    delivered = dict.fromkeys((array.name for array in design.outputs), 0)
    for (array, name), writer in outputs.writers.items():
        delivered[array] += (writer.moved + (blocked[name].moved if name in blocked else 0)) * design.word
    return Run(
        design=design,
        cycles=cycles,
        finished=not outputs.owed,
        first_input=max(0, world.inputs.first),
        first_words={
            (name, end): cycle
            for name, stream in world.streams.items()
            for end, cycle in enumerate(stream.first_words)
            if cycle
        },
        ends=outputs.ends,
        longest_iteration=outputs.longest,
        delivered=delivered,
        outputs=outputs.data,
        stamps=world.stamps,
        accounts={actor.name: actor.accounts() for actor in actors},
        locks=locks,
        blocked=blocked,
        hazards=tuple(world.hazards.found.values()) if world.hazards else (),
        overflows=tuple(notices.overflows),
        drops=tuple(notices.drops),
        polls=tuple(notices.polls.values()),
        rewrites=tuple(notices.rewrites.values()),
        pending={queue.channel.name: len(queue.queued) for queue in world.every(TaskQueue) if queue.queued},
        kernels={
            each.row.name: KernelRecord(each.calls, tuple(each.counts) or None, each.spent, each.longest)
            for each in world.every(Kernel)
        },
    )
