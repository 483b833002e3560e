"""Routes must join their ends within the switches' packet rules, and cascades must join neighbours."""

from collections import defaultdict
from collections.abc import Hashable, Iterator

from tilesim.design.tables import Connection, Design, Endpoint
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, listing


def check(design: Design, machine: Machine) -> Iterator[Diagnostic]:
    placed = [c for c in design.connections.values() if all(map(design.tile_of, c.ends))]
    for connection in (each for each in placed if each.kind == "switched"):
        reached = {design.tile_of(connection.ends[0]), *(to for _, to in connection.route)}
        if not reached.issuperset(map(design.tile_of, connection.ends)):
            message = f"no switch ports join the ends of `{connection.owner}`"
            yield Diagnostic("route", message, connection.location, 1, 0, "streams")
    for connection in design.connections.values():
        if (packet := connection.packet) is not None and packet > (most := machine.stream.packet_ids - 1):
            message = f"`{connection.owner}` has packet ID {packet:,}, and a header holds 0 to {most}"
            yield Diagnostic("field", message, connection.location, packet, most)
    yield from _shared_ports(design)
    yield from _packet_rules([each for each in placed if each.packet is not None], design, machine)
    yield from _cascades([each for each in placed if each.kind == "cascade"], design, machine)


def _shared_ports(design: Design) -> Iterator[Diagnostic]:
    """A channel's port is circuit-switched for one connection, or packet-switched for several."""
    first: dict[tuple[Endpoint, bool], Connection] = {}
    for connection in (each for each in design.connections.values() if each.kind == "switched"):
        for number, end in enumerate(connection.ends):
            other = first.setdefault((end, number == 0), connection)
            both = f"`{end.name}` serves both `{other.owner}` and `{connection.owner}`"
            if other is connection:
                continue
            if None in (other.packet, connection.packet):
                message = f"{both}, and only packets can share a port"
                yield Diagnostic("overfed", message, connection.location, 2, 1, "links")
            elif number and other.ends[1:] != connection.ends[1:]:
                message = f"{both}; packets that merge are modelled only if they have the same receivers"
                yield Diagnostic("overfed", message, connection.location, 2, 1, "links")


def _packet_rules(packets: list[Connection], design: Design, machine: Machine) -> Iterator[Diagnostic]:
    """An input of a switch needs a rule for each set of outputs that its packets go to.

    A sender's packets are taken to share a port for as long as they go the same way.
    """
    rules: dict[tuple[Endpoint, Tile | None, Tile | None], dict[frozenset[Hashable], Connection]] = (
        defaultdict(dict)
    )
    for connection in packets:
        outputs: dict[Tile | None, set[Hashable]] = defaultdict(set)
        for tile, to in connection.route:
            outputs[tile].add(to)
        for end in connection.ends[1:]:
            outputs[design.tile_of(end)].add(end)
        before: dict[Tile | None, Tile] = {to: tile for tile, to in connection.route}
        for switch, ports in outputs.items():
            rules[connection.ends[0], switch, before.get(switch)].setdefault(frozenset(ports), connection)
    for (sender, switch, _), users in rules.items():
        if (most := machine.stream.packet_rules) and len(users) > most:
            message = (
                f"the packets of `{sender.name}` part {len(users)} ways in the switch of tile {switch}, and an input "
                f"port has {most} rules: {listing(each.owner for each in users.values())}; use a second channel"
            )
            yield Diagnostic("route", message, [*users.values()][most].location, len(users), most, "rules")


def _cascades(cascades: list[Connection], design: Design, machine: Machine) -> Iterator[Diagnostic]:
    onward: dict[Tile, Tile] = {}
    back: dict[Tile, Tile] = {}
    for cascade in cascades:
        sender, receiver, *more = filter(None, map(design.tile_of, cascade.ends))
        if more or sender.row not in machine.compute_rows or receiver not in machine.cascade_targets(sender):
            message = f"`{cascade.owner}` goes from tile {sender} to {receiver}: {cascade_rule(machine)}"
            yield Diagnostic("cascade", message, cascade.location)
        elif onward.setdefault(sender, receiver) != receiver or back.setdefault(receiver, sender) != sender:
            message = f"a core has one cascade input and one output, and `{cascade.owner}` needs a second"
            yield Diagnostic("cascade", message, cascade.location, 2, 1, "cascades")


def cascade_rule(machine: Machine) -> str:
    rule = f"each kernel must be on the next tile to the {' or '.join(machine.cascade.directions)} of the one before"
    return rule + "; in even rows, east and west change places" * machine.compute.mirrored_rows
