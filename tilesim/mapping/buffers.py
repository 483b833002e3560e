"""A buffer, in a memory tile or in DRAM, becomes copies, locks and descriptor chains.

Every lock has one acquirer, so no delay lets a fast port take a slow one's credit. A descriptor has
one acquire and one release; further ones ride on descriptors that move no data.
"""

from dataclasses import replace
from typing import Literal

from tilesim.design.addresses import covers_once
from tilesim.design.encode import MAX_CHAIN
from tilesim.design.ops import Acquire, Descriptor, Ops, Release, Task, Transfer
from tilesim.design.tables import Memory
from tilesim.graph.model import Buffer, End, Link
from tilesim.mapping.wiring import Group, Wiring, copy_names, locked
from tilesim.spec.diagnostics import Diagnostic
from tilesim.spec.frozen import frozen

Ports = list[tuple[Link, End]]


@frozen
class _Handover:
    """A handover passes a copy from the ports that finish with it to those that start on it."""

    joins: list[str]  # a lock for each copy, on which several finishers count up; none if there is one
    starts: list[str]  # a lock for each starter that doesn't acquire the join
    takes: int  # credits that mean "all have finished"
    gives: int  # credits that each starter gets

    def opening(self, starter: int, slot: int) -> tuple[Acquire, list[Release]]:
        if not self.joins:
            return Acquire(self.starts[starter], self.takes), []
        if starter:
            return Acquire(self.starts[starter - 1]), []
        return Acquire(self.joins[slot], self.takes), [Release(lock) for lock in self.starts]

    def closing(self, slot: int) -> list[Release]:
        return (
            [Release(self.joins[slot])] if self.joins else [Release(lock, self.gives) for lock in self.starts]
        )


def _handover(
    group: Group, kind: Literal["free", "full"], finishers: int, starters: int, takes: int = 1, gives: int = 1
) -> _Handover:
    def locks(stem: str, count: int, initial: int) -> list[str]:
        return [group.lock(stem, kind, initial, number=n if count > 1 else None) for n in range(count)]

    depth, is_open = len(group.memories), kind == "free"
    if finishers == 1:
        return _Handover([], locks(kind, starters, is_open * depth * takes), takes, gives)
    joins = locks(kind, depth, is_open * finishers * takes)
    return _Handover(joins, locks(f"{kind}.relay", starters - 1, 0), finishers * takes, gives)


def _pass(
    opening: tuple[Acquire, list[Release]], transfers: list[Transfer], closing: list[Release]
) -> list[Descriptor]:
    acquire, relays = opening
    last = replace(closing[0], ends=(acquire.lock, acquire.count)) if closing else None
    chain = [Descriptor(None if n else acquire, None, relay) for n, relay in enumerate(relays)]
    chain += locked(None if relays else acquire, transfers, last)
    return chain + [Descriptor(release=release) for release in closing[1:]]


def wire_buffer(buffer: Buffer, wiring: Wiring) -> Group:
    attached = wiring.graph.attached[buffer]
    writers = [(link, end) for link, end in attached if end is not link.source]
    readers = [(link, end) for link, end in attached if end is link.source]
    hold = _hold(buffer, writers, wiring)
    depth = 1 if hold is None else wiring.depths.get(buffer.name, buffer.depth)
    dma = (wiring.machine.interface if buffer.via else wiring.machine.memory_tile).dma
    chains = {end: wiring.chain(link, end, end.pattern, dma) for link, end in attached if end.pattern}
    nbytes, word = buffer.size * buffer.dtype.bytes, wiring.machine.dma.word
    safe = covers_once([access for _, end in writers for access in chains[end]], -(-nbytes // word))
    memory = Memory(
        name="",
        owner=buffer.name,
        location=buffer.location,
        dtype=buffer.dtype,
        nbytes=nbytes,
        in_dram=buffer.via == "dram",
        watched=not safe,
    )
    group = Group([replace(memory, name=name) for name in copy_names(buffer.name, depth)])
    if not writers or not readers:
        return group

    def transfers(link: Link, end: End, slot: int) -> list[Transfer]:
        return wiring.transfers(link, end, group.memories[slot].name, chains[end])

    # A held copy is read again by counting credits where that is safe, and else by a longer chain.
    counted = hold and depth == len(writers) == 1 and hold * len(readers) <= wiring.machine.locks.max_value
    credits, rereads = (hold or 1, 1) if counted else (1, hold or 1)
    if rereads > (most := MAX_CHAIN if buffer.via else dma.descriptors):
        message = f"to `hold` `{buffer.name}` for {rereads:,} passes takes a descriptor for each; hold it at the kernel"
        wiring.faults.add(
            Diagnostic("descriptors", message, writers[0][1].location, rereads, most, "descriptors")
        )
        return group
    full = _handover(group, "full", len(writers), len(readers), gives=credits)
    free = _handover(group, "free", len(readers), len(writers), takes=credits)
    for n, (link, end) in enumerate(writers):
        slots = [_pass(free.opening(n, s), transfers(link, end, s), full.closing(s)) for s in range(depth)]
        group.channels[end] = wiring.channel(link, end, _ring(slots, wiring.blocks(link, end)))
    for n, (link, end) in enumerate(readers):
        passes = wiring.blocks(link, end)
        if hold is None:
            data = transfers(link, end, 0)
            program = _ring([_pass(full.opening(n, 0), data, [])], 1) + _ring(
                [locked(None, data, None)], passes - 1
            )
        else:
            slots = [
                _pass(full.opening(n, s), transfers(link, end, s) * rereads, free.closing(s))
                for s in range(depth)
            ]
            program = _ring(slots, passes // rereads)
        group.channels[end] = wiring.channel(link, end, program)
    return group


def _ring(slots: list[list[Descriptor]], passes: int) -> Ops:
    return (Task(tuple(descriptor for slot in slots for descriptor in slot), passes * len(slots[0])),)


def _hold(buffer: Buffer, writers: Ports, wiring: Wiring) -> int | None:
    holds = [end.hold for _, end in writers]
    if len(set(holds)) > 1:
        message = f"`{buffer.name}` is handed over whole, so all links into it need the same `hold`"
        wiring.faults.add(Diagnostic("rate", message, writers[-1][1].location))
    return holds[0] if holds else 1
