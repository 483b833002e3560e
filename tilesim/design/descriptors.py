"""A buffer descriptor is turned from elements into words, and held to the DMA's fields as it is written."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from operator import mul

from tilesim.design.encode import encode
from tilesim.design.ops import Access, Acquire, AcquireEqual, Dimension, Release, SetLock
from tilesim.design.patterns import Pattern, Tiling, TilingLoop
from tilesim.design.tables import HostArray, Memory
from tilesim.machine.model import Dma
from tilesim.spec.diagnostics import Diagnostic, Location, Refused
from tilesim.spec.frozen import frozen

ONCE = Dimension(1, 0)


@frozen
class Bd:
    """A user writes a buffer descriptor in this form. Sizes, strides and padding are outermost first."""

    location: Location
    memory: str | None = None  # or a host array
    offset: int = 0
    sizes: tuple[int, ...] | None = None  # None runs to the end of the memory
    strides: tuple[int, ...] | None = None
    padding: tuple[tuple[int, int], ...] = ()
    words: bool = False  # whether the numbers count words, not elements
    acquire: Acquire | AcquireEqual | None = None
    release: Release | SetLock | None = None
    packet: int | None = None
    id: int | None = None
    pad_value: int = 0
    header: int | None = None


def accesses(
    bd: Bd, memory: Memory | HostArray, word: int, dma: Dma, sending: bool, alone: bool
) -> list[Access]:
    """Returns what the descriptor does to its memory, or raises Refused.

    One that is `alone` in a task may have a further, outermost dimension: the task repeats it, and its
    address advances each time. Then there is an access for each repeat.
    """
    unit = word if bd.words else memory.dtype.bytes
    written = _written(bd, unit, memory.nbytes)
    offset, dimensions = _in_words(bd, unit, word, written)
    outermost = dimensions[-1]
    repeated = len(dimensions) > dma.dimensions or not outermost.step
    repeats = (
        dimensions.pop() if alone and repeated and len(dimensions) > 1 and not outermost.padded else ONCE
    )
    first = Access(offset, tuple(dimensions))
    if fault := out_of_bounds(Access(offset, (*dimensions, repeats)), memory, word, bd.location):
        raise Refused(fault)
    if faults := list(beyond_fields(first, dma, sending, bd.location, repeats)):
        advice = _advice(bd, written, unit, word, dma)
        raise Refused(*(replace(fault, message=fault.message + advice) for fault in faults))
    return [first._replace(offset=offset + n * repeats.step) for n in range(repeats.wrap)]


def _written(bd: Bd, unit: int, nbytes: int) -> list[Dimension]:
    """Returns the dimensions innermost first, in the descriptor's own unit."""
    wraps = (bd.sizes or (max(1, -(-nbytes // unit) - bd.offset),))[::-1]
    steps = bd.strides[::-1] if bd.strides else tuple(accumulate(wraps[:-1], mul, initial=1))
    padding = bd.padding[::-1] or [(0, 0)] * len(wraps)
    return [Dimension(wrap, step, *pads) for wrap, step, pads in zip(wraps, steps, padding, strict=True)]


def _in_words(bd: Bd, unit: int, word: int, written: list[Dimension]) -> tuple[int, list[Dimension]]:
    def words(what: str, count: int) -> int:
        if count * unit % word:
            legal = -(-count * unit // word) * word
            message = f"a DMA moves whole {word}-byte words, but this descriptor has {what} of {count * unit:,} bytes"
            raise Refused(Diagnostic("alignment", message, bd.location, legal, count * unit, "bytes"))
        return count * unit // word

    kept = [d for d in written if d.length > 1]
    run, *outer = kept if kept and (kept[0].step == 1 or kept[0].wrap == 1) else [Dimension(1, 1), *kept]
    first = Dimension(words("a run", run.wrap), 1, words("padding", run.before), words("padding", run.after))
    outer = [d._replace(step=words("a stride", d.step) if d.wrap > 1 else 1) for d in outer]
    return words("an offset", bd.offset), outer if outer and first.length == 1 else [first, *outer]


def out_of_bounds(
    access: Access, memory: Memory | HostArray, word: int, where: Location
) -> Diagnostic | None:
    if access.end * word <= memory.nbytes:
        return None
    needed, available = access.end * word // memory.dtype.bytes, memory.nbytes // memory.dtype.bytes
    message = f"the descriptor reaches {needed:,} elements into `{memory.name}`, which holds {available:,}"
    return Diagnostic("bounds", message, where, needed, available, "elements")


def beyond_fields(
    access: Access, dma: Dma, sending: bool, where: Location, repeats: Dimension = ONCE
) -> Iterator[Diagnostic]:
    """Yields a fault for each number that its field in the descriptor can't hold."""
    dimensions, most_repeats = access.dimensions, dma.iterations if repeats.step else dma.repeats
    limits = [
        ("field", "the descriptor", len(dimensions), dma.dimensions, "dimensions"),
        ("field", "the descriptor", access.words, dma.length, "words"),
        ("field", "the outermost dimension", repeats.wrap, most_repeats, "repeats"),
        ("field", "the largest stride", max(d.step for d in (*dimensions, repeats)), dma.step, "words"),
    ]
    for n, d in enumerate(dimensions):
        most = dma.padding[n] if sending and n < len(dma.padding) else 0
        limits.append(("padding", f"the padding of dimension {n}", max(d.before, d.after), most, "items"))
        if d.padded or n < len(dimensions) - 1:  # the length ends the top dimension
            limits.append(("field", f"dimension {n}", d.wrap, dma.wrap, "items"))
        if d.step == 0:
            message = "only the outermost dimension of a task's one descriptor may have a stride of 0"
            yield Diagnostic("field", message, where, 1, 0, "words")
    for code, what, needed, available, unit in limits:
        if needed > available:
            message = f"{what} has {needed:,} {unit}, and this DMA allows {available:,}"
            yield Diagnostic(code, message, where, needed, available, unit)


def _advice(bd: Bd, written: list[Dimension], unit: int, word: int, dma: Dma) -> str:
    """Gives the same order in a legal form, if there is one."""
    extent = (Access(bd.offset, tuple(written)).end,)
    tiling = Tiling(extent, extent, (bd.offset,), tuple(TilingLoop(0, d.step, d.wrap) for d in written))
    with suppress(Refused):
        if not bd.padding:
            first, *rest = encode(Pattern((tiling,), bd.location), unit, word, dma, "")
            outer = first.dimensions[::-1]
            form = f"`sizes: {[d.wrap for d in outer]}, strides: {[d.step for d in outer]}, words: true`"
            if rest:
                return f"; {len(rest) + 1:,} descriptors, the first with {form}, give the same order"
            return f"; {form} gives the same order"
    return ""
