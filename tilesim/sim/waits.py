"""Who is waiting for whom."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from tilesim.design.ops import Acquire, Move, Push, Release, Transfer, Wait
from tilesim.sim.actor import Actor
from tilesim.sim.channel import Channel
from tilesim.sim.clock import BLOCKED, FINISHED
from tilesim.sim.code import Again, Done, Line, Serve
from tilesim.sim.run import Blocked, Need

Deed = tuple[str, str, int | None]  # what is done, to which lock, stream or channel, and at which end


def blocked(actors: Iterable[Actor]) -> dict[str, Blocked]:
    able: dict[Deed | None, dict[str, None]] = defaultdict(dict)
    ever: dict[Deed | None, dict[str, None]] = defaultdict(dict)
    stuck = []
    for actor in actors:
        remaining = _remaining(actor)
        for index, line in enumerate(actor.code):
            ever[_provides(line, actor)][actor.name] = None
            if index in remaining:
                able[_provides(line, actor)][actor.name] = None
        stuck += [actor] if actor.due == BLOCKED else []
    found = {}
    for actor in stuck:
        op, moved, wanted = _waiting(actor)
        needs = tuple(Need(tuple(able[key]), tuple(ever[key]), key[2]) for key in wanted)
        found[actor.name] = Blocked(op, actor.now, moved, needs)
    return found


def alive(actors: Iterable[Actor], waits: Mapping[str, Blocked]) -> set[str]:
    """The actors that are running, and those that the running ones might yet wake."""
    living = {actor.name for actor in actors if actor.due >= 0}
    while woken := {
        name
        for name, wait in waits.items()
        if name not in living and all(living.intersection(need.able) for need in wait.needs)
    }:
        living |= woken
    return living


def _remaining(actor: Actor) -> range:
    """The lines that an actor may still run: those ahead, and the loops that have laps to go."""
    if actor.due == FINISHED:
        return range(0)
    start, code = actor.pc, actor.code
    for index in range(actor.pc, len(code)):
        line = code[index]
        if isinstance(line, Done):
            return range(len(code))
        if isinstance(line, Again) and (line.count is None or (actor.counters[index].total + 1) % line.count):
            start = min(start, line.start)
            if line.count is None:
                return range(start, index)
    return range(start, len(code))


def _provides(line: Line, actor: Actor) -> Deed | None:
    if isinstance(line, Release):
        return "credit", line.lock, None
    if isinstance(line, Transfer | Move):
        return "words", line.stream, line.end
    if isinstance(line, Push):
        return "task", line.channel, None
    return ("done", actor.name, None) if isinstance(line, Done) else None


def _waiting(actor: Actor) -> tuple[Acquire | Transfer | Move | Wait | Serve, int, list[Deed]]:
    line = actor.line
    if isinstance(line, Serve):
        return line, 0, [("task", actor.name, None)]
    if isinstance(line, Wait):
        return line, 0, [("done", line.channel, None)]
    if isinstance(line, Acquire):
        return line, 0, [("credit", line.lock, None)]
    assert isinstance(line, Transfer | Move)
    flow = actor.world.pipes[line.stream].flow
    # Only the end that is furthest behind holds the stream up; the others may be waiting for it too.
    holding = [end for end, words in enumerate(flow.reach) if words == min(flow.reach)]
    moved = flow.certain(line.end) - actor.first(actor.job) if isinstance(actor, Channel) and actor.job else 0
    return line, moved, [("words", line.stream, end) for end in holding]
