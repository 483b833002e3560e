"""DRAM limits the rate of the channels that reach it, together and one by one."""

from collections.abc import Hashable
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from tilesim.design.ops import Access
from tilesim.machine.model import DmaDirection


class MemoryChannels(NamedTuple):
    """DRAM's addresses are dealt out to `number` memory channels in turn. Each host array starts in the first."""

    number: int
    interleave: int  # words that lie side by side in one
    bytes_per_cycle: Fraction  # of each

    def crowded(self, access: Access) -> frozenset[int]:
        """Returns those that a descriptor keeps to, if its strides take it round them all and skip the others."""
        period = self.number * self.interleave
        if access.end - access.offset <= period:
            return frozenset()
        reached = _reached(access._replace(offset=access.offset % period), self.number, self.interleave)
        return reached if len(reached) < self.number else frozenset()


@cache
def _reached(access: Access, number: int, interleave: int) -> frozenset[int]:
    """Bit i of a mask stands for the addresses that leave the remainder i."""
    period = number * interleave
    mask = 1 << access.offset
    for dimension in access.dimensions:
        items = 1
        while more := min(items, dimension.wrap - items):
            moved = mask << more * dimension.step % period
            mask |= moved % (1 << period) | moved >> period
            items += more
    return frozenset(n for n in range(number) if (mask >> n * interleave) % (1 << interleave))


class Dram(NamedTuple):
    """Every DRAM channel shares one port, a burst at a time."""

    bytes_per_cycle: Fraction
    burst: int  # bytes

    # Each of these is a further limit, in bytes a cycle.
    reads: Fraction | None = None
    writes: Fraction | None = None
    channel_reads: Fraction | None = None  # of each channel
    memory_channels: MemoryChannels | None = None

    def times(self, factor: int) -> "Dram":
        reads, writes, own = (
            rate and rate * factor for rate in (self.reads, self.writes, self.channel_reads)
        )
        memory = self.memory_channels
        memory = memory and memory._replace(bytes_per_cycle=memory.bytes_per_cycle * factor)
        return Dram(self.bytes_per_cycle * factor, self.burst, reads, writes, own, memory)

    def limits(self, channel: str, way: DmaDirection | None, access: Access) -> dict[Hashable, Fraction]:
        """Returns the rates that a descriptor's bursts keep to. Descriptors share those that have the same key."""
        rates: dict[Hashable, Fraction | None] = {"both": self.bytes_per_cycle}
        if way == "mm2s":
            rates |= {way: self.reads, ("channel", channel): self.channel_reads}
        else:
            rates[way] = self.writes
        if (memory := self.memory_channels) and (crowded := memory.crowded(access)):
            rates[crowded] = len(crowded) * memory.bytes_per_cycle
        return {key: rate for key, rate in rates.items() if rate}
