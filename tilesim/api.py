"""The functions behind `tilesim.run` and `tilesim.check`, and what they return."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from tilesim.analysis.expectations import expected_series
from tilesim.analysis.findings import Findings, of_design, of_run
from tilesim.analysis.outputs import Arrays, arrays_of
from tilesim.design.jitter import jittered
from tilesim.design.tables import Design
from tilesim.pipeline import Mapped, Settings, Source, prepare
from tilesim.report.data import as_data
from tilesim.report.files import write_arrays, write_outputs, write_report
from tilesim.report.text import diagnostics_text, summary_text
from tilesim.sim.engine import simulate
from tilesim.spec.diagnostics import Diagnostic, Invalid, Rejected

if TYPE_CHECKING:
    from tilesim.report.traces import Traces, Window

MAX_OUTPUT_BYTES = 2**31


class Result:
    """What a run or a check found. Printing it gives the text report."""

    def __init__(self, findings: Findings, outputs: Arrays | None = None) -> None:
        self._findings, self._outputs = findings, outputs or {}

    @property
    def status(self) -> str:
        """`ok`, `invalid`, `refused`, `deadlock` or `failed`."""
        return self._findings.status

    @cached_property
    def report(self) -> dict[str, Any]:
        """The JSON report."""
        return as_data(self._findings)

    @property
    def outputs(self) -> Mapping[str, NDArray[Any]]:
        """Each output that was computed, with the shape (iterations, *shape)."""
        return self._outputs

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [diagnostics_text(self._findings), summary_text(self._findings)]))

    def __repr__(self) -> str:
        return f"<tilesim.Result {self.status}>"

    def _repr_html_(self) -> str:
        from tilesim.report.notebook import summary_html

        return summary_html(self._findings)


def check(machine: Source, workload: Source, *, set: Settings | None = None) -> Result:
    """Whether a workload fits a machine and its rates balance, without running it.

    `machine` and `workload` are paths or bundled names. `set` holds what `--set` takes. Bad input
    doesn't raise: it gives a result whose status is `invalid` or `refused`.
    """
    try:
        mapped = prepare(machine, workload, set)
        expected_series(mapped.graph, mapped.design)
    except Rejected as rejection:
        return rejected(rejection)
    return Result(of_design(mapped.design, mapped.graph, mapped.machine))


def run(
    machine: Source,
    workload: Source,
    *,
    set: Settings | None = None,
    iterations: int | None = None,
    timing_only: bool = False,
    engine: str = "simpy",
    jitter: int | None = None,
    out: Source | None = None,
    trace: bool = False,
    trace_window: "Window | None" = None,
    trace_nodes: str | Iterable[str] | None = None,
    progress: Callable[[float], None] | None = None,
) -> Result:
    """Simulates a workload on a machine. The arguments are those of `check` and of `tilesim run`.

    `progress` is called now and then with the share of the run that is done.
    """
    try:
        mapped = prepare(machine, workload, set, iterations)
        traces = None
        if trace or trace_window is not None or trace_nodes is not None:
            from tilesim.report.traces import Traces  # an ordinary run needn't load the writers

            traces = Traces(mapped.design, out, trace_window, trace_nodes)
        result = run_mapped(
            mapped, timing_only=timing_only, engine=engine, jitter=jitter, progress=progress, traces=traces
        )
    except Rejected as rejection:
        result = rejected(rejection)
    if out is not None and result.outputs:
        result = saving(result, lambda: write_arrays(Path(out, "outputs.npz"), result.outputs))
    if out is not None:
        result = saving(result, lambda: write_report(Path(out, "report.json"), result.report))
    return result


def run_mapped(
    mapped: Mapped,
    *,
    timing_only: bool = False,
    engine: str = "simpy",
    jitter: int | None = None,
    progress: Callable[[float], None] | None = None,
    write_files: bool = True,
    traces: "Traces | None" = None,
) -> Result:
    """Raises Rejected. `write_files` is for the outputs that name a `file` of their own."""
    graph, design = mapped.graph, mapped.design
    expected = expected_series(graph, design)
    if not timing_only and engine != "compiled":
        _check_output_size(design)
    shaken = design if jitter is None else jittered(design, jitter)
    simulated = simulate(shaken, not timing_only, progress, traces.sink if traces else None, engine=engine)
    arrays = arrays_of(simulated)
    result = Result(of_run(simulated, arrays, expected, graph, mapped.machine), arrays)
    if write_files:
        result = saving(result, lambda: write_outputs(simulated, arrays, graph))
    if traces:
        result = saving(result, lambda: traces.write(simulated, result._findings, graph, mapped.machine))
    return result


def rejected(rejection: Rejected) -> Result:
    return Result(Findings(rejection.status, rejection.diagnostics))


def saving(result: Result, write: Callable[[], None]) -> Result:
    """A file that can't be written is reported, and what was found is kept."""
    try:
        write()
    except Invalid as failure:
        findings = result._findings
        changed = replace(
            findings, status=failure.status, diagnostics=findings.diagnostics + failure.diagnostics
        )
        return Result(changed, result._outputs)
    return result


def _check_output_size(design: Design) -> None:
    needed = design.iterations * sum(array.nbytes for array in design.outputs)
    if needed > MAX_OUTPUT_BYTES:
        message = (
            f"the outputs come to {needed:,} bytes, past the limit; run fewer iterations, or --timing-only"
        )
        raise Invalid(
            Diagnostic("limit", message, design.outputs[0].location, needed, MAX_OUTPUT_BYTES, "bytes")
        )
