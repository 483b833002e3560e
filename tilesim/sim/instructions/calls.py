"""These instructions call kernels, and move the words of a kernel's streams."""

from tilesim.design import ops
from tilesim.native.primitives import WORD, memmove, peek, poke
from tilesim.native.structs import Other
from tilesim.sim.actor import CALLS, CASCADE, MACS, MEMORY, PEAK, ROW, STREAM, Actor, Event, Instruction
from tilesim.sim.assembler import Assembler, assembles
from tilesim.sim.callsite import BUSY_CYCLES, FIRST_FRAME, FRAME, MULTIPLIES, STALL_CYCLES, CallSite
from tilesim.sim.state import LONG_AGO, Record
from tilesim.sim.stream import Stream
from tilesim.sim.trace import Track


@assembles(ops.Turn)
class Turn(Instruction):
    account: int

    def __init__(self, op: ops.Turn, code: Assembler) -> None:
        super().__init__(op)
        actor = code.actor
        if op.kernel not in actor.account_names:
            actor.account_names.append(op.kernel)
            actor.totals += [0] * ROW
        self.account = actor.account_names.index(op.kernel) * ROW

    def execute(self, actor: Actor) -> bool:
        actor.account = self.account
        return False


class Call(Instruction):
    """This runs a whole call, or the rest of one whose body took `spent` of its cycles."""

    site: CallSite
    whole: bool
    spent: int

    def __init__(self, op: ops.Call, site: CallSite) -> None:
        super().__init__(op)
        self.site, self.whole = site, not op.body
        delays = ((inner, times) for inner, times in ops.walk(op.body) if isinstance(inner, ops.Delay))
        self.spent = sum(delay.cycles * (times or 0) for delay, times in delays)

    def execute(self, actor: Actor) -> bool:
        site, kernel = self.site, self.site.kernel
        if self.whole:
            site.prepare(actor, False)
        if site.function:
            status = site.run()
            assert status == 0
            if site.counted:
                site.count(site.row)
        kernel.calls += 1
        table, row, totals, account = site.table, site.row, actor.totals, actor.account
        busy = table[row + BUSY_CYCLES] - self.spent
        for overlap in site.overlaps:
            busy += overlap.carry(actor, kernel.calls)
        totals[account + CALLS] += 1
        totals[account + MACS] += table[row + MULTIPLIES]
        totals[account + PEAK] += table[row + MULTIPLIES] * kernel.weight
        end = actor.now + busy + table[row + STALL_CYCLES]
        start = actor.now if self.whole else actor.began
        kernel.spent += end - start
        if end - start > kernel.longest:
            kernel.longest = end - start
        if actor.track:
            actor.track.called(start, end, kernel.number, kernel.calls)
        actor.turns += 1
        if site.watched:
            site.check(row, kernel.calls - 1, actor.turns, start, end)
        actor.began = LONG_AGO
        if end <= actor.now:
            return False
        actor.reason, actor.work = MEMORY, busy
        return actor.wake_at(end)


class Port(Record):
    """A port is a kernel's end of a stream or the cascade. The kernel reads or writes it as a buffer."""

    site: CallSite
    nbytes: int  # of a call
    cursor: int  # the place in the frame of the address of the kernel's next byte
    fed_until: int  # and of the end of what it has been fed
    moved: Other  # bytes, in this call

    def __init__(self, site: CallSite, operand: str) -> None:
        assert site.code and site.kernel.row.program
        source, operands = site.code.source, site.kernel.row.program.operands
        self.site, self.moved = site, 0
        self.nbytes = next(each.nbytes for each in operands if each.name == operand)
        self.cursor, self.fed_until = source.address[operand] * WORD, source.fed_until.get(operand, 0) * WORD

    def advance(self, nbytes: int) -> int:
        """Returns the address of the next bytes that the stream brings or takes."""
        self.moved += nbytes
        assert self.moved <= self.nbytes
        return peek(self.site.table[self.site.row + FIRST_FRAME] + self.cursor) + self.moved - nbytes

    def feed(self, source: int, nbytes: int) -> None:
        address = self.advance(nbytes)
        memmove(address, source, nbytes)
        poke(self.site.table[self.site.row + FRAME] + self.fed_until, address + nbytes)

    def take(self, target: int, nbytes: int) -> None:
        """The kernel runs only when it is asked for output that it hasn't yet made."""
        address, cursor = self.advance(nbytes), self.site.table[self.site.row + FRAME] + self.cursor
        if peek(cursor) < address + nbytes:
            self.site.run()
            assert peek(cursor) >= address + nbytes
        memmove(target, address, nbytes)


class Enter(Instruction):
    """This begins a call that has a body."""

    site: CallSite
    ports: list[Port]

    def __init__(self, op: ops.Call, site: CallSite) -> None:
        super().__init__(op)
        self.site, self.ports = site, []

    def execute(self, actor: Actor) -> bool:
        actor.began = actor.now
        self.site.prepare(actor, self.site.function is not None)
        for port in self.ports:
            port.moved = 0
        return False


@assembles(ops.Call)
def _call(op: ops.Call, code: Assembler) -> Call:
    site = code.world.shared(CallSite, (code.actor, op.kernel, op.operands, op.scalars), op, code)
    if op.body:
        code.emit(Enter(op, site))
        code.enclosing.append(code.actor.code[-1])
        code.add(op.body)
        code.enclosing.pop()
    return Call(op, site)


class Move(Instruction):
    stream: Stream
    end: int
    words: int
    nbytes: int
    reason: int
    port: Port | None  # None if no kernel computes the words

    def __init__(self, op: ops.Move, code: Assembler) -> None:
        super().__init__(op)
        self.stream = stream = code.world.streams[op.stream]
        stream.longest[op.end] = max(stream.longest[op.end], op.words)
        self.end, self.words, self.nbytes = op.end, op.words, op.words * stream.row.word
        self.reason, self.port = CASCADE if stream.row.cascade else STREAM, None
        for call in code.enclosing:
            if isinstance(call, Enter) and call.site.function:
                self.port = code.world.shared(Port, (call.site, op.operand), call.site, op.operand)
                call.ports += [] if self.port in call.ports else [self.port]

    def execute(self, actor: Actor) -> bool:
        if self.stream.fifo and not self.end:
            address = self.stream.fifo.put(self.nbytes)
            if self.port:
                self.port.take(address, self.nbytes)
        actor.reason = self.reason
        return self.stream.post(actor, self.end, self.words, actor.now)

    def blame(self, actor: Actor, track: Track, cycle: int) -> None:
        self.stream.blame(track, self.end)

    def provides(self) -> list[Event]:
        return [Event("words", self.stream.row.name, self.end)]

    def awaits(self) -> list[Event]:
        return self.stream.awaited()


class MoveEnd(Instruction):
    """This hands the words that the move before it waited for to the kernel."""

    move: Move

    def __init__(self, move: Move) -> None:
        super().__init__(move.op)
        self.move = move

    def execute(self, actor: Actor) -> bool:
        move = self.move
        if move.stream.fifo:
            address = move.stream.fifo.take(move.end, move.nbytes)
            if move.port:
                move.port.feed(address, move.nbytes)
        return False


@assembles(ops.Move)
def _move(op: ops.Move, code: Assembler) -> MoveEnd | None:
    code.emit(move := Move(op, code))
    return MoveEnd(move) if op.end and code.world.values else None
