"""The FFT has Stockham stages, decimated in time. Its butterflies are those of AMD's API."""

from collections.abc import Sequence
from dataclasses import replace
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
    cfloat,
    cint16,
    cint32,
    concat,
    kernel,
    mac,
)
from tilesim.kernel.library.common import Narrowing, elementwise_shapes, load, pad_to, require_positive, share
from tilesim.kernel.library.streaming import Io, inlet, outlet
from tilesim.spec.frozen import frozen

_TWIDDLE_BITS = 15
_SUMS_HELD = 8  # accumulators, by a butterfly that shares its products
_POINTS = [2**power for power in range(4, 13)]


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
    streams: int = 1,
) -> None:
    """Computes `batch` FFTs in natural order. Each stage of integers shifts right by `shift`; 15 doesn't scale."""
    require_positive(k, batch=batch)
    k.axis("batch", batch)
    scratch = scratch or dtype
    k.require(points in _POINTS, f"`points` must be a power of two from 16 to 4,096, not {points}")
    k.require(
        {dtype, scratch} <= {cint16, cint32} or dtype == scratch == cfloat,
        "`dtype` and `scratch` must be cint16 or cint32, or both cfloat",
    )
    k.require(streams == 1 or (streams, io) == (2, "stream"), "`streams` is 1, or 2 with `io: stream`")
    every = _stages(k, points, inverse, cfloat if dtype.is_float else cint16)
    own = share(k, part, len(every), "stages")
    stages = [
        replace(s, table_start=s.table_start - every[own.start].table_start)
        for s in every[own.start : own.stop]
    ]
    ends: list[tuple[Io, DType]] = [
        (io, dtype) if is_end else ("buffer", scratch) for is_end in (own.start == 0, own.stop == len(every))
    ]
    source = inlet(k, *ends[0], batch * points, streams)
    with outlet(k, *ends[1], batch * points, streams) as target:
        _transform(
            k,
            stages,
            source,
            target,
            Narrowing(scratch, 0 if dtype.is_float else shift, rounding, saturation),
        )


def _transform(
    k: Builder, stages: list["_Stage"], source: Buffer, target: Buffer, between: Narrowing
) -> None:
    points = stages[0].points
    twiddles = k.constant("twiddles", stages[0].twiddle, np.concatenate([stage.table() for stage in stages]))
    # Stages alternate between two buffers; `out` can be one of them if it has the right type.
    spares = [k.scratch("scratch", between.dtype, points)] if len(stages) > 1 else []
    if len(stages) > 2:
        is_alike = between.dtype == target.dtype
        spares += [target if is_alike else k.scratch("scratch_2", between.dtype, points)]
    route = [source, *reversed([spares[n % 2] for n in range(len(stages) - 1)]), target]
    for first in k.loop(0, source.size, points):
        for stage, reads, writes in zip(stages, route, route[1:], strict=False):
            narrow = replace(between, dtype=writes.dtype)
            starts = [first if buffer in (source, target) else 0 for buffer in (reads, writes)]
            stage.run(_Signal(reads, starts[0]), _Signal(writes, starts[1]), twiddles, narrow)


@frozen
class _Signal:
    buffer: Buffer
    start: Index


