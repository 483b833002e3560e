"""`tilesim kernel`."""

from argparse import ArgumentParser, Namespace

from tilesim.analysis.findings import Findings
from tilesim.api import Result
from tilesim.cli.common import Answer, add_design_options
from tilesim.graph.model import Graph, Kernel, N
from tilesim.machine.device import Accelerator
from tilesim.pipeline import load
from tilesim.report import listing
from tilesim.spec.diagnostics import invalid, suggest
from tilesim.spec.names import family


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument("name", metavar="NAME", help="a kernel of the workload")


def execute(options: Namespace) -> Answer:
    """A kernel can be studied even while the graph around it doesn't yet fit."""
    machine, graph, _ = load(options.machine, options.workload, dict(options.set))
    name = options.name.replace(" ", "")
    if isinstance(machine, Accelerator):
        return _on_accelerator(graph, name, machine)
    kernel = _named(graph, name, Kernel)
    if kernel.code is None:
        raise invalid("option", f"`{kernel.name}` is a sketch, so it has no schedule", kernel.location)
    schedule = kernel.code.schedule
    findings = Findings("ok", schedule.warnings, machine.name, graph.name, machine.clock)
    return Answer(
        Result(findings), listing.render(schedule).rstrip(), {"schedule": listing.describe(schedule)}
    )


def _on_accelerator(graph: Graph, name: str, machine: Accelerator) -> Answer:
    from tilesim.offload.model import DeviceKernel
    from tilesim.report.accelerators import kernel_listing

    text, data = kernel_listing(_named(graph, name, DeviceKernel), graph, machine)
    return Answer(
        Result(Findings("ok", (), machine.name, graph.name, machine.clock)), text, {"schedule": data}
    )


def _named(graph: Graph, name: str, kind: type[N]) -> N:
    """A family's name stands for its first copy."""
    kernels = graph.every(kind)
    for kernel in kernels:
        if name in (kernel.name, family(kernel.name)):
            return kernel
    known = dict.fromkeys(family(kernel.name) for kernel in kernels)
    raise invalid(
        "unknown-name", f"the workload has no kernel `{name}`{suggest(name, known)}", graph.location
    )
