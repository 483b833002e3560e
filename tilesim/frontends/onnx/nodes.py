"""A node has its operands looked up. One whose operands are all constants is folded into its value."""

from collections.abc import Callable
from dataclasses import field
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import checker, helper, numpy_helper

from tilesim.frontends.onnx.evaluation import evaluated
from tilesim.frontends.onnx.views import MAX_ELEMENTS, TooLarge, Unsupported, View
from tilesim.spec.frozen import frozen

FLOATS = onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16, onnx.TensorProto.DOUBLE


@frozen(eq=False)
class Constant:
    values: NDArray[Any]
    grid: NDArray[Any] | None = None  # of dequantised values: for each, the scale that it is a multiple of

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def rearranged(self, how: Callable[[NDArray[Any]], NDArray[Any]]) -> "Constant":
        return Constant(how(self.values), None if self.grid is None else how(self.grid))


Operand = View | Constant


@frozen
class Node:
    proto: onnx.NodeProto
    operands: list[Operand | None]
    opset: int
    data: frozenset[int] = frozenset()  # the positions of operands that are data, and are kept elsewhere
    consulted: set[str] = field(default_factory=set)  # the attributes that the importer has asked for

    @property
    def kind(self) -> str:
        return str(self.proto.op_type)

    @cached_property
    def attributes(self) -> dict[str, Any]:
        values = {each.name: helper.get_attribute_value(each) for each in self.proto.attribute}
        return {name: value.decode() if isinstance(value, bytes) else value for name, value in values.items()}

    def get(self, name: str, default: Any = None) -> Any:
        self.consulted.add(name)
        return self.attributes.get(name, default)

    def has(self, position: int) -> bool:
        return position in self.data or (
            position < len(self.operands) and self.operands[position] is not None
        )

    def view(self, position: int = 0, integer: bool = False) -> View:
        operand = self.operands[position]
        if not isinstance(operand, View):
            raise Unsupported(
                f"its input `{self.proto.input[position]}` is a constant, where data is expected"
            )
        if operand.integer and not integer:
            raise Unsupported(
                f"its input `{self.proto.input[position]}` is {operand.integer}, not dequantised"
            )
        return operand

    def constant(self, position: int) -> Constant:
        operand = self.operands[position]
        if not isinstance(operand, Constant):
            raise Unsupported(f"its input `{self.proto.input[position]}` must be a constant")
        return operand

    def reals(self, position: int) -> NDArray[Any]:
        values = self.constant(position).values.astype(np.float64)
        if not np.isfinite(values).all():
            raise ValueError(f"`{self.proto.input[position]}` holds NaN or infinity")
        return values

    def setting(self, name: str, position: int, default: Any = None) -> Any:
        """A setting was an attribute in early operator sets, and is an input in later ones."""
        return self.constant(position).values.tolist() if self.has(position) else self.get(name, default)


def check_attributes(node: Node) -> None:
    """These forms are refused whatever the data is, so they are found even after a node that failed."""
    if node.kind == "BatchNormalization" and (node.get("training_mode") or any(node.proto.output[1:])):
        raise Unsupported("it is in training mode; export the model for inference")
    if node.kind in ("MaxPool", "AveragePool") and set(node.get("dilations") or [1]) != {1}:
        raise Unsupported("it is dilated")
    if node.kind in ("Add", "Sub", "Mul", "Div") and node.get("axis") is not None:
        raise Unsupported("it broadcasts as before operator set 7; convert the model to a later one")


def check_padding(node: Node) -> None:
    """A pipeline's memory tiles pad with zeros alone."""
    if node.kind == "Pad" and node.get("mode", "constant") != "constant":
        widths = node.operands[1] if node.has(1) else Constant(np.array(node.get("pads", 0)))
        if isinstance(widths, Constant) and widths.values.any():
            raise Unsupported("it pads with something other than zeros")


def check_form(proto: onnx.NodeProto, opset: int) -> None:
    """A node that breaks its operator's schema raises ValidationError."""
    context = checker.C.CheckerContext()
    context.ir_version, context.opset_imports = onnx.IR_VERSION, {"": opset}
    checker.check_node(proto, context)


