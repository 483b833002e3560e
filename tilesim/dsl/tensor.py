"""A tensor is a buffer seen with a shape and strides. A load brings one into a named memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from numbers import Integral
from typing import TYPE_CHECKING, NoReturn, get_args

from tilesim.dsl.ports import Buffer
from tilesim.dsl.recorder import MAX_BITS, Mistake, Recorder, Region, misplaced, mistyped, past_limit
from tilesim.dsl.value import Index, Position, Value, affine_of
from tilesim.kernel.instructions import Load, Ram, Store, View
from tilesim.kernel.ir import Affine, Operand
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Refused, suggest

if TYPE_CHECKING:
    from tilesim.machine.accelerators import Slice

MAX_AXES = 16


@dataclass(frozen=True, eq=False, repr=False)
class Tensor:
    """Indexing drops axes, as in NumPy, and moves no data. An index is a number, a slice or a loop's."""

    _buffer: Buffer
    _view: View
    _memory: str | None = None  # one of a slice's own
    _filled_in: tuple[Region, ...] = ()  # the loops around the instruction that filled that memory
    _results: int = 0  # of sums: how many the activation unit gives in a step

    @property
    def shape(self) -> tuple[int, ...]:
        return self._view.shape

    @property
    def dtype(self) -> DType:
        return self._view.dtype

    def __repr__(self) -> str:
        where = self._memory.upper() if self._memory else f"`{self._buffer.name}`"
        return f"<{self.dtype} {list(self.shape)} in {where}>"

    def __iter__(self) -> NoReturn:
        raise misplaced("loop over `k.loop(...)` and index the tensor")

    def __getitem__(self, indices: Index | slice | tuple[Index | slice, ...]) -> Tensor:
        view, chosen = self._view, indices if isinstance(indices, tuple) else (indices,)
        if len(chosen) > len(view.shape):
            raise mistyped(f"{self} has {len(view.shape)} axes, not {len(chosen)}")
        chosen += (slice(None),) * (len(view.shape) - len(chosen))
        offset, kept = view.offset, []
        for axis, (index, count, stride) in enumerate(zip(chosen, view.shape, view.strides, strict=True)):
            if isinstance(index, slice):
                if not (taken := range(count)[index]):
                    raise Mistake("kernel-bounds", f"this slice leaves nothing of axis {axis} of {self}")
                kept.append((len(taken), stride * taken.step))
                index = taken.start
            offset = offset.plus(self._position(index, axis).times(stride))
        shape, strides = tuple(count for count, _ in kept), tuple(stride for _, stride in kept)
        return replace(self, _view=view._replace(offset=offset, shape=shape, strides=strides))

    def _position(self, index: Index, axis: int) -> Affine:
        position = affine_of(index)
        if position is None:
            raise mistyped(f"a tensor's index is a sum of multiples of loop indices, not {index!r}")
        low, high = position.extremes
        if low < 0 or high >= self.shape[axis]:
            reached = low if low < 0 else high
            raise Mistake("kernel-bounds", f"axis {axis} of {self} has no [{reached}], which this reaches")
        return position

    def reshape(self, *shape: int) -> Tensor:
        """Returns the same elements, which must lie side by side, in another shape."""
        _check_axes(shape, dense_strides(shape))
        if prod(shape) != self._lanes("`reshape`"):
            raise mistyped(f"{self} cannot take the shape {list(shape)}")
        return replace(self, _view=self._view._replace(shape=shape, strides=dense_strides(shape)))

    def windows(self, size: int) -> Tensor:
        """Returns every run of `size` along the last axis, on a new axis before it, as NumPy's sliding windows."""
        view = self._view
        if not (view.shape and isinstance(size, Integral) and 1 <= size <= view.shape[-1]):
            raise mistyped(f"{self} has no windows of {size!r}")
        shape = (*view.shape[:-1], view.shape[-1] - size + 1, size)
        return replace(self, _view=view._replace(shape=shape, strides=(*view.strides, view.strides[-1])))

    def load(self, into: Ram) -> Tensor:
        """Copies it from LRAM into a Torq slice's `iram`, `wram` or `bram`, once in each pass of the loops here."""
        recorder, view = self._buffer._recorder, self._view
        _check_load(self, into, recorder.slice)
        copy = internal(recorder, into, view.dtype, view.shape)
        run, axes = view.runs()
        starts = product(*([turn * stride for turn in range(count)] for count, stride in reversed(axes)))
        longest = MAX_BITS // view.dtype.bits
        with recorder.instruction(Load(into, view)):
            for number, start in enumerate(map(sum, starts)):
                for at in range(0, run, longest):
                    row = self._buffer.load(self._start + (start + at), min(longest, run - at))
                    copy._buffer.store(number * run + at, row)
        return copy

    def read(self) -> Value:
        """Returns its elements as a vector; with no axes left, as a scalar."""
        if not self.shape:
            return self._buffer[self._start]
        return self._buffer.load(self._start, self._lanes("`read`"))

    def store(self, value: Value) -> None:
        """Writes a value that has as many lanes as this has elements."""
        recorder = self._buffer._recorder
        if not isinstance(value, Value) or value.lanes != self._lanes("`store`") or self._memory:
            raise mistyped(f"{value!r} cannot be stored in {self}")
        if not recorder.on_slice:
            self._buffer.store(self._start, value)
            return
        with recorder.instruction(Store(self._view)):
            self._buffer.store(self._start, value)

    @property
    def _start(self) -> Position:
        return Position(self._buffer._recorder, self._view.offset)

    def _lanes(self, user: str) -> int:
        run, axes = self._view.runs()
        if axes:
            raise mistyped(f"{user} takes elements that lie side by side, and those of {self} don't")
        return run


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(prod(shape[axis + 1 :]) for axis in range(len(shape)))


