"""Rewrites a transfer that is too large for a descriptor's fields, in the cases that AMD's compiler does."""

from dataclasses import replace
from math import prod

from tilesim.frontends.mlir.chains import TASK_DIMENSIONS
from tilesim.frontends.mlir.model import Bd, Chain, Iteration, Pairs
from tilesim.machine.model import Dma
from tilesim.spec.diagnostics import Diagnostic, Refused


def within_fields(chain: Chain, dma: Dma, word: int) -> list[Chain]:
    """Returns tasks that move the same words in the same order. What can't be mended is refused, here or later."""
    for bd in chain.bds:
        _check(bd, dma, word)
    if len(chain.bds) > 1 or chain.loop is not None or chain.bds[0].padding:
        return [chain]
    (bd,) = chain.bds
    size, stride, current = bd.iteration
    if size == chain.runs == 1:
        return [_factored(chain, dma, word)]
    most = dma.iterations if stride else dma.repeats
    if current or size != chain.runs or not most < size <= most * dma.descriptors:
        return [chain]
    pieces = []
    for first in range(0, size, most):
        runs, offset = min(most, size - first), bd.offset + first * stride * bd.element
        piece = replace(bd, offset=offset, iteration=Iteration(runs, stride), id=None if first else bd.id)
        pieces.append(replace(chain, bds=(piece,), runs=runs))
    return pieces


def _check(bd: Bd, dma: Dma, word: int) -> None:
    """The compiler checks even a stride that is never taken, and never splits the repeats of a plain run."""
    for n, (_, stride) in enumerate(reversed(bd.dimensions)):
        if (n or stride != 1) and (nbytes := stride * bd.element) % word:
            message = (
                f"a DMA moves whole {word}-byte words, but this descriptor has a stride of {nbytes:,} bytes"
            )
            raise Refused(Diagnostic("alignment", message, bd.location))
    if (size := bd.iteration.size) > dma.iterations and is_contiguous(bd.dimensions):
        message = f"the outermost of the four sizes is {size:,}, and may be up to {dma.iterations}; use several tasks"
        raise Refused(Diagnostic("field", message, bd.location, size, dma.iterations, "repeats"))


def is_contiguous(dimensions: Pairs) -> bool:
    inner = 1
    for size, stride in reversed(dimensions):
        if size > 1 and stride != inner:
            return False
        inner *= size
    return True


def _factored(chain: Chain, dma: Dma, word: int) -> Chain:
    """Splits each inner dimension that is too long in two. A fourth dimension becomes the iteration."""
    (bd,) = chain.bds
    if is_contiguous(bd.dimensions):
        return chain
    outermost, *inner = [dimension for dimension in bd.dimensions if dimension[0] > 1]
    dimensions = [outermost]
    for size, stride in inner:
        dimensions += _factors(bd, size, stride, dma, word)
    if len(dimensions) <= TASK_DIMENSIONS:
        return replace(chain, bds=(replace(bd, dimensions=tuple(dimensions)),))
    rest = tuple(dimensions[1:])
    if len(rest) > TASK_DIMENSIONS or bd.acquire or bd.release:
        return chain
    bd = replace(bd, dimensions=rest, length=prod(size for size, _ in rest), iteration=Iteration(*outermost))
    return replace(chain, bds=(bd,), runs=outermost[0])


def _factors(bd: Bd, size: int, stride: int, dma: Dma, word: int) -> list[tuple[int, int]]:
    grain = max(1, word // bd.element) if stride == 1 else 1  # elements that the size's field counts as one
    if dma.wrap * grain < size:
        for part in range(dma.wrap * grain, grain, -grain):
            if size % part == 0:
                return [(size // part, part * stride), (part, stride)]
    return [(size, stride)]
