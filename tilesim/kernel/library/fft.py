"""The fixed-point FFT has Stockham stages, decimated in time, with one rounding in each."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.dsl import (
    Buffer,
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Value,
    cint16,
    cint32,
    concat,
    kernel,
    mac,
)
from tilesim.kernel.library.common import Narrowing, load, pad_to, require_positive, share
from tilesim.kernel.library.streaming import Io, inlet, outlet

_TWIDDLE_BITS = 15
_SUMS_HELD = 8  # accumulators, by a butterfly that shares its products
_POINTS = [2**power for power in range(5, 13)]
_POINTS_TOGETHER = 1024  # short transforms pass through a stage together, to share its prologue


@kernel
def fft(
    k: Builder,
    points: int,
    batch: int = 1,
    dtype: DType = cint16,
    shift: int = _TWIDDLE_BITS,
    inverse: bool = False,
    scratch: DType | None = None,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
    io: Io = "buffer",
    part: tuple[int, int] = (0, 1),
) -> None:
    """Computes `batch` fixed-point FFTs in natural order. Each stage shifts right by `shift`; 15 doesn't scale."""
    require_positive(k, batch=batch)
    k.axis("batch", batch)
    scratch = scratch or dtype
    k.require(points in _POINTS, f"`points` must be a power of two from 32 to 4,096, not {points}")
    k.require({dtype, scratch} <= {cint16, cint32}, "`dtype` and `scratch` must be cint16 or cint32")
    every = _stages(k, points, inverse)
    own = share(k, part, len(every), "stages")
    stages = [
        replace(s, table_start=s.table_start - every[own.start].table_start)
        for s in every[own.start : own.stop]
    ]
    ends: list[tuple[Io, DType]] = [
        (io, dtype) if is_end else ("buffer", scratch) for is_end in (own.start == 0, own.stop == len(every))
    ]
    source = inlet(k, *ends[0], batch * points)
    with outlet(k, *ends[1], batch * points) as target:
        _transform(k, stages, source, target, Narrowing(scratch, shift, rounding, saturation))


