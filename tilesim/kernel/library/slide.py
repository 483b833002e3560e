"""Convolution and pooling both slide a window over a [row, col, channel] patch."""

from collections.abc import Iterator
from math import prod

from tilesim.dsl import Buffer, Builder, DType, Index
from tilesim.kernel.library.common import require_positive, strips
from tilesim.spec.frozen import frozen

_UNROLLED_TAPS = 9


@frozen
class Slide:
    """Each output has `filters` channels, and comes from `pool` x `pool` windows."""

    k: Builder
    patch: tuple[int, int]
    channels: int
    filters: int
    window: tuple[int, int]
    stride: int = 1
    pool: int = 1

    def __post_init__(self) -> None:
        require_positive(self.k, **{name: value for name, value in vars(self).items() if name != "k"})
        needed = [side + (self.pool - 1) * self.stride for side in self.window]
        message = (
            f"one output needs a patch of {needed} with this window, stride and pool, not {list(self.patch)}"
        )
        self.k.require(min(self.outputs) >= 1, message)
        self._declare_axes()

    @property
    def outputs(self) -> tuple[int, int]:
        """The output has so many rows and columns, after pooling."""
        rows, cols = (
            ((p - w) // self.stride + 1) // self.pool for p, w in zip(self.patch, self.window, strict=True)
        )
        return rows, cols

    @property
    def size(self) -> int:
        """The output has so many elements."""
        return prod(self.outputs) * self.filters

    @property
    def run(self) -> int:
        """One row of a window has so many inputs, which lie side by side in memory."""
        return self.window[1] * self.channels

    @property
    def pitch(self) -> int:
        return self.patch[1] * self.channels

    @property
    def macs(self) -> int:
        return self.size * self.pool**2 * self.window[0] * self.run

    def input(self, dtype: DType) -> Buffer:
        return self.k.input("in", dtype, self.patch[0] * self.pitch)

    def output(self, dtype: DType) -> Buffer:
        return self.k.output("out", dtype, self.size)

    def _declare_axes(self) -> None:
        """A call can take a wider patch, or a taller one."""
        (rows, cols), step = self.outputs, self.pool * self.stride
        across = {"in": (self.patch[0], step * self.channels), "out": (rows, self.filters)}
        self.k.axis("patch", self.patch, (0, step), cols, across)
        self.k.axis("patch", self.patch, (step, 0), rows, {"in": (1, step * self.pitch)})

    def corners(self, row: Index, col: Index) -> list[Index]:
        """Finds the start of each window that is pooled into an output."""
        return [
            self.source(row * self.pool + y, col * self.pool + x)
            for y in range(self.pool)
            for x in range(self.pool)
        ]

    def source(self, row: Index, col: Index, y: Index = 0, x: Index = 0) -> Index:
        """Finds the pixel that is `y` down and `x` across in a window."""
        return (row * self.stride + y) * self.pitch + (col * self.stride + x) * self.channels

    def target(self, row: Index, col: Index) -> Index:
        return (row * self.outputs[1] + col) * self.filters

    def by_pixel(self, lanes: int) -> Iterator[tuple[Index, Index, Index, int]]:
        """Loops over the outputs. It gives a row, a column, and the first and the count of some channels."""
        for row in self.k.loop(self.outputs[0]):
            for col in self.k.loop(self.outputs[1]):
                for first, count in strips(self.k, self.filters, lanes):
                    yield row, col, first, count

    def by_channel(self, lanes: int) -> Iterator[tuple[Index, Index, Index, int]]:
        """Loops as `by_pixel` does, but with the channels outermost."""
        for first, count in strips(self.k, self.filters, lanes):
            for row in self.k.loop(self.outputs[0]):
                for col in self.k.loop(self.outputs[1]):
                    yield row, col, first, count

    def taps(self) -> Iterator[tuple[Index, Index]]:
        """Loops over a window's rows and columns. A small window is unrolled."""
        height, width = self.window
        for y in range(height) if height * width <= _UNROLLED_TAPS else self.k.loop(height):
            for x in range(width) if width <= _UNROLLED_TAPS else self.k.loop(width):
                yield y, x
