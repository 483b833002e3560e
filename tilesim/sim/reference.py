"""The reference engine: each actor is a SimPy process."""

from simpy import Environment

from tilesim.sim.clock import NEVER
from tilesim.sim.world import World

_EVENTS_IN_A_STRETCH = 20_000


class SimPyEngine:
    pause_cost, snapshot_cost = 0.0, 2.0

    def __init__(self, world: World) -> None:
        self._world = world
        self._events = _EVENTS_IN_A_STRETCH  # that are left of this one
        self.restart()

    def restart(self) -> None:
        self._env = env = Environment(self._world.now)
        for actor in self._world.actors:
            actor.start(env)

    def due(self) -> int:
        return int(min(self._env.peek(), NEVER))

    def advance(self) -> bool:
        world, step, peek = self._world, self._env.step, self._env.peek
        for events in range(self._events, 0, -1):
            if peek() > world.until:
                self._events = events
                return False
            step()
        while peek() == world.now:
            step()
        self._events = _EVENTS_IN_A_STRETCH
        return True
