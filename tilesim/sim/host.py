"""The host, which queues tasks on channels and waits for them."""

from functools import partial

from tilesim.design.ops import Push, Wait
from tilesim.sim.actor import Actor, Step
from tilesim.sim.clock import Alarm
from tilesim.sim.code import Line
from tilesim.sim.run import Drop


class Host(Actor):
    def step(self, line: Line, index: int) -> Step:
        if isinstance(line, Push):
            return partial(self._push, line)
        return partial(self._wait, line) if isinstance(line, Wait) else super().step(line, index)

    def _push(self, op: Push) -> Alarm | None:
        queue = self.world.queues[op.channel]
        queue.pushes += 1
        if len(queue.tasks) >= self.world.design.task_queue:
            self.world.drops.append(Drop(op, queue.pushes, self.now))
        else:
            queue.tasks.append(op.task)
            if queue.channel and not queue.channel.set:
                queue.channel.ring(self.now)
        return self.delay(self._timing.lock_interval, "busy")

    def _wait(self, op: Wait) -> Alarm | None:
        queue = self.world.queues[op.channel]
        if queue.finished:
            return self.delay(max(0, queue.finished.popleft() - self.now), "idle")
        queue.host = self.sleep("idle")
        self.pc -= 1
        return queue.host
