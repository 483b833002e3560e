"""An actor is a core, a DMA channel, a port or the host. It runs instructions, and gives each cycle a reason."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Self

from tilesim.design import tables
from tilesim.design.ops import Op
from tilesim.native.structs import Cycle, Exact, Total
from tilesim.sim.run import Account
from tilesim.sim.state import LONG_AGO, NEVER, Period, Record

if TYPE_CHECKING:
    from tilesim.sim.trace import Track
    from tilesim.sim.world import World

# An actor is due in a cycle, or else it is one of these.
BLOCKED = -1  # Only another actor can say when it wakes.
FINISHED = -2

# An account is a row of totals: the cycles spent for each reason, then the work that was done.
REASONS = (
    "idle",
    "busy",
    "lock",
    "lock_input",
    "lock_output",
    "memory",
    "stream",
    "cascade",
    "starved",
    "backpressure",
)
IDLE, BUSY, LOCK, LOCK_INPUT, LOCK_OUTPUT, MEMORY, STREAM, CASCADE, STARVED, BACKPRESSURE = range(
    len(REASONS)
)
CALLS, WORDS, MACS, PEAK, DRAM_WAIT, ROW = range(len(REASONS), len(REASONS) + 6)


class Event(NamedTuple):
    """An event is something that one actor does and another may wait for."""

    kind: str
    name: str  # of the lock, stream or channel
    end: int | None = None  # of the stream


class Instruction(Record):
    """An operation of the Design is assembled into one or more instructions."""

    def __init__(self, op: Op | None) -> None:
        self.op = op

    def execute(self, actor: "Actor") -> bool:
        """Returns True if the actor now sleeps. Its `pc` already points to the next instruction."""
        raise NotImplementedError

    def grant(self, actor: "Actor") -> bool:
        """Wakes an actor that waits here for a lock, if the lock now lets it through."""
        return False

    def blame(self, actor: "Actor", track: "Track", cycle: int) -> None:
        """Tells the trace who ended the actor's sleep on this instruction."""

    def stop(self, actor: "Actor", cycle: int) -> None:
        """Accounts for work that the end of the run cuts short."""

    def successors(self, pc: int) -> Iterable[int]:
        """Returns where the actor may go on, if `pc` is the next instruction's place."""
        return (pc,)

    def provides(self) -> list[Event]:
        return []

    def awaits(self) -> list[Event]:
        """Returns all that must happen before an actor that is blocked here can go on."""
        return []

    def moved(self, actor: "Actor") -> int:
        """Returns the words that an actor which is blocked here has moved."""
        return 0


class Actor(Record):
    """Within a cycle, actors wake in the order of their `rank`, which is their order in the Design."""

    world: "World"
    code: list[Instruction]
    rank: int
    lock_interval: int
    lock_stall: int
    tail: int  # cycles from a transfer's last word until the actor goes on
    stream_reason: int
    dram_reason: int
    track: "Track | None"

    pc: Exact
    retry: Exact  # 1 if it sleeps before its instruction, to try that again, and not after it
    registers: list[Exact]
    now: Cycle
    due: Cycle
    next_lock_op: Cycle
    ready: Cycle  # since when a port that never pauses has had words to move
    last_lap: Cycle  # when a loop with no count last came round
    began: Cycle  # when its latest call with a body, or watched transfer, began
    turns: Total  # its calls, and its transfers on watched memories
    left: Total  # words of a transfer that DRAM has yet to grant

    # The first `work` cycles of a sleep are busy, the next `dram_wait` are for DRAM, and the rest have `reason`.
    reason: Exact
    work: Exact
    dram_wait: Exact
    totals: list[Total]  # a row for each account; a shared core has one for each kernel
    account: Exact  # where the current row starts

    def __init__(self, row: tables.Actor, rank: int, world: "World") -> None:
        self.row, self.name, self.rank, self.world = row, row.name, rank, world
        self.code, self.registers, self.track = [], [], None
        self.lock_interval, self.lock_stall = row.timing.lock_interval, row.timing.lock_stall
        self.tail = int(row.kind != "core")
        sending = row.way == "mm2s"
        self.stream_reason, self.dram_reason = (BACKPRESSURE, STARVED) if sending else (STARVED, BACKPRESSURE)
        self.pc = self.retry = self.now = self.next_lock_op = self.turns = self.left = 0
        self.due = self.ready = row.timing.wake
        self.last_lap = self.began = LONG_AGO
        self.reason, self.work, self.dram_wait = IDLE, 0, 0
        self.account_names, self.totals, self.account = [row.name], [0] * ROW, 0
        self.peak_scale = 1  # `PEAK` counts in such fractions of a cycle

    def resume(self) -> None:
        """The actor wakes, and runs until it sleeps again."""
        self.world.now = cycle = self.due
        if self.track:
            self.track.slept(self, cycle)
        self.settle(cycle)
        self.due = BLOCKED
        code = self.code
        while True:
            pc = self.pc
            self.pc = pc + 1
            if code[pc].execute(self):
                break

    def wake_at(self, cycle: int) -> bool:
        self.due = cycle
        self.world.agenda.add(self, cycle)
        return True

    def delay(self, cycles: int, reason: int) -> bool:
        if not cycles:
            return False
        self.reason, self.ready = reason, self.now + cycles
        return self.wake_at(self.ready)

    def block_and_retry(self) -> bool:
        """The actor idles until another wakes it, and then runs the same instruction again."""
        self.reason, self.retry = IDLE, 1
        self.pc -= 1
        return True

    def settle(self, cycle: int) -> None:
        """Accounts for the sleep up to `cycle`."""
        totals, account, stalled = self.totals, self.account, cycle - self.now
        self.now = cycle
        if self.work:
            busy = self.work if self.work < stalled else stalled
            totals[account + BUSY] += busy
            stalled -= busy
            self.work = 0
        if self.dram_wait:
            waited = min(self.dram_wait, stalled)
            totals[account + self.dram_reason] += waited
            totals[account + DRAM_WAIT] += waited
            stalled -= waited
            self.dram_wait = 0
        totals[account + self.reason] += stalled

    def issued(self) -> int:
        """Returns the cycle of the actor's next lock operation, or of the acquire that it waits in."""
        return self.next_lock_op if self.next_lock_op > self.now else self.now

    def place(self) -> int:
        """Returns the place of the instruction on which the actor sleeps, or -1 before it starts."""
        return self.pc + self.retry - 1

    def stop(self, cycle: int) -> None:
        """The run ends at `cycle`, whatever the actor is doing."""
        if self.place() >= 0:
            self.code[self.place()].stop(self, cycle)
        if self.due != FINISHED and cycle > self.now:
            if self.track:
                self.track.slept(self, cycle)
            self.settle(cycle)

    def accounts(self) -> dict[str, Account]:
        rows = (self.totals[start : start + ROW] for start in range(0, len(self.totals), ROW))
        return {
            name: Account(
                name,
                defaultdict(int, zip(REASONS, row, strict=False)),
                *(row[CALLS], row[WORDS], row[MACS], row[PEAK] / self.peak_scale, row[DRAM_WAIT]),
            )
            for name, row in zip(self.account_names, rows, strict=True)
        }

    def laps(self, before: Self, period: Period) -> int:
        if before.due == self.due >= 0:  # It slept through the period.
            return (self.due - 1 - period.now) // period.cycles
        if granted := before.left - self.left:  # It must be in one transfer still, short of its last burst.
            return max(0, self.left - 1) // granted if before.totals[WORDS] == self.totals[WORDS] else 0
        return NEVER
