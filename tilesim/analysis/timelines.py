"""Timelines say what each actor did, and what each lock and buffer held, from cycle to cycle."""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from tilesim.analysis.recording import ACTIVITY, BUSY, DRAM, END, KERNEL, START, Recording
from tilesim.analysis.signals import Rows, distinct, merged, stretches
from tilesim.analysis.topology import Topology
from tilesim.design.tables import Actor, Design, Lock
from tilesim.native.structs import Integers
from tilesim.sim.actor import REASONS
from tilesim.sim.run import Run
from tilesim.sim.trace import Activity
from tilesim.spec.frozen import frozen


@frozen
class Cut:
    """A cut is the part of a run to show. `nodes` holds names of copies, or of all that one `for` makes."""

    start: int = 0
    end: int | None = None
    nodes: frozenset[str] = frozenset()

    def keeps(self, design: Design, *owners: str) -> bool:
        names = map(design.node, owners)
        return not self.nodes or any(
            name in self.nodes or design.family(name) in self.nodes for name in names
        )


class Timelines:
    """Everything here is read from the recording as it is asked for, within the cut.

    A timeline comes as rows of a start, an end and a value. They cover the window, and neighbours differ.
    """

    def __init__(self, run: Run, recording: Recording, topology: Topology, cut: Cut) -> None:
        self.run, self.recording, self.topology, self.cut = run, recording, topology, cut
        self.start = min(cut.start, run.cycles)
        self.end = run.cycles if cut.end is None else min(cut.end, run.cycles)
        design = run.design
        self.actors = [a for a in design.actors.values() if cut.keeps(design, a.owner, *run.accounts[a.name])]
        self.locks = [
            lock for lock in design.locks.values() if cut.keeps(design, lock.owner, *self._users(lock))
        ]
        self._sides = {owner: sides for owner, sides in topology.sides().items() if all(sides)}
        kept = {lock.owner for lock in self.locks}
        self.buffers = [owner for owner in self._sides if owner in kept]
        self._locks_of: dict[str, list[Lock]] = {}
        for lock in design.locks.values():
            self._locks_of.setdefault(lock.owner, []).append(lock)

    def accounts(self) -> list[tuple[Actor, str]]:
        """Lists each actor with its name in the report. A shared core comes once for each of its kernels."""
        accounts = self.run.accounts
        return [
            (a, name) for a in self.actors for name in (accounts[a.name] if a.kind == "core" else [a.name])
        ]

    def calls(self, actor: Actor, account: str) -> Rows:
        """Yields the recording's rows for an account's calls that touch the window, whole."""
        called = {call.kernel for call in self.topology.calls[account]}
        own = np.array([name in called for name in self.run.design.kernels], bool)
        for rows in self.recording.call_rows(actor.name, self.start):
            if rows[0, START] >= self.end:
                return
            yield rows[own[rows[:, KERNEL]] & (rows[:, START] < self.end)]

    def intervals(self, actor: Actor) -> Rows:
        """Yields the recording's rows for the intervals that touch the window, whole."""
        for rows in self.recording.interval_rows(actor.name, self.start + 1):
            if rows[0, START] >= self.end:
                return
            yield rows if rows[-1, START] < self.end else rows[rows[:, START] < self.end]

    def by_activity(
        self, actor: Actor, rows: Integers, function: Callable[[Activity], Sequence[int]]
    ) -> Integers:
        """Returns a row of the function's values for each of those rows."""
        numbers, places = distinct(rows[:, ACTIVITY])
        values = [function(self.recording.activity(actor.name, number)) for number in numbers]
        return np.array(values, np.int64).take(places, axis=0)

    def states(self, actor: Actor, account: str) -> Rows:
        """The values are places in `REASONS`. On a shared core, the other kernels' time is idle."""
        return stretches(self._onsets(actor, account), REASONS.index("idle"), self.start, self.end)

    def value(self, lock: Lock) -> Rows:
        def values() -> Rows:
            value, users = lock.initial, self.recording.users(lock.name)
            for rows in merged([self.recording.changes(lock.name, user) for user in users]):
                sums = value + np.cumsum(rows[:, 1])
                value = sums[-1]
                yield np.column_stack([rows[:, 0], sums])

        return stretches(values(), lock.initial, self.start, self.end)

    def occupancy(self, owner: str) -> Rows:
        """The values are the copies that every writer has finished and some reader hasn't."""
        return stretches(self._occupancies(owner), 0, self.start, self.end)

    def last_occupancy(self, owner: str) -> int:
        """Returns the full copies once every actor has stopped."""
        return next((int(rows[-1, 1]) for rows in deque(self._occupancies(owner), maxlen=1)), 0)

    def _occupancies(self, owner: str) -> Rows:
        # Where a buffer's parts have locks of their own, an actor passes each copy through all of them.
        writers, readers = (
            self._closers(owner, actors, kind)
            for actors, kind in zip(self._sides[owner], ("full", "free"), strict=True)
        )
        sides, actors = writers + readers, self.run.design.actors
        if not (writers and readers):
            return
        # A channel hands a held copy over as a credit for each reading.
        counting = np.array([side in writers and actors[side[1]].kind != "core" for side in sides])
        done, unit = np.zeros((len(sides), 1), np.int64), 1
        for rows in merged([self._closings(*side) for side in sides]):
            cycles, credits, side = rows.T
            done = done[:, -1:] + np.cumsum(credits * (side == np.arange(len(sides))[:, None]), axis=1)
            latest = np.maximum.accumulate(np.where(counting[side], np.arange(len(rows)), -1))
            units = np.where(latest < 0, unit, credits[latest])
            unit, full = units[-1], done[: len(writers)].min(axis=0) - done[len(writers) :].min(axis=0)
            yield np.column_stack([cycles, -(full // -units)])

    def _closers(self, owner: str, actors: list[str], kind: str) -> list[tuple[tuple[str, ...], str]]:
        """Lists the locks of a kind by which each actor hands a copy over. Those that it takes in turn go together."""
        locks = {lock.name for lock in self._locks_of[owner] if lock.kind == kind}
        groups = (
            (tuple(group), actor) for actor in actors for group in self.topology.partners[actor].values()
        )
        return [(group, actor) for group, actor in dict.fromkeys(groups) if locks.issuperset(group)]

    def _closings(self, locks: tuple[str, ...], actor: str) -> Rows:
        changes = merged([self.recording.changes(lock, actor) for lock in locks])
        return (rows[rows[:, 2] != 0, :2] for rows in changes)

    def _users(self, lock: Lock) -> Sequence[str]:
        """A kernel's view includes the locks of a block that it shares with a neighbour."""
        return [self.run.design.actors[actor].owner for actor in self.topology.acquirers[lock.name]]

    def _onsets(self, actor: Actor, account: str) -> Rows:
        """Stalls are spread through a transfer or a call. A transfer's are drawn first, and a call's last."""
        working, dram = map(REASONS.index, ("busy", "starved" if actor.way == "mm2s" else "backpressure"))

        def meaning(activity: Activity) -> tuple[int, bool]:
            is_own = actor.kind != "core" or activity.account == account
            return REASONS.index(activity.reason if is_own else "idle"), is_own

        for rows in self.intervals(actor):
            reasons, own = self.by_activity(actor, rows, meaning).T
            granted, busy = rows[:, START] + rows[:, DRAM], rows[:, BUSY] * own
            if actor.kind == "core":
                rest = [granted, np.full(len(rows), working), granted + busy, reasons]
            else:
                rest = [granted, reasons, rows[:, END] - busy, np.full(len(rows), working)]
            # An onset that lasts no time is overtaken by the next.
            yield np.column_stack([rows[:, START], np.full(len(rows), dram), *rest]).reshape(-1, 2)
        yield np.array([[self.recording.finished(actor.name), REASONS.index("idle")]])
