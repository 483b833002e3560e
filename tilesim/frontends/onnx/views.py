"""The builder grows a network, and keeps track of where each element of the model's tensors is stored.

Reshape, Flatten and Transpose only change that record. Data moves when a layer needs another layout.
"""

from dataclasses import replace
from math import prod
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx import reorder
from tilesim.frontends.onnx.layers import (
    Convert,
    Layer,
    Move,
    Network,
    Pattern,
    Port,
    Quantisation,
    Tensor,
    divisors,
)
from tilesim.kernel.library.common import round_up
from tilesim.machine.dtypes import DType, bfloat16, float32, int8, uint8
from tilesim.spec.frozen import frozen

L = TypeVar("L", bound=Layer)

MAX_ELEMENTS = 2**24
MIXES_BATCH = "it mixes the images of a batch; export with a batch of 1, or a free one"
_LONGEST_ROW = 2048  # of a vector that is stored as an image, so that a kernel can take it in pieces


class Unsupported(Exception):
    """The message says what about a node can't be imported."""


class Batched(Unsupported):
    """A window must slide over several images, so they must go through the network one at a time."""


class TooLarge(Exception):
    def __init__(self, elements: int) -> None:
        self.elements = elements


@frozen(eq=False)
class View:
    """A view is one of the model's tensors. `places` has its shape, and holds each element's position in `tensor`."""

    tensor: Tensor
    places: NDArray[Any]
    producer: Layer | None = None  # while nothing else sees its output, so that more can be fused into it
    owed: Quantisation | None = None  # to be applied once the layout is settled
    integer: DType | None = None  # between a QuantizeLinear and its DequantizeLinear

    @property
    def shape(self) -> tuple[int, ...]:
        return self.places.shape

    @property
    def quantisation(self) -> Quantisation | None:
        return self.owed or self.tensor.quantisation

    def at(self, places: NDArray[Any]) -> "View":
        return replace(self, places=places)


def places_in(rows: int, cols: int, stored: int, channels: int) -> NDArray[Any]:
    """These are the [row, col, channel] positions in an image that has `stored` channels."""
    if rows * cols * stored > MAX_ELEMENTS:
        raise TooLarge(rows * cols * stored)
    return np.arange(rows * cols * stored).reshape(rows, cols, stored)[..., :channels]


def converted(
    network: Network, tensor: Tensor, dtype: DType, quantisation: Quantisation | None = None
) -> Tensor:
    """A new layer converts `tensor` to another type, unless one does already."""
    if (tensor.dtype, tensor.quantisation) == (dtype, quantisation):
        return tensor
    for layer in network.layers:
        made = layer.output.dtype, layer.output.quantisation, layer.output.centred
        if isinstance(layer, Convert) and layer.inputs == [tensor] and made == (dtype, quantisation, True):
            return layer.output
    name = network.named("convert", numbered=True)
    output = replace(
        tensor, name=network.named(f"{name}_out"), dtype=dtype, quantisation=quantisation, centred=True
    )
    image = tensor.rows, tensor.cols
    network.layers.append(Convert(name=name, steps=[], inputs=[tensor], output=output, image=image))
    return output


