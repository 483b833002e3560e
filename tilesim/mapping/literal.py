"""Checks a hand-written buffer descriptor against the DMA's fields, exactly as it is written."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate
from math import prod
from operator import mul

from tilesim.design.encode import encode
from tilesim.design.ops import Access, Dimension
from tilesim.design.patterns import Loop, Pattern, Tiling
from tilesim.graph.handwritten import Bd
from tilesim.machine.model import Dma
from tilesim.spec.diagnostics import Diagnostic, Refused


def accesses(
    bd: Bd, element: int, nbytes: int, word: int, dma: Dma, sending: bool, alone: bool
) -> list[Access]:
    """What the descriptor does to a memory of `nbytes`.

    One that is `alone` in a task may have a further, outermost dimension: the task repeats it, and its
    address advances each time. Then there is an access for each repeat.
    """
    unit = word if bd.words else element
    written = _written(bd, unit, nbytes)
    offset, dimensions = _in_words(bd, unit, word, written)
    repeats = Dimension(1, 0)
    outermost = dimensions[-1]
    if (
        alone
        and len(dimensions) > 1
        and not outermost.padded
        and (len(dimensions) > dma.dimensions or not outermost.step)
    ):
        repeats = dimensions.pop()
    whole = Access(offset, (*dimensions, repeats))
    if whole.end * word > nbytes:
        needed, available = whole.end * word // element, nbytes // element
        message = f"the descriptor reaches {needed:,} elements into `{bd.memory}`, which holds {available:,}"
        raise Refused(Diagnostic("bounds", message, bd.location, needed, available, "elements"))
    if faults := list(_beyond_fields(dimensions, repeats, dma, sending)):
        advice = _advice(bd, written, unit, word, dma)
        raise Refused(
            *(Diagnostic(code, text + advice, bd.location, *numbers) for code, text, numbers in faults)
        )
    return [Access(offset + n * repeats.step, tuple(dimensions)) for n in range(repeats.wrap)]


def _written(bd: Bd, unit: int, nbytes: int) -> list[Dimension]:
    """Innermost first, in the descriptor's own unit."""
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


Fault = tuple[str, str, tuple[int, int, str]]


def _beyond_fields(
    dimensions: list[Dimension], repeats: Dimension, dma: Dma, sending: bool
) -> Iterator[Fault]:
    limits = [
        ("field", "the descriptor", len(dimensions), dma.dimensions, "dimensions"),
        ("field", "the descriptor", prod(d.length for d in dimensions), dma.length, "words"),
        (
            "field",
            "the outermost dimension",
            repeats.wrap,
            dma.iterations if repeats.step else dma.repeats,
            "repeats",
        ),
        ("field", "the largest stride", max(d.step for d in (*dimensions, repeats)), dma.step, "words"),
    ]
    for n, d in enumerate(dimensions):
        most_padding = dma.padding[n] if sending and n < len(dma.padding) else 0
        limits.append(
            ("padding", f"the padding of dimension {n}", max(d.before, d.after), most_padding, "items")
        )
        if d.padded or n < len(dimensions) - 1:  # the length ends the top dimension
            limits.append(("field", f"dimension {n}", d.wrap, dma.wrap, "items"))
        if d.step == 0:
            text = "only the outermost dimension of a task's one descriptor may have a stride of 0"
            yield "field", text, (1, 0, "words")
    for code, what, needed, available, unit in limits:
        if needed > available:
            yield (
                code,
                f"{what} has {needed:,} {unit}, and this DMA allows {available:,}",
                (needed, available, unit),
            )


def _advice(bd: Bd, written: list[Dimension], unit: int, word: int, dma: Dma) -> str:
    """The same order in a legal form, if there is one."""
    extent = (Access(bd.offset, tuple(written)).end,)
    tiling = Tiling(extent, extent, (bd.offset,), tuple(Loop(0, d.step, d.wrap) for d in written))
    with suppress(Refused):
        if not bd.padding:
            first, *rest = encode(Pattern((tiling,), bd.location), unit, word, dma, "")
            sizes, strides = (
                [d.wrap for d in first.dimensions[::-1]],
                [d.step for d in first.dimensions[::-1]],
            )
            form = f"`sizes: {sizes}, strides: {strides}, words: true`"
            return (
                f"; {len(rest) + 1:,} descriptors, the first with {form}, give the same order"
                if rest
                else f"; {form} gives the same order"
            )
    return ""
