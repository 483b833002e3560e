"""The blame says which changes are worth a trial. One that helps is pushed further, until it stops."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial

from tilesim.analysis.critical import Blame, Paths
from tilesim.analysis.deadlock import least_depths
from tilesim.analysis.topology import Subject, Topology
from tilesim.design.tables import Design
from tilesim.frontends.workload.entries import MAX_DEPTH
from tilesim.graph.model import Graph, Node, Port
from tilesim.machine.model import Machine
from tilesim.report.layout import scaled
from tilesim.search.candidate import Candidate, build, depth_settings, written_params
from tilesim.search.explain import hypotheses
from tilesim.search.explain.hypotheses import SPEED_UP
from tilesim.search.explain.rewrites import try_rewrites
from tilesim.search.explain.trials import NOTICEABLE, Bench, Change, Trial, compare, remapped
from tilesim.spec.diagnostics import listing

_SUSPECTS = 3  # the most blamed kernels, links or full buffers that get a trial of their own
_FOR_REWRITES = 6  # one trial in so many is kept for them
_FEW = 16  # up to here a param is likely a count of copies, for which each value is worth trying


class Search:
    def __init__(self, bench: Bench, paths: Paths, candidate: Candidate) -> None:
        self._bench, self._paths, self._candidate = bench, paths, candidate
        self._mapped, self._design = bench.mapped, bench.mapped.design
        self._family = self._design.family
        self._topology = Topology(self._design)
        self._blames = sorted(paths.steady, key=lambda blame: -blame.share)

    def run(self) -> None:
        """Those that the blame points to come first, in case the budget runs out."""
        if (graph := self._mapped.graph) and isinstance(machine := self._mapped.machine, Machine):
            self._depths()
            for change in (*self._ports(graph, machine), *self._addresses(graph)):
                self._bench.attempt(change)
        elif self._mapped.candidate:
            self._depths()
        for change in self._hypotheses():
            self._bench.attempt(change)
        # Rewrites come last, as a param that gives the same design is the easier change.
        self._bench.budget -= (saved := self._bench.budget // _FOR_REWRITES)
        for name, value in _whole_params(self._candidate).items():
            for steps in _up, _down:
                self._climb(value, steps, partial(self._param, name))
        self._bench.budget += saved
        try_rewrites(self._candidate, self._bench)

    def _climb(self, value: int, steps: Callable[[int], list[int]], change: Callable[[int], Change]) -> None:
        """Takes the first of the next `steps` that fits, for as long as each beats the last."""
        best, misfits = self._bench.base, set[int]()
        while True:
            trial: Trial | None = None
            for step in (step for step in steps(value) if step not in misfits):
                trial = self._bench.attempt(change(step))
                if trial.outcome != "does not fit":
                    value = step
                    break
                misfits.add(step)
            if not (trial and trial.helps and trial.figures):
                return
            if compare(trial.figures, best) == "no gain":
                self._bench.trials[-1] = replace(
                    trial, outcome="no gain", reason="the step before is as good"
                )
                return
            best = trial.figures

    def _param(self, name: str, value: int) -> Change:
        settings = {name: str(value)}
        changed = partial(build, self._candidate.setting(settings))
        return Change("param", f"--set {name}={value}", [], changed, settings)

    def _depths(self) -> None:
        least = least_depths(self._design)
        copies = {owner: least.get(owner, 0) for owner in self._paths.full}
        depths = {self._family(owner): count for owner, count in copies.items() if count}
        groups = [[name] for name in list(depths)[:_SUSPECTS]] + [list(depths)] * (len(depths) > 1)
        for group in groups:
            self._climb(min(depths[name] for name in group), _deeper, partial(self._depth, group, depths))

    def _depth(self, group: list[str], given: Mapping[str, int], depth: int) -> Change:
        group = [name for name in group if given[name] < depth]
        owners = [owner for owner in self._topology.copies if self._family(owner) in group]
        if not self._mapped.graph:
            settings = depth_settings(dict.fromkeys(owners, depth))
            changed = partial(build, self._candidate.setting(settings))
            return Change("depth", f"a depth of {depth} for {listing(group)}", owners, changed, settings)
        changed = partial(remapped, self._mapped, {}, dict.fromkeys(owners, depth))
        return Change("depth", f"`depth: {depth}` for {listing(group)}", owners, changed)

    def _ports(self, graph: Graph, machine: Machine) -> Iterator[Change]:
        """All the blamed ports change together, as tied ones gain nothing alone."""
        blamed = {self._family(name) for name in self._blamed_ports()}
        ports = [port for port in graph.every(Port) if self._family(port.name) in blamed]
        widths = machine.interface.plio.bits if machine.interface.plio else ()
        plios = [port for port in ports if port.via == "plio"]
        if plios and (wider := [bits for bits in widths if bits > min(port.bits for port in plios)]):
            nodes = {port: replace(port, bits=min(wider)) for port in plios if port.bits < min(wider)}
            yield self._replacing("port", f"`bits: {min(wider)}` for", nodes)
        if plios:
            clock = SPEED_UP * min(port.clock for port in plios)
            nodes = {port: replace(port, clock=clock) for port in plios if port.clock < clock}
            yield self._replacing("port", f"`clock: {scaled(float(clock), 'Hz')}` for", nodes)
        if paced := {port: replace(port, rate=SPEED_UP * port.rate) for port in ports if port.rate}:
            yield self._replacing("port", f"{SPEED_UP}x the `rate` for", paced)

    def _blamed_ports(self) -> Iterator[str]:
        for kind in "input", "output":
            yield from (blame.name for blame in self._blamed(kind))

    def _addresses(self, graph: Graph) -> Iterator[Change]:
        """The mapper keeps apart what a kernel reads in one cycle, but not where the workload gives addresses."""
        mapped, taken = self._mapped, graph.taken
        names = [name for name, row in taken.memories.items() if row.address is not None] if taken else []
        if taken and names and self._stalled():
            freed = {name: replace(row, address=None) for name, row in taken.memories.items()}
            graph = replace(graph, taken=replace(taken, memories=freed))
            text = f"other banks: no `address` for {listing(map(self._family, names), 3)}"
            yield Change("banks", text, names, partial(remapped, replace(mapped, graph=graph), {}, {}))

    def _replacing(self, kind: str, text: str, nodes: Mapping[Port, Port]) -> Change:
        names = [node.name for node in nodes]
        changed = partial(remapped, self._mapped, dict[Node, Node](nodes.items()), {})
        return Change(kind, f"{text} {listing(map(self._family, names), 3)}", names, changed)

    def _tie(self) -> Iterator[Change]:
        """Limits that are nearly tied speed up together, as each alone would gain next to nothing."""
        verdict = self._bench.base.verdict
        tied = [self._family(bound.name) for bound in (verdict.limits if verdict else ()) if not bound.joint]
        groups = (names for kind in ("kernel", "link") for names in self._suspects(kind))
        is_tried = any({*map(self._family, names)} == {*tied} for names in groups)
        if verdict and len({*tied}) > 1 and not is_tried:
            bounds = (bound for bound in verdict.bounds if self._family(bound.name) in tied)
            limits = [Subject(bound.name, bound.kind) for bound in bounds if not bound.joint]
            text, edit = (
                f"{listing(tied, 3)} together {SPEED_UP}x as fast",
                partial(hypotheses.faster, subjects=limits),
            )
            yield self._what_if("tie", text, [limit.name for limit in limits], edit)

    def _hypotheses(self) -> Iterator[Change]:
        yield from self._tie()
        for kind, edit in ("kernel", hypotheses.faster_kernels), ("link", hypotheses.faster_links):
            for names in self._suspects(kind):
                text = f"{listing(map(self._family, names), 2)} {SPEED_UP}x as fast"
                yield self._what_if(kind, text, names, partial(edit, names=names))
        if names := self._kin(self._stalled()):
            text = f"no bank conflicts in {listing(map(self._family, names), 2)}"
            yield self._what_if("banks", text, names, partial(hypotheses.without_conflicts, names=names))
        if names := [blame.name for blame in self._blamed("dram")]:
            yield self._what_if("dram", f"DRAM {SPEED_UP}x as fast", names, hypotheses.faster_dram)

    def _what_if(self, kind: str, text: str, names: list[str], edit: Callable[[Design], Design]) -> Change:
        return Change(kind, text, names, lambda: replace(self._mapped, design=edit(self._design)), {}, True)

    def _suspects(self, kind: str) -> Iterator[list[str]]:
        """Gives the tied group together, and then each family alone."""
        blamed = [blame.name for blame in self._blamed(kind)]
        tied = tuple(dict.fromkeys(self._family(name) for name in blamed if name in self._paths.bottleneck))
        groups = dict.fromkeys(filter(None, [tied, *((self._family(name),) for name in blamed)]))
        return map(self._kin, list(groups)[:_SUSPECTS])

    def _blamed(self, kind: str) -> list[Blame]:
        """Copies share their blame, so a family counts as a whole."""
        shares: dict[str, float] = defaultdict(float)
        blames = [blame for blame in self._blames if blame.kind == kind]
        for blame in blames:
            shares[self._family(blame.name)] += blame.share
        return [
            b
            for b in blames
            if shares[self._family(b.name)] >= NOTICEABLE or b.name in self._paths.bottleneck
        ]

    def _stalled(self) -> list[str]:
        return [
            blame.name
            for blame in self._blamed("kernel")
            if blame.causes.get("banks", 0) >= NOTICEABLE * blame.cycles
        ]

    def _kin(self, names: Iterable[str]) -> list[str]:
        """Adds every other copy of each."""
        design, families = self._design, set(map(self._family, names))
        cores = (actor.name for actor in design.actors.values() if actor.kind == "core")
        known = *design.kernels, *cores, *(stream.owner for stream in design.streams.values())
        return [name for name in dict.fromkeys(known) if self._family(name) in families]


def _whole_params(candidate: Candidate) -> dict[str, int]:
    """Finds the params that are plain counts. One that is worked out from others follows them."""
    values = written_params(candidate.source) | candidate.params
    return {str(name): int(text) for name, text in values.items() if text.isdecimal() and len(text) < 19}


def _deeper(depth: int) -> list[int]:
    return [step for step in dict.fromkeys([2 * depth, depth + 1]) if step <= MAX_DEPTH]


def _up(value: int) -> list[int]:
    steps = [2 * value, 3 * value // 2, value + 1] if value <= _FEW else [2 * value]
    return [step for step in dict.fromkeys(steps) if step > value]


def _down(value: int) -> list[int]:
    steps = [value // 2, 2 * value // 3, value - 1] if value <= _FEW else [value // 2]
    return [step for step in dict.fromkeys(steps) if 0 < step < value]
