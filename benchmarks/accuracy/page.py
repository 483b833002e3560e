"""Renews the tables and the plot of docs/accuracy.md, and the table of every figure."""

import re
from collections.abc import Sequence

from benchmarks.accuracy.cases import HERE
from benchmarks.accuracy.score import TARGETS, TITLES, Score, later_sets, summary, table

PAGE = HERE.parents[1] / "docs" / "accuracy.md"
PAGES = PAGE, HERE / "FIGURES.md"


def with_tables(page: str, scores: Sequence[Score]) -> str:
    for mark, text in ("sets", later_sets(scores)), ("summary", summary(scores)), ("table", table(scores)):
        page = re.sub(f"(?s)(?<=<!-- {mark} -->\n).*?(?=<!-- end -->)", f"\n{text}\n\n", page, count=1)
    return page


def renew(scores: Sequence[Score]) -> None:
    for page in PAGES:
        page.write_text(with_tables(page.read_text(), scores))
    _plot(scores)


def _plot(scores: Sequence[Score]) -> None:
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.1), layout="constrained")
    for axes, (group, (_, tail)) in zip(figure.subplots(1, len(TARGETS)), TARGETS.items(), strict=True):
        members = [score for score in scores if score.group == group]
        values = [score.figure.published for score in members]
        ends = min(values) / 1.5, max(values) * 1.5
        band = [[end * (1 + sign * tail / 100) for end in ends] for sign in (-1, 1)]
        axes.fill_between(ends, *band, color="0.88", label=f"within {tail}%")
        for limit, marker in ("compute", "o"), ("port", "x"):
            points = [(s.figure.published, s.simulated) for s in members if s.figure.limit == limit]
            axes.scatter(*zip(*points, strict=True), marker=marker, s=18, label=f"{limit}-bound")
        unit = "ns" if group == "latency" else "the source's unit"
        axes.set(xscale="log", yscale="log", xlim=ends, ylim=ends, title=TITLES[group])
        axes.set(xlabel=f"published, in {unit}", ylabel="simulated")
        axes.tick_params(which="minor", labelbottom=False, labelleft=False)
        axes.legend(frameon=False)
    repeatable = {"svg.hashsalt": "tilesim", "svg.fonttype": "none"}
    with matplotlib.rc_context(repeatable):
        figure.savefig(PAGE.with_suffix(".svg"), metadata={"Date": None, "Creator": None})
