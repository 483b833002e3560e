"""Pointwise nodes and means wait as formulas until their result is needed.

Exporters spell GELU, SiLU or a norm out in many ways. So a formula is recognised by its values, not by its form.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import erf, inf, prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.frontends.onnx.evaluation import finite
from tilesim.frontends.onnx.layered.images import mean
from tilesim.frontends.onnx.layered.tensors import Draft, Tensor
from tilesim.mapping.layers.network import Shape

Array = NDArray[Any]
Keys = dict[str, Any]

_LARGEST = 32  # nodes of a formula that is worth probing
_LONGEST_ROW = 2**12  # a norm that is spelled out stays so beyond this, as a core might not hold its rows
_STEEP = 2.0**60  # a difference times this is at least 1, or at most 0
_MAGNITUDES = np.concatenate([np.geomspace(1e-4, 1e9, 60), np.linspace(0.1, 8, 80)])
_PROBE = np.unique([*-_MAGNITUDES, 0, *_MAGNITUDES])


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _erf(x: Array) -> Array:
    return np.asarray(np.vectorize(erf, otypes=[float])(x))


FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "abs": np.abs,
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "sigmoid": _sigmoid,
    "silu": lambda x: x * _sigmoid(x),
    "gelu": lambda x: x / 2 * (1 + _erf(x / np.sqrt(2))),
    "tanh": np.tanh,
    "erf": _erf,
    "softplus": lambda x: np.logaddexp(0, x),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "reciprocal": np.reciprocal,
}
_BELOW_ZERO: dict[str, Callable[[Array], Array]] = {
    "leaky_relu": np.positive,
    "elu": np.expm1,
}  # times `alpha`


def _tanh_gelu(x: Array) -> Array:
    return np.asarray(x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))))


@dataclass(eq=False)
class Formula:
    """`use` is `activation` with its `keys`, `mean` over `axes`, or NumPy's name for an operation."""

    use: str
    operands: tuple["Formula | Tensor | Array", ...]
    keys: Keys = field(default_factory=dict)
    origin: str = ""
    made: Tensor | None = None
    shape: Shape = field(init=False)
    depth: int = field(init=False)  # of the nodes that still wait

    def __post_init__(self) -> None:
        shape = np.broadcast_shapes(*(operand.shape for operand in self.operands))
        self.shape = tuple(
            1 if axis in self.keys.get("axes", ()) else size for axis, size in enumerate(shape)
        )
        waiting = [each for each in self.operands if isinstance(each, Formula) and each.made is None]
        self.depth = 1 + max((each.depth for each in waiting), default=0)

    @property
    def is_long(self) -> bool:
        return self.depth > _LARGEST


Value = Formula | Tensor


def activated(x: Array, keys: Keys) -> Array:
    """This is what an `activation` layer with these keys computes."""
    x, function = x * keys.get("scale", 1) + keys.get("offset", 0), keys.get("function")
    if function in _BELOW_ZERO:
        x = np.where(x < 0, keys["alpha"] * _BELOW_ZERO[function](x), x)
    elif function:
        x = FUNCTIONS[function](x)
    x = np.clip(x, keys.get("low", -inf), keys.get("high", inf))
    return np.rint(x / keys["step"]) * keys["step"] if "step" in keys else x


def computed(draft: Draft, value: Value) -> Tensor:
    """The layers that compute a formula are added to the draft, once."""
    if isinstance(value, Tensor):
        return value
    if value.made is None:
        outer, draft.origin = draft.origin, value.origin
        value.made = _recognised(draft, value) or _spelled_out(draft, value)
        draft.origin = outer
    return value.made


def activation(draft: Draft, x: Tensor, keys: Keys) -> Tensor:
    whole = Tensor.of(x.entry)
    if x.places.size >= whole.places.size and not x.entry.on_host:  # it may then join the layer before
        return x.within(
            draft.add("activation", whole.shape, [draft.read(whole)], keys.get("function", ""), **keys)
        )
    shape, x = x.shape, x.reshaped(*(x.shape or (1,)))
    rows = x.transposed(x.order)
    result = draft.add("activation", rows.shape, [draft.read(rows)], keys.get("function", ""), **keys)
    return result.transposed(np.argsort(x.order)).reshaped(*shape)


