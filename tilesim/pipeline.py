"""From files and options to a mapped Design: the part that every command shares."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike

from tilesim.design.tables import Design
from tilesim.frontends.workload.entries import Iterations
from tilesim.frontends.workload.load import load_workload
from tilesim.graph.model import Graph
from tilesim.machine.device import Accelerator, Device
from tilesim.machine.load import load_device
from tilesim.mapping.mapper import map_graph
from tilesim.spec import document
from tilesim.spec.diagnostics import Faults, Location
from tilesim.spec.document import Node, Text
from tilesim.spec.schema import read

Source = str | PathLike[str]
Settings = Mapping[str, object]

_MACHINE = "machine."


@dataclass(frozen=True)
class Mapped:
    machine: Device
    graph: Graph
    design: Design


def prepare(
    machine: Source, workload: Source, settings: Settings | None = None, iterations: object = None
) -> Mapped:
    """Raises Invalid or Refused, with every fault found."""
    device, graph, faults = load(machine, workload, settings, iterations)
    if isinstance(device, Accelerator):
        from tilesim.offload.lowering import map_queued  # a run on an array has no need of it

        return Mapped(device, graph, map_queued(graph, device, faults))
    return Mapped(device, graph, map_graph(graph, device, faults))


def load(
    machine: Source, workload: Source, settings: Settings | None = None, iterations: object = None
) -> tuple[Device, Graph, Faults]:
    """The faults are reasons to refuse the graph, to which the mapper may add more."""
    params: dict[str, Text] = {}
    changes: dict[str, Node] = {}
    for name, value in (settings or {}).items():
        where = Location(f"--set {name}")
        if name.startswith(_MACHINE):
            structured = str(value).lstrip().startswith(("[", "{"))
            changes[name.removeprefix(_MACHINE)] = (
                document.parse(str(value), where.file) if structured else Text(str(value).strip(), where)
            )
        else:
            params[name] = Text(str(value).strip(), where)
    count = None if iterations is None else read(Iterations, Text(str(iterations), Location("--iterations")))
    device, faults = load_device(machine, changes), Faults()
    if isinstance(device, Accelerator):
        from tilesim.offload.load import load_queued

        return device, load_queued(workload, device, faults, params, count), faults
    return device, load_workload(workload, device, faults, params, count), faults
