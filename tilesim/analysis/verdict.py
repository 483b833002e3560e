"""One line on what limits a run. It comes from the counters, so it costs a run next to nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

from tilesim.analysis.bounds import Bound, Family, find_bounds, find_spare, overtaken, peers
from tilesim.analysis.timing import MIN_PERIODIC, period_of
from tilesim.analysis.topology import Topology
from tilesim.sim.run import Run
from tilesim.spec.diagnostics import listing

SATURATED = 0.9  # of the period; below this, waiting explains more than any one resource does

_LIMITS = {"kernel": "compute", "link": "stream"}


@dataclass(frozen=True)
class Verdict:
    limit: str  # compute, input, output, stream, dram, buffer, shared or waiting; unknown with no period
    names: list[str]  # of the busiest resource and those tied with it
    text: str
    bounds: list[Bound]


def judge(run: Run) -> Verdict | None:
    """None unless the run finished."""
    topology, family = Topology(run.design), run.design.family
    bounds = find_bounds(run, topology) if run.finished else []
    if not bounds:
        return None
    steady = period_of(run)
    period = steady or run.cycles / run.design.iterations
    # Taking turns is the story only if no one party is busy for nearly all of the period.
    own = [bound for bound in bounds if not bound.joint]
    saturated = [bound for bound in bounds if bound.cycles >= SATURATED * period]
    candidates = saturated if steady and saturated and all(bound.joint for bound in saturated) else own
    tied = peers(max(candidates, key=lambda bound: bound.cycles), candidates, period, family)
    top, names = tied[0], list(dict.fromkeys(bound.name for bound in tied))
    who, share = "DRAM" if top.kind == "dram" else named(names, family), f"{min(1, top.cycles / period):.0%}"
    if not steady:
        text = (
            f"Busiest: {who}, for {share} of the run. A steady state takes {MIN_PERIODIC} or more iterations."
        )
        return Verdict("unknown", names, text, bounds)
    if top.cycles < SATURATED * period:
        text = f"Limited by waiting: the busiest, {who}, needs {share} of the period. `tilesim explain` says why."
        return Verdict("waiting", names, text, bounds)
    limit = limit_of(top, topology)
    needs = f"{top.cycles:,.0f} cycles an iteration, {share} of the period"
    if overtaken(bounds, period):
        needs = f"{top.cycles:,.0f} cycles an iteration, which the period will rise to in a longer run"
    if limit == "buffer":
        text = f"Buffer-limited: {who} has one copy, so filling and emptying it take turns: {needs}."
    elif limit == "shared":
        text = f"Limited by sharing: the users of {who} take turns: {needs}."
    elif limit == "dram":
        text = f"DRAM-limited: the traffic of {listing(map(family, names), 4)} takes {needs}."
    else:
        spare = _spare(run, bounds, period) if limit in ("input", "output") else ""
        text = f"{limit.capitalize()}-limited: {who} takes {needs}{spare}."
    return Verdict(limit, names, text, bounds)


def named(names: Sequence[str], family: Family, most: int = 2) -> str:
    """Copies go together, as "`conv` x4"."""
    families: dict[str, list[str]] = {}
    for name in names:
        families.setdefault(family(name), []).append(name)
    words = [f"`{stem}` x{len(all_)}" if all_[1:] else f"`{all_[0]}`" for stem, all_ in families.items()]
    tied = ", ".join(words[1:most]) + (f" and {len(words) - most} more" if words[most:] else "")
    return f"{words[0]} (tied with {tied})" if tied else words[0]


def limit_of(bound: Bound, topology: Topology) -> str:
    """A stream that is full of an input's or an output's words is that port's limit."""
    design = topology.design
    for actor, (stream, end) in topology.ends.items() if bound.kind == "link" else ():
        if design.streams[stream].owner == bound.name and design.actors[actor].owner in design.arrays:
            return "output" if end else "input"
    return _LIMITS.get(bound.kind, bound.kind)


def _spare(run: Run, bounds: list[Bound], period: float) -> str:
    if not (spare := find_spare(run, bounds, period)):
        return ""
    most = spare[0]
    if most.needed < most.cores:
        return (
            f"; the {most.cores} `{most.name}` cores are {most.busy:.0%} busy, so {most.needed} could keep up"
        )
    return f"; the busiest kernel, `{most.name}`, is {most.busy:.0%} busy"
