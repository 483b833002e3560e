"""A window copies between a memory, in a descriptor's order, and the consecutive bytes of a stream."""

from collections.abc import Sequence
from typing import NamedTuple

from tilesim.design.ops import Transfer
from tilesim.native.loops import routine_of
from tilesim.native.primitives import WORD, address_of, memmove, peek, words
from tilesim.native.structs import Routine
from tilesim.sim.state import Record

_AXIS_BYTES = 3 * WORD
_COMMON_RUN = 4  # bytes; a run of a known length is a single move on the host


class _Axis(NamedTuple):
    length: int
    target_step: int  # bytes
    source_step: int


def strided_copy(target: int, source: int, axes: int) -> None:
    """`axes` points to a length and two steps for each axis, outermost first; then to 0 and the bytes in a run.

    Both engines call this as native code.
    """
    length, inner = peek(axes), axes + _AXIS_BYTES
    if not length:
        memmove(target, source, peek(axes + WORD))
        return
    target_step, source_step = peek(axes + WORD), peek(axes + 2 * WORD)
    if not peek(inner) and peek(inner + WORD) == _COMMON_RUN:
        for index in range(length):
            memmove(target + index * target_step, source + index * source_step, _COMMON_RUN)
    else:
        for index in range(length):
            strided_copy(target + index * target_step, source + index * source_step, inner)


class Window(Record):
    copy: Routine
    nbytes: int  # on the stream
    offset: int  # of the first word in the memory
    place: int  # of that word on the stream, after the header and the padding
    axes: int  # the address of what `strided_copy` takes
    padding: int  # the address of the pad value and the axes that repeat it, or 0
    header: int  # the address of the header, or 0
    word: int

    def __init__(self, op: Transfer, word: int, memory_bytes: int) -> None:
        if op.access.end * word > memory_bytes or min(d.step for d in op.access.dimensions) < 0:
            raise ValueError(f"a transfer on `{op.stream}` runs outside `{op.memory}`")
        self.copy, self.word, self.nbytes = routine_of(strided_copy), word, op.words * word
        self.offset, self.place = op.access.offset * word, word * (op.header is not None)
        axes, step = [], word
        for dimension in op.access.dimensions:
            steps = (dimension.step * word, step) if op.end else (step, dimension.step * word)
            axes.append(_Axis(dimension.wrap, *steps))
            self.place += dimension.before * step
            step *= dimension.length
        self._kept: list[object] = []
        self.axes, self.padding, self.header = self._keep(_encoded(axes, word)), 0, 0
        if any(dimension.padded for dimension in op.access.dimensions):
            self.padding = self._keep([op.pad_value, *_encoded([_Axis(op.words, word, 0)], word)])
        if op.header is not None:
            self.header = self._keep([op.header])

    def _keep(self, values: Sequence[int]) -> int:
        self._kept.append(kept := words(values))
        return address_of(kept)

    def gather(self, stream: int, memory: int) -> None:
        if self.padding:
            self.copy(stream, self.padding, self.padding + WORD)
        if self.header:
            memmove(stream, self.header, self.word)
        self.copy(stream + self.place, memory + self.offset, self.axes)

    def scatter(self, stream: int, memory: int) -> None:
        self.copy(memory + self.offset, stream + self.place, self.axes)


def _encoded(inner_first: Sequence[_Axis], word: int) -> list[int]:
    """The innermost axes that are consecutive on both sides become one run."""
    axes, run = [axis for axis in reversed(inner_first) if axis.length != 1], word
    while axes and axes[-1].target_step == axes[-1].source_step == run:
        run *= axes.pop().length
    return [*(number for axis in axes for number in axis), 0, run]
