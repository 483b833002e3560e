"""The estimate says, before a run, about how many events it has and how often each loop comes round."""

from collections import defaultdict
from typing import NamedTuple

from tilesim.sim.actor import Actor
from tilesim.sim.instructions.control import Counter, EndlessLap, LoopEnd
from tilesim.sim.instructions.locks import Acquire, Release
from tilesim.sim.instructions.tasks import Push, QueuedTask, TaskEnd
from tilesim.sim.instructions.transfers import Transfer
from tilesim.sim.world import World


class CountedLoop(NamedTuple):
    laps: int
    actor: Actor
    counter: Counter
    unit: int  # the counter's steps in a lap


class Estimate(NamedTuple):
    events: int
    loops: list[CountedLoop]


def estimate(world: World) -> Estimate:
    events, loops = 1, []
    pushes: dict[QueuedTask, int] = defaultdict(int)  # of each task
    for actor in sorted(world.actors, key=lambda actor: actor.row.kind != "host"):
        turns: dict[Counter, int] = defaultdict(int)
        for instruction, runs in zip(actor.code, _runs(actor, pushes), strict=True):
            events += runs * 2 // 3
            if isinstance(instruction, Transfer) and instruction.burst:
                events += runs * (instruction.words // instruction.burst)
            elif isinstance(instruction, LoopEnd):
                loops.append(CountedLoop(runs, actor, instruction.counter, 1))
            elif isinstance(instruction, Acquire | Release) and instruction.counter:
                turns[instruction.counter] += runs
            elif isinstance(instruction, Push):
                pushes[instruction.task] += runs
        loops += (CountedLoop(count // each.limit, actor, each, each.limit) for each, count in turns.items())
    return Estimate(events, loops)


def _runs(actor: Actor, pushes: dict[QueuedTask, int]) -> list[int]:
    """Returns how often each instruction runs. A loop with no count is taken to run once an iteration."""
    runs = [1] * len(actor.code)
    for place, instruction in enumerate(actor.code):
        if isinstance(instruction, LoopEnd):
            start, count = instruction.target, instruction.counter.limit
        elif isinstance(instruction, EndlessLap):
            start, count = instruction.start, actor.world.design.iterations
        elif isinstance(instruction, TaskEnd):
            start, count = instruction.task.start, pushes[instruction.task]
        else:
            continue
        runs[start : place + 1] = (each * count for each in runs[start : place + 1])
    return runs
