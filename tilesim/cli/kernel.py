"""`tilesim kernel` shows one kernel's schedule."""

from argparse import ArgumentParser, Namespace
from collections.abc import Mapping
from typing import TypeVar

from tilesim.analysis.findings import Findings
from tilesim.api.result import Result
from tilesim.cli.common import add_design_options, candidate_of
from tilesim.design.tables import Design
from tilesim.graph.model import Graph, Kernel
from tilesim.kernel.schedule import Schedule
from tilesim.machine.device import Accelerator
from tilesim.report import listing
from tilesim.search.candidate import load
from tilesim.spec.diagnostics import Faults, Location, invalid, suggest

T = TypeVar("T")


def add_options(parser: ArgumentParser) -> None:
    add_design_options(parser)
    parser.add_argument("name", metavar="NAME", help="a kernel of the workload")


def execute(options: Namespace) -> Result:
    """A kernel can be studied even while the graph around it doesn't yet fit."""
    candidate = candidate_of(options)
    machine = candidate.device()
    loaded, where = load(candidate, machine, Faults()), Location(str(candidate.source.path))
    if isinstance(machine, Accelerator) and isinstance(loaded, Graph):
        from tilesim.offload.devices import lone_calls
        from tilesim.report.accelerators import kernel_listing

        text, data = kernel_listing(
            _named(options.name, lone_calls(loaded, machine), loaded, where), machine.name
        )
        return Result(
            Findings("ok", (), machine.name, loaded.name, machine.clock), None, text, {"schedule": data}
        )
    if isinstance(loaded, Design):
        schedules: dict[str, object] = {name: row.schedule for name, row in loaded.kernels.items()}
    else:
        schedules = {kernel.name: kernel.code and kernel.code.schedule for kernel in loaded.every(Kernel)}
    if not isinstance(schedule := _named(options.name, schedules, loaded, where), Schedule):
        raise invalid("option", f"`{options.name}` is a sketch, so it has no schedule", where)
    findings = Findings("ok", schedule.warnings, machine.name, loaded.name, machine.clock)
    return Result(findings, None, listing.render(schedule).rstrip(), {"schedule": listing.describe(schedule)})


def _named(name: str, kernels: Mapping[str, T], loaded: Graph | Design, where: Location) -> T:
    """A family's name stands for its first copy."""
    name = name.replace(" ", "")
    for own, kernel in kernels.items():
        if name in (own, loaded.family(own)):
            return kernel
    known = dict.fromkeys(map(loaded.family, kernels))
    raise invalid("unknown-name", f"the workload has no kernel `{name}`{suggest(name, known)}", where)
