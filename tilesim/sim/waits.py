"""These functions find who is waiting for whom."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from tilesim.sim.actor import BLOCKED, FINISHED, Actor, Event
from tilesim.sim.run import Blocked, Need


def blocked(actors: Iterable[Actor]) -> dict[str, Blocked]:
    able: dict[Event, dict[str, None]] = defaultdict(dict)
    ever: dict[Event, dict[str, None]] = defaultdict(dict)
    stuck = []
    for actor in actors:
        remaining = _remaining(actor)
        for place, instruction in enumerate(actor.code):
            for event in instruction.provides():
                ever[event][actor.name] = None
                if place in remaining:
                    able[event][actor.name] = None
        stuck += [actor] if actor.due == BLOCKED else []
    found = {}
    for actor in stuck:
        instruction = actor.code[actor.place()]
        needs = tuple(
            Need(tuple(able[event]), tuple(ever[event]), event.end) for event in instruction.awaits()
        )
        found[actor.name] = Blocked(instruction.op, actor.now, instruction.moved(actor), needs)
    return found


def alive(actors: Iterable[Actor], waits: Mapping[str, Blocked]) -> set[str]:
    """Returns the actors that are running, and those that the running ones might yet wake."""
    living = {actor.name for actor in actors if actor.due >= 0}
    while woken := {
        name
        for name, wait in waits.items()
        if name not in living and all(living.intersection(need.able) for need in wait.needs)
    }:
        living |= woken
    return living


def _remaining(actor: Actor) -> set[int]:
    """Returns the places of the instructions that an actor may still run."""
    reached: set[int] = set()
    waiting = [] if actor.due == FINISHED else [actor.pc]
    while waiting:
        if (place := waiting.pop()) not in reached:
            reached.add(place)
            waiting += actor.code[place].successors(place + 1)
    return reached
