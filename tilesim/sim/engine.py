"""Runs a Design, on either engine, and records what happened."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from tilesim.design.ops import Call
from tilesim.design.tables import Design
from tilesim.sim import waits
from tilesim.sim.actor import Actor
from tilesim.sim.channel import Channel
from tilesim.sim.clock import NEVER
from tilesim.sim.code import Again
from tilesim.sim.core import Core
from tilesim.sim.forward.search import Search
from tilesim.sim.host import Host
from tilesim.sim.observe import Sink
from tilesim.sim.reference import SimPyEngine
from tilesim.sim.run import Run, SimPyOnly
from tilesim.sim.tally import CALLS
from tilesim.sim.world import World
from tilesim.spec.diagnostics import Diagnostic, invalid, suggest

Progress = Callable[[float], None]

ENGINES = ("simpy", "compiled")

_FIRST_CHECK = 4096  # the cycle in which endless loops are first looked at; it doubles from there
_KINDS: dict[str, type[Actor]] = {"core": Core, "dma": Channel, "port": Channel, "host": Host}


class Engine(Protocol):
    # In events, for each actor, lock and stream: to pause the run, and to copy its state as well.
    pause_cost: float
    snapshot_cost: float

    def advance(self) -> bool:
        """Runs whole cycles, up to the world's `until`. True if it broke off sooner, after a stretch of events."""

    def due(self) -> int:
        """The cycle of the next event, or NEVER."""

    def restart(self) -> None:
        """Takes up the run from a state that it didn't bring about itself."""


def simulate(
    design: Design,
    values: bool = True,
    progress: Progress | None = None,
    sink: Sink | None = None,
    engine: str = "simpy",
    fast_forward: bool = True,
) -> Run:
    """Runs until every output has arrived, or nothing that matters can move."""
    check_engine(engine)
    notes = []
    if values and engine == "compiled":
        message = "the compiled engine computes no values, so this run is timing-only"
        values, notes = False, [Diagnostic("engine", message, severity="note")]
    world = World(design, values, sink)
    world.actors += [_KINDS[row.kind](row, rank, world) for rank, row in enumerate(design.actors.values())]
    search = Search(world) if fast_forward and not (values or sink) else None
    try:
        _drive(world, _engine(engine, world), search, progress)
    except SimPyOnly as reason:
        message = f"the compiled engine {reason}, so SimPy ran this"
        notes.append(Diagnostic("engine", message, severity="warning"))
        _drive(world, SimPyEngine(world), search, progress)
    run = _record(world)
    if search and search.skipped:
        message = f"the run repeats itself, so {search.skipped:,} of its {run.cycles:,} cycles were skipped"
        notes.append(Diagnostic("fast-forward", f"{message}; every figure is still exact", severity="note"))
    return replace(run, notes=tuple(notes))


def check_engine(name: str) -> None:
    if name not in ENGINES:
        raise invalid("option", f"there is no engine `{name}`{suggest(name, ENGINES)}")


def _engine(name: str, world: World) -> Engine:
    if name == "simpy":
        return SimPyEngine(world)
    from tilesim.sim.compiled.engine import CompiledEngine  # only this needs LLVM

    return CompiledEngine(world)


def _drive(world: World, engine: Engine, search: Search | None, progress: Progress | None) -> None:
    endless = {a.name for a in world.actors if any(isinstance(n, Again) and not n.count for n in a.code)}
    done = _gauge(world) if progress else None
    if search:
        search.plan(engine.pause_cost, engine.snapshot_cost)
    while (due := engine.due()) != NEVER and due <= world.end:
        # Checking at set cycles, and not after so many events, makes the end the same however it was reached.
        check = max(_FIRST_CHECK, 1 << (due - 1).bit_length()) if endless else NEVER
        world.until = min(world.end, check)
        stretched = engine.advance()
        if endless and engine.due() > check and _only_spinning(world, endless):
            return
        if search and search.skip(stretched, check):
            engine.restart()
        if stretched and progress and done:
            progress(done())


def _only_spinning(world: World, endless: set[str]) -> bool:
    """Whether all that still moves is endless loops, and an output is beyond their help."""
    living = waits.alive(world.actors, waits.blocked(world.actors))
    owing = (name for (_, name), writer in world.drains.writers.items() if writer.owed)
    return living <= endless and any(name not in living for name in owing)


def _gauge(world: World) -> Callable[[], float]:
    """Tells the share of the run that is done."""
    design, writers = world.design, world.drains.writers.values()
    if calls := sum(times or 0 for _, op, times in design.operations() if isinstance(op, Call)):
        return lambda: sum(tally[CALLS] for actor in world.actors for tally in actor.tallies.values()) / calls
    return lambda: min(writer.moved / writer.share for writer in writers) / design.iterations


def _record(world: World) -> Run:
    design, drains, actors = world.design, world.drains, world.actors
    cycles = world.now if world.end == NEVER else world.end
    blocked = waits.blocked(actors) if drains.owed else {}
    locks = {
        name: lock.record(cycles, [actors[rank].issued() for rank in lock.waiting])
        for name, lock in world.locks.items()
    }
    for actor in actors:
        actor.stop(cycles)
    delivered = dict.fromkeys((array.name for array in design.outputs), 0)
    for (array, name), writer in drains.writers.items():
        delivered[array] += (writer.moved + (blocked[name].moved if name in blocked else 0)) * design.word
    return Run(
        design=design,
        cycles=cycles,
        finished=not drains.owed,
        first_input=max(0, world.feeds.first),
        ends=drains.ends,
        longest_iteration=drains.longest,
        delivered=delivered,
        outputs=drains.data if world.values else None,
        stamps=drains.stamps,
        accounts={actor.name: actor.accounts() for actor in actors},
        locks=locks,
        blocked=blocked,
        hazards=tuple(world.watch.hazards.values()) if world.watch else (),
        overflows=tuple(world.overflows),
        drops=tuple(world.drops),
    )
