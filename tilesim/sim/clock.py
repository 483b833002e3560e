"""How actors wait in SimPy."""

from simpy import Environment, Event

# An actor is due in a cycle, or else it is one of these.
BLOCKED = -1  # only another actor can say when it wakes
FINISHED = -2

NEVER = 2**200  # a cycle that no run reaches


class Alarm(Event):
    """An event that an actor waits on again and again, which is much faster than a new one for each sleep."""

    def __init__(self, env: Environment) -> None:
        super().__init__(env)
        self._ok, self._value = True, None
