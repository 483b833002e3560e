"""A finite impulse response filter keeps its history from call to call."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

from tilesim.dsl import (
    Array,
    Buffer,
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Stream,
    Value,
    cfloat,
    cint16,
    cint32,
    concat,
    float32,
    int8,
    int16,
    int32,
    kernel,
    mac,
    sliding_mac,
)
from tilesim.kernel.library.common import (
    Narrowing,
    batched,
    ceil_div,
    load,
    pad_to,
    power_of_two,
    require_positive,
    share,
    store,
    strips,
)
from tilesim.kernel.library.streaming import Io

_SHIFT_BITS = 512  # that one shuffle makes
_UNROLLED_MULTIPLIES = 64
_UNROLLED_HISTORY = 4  # vectors, which a loop would take longer to start than to copy


@kernel
def fir(
    k: Builder,
    dtype: DType,
    size: int,
    taps: Array,
    length: int | None = None,
    dtype_taps: DType | None = None,
    shift: int = 0,
    io: Io = "buffer",
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
    part: tuple[int, int] = (0, 1),
) -> None:
    """Filters `size` samples a call: y[n] = sum(taps[j] * x[n - j]). Its history starts as zeros."""
    dtype_taps = dtype_taps or (dtype if dtype.is_float else int8 if dtype.bits == 8 else int16)
    length = taps.length(dtype_taps) if length is None else length
    k.require(length is not None, "generated `taps` need a `length`")
    assert length is not None
    require_positive(k, size=size, length=length)
    source = k.input("in", dtype, size) if io == "buffer" else k.stream_in("in", dtype)
    own_taps, target = share(k, part, length, "taps"), None
    if own_taps.stop == length:
        target = k.output("out", dtype, size) if io == "buffer" else k.stream_out("out", dtype)
    # Unless the core can slide them over complex samples, real taps filter the two parts apart.
    is_split = dtype.is_complex and not dtype_taps.is_complex and not _slides(k, dtype, dtype_taps)
    plane_type = {cint16: int16, cint32: int32, cfloat: float32}[dtype] if is_split else dtype
    narrow = Narrowing(plane_type, shift, rounding, saturation)
    names = ["line_real", "line_imaginary"] if is_split else ["line"]
    values = taps.read(dtype_taps, (length,))[own_taps.start : own_taps.stop]
    weights = _Taps(k, plane_type, dtype_taps, values, len(names))
    upstream = k.cascade_in("cascade_in", weights.accumulator) if own_taps.start else None
    downstream = None if target else k.cascade_out("cascade_out", weights.accumulator)
    span = weights.span
    past = ceil_div(own_taps.start, span) * span + ceil_div(len(own_taps), span) * span
    lines = [k.state(name, plane_type, past + ceil_div(size, span) * span) for name in names]
    blocking = weights.blocking
    for start, count in strips(k, size, blocking.outputs):
        pieces = [(start + at, min(span, count - at)) for at in range(0, count, span)]
        for at, own in pieces:
            samples = (source.get(own) if isinstance(source, Stream) else load(source, at, own)).grow(span)
            planes = samples.view(plane_type).transpose(span, 2).split(span) if is_split else [samples]
            for line, plane in zip(lines, planes, strict=True):
                line.store(past + at, plane)
        sums = weights.apply(
            lines, past + start - own_taps.start, blocking._replace(outputs=len(pieces) * span)
        )
        for (at, own), parts in zip(pieces, zip(*sums, strict=True), strict=True):
            parts = tuple(each + upstream.get(span) if upstream else each for each in parts)
            if downstream:
                for each in parts:
                    downstream.put(each)
                continue
            result = concat(map(narrow, parts)).transpose(len(parts), span).view(dtype).extract(0, own)
            if isinstance(target, Stream):
                target.put(result)
            elif target:
                store(target, at, result)
    for start, count in strips(k, past, span, unroll=past <= _UNROLLED_HISTORY * span):
        for line in lines:
            line.store(start, load(line, size + start, count))
    k.count_macs(size * len(own_taps) * len(lines))


def _slides(k: Builder, dtype: DType, dtype_taps: DType) -> bool:
    return k.multiplies(dtype, dtype_taps) and bool(k.shapes("sliding", dtype, dtype_taps))


def _lanes_each(k: Builder, dtype: DType, vectors: int) -> int:
    """Says how many lanes each of so many vectors can have in the registers: a power of two, and whole loads."""
    return max(k.lanes(dtype), power_of_two(k.capacity(dtype) // vectors + 1) // 2)


class _Blocking(NamedTuple):
    """A window of one delay line is held in registers, and gives `outputs` sums their next `taps` products."""

    outputs: int
    taps: int
    unroll: bool  # over all the taps


class _Taps:
    """The taps come in groups of as many as one sliding multiply takes, or else one by one in every lane."""

    def __init__(self, k: Builder, dtype: DType, dtype_taps: DType, values: NDArray[Any], lines: int) -> None:
        sliding = k.shapes("sliding", dtype, dtype_taps)
        shapes = sliding or k.shapes("elementwise", dtype, dtype_taps)
        (self.lanes, self.group), self.accumulator = next(iter(shapes.items()))
        self.k, self.dtype, self.slides = k, dtype, bool(sliding)
        if not (sliding or k.emulates(dtype, dtype_taps)):
            # A window, its shifted copies and the taps take a dozen vectors.
            self.lanes = min(self.lanes, _lanes_each(k, dtype, 12))
        self.span = max(self.lanes, self.group, k.lanes(dtype))  # samples that fill a register, or several
        self.step = self.group if sliding else 1  # taps in one factor
        self.length = ceil_div(len(values), self.step) * self.step
        self.blocking = self._blocking(dtype_taps, lines)
        self.row = min(k.lanes(dtype_taps), self.blocking.taps)  # taps that one load brings
        groups = pad_to(values, self.row).reshape(dtype_taps.shaped((-1, self.step)))[:, ::-1]
        table = pad_to(groups.reshape(dtype_taps.shaped((-1, self.row))), 1, k.lanes(dtype_taps))
        self.table = k.constant("taps", dtype_taps, table)

    def _blocking(self, dtype_taps: DType, lines: int) -> _Blocking:
        """AMD's library makes one vector of outputs at a time, unrolled over all the taps."""
        k, span = self.k, self.span
        if k.emulates(self.dtype, dtype_taps):
            return _Blocking(max(span, _lanes_each(k, self.dtype, 6)), self.group, unroll=False)
        multiplies = lines * ceil_div(self.length, self.group) * span // self.lanes
        if multiplies <= _UNROLLED_MULTIPLIES:
            return _Blocking(span, 2 * span, unroll=True)
        return _Blocking(2 * span, 2 * span, unroll=False)  # Two share the cost of starting the loop.

    def apply(self, lines: list[Buffer], newest: Index, blocking: _Blocking) -> list[list[Value]]:
        """Returns each delay line's sums in pieces of `span`. The first sum's newest sample is at `newest`."""
        k, outputs = self.k, blocking.outputs
        zeros = [[k.zeros(self.accumulator, self.lanes)] * (outputs // self.lanes) for _ in lines]
        sums = [[k.variable(zero) for zero in own] for own in zeros]
        for first, count in strips(k, self.length, blocking.taps, blocking.unroll):
            reach = min(blocking.taps, ceil_div(count, self.span) * self.span)
            delays = range(0, count, self.step)
            for own, line in zip(sums, lines, strict=True):
                window = load(line, newest - first - reach, reach + outputs)
                for group in batched(delays, self.group // self.step):
                    factors = [self._factor(first, delay) for delay in group]
                    for n, total in enumerate(own):
                        samples = [self._samples(window, reach + n * self.lanes - delay) for delay in group]
                        total.set(self._multiply(total, samples, factors))
        return [[concat(piece) for piece in batched(own, self.span // self.lanes)] for own in sums]

    def _factor(self, first: Index, delay: int) -> Value:
        lanes = self.k.lanes(self.table.dtype)
        row = self.table.load((first // self.row + delay // self.row) * lanes, lanes)
        own = row.extract(delay % self.row, self.step)
        return own if self.slides else own.broadcast(self.lanes)

    def _samples(self, window: Value, newest: int) -> Value:
        """Cuts one multiply's samples from whole shifted registers, so that the next can share them."""
        start, wanted = newest - (self.step - 1), self.lanes + self.step - 1
        size = max(self.lanes, _SHIFT_BITS // self.dtype.bits)
        first = start - start % size + start % self.lanes
        pieces = [
            window.extract(at, min(size, window.lanes - at)).grow(size)
            for at in range(first, start + wanted, size)
        ]
        return concat(pieces).grow(2 * size).extract(start - first, wanted)

    def _multiply(self, acc: Value, samples: list[Value], factors: list[Value]) -> Value:
        return (
            sliding_mac(acc, samples[0], factors[0], self.lanes)
            if self.slides
            else mac(acc, samples, factors)
        )
