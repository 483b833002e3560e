"""How actors wait in SimPy."""

from simpy import Environment, Event
from simpy.events import EventPriority


class Alarm(Event):
    """Wakes an actor at a cycle that may be decided later, by someone else.

    Within a cycle, actors wake in the order of their `rank`: their order in the Design.
    """

    def __init__(self, env: Environment, rank: int) -> None:
        self.env = env
        self.callbacks = []
        self._rank = EventPriority(rank)
        self._ok, self._value = True, None
        self.set = False
        self.cycle = 0

    def ring(self, cycle: int) -> "Alarm":
        self.set, self.cycle = True, cycle
        self.env.schedule(self, self._rank, cycle - self.env.now)
        return self
