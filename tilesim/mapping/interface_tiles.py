"""Each PLIO and each DRAM channel gets a column of the interface row."""

from collections import Counter
from collections.abc import Mapping
from statistics import fmean

from tilesim.design.ledger import CHANNELS, PLIOS, SOUTH_PORTS, Resource
from tilesim.design.tables import Actor
from tilesim.graph.model import Buffer, End, Link, Port
from tilesim.machine.model import DmaDirection, Machine, Tile, Via
from tilesim.mapping.layout import Layout
from tilesim.spec.diagnostics import Diagnostic, Faults, listing

_DETOUR = 8  # in columns, for each stream that a column can't carry straight up or down


def place_ports(
    ports: list[tuple[Link, End, Actor]], terminals: dict[End, Tile], layout: Layout, faults: Faults
) -> None:
    """Adds each port's tile to `terminals`, which has those of the other ends."""
    ledger, machine = layout.ledger, layout.machine
    straight = {"mm2s": machine.interface.switch.north, "s2mm": machine.kind(Tile(0, 1)).switch.south}
    load: Counter[tuple[int, DmaDirection]] = Counter()
    homeless: dict[tuple[Via, DmaDirection], list[Actor]] = {}
    for link, end, actor in sorted(ports, key=lambda port: port[1].node.at is None):
        assert isinstance(end.node, Port | Buffer) and end.node.via and actor.way
        port, via, way = end.node, end.node.via, actor.way
        resource, amount = _need(port, way, machine)
        tiles = [Tile(column, 0) for column in machine.columns_with(via)]
        free = (
            [port.at]
            if port.at
            else [tile for tile in tiles if _has_room(tile, way, resource, amount, layout)]
        )
        if not free:
            homeless.setdefault((via, way), []).append(actor)
            continue
        near, home = _anchor(link, terminals, machine), layout.homes.get(actor.name)
        tile = (
            home
            if home and home in free
            else min(
                free,
                key=lambda t: (
                    abs(t.column - near) + _DETOUR * max(0, load[t.column, way] + 1 - straight[way])
                ),
            )
        )
        if isinstance(port, Port) and via == "plio":
            ledger.put_plio(actor, tile, port.bits)
        else:
            ledger.put_channel(actor, tile)
        terminals[end] = tile
        load[tile.column, way] += 1
    for (via, way), actors in homeless.items():
        faults.add(_exhausted(via, way, actors, ports, layout))


def _has_room(tile: Tile, way: DmaDirection, resource: Resource, amount: int, layout: Layout) -> bool:
    """A column's PLIOs and DMA channels share the ports of its switch."""
    shared = [SOUTH_PORTS[way]] if tile.column in layout.machine.columns_with("plio") else []
    return all(layout.ledger.free(tile, each) >= amount for each in (resource, *shared))


def _need(port: Port | Buffer, way: DmaDirection, machine: Machine) -> tuple[Resource, int]:
    plio = machine.interface.plio
    if plio and isinstance(port, Port) and port.via == "plio":
        return PLIOS[way], -(-port.bits // plio.width)
    return CHANNELS[way], 1


def _anchor(link: Link, terminals: Mapping[End, Tile], machine: Machine) -> float:
    return fmean([terminals[end].column for end in link.ends if end in terminals] or [machine.columns // 2])


def _exhausted(
    via: str, way: DmaDirection, actors: list[Actor], ports: list[tuple[Link, End, Actor]], layout: Layout
) -> Diagnostic:
    machine = layout.machine
    alike = [end.node for _, end, actor in ports if actor.way == way]
    needs = [
        _need(port, way, machine) for port in alike if isinstance(port, Port | Buffer) and port.via == via
    ]
    resource, needed = needs[0][0], sum(amount for _, amount in needs)
    available = sum(layout.ledger.capacity(Tile(column, 0), resource) for column in machine.columns_with(via))
    message = (
        f"the interface row needs {needed} {resource.noun} and has {available}, which leaves none for "
        f"{listing(actor.name for actor in actors)}; send several through one port and split them in a buffer"
    )
    return Diagnostic(resource.code, message, actors[0].location, needed, available, resource.unit)
