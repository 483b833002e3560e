"""The verdict says in one line what limits a run.

The counters prove a resource that is busy for the whole period to be the limit. Anything less may only be
waiting for the real limit, so it takes the critical path to tell.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import field
from typing import TYPE_CHECKING

from tilesim.analysis.bounds import TIED, Bound, Family, find_bounds, find_spare, peers
from tilesim.analysis.steadiness import unsteadiness
from tilesim.analysis.timing import MIN_PERIODIC, period_of
from tilesim.analysis.topology import Topology
from tilesim.sim.run import Run
from tilesim.spec.diagnostics import listing
from tilesim.spec.frozen import frozen

if TYPE_CHECKING:
    from tilesim.analysis.critical import Paths

SATURATED = 0.9  # of the period; below this, waiting explains more than any one resource does
NEAR = 0.95  # of the busiest resource's time; without what comes this close, a speed-up gains under 5%
PROVEN = 0.99  # of the period; what is busy for longer is the limit, or tied with it

_LEADING, _MINOR = 0.25, 0.05  # of the critical path
_LIMITS = {"kernel": "compute", "link": "stream"}
_SHOWN = 6  # families in one list
_NOTABLE = 0.005  # of the period


@frozen
class Verdict:
    limit: str  # compute, input, output, stream, dram, buffer, shared or waiting; unknown with no period
    names: list[str]  # of the busiest resource, and of all that are tied or nearly tied with it
    text: str
    bounds: list[Bound]
    limits: list[Bound] = field(default_factory=list)  # the bounds that it names, busiest first
    unsteady: str | None = None  # why the rate may differ in a longer run
    proven: bool = True  # False if the critical path may say otherwise


def judge(run: Run, topology: Topology, paths: "Paths | None" = None) -> Verdict | None:
    """Returns None unless the run finished."""
    bounds = find_bounds(run, topology) if run.finished else []
    if not bounds:
        return None
    period = period_of(run)
    limits = _busiest(_candidates(run, topology, bounds, period))
    top, wording = limits[0], _Wording(run, topology, bounds, limits)
    proven = not period or top.cycles >= PROVEN * period
    if not period:
        limit, text = "unknown", wording.short()
    elif paths and paths.steady and not proven and not _leads(limits, paths, period):
        turns = _on_path(paths, bounds, period, run.design.family)
        rivals = [bound for bound in limits if bound.cycles >= NEAR * period]
        limit, text = "waiting", wording.turns(turns, rivals, paths.full)
        limits = turns + [bound for bound in rivals if bound.name not in {each.name for each in turns}]
    elif top.cycles < SATURATED * period:
        limit, text = "waiting", wording.waiting()
    else:
        limit = limit_of(top, topology)
        text = wording.saturated(limit)
    names = list(dict.fromkeys(bound.name for bound in limits))
    return Verdict(limit, names, text, bounds, limits, unsteadiness(run, bounds), proven or paths is not None)


def _leads(limits: list[Bound], paths: "Paths", period: float) -> bool:
    """Returns whether the busiest resource nearly fills the period, and much of the path goes through it."""
    names = {name for bound in limits for name in (bound.name, *bound.users)}
    share = sum(blame.share for blame in paths.steady if blame.name in names)
    return limits[0].cycles >= SATURATED * period and share >= _LEADING


def _on_path(paths: "Paths", bounds: list[Bound], period: float, family: Family) -> list[Bound]:
    """Lists what takes turns on the path, with its cycles there. Copies that are equally busy come with it."""
    own = {(bound.name, bound.kind): bound for bound in bounds}
    shares: dict[str, float] = defaultdict(float)
    for blame in paths.steady:
        shares[family(blame.name)] += blame.share
    least = min(_MINOR, max(shares.values()))
    found: dict[tuple[str, str], Bound] = {}
    for blame in sorted(paths.steady, key=lambda blame: -shares[family(blame.name)]):
        if shares[family(blame.name)] >= least:
            found[blame.name, blame.kind] = Bound(blame.name, blame.kind, blame.cycles)
            bound = own.get((blame.name, blame.kind))
            for peer in peers(bound, bounds, period, family) if bound else ():
                found.setdefault((peer.name, peer.kind), Bound(peer.name, peer.kind, 0))
    return list(found.values())


def _candidates(run: Run, topology: Topology, bounds: list[Bound], period: float | None) -> list[Bound]:
    """Leaves out the sums that are large without holding anything up."""
    channels = [run.accounts[name][name] for name, actor in run.design.actors.items() if actor.dram]
    waits = (each.dram_wait - each.words * topology.read_gap(each.name) for each in channels)
    contended = max(waits, default=0) >= (1 - NEAR) * run.cycles

    def counts(bound: Bound) -> bool:
        if bound.kind == "dram":  # Channels that use it at different times add up, yet none of them waits.
            return contended or bool(period and bound.cycles >= (1 - TIED) * period)
        if bound.kind == "buffer":  # A second copy helps only from the second pass on.
            return bool(period and bound.cycles >= SATURATED * period)
        return True

    return list(filter(counts, bounds))


def _busiest(bounds: list[Bound]) -> list[Bound]:
    """A sum is left out if one of its users is nearly all of it. Equal bounds keep the Design's order."""
    most = max(bound.cycles for bound in bounds)
    near = [bound for bound in bounds if bound.cycles >= NEAR * most]
    alone = {bound.name for bound in near if not bound.joint}
    near = [bound for bound in near if not (bound.joint and alone.intersection(bound.users))]
    most = max(bound.cycles for bound in near)
    return sorted(near, key=lambda bound: -min(bound.cycles, (1 - TIED) * most))


