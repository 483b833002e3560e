"""A channel runs tasks of descriptors: its own, or those that the host pushes to its queue and waits for."""

from collections.abc import Iterable

from tilesim.design import ops
from tilesim.native.structs import Cycle, Exact, Total, interpreted
from tilesim.sim.actor import BLOCKED, BUSY, IDLE, Actor, Event, Instruction
from tilesim.sim.assembler import Assembler, assembles
from tilesim.sim.instructions.control import Sleep
from tilesim.sim.run import Drop, Poll, Rewrite
from tilesim.sim.state import NOBODY, Record
from tilesim.sim.trace import Track
from tilesim.sim.world import World


@assembles(ops.Task)
def _task(task: ops.Task, code: Assembler) -> None:
    if task.runs == 0:
        return
    if code.timing.start and code.timing.prefetches and not code.actor.row.program:
        code.emit(Prefetch(_queue(code.world, code.actor.name), task))
    elif code.timing.start:
        code.emit(Sleep(task, code.timing.start, code.actor.dram_reason))
    chain = task.chain if code.world.values or code.world.sink else _folded(task.chain, code)
    rounds, rest = (None, 0) if task.runs is None else divmod(task.runs, len(chain))
    for count, part in (rounds, chain), (1, chain[:rest]):
        steps = ((d.acquire, d.transfer or ops.Delay(code.timing.gap), d.release) for d in part)
        code.add([ops.Loop(count, tuple(op for step in steps for op in step if op))])


def _folded(chain: tuple[ops.Descriptor, ...], code: Assembler) -> tuple[ops.Descriptor, ...]:
    """Returns the shortest start of the chain that, repeated, takes the same time.

    Without values or a trace, it doesn't matter where in DRAM the words lie, and a loop lets fast-forward in.
    """
    timings = []
    for descriptor in chain:
        op = descriptor.transfer
        memory = op and code.design.memories.get(op.memory)
        if op is None or (memory and (memory.watched or not memory.in_dram)):
            return chain
        timings.append((descriptor.acquire, descriptor.release, op.stream, op.end, op.memory, op.words))
    sizes = (size for size in range(1, len(chain) + 1) if len(chain) % size == 0)
    return chain[: next(size for size in sizes if timings[size:] == timings[:-size])]


class DescriptorSlot(Record):
    """This is one of a tile's numbered descriptors, which the host writes as it pushes a task."""

    content: Exact  # the number of what was last written
    queued: Exact  # tasks that use it and have yet to start

    def __init__(self) -> None:
        self.content = self.queued = 0
        self.contents: dict[ops.Descriptor, int] = {}


class QueuedTask(Record):
    """This is a task as one or more pushes give it."""

    number: int
    start: int  # in its channel's code
    token: bool
    slots: list[DescriptorSlot]
    contents: list[int]  # of each slot

    def __init__(self, push: ops.Push, number: int, channel: Actor) -> None:
        self.task, self.number, self.start, self.token = push.task, number, 0, push.token
        self.slots, self.contents = [], []
        for descriptor in push.task.written:
            if descriptor.id is not None:
                slot = channel.world.shared(DescriptorSlot, (channel.row.tile, descriptor.id))
                self.slots.append(slot)
                self.contents.append(slot.contents.setdefault(descriptor, len(slot.contents)))


class TaskQueue(Record):
    channel: Actor
    limit: int
    drain: int
    prefetch: int  # cycles from a push until its first words come, or 0
    awaited: bool  # whether any host ever waits for its tokens
    tasks: list[QueuedTask]  # all that may be pushed
    queued: list[Exact]  # their numbers; the running one is still here
    fetched: list[Cycle]  # when the first words of each of those come from DRAM, if they are prefetched
    tokens: list[Cycle]  # when each reaches the host
    waiter: Exact  # the rank of the host that waits for a token or for room
    pusher: Exact  # the rank of the host that last pushed
    pushes: Total
    drops: Exact

    def __init__(self, channel: Actor) -> None:
        self.channel, self.limit, self.drain = (
            channel,
            channel.world.design.task_queue,
            channel.row.timing.drain,
        )
        self.prefetch = channel.row.timing.start if channel.row.timing.prefetches else 0
        self.awaited, self.tasks, self.queued, self.fetched, self.tokens = False, [], [], [], []
        self.waiter = self.pusher = NOBODY
        self.pushes = self.drops = 0
        self._known: dict[tuple[ops.Task, bool], QueuedTask] = {}

    def task(self, push: ops.Push) -> QueuedTask:
        task = self._known.setdefault(
            (push.task, push.token), QueuedTask(push, len(self.tasks), self.channel)
        )
        if task.number == len(self.tasks):
            self.tasks.append(task)
        return task


def _queue(world: World, channel: str) -> TaskQueue:
    return world.shared(TaskQueue, channel, world.actors[world.ranks[channel]])


def serve_pushed_tasks(code: Assembler) -> None:
    """Assembles a channel that has no program of its own. The hosts must have been assembled."""
    queue = _queue(code.world, code.actor.name)
    code.emit(Serve(queue))
    for task in queue.tasks:
        task.start = code.here
        code.add([task.task])
        code.emit(TaskEnd(queue, task))


