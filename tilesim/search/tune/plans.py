"""A Plan holds a choice for every family of kernels. The buffers and ports then follow from its period."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

from tilesim.graph.model import Buffer, Kernel, Link
from tilesim.search.rewrites import buffers, kernels
from tilesim.search.rewrites.draft import Draft, can_spread
from tilesim.search.rewrites.orders import Inapplicable
from tilesim.search.tune.choices import Choice
from tilesim.search.tune.start import Start

_ROUNDS = 6  # of cutting and gathering buffers, as each round may crowd a buffer that it added

Shares = tuple[tuple[tuple[str, ...], int], ...]  # families, and how many of each go on one core


class Limit(NamedTuple):
    cycles: float  # no iteration can take fewer
    reason: str


@dataclass(frozen=True, eq=False)
class Plan:
    start: Start = field(repr=False)
    choices: Mapping[str, Choice]
    bound: Limit
    cores: int
    fan: int  # a buffer has at most so many links in each direction
    shares: Shares = ()
    depths: Mapping[str, int] = field(default_factory=dict)

    @property
    def period(self) -> float:
        """No frame can take fewer cycles."""
        return self.bound.cycles / self.start.draft.frames

    def draft(self) -> Draft:
        """Applies the plan. Raises Inapplicable if its rewrites don't go together."""
        draft = self.start.draft.copy()
        for name, choice in self.choices.items():
            choice.apply(draft, name)
        for buffer in draft.nodes("buffers"):
            if isinstance(buffer, Buffer) and draft.families[buffer.name].entry is None:
                buffers.bypass(draft, buffer)
        for _ in range(_ROUNDS):
            before = draft.links.copy()
            self._relieve(draft)
            if draft.links == before:
                break
        else:
            raise Inapplicable("a buffer needs more streams than its DMA channels can carry")
        if self.shares:
            kernels.share(draft, self.shares)
        for name, depth in self.depths.items():
            buffers.deepen(draft, name, depth)
        return draft

    def _relieve(self, draft: Draft) -> None:
        """Cuts each buffer that has too many links, and spreads each link that is too slow."""
        for buffer in draft.nodes("buffers"):
            assert isinstance(buffer, Buffer)
            if len(draft.readers(buffer)) > max(self.fan, self.start.links.get(buffer, 0)):
                slow = any(self._streams(draft, link) > 1 for link, _ in draft.writers(buffer))
                buffers.cut_into_bands(draft, buffer, self.fan, own_ports=slow)
            elif len(draft.writers(buffer)) > max(self.fan, self.start.links.get(buffer, 0)):
                buffers.gather(draft, buffer, self.fan)
        for link in draft.links.copy():
            if (streams := self._streams(draft, link)) > 1:
                with suppress(Inapplicable):
                    buffers.spread(draft, _between_memories(draft, link), streams)

    def _streams(self, draft: Draft, link: Link) -> int:
        return streams_for(self.start.transfer_cycles(draft, link), self.bound.cycles)


def _between_memories(draft: Draft, link: Link) -> Link:
    """A port that is slower than its kernel's stream is spread into a buffer on the way."""
    kernel = next((end for end in link.ends if isinstance(end.node, Kernel)), None)
    port = next((end for end in link.ends if can_spread(end.node)), None)
    if not (kernel and kernel.pattern and port and draft.machine.memory_rows):
        return link
    inward, onward = draft.through_buffer(link, link.targets, kernel.pattern.count, f"{port.node.name}_block")
    return inward if port is link.source else onward


def streams_for(cycles: float, period: float) -> int:
    return max(1, ceil(cycles / period - 1e-9))