def named(names: Sequence[str], family: Family, most: int = 2) -> str:
    """Copies go together, as "`conv` x4"."""
    words = _families(names, family)
    return f"{words[0]} (tied with {_listed(words[1:], most - 1)})" if words[1:] else words[0]


def _families(names: Iterable[str], family: Family) -> list[str]:
    families: dict[str, list[str]] = {}
    for name in dict.fromkeys(names):
        families.setdefault(family(name), []).append(name)
    return [f"`{stem}` x{len(all_)}" if all_[1:] else f"`{all_[0]}`" for stem, all_ in families.items()]


def _listed(words: Sequence[str], most: int = _SHOWN) -> str:
    *others, last = [*words[:most], f"{len(words) - most:,} more"] if words[most:] else words
    return f"{', '.join(others)} and {last}" if others else last


def limit_of(bound: Bound, topology: Topology) -> str:
    """A stream that is full of an input's or an output's words is that port's limit."""
    design = topology.design
    for actor, (stream, end) in topology.ends.items() if bound.kind == "link" else ():
        if design.streams[stream].owner == bound.name and design.actors[actor].owner in design.arrays:
            return "output" if end else "input"
    return _LIMITS.get(bound.kind, bound.kind)


class _Wording:
    """The busiest resource leads, with its copies. The rest follow as nearly tied."""

    def __init__(self, run: Run, topology: Topology, bounds: list[Bound], limits: list[Bound]) -> None:
        self._run, self._topology, self._bounds, self._family = run, topology, bounds, run.design.family
        self._period = period_of(run) or run.cycles / run.design.iterations
        self._lead, *self._rest = self._grouped(limits)
        self._top = self._lead[0]
        lesser = [bound for bound in self._lead if bound.cycles < PROVEN * self._top.cycles]
        if lesser and self._top.kind != "dram":  # Copies need not be equally busy.
            self._lead, self._rest = self._lead[: -len(lesser)], [lesser, *self._rest]

    def short(self) -> str:
        return (
            f"Busiest: {self._who(self._lead)}, for {self._share(self._top):.0%} of the run.{self._tied()} "
            f"A steady state takes {MIN_PERIODIC} or more iterations."
        )

    def waiting(self) -> str:
        return (
            f"Limited by waiting: even the busiest, {self._who(self._lead)}, needs only "
            f"{self._share(self._top):.0%} of the period.{self._tied()} `tilesim explain` says why."
        )

    def turns(self, turns: list[Bound], rivals: list[Bound], full: list[str]) -> str:
        parts = [
            f"{self._who(group)} ({sum(bound.cycles for bound in group) / self._period:.0%})"
            for group in self._grouped(turns)
        ]
        why = f", with waits for room in {listing(map(self._family, full), 3)}" if full else ""
        near = [f"{self._who(group)} ({self._share(group[0]):.1%})" for group in self._grouped(rivals)]
        text = f"Limited by waiting: the period goes to {_listed(parts)}{' in turn' * (len(parts) > 1)}{why}."
        return text + (f" Nearly tied with that: {_listed(near)}." if near else "")

    def saturated(self, limit: str) -> str:
        top, who = self._top, self._names(bound.name for bound in self._lead)
        needs = f"{top.cycles:,.0f} cycles an iteration, {self._share(top):.0%} of the period"
        if top.overtakes(self._period):
            needs = f"{top.cycles:,.0f} cycles an iteration, which the period will rise to in a longer run"
        if limit == "buffer":
            text = f"Buffer-limited: {who} has one copy, so filling and emptying it take turns: {needs}"
        elif limit == "shared":
            text = f"Limited by sharing: {self._users(self._lead)} take turns at {who}: {needs}"
        elif limit == "dram":
            arrays = listing((self._family(bound.name) for bound in self._lead), _SHOWN)
            text = f"DRAM-limited: the traffic of {arrays} takes {needs}"
        elif top.shares_core:
            text = f"Compute-limited: {who} share a core, and together take {needs}{self._parts()}"
        elif limit == "compute":
            text = f"Compute-limited: {who} takes {needs}{self._overhead()}"
        else:
            text = f"{limit.capitalize()}-limited: {who} takes {needs}"
        spare = self._spare() if limit in ("input", "output") else ""
        if spare and self._rest:
            return f"{text}.{self._tied()} The {spare}."
        return f"{text}; the {spare}." if spare else f"{text}.{self._tied()}"

    def _grouped(self, bounds: list[Bound]) -> list[list[Bound]]:
        """Copies go together. All of DRAM's traffic is one resource, and so are the kernels of one core."""
        groups: dict[object, list[Bound]] = {}
        for bound in bounds:
            members = () if bound.kind == "dram" else bound.users if bound.shares_core else (bound.name,)
            groups.setdefault((bound.kind, frozenset(map(self._family, members))), []).append(bound)
        return list(groups.values())

    def _share(self, bound: Bound) -> float:
        return min(1, bound.cycles / self._period)

    def _names(self, names: Iterable[str]) -> str:
        return _listed(_families(names, self._family))

    def _users(self, group: list[Bound]) -> str:
        return self._names(user for bound in group for user in bound.users)

    def _who(self, group: list[Bound]) -> str:
        first, names = group[0], self._names(bound.name for bound in group)
        if first.shares_core:
            return f"the core of {names}"
        if first.kind == "shared":
            return f"{names}, which {self._users(group)} share"
        if first.kind == "buffer" and first.users:
            return f"the single copy of {names}"
        return "DRAM" if first.kind == "dram" else names

    def _tied(self) -> str:
        if not self._rest:
            return ""
        exactly = all(group[0].cycles >= (1 - TIED) * self._top.cycles for group in self._rest)
        shares = [f"{self._who(group)} ({self._share(group[0]):.1%})" for group in self._rest]
        words = [self._who(group) for group in self._rest] if exactly else shares
        return f" {'Tied' if exactly else 'Nearly tied'} with it: {_listed(words)}."

    def _in_calls(self, kernel: str) -> float:
        """Returns a share of the period."""
        cycles = self._run.accounts[self._topology.cores[kernel]][kernel].cycles
        return (cycles["busy"] + cycles["memory"]) / self._run.design.iterations / self._period

    def _overhead(self) -> str:
        """The core's time is more than its calls, which are all that the tables count as busy."""
        calls, whole = self._in_calls(self._top.name), self._top.cycles / self._period
        if whole - calls < _NOTABLE or self._top.overtakes(self._period):
            return ""
        return f" ({calls:.0%} in calls, and {min(1, round(whole, 2)) - round(calls, 2):.0%} overhead)"

    def _parts(self) -> str:
        kernels = sorted(self._top.users, key=self._in_calls, reverse=True)
        return f" (in calls: {_listed([f'`{name}` {self._in_calls(name):.0%}' for name in kernels])})"

    def _spare(self) -> str:
        if not (spare := find_spare(self._run, self._bounds, self._period)):
            return ""
        most = spare[0]
        if most.needed < most.cores:
            return (
                f"{most.cores} `{most.name}` cores are {most.busy:.0%} busy, so {most.needed} could keep up"
            )
        return f"busiest kernel, `{most.name}`, is {most.busy:.0%} busy"
