"""These rewrites change how a family of kernels shares out its work."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate, pairwise
from math import ceil, lcm, prod

import numpy as np
from numpy.typing import NDArray

from tilesim.design.patterns import Pattern
from tilesim.graph.model import Buffer, End, Kernel, Link, Node, has_several
from tilesim.kernel.ir import Axis
from tilesim.machine.model import Tile
from tilesim.search.rewrites.draft import Draft, Family, unused
from tilesim.search.rewrites.orders import Inapplicable, Order, divisors, joined
from tilesim.spec.document import Table

_BUFFERS_IN_A_TILE = 4  # a buffer that `copy` adds takes at most this share of a memory tile, if it can

Rearrange = Callable[[Order, End], Sequence[Pattern]]  # it gives a pattern for each new link
Ends = tuple[End, ...]


def obstacle(draft: Draft, name: str) -> str | None:
    """Says why a family's calls can't move from one kernel to another, if they can't."""
    kernels = draft.kernels(name)
    ends = [(link, end) for link in draft.links for end in link.ends if end.node.name == name]
    roles = {operand.role for kernel in kernels for operand in kernel.operands.values()}
    forms = {(draft.runs[k], *((o.name, o.size) for o in k.operands.values())) for k in kernels}
    reasons = {
        "it keeps state from call to call": any(map(_keeps_state, kernels))
        or any(end.overlap for _, end in ends),
        "not all its ports are blocks": not roles <= {"in", "out", "constant", "scratch", "state"},
        "it is pinned": any(kernel.at or kernel.pinned for kernel in kernels),
        "it has steps": any(kernel.steps for kernel in kernels),
        "it sends or takes packets": any(link.packet is not None for link, _ in ends),
        "its copies feed each other": any(x.source.node.name == name and e is not x.source for x, e in ends),
        "it runs only once": not draft.once.isdisjoint(kernels),
        "its copies differ": len(forms) != 1 or not draft.families[name].is_regular,
    }
    return next((reason for reason, holds in reasons.items() if holds), None)


def _keeps_state(kernel: Kernel) -> bool:
    """A library kernel that adds several calls into one block starts afresh with the next, so its state is no bar."""
    operands = kernel.operands.values()
    sums = any(each.role == "out" and each.calls > 1 for each in operands)
    starts_afresh = sums and kernel.code and kernel.code.program.from_library
    return not starts_afresh and any(each.role == "state" for each in operands)


def axes(draft: Draft, name: str) -> tuple[Axis, ...]:
    """Returns the axes along which a family's calls can be resized."""
    declared = {k.axes if k.cycles is None else () for k in draft.kernels(name)}
    ends = [end for link in draft.links for end in link.ends if end.node.name == name]
    plain = all(end.hold == 1 and not end.shaped for end in ends)
    return declared.pop() if plain and len(declared) == 1 else ()


def block_sizes(kernel: Kernel, axis: Axis, count: int) -> dict[str, int]:
    """Says how large each port's block is when a call does `count` steps along the axis."""
    ports = (operand for operand in kernel.operands.values() if operand.role in ("in", "out"))
    return {port.name: port.size + (count - axis.count) * prod(axis.layout(port)) for port in ports}


