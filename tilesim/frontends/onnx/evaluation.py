"""ONNX's own reference evaluator computes constants, and the parts of a model that stay on the host."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, version_converter

from tilesim.frontends.onnx.model import opset_of, read_model
from tilesim.mapping.layers.network import HUGE
from tilesim.spec.diagnostics import Location, invalid

# NumPy and onnx raise these for operands and attributes that make no sense together.
MALFORMED = (ValueError, TypeError, LookupError, ArithmeticError, RuntimeError, onnx.checker.ValidationError)

_FIRST_DEQUANTISE = 19  # the evaluator has no DequantizeLinear of an earlier operator set


def evaluated(node: onnx.NodeProto, feeds: Mapping[str, NDArray[Any]], opset: int) -> list[NDArray[Any]]:
    from onnx.reference import ReferenceEvaluator  # slow to load, and often not needed

    inputs, outputs = (
        [*map(helper.make_empty_tensor_value_info, names)] for names in (feeds, filter(None, node.output))
    )
    opset = max(opset, _FIRST_DEQUANTISE) if node.op_type == "DequantizeLinear" else opset
    evaluator = ReferenceEvaluator(
        helper.make_graph([node], node.op_type, inputs, outputs), opsets={"": opset}
    )
    results: Any = evaluator.run(None, dict(feeds))
    return [np.asarray(result) for result in results]


def evaluable(model: onnx.ModelProto) -> onnx.ModelProto:
    is_early = (opset_of(model) or 0) < _FIRST_DEQUANTISE
    if is_early and any(node.op_type == "DequantizeLinear" for node in model.graph.node):
        return version_converter.convert_version(model, _FIRST_DEQUANTISE)
    return model


class Evaluator:
    """The model's first output is computed from its inputs, in their order."""

    def __init__(self, path: Path) -> None:
        self._model, self._where = read_model(path), Location(str(path))

    def run(self, inputs: Sequence[NDArray[Any]]) -> NDArray[Any]:
        from onnx.reference import ReferenceEvaluator

        try:
            feeds = {
                port.name: values.astype(
                    helper.tensor_dtype_to_np_dtype(port.type.tensor_type.elem_type)
                ).reshape([size.dim_value for size in port.type.tensor_type.shape.dim])
                for port, values in zip(self._model.graph.input, inputs, strict=True)
            }
            with np.errstate(all="ignore"):
                results: Any = ReferenceEvaluator(self._model).run(None, feeds)
        except MALFORMED as error:
            raise invalid(
                "onnx-node", f"the host can't run this model on its inputs: {error}", self._where
            ) from None
        return finite(results[0])


def finite(values: NDArray[Any]) -> NDArray[np.float32]:
    """A mask's infinity or lowest float becomes a number that a bfloat16 holds, and that sums can't overflow."""
    values = np.asarray(values, np.float32)
    return np.asarray(np.where(np.isinf(values), np.sign(values) * HUGE, values.clip(-HUGE / 4, HUGE / 4)))
