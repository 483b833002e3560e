"""Seeded random Designs, written straight into the tables, so that they mix what no mapper would.

They have host tasks, DRAM bursts, endless rings, held and overlapping blocks, shared cores, kernels on streams,
packet arbiters, shallow FIFOs, and descriptors of very different lengths. Some have a fault, and stick.
"""

from fractions import Fraction
from math import ceil, lcm
from random import Random

from tilesim.design import ops, tables
from tilesim.design.dram import Dram
from tilesim.design.ops import Acquire, Call, Delay, Descriptor, Loop, Move, Release, Task, Transfer
from tilesim.dsl import int32
from tilesim.kernel.schedule import Cost
from tilesim.spec.diagnostics import Location

HERE = Location("wild")
PERIODS = [Fraction(1)] * 5 + [Fraction(5, 4), Fraction(5, 3), Fraction(3), Fraction(1, 2)]


class ByAddress:
    """A call's cost depends on which copies it works on."""

    def __init__(self, busy):
        self.busy, self.peak_macs = busy, 1 + busy % 3

    def cost(self, layout, region, counts=None):
        return Cost(self.busy, sum(span.start for span in layout.values()) % 3, 7, 0)


class Rows:
    """This gathers a Design's rows, and gives each actor a random timing."""

    def __init__(self, seed):
        self.random, self.costs = Random(seed), Random(-seed)
        self.tables = {name: {} for name in ("memories", "arrays", "locks", "streams", "kernels", "actors")}

    def add(self, table, row, **fields):
        name = f"{table}{len(self.tables[table])}"
        self.tables[table][name] = row(name=name, owner=name, location=HERE, **fields)
        return name

    def lock(self, kind, initial, **more):
        return self.add("locks", tables.Lock, kind=kind, initial=initial, **more)

    def actor(self, kind, program, drain=0, **more):
        pick = self.random.randint
        timing = tables.Timing(
            pick(1, 7), pick(0, 3), pick(0, 1), pick(0, 2), pick(0, 1) * 30, drain, wake=pick(0, 9)
        )
        costs = self.costs.randint
        timing = timing._replace(prefetches=bool(costs(0, 1)))
        if kind == "host":
            timing = timing._replace(
                push=timing.lock_interval, descriptor=costs(0, 2), token=costs(0, 2), store=costs(0, 2)
            )
        timing = tables.Timing(continuous=True) if kind == "port" else timing
        return self.add("actors", tables.Actor, kind=kind, program=program, timing=timing, **more)

    def finished(self, iterations, dram):
        rates = (self.costs.choice([None, Fraction(self.costs.randint(6, 30), 3)]) for _ in range(3))
        dram = dram and Dram(dram.bytes_per_cycle, dram.burst, *rates)
        limits = {"word": 4, "bank_pair": 64, "lock_limit": 7, "task_queue": 4}
        return tables.Design("wild", Fraction(10**9), iterations, **self.tables, **limits, dram=dram)