@frozen
class _Stage:
    """Butterfly (group, v) reads x[(radix * group + leg) * spacing + v], and has its group's twiddles."""

    k: Builder
    points: int
    inverse: bool
    twiddle: DType
    lanes: int
    radix: int
    spacing: int
    table_start: int

    @property
    def groups(self) -> int:
        return self.points // (self.radix * self.spacing)

    @property
    def has_two_layers(self) -> bool:
        """A core whose multiply gives both a sum and a difference makes radix 4 of four such butterflies."""
        return self.radix == 4 and self.k.has("butterfly")

    @property
    def factors(self) -> int:
        """A group has so many twiddles."""
        return 2 if self.has_two_layers else self.radix - 1

    def table(self) -> NDArray[Any]:
        """Returns the twiddles in order of use: each group's, or each vector's if it holds several groups."""
        turns = np.outer(np.arange(self.groups), 1 + np.arange(self.factors)) / (self.radix * self.groups)
        exact = np.exp(-2j * np.pi * turns)
        values = np.stack([exact.real, exact.imag], axis=-1)
        if not self.twiddle.is_float:  # AMD's tables truncate toward zero, and hold +1 as the greatest int16.
            values = np.minimum(np.trunc(values * 2**_TWIDDLE_BITS), 2**_TWIDDLE_BITS - 1)
        if self.spacing >= self.lanes:
            return pad_to(values, 1, self.lanes).reshape(-1, 2)
        by_lane = np.repeat(values, self.spacing, axis=0).reshape(-1, self.lanes, self.factors, 2)
        return by_lane.transpose(0, 2, 1, 3).reshape(-1, 2)

    def run(self, source: _Signal, target: _Signal, twiddles: Buffer, narrow: Narrowing) -> None:
        k, lanes, radix, spacing = self.k, self.lanes, self.radix, self.spacing
        for group in k.loop(0, self.groups, max(1, lanes // spacing)):
            for v in k.loop(0, spacing, lanes):
                start = source.start + group * radix * spacing + v
                factors = self._twiddles(twiddles, group)
                if spacing >= lanes:
                    legs = [source.buffer.load(start + leg * spacing, lanes) for leg in range(radix)]
                    results = (
                        self._in_layers(legs, factors, narrow)
                        if self.has_two_layers
                        else self._butterfly(legs, factors)
                    )
                elif self.has_two_layers:
                    results = self._groups_in_layers(source.buffer, start, factors, narrow)
                else:
                    groups = source.buffer.load(start, radix * lanes)
                    results = self._butterfly(groups.transpose(lanes // spacing, radix).split(lanes), factors)
                for leg, result in enumerate(results):
                    target.buffer.store(
                        target.start + leg * self.points // radix + group * spacing + v, narrow(result)
                    )

    def _twiddles(self, table: Buffer, group: Index) -> list[Value]:
        if self.spacing < self.lanes:
            place = self.table_start + group * self.spacing * self.factors
            return load(table, place, self.factors * self.lanes).split(self.lanes)
        own = table.load(self.table_start + group * self.lanes, self.lanes)
        return [own.extract(leg, 1).broadcast(self.lanes) for leg in range(self.factors)]

    def shares_products(self, dtype: DType) -> bool:
        """A wide multiplier that takes one product at a time makes each once, and adds it to two sums."""
        (lanes, together), sums = next(iter(self.k.shapes("elementwise", dtype, cint16).items()))
        return together == 1 and lanes > self.k.lanes(dtype) and self.k.capacity(sums) >= _SUMS_HELD * lanes

    def _pair(self, x: Value, y: Value, w: Value, conjugate: bool) -> list[Value]:
        """Returns x + w y and x - w y."""
        first = x.widen(shift=0 if x.dtype.is_float else _TWIDDLE_BITS)
        return [mac(first, y, w, sign=sign, conjugate=conjugate) for sign in (1, -1)]

    def _in_layers(self, x: list[Value], w: list[Value], narrow: Narrowing) -> list[Value]:
        even, odd = (self._first_layer(x[n], x[n + 2], w[1], narrow) for n in (0, 1))
        return self._second_layer(even, odd, w[0])

    def _groups_in_layers(
        self, source: Buffer, start: Index, w: list[Value], narrow: Narrowing
    ) -> list[Value]:
        """Where a vector holds several groups, each first butterfly takes half of them, to need fewer registers."""
        lanes, groups, halves = self.lanes, self.lanes // self.spacing, []
        for n, own in enumerate(w[1].split(lanes // 2)):
            near, far = source.load(start + 2 * n * lanes, 2 * lanes).transpose(groups // 2, 2).split(lanes)
            halves.append(self._first_layer(near, far, concat([own, own]).transpose(2, groups // 2), narrow))
        even, odd = zip(
            *(concat(each).transpose(groups, 2).split(lanes) for each in zip(*halves, strict=True)),
            strict=True,
        )
        return self._second_layer(even, odd, w[0])

    def _first_layer(self, x: Value, y: Value, w: Value, narrow: Narrowing) -> list[Value]:
        """Its results are rounded to cint32, and are not scaled."""
        return [*map(replace(narrow, dtype=cint32, shift=_TWIDDLE_BITS), self._pair(x, y, w, self.inverse))]

    def _second_layer(self, even: Sequence[Value], odd: Sequence[Value], w: Value) -> list[Value]:
        plain = self._pair(even[0], odd[0], w, self.inverse)
        turned = self._pair(even[1], odd[1], w.swap(), not self.inverse)
        return [plain[0], turned[0], plain[1], turned[1]]

    def _butterfly(self, x: list[Value], w: list[Value]) -> list[Value]:
        middle = self.radix // 2
        even, odd = self._pair(x[0], x[middle], w[middle - 1], self.inverse)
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


def _stages(k: Builder, points: int, inverse: bool, twiddle: DType) -> list[_Stage]:
    """Floats have radix 2. Integers have radix 4, after one stage of 2 if the points are an odd power of two."""
    lanes, _ = next(iter(elementwise_shapes(k, twiddle, twiddle)))
    k.require(lanes >= 4, f"the FFT needs a multiplier of at least 4 complex lanes, not {lanes}")
    lanes = min(lanes, points // 4)
    radix = 2 if twiddle.is_float else 4
    first = radix if points.bit_length() % 2 else 2
    stages = [_Stage(k, points, inverse, twiddle, lanes, first, points // first, 0)]
    while (last := stages[-1]).spacing > 1:
        stages.append(
            replace(
                last,
                radix=radix,
                spacing=last.spacing // radix,
                table_start=last.table_start + len(last.table()),
            )
        )
    return stages
