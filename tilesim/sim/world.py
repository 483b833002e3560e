"""All that actors share: time, locks, streams, memories, the DRAM port and the end of the run."""

from collections import deque
from dataclasses import dataclass, field
from math import ceil

import numpy as np
from simpy import Environment
from simpy.core import StopSimulation

from tilesim.design.ops import Task
from tilesim.design.tables import Design, Dram, Memory
from tilesim.sim.arrays import Drains, Feeds
from tilesim.sim.clock import Alarm
from tilesim.sim.lock import Semaphore
from tilesim.sim.observe import Observer, Sink
from tilesim.sim.run import Drop, Overflow
from tilesim.sim.stream import Bytes, Pipe
from tilesim.sim.watch import Watch

# A kernel may store a whole vector past the last element of a block.
_SLACK = 64


class DramPort:
    """Serves bursts one after another, in the order in which they are asked for."""

    def __init__(self, row: Dram) -> None:
        self.burst = row.burst
        self._ticks, self._byte = row.bytes_per_cycle.as_integer_ratio()  # ticks in a cycle, and for a byte
        self._free = 0

    def start(self, cycle: int, nbytes: int, streaming: int) -> int:
        """The cycle from which a burst can stream, for `streaming` cycles, without running ahead of DRAM."""
        granted = max(cycle * self._ticks, self._free)
        self._free = granted + nbytes * self._byte
        return max(-(granted // -self._ticks), -(self._free // -self._ticks) - streaming)


@dataclass
class TaskQueue:
    """Between the host and a channel. The running task is still in `tasks`."""

    tasks: deque[Task] = field(default_factory=deque)
    finished: deque[int] = field(default_factory=deque)  # cycles of those that the host hasn't waited for
    pushes: int = 0
    channel: Alarm | None = None  # of whichever waits for the other
    host: Alarm | None = None


class World:
    def __init__(self, design: Design, values: bool, sink: Sink | None) -> None:
        self.design, self.values = design, values
        self.env = Environment()
        self.locks = {name: Semaphore(row) for name, row in design.locks.items()}
        self.pipes = {name: Pipe(row) for name, row in design.streams.items()}
        self.memories = {name: _reset(row) for name, row in design.memories.items()} if values else {}
        self.feeds = Feeds(design)
        self.drains = Drains(design, values, self.stop)
        self.dram = design.dram and DramPort(design.dram)
        self.queues = {name: TaskQueue() for name, row in design.actors.items() if not row.program}
        self.watch = Watch(design) if any(memory.watched for memory in design.memories.values()) else None
        self.observer = Observer(sink, design, self.pipes) if sink else None
        self.overflows: list[Overflow] = []
        self.drops: list[Drop] = []

    def stop(self, cycle: int) -> None:
        """Ends the run once every actor has acted in that cycle."""
        alarm = Alarm(self.env, len(self.design.actors) + 2).ring(cycle)
        alarm.callbacks.append(StopSimulation.callback)

    def overflow(self, overflow: Overflow) -> None:
        """What a lock holds after it overflows is unknown, so the run can't go on."""
        self.overflows.append(overflow)
        self.stop(overflow.cycle)


def _reset(row: Memory) -> Bytes:
    memory = np.zeros(ceil(row.nbytes / _SLACK) * _SLACK, np.uint8)
    if row.initial:
        memory[: len(row.initial)] = np.frombuffer(row.initial, np.uint8)
    return memory
