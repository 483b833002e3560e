"""Each kernel's schedule for the page: the listing of `tilesim kernel`, and which slots its code fills."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tilesim.design.tables import Design
from tilesim.graph.model import Graph
from tilesim.kernel.schedule import Schedule
from tilesim.machine.device import Accelerator, Device
from tilesim.offload.commands.model import DeviceKernel
from tilesim.report import listing

MAX_BUNDLES = 512  # that are drawn of one piece of code

Json = dict[str, Any]


def describe(design: Design, graph: Graph, machine: Device) -> Iterator[Json]:
    """Kernels with one program share an entry."""
    users = defaultdict(list)
    for kernel in design.kernels.values():
        if kernel.program:
            users[id(kernel.program)].append(kernel)
    launched = {id(kernel.program): kernel for kernel in reversed(graph.every(DeviceKernel))}
    for program, kernels in users.items():
        names, schedule = [kernel.name for kernel in kernels], kernels[0].schedule
        if isinstance(machine, Accelerator):
            from tilesim.report.accelerators import kernel_listing  # an array has no need of it

            text, _ = kernel_listing(launched[program], graph, machine)
            yield {"names": names, "text": text, "slots": [], "pieces": []}
        elif isinstance(schedule, Schedule):
            facts = listing.describe(schedule)
            pieces = list(_pieces(facts["code"]))
            yield {
                "names": names,
                "text": listing.render(schedule),
                "slots": facts["slots"],
                "pieces": pieces,
            }


def _pieces(code: list[Json]) -> Iterator[Json]:
    for piece in code:
        if bundles := piece.get("bundles"):
            yield {
                "line": piece.get("line"),
                "trips": piece.get("trips"),
                "cycles": len(bundles),
                "bundles": [
                    {slot: op["kind"] for slot, op in each.items()} for each in bundles[:MAX_BUNDLES]
                ],
            }
        yield from _pieces(piece.get("code", []))
