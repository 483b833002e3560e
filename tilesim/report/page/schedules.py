"""Each kernel's schedule for the page: the listing of `tilesim kernel`, and which slots its code fills."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from tilesim.design.tables import Design
from tilesim.kernel.ir import Program
from tilesim.kernel.schedule import Schedule
from tilesim.report import listing

MAX_BUNDLES = 512  # that are drawn of one piece of code

Json = dict[str, Any]


def describe(design: Design, listings: Mapping[Program, str]) -> Iterator[Json]:
    """Kernels with one program share an entry. `listings` has the text for each kernel of an accelerator."""
    users = defaultdict(list)
    for kernel in design.kernels.values():
        if kernel.program:
            users[kernel.program].append(kernel)
    for program, kernels in users.items():
        names, schedule = [kernel.name for kernel in kernels], kernels[0].schedule
        if program in listings:
            yield {"names": names, "text": listings[program], "slots": [], "pieces": []}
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
