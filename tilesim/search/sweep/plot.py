"""The Pareto plot shows throughput against each of tiles, memory and latency."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tilesim.formats.files import replacing
from tilesim.search.sweep.grid import label
from tilesim.search.sweep.ranking import Point, throughput
from tilesim.search.sweep.tables import Survey, rate_text
from tilesim.spec.text import printable

KINDS = ".svg", ".png", ".pdf"

_COSTS: dict[str, Callable[[Point], float]] = {
    "tiles": lambda point: point["tiles"],
    "memory (kB)": lambda point: point["memory_bytes"] / 1024,
    "latency (µs)": lambda point: (point["latency_seconds"] or 0) * 1e6,
}
_FRONT, _BEATEN, _GOAL = "#0072b2", "#999999", "#333333"
_MARKERS = "osD^vP<>Xp"  # a front of up to so many points names each in the legend


def write_plot(path: Path, survey: Survey, title: str) -> None:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.ticker import EngFormatter, MaxNLocator

    with matplotlib.rc_context({"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "tilesim"}):
        figure = Figure(figsize=(13, 4.8), layout="constrained")
        panels: Any = figure.subplots(1, len(_COSTS), sharey=True)
        for panel, (name, cost) in zip(panels, _COSTS.items(), strict=True):
            _draw(panel, survey, cost)
            panel.set_xlabel(name)
        panels[0].set_ylabel(f"throughput ({survey.unit})")
        panels[0].set_ylim(0, 1.1 * panels[0].get_ylim()[1])
        panels[0].yaxis.set_major_formatter(EngFormatter())
        panels[0].xaxis.set_major_locator(MaxNLocator(integer=True))
        drawn = sum(point.ok for point in survey.points)
        figure.suptitle(f"{printable(title)}: the {drawn:,} of {len(survey.points):,} points that are ok")
        handles, names = panels[0].get_legend_handles_labels()
        if names:
            figure.legend(
                handles, [*map(printable, names)], loc="outside lower center", ncols=4, frameon=False
            )
        with replacing(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=120)


def _draw(panel: Any, survey: Survey, cost: Callable[[Point], float]) -> None:
    def scatter(points: list[Point], **style: object) -> None:
        panel.scatter([cost(point) for point in points], [throughput(point) for point in points], **style)

    front = [survey.points[n] for n in sorted(survey.front)]
    beaten = [point for n, point in enumerate(survey.points) if point.ok and n not in survey.front]
    if beaten:
        scatter(beaten, label="off the Pareto front", color=_BEATEN, marker="x", s=20)
    if len(front) > len(_MARKERS):
        scatter(front, label="Pareto front", color=_FRONT, zorder=3)
    else:
        for point, marker in zip(front, _MARKERS, strict=False):
            scatter([point], label=label(point.values), marker=marker, zorder=3)
    if goal := survey.goal:
        panel.axhline(
            goal.rate, label=rate_text(goal.rate, goal.unit), color=_GOAL, linestyle="--", linewidth=1
        )
    if survey.best is not None:
        best = survey.points[survey.best]
        scatter([best], label=f"fewest tiles: {label(best.values)}", s=170, facecolor="none", edgecolor=_GOAL)
    panel.margins(x=0.15)
    panel.grid(alpha=0.25)
    panel.spines[["top", "right"]].set_visible(False)
