"""Checks that each packet's ID fits its header."""

from collections.abc import Iterator

from tilesim.graph.model import Graph
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic


def oversized_ids(graph: Graph, machine: Machine) -> Iterator[Diagnostic]:
    most = machine.stream.packet_ids - 1
    for link in graph.links:
        if link.packet is not None and link.packet > most:
            message = f"`{link.name}` has packet ID {link.packet:,}, and a header holds 0 to {most}"
            yield Diagnostic("field", message, link.location, link.packet, most)
