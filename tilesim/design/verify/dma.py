"""A channel's descriptors must fit their fields and reach their memories, and its tasks must fit its queue."""

from collections.abc import Iterator
from math import ceil

from tilesim.design.descriptors import beyond_fields, out_of_bounds
from tilesim.design.ops import Push, Transfer, walk
from tilesim.design.tables import Actor, Design, HostArray
from tilesim.design.verify.uses import Uses, out_of_reach, pieces, reach
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Location


def check(design: Design, machine: Machine, uses: Uses) -> Iterator[Diagnostic]:
    for channel in [actor for actor in uses.descriptors if actor.tile]:
        for transfer, where in uses.transfers(channel):
            yield from _reach(channel, transfer, where, design, machine)
            if channel.kind == "dma":
                yield from _fields(channel, transfer, where, design, machine)
    yield from _ids(machine, uses)
    for host in design.actors_of("host"):
        for push in (op for op, _ in walk(host.program) if isinstance(op, Push)):
            yield from _repeats(push, design, machine)


def _reach(
    channel: Actor, transfer: Transfer, where: Location, design: Design, machine: Machine
) -> Iterator[Diagnostic]:
    memory = design.storage(transfer.memory)
    if isinstance(memory, HostArray):
        usable = memory.port.via == "dram" and (memory.feed is None) == (channel.way == "s2mm")
        if not (channel.dram and usable):
            rule = "only an interface tile's channel reads a `via: dram` input or writes such an output"
            yield Diagnostic("reach", f"`{channel.name}` can't reach `{memory.name}`: {rule}", where)
    elif memory.in_dram and not channel.dram:
        rule = "only an interface tile's channel reaches DRAM"
        yield Diagnostic("reach", f"`{channel.name}` can't reach `{memory.name}`: {rule}", where)
    elif memory.tile:
        first, last = (n * design.word for n in (transfer.access.offset, transfer.access.end))
        start = 0
        for tile, nbytes in pieces(memory, machine).items():
            if not memory.spans or (first < start + nbytes and start < last):
                yield from out_of_reach(channel.name, reach(channel, machine), memory.name, tile, where)
            start += nbytes


def _fields(
    channel: Actor, transfer: Transfer, where: Location, design: Design, machine: Machine
) -> Iterator[Diagnostic]:
    assert channel.tile
    dma, memory = machine.kind(channel.tile).dma, design.storage(transfer.memory)
    yield from beyond_fields(transfer.access, dma, channel.way == "mm2s", where)
    if fault := out_of_bounds(transfer.access, memory, design.word, where):
        yield fault
    if (offset := transfer.access.offset * design.word) % dma.alignment:
        message = (
            f"a descriptor of `{channel.name}` starts {offset:,} bytes into `{memory.name}`, and this DMA starts "
            f"only at a multiple of {dma.alignment}"
        )
        yield Diagnostic("alignment", message, where, offset + -offset % dma.alignment, offset, "bytes")


def _ids(machine: Machine, uses: Uses) -> Iterator[Diagnostic]:
    """The run checks the IDs of pushed tasks against each other, as they may be used in turn."""
    holders: dict[tuple[Tile, int], tuple[Actor, Location]] = {}
    for channel, descriptors in uses.descriptors.items():
        for descriptor, where in descriptors.items():
            if descriptor.id is None or channel.tile is None:
                continue
            pool = machine.kind(channel.tile).dma.pool(channel.number or 0)
            other, _ = holders.setdefault((channel.tile, descriptor.id), (channel, where))
            if descriptor.id not in pool:
                message = (
                    f"`{channel.name}` can use descriptors {pool[0]} to {pool[-1]}, not {descriptor.id:,}"
                )
                yield Diagnostic("descriptors", message, where, descriptor.id, pool[-1])
            elif other is not channel and (other.program or channel.program):
                message = (
                    f"`{other.name}` and `{channel.name}` both use descriptor {descriptor.id} of their tile"
                )
                yield Diagnostic("descriptors", message, where, 2, 1, "uses")


def _repeats(push: Push, design: Design, machine: Machine) -> Iterator[Diagnostic]:
    task, tile = push.task, design.actors[push.channel].tile
    if task.runs is None or tile is None:  # an endless chain links back to its start, and has no count
        return
    needed, most = ceil(task.runs * task.iterations / len(task.chain)), machine.kind(tile).dma.repeats
    if needed > most:
        message = (
            f"the task runs {needed:,} times, and a push can ask for {most:,}; push it again for the rest"
        )
        yield Diagnostic("field", message, push.location, needed, most, "repeats")
