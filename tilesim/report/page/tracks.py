"""The page's timelines. A track with more changes than its share of the page is summed into equal bins."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

from tilesim.analysis.critical import Step
from tilesim.analysis.timelines import Level, Timelines
from tilesim.analysis.topology import node_of
from tilesim.report.page.structure import actor_names

# A change takes about 7 bytes of the page.
MAX_STATES, MAX_LEVELS, MAX_MARKS = 600_000, 400_000, 50_000

_NUMBERS_A_BIN = 4  # an actor seldom has more reasons

Json = dict[str, Any]
T = TypeVar("T", str, int)
Stretch = tuple[int, int, T]


def actor_tracks(timelines: Timelines, path: Iterable[Step]) -> list[Json]:
    marks, budget = _marks(path, timelines), _Budget(MAX_STATES, len(timelines.actors))
    tracks = {}
    for actor in sorted(timelines.actors, key=lambda actor: timelines.recording.count(actor.name)):
        states = partial(timelines.states, actor)
        quota, exact = budget.take(states())
        tracks[actor.name] = {
            "label": actor.name,
            "kind": actor.kind,
            "names": actor_names(actor.name, timelines.run, timelines.topology),
            "critical": marks[actor.name],
            **(_binned_states(states(), timelines, quota) if exact is None else _exact_states(exact)),
        }
    return [tracks[actor.name] for actor in timelines.actors]


def level_tracks(timelines: Timelines) -> list[Json]:
    """Each buffer's full copies, then its locks."""
    rows: list[tuple[str, str, str, Callable[[], Iterator[Level]]]] = []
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
        quota, exact = budget.take(_stretches(levels(), timelines.end))
        if exact is None:
            values = _binned_levels(_stretches(levels(), timelines.end), timelines, quota)
        else:
            values = {"lengths": [end - start for start, end, _ in exact], "values": [v for *_, v in exact]}
        copies = len(timelines.topology.copies[owner]) if kind == "buffer" else 1
        tracks[n] = {"label": label, "kind": kind, "names": [node_of(owner)], "top": copies, **values}
    return [tracks[n] for n in range(len(rows))]


class _Budget:
    """Tracks come shortest first, and what one leaves of its share goes to the rest."""

    def __init__(self, changes: int, tracks: int) -> None:
        self._changes, self._tracks = changes, tracks

    def take(self, stretches: Iterator[Stretch[T]]) -> tuple[int, list[Stretch[T]] | None]:
        """The track's share, and the whole track if it is within that."""
        quota = max(1, self._changes // self._tracks)
        head = list(islice(stretches, quota + 1))
        self._changes -= min(quota, len(head))
        self._tracks -= 1
        return quota, head if len(head) <= quota else None


def _stretches(levels: Iterable[Level], end: int) -> Iterator[Stretch[int]]:
    return ((start, stop, value) for (start, value), (stop, _) in pairwise(chain(levels, [(end, 0)])))


def _exact_states(states: list[Stretch[str]]) -> Json:
    reasons = list(dict.fromkeys(reason for *_, reason in states))
    return {
        "lengths": [end - start for start, end, _ in states],
        "reasons": reasons,
        "values": [reasons.index(reason) for *_, reason in states],
    }


def _bins(timelines: Timelines, most: int) -> range:
    length = timelines.end - timelines.start
    return range(timelines.start, timelines.end, -(length // -max(1, most)))


def _pieces(stretches: Iterable[Stretch[T]], bins: range) -> Iterator[tuple[int, int, T]]:
    """Stretches cut at the bins' edges: a bin's number, cycles in it, and the value."""
    for start, end, value in stretches:
        for n in range((start - bins.start) // bins.step, (end - 1 - bins.start) // bins.step + 1):
            yield n, min(end, bins[n] + bins.step) - max(start, bins[n]), value


def _binned_states(states: Iterable[Stretch[str]], timelines: Timelines, quota: int) -> Json:
    bins = _bins(timelines, quota // _NUMBERS_A_BIN)
    sums: dict[str, list[int]] = defaultdict(lambda: [0] * len(bins))
    for n, cycles, reason in _pieces(states, bins):
        sums[reason][n] += cycles
    return {"bin": bins.step, "sums": sums}


def _binned_levels(levels: Iterable[Stretch[int]], timelines: Timelines, quota: int) -> Json:
    bins = _bins(timelines, quota)
    sums = [0] * len(bins)
    for n, cycles, value in _pieces(levels, bins):
        sums[n] += cycles * value
    widths = (min(bins.step, bins.stop - start) for start in bins)
    return {"bin": bins.step, "values": [round(s / width, 2) for s, width in zip(sums, widths, strict=True)]}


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
