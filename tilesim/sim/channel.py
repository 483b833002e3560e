"""A DMA channel, or a port, which moves words between a memory and a stream."""

from functools import partial

from tilesim.design import tables
from tilesim.design.ops import Acquire, Release, Transfer
from tilesim.sim.actor import Actor, Step
from tilesim.sim.clock import FINISHED
from tilesim.sim.code import Done, Fetch, Finish, Line, Serve
from tilesim.sim.stream import NOBODY
from tilesim.sim.tally import BUSY, IDLE, LOCK, WORDS
from tilesim.sim.transfer import Job
from tilesim.sim.world import World


class Channel(Actor):
    """A sender gathers its words when its descriptor starts; a receiver scatters when its own ends."""

    tail = 1

    def __init__(self, row: tables.Actor, rank: int, world: World) -> None:
        super().__init__(row, rank, world)
        self.jobs = {n: Job(op, row, world) for n, op in enumerate(self.code) if isinstance(op, Transfer)}
        if row.kind == "dma":
            self.delay_reason = BUSY  # a descriptor that moves nothing

    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Transfer):
            return partial(self._start, self.jobs[index])
        if isinstance(line, Finish):
            return partial(self._finish, self.jobs[index - 1])
        if isinstance(line, Fetch):
            return partial(self.delay, line.cycles, self.dram_reason)
        if isinstance(line, Serve):
            return self._serve
        return self._done if isinstance(line, Done) else super().step(line, index)

    def lock_reason(self, op: Acquire | Release) -> int:
        return self.stream_reason if self.world.locks[op.lock].row.kind == "arbiter" else LOCK

    @property
    def job(self) -> Job | None:
        """The transfer that is under way."""
        return None if self.due == FINISHED else self.jobs.get(self.pc - 1)

    def first(self, job: Job) -> int:
        """The stream's count of words when that transfer started."""
        return job.pipe.flow.posted[job.end] - job.words + self.left

    def _start(self, job: Job) -> bool:
        world = self.world
        job.pipe.users[job.end] = self.name
        start = self.ready if self.continuous else self.now + job.setup
        if job.watched and world.watch:
            world.watch.begin(self.name, job.op, self.now)
        if job.feeds:
            world.feeds.sent(start)
        if world.values and not job.end:
            gather = (
                job.gatherer(world.feeds.take(job.array, self.name, job.words)) if job.array else job.gather
            )
            job.pipe.send(gather())
        if job.burst:
            self.left = job.words
            return self._burst(job, job.setup)
        self.reason, self.work = self.stream_reason, job.work
        return job.pipe.post(self.rank, job.end, job.words, start)

    def _burst(self, job: Job, setup: int) -> bool:
        assert self.world.dram
        words = min(self.left, job.burst)
        streaming = job.cycles(words)
        start = self.world.dram.start(self.now + setup, words * job.word, streaming)
        self.burst_granted(words, setup, streaming, start)
        if self.world.observer:
            self.world.observer.dram_waits[self.name] = self.dram_wait
        return job.pipe.post(self.rank, job.end, words, start)

    def burst_granted(self, words: int, setup: int, streaming: int, start: int) -> None:
        self.left -= words
        self.reason, self.work = self.stream_reason, setup + streaming
        self.dram_wait = start - self.now - setup

    def _finish(self, job: Job) -> bool:
        if self.left:
            self.pc -= 1
            return self._burst(job, 0)
        world = self.world
        self.tally[WORDS] += job.words
        if job.watched and world.watch:
            world.watch.end(self.name, job.op, int(job.pipe.cycle(job.end, self.first(job))), self.now)
        if job.writer:
            self._deliver(job)
        elif job.end and world.values:
            job.scatter(job.pipe.receive(job.end, job.nbytes))
        return False

    def _deliver(self, job: Job) -> None:
        drains, array = self.world.drains, job.array
        assert array and job.writer
        if self.world.values:
            data = job.pipe.receive(job.end, job.nbytes)
            if (memory := drains.current(array.name, job.writer)) is not None:
                job.scatterer(memory)(data)
            if array.stamped:
                words = range(self.first(job), self.first(job) + job.words)
                drains.stamps[array.name] += [job.pipe.cycle(job.end, word) for word in words]
        if drains.received(job.writer, job.words, self.now + self.drain):
            self.world.stop(drains.last_end)

    def _serve(self) -> bool:
        tasks = self.world.queues[self.name].tasks
        self.reason, self.retry = IDLE, int(not tasks)
        self.pc = tasks[0] if tasks else 0
        return not tasks

    def _done(self) -> None:
        queue, self.pc = self.world.queues[self.name], 0
        queue.tasks.popleft()
        if queue.awaited:
            queue.finished.append(self.now + self.drain)
        if queue.host != NOBODY:
            self.world.actors[queue.host].ring(self.now)
            queue.host = NOBODY

    def stop(self, cycle: int) -> None:
        if job := self.job:
            passed = job.pipe.passed(job.end, cycle)
            self.tally[WORDS] += passed - self.first(job)
            self.work = max(0, self.work - job.cycles(job.pipe.flow.posted[job.end] - passed))
        super().stop(cycle)
