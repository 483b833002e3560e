"""`tilesim.run` and `tilesim.check` are defined here."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from numpy.typing import ArrayLike

from tilesim.api.result import Result, saving
from tilesim.frontends.source import Flags, Options
from tilesim.kernel.ir import Program
from tilesim.machine.device import Accelerator
from tilesim.report.files import write_arrays, write_outputs, write_report
from tilesim.search.candidate import Candidate, Mapped, Settings, build
from tilesim.search.diagnose import diagnose, with_proven_verdict
from tilesim.search.evaluate import FAILURES, Progress, asked_values, evaluate, findings_of, verify
from tilesim.spec.document import Document

if TYPE_CHECKING:
    from tilesim.report.traces import Window


def check(
    machine: Document, workload: Document, *, set: Settings | None = None, **options: Unpack[Options]
) -> Result:
    """Says whether a workload fits a machine and its rates balance, without running it.

    `machine` and `workload` are paths, bundled names or dicts. `set` holds what `--set` takes. Bad input
    doesn't raise: it gives a result whose status is `invalid` or `refused`.
    """
    try:
        return Result(verify(build(Candidate.of(machine, workload, set, None, options))))
    except FAILURES as failure:
        return Result(findings_of(failure))


def run(
    machine: Document,
    workload: Document,
    *,
    inputs: Mapping[str, ArrayLike] | None = None,
    set: Settings | None = None,
    iterations: int | None = None,
    timing_only: bool = False,
    engine: str = "auto",
    values: bool = False,
    jitter: int | None = None,
    out: str | PathLike[str] | None = None,
    trace: bool = False,
    trace_window: "Window | None" = None,
    trace_nodes: str | Iterable[str] | None = None,
    progress: Progress | None = None,
    **flags: Unpack[Flags],
) -> Result:
    """Simulates a workload on a machine. The arguments are those of `check` and of `tilesim run`.

    `inputs` maps an input's name to an array, which replaces its `data`. `progress` is called now and then
    with the share of the run that is done.
    """
    try:
        candidate = Candidate.of(machine, workload, set, iterations, {**flags, "inputs": inputs})
        source = replace(candidate.source, out=None if out is None else str(out))
        mapped, traces = build(replace(candidate, source=source)), None
        if trace or trace_window is not None or trace_nodes is not None:
            from tilesim.report.traces import Traces  # an ordinary run needn't load the writers

            traces = Traces(mapped.design, out, trace_window, trace_nodes)
        done = evaluate(
            mapped,
            values=asked_values(timing_only, values),
            expect=True,
            engine=engine,
            jitter=jitter,
            sink=traces.sink if traces else None,
            progress=progress,
            folder=None if out is None else Path(out),
        )
        result = Result(with_proven_verdict(diagnose(done, candidate), done.run), done.arrays)
        result = saving(result, lambda: write_outputs(done.run, done.arrays))
        if traces:
            result = saving(
                result, lambda: traces.write(done.run, result._findings, mapped.machine, _listings(mapped))
            )
    except FAILURES as failure:
        result = Result(findings_of(failure))
    if out is not None and result.outputs:
        result = saving(result, lambda: write_arrays(Path(out, "outputs.npz"), result.outputs))
    if out is not None:
        result = saving(result, lambda: write_report(Path(out, "report.json"), result.report))
    return result


def _listings(mapped: Mapped) -> dict[Program, str]:
    """The page shows how long each kernel of an accelerator takes alone."""
    if not (mapped.graph and isinstance(mapped.machine, Accelerator)):
        return {}
    from tilesim.offload.devices import lone_calls  # a run on an array has no need of these
    from tilesim.report.accelerators import kernel_listing

    calls = reversed(lone_calls(mapped.graph, mapped.machine).values())
    return {call.program: kernel_listing(call, mapped.machine.name)[0] for call in calls}
