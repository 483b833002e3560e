"""Follows one element of an output back through the patterns, to the input or the call that made it."""

from collections.abc import Iterator

import numpy as np

from tilesim.design.patterns import PADDING
from tilesim.graph.model import Buffer, End, Graph, Input, Kernel, Link, Node, Output

MAX_HOPS = 32


def path_to(output: Output, iteration: int, index: int, size: int, graph: Graph) -> list[str]:
    """Lists the places that the element passed, from where it began to the output."""
    return list(_back(output, iteration, index, size, graph))[::-1]


def _back(node: Node, turn: int, index: int, size: int, graph: Graph) -> Iterator[str]:
    """`turn` counts what is written into the node: iterations of an output, blocks of a buffer."""
    yield f"`{node.name}`"
    for _ in range(MAX_HOPS):
        arrival = _arrival(node, turn, index, size, graph)
        if arrival is None:
            unlinked = "a hand-written channel" if graph.taken else "a download"
            yield "no link, so it was never written" if graph.attached[node] else unlinked
            return
        link, position = arrival
        source, node = link.source, link.source.node
        if source.pattern is None:
            yield f"element {position:,} that `{source.name}` sent"
            return
        turn, offset = divmod(position, source.pattern.count)
        if (index := source.pattern.at(offset)) == PADDING:
            yield f"the zero padding of `{link.name}` (line {source.pattern.location.line})"
            return
        by = f", by the `read` on line {source.pattern.location.line}" if source.shaped else ""
        if not isinstance(node, Buffer):
            yield _origin(source, turn, index, graph) + by
            return
        yield f"element {index:,} of `{node.name}` in pass {turn:,}{by}"
        hold = next((end.hold for link, end in graph.attached[node] if end is not link.source), 1)
        turn = turn // hold if hold else 0


def _arrival(node: Node, turn: int, index: int, size: int, graph: Graph) -> tuple[Link, int] | None:
    """Returns the link that wrote an element, and its position among all that the link ever carried."""
    for link, end in graph.attached[node]:
        if end is link.source:
            continue
        if end.pattern is None:
            return link, turn * size + index
        if len(hits := np.flatnonzero(end.pattern.order() == index)):
            return link, turn * end.pattern.count + int(hits[-1])
    return None


def _origin(source: End, block: int, index: int, graph: Graph) -> str:
    node = source.node
    if isinstance(node, Input):
        return f"element {index:,} of `{node.name}` in iteration {block:,}"
    assert isinstance(node, Kernel)
    call = (block + 1) * (source.hold or 1) - 1
    feeds = [f"`{link.source.name}`" for link, end in graph.attached[node] if end is not link.source]
    fed = f" (fed by {', '.join(feeds)})" if feeds else ""
    return f"element {index:,} of `{source.name}` in call {call:,}{fed}"
