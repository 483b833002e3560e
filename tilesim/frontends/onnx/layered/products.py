"""Convolutions and matrix products keep their 4-bit or 8-bit weights, where a kernel can take them as they are."""

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.geometry import Axis, dilations_of, window_axes
from tilesim.frontends.onnx.layered.images import as_images, as_model, per_channel, sliding_keys
from tilesim.frontends.onnx.layered.tensors import Draft, Tensor, loops_of, spread
from tilesim.frontends.onnx.nodes import Constant, Node
from tilesim.frontends.onnx.views import Unsupported
from tilesim.kernel.library.common import round_up
from tilesim.mapping.layers.network import GROUP_MULTIPLE, PAIR
from tilesim.spec.frozen import frozen

Array = NDArray[Any]


@frozen(eq=False)
class Quantised(Constant):
    """`values` are `(q - zero) * grid`, where q and `zero` are signed integers of so many bits."""

    zero: Array | None = None
    bits: int = 8

    def rearranged(self, how: Callable[[Array], Array]) -> "Quantised":
        assert self.grid is not None and self.zero is not None
        return Quantised(how(self.values), how(self.grid), how(self.zero), self.bits)


def quantised(q: Array, scale: Array, zero: Array, bits: int, signed: bool) -> Quantised:
    """`scale` and `zero` broadcast to the shape of `q`."""
    values = (q.astype(np.float32) - zero.astype(np.float32)) * scale.astype(np.float32)
    middle = 0 if signed else 2 ** (bits - 1)
    points = (zero.astype(np.int16) - middle).astype(np.int8)
    return Quantised(
        values, np.broadcast_to(scale.astype(np.float32), q.shape), np.broadcast_to(points, q.shape), bits
    )


def dequantise(node: Node) -> Constant:
    q, scale = node.constant(0).values, node.reals(1)
    zero = node.constant(2).values if node.has(2) else np.zeros_like(scale)
    axis, block = node.get("axis", 1), node.get("block_size")

    def repeated(numbers: Array) -> Array:
        if block:
            return numbers.repeat(block, axis).take(range(q.shape[axis]), axis)
        return numbers.reshape([-1 if numbers.size > 1 and n == axis % q.ndim else 1 for n in range(q.ndim)])

    bits = {"int4": 4, "uint4": 4, "int8": 8, "uint8": 8}.get(q.dtype.name)
    if bits is None:
        return Constant((q.astype(np.float64) - repeated(zero).astype(np.float64)) * repeated(scale))
    return quantised(q, repeated(scale), repeated(zero), bits, signed=q.dtype.name[0] == "i")


def block_table(node: Node) -> Constant:
    """This is the table of onnxruntime's GatherBlockQuantized, as floats."""
    q, axis, block = node.constant(0).values, node.get("quantize_axis", 1), node.get("block_size", 128)
    scale, bits = node.constant(2).values, node.get("bits", 4)
    is_bytes = q.dtype == np.uint8
    zero = node.constant(3).values if node.has(3) else np.full(scale.shape, is_bytes * 2.0 ** (bits - 1))
    if is_bytes:
        q, zero = _unpacked(q, bits), _unpacked(zero, bits) if node.has(3) else zero
    owners = np.arange(q.shape[axis]) // block
    steps = q.astype(np.float32) - zero.astype(np.float32).take(owners, axis)
    return Constant((steps * scale.take(owners, axis)).astype(scale.dtype))


def _unpacked(packed: Array, bits: int) -> Array:
    """Each byte along the last axis holds several numbers, the first in its lowest bits."""
    shifts = np.arange(0, 8, bits, dtype=np.uint8)
    return np.asarray(packed[..., np.newaxis] >> shifts & 2**bits - 1).reshape(*packed.shape[:-1], -1)


def integer_weights(node: Node) -> Constant:
    """These are the weights of MatMulInteger or ConvInteger, less their zero point. Their scale comes later."""
    q = node.constant(1).values
    zero = node.constant(3).values if node.has(3) else np.zeros((), q.dtype)
    zero = zero.reshape(-1, *[1] * (q.ndim - 1)) if node.kind == "ConvInteger" else zero
    return quantised(q, np.ones(()), zero, 8, signed=q.dtype == np.int8)


