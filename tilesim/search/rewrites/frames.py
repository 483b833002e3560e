"""A kernel that runs once a frame can be copied only if an iteration holds several frames."""

from dataclasses import replace

import numpy as np

from tilesim.analysis.timing import MIN_PERIODIC
from tilesim.design.patterns import Pattern
from tilesim.graph.model import End, Input, Node, Output, Port, Stated
from tilesim.search.rewrites.draft import Draft, size_of
from tilesim.search.rewrites.orders import Inapplicable, Order


def batch(draft: Draft, frames: int) -> None:
    """Makes an iteration of so many of the present ones. Each output gains a first axis for them."""
    ports = [node for node in draft.nodes("inputs", "outputs") if node not in draft.once]
    if any(end.restart for link in draft.links for end in link.ends):
        raise Inapplicable("a history restarts with each iteration")
    if any(isinstance(port, Port) and port.pad for port in ports):
        raise Inapplicable("a port pads each iteration")
    if any(draft.is_once(link) for port in ports for link in draft.readers(port)):
        raise Inapplicable("an input is also read only once")

    def repeated(end: End) -> End:
        return replace(end, pattern=_repeated(end, frames)) if end.node in ports else end

    draft.change_ends(repeated)
    draft.substitute({port: _larger(port, frames) for port in ports})
    for name, family in draft.families.items():
        nodes = [node for node in family.nodes.values() if node not in draft.once]
        if family.section in ("kernels", "buffers"):
            draft.runs |= {node: draft.runs[node] * frames for node in nodes}
            draft.change(name, firings=None, passes=None)
        elif len(shapes := {_shape(node) for node in nodes}) > 1 or 0 < len(nodes) < len(family.nodes):
            raise Inapplicable(f"the copies of `{name}` differ")
        elif nodes:
            (shape,) = shapes
            draft.change(
                name, **{"size": shape[0]} if family.section == "inputs" else {"size": None, "shape": shape}
            )
    draft.frames *= frames
    if not draft.iterations % frames and draft.iterations // frames >= MIN_PERIODIC:
        draft.iterations //= frames


def _repeated(end: End, frames: int) -> Pattern:
    order = Order.of(end.pattern)
    if order.shape:
        raise Inapplicable("a port's pattern pads")
    starts = np.arange(frames).reshape(-1, 1, 1) * size_of(end.node)
    return order.visiting(starts + order.points, end.location)


def _larger(port: Node, frames: int) -> Node:
    size = size_of(port) * frames
    if isinstance(port, Output):
        return replace(port, size=Stated(size, port.location), shape=(frames, *_shape(port)))
    assert isinstance(port, Input)
    return replace(port, size=size)


def _shape(port: Node) -> tuple[int, ...]:
    return (isinstance(port, Output) and port.shape) or (size_of(port),)
