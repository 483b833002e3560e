"""This module finds what differs between two reports, and whether the new one is too slow."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import inf
from typing import NamedTuple

from tilesim.report.diff.stored import Lock, Report, Time
from tilesim.spec.diagnostics import Diagnostic, invalid
from tilesim.spec.names import family

Value = float | str | None

SPEEDS = "period_cycles", "latency_cycles", "cycles"


class Change(NamedTuple):
    name: str
    old: Value
    new: Value

    @property
    def growth(self) -> float | None:
        """The growth is a share of the old value."""
        if isinstance(self.old, str | None) or isinstance(self.new, str | None):
            return None
        return self.new / self.old - 1 if self.old else inf


def changes(old: Report, new: Report) -> dict[str, list[Change]]:
    """Lists them by the title of their table. Copies of a kernel, channel or lock are averaged."""
    tables = {
        "Whole run": _differing(_totals(old), _totals(new)),
        "Outputs": _differing(_outputs(old), _outputs(new)),
    }
    for part in "kernels", "channels", "locks":
        found = _parts(getattr(old, part), getattr(new, part))
        tables[part.capitalize()] = sorted(found, key=_size, reverse=True)
    return {title: rows for title, rows in tables.items() if rows}


def compared_values(old: Report, new: Report) -> dict[str, list[str]]:
    """Groups the outputs that both have by what their hashes show."""
    found = defaultdict(list)
    for name in filter(new.outputs.__contains__, old.outputs):
        hashes = {old.outputs[name].sha256, new.outputs[name].sha256}
        found[
            "not computed in both" if None in hashes else "identical" if len(hashes) == 1 else "different"
        ].append(name)
    return found


def slowdowns(old: Report, new: Report, most: Fraction) -> Iterator[Diagnostic]:
    """`most` is in percent. Times are compared, so a slower clock is a slowdown too."""
    if new.status != "ok":
        yield Diagnostic("slowdown", f"the new run did not succeed: its status is `{new.status}`")
        return
    names = [name for name in SPEEDS if getattr(old, name) and getattr(new, name) is not None]
    if old.iterations != new.iterations or old.status == "deadlock":
        names = [name for name in names if name != "cycles"]
    if not names:
        raise invalid(
            "value", "the reports share no period, latency or cycle count for --max-slowdown to bound"
        )
    if old.period_cycles and new.period_cycles is None:
        raise invalid(
            "value", "the new report has no period for --max-slowdown to bound; run more iterations"
        )
    clocks = Fraction(old.clock_hz) / Fraction(new.clock_hz) if old.clock_hz and new.clock_hz else 1
    for name in names:
        percent = (Fraction(getattr(new, name)) / Fraction(getattr(old, name)) * clocks - 1) * 100
        if percent > most:
            what = "whole run" if name == "cycles" else name.removesuffix("_cycles")
            message = f"the {what} takes {float(percent):,.4g}% longer, past the limit of {float(most):g}%"
            yield Diagnostic("slowdown", message, None, float(percent), float(most), "%")


def _differing(old: Mapping[str, Value], new: Mapping[str, Value]) -> list[Change]:
    pairs = (Change(name, old.get(name), new.get(name)) for name in {**old, **new})
    return [change for change in pairs if change.old != change.new]


def _totals(report: Report) -> dict[str, Value]:
    names = "status", "machine", "workload", "clock_hz", "iterations", *SPEEDS
    counts = {name: n for name, n in (report.resources or {}).items() if isinstance(n, int | float)}
    return {name: getattr(report, name) for name in names} | counts


def _outputs(report: Report) -> dict[str, Value]:
    return {f"{name}: elements": output.elements for name, output in report.outputs.items()}


def _parts(old: Mapping[str, Time | Lock], new: Mapping[str, Time | Lock]) -> Iterator[Change]:
    before, after = _families(old), _families(new)
    for name in {**before, **after}:
        if len(before[name]) != len(after[name]):
            yield Change(f"{name}: copies", len(before[name]), len(after[name]))
        if before[name] and after[name]:
            yield from _differing(_means(name, before[name]), _means(name, after[name]))


def _families(parts: Mapping[str, Time | Lock]) -> dict[str, list[Time | Lock]]:
    families = defaultdict(list)
    for name, part in parts.items():
        families[family(name)].append(part)
    return families


def _means(name: str, copies: list[Time | Lock]) -> dict[str, Value]:
    means: dict[str, float] = defaultdict(float)
    for copy in copies:
        figures = copy.model_dump()
        figures |= {f"stalls.{reason}": cycles for reason, cycles in figures.pop("stalls", {}).items()}
        for key, value in figures.items():
            means[f"{name}: {key}"] += value or 0
    return {key: round(total / len(copies), 3) for key, total in means.items()}


def _size(change: Change) -> tuple[bool, float]:
    """Causes come before their effects, and large changes before small ones."""
    assert not isinstance(change.old, str) and not isinstance(change.new, str)
    return change.name.endswith(("copies", "cycles_per_call")), abs((change.new or 0) - (change.old or 0))
