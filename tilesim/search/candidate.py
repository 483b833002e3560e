"""A Candidate is a source on a machine, with some values set. `build` turns it into a Design."""

from collections.abc import Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import Self

from tilesim.design.tables import Design
from tilesim.frontends import adf, mlir
from tilesim.frontends.source import Options, Source
from tilesim.frontends.workload.entries import Iterations
from tilesim.frontends.workload.load import load_workload
from tilesim.graph.model import Graph
from tilesim.machine.device import Accelerator, Device
from tilesim.machine.load import load_device
from tilesim.machine.model import Machine
from tilesim.mapping.mapper import map_graph
from tilesim.spec import document
from tilesim.spec.bundled import locate
from tilesim.spec.diagnostics import Faults, Location
from tilesim.spec.document import Document, Table, Text
from tilesim.spec.frozen import frozen
from tilesim.spec.schema import read

Settings = Mapping[str, object]

MACHINE = "machine."  # a setting with this prefix changes the machine, and any other is a param


@frozen
class Candidate:
    machine: str | Table
    source: Source
    settings: Mapping[str, str] = field(default_factory=dict)
    iterations: int | None = None  # replaces the source's own number

    @classmethod
    def of(
        cls,
        machine: Document,
        source: Document,
        settings: Settings | None = None,
        iterations: object = None,
        options: Options | None = None,
    ) -> Self:
        """Makes a Candidate from the arguments of a Python function or a command."""
        count = Text(str(iterations), Location("--iterations"))
        return cls(
            document.given(machine, "machine"),
            Source.of(source, options),
            {name: str(value).strip() for name, value in (settings or {}).items()},
            None if iterations is None else read(Iterations, count),
        )

    def setting(self, settings: Mapping[str, str]) -> Self:
        return replace(self, settings={**self.settings, **settings})

    def rewritten(self, workload: Table) -> Self:
        """A rewritten workload holds its params' values, so only the machine's settings still apply."""
        settings = {name: text for name, text in self.settings.items() if name.startswith(MACHINE)}
        return replace(self, source=replace(self.source, design=workload), settings=settings)

    @property
    def params(self) -> dict[str, Text]:
        given = self.settings.items()
        return {k: Text(text, Location(f"--set {k}")) for k, text in given if not k.startswith(MACHINE)}

    def files(self) -> list[Path]:
        """Locates the machine and the source, unless they are in memory."""
        machine = [] if isinstance(self.machine, Table) else [locate(self.machine, "configs")]
        return machine if isinstance(self.source.design, Table) else [*machine, self.source.path]

    def device(self) -> Device:
        changes = {
            name.removeprefix(MACHINE): document.option(text, f"--set {name}")
            for name, text in self.settings.items()
            if name.startswith(MACHINE)
        }
        return load_device(self.machine, changes)


@frozen
class Mapped:
    machine: Device
    graph: Graph | None  # None if the source is a Design already
    design: Design
    candidate: Candidate | None = None  # of MLIR, which is read again to change its depths


def load(candidate: Candidate, machine: Device, faults: Faults) -> Graph | Design:
    """The source picks its front end here. Reasons to refuse a graph go to `faults`, and the mapper adds more."""
    source, params, iterations = candidate.source, candidate.params, candidate.iterations
    if mlir.is_mlir(source):
        from tilesim.frontends.mlir.load import load_mlir  # a workload has no need of it

        return load_mlir(source, machine, faults, params, iterations)
    if adf.is_graph(source):
        from tilesim.search.adf.main import run_main  # only a graph needs its compiler

        return run_main(source, machine, params).graph(faults, iterations)
    if isinstance(machine, Accelerator):
        from tilesim.offload.commands.load import load_queued  # a run on an array has no need of it

        return load_queued(source, machine, faults, params, iterations)
    if "layers" in (source := source.opened()).table():
        from tilesim.frontends.layers.load import load_network
        from tilesim.mapping.layers.lower import lower

        return lower(load_network(source, machine, params, iterations), machine, faults)
    return load_workload(source, machine, faults, params, iterations)


def written_params(source: Source) -> dict[str, Text]:
    """Returns the params that a source declares."""
    if mlir.is_mlir(source):
        from tilesim.frontends.mlir.load import fifo_params

        return fifo_params(source)
    if adf.is_graph(source):
        return {adf.PL_FREQ: Text("", Location(str(source.path)))}
    written = source.table().get("params")
    return {k: v for k, v in written.items() if isinstance(v, Text)} if isinstance(written, Table) else {}


def build(candidate: Candidate) -> Mapped:
    """Raises Invalid or Refused, with every fault found."""
    machine, faults = candidate.device(), Faults()
    graph = load(candidate, machine, faults)
    if isinstance(graph, Design):
        return Mapped(machine, None, graph, candidate if mlir.is_mlir(candidate.source) else None)
    if isinstance(machine, Accelerator):
        from tilesim.offload.devices import map_queued

        return Mapped(machine, graph, map_queued(graph, machine, faults))
    return Mapped(machine, graph, map_graph(graph, machine, faults))


def depth_settings(depths: Mapping[str, int]) -> dict[str, str]:
    """Returns what `--set` takes to give object FIFOs these depths."""
    return {mlir.DEPTH + name: str(depth) for name, depth in depths.items()}


def with_depths(mapped: Mapped, machine: Machine, depths: Mapping[str, int], iterations: int) -> Mapped:
    """Builds a design again, with so many copies of some buffers. Raises Refused if that doesn't fit."""
    if mapped.graph:
        graph = replace(mapped.graph, iterations=iterations)
        return Mapped(machine, graph, map_graph(graph, machine, Faults(), depths))
    assert mapped.candidate
    candidate = replace(mapped.candidate.setting(depth_settings(depths)), iterations=iterations)
    design = load(candidate, machine, Faults())
    assert isinstance(design, Design)
    return Mapped(machine, None, design, candidate)


def prepare(
    machine: Document, source: Document, settings: Settings | None = None, iterations: object = None
) -> Mapped:
    """Builds a design straight from a user's arguments."""
    return build(Candidate.of(machine, source, settings, iterations))
