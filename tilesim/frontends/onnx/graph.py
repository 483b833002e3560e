"""This module walks a model's graph, and gathers every node that can't be imported."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import onnx
from onnx import TensorProto, numpy_helper

from tilesim.frontends.onnx import pointwise, windows
from tilesim.frontends.onnx.evaluation import MALFORMED
from tilesim.frontends.onnx.layers import Network
from tilesim.frontends.onnx.model import opset_of
from tilesim.frontends.onnx.nodes import (
    FLOATS,
    FOLDINGS,
    REARRANGEMENTS,
    Constant,
    Node,
    Operand,
    check_attributes,
    check_form,
    check_padding,
)
from tilesim.frontends.onnx.sizes import inferred
from tilesim.frontends.onnx.views import (
    MAX_ELEMENTS,
    MIXES_BATCH,
    Batched,
    Builder,
    TooLarge,
    Unsupported,
    View,
)
from tilesim.machine.dtypes import DType, bfloat16, float32, int8, uint8
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, Refused, invalid

OPERATORS: dict[str, Callable[[Builder, Node], View]] = {
    "Conv": windows.conv,
    **dict.fromkeys(("Gemm", "MatMul"), windows.matmul),
    **dict.fromkeys(("MaxPool", "AveragePool", "GlobalMaxPool", "GlobalAveragePool"), windows.pool),
    "Pad": windows.pad,
    "Cast": pointwise.cast,
    "ReduceMean": windows.reduce_mean,
    **dict.fromkeys(("Softmax", "LogSoftmax"), windows.softmax),
    **dict.fromkeys(("Add", "Sub", "Mul", "Div"), pointwise.arithmetic),
    **dict.fromkeys(("Relu", "Clip"), pointwise.clip),
    "BatchNormalization": pointwise.batch_normalization,
    "QuantizeLinear": pointwise.quantise,
    "DequantizeLinear": pointwise.dequantise,
}
_ON_DATA = {*OPERATORS, *REARRANGEMENTS, "Shape"}
_WITH_A_CONSTANT = "Conv", "Gemm", "MatMul", "Sub", "Mul", "Div"

_PORT_TYPES: dict[int, DType] = {
    **dict.fromkeys(FLOATS, float32),
    TensorProto.INT8: int8,
    TensorProto.UINT8: uint8,
}


def read_network(model: onnx.ModelProto, word: int, where: Location) -> Network:
    """`word` is the bytes that a DMA moves at once. It raises Invalid or Refused, with every fault."""
    with np.errstate(all="ignore"):
        try:
            return _Walk(model, word, where).network()
        except _OneAtATime as wish:
            return _Walk(model, word, where, wish.batch).network()


def identifier(name: str) -> str:
    cleaned = re.sub(r"[^A-Za-z0-9_]+", "_", name)[:100]
    return cleaned if re.match(r"[A-Za-z_]", cleaned) else f"_{cleaned}"


def needed(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    wanted, nodes = {output.name for output in graph.output}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted.update(reads(node))
            nodes.append(node)
    return nodes[::-1]


def reads(node: onnx.NodeProto) -> Iterator[str]:
    """A node reads its inputs, and whatever the graphs in its attributes read."""
    yield from filter(None, node.input)
    for graph in (attribute.g for attribute in node.attribute):
        yield from (name for inner in graph.node for name in reads(inner))


def label(node: onnx.NodeProto) -> str:
    kind = f"{node.domain}.{node.op_type}" if node.domain else node.op_type
    return f"{kind} node `{node.name or node.output[0]}`"


def unknown_operator(node: onnx.NodeProto) -> Unsupported:
    qdq = node.op_type.startswith(("QLinear", "QGemm", "Dynamic")) or node.op_type.endswith("Integer")
    if qdq:
        return Unsupported("quantise statically, in the QDQ format")
    fused = "; export the model without onnxruntime's optimisations" if node.domain == "com.microsoft" else ""
    return Unsupported(f"there is no kernel for it{fused}")


@contextmanager
def refusal(subject: str, where: Location) -> Iterator[None]:
    """What goes wrong with a part of the model becomes a diagnostic that names it."""
    try:
        yield
    except Unsupported as reason:
        raise Refused(
            Diagnostic("onnx-unsupported", f"{subject} is not supported: {reason}", where)
        ) from None
    except TooLarge as excess:
        message = f"{subject} needs a tensor of {excess.elements:,} elements, which is too many to import"
        raise Refused(
            Diagnostic("memory", message, where, excess.elements, MAX_ELEMENTS, "elements")
        ) from None
    except MALFORMED as error:
        reason_given = str(error).strip().partition("\n")[0]
        raise invalid("onnx-node", f"{subject} is malformed: {reason_given}", where) from None


class _OneAtATime(Exception):
    def __init__(self, batch: int) -> None:
        self.batch = batch


class _Walk:
    def __init__(self, model: onnx.ModelProto, word: int, where: Location, batch: int = 1) -> None:
        """With a `batch`, views hold one of its images."""
        self._model, self._where, self._faults = model, where, Faults()
        self._nodes, self._opset = needed(model.graph), opset_of(model) or 0
        quantised = any(node.op_type in ("QuantizeLinear", "DequantizeLinear") for node in self._nodes)
        self._builder = Builder(Network(max(1, word // (int8 if quantised else bfloat16).bytes), batch))
        self._batch = batch
        self._values: dict[str, Operand | None] = {}  # None follows from a node that has failed
        self._data: set[str] = set()  # the values that depend on an input
        self._readers = Counter(
            name for node in self._nodes if node.op_type != "Shape" for name in node.input
        )
        self._readers.update(output.name for output in model.graph.output)

    def network(self) -> Network:
        graph, network = self._model.graph, self._builder.network
        constants = {tensor.name: tensor for tensor in graph.initializer}
        inputs = [port for port in graph.input if port.name not in constants and port.name in self._readers]
        names = [network.named(identifier(port.name)) for port in (*inputs, *graph.output)]
        for name, tensor in constants.items():
            self._define(name, f"the initializer `{name}`", partial(_initializer, tensor))
        for port, name in zip(inputs, names, strict=False):
            self._define(port.name, f"the input `{port.name}`", partial(self._input, port, name))
        self._data.update(port.name for port in inputs)
        for node in self._nodes:
            if node.op_type != "Shape" and self._data.intersection(node.input):
                self._data.update(node.output)
            self._values.update(dict.fromkeys(node.output[1:]))
            self._define(node.output[0], label(node), partial(self._node, node))
        for port, name in zip(graph.output, names[len(inputs) :], strict=True):
            self._attempt(f"the output `{port.name}`", partial(self._output, port.name, name))
        self._faults.raise_if_failed()
        return network

    def _define(self, name: str, subject: str, make: Callable[[], Operand | None]) -> None:
        self._values[name] = self._attempt(subject, make) or self._stand_in(name)

    def _attempt(self, subject: str, make: Callable[[], Operand | None]) -> Operand | None:
        with self._faults.gathering(), refusal(subject, self._where):
            try:
                return make()
            except Batched:
                batches = {port.shape[0] for port in self._builder.network.inputs}
                if len(batches) == 1 and batches != {self._batch}:
                    raise _OneAtATime(*batches) from None
                raise
        return None

    @cached_property
    def _inferred(self) -> dict[str, onnx.ValueInfoProto]:
        return inferred(self._model)

    def _stand_in(self, name: str) -> View | None:
        """Data stands in for what a failed node gives, so that the nodes after it are examined too."""
        value = self._inferred.get(name) if name in self._data else None
        try:
            return self._input(value, identifier(name)) if value else None
        except (Unsupported, TooLarge):
            return None

    def _input(self, port: onnx.ValueInfoProto, name: str) -> View:
        kind = port.type.tensor_type
        if kind.elem_type not in _PORT_TYPES:
            raise Unsupported("only floats, int8 and uint8 are")
        shape = [dimension.dim_value for dimension in kind.shape.dim]
        if not shape or min(shape) < 1:
            raise Unsupported("it has no shape")
        if self._batch > 1:
            shape[0] = 1
        return self._builder.input(name, tuple(shape), _PORT_TYPES[kind.elem_type])

    def _operand(self, name: str) -> Operand | None:
        if name not in self._values:
            raise ValueError(f"no earlier node gives `{name}`")
        value = self._values[name]
        return replace(value, producer=None) if isinstance(value, View) and self._readers[name] > 1 else value

    def _output(self, source: str, name: str) -> None:
        value = self._operand(source)
        if isinstance(value, Constant):
            raise Unsupported("it is a constant")
        if value:
            self._builder.output(name, value)

    def _node(self, proto: onnx.NodeProto) -> Operand | None:
        kind = proto.op_type
        if proto.domain or kind not in {*_ON_DATA, *FOLDINGS}:
            raise unknown_operator(proto)
        if any(self._readers[name] for name in proto.output[1:] if name):
            raise Unsupported("only its first output can be used")
        check_form(proto, self._opset)
        node = Node(proto, [self._operand(name) if name else None for name in proto.input], self._opset)
        check_attributes(node)
        check_padding(node)
        on_data = [name in self._data for name in proto.input]
        dynamic = any(on_data)
        if dynamic and kind not in _ON_DATA:
            raise Unsupported("there is no kernel for it, so it can work only on constants")
        if kind in _WITH_A_CONSTANT and on_data[:2] == [True, True]:
            raise Unsupported("one of its inputs must be a constant")
        if any(name and not node.has(n) for n, name in enumerate(proto.input)):
            return None
        if kind == "Shape" or kind in REARRANGEMENTS:
            return _rearranged(node, self._batch)
        if not dynamic and kind in FOLDINGS:
            return FOLDINGS[kind](node)
        self._builder.origin = proto.name
        result = OPERATORS[kind](self._builder, node)
        ranks = {len(each.shape) for each in (result, *node.operands) if isinstance(each, View)}
        if self._batch > 1 and len(ranks) > 1 and kind != "ReduceMean":  # it broadcast along the batch
            raise Unsupported(MIXES_BATCH)
        return result


def _initializer(tensor: TensorProto) -> Constant:
    return Constant(numpy_helper.to_array(tensor))


def _rearranged(node: Node, batch: int) -> Operand:
    first = node.operands[0]
    assert first
    batch = batch if isinstance(first, View) else 1
    if node.kind == "Shape":
        shape = first.shape if batch == 1 else (batch, *first.shape[1:])
        return Constant(np.array(shape[node.get("start", 0) : node.get("end")], np.int64))
    how = partial(REARRANGEMENTS[node.kind], node)
    if isinstance(first, Constant):
        return first.rearranged(how)
    if batch == 1:
        return first.at(how(first.places))
    if batch * first.places.size > MAX_ELEMENTS:
        raise TooLarge(batch * first.places.size)
    places = how(np.concatenate([first.places + n * first.tensor.size for n in range(batch)]))
    if len(places) != batch or places[0].max() >= first.tensor.size:
        raise Unsupported(MIXES_BATCH)
    return first.at(places[:1])
