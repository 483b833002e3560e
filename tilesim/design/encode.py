"""Turns an access pattern into buffer descriptors.

Dimensions are merged, long wraps are factored, and what still doesn't fit one descriptor is split
along its outermost loop into a chain.
"""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from math import gcd

from tilesim.design.ops import Access, Dimension
from tilesim.design.patterns import Pattern, Tiling, TilingLoop
from tilesim.machine.model import Dma
from tilesim.spec.diagnostics import Diagnostic, Refused

MAX_CHAIN = 8192


class _Misaligned(Exception):
    def __init__(self, what: str, nbytes: int) -> None:
        self.what, self.nbytes = what, nbytes


class _OnlyPadding(Exception):
    pass


def encode(pattern: Pattern, element: int, word: int, dma: Dma, name: str) -> tuple[Access, ...]:
    """Returns the chain for a pattern over elements of `element` bytes. `name` is for diagnostics."""
    encoder = _Encoder(element, word, dma)
    accesses = (access for tiling in pattern.tilings for access in encoder.chain(_simplified(tiling)))
    try:
        chain = tuple(islice(accesses, MAX_CHAIN + 1))
    except _Misaligned as fault:
        step = word // gcd(word, element)
        legal = -(-fault.nbytes // word) * word
        message = (
            f"a DMA moves whole {word}-byte words, but `{name}` has {fault.what} of {fault.nbytes:,} bytes; "
            f"make dimension 0 of the buffer, the tile, the offset and the stride multiples of {step} elements "
            f"(the next legal one is {legal // element:,}), or use a wider type"
        )
        raise Refused(
            Diagnostic("alignment", message, pattern.location, legal, fault.nbytes, "bytes")
        ) from None
    except _OnlyPadding:
        limits = ", ".join(map(str, dma.padding))
        message = (
            f"the pattern of `{name}` has more zeros in a row than a descriptor can add, which is {limits} "
            "on each side of its inner dimensions; pad less, or store the zeros in the buffer"
        )
        raise Refused(Diagnostic("padding", message, pattern.location)) from None
    if len(chain) > MAX_CHAIN:
        message = (
            f"the pattern of `{name}` needs more than {MAX_CHAIN:,} descriptors, as one has {dma.dimensions} "
            f"dimensions and steps of 1 to {dma.step:,} words; reorder in two stages, through a buffer"
        )
        raise Refused(
            Diagnostic("descriptors", message, pattern.location, len(chain), dma.descriptors, "descriptors")
        )
    return chain


def _simplified(tiling: Tiling) -> Tiling:
    """Joins loops that continue each other along one dimension."""
    loops: list[TilingLoop] = []
    for loop in (loop for loop in tiling.loops if loop.wrap > 1):
        inner = loops[-1] if loops else None
        if inner and inner.dimension == loop.dimension and loop.stride == inner.stride * inner.wrap:
            loops[-1] = inner._replace(wrap=inner.wrap * loop.wrap)
        else:
            loops.append(loop)
    return replace(tiling, loops=tuple(loops))


def _piece(tiling: Tiling, start: int, count: int) -> Tiling:
    """Returns `count` turns of the outermost loop, from turn `start`."""
    *inner, outer = tiling.loops
    offset = list(tiling.offset)
    offset[outer.dimension] += start * outer.stride
    loops = (*inner, outer._replace(wrap=count)) if count > 1 else tuple(inner)
    return replace(tiling, offset=tuple(offset), loops=loops)


def _real_turns(tiling: Tiling) -> list[range] | None:
    """Returns, for each loop, the turns that read memory, if these form a box. Raises if there are none."""
    turns = [range(loop.wrap) for loop in tiling.loops]
    ragged = False
    for dimension, boundary in enumerate(tiling.boundary):
        strides = {
            n: loop.stride
            for n, loop in enumerate(tiling.loops)
            if loop.dimension == dimension and loop.stride
        }
        low, high = tiling.span(dimension)
        # Each loop's range depends on the others', so go round again.
        for n in list(reversed(strides)) * len(strides) if low < 0 or high >= boundary else ():
            stride, old = strides[n], turns[n]
            skipped = max(0, len(old) - 1 - high // stride)
            kept = min(len(old), (boundary - 1 - low) // stride + 1)
            if skipped >= kept:
                raise _OnlyPadding
            turns[n] = old[skipped:kept]
            low, high = low + skipped * stride, high - (len(old) - kept) * stride
        if high < 0 or low >= boundary:
            raise _OnlyPadding
        ragged |= low < 0 or high >= boundary
    return None if ragged else turns


def _only_padding_from(tiling: Tiling, start: int) -> bool:
    """Says whether the outermost loop has turns left at `start`, and none of them reads memory."""
    if (left := tiling.loops[-1].wrap - start) == 0:
        return False
    try:
        _real_turns(_piece(tiling, start, left))
    except _OnlyPadding:
        return True
    return False


class _Encoder:
    def __init__(self, element: int, word: int, dma: Dma) -> None:
        self.element, self.word, self.dma = element, word, dma
        self._fitted = cache(self._fit)  # Most descriptors of a chain differ only in their offset.

    def chain(self, tiling: Tiling) -> Iterator[Access]:
        if access := self._single(tiling):
            yield access
            return
        if not tiling.loops:
            raise _Misaligned("an element", self.element)
        start, wrap = 0, tiling.loops[-1].wrap
        grain = self.word // gcd(self.word, self.element) if len(tiling.loops) == 1 else 1
        while start < wrap:
            count = self._longest(tiling, start, grain)
            while count > grain and _only_padding_from(tiling, start + count):
                count -= grain  # zeros need some data to ride on
            yield from self.chain(_piece(tiling, start, count))
            start += count

    def _longest(self, tiling: Tiling, start: int, grain: int) -> int:
        """Returns the most turns from `start`, in steps of `grain`, that one descriptor covers; or else one step."""

        def overflows(count: int) -> bool:
            try:
                return self._single(_piece(tiling, start, count)) is None
            except _OnlyPadding:
                return False  # a longer piece may reach data
            except _Misaligned:
                return True

        counts = range(max(2, grain), min(tiling.loops[-1].wrap - start + 1, tiling.loops[-1].wrap), grain)
        if not counts or overflows(counts[0]):
            return min(grain, tiling.loops[-1].wrap - 1)
        return counts[bisect_left(counts, True, key=overflows) - 1]

    def _single(self, tiling: Tiling) -> Access | None:
        turns = _real_turns(tiling)
        if turns is None:
            return None
        pitches = [pitch * self.element for pitch in tiling.pitches]
        offset = sum(at * pitch for at, pitch in zip(tiling.offset, pitches, strict=True))
        in_bytes = [Dimension(self.element, 1)]
        for loop, real in zip(tiling.loops, turns, strict=True):
            step = loop.stride * pitches[loop.dimension]
            offset += real.start * step
            _append(in_bytes, Dimension(len(real), step, real.start, loop.wrap - real.stop))
        offset, wanted = self._in_words(offset, in_bytes)
        if Access(offset, wanted).words > self.dma.length:
            return None
        dimensions = self._fitted(wanted, 0)
        return None if dimensions is None else Access(offset, dimensions)

    def _in_words(self, offset: int, in_bytes: list[Dimension]) -> tuple[int, tuple[Dimension, ...]]:
        def words(what: str, nbytes: int) -> int:
            if nbytes % self.word:
                raise _Misaligned(what, nbytes)
            return nbytes // self.word

        run, *rest = in_bytes
        first = Dimension(
            words("a run", run.wrap), 1, words("padding", run.before), words("padding", run.after)
        )
        outer = [d._replace(step=words("a stride", d.step) if d.wrap > 1 else 1) for d in rest]
        return words("an offset", offset), (*([] if first.length == 1 and outer else [first]), *outer)

    def _fit(self, dimensions: tuple[Dimension, ...], position: int) -> tuple[Dimension, ...] | None:
        """Returns the same order within the fields' limits, with `dimensions[0]` at `position`."""
        if not dimensions:
            return ()
        dma, first, rest = self.dma, dimensions[0], dimensions[1:]
        if position + len(dimensions) > dma.dimensions or not 1 <= first.step <= dma.step:
            return None
        most_padding = dma.padding[position] if position < len(dma.padding) else 0
        ended_by_length = not rest and not first.padded
        fits = (first.wrap <= dma.wrap or ended_by_length) and max(first.before, first.after) <= most_padding
        if fits and (tail := self._fitted(rest, position + 1)) is not None:
            return first, *tail
        common = gcd(first.wrap, first.before, first.after)
        for inner in range(min(common, dma.wrap, first.length - 1), 1, -1):
            if common % inner == 0:
                step = first.step * inner if first.wrap > inner else 1
                outer = Dimension(first.wrap // inner, step, first.before // inner, first.after // inner)
                if tail := self._fitted((outer, *rest), position + 1):
                    return Dimension(inner, first.step), *tail
        return None


def _append(dimensions: list[Dimension], outer: Dimension) -> None:
    """Adds a dimension, merged into the one inside it if it carries on where that one stops."""
    inner = dimensions[-1]
    if not inner.padded and (outer.wrap == 1 or outer.step == inner.wrap * inner.step):
        scale = inner.wrap
        dimensions[-1] = Dimension(scale * outer.wrap, inner.step, scale * outer.before, scale * outer.after)
    else:
        dimensions.append(outer)
