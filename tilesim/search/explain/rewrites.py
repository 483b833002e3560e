"""`explain` offers the first few steps that `tune` would take."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from tilesim.search.candidate import Candidate, build
from tilesim.search.explain.trials import NOTICEABLE, Bench, Change
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.rewrites.writing import write
from tilesim.search.tune.changes import changes
from tilesim.search.tune.planner import Planner
from tilesim.search.tune.plans import Room
from tilesim.search.tune.start import Start

_GAINS = 1.1, 2, 4  # each rewrite is the cheapest that is so many times as fast


def try_rewrites(candidate: Candidate, bench: Bench) -> None:
    """Tries some that are faster, and one that keeps the period on fewer cores."""
    base = bench.base
    try:
        start = Start.of(candidate, bench.mapped, base.verdict.bounds if base.verdict else [])
    except Inapplicable:
        return
    machine, period = start.draft.machine, base.pace / start.draft.frames
    planner = Planner(start, machine.columns * machine.compute.rows)
    plans = [planner.first(period / gain) for gain in _GAINS]
    if (same := planner.plan(period * (1 + NOTICEABLE))) and same.cores < base.resources.compute_tiles:
        plans.append(same)
    seen = {write(start.draft)}
    for plan in {plan.period: plan for plan in plans if plan}.values():
        for room in Room.NEEDED, Room.BALANCED:
            with suppress(Inapplicable):
                draft = replace(plan, room=room).draft()
                if (text := write(draft)) in seen or not (
                    changed := changes(start.draft, draft, added=False)
                ):
                    continue
                seen.add(text)
                words = "; ".join(f"`{name}` {words}" for name, words in changed.items())
                trial = bench.attempt(
                    Change("rewrite", words, list(changed), partial(build, start.rewritten(text)))
                )
                if trial.helps or trial.outcome == "does not fit":
                    break
