"""Runs a Design in SimPy."""

from collections.abc import Callable

from simpy.core import EmptySchedule, StopSimulation

from tilesim.design.ops import Call
from tilesim.design.tables import Design
from tilesim.sim import waits
from tilesim.sim.actor import Actor
from tilesim.sim.channel import Channel
from tilesim.sim.code import Again
from tilesim.sim.core import Core
from tilesim.sim.host import Host
from tilesim.sim.observe import Sink
from tilesim.sim.run import Run
from tilesim.sim.world import World
from tilesim.spec.diagnostics import invalid, suggest

Progress = Callable[[float], None]

ENGINES = ("simpy",)

_EVENTS_BETWEEN_LOOKS = 20_000
_KINDS: dict[str, type[Actor]] = {"core": Core, "dma": Channel, "port": Channel, "host": Host}


def simulate(
    design: Design,
    values: bool = True,
    progress: Progress | None = None,
    sink: Sink | None = None,
    engine: str = "simpy",
) -> Run:
    """Runs until every output has arrived, or nothing that matters can move."""
    if engine not in ENGINES:
        raise invalid("option", f"there is no engine `{engine}`{suggest(engine, ENGINES)}")
    world = World(design, values, sink)
    # Ranks 0 and 1 are SimPy's own.
    actors = [_KINDS[row.kind](row, rank, world) for rank, row in enumerate(design.actors.values(), 2)]
    for actor in actors:
        world.env.process(actor.process())
    endless = {
        a.name for a in actors if any(isinstance(line, Again) and line.count is None for line in a.code)
    }
    calls = sum(times or 0 for _, op, times in design.operations() if isinstance(op, Call))
    step = world.env.step
    try:
        while not (endless and _only_spinning(actors, endless, world)):
            for _ in range(_EVENTS_BETWEEN_LOOKS):
                step()
            if progress:
                progress(_done(actors, calls, world))
    except (EmptySchedule, StopSimulation):
        pass
    return _record(actors, world)


def _only_spinning(actors: list[Actor], endless: set[str], world: World) -> bool:
    """Whether all that still moves is endless loops, and an output is beyond their help."""
    if not world.env.now:
        return False
    living = waits.alive(actors, waits.blocked(actors))
    return living <= endless and any(writer not in living for _, writer in world.drains.owed)


def _done(actors: list[Actor], calls: int, world: World) -> float:
    design, moved = world.design, world.drains.moved
    if calls:
        return sum(account.calls for actor in actors for account in actor.accounts.values()) / calls
    return (
        min(words / design.arrays[array].shares[actor] for (array, actor), words in moved.items())
        / design.iterations
    )


def _record(actors: list[Actor], world: World) -> Run:
    design, drains, cycles = world.design, world.drains, int(world.env.now)
    blocked = waits.blocked(actors) if drains.owed else {}
    for actor in actors:
        actor.stop(cycles)
    delivered = dict.fromkeys((array.name for array in design.outputs), 0)
    for (array, writer), words in drains.moved.items():
        delivered[array] += (words + (blocked[writer].moved if writer in blocked else 0)) * design.word
    return Run(
        design=design,
        cycles=cycles,
        finished=not drains.owed,
        first_input=world.feeds.first or 0,
        ends=drains.ends,
        longest_iteration=drains.longest,
        delivered=delivered,
        outputs=drains.data if world.values else None,
        stamps=drains.stamps,
        accounts={actor.name: actor.accounts for actor in actors},
        locks={name: lock.record(cycles) for name, lock in world.locks.items()},
        blocked=blocked,
        hazards=tuple(world.watch.hazards.values()) if world.watch else (),
        overflows=tuple(world.overflows),
        drops=tuple(world.drops),
    )
