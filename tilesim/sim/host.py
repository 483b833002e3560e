"""The host, which queues tasks on channels and waits for them."""

from functools import partial

from tilesim.design.ops import Push, Wait
from tilesim.sim.actor import Actor, Step
from tilesim.sim.clock import BLOCKED
from tilesim.sim.code import Line, Serve
from tilesim.sim.run import Drop
from tilesim.sim.tally import BUSY, IDLE
from tilesim.sim.world import TaskQueue


class Host(Actor):
    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Push):
            return partial(self._push, line, self.world.queues[line.channel], self.entry(line))
        if isinstance(line, Wait):
            return partial(self._wait, self.world.queues[line.channel])
        return super().step(line, index)

    def entry(self, op: Push) -> int:
        """The line of its channel's code at which the task starts."""
        serve = self.world.actors[self.world.queues[op.channel].channel].code[0]
        assert isinstance(serve, Serve)
        return serve.entries[op.task]

    def _push(self, op: Push, queue: TaskQueue, entry: int) -> bool:
        queue.pushes += 1
        if len(queue.tasks) >= queue.limit:
            self.world.drops.append(Drop(op, queue.pushes, self.now))
        else:
            queue.tasks.append(entry)
            channel = self.world.actors[queue.channel]
            if channel.retry and channel.due == BLOCKED:
                channel.ring(self.now)
        return self.delay(self.lock_interval, BUSY)

    def _wait(self, queue: TaskQueue) -> bool:
        self.retry = int(not queue.finished)
        if queue.finished:
            return self.delay(max(0, queue.finished.popleft() - self.now), IDLE)
        self.reason, queue.host = IDLE, self.rank
        self.pc -= 1
        return True
