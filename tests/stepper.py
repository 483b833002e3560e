"""The oracle for timing steps through every tick of every cycle, and moves one word at a time through real FIFOs.

It shares nothing with tilesim.sim but the Design, and it fails on an operation that it doesn't know. A cycle has
as many ticks as make every port's period whole. Within a tick, actors act in their order in the Design.
With `values`, each word is read as it is sent and written as it arrives. Kernels compute nothing.
"""

import operator
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from fractions import Fraction
from itertools import product
from math import ceil, inf, lcm, trunc

import numpy as np

from tilesim.design import ops

OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "min": min, "max": max},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{">": operator.gt, ">=": operator.ge},
    "/": lambda a, b: trunc(Fraction(a, b)),
    "%": lambda a, b: a - b * trunc(Fraction(a, b)),
    "<<": lambda a, b: a * 2 ** (b & 63),
    ">>": lambda a, b: a // 2 ** (b & 63),
}


class Fifo:
    """This is the way to one receiver. A place that it frees shows at the sender a cycle later."""

    def __init__(self, depth):
        self.arrivals = deque()
        self.places = deque([0] * depth)
        self.words = deque()


@dataclass(eq=False)
class Request:
    """An acquire is promised its credits first, and may use them once the last of them has been released."""

    count: int
    equal: bool = False
    issue: int = 0
    latency: int = 0
    released: float | None = None


class Lock:
    """A lock serves acquires and releases in the order in which their actors reach them."""

    def __init__(self, initial):
        self.credits = [-inf] * initial  # the cycle of each one's release
        self.requests = []
        self.changed = -inf  # the cycle in which its value last did

    def serve(self):
        while request := next(filter(self.passes, self.requests), None):
            self.requests.remove(request)
            if request.equal:
                request.released = self.changed
                continue
            request.released = max(self.credits[: request.count], default=-inf)
            del self.credits[: request.count]
            self.changed = max(self.changed, request.issue, request.released + request.latency)

    def passes(self, request):
        return request.count == len(self.credits) or (request.count < len(self.credits) and not request.equal)


@dataclass
class Queue:
    pushes: list = field(default_factory=list)  # the running one is the first
    cycles: list = field(default_factory=list)  # in which each that has yet to start was pushed
    running: bool = False
    tokens: list = field(default_factory=list)  # the cycle in which each reaches the host


