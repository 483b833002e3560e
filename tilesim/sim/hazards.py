"""The hazard checker tracks each word of the watched memories, to catch data that only luck keeps right.

It works on NumPy arrays, so it runs in Python under either engine.
"""

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import count, repeat
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from tilesim.design import ops
from tilesim.design.addresses import touched, window
from tilesim.design.ops import Access, Binding, Transfer, contiguous
from tilesim.design.tables import Design, Memory
from tilesim.native.structs import interpreted
from tilesim.sim.actor import Actor
from tilesim.sim.run import Hazard
from tilesim.sim.state import NOBODY, Period, Record

_TURNS_KEPT = 8
_WORDS_IN_AN_EVENT = 50  # whose fingerprint takes as long as one event
_READ_ONLY = "in", "constant"

Places = NDArray[np.intp] | slice  # of some of a memory's words
Uses = dict[str, list[Access]]  # by actor


class _Epoch(NamedTuple):
    """An epoch is an actor's time between two releases."""

    number: int
    written: set[int]  # memories


class _Turn(NamedTuple):
    """A turn is one of an actor's transfers or calls."""

    rank: int
    number: int
    cycle: int


class _Shadow:
    """A shadow has, for each word of one memory, what last happened to it."""

    def __init__(self, memory: Memory, number: int, word: int, readers: Uses, writers: Uses) -> None:
        size = -(-memory.nbytes // word)
        self.memory, self.number, self.writers = memory, number, tuple(writers)
        self.all = np.arange(size)
        self.readable, self.writable = (
            touched([access for accesses in uses.values() for access in accesses], size)
            for uses in (readers, writers)
        )
        self.written = np.full(size, memory.initial is not None)
        self.unread = np.zeros(size, np.bool_)
        self.epoch = np.full(size, NOBODY)  # in which it was written
        self.writer, self.reader = np.full(size, NOBODY, np.int32), np.full(size, NOBODY, np.int32)
        self.written_until, self.read_until = np.zeros(size, np.int64), np.zeros(size, np.int64)

    def places(self, access: Access) -> Places:
        if len(access.dimensions) == 1 and access.dimensions[0].step == 1:
            return slice(access.offset, access.end)
        return window(self.all, access).reshape(-1)


class HazardChecker(Record):
    def __init__(self, design: Design, actors: Sequence[Actor]) -> None:
        self.found: dict[tuple[str, str, str], Hazard] = {}
        self._word, self._actors = design.word, actors
        reads, writes = _uses(design)
        watched = [memory for memory in design.memories.values() if memory.watched]
        self._shadows = [
            _Shadow(m, n, design.word, reads[m.name], writes[m.name]) for n, m in enumerate(watched)
        ]
        self._numbers = {memory.name: number for number, memory in enumerate(watched)}
        self._transfers: list[Transfer] = []
        self._serial = count()
        self._epochs = [_Epoch(next(self._serial), set()) for _ in actors]
        # Only a credit that passes from the writer of a watched memory to a core needs to be followed.
        self._writers = {name for shadow in self._shadows for name in shadow.writers}
        operations = list(design.operations())
        given = {
            op.lock for name, op, _ in operations if isinstance(op, ops.Release) and name in self._writers
        }
        cores = {actor.name for actor in actors if actor.row.kind == "core"}
        taken = {op.lock for name, op, _ in operations if isinstance(op, ops.Acquire) and name in cores}
        self._followed = given & taken
        self._credits = {
            number: deque(repeat(_Epoch(NOBODY, set()), lock.initial))
            for number, (name, lock) in enumerate(design.locks.items())
            if name in self._followed
        }

    def number(self, memory: str) -> int:
        """Returns what instructions call the memory, or -1 if it isn't watched."""
        return self._numbers.get(memory, -1)

    def transfer_number(self, op: Transfer) -> int:
        if op.memory not in self._numbers:
            return -1
        self._transfers.append(op)
        return len(self._transfers) - 1

    def follows(self, actor: str, lock: str, acquiring: bool) -> bool:
        return lock in self._followed or (actor in self._writers and not acquiring)

    @interpreted
    def gathered(self, rank: int, turn: int, transfer: int, cycle: int) -> None:
        op = self._transfers[transfer]
        if not op.end:
            shadow = self._shadows[self._numbers[op.memory]]
            self._read(_Turn(rank, turn, cycle), shadow, shadow.places(op.access))

    @interpreted
    def transferred(self, rank: int, turn: int, transfer: int, first: int, end: int) -> None:
        """`first` is when its first word moved: an armed descriptor that waits for data touches nothing."""
        op, who = self._transfers[transfer], _Turn(rank, turn, first)
        shadow = self._shadows[self._numbers[op.memory]]
        at = shadow.places(op.access)
        if op.end:
            self._write(who, shadow, at, shadow.unread[at])
        times = np.linspace(first, end, op.access.words).astype(np.int64) if shadow.memory.in_dram else None
        self._occupy(who, shadow, at, end, bool(op.end), times)

    def call(
        self, rank: int, turn: int, binding: Binding, memory: str, offset: int, call: int, cycles: range
    ) -> None:
        """Checks one operand of a kernel's call, whose number among that kernel's is `call`."""
        if memory not in self._numbers:
            return
        shadow, who = self._shadows[self._numbers[memory]], _Turn(rank, turn, cycles.start)
        at = self._span(offset, binding.nbytes or shadow.memory.nbytes)
        if binding.role in (*_READ_ONLY, "inout"):
            # Which words a kernel loads is unknown, so those that nobody ever fills are taken as unused.
            self._read(who, shadow, at, shadow.writable[at] if shadow.writers else True)
        if binding.role not in _READ_ONLY:
            fresh = binding.role == "out" and (call % binding.hold == 0 if binding.hold else call == 0)
            self._write(
                who, shadow, at, shadow.unread[at] & (shadow.epoch[at] != self._epochs[rank].number) & fresh
            )
        self._occupy(who, shadow, at, cycles.stop, writing=binding.role not in _READ_ONLY)

    @interpreted
    def touched(
        self, rank: int, turn: int, memory: int, offset: int, nbytes: int, writing: int, cycle: int
    ) -> None:
        """Checks an access that takes no time. What it writes may be left unread."""
        shadow, at, who = self._shadows[memory], self._span(offset, nbytes), _Turn(rank, turn, cycle)
        if writing:
            shadow.written[at], shadow.unread[at] = True, False
        else:
            self._read(who, shadow, at)
        self._occupy(who, shadow, at, cycle, bool(writing))

    @interpreted
    def carried(self, memory: int, nbytes: int) -> None:
        self._shadows[memory].written[: nbytes // self._word] = True

    @interpreted
    def released(self, rank: int, lock: int, credits: int) -> None:
        if lock in self._credits:
            self._credits[lock].extend(repeat(self._epochs[rank], credits))
        self._epochs[rank] = _Epoch(next(self._serial), set())

    @interpreted
    def acquired(self, rank: int, lock: int, credits: int, consuming: int) -> None:
        """A core that takes a credit has consumed what was written for it, whether it looks or not."""
        for epoch in [self._credits[lock].popleft() for _ in range(credits if lock in self._credits else 0)]:
            for memory in epoch.written if consuming and self._actors[rank].row.kind == "core" else ():
                shadow = self._shadows[memory]
                shadow.unread[shadow.epoch == epoch.number] = False

    def _span(self, offset: int, nbytes: int) -> slice:
        return slice(offset // self._word, -(-(offset + nbytes) // self._word))

    def _read(self, who: _Turn, shadow: _Shadow, at: Places, used: NDArray[np.bool_] | bool = True) -> None:
        if not shadow.written[at].all() and (unwritten := ~shadow.written[at] & used).any():
            self._report("unwritten", who, shadow, shadow.all[at][unwritten], shadow.writers)
        shadow.unread[at] = False

    def _write(self, who: _Turn, shadow: _Shadow, at: Places, unread: NDArray[np.bool_]) -> None:
        if unread.any() and len(lost := shadow.all[at][unread & shadow.readable[at]]):
            self._report("overwritten", who, shadow, lost, self._names(shadow.writer[lost]))
        epoch = self._epochs[who.rank]
        epoch.written.add(shadow.number)
        shadow.written[at], shadow.unread[at], shadow.epoch[at] = True, True, epoch.number

    def _occupy(
        self,
        who: _Turn,
        shadow: _Shadow,
        at: Places,
        end: int,
        writing: bool,
        times: NDArray[np.int64] | None = None,
    ) -> None:
        """Of two accesses that overlap in time, the one recorded second sees the other still going.

        A transfer in DRAM gives the `times` of its words, evenly spread, so that a write may follow a read.
        """
        sides = [
            (shadow.writer, shadow.written_until, who.cycle),
            (shadow.reader, shadow.read_until, who.cycle if times is None else times),
        ]
        for users, until, start in sides[: 1 + writing]:
            going = until[at] > start
            if going.any() and len(clash := shadow.all[at][going & (users[at] != who.rank)]):
                self._report("race", who, shadow, clash, self._names(users[clash]))
        users, until, _ = sides[not writing]
        ends = end if writing or times is None else times
        users[at], until[at] = np.where(until[at] <= ends, who.rank, users[at]), np.maximum(until[at], ends)

    def _names(self, ranks: NDArray[np.int32]) -> tuple[str, ...]:
        return tuple(self._actors[rank].name for rank in np.unique(ranks))

    def _report(
        self,
        kind: Literal["unwritten", "overwritten", "race"],
        who: _Turn,
        shadow: _Shadow,
        at: NDArray[np.intp],
        others: tuple[str, ...],
    ) -> None:
        name, actor = shadow.memory.name, self._actors[who.rank].name
        span = int(at.min()) * self._word, (int(at.max()) + 1) * self._word
        first = self.found.get((kind, name, actor)) or Hazard(kind, name, *span, who.cycle, actor, others, ())
        turns = tuple(dict.fromkeys([*first.turns, who.number]))[:_TURNS_KEPT]
        self.found[kind, name, actor] = first._replace(turns=turns)

    def fingerprint(self, now: int) -> object:
        begun = [cycle for actor in self._actors if (cycle := self._access_begun(actor)) >= 0]
        horizon = min(begun, default=now)  # No access will start before this.
        epochs = [*self._epochs, *(epoch for credits in self._credits.values() for epoch in credits)]
        places = {epoch.number: place for place, epoch in enumerate(epochs)}
        state: list[object] = [[(places[epoch.number], sorted(epoch.written)) for epoch in epochs]]
        for shadow in self._shadows:
            numbers, inverse = np.unique(np.where(shadow.unread, shadow.epoch, NOBODY), return_inverse=True)
            epoch = np.array([places.get(number, NOBODY) for number in numbers.tolist()])[inverse]
            untils = (np.maximum(until, horizon) - now for until in (shadow.written_until, shadow.read_until))
            arrays = shadow.written, shadow.unread, epoch, shadow.writer, shadow.reader, *untils
            state += (array.tobytes() for array in arrays)
        return state, [cycle - now for cycle in begun], dict(self.found)

    def _access_begun(self, actor: Actor) -> int:
        op = actor.code[actor.place()].op if actor.place() >= 0 else None
        moving = isinstance(op, Transfer) and op.memory in self._numbers
        return actor.now if moving and actor.began < 0 else actor.began

    def fingerprint_cost(self) -> float:
        return sum(len(shadow.all) for shadow in self._shadows) / _WORDS_IN_AN_EVENT

    def skip(self, before: Self, laps: int, period: Period) -> None:
        for shadow in self._shadows:
            shadow.written_until += laps * period.cycles
            shadow.read_until += laps * period.cycles


def _uses(design: Design) -> tuple[dict[str, Uses], dict[str, Uses]]:
    """Returns, for each memory, all that is ever read from it and all that is ever written."""
    reads: dict[str, Uses] = defaultdict(lambda: defaultdict(list))
    writes: dict[str, Uses] = defaultdict(lambda: defaultdict(list))

    def span(memory: str, offset: ops.Scalar, nbytes: int | None) -> Access:
        size = design.memories[memory].nbytes
        start, stop = (offset, min(size, offset + (nbytes or size))) if isinstance(offset, int) else (0, size)
        return contiguous(max(0, -(-stop // design.word) - start // design.word), start // design.word)

    for actor, op, _ in design.operations():
        if isinstance(op, Transfer):
            (writes if op.end else reads)[op.memory][actor].append(op.access)
        elif isinstance(op, ops.Load | ops.Store):
            uses = reads if isinstance(op, ops.Load) else writes
            uses[op.memory][actor].append(span(op.memory, op.offset, op.dtype.bytes))
        elif isinstance(op, ops.Copy):
            (writes if design.arrays[op.array].feed else reads)[op.memory][actor].append(
                span(op.memory, 0, None)
            )
        elif isinstance(op, ops.Call):
            for binding, name in ((b, name) for b in design.operands(op) for name in b.copies):
                sides = (
                    [reads]
                    if binding.role in _READ_ONLY
                    else [writes, reads][: 1 + (binding.role == "inout")]
                )
                for uses in sides:
                    uses[name][actor].append(span(name, binding.offset, binding.nbytes))
    return reads, writes
