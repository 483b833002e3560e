"""Each operator on data becomes places, a formula or layers."""

from collections.abc import Callable
from functools import reduce
from math import inf, prod
from typing import Any

import numpy as np

from tilesim.frontends.onnx.evaluation import evaluated
from tilesim.frontends.onnx.layered import attention, images, products
from tilesim.frontends.onnx.layered.formulas import Value, along, computed, power
from tilesim.frontends.onnx.layered.site import Site
from tilesim.frontends.onnx.layered.tensors import Tensor
from tilesim.frontends.onnx.nodes import FLOATS, REARRANGEMENTS, Constant, Node, integer_type
from tilesim.frontends.onnx.views import Unsupported

Results = list[Value | Constant]

# These only pick elements, so ONNX's reference can apply them to a table of places.
PICKING = (
    "Slice",
    "Split",
    "Gather",
    "GatherElements",
    "GatherND",
    "Expand",
    "Tile",
    "DepthToSpace",
    "SpaceToDepth",
)
COMPARISONS = "Greater", "GreaterOrEqual", "Less", "LessOrEqual"
_BINARY = {
    "Add": "add",
    "Sum": "add",
    "Mean": "add",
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
    "Softplus": "softplus",
    "Mish": "mish",
    "Exp": "exp",
    "Log": "log",
    "Sqrt": "sqrt",
    "Reciprocal": "reciprocal",
}


def _rearrange(site: Site) -> Value:
    if site.node.kind in ("Identity", "Dropout"):
        REARRANGEMENTS[site.node.kind](site.node, np.zeros(0))
        return site.value()
    return site.tensor().at(REARRANGEMENTS[site.node.kind](site.node, site.tensor().places))


def _pick(site: Site) -> Results:
    node, x = site.node, site.tensor()
    feeds = {
        name: node.constant(n).values if n else x.places for n, name in enumerate(node.proto.input) if name
    }
    node.consulted.update(node.attributes)
    found = evaluated(node.proto, feeds, node.opset)
    return [x.cut(places) if places.size else Constant(places.astype(np.float32)) for places in found]


def _binary(site: Site) -> Value:
    terms = [site.term(n) for n in range(len(site.values))]
    terms.sort(key=lambda term: len(terms) > 2 and isinstance(term, np.ndarray))
    result = reduce(lambda a, b: site.formula(_BINARY[site.node.kind], a, b), terms)
    assert not isinstance(result, np.ndarray)
    return site.formula("activation", result, scale=1 / len(terms)) if site.node.kind == "Mean" else result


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
        case "Elu":
            keys = {"function": "elu", "alpha": node.get("alpha", 1.0)}
        case "Not":
            keys = {"scale": -1, "offset": 1}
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
    condition, *sides = (site.term(n) for n in range(3))
    result = site.formula("where", condition, *sides)
    if isinstance(condition, np.ndarray) and condition.min() == condition.max():
        side = sides[0 if condition.all() else 1]
        return side if side.shape == result.shape and isinstance(side, Value) else result
    return result


def _is_nan(site: Site) -> Constant:
    """Exporters ask this of a softmax, to clear the rows that a mask hides wholly. The kernel has cleared them."""
    entry = site.tensor().entry
    while entry.use == "activation" and "function" not in entry.keys:  # it may have been quantised since
        entry = entry.inputs[0].entry
    if entry.use != "softmax":
        raise Unsupported("its input is not a softmax's result")
    return Constant(np.zeros(site.value().shape, bool))


def _compare(site: Site) -> Value:
    kind, operands = site.node.kind, (site.term(0), site.term(1))
    is_strict = kind in ("Greater", "Less")
    strict = site.formula("greater", *operands[:: 1 if kind.startswith("Greater") == is_strict else -1])
    return strict if is_strict else site.formula("activation", strict, scale=-1, offset=1)


def _prelu(site: Site) -> Value:
    above, below = (site.formula("activation", site.value(), **{end: 0}) for end in ("low", "high"))
    return site.formula("add", above, site.formula("multiply", below, site.term(1)))


def _reduce(site: Site) -> Value:
    node, x = site.node, site.value()
    given = np.ravel(node.setting("axes", 1, [])).astype(int).tolist()
    every = () if node.get("noop_with_empty_axes") else range(len(x.shape))
    axes, is_squared = (
        tuple(sorted(map(site.axis, given or every))),
        node.kind in ("ReduceL2", "ReduceSumSquare"),
    )
    result: Value
    if node.kind == "ReduceMax":
        result = images.reduced(site.draft, "max_pool", site.tensor(), axes)
    elif node.kind == "ReduceMin":
        negated = computed(site.draft, site.formula("activation", x, scale=-1))
        result = site.formula("activation", images.reduced(site.draft, "max_pool", negated, axes), scale=-1)
    else:
        result = site.formula("mean", site.formula("multiply", x, x) if is_squared else x, axes=axes)
    if node.kind == "ReduceSum" or is_squared:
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
    return site.formula("add", scaled, site.term(2)) if site.node.has(2) else scaled


