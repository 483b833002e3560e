"""A tuned design must give the original's outputs to the bit."""

from dataclasses import replace
from typing import NamedTuple

from tilesim.analysis.findings import Findings
from tilesim.analysis.outputs import Arrays
from tilesim.analysis.timing import MIN_PERIODIC
from tilesim.formats.arrays import Random, Zeros
from tilesim.search.candidate import Candidate
from tilesim.search.evaluate import evaluate
from tilesim.search.tune.start import Start
from tilesim.spec.diagnostics import Diagnostic, Refused

MAX_ITERATIONS = 8


class Proof(NamedTuple):
    findings: Findings  # of the tuned design's run
    frames: int  # so many of the original's iterations were compared
    outputs: list[str]  # these were compared; one that lies behind a sketch has no values


def prove(start: Start, tuned: Candidate, iterations: int, frames: int) -> Proof:
    """Runs both designs with values. An iteration of the tuned one holds so many frames. Raises Rejected."""
    iterations = min(max(iterations, MIN_PERIODIC), MAX_ITERATIONS)
    inputs = _instead_of_zeros(start, iterations * frames) | dict(start.candidate.source.inputs)

    def supplied(candidate: Candidate, iterations: int) -> Candidate:
        return replace(candidate, source=replace(candidate.source, inputs=inputs), iterations=iterations)

    found = evaluate(supplied(tuned, iterations), values=True)
    if found.findings.status != "ok":
        raise Refused(*found.findings.diagnostics)
    expected = evaluate(supplied(start.candidate, iterations * frames), values=True).arrays
    for name, values in expected.items():
        if name not in found.arrays or found.arrays[name].tobytes() != values.tobytes():
            raise Refused(Diagnostic("tune", f"`{name}` is not the original's to the bit"))
    return Proof(found.findings, iterations * frames, list(expected))


def _instead_of_zeros(start: Start, iterations: int) -> Arrays:
    """Zeros would prove nothing, so an input that has no data gets seeded values."""
    return {
        port.name: Random(port.location, seed).series(port.dtype).take(0, (port.size - port.pad) * iterations)
        for seed, port in enumerate(start.inputs)
        if isinstance(port.source, Zeros) and port.via != "rtp"
    }
