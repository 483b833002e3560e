"""A filter's taps meet the samples of a delay line, to make one vector of outputs."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from tilesim.dsl import (
    Accuracy,
    Buffer,
    Builder,
    DType,
    Index,
    Value,
    Variable,
    concat,
    mac,
    mac_pre_added,
    select,
    sliding_mac,
)
from tilesim.kernel.library.common import (
    batched,
    ceil_div,
    elementwise_shapes,
    emulates,
    load,
    native_shapes,
    pad_to,
    round_up,
    strips,
)

_SHIFT_BITS = 512  # that one shuffle makes
_WINDOW_BITS = 1024  # that AMD's kernel keeps of a delay line


class Multiplier:
    """One multiply takes a `group` of taps for `lanes` outputs: in one factor if it slides, or else one each."""

    def __init__(
        self, k: Builder, dtype: DType, dtype_taps: DType, outputs: int, accuracy: Accuracy, pre_adds: bool
    ) -> None:
        sliding = {} if pre_adds else native_shapes(k, "sliding", dtype, dtype_taps)
        shapes = sliding or elementwise_shapes(k, dtype, dtype_taps)
        (self.lanes, self.group), self.accumulator = next(iter(shapes.items()))
        self.k, self.dtype, self.dtype_taps, self.accuracy = k, dtype, dtype_taps, accuracy
        self.slides, self.is_emulated = bool(sliding), emulates(k, dtype, dtype_taps)
        if not sliding:
            self.lanes = min(self.lanes, outputs)
        self.step = self.group if sliding else 1  # taps in one factor
        self.outputs, self.count = outputs, ceil_div(outputs, self.lanes)  # of multiplies, side by side

    def __call__(self, acc: Value, samples: list[Value], factors: list[Value]) -> Value:
        if self.slides:
            return sliding_mac(acc, samples[0], factors[0], self.lanes)
        return mac(acc, samples, factors, accuracy=self.accuracy)


class Turns:
    """AMD's kernel slides a long filter through one wide register. With no room for two, its sums take turns.

    That shows only where a multiply must wait for the one before it, as floats do.
    """

    def __init__(self, multiplier: Multiplier, taps: int) -> None:
        k, window = multiplier.k, _WINDOW_BITS // multiplier.dtype.bits
        self._multiplier = multiplier
        self._held: list[Variable] = []
        is_long = taps + multiplier.outputs > window
        if is_long and multiplier.accumulator.is_float and k.capacity(multiplier.dtype) <= 2 * window:
            self._held = [k.variable(each) for each in self.begin(None)]

    def begin(self, brought: Value | None) -> list[Value]:
        """Returns the sums that a vector of outputs starts from: zeros, or what the cascade has brought."""
        k, lanes, count = self._multiplier.k, self._multiplier.lanes, self._multiplier.count
        sums = [select(k.scalar(0), each, 0) for each in self._held]
        if brought is None:
            return sums or [k.zeros(self._multiplier.accumulator, lanes)] * count
        pieces = brought.grow(count * lanes).split(lanes)
        return [total + piece for total, piece in zip(sums, pieces, strict=False)] or pieces

    def end(self, sums: list[Value]) -> None:
        for held, total in zip(self._held, sums, strict=False):
            held.set(total)


class Window:
    """A window holds samples of a delay line in registers. Its outputs' own samples begin at `start`."""

    def __init__(self, multiplier: Multiplier, line: Buffer, start: Index) -> None:
        self._multiplier, self._line, self._start = multiplier, line, start
        self._loads: dict[int, Value] = {}
        self._cuts: dict[tuple[int, int], Value] = {}

    def samples(self, multiply: int, delay: int) -> Value:
        """Samples that fill more than a register are cut in whole registers, which later taps can share."""
        lanes, step, size = (
            self._multiplier.lanes,
            self._multiplier.step,
            _SHIFT_BITS // self._line.dtype.bits,
        )
        start, wanted = multiply * lanes - delay - (step - 1), lanes + step - 1
        if wanted <= size:
            return self._cut(start, wanted)
        return concat(self._cut(at, size) for at in range(start, start + wanted, size)).extract(0, wanted)

    def _cut(self, at: int, count: int) -> Value:
        if (at, count) not in self._cuts:
            width, end = self._multiplier.k.lanes(self._line.dtype), min(at + count, self._multiplier.outputs)
            loads = [self._loaded(each, width) for each in range(at - at % width, end, width)]
            # Only lanes of the multiplier that go unused lie past the outputs.
            own = concat(loads).extract(at % width, end - at) if end > at else self._loaded(0, width)
            self._cuts[at, count] = own.grow(count)
        return self._cuts[at, count]

    def _loaded(self, at: int, width: int) -> Value:
        if at not in self._loads:
            self._loads[at] = load(self._line, self._start + at, width)
        return self._loads[at]