def along(draft: Draft, use: str, x: Tensor, axes: tuple[int, ...], **keys: Any) -> Tensor:
    """A layer works on rows that run along `axes`."""
    order = [*(axis for axis in x.order if axis not in axes), *axes]
    rows = x.transposed(order)
    flat = rows.reshaped(*rows.shape[: -len(axes)], -1)
    result = draft.add(use, flat.shape, [draft.read(flat)], **keys)
    return result.reshaped(*rows.shape).transposed(np.argsort(order))


def _by_arithmetic(formula: Formula) -> Formula:
    """A truth is 0 or 1. A comparison magnifies a difference, and a choice is a sum of two products."""

    def of(use: str, *operands: Value | Array, **keys: Any) -> Formula:
        return Formula(use, operands, keys, formula.origin)

    def times(a: Value | Array, b: Value | Array) -> Value | Array:
        return (
            np.asarray(a * b)
            if isinstance(a, np.ndarray) and isinstance(b, np.ndarray)
            else of("multiply", a, b)
        )

    first, *others = (finite(each) if isinstance(each, np.ndarray) else each for each in formula.operands)
    if formula.use == "greater":
        return of("activation", of("subtract", first, *others), scale=_STEEP, low=0, high=1)
    opposite = (
        np.asarray(1 - first)
        if isinstance(first, np.ndarray)
        else of("activation", first, scale=-1, offset=1)
    )
    return of("add", times(first, others[0]), times(opposite, others[1]))


def _spelled_out(draft: Draft, formula: Formula) -> Tensor:
    if formula.use in ("greater", "where"):
        return computed(draft, _by_arithmetic(formula))
    operands = [each if isinstance(each, np.ndarray) else computed(draft, each) for each in formula.operands]
    tensors = [each for each in operands if isinstance(each, Tensor)]
    if formula.use == "activation":
        return activation(draft, tensors[0], formula.keys)
    if formula.use == "mean":
        return mean(draft, tensors[0], formula.keys["axes"])
    shape = formula.shape or (1,)
    aligned = [tensor.reshaped(*[1] * (len(shape) - len(tensor.shape)), *tensor.shape) for tensor in tensors]
    # The result is laid out as the largest operand is, unless the host can lay that one out either way.
    leader = max(aligned, key=lambda tensor: (tensor.places.size, not tensor.entry.on_host))
    order = leader.order if leader.shape == shape else list(range(len(shape)))
    inputs = []
    for operand in operands:
        if isinstance(operand, Tensor):
            inputs.append(draft.read(aligned.pop(0).transposed(order)))
        else:
            values = operand.reshape(*[1] * (len(shape) - operand.ndim), *operand.shape).transpose(order)
            inputs.append(draft.read(draft.constant(values)))
    result = draft.add(formula.use, tuple(shape[axis] for axis in order), inputs)
    return result.transposed(np.argsort(order)).reshaped(*formula.shape)


def _recognised(draft: Draft, formula: Formula) -> Tensor | None:
    """The formula may be one activation or one norm of something that it is built from."""
    for source in _sources(formula):
        inside = list(_between(formula, source))
        leaves = [
            each for node in inside for each in node.operands if not any(each is x for x in (*inside, source))
        ]
        if source.shape != formula.shape or not all(
            isinstance(each, np.ndarray) and each.size == 1 for each in leaves
        ):
            continue
        numbers = [float(each.item()) for each in leaves if isinstance(each, np.ndarray)]
        means = {node.keys["axes"] for node in inside if node.use == "mean"}
        if not means and (keys := _as_activation(formula, source, inside)) is not None:
            x = computed(draft, source)
            return activation(draft, x, keys) if keys else x
        if len(means) == 1 and (found := _as_norm(formula, source, numbers)):
            x, (axes,) = computed(draft, source), means
            if x.entry.on_host or (x.order[-1] in axes and prod(x.shape[n] for n in axes) <= _LONGEST_ROW):
                return along(draft, found[0], x, axes, epsilon=found[1])
    return None


def _sources(formula: Formula) -> list[Value]:
    """These are the values that the formula is built from, the furthest first."""
    depths: dict[Value, int] = {}
    level: list[Formula] = [formula]
    for depth in range(1, _LARGEST):
        values = dict.fromkeys(
            each for node in level for each in node.operands if not isinstance(each, np.ndarray)
        )
        depths |= dict.fromkeys(values, depth)
        level = [each for each in values if isinstance(each, Formula) and each.made is None]
        if len(depths) > _LARGEST:
            break
    return sorted(depths, key=lambda value: -depths[value])


