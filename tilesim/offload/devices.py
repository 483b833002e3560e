"""Each kind of machine has its own target."""

from tilesim.design.tables import Design
from tilesim.graph.model import Graph
from tilesim.machine.accelerators import Fpga, Torq
from tilesim.machine.device import Accelerator
from tilesim.offload.fpga.target import FpgaTarget
from tilesim.offload.lowering.actors import lower
from tilesim.offload.torq.target import TorqTarget
from tilesim.spec.diagnostics import Faults


def target_for(graph: Graph, machine: Accelerator) -> TorqTarget | FpgaTarget:
    assert isinstance(machine, Torq | Fpga)
    return TorqTarget(graph, machine) if isinstance(machine, Torq) else FpgaTarget(graph, machine)


def map_queued(graph: Graph, machine: Accelerator, faults: Faults) -> Design:
    return lower(graph, target_for(graph, machine), machine.clock, faults)
