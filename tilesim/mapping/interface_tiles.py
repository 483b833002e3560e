"""Gives each PLIO and each DRAM channel a column of the interface row."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from tilesim.design.tables import Actor
from tilesim.graph.model import End, Link, Port
from tilesim.machine.model import DmaDirection, Machine, Tile
from tilesim.mapping.layout import Layout
from tilesim.mapping.ledger import CHANNELS, PLIOS, Resource
from tilesim.spec.diagnostics import Diagnostic, Faults, listing

_DETOUR = 8  # in columns, for each stream that a column can't carry straight up or down


def columns_of(via: str, machine: Machine) -> list[int]:
    ports = machine.interface.plio if via == "plio" else machine.interface.dram
    return [column for column in ports.columns if column < machine.columns] if ports else []


def place_ports(
    ports: list[tuple[Link, End, Actor]], terminals: dict[End, Tile], layout: Layout, faults: Faults
) -> None:
    """Adds each port's tile to `terminals`, which has those of the other ends."""
    ledger, machine = layout.ledger, layout.machine
    straight = {"mm2s": machine.interface.switch.north, "s2mm": machine.kind(Tile(0, 1)).switch.south}
    load: Counter[tuple[int, DmaDirection]] = Counter()
    homeless: dict[tuple[str, DmaDirection], list[Actor]] = {}
    for link, end, actor in sorted(ports, key=lambda port: port[1].node.at is None):
        assert isinstance(end.node, Port) and actor.way
        port, way = end.node, actor.way
        resource, amount = _need(port, way, machine)
        tiles = [Tile(column, 0) for column in columns_of(port.via, machine)]
        free = [port.at] if port.at else [tile for tile in tiles if ledger.free(tile, resource) >= amount]
        if not free:
            homeless.setdefault((port.via, way), []).append(actor)
            continue
        near = _anchor(link, terminals, machine)
        tile = min(
            free,
            key=lambda t: abs(t.column - near) + _DETOUR * max(0, load[t.column, way] + 1 - straight[way]),
        )
        if port.via == "plio":
            ledger.put(actor, tile, resource, amount)
        else:
            ledger.put_channel(actor, tile)
        terminals[end] = tile
        load[tile.column, way] += 1
    for (via, way), actors in homeless.items():
        faults.add(_exhausted(via, way, actors, ports, layout))


def _need(port: Port, way: DmaDirection, machine: Machine) -> tuple[Resource, int]:
    plio = machine.interface.plio
    return (PLIOS[way], -(-port.bits // plio.width)) if plio and port.via == "plio" else (CHANNELS[way], 1)


def _anchor(link: Link, terminals: Mapping[End, Tile], machine: Machine) -> float:
    return fmean([terminals[end].column for end in link.ends if end in terminals] or [machine.columns // 2])


def _exhausted(
    via: str, way: DmaDirection, actors: list[Actor], ports: list[tuple[Link, End, Actor]], layout: Layout
) -> Diagnostic:
    machine = layout.machine
    alike = [end.node for _, end, actor in ports if actor.way == way]
    needs = [_need(port, way, machine) for port in alike if isinstance(port, Port) and port.via == via]
    resource, needed = needs[0][0], sum(amount for _, amount in needs)
    available = sum(layout.ledger.capacity(Tile(column, 0), resource) for column in columns_of(via, machine))
    message = (
        f"the interface row needs {needed} {resource.noun} and has {available}, which leaves none for "
        f"{listing(actor.name for actor in actors)}; send several through one port and split them in a buffer"
    )
    return Diagnostic(resource.code, message, actors[0].location, needed, available, resource.unit)
