"""A Plan holds a choice for every family of kernels. The buffers and ports then follow from its period."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import field
from enum import IntEnum
from math import ceil, lcm
from typing import NamedTuple

from tilesim.graph.model import Buffer, Kernel, Link
from tilesim.search.rewrites import buffers, depths, kernels
from tilesim.search.rewrites.draft import PING_PONG, Draft
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.tune.choices import Choice
from tilesim.search.tune.start import Start
from tilesim.spec.frozen import frozen

_ROUNDS = 6  # of cutting and gathering buffers, as each round may crowd a buffer that it added
_DEEP = 4  # copies of a buffer, where two are too few

Shares = tuple[tuple[tuple[str, ...], int], ...]  # families, and how many of each go on one core


class Room(IntEnum):
    """A plan gives data more room to wait only if a simulation shows the need. Each level adds to the last."""

    AS_WRITTEN = 0
    NEEDED = 1  # a second copy, wherever the user's design showed that one can't keep the period
    BALANCED = 2  # a second copy of every buffer, and more on the shorter of two paths that meet
    DEEP = 3  # further copies of every small buffer


class Limit(NamedTuple):
    cycles: float  # no iteration can take fewer
    reason: str


@frozen(eq=False)
class Plan:
    start: Start = field(repr=False)
    choices: Mapping[str, Choice]
    bound: Limit
    cores: int
    fan: int  # a buffer has at most so many links in each direction
    spare_ports: bool  # whether it may take more ports than its period needs, to save buffers
    shares: Shares = ()
    room: Room = Room.NEEDED

    @property
    def period(self) -> float:
        """No frame can take fewer cycles."""
        return self.bound.cycles / self.start.draft.frames

    def draft(self) -> Draft:
        """Applies the plan. Raises Inapplicable if its rewrites don't go together."""
        draft = self.start.draft.copy()
        for name, choice in self.choices.items():
            choice.apply(draft, name)
        for buffer in _buffers(draft):
            if draft.families[buffer.name].entry is None:
                buffers.bypass(draft, buffer)
        if not draft.machine.memory_rows and any(not each.via for each in _buffers(draft)):
            raise Inapplicable(
                "its kernels' blocks would have to be dealt out in a buffer, and there are no memory tiles"
            )
        for _ in range(_ROUNDS):
            before = draft.links.copy()
            self._relieve(draft)
            if draft.links == before:
                break
            _check_channels(draft)
        else:
            raise Inapplicable("a buffer needs more streams than its DMA channels can carry")
        if self.shares:
            kernels.share(draft, self.shares)
        self._make_room(draft)
        return draft

    def least_period(self, draft: Draft) -> float:
        """The plan's draft may have a stream that could not be spread, and so a longer period than the plan's."""
        slowest = max((self.start.transfer_cycles(draft, link) for link in draft.links), default=0)
        return max(self.period, slowest / draft.frames)

    def _make_room(self, draft: Draft) -> None:
        if self.room == Room.AS_WRITTEN:
            return
        tight = {b.name for b in self.start.bounds if b.kind == "buffer" and b.cycles > self.bound.cycles}
        depths.deepen_blocks(draft, lambda end: end.name in tight and end.node.name not in self.choices)
        for name in list(draft.families):
            single = [each for each in draft.buffers(name) if each.depth == 1 and each not in draft.once]
            if single and (name in tight or self.room > Room.NEEDED):
                try:
                    depths.hand_over_in_bands(draft, name)
                except Inapplicable:
                    depths.deepen(draft, name, PING_PONG)
        if self.room >= Room.BALANCED:
            depths.balance(draft)
        for name in list(draft.families) if self.room == Room.DEEP else ():
            nbytes = [each.size * each.dtype.bytes for each in draft.buffers(name) if each not in draft.once]
            if nbytes and 2 * _DEEP * max(nbytes) <= draft.machine.memory_tile.memory:
                depths.deepen(draft, name, _DEEP)

    def _relieve(self, draft: Draft) -> None:
        """Cuts each buffer that has too many links, and spreads each link that is too slow."""
        for buffer in _buffers(draft) if self.fan else ():
            most, readers = max(self.fan, self.start.links.get(buffer, 0)), draft.readers(buffer)
            if len(draft.writers(buffer)) > most >= len(readers):
                buffers.gather(draft, buffer, self.fan)
            streams = [sum(self._streams(draft, x) for x in links) for links in _sides(draft, buffer)]
            if max(streams) > most:
                with suppress(Inapplicable):
                    buffers.dissolve(draft, buffer)
                    continue
            too_large = len(readers) > 1 and self._is_too_large_to_double(draft, buffer)
            if len(readers) > most or too_large:
                slow = any(self._streams(draft, link) > 1 for link, _ in draft.writers(buffer))
                many = self.spare_ports and len(readers) > self.fan**2
                share = draft.machine.memory_tile.memory / (PING_PONG * buffer.size * buffer.dtype.bytes)
                together = min(self.fan, max(1, int(share * len(readers)))) if too_large else self.fan
                buffers.cut_into_bands(draft, buffer, self.fan, slow or many, together)
        for link in draft.links.copy():
            if (count := self._streams(draft, link)) > 1:
                with suppress(Inapplicable):
                    buffers.spread(draft, _between_memories(draft, link), count)

    def _is_too_large_to_double(self, draft: Draft, buffer: Buffer) -> bool:
        """Its bands may have two copies each, where several kernels fill it."""
        large = buffer.size * buffer.dtype.bytes > draft.machine.memory_tile.memory
        is_free = not (buffer.at or buffer.via or buffer in draft.once)
        return (
            large
            and is_free
            and buffer.depth == 1
            and self.room > Room.AS_WRITTEN
            and len(draft.writers(buffer)) > 1
        )

    def _streams(self, draft: Draft, link: Link) -> int:
        return streams_for(self.start.transfer_cycles(draft, link), self.bound.cycles)


def _buffers(draft: Draft) -> list[Buffer]:
    return [node for node in draft.nodes("buffers") if isinstance(node, Buffer)]


def _check_channels(draft: Draft) -> None:
    """Stops the cutting of buffers once the memory tiles could not hold the pieces."""
    machine = draft.machine
    ends = (link.source.node for link in draft.links)
    needed = sum(isinstance(node, Buffer) and not node.via for node in ends)
    if needed > machine.columns * len(machine.memory_rows) * machine.memory_tile.dma.mm2s:
        raise Inapplicable("its buffers need more DMA channels than the memory tiles have")


def _sides(draft: Draft, buffer: Buffer) -> tuple[list[Link], list[Link]]:
    return [link for link, _ in draft.writers(buffer)], draft.readers(buffer)


def _between_memories(draft: Draft, link: Link) -> Link:
    """A port is spread into a buffer on the way, if it feeds several or is slower than its kernel's stream."""
    port = next((end for end in link.ends if draft.can_spread(end.node)), None)
    others = [end for end in link.ends if end is not port]
    needs_buffer = len(others) > 1 or isinstance(others[0].node, Kernel)
    if not (port and needs_buffer and draft.machine.memory_rows and all(end.pattern for end in others)):
        return link
    if port is not link.source and len(others) > 1:
        return link
    size = lcm(*(end.pattern.count for end in others if end.pattern))
    inward, onward = draft.through_buffer(link, link.targets, size, f"{port.node.name}_block")
    return inward if port is link.source else onward


def streams_for(cycles: float, period: float) -> int:
    return max(1, ceil(cycles / period - 1e-9))
