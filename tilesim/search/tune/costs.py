"""A kernel is mapped and timed alone, so that the search needs no formula for its cycles or its memory."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from tilesim.analysis.timing import MIN_PERIODIC
from tilesim.search.candidate import Candidate
from tilesim.search.evaluate import evaluate
from tilesim.search.rewrites.draft import Draft
from tilesim.spec import document
from tilesim.spec.diagnostics import Rejected
from tilesim.spec.document import Table

_CALL = "with", "defines", "in", "out"  # these keys change with the size of a call


class Cost(NamedTuple):
    cycles: float  # of a call, with its locks
    tiles: int  # its own, and those whose memory it borrows


def time_alone(candidate: Candidate, draft: Draft, name: str) -> Cost | None:
    """Times a family's first kernel between ports of its own. Returns None if it can't be built."""
    family, kernel = draft.families[name], draft.kernels(name)[0]
    assert family.entry is not None
    entry = family.entry.without("for", "firings")
    entry.update({key: document.of(value, name) for key, value in family.changes.items() if key in _CALL})
    ends = [(link, end) for link in draft.links for end in link.ends if end.node is kernel and end.operand]
    calls = max(end.hold or 1 for _, end in ends)
    inputs, outputs, links = dict[str, object](), dict[str, object](), list[Mapping[str, object]]()
    for link, end in ends:
        assert end.operand
        port, own = f"{name}_{end.operand.name}", f"{name}.{end.operand.name}"
        if end is link.source:
            outputs[port] = {}
            links.append({"from": own, "to": port, "depth": end.depth})
        else:
            inputs[port] = {"dtype": link.dtype.name, "size": end.operand.size * calls // (end.hold or calls)}
            links.append({"from": port, "to": own, "depth": end.depth, "hold": end.hold or "run"})
    parts = {"inputs": inputs, "kernels": {name: entry}, "outputs": outputs, "links": links}
    kept = {key: draft.table[key] for key in ["borrow_neighbours"] if key in draft.table}
    params = draft.scope.params | dict.fromkeys(family.loops, 0)
    table = document.of({"params": params, **kept, **parts}, draft.table.location.file)
    assert isinstance(table, Table)
    alone = replace(candidate, source=replace(candidate.source, inputs={}), iterations=MIN_PERIODIC)
    try:
        findings = evaluate(alone.rewritten(table)).findings
    except Rejected:
        return None
    if findings.status != "ok" or not (findings.verdict and findings.resources):
        return None
    cycles = max(
        (bound.cycles for bound in findings.verdict.bounds if bound.kind in ("kernel", "buffer")), default=0
    )
    return Cost(cycles / calls, findings.resources.compute_tiles + findings.resources.borrowed_tiles)
