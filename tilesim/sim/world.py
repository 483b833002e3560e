"""The world is all that actors share: time, locks, streams, memories, DRAM and the end of the run."""

from collections.abc import Iterable
from fractions import Fraction
from math import ceil
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np

from tilesim.design import tables
from tilesim.design.ops import Call, Copy, Load, Transfer
from tilesim.design.tables import Design, HostArray
from tilesim.native.primitives import Bytes
from tilesim.native.structs import Other, Total
from tilesim.sim.actor import Actor
from tilesim.sim.arrays import Inputs, Outputs
from tilesim.sim.hazards import HazardChecker
from tilesim.sim.lock import Claim, Lock
from tilesim.sim.run import Notices
from tilesim.sim.stamps import Stamps
from tilesim.sim.state import NEVER, Period, Record
from tilesim.sim.stream import Stream
from tilesim.sim.trace import LOCK_EVENT_WIDTH, PAGE, Log, Sink

T = TypeVar("T")

_SLACK = 64  # A kernel may store a whole vector past the last element of a block.


class Agenda(Record):
    """An engine keeps the actors that are due in one of these."""

    def add(self, actor: Actor, cycle: int) -> None:
        raise NotImplementedError


class DramPort(Record):
    """This is one limit on DRAM's rate. It serves bursts one after another, in the order that they are asked for."""

    ticks: int  # in a cycle
    byte: int  # ticks
    free: Total  # from this tick on

    def __init__(self, bytes_per_cycle: Fraction) -> None:
        self.ticks, self.byte = bytes_per_cycle.as_integer_ratio()
        self.free = 0

    def start(self, cycle: int, nbytes: int, streaming: int) -> int:
        """Returns the cycle from which a burst can stream, for `streaming` cycles, without outrunning DRAM."""
        granted = max(cycle * self.ticks, self.free)
        self.free = granted + nbytes * self.byte
        return max(-(granted // -self.ticks), -(self.free // -self.ticks) - streaming)

    def laps(self, before: Self, period: Period) -> int:
        return NEVER if self.free - before.free in (0, period.cycles * self.ticks) else 0


class World(Record):
    actors: list[Actor]  # by rank
    agenda: Agenda
    inputs: Inputs
    outputs: Outputs
    hazards: HazardChecker | None
    now: Other
    ended: Other  # 1 once the run's last cycle is known
    end: Other  # that cycle
    until: Other  # The engine pauses once every actor has acted in this cycle.

    def __init__(self, design: Design, values: bool, sink: Sink | None, folder: Path | None) -> None:
        self.design, self.values, self.sink = design, values, sink
        self.now, self.ended, self.end, self.until = 0, 0, 0, NEVER
        self.agenda = Agenda()
        self.locks = {n: Lock(row, at, design.lock_limit) for at, (n, row) in enumerate(design.locks.items())}
        recalled = design.streams if sink else _recalled(design, values)
        self.streams = {name: Stream(row, name in recalled) for name, row in design.streams.items()}
        # Without values, only the memories that steer the actors have contents.
        kept = design.memories if values else loaded(design)
        self.memories = {name: _reset(design.memories[name]) for name in kept}
        self.dram_ports: dict[object, DramPort] = {}
        self.inputs, self.outputs = Inputs(design), Outputs(design, values, folder)
        self.actors = [Actor(row, rank, self) for rank, row in enumerate(design.actors.values())]
        self.ranks = {name: rank for rank, name in enumerate(design.actors)}
        watched = any(memory.watched for memory in design.memories.values())
        self.hazards = HazardChecker(design, self.actors) if watched else None
        self.notices = Notices()
        self.stamps: dict[str, Stamps] = {}
        self._folder = folder
        self.logs: list[Log] = []
        self._shared: dict[tuple[Any, ...], Any] = {}

    def shared(self, kind: type[T], key: object, *arguments: Any) -> T:
        """Returns the state that several instructions have in common, and makes it for the first that asks."""
        if (kind, key) not in self._shared:
            self._shared[kind, key] = kind(*arguments)
        return self._shared[kind, key]  # type: ignore[no-any-return]

    def every(self, kind: type[T]) -> list[T]:
        """Returns all the shared state of a kind."""
        return [each for each in self._shared.values() if isinstance(each, kind)]

    def claim(self, actor: Actor, name: str) -> Claim:
        lock = self.locks[name]
        if actor.name not in lock.claims:
            sink = self.sink
            events = Log(PAGE * LOCK_EVENT_WIDTH, sink.lock_events(name, actor.name)) if sink else None
            lock.claims[actor.name] = Claim(lock, lock.row.latency or actor.row.timing.lock_latency, events)
            self.logs += [events] if events else []
        return lock.claims[actor.name]

    def stamp_log(self, array: HostArray, ticks: int) -> Log:
        """Returns the log for the tick of each word of an output."""
        if array.name not in self.stamps:
            words = self.design.iterations * sum(array.shares.values())
            self.stamps[array.name] = Stamps(words, ticks, self._folder)
        log = self.shared(Log, array.name, PAGE, self.stamps[array.name].extend)
        self.logs += [] if log in self.logs else [log]
        return log

    def stop(self, cycle: int) -> None:
        """Ends the run once every actor has acted in that cycle."""
        if not self.ended or cycle < self.end:
            self.ended, self.end = 1, cycle
        self.until = min(self.until, cycle)

    def fingerprint(self, now: int) -> object:
        return [memory.tobytes() for memory in self.memories.values()]


def loaded(design: Design) -> set[str]:
    return {op.memory for _, op, _ in design.operations() if isinstance(op, Load)}


def steered_by_values(design: Design) -> str | None:
    """Returns a memory that an actor loads from and that a transfer, a call or a copy writes, if there is one."""
    steering = loaded(design)
    for _, op, _ in design.operations() if steering else ():
        written: Iterable[str] = ()
        if (isinstance(op, Transfer) and op.end) or (isinstance(op, Copy) and design.arrays[op.array].feed):
            written = [op.memory]
        elif isinstance(op, Call):
            written = (
                name for b in design.operands(op) if b.role not in ("in", "constant") for name in b.copies
            )
        if found := steering.intersection(written):
            return min(found)
    return None


def _recalled(design: Design, values: bool) -> set[str]:
    """Returns the streams that are asked, when a transfer ends, for the time of its earlier words."""
    timed = {name for name, memory in design.memories.items() if memory.watched}
    timed |= {name for name, array in design.arrays.items() if array.stamped and values}
    operations = design.operations() if timed else ()
    return {op.stream for _, op, _ in operations if isinstance(op, Transfer) and op.memory in timed}


def _reset(row: tables.Memory) -> Bytes:
    memory = np.zeros((ceil(row.nbytes / _SLACK) + 1) * _SLACK, np.uint8)
    if initial := row.initial() if callable(row.initial) else row.initial:
        memory[: len(initial)] = np.frombuffer(initial, np.uint8)
    return memory