def resize(draft: Draft, name: str, axis: Axis, count: int) -> None:
    """Makes each call do `count` steps along the axis, by joining calls or by cutting them."""
    kernels, (few, many) = draft.kernels(name), sorted([count, axis.count])
    calls, odd = divmod(draft.runs[kernels[0]] * axis.count, count)
    if odd or many % few:
        raise Inapplicable("the calls don't divide")
    narrow, wide, sizes = (block_sizes(kernels[0], axis, n) for n in (few, many, count))
    for port in sizes:
        rows, advance = axis.layout(kernels[0].operands[port])
        block = np.arange(wide[port]).reshape(rows, -1)
        # Row n says where the elements of the n-th narrow block lie in the wide one.
        starts = range(0, many * advance, few * advance)
        places = np.stack([block[:, start : start + narrow[port] // rows].ravel() for start in starts])
        if not np.array_equal(places.ravel(), block.ravel()):
            how, period = (_joining, places.size) if count == many else (_cutting, block.size)
            for link, ends in _links_at(draft, name, port):
                _rearrange(draft, link, ends, period, how(places, block.size), [ends])
    draft.runs |= dict.fromkeys(kernels, calls)
    draft.substitute({kernel: _with_blocks(kernel, sizes) for kernel in kernels})
    share = f"{many // few} times" if count == many else f"1/{many // few} of"
    keys = _resized_keys(draft.families[name], axis.argument, axis.at(count), sizes)
    draft.change(name, f"a call does {share} the work", firings=None, **keys)


def _resized_keys(
    family: Family, argument: str, value: object, sizes: Mapping[str, int]
) -> dict[str, object]:
    """The argument may be a macro of a C++ kernel, whose entry may also state its ports' sizes."""
    tables = {key: table for key, table in (family.entry or {}).items() if isinstance(table, Table)}
    place = "defines" if argument in tables.get("defines", ()) else "with"
    keys: dict[str, object] = {place: {**tables.get(place, {}), argument: value}}
    for side in tables.keys() & {"in", "out"}:
        keys[side] = {
            port: {**entry, "size": sizes[port]} if isinstance(entry, Table) and "size" in entry else entry
            for port, entry in tables[side].items()
        }
    return keys


def _with_blocks(kernel: Kernel, sizes: Mapping[str, int]) -> Kernel:
    operands = {
        port: replace(each, size=sizes[port], nbytes=sizes[port] * each.dtype.bytes)
        if port in sizes
        else each
        for port, each in kernel.operands.items()
    }
    return replace(kernel, operands=operands)


def _cutting(places: NDArray[np.int64], size: int) -> Rearrange:
    return lambda order, end: [order.visiting(order.rounds(size)[:, places], end.location)]


def _joining(places: NDArray[np.int64], size: int) -> Rearrange:
    def join(order: Order, end: End) -> list[Pattern]:
        narrow = order.rounds(*places.shape)
        wide = np.zeros((len(narrow), size, narrow.shape[-1]), np.int64)
        wide[:, places] = narrow
        if len(np.unique(places)) < size or not np.array_equal(wide[:, places], narrow):
            raise Inapplicable("the blocks of successive calls are not neighbours")
        return [order.visiting(wide, end.location)]

    return join


def dealing(runs: Sequence[int]) -> Rearrange:
    """Deals a stream's elements to several links in turn. Each takes its run of them at a time."""
    cuts = list(pairwise(accumulate(runs, initial=0)))
    return lambda order, end: [
        order.visiting(order.rounds(sum(runs))[:, start:stop], end.location) for start, stop in cuts
    ]


def held(draft: Draft, name: str) -> int:
    """So many of a kernel's calls go together, as they share a block."""
    return lcm(*(end.hold or 1 for link in draft.links for end in link.ends if end.node.name == name))


def copy(draft: Draft, name: str, copies: int) -> None:
    """Copies each kernel of a family, and deals its calls out. If they don't divide, the last copy gets fewer."""
    family, kernels, together = _flattened(draft.families[name]), draft.kernels(name), held(draft, name)
    turns, odd = divmod(draft.runs[kernels[0]], together)
    most = ceil(turns / copies)
    if odd or (rest := turns - most * (copies - 1)) < 1:
        raise Inapplicable("the calls don't divide")
    shares = [together * n for n in (*[most] * (copies - 1), rest)]
    made: dict[Node, list[Node]] = {kernel: [replace(kernel) for _ in range(copies)] for kernel in kernels}
    draft.runs |= {new: calls for news in made.values() for new, calls in zip(news, shares, strict=True)}
    before = set(draft.nodes("buffers"))
    room = draft.machine.memory_tile.memory // _BUFFERS_IN_A_TILE if draft.machine.memory_rows else 0

    def cost(trial: Draft) -> tuple[bool, int]:
        added = [node for node in trial.nodes("buffers") if node not in before and isinstance(node, Buffer)]
        return any(buffer.size * buffer.dtype.bytes > room for buffer in added), len(added)

    # A long run keeps each copy's part of a buffer in one piece, so it is best unless it needs more buffers.
    buffered = [
        any(end.node in before for end in link.ends) for link, ends in _links_at(draft, name) if ends[0].hold
    ]
    trials = []
    # With no memory tiles, whole shares let the copies of linked kernels pair up, whatever their blocks.
    runs = divisors(most)[::-1] if any(buffered) else [1]
    for run in [most] if rest < most or not draft.machine.memory_rows else runs:
        trials.append(_dealt(draft, name, made, [share * run // most for share in shares]))
        if cost(trials[-1]) <= (False, buffered.count(False)):
            break
    best = min(trials, key=cost)
    draft.links, draft.runs, draft.families = best.links, best.runs, best.families
    nodes = {n * copies + c: new for n, old in family.nodes.items() for c, new in enumerate(made[old])}
    loops = {**family.loops, unused("c", {*family.loops, *draft.scope.params}): copies}
    _renumber(draft, name, replace(family, loops=loops, nodes=nodes), f"{len(nodes)} copies share the calls")


def _dealt(draft: Draft, name: str, made: Mapping[Node, Sequence[Node]], calls: Sequence[int]) -> Draft:
    """Returns a draft in which the copies take so many calls each, in turn."""
    draft = draft.copy()
    for port in draft.kernels(name)[0].operands:
        for link, ends in _links_at(draft, name, port):
            groups = list(
                zip(*([replace(end, node=new) for new in made[end.node]] for end in ends), strict=True)
            )
            if len({(end.hold, end.pattern) for end in ends}) > 1:
                raise Inapplicable("the copies take a broadcast in different ways")
            if ends[0].hold is None:
                draft.retarget(link, ends, (end for group in groups for end in group))
            else:
                assert ends[0].pattern
                runs = [each // ends[0].hold * ends[0].pattern.count for each in calls]
                _rearrange(draft, link, ends, sum(runs), dealing(runs), groups)
    return draft


def merge(draft: Draft, name: str, copies: int) -> None:
    """Gives the calls of so many neighbouring copies to one. They must work on the same buffers."""
    family = _flattened(draft.families[name])
    variable, count = [("", 1), *family.loops.items()][-1]
    if count % copies:
        raise Inapplicable("the copies don't divide")
    kernels = draft.kernels(name)
    order: dict[Node, int] = {kernel: n for n, kernel in enumerate(kernels)}
    groups = [kernels[first : first + copies] for first in range(0, len(kernels), copies)]
    for group in groups:
        if len({(kernel.code, kernel.cycles) for kernel in group}) > 1:
            raise Inapplicable("the copies compute different things")
        rounds = set()  # each port must come round to the same copy after the same calls
        for port in group[0].operands:
            if found := [(x, e) for x in draft.links for e in x.ends if e.node in group and _is_at(e, port)]:
                rounds |= _merge_port(draft, sorted(found, key=lambda pair: order[pair[1].node]))
        if len(rounds) > 1:
            raise Inapplicable("the ports' buffers take different numbers of passes")
        draft.runs[group[0]] *= copies
    loops, nodes = (
        {**family.loops, variable: count // copies},
        {n: group[0] for n, group in enumerate(groups)},
    )
    _renumber(draft, name, replace(family, loops=loops, nodes=nodes), f"each does the work of {copies}")


def _merge_port(draft: Draft, found: Sequence[tuple[Link, End]]) -> set[int]:
    """Joins the links at one port of some copies. Returns the passes that their far ends make."""
    links, (first, kept) = [link for link, _ in found], found[0]
    if kept.hold is None and len(set(links)) == 1:
        draft.retarget(first, [end for _, end in found[1:]], ())
        return set()
    sends = kept is first.source
    far = [link.targets[0] if sends else link.source for link in links]
    alike = len({(end.node, end.hold) for end in far}) == 1 and all(len(link.targets) == 1 for link in links)
    if not (alike and kept.hold and has_several(far[0].node) and kept.pattern):
        raise Inapplicable("the copies work on different buffers")
    if any(end.pattern and end.pattern.count % kept.pattern.count for end in far):
        raise Inapplicable("a block straddles two passes")
    end = replace(far[0], pattern=joined([end.pattern for end in far]), shaped=True)
    draft.swap(links, [replace(first, targets=(end,)) if sends else replace(first, source=end)])
    return {draft.runs[end.node] // (end.hold or 1)}


def share(draft: Draft, groups: Iterable[tuple[Sequence[str], int]]) -> None:
    """Pins kernels together. Each group names families of equal counts, and how many of each go on a core."""
    machine, first = draft.machine, 0
    if any(kernel.at for kernel in draft.nodes("kernels")):
        raise Inapplicable("some kernels are pinned")
    rows, bottom = machine.compute.rows, machine.compute_rows[0]
    left = min(machine.interface.plio.columns) if machine.interface.plio else 0
    for names, fold in groups:
        for name in names:
            family, (number, *_) = draft.families[name], [*draft.families[name].loops, "0"]
            for variable, count in list(family.loops.items())[1:]:
                number = f"({number} * {count} + {variable})"
            core = f"({first} + {number} // {fold})"
            cores = {node: first + n // fold for n, node in family.nodes.items()}
            tiles = {node: Tile(left + core // rows, bottom + core % rows) for node, core in cores.items()}
            draft.substitute({node: replace(node, at=tile) for node, tile in tiles.items()})
            one, *others = set(tiles.values())
            at = [f"{left} + {core} // {rows}", f"{bottom} + {core} % {rows}"] if others else list(one)
            draft.change(name, "it shares a core, as it is idle for most of the time", at=at)
        first = 1 + max(cores.values())


def _flattened(family: Family) -> Family:
    """One loop will do for copies whose entry doesn't use its variables."""
    text = repr([value for key, value in (family.entry or {}).items() if key != "for"])
    if len(family.loops) < 2 or not family.loops.keys().isdisjoint(re.findall(r"\w+", text)):
        return family
    return replace(family, loops={next(iter(family.loops)): len(family.nodes)})


def _renumber(draft: Draft, name: str, family: Family, remark: str) -> None:
    draft.families[name] = family = _flattened(family)
    draft.change(name, remark, **{"for": dict(family.loops), "firings": None})


def _is_at(end: End, port: str | None) -> bool:
    return end.operand is not None and port in (None, end.operand.name)


def _links_at(draft: Draft, name: str, port: str | None = None) -> list[tuple[Link, Ends]]:
    """Finds each link at a port of a family, with the family's ends of it."""
    ends = {
        x: tuple(end for end in x.ends if end.node.name == name and _is_at(end, port)) for x in draft.links
    }
    return [(link, own) for link, own in ends.items() if own]


def _rearrange(
    draft: Draft, link: Link, ends: Ends, period: int, how: Rearrange, groups: Sequence[Ends]
) -> None:
    """Reorders a link's stream, `period` elements at a time, into a link for each group of kernels' ends.

    The far end's pattern does that if it can, and otherwise a new buffer on the way does.
    """
    sends = ends[0] is link.source
    far = link.targets if sends else (link.source,)

    def relink(link: Link, far: End) -> None:
        fars = [replace(far, pattern=pattern, shaped=True) for pattern in how(Order.of(far.pattern), far)]
        pairs = zip(fars, groups, strict=True)
        links = [
            replace(link, source=g[0] if sends else end, targets=(end,) if sends else g) for end, g in pairs
        ]
        others = () if sends else tuple(end for end in link.targets if end not in ends)
        draft.swap([link], [*([replace(link, targets=others)] if others else []), *links])

    # Ports are few, so each copy gets its own only where the machine has no buffers to share one.
    several = isinstance(far[0].node, Buffer) or (has_several(far[0].node) and len(groups) == 1)
    direct = draft.can_spread(far[0].node) and not draft.machine.memory_rows
    if len(far) == 1 and (several or direct) and far[0].pattern and not far[0].pattern.count % period:
        with suppress(Inapplicable):
            return relink(link, far[0])
    assert ends[0].operand
    name = f"{ends[0].node.name}_{ends[0].operand.name}"
    inward, onward = draft.through_buffer(link, link.targets if sends else ends, period, name)
    return relink(inward, inward.targets[-1]) if sends else relink(onward, onward.source)
