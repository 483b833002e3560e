"""The walk visits a model's nodes in order, and gathers every one that can't be imported."""

from collections.abc import Callable
from functools import cached_property, partial
from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from tilesim.frontends.onnx.evaluation import MALFORMED, evaluated
from tilesim.frontends.onnx.graph import identifier, label, needed, reads, refusal, unknown_operator
from tilesim.frontends.onnx.layered.expansion import expanded
from tilesim.frontends.onnx.layered.formulas import Formula, Value, computed
from tilesim.frontends.onnx.layered.fusion import fused
from tilesim.frontends.onnx.layered.host import Hosted, handed_over, on_host
from tilesim.frontends.onnx.layered.operators import COMPARISONS, OPERATORS, PICKING, scale_and_zero
from tilesim.frontends.onnx.layered.products import block_table, dequantise
from tilesim.frontends.onnx.layered.site import Site
from tilesim.frontends.onnx.layered.tensors import Draft, Entry, Read, Tensor, loops_of
from tilesim.frontends.onnx.model import opset_of
from tilesim.frontends.onnx.nodes import (
    FLOATS,
    FOLDINGS,
    REARRANGEMENTS,
    Constant,
    Node,
    check_attributes,
    check_form,
)
from tilesim.frontends.onnx.sizes import inferred_shapes
from tilesim.frontends.onnx.views import MAX_ELEMENTS, Unsupported
from tilesim.machine.dtypes import DType, float32, int8, int32, uint8
from tilesim.spec.diagnostics import Diagnostic, Faults, Location

Operand = Value | Hosted | Constant

_ONNXRUNTIME_ONLY = "SimplifiedLayerNormalization"  # the standard has no schema for it
_RANDOM = "RandomNormal", "RandomUniform", "RandomNormalLike", "RandomUniformLike", "Bernoulli", "Multinomial"
_CONTROL = "If", "Loop", "Scan"
_KEEP_INTEGERS = *REARRANGEMENTS, "MaxPool", "GlobalMaxPool", "Slice", "Split", "Gather"  # with their scale
_KEEP_TRUTHS = *REARRANGEMENTS, *PICKING, "Concat", "Not"
_INTEGER_PRODUCTS = "MatMulInteger", "ConvInteger"
# These attributes make no difference to inference in bfloat16, or have been dealt with in another way.
_IDLE = {
    *("stash_type", "softmax_precision", "accuracy_level", "precision", "approximate", "saturate"),
    *("momentum", "ratio", "seed", "is_test", "consumed_inputs", "broadcast", "storage_order"),
}
_BYTES: dict[int, DType] = {
    TensorProto.INT8: int8,
    TensorProto.UINT8: uint8,
}  # such inputs are quantised data, and not tokens


class Imported(NamedTuple):
    entries: list[Entry]
    outputs: dict[str, Read]
    notes: list[Diagnostic]


def read_layers(model: onnx.ModelProto, where: Location) -> Imported:
    """It raises Invalid or Refused, with every fault."""
    with np.errstate(all="ignore"):
        return _Walk(model, where).imported()