class Stepper:
    def __init__(self, design, values=False):
        self.design, self.values = design, values
        self.memories = {
            name: bytearray((row.initial or b"").ljust(row.nbytes, b"\0"))
            for name, row in design.memories.items()
        }
        self.host_arrays = {}  # by name and iteration
        self.descriptors = {}  # what the host last wrote, by tile and ID
        self.polls, self.rewrites = {}, {}  # the cycle of the first of each
        self.per_cycle = lcm(*(end.period.denominator for s in design.streams.values() for end in s.ends))
        self.tick = self.last_change = 0
        self.end = inf  # the run's last cycle
        self.signalled = False  # whether an actor has just done something that may free another at once
        self.locks = {name: Lock(lock.initial) for name, lock in design.locks.items()}
        self.fifos = {name: [Fifo(end.depth) for end in s.ends[1:]] for name, s in design.streams.items()}
        self.next_word = Counter()
        self.due = set()  # the ticks at which a word may come to be free to move
        self.queues = defaultdict(Queue)
        self.dram_free = defaultdict(
            Fraction
        )  # for each limit on DRAM, the cycle from which it has nothing to do
        self.spent = defaultdict(Counter)  # the cycles for each reason, by kernel or channel
        self.calls, self.words, self.lock_waits = Counter(), Counter(), Counter()
        self.unreleased = Counter()  # cycles in which an actor wanted credits that nobody had yet released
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
            self.tick = self._next_tick()
        for actor in self.actors:
            actor.stop()
        return [max(ends) for ends in zip(*self.arrivals.values(), strict=False)][: self.design.iterations]

    def _next_tick(self):
        """Between cycles, only a tick at which a word may move or that follows a change needs a step."""
        self.due = {tick for tick in self.due if tick > self.tick}
        if self.last_change == self.tick:
            return self.tick + 1
        return min(self.due | {(self.tick // self.per_cycle + 1) * self.per_cycle})

    def _step(self):
        place = 0
        while place < len(self.actors):
            if not self.actors[place].advance():
                place += 1
            elif self.signalled:
                place, self.signalled = 0, False

    def host_array(self, name, iteration):
        if (name, iteration) not in self.host_arrays:
            row, data = self.design.arrays[name], b""
            if row.feed and self.values:
                data = row.dtype.pack(row.feed.take(iteration * row.size, row.size)).tobytes()
            self.host_arrays[name, iteration] = bytearray(data.ljust(row.nbytes, b"\0"))
        return self.host_arrays[name, iteration]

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
                self.due.add(fifo.arrivals[-1])
        else:
            fifo = fifos[end - 1]
            if not (fifo.arrivals and fifo.arrivals[0] <= self.tick):
                return False
            fifo.arrivals.popleft()
            fifo.places.append(self.tick + self.per_cycle)
            self.due.add(fifo.places[-1])
        self.next_word[name, end] = self.tick + int(stream.ends[end].period * self.per_cycle)
        self.due.add(self.next_word[name, end])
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
        self.moved = Counter()  # words of each host array
        self.registers = Counter()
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
        lock, request = self.acquiring or (None, None)
        if request and request.issue <= self.cycle:
            self.stepper.lock_waits[lock] += 1
            if request.released is None or self.cycle < request.released:
                self.stepper.unreleased[lock, self.row.name] += 1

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

    def laps(self, count, body, condition=lambda: True):
        for _ in range(count or 0):
            yield from body()
        while count is None and condition():
            yield from body()
            if self.last_lap == self.cycle:  # A lap of an endless loop takes at least a cycle.
                yield from self.until(self.cycle + 1, "idle")
            else:
                self.last_lap = self.cycle

    def on_Loop(self, op):
        return self.laps(op.count, lambda: self.execute(op.body))

    def on_While(self, op):
        return self.laps(None, lambda: self.execute(op.body), lambda: self.value(op.condition))

    def on_If(self, op):
        return self.execute(op.body if self.value(op.condition) else op.otherwise)

    def value(self, scalar):
        return self.registers[scalar] if isinstance(scalar, ops.Register) else scalar

    def on_Compute(self, op):
        result = int(OPERATORS[op.operator](self.value(op.left), self.value(op.right))) % 2**64
        self.registers[op.target] = result - 2**64 * (result >= 2**63)

    def on_Load(self, op):
        memory, offset = self.stepper.memories[op.memory], self.value(op.offset)
        signed = np.dtype(op.dtype.array).kind == "i"
        self.registers[op.target] = int.from_bytes(memory[offset:][: op.dtype.bytes], "little", signed=signed)

    def on_Store(self, op):
        offset, value = self.value(op.offset), self.value(op.value) % 2**op.dtype.bits
        self.stepper.memories[op.memory][offset : offset + op.dtype.bytes] = value.to_bytes(
            op.dtype.bytes, "little"
        )
        yield from self.until(self.cycle + self.timing.store, "busy")

    def on_Delay(self, op):
        self.delayed += op.cycles
        if op.cycles:
            working = self.row.kind in ("core", "dma")
            yield from self.until(max(self.cycle, self.free_from) + op.cycles, "busy" if working else "idle")

    # Locks

    def lock_stall(self, op):
        kind = self.design.locks[op.lock].kind
        if self.row.kind == "core":
            return (
                "lock_input"
                if (kind == "full") != isinstance(op, ops.Release | ops.SetLock)
                else "lock_output"
            )
        return self.stream_stall if kind == "arbiter" and self.row.kind != "host" else "lock"

    def on_Acquire(self, op):
        self.times[op] += 1
        count = self.value(op.computed) if op.computed else op.count
        if (self.times[op] - 1) % op.every == 0 and (count > 0 or not op.computed):
            yield from self.request(op, Request(count))

    def on_AcquireEqual(self, op):
        return self.request(op, Request(op.value, equal=True))

    def request(self, op, request):
        lock = self.stepper.locks[op.lock]
        request.latency = self.design.locks[op.lock].latency or self.timing.lock_latency
        request.issue = max(self.cycle, self.next_lock_op)
        lock.requests.append(request)
        lock.serve()
        self.reason, self.acquiring = self.lock_stall(op), (op.lock, request)
        self.stepper.signalled = True
        if request.released is None:
            yield lambda: request.released is not None
        yield from self.until(max(request.issue, request.released + request.latency), self.reason)
        self.acquiring = None
        yield from self.after_lock_op()

    def on_Release(self, op):
        self.times[op] += 1
        count = self.value(op.computed) if op.computed else op.count
        if self.times[op] % op.every == 0 and (count > 0 or not op.computed):
            yield from self.give(op, count)

    def on_SetLock(self, op):
        self.stepper.locks[op.lock].credits.clear()
        return self.give(op, op.value)

    def give(self, op, count):
        stepper, lock = self.stepper, self.stepper.locks[op.lock]
        issue = max(self.cycle, self.next_lock_op)
        lock.credits += [issue] * count
        lock.changed = max(lock.changed, issue)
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
        yield from self.move(op, op.words, iter(()))
        yield self.cycle * self.stepper.per_cycle

    def on_Call(self, op):
        kernel, before = self.design.kernels[op.kernel], self.delayed
        yield from self.execute(op.body)
        busy, memory = (kernel.cycles, 0) if kernel.cycles is not None else self.cost(kernel, op)
        self.times[op.kernel] += 1
        self.stepper.calls[self.account] += 1
        yield from self.until(self.cycle + busy - (self.delayed - before), "busy")
        yield from self.until(self.cycle + memory, "memory")

    def cost(self, kernel, op):
        calls, layout, carrying = self.times[kernel.name], {}, 0
        tiles = []
        for binding in kernel.bindings + op.operands:
            block = calls // binding.hold if binding.hold else 0
            block = self.value(binding.index) if binding.index else block
            memory = self.design.memories[binding.copies[block % len(binding.copies)]]
            tiles += [memory.tile] if memory.tile not in tiles else []
            start = (memory.address or 0) + 10**6 * self.design.bank_pair * tiles.index(memory.tile)
            view = start + (binding.offset if isinstance(binding.offset, int) else 0)
            stop = (
                view + binding.nbytes if binding in op.operands and binding.nbytes else start + memory.nbytes
            )
            layout[binding.operand] = range(view, stop)
            last_call = binding.hold and (calls + 1) % binding.hold == 0
            if binding.overlap and last_call and not (binding.restart and (block + 1) % binding.restart == 0):
                carrying += binding.overlap_cycles
        if kernel.schedule is None:
            return carrying, 0
        cost = kernel.schedule.cost(layout, self.design.bank_pair, None)
        return cost.busy + carrying, cost.memory

    # Channels

    def on_Task(self, task, pushed=None):
        if task.runs != 0:
            asked = pushed if self.timing.prefetches and pushed is not None else self.cycle
            yield from self.until(asked + self.timing.start, self.dram_stall)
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
        left += op.header is not None
        carrier, whole = self.carry(op, stream.word) if self.stepper.values else iter(()), left
        most = max(1, self.design.dram.burst // stream.word) if self.row.dram and self.design.dram else left
        while left:
            words = min(left, most)
            yield from self.send_burst(op, stream, words, setup, carrier)
            setup, left = 0, left - words
        if op.memory in self.design.arrays:
            self.deliver(self.design.arrays[op.memory], whole, self.free_from + self.timing.drain)
        if arbiter:
            yield from self.on_Release(ops.Release(arbiter))

    def send_burst(self, op, stream, words, setup, carrier):
        burst = Burst(self.cycle, setup, stream.ends[op.end].period, words)
        self.burst, self.word_ticks = burst, []
        if not self.timing.continuous:
            start = self.cycle + setup
            if self.row.dram and self.design.dram:
                begins = self.dram_start(op, start, words * stream.word, words * burst.period)
                burst.dram_wait = begins - start
            yield from self.until(start + burst.dram_wait, self.stream_stall)
        yield from self.move(op, words, carrier)
        self.free_from = self.cycle + 1
        if not self.timing.continuous:
            yield from self.until(self.free_from, self.stream_stall)
        self.end_burst(words)

    def dram_start(self, op, cycle, nbytes, streaming):
        """A burst starts once DRAM turns to it, and so late that its last word doesn't outrun DRAM."""
        dram, free, starts = self.design.dram, self.stepper.dram_free, []
        reading = self.row.way == "mm2s"
        rates = dram.bytes_per_cycle, dram.reads if reading else dram.writes, reading and dram.channel_reads
        limits = dict(zip((None, reading, self), rates, strict=True))
        if memory := dram.memory_channels:
            steps = (range(0, d.wrap * d.step, d.step) if d.step else [0] for d in op.access.dimensions)
            addresses = [op.access.offset + sum(each) for each in product(*steps)]
            used = {address // memory.interleave % memory.number for address in addresses}
            goes_round = max(addresses) - min(addresses) >= memory.number * memory.interleave
            if goes_round and len(used) < memory.number:
                limits[tuple(sorted(used))] = len(used) * memory.bytes_per_cycle
        for limit, rate in limits.items():
            if rate:
                begins = max(cycle, free[limit])
                free[limit] = begins + nbytes / rate
                starts += ceil(begins), ceil(free[limit]) - ceil(streaming)
        return max(starts)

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

    def move(self, op, words, carrier):
        for _ in range(words):
            yield lambda: self.stepper.try_word(op.stream, op.end)
            self.word_ticks.append(self.stepper.tick)
            next(carrier, None)

    def carry(self, op, size):
        """Moves the data of one word at each step."""
        fifos = self.stepper.fifos[op.stream]
        memory = self.stepper.memories.get(op.memory) or self.iteration_of(op.memory)
        outer_first = op.access.dimensions[::-1]
        if op.header is not None:
            yield [fifo.words.append(op.header.to_bytes(size, "little")) for fifo in fifos]
        for place in product(*(range(-d.before, d.wrap + d.after) for d in outer_first)):
            axes = list(zip(place, outer_first, strict=True))
            start = size * (op.access.offset + sum(index * d.step for index, d in axes))
            if op.end:
                memory[start : start + size] = fifos[op.end - 1].words.popleft()
            else:
                inside = all(0 <= index < d.wrap for index, d in axes)
                for fifo in fifos:
                    fifo.words.append(
                        memory[start : start + size] if inside else op.pad_value.to_bytes(size, "little")
                    )
            yield

    def iteration_of(self, array):
        return self.stepper.host_array(
            array, self.moved[array] // self.design.arrays[array].shares[self.row.name]
        )

    def deliver(self, array, words, cycle):
        self.moved[array.name] += words
        if not array.feed and self.moved[array.name] % array.shares[self.row.name] == 0:
            self.stepper.arrive(array.name, self.row.name, cycle)

    def serve(self):
        queue = self.stepper.queues[self.row.name]
        while True:
            self.reason, queue.running = "idle", False
            if not queue.pushes:
                yield lambda: queue.pushes
            queue.running = True
            yield from self.on_Task(queue.pushes[0].task, queue.cycles.pop(0))
            if queue.pushes.pop(0).token:
                queue.tokens.append(self.cycle + self.timing.drain)
            self.stepper.signalled = True

    # The host

    def on_Push(self, op):
        stepper, queue = self.stepper, self.stepper.queues[op.channel]
        if op.polls and len(queue.pushes) == self.design.task_queue:
            stepper.polls.setdefault(op.channel, self.cycle)
            self.reason = "idle"
            yield lambda: len(queue.pushes) < self.design.task_queue
        if len(queue.pushes) < self.design.task_queue:
            self.write_descriptors(op)
            queue.pushes.append(op)
            queue.cycles.append(self.cycle)
        else:
            stepper.drops.append((op.channel, self.cycle))
        stepper.signalled = True
        yield from self.until(self.cycle + self.timing.push, "busy")
        for _ in op.task.chain[op.task.iterations :: op.task.iterations]:
            yield from self.until(self.cycle + self.timing.descriptor, "busy")

    def write_descriptors(self, op):
        stepper, tile = self.stepper, self.design.actors[op.channel].tile
        queues = [queue for name, queue in stepper.queues.items() if self.design.actors[name].tile == tile]
        unstarted = {
            d.id for queue in queues for push in queue.pushes[queue.running :] for d in push.task.chain
        }
        for descriptor in (each for each in op.task.chain if each.id is not None):
            if descriptor.id in unstarted and stepper.descriptors[tile, descriptor.id] != descriptor:
                stepper.rewrites.setdefault((op.channel, descriptor.id), self.cycle)
            stepper.descriptors[tile, descriptor.id] = descriptor

    def on_Wait(self, op):
        queue, self.reason = self.stepper.queues[op.channel], "idle"
        if not queue.tokens:
            yield lambda: queue.tokens
        yield from self.until(queue.tokens.pop(0), "idle")
        yield from self.until(self.cycle + self.timing.token, "busy")

    def on_Copy(self, op):
        array, memory, data = (
            self.design.arrays[op.array],
            self.stepper.memories[op.memory],
            self.iteration_of(op.array),
        )
        if array.feed:
            memory[: len(data)] = data
        else:
            data[:] = memory[: len(data)]
        self.deliver(array, array.shares[self.row.name], self.cycle)
