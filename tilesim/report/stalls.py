"""These are the text report's tables of cores, calls, channels and locks. Copies share a row."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple, TypeVar

from tilesim.analysis.bounds import Family
from tilesim.analysis.timing import Calls, ChannelTime, KernelTime, Timing
from tilesim.analysis.waits import LockUse
from tilesim.report.layout import number, percent, table

T = TypeVar("T")

_CORES, _CALLS, _CHANNELS, _LOCKS = 12, 8, 8, 5  # rows that fit a screen
_UNEVEN = 1.05  # A call that is so much longer than the mean is worth a mention.

_CORE_COLUMNS = {
    "busy": "busy",
    "data": "no input",
    "room": "no room",
    "turn": "turn",
    "overhead": "overhead",
    "memory": "banks",
    "stream": "stream",
    "cascade": "cascade",
    "idle": "idle",
}
_ONLY_IF_ANY = "turn", "stream", "cascade"
_CHANNEL_COLUMNS = {
    "busy": "busy",
    "starved": "starved",
    "backpressure": "back-pressured",
    "lock": "lock",
    "idle": "idle",
}


def stall_tables(timing: Timing, family: Family, everything: bool) -> list[list[str]]:
    """Unless asked for `everything`, each table is cut to its first rows."""
    tables = _Tables(timing, family, everything)
    return [tables.cores(), tables.calls(), tables.channels(), tables.locks()]


def families(rows: Mapping[str, T], family: Family) -> list[tuple[str, list[T]]]:
    """Puts copies on one row, named like `conv x4`."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in rows:
        groups[family(name)].append(name)
    return [
        (f"{stem} x{len(names)}" if len(names) > 1 else names[0], [rows[name] for name in names])
        for stem, names in groups.items()
    ]


def mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


class _Tables(NamedTuple):
    timing: Timing
    family: Family
    everything: bool

    def cores(self) -> list[str]:
        kernels = self.timing.kernels
        used = {
            reason for kernel in kernels.values() for reason, cycles in kernel.reasons().items() if cycles
        }
        columns = {r: word for r, word in _CORE_COLUMNS.items() if r in used or r not in _ONLY_IF_ANY}

        def cells(copies: list[KernelTime]) -> list[str]:
            reasons = [kernel.reasons() for kernel in copies]
            return [
                number(mean(kernel.calls for kernel in copies)),
                number(mean(kernel.cycles_per_call for kernel in copies)),
                *(self._share(each.get(reason, 0) for each in reasons) for reason in columns),
                percent(mean(kernel.steady_busy for kernel in copies)),
                percent(mean(kernel.mac_utilisation for kernel in copies)),
            ]

        header = ["Core stalls", "calls", "cycles/call", *columns.values(), "steady busy", "MAC use"]
        lines = self._ranked(header, kernels, lambda kernel: kernel.busy, cells, _CORES)
        if lines and self.timing.period_cycles:
            lines.append("Shares are of the whole run, start-up included; steady busy is of the period.")
        return lines

    def calls(self) -> list[str]:
        """Only kernels whose calls the table of cores doesn't tell apart are here."""
        rows = {
            name: calls
            for core in self.timing.kernels.values()
            for name, calls in core.called.items()
            if len(core.called) > 1 or calls.longest > calls.mean * _UNEVEN
        }

        def cells(copies: list[Calls]) -> list[str]:
            return [
                number(mean(each.calls for each in copies)),
                number(mean(each.mean for each in copies)),
                number(max(each.longest for each in copies)),
                self._share(each.calls * each.mean for each in copies),
            ]

        header = ["Calls, with their stalls", "calls", "mean", "longest", "of the run"]
        return self._ranked(header, rows, lambda each: each.calls * each.mean, cells, _CALLS)

    def channels(self) -> list[str]:
        def cells(copies: list[ChannelTime]) -> list[str]:
            reasons = [{"busy": each.busy, "idle": each.idle, **each.stalls} for each in copies]
            shares = (self._share(each[reason] for each in reasons) for reason in _CHANNEL_COLUMNS)
            return [number(mean(each.words for each in copies)), *shares]

        header = ["DMA channel stalls", "words", *_CHANNEL_COLUMNS.values()]
        return self._ranked(header, self.timing.channels, lambda channel: channel.busy, cells, _CHANNELS)

    def locks(self) -> list[str]:
        def cells(copies: list[LockUse]) -> list[str]:
            acquires = sum(lock.acquires for lock in copies)
            return [
                self._share(lock.waiting for lock in copies),
                self._who(lock.waiters for lock in copies),
                self._who(lock.releasers for lock in copies),
                percent(mean(lock.utilisation for lock in copies)),
                number(acquires / len(copies)),
                percent(sum(lock.blocked_acquires for lock in copies) / max(1, acquires)),
                number(max(lock.max_wait for lock in copies)),
                f"{fmean(lock.mean_value for lock in copies):.2f}",
            ]

        header = ["Lock utilisation", "waiting", "who waits", "who holds"]
        header += ["held", "acquires", "blocked", "longest", "mean value"]
        locks = dict(sorted(self.timing.locks.items(), key=lambda item: item[1].rank))
        return self._ranked(header, locks, lambda lock: lock.waiting, cells, _LOCKS, "waited for", (0, 2, 3))

    def _share(self, cycles: Iterable[float]) -> str:
        return percent(fmean(cycles) / max(1, self.timing.cycles))

    def _who(self, counts: Iterable[Mapping[str, int]]) -> str:
        """Names the family that has the most, and counts the others."""
        totals: Counter[str] = Counter()
        for name, count in (item for each in counts for item in each.items()):
            totals[self.family(name)] += count
        if not totals:
            return "-"
        return totals.most_common(1)[0][0] + (f" +{len(totals) - 1}" if len(totals) > 1 else "")

    def _ranked(
        self,
        header: list[str],
        rows: Mapping[str, T],
        load: Callable[[T], float],
        cells: Callable[[list[T]], list[str]],
        most: int,
        measure: str = "busy",
        left: Sequence[int] = (0,),
    ) -> list[str]:
        groups = sorted(families(rows, self.family), key=lambda group: -fmean(map(load, group[1])))
        shown = groups if self.everything else groups[:most]
        lines = table(header, [[name, *cells(copies)] for name, copies in shown], left) if groups else []
        if hidden := len(groups) - len(shown):
            lines.append(f"and {hidden:,} less {measure} (--all shows them)")
        return lines
