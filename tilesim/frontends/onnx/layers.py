"""The importer sees a network as layers that read and write whole images in memory tiles."""

from dataclasses import dataclass, field
from math import inf
from typing import Any, Literal, NamedTuple

from numpy.typing import NDArray

from tilesim.machine.dtypes import DType, bfloat16

Pair = tuple[int, int]  # rows, then columns
Pattern = dict[str, Any]  # as a workload writes it


class Quantisation(NamedTuple):
    """The integer q stands for `scale * (q - zero)`."""

    scale: float
    zero: int


@dataclass(eq=False)
class Tensor:
    """A tensor is an image, [row, col, channel]. `channels` includes the padding that makes a pixel whole words."""

    name: str
    rows: int
    cols: int
    channels: int
    dtype: DType = bfloat16
    quantisation: Quantisation | None = None
    centred: bool = True  # stored as q - zero, as the kernels want; a port has q itself

    @property
    def pixels(self) -> int:
        return self.rows * self.cols

    @property
    def size(self) -> int:
        return self.pixels * self.channels

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.bytes


@dataclass(eq=False, kw_only=True)
class Layer:
    """A layer slides a window over its inputs, which it takes as images of `image` pixels."""

    name: str
    steps: list[str]  # what it does, for people
    origin: str = ""  # the name of the model's node that began it
    inputs: list[Tensor]
    output: Tensor
    image: Pair
    window: Pair = (1, 1)
    stride: Pair = (1, 1)
    padding: Pair = (0, 0)  # above and to the left; the output's size implies the rest
    pool: int = 1  # the side of a fused max-pool
    low: float = -inf
    high: float = inf

    @property
    def width(self) -> int:
        """The layer computes so many channels."""
        return self.output.channels

    @property
    def positions(self) -> Pair:
        """The layer's window, or its pool of windows, stops at so many rows and columns."""
        return self.output.rows, self.output.cols

    @property
    def title(self) -> str:
        """Diagnostics call the layer this."""
        steps = ", ".join(self.steps) + (f", from node `{self.origin}`" if self.origin else "")
        return f"`{self.name}` ({steps})" if self.steps else f"`{self.name}`"

    def span(self, axis: int, outputs: int) -> int:
        """The layer reads so many rows or columns for `outputs` of its output's."""
        return (outputs * self.pool - 1) * self.stride[axis] + self.window[axis]


@dataclass(eq=False, kw_only=True)
class Weighted(Layer):
    """Weights and biases are real numbers, with the output channel as their first axis."""

    weights: NDArray[Any]
    bias: NDArray[Any]
    grid: NDArray[Any] | None = None  # of quantised weights: each channel's are multiples of this


class Slices(NamedTuple):
    """One long sum is cut into slices. Each has `channels`, and starts so far on from the one before."""

    channels: int
    channel_step: int
    row_step: int = 0


@dataclass(eq=False, kw_only=True)
class Conv(Weighted):
    """This is a convolution or a dense layer. Weights are [filter, channel of its group, row, col]."""

    groups: int = 1
    slices: Slices | None = None  # if its groups are parts of one sum, which a `Sum` finishes


@dataclass(eq=False, kw_only=True)
class Depthwise(Weighted):
    """Weights are [channel, row, col]. With a window of one pixel it scales, shifts, clips or requantises."""


@dataclass(eq=False, kw_only=True)
class Sum(Layer):
    parts: int
    scales: NDArray[Any] | None  # of integer sums: the real value of 1, for each channel

    @property
    def width(self) -> int:
        return self.inputs[0].channels // self.parts


@dataclass(eq=False, kw_only=True)
class Pool(Layer):
    kind: Literal["max", "average"]
    inside: tuple[int, int, int, int] | None = None  # the pixels that count, if zeros would spoil the result


@dataclass(eq=False, kw_only=True)
class Mean(Layer):
    """The layer takes each channel's mean over the whole image, a band at a time."""

    @property
    def positions(self) -> Pair:
        return self.image


@dataclass(eq=False, kw_only=True)
class Add(Layer):
    pass


@dataclass(eq=False, kw_only=True)
class Softmax(Layer):
    classes: int
    log: bool


@dataclass(eq=False, kw_only=True)
class Convert(Layer):
    pass


@dataclass(eq=False, kw_only=True)
class Move(Layer):
    """A move is a link from one buffer to another, which takes no core."""

    pattern: Pattern | None = None  # None copies the image, with zeros round it if the output is larger


@dataclass(eq=False, kw_only=True)
class Skip(Move):
    """A skip fills a buffer, where frames wait while they go round some layers."""


@dataclass(eq=False)
class Port:
    name: str
    shape: tuple[int, ...]  # the model's own, with its batch
    tensor: Tensor
    pattern: Pattern | None = None  # by which an output reads its tensor, if not in order


@dataclass
class Network:
    grain: int  # channels come in multiples of this, which is a word of the narrowest type
    batch: int = 1  # images in a frame, which go through the layers one at a time
    inputs: list[Port] = field(default_factory=list)
    layers: list[Layer] = field(default_factory=list)  # each after those that it reads
    outputs: list[Port] = field(default_factory=list)
    names: set[str] = field(default_factory=set)

    def named(self, stem: str, numbered: bool = False) -> str:
        """The result is a name that nothing has yet."""
        number = int(numbered)
        while (name := f"{stem}{number or ''}") in self.names:
            number = max(number, int(not numbered)) + 1
        self.names.add(name)
        return name


def divisors(number: int, most: int) -> list[int]:
    return [n for n in range(1, min(number, most) + 1) if number % n == 0]
