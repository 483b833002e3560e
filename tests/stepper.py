"""The oracle for timing steps through every tick of every cycle, and moves one word at a time through real FIFOs.

It shares nothing with tilesim.sim but the Design, and it fails on an operation that it doesn't know. A cycle has
as many ticks as make every port's period whole. Within a tick, actors act in their order in the Design.
"""

from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from fractions import Fraction
from math import ceil, inf, lcm

from tilesim.design import ops


class Fifo:
    """This is the way to one receiver. A place that it frees shows at the sender a cycle later."""

    def __init__(self, depth):
        self.arrivals = deque()
        self.places = deque([0] * depth)


@dataclass(eq=False)
class Request:
    """An acquire is promised its credits first, and may use them once the last of them has been released."""

    count: int
    released: float | None = None


class Lock:
    """A lock serves acquires and releases in the order in which their actors reach them."""

    def __init__(self, initial):
        self.credits = [-inf] * initial  # the cycle of each one's release
        self.requests = []

    def serve(self):
        for request in list(self.requests):
            if request.count <= len(self.credits):
                request.released = max(self.credits[: request.count], default=-inf)
                del self.credits[: request.count]
                self.requests.remove(request)


@dataclass
class Queue:
    tasks: list = field(default_factory=list)  # the running one is the first
    tokens: list = field(default_factory=list)  # the cycle in which each reaches the host


class Stepper:
    def __init__(self, design):
        self.design = design
        self.per_cycle = lcm(*(end.period.denominator for s in design.streams.values() for end in s.ends))
        self.tick = self.last_change = 0
        self.end = inf  # the run's last cycle
        self.signalled = False  # whether an actor has just done something that may free another at once
        self.locks = {name: Lock(lock.initial) for name, lock in design.locks.items()}
        self.fifos = {name: [Fifo(end.depth) for end in s.ends[1:]] for name, s in design.streams.items()}
        self.next_word = Counter()
        self.queues = defaultdict(Queue)
        self.dram_free = Fraction(0)  # the cycle from which DRAM has nothing to do
        self.spent = defaultdict(Counter)  # the cycles for each reason, by kernel or channel
        self.calls, self.words, self.lock_waits = Counter(), Counter(), Counter()
        self.drops, self.overflows = [], []
        # The cycle of each iteration's end, for each writer of an output.
        self.arrivals = {(array.name, actor): [] for array in design.outputs for actor in array.shares}
        self.actors = [_Actor(self, row) for row in design.actors.values()]

    def run(self, until=inf, patience=3000):
        """Returns the cycle at which each iteration ends. There are fewer than were asked for if it sticks."""
        self.end = until
        while True:
            self._step()
            stuck = until == inf and self.tick - self.last_change > patience * self.per_cycle
            if stuck or self.tick >= self.end * self.per_cycle:
                break
            if self.tick % self.per_cycle == 0:
                for actor in self.actors:
                    actor.count_cycle()
            self.tick += 1
        for actor in self.actors:
            actor.stop()
        return [max(ends) for ends in zip(*self.arrivals.values(), strict=False)][: self.design.iterations]

    def _step(self):
        place = 0
        while place < len(self.actors):
            if not self.actors[place].advance():
                place += 1
            elif self.signalled:
                place, self.signalled = 0, False

    def try_word(self, name, end):
        stream, fifos = self.design.streams[name], self.fifos[name]
        if self.tick < self.next_word[name, end]:
            return False
        if end == 0:
            if not all(fifo.places and fifo.places[0] <= self.tick for fifo in fifos):
                return False
            for fifo, receiver in zip(fifos, stream.ends[1:], strict=True):
                fifo.places.popleft()
                fifo.arrivals.append(self.tick + receiver.latency * self.per_cycle)
        else:
            fifo = fifos[end - 1]
            if not (fifo.arrivals and fifo.arrivals[0] <= self.tick):
                return False
            fifo.arrivals.popleft()
            fifo.places.append(self.tick + self.per_cycle)
        self.next_word[name, end] = self.tick + int(stream.ends[end].period * self.per_cycle)
        return True

    def arrive(self, array, actor, cycle):
        self.arrivals[array, actor].append(cycle)
        last = self.design.iterations - 1
        if all(len(ends) > last for ends in self.arrivals.values()):
            self.end = min(self.end, max(ends[last] for ends in self.arrivals.values()))


@dataclass
class Burst:
    """This is the part of a transfer that is under way. All of its cycles count as stalls until it ends."""

    began: int
    setup: int
    period: Fraction
    words: int
    dram_wait: int = 0


