"""Each operator on data becomes places, a formula or layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from math import inf, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.evaluation import evaluated, finite
from tilesim.frontends.onnx.layered import images, products
from tilesim.frontends.onnx.layered.formulas import Formula, Value, along, computed, power
from tilesim.frontends.onnx.layered.tensors import Draft, Tensor
from tilesim.frontends.onnx.nodes import FLOATS, REARRANGEMENTS, Constant, Node, integer_type
from tilesim.frontends.onnx.views import Unsupported

Term = Value | NDArray[Any]

# These only pick elements, so ONNX's reference can apply them to a table of places.
_PICKING = "Slice", "Split", "Gather", "Expand", "Tile", "DepthToSpace", "SpaceToDepth"
_BINARY = {
    "Add": "add",
    "Sum": "add",
    "Sub": "subtract",
    "Mul": "multiply",
    "Div": "divide",
    "Max": "maximum",
    "Min": "minimum",
}
_UNARY = {
    "Abs": "abs",
    "HardSwish": "hard_swish",
    "Sigmoid": "sigmoid",
    "Gelu": "gelu",
    "com.microsoft.Gelu": "gelu",
    "Tanh": "tanh",
    "Erf": "erf",
    "Exp": "exp",
    "Sqrt": "sqrt",
    "Reciprocal": "reciprocal",
}
_MASKED = 2.0**14  # a mask's lowest float may be taken for minus this, as no exponential tells them apart


@dataclass(frozen=True)
class Site:
    """A node's data is in `values`, and its constants are its own operands."""

    draft: Draft
    node: Node
    values: list[Value | None]
    is_boolean: list[bool]

    def value(self, position: int = 0) -> Value:
        if (value := self.values[position]) is None:
            raise Unsupported(
                f"its input `{self.node.proto.input[position]}` is a constant, where data is expected"
            )
        return value

    def tensor(self, position: int = 0) -> Tensor:
        return computed(self.draft, self.value(position))

    def term(self, position: int) -> Term:
        value = self.values[position]
        if (
            value is None
            and np.isnan(numbers := self.node.constant(position).values.astype(np.float64)).any()
        ):
            raise ValueError(f"`{self.node.proto.input[position]}` holds NaN")
        return numbers if value is None else value

    def has(self, position: int) -> bool:
        return position < len(self.values) and (self.values[position] is not None or self.node.has(position))

    def formula(self, use: str, *operands: Term, **keys: Any) -> Formula:
        return Formula(use, operands, keys, self.draft.origin)

    def axis(self, number: int) -> int:
        return range(len(self.value().shape))[number]


def _rearrange(site: Site) -> Value:
    if site.node.kind in ("Identity", "Dropout"):
        REARRANGEMENTS[site.node.kind](site.node, np.zeros(0))
        return site.value()
    return site.tensor().at(REARRANGEMENTS[site.node.kind](site.node, site.tensor().places))


def _pick(site: Site) -> list[Value]:
    node, x = site.node, site.tensor()
    feeds = {
        name: node.constant(n).values if n else x.places for n, name in enumerate(node.proto.input) if name
    }
    return [x.at(places) for places in evaluated(node.proto, feeds, node.opset)]


def _binary(site: Site) -> Value:
    terms = [site.term(n) for n in range(len(site.values))]
    terms.sort(key=lambda term: len(terms) > 2 and isinstance(term, np.ndarray))
    result = reduce(lambda a, b: site.formula(_BINARY[site.node.kind], a, b), terms)
    assert not isinstance(result, np.ndarray)
    return result


def _activation(site: Site) -> Value:
    node = site.node
    keys: dict[str, Any]
    match node.kind:
        case "Relu":
            keys = {"low": 0}
        case "Neg":
            keys = {"scale": -1}
        case "LeakyRelu":
            keys = {"function": "leaky_relu", "alpha": node.get("alpha", 0.01)}
        case "HardSigmoid":
            keys = {"scale": node.get("alpha", 0.2), "offset": node.get("beta", 0.5), "low": 0, "high": 1}
        case "Clip":
            bounds = {"low": node.setting("min", 1, -inf), "high": node.setting("max", 2, inf)}
            keys = {
                key: number
                for key, bound in bounds.items()
                if abs(number := float(np.ravel(bound)[0])) < 1e38
            }
        case _:
            keys = {"function": _UNARY[node.kind]}
    return site.formula("activation", site.value(), **keys)


def _power(site: Site) -> Value:
    if (exponent := site.node.reals(1)).size > 1:
        raise Unsupported("its exponent is not one number")
    return power(site.value(), exponent.item(), site.draft.origin)