def tensor(buffer: Buffer, shape: Sequence[int], strides: Sequence[int] | None, offset: int) -> Tensor:
    if not isinstance(buffer, Buffer):
        raise mistyped(f"a tensor is a view of a buffer, not of {type(buffer).__name__}")
    strides = dense_strides(shape) if strides is None else strides
    _check_axes(shape, strides)
    reaches = [(count - 1) * stride for count, stride in zip(shape, strides, strict=True)]
    for reached in (offset + sum(pick(reach, 0) for reach in reaches) for pick in (min, max)):
        if not 0 <= reached < buffer.size:
            message = f"`{buffer.name}` has {buffer.size:,} elements, but this tensor reaches [{reached}]"
            raise Mistake("kernel-bounds", message)
    axes = tuple(map(int, shape)), tuple(map(int, strides))
    return Tensor(buffer, View(buffer.name, buffer.dtype, Affine(int(offset)), *axes))


def internal(recorder: Recorder, memory: str, dtype: DType, shape: tuple[int, ...]) -> Tensor:
    """Returns what an instruction leaves in one of a slice's own memories."""
    size = prod(shape)
    declared = Operand(
        f"<{memory} {len(recorder.internal)}>", "scratch", dtype, size, size * dtype.bytes, internal=True
    )
    recorder.internal.append(declared)
    whole = tensor(Buffer(recorder, declared), shape, None, 0)
    return replace(whole, _memory=memory, _filled_in=tuple(recorder.regions))


def _check_axes(shape: Sequence[int], strides: Sequence[int]) -> None:
    whole = all(isinstance(number, Integral) for number in (*shape, *strides))
    if not whole or len(shape) != len(strides) or len(shape) > MAX_AXES or min(shape, default=1) < 1:
        raise mistyped(
            f"a tensor has up to {MAX_AXES} axes, each with a count from 1 and a whole stride; "
            f"found the shape {list(shape)} and the strides {list(strides)}"
        )


def _check_load(source: Tensor, into: str, hardware: Slice) -> None:
    if into not in get_args(Ram):
        raise mistyped(f"a slice has no memory `{into}` to load into{suggest(str(into), get_args(Ram))}")
    if source._memory:
        raise Mistake("torq-operand", f"a load reads LRAM, and this is {source}", Refused)
    needed, available = source._view.nbytes, getattr(hardware, into).size
    if needed > available:
        message = (
            f"this load brings {needed:,} B into {into.upper()}, which holds {available:,} B; "
            "index one more axis, and load in that loop"
        )
        raise past_limit("torq-capacity", message, needed, available, "bytes")