class QueueInstruction(Instruction):
    queue: TaskQueue

    def __init__(self, queue: TaskQueue, op: ops.Op | None = None) -> None:
        super().__init__(op)
        self.queue = queue

    def event(self, kind: str) -> list[Event]:
        return [Event(kind, self.queue.channel.name)]


class Serve(QueueInstruction):
    """The channel waits for a task, and jumps to it."""

    def execute(self, actor: Actor) -> bool:
        if not self.queue.queued:
            return actor.block_and_retry()
        task = self.queue.tasks[self.queue.queued[0]]
        for slot in task.slots:
            slot.queued -= 1
        actor.reason, actor.retry, actor.pc = IDLE, 0, task.start
        return False

    def blame(self, actor: Actor, track: Track, cycle: int) -> None:
        track.cause, track.cause_cycle = self.queue.pusher, cycle

    def successors(self, pc: int) -> Iterable[int]:
        return (task.start for task in self.queue.tasks)

    def awaits(self) -> list[Event]:
        return self.event("task")


class Prefetch(QueueInstruction):
    """The channel waits for what is left of DRAM's latency, which began to pass when the task was pushed."""

    def execute(self, actor: Actor) -> bool:
        return actor.delay(max(0, self.queue.fetched[0] - actor.now), actor.dram_reason)


class TaskEnd(QueueInstruction):
    task: QueuedTask

    def __init__(self, queue: TaskQueue, task: QueuedTask) -> None:
        super().__init__(queue)
        self.task = task

    def execute(self, actor: Actor) -> bool:
        queue, actor.pc = self.queue, 0
        del queue.queued[0]
        if queue.prefetch:
            del queue.fetched[0]
        if self.task.token and queue.awaited:
            queue.tokens.append(actor.now + queue.drain)
        if queue.waiter != NOBODY:
            actor.world.actors[queue.waiter].wake_at(actor.now)
            queue.waiter = NOBODY
        return False

    def successors(self, pc: int) -> Iterable[int]:
        return (0,)

    def provides(self) -> list[Event]:
        return self.event("done")


class HostInstruction(QueueInstruction):
    def block(self, actor: Actor) -> bool:
        """The host tries again when the channel next finishes a task."""
        self.queue.waiter = actor.rank
        return actor.block_and_retry()

    def awaits(self) -> list[Event]:
        return self.event("done")


@assembles(ops.Push)
class Push(HostInstruction):
    task: QueuedTask
    polls: bool
    cycles: int

    def __init__(self, op: ops.Push, code: Assembler) -> None:
        super().__init__(_queue(code.world, op.channel), op)
        self._push, self._notices = op, code.world.notices
        self.task, self.polls = self.queue.task(op), op.polls
        descriptors = len(op.task.chain) // op.task.iterations
        self.cycles = code.timing.push + (descriptors - 1) * code.timing.descriptor

    def execute(self, actor: Actor) -> bool:
        queue, full = self.queue, len(self.queue.queued) >= self.queue.limit
        if full and self.polls:
            self.polled(actor.now)
            return self.block(actor)
        actor.retry = 0
        queue.pushes += 1
        if full:
            queue.drops += 1
            self.dropped(queue.pushes, actor.now)
        else:
            self.write_descriptors(actor.now)
            queue.queued.append(self.task.number)
            if queue.prefetch:
                queue.fetched.append(actor.now + queue.prefetch)
            queue.pusher = actor.rank
            if queue.channel.retry and queue.channel.due == BLOCKED:
                queue.channel.wake_at(actor.now)
        return actor.delay(self.cycles, BUSY)

    def write_descriptors(self, cycle: int) -> None:
        task = self.task
        for place in range(len(task.slots)):
            slot = task.slots[place]
            if slot.queued and slot.content != task.contents[place]:
                self.rewrote(place, cycle)
            slot.content = task.contents[place]
            slot.queued += 1

    @interpreted
    def polled(self, cycle: int) -> None:
        self._notices.polls.setdefault(self._push.channel, Poll(self._push, cycle))

    @interpreted
    def dropped(self, number: int, cycle: int) -> None:
        self._notices.drops.append(Drop(self._push, number, cycle))

    @interpreted
    def rewrote(self, place: int, cycle: int) -> None:
        task = self._push.task
        number = [each.id for each in task.written if each.id is not None][place]
        self._notices.rewrites.setdefault((self._push.channel, number), Rewrite(self._push, number, cycle))

    def blame(self, actor: Actor, track: Track, cycle: int) -> None:
        if actor.retry:
            track.cause, track.cause_cycle = self.queue.channel.rank, cycle

    def provides(self) -> list[Event]:
        return self.event("task")


@assembles(ops.Wait)
def _wait(op: ops.Wait, code: Assembler) -> None:
    code.emit(Wait(op, code))
    if code.timing.token:
        code.emit(Sleep(op, code.timing.token, BUSY))


class Wait(HostInstruction):
    def __init__(self, op: ops.Wait, code: Assembler) -> None:
        super().__init__(_queue(code.world, op.channel), op)
        self.queue.awaited = True

    def execute(self, actor: Actor) -> bool:
        if not self.queue.tokens:
            return self.block(actor)
        actor.retry = 0
        return actor.delay(max(0, self.queue.tokens.pop(0) - actor.now), IDLE)

    def blame(self, actor: Actor, track: Track, cycle: int) -> None:
        track.cause, track.cause_cycle = self.queue.channel.rank, cycle
