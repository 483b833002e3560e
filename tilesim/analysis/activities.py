"""An actor's time is cut into stretches, each of which says what it did or what it waited for."""

from typing import NamedTuple

import numpy as np

from tilesim.analysis.recording import BUSY, DRAM, END, START, WAITED
from tilesim.analysis.signals import Rows
from tilesim.analysis.timelines import Timelines
from tilesim.analysis.waits import WANTS
from tilesim.design.ops import Acquire, AcquireEqual, LockOp, Move, Push, Task, Transfer, Wait
from tilesim.design.tables import Actor
from tilesim.native.loops import native
from tilesim.native.structs import Integers
from tilesim.sim.trace import Activity


class State(NamedTuple):
    reason: str  # a key of the `reasons` of a kernel's or a channel's time
    text: str
    lock: str | None = None  # that it waits for


IDLE, WORKING = State("idle", "idle"), State("busy", "busy")
_WORKING = 1  # its place among the states
_OVERHEAD = State("overhead", "overhead: the fixed cost of a lock or a launch, which is no wait")
_WANTED = {"data": "data", "room": "room", "turn": "its turn"}


class Stretches:
    """These are the stretches of a channel, a port, the host, or one kernel's account on a core.

    A row is a start, an end, a place in `states`, and the cycles of work that are spread among the state's.
    The order of words and stalls within a transfer or a call isn't recorded, so those come as such a mixture.
    """

    def __init__(self, timelines: Timelines, actor: Actor, account: str) -> None:
        self._timelines, self._topology = timelines, timelines.topology
        self._actor, self._account = actor, account
        self.states: dict[State, int] = {IDLE: 0, WORKING: _WORKING}

    def rows(self) -> Rows:
        """They cover the window. Neighbours differ, unless both are mixtures."""
        timelines = self._timelines
        last = np.zeros((0, 4), np.int64)  # The next rows may lengthen it.
        for rows in self._pieces():
            if rows[0, 0] < timelines.start or rows[-1, 1] > timelines.end:
                rows = _clipped(rows, timelines.start, timelines.end)
            rows = np.concatenate([last, rows])
            rows = rows[: _join(rows)]
            if len(rows) > 1:
                yield rows[:-1]
            last = rows[-1:]
        if len(last):
            yield last

    def _pieces(self) -> Rows:
        """An interval is a wait for DRAM, then one for a release or for words to flow, and then the rest."""
        timelines, actor = self._timelines, self._actor
        finished = timelines.recording.finished(actor.name)
        for_dram = self._number(State(self._dram_reason, "waits for DRAM"))
        for rows in timelines.intervals(actor):
            pieces = np.empty((3 * len(rows), 4), np.int64)
            pieces = pieces[
                : _split(rows, timelines.by_activity(actor, rows, self._meaning), for_dram, pieces)
            ]
            if actor.name in timelines.run.blocked and rows[-1, END] == finished:
                start, end, state, busy = pieces[-1]  # It moved what it could, and then it stuck.
                stuck = [[start, start + busy, self.states[WORKING], 0], [start + busy, end, state, 0]]
                pieces = np.concatenate([pieces[:-1], stuck])
            yield pieces
        yield np.array([[finished, timelines.end, self.states[IDLE], 0]])

    def _meaning(self, activity: Activity) -> tuple[int, int, bool]:
        """Returns the states of an activity's wait and of its rest, and whether its work is this account's."""
        wait, rest = self._wait(activity), self._rest(activity)
        return self._number(wait), self._number(rest), not self._foreign(activity)

    @property
    def _dram_reason(self) -> str:
        return "starved" if self._actor.way == "mm2s" else "backpressure"

    def _number(self, state: State) -> int:
        return self.states.setdefault(state, len(self.states))

    def _wait(self, activity: Activity) -> State:
        op = activity.line
        if not isinstance(op, Acquire | AcquireEqual) or self._foreign(activity):
            return self._rest(activity)
        lock = self._topology.design.locks[op.lock]
        wants, port = WANTS[lock.kind], self._topology.port(self._account, lock)
        text = (
            f"waits for {_WANTED[wants]}{f' at its port `{port}`' if port else ''}, on the lock `{lock.name}`"
        )
        return State(activity.reason if self._arbitrates(activity) else wants, text, lock.name)

    def _rest(self, activity: Activity) -> State:
        op, reason = activity.line, activity.reason
        if self._foreign(activity):
            return State("idle", f"the core runs `{activity.account}`") if op else IDLE
        if isinstance(op, LockOp):
            return _OVERHEAD._replace(reason=reason) if self._arbitrates(activity) else _OVERHEAD
        if isinstance(op, Transfer | Move):
            wanted, link = "words from" if op.end else "room on", self._topology.link(op.stream).name
            port = f", at its port `{op.operand}`" if isinstance(op, Move) else ""
            return State(reason, f"waits for {wanted} `{link}`{port}")
        if isinstance(op, Task):
            return State(reason, "DRAM's latency, before a task's first word")
        if isinstance(op, Wait | Push) and reason == "idle":
            return State(reason, f"waits for `{op.channel}` to finish a task")
        return {"idle": IDLE, "busy": WORKING}.get(reason) or State(reason, "bank conflicts")

    def _foreign(self, activity: Activity) -> bool:
        return self._actor.kind == "core" and activity.account != self._account

    def _arbitrates(self, activity: Activity) -> bool:
        """A channel's time at an arbiter counts among its stream's stalls."""
        return activity.reason in ("starved", "backpressure")


@native
def _split(rows: Integers, meanings: Integers, for_dram: int, pieces: Integers) -> int:
    """Cuts each interval into its waits, if it has any, and its rest. Returns the number of pieces."""
    count = 0
    for row in range(len(rows)):
        granted = rows[row, START] + rows[row, DRAM]
        flowing, busy = granted + rows[row, WAITED], rows[row, BUSY] * meanings[row, 2]
        if rows[row, DRAM]:
            count = _put(pieces, count, rows[row, START], granted, for_dram, 0)
        if rows[row, WAITED]:
            count = _put(pieces, count, granted, flowing, meanings[row, 0], 0)
        count = _put(pieces, count, flowing, rows[row, END], meanings[row, 1], busy)
    return count


def _put(rows: Integers, count: int, start: int, end: int, state: int, busy: int) -> int:
    rows[count, 0], rows[count, 1], rows[count, 2], rows[count, 3] = start, end, state, busy
    return count + 1


def _clipped(rows: Integers, start: int, end: int) -> Integers:
    """A mixture that is cut keeps its share of work."""
    rows = rows[(rows[:, 0] < rows[:, 1]) & (rows[:, 1] > start) & (rows[:, 0] < end)]
    lengths, rows[:, :2] = rows[:, 1] - rows[:, 0], np.clip(rows[:, :2], start, end)
    rows[:, 3] = np.rint(rows[:, 3] * ((rows[:, 1] - rows[:, 0]) / lengths))
    return rows


@native
def _join(rows: Integers) -> int:
    """Drops the empty rows and joins like neighbours, in place. Returns how many are left."""
    count = 0
    for row in range(len(rows)):
        start, end, state, busy = rows[row, 0], rows[row, 1], rows[row, 2], rows[row, 3]
        if start >= end:
            continue
        if busy == end - start:
            state, busy = _WORKING, 0
        if count and state == rows[count - 1, 2] and not busy and not rows[count - 1, 3]:
            rows[count - 1, 1] = end
        else:
            count = _put(rows, count, start, end, state, busy)
    return count
