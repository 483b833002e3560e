"""These are the page's timelines. A track with more changes than its share of the page is summed into equal bins."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.analysis.activities import WORKING, Stretches
from tilesim.analysis.critical import Step
from tilesim.analysis.recording import END, KERNEL, NUMBER, START
from tilesim.analysis.signals import Rows
from tilesim.analysis.timelines import Timelines
from tilesim.design.tables import Actor
from tilesim.native.structs import Integers
from tilesim.report.page.structure import actor_names

# A change takes about 7 bytes of the page, and a call as much as two.
MAX_STATES, MAX_LEVELS, MAX_CALLS, MAX_MARKS = 600_000, 400_000, 200_000, 50_000

_NUMBERS_A_BIN = 4  # An actor seldom has more states, besides one for each lock that it waits for.

Json = dict[str, Any]
Reals = NDArray[np.float64]


def actor_tracks(timelines: Timelines, path: Iterable[Step]) -> list[Json]:
    """Each kernel on a shared core has a track of its own."""
    run, topology = timelines.run, timelines.topology
    marks = _marks(path, timelines)
    rows = [row for row in timelines.accounts() if row[1] not in topology.listeners]
    states, calls = _Budget(MAX_STATES, len(rows)), _Budget(MAX_CALLS, sum(a.kind == "core" for a, _ in rows))
    locks = Counter(actor for record in run.locks.values() for actor in record.waited)
    tracks = {}
    for actor, account in sorted(rows, key=lambda row: timelines.recording.count(row[0].name)):
        stretches = Stretches(timelines, actor, account)
        quota, exact, whole = states.take(stretches.rows())
        bins = quota // (_NUMBERS_A_BIN + locks[actor.name])
        tracks[account] = {
            "label": account,
            "kind": actor.kind,
            "names": actor_names(account, topology),
            "critical": marks[account],
            **(_binned_states(whole, stretches, timelines, bins) if exact is None else _exact_states(exact)),
            "states": [state._asdict() for state in stretches.states],
            "calls": _calls(timelines, actor, account, calls) if actor.kind == "core" else None,
        }
    return [tracks[account] for _, account in rows]


def _calls(timelines: Timelines, actor: Actor, account: str, budget: "_Budget") -> Json | None:
    """A call's number is counted on from that of its kernel's first. Returns None if there are too many."""
    _, rows, _ = budget.take(timelines.calls(actor, account))
    if rows is None:
        return None
    names = list(timelines.run.design.kernels)
    kernels, firsts, places = np.unique(rows[:, KERNEL], return_index=True, return_inverse=True)
    return {
        "kernels": [names[kernel] for kernel in kernels],
        "firsts": rows[firsts, NUMBER].tolist(),
        "totals": [timelines.run.kernels[names[kernel]].calls for kernel in kernels],
        "places": places.tolist() if len(kernels) > 1 else None,
        "gaps": (rows[:, START] - np.append(0, rows[:-1, END])).tolist(),
        "lengths": (rows[:, END] - rows[:, START]).tolist(),
    }


def level_tracks(timelines: Timelines) -> list[Json]:
    """Lists each buffer's full copies, and then its locks."""
    rows: list[tuple[str, str, str, Callable[[], Rows]]] = []
    buffers = set(timelines.buffers)
    acquires: dict[str, int] = {}
    for lock in timelines.locks:
        if lock.owner in buffers:
            buffers.remove(lock.owner)
            rows.append((lock.owner, "buffer", lock.owner, partial(timelines.occupancy, lock.owner)))
        rows.append((lock.name, "lock", lock.owner, partial(timelines.value, lock)))
        acquires[lock.owner] = timelines.run.locks[lock.name].acquires
    budget, tracks = _Budget(MAX_LEVELS, len(rows)), {}
    for n, (label, kind, owner, levels) in sorted(enumerate(rows), key=lambda row: acquires[row[1][2]]):
        quota, exact, whole = budget.take(levels())
        if exact is None:
            values = _binned_levels(whole, timelines, quota)
        else:
            values = {"lengths": (exact[:, 1] - exact[:, 0]).tolist(), "values": exact[:, 2].tolist()}
        copies = len(timelines.topology.copies[owner]) if kind == "buffer" else 1
        tracks[n] = {
            "label": label,
            "kind": kind,
            "names": [timelines.run.design.node(owner)],
            "top": copies,
            "last": None if timelines.run.finished else _last(timelines, label, kind),
            **values,
        }
    return [tracks[n] for n in range(len(rows))]