def n_bit_weights(node: Node) -> Constant:
    """These are the weights of onnxruntime's MatMulNBits, as [input, output]."""
    inputs, outputs, bits, block = (node.get(name) for name in ("K", "N", "bits", "block_size"))
    if bits not in (4, 8) or node.has(4):
        raise Unsupported("it has other than 4 or 8 bits, or an order of groups")

    def unpacked(packed: Array, count: int) -> Array:
        return _unpacked(packed.reshape(outputs, -1), bits)[:, :count]

    def repeated(numbers: Array) -> Array:
        return numbers.reshape(outputs, -1).repeat(block, 1)[:, :inputs]

    scale, q = node.reals(2).reshape(outputs, -1), unpacked(node.constant(1).values, inputs)
    zero = node.constant(3).values if node.has(3) else np.full(scale.shape, 2.0 ** (bits - 1))
    zero = unpacked(zero, scale.shape[1]) if zero.dtype == np.uint8 else zero.astype(np.float32)
    if (zero % 1).any() or zero.min() < 0 or zero.max() >= 2**bits:
        return Constant(((q - repeated(zero)) * repeated(scale)).T)
    return quantised(q, repeated(scale), repeated(zero), bits, signed=False).rearranged(np.transpose)


def _weight_keys(weights: Constant, grouped: bool) -> dict[str, Any]:
    """The filters are the first axis. Weights whose scales follow no pattern that a kernel has become floats."""
    values = weights.values.astype(np.float32)
    if not np.isfinite(values).all():
        raise ValueError("its weights hold NaN or infinity")
    plain = {"filters": len(values), "weights": values}
    if not isinstance(weights, Quantised) or weights.grid is None or weights.zero is None:
        return plain
    grid, zero = weights.grid.reshape(len(values), -1), weights.zero.reshape(len(values), -1)
    changes = np.flatnonzero(((grid[:, 1:] != grid[:, :-1]) | (zero[:, 1:] != zero[:, :-1])).any(0)) + 1
    group = int(np.gcd.reduce([*changes, grid.shape[1]]))
    if len(changes) and (not grouped or group % GROUP_MULTIPLE):
        return plain
    q = np.rint(values / np.where(weights.grid == 0, 1, weights.grid)) + weights.zero
    keys = plain | {"weights": q.astype(np.int8), "bits": weights.bits, "scales": grid[:, ::group]}
    return keys | {
        "zeros": zero[:, ::group] if zero.any() else None,
        "group": group if len(changes) else None,
    }


def _scattered(weights: Constant, columns: Array, width: int) -> Constant:
    """The inputs, which are the second axis, move to these columns of a wider one. The rest are zeros."""
    values = np.zeros((len(weights.values), width, *weights.shape[2:]), np.float32)
    np.add.at(values.swapaxes(0, 1), columns, weights.values.swapaxes(0, 1))
    if not isinstance(weights, Quantised) or len(set(columns.tolist())) < len(columns):
        return Constant(values)
    nearest = np.zeros(width, int)
    nearest[columns] = np.arange(len(columns))
    moved = weights.rearranged(lambda each: each[:, nearest])
    return Quantised(values, moved.grid, moved.zero, weights.bits)


def _as_stored(x: Tensor, weights: Constant) -> tuple[Tensor, Constant]:
    """Where each row's elements lie out of order, the weights are reordered and the data is not."""
    loops = loops_of(x.places)
    if (loops and (loops.is_whole_words or x.entry.on_host)) or not (found := spread(x)):
        return x, weights
    runs, columns = found
    return runs, _scattered(weights, columns, runs.shape[-1])


