"""Routed connections become streams, with the rate, latency and buffering that each end sees."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from itertools import repeat
from math import ceil

from tilesim.design.ops import Acquire, walk
from tilesim.design.tables import Actor, Connection, Design, Endpoint, HostArray, Lock, Stream, StreamEnd
from tilesim.machine.model import Machine

MAX_TICKS = 2**16  # in a cycle


def with_streams(design: Design, machine: Machine) -> Design:
    arrays = {actor: array for array in design.arrays.values() for actor in array.shares}
    streams: dict[str, Stream] = {}
    # Where packets merge, the longest route sets the latency.
    for each in sorted(design.connections.values(), key=lambda c: len(c.route) if c.arbiter else 0):
        streams[each.stream] = Stream(
            name=each.stream,
            owner=each.owner,
            location=each.location,
            ends=tuple(_ends(each, arrays, design, machine)),
            word=each.word,
            dtype=each.dtype,
            cascade=each.kind == "cascade",
            arbiter=each.arbiter and f"{each.arbiter}.arbiter",
            header=int(each.packet is not None),
            route=each.route,
        )
    arbiters = [_arbiter(each.arbiter, each, machine) for each in design.connections.values() if each.arbiter]
    locks = [lock if lock.tile else _kept_by_host(lock, design, machine) for lock in design.locks.values()]
    return replace(design, streams=streams, locks={lock.name: lock for lock in (*locks, *arbiters)})


def _kept_by_host(lock: Lock, design: Design, machine: Machine) -> Lock:
    """The host takes one channel's token and starts another. A read waits for the write to land, and for DRAM."""
    latency = max(machine.host.command_cycles, machine.locks.dma_latency)
    readers = (each for each in design.actors_of("dma") if each.dram and each.way == "mm2s")
    ops = (op for reader in readers for op, _ in walk(reader.program))
    if (dram := machine.interface.dram) and any(
        isinstance(op, Acquire) and op.lock == lock.name for op in ops
    ):
        latency += dram.write_latency + dram.read_latency
    return replace(lock, latency=latency)


def _arbiter(name: str, user: Connection, machine: Machine) -> Lock:
    latency = machine.stream.arbitration
    return Lock(
        name=f"{name}.arbiter", owner=name, location=user.location, kind="arbiter", initial=1, latency=latency
    )


def _period(array: HostArray | None, connection: Connection, machine: Machine) -> Fraction:
    """A word takes as long as the slowest of the stream, the PL clock and the port's own rate."""
    periods = [Fraction(1) if connection.kind in ("cascade", "rtp") else machine.word_period]
    if array and array.port.via == "plio":
        periods.append(machine.clock * connection.word * 8 / (array.port.bits * array.port.clock))
    if array and array.port.rate:
        periods.append(machine.clock * connection.word / (array.port.rate * array.dtype.bytes))
    return max(periods).limit_denominator(MAX_TICKS)


def _ends(
    connection: Connection, arrays: dict[str, HostArray], design: Design, machine: Machine
) -> Iterator[StreamEnd]:
    def is_plio(end: Endpoint) -> bool:
        return end.name in arrays and arrays[end.name].port.via == "plio"

    source, *targets = connection.ends
    switch, plio = machine.stream, machine.interface.plio
    hops = {design.tile_of(source): 0}
    for tile, to in connection.route:
        hops[to] = hops[tile] + 1
    yield StreamEnd(_period(arrays.get(source.name), connection, machine))
    for end, fifo in zip(targets, connection.fifos or repeat(0), strict=False):
        period = _period(arrays.get(end.name), connection, machine)
        if connection.kind == "cascade":
            yield StreamEnd(period, machine.cascade.latency, machine.cascade.beats)
        elif connection.kind == "rtp":
            yield StreamEnd(period, machine.host.rtp_latency, machine.host.rtp_latency + 1)
        else:
            distance = hops.get(design.tile_of(end), 0)
            latency = distance * switch.hop_latency + switch.local_latency
            beats = distance * switch.hop_beats + switch.local_beats
            if plio:
                crossings, outputs = is_plio(source) + is_plio(end), is_plio(end)
                latency += crossings * plio.crossing_latency + outputs * plio.output_latency
                beats += crossings * plio.crossing_words + outputs * plio.output_latency
            receiver = design.part_at(end)
            waiting = machine.dma.input_words if isinstance(receiver, Actor) and receiver.kind == "dma" else 0
            yield StreamEnd(period, latency, ceil(beats * switch.width / connection.word) + waiting + fifo)
