"""All that actors share: time, locks, streams, memories, the DRAM port and the end of the run."""

from collections import deque
from dataclasses import dataclass, field
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from tilesim.design.ops import Transfer, Wait
from tilesim.design.tables import Design, Dram, Memory
from tilesim.sim.arrays import Drains, Feeds
from tilesim.sim.clock import NEVER
from tilesim.sim.lock import Semaphore
from tilesim.sim.observe import Observer, Sink
from tilesim.sim.run import Drop, Overflow
from tilesim.sim.stream import NOBODY, Bytes, Pipe
from tilesim.sim.watch import Watch

if TYPE_CHECKING:
    from tilesim.sim.actor import Actor

# A kernel may store a whole vector past the last element of a block.
_SLACK = 64


class DramPort:
    """Serves bursts one after another, in the order in which they are asked for."""

    def __init__(self, row: Dram) -> None:
        self.ticks, self.byte = row.bytes_per_cycle.as_integer_ratio()  # ticks in a cycle, and for a byte
        self.free = 0  # tick

    def start(self, cycle: int, nbytes: int, streaming: int) -> int:
        """The cycle from which a burst can stream, for `streaming` cycles, without running ahead of DRAM."""
        granted = max(cycle * self.ticks, self.free)
        self.free = granted + nbytes * self.byte
        return max(-(granted // -self.ticks), -(self.free // -self.ticks) - streaming)


@dataclass(eq=False)
class TaskQueue:
    """Between the host and a channel."""

    channel: int  # its rank
    limit: int  # of tasks
    awaited: bool  # whether any host ever waits for it
    tasks: deque[int] = field(default_factory=deque)  # each one's first line; the running one is still here
    finished: deque[int] = field(default_factory=deque)  # cycles of those that the host hasn't waited for
    pushes: int = 0
    host: int = NOBODY  # the rank of the one that waits


class World:
    def __init__(self, design: Design, values: bool, sink: Sink | None) -> None:
        self.design, self.values = design, values
        self.addressed = values or sink is not None  # whether it matters where in a host array words lie
        self.actors: list[Actor] = []  # by rank
        self.now = 0
        self.end = NEVER  # the run's last cycle
        self.until = NEVER  # the engine pauses once every actor has acted in this cycle
        self.locks = {name: Semaphore(row, design.lock_limit) for name, row in design.locks.items()}
        recalled = design.streams if sink else _recalled(design, values)
        self.pipes = {name: Pipe(row, self.actors, name in recalled) for name, row in design.streams.items()}
        self.memories = {name: _reset(row) for name, row in design.memories.items()} if values else {}
        self.feeds = Feeds(design)
        self.drains = Drains(design, values)
        self.dram = design.dram and DramPort(design.dram)
        self.queues = _queues(design)
        self.watch = Watch(design) if any(memory.watched for memory in design.memories.values()) else None
        self.observer = Observer(sink, design, self.pipes) if sink else None
        self.overflows: list[Overflow] = []
        self.drops: list[Drop] = []

    def stop(self, cycle: int) -> None:
        """Ends the run once every actor has acted in that cycle."""
        self.end = min(self.end, cycle)
        self.until = min(self.until, cycle)

    def overflow(self, overflow: Overflow) -> None:
        """What a lock holds after it overflows is unknown, so the run can't go on."""
        self.overflows.append(overflow)
        self.stop(overflow.cycle)


def _queues(design: Design) -> dict[str, TaskQueue]:
    pushed = {name: rank for rank, (name, row) in enumerate(design.actors.items()) if not row.program}
    awaited = {op.channel for _, op, _ in design.operations() if isinstance(op, Wait)} if pushed else set()
    return {name: TaskQueue(rank, design.task_queue, name in awaited) for name, rank in pushed.items()}


def _recalled(design: Design, values: bool) -> set[str]:
    """The streams that are asked, when a transfer ends, for the time of its earlier words."""
    timed = {name for name, memory in design.memories.items() if memory.watched}
    timed |= {name for name, array in design.arrays.items() if array.stamped and values}
    operations = design.operations() if timed else ()
    return {op.stream for _, op, _ in operations if isinstance(op, Transfer) and op.memory in timed}


def _reset(row: Memory) -> Bytes:
    memory = np.zeros(ceil(row.nbytes / _SLACK) * _SLACK, np.uint8)
    if row.initial:
        memory[: len(row.initial)] = np.frombuffer(row.initial, np.uint8)
    return memory
