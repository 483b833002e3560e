"""A memory tile's channels need numbers: only the first few reach a neighbour, and a number picks a pool."""

from collections.abc import Sequence
from typing import NamedTuple

from tilesim.design.ledger import Ledger, descriptor_pool, descriptors_used
from tilesim.design.tables import Actor
from tilesim.machine.model import DmaDirection, Tile


class Channel(NamedTuple):
    actor: Actor
    reaching: bool
    depth: int


def put_channels(channels: Sequence[Channel], tile: Tile, ledger: Ledger) -> None:
    """Searches for numbers that suit them all. If there are none, each takes the best that is left."""
    dma = ledger.machine.kind(tile).dma
    sizes = {channel: descriptors_used(channel.actor.program) for channel in channels}
    order = sorted(channels, key=lambda channel: -sizes[channel])
    room = [ledger.free(tile, descriptor_pool(pool, dma.pools)) for pool in range(dma.pools)]
    free: dict[DmaDirection | None, set[int]] = {
        way: set(ledger.free_numbers(tile, way)) for channel in channels if (way := channel.actor.way)
    }
    numbers: dict[Channel, int] = {}

    def number_from(first: int) -> bool:
        if first == len(order):
            return True
        channel = order[first]
        left, size = free[channel.actor.way], sizes[channel]
        unlike = {(number % dma.pools, number < dma.reaching): number for number in sorted(left)}
        for number in sorted(unlike.values(), reverse=True):
            if size <= room[number % dma.pools] and (number < dma.reaching or not channel.reaching):
                left.remove(number)
                room[number % dma.pools] -= size
                if number_from(first + 1):
                    numbers[channel] = number
                    return True
                left.add(number)
                room[number % dma.pools] += size
        return False

    number_from(0)
    for channel in order:
        ledger.put_channel(channel.actor, tile, channel.reaching, channel.depth, number=numbers.get(channel))
