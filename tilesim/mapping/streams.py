"""Streams: their routes, and the rate, latency and buffering that each end sees."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import ceil

from tilesim.design.tables import Lock, Stream, StreamEnd
from tilesim.graph.model import End, Link, Port
from tilesim.machine.model import Tile
from tilesim.mapping.ledger import ROUTES, Ledger
from tilesim.mapping.ports import period
from tilesim.mapping.routing import Net, Route, direction, route
from tilesim.mapping.wiring import Wiring, is_cascade, is_rtp
from tilesim.spec.diagnostics import Diagnostic, Faults


def arbiter_names(links: tuple[Link, ...], wiring: Wiring) -> dict[Link, str]:
    """Packets bound for one receiver meet at one arbiter, which the workload may share with others."""
    packets = [link for link in links if link.packet is not None]
    named = {wiring.streams[link]: link.arbiter for link in packets if link.arbiter}
    return {link: f"{named.get(wiring.streams[link], link.targets[0].name)}.arbiter" for link in packets}


def connect(
    links: list[Link], terminals: Mapping[End, Tile], wiring: Wiring, ledger: Ledger, faults: Faults
) -> tuple[list[Stream], list[Lock]]:
    """The streams for `links`, and their arbiters."""
    arbiters = arbiter_names(tuple(links), wiring)
    switched = [link for link in links if not is_rtp(link) and not is_cascade(link)]
    nets = [
        Net(terminals[link.source], tuple(terminals[end] for end in link.targets), arbiters.get(link, link))
        for link in switched
    ]
    routes = dict(zip(switched, route(nets, wiring.machine), strict=True))
    claimed = set()
    for link, net in zip(switched, nets, strict=True):
        for edge in routes[link].edges:
            if (edge, net.sharers) not in claimed:
                claimed.add((edge, net.sharers))
                ledger.take(edge[0], ROUTES[direction(edge)], 1, link.name, link.location)
        if None in routes[link].hops:
            faults.add(
                Diagnostic(
                    "route", f"no switch ports join the ends of `{link.name}`", link.location, 1, 0, "streams"
                )
            )
    streams: dict[str, Stream] = {}
    # Where packets merge, the longest route sets the latency.
    for link in sorted(links, key=lambda link: len(routes[link].edges) if link in arbiters else 0):
        streams[wiring.streams[link]] = Stream(
            name=wiring.streams[link],
            owner=link.name,
            location=link.location,
            ends=tuple(_ends(link, routes.get(link), wiring)),
            word=wiring.word(link),
            dtype=link.dtype,
            cascade=is_cascade(link),
            arbiter=arbiters.get(link),
            header=int(link in arbiters),
            route=routes[link].edges if link in routes else (),
        )
    locks = {
        name: Lock(
            name=name,
            owner=name.removesuffix(".arbiter"),
            location=link.location,
            kind="arbiter",
            initial=1,
            latency=wiring.machine.stream.arbitration,
        )
        for link, name in arbiters.items()
    }
    return list(streams.values()), list(locks.values())


def _is_dma(end: End) -> bool:
    return end.node.via == "dram" if isinstance(end.node, Port) else end.role != "stream_in"


def _ends(link: Link, routed: Route | None, wiring: Wiring) -> Iterator[StreamEnd]:
    machine, word = wiring.machine, wiring.word(link)

    def pace(end: End) -> Fraction:
        if isinstance(end.node, Port):
            return period(end.node, link.dtype, word, machine)
        return machine.word_period if routed else Fraction(1)

    yield StreamEnd(pace(link.source))
    for index, end in enumerate(link.targets):
        if routed:
            hops, switch, plio = routed.hops[index] or 0, machine.stream, machine.interface.plio
            latency = hops * switch.hop_latency + switch.local_latency
            beats = hops * switch.hop_beats + switch.local_beats
            for port in link.source.node, end.node:
                if plio and isinstance(port, Port) and port.via == "plio":
                    latency, beats = latency + plio.crossing_latency, beats + plio.crossing_words
            if plio and isinstance(end.node, Port) and end.node.via == "plio":
                latency, beats = latency + plio.output_latency, beats + plio.output_latency
            waiting = machine.dma.input_words if _is_dma(end) else 0
            yield StreamEnd(pace(end), latency, ceil(beats * switch.width / word) + waiting)
        elif is_rtp(link):
            yield StreamEnd(pace(end), machine.host.rtp_latency, machine.host.rtp_latency + 1)
        else:
            yield StreamEnd(pace(end), machine.cascade.latency, machine.cascade.beats)
