"""Findings as one screen of text."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, repeat
from statistics import fmean
from typing import TypeVar

from tilesim.analysis.bounds import Family
from tilesim.analysis.confidence import MeasuredError
from tilesim.analysis.findings import Findings
from tilesim.analysis.launch import Launch
from tilesim.analysis.timing import ChannelTime, KernelTime, LockUse, Timing
from tilesim.report.layers import host_table, layer_table
from tilesim.report.layout import counted, number, percent, scaled, table
from tilesim.spec.text import printable, printable_lines

T = TypeVar("T")

_CORES, _CHANNELS, _LOCKS, _PRINTED = 12, 8, 5, 10  # rows that fit a screen
_LAYERS = 24
_ALIKE = 5  # diagnostics with one code and line

_KINDS = {"cpp": "C++ kernels", "python": "Python kernels", "transfers": "Transfers"}
_CORE_STALLS = {
    "lock_input": "no input",
    "lock_output": "no room",
    "memory": "banks",
    "stream": "stream",
    "cascade": "cascade",
}
_CHANNEL_STALLS = {"starved": "starved", "backpressure": "back-pressured", "lock": "lock"}


def diagnostics_text(findings: Findings) -> str:
    """Copies of a node tend to fail alike, so only the first few of each kind are shown."""
    alike = defaultdict(list)
    for diagnostic in findings.diagnostics:
        if diagnostic.code == "split" and findings.timing:
            continue  # `check` shows how the design is encoded
        alike[diagnostic.code, diagnostic.location].append(diagnostic)
    lines: list[str] = []
    for group in alike.values():
        lines += map(str, group[:_ALIKE])
        lines += [f"  and {len(group) - _ALIKE:,} more like this"] if len(group) > _ALIKE else []
    return printable_lines("\n".join(lines))


def summary_text(findings: Findings, everything: bool = False) -> str:
    """A run's tables, or a check's. Unless asked for `everything`, each is cut to its busiest rows."""
    if findings.resources is None:
        errors = sum(diagnostic.severity == "error" for diagnostic in findings.diagnostics)
        return f"{findings.status}: {counted(errors, 'error')}"
    timing = findings.timing
    sections = [[title(findings)]]
    if timing is None:
        sections += [
            layer_table(findings, None if everything else _LAYERS) or _nodes(findings),
            _uses(findings),
        ]
    elif findings.layers and findings.verdict:
        sections += [
            headline(findings, timing),
            layer_table(findings, None if everything else _LAYERS),
            host_table(findings),
            _printed(findings, None if everything else _PRINTED),
            [findings.verdict.text],
        ]
    elif not findings.deadlock:
        sections += [
            headline(findings, timing),
            _cores(timing, None if everything else _CORES, findings.family),
            _channels(timing, None if everything else _CHANNELS, findings.family),
            _locks(timing, None if everything else _LOCKS, findings.family),
            _printed(findings, None if everything else _PRINTED),
            [findings.verdict.text] if findings.verdict else [],
        ]
    return printable_lines("\n\n".join("\n".join(section) for section in sections if section))


def title(findings: Findings) -> str:
    names = printable(f"{findings.workload} on {findings.machine}")
    what = f"{names} at {scaled(float(findings.clock or 0), 'Hz')}"
    if findings.timing is None:
        return f"{what}: it fits, on {_tiles(findings)}"
    cycles = findings.timing.cycles
    if findings.deadlock:
        return f"{what}: deadlock in cycle {cycles:,}"
    return f"{what}: {findings.status}, {counted(findings.iterations or 0, 'iteration')} in {cycles:,} cycles"


def _tiles(findings: Findings) -> str:
    used = findings.resources
    assert used
    lent = f", {used.borrowed_tiles} more lending memory" if used.borrowed_tiles else ""
    return (
        f"{counted(used.compute_tiles, 'compute tile')}{lent} and {counted(used.memory_tiles, 'memory tile')}"
    )


def headline(findings: Findings, timing: Timing) -> list[str]:
    def duration(cycles: float) -> str:
        return f"{number(cycles)} cycles, {scaled(cycles / float(findings.clock or 1), 's')}"

    lines = {}
    if timing.latency_cycles is not None:
        lines["Latency"] = duration(timing.latency_cycles)
    if timing.frames_per_second:
        pace = (
            f"{timing.frames if timing.frames > 1 else 'one'} every {duration(timing.period_cycles)}"
            if timing.period_cycles
            else "start-up included; run 4 or more for the steady rate"
        )
        lines["Throughput"] = f"{number(timing.frames_per_second)} frames/s ({pace})"
    if findings.tokens_per_second:
        lines["Decoding"] = f"{number(findings.tokens_per_second)} tokens/s"
    lines["Tiles"] = _tiles(findings)
    if timing.mac_utilisation:
        lines["MAC use"] = (
            f"{percent(timing.mac_utilisation)} of the peak of the cores that multiply ({timing.macs:,} MACs)"
        )
    if outcomes := [outcome.status for outcome in findings.expectations]:
        lines["Expected"] = ", ".join(
            f"{outcomes.count(status)} {status}" for status in dict.fromkeys(outcomes)
        )
    if findings.chip:
        lines["Chip"] = findings.chip
    if findings.launch:
        lines["Host"] = _host(findings.launch)
    rows = [*lines.items(), *zip(chain(["Accuracy"], repeat("")), _accuracy(findings.accuracy), strict=False)]
    return [f"{label:<12}{text}" for label, text in rows]


def _host(launch: Launch) -> str:
    each, loading = scaled(launch.seconds_each, "s"), launch.reconfiguration_seconds
    launches = f"a launch of {each}" if launch.launches == 1 else f"{launch.launches:,} launches of {each}"
    loaded = f"; loading the design takes {scaled(loading, 's')} more" if loading else ""
    return f"{scaled(launch.total_seconds, 's')} in all, with {launches}{loaded}"


def _accuracy(errors: list[MeasuredError]) -> Iterator[str]:
    if errors and not any(each.figures for each in errors):
        yield "not measured on this device"
        return
    for each in errors:
        basis = "set aside from fitting" if each.set_aside else "used in fitting, so expect more"
        found = f"{each.median or 0:.0%} median error, {each.percentile_90 or 0:.0%} at the 90th percentile"
        shown = f"{found} ({counted(each.figures, 'figure')} {basis})" if each.figures else "not measured"
        yield f"{_KINDS[each.kind]}: {shown}"


def _families(rows: Mapping[str, T], family: Family) -> list[tuple[str, list[T]]]:
    """Copies on one row, named like `conv x4`."""
    groups: dict[str, list[str]] = defaultdict(list)
    for name in rows:
        groups[family(name)].append(name)
    return [
        (f"{stem} x{len(names)}" if len(names) > 1 else names[0], [rows[name] for name in names])
        for stem, names in groups.items()
    ]


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None


def _busiest(
    header: list[str],
    rows: Mapping[str, T],
    load: Callable[[T], float],
    cells: Callable[[list[T]], list[str]],
    most: int | None,
    family: Family,
) -> list[str]:
    groups = sorted(_families(rows, family), key=lambda group: -fmean(map(load, group[1])))
    lines = table(header, [[name, *cells(copies)] for name, copies in groups[:most]]) if groups else []
    return lines + (
        [f"and {len(groups) - most} less busy (--all shows them)"] if most and len(groups) > most else []
    )


def _shares(copies: list[KernelTime] | list[ChannelTime], stalls: Iterable[str], cycles: int) -> list[str]:
    columns = [
        [c.busy for c in copies],
        *([c.stalls[stall] for c in copies] for stall in stalls),
        [c.idle for c in copies],
    ]
    return [percent(fmean(column) / max(1, cycles)) for column in columns]


def _cores(timing: Timing, most: int | None, family: Family) -> list[str]:
    kernels = timing.kernels
    stalls = [
        s
        for s in _CORE_STALLS
        if s not in ("stream", "cascade") or any(k.stalls[s] for k in kernels.values())
    ]

    def cells(copies: list[KernelTime]) -> list[str]:
        return [
            number(_mean(kernel.calls for kernel in copies)),
            number(_mean(kernel.cycles_per_call for kernel in copies)),
            *_shares(copies, stalls, timing.cycles),
            percent(_mean(kernel.steady_busy for kernel in copies)),
            percent(_mean(kernel.mac_utilisation for kernel in copies)),
        ]

    header = [
        "Core stalls",
        "calls",
        "cycles/call",
        "busy",
        *(_CORE_STALLS[s] for s in stalls),
        "idle",
        "steady busy",
        "MAC use",
    ]
    return _busiest(header, kernels, lambda kernel: kernel.busy, cells, most, family)


def _channels(timing: Timing, most: int | None, family: Family) -> list[str]:
    def cells(copies: list[ChannelTime]) -> list[str]:
        return [number(_mean(c.words for c in copies)), *_shares(copies, _CHANNEL_STALLS, timing.cycles)]

    header = ["DMA channel stalls", "words", "busy", *_CHANNEL_STALLS.values(), "idle"]
    return _busiest(header, timing.channels, lambda channel: channel.busy, cells, most, family)


def _locks(timing: Timing, most: int | None, family: Family) -> list[str]:
    def cells(copies: list[LockUse]) -> list[str]:
        acquires = sum(lock.acquires for lock in copies)
        return [
            percent(_mean(lock.utilisation for lock in copies)),
            number(acquires / len(copies)),
            percent(sum(lock.blocked_acquires for lock in copies) / max(1, acquires)),
            number(max(lock.max_wait for lock in copies)),
            f"{fmean(lock.mean_value for lock in copies):.2f}",
        ]

    header = ["Lock utilisation", "held", "acquires", "blocked", "longest wait", "mean value"]
    return _busiest(header, timing.locks, lambda lock: lock.utilisation, cells, most, family)


def _printed(findings: Findings, most: int | None) -> list[str]:
    lines = []
    for name, output in findings.outputs.items():
        rows = [
            " ".join(f"{v:.4g}" if isinstance(v, float) else str(v) for v in row)
            for row in output.printed or ()
        ]
        if rows and all(" " not in row for row in rows):
            rows = [" ".join(rows)]
        lines += [f"{name}: {row}" for row in rows[:most]]
        lines += (
            [f"and {len(rows) - most:,} more iterations (--all shows them)"]
            if most and len(rows) > most
            else []
        )
    return lines


def _nodes(findings: Findings) -> list[str]:
    rows = [
        [
            name,
            number(_mean(node.runs for node in copies)),
            " ".join(str(node.tile) for node in copies[:6]) + " ..." * (len(copies) > 6),
        ]
        for name, copies in _families(findings.nodes, findings.family)
    ]
    return table(["Node", "runs an iteration", "at"], rows, left=(0, 2)) if rows else []


def _uses(findings: Findings) -> list[str]:
    rows = [
        [
            use.tile_kind,
            use.resource,
            f"{use.tiles:,}",
            f"{use.total:,}",
            f"{use.fullest.used:,} of {use.fullest.available:,}",
            str(use.fullest.tile),
        ]
        for use in findings.uses
    ]
    return table(["Tile", "resource", "tiles", "total", "fullest", "at"], rows, left=(0, 1, 5))