def conv(draft: Draft, node: Node, x: Tensor) -> Tensor:
    images, groups, is_float = as_images(x), node.get("group", 1), node.kind == "Conv"
    weights = node.constant(1) if is_float else integer_weights(node)
    gaps = dilations_of(node, weights.shape[2:])
    spans = tuple((side - 1) * gap + 1 for side, gap in zip(weights.shape[2:], gaps, strict=True))
    axes, filters, channels = window_axes(node, x.shape[2:], spans), len(weights.values), x.shape[1]
    if groups < 1 or weights.shape[1] * groups != channels or filters % groups:
        raise ValueError(
            f"weights of {list(weights.shape)} in {groups} groups don't suit {channels} channels"
        )
    weights = weights.rearranged(lambda each: each.reshape(*each.shape[:2], -1, each.shape[-1]))
    bias = node.reals(2).reshape(filters).astype(np.float32) if is_float and node.has(2) else None
    return as_model(_convolved(draft, images, weights, bias, axes, [1, *gaps][-2:], groups), x)


def _convolved(
    draft: Draft,
    images: Tensor,
    weights: Constant,
    bias: Array | None,
    axes: list[Axis],
    gaps: list[int],
    groups: int,
) -> Tensor:
    filters, channels = len(weights.values), images.shape[-1]
    if groups == channels == filters > 1:
        taps = np.zeros((filters, axes[0].window, axes[1].window), np.float32)
        taps[:, :: gaps[0], :: gaps[1]] = _weight_keys(Constant(weights.values), False)["weights"][:, 0]
        return per_channel(draft, "depthwise", images, axes, weights=taps, bias=bias)
    if groups > 1 and (channels % (PAIR * groups) or filters % (PAIR * groups)):
        owners = (
            np.arange(filters)[:, np.newaxis] * groups // filters == np.arange(channels) * groups // channels
        )
        weights = weights.rearranged(lambda each: np.tile(each, (1, groups, 1, 1)))
        weights.values[~owners], groups = 0, 1
    if groups == 1:
        images, weights = _as_stored(images, weights)
    keys = sliding_keys(axes) | {
        "window": list(weights.shape[2:]),
        "dilation": gaps if max(gaps) > 1 else None,
    }
    keys |= _weight_keys(weights, grouped=False) | {"bias": bias, "groups": groups if groups > 1 else None}
    ends = [axis.size + axis.overhang if -axis.overhang >= axis.stride else axis.size for axis in axes]
    read = draft.read(images.at(images.places[:, : ends[0], : ends[1]]))
    return draft.add("conv", (images.shape[0], axes[0].outputs, axes[1].outputs, filters), [read], **keys)


