"""The page shows each kernel's listing from `tilesim kernel`, and which slots its code fills."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import Any

from tilesim.design.tables import Design
from tilesim.kernel.ir import Program
from tilesim.kernel.schedule import Schedule
from tilesim.report import listing
from tilesim.spec.text import printable

MAX_BUNDLES = 512  # that are drawn of one piece of code

Json = dict[str, Any]


def describe(design: Design, listings: Mapping[Program, str]) -> Iterator[Json]:
    """Kernels with one program share an entry. `listings` has the text for each kernel of an accelerator."""
    users = defaultdict(list)
    for kernel in design.kernels.values():
        if kernel.program:
            users[kernel.program].append(kernel)
    for program, kernels in users.items():
        schedule, own = kernels[0].schedule, [kernel.name for kernel in kernels]
        names = {"kernels": own, "names": list(dict.fromkeys(own + [kernel.owner for kernel in kernels]))}
        if program in listings:
            yield {**names, "text": listings[program], "slots": [], "pieces": []}
        elif isinstance(schedule, Schedule):
            facts = listing.describe(schedule)
            pieces = list(_pieces(facts["code"], []))
            yield {
                **names,
                "text": listing.render(schedule),
                "slots": facts["slots"],
                "pieces": pieces,
            }


def _pieces(code: list[Json], around: list[str]) -> Iterator[Json]:
    """`around` names the loops and branches that enclose the code."""
    for piece in code:
        where = f"{printable(PurePath(piece['file']).name)}:{piece['line']}" if "line" in piece else None
        if bundles := piece.get("bundles"):
            yield {
                "where": where,
                "around": around,
                "trips": piece.get("trips"),
                "cycles": len(bundles),
                "bundles": [
                    {slot: op["kind"] for slot, op in each.items()} for each in bundles[:MAX_BUNDLES]
                ],
            }
        yield from _pieces(piece.get("code", []), [*around, f"the {piece['kind']} at {where}"])
