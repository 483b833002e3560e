"""This module draws findings as one screen of text."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, repeat

from tilesim.analysis.confidence import MeasuredError
from tilesim.analysis.findings import Findings
from tilesim.analysis.launch import Launch
from tilesim.analysis.timing import Timing
from tilesim.report.layers import host_table, layer_table
from tilesim.report.layout import counted, number, percent, scaled, table
from tilesim.report.stalls import families, mean, stall_tables
from tilesim.spec.text import printable, printable_lines

_PRINTED, _LAYERS = 10, 24  # rows that fit a screen
_SOONER = 0.99  # of the latency; a first sample that comes later than this is no news
_ALIKE = 5  # diagnostics with one code and line

_KINDS = {"cpp": "C++ kernels", "python": "Python kernels", "transfers": "Transfers"}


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
    """Returns a run's tables, or a check's. Unless asked for `everything`, each is cut short."""
    if findings.resources is None:
        errors = sum(diagnostic.severity == "error" for diagnostic in findings.diagnostics)
        return f"{findings.status}: {counted(errors, 'error')}"
    timing = findings.timing
    sections = [[title(findings), *filter(None, [findings.failure])]]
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
            *stall_tables(timing, findings.family, everything),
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
        if (first := timing.first_sample_cycles) is not None and first < _SOONER * timing.latency_cycles:
            lines["Latency"] += f" (first sample after {first:,})"
    if timing.frames_per_second:
        pace = (
            f"{timing.frames if timing.frames > 1 else 'one'} every {duration(timing.period_cycles)}"
            if timing.period_cycles
            else "start-up included; run 4 or more for the steady rate"
        )
        lines["Throughput"] = f"{number(timing.frames_per_second)} frames/s ({pace})"
    if timing.period_cycles and findings.verdict and findings.verdict.unsteady:
        lines["Not steady"] = findings.verdict.unsteady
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
            number(mean(node.runs for node in copies)),
            " ".join(str(node.tile) for node in copies[:6]) + " ..." * (len(copies) > 6),
        ]
        for name, copies in families(findings.nodes, findings.family)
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
