"""Each kind of machine has its own target."""

from typing import NamedTuple

from tilesim.design.tables import Design
from tilesim.graph.model import Graph
from tilesim.kernel.ir import Program
from tilesim.machine.accelerators import Fpga, Torq
from tilesim.machine.device import Accelerator
from tilesim.offload.commands.model import DeviceKernel
from tilesim.offload.fpga.hls import Pipeline
from tilesim.offload.fpga.target import FpgaTarget
from tilesim.offload.lowering.actors import lower
from tilesim.offload.lowering.memories import Layout
from tilesim.offload.torq.rules import SliceKernel
from tilesim.offload.torq.streams import SliceTime
from tilesim.offload.torq.target import TorqTarget
from tilesim.spec.diagnostics import Faults


def target_for(graph: Graph, machine: Accelerator) -> TorqTarget | FpgaTarget:
    assert isinstance(machine, Torq | Fpga)
    return TorqTarget(graph, machine) if isinstance(machine, Torq) else FpgaTarget(graph, machine)


class LoneCall(NamedTuple):
    """A kernel is called once, with the rest of the device idle."""

    program: Program
    time: tuple[SliceKernel, SliceTime] | Pipeline


def lone_calls(graph: Graph, machine: Accelerator) -> dict[str, LoneCall]:
    """Times each kernel, by its name."""
    target, kernels = target_for(graph, machine), graph.every(DeviceKernel)
    if isinstance(target, FpgaTarget):
        return {kernel.name: LoneCall(kernel.program, target.pipelines[kernel]) for kernel in kernels}
    operands = Layout(graph, target).operands
    return {k.name: LoneCall(k.program, (target.kernels[k], target.time([k], operands))) for k in kernels}


def map_queued(graph: Graph, machine: Accelerator, faults: Faults) -> Design:
    return lower(graph, target_for(graph, machine), machine.clock, faults)
