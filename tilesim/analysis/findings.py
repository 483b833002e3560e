"""Findings hold everything that a command found out, ready to be drawn."""

from collections.abc import Mapping
from dataclasses import asdict, field, replace
from fractions import Fraction

from tilesim.analysis.confidence import MeasuredError, measured_errors, unmodelled
from tilesim.analysis.deadlock import Cure, Deadlock, describe_deadlock, find_cause
from tilesim.analysis.expectations import Expected, Outcome, check_bounds, check_outputs
from tilesim.analysis.failure import failure_of
from tilesim.analysis.hazards import faults_of
from tilesim.analysis.launch import Launch, launch_of
from tilesim.analysis.layers import (
    LayerTime,
    Roofline,
    by_layer,
    judge_layers,
    roofline,
    tokens_per_second,
    without_padding,
)
from tilesim.analysis.outputs import Arrays, OutputSummary, summarise
from tilesim.analysis.resources import Resources, Use, count_resources, uses
from tilesim.analysis.sample_rates import missed_rates
from tilesim.analysis.timing import Timing, measure
from tilesim.analysis.topology import Topology
from tilesim.analysis.verdict import Verdict, judge
from tilesim.design.tables import Design, Origin
from tilesim.graph.model import Graph
from tilesim.kernel.schedule import Schedule
from tilesim.machine.device import Device
from tilesim.machine.model import Machine, Tile
from tilesim.sim.run import Run
from tilesim.spec.diagnostics import Diagnostic
from tilesim.spec.frozen import frozen


@frozen
class Placed:
    tile: Tile | None
    runs: int  # a kernel's firings or a buffer's passes, in an iteration


@frozen
class Findings:
    status: str
    diagnostics: tuple[Diagnostic, ...]
    machine: str | None = None
    workload: str | None = None
    clock: Fraction | None = None
    iterations: int | None = None
    resources: Resources | None = None
    uses: list[Use] = field(default_factory=list)
    nodes: dict[str, Placed] = field(default_factory=dict)
    engine: str | None = None
    timing: Timing | None = None
    outputs: dict[str, OutputSummary] = field(default_factory=dict)
    expectations: list[Outcome] = field(default_factory=list)
    deadlock: Deadlock | None = None
    cure: Cure | None = None
    verdict: Verdict | None = None
    chip: str | None = None
    launch: Launch | None = None
    accuracy: list[MeasuredError] = field(default_factory=list)
    origins: Mapping[str, Origin] = field(default_factory=dict)
    layers: dict[str, LayerTime] = field(default_factory=dict)
    roofline: Roofline | None = None
    tokens_per_second: float | None = None

    @property
    def failure(self) -> str | None:
        return failure_of(self.diagnostics, self.deadlock, self.cure)

    def family(self, name: str) -> str:
        """Returns the name that all the copies of a part share."""
        return self.origins[name].family if name in self.origins else name


def of_design(design: Design, machine: Device) -> Findings:
    tiles = {memory.owner: memory.tile for memory in reversed(list(design.memories.values()))}
    tiles |= {name: kernel.tile for name, kernel in design.kernels.items()}
    return Findings(
        status="failed" if any(remark.severity == "error" for remark in design.remarks) else "ok",
        diagnostics=(*design.remarks, *_kernel_notes(design, timing_only=False)),
        machine=machine.name,
        workload=design.name,
        clock=design.clock,
        iterations=design.iterations,
        resources=count_resources(design, machine),
        uses=uses(design, machine),
        nodes={
            name: Placed(tiles.get(name), each.runs) for name, each in design.origins.items() if each.runs
        },
        origins=design.origins,
        layers=by_layer(design),
        roofline=roofline(design),
    )


def of_run(
    run: Run, arrays: Arrays, expected: Expected | None, machine: Device, graph: Graph | None = None
) -> Findings:
    topology = Topology(run.design)
    findings, timing = of_design(run.design, machine), measure(run, topology)
    if layers := by_layer(run.design, run):
        timing = without_padding(timing, run.design)
    findings = replace(
        findings,
        engine=run.engine,
        timing=timing,
        outputs=summarise(run, arrays),
        verdict=judge_layers(layers) if layers else judge(run, topology),
        layers=layers,
        tokens_per_second=tokens_per_second(run),
    )
    troubles = list(faults_of(run))
    if isinstance(machine, Machine) and run.finished:
        launch, errors = launch_of(run.design, machine, timing.cycles), measured_errors(run.design, machine)
        findings = replace(findings, chip=machine.chip, launch=launch, accuracy=errors)
        troubles += unmodelled(run.design, machine, findings.verdict.limit if findings.verdict else "")
    if timing.period_cycles:
        troubles += missed_rates(run.design, timing.period_cycles)
    if not run.finished and not run.overflows:
        stuck = find_cause(run)
        troubles += describe_deadlock(stuck, run), *run.design.suspects
        findings = replace(findings, status="deadlock", deadlock=stuck)
    checks = list(check_outputs(expected or {}, arrays, run.design, graph))
    if run.design.expectations and expected is not None:
        figures = _figures(findings)
        checks += [
            check_bounds(expectation, figures, run.finished) for expectation in run.design.expectations
        ]
    troubles += [fault for _, fault in checks if fault]
    failed = findings.status == "ok" and any(trouble.severity == "error" for trouble in troubles)
    return replace(
        findings,
        status="failed" if failed else findings.status,
        diagnostics=(
            *run.design.remarks,
            *_kernel_notes(run.design, run.outputs is None),
            *run.notes,
            *troubles,
        ),
        expectations=[outcome for outcome, _ in checks],
    )


def _figures(findings: Findings) -> dict[str, object]:
    """Returns the parts of the report that `expect` can bound."""
    assert findings.timing and findings.resources and findings.clock
    outputs = {name: asdict(output) for name, output in findings.outputs.items()}
    rest = {"clock_hz": float(findings.clock), "resources": asdict(findings.resources), "outputs": outputs}
    layers = {name: asdict(layer) for name, layer in findings.layers.items()}
    return (
        asdict(findings.timing)
        | rest
        | ({"layers": layers, "tokens_per_second": findings.tokens_per_second} if layers else {})
    )


def _kernel_notes(design: Design, timing_only: bool) -> list[Diagnostic]:
    notes = []
    for kernel in design.kernels.values():
        if kernel.program and isinstance(kernel.schedule, Schedule):
            name, assumed = design.family(kernel.name), kernel.schedule.assumption
            notes += [
                Diagnostic("remark", f"`{name}`: {note}", kernel.location, severity="note")
                for note in kernel.program.notes
            ]
            if timing_only and assumed and kernel.cycles is None:
                notes.append(Diagnostic("assumed", f"`{name}`: {assumed}", kernel.location, severity="note"))
    return list(dict.fromkeys(notes))
