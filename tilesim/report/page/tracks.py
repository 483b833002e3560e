"""These are the page's timelines. A track with more changes than its share of the page is summed into equal bins."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from tilesim.analysis.critical import Step
from tilesim.analysis.signals import Integers, Rows
from tilesim.analysis.timelines import Timelines
from tilesim.report.page.structure import actor_names
from tilesim.sim.actor import REASONS

# A change takes about 7 bytes of the page.
MAX_STATES, MAX_LEVELS, MAX_MARKS = 600_000, 400_000, 50_000

_NUMBERS_A_BIN = 4  # an actor seldom has more reasons

Json = dict[str, Any]


def actor_tracks(timelines: Timelines, path: Iterable[Step]) -> list[Json]:
    marks, budget = _marks(path, timelines), _Budget(MAX_STATES, len(timelines.actors))
    tracks = {}
    for actor in sorted(timelines.actors, key=lambda actor: timelines.recording.count(actor.name)):
        quota, exact, states = budget.take(timelines.states(actor))
        tracks[actor.name] = {
            "label": actor.name,
            "kind": actor.kind,
            "names": actor_names(actor.name, timelines.run, timelines.topology),
            "critical": marks[actor.name],
            **(_binned_states(states, timelines, quota) if exact is None else _exact_states(exact)),
        }
    return [tracks[actor.name] for actor in timelines.actors]


def level_tracks(timelines: Timelines) -> list[Json]:
    """Each buffer's full copies, then its locks."""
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
            **values,
        }
    return [tracks[n] for n in range(len(rows))]


class _Budget:
    """Tracks come shortest first, and what one leaves of its share goes to the rest."""

    def __init__(self, changes: int, tracks: int) -> None:
        self._changes, self._tracks = changes, tracks

    def take(self, timeline: Rows) -> tuple[int, Integers | None, Rows]:
        """Returns the track's share; all its rows, if they are within that; and the timeline again."""
        quota, head, count = max(1, self._changes // self._tracks), [np.zeros((0, 3), np.int64)], 0
        while count <= quota and (rows := next(timeline, None)) is not None:
            head.append(rows)
            count += len(rows)
        self._changes -= min(quota, count)
        self._tracks -= 1
        return quota, np.concatenate(head) if count <= quota else None, chain(head[1:], timeline)


def _exact_states(states: Integers) -> Json:
    reasons, values = np.unique(states[:, 2], return_inverse=True)
    return {
        "lengths": (states[:, 1] - states[:, 0]).tolist(),
        "reasons": [REASONS[reason] for reason in reasons],
        "values": values.tolist(),
    }


def _edges(timelines: Timelines, most: int) -> tuple[int, Integers]:
    """Returns the width of a bin, and the bins' edges. The last bin may be narrower."""
    width = -((timelines.end - timelines.start) // -max(1, most))
    return width, np.append(np.arange(timelines.start, timelines.end, width), timelines.end)


def _add(sums: Integers, edges: Integers, rows: Integers, heights: Integers) -> None:
    """Adds to each bin the area under the rows that lies in it."""
    first, last = np.searchsorted(edges, rows[0, 0], "right") - 1, np.searchsorted(edges, rows[-1, 1])
    cuts = np.clip(edges[first : last + 1], rows[0, 0], rows[-1, 1])
    areas = np.append(0, np.cumsum((rows[:, 1] - rows[:, 0]) * heights))
    at = np.searchsorted(rows[:, 0], cuts, "right") - 1
    sums[first:last] += np.diff(areas[at] + (cuts - rows[at, 0]) * heights[at])


def _binned_states(states: Rows, timelines: Timelines, quota: int) -> Json:
    width, edges = _edges(timelines, quota // _NUMBERS_A_BIN)
    sums: dict[str, Integers] = defaultdict(lambda: np.zeros(len(edges) - 1, np.int64))
    for rows in states:
        for reason in np.flatnonzero(np.bincount(rows[:, 2])):
            _add(sums[REASONS[reason]], edges, rows, rows[:, 2] == reason)
    return {"bin": width, "sums": {reason: cycles.tolist() for reason, cycles in sums.items()}}


def _binned_levels(levels: Rows, timelines: Timelines, quota: int) -> Json:
    width, edges = _edges(timelines, quota)
    sums = np.zeros(len(edges) - 1, np.int64)
    for rows in levels:
        _add(sums, edges, rows, rows[:, 2])
    return {"bin": width, "values": (sums / np.diff(edges)).round(2).tolist()}


def _marks(path: Iterable[Step], timelines: Timelines) -> dict[str, list[list[int]]]:
    """Where the path runs on each actor, latest first. Gaps are closed, smallest first, until it fits."""
    marks: dict[str, list[list[int]]] = defaultdict(list)
    gap = count = 0

    def add(stretches: list[list[int]], start: int, end: int) -> bool:
        if joined := bool(stretches) and stretches[-1][0] - end <= gap:
            stretches[-1][0] = start
        else:
            stretches.append([start, end])
        return not joined

    for step in path:
        if step.end > timelines.start and step.start < timelines.end:
            count += add(marks[step.actor], step.start, step.end)
        while count > max(MAX_MARKS, len(marks)):
            gap, count = 2 * gap + 1, 0
            for actor, old in list(marks.items()):
                marks[actor] = []
                count += sum(add(marks[actor], start, end) for start, end in old)
    return marks