class _Walk:
    def __init__(self, model: onnx.ModelProto, where: Location) -> None:
        self._model, self._where, self._opset = model, where, opset_of(model) or 0
        self._draft, self._faults, self._nodes = Draft(), Faults(), needed(model.graph)
        self._values: dict[str, Operand | None] = {}  # None follows from a node that has failed
        self._data: set[str] = set()  # the values that depend on an input
        self._scaled: dict[str, tuple[float, float]] = {}  # these integers are held as `(q - zero) * scale`
        self._unquantised: set[str] = (
            set()
        )  # the model quantises these as it runs, and they are left as they were
        self._truths: set[str] = set()  # this data is boolean, and is held as 0 or 1
        self._read = {name for node in self._nodes for name in reads(node)} | {
            port.name for port in model.graph.output
        }

    def imported(self) -> Imported:
        graph, draft = self._model.graph, self._draft
        constants = {tensor.name: tensor for tensor in graph.initializer if tensor.name in self._read}
        inputs = [port for port in graph.input if port.name not in constants and port.name in self._read]
        names = [draft.named(identifier(port.name), numbered=False) for port in (*inputs, *graph.output)]
        for name, tensor in constants.items():
            self._define([name], f"the initializer `{name}`", partial(_initializer, tensor))
        for port, name in zip(inputs, names, strict=False):
            self._data.add(port.name)
            self._define([port.name], f"the input `{port.name}`", partial(self._input, port, name))
        for node in self._nodes:
            draft.origin = node.name
            self._define([*filter(None, node.output)], label(node), partial(self._node, node, self._opset))
        outputs: dict[str, Read] = {}
        for port, name in zip(graph.output, names[len(inputs) :], strict=True):
            with self._faults.gathering(), refusal(f"the output `{port.name}`", self._where):
                outputs |= self._output(port.name, name)
        self._faults.raise_if_failed()
        entries, views = fused(draft.entries, [*outputs.values()])
        return Imported(entries, dict(zip(outputs, views, strict=True)), self._notes())

    def _notes(self) -> list[Diagnostic]:
        message = (
            "the model's activations are quantised, but layers that take turns compute in bfloat16 and round "
            "only to the steps that the model fixes; an int8 design would multiply faster, and move half the "
            "activations' bytes"
        )
        quantised = self._unquantised or any(
            node.op_type == "QuantizeLinear" and node.input[0] in self._data for node in self._nodes
        )
        return [Diagnostic("onnx-widened", message, self._where, severity="warning")] if quantised else []

    def _define(self, names: list[str], subject: str, make: Callable[[], list[Operand]]) -> None:
        results: list[Operand] = []
        with self._faults.gathering(), refusal(subject, self._where):
            results = make()
        self._record(names, results)
        for name in names if not results else ():
            self._values[name] = self._stand_in(name)

    def _record(self, names: list[str], results: list[Operand]) -> None:
        self._values |= dict.fromkeys(names) | dict(zip(names, results, strict=False))
        self._data.difference_update(name for name in names if isinstance(self._values[name], Constant))

    @cached_property
    def _shapes(self) -> dict[str, tuple[int, ...]]:
        return inferred_shapes(self._model)

    def _stand_in(self, name: str) -> Tensor | None:
        """Data stands in for what a failed node gives, so that the nodes after it are examined too."""
        shape = self._shapes.get(name) if name in self._data else None
        return Tensor.of(Entry(name, "activation", shape)) if shape and prod(shape) <= MAX_ELEMENTS else None

    def _input(self, port: onnx.ValueInfoProto, name: str) -> list[Operand]:
        kind = port.type.tensor_type
        if not kind.HasField("shape") or kind.elem_type == TensorProto.STRING:
            raise Unsupported("it is not a tensor of numbers with a shape")
        shape = tuple(size.dim_value for size in kind.shape.dim)
        if not prod(shape):  # such as a cache that is still empty
            return [Constant(np.zeros(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type)))]
        dtype = float32 if kind.elem_type in FLOATS else _BYTES.get(kind.elem_type, int32)
        # A 1 is a valid token, and a mask of ones hides nothing.
        data: dict[str, Any] = {"random": len(self._draft.entries) + 1} | (
            {"low": 1, "high": 1} if dtype == int32 else {}
        )
        entry = Entry(
            name, "input", shape or (1,), keys={"dtype": dtype, "shape": list(shape or (1,)), "data": data}
        )
        self._draft.entries.append(entry)
        tensor = Tensor.of(entry).reshaped(*shape)
        self._scaled |= {port.name: (1, 0)} if dtype in _BYTES.values() else {}
        if dtype != int32:
            return [tensor]
        return [
            Hosted(port.name, np.ones(shape, helper.tensor_dtype_to_np_dtype(kind.elem_type)), entry=entry)
        ]

    def _output(self, source: str, name: str) -> dict[str, Read]:
        """The host picks an output's elements, so any loops will do."""
        if (value := self._operand(source)) is None:
            return {}
        if isinstance(value, Constant) or (isinstance(value, Hosted) and not value.is_lookup):
            raise Unsupported("the array has no part in computing it")
        value = self._on_array(value)
        if source in self._scaled:
            value = Formula("activation", (_rescaled(value, self._scaled[source], (1, 0)),), {"step": 1})
        if source in self._unquantised:
            raise Unsupported("it is quantised as the model runs, which only a product may read")
        tensor = computed(self._draft, value)
        tensor = self._draft.settled(tensor.reshaped(*(tensor.shape or (1,))))
        loops = loops_of(tensor.places)
        assert loops
        return {name: Read(tensor.entry, loops)}

    def _operand(self, name: str) -> Operand | None:
        if name not in self._values:
            raise ValueError(f"no earlier node gives `{name}`")
        return self._values[name]

    def _on_array(self, operand: Value | Hosted) -> Value:
        return handed_over(self._draft, operand, self._opset) if isinstance(operand, Hosted) else operand

    def _node(self, proto: onnx.NodeProto, opset: int) -> list[Operand]:
        """The result is empty if an operand is unknown, as an earlier node has failed."""
        if self._data.intersection(reads(proto)):
            self._data.update(proto.output if proto.op_type not in ("Shape", "Size") else ())
        operands = [self._operand(name) if name else None for name in proto.input]
        if proto.op_type == "If" and isinstance(condition := operands[0], Constant):
            taken = "then_branch" if condition.values.all() else "else_branch"
            return self._branch(helper.get_node_attr_value(proto, taken), opset)
        if proto.op_type == "CastLike":
            proto = helper.make_node("Cast", proto.input[:1], proto.output, to=self._type(proto.input[1]))
            return self._as_written(proto, operands[:1], opset)
        if proto.op_type == "GatherBlockQuantized":
            node = Node(proto, [each if isinstance(each, Constant) else None for each in operands], opset)
            self._record([table := f"{proto.output[0]}/table"], [block_table(node)])
            proto = helper.make_node(
                "Gather", [table, proto.input[1]], proto.output, axis=node.get("gather_axis", 0)
            )
            return self._node(proto, opset)
        try:
            return self._as_written(proto, operands, opset)
        except Unsupported as reason:
            try:
                return self._as_defined(proto, opset)
            except (Unsupported, *MALFORMED):
                raise reason from None

    def _as_defined(self, proto: onnx.NodeProto, opset: int) -> list[Operand]:
        operands = {name: self._values[name] for name in proto.input if name}
        if not onnx.defs.has(proto.op_type) or None in operands.values():
            raise Unsupported
        types = {
            name: helper.make_tensor_type_proto(self._type(name), each.shape)
            for name, each in operands.items()
            if each
        }
        if not (found := expanded(proto, [types.get(name, onnx.TypeProto()) for name in proto.input], opset)):
            raise Unsupported
        wanted = [name for name in proto.output if name in self._read]
        graph = helper.make_graph(
            found[0], "definition", [], [*map(helper.make_empty_tensor_value_info, wanted)]
        )
        results = dict(zip(wanted, self._branch(graph, found[1]), strict=True))
        return [results.get(name, Constant(np.zeros(0))) for name in proto.output if name]

    def _branch(self, graph: onnx.GraphProto, opset: int) -> list[Operand]:
        """The graph's nodes are imported in place of one node."""
        nodes = needed(graph)
        self._read.update(
            (name for node in nodes for name in reads(node)), (port.name for port in graph.output)
        )
        for tensor in graph.initializer:
            self._record([tensor.name], _initializer(tensor))
        for node in nodes:
            self._record([*filter(None, node.output)], self._node(node, opset))
        return [operand for port in graph.output if (operand := self._operand(port.name))]

    def _type(self, name: str) -> int:
        if isinstance(operand := self._values.get(name), Hosted | Constant):
            return int(helper.np_dtype_to_tensor_dtype(_sample(operand).dtype))
        return TensorProto.BOOL if name in self._truths else TensorProto.FLOAT

    def _as_written(self, proto: onnx.NodeProto, operands: list[Operand | None], opset: int) -> list[Operand]:
        kind = f"{proto.domain}.{proto.op_type}" if proto.domain else proto.op_type
        given = {name: operand for name, operand in zip(proto.input, operands, strict=True) if name}
        is_standard = not proto.domain and onnx.defs.has(kind) and kind not in (*_RANDOM, *_CONTROL)
        is_off_array = all(map(self._is_off_array, given)) and not self._is_layer(proto)
        if kind not in (*OPERATORS, "Shape", "Size") and not (is_standard and is_off_array):
            raise unknown_operator(proto)
        if is_standard and kind != _ONNXRUNTIME_ONLY:
            check_form(proto, opset)
        constants = [operand if isinstance(operand, Constant) else None for operand in operands]
        data = frozenset(n for n, name in enumerate(proto.input) if name and not constants[n])
        node = Node(proto, [*constants], opset, data)
        if not is_off_array:
            check_attributes(node)
        known = {name: operand for name, operand in given.items() if operand is not None}
        if len(known) < len(given):
            return []
        if kind in ("Shape", "Size"):
            shape = known[proto.input[0]].shape
            sizes = shape[node.get("start", 0) : node.get("end")] if kind == "Shape" else prod(shape)
            return [Constant(np.array(sizes, np.int64))]
        if is_standard and is_off_array:
            hosted = {name: each for name, each in known.items() if isinstance(each, Hosted | Constant)}
            return [*on_host(proto, hosted, opset)] if data else _folded(node)
        return self._on_data(kind, node, operands)

    def _is_off_array(self, name: str) -> bool:
        operand = self._values[name]
        if isinstance(operand, Hosted):
            return not operand.is_lookup
        return name not in self._data

    def _is_layer(self, proto: onnx.NodeProto) -> bool:
        """Data that meets weights goes to the array, even if the host has it."""
        in_data = [name in self._data for name in proto.input[:2]]
        if proto.op_type == "DynamicQuantizeLinear":
            return in_data[0]
        return proto.op_type in ("Conv", "Gemm", "MatMul") and in_data == [True, False]

    def _on_data(self, kind: str, node: Node, operands: list[Operand | None]) -> list[Operand]:
        proto = node.proto
        values = [
            None if each is None or isinstance(each, Constant) else self._on_array(each) for each in operands
        ]
        if scaled := [self._scaled[name] for name in proto.input if name in self._scaled]:
            if kind in ("DequantizeLinear", "Cast") and values[0]:
                values[0] = _rescaled(
                    values[0], scaled[0], (1, 0) if kind == "Cast" else scale_and_zero(node)
                )
            elif kind in _KEEP_INTEGERS:
                self._scaled |= dict.fromkeys(proto.output, scaled[0])
            else:
                raise Unsupported("its input is integers that have not been dequantised")
        elif kind == "DequantizeLinear" and proto.input[0] not in self._unquantised:
            raise Unsupported("its input is not 8-bit data, or its scale is not a constant")
        self._follow_types(kind, proto)
        site = Site(self._draft, node, values, [self._type(name) == TensorProto.BOOL for name in proto.input])
        if kind == "QuantizeLinear":
            self._scaled[proto.output[0]] = scale_and_zero(node)
        results = OPERATORS[kind](site)
        found = results if isinstance(results, list) else [results]
        if any(name in self._read for name in [*filter(None, proto.output)][len(found) :]):
            raise Unsupported("only its first output can be used")
        if any(not prod(each.shape) for each in found if not isinstance(each, Constant)):
            raise Unsupported("its result is empty")
        _check_consulted(node)
        return [
            computed(self._draft, each) if isinstance(each, Formula) and each.is_long else each
            for each in found
        ]

    def _follow_types(self, kind: str, proto: onnx.NodeProto) -> None:
        """All data is held as floats, so the walk remembers which stands for truths or for quantised integers."""
        if kind in COMPARISONS or (kind in _KEEP_TRUTHS and self._type(proto.input[0]) == TensorProto.BOOL):
            self._truths.update(proto.output)
        unquantised = [name in self._unquantised for name in proto.input[:2] if name in self._data]
        if kind == "DynamicQuantizeLinear" or (kind in REARRANGEMENTS and any(unquantised)):
            self._unquantised.add(proto.output[0])
        elif (
            (not all(unquantised))
            if kind in _INTEGER_PRODUCTS
            else any(unquantised) and kind != "DequantizeLinear"
        ):
            raise Unsupported("quantise statically, in the QDQ format")


