"""A search starts from the user's own design, and from what a run of it showed."""

from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Self

from tilesim.analysis.bounds import Bound
from tilesim.analysis.topology import Topology
from tilesim.frontends import adf
from tilesim.frontends.workload.load import open_workload
from tilesim.graph.model import Input, Link, Node
from tilesim.machine.model import Machine
from tilesim.search.candidate import Candidate, Mapped, load
from tilesim.search.rewrites.draft import Draft
from tilesim.search.rewrites.frames import batch
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.rewrites.writing import write
from tilesim.spec import document
from tilesim.spec.diagnostics import Faults, Rejected
from tilesim.spec.frozen import frozen


@frozen
class Start:
    candidate: Candidate
    draft: Draft
    bounds: list[Bound]  # for one of the draft's iterations, under the families' names
    paces: Mapping[str, Fraction]  # the cycles that a word takes at each family of ports
    inputs: list[Input]
    links: Mapping[Node, int]  # each buffer has so many in one direction, which the mapper accepted

    @classmethod
    def of(cls, candidate: Candidate, mapped: Mapped, bounds: list[Bound]) -> Self:
        """Raises Inapplicable unless the design is a dataflow graph on a tile array."""
        machine, design = mapped.machine, mapped.design
        if not (isinstance(machine, Machine) and mapped.graph):
            raise Inapplicable("it is not a dataflow graph on a tile array")
        if adf.is_graph(candidate.source):
            raise Inapplicable("this one is C++; `tilesim import` writes it as a workload")
        source = replace(candidate.source, inputs={})
        _, table, scope = open_workload(source, machine, candidate.params)
        draft, paces = Draft.of(table, scope, mapped.graph, machine), dict[str, Fraction]()
        for actor, (stream, end) in Topology(design).ends.items():
            if (owner := design.actors[actor].owner) in design.arrays:
                name = draft.family_of[owner]
                paces[name] = max(paces.get(name, Fraction(0)), design.streams[stream].ends[end].period)
        links = {
            node: max(len(draft.readers(node)), len(draft.writers(node))) for node in draft.nodes("buffers")
        }
        clocked = (
            name for name, family in draft.families.items() if family.entry and "clock" in family.entry
        )
        draft.paced = frozenset(name for name in clocked if paces.get(name, 0) > machine.word_period)
        bounds = [
            replace(bound, name=draft.family_of.get(bound.name) or design.family(bound.name))
            for bound in bounds
        ]
        return cls(candidate, draft, bounds, paces, mapped.graph.every(Input), links)

    def rewritten(self, text: str) -> Candidate:
        """The text takes the place of the user's workload, so its paths start from the same folder."""
        return self.candidate.rewritten(document.parse_table(text, self.draft.table.location.file))

    def unpaced(self) -> Self:
        """The user has said how many ports there may be, or has asked for a rate that needs more."""
        return replace(self, draft=replace(self.draft, paced=frozenset()))

    def batched(self, frames: int) -> Self:
        batch(draft := self.draft.copy(), frames)
        try:
            load(self.rewritten(write(draft)), draft.machine, Faults())
        except Rejected:
            raise Inapplicable(f"a data file doesn't hold whole iterations of {frames} frames") from None
        return replace(self, draft=draft, bounds=[replace(b, cycles=b.cycles * frames) for b in self.bounds])

    def transfer_cycles(self, draft: Draft, link: Link) -> float:
        """A link's slowest end takes so long to move an iteration."""
        if draft.is_once(link) or link.source.role == "cascade_out":
            return 0
        pace = max(self.paces.get(end.node.name, 0) for end in link.ends) or draft.machine.word_period
        return float(draft.elements(link) * link.dtype.bytes * pace / draft.machine.dma.word)