def _between(formula: Formula, source: Value) -> Iterator[Formula]:
    seen, waiting = {formula}, [formula]
    while waiting and len(seen) <= _LARGEST:
        yield (node := waiting.pop())
        for each in node.operands:
            if isinstance(each, Formula) and each is not source and each not in seen and each.made is None:
                seen.add(each)
                waiting.append(each)


def _value(formula: Formula, known: dict[Value, Array]) -> Array:
    """`known` has the source's values. A mean runs along their last axis."""
    if formula not in known:
        operands = [
            each.reshape(())
            if isinstance(each, np.ndarray)
            else known[each]
            if isinstance(each, Tensor)
            else _value(each, known)
            for each in formula.operands
        ]
        if formula.use == "activation":
            known[formula] = activated(operands[0], formula.keys)
        elif formula.use == "mean":
            known[formula] = operands[0].mean(-1, keepdims=True)
        else:
            known[formula] = np.asarray(getattr(np, formula.use)(*operands), float)
    return known[formula]


def _as_activation(formula: Formula, source: Value, inside: list[Formula]) -> Keys | None:
    if inside == [formula] and formula.use == "activation":
        return formula.keys
    if any("step" in node.keys for node in inside):
        return None
    y = _value(formula, {source: _PROBE})
    for name, function in (*FUNCTIONS.items(), ("gelu", _tanh_gelu)):
        if _alike(y, function(_PROBE)):
            return {"function": name}
    if (line := _as_line(y, _value(formula, {source: np.zeros(1)}).item())) is not None:
        return line
    for name, below in _BELOW_ZERO.items():
        keys = {"function": name, "alpha": float(y[0] / below(_PROBE[0]))}
        if _alike(y, activated(_PROBE, keys)):
            return keys
    return None


def _as_line(y: Array, at_zero: float) -> Keys | None:
    """The probe's results may lie on a straight line, which may be clipped at either end."""
    lowest, highest = y == y.min(), y == y.max()
    x, sloping = _PROBE[~lowest & ~highest], y[~lowest & ~highest]
    if len(x) < 2 or not np.isfinite(y).all():
        return None
    scale, nearest = (sloping[-1] - sloping[0]) / (x[-1] - x[0]), np.abs(x).argmin()
    offset = at_zero if y.min() < at_zero < y.max() else round(sloping[nearest] - scale * x[nearest], 12)
    keys = {"scale": float(f"{scale:.9g}"), "offset": offset, "low": y.min(), "high": y.max()}
    idle = {
        "scale": keys["scale"] == 1,
        "offset": not offset,
        "low": lowest.sum() == 1,
        "high": highest.sum() == 1,
    }
    keys = {key: float(number) for key, number in keys.items() if not idle[key]}
    return (
        keys
        if _alike(y, activated(_PROBE, keys)) and max(map(abs, keys.values()), default=0) < _PROBE[-1]
        else None
    )


def _as_norm(formula: Formula, source: Value, numbers: list[float]) -> tuple[str, float] | None:
    """The result is the layer and its epsilon. Rows of every magnitude tell where the epsilon is added."""
    x = np.random.default_rng(0).normal(0.5, 1, (12, 7)) * np.geomspace(1e-9, 100, 12)[:, np.newaxis]
    y = _value(formula, {source: x})
    for use, centred in ("layer_norm", x - x.mean(-1, keepdims=True)), ("rms_norm", x):
        for epsilon in (0, *numbers):
            if _alike(y, centred / np.sqrt((centred**2).mean(-1, keepdims=True) + epsilon)):
                return use, epsilon
    return None


def _alike(a: Array, b: Array) -> bool:
    """A model's constants have only the bits of a float32, or of a float16."""
    slack = 1e-6 * min(1, np.abs(np.nan_to_num(a)).max())
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-3, atol=slack, equal_nan=True)


def power(base: Value, exponent: float, origin: str) -> Value:
    roots = {0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}
    if exponent in roots:
        return Formula("activation", (base,), {"function": roots[exponent]}, origin)
    if exponent % 1:
        logarithm = Formula("activation", (base,), {"function": "log"}, origin)
        return Formula("activation", (logarithm,), {"function": "exp", "scale": exponent}, origin)
    if exponent < 0:
        return power(power(base, -exponent, origin), -1, origin)
    if exponent < 2:
        return base if exponent else Formula("activation", (base,), {"scale": 0, "offset": 1}, origin)
    half = power(base, exponent // 2, origin)
    square = Formula("multiply", (half, half), {}, origin)
    return Formula("multiply", (square, base), {}, origin) if exponent % 2 else square