def _skip_norm(site: Site) -> Results:
    """This is onnxruntime's norm of a sum, which it also gives. The simplified one has no offset."""
    node, is_centred = site.node, site.node.kind == "SkipLayerNormalization"
    total = site.formula("add", site.term(0), site.term(1))
    if node.has(3 + is_centred):
        total = site.formula("add", total, site.term(3 + is_centred))
    if any(node.proto.output[1:3]):
        raise Unsupported("it gives its means and deviations")
    x, use = computed(site.draft, total), "layer_norm" if is_centred else "rms_norm"
    normal = along(site.draft, use, x, (len(x.shape) - 1,), epsilon=node.get("epsilon", 1e-12))
    scaled = site.formula("multiply", normal, site.term(2))
    return [site.formula("add", scaled, site.term(3)) if is_centred and node.has(3) else scaled, x]


def _biased_gelu(site: Site) -> Value:
    x = site.formula("add", site.term(0), site.term(1)) if site.node.has(1) else site.value()
    return site.formula("activation", x, function="gelu")


def _quick_gelu(site: Site) -> Value:
    gate = site.formula("activation", site.value(), scale=site.node.get("alpha", 1.702), function="sigmoid")
    return site.formula("multiply", site.value(), gate)


def _instance_normalization(site: Site) -> Value:
    x, axes = site.value(), tuple(range(2, len(site.value().shape)))
    centred = site.formula("subtract", x, site.formula("mean", x, axes=axes))
    variance = site.formula("mean", site.formula("multiply", centred, centred), axes=axes)
    shifted = site.formula("add", variance, np.array(site.node.get("epsilon", 1e-5)))
    normal = site.formula("multiply", centred, power(shifted, -0.5, site.draft.origin))
    gain, bias = (site.node.reals(n).reshape(-1, *[1] * len(axes)) for n in (1, 2))
    return site.formula("add", site.formula("multiply", normal, gain), bias)


