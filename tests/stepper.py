"""The oracle for timing: steps through every tick of every cycle, and moves one word at a time through real FIFOs.

It shares nothing with tilesim.sim but the Design. A cycle has as many ticks as make every port's period whole.
"""

from collections import Counter, deque
from math import lcm

from tilesim.design import ops


class Fifo:
    """The way to one receiver. A place that it frees shows at the sender a cycle later."""

    def __init__(self, depth):
        self.arrivals = deque()
        self.places = deque([0] * depth)


class Stepper:
    def __init__(self, design):
        self.design = design
        self.per_cycle = lcm(*(end.period.denominator for s in design.streams.values() for end in s.ends))
        self.tick = 0
        self.credits = {name: deque([-(10**9)] * lock.initial) for name, lock in design.locks.items()}
        self.fifos = {name: [Fifo(end.depth) for end in s.ends[1:]] for name, s in design.streams.items()}
        self.next_word = Counter()
        self.last_change = 0
        self.spent = {name: Counter() for name in design.actors}
        self.lock_waits = Counter()
        self.arrivals = {}  # the cycle of each iteration's end, for each writer of an output

    def run(self, patience=3000):
        """The cycle at which each iteration ends; fewer than asked for if it sticks."""
        running = [_Actor(self, actor).run() for actor in self.design.actors.values()]
        while running and self.tick - self.last_change < patience * self.per_cycle:
            running = [actor for actor in running if next(actor, "done") != "done"]
            self.tick += 1
        writers = [(array.name, actor) for array in self.design.outputs for actor in array.shares]
        return [
            max(ends) for ends in zip(*(self.arrivals.get(writer, []) for writer in writers), strict=False)
        ]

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
        self.last_change = self.tick
        return True


class _Actor:
    """Each `yield` lets one tick go by."""

    def __init__(self, stepper, row):
        self.stepper, self.row, self.timing = stepper, row, row.timing
        self.spent = stepper.spent[row.name]
        self.next_lock_op = 0
        self.times = Counter()
        self.words = 0

    @property
    def cycle(self):
        return -(-self.stepper.tick // self.stepper.per_cycle)

    def run(self):
        yield from self.until(self.timing.wake, "idle")
        yield from self.execute(self.row.program)

    def until(self, cycle, reason):
        self.spent[reason] += max(0, cycle - self.cycle)
        while self.stepper.tick < cycle * self.stepper.per_cycle:
            yield
        self.stepper.last_change = self.stepper.tick

    def execute(self, program):
        for op in program:
            match op:
                case ops.Loop():
                    for _ in range(op.count):
                        yield from self.execute(op.body)
                case ops.Task():
                    for run in range(op.runs):
                        yield from self.descriptor(op.chain[run % len(op.chain)])
                case ops.Acquire() | ops.Release():
                    yield from self.lock_op(op)
                case ops.Transfer():
                    yield from self.transfer(op)
                case ops.Move():
                    began = self.cycle
                    yield from self.move(op, op.words)
                    self.spent["stream"] += self.cycle - began
                    yield from self.until(self.cycle, "stream")
                case ops.Delay():
                    yield from self.until(self.cycle + op.cycles, "busy")
                case ops.Call():
                    yield from self.call(op)

    def call(self, op):
        before = self.spent["busy"]
        yield from self.execute(op.body)
        kernel = self.stepper.design.kernels[op.kernel]
        cycles = kernel.cycles if kernel.cycles is not None else kernel.schedule.cost({}, 1, None).busy
        yield from self.until(self.cycle + cycles - (self.spent["busy"] - before), "busy")

    def descriptor(self, descriptor):
        yield from self.execute(filter(None, [descriptor.acquire]))
        yield from self.until(self.cycle + self.timing.gap, "busy")
        yield from self.execute(filter(None, [descriptor.transfer, descriptor.release]))

    def lock_op(self, op):
        self.times[op] += 1
        acquiring = isinstance(op, ops.Acquire)
        if (self.times[op] - acquiring) % op.every:
            return
        yield from self.until(self.next_lock_op, "lock")
        credits = self.stepper.credits[op.lock]
        if acquiring:
            while len(credits) < op.count or credits[op.count - 1] + self.timing.lock_latency > self.cycle:
                self.spent["lock"] += 1
                self.stepper.lock_waits[op.lock] += 1
                for _ in range(self.stepper.per_cycle):
                    yield
            for _ in range(op.count):
                credits.popleft()
        else:
            credits.extend([self.cycle] * op.count)
        self.next_lock_op = self.cycle + self.timing.lock_interval
        yield from self.until(self.cycle + self.timing.lock_stall, "lock")

    def move(self, op, words):
        for _ in range(words):
            while not self.stepper.try_word(op.stream, op.end):
                yield

    def transfer(self, op):
        began, words = self.cycle, op.access.words
        yield from self.move(op, words)
        end = self.cycle + 1
        array = self.stepper.design.arrays.get(op.memory)
        if array and op.end:
            self.words += words
            if self.words % array.shares[self.row.name] == 0:
                self.stepper.arrivals.setdefault((array.name, self.row.name), []).append(end)
        if not self.timing.continuous:
            self.spent["busy"] += words
            self.spent["stream"] += end - began - words
            yield from self.until(end, "counted")
