"""A PLIO may split its packets among several links, or merge several links' packets with their headers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

from tilesim.design.ops import Loop, Ops, Transfer, contiguous
from tilesim.formats.packets import header
from tilesim.graph.model import Input, Link, Output
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.wiring import Wiring
from tilesim.spec.diagnostics import Diagnostic, listing


def split(port: Input, wiring: Wiring) -> Ops:
    """The port sends each packet of its data down the link that has its ID."""
    assert port.series.samples
    attached, packets = wiring.graph.attached[port], port.series.samples.packets
    links = {link.packet: (link, end) for link, end in attached}
    if lost := {packet for packet, _ in packets} - links.keys():
        message = (
            f"`{port.name}` sends packets with the ID {listing(map(str, sorted(lost)))}, which no link has"
        )
        wiring.faults.add(Diagnostic("link", message, port.location))
        return ()
    # The data holds so many iterations, and then starts again.
    period, rounds = len(port.series.samples.values) // port.size, wiring.graph.rounds(attached[0][0])

    def transfers(iterations: int) -> Iterator[Transfer]:
        sent = 0
        for packet, words in cycle(packets):
            if sent >= iterations * port.size:
                return
            while words and sent < iterations * port.size:
                start = sent % port.size
                piece = min(words, port.size - start)
                yield from wiring.transfers(*links[packet], port.name, [contiguous(piece, start)])
                sent, words = sent + piece, words - piece

    return Loop(rounds // period, tuple(transfers(period))), *transfers(rounds % period)


def merged_size(port: Output, wiring: Wiring) -> int:
    """Returns the words of an iteration. Each block has a header before it."""
    rates = wiring.graph.rates
    links = [link for link, _ in wiring.graph.attached[port]]
    return sum(rates.elements.get(link, 0) + rates.blocks.get(link.source, 0) for link in links)


def with_header(transfers: list[Transfer], link: Link, tile: Tile, machine: Machine) -> list[Transfer]:
    """Puts a header before a block that is sent to an output which keeps them."""
    first, *rest = transfers
    receiver = link.targets[0].node
    if first.end or link.packet is None or not (isinstance(receiver, Output) and receiver.packets):
        return transfers
    word = header(link.packet, tile.column, tile.row - machine.compute_rows.start)
    return [replace(first, header=word), *rest]
