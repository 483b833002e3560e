"""Errors, their summary against the targets, and the tables that show both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from operator import le

import numpy as np
import yaml

from benchmarks.accuracy.cases import HERE, Case, Figure
from benchmarks.accuracy.measures import MEASURES, Trace

SMALL = 50  # cycles; below this, one cycle is too large a share to score by percent

# The median and the 90th percentile of the error, in percent.
TARGETS = {"high": (3, 10), "medium": (7, 20), "latency": (10, 25)}
TITLES = {
    "high": "throughput and cycles, high",
    "medium": "throughput and cycles, medium",
    "latency": "latency",
}
# The later sets each have one target, whatever a figure's grade.
SET_TARGETS = {"kernels": (7, 25), "libraries": (7, 25), "systems": (10, 30)}
SET_TITLES = {
    "kernels": "AMD's NPU kernels, from their C++",
    "libraries": "FFTs, FIRs and GEMM calls",
    "systems": "DRAM, operators and whole runs",
}
_LIMITS = {group: tail for group, (_, tail) in (TARGETS | SET_TARGETS).items()}


@dataclass(frozen=True)
class Score:
    figure: Figure
    simulated: float

    @property
    def group(self) -> str:
        figure = self.figure
        if figure.collection in SET_TARGETS:
            return figure.collection
        if figure.bound:
            return "bound"
        if figure.unit == "cycles" and figure.published < SMALL:
            return "small"
        return "latency" if figure.measure == "latency" else figure.grade

    @property
    def error(self) -> float:
        """In percent, or in cycles for a small count. For a bound: by how much it is broken, or else 0."""
        difference = self.simulated - self.figure.published
        if self.figure.bound:
            return max(0, difference if self.figure.bound == "less_than" else -difference)
        return difference if self.group == "small" else 100 * difference / self.figure.published

    @property
    def is_miss(self) -> bool:
        """Past its group's target for the 90th percentile, a bound broken, or a small count 2 cycles out."""
        return abs(self.error) > _LIMITS.get(self.group, self.group == "small")

    @property
    def verdict(self) -> str:
        if self.group == "bound":
            return "fail" if self.error else "pass"
        return f"{self.error:+.0f} cycles" if self.group == "small" else f"{self.error:+.1f}%"


def scores_of(case: Case) -> list[Score]:
    if not case.workload:
        return [Score(figure, figure.simulated or 0) for figure in case.figures]
    trace = Trace(case)
    return [Score(f, round(f.less + MEASURES[f.measure](trace, f), 2)) for f in case.figures]


def explanation(score: Score) -> str:
    """Why a figure misses, as far as is known."""
    reasons = yaml.safe_load((HERE / "misses.yaml").read_text())["reasons"]
    matching = (
        why for why, patterns in reasons.items() if any(fnmatchcase(score.figure.name, p) for p in patterns)
    )
    return next(matching, "")


def _markdown(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    widths[-1] = len(header[-1])  # notes are long, and few
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def table(scores: Sequence[Score]) -> str:
    def row(score: Score) -> list[str]:
        figure = score.figure
        relation = {"less_than": "< ", "greater_than": "> ", None: ""}[figure.bound]
        notes = (
            ["set aside"] * figure.is_set_aside
            + [explanation(score)] * score.is_miss
            + [f"sets `{figure.sets}`"] * bool(figure.sets)
        )
        notes += [f"scored without the measured rates that `{figure.machine}` has"] * bool(figure.blind_to)
        notes += [f"{figure.less:g} of these are given"] * bool(figure.less)
        published = f"{relation}{figure.published:,g} {figure.unit}"
        simulated = f"{score.simulated:,.{0 if score.simulated >= 100 or score.simulated % 1 == 0 else 1}f}"
        return [
            figure.name,
            figure.grade,
            figure.limit,
            published,
            simulated,
            score.verdict,
            "; ".join(filter(None, notes)),
        ]

    return _markdown(
        ["Figure", "Grade", "Limit", "Published", "Simulated", "Error", "Note"], [*map(row, scores)]
    )


def spread(scores: Sequence[Score]) -> tuple[float, float]:
    """The median and the 90th percentile of the error's size."""
    middle, tail = np.percentile([abs(score.error) for score in scores], [50, 90])
    return float(middle), float(tail)


_SUBSETS: dict[str, Callable[[Figure], bool]] = {
    "all": lambda figure: True,
    "compute-bound": lambda figure: figure.limit == "compute",
    "port-bound": lambda figure: figure.limit == "port",
}


def _summary_rows(scores: Sequence[Score]) -> Iterator[list[str]]:
    for group, (most_middle, most_tail) in TARGETS.items():
        for subset, belongs in _SUBSETS.items():
            members = [score for score in scores if score.group == group and belongs(score.figure)]
            if members:
                middle, tail = spread(members)
                met = "met" if middle <= most_middle and tail <= most_tail else "missed"
                target = f"{most_middle}% and {most_tail}%: {met}"
                yield [TITLES[group], subset, str(len(members)), f"{middle:.1f}%", f"{tail:.1f}%", target]


def _set_rows(scores: Sequence[Score]) -> Iterator[list[str]]:
    for group, title in {**SET_TITLES, "": "All three"}.items():
        members = [score for score in scores if score.group in SET_TARGETS and group in (score.group, "")]
        aside = [score for score in members if score.figure.is_set_aside]
        rest = [score for score in members if score not in aside]
        for label, part in ("**set aside**", aside), ("fitted with", rest), ("all", members):
            if part:
                found, target = spread(part), SET_TARGETS.get(group)
                met = "met" if target and all(map(le, found, target)) else "missed"
                verdict = f"{target[0]}% and {target[1]}%: {met}" if target else ""
                yield [title, label, str(len(part)), *(f"{each:.1f}%" for each in found), verdict]


_HEADER = ["Set", "Figures", "Count", "Median error", "90th percentile", "Target"]


def later_sets(scores: Sequence[Score]) -> str:
    return _markdown(_HEADER, list(_set_rows(scores)))


def summary(scores: Sequence[Score]) -> str:
    small = [abs(score.error) for score in scores if score.group == "small"]
    bounds = [not score.error for score in scores if score.group == "bound"]
    return (
        f"{_markdown(_HEADER, list(_summary_rows(scores)))}\n\n"
        f"Of {len(small)} counts under {SMALL} cycles, {small.count(0)} are exact and "
        f"{sum(error <= 1 for error in small)} are within one cycle. {sum(bounds)} of {len(bounds)} bounds hold."
    )
