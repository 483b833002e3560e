"""These instructions move words between a memory and a stream, or between a memory and a host array.

A sender gathers its words when its descriptor starts, and a receiver scatters when its own ends. In watched DRAM
they do so piece by piece, since a design may stream through an array while it rewrites it.
"""

from dataclasses import replace

from tilesim.design import ops
from tilesim.design.addresses import pieces
from tilesim.native.primitives import address_of, memmove
from tilesim.sim.actor import WORDS, Actor, Event, Instruction
from tilesim.sim.arrays import Share, Writer
from tilesim.sim.assembler import Assembler, assembles
from tilesim.sim.state import LONG_AGO
from tilesim.sim.stream import Stream
from tilesim.sim.trace import Log, Track
from tilesim.sim.windows import Window
from tilesim.sim.world import DramPort

_PIECES = 16


class Transfer(Instruction):
    """This starts a transfer. The actor sleeps until its last word, or that of its first burst, has passed."""

    stream: Stream
    end: int
    words: int
    before: int  # words in the earlier pieces of its descriptor
    word: int  # bytes
    setup: int  # cycles before the first word
    work: int  # cycles that it takes if nothing holds it up
    burst: int  # words that DRAM grants at a time, or 0
    dram_ports: list[DramPort]
    continuous: bool
    drain: int
    feeds: bool  # whether it sends an iteration's input
    writer: Writer | None
    watched: int  # its number for the hazard checks, or -1

    # Only a run with values has these.
    window: Window | None
    address: int  # of the memory
    reader: Share | None
    stamps: Log | None

    def __init__(self, whole: ops.Transfer, piece: ops.Access, before: int, code: Assembler) -> None:
        super().__init__(whole)
        op, self.before = replace(whole, access=piece), before
        world, actor, timing = code.world, code.actor, code.timing
        self.stream = stream = world.streams[op.stream]
        self.end, self.words, self.word = op.end, op.words, stream.row.word
        stream.longest[op.end] = max(stream.longest[op.end], op.words)
        self.setup = 0 if before else timing.gap + (0 if op.end else stream.row.header)
        self.work = self.setup + self.cycles(self.words)
        dram = code.design.dram
        self.burst = max(1, dram.burst // self.word) if dram and actor.row.dram else 0
        limits = dram.limits(actor.name, actor.row.way, whole.access) if dram and actor.row.dram else {}
        self.dram_ports = [world.dram_ports.setdefault(key, DramPort(rate)) for key, rate in limits.items()]
        self.continuous, self.drain = timing.continuous, timing.drain
        array = code.design.arrays.get(op.memory)
        self.feeds = bool(array and not op.end and not array.once)
        self.writer = world.outputs.writers[op.memory, actor.name] if array and op.end else None
        self.watched = world.hazards.transfer_number(op) if world.hazards else -1
        self.window, self.address, self.reader, self.stamps = None, 0, None, None
        if not world.values:
            return
        self.window = Window(op, self.word, array.nbytes if array else len(world.memories[op.memory]))
        if not array:
            self.address = address_of(world.memories[op.memory])
        elif not op.end:
            self.reader = world.inputs.reader(array, actor.name)
        elif array.stamped:
            self.stamps = world.stamp_log(array, stream.flow.ticks)

    def cycles(self, words: int) -> int:
        """Returns the cycles that so many words take at this end's own rate."""
        flow = self.stream.flow
        return -(words * flow.periods[self.end] // -flow.ticks)

    def first(self, actor: Actor) -> int:
        """Returns the stream's count of words when the transfer started."""
        return self.stream.flow.posted[self.end] - self.words + actor.left

    def execute(self, actor: Actor) -> bool:
        start = actor.ready if self.continuous else actor.now + self.setup
        if self.watched >= 0 and actor.world.hazards:
            actor.turns += 0 if self.before else 1
            actor.world.hazards.gathered(actor.rank, actor.turns, self.watched, actor.now)
        if self.feeds:
            actor.world.inputs.sent(start)
        if self.window and not self.end and self.stream.fifo:
            address = self.address
            if self.reader:
                address = self.reader.current()
                self.reader.moved += self.words
            self.window.gather(self.stream.fifo.put(self.window.nbytes), address)
        if self.burst:
            actor.left = self.words
            return self.next_burst(actor, self.setup)
        actor.reason, actor.work = actor.stream_reason, self.work
        return self.stream.post(actor, self.end, self.words, start)

    def next_burst(self, actor: Actor, setup: int) -> bool:
        words = min(actor.left, self.burst)
        streaming = self.cycles(words)
        start = actor.now + setup
        for port in self.dram_ports:
            start = max(start, port.start(actor.now + setup, words * self.word, streaming))
        actor.left -= words
        actor.reason, actor.work = actor.stream_reason, setup + streaming
        actor.dram_wait = start - actor.now - setup
        return self.stream.post(actor, self.end, words, start)

    def finish(self, actor: Actor) -> None:
        stream, writer = self.stream, self.writer
        actor.totals[WORDS] += self.words
        if self.watched >= 0 and actor.world.hazards:
            actor.world.hazards.transferred(actor.rank, actor.turns, self.watched, actor.began, actor.now)
            actor.began = LONG_AGO
        if self.window and self.end and stream.fifo:
            address = writer.current() if writer else self.address
            self.window.scatter(stream.fifo.take(self.end, self.window.nbytes), address)
        if writer:
            if self.stamps:
                for word in range(self.first(actor), stream.flow.posted[self.end]):
                    self.stamps.append(stream.flow.time(self.end, word))
            _deliver(actor, writer, self.words, actor.now + self.drain)

    def blame(self, actor: Actor, track: Track, cycle: int) -> None:
        self.stream.blame(track, self.end)
        # A few words may pass through the FIFOs long before the rest begin to flow.
        track.waited = self.delay(actor, min(self.stream.flow.deepest, self.words // 16))

    def delay(self, actor: Actor, word: int) -> int:
        """Returns the cycles by which one of the transfer's words was late. Bursts are too short to matter."""
        if self.burst:
            return 0
        flow = self.stream.flow
        passed = flow.time(self.end, flow.firsts[self.end] + word) // flow.ticks
        return max(0, passed - actor.now - self.setup - self.cycles(word))

    def stop(self, actor: Actor, cycle: int) -> None:
        passed = self.stream.passed(self.end, cycle)
        actor.totals[WORDS] += passed - self.first(actor)
        if actor.track and passed > self.first(actor):
            actor.track.waited = self.delay(actor, 0)
        actor.work = max(0, actor.work - self.cycles(self.stream.flow.posted[self.end] - passed))

    def provides(self) -> list[Event]:
        return [Event("words", self.stream.row.name, self.end)]

    def awaits(self) -> list[Event]:
        return self.stream.awaited()

    def moved(self, actor: Actor) -> int:
        return self.before + self.stream.flow.certain(self.end) - self.first(actor)


class TransferEnd(Instruction):
    """This completes the transfer before it, or starts its next burst."""

    transfer: Transfer

    def __init__(self, transfer: Transfer) -> None:
        super().__init__(transfer.op)
        self.transfer = transfer

    def execute(self, actor: Actor) -> bool:
        transfer, flow = self.transfer, self.transfer.stream.flow
        if transfer.watched >= 0 and actor.began < 0:  # the stream forgets the times of earlier bursts
            actor.began = flow.time(transfer.end, transfer.first(actor)) // flow.ticks
        if actor.left:
            actor.pc -= 1
            return transfer.next_burst(actor, 0)
        transfer.finish(actor)
        return False


@assembles(ops.Transfer)
def _transfer(op: ops.Transfer, code: Assembler) -> None:
    arbiter = None if op.end else code.design.streams[op.stream].arbiter
    code.add([ops.Acquire(arbiter)] if arbiter else [])
    before = 0
    for piece in _pieces(op, code):
        code.emit(transfer := Transfer(op, piece, before, code))
        code.emit(TransferEnd(transfer))
        before += piece.words
    code.add([ops.Release(arbiter, ends=(arbiter, 1))] if arbiter else [])


def _pieces(op: ops.Transfer, code: Assembler) -> list[ops.Access]:
    """A piece is whole bursts, so cutting a transfer changes no cycle."""
    design, memory = code.design, code.design.memories.get(op.memory)
    if not (design.dram and code.actor.row.dram and memory and memory.watched and op.header is None):
        return [op.access]
    return pieces(op.access, _PIECES, max(1, design.dram.burst // design.streams[op.stream].word))


def _deliver(actor: Actor, writer: Writer, words: int, cycle: int) -> None:
    world = actor.world
    if world.outputs.received(writer, words, cycle):
        world.stop(world.outputs.last_end)


@assembles(ops.Copy)
class Copy(Instruction):
    nbytes: int
    feeds: bool
    writer: Writer | None
    watched: int  # the memory's number for the hazard checks, or -1
    address: int  # of the memory, or 0 in a run without values
    reader: Share | None

    def __init__(self, op: ops.Copy, code: Assembler) -> None:
        super().__init__(op)
        world, name, array = code.world, code.actor.name, code.design.arrays[op.array]
        self.nbytes = min(array.nbytes, code.design.memories[op.memory].nbytes)
        self.feeds = bool(array.feed and not array.once)
        self.writer = None if array.feed else world.outputs.writers[op.array, name]
        self.watched = world.hazards.number(op.memory) if world.hazards else -1
        self.address = address_of(world.memories[op.memory]) if world.values else 0
        self.reader = world.inputs.reader(array, name) if array.feed and world.values else None

    def execute(self, actor: Actor) -> bool:
        if self.watched >= 0 and actor.world.hazards:
            actor.turns += 1
            writing = self.writer is None
            actor.world.hazards.touched(
                actor.rank, actor.turns, self.watched, 0, self.nbytes, writing, actor.now
            )
        if self.feeds:
            actor.world.inputs.sent(actor.now)
        if self.reader:
            memmove(self.address, self.reader.current(), self.nbytes)
            self.reader.moved += self.reader.share
        if self.writer:
            if self.address:
                memmove(self.writer.current(), self.address, self.nbytes)
            _deliver(actor, self.writer, self.writer.share, actor.now)
        return False