def _local_response(site: Site) -> Value:
    """A banded matrix sums the squares of neighbouring channels."""
    node, x, size = site.node, site.value(), site.node.get("size")
    channels = np.arange(x.shape[1])
    apart = channels - channels[:, np.newaxis]
    band = (-((size - 1) // 2) <= apart) & (apart <= size // 2)
    squares = computed(site.draft, site.formula("multiply", x, x))
    sums = site.draft.mixed(squares, 1, band * np.float32(node.get("alpha", 1e-4) / size), "matmul")
    base = site.formula("activation", sums, offset=node.get("bias", 1.0))
    return site.formula("multiply", x, power(base, -node.get("beta", 0.75), site.draft.origin))


def _batch_normalization(site: Site) -> Value:
    node, x = site.node, site.value()
    shape = (-1, *[1] * (len(x.shape) - 2)) if node.get("spatial", 1) else x.shape[1:]
    scale, bias, mean, variance = (node.reals(n).reshape(shape) for n in range(1, 5))
    gain = scale / np.sqrt(variance + node.get("epsilon", 1e-5))
    return site.formula("add", site.formula("multiply", x, gain), bias - mean * gain)


def _factor(site: Site, position: int, flipped: bool = False) -> Tensor | Constant:
    if site.values[position] is None:
        constant = site.node.constant(position)
        return constant.rearranged(lambda each: each.swapaxes(-1, -2)) if flipped else constant
    tensor = site.tensor(position)
    return tensor.at(tensor.places.swapaxes(-1, -2)) if flipped else tensor


def _gemm(site: Site) -> Value:
    node = site.node
    if node.get("transBatchA") or node.get("transBatchB"):
        raise Unsupported("it transposes a batch")
    result: Value = products.matmul(
        site.draft, _factor(site, 0, node.get("transA")), _factor(site, 1, node.get("transB"))
    )
    if (alpha := node.get("alpha", 1)) != 1:
        result = site.formula("activation", result, scale=alpha)
    if not site.node.has(2):
        return result
    bias, beta = site.term(2), node.get("beta", 1)
    return site.formula(
        "add",
        result,
        bias * beta if isinstance(bias, np.ndarray) else site.formula("activation", bias, scale=beta),
    )


def _einsum(site: Site) -> Value:
    if len(site.values) != 2 or "." in site.node.get("equation"):
        raise Unsupported("it has other than two operands, or an ellipsis")
    return products.einsum(site.draft, site.node.get("equation"), _factor(site, 0), _factor(site, 1))


def _unquantised(site: Site) -> Results:
    """Data that the model quantises as it runs stays as it is, with a scale of 1. `walk` knows which it is."""
    return [site.value(), Constant(np.ones((), np.float32)), Constant(np.zeros((), np.uint8))]


def _integer_matmul(site: Site) -> Value:
    right = site.tensor(1) if site.values[1] else products.integer_weights(site.node)
    return products.matmul(site.draft, site.tensor(), right)


def _n_bit_matmul(site: Site) -> Value:
    result = products.matmul(site.draft, site.tensor(), products.n_bit_weights(site.node))
    return site.formula("add", result, site.term(5)) if site.node.has(5) else result


def _concat(site: Site) -> Value:
    parts = [
        site.node.constant(n).values if value is None else site.tensor(n)
        for n, value in enumerate(site.values)
    ]
    return images.concat(site.draft, parts, range(len(parts[0].shape))[site.node.get("axis")])


def _quantise(site: Site) -> Value:
    """The integers are kept as the real numbers that they stand for. `walk` knows which they are."""
    step, zero = scale_and_zero(site.node)
    limits = np.iinfo(integer_type(site.node))
    return site.formula(
        "activation", site.value(), low=(limits.min - zero) * step, high=(limits.max - zero) * step, step=step
    )


def scale_and_zero(node: Node) -> tuple[float, float]:
    node.consulted.update(("axis", "output_dtype"))
    if (scale := node.reals(1)).size > 1:
        raise Unsupported("its data has a scale for each channel; only weights may")
    if scale.item() <= 0:
        raise ValueError(f"its scale is {scale.item()}")
    return scale.item(), node.reals(2).item() if node.has(2) else 0


def _cast(site: Site) -> Value:
    if site.node.get("to") not in FLOATS:
        raise Unsupported("it casts data to something other than a float")
    return site.value()


OPERATORS: dict[str, Callable[[Site], Value | Constant | Results]] = {
    **dict.fromkeys(REARRANGEMENTS, _rearrange),
    **dict.fromkeys(PICKING, _pick),
    **dict.fromkeys(_BINARY, _binary),
    **dict.fromkeys((*_UNARY, "Relu", "Neg", "Not", "LeakyRelu", "Elu", "HardSigmoid", "Clip"), _activation),
    **dict.fromkeys(
        ("ReduceMean", "ReduceSum", "ReduceSumSquare", "ReduceL2", "ReduceMax", "ReduceMin"), _reduce
    ),
    **dict.fromkeys(COMPARISONS, _compare),
    **dict.fromkeys(
        ("com.microsoft.SkipLayerNormalization", "com.microsoft.SkipSimplifiedLayerNormalization"), _skip_norm
    ),
    **dict.fromkeys(("com.microsoft.BiasGelu", "com.microsoft.FastGelu"), _biased_gelu),
    **dict.fromkeys(("Softmax", "LogSoftmax"), _softmax),
    **dict.fromkeys(("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"), _norm),
    **dict.fromkeys(
        ("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"),
        lambda site: images.pool(site.draft, site.node, site.tensor()),
    ),
    **dict.fromkeys(("Resize", "Upsample"), lambda site: images.resize(site.draft, site.node, site.tensor())),
    "Pad": lambda site: images.pad(site.draft, site.node, site.tensor()),
    **dict.fromkeys(
        ("Conv", "ConvInteger"), lambda site: products.conv(site.draft, site.node, site.tensor())
    ),
    "ConvTranspose": lambda site: products.conv_transpose(site.draft, site.node, site.tensor()),
    "MatMul": lambda site: products.matmul(site.draft, _factor(site, 0), _factor(site, 1)),
    **dict.fromkeys(("Gemm", "com.microsoft.FusedMatMul"), _gemm),
    "com.microsoft.QuickGelu": _quick_gelu,
    "Einsum": _einsum,
    "MatMulInteger": _integer_matmul,
    "com.microsoft.MatMulNBits": _n_bit_matmul,
    "Concat": _concat,
    "Pow": _power,
    "Where": _where,
    "IsNaN": _is_nan,
    "PRelu": _prelu,
    "InstanceNormalization": _instance_normalization,
    "LRN": _local_response,
    "BatchNormalization": _batch_normalization,
    "RotaryEmbedding": attention.rotary,
    "Attention": attention.attention,
    "QuantizeLinear": _quantise,
    "DynamicQuantizeLinear": _unquantised,
    "DequantizeLinear": Site.value,  # `walk` rescales the integers first
    "Cast": _cast,
}