class Table:
    """The taps lie in rows of one load each, and the taps of a factor are reversed, as the multiplier slides."""

    def __init__(self, multiplier: Multiplier, name: str, values: NDArray[Any], row: int) -> None:
        k, dtype, step = multiplier.k, multiplier.dtype_taps, multiplier.step
        self._multiplier, self._lanes, self._row = multiplier, k.lanes(dtype), min(k.lanes(dtype), row)
        factors = pad_to(values, self._row).reshape(dtype.shaped((-1, step)))[:, ::-1]
        rows = pad_to(factors.reshape(dtype.shaped((-1, self._row))), 1, self._lanes)
        self._buffer = k.constant(name, dtype, rows)

    def factor(self, first: Index, tap: int) -> Value:
        """`first` is the start of a row."""
        row = self._buffer.load((first // self._row + tap // self._row) * self._lanes, self._lanes)
        own = row.extract(tap % self._row, self._multiplier.step)
        return own if self._multiplier.slides else own.broadcast(self._multiplier.lanes)


class Run:
    """A run is taps that meet successive samples of one line, from `delay` samples back. It needs `reach` of them."""

    def __init__(
        self, multiplier: Multiplier, name: str, values: NDArray[Any], line: int, delay: int, unroll: bool
    ) -> None:
        self._multiplier, self._line, self._delay, self._unroll = multiplier, line, delay, unroll
        self._length, width = round_up(len(values), multiplier.step), multiplier.k.lanes(multiplier.dtype)
        self._block = _window_taps(multiplier, self._length)
        self._table = Table(multiplier, name, values, self._block)
        self.reach = delay + self._length - 1 + (width if self._block % width else 0)

    def add_to(self, sums: list[Value], lines: Sequence[Buffer], start: Index) -> list[Value]:
        multiplier, skew = self._multiplier, self._delay % self._multiplier.outputs
        totals = [multiplier.k.variable(each) for each in sums]
        for first, count in strips(multiplier.k, self._length, self._block, self._unroll):
            window = Window(multiplier, lines[self._line], start - first - (self._delay - skew))
            for taps in batched(range(0, count, multiplier.step), multiplier.group // multiplier.step):
                factors = [self._table.factor(first, tap) for tap in taps]
                for n, total in enumerate(totals):
                    total.set(multiplier(total, [window.samples(n, skew + tap) for tap in taps], factors))
        return [*totals]


def _window_taps(multiplier: Multiplier, length: int) -> int:
    """Says how many taps one window serves. The multiplies of a window share the registers that it has shifted."""
    if multiplier.is_emulated:
        return multiplier.group
    width, held = multiplier.k.lanes(multiplier.dtype), _WINDOW_BITS // multiplier.dtype.bits
    side_by_side = multiplier.slides and multiplier.outputs > multiplier.lanes >= width
    if side_by_side and length + multiplier.outputs > held:
        return width  # AMD's kernel loads into its register before one multiply could use the other's shift.
    return 2 * max(multiplier.outputs, multiplier.group)


class Mirrored:
    """Each tap of a symmetric filter meets two samples, which the core adds first. A middle tap meets one."""

    def __init__(
        self, multiplier: Multiplier, values: NDArray[Any], places: Sequence[Sequence[tuple[int, int]]]
    ) -> None:
        """`places` has the line and the delay of each tap's samples."""
        self._multiplier, self._places = multiplier, places
        self._table = Table(multiplier, "taps", values, multiplier.k.lanes(multiplier.dtype_taps))
        self.reach = max(delay for pair in places for _, delay in pair)

    def add_to(self, sums: list[Value], lines: Sequence[Buffer], start: Index) -> list[Value]:
        windows = [Window(self._multiplier, line, start) for line in lines]
        for taps in batched(range(len(self._places)), self._multiplier.group):
            factors = [self._table.factor(0, tap) for tap in taps for _ in self._places[tap]]
            places = [place for tap in taps for place in self._places[tap]]
            samples = ([windows[line].samples(n, delay) for line, delay in places] for n in range(len(sums)))
            sums = [
                mac_pre_added(total, own, factors, sign=[1] * len(places))
                for total, own in zip(sums, samples, strict=True)
            ]
        return sums
