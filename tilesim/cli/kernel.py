"""`tilesim kernel`."""

from argparse import ArgumentParser, Namespace

from tilesim.analysis.findings import Findings
from tilesim.api.result import Result
from tilesim.cli.common import add_design_options, candidate_of
from tilesim.graph.model import Graph, Kernel, N
from tilesim.machine.device import Accelerator
from tilesim.report import listing
from tilesim.search.candidate import load
from tilesim.spec.diagnostics import Faults, invalid, suggest
from tilesim.spec.names import family


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument("name", metavar="NAME", help="a kernel of the workload")


def execute(options: Namespace) -> Result:
    """A kernel can be studied even while the graph around it doesn't yet fit."""
    candidate = candidate_of(options)
    machine = candidate.device()
    graph = load(candidate, machine, Faults())
    name = options.name.replace(" ", "")
    if isinstance(machine, Accelerator):
        return _on_accelerator(graph, name, machine)
    kernel = _named(graph, name, Kernel)
    if kernel.code is None:
        raise invalid("option", f"`{kernel.name}` is a sketch, so it has no schedule", kernel.location)
    schedule = kernel.code.schedule
    findings = Findings("ok", schedule.warnings, machine.name, graph.name, machine.clock)
    return Result(findings, None, listing.render(schedule).rstrip(), {"schedule": listing.describe(schedule)})


def _on_accelerator(graph: Graph, name: str, machine: Accelerator) -> Result:
    from tilesim.offload.commands.model import DeviceKernel
    from tilesim.report.accelerators import kernel_listing

    text, data = kernel_listing(_named(graph, name, DeviceKernel), graph, machine)
    return Result(Findings("ok", (), machine.name, graph.name, machine.clock), None, text, {"schedule": data})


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
