"""This module runs a graph's program to its end, and returns the workload that it has described."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any

from tilesim.design.tables import Design
from tilesim.frontends.adf import PL_FREQ, folders, process
from tilesim.frontends.adf.compiler import compiled
from tilesim.frontends.adf.dataflow import Application
from tilesim.frontends.adf.entries import Entry, as_tree
from tilesim.frontends.adf.netlist import Plio
from tilesim.frontends.adf.runs import Runs
from tilesim.frontends.adf.script import Hang, Script
from tilesim.frontends.adf.workload import workload
from tilesim.frontends.source import Source
from tilesim.frontends.workload.functions import Functions
from tilesim.frontends.workload.load import load_workload
from tilesim.graph.model import Graph
from tilesim.kernel.cpp import Sources
from tilesim.machine.device import Device
from tilesim.machine.model import Machine
from tilesim.mapping.mapper import map_graph
from tilesim.search.adf.answers import QUESTIONS, Answers, Stalled
from tilesim.spec.diagnostics import Diagnostic, Faults, Invalid, Location, Refused, invalid, suggest
from tilesim.spec.document import Table, Text
from tilesim.spec.frozen import frozen
from tilesim.spec.schema import Clock, read


@frozen
class Recorded:
    """The program has ended, and this is what it asked for."""

    workload: Entry
    remarks: tuple[Diagnostic, ...]
    source: Source
    machine: Machine
    functions: Functions  # which hold its kernels, translated

    def graph(self, faults: Faults, iterations: int | None = None) -> Graph:
        arrays: dict[str, Any] = {}
        tree = as_tree(self.workload, Location(str(self.source.path)), arrays)
        assert isinstance(tree, Table)
        source = replace(self.source, design=tree, arrays=arrays, inputs={})
        graph = load_workload(source, self.machine, faults, None, iterations, self.functions)
        return replace(graph, remarks=self.remarks)


def run_main(
    source: Source, machine: Device, params: Mapping[str, Text], files: Path | None = None
) -> Recorded:
    """The workload's outputs have their files below `files`, or else below the source's `out`."""
    if not (isinstance(machine, Machine) and machine.interface.plio):
        message = (
            f"an ADF graph is for a Versal array, which `{machine.name}` is not; run it on `aie` or `aie1`"
        )
        raise Refused(Diagnostic("machine-kind", message, Location(str(source.path))))
    source.refuse_options("args", "expect", "cycles", "device", reason="this option is for a .mlir file")
    clock, functions = _pl_clock(params), Functions(machine.core, source)
    macros = tuple(f"{name}={value}" for name, value in source.defines.items())
    executable = compiled(Sources((source.path,), tuple(map(Path, source.include)), macros), machine.core)
    script, out = Script(machine, source, functions.cpp), Path(source.out) if source.out else None
    with TemporaryDirectory(prefix="tilesim-") as scratch:
        folder = folders.working_folder(Path(scratch), source)

        def rehearsed(runs: Runs, iterations: int) -> Design:
            draft = workload(script.application, {runs: iterations}, clock, folder, is_final=False)
            faults = Faults()
            return map_graph(Recorded(draft, (), source, machine, functions).graph(faults), machine, faults)

        with process.started(executable, source.path, Path(scratch), folder) as program:
            endings = _follow(program, script, Answers(script, rehearsed, executable.opens_files))
        if out:
            folders.keep_new_files(folder, out)
    counts = _counts(script, endings)
    application = script.application
    remarks = *application.remarks, *_timing(counts), *_data(application, counts), *script.remarks, *endings
    return Recorded(workload(application, counts, clock, files or out), remarks, source, machine, functions)


def _pl_clock(params: Mapping[str, Text]) -> Fraction | None:
    """A bare number is in MHz, as Vitis takes it."""
    for name, text in params.items():
        if name != PL_FREQ:
            raise invalid(
                "unknown-name", f"a graph has no param `{name}`{suggest(name, [PL_FREQ])}", text.location
            )
    if (given := params.get(PL_FREQ)) is None:
        return None
    clock: Fraction = read(
        Clock, Text(f"{given} MHz", given.location) if given[-1:].isdigit() else given, name=PL_FREQ
    )
    return clock


def _follow(program: process.Process, script: Script, answers: Answers) -> list[Diagnostic]:
    """Returns what there is to say about how the program ended."""
    failure = None
    try:
        for message in program.messages():
            if message.name in QUESTIONS:
                script.catch_up()
                program.answer(*getattr(answers, message.name)(message.location, *message.arguments))
            else:
                script.take(message)
        script.catch_up()
    except Stalled:
        failure = Diagnostic(
            "adf-wait", "`main` waits here for ever, as the graph is stuck", program.location
        )
    home = script.netlist.home
    if program.exit_code and not failure:
        failure = Diagnostic(
            "adf-exit", f"`main` returned {program.exit_code}, which means that it failed", home
        )
    printed = program.printed()
    said = (
        [Diagnostic("adf-printed", f"`main` printed:\n{printed}", home, severity="note")] if printed else []
    )
    return said + ([failure] if failure else [])


def _counts(script: Script, endings: list[Diagnostic]) -> dict[Runs, int]:
    """Returns the iterations of each graph that was run."""
    counts = {runs: runs.total() for runs in script.graphs.values() if runs.asked != 0 or runs.awaited}
    if not counts:
        raise Invalid(
            *endings, Diagnostic("adf-program", "`main` ended without running a graph", script.netlist.home)
        )
    for runs in counts:
        runs.check_files(runs.awaited or 1)
        if not runs.awaited and runs.limit() == 0:
            message = (
                f"`main` ended, and this graph could not finish an iteration: {'; '.join(runs.shortfalls(1))}"
            )
            raise Hang(*endings, Diagnostic("adf-wait", message, runs.location))
    return counts


def _timing(counts: Mapping[Runs, int]) -> Iterator[Diagnostic]:
    """Says where the simulated run differs from what `main` would see on the chip."""
    for runs, count in counts.items():
        if runs.limit() is None:
            message = f"this graph would run for ever, so it ran {count:,}; --iterations sets how many"
            yield Diagnostic("adf-timing", message, runs.location, severity="warning")
        elif runs.asked and count < runs.asked:
            message = f"`main` ended with data for only {count:,} of {runs.asked:,} iterations"
            yield Diagnostic("adf-timing", message, runs.location, severity="warning")
        if runs.pauses or len(counts) > 1:
            message = "the report times all runs back to back, and all graphs side by side, with no pause for `main`"
            yield Diagnostic("adf-timing", message, runs.location, severity="note")


def _data(application: Application, counts: Mapping[Runs, int]) -> Iterator[Diagnostic]:
    """Says which PLIOs have no file, a name that could mean two, or theirs under another name."""
    for port in (port for runs in counts for port in runs.flow.boundaries.values()):
        if not isinstance(node := application.netlist.nodes[port.pin.number], Plio):
            continue
        path = folders.output_path(node.file)
        if port.is_input and not (node.file or port.name in application.source.inputs):
            message = f"`{port.name}` has no data file, so it sends zeros"
            yield Diagnostic("adf-data", message, port.location, severity="warning")
        elif port.file and (others := folders.find_all(node.file, application.source)[1:]):
            message = (
                f"`{port.name}` reads {port.file.path}, though its file's name could also mean {others[0]}"
            )
            yield Diagnostic("adf-data", message, port.location, severity="warning")
        elif not port.is_input and node.file and path.name != PurePath(node.file).name:
            message = f"`{port.name}` is written as PLIO text, to {path}"
            yield Diagnostic("adf-data", message, port.location, severity="warning")
