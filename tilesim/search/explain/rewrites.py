"""`explain` offers the first few steps that `tune` would take."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from tilesim.search.candidate import Candidate, Mapped, build
from tilesim.search.explain.trials import NOTICEABLE, Change, Figures
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.rewrites.writing import write
from tilesim.search.tune.changes import changes
from tilesim.search.tune.planner import Planner
from tilesim.search.tune.start import Start

_GAINS = 1.1, 2, 4  # each rewrite is the cheapest that is so many times as fast


def rewrites(candidate: Candidate, mapped: Mapped, base: Figures) -> Iterator[Change]:
    """Gives some that are faster, and one that keeps the period on fewer cores."""
    try:
        start = Start.of(candidate, mapped, base.verdict.bounds if base.verdict else [])
    except Inapplicable:
        return
    machine, period = start.draft.machine, base.pace / start.draft.frames
    planner = Planner(start, machine.columns * machine.compute.rows)
    plans = [next(planner.ladder(period / gain), None) for gain in _GAINS]
    if (same := planner.plan(period * (1 + NOTICEABLE))) and same.cores < base.resources.compute_tiles:
        plans.append(same)
    for plan in {plan.period: plan for plan in plans if plan}.values():
        with suppress(Inapplicable):
            draft = plan.draft()
            if changed := changes(start.draft, draft, added=False):
                text = "; ".join(f"`{name}` {words}" for name, words in changed.items())
                yield Change("rewrite", text, list(changed), partial(build, start.rewritten(write(draft))))
