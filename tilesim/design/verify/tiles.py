"""Each part must lie on a tile of the right kind."""

from collections.abc import Iterator

from tilesim.design.tables import Actor, Design, Part
from tilesim.design.verify.uses import out_of_reach
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Location


def misplaced(design: Design, machine: Machine) -> Iterator[Diagnostic]:
    parts: list[tuple[Part, str]] = [
        *((memory, "data") for memory in design.memories.values()),
        *((lock, "any") for lock in design.locks.values()),
        *((actor, _need(actor, design)) for actor in design.actors.values()),
    ]
    for part, need in parts:
        if part.tile:
            yield from wrong_tile(part.owner, part.tile, need, part.location, machine)
    cores: dict[Tile | None, Actor] = {}
    for core in design.actors_of("core"):
        if core.tile and core.stack_tile:
            yield from out_of_reach(
                core.name, machine.reach(core.tile), "stack_at", core.stack_tile, core.location
            )
        if (other := cores.setdefault(core.tile, core)) is not core:
            message = f"tile {core.tile} has one core, and both `{other.name}` and `{core.name}` program it"
            yield Diagnostic("placement", message, core.location, 2, 1, "cores")


def _need(actor: Actor, design: Design) -> str:
    if actor.kind == "core":
        return "compute"
    if actor.owner in design.arrays:
        return design.arrays[actor.owner].port.via
    return "dma" if actor.dram else "any"


def wrong_tile(name: str, at: Tile, need: str, where: Location, machine: Machine) -> Iterator[Diagnostic]:
    everywhere, rows = range(machine.columns), range(machine.rows)
    what, columns, rows = {
        "compute": ("a compute tile", everywhere, machine.compute_rows),
        "memory": ("a memory tile", everywhere, machine.memory_rows),
        "data": ("a memory or compute tile", everywhere, rows[1:]),
        "plio": ("an interface tile with `plio` ports", machine.columns_with("plio"), rows[:1]),
        "dram": ("an interface tile with `dram` ports", machine.columns_with("dram"), rows[:1]),
        "dma": ("an interface tile with a DMA", machine.columns_with("dram"), rows[:1]),
    }.get(need, ("a tile", everywhere, rows))
    if at.column in columns and at.row in rows:
        return
    advice = f"`{machine.name}` has none"
    if columns and rows:
        nearest = min(columns, key=lambda c: abs(c - at.column)), min(rows, key=lambda r: abs(r - at.row))
        advice = f"the nearest is {list(nearest)}"
    yield Diagnostic("placement", f"`{name}` needs {what}, and {list(at)} is not one; {advice}", where)
