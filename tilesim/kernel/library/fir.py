"""A finite impulse response filter keeps its history from call to call.

It has the loop of AMD's library: each pass makes one vector of outputs, unrolled over the taps. A filter that
changes the rate is polyphase: its samples are dealt out to `decimate` lines, and each pass makes `interpolate` vectors.
"""

from collections import defaultdict
from math import gcd
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.dsl import (
    Accuracy,
    Array,
    Buffer,
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Stream,
    concat,
    int8,
    int16,
    kernel,
)
from tilesim.kernel.library.common import (
    Narrowing,
    ceil_div,
    dealt,
    interleaved,
    load,
    power_of_two,
    require_positive,
    round_up,
    share,
    store,
    strips,
)
from tilesim.kernel.library.streaming import Io
from tilesim.kernel.library.taps import Mirrored, Multiplier, Run, Turns
from tilesim.spec.frozen import frozen

_UNROLLED_TAPS = 256  # the most that AMD gives one kernel; a loop over more saves program memory
_UNROLLED_HISTORY = 4  # vectors, which a loop would take longer to start than to copy
_VECTORS_HELD = 12  # by a window, its shifted copies and the taps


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
    symmetric: bool = False,
    decimate: int = 1,
    interpolate: int = 1,
    accuracy: Accuracy = "fast",
) -> None:
    """Filters `size` samples a call: y[n] = sum(taps[j] * x[n - j]). Its history starts as zeros."""
    dtype_taps = dtype_taps or (dtype if dtype.is_float else int8 if dtype.bits == 8 else int16)
    k.require(dtype.is_complex or not dtype_taps.is_complex, "complex `taps` need a complex `dtype`")
    require_positive(k, size=size, decimate=decimate, interpolate=interpolate)
    k.require(size % decimate == 0, f"`size` must be a multiple of `decimate`, not {size}")
    k.require(interpolate.bit_count() == 1, f"`interpolate` must be a power of two, not {interpolate}")
    k.require(gcd(decimate, interpolate) == 1, "`decimate` and `interpolate` must have no common factor")
    values, rates = _read_taps(k, taps, dtype_taps, length, symmetric), _Rates(decimate, interpolate)
    span = _outputs(k, dtype, io)
    pre_adds = symmetric and interpolate == 1 and k.has("pre_adder") and not dtype.is_float
    multiplier = Multiplier(k, dtype, dtype_taps, span, accuracy, pre_adds)
    own = share(k, part, ceil_div(len(values), 2) if pre_adds else len(values), "taps")
    steps, is_last = size // decimate, part[0] == part[1] - 1
    copies = ceil_div(steps % span, span) + (steps >= span)  # of a pass, as a short last one has its own code
    unroll = copies * len(own) <= _UNROLLED_TAPS and not multiplier.is_emulated
    phases = (
        [[_mirrored(multiplier, rates, values, own)]]
        if pre_adds
        else _runs(multiplier, rates, values, own, unroll)
    )

    source = k.input("in", dtype, size) if io == "buffer" else k.stream_in("in", dtype)
    target: Buffer | Stream
    if is_last:
        target = k.output("out", dtype, steps * interpolate) if io == "buffer" else k.stream_out("out", dtype)
    upstream = k.cascade_in("cascade_in", multiplier.accumulator) if part[0] else None
    downstream = None if is_last else k.cascade_out("cascade_out", multiplier.accumulator)
    reach = max(run.reach for runs in phases for run in runs)
    lines = _Lines(k, dtype, decimate, steps, span, round_up(reach, span))
    narrow = Narrowing(dtype, shift, rounding, saturation)

    # AMD's kernels hand the whole block down a cascade before they start on it.
    copies_first = io == "buffer" and part[1] > 1
    for start, count in strips(k, steps, span) if copies_first else ():
        lines.take(source, start, count)
    in_turn = Turns(multiplier, len(own) // (decimate * interpolate))
    for start, count in strips(k, steps, span):
        if not copies_first:
            lines.take(source, start, count)
        results = []
        for runs in phases:
            sums = in_turn.begin(upstream.get(span) if upstream and copies_first else None)
            for run in runs:
                sums = run.add_to(sums, lines.buffers, lines.past + start)
            in_turn.end(sums)
            total = concat(sums).extract(0, span)
            if (
                upstream and not copies_first
            ):  # Kernels that hear one stream can't wait for each other's sums.
                total += upstream.get(span)
            if downstream:
                downstream.put(total)
            else:
                results.append(narrow(total))
        if not downstream:
            result = interleaved(results).extract(0, count * interpolate)
            if isinstance(target, Stream):
                target.put(result)
            else:
                store(target, start * interpolate, result)
    lines.keep_history()
    k.count_macs(steps * len(own))


def _read_taps(k: Builder, taps: Array, dtype: DType, length: int | None, symmetric: bool) -> NDArray[Any]:
    """A symmetric filter is given only up to its middle."""
    if length is None:
        given = taps.length(dtype)
        k.require(given is not None, "generated `taps` need a `length`")
        length = (given or 0) * (2 if symmetric else 1)
    require_positive(k, length=length)
    if not symmetric:
        return taps.read(dtype, (length,))
    half = taps.read(dtype, (ceil_div(length, 2),))
    return np.concatenate([half, half[: length // 2][::-1]])


def _outputs(k: Builder, dtype: DType, io: Io) -> int:
    """A pass makes one load's worth for a stream, and for a buffer as many more as the registers have room for."""
    room = power_of_two(k.capacity(dtype) // _VECTORS_HELD + 1) // 2
    return max(k.lanes(dtype), room if io == "buffer" else 0)


@frozen
class _Rates:
    decimate: int
    interpolate: int

    def place(self, phase: int, tap: int) -> tuple[int, int] | None:
        """Returns the line and the delay of the sample that a tap meets, or None for an inserted zero."""
        sample, between = divmod(self.decimate * phase - tap, self.interpolate)
        return None if between else (sample % self.decimate, -(sample // self.decimate))


def _runs(
    multiplier: Multiplier, rates: _Rates, values: NDArray[Any], own: range, unroll: bool
) -> list[list[Run]]:
    """Returns the runs of each phase of the output."""
    met: dict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
    for phase in range(rates.interpolate):
        for tap in own:
            if place := rates.place(phase, tap):
                met[phase, place[0]].append((tap, place[1]))
    phases: list[list[Run]] = [[] for _ in range(rates.interpolate)]
    for n, ((phase, line), each) in enumerate(met.items()):
        name, chosen = f"taps_{n}" if n else "taps", values[[tap for tap, _ in each]]
        phases[phase].append(Run(multiplier, name, chosen, line, each[0][1], unroll))
    return phases


def _mirrored(multiplier: Multiplier, rates: _Rates, values: NDArray[Any], own: range) -> Mirrored:
    """The taps go line by line, so that few samples are held at once, and a middle tap goes last."""
    order = sorted(own, key=lambda tap: (2 * tap + 1 == len(values), tap % rates.decimate))
    pairs = [sorted({tap, len(values) - 1 - tap}) for tap in order]
    places = [[place for tap in pair if (place := rates.place(0, tap))] for pair in pairs]
    return Mirrored(multiplier, values[order], places)


class _Lines:
    """Each delay line has `past` samples of earlier calls, and then its `steps` samples of this one."""

    def __init__(self, k: Builder, dtype: DType, count: int, steps: int, span: int, past: int) -> None:
        self._k, self._steps, self._span, self.past = k, steps, span, past
        names = [f"line_{n}" if n else "line" for n in range(count)]
        self.buffers = [k.state(name, dtype, past + round_up(steps, span)) for name in names]

    def take(self, source: Buffer | Stream, start: Index, count: int) -> None:
        """Deals out `count` samples to each line."""
        ways, span = len(self.buffers), self._span
        total = ways * count
        samples = source.get(total) if isinstance(source, Stream) else load(source, ways * start, total)
        for line, own in zip(self.buffers, dealt(samples.grow(ways * span), ways), strict=True):
            line.store(self.past + start, own)

    def keep_history(self) -> None:
        unroll = self.past <= _UNROLLED_HISTORY * self._span
        for start, count in strips(self._k, self.past, self._span, unroll):
            for line in self.buffers:
                line.store(start, load(line, self._steps + start, count))