class _Actor:
    """Its program is a generator, which yields the tick or the condition that it waits for."""

    def __init__(self, stepper, row):
        self.stepper, self.design, self.row, self.timing = stepper, stepper.design, row, row.timing
        self.account, self.reason = row.name, "idle"
        sending = row.way == "mm2s"
        self.stream_stall = "backpressure" if sending else "starved"
        self.dram_stall = "starved" if sending else "backpressure"
        self.next_lock_op = 0
        self.last_lap = None
        self.free_from = 0  # the cycle after the last word of its last transfer
        self.times = Counter()  # that it has come to each lock operation, or has called each kernel
        self.delayed = 0  # cycles, in all of its delays so far
        self.written = Counter()  # words of each output
        self.burst = self.acquiring = None
        self.word_ticks = []  # of its latest move or burst
        self.steps, self.awaited = self.program(), 0

    @property
    def cycle(self):
        return ceil(self.stepper.tick / self.stepper.per_cycle)

    def advance(self):
        awaited, stepper = self.awaited, self.stepper
        if not (awaited() if callable(awaited) else stepper.tick >= awaited):
            return False
        self.awaited, stepper.last_change = next(self.steps, inf), stepper.tick
        return True

    def count_cycle(self):
        self.stepper.spent[self.account][self.reason] += 1
        if self.acquiring and self.acquiring[1] <= self.cycle:
            self.stepper.lock_waits[self.acquiring[0]] += 1

    def stop(self):
        if self.burst:
            self.end_burst(sum(tick < self.stepper.tick for tick in self.word_ticks))

    def until(self, cycle, reason):
        self.reason = reason
        if cycle * self.stepper.per_cycle > self.stepper.tick:
            yield cycle * self.stepper.per_cycle

    def program(self):
        yield from self.until(self.timing.wake, "idle")
        yield from self.execute(self.row.program)
        if not self.row.program and self.row.kind == "dma":
            yield from self.serve()
        self.reason = "idle"

    def execute(self, program):
        for op in program:
            yield from getattr(self, f"on_{type(op).__name__}")(op) or ()

    def laps(self, count, body):
        for _ in range(count or 0):
            yield from body()
        while count is None:
            yield from body()
            if self.last_lap == self.cycle:  # A lap of an endless loop takes at least a cycle.
                yield from self.until(self.cycle + 1, "idle")
            else:
                self.last_lap = self.cycle

    def on_Loop(self, op):
        return self.laps(op.count, lambda: self.execute(op.body))

    def on_Delay(self, op):
        self.delayed += op.cycles
        if op.cycles:
            working = self.row.kind in ("core", "dma")
            yield from self.until(max(self.cycle, self.free_from) + op.cycles, "busy" if working else "idle")

    # Locks

    def lock_stall(self, op):
        kind = self.design.locks[op.lock].kind
        if self.row.kind == "core":
            return "lock_input" if (kind == "full") != isinstance(op, ops.Release) else "lock_output"
        return self.stream_stall if kind == "arbiter" and self.row.kind != "host" else "lock"

    def on_Acquire(self, op):
        self.times[op] += 1
        if (self.times[op] - 1) % op.every:
            return
        lock, request = self.stepper.locks[op.lock], Request(op.count)
        latency = self.design.locks[op.lock].latency or self.timing.lock_latency
        issue = max(self.cycle, self.next_lock_op)
        lock.requests.append(request)
        lock.serve()
        self.reason, self.acquiring = self.lock_stall(op), (op.lock, issue)
        if request.released is None:
            yield lambda: request.released is not None
        yield from self.until(max(issue, request.released + latency), self.reason)
        self.acquiring = None
        yield from self.after_lock_op()

    def on_Release(self, op):
        self.times[op] += 1
        if self.times[op] % op.every:
            return
        stepper, lock = self.stepper, self.stepper.locks[op.lock]
        issue = max(self.cycle, self.next_lock_op)
        lock.credits += [issue] * op.count
        lock.serve()
        stepper.signalled = True
        if len(lock.credits) > self.design.lock_limit:
            stepper.overflows.append((op.lock, self.row.name, issue))
            stepper.end = min(stepper.end, issue)
        yield from self.until(issue, self.lock_stall(op))
        yield from self.after_lock_op()

    def after_lock_op(self):
        assert not self.timing.continuous, "a port that never pauses has no locks"
        self.next_lock_op = self.cycle + self.timing.lock_interval
        yield from self.until(self.cycle + self.timing.lock_stall, self.reason)

    # Cores

    def on_Turn(self, op):
        self.account = op.kernel

    def on_Move(self, op):
        self.reason = "cascade" if self.design.streams[op.stream].cascade else "stream"
        yield from self.move(op, op.words)
        yield self.cycle * self.stepper.per_cycle

    def on_Call(self, op):
        kernel, before = self.design.kernels[op.kernel], self.delayed
        yield from self.execute(op.body)
        busy, memory = (kernel.cycles, 0) if kernel.cycles is not None else self.cost(kernel)
        self.times[op.kernel] += 1
        self.stepper.calls[self.account] += 1
        yield from self.until(self.cycle + busy - (self.delayed - before), "busy")
        yield from self.until(self.cycle + memory, "memory")

    def cost(self, kernel):
        calls, layout, carrying = self.times[kernel.name], {}, 0
        tiles = []
        for binding in kernel.bindings:
            block = calls // binding.hold if binding.hold else 0
            memory = self.design.memories[binding.copies[block % len(binding.copies)]]
            tiles += [memory.tile] if memory.tile not in tiles else []
            start = (memory.address or 0) + 10**6 * self.design.bank_pair * tiles.index(memory.tile)
            layout[binding.operand] = range(start, start + memory.nbytes)
            last_call = binding.hold and (calls + 1) % binding.hold == 0
            if binding.overlap and last_call and not (binding.restart and (block + 1) % binding.restart == 0):
                carrying += binding.overlap_cycles
        if kernel.schedule is None:
            return carrying, 0
        cost = kernel.schedule.cost(layout, self.design.bank_pair, None)
        return cost.busy + carrying, cost.memory

    # Channels

    def on_Task(self, task):
        if task.runs != 0:
            yield from self.until(self.cycle + self.timing.start, self.dram_stall)
        for run in range(task.runs or 0):
            yield from self.descriptors([task.chain[run % len(task.chain)]])
        if task.runs is None:
            yield from self.laps(None, lambda: self.descriptors(task.chain))

    def descriptors(self, chain):
        for descriptor in chain:
            work = descriptor.transfer or ops.Delay(self.timing.gap)
            yield from self.execute(filter(None, [descriptor.acquire, work, descriptor.release]))

    def on_Transfer(self, op):
        stream = self.design.streams[op.stream]
        arbiter = stream.arbiter if op.end == 0 else None
        if arbiter:
            yield from self.on_Acquire(ops.Acquire(arbiter))
        setup, left = self.timing.gap + (stream.header if op.end == 0 else 0), op.access.words
        most = max(1, self.design.dram.burst // stream.word) if self.row.dram and self.design.dram else left
        while left:
            words = min(left, most)
            yield from self.send_burst(op, stream, words, setup)
            setup, left = 0, left - words
        if op.end and op.memory in self.design.arrays:
            self.deliver(self.design.arrays[op.memory], op.access.words, self.free_from + self.timing.drain)
        if arbiter:
            yield from self.on_Release(ops.Release(arbiter))

    def send_burst(self, op, stream, words, setup):
        burst = Burst(self.cycle, setup, stream.ends[op.end].period, words)
        self.burst, self.word_ticks = burst, []
        if not self.timing.continuous:
            start = self.cycle + setup
            if self.row.dram and self.design.dram:
                burst.dram_wait = self.dram_start(start, words * stream.word, words * burst.period) - start
            yield from self.until(start + burst.dram_wait, self.stream_stall)
        yield from self.move(op, words)
        self.free_from = self.cycle + 1
        if not self.timing.continuous:
            yield from self.until(self.free_from, self.stream_stall)
        self.end_burst(words)

    def dram_start(self, cycle, nbytes, streaming):
        """A burst starts once DRAM turns to it, and so late that its last word doesn't outrun DRAM."""
        begins = max(cycle, self.stepper.dram_free)
        self.stepper.dram_free = begins + nbytes / self.design.dram.bytes_per_cycle
        return max(ceil(begins), ceil(self.stepper.dram_free) - ceil(streaming))

    def end_burst(self, moved):
        """Of its cycles, some were work and some were spent waiting for DRAM. The rest were the stream's."""
        burst, spent, self.burst = self.burst, self.stepper.spent[self.account], None
        elapsed = self.cycle - burst.began
        work = burst.setup + ceil(burst.words * burst.period) - ceil((burst.words - moved) * burst.period)
        busy = min(work, elapsed)
        dram = min(burst.dram_wait, elapsed - busy)
        spent.update({"busy": busy, self.dram_stall: dram})
        spent[self.stream_stall] -= busy + dram
        self.stepper.words[self.account] += moved

    def move(self, op, words):
        for _ in range(words):
            yield lambda: self.stepper.try_word(op.stream, op.end)
            self.word_ticks.append(self.stepper.tick)

    def deliver(self, array, words, cycle):
        self.written[array.name] += words
        if self.written[array.name] % array.shares[self.row.name] == 0:
            self.stepper.arrive(array.name, self.row.name, cycle)

    def serve(self):
        queue = self.stepper.queues[self.row.name]
        while True:
            self.reason = "idle"
            if not queue.tasks:
                yield lambda: queue.tasks
            yield from self.on_Task(queue.tasks[0])
            del queue.tasks[0]
            queue.tokens.append(self.cycle + self.timing.drain)
            self.stepper.signalled = True

    # The host

    def on_Push(self, op):
        queue = self.stepper.queues[op.channel]
        if len(queue.tasks) < self.design.task_queue:
            queue.tasks.append(op.task)
        else:
            self.stepper.drops.append((op.channel, self.cycle))
        self.stepper.signalled = True
        yield from self.until(self.cycle + self.timing.lock_interval, "busy")

    def on_Wait(self, op):
        queue, self.reason = self.stepper.queues[op.channel], "idle"
        if not queue.tokens:
            yield lambda: queue.tokens
        yield from self.until(queue.tokens.pop(0), "idle")
