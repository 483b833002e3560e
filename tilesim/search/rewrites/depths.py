"""These rewrites let writers and readers work at the same time, and give data room to wait."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from math import ceil

import numpy as np

from tilesim.graph.model import Buffer, End, Kernel, Link, Node, has_several
from tilesim.search.rewrites.draft import PING_PONG, SECTIONS, Draft
from tilesim.search.rewrites.orders import Inapplicable, Order, divisors

_MOST_BANDS = 16
_MOST_BLOCKS = 4  # that wait in a kernel's own memory, where they may fill a quarter of it
_MOST_PASSES = 8  # that wait in a buffer, as each takes a descriptor on every link


def deepen(draft: Draft, name: str, depth: int) -> None:
    """Gives each of a family's buffers at least so many copies."""
    buffers = draft.buffers(name)
    if any(buffer.depth < depth for buffer in buffers):
        depth = max(depth, *(buffer.depth for buffer in buffers))
        draft.substitute({buffer: replace(buffer, depth=depth) for buffer in buffers})
        draft.change(name, depth=depth)


def deepen_blocks(draft: Draft, chosen: Callable[[End], bool], depth: int = PING_PONG) -> None:
    """Gives the blocks at some kernels' ports at least so many copies."""

    def deeper(end: End) -> End:
        return replace(end, depth=depth) if has_blocks(end) and end.depth < depth and chosen(end) else end

    draft.change_ends(deeper)


def has_blocks(end: End) -> bool:
    """A block that is sent only once has no use for a second copy."""
    return end.role in ("in", "out") and end.hold is not None


def hand_over_in_bands(draft: Draft, name: str) -> None:
    """Replaces a family's single copies by two copies of a band, so that overlap costs no memory.

    Every link must work through the buffer band by band, and in each band alike.
    """
    buffers = draft.buffers(name)
    ends = [end for link in draft.links for end in link.ends if end.node in buffers]
    if len({buffer.size for buffer in buffers}) > 1 or any(end.hold != 1 or end.overlap for end in ends):
        raise Inapplicable("its copies differ, or are held")
    size, word = buffers[0].size, draft.word(buffers[0].dtype)
    for bands in (n for n in divisors(size)[1:] if n <= _MOST_BANDS and not size // n % word):
        with suppress(Inapplicable):
            firsts = {end: _first_band(end, bands, size // bands, word) for end in ends}
            break
    else:
        raise Inapplicable("its links don't work through it in bands")
    draft.change_ends(lambda end: firsts.get(end, end))
    draft.runs |= {buffer: draft.runs[buffer] * bands for buffer in buffers}
    draft.substitute({old: replace(old, size=size // bands, depth=PING_PONG) for old in buffers})
    remark = f"it is handed over in {bands} bands, so that one fills while another empties"
    draft.change(name, remark, size=size // bands, depth=PING_PONG, passes=None)


def _first_band(end: End, bands: int, size: int, word: int) -> End:
    order = Order.of(end.pattern)
    if order.shape or len(order.points) % (bands * word):
        raise Inapplicable("the pattern doesn't divide")
    places = order.points.reshape(bands, -1) - size * np.arange(bands)[:, np.newaxis]
    if (places != places[0]).any() or places.max() >= size:
        raise Inapplicable("the pattern crosses bands")
    return replace(end, pattern=order.visiting(places[0], end.location))


def balance(draft: Draft) -> None:
    """Where paths part and meet again, the shorter one gets room for what arrives early."""
    depths: dict[str, int] = {}
    for end, periods in list(_early(draft)):
        link = next(link for link in draft.links if end in link.targets)
        if isinstance(source := link.source.node, Buffer) and len(draft.readers(source)) == 1 == len(
            link.targets
        ):
            depth = PING_PONG + ceil(periods * draft.runs[source])
            depths[source.name] = max(depth, depths.get(source.name, 0))
        else:
            _make_room(draft, link, end, ceil(periods * draft.elements(link)))
    for name, depth in depths.items():
        deepen(draft, name, min(depth, _MOST_PASSES))


def _early(draft: Draft) -> Iterator[tuple[End, float]]:
    """Finds each receiver whose data may have to wait for another path's, and for how many periods."""
    feeds = {
        node: [(x, end) for x, end in draft.writers(node) if not draft.is_once(x)]
        for node in draft.nodes(*SECTIONS)
    }
    try:
        order = [*TopologicalSorter({n: [x.source.node for x, _ in feeds[n]] for n in feeds}).static_order()]
    except CycleError:
        return
    lags: dict[Node, float] = {}  # a node's first data leave it after at most so many periods
    behind: dict[Node, set[Node | Link]] = {}  # these feed it, and make all that they feed keep step
    for node in order:
        origins = {link: {link} | behind[link.source.node] for link, _ in feeds[node]}
        if not origins:  # the links of an array run each at its own pace
            lags[node], behind[node] = 0, set() if has_several(node) else {node}
            continue
        latest = max(origins, key=lambda link: lags[link.source.node])
        for link, end in feeds[node]:
            lead = lags[latest.source.node] - lags[link.source.node]
            if lead > 0 and origins[latest] & origins[link]:
                yield end, lead
        # A kernel's block arrives, and is then worked on. A buffer's pass only arrives.
        lags[node] = lags[latest.source.node] + (2 if isinstance(node, Kernel) else 1) / draft.runs[node]
        behind[node] = set[Node | Link]([node]).union(*origins.values())


def _make_room(draft: Draft, link: Link, end: End, elements: int) -> None:
    """A few more blocks fit beside the kernel, and any more wait in a buffer on the way."""
    if not end.pattern or end.overlap:
        return
    block, machine = end.pattern.count, draft.machine
    depth = PING_PONG + ceil(elements / block)
    small = (
        depth <= _MOST_BLOCKS and depth * block * link.dtype.bytes <= machine.compute.memory // _MOST_BLOCKS
    )
    if has_blocks(end) and (small or not machine.memory_rows):
        draft.retarget(link, [end], [replace(end, depth=max(end.depth, min(depth, _MOST_PASSES)))])
    elif machine.memory_rows:
        whole = draft.elements(link)
        sizes = [block * n for n in divisors(whole // block)]
        size = next((size for size in sizes if size * _MOST_BLOCKS >= elements), whole)
        depth = min(PING_PONG + ceil(elements / size), _MOST_PASSES)
        with suppress(Inapplicable):
            draft.through_buffer(link, [end], size, f"{end.node.name}_waiting", depth)
