"""These rewrites give the data more streams, and keep each buffer within the DMA channels that can reach it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from math import gcd

import numpy as np
from numpy.typing import NDArray

from tilesim.design.patterns import Pattern, linear
from tilesim.graph.model import Buffer, End, Kernel, Link, has_several
from tilesim.search.rewrites.draft import PING_PONG, Draft
from tilesim.search.rewrites.kernels import dealing
from tilesim.search.rewrites.orders import Inapplicable, Order, divisors, joined, span, within

_COARSE = 2  # a stream that is this many times what a band needs is not broadcast to it

Writer = tuple[Link, End]


def spread(draft: Draft, link: Link, least: int) -> None:
    """Deals a link's elements over `least` links, or a few more. Each receiver of a broadcast gets its own."""
    if link.packet is not None or not all(draft.takes_any_pattern(end.node) for end in link.ends):
        raise Inapplicable("an end of it is one stream")
    singles = (replace(link, targets=(end,)) for end in link.targets)
    draft.swap([link], [part for single in singles for part in _dealt(draft, single, least)])


def _dealt(draft: Draft, link: Link, least: int) -> list[Link]:
    assert link.source.pattern and link.targets[0].pattern
    period = gcd(link.source.pattern.count, link.targets[0].pattern.count)
    word = draft.word(link.dtype)
    orders = [Order.of(end.pattern) for end in link.ends]
    for count in (n for n in divisors(period) if least <= n <= 2 * least + 2 and not period // n % word):
        with suppress(Inapplicable):
            deal = dealing([period // count] * count)
            reads, writes = (deal(order, end) for order, end in zip(orders, link.ends, strict=True))
            return [_patterned(link, *pair) for pair in zip(reads, writes, strict=True)]
    raise Inapplicable("its elements don't divide")


def _patterned(link: Link, read: Pattern, write: Pattern) -> Link:
    source, target = replace(link.source, pattern=read, shaped=True), link.targets[0]
    return replace(link, source=source, targets=(replace(target, pattern=write, shaped=True),))


def bypass(draft: Draft, buffer: Buffer) -> None:
    """Removes a buffer in which each reader takes just what one writer gave."""
    writers, readers = draft.writers(buffer), draft.readers(buffer)
    given = [end.pattern for _, end in writers]
    matched = len(given) == len({*given}) and {*given} == {link.source.pattern for link in readers}
    if matched and all(len(link.targets) == 1 for link, _ in writers):
        for link, end in writers:
            onward = [reader for reader in readers if reader.source.pattern == end.pattern]
            targets = tuple(target for reader in onward for target in reader.targets)
            draft.swap([link, *onward], [replace(link, targets=targets)])
        draft.remove_buffer(buffer)


def dissolve(draft: Draft, buffer: Buffer) -> None:
    """Removes a buffer that lies between other memories. Each sends its part straight to where it is needed."""
    writers, readers = draft.writers(buffer), draft.readers(buffer)
    links = [*(link for link, _ in writers), *readers]
    if buffer in draft.once or not all(_is_between_memories(draft, link) for link in links):
        raise Inapplicable(f"a kernel or a single stream needs `{buffer.name}`")
    # For each element, these say which writer gives it, and where it comes in that writer's stream.
    givers, turns = np.full((2, buffer.size), -1)
    for n, (_, end) in enumerate(writers):
        places = _places(end)
        givers[places], turns[places] = n, np.arange(len(places))
    direct, used = [], set[int]()
    for reader in readers:
        places, (target,) = _places(reader.source), reader.targets
        for n in np.unique(givers[places]).tolist():
            if n < 0:
                raise Inapplicable(f"a part of `{buffer.name}` is never written")
            (link, end), taken = writers[n], np.flatnonzero(givers[places] == n)
            read = _picked(link.source, len(_places(end)), turns[places[taken]])
            direct.append(
                _patterned(replace(link, targets=(target,)), read, _picked(target, len(places), taken))
            )
            used.add(n)
    if len(used) < len(writers):
        raise Inapplicable(f"a part of `{buffer.name}` is never read")
    draft.swap(links, direct)
    draft.remove_buffer(buffer)


def _is_between_memories(draft: Draft, link: Link) -> bool:
    plain = len(link.targets) == 1 and link.packet is None
    return plain and all(draft.takes_any_pattern(end.node) and end.hold == 1 for end in link.ends)


def _places(end: End) -> NDArray[np.int64]:
    if (order := Order.of(end.pattern)).shape:
        raise Inapplicable("a pattern pads")
    return order.points[:, 0]


def _picked(end: End, period: int, turns: NDArray[np.int64]) -> Pattern:
    """Of every `period` elements that an end moves, the new pattern visits only those at these turns."""
    order = Order.of(end.pattern)
    if len(order.points) % period:
        raise Inapplicable("the passes of two buffers don't divide")
    return order.visiting(order.rounds(period)[:, turns], end.location)


def cut_into_bands(draft: Draft, buffer: Buffer, fan: int, own_ports: bool, most: int) -> None:
    """Gives each group of at most `most` readers a buffer of its own, with only the part that they read.

    At most `fan` links fill each. With `own_ports`, an input that fills the buffer gets a stream for each band.
    """
    if buffer.at or buffer.via or buffer in draft.once:
        raise Inapplicable(f"`{buffer.name}` can't move")
    readers = sorted(draft.readers(buffer), key=lambda link: span(link.source.pattern).start)
    groupings = (
        [readers[n : n + size] for n in range(0, len(readers), size)] for size in range(most, most // 2, -1)
    )
    groups = min(groupings, key=lambda groups: sum(len(_read_by(group)) for group in groups))
    needs = [_read_by(group) for group in groups]
    gather(draft, buffer, fan, needs)
    for link, end in draft.writers(buffer):
        # A broadcast from a buffer has one `write` for all its receivers, so it can't feed several bands.
        coarse = len(span(end.pattern)) > _COARSE * max(map(len, needs)) or has_several(link.source.node)
        if coarse and not _is_divisible(draft, link, end, own_ports):
            _through_relay(draft, buffer, [(link, end)], f"{buffer.name}_whole")
    writers, feeds = draft.writers(buffer), list[tuple[Link, End]]()
    for group, need in zip(groups, needs, strict=True):
        feeding = [(link, end) for link, end in writers if _meets(span(end.pattern), need)]
        parts = [
            _clipped(link, end, need) if _is_divisible(draft, link, end, own_ports) else (link, end)
            for link, end in feeding
        ]
        part = _hull([need, *(span(end.pattern) for _, end in parts)])
        remark = f"each holds the band of {buffer.name} that its readers need"
        depth = max(buffer.depth, PING_PONG)
        band = draft.add_buffer(
            f"{buffer.name}_band", buffer.dtype, len(part), draft.runs[buffer], remark, depth
        )
        feeds += [(link, replace(end, node=band, pattern=within(end.pattern, part))) for link, end in parts]
        for link in group:
            source = replace(link.source, node=band, pattern=within(link.source.pattern, part))
            draft.swap([link], [replace(link, source=source)])
    place = min(draft.links.index(link) for link, _ in writers)
    old = dict(writers)
    draft.links[place:place] = [replace(link, targets=(end,)) for link, end in feeds if link not in old]
    for link, end in writers:
        draft.retarget(link, [end], [new for fed, new in feeds if fed is link])
    draft.remove_buffer(buffer)


def _is_divisible(draft: Draft, link: Link, end: End, own_ports: bool) -> bool:
    """Says whether the sender can send each band its own part, on a link of its own."""
    node, read, write = link.source.node, link.source.pattern, end.pattern
    several = has_several(node) or link.source.shaped or (own_ports and draft.can_spread(node))
    several &= not isinstance(node, Kernel)
    return several and read is not None and write is not None and not read.count % write.count


def _clipped(link: Link, end: End, part: range) -> Writer:
    """Returns a new link with only the elements that land in that part, or with all if those make no pattern."""
    write = Order.of(end.pattern)
    kept = np.flatnonzero((write.points[:, 0] >= part.start) & (write.points[:, 0] < part.stop))
    own = replace(link, targets=(end,), source=replace(link.source, shaped=True))
    with suppress(Inapplicable):
        if len(kept):
            reads = _picked(link.source, len(write.points), kept)
            own = _patterned(own, reads, write.visiting(write.points[kept], end.location))
    return own, own.targets[0]


def gather(draft: Draft, buffer: Buffer, fan: int, parts: Sequence[range] = ()) -> None:
    """Has writers meet in buffers on the way, until at most `fan` reach each part, or else the whole."""
    writers = sorted(draft.writers(buffer), key=lambda writer: span(writer[1].pattern).start)
    spans = [span(end.pattern) for _, end in writers]

    def suffices(size: int) -> bool:
        hulls = [_hull(spans[first : first + size]) for first in range(0, len(spans), size)]
        return all(sum(_meets(hull, part) for hull in hulls) <= fan for part in parts or [range(buffer.size)])

    sizes = sorted(filter(suffices, range(1, fan + 1)), key=lambda size: (len(writers) % size > 0, size))
    if (size := sizes[0] if sizes else fan) > 1:
        for first in range(0, len(writers), size):
            if len(group := writers[first : first + size]) > 1:
                _through_relay(draft, buffer, group, f"{buffer.name}_part")


def _through_relay(draft: Draft, buffer: Buffer, writers: Sequence[Writer], name: str) -> None:
    """The writers' streams lie end to end in a new buffer, from which one link does all their writing."""
    counts = [end.pattern.count if end.pattern else 0 for _, end in writers]
    (first, last), size = writers[0], sum(counts)
    if last.hold is None:
        raise Inapplicable(f"`{buffer.name}` is filled only once")
    remark = f"on the way to {buffer.name}, which has too few DMA channels for all its links"
    relay = draft.add_buffer(name, buffer.dtype, size, draft.runs[buffer] // last.hold, remark)
    for (link, end), stop, count in zip(writers, np.cumsum(counts).tolist(), counts, strict=True):
        draft.retarget(
            link, [end], [End(relay, end.location, pattern=linear(stop, end.location, stop - count))]
        )
    target = replace(last, pattern=joined([end.pattern for _, end in writers]))
    source = End(relay, last.location, pattern=linear(size, last.location))
    place = 1 + draft.links.index(draft.writers(relay)[-1][0])
    draft.links.insert(place, Link(source, (target,), first.dtype, first.location))


def _read_by(links: Sequence[Link]) -> range:
    return _hull([span(link.source.pattern) for link in links])


def _hull(spans: Sequence[range]) -> range:
    return range(min(each.start for each in spans), max(each.stop for each in spans))


def _meets(one: range, other: range) -> bool:
    return one.start < other.stop and other.start < one.stop