def _transform(
    k: Builder, stages: list["_Stage"], source: Buffer, target: Buffer, between: Narrowing
) -> None:
    points = stages[0].points
    batch = source.size // points
    together = max(n for n in range(1, max(1, _POINTS_TOGETHER // points) + 1) if batch % n == 0)
    twiddles = k.constant("twiddles", cint16, np.concatenate([stage.table() for stage in stages]))
    # Stages alternate between two buffers; `out` can be one of them if it has the right type.
    spares = [k.scratch("scratch", between.dtype, together * points)] if len(stages) > 1 else []
    if len(stages) > 2:
        is_alike = between.dtype == target.dtype
        spares += [target if is_alike else k.scratch("scratch_2", between.dtype, together * points)]
    route = [source, *reversed([spares[n % 2] for n in range(len(stages) - 1)]), target]
    for first in k.loop(0, batch * points, together * points):
        for stage, reads, writes in zip(stages, route, route[1:], strict=False):
            narrow = replace(between, dtype=writes.dtype)
            starts = [first if buffer in (source, target) else 0 for buffer in (reads, writes)]
            for signal in k.loop(0, together * points, points):
                stage.run(
                    _Signal(reads, starts[0] + signal), _Signal(writes, starts[1] + signal), twiddles, narrow
                )


@dataclass(frozen=True)
class _Signal:
    buffer: Buffer
    start: Index


@dataclass(frozen=True)
class _Stage:
    """Butterfly (group, v) reads x[(radix * group + leg) * spacing + v], and has its group's twiddles."""

    k: Builder
    points: int
    inverse: bool
    lanes: int
    radix: int
    spacing: int
    table_start: int

    @property
    def groups(self) -> int:
        return self.points // (self.radix * self.spacing)

    def table(self) -> NDArray[Any]:
        """Returns the twiddles in order of use: each group's, or each vector's if it holds several groups."""
        turns = np.outer(np.arange(self.groups), np.arange(1, self.radix)) / (self.radix * self.groups)
        exact = np.exp(-2j * np.pi * turns) * 2**_TWIDDLE_BITS
        # AMD's tables truncate toward zero, and hold +1 as the greatest int16.
        values = np.minimum(np.trunc(np.stack([exact.real, exact.imag], axis=-1)), 2**_TWIDDLE_BITS - 1)
        if self.spacing >= self.lanes:
            return pad_to(values, 1, self.lanes).reshape(-1, 2)
        by_lane = np.repeat(values, self.spacing, axis=0).reshape(-1, self.lanes, self.radix - 1, 2)
        return by_lane.transpose(0, 2, 1, 3).reshape(-1, 2)

    def run(self, source: _Signal, target: _Signal, twiddles: Buffer, narrow: Narrowing) -> None:
        k, lanes, radix, spacing = self.k, self.lanes, self.radix, self.spacing
        for group in k.loop(0, self.groups, max(1, lanes // spacing)):
            for v in k.loop(0, spacing, lanes):
                start = source.start + group * radix * spacing + v
                if spacing >= lanes:
                    legs = [source.buffer.load(start + leg * spacing, lanes) for leg in range(radix)]
                    own = twiddles.load(self.table_start + group * lanes, lanes)
                    factors = [own.extract(leg, 1).broadcast(lanes) for leg in range(radix - 1)]
                else:
                    legs = (
                        source.buffer.load(start, radix * lanes)
                        .transpose(lanes // spacing, radix)
                        .split(lanes)
                    )
                    place = self.table_start + group * spacing * (radix - 1)
                    factors = load(twiddles, place, (radix - 1) * lanes).split(lanes)
                for leg, result in enumerate(self._butterfly(legs, factors)):
                    target.buffer.store(
                        target.start + leg * self.points // radix + group * spacing + v, narrow(result)
                    )

    def shares_products(self, dtype: DType) -> bool:
        """A wide multiplier that takes one product at a time makes each once, and adds it to two sums."""
        (lanes, together), sums = next(iter(self.k.shapes("elementwise", dtype, cint16).items()))
        return together == 1 and lanes > self.k.lanes(dtype) and self.k.capacity(sums) >= _SUMS_HELD * lanes

    def _butterfly(self, x: list[Value], w: list[Value]) -> list[Value]:
        middle = self.radix // 2
        first = x[0].widen(shift=_TWIDDLE_BITS)
        even, odd = (
            mac(first, x[middle], w[middle - 1], sign=sign, conjugate=self.inverse) for sign in (1, -1)
        )
        if self.radix == 2:
            return [even, odd]
        # With its parts swapped, a twiddle w is j * conj(w): a quarter turn that cannot overflow.
        legs, plain = [x[1], x[3]], [w[0], w[2]]
        turned = concat(plain).swap().split(self.lanes)
        if self.shares_products(x[1].dtype):
            own = mac(None, x[1], plain[0], conjugate=self.inverse)
            own_turned = mac(None, x[1], turned[0], conjugate=not self.inverse)
            return [
                mac(even + own, x[3], plain[1], sign=1, conjugate=self.inverse),
                mac(odd + own_turned, x[3], turned[1], sign=-1, conjugate=not self.inverse),
                mac(even - own, x[3], plain[1], sign=-1, conjugate=self.inverse),
                mac(odd - own_turned, x[3], turned[1], sign=1, conjugate=not self.inverse),
            ]
        return [
            mac(even, legs, plain, sign=1, conjugate=self.inverse),
            mac(odd, legs, turned, sign=(1, -1), conjugate=not self.inverse),
            mac(even, legs, plain, sign=-1, conjugate=self.inverse),
            mac(odd, legs, turned, sign=(-1, 1), conjugate=not self.inverse),
        ]


def _stages(k: Builder, points: int, inverse: bool) -> list[_Stage]:
    """The stages have radix 4, after one stage of radix 2 if the points are an odd power of two."""
    lanes, _ = next(iter(k.shapes("elementwise", cint16, cint16)))
    k.require(lanes >= 4, f"the FFT needs a multiplier of at least 4 complex lanes, not {lanes}")
    lanes = min(lanes, points // 4)
    radix = 4 if points.bit_length() % 2 else 2
    stages = [_Stage(k, points, inverse, lanes, radix, points // radix, 0)]
    while (last := stages[-1]).spacing > 1:
        stages.append(
            replace(
                last, radix=4, spacing=last.spacing // 4, table_start=last.table_start + len(last.table())
            )
        )
    return stages