def _last(timelines: Timelines, name: str, kind: str) -> int:
    return timelines.last_occupancy(name) if kind == "buffer" else timelines.run.locks[name].value


class _Budget:
    """Tracks come shortest first, and what one leaves of its share goes to the rest."""

    def __init__(self, changes: int, tracks: int) -> None:
        self._changes, self._tracks = changes, tracks

    def take(self, timeline: Rows) -> tuple[int, Integers | None, Rows]:
        """Returns the track's share; all its rows, if they are within that; and the timeline again."""
        quota, head, count = max(1, self._changes // self._tracks), [], 0
        while count <= quota and (rows := next(timeline, None)) is not None:
            head.append(rows)
            count += len(rows)
        self._changes -= min(quota, count)
        self._tracks -= 1
        exact = np.concatenate(head) if head else np.zeros((0, 4), np.int64)
        return quota, exact if count <= quota else None, chain(head, timeline)


def _exact_states(rows: Integers) -> Json:
    busy = rows[:, 3].tolist() if rows[:, 3].any() else None
    return {"lengths": (rows[:, 1] - rows[:, 0]).tolist(), "values": rows[:, 2].tolist(), "busy": busy}


def _edges(timelines: Timelines, most: int) -> tuple[int, Integers]:
    """Returns the width of a bin, and the bins' edges. The last bin may be narrower."""
    width = -((timelines.end - timelines.start) // -max(1, most))
    return width, np.append(np.arange(timelines.start, timelines.end, width), timelines.end)


def _add(sums: Reals, edges: Integers, rows: Integers, heights: Integers | Reals) -> None:
    """Adds to each bin the area under the rows that lies in it."""
    first, last = np.searchsorted(edges, rows[0, 0], "right") - 1, np.searchsorted(edges, rows[-1, 1])
    cuts = np.clip(edges[first : last + 1], rows[0, 0], rows[-1, 1])
    areas = np.append(0, np.cumsum((rows[:, 1] - rows[:, 0]) * heights))
    at = np.searchsorted(rows[:, 0], cuts, "right") - 1
    sums[first:last] += np.diff(areas[at] + (cuts - rows[at, 0]) * heights[at])


def _binned_states(timeline: Rows, stretches: Stretches, timelines: Timelines, bins: int) -> Json:
    width, edges = _edges(timelines, bins)
    sums: dict[int, Reals] = defaultdict(lambda: np.zeros(len(edges) - 1))
    for rows in timeline:
        working = rows[:, 3] / (rows[:, 1] - rows[:, 0])
        _add(sums[stretches.states[WORKING]], edges, rows, working)
        for state in np.flatnonzero(np.bincount(rows[:, 2])).tolist():
            _add(sums[state], edges, rows, (rows[:, 2] == state) * (1 - working))
    # Rounding the running totals keeps each state's total.
    whole = {state: np.diff(np.rint(np.cumsum(cycles)), prepend=0) for state, cycles in sums.items()}
    return {"bin": width, "sums": {state: cycles.astype(int).tolist() for state, cycles in whole.items()}}


def _binned_levels(levels: Rows, timelines: Timelines, quota: int) -> Json:
    width, edges = _edges(timelines, quota)
    sums = np.zeros(len(edges) - 1)
    for rows in levels:
        _add(sums, edges, rows, rows[:, 2])
    return {"bin": width, "values": (sums / np.diff(edges)).round(2).tolist()}


def _marks(path: Iterable[Step], timelines: Timelines) -> dict[str, list[list[int]]]:
    """Finds where the path runs on each track, latest first. Gaps are closed, smallest first, until it fits."""
    marks: dict[str, list[list[int]]] = defaultdict(list)
    topology, gap, count = timelines.topology, 0, 0

    def add(stretches: list[list[int]], start: int, end: int) -> bool:
        if joined := bool(stretches) and stretches[-1][0] - end <= gap:
            stretches[-1][0] = start
        else:
            stretches.append([start, end])
        return not joined

    for step in path:
        if step.end > timelines.start and step.start < timelines.end:
            shared = step.subject.kind == "kernel" and topology.cores.get(step.subject.name) == step.actor
            track = step.subject.name if shared else topology.listeners.get(step.actor, step.actor)
            count += add(marks[track], step.start, step.end)
        while count > max(MAX_MARKS, len(marks)):
            gap, count = 2 * gap + 1, 0
            for actor, old in list(marks.items()):
                marks[actor] = []
                count += sum(add(marks[actor], start, end) for start, end in old)
    return marks
