"""A choice that saves cores may cost more in buffers and streams than it saves."""

from contextlib import suppress
from typing import NamedTuple, Self

from tilesim.graph.model import Buffer, Link, Node
from tilesim.search.rewrites.buffers import spread
from tilesim.search.rewrites.draft import Draft, size_of
from tilesim.search.rewrites.orders import Inapplicable, span

_OVERLAP = 4  # copies are scattered if together they span this many times what they read


class Wiring(NamedTuple):
    """This is what a choice does to the links round its kernels."""

    relaying: float = 0  # the least cycles of an iteration, on the way from an old buffer to a new one
    is_awkward: bool = False

    @classmethod
    def of(cls, old: Draft, new: Draft, name: str) -> Self:
        added = set(new.nodes("buffers")) - set(old.nodes("buffers"))
        between = (link for link in new.links if all(isinstance(end.node, Buffer) for end in link.ends))
        relays = [link for link in between if any(end.node in added for end in link.ends)]
        scattered = any(_is_scattered(new, buffer, name) for buffer in new.nodes("buffers"))
        return cls(max((_least_cycles(new, link) for link in relays), default=0), scattered or bool(relays))


def _least_cycles(draft: Draft, link: Link) -> float:
    """The link may be spread over most of a buffer's channels, if its patterns divide."""
    cycles = draft.elements(link) * link.dtype.bytes / draft.machine.stream.width
    for streams in range(draft.machine.memory_tile.switch.south, 1, -1):
        with suppress(Inapplicable):
            spread(draft.copy(), link, streams)
            return cycles / streams
    return cycles


def _is_scattered(draft: Draft, buffer: Node, name: str) -> bool:
    """Says whether the buffer must be cut into bands for these kernels, though each band would hold most of it."""
    reads = [link.source.pattern for link in draft.readers(buffer) if link.targets[0].node.name == name]
    if len(reads) <= draft.machine.memory_tile.dma.mm2s:
        return False
    needed = max(size_of(buffer), sum(read.count for read in reads if read))
    return sum(len(span(read)) for read in reads) > _OVERLAP * needed
