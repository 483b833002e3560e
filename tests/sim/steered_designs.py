"""Seeded random Designs whose core follows its data, and whose host drives every transfer.

A launch copies an input into DRAM, sends it through a core to a second DRAM memory, and moves that to a third
with a header and padding. Some designs lack a token, a signal or a credit, and stick.
"""

from fractions import Fraction
from typing import get_args

import numpy as np

from tests.sim.wild_designs import HERE, PERIODS, ByAddress, Rows
from tilesim.design import ops, tables
from tilesim.design.dram import Dram
from tilesim.design.ops import (
    Access,
    Acquire,
    Compute,
    Delay,
    Descriptor,
    Dimension,
    Register,
    Release,
    Task,
    Transfer,
)
from tilesim.dsl import int8, int16, int32, uint8, uint16

BLOCK, BLOCKS = 4, 6  # words, and blocks in a launch
WORDS = BLOCK * BLOCKS
SLOT, LEFT, AT, END, A, B, TEST, ONE = map(Register, ["slot", "left", "at", "end", "a", "b", "test", "one"])


class Noise:
    def take(self, start, count):
        return np.random.default_rng(start).integers(-(2**31), 2**31, count, np.int32)


class _Builder(Rows):
    def __init__(self, seed, iterations, on_data):
        super().__init__(seed)
        self.iterations, self.on_data = iterations, on_data
        self.fault = self.random.choice([None] * 9 + ["token", "signal", "credit"])
        self.depth = self.random.randint(1, 3)

    def memory(self, words, **more):
        return self.add("memories", tables.Memory, dtype=int32, nbytes=4 * words, **more)

    def stream(self):
        latency = self.random.randint(1, 6)
        sender = tables.StreamEnd(self.random.choice(PERIODS))
        receiver = tables.StreamEnd(self.random.choice(PERIODS), latency, self.random.randint(1, 20))
        return self.add("streams", tables.Stream, ends=(sender, receiver), word=4, dtype=int32)

    def channel(self, end, program=(), **more):
        return self.actor("dma", program, way="s2mm" if end else "mm2s", **more)

    def ring(self, stream, end):
        """The copies of the ring lie side by side in one memory."""
        memory = self.memory(BLOCK * self.depth, address=self.random.randrange(64))
        free, full = self.lock("free", self.depth), self.lock("full", 0)
        takes, gives = (free, full) if end else (full, free)
        transfers = (
            Transfer(stream, end, memory, ops.contiguous(BLOCK, BLOCK * n)) for n in range(self.depth)
        )
        chain = tuple(Descriptor(Acquire(takes), each, Release(gives, ends=(takes, 1))) for each in transfers)
        self.channel(end, (Task(chain, None),))
        return memory, free, full

    def element(self, source, target):
        """Works on one word, in a time that depends on it."""
        random = self.random
        divisor = Compute(B, "|", B, 1)
        steps = [
            Compute(random.choice([A, B]), operator, A, B if operator in "/%" else random.choice([B, 7, -3]))
            for operator in random.choices(get_args(ops.Operator), k=6)
        ]
        return (
            ops.Load(A, source, AT, int32),
            ops.Load(B, source, AT, random.choice([int8, uint8, int16, uint16])),
            *(op for step in steps for op in (divisor, step)),
            Compute(TEST, "&", A, 1),
            ops.If(TEST, (Delay(random.randint(0, 9)),), (Delay(random.randint(0, 2)),)),
            Compute(A, "^", A, B),
            ops.Store(A, target, AT, random.choice([int32, int32, int16])),
        )

    def core(self, inward, outward, start):
        (source, in_free, in_full), (target, out_free, out_full) = self.ring(inward, 1), self.ring(outward, 0)
        tables_ = tuple(self.memory(8, address=self.random.randrange(64)) for _ in range(3))
        operands = (
            ops.Binding("in", "in", (source,), 4, offset=AT),
            ops.Binding("table", "in", tables_, 8, index=LEFT, offset=4),
        )
        kernel = self.add(
            "kernels", tables.Kernel, bindings=(), schedule=ByAddress(self.random.randint(1, 30))
        )
        words = (*self.element(source, target), Compute(AT, "+", AT, 4), Compute(TEST, "<", AT, END))
        block = (
            Acquire(in_full, computed=ONE),
            Acquire(out_free),
            Acquire(out_free, computed=Register("zero")),
            Compute(AT, "*", SLOT, 4 * BLOCK),
            ops.Call(kernel, operands=operands),
            Compute(END, "+", AT, 4 * BLOCK),
            Compute(TEST, "+", 0, int(self.on_data)),
            ops.While(TEST, words if self.on_data else ()),
            Release(in_free, ends=(in_full, 1), computed=None if self.fault != "credit" else SLOT),
            Release(out_full, ends=(out_free, 1), computed=ONE),
            Compute(SLOT, "+", SLOT, 1),
            Compute(SLOT, "%", SLOT, self.depth),
            Compute(LEFT, "-", LEFT, 1),
        )
        self.actor("core", (Compute(ONE, "+", 0, 1), ops.Loop(None, (*start, ops.While(LEFT, block)))))

    def signal(self):
        """Returns how the host tells the core its count of blocks, and how the core learns it."""
        word, go = self.memory(2), self.lock("full", 0)
        store, load = ops.Store(BLOCKS, word, 4, int32), ops.Load(LEFT, word, 4, int32)
        if self.random.random() < 0.5:
            taken = self.random.choice([ops.SetLock(go, 0), Acquire(go, 2)])
            return (store, ops.SetLock(go, 2)), (ops.AcquireEqual(go, 2), load, taken)
        poll = Delay(self.random.choice([0, 1, 5])), load, Compute(TEST, "==", LEFT, 0)
        return (store,), (Compute(TEST, "+", 0, 1), ops.While(TEST, poll), ops.Store(0, word, 4, int32))

    def push(self, channel, transfer, token=True):
        descriptor = Descriptor(transfer=transfer, id=self.random.randrange(12))
        return ops.Push(channel, Task((descriptor,), 1), HERE, token, polls=True)

    def design(self):
        random, whole = self.random, 1 + 8 * BLOCKS
        given, scratch, result = (self.memory(n, in_dram=True) for n in (WORDS, WORDS, whole))
        inward, outward, across = self.stream(), self.stream(), self.stream()
        tell, learn = self.signal()
        self.core(inward, outward, learn)
        send, collect, read, write = (
            self.channel(end % 2, drain=random.randint(0, 30), dram=True) for end in range(4)
        )
        name = f"actors{len(self.tables['actors'])}"
        x, y = (
            self.add(
                "arrays", tables.HostArray, dtype=int32, shape=(n,), nbytes=4 * n, shares={name: n}, feed=feed
            )
            for n, feed in ((WORDS, Noise()), (whole, None))
        )
        columns = Access(0, (Dimension(BLOCK, BLOCKS, 1, 3), Dimension(BLOCKS, 1)))
        blocks = (Transfer(inward, 0, given, ops.contiguous(BLOCK, at)) for at in range(0, WORDS, BLOCK))
        launch = (
            ops.Copy(x, given),
            *(tell if self.fault != "signal" else ()),
            self.push(collect, Transfer(outward, 1, scratch, ops.contiguous(WORDS))),
            *(self.push(send, block, token=False) for block in blocks),
            ops.Wait(collect),
            self.push(write, Transfer(across, 1, result, ops.contiguous(whole)), self.fault != "token"),
            self.push(read, Transfer(across, 0, scratch, columns, pad_value=0xABCD, header=77)),
            ops.Wait(write),
            ops.Copy(y, result),
        )
        self.actor("host", (ops.Loop(self.iterations, launch),))
        return self.finished(
            self.iterations, Dram(Fraction(random.randint(4, 24), 2), random.choice([16, 64]))
        )


def steered_design(seed, iterations=3, on_data=True):
    """Unless it works `on_data`, the core follows only what the host writes."""
    return _Builder(seed, iterations, on_data).design()
