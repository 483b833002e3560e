"""What each actor did, and what each lock and buffer held, from cycle to cycle."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from heapq import merge
from itertools import groupby, takewhile
from operator import itemgetter

from tilesim.analysis.recording import Recording, Span
from tilesim.analysis.topology import Topology, node_of
from tilesim.design.tables import Actor, Lock
from tilesim.sim.run import Run
from tilesim.spec.names import family

State = tuple[int, int, str]  # from a cycle, up to a cycle, for a reason
Level = tuple[int, int]  # from a cycle on, a value


@dataclass(frozen=True)
class Cut:
    """The part of a run to show. `nodes` holds names of copies, or of all that one `for` makes."""

    start: int = 0
    end: int | None = None
    nodes: frozenset[str] = frozenset()

    def keeps(self, *owners: str) -> bool:
        names = (node_of(owner) for owner in owners)
        return not self.nodes or any(name in self.nodes or family(name) in self.nodes for name in names)


class Timelines:
    """Everything here is read from the recording as it is asked for, within the cut."""

    def __init__(self, run: Run, recording: Recording, topology: Topology, cut: Cut) -> None:
        self.run, self.recording, self.topology, self.cut = run, recording, topology, cut
        self.start = min(cut.start, run.cycles)
        self.end = run.cycles if cut.end is None else min(cut.end, run.cycles)
        design = run.design
        self.actors = [a for a in design.actors.values() if cut.keeps(a.owner, *run.accounts[a.name])]
        self.locks = [lock for lock in design.locks.values() if cut.keeps(lock.owner, *self._users(lock))]
        self._sides = {owner: sides for owner, sides in topology.sides().items() if all(sides)}
        kept = {lock.owner for lock in self.locks}
        self.buffers = [owner for owner in self._sides if owner in kept]
        self._locks_of: dict[str, list[Lock]] = {}
        for lock in design.locks.values():
            self._locks_of.setdefault(lock.owner, []).append(lock)

    def spans(self, actor: Actor) -> Iterator[Span]:
        """Those that touch the window, whole."""
        return takewhile(lambda span: span.start < self.end, self.recording.spans(actor.name, self.start + 1))

    def states(self, actor: Actor) -> Iterator[State]:
        """They cover the window with no gaps, and neighbours differ."""
        since, current = self.start, "idle"
        for start, reason in self._onsets(actor):
            if start >= self.end:
                break
            if reason != current:
                if start > since:
                    yield since, start, current
                since, current = max(since, start), reason
        if since < self.end:
            yield since, self.end, current

    def value(self, lock: Lock) -> Iterator[Level]:
        def values() -> Iterator[Level]:
            value = lock.initial
            users = self.recording.users(lock.name)
            for cycle, change, _ in merge(*(self.recording.changes(lock.name, user) for user in users)):
                value += change
                yield cycle, value

        return self._levels(lock.initial, values())

    def occupancy(self, owner: str) -> Iterator[Level]:
        """The copies that every writer has finished and some reader hasn't."""
        writers, readers = self._sides[owner]
        sides = [(actor, "full") for actor in writers] + [(actor, "free") for actor in readers]

        def values() -> Iterator[Level]:
            done, unit = [0] * len(sides), 1
            for cycle, n, credits in merge(
                *(self._closings(owner, *side, n) for n, side in enumerate(sides))
            ):
                done[n] += credits
                if n < len(writers) and self.run.design.actors[sides[n][0]].kind != "core":
                    unit = credits  # a held copy is handed over as a credit for each reading
                yield cycle, -((min(done[: len(writers)]) - min(done[len(writers) :])) // -unit)

        return self._levels(0, values())

    def _closings(self, owner: str, actor: str, kind: str, tag: int) -> Iterator[tuple[int, int, int]]:
        locks = [lock.name for lock in self._locks_of[owner] if lock.kind == kind]
        changes = merge(*(self.recording.changes(lock, actor) for lock in locks))
        return ((cycle, tag, credits) for cycle, credits, ends_hold in changes if ends_hold)

    def _users(self, lock: Lock) -> Sequence[str]:
        """A kernel's view includes the locks of a block that it shares with a neighbour."""
        return [self.run.design.actors[actor].owner for actor in self.topology.acquirers[lock.name]]

    def _onsets(self, actor: Actor) -> Iterator[tuple[int, str]]:
        """Stalls are spread through a transfer or a call. A transfer's are drawn first, and a call's last."""
        for start, end, busy, dram, activity, _ in self.spans(actor):
            if dram:
                yield start, "starved" if actor.way == "mm2s" else "backpressure"
                start += dram
            if busy in (0, end - start):
                yield start, "busy" if busy else activity.reason
            elif actor.kind == "core":
                yield from ((start, "busy"), (start + busy, activity.reason))
            else:
                yield from ((start, activity.reason), (end - busy, "busy"))
        yield self.recording.finished(actor.name), "idle"

    def _levels(self, initial: int, values: Iterable[Level]) -> Iterator[Level]:
        """The value at the window's start, then each change. What comes and goes within a cycle isn't one."""
        since, current = self.start, initial
        for cycle, group in groupby(values, itemgetter(0)):
            if cycle >= self.end:
                break
            *_, (_, value) = group
            if value != current and cycle > since:
                yield since, current
                since = cycle
            current = value
        yield since, current
