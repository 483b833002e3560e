"""This module writes a finished sweep as a table, as CSV and as JSON."""

import csv
import io
import re
from collections import Counter
from dataclasses import asdict
from functools import cached_property
from textwrap import shorten
from typing import Any

from tilesim.report.layout import number, scaled, table
from tilesim.search.sweep.grid import label
from tilesim.search.sweep.ranking import Goal, Point, fewest_tiles, pareto_front, throughput
from tilesim.spec.frozen import frozen
from tilesim.spec.text import printable, printable_lines

FIGURES = (
    "period_cycles",
    "latency_cycles",
    "frames_per_second",
    "latency_seconds",
    "tiles",
    "compute_tiles",
    "memory_tiles",
    "borrowed_tiles",
    "memory_bytes",
    "cycles",
    "clock_hz",
    "mac_utilisation",
    "outputs_sha256",
)

_ROWS, _REASONS, _REASON_WIDTH = 60, 10, 300  # what is shown unless everything is asked for
_PLAIN_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
# Some spreadsheets start a cell at `;` or a tab too.
_FORMULA = re.compile(r"(^|[;\t\r\n])(?=[\s\"]*[-+=@\uff0b\uff0d\uff1d\uff20])")


@frozen
class Survey:
    """A survey holds every point, and how they compare."""

    points: list[Point]
    goal: Goal | None

    @cached_property
    def front(self) -> set[int]:
        return pareto_front(self.points)

    @cached_property
    def best(self) -> int | None:
        return fewest_tiles(self.points, self.goal) if self.goal else None

    @property
    def unit(self) -> str:
        return self.goal.unit if self.goal else "frames/s"


def as_data(survey: Survey) -> dict[str, Any]:
    points = [
        {
            "values": point.values,
            **_columns(survey, n),
            "reused": point.reused,
            "diagnostics": point.outcome.diagnostics,
        }
        for n, point in enumerate(survey.points)
    ]
    best = None if survey.best is None else points[survey.best]
    return {"goal": survey.goal and asdict(survey.goal), "best": best, "points": points}


def as_csv(survey: Survey) -> str:
    text, varied = io.StringIO(), survey.points[0].values
    header = [*varied, *(f"report.{name}" if name in varied else name for name in _columns(survey, 0))]
    rows = ([*point.values.values(), *_columns(survey, n).values()] for n, point in enumerate(survey.points))
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in (header, *rows))
    return text.getvalue()


def _columns(survey: Survey, n: int) -> dict[str, Any]:
    point, goal = survey.points[n], survey.goal
    return {
        "status": point.outcome.status,
        **{figure: point[figure] for figure in FIGURES},
        **({"rate": point.rate, "reaches_rate": goal.met_by(point)} if goal else {}),
        "pareto": n in survey.front,
        "reason": point.reason,
    }


def _cell(value: object) -> object:
    """A spreadsheet takes what follows an apostrophe for text, and never for a formula."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str) and not _PLAIN_NUMBER.fullmatch(value):
        return _FORMULA.sub(r"\1'", printable(" ".join(value.splitlines())))
    return value


def as_text(survey: Survey, everything: bool = False) -> str:
    sections = [
        [_tally(survey.points)],
        _table(survey, everything),
        _reasons(survey, everything),
        _verdict(survey),
    ]
    return printable_lines("\n\n".join("\n".join(section) for section in sections if section))


def _tally(points: list[Point]) -> str:
    statuses = Counter(point.outcome.status for point in points)
    counts = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
    reused = sum(point.reused for point in points)
    earlier = f" ({reused:,} reused from an earlier sweep)" if reused else ""
    return f"{len(points):,} point{'s' * (len(points) != 1)}: {counts}{earlier}"


def _table(survey: Survey, everything: bool) -> list[str]:
    points, varied = survey.points, survey.points[0].values
    shown = list(range(len(points)))
    if not everything:
        shown = sorted(sorted(shown, key=lambda n: (n != survey.best, n not in survey.front))[:_ROWS])
    header = ["", *varied, "status", "throughput", "period", "latency", "tiles", "cores", "memory kB"]
    rows = [["*" * (n in survey.front), *_row(points[n], survey.unit)] for n in shown]
    lines = table(header, rows, left=range(len(varied) + 2))
    if len(shown) < len(points):
        lines.append(f"and {len(points) - len(shown):,} more (--all shows them)")
    if survey.front:
        lines.append("* on the Pareto front of throughput, latency, tiles and memory. Times are in cycles.")
    return lines


def _row(point: Point, unit: str) -> list[str]:
    counts = [point[key] for key in ("period_cycles", "latency_cycles", "tiles", "compute_tiles")]
    counts.append(point["memory_bytes"] and point["memory_bytes"] / 1024)
    pace = rate_text(throughput(point), unit) if throughput(point) else "-"
    return [*point.values.values(), point.outcome.status, pace, *map(number, counts)]


def rate_text(rate: float, unit: str) -> str:
    return f"{number(rate)} {unit}" if unit == "frames/s" else scaled(rate, unit)


def _reasons(survey: Survey, everything: bool) -> list[str]:
    failed = [point for point in survey.points if not point.ok]
    if everything:
        return [f"{label(point.values)}: {point.reason}" for point in failed]
    lines = [
        f"{label(p.values)}: {shorten(p.reason, _REASON_WIDTH, placeholder=' ...')}"
        for p in failed[:_REASONS]
    ]
    return lines + [f"and {len(failed) - _REASONS:,} more (--all shows them)"] * (len(failed) > _REASONS)


def _verdict(survey: Survey) -> list[str]:
    if not (goal := survey.goal):
        return []
    wanted = rate_text(goal.rate, goal.unit)
    working = [point for point in survey.points if point.ok and point.rate]
    if survey.best is not None:
        best = survey.points[survey.best]
        lines = [
            f"Fewest tiles that reach {wanted}: {label(best.values)}, with {best['tiles']:,} "
            f"({best['compute_tiles']:,} compute, {best['memory_tiles']:,} memory, "
            f"{best['borrowed_tiles']:,} lending memory)"
        ]
        working = [point for point in working if point["tiles"] < best["tiles"]]
    else:
        lines = [f"No point reaches {wanted}"]
    if working:
        next_best = max(working, key=throughput)
        lines.append(
            f"The fastest{' with fewer' * (survey.best is not None)} is {label(next_best.values)}, at "
            f"{rate_text(throughput(next_best), goal.unit)}: {1 - throughput(next_best) / goal.rate:.1%} short"
        )
    if goal.unit == "Sa/s" and not goal.samples:
        lines.append(
            "Samples are the elements of the largest input; if it interleaves signals, give --samples"
        )
    return lines