def _reshape(node: Node, x: NDArray[Any]) -> NDArray[Any]:
    sizes = node.setting("shape", 1)
    if node.get("allowzero"):
        return x.reshape(sizes)
    return x.reshape([x.shape[n] if size == 0 else size for n, size in enumerate(sizes)])


def _flatten(node: Node, x: NDArray[Any]) -> NDArray[Any]:
    if abs(axis := node.get("axis", 1)) > x.ndim:
        raise ValueError(f"{list(x.shape)} has no axis {axis}")
    return x.reshape(prod(x.shape[:axis]), -1)


def _squeeze(node: Node, x: NDArray[Any]) -> NDArray[Any]:
    axes = node.setting("axes", 1)
    return x.squeeze(tuple(np.ravel(axes)) if axes not in (None, []) else None)


def _dropout(node: Node, x: NDArray[Any]) -> NDArray[Any]:
    if node.setting("training_mode", 2) or (node.opset < 7 and not node.get("is_test")):
        raise Unsupported("it is in training mode; export the model for inference")
    return x


# Operators that only rearrange, so they serve for values and for places alike.
REARRANGEMENTS: dict[str, Callable[[Node, NDArray[Any]], NDArray[Any]]] = {
    "Reshape": _reshape,
    "Flatten": _flatten,
    "Squeeze": _squeeze,
    "Unsqueeze": lambda node, x: np.expand_dims(x, tuple(np.ravel(node.setting("axes", 1)))),
    "Transpose": lambda node, x: x.transpose(node.get("perm")),
    "Identity": lambda _, x: x,
    "Dropout": _dropout,
}


def _constant(node: Node) -> Constant:
    (value,) = node.attributes.values()
    return Constant(numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.array(value))


def _scale_and_zero(node: Node) -> tuple[NDArray[Any], NDArray[Any]]:
    """Both are shaped to broadcast along the node's axis."""
    if node.get("block_size"):
        raise Unsupported("it quantises in blocks; use one scale, or one for each output channel")
    scale = node.reals(1)
    shape = [1] * node.constant(0).values.ndim
    if scale.size > 1:
        shape[node.get("axis", 1)] = -1
    return scale.reshape(shape), node.reals(2).reshape(shape) if node.has(2) else np.zeros(())


def _dequantise(node: Node) -> Constant:
    scale, zero = _scale_and_zero(node)
    values = (node.reals(0) - zero) * scale
    return Constant(values, np.broadcast_to(np.abs(scale), values.shape))


def _quantise(node: Node) -> Constant:
    scale, zero = _scale_and_zero(node)
    dtype = integer_type(node)
    steps = np.rint(node.reals(0).astype(np.float32) / scale.astype(np.float32)) + zero
    return Constant(steps.clip(np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype))


def integer_type(node: Node) -> np.dtype[Any]:
    """A QuantizeLinear gives this type."""
    stated = helper.tensor_dtype_to_np_dtype(node.get("output_dtype") or onnx.TensorProto.UINT8)
    dtype = node.constant(2).values.dtype if node.has(2) else stated
    if dtype.kind not in "iu":
        raise Unsupported(f"it quantises to {dtype}; use int8 or uint8")
    return dtype


def _evaluate(node: Node) -> Constant:
    feeds = {name: node.constant(n).values for n, name in enumerate(node.proto.input) if name}
    return Constant(evaluated(node.proto, feeds, node.opset)[0])


def _filled(node: Node) -> Constant:
    shape, value = node.setting("shape", 0), node.get("value")
    if prod(shape) > MAX_ELEMENTS:
        raise TooLarge(prod(shape))
    return Constant(np.full(shape, np.float32(0) if value is None else numpy_helper.to_array(value).flat[0]))


_ARITHMETIC = ("Add", "Sub", "Mul", "Div", "Neg", "Sqrt", "Clip", "Cast", "Gather", "Slice", "Concat")

# Exporters leave such nodes to compute shapes and weights.
FOLDINGS: dict[str, Callable[[Node], Constant]] = {
    "Constant": _constant,
    "ConstantOfShape": _filled,
    "QuantizeLinear": _quantise,
    "DequantizeLinear": _dequantise,
    **dict.fromkeys(_ARITHMETIC, _evaluate),
}
