"""In the reference engine, each actor is a SimPy process."""

from collections.abc import Generator

from simpy import Environment, Event
from simpy.events import NORMAL, EventPriority

from tilesim.sim.actor import Actor
from tilesim.sim.state import NEVER
from tilesim.sim.world import Agenda, World

_EVENTS_IN_A_STRETCH = 20_000


class SimPyEngine(Agenda):
    compiled = False
    pause_cost, snapshot_cost = 0.0, 3.0

    def __init__(self, world: World) -> None:
        self._world = world
        self._events = _EVENTS_IN_A_STRETCH  # that are left of this one
        self._priorities = [EventPriority(NORMAL + 1 + actor.rank) for actor in world.actors]
        self._failure: Exception | None = None
        self.restart()

    def restart(self) -> None:
        self._world.agenda = self
        self._env = env = Environment(self._world.now)
        # Each actor has one event, which is scheduled again for each sleep. A timeout can't be given a
        # priority, and a new event each time would make a run half as slow again.
        self._alarms = [env.event().succeed() for _ in self._world.actors]
        env.run()
        for actor, alarm in zip(self._world.actors, self._alarms, strict=True):
            env.process(self._process(actor, alarm))
        env.run()
        for actor in self._world.actors:
            if actor.due >= 0:
                self.add(actor, actor.due)

    def add(self, actor: Actor, cycle: int) -> None:
        self._env.schedule(self._alarms[actor.rank], self._priorities[actor.rank], cycle - self._world.now)

    def _process(self, actor: Actor, alarm: Event) -> Generator[Event, None, None]:
        try:
            while True:
                alarm.callbacks = []
                yield alarm
                actor.resume()
        except Exception as failure:  # SimPy would raise a copy, made from the exception's `args` alone.
            self._failure, self._world.until = failure, -1

    def due(self) -> int:
        return int(min(self._env.peek(), NEVER))

    def advance(self) -> bool:
        world, step, peek = self._world, self._env.step, self._env.peek
        events = self._events
        while peek() <= world.until and (events > 0 or peek() == world.now):
            step()
            events -= 1
        if self._failure:
            raise self._failure
        self._events = events if events > 0 else _EVENTS_IN_A_STRETCH
        return events <= 0
