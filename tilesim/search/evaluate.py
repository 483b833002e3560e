"""`evaluate` builds a candidate and simulates it, in memory. Every command and every search runs through it."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from tilesim.analysis.expectations import Expected, read_expected
from tilesim.analysis.findings import Findings, of_design, of_run
from tilesim.analysis.outputs import Arrays, arrays_of
from tilesim.design.jitter import jittered
from tilesim.design.tables import Design
from tilesim.search.candidate import Candidate, Mapped, build
from tilesim.sim.engine import AUTO, simulate
from tilesim.sim.run import Run
from tilesim.sim.trace import Sink
from tilesim.spec.diagnostics import Diagnostic, Invalid, Rejected, invalid
from tilesim.spec.frozen import frozen

MAX_OUTPUT_BYTES = 2**31
FAILURES = Rejected, MemoryError  # `findings_of` reports these, and they don't reach the user as exceptions

Progress = Callable[[float], None]  # it is told the share of the work that is done


@frozen
class Evaluation:
    """The run is analysed on demand, as a search often needs no more than whether it finished."""

    mapped: Mapped
    run: Run
    expected: Expected | None  # None if the source's `expect` is not checked
    folder: Path | None = None  # where long outputs are kept

    @cached_property
    def arrays(self) -> Arrays:
        return arrays_of(self.run, self.folder)

    @cached_property
    def findings(self) -> Findings:
        return of_run(self.run, self.arrays, self.expected, self.mapped.machine, self.mapped.graph)


def evaluate(
    candidate: Candidate | Mapped,
    *,
    values: bool | None = False,
    expect: bool = False,
    engine: str = AUTO,
    jitter: int | None = None,
    sink: Sink | None = None,
    progress: Progress | None = None,
    folder: Path | None = None,
) -> Evaluation:
    """Times the design. It computes values and checks `expect` only if asked. Raises Rejected.

    `values` of None leaves it to the engine: the compiled one, when it is named, gives timing only.
    With a `folder`, long outputs go to the disk as they arrive.
    """
    mapped = build(candidate) if isinstance(candidate, Candidate) else candidate
    if not mapped.design.outputs:
        message = "the design has no output, so its run has no end; `tilesim check` says whether it fits"
        raise invalid("unsupported", message)
    expected = read_expected(mapped.design) if expect else None
    notes = []
    if values is None and engine == "compiled":
        message = "`--engine compiled` alone is timing-only; `--values` adds the values"
        notes.append(Diagnostic("engine", message, severity="note"))
    values = engine != "compiled" if values is None else values
    if values and folder is None:
        _check_output_size(mapped.design)
    design = mapped.design if jitter is None else jittered(mapped.design, jitter)
    run = simulate(design, values, progress, sink, engine=engine, folder=folder)
    return Evaluation(mapped, replace(run, notes=(*notes, *run.notes)), expected, folder)


def asked_values(timing_only: bool, values: bool) -> bool | None:
    """Returns what the two flags ask `evaluate` for."""
    if timing_only and values:
        raise invalid("option", "--timing-only leaves out what --values asks for; give one of them")
    return False if timing_only else values or None


def verify(mapped: Mapped) -> Findings:
    """Finds all that can be known without a run. Raises Rejected."""
    read_expected(mapped.design)
    return of_design(mapped.design, mapped.machine)


def findings_of(failure: Rejected | MemoryError) -> Findings:
    if isinstance(failure, Rejected):
        return Findings(failure.status, failure.diagnostics)
    detail = f" ({failure})" if str(failure) else ""
    message = (
        f"this computer ran out of memory{detail}. Without --out, a run keeps every iteration's outputs "
        "in memory, so give that, fewer --iterations, or --timing-only"
    )
    return Findings("invalid", (Diagnostic("out-of-memory", message),))


def _check_output_size(design: Design) -> None:
    needed = design.iterations * sum(array.nbytes for array in design.outputs)
    if needed > MAX_OUTPUT_BYTES:
        message = f"the outputs come to {needed:,} bytes, past the limit; give --out or --timing-only"
        raise Invalid(
            Diagnostic("limit", message, design.outputs[0].location, needed, MAX_OUTPUT_BYTES, "bytes")
        )
