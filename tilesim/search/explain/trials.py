"""A Bench maps and simulates a changed design, and says how it compares with the one that is explained."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from tilesim.analysis.bounds import Family, pace
from tilesim.analysis.findings import Findings
from tilesim.analysis.resources import Resources
from tilesim.analysis.verdict import Verdict
from tilesim.design.tables import Design, Kernel
from tilesim.graph.model import Graph, Node
from tilesim.machine.model import Machine
from tilesim.mapping.mapper import map_graph
from tilesim.search.candidate import Mapped
from tilesim.search.evaluate import evaluate
from tilesim.spec.diagnostics import Faults, Rejected
from tilesim.spec.frozen import frozen

NOTICEABLE = 0.01  # of the period: a smaller change is no gain, and no loss

Outcome = Literal["faster", "smaller", "no gain", "does not fit", "fails", "another job", "untried"]


class Change(NamedTuple):
    kind: str  # rewrite, param, depth, port, banks, kernel, link, dram or tie
    text: str
    names: list[str]  # of the nodes and links that it touches
    build: Callable[[], Mapped]  # raises Rejected
    settings: Mapping[str, str] = {}  # that make it, if --set can
    hypothetical: bool = False  # whether it takes more than an edit of the workload


@frozen
class Figures:
    period: float
    latency: int | None
    macs: int
    resources: Resources
    verdict: Verdict | None
    family: Family

    @classmethod
    def of(cls, findings: Findings) -> "Figures":
        timing = findings.timing
        assert timing and timing.period_cycles and findings.resources
        return cls(
            timing.period_cycles,
            timing.latency_cycles,
            timing.macs,
            findings.resources,
            findings.verdict,
            findings.family,
        )

    @property
    def pace(self) -> float:
        return pace(self.verdict.bounds if self.verdict else [], self.period)

    def matches(self, other: "Figures | None") -> bool:
        return other is not None and (self.period, self.resources) == (other.period, other.resources)

    @property
    def tiles(self) -> int:
        return self.resources.compute_tiles + self.resources.memory_tiles


@frozen
class Trial:
    change: Change
    outcome: Outcome
    figures: Figures | None = None
    reason: str | None = None

    @property
    def helps(self) -> bool:
        return self.outcome in ("faster", "smaller")


@dataclass
class Bench:
    """The bench keeps every trial. At most `budget` of them are simulated."""

    mapped: Mapped
    base: Figures
    budget: int
    tick: Callable[[], None]  # after each simulation
    trials: list[Trial] = field(default_factory=list)
    _seen: set[Hashable] = field(default_factory=set)

    def __post_init__(self) -> None:
        self._seen.add(_fingerprint(self.mapped.design))

    def attempt(self, change: Change) -> Trial:
        self.trials.append(trial := self._attempt(change))
        return trial

    def _attempt(self, change: Change) -> Trial:
        if self.budget <= 0:
            return Trial(change, "untried")
        try:
            mapped = change.build()
            if _job(mapped.design) != _job(self.mapped.design):
                return Trial(change, "another job", reason="an iteration's inputs or outputs change size")
            if not change.hypothetical:
                if (fingerprint := _fingerprint(mapped.design)) in self._seen:
                    return Trial(change, "no gain", reason="it maps to a design that has been timed")
                self._seen.add(fingerprint)
            return self._simulate(change, mapped)
        except Rejected as rejection:
            first = next(each for each in rejection.diagnostics if each.severity == "error")
            return Trial(change, "does not fit", reason=first.message)

    def _simulate(self, change: Change, mapped: Mapped) -> Trial:
        self.budget -= 1
        findings = evaluate(mapped).findings
        self.tick()
        if findings.deadlock:
            return Trial(change, "fails", reason="it deadlocks")
        known = {remark.code for remark in self.mapped.design.remarks}
        errors = (each for each in findings.diagnostics if each.severity == "error")
        remarks = (r for r in mapped.design.remarks if r.severity != "note" and r.code not in known)
        if trouble := next(errors, None) or next(remarks, None):
            return Trial(change, "fails", reason=trouble.message)
        figures = Figures.of(findings)
        if figures.macs < self.base.macs:
            return Trial(change, "another job", reason="it makes fewer MACs")
        if change.kind == "rewrite" and any(figures.matches(trial.figures) for trial in self.trials):
            return Trial(change, "no gain", reason="a simpler change gives the same")
        return Trial(change, compare(figures, self.base), figures)


def compare(new: Figures, old: Figures) -> Outcome:
    if new.pace < old.pace * (1 - NOTICEABLE):
        return "faster"
    return "smaller" if new.pace <= old.pace * (1 + NOTICEABLE) and new.tiles < old.tiles else "no gain"


def remapped(mapped: Mapped, nodes: Mapping[Node, Node], depths: Mapping[str, int]) -> Mapped:
    """Maps the graph again, with some nodes and depths replaced. Raises Refused if that doesn't fit."""
    assert mapped.graph and isinstance(mapped.machine, Machine)
    graph = _replacing(mapped.graph, nodes)
    return Mapped(mapped.machine, graph, map_graph(graph, mapped.machine, Faults(), depths))


def _replacing(graph: Graph, changed: Mapping[Node, Node]) -> Graph:
    """Replaces some nodes. The rates carry over, so no replacement may change them."""
    nodes = {node: changed.get(node, node) for node in graph.nodes.values()}
    ends = {end: replace(end, node=nodes[end.node]) for link in graph.links for end in link.ends}
    links = {
        link: replace(link, source=ends[link.source], targets=tuple(ends[end] for end in link.targets))
        for link in graph.links
    }
    old = graph.rates
    rates = replace(
        old,
        runs={nodes[node]: count for node, count in old.runs.items()},
        blocks={ends[end]: count for end, count in old.blocks.items()},
        elements={links[link]: count for link, count in old.elements.items()},
        once=frozenset(nodes[part] if isinstance(part, Node) else links[part] for part in old.once),
    )
    named = {node.name: node for node in nodes.values()}
    return replace(graph, nodes=named, links=tuple(links.values()), rates=rates)


def _job(design: Design) -> Counter[tuple[str, str]]:
    """Counts the elements of each input and output, however many ports carry them."""
    sizes: Counter[tuple[str, str]] = Counter()
    for array in design.arrays.values():
        sizes[design.family(array.name), array.dtype.name] += array.size
    return sizes


def _fingerprint(design: Design) -> Hashable:
    """The result is equal for designs that take the same time, as when a param changes only the values."""
    return hash(
        (
            tuple(_cost(kernel, design) for kernel in design.kernels.values()),
            tuple((actor.program, actor.timing) for actor in design.actors.values()),
            tuple((memory.tile, memory.address, memory.nbytes) for memory in design.memories.values()),
            tuple(lock.initial for lock in design.locks.values()),
            tuple(stream.ends for stream in design.streams.values()),
        )
    )


def _cost(kernel: Kernel, design: Design) -> Hashable:
    if not kernel.bindings:  # each call gives the operands
        return kernel.cycles
    firsts = {binding.operand: design.memories[binding.copies[0]] for binding in kernel.bindings}
    layout = {name: range(m.address or 0, (m.address or 0) + m.nbytes) for name, m in firsts.items()}
    return kernel.cycles, kernel.schedule.cost(layout, design.bank_pair) if kernel.schedule else None
