"""Tracks each word of the watched memories, to catch data that only luck keeps right."""

from collections import defaultdict, deque
from itertools import count, repeat
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from tilesim.design.addresses import touched, window
from tilesim.design.ops import Access, Call, Transfer, contiguous
from tilesim.design.tables import Actor, Design, Kernel, Memory
from tilesim.sim.run import Hazard

_TURNS_KEPT = 8
_NOBODY = -1

Indices = NDArray[np.intp]
Uses = dict[str, list[Access]]  # by actor


class _Words:
    def __init__(self, memory: Memory, word: int, readers: Uses, writers: Uses) -> None:
        size = -(-memory.nbytes // word)
        self.memory, self.writers = memory, tuple(writers)
        self.all = np.arange(size)
        self.readable, self.writable = (
            touched([access for accesses in uses.values() for access in accesses], size)
            for uses in (readers, writers)
        )
        self.written = np.full(size, memory.initial is not None)
        self.unread = np.zeros(size, np.bool_)
        self.spell = np.full(size, _NOBODY)  # in which it was written: an actor's time between two releases
        self.writer, self.reader = np.full(size, _NOBODY), np.full(size, _NOBODY)
        self.written_until, self.read_until = np.zeros(size, np.int64), np.zeros(size, np.int64)


class Watch:
    def __init__(self, design: Design) -> None:
        self.hazards: dict[tuple[str, str, str], Hazard] = {}
        self._word = design.word
        self._names = list(design.actors)
        self._numbers = {name: number for number, name in enumerate(self._names)}
        reads, writes = _uses(design)
        watched = [memory for memory in design.memories.values() if memory.watched]
        self._words = {m.name: _Words(m, design.word, reads[m.name], writes[m.name]) for m in watched}
        self.turns = dict.fromkeys(design.actors, 0)
        self._serial = count()
        self._spells: dict[str, tuple[int, set[str]]] = defaultdict(lambda: (next(self._serial), set()))
        self._credits: dict[str, deque[tuple[int, set[str]]]] = {
            name: deque(repeat((_NOBODY, set()), lock.initial)) for name, lock in design.locks.items()
        }

    def begin(self, actor: str, op: Transfer, cycle: int) -> None:
        self.turns[actor] += 1
        if not op.end:
            words = self._words[op.memory]
            self._read(actor, words, _indices(words, op.access), cycle)

    def end(self, actor: str, op: Transfer, first: int, cycle: int) -> None:
        """`first` is when its first word moved: an armed descriptor that waits for data touches nothing."""
        words = self._words[op.memory]
        at = _indices(words, op.access)
        if op.end:
            self._write(actor, words, at, first, words.unread[at])
        self._occupy(actor, words, at, first, cycle, writing=bool(op.end))

    def call(
        self, actor: str, kernel: Kernel, copies: tuple[str, ...], number: int, start: int, end: int
    ) -> None:
        self.turns[actor] += 1
        for binding, name in zip(kernel.bindings, copies, strict=True):
            if (words := self._words.get(name)) is None:
                continue
            at = words.all[: -(-(binding.nbytes or words.memory.nbytes) // self._word)]
            if binding.role in ("in", "constant"):
                # Which words a kernel loads is unknown, so those that nobody ever fills are taken as unused.
                filled = at[words.writable[at]] if words.writers else at
                self._read(actor, words, filled, start)
            else:
                fresh = binding.role == "out" and (
                    number % binding.hold == 0 if binding.hold else number == 0
                )
                lost = words.unread[at] & (words.spell[at] != self._spells[actor][0]) & fresh
                self._write(actor, words, at, start, lost)
            self._occupy(actor, words, at, start, end, writing=binding.role not in ("in", "constant"))

    def carried(self, memory: str, nbytes: int) -> None:
        if memory in self._words:
            self._words[memory].written[: nbytes // self._word] = True

    def released(self, actor: str, lock: str, credits: int) -> None:
        spell = self._spells[actor]
        self._credits[lock].extend(repeat(spell, credits))
        del self._spells[actor]

    def acquired(self, actor: Actor, lock: str, credits: int) -> None:
        """A core that takes a credit has consumed what was written for it, whether it looks or not."""
        for spell, memories in [self._credits[lock].popleft() for _ in range(credits)]:
            for words in (self._words[name] for name in memories if actor.kind == "core"):
                words.unread[words.spell == spell] = False

    def outlook(self, cycle: int, horizon: int) -> object:
        """All that later hazards depend on, counted from `cycle`. No access will start before `horizon`."""
        spells = [self._spells[name] for name in self._names]
        spells += (spell for credits in self._credits.values() for spell in credits)
        numbers = {serial: number for number, (serial, _) in enumerate(spells)}
        state: list[object] = [[(numbers[serial], sorted(memories)) for serial, memories in spells]]
        for words in self._words.values():
            serials, places = np.unique(np.where(words.unread, words.spell, _NOBODY), return_inverse=True)
            spell = np.array([numbers.get(serial, _NOBODY) for serial in serials.tolist()])[places]
            untils = (np.maximum(until, horizon) - cycle for until in (words.written_until, words.read_until))
            arrays = words.written, words.unread, spell, words.writer, words.reader, *untils
            state += (array.tobytes() for array in arrays)
        return state, horizon - cycle, dict(self.hazards)

    def shift(self, cycles: int) -> None:
        for words in self._words.values():
            words.written_until += cycles
            words.read_until += cycles

    def _read(self, actor: str, words: _Words, at: Indices, cycle: int) -> None:
        self._report("unwritten", words, at[~words.written[at]], cycle, actor, words.writers)
        words.unread[at] = False

    def _write(self, actor: str, words: _Words, at: Indices, cycle: int, unread: NDArray[np.bool_]) -> None:
        lost = at[unread & words.readable[at]]
        self._report("overwritten", words, lost, cycle, actor, self._actors(words.writer[lost]))
        spell, memories = self._spells[actor]
        memories.add(words.memory.name)
        words.written[at], words.unread[at], words.spell[at] = True, True, spell

    def _occupy(self, actor: str, words: _Words, at: Indices, start: int, end: int, writing: bool) -> None:
        """Of two accesses that overlap in time, the one recorded second sees the other still going."""
        me = self._numbers[actor]
        sides = [(words.writer, words.written_until), (words.reader, words.read_until)]
        for who, until in sides[: 1 + writing]:
            clash = at[(until[at] > start) & (who[at] != me)]
            self._report("race", words, clash, start, actor, self._actors(who[clash]))
        who, until = sides[not writing]
        later = at[until[at] <= end]
        who[later], until[later] = me, end

    def _actors(self, numbers: NDArray[np.int64]) -> tuple[str, ...]:
        return tuple(self._names[number] for number in np.unique(numbers)) if len(numbers) else ()

    def _report(
        self,
        kind: Literal["unwritten", "overwritten", "race"],
        words: _Words,
        at: Indices,
        cycle: int,
        actor: str,
        others: tuple[str, ...],
    ) -> None:
        if not len(at):
            return
        name, span = words.memory.name, (int(at.min()) * self._word, (int(at.max()) + 1) * self._word)
        first = self.hazards.get((kind, name, actor)) or Hazard(kind, name, *span, cycle, actor, others, ())
        turns = tuple(dict.fromkeys([*first.turns, self.turns[actor]]))[:_TURNS_KEPT]
        self.hazards[kind, name, actor] = first._replace(turns=turns)


def _indices(words: _Words, access: Access) -> Indices:
    return window(words.all, access).reshape(-1)


def _uses(design: Design) -> tuple[dict[str, Uses], dict[str, Uses]]:
    """For each memory: all that is ever read from it, and all that is ever written."""
    reads: dict[str, Uses] = defaultdict(lambda: defaultdict(list))
    writes: dict[str, Uses] = defaultdict(lambda: defaultdict(list))
    for actor, op, _ in design.operations():
        if isinstance(op, Transfer):
            (writes if op.end else reads)[op.memory][actor].append(op.access)
        elif isinstance(op, Call):
            for binding in design.kernels[op.kernel].bindings:
                for name in binding.copies:
                    whole = contiguous(-(-(binding.nbytes or design.memories[name].nbytes) // design.word))
                    (reads if binding.role in ("in", "constant") else writes)[name][actor].append(whole)
    return reads, writes