class Builder:
    def __init__(self, network: Network) -> None:
        self.network = network
        self.origin = ""  # the name of the node in hand
        self._unshaped: set[Tensor] = set()  # inputs that no layer has read, so any image shape may suit
        self._moved: dict[tuple[Tensor, str], Tensor] = {}

    def stored(self, channels: int) -> int:
        return round_up(channels, self.network.grain)

    def input(self, name: str, shape: tuple[int, ...], dtype: DType) -> View:
        places = places_in(1, 1, prod(shape), prod(shape)).reshape(shape)
        tensor = Tensor(self.network.named(f"{name}_in"), 1, 1, places.size, dtype, centred=False)
        if not dtype.is_float:
            tensor.rows, tensor.cols, channels = self._as_vector(places).shape
            tensor.channels = self.stored(channels)
        self._unshaped.add(tensor)
        self.network.inputs.append(Port(name, self._batched(shape), tensor))
        view = View(tensor, places, integer=None if dtype.is_float else dtype)
        self._whole_words(tensor, view)
        return view

    def add(self, kind: type[L], stem: str, shape: tuple[int, ...], /, **fields: Any) -> View:
        """This adds a layer, and returns its output of `shape`, [row, col, channel]."""
        rows, cols, channels = shape
        places = places_in(rows, cols, self.stored(channels), channels)
        name = self.network.named(stem, numbered=True)
        output = Tensor(self.network.named(f"{name}_out"), rows, cols, self.stored(channels))
        self.network.layers.append(layer := kind(name=name, origin=self.origin, output=output, **fields))
        return View(output, places, layer)

    def add_pointwise(self, kind: type[L], stem: str, views: list[View], **fields: Any) -> View:
        """This adds a layer whose output is laid out as its inputs, which are settled."""
        first = views[0].tensor
        shape, inputs = (first.rows, first.cols, first.channels), [view.tensor for view in views]
        return self.add(kind, stem, shape, inputs=inputs, image=shape[:2], **fields).at(views[0].places)

    def image(self, view: View) -> Tensor:
        """The tensor holds `view`, whose shape is [row, col, channel], in that order."""
        tensor, (rows, cols, channels) = view.tensor, view.shape
        stored = self.stored(channels)
        in_order = np.array_equal(view.places, places_in(rows, cols, stored, channels))
        if in_order and tensor in self._unshaped and (stored == channels or self.network.batch == 1):
            tensor.rows, tensor.cols, tensor.channels = rows, cols, stored
        self._unshaped.discard(tensor)
        if not (in_order and (tensor.pixels, tensor.channels) == (rows * cols, stored)):
            # A DMA moves whole words, so only 32-bit elements can go one by one.
            tensor = self._move(converted(self.network, tensor, float32), view.places, stored)
        return converted(self.network, tensor, int8, view.quantisation) if view.quantisation else tensor

    def laid_out(self, view: View, order: NDArray[Any]) -> View:
        """`view` is stored as the image `order`, which holds indices into the flattened view."""
        tensor = self.image(view.at(view.places.reshape(-1)[order]))
        places = np.empty(order.size, np.int64)
        places[order] = places_in(order.shape[0], order.shape[1], tensor.channels, order.shape[2])
        return View(tensor, places.reshape(view.shape), view.producer if tensor is view.tensor else None)

    def settled(self, view: View, flat: bool = False) -> View:
        """`view` is put in a tensor that a layer can read as it is. One fresh from a port needs a layout."""
        if not self.is_raw(view):
            return self.laid_out(view, self.order_of(view)) if view.owed else view
        indices = np.arange(view.places.size).reshape(view.shape)
        if indices.ndim == 4 and len(indices) == 1 and not flat:
            return self.laid_out(view, indices[0].transpose(1, 2, 0))
        return self.laid_out(view, self._as_vector(np.argsort(view.places, axis=None)))

    def is_raw(self, view: View) -> bool:
        return view.tensor.dtype == float32

    def order_of(self, view: View) -> NDArray[Any]:
        """`view` is stored as this image, in the form that `laid_out` takes."""
        return np.argsort(view.places, axis=None).reshape(view.tensor.rows, view.tensor.cols, -1)

    def output(self, name: str, view: View) -> None:
        shape = self._batched(view.shape)
        if view.integer:
            self.network.outputs.append(
                Port(name, shape, self._whole_words(self._plain(view, view.integer), view))
            )
            return
        view = self.settled(view, flat=True) if view.owed else view
        in_order = np.array_equal(view.places.reshape(-1), np.arange(view.places.size))
        if self.network.batch > 1:  # only a frame's end can be padded, not each image's
            in_order &= view.tensor.size == view.places.size
        keeps_type = in_order and view.tensor.dtype == bfloat16
        tensor = view.tensor if keeps_type else converted(self.network, view.tensor, float32)
        self._unshaped.discard(tensor)
        pattern = None if in_order else _pattern(view.places)
        self.network.outputs.append(Port(name, shape, tensor, pattern))

    def _batched(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape if self.network.batch == 1 else (self.network.batch, *shape[1:])

    def _whole_words(self, tensor: Tensor, view: View) -> Tensor:
        if self.network.batch > 1 and tensor.size > view.places.size:
            raise Unsupported("its images are not whole words; export with a batch of 1, or a free one")
        return tensor

    def _plain(self, view: View, dtype: DType) -> Tensor:
        """The tensor holds the integers themselves, in the model's order."""
        if not view.quantisation:
            raise Unsupported("an integer input must go to a DequantizeLinear")
        scale, zero = view.quantisation
        real = View(converted(self.network, view.tensor, float32), self._as_vector(view.places))
        source, own = self.image(real), Quantisation(scale, zero + 128 * (dtype == uint8))
        last = self.add_pointwise(Convert, "convert", [View(source, real.places)], steps=[]).tensor
        last.dtype, last.quantisation, last.centred = dtype, own, False
        return last

    def _as_vector(self, places: NDArray[Any]) -> NDArray[Any]:
        """A vector is one pixel or, if that would be long, a column of pixels that need no padding."""
        lengths = [n for n in divisors(places.size, _LONGEST_ROW) if n == self.stored(n)]
        long = places.size > _LONGEST_ROW and lengths
        return places.reshape(-1, 1, lengths[-1] if long else places.size)

    def _move(self, source: Tensor, places: NDArray[Any], stored: int) -> Tensor:
        rows, cols, channels = places.shape
        pattern = (
            _pattern(places) if stored == channels else reorder.padded(places.reshape(-1, channels), stored)
        )
        if pattern is None:  # reorder first, and then pad
            packed = self._move(source, places, channels)
            return self._move(packed, places_in(rows, cols, channels, channels), stored)
        key = source, f"{pattern} {rows} {cols}"
        if key not in self._moved:
            name = self.network.named("reordered", numbered=True)
            self._moved[key] = output = Tensor(name, rows, cols, stored, float32)
            self.network.layers.append(
                Move(name=name, steps=[], inputs=[source], output=output, image=(rows, cols), pattern=pattern)
            )
        return self._moved[key]


def _pattern(places: NDArray[Any]) -> Pattern:
    pattern = reorder.strided(places)
    if pattern is None:
        raise Unsupported("the reshapes and transposes before it give an order that no nested loops visit")
    return pattern