def _check_consulted(node: Node) -> None:
    """An attribute that nothing has asked for may change the result, unless it has its default value."""
    for name in sorted(node.attributes.keys() - node.consulted - _IDLE):
        is_standard = not node.proto.domain and onnx.defs.has(node.kind) and node.kind != _ONNXRUNTIME_ONLY
        default = (
            onnx.defs.get_schema(node.kind, node.opset).attributes[name].default_value
            if is_standard
            else None
        )
        if not (
            default
            and default.type
            and helper.get_attribute_value(default) == helper.get_node_attr_value(node.proto, name)
        ):
            raise Unsupported(f"its attribute `{name}` is not modelled")


def _rescaled(value: Value, held: tuple[float, float], wanted: tuple[float, float]) -> Value:
    """Both are a scale and a zero point of the same integers."""
    keys = {"scale": wanted[0] / held[0], "offset": (held[1] - wanted[1]) * wanted[0]}
    return value if held == wanted else Formula("activation", (value,), keys)


def _initializer(tensor: TensorProto) -> list[Operand]:
    return [Constant(numpy_helper.to_array(tensor))]


def _sample(operand: Hosted | Constant) -> NDArray[Any]:
    return operand.sample if isinstance(operand, Hosted) else operand.values


def _folded(node: Node) -> list[Operand]:
    if node.kind == "DequantizeLinear":
        return [dequantise(node)]
    if node.kind in REARRANGEMENTS:
        return [node.constant(0).rearranged(partial(REARRANGEMENTS[node.kind], node))]
    if node.kind == "ConstantOfShape":
        return [FOLDINGS[node.kind](node)]
    feeds = {name: node.constant(n).values for n, name in enumerate(node.proto.input) if name}
    return [*map(Constant, evaluated(node.proto, feeds, node.opset))]
