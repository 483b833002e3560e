"""Errors, their summary against the targets, and the tables that show both."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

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


@dataclass(frozen=True)
class Score:
    figure: Figure
    simulated: float

    @property
    def group(self) -> str:
        figure = self.figure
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
        return abs(self.error) > (TARGETS[self.group][1] if self.group in TARGETS else self.group == "small")

    @property
    def verdict(self) -> str:
        if self.group == "bound":
            return "fail" if self.error else "pass"
        return f"{self.error:+.0f} cycles" if self.group == "small" else f"{self.error:+.1f}%"


def scores_of(case: Case) -> list[Score]:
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
        notes = [explanation(score)] * score.is_miss + [f"sets `{figure.sets}`"] * bool(figure.sets)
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


def summary(scores: Sequence[Score]) -> str:
    header = ["Set", "Figures", "Count", "Median error", "90th percentile", "Target"]
    small = [abs(score.error) for score in scores if score.group == "small"]
    bounds = [not score.error for score in scores if score.group == "bound"]
    return (
        f"{_markdown(header, list(_summary_rows(scores)))}\n\n"
        f"Of {len(small)} counts under {SMALL} cycles, {small.count(0)} are exact and "
        f"{sum(error <= 1 for error in small)} are within one cycle. {sum(bounds)} of {len(bounds)} bounds hold."
    )