def _where(site: Site) -> Value:
    """The condition is 0 or 1, so the result is `condition * a + (1 - condition) * b`."""
    condition, *sides = (site.term(n) for n in range(3))
    opposite = (
        1 - condition
        if isinstance(condition, np.ndarray)
        else site.formula("activation", condition, scale=-1, offset=1)
    )
    a, b = (
        share * finite(side)
        if isinstance(share, np.ndarray) and isinstance(side, np.ndarray)
        else site.formula("multiply", share, finite(side) if isinstance(side, np.ndarray) else side)
        for share, side in zip((condition, opposite), sides, strict=True)
    )
    return site.formula("add", a, b)


def _reduce(site: Site) -> Value:
    node, x = site.node, site.value()
    given = np.ravel(node.setting("axes", 1, [])).astype(int).tolist()
    if not given and node.get("noop_with_empty_axes"):
        return x
    axes = tuple(sorted(map(site.axis, given or range(len(x.shape)))))
    result: Value
    if node.kind == "ReduceMax":
        result = images.reduced(site.draft, "max_pool", site.tensor(), axes)
    else:
        result = site.formula(
            "mean", site.formula("multiply", x, x) if node.kind == "ReduceL2" else x, axes=axes
        )
    if node.kind in ("ReduceSum", "ReduceL2"):
        result = site.formula("activation", result, scale=prod(x.shape[axis] for axis in axes))
    if node.kind == "ReduceL2":
        result = site.formula("activation", result, function="sqrt")
    if node.get("keepdims", 1):
        return result
    tensor = computed(site.draft, result)
    return tensor.at(tensor.places.squeeze(axes))


def _softmax(site: Site) -> Value:
    node = site.node
    axis = site.axis(node.get("axis", -1 if node.opset >= 13 else 1))
    axes = (axis,) if node.opset >= 13 else tuple(range(axis, len(site.value().shape)))
    return along(site.draft, "softmax", site.tensor(), axes, log=node.kind == "LogSoftmax" or None)


def _norm(site: Site) -> Value:
    node, use = site.node, "layer_norm" if site.node.kind == "LayerNormalization" else "rms_norm"
    axes = tuple(range(site.axis(node.get("axis", -1)), len(site.value().shape)))
    normal = along(site.draft, use, site.tensor(), axes, epsilon=node.get("epsilon", 1e-5))
    scaled = site.formula("multiply", normal, site.term(1))
    return site.formula("add", scaled, site.term(2)) if site.has(2) else scaled


def _batch_normalization(site: Site) -> Value:
    node, x = site.node, site.value()
    shape = (-1, *[1] * (len(x.shape) - 2)) if node.get("spatial", 1) else x.shape[1:]
    scale, bias, mean, variance = (node.reals(n).reshape(shape) for n in range(1, 5))
    gain = scale / np.sqrt(variance + node.get("epsilon", 1e-5))
    return site.formula("add", site.formula("multiply", x, gain), bias - mean * gain)


def _factor(site: Site, position: int, flipped: bool = False) -> Tensor | Constant:
    if site.values[position] is None:
        constant = site.node.constant(position)
        return constant.rearranged(np.transpose) if flipped else constant
    tensor = site.tensor(position)
    return tensor.at(tensor.places.T) if flipped else tensor


def _gemm(site: Site) -> Value:
    node = site.node
    result: Value = products.matmul(
        site.draft, _factor(site, 0, node.get("transA")), _factor(site, 1, node.get("transB"))
    )
    if (alpha := node.get("alpha", 1)) != 1:
        result = site.formula("activation", result, scale=alpha)
    if not site.has(2):
        return result
    bias, beta = site.term(2), node.get("beta", 1)
    return site.formula(
        "add",
        result,
        bias * beta if isinstance(bias, np.ndarray) else site.formula("activation", bias, scale=beta),
    )


def _n_bit_matmul(site: Site) -> Value:
    result = products.matmul(site.draft, site.tensor(), products.n_bit_weights(site.node))
    return site.formula("add", result, site.term(5)) if site.has(5) else result


def _concat(site: Site) -> Value:
    parts = [site.node.reals(n) if value is None else site.tensor(n) for n, value in enumerate(site.values)]
    return images.concat(site.draft, parts, range(len(parts[0].shape))[site.node.get("axis")])


