"""A task that reads DRAM back must be pushed after a wait for the task that writes it, however the timing falls."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tilesim.design.addresses import touched
from tilesim.design.ops import Access, Copy, LockOp, Move, Push, Transfer, Wait, walk
from tilesim.design.tables import Actor, Design
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic


class _Task(NamedTuple):
    push: Push
    accesses: dict[str, list[Access]]  # by memory in DRAM


def check(design: Design, machine: Machine) -> Iterator[Diagnostic]:
    """Each pair of channels is reported once."""
    if any(memory.in_dram for memory in design.memories.values()):
        for host in design.actors_of("host"):
            yield from _Launch(design, machine).races(host)


class _Launch:
    def __init__(self, design: Design, machine: Machine) -> None:
        self._design = design
        self._writing: dict[str, deque[_Task]] = defaultdict(lambda: deque(maxlen=machine.host.task_queue))
        self._filled = {name for name, memory in design.memories.items() if memory.initial}
        self._reported: set[tuple[str, str]] = set()

    def races(self, host: Actor) -> Iterator[Diagnostic]:
        self._filled |= {
            op.memory
            for op, _ in walk(host.program)
            if isinstance(op, Copy) and self._design.arrays[op.array].feed
        }
        for op, times in walk(host.launch):
            if times is None:
                return  # The host follows its data, so only the run can tell.
            if isinstance(op, Wait):
                queue = self._writing[op.channel]
                while queue and times:
                    done = queue.popleft()
                    times -= done.push.token
                    self._filled.update(done.accesses)
            elif isinstance(op, Push) and self._design.actors[op.channel].way == "s2mm":
                self._writing[op.channel].append(self._task(op))
            elif isinstance(op, Push):
                yield from self._early(self._task(op))

    def _task(self, push: Push) -> _Task:
        accesses = defaultdict(list)
        for transfer in (descriptor.transfer for descriptor in push.task.chain):
            if transfer and (memory := self._design.memories.get(transfer.memory)) and memory.in_dram:
                accesses[memory.name].append(transfer.access)
        return _Task(push, accesses)

    def _early(self, reader: _Task) -> Iterator[Diagnostic]:
        for memory, reads in reader.accesses.items():
            for writer in (
                task for queue in self._writing.values() for task in queue if memory in task.accesses
            ):
                pair = writer.push.channel, reader.push.channel
                if pair in self._reported or self._may_be_ordered(*pair, memory):
                    continue
                if words := _overlap(reads, writer.accesses[memory]):
                    self._reported.add(pair)
                    yield self._race(writer.push, reader.push, memory, words)

    def _may_be_ordered(self, writer: str, reader: str, memory: str) -> bool:
        """A lock may order the two. So may the data, where a memory that has contents is updated in place."""
        if self._lock_users.issuperset((writer, reader)):
            return True
        return memory in self._filled and self._parts[writer] == self._parts[reader]

    @cached_property
    def _lock_users(self) -> set[str]:
        """If the host uses locks, it may pass one on between any two channels."""
        users = {actor for actor, op, _ in self._design.operations() if isinstance(op, LockOp)}
        by_host = any(host.name in users for host in self._design.actors_of("host"))
        return set(self._design.actors) if by_host else users

    @cached_property
    def _parts(self) -> dict[Hashable, str]:
        """Names for each actor the first of those to which streams and locks join it."""
        neighbours: dict[Hashable, set[Hashable]] = defaultdict(set)
        for actor, op, _ in self._design.operations():
            if isinstance(op, LockOp | Transfer | Move):
                used = ("lock", op.lock) if isinstance(op, LockOp) else ("stream", op.stream)
                neighbours[actor].add(used)
                neighbours[used].add(actor)
        parts: dict[Hashable, str] = {}
        for first in self._design.actors:
            waiting: list[Hashable] = [first]
            while waiting:
                if (each := waiting.pop()) not in parts:
                    parts[each] = first
                    waiting += neighbours[each]
        return parts

    def _race(self, writer: Push, reader: Push, name: str, words: range) -> Diagnostic:
        memory = self._design.memories[name]
        first, end = (word * self._design.word // memory.dtype.bytes for word in (words.start, words.stop))
        message = (
            f"`{reader.channel}` reads elements {first:,} to {end - 1:,} of `{memory.owner}`, which a task of "
            f"`{writer.channel}` may still be writing; wait for that task before this push"
        )
        return Diagnostic("unordered", message, reader.location)


def _overlap(reads: list[Access], writes: list[Access]) -> range:
    """Returns the words from the first to the last that both touch."""
    start = max(min(access.offset for access in each) for each in (reads, writes))
    ends = [max(access.end for access in each) for each in (reads, writes)]
    if start >= min(ends):
        return range(0)
    read, written = (touched(each, max(ends))[start : min(ends)] for each in (reads, writes))
    both = np.flatnonzero(read & written)
    return range(start + int(both[0]), start + int(both[-1]) + 1) if len(both) else range(0)
