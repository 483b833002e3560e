"""Shakes a Design's start times and latencies. One that is properly locked gives the same data anyway."""

from dataclasses import replace
from random import Random

from tilesim.design.tables import Actor, Design, Stream

# Delays are spread evenly over the powers of two, so that both near ties and long waits come up.
_START_BITS = 14
_LATENCY_BITS = 6


def jittered(design: Design, seed: int) -> Design:
    random = Random(seed)

    def delay(bits: int) -> int:
        return int(2 ** (random.random() * bits)) - 1

    def actor(row: Actor) -> Actor:
        latency = row.timing.lock_latency + delay(_LATENCY_BITS)
        return replace(row, timing=row.timing._replace(wake=delay(_START_BITS), lock_latency=latency))

    def stream(row: Stream) -> Stream:
        # The FIFOs keep their depth, as more could hide a deadlock. So latency grows only as far as they cover.
        spare = [max(0, int(end.depth * end.period) - end.latency - 1) for end in row.ends]
        ends = [
            e._replace(latency=e.latency + min(s, delay(_LATENCY_BITS)))
            for e, s in zip(row.ends, spare, strict=True)
        ]
        return replace(row, ends=tuple(ends))

    return replace(
        design,
        actors={name: actor(row) for name, row in design.actors.items()},
        streams={name: stream(row) for name, row in design.streams.items()},
    )
