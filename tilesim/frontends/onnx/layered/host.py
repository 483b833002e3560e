"""Work on integer inputs, such as tokens and masks, stays on the host until its result is a float."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tilesim.frontends.onnx.evaluation import evaluable, evaluated
from tilesim.frontends.onnx.layered.tensors import Draft, Entry, Read, Tensor
from tilesim.frontends.onnx.nodes import Constant
from tilesim.mapping.layers.network import Shape, Strided


@dataclass(eq=False)
class Hosted:
    """The host computes this value from `operands`, or else it is an input. `sample` has its shape and its type."""

    name: str
    sample: NDArray[Any]
    node: onnx.NodeProto | None = None
    operands: dict[str, "Hosted | Constant"] | None = None
    entry: Entry | None = None
    tensor: Tensor | None = None  # as the array reads it

    @property
    def shape(self) -> Shape:
        return self.sample.shape

    @property
    def is_lookup(self) -> bool:
        """An embedding is large, so the array takes over from there."""
        if not (self.node and self.operands and self.sample.dtype.kind == "f"):
            return False
        source = self.operands[self.node.input[0]]
        return self.node.op_type == "DequantizeLinear" or (
            self.node.op_type == "Gather" and isinstance(source, Constant)
        )


def on_host(node: onnx.NodeProto, operands: dict[str, Hosted | Constant], opset: int) -> list[Hosted]:
    feeds = {
        name: each.sample if isinstance(each, Hosted) else each.values for name, each in operands.items()
    }
    samples = evaluated(node, feeds, opset)
    return [
        Hosted(name, sample, node, operands)
        for name, sample in zip(filter(None, node.output), samples, strict=True)
    ]


def handed_over(draft: Draft, value: Hosted, opset: int) -> Tensor:
    """A layer of the workload computes the value on the host, and the array reads it from there."""
    if value.entry is None:
        value.entry = (_gather(draft, value) or _model(draft, value, opset)).entry
        value.entry.origin = value.node.name if value.node else ""
    value.tensor = value.tensor or Tensor.of(value.entry).reshaped(*value.shape)
    return value.tensor


def _whole(entry: Entry) -> Read:
    return Read(entry, Strided.of(entry.shape))


def _gather(draft: Draft, value: Hosted) -> Tensor | None:
    if not (value.is_lookup and value.node and value.operands) or any(
        each.i for each in value.node.attribute
    ):
        return None
    table, indices, *_ = (value.operands[name] for name in value.node.input if name)
    if not (
        isinstance(table, Constant) and isinstance(indices, Hosted) and indices.node is None and indices.entry
    ):
        return None
    shape = *indices.entry.shape, *table.shape[1:]
    return draft.add(
        "gather",
        shape,
        [_whole(indices.entry)],
        shape=list(table.shape),
        table=table.values.astype(np.float32),
    )


def _model(draft: Draft, value: Hosted, opset: int) -> Tensor:
    nodes: dict[str, onnx.NodeProto] = {}
    constants: dict[str, onnx.TensorProto] = {}
    inputs: dict[str, Hosted] = {}

    def visit(each: Hosted) -> None:
        if each.node is None:
            inputs[each.name] = each
        elif each.node.output[0] not in nodes:
            for name, operand in (each.operands or {}).items():
                if isinstance(operand, Hosted):
                    visit(operand)
                else:
                    constants[name] = numpy_helper.from_array(operand.values, name)
            nodes[each.node.output[0]] = each.node

    def described(each: Hosted) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(
            each.name, helper.np_dtype_to_tensor_dtype(each.sample.dtype), each.shape
        )

    visit(value)
    graph = helper.make_graph(
        [*nodes.values()],
        "host",
        [*map(described, inputs.values())],
        [described(value)],
        [*constants.values()],
    )
    model, shape = (
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)]),
        value.shape or (1,),
    )
    reads = [_whole(each.entry) for each in inputs.values() if each.entry]
    return draft.add("host", shape, reads, shape=list(shape), model=evaluable(model))