def conv_transpose(draft: Draft, node: Node, x: Tensor) -> Tensor:
    """An ordinary convolution makes a square of pixels for each of the input's, as more filters."""
    if node.get("output_shape") or node.get("auto_pad", "NOTSET") not in ("", "NOTSET", "VALID"):
        raise Unsupported("it leaves its padding to be worked out; give it `pads`")
    images, written, groups, rank = as_images(x), node.reals(1), node.get("group", 1), len(x.shape) - 2
    gaps, pads = [1, *dilations_of(node, written.shape[2:])][-2:], node.get("pads") or [0] * 2 * rank
    strides, extras = (
        [least, least, *node.get(key, [])][-2:] for key, least in (("strides", 1), ("output_padding", 0))
    )
    written = written.reshape(groups, x.shape[1] // groups, written.shape[1], -1, written.shape[-1])
    filters, spans = groups * written.shape[2], (np.array(written.shape[3:]) - 1) * gaps + 1
    taps = -(-(spans + extras) // strides)
    dense = np.zeros((groups, written.shape[1], round_up(filters, PAIR), *taps * strides))
    for group, own in enumerate(np.split(np.arange(filters), groups)):
        dense[group, :, own[0] : own[-1] + 1, : spans[0] : gaps[0], : spans[1] : gaps[1]] = written[group]
    phases = dense.reshape(x.shape[1], -1, taps[0], strides[0], taps[1], strides[1])[:, :, ::-1, :, ::-1]
    weights = phases.transpose(3, 5, 1, 0, 2, 4).reshape(-1, x.shape[1], *taps)
    bias = (
        np.tile(np.pad(node.reals(2), (0, filters % PAIR)), prod(strides)).astype(np.float32)
        if node.has(2)
        else None
    )
    axes = [
        Axis(size, n, 1, n - 1, n - 1, size + n - 1)
        for size, n in zip(images.shape[1:3], taps.tolist(), strict=True)
    ]
    squares = _convolved(draft, images, Constant(weights), bias, axes, [1, 1], 1)
    batch, rows, cols, _ = squares.shape
    full = squares.reshaped(batch, rows, cols, *strides, -1).transposed((0, 1, 3, 2, 4, 5))
    full = full.reshaped(batch, rows * strides[0], cols * strides[1], -1)
    (top, left), after = [0, *pads[:rank]][-2:], [0, *pads[rank:]][-2:]
    bottom, right = (np.array(images.shape[1:3]) - 1) * strides + spans + extras - after
    return as_model(full.cut(full.places[:, top:bottom, left:right, :filters]), x)


def einsum(draft: Draft, equation: str, a: Tensor | Constant, b: Tensor | Constant) -> Tensor:
    """The axes of two operands are sorted into those of a matrix product."""
    given, arrow, result = equation.replace(" ", "").partition("->")
    left, right = given.split(",")
    plain = all(len(set(each)) == len(each) for each in (left, right)) and set(left) ^ set(right) <= set(
        result
    )
    if not (arrow and plain):
        raise Unsupported(f"its equation `{equation}` is not a matrix product with named axes")
    sizes = dict(zip(left + right, a.shape + b.shape, strict=True))
    batch, inner = ([n for n in left if n in right and (n in result) == kept] for kept in (True, False))
    rows, cols = ([n for n in own if n not in other] for own, other in ((left, right), (right, left)))

    def arranged(x: Tensor | Constant, names: str, *groups: list[str]) -> Tensor | Constant:
        order = [names.index(n) for group in (batch, *groups) for n in group]
        shape = *(sizes[n] for n in batch), *(prod(sizes[n] for n in group) for group in groups)
        if isinstance(x, Constant):
            return x.rearranged(lambda values: values.transpose(order).reshape(shape))
        return x.transposed(order).reshaped(*shape)

    product, names = (
        matmul(draft, arranged(a, left, rows, inner), arranged(b, right, inner, cols)),
        batch + rows + cols,
    )
    return product.reshaped(*(sizes[n] for n in names)).transposed([*map(names.index, result)])


def matmul(draft: Draft, a: Tensor | Constant, b: Tensor | Constant) -> Tensor:
    """This is NumPy's `matmul`. At least one operand is data."""
    if a.shape[-1:] != b.shape[-2:][:1] or not a.shape:
        raise ValueError(f"it multiplies {list(a.shape)} by {list(b.shape)}")
    outer = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = *outer, *a.shape[-2:-1], *b.shape[1:][-1:]
    if isinstance(a, Tensor) and isinstance(b, Constant) and np.prod(b.shape[:-2]) == 1:
        return _dense(draft, a, b.rearranged(lambda each: each.reshape(a.shape[-1], -1).T)).reshaped(*shape)
    left, right = (each if isinstance(each, Tensor) else draft.constant(each.values) for each in (a, b))
    left = left.reshaped(1, -1) if len(left.shape) == 1 else left
    right = right.reshaped(-1, 1) if len(right.shape) == 1 else right
    flipped = right.order[-1] == len(right.shape) - 2
    inputs = [draft.read(left), draft.read(right.at(right.places.swapaxes(-1, -2)) if flipped else right)]
    product = draft.add(
        "matmul", (*outer, left.shape[-2], right.shape[-1]), inputs, transposed=flipped or None
    )
    return product.reshaped(*shape)


def _dense(draft: Draft, x: Tensor, weights: Constant) -> Tensor:
    """`weights` are [output, input]. The rows keep the order in which they are stored."""
    order = [*(axis for axis in x.order if axis != len(x.shape) - 1), len(x.shape) - 1]
    rows, weights = _as_stored(x.transposed(order), weights)
    shape = *rows.shape[:-1], len(weights.values)
    return draft.add("matmul", shape, [draft.read(rows)], **_weight_keys(weights, grouped=True)).transposed(
        np.argsort(order)
    )