class _Builder(Rows):
    def __init__(self, seed, watched, brief):
        super().__init__(seed)
        random = self.random
        self.watched = watched
        self.words = random.choice([12, 48, 240])  # that every stream carries in an iteration
        self.iterations = (
            random.choice([1, 2, 5]) if random.random() < 0.3 else random.randint(600, 1500) // self.words
        )
        self.words *= 4 if self.iterations < 6 else 1
        if brief:
            self.words, self.iterations = min(self.words, 48), min(self.iterations, 4)
        self.pushes, self.waits = [], []
        self.faulty = random.random() < 0.2
        self.arbiter = self.lock("arbiter", 1, latency=1)

    def block(self):
        return self.random.choice(
            [size for size in (2, 3, 4, 6, 12, 48, self.words) if self.words % size == 0]
        )

    def times(self, count):
        """How often a loop runs that should run `count` times an iteration. None is for ever."""
        if self.faulty and self.random.random() < 0.2:
            return count * self.iterations * 2 // 3
        return None if self.random.random() < 0.2 else count * self.iterations

    def stream(self, levels, packets=False):
        random, name = self.random, f"streams{len(self.tables['streams'])}"
        ends = [tables.StreamEnd(random.choice(PERIODS))]
        for _ in range(random.choice([1, 1, 1, 2]) if levels else 1):
            latency = random.randint(1, 6)
            depth = random.randint(1, 3) if random.random() < 0.1 else 2 * latency + random.randint(2, 9)
            ends.append(tables.StreamEnd(random.choice(PERIODS), latency, depth))
        arbiter = self.arbiter if packets and not levels and random.random() < 0.5 else None
        self.add(
            "streams",
            tables.Stream,
            ends=tuple(ends),
            word=4,
            dtype=int32,
            arbiter=arbiter,
            header=bool(arbiter),
        )
        for end in range(1, len(ends)):
            stage = random.choice([self.tile, self.tile, self.buffer, self.filter]) if levels else self.port
            stage(name, end, levels - 1)
        return name

    def port(self, stream, end, levels=0):
        random, name = self.random, f"actors{len(self.tables['actors'])}"
        shares, feed = {name: self.words}, None if end else object()
        array = self.add(
            "arrays",
            tables.HostArray,
            dtype=int32,
            shape=(self.words,),
            nbytes=4 * self.words,
            shares=shares,
            feed=feed,
        )
        size, way = max(self.block(), self.block()), "s2mm" if end else "mm2s"
        chain = [Transfer(stream, end, array, ops.contiguous(size, at)) for at in range(0, self.words, size)]
        task, kind = Task(tuple(Descriptor(transfer=op) for op in chain), len(chain)), random.random()
        if kind < 0.5:
            pause = [Delay(random.randint(1, 300))] * (not end and random.random() < 0.3)
            self.actor("port", (Loop(self.iterations, (*pause, *chain)),), way=way)
        else:
            program = (Loop(self.iterations, (task,)),) if kind < 0.75 else ()
            self.actor("dma", program, random.randint(0, 40), way=way, dram=True)
            self.pushes += [] if program else [ops.Push(name, task, HERE)]
            self.waits += [ops.Wait(name)] if not program and (end or random.random() < 0.7) else []

    def fifo(self, size):
        depth = self.random.randint(1, 3)
        copies = tuple(
            self.add("memories", tables.Memory, dtype=int32, nbytes=4 * size, address=n, watched=self.watched)
            for n in range(depth)
        )
        return size, copies, self.lock("free", depth), self.lock("full", 0)

    def ring(self, fifo, stream, end):
        size, copies, free, full = fifo
        takes, gives = (free, full) if end else (full, free)
        if self.watched and self.random.random() < 0.3:
            copies = copies[::-1] if self.random.random() < 0.5 else copies[:1]  # the wrong ones
        release = Release(gives, ends=(takes, 1) if self.random.random() < 0.9 else None)
        chain = [
            Descriptor(Acquire(takes), Transfer(stream, end, c, ops.contiguous(size)), release)
            for c in copies
        ]
        self.actor(
            "dma", (Task(tuple(chain), self.times(self.words // size)),), way="s2mm" if end else "mm2s"
        )

    def buffer(self, stream, end, levels):
        fifo = self.fifo(self.block())
        self.ring(fifo, stream, end)
        self.ring(fifo, self.stream(levels, packets=True), 0)

    def tile(self, stream, end, levels):
        """One or two kernels in a row, on one core."""
        random = self.random
        fifos = [self.fifo(self.block()) for _ in range(random.choice([2, 2, 3]))]
        if len(fifos) == 3:
            fifos[1] = self.fifo(self.words // lcm(self.words // fifos[0][0], self.words // fifos[2][0]))
        calls = lcm(*(self.words // fifo[0] for fifo in fifos))
        body = [op for pair in zip(fifos, fifos[1:], strict=False) for op in self.firing(*pair, calls)]  # noqa: RUF007
        self.ring(fifos[0], stream, end)
        self.actor("core", (Loop(self.times(calls), tuple(body)),))
        self.ring(fifos[-1], self.stream(levels, packets=True), 0)

    def firing(self, source, target, calls):
        (_, ins, in_free, in_full), (_, outs, out_free, out_full) = source, target
        hold_in, hold_out = (calls * fifo[0] // self.words for fifo in (source, target))
        overlap = self.random.choice([(0, 0, 0), (4, 5, 0), (4, 5, 3)])
        bindings = (
            ops.Binding("in", "in", ins, 4 * source[0], hold_in, *overlap),
            ops.Binding("out", "out", outs, 4 * target[0], hold_out),
        )
        cost = ByAddress(self.random.randint(1, ceil(4 * self.words / calls)))
        kernel = self.add("kernels", tables.Kernel, bindings=bindings, schedule=cost)
        return (
            ops.Turn(kernel),
            Acquire(in_full, every=hold_in),
            Acquire(out_free, every=hold_out),
            Call(kernel),
            Release(in_free, every=hold_in, ends=(in_full, 1)),
            Release(out_full, every=hold_out, ends=(out_free, 1)),
        )

    def filter(self, stream, end, levels):
        """A kernel that reads one stream and writes another."""
        size, onward = self.block(), self.stream(levels)
        words, cycles = (2 if size % 2 == 0 else 3), self.random.randint(1, 5)
        beat = Move(stream, end, words, "in"), Delay(cycles), Move(onward, 0, words, "out")
        kernel = self.add("kernels", tables.Kernel, bindings=(), cycles=size // words * cycles + 3)
        call = Call(kernel, (Loop(size // words, beat),))
        self.actor("core", (Loop(self.times(self.words // size), (call,)),))

    def design(self):
        random = self.random
        for _ in range(random.choice([1, 1, 1, 2])):
            self.port(self.stream(random.randint(1, 2)), 0)
        if self.pushes:
            self.actor("host", (Loop(self.iterations, (*self.pushes, *self.waits)),))
        if self.faulty and random.random() < 0.5:  # a loop that spins, and may overflow a lock
            body = random.choice([(Delay(40),), (Delay(900), Release(self.lock("full", 0)))])
            self.actor("core", (Loop(None, body),))
        dram = Dram(Fraction(random.randint(4, 24), random.choice([1, 2, 3])), random.choice([16, 40, 256]))
        return self.finished(self.iterations, dram)


def wild_design(seed, watched=False, brief=False):
    """A `brief` one is short enough for the stepper."""
    return _Builder(seed, watched, brief).design()
