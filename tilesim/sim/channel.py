"""A DMA channel, or a port, which moves words between a memory and a stream."""

from functools import cached_property, partial
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.design import tables
from tilesim.design.addresses import padded, window
from tilesim.design.ops import Acquire, Release, Transfer
from tilesim.sim.actor import Actor, Step
from tilesim.sim.clock import Alarm
from tilesim.sim.code import Done, Fetch, Finish, Line, Serve
from tilesim.sim.stream import Bytes
from tilesim.sim.world import World


class _Job:
    """One descriptor's transfer, with all that can be worked out beforehand."""

    def __init__(self, op: Transfer, gap: int, world: World) -> None:
        self.op, self.end, self.words = op, op.end, op.access.words
        self.pipe = world.pipes[op.stream]
        self.array = world.design.arrays.get(op.memory)
        self.watched = not self.array and world.design.memories[op.memory].watched
        self.nbytes = self.words * self.pipe.row.word
        self.period = self.pipe.row.ends[op.end].period
        self.setup = gap + (0 if op.end else self.pipe.row.header)
        self.work = self.setup + ceil(self.words * self.period)
        self._word = np.dtype((np.void, self.pipe.row.word))
        self._padded = any(dimension.padded for dimension in op.access.dimensions)
        self._plain = len(op.access.dimensions) == op.access.dimensions[0].step == 1 and not self._padded
        self._memory = world.memories.get(op.memory)

    def _window(self, memory: Bytes) -> NDArray[Any]:
        if self._plain:
            return memory[self.op.access.offset * self._word.itemsize :][: self.nbytes]
        word = self._word.itemsize
        return window(
            memory[: len(memory) // word * word].view(f"u{word}" if word in (1, 2, 4, 8) else self._word),
            self.op.access,
        )

    @cached_property
    def _own_window(self) -> NDArray[Any]:
        assert self._memory is not None
        return self._window(self._memory)

    def gather(self, memory: Bytes | None = None) -> Bytes:
        words = self._own_window if memory is None else self._window(memory)
        if self._plain:
            return words.copy()
        return (padded(words, self.op.access) if self._padded else words.flatten()).view(np.uint8)

    def scatter(self, data: Bytes, memory: Bytes | None = None) -> None:
        words = self._own_window if memory is None else self._window(memory)
        words[...] = data if self._plain else data.view(words.dtype).reshape(words.shape)


class Channel(Actor):
    """A sender gathers its words when its descriptor starts; a receiver scatters when its own ends."""

    def __init__(self, row: tables.Actor, rank: int, world: World) -> None:
        super().__init__(row, rank, world)
        self.job: _Job | None = None
        self.first = 0  # the stream's count of words when the job started
        self._left = 0  # words that DRAM has yet to grant
        self._dram_wait = 0
        self._ready = row.timing.wake  # since when a continuous port has had words to move
        self._jobs = {op: _Job(op, row.timing.gap, world) for op in self.code if isinstance(op, Transfer)}
        self._on_stream, self._on_dram = ("backpressure", "starved")[:: 1 if row.way == "mm2s" else -1]
        if row.kind == "dma":
            self.delay_reason = "busy"  # a descriptor that moves nothing

    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Transfer):
            return partial(self._start, self._jobs[line])
        if isinstance(line, Finish):
            assert isinstance(line.op, Transfer)
            return partial(self._finish, self._jobs[line.op])
        if isinstance(line, Fetch):
            return partial(self.delay, line.cycles, self._on_dram)
        if isinstance(line, Serve):
            return partial(self._serve, line)
        return self._done if isinstance(line, Done) else super().step(line, index)

    def lock_reason(self, op: Acquire | Release) -> str:
        return self._on_stream if self.world.locks[op.lock].row.kind == "arbiter" else "lock"

    def delay(self, cycles: int, reason: str) -> Alarm | None:
        if cycles:
            self._ready = self.now + cycles
        return super().delay(cycles, reason)

    def _start(self, job: _Job) -> Alarm:
        world, self.job, self.first = self.world, job, job.pipe.flow.posted[job.end]
        job.pipe.users[job.end] = self.name
        start = self._ready if self._timing.continuous else self.now + job.setup
        if job.watched and world.watch:
            world.watch.begin(self.name, job.op, self.now)
        if not job.end:
            if world.values:
                job.pipe.send(job.gather(world.feeds.current(job.array, self.name) if job.array else None))
            if job.array:
                world.feeds.sent(job.array, self.name, job.words, start)
        if self.row.dram:
            self._left = job.words
            return self._burst(job, job.setup)
        return job.pipe.post(job.end, job.words, start, self.sleep(self._on_stream, job.work))

    def _burst(self, job: _Job, setup: int) -> Alarm:
        dram, word = self.world.dram, job.pipe.row.word
        assert dram
        words = min(self._left, max(1, dram.burst // word))
        self._left -= words
        streaming = ceil(words * job.period)
        start = dram.start(self.now + setup, words * word, streaming)
        self._dram_wait = start - self.now - setup
        if self.world.observer:
            self.world.observer.dram_waits[self.name] = self._dram_wait
        return job.pipe.post(job.end, words, start, self.sleep(self._on_stream, setup + streaming))

    def _charge_dram(self) -> None:
        """Moves the part of a burst's stall that was spent waiting for DRAM to its own reason."""
        waited, self._dram_wait = min(self._dram_wait, self.account.cycles[self._on_stream]), 0
        self.account.cycles[self._on_stream] -= waited
        self.account.cycles[self._on_dram] += waited

    def _finish(self, job: _Job) -> Alarm | None:
        if self._dram_wait:
            self._charge_dram()
        if self._left:
            self.pc -= 1
            return self._burst(job, 0)
        world, self.job = self.world, None
        self.account.words += job.words
        if job.watched and world.watch:
            world.watch.end(self.name, job.op, int(job.pipe.cycle(job.end, self.first)), self.now)
        if job.end and job.array:
            self._deliver(job, job.array)
        elif job.end and world.values:
            job.scatter(job.pipe.receive(job.end, job.nbytes))
        return None

    def _deliver(self, job: _Job, array: tables.HostArray) -> None:
        drains = self.world.drains
        if self.world.values:
            data = job.pipe.receive(job.end, job.nbytes)
            if (memory := drains.current(array, self.name)) is not None:
                job.scatter(data, memory)
            if array.stamped:
                words = range(self.first, self.first + job.words)
                drains.stamps[array.name] += [job.pipe.cycle(job.end, word) for word in words]
        drains.received(array, self.name, job.words, self.now + self._timing.drain)

    def _serve(self, line: Serve) -> Alarm | None:
        queue = self.world.queues[self.name]
        if queue.tasks:
            self.pc = line.entries[queue.tasks[0]]
            return None
        queue.channel = self.sleep("idle")
        self.pc -= 1
        return queue.channel

    def _done(self) -> None:
        queue, self.pc = self.world.queues[self.name], 0
        queue.tasks.popleft()
        queue.finished.append(self.now + self._timing.drain)
        if queue.host and not queue.host.set:
            queue.host.ring(self.now)

    def stop(self, cycle: int) -> None:
        if job := self.job:
            passed = job.pipe.passed(job.end, cycle)
            self.account.words += passed - self.first
            self._work = max(0, self._work - ceil((job.pipe.flow.posted[job.end] - passed) * job.period))
        super().stop(cycle)
        self._charge_dram()