def _rotary(site: Site) -> Value:
    """The standard's RotaryEmbedding has its cosines and sines either by position, or picked already."""
    node, x = site.node, site.tensor()
    cos, sin = node.reals(1), node.reals(2)
    heads = (
        x
        if len(x.shape) == 4
        else x.reshaped(*x.shape[:2], node.get("num_heads"), -1).transposed((0, 2, 1, 3))
    )
    if node.get("interleaved") or 2 * cos.shape[-1] != heads.shape[-1]:
        raise Unsupported("it turns neighbouring elements, or only a part of each head")
    turns = np.concatenate([cos, sin], -1)
    turns = turns[node.constant(3).values] if site.has(3) else turns
    inputs = [site.draft.read(heads), site.draft.read(site.draft.constant(turns[:, np.newaxis]))]
    result = site.draft.add("rope", heads.shape, inputs)
    return result if len(x.shape) == 4 else result.transposed((0, 2, 1, 3)).reshaped(*x.shape)


def _attention(site: Site) -> Value:
    node, draft = site.node, site.draft
    if len(site.values) > 4 or node.get("softcap"):
        raise Unsupported("it has a cache of past keys, or a softcap")
    q, k, v = (
        x if len(x.shape) == 4 else x.reshaped(*x.shape[:2], node.get(count), -1).transposed((0, 2, 1, 3))
        for x, count in zip(
            map(site.tensor, range(3)), ("q_num_heads", "kv_num_heads", "kv_num_heads"), strict=True
        )
    )
    (batch, heads, queries, size), shared = q.shape, k.shape[1]
    k, v = (x.reshaped(batch, shared, 1, *x.shape[2:]) for x in (k, v))
    scores = products.matmul(
        draft, q.reshaped(batch, shared, -1, queries, size), k.at(k.places.swapaxes(-1, -2))
    )
    value = site.formula(
        "activation", scores.reshaped(batch, heads, queries, -1), scale=node.get("scale", size**-0.5)
    )
    if site.has(3):
        mask = site.term(3)
        if site.is_boolean[3]:  # true lets a key through
            mask = (
                (mask - 1) * _MASKED
                if isinstance(mask, np.ndarray)
                else site.formula("activation", mask, scale=_MASKED, offset=-_MASKED)
            )
        value = site.formula("add", value, mask)
    if node.get("is_causal"):
        value = site.formula("add", value, np.triu(np.full(value.shape[-2:], -_MASKED), 1))
    shares = along(draft, "softmax", computed(draft, value), (3,))
    result = products.matmul(draft, shares.reshaped(*scores.shape), v).reshaped(batch, heads, queries, -1)
    return (
        result
        if len(site.value().shape) == 4
        else result.transposed((0, 2, 1, 3)).reshaped(batch, queries, -1)
    )


def _quantise(site: Site) -> Value:
    """The integers are kept as the real numbers that they stand for. `walk` knows which they are."""
    step, zero = scale_and_zero(site.node)
    limits = np.iinfo(integer_type(site.node))
    return site.formula(
        "activation", site.value(), low=(limits.min - zero) * step, high=(limits.max - zero) * step, step=step
    )


def scale_and_zero(node: Node) -> tuple[float, float]:
    if (scale := node.reals(1)).size > 1:
        raise Unsupported("its data has a scale for each channel; only weights may")
    if scale.item() <= 0:
        raise ValueError(f"its scale is {scale.item()}")
    return scale.item(), node.reals(2).item() if node.has(2) else 0


def _cast(site: Site) -> Value:
    if site.node.get("to") not in FLOATS:
        raise Unsupported("it casts data to something other than a float")
    return site.value()


OPERATORS: dict[str, Callable[[Site], Value | list[Value]]] = {
    **dict.fromkeys(REARRANGEMENTS, _rearrange),
    **dict.fromkeys(_PICKING, _pick),
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys((*_UNARY, "Relu", "Neg", "LeakyRelu", "HardSigmoid", "Clip"), _activation),
    **dict.fromkeys(("ReduceMean", "ReduceSum", "ReduceL2", "ReduceMax"), _reduce),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), _norm),
    **dict.fromkeys(
        ("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"),
        lambda site: images.pool(site.draft, site.node, site.tensor()),
    ),
    **dict.fromkeys(("Resize", "Upsample"), lambda site: images.resize(site.draft, site.node, site.tensor())),
    "Pad": lambda site: images.pad(site.draft, site.node, site.tensor()),
    "Conv": lambda site: products.conv(site.draft, site.node, site.tensor()),
    "MatMul": lambda site: products.matmul(site.draft, _factor(site, 0), _factor(site, 1)),
    "Gemm": _gemm,
    "com.microsoft.MatMulNBits": _n_bit_matmul,
    "Concat": _concat,
    "Pow": _power,
    "Where": _where,
    "BatchNormalization": _batch_normalization,
    "RotaryEmbedding": _rotary,
    "Attention": _attention,
    "QuantizeLinear": _quantise,
    "DequantizeLinear": Site.value,  # `walk` rescales the integers first
    "Cast": _cast,
}
