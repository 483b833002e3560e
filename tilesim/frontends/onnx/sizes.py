"""A model may leave sizes free. `--dim` fixes them, and a free first one is otherwise a batch of 1."""

from collections.abc import Iterable, Iterator, Mapping
from math import prod
from numbers import Integral

import onnx
from onnx import helper, shape_inference

from tilesim.frontends.onnx.model import opset_of
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, invalid, suggest

_LARGEST_SIZE = 2**31
_LARGEST_SHAPE = 64  # elements of a constant that shape inference may need to read
_ON_SIZES = "Gather", "Slice", "Squeeze", "Unsqueeze", "Concat", "Cast", "Add", "Sub", "Mul"
_FLOATS = onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE, onnx.TensorProto.FLOAT16, onnx.TensorProto.BFLOAT16

Shapes = dict[str, tuple[int, ...]]


def fix_sizes(model: onnx.ModelProto, dims: Mapping[str, int], where: Location) -> None:
    """Each input gets a fixed shape. What the file says of other shapes is dropped, as it may be stale."""
    free = list(_free(model.graph))
    for name in dims.keys() - {name for name, *_ in free}:
        hint = suggest(name, dict.fromkeys(name for name, *_ in free)) or "; all its sizes are fixed"
        raise invalid("option", f"the model has no free size `{name}`{hint}", Location("--dim"))
    for name, number in dims.items():
        if not (isinstance(number, Integral) and 0 <= int(number) < _LARGEST_SIZE):
            raise invalid("option", f"`{name}` can't have a size of {number!r}", Location("--dim"))
    for name, _, _, size in free:
        size.dim_value = dims.get(name, 1)
    unset = [entry for entry in free if entry[0] not in dims]
    if inner := {name: port for name, port, axis, _ in unset if axis}:
        raise Refused(*(_ask(name, f"the input `{port}` has it", where) for name, port in inner.items()))
    if unset:
        probes = list(_probes(model.graph))
        single = inferred_shapes(model, probes)
        for *_, size in unset:
            size.dim_value = 2
        double = inferred_shapes(model, probes)
        for *_, size in unset:
            size.dim_value = 1
        for node in model.graph.node:
            if _mixes(node, single, double, opset_of(model) or 0):
                why = f"{node.op_type} node `{node.name or node.output[0]}` works along it, so it is no batch"
                raise Refused(_ask(unset[0][0], why, where))


def inferred(model: onnx.ModelProto, more: Iterable[onnx.NodeProto] = ()) -> dict[str, onnx.ValueInfoProto]:
    """ONNX's own inference gives these types and shapes. It is shown the weights' shapes, and not their data."""
    graph, listed = model.graph, {port.name for port in model.graph.input}
    small = [tensor for tensor in graph.initializer if prod(tensor.dims) <= _LARGEST_SHAPE]
    weights = [
        helper.make_tensor_value_info(tensor.name, tensor.data_type, list(tensor.dims))
        for tensor in graph.initializer
        if tensor.name not in listed
    ]
    outputs = [helper.make_empty_tensor_value_info(port.name) for port in graph.output]
    outline = helper.make_graph([*graph.node, *more], graph.name, [*graph.input, *weights], outputs, small)
    try:
        result = shape_inference.infer_shapes(
            helper.make_model(outline, opset_imports=model.opset_import), data_prop=True
        ).graph
    except (shape_inference.InferenceError, onnx.checker.ValidationError, ValueError, RuntimeError):
        return {}
    return {value.name: value for value in (*result.input, *result.value_info, *result.output)}


def inferred_shapes(model: onnx.ModelProto, more: Iterable[onnx.NodeProto] = ()) -> Shapes:
    kinds = {name: value.type.tensor_type for name, value in inferred(model, more).items()}
    shapes = {
        name: tuple(size.dim_value for size in kind.shape.dim)
        for name, kind in kinds.items()
        if kind.HasField("shape")
    }
    return {name: shape for name, shape in shapes.items() if all(shape)}


def _free(graph: onnx.GraphProto) -> Iterator[tuple[str, str, int, onnx.TensorShapeProto.Dimension]]:
    """Each free size comes with its name, its input and its axis. One with no name is called `input.axis`."""
    used = {name for node in graph.node for name in node.input} | {port.name for port in graph.output}
    used -= {tensor.name for tensor in graph.initializer}
    for port in graph.input:
        for axis, size in enumerate(port.type.tensor_type.shape.dim):
            if size.dim_value < 1 and port.name in used:
                yield size.dim_param or f"{port.name}.{axis}", port.name, axis, size


def _probes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    """A size may become a number to compute with, as in a mean. A tensor of that size shows it to shape inference."""
    sizes: set[str] = set()
    for node in graph.node:
        if node.op_type in ("Shape", "Size") or (node.op_type in _ON_SIZES and sizes & set(node.input)):
            sizes.update(node.output)
        types = (attribute.i for attribute in node.attribute if attribute.name == "to")
        if node.op_type == "Cast" and sizes & set(node.input) and next(types, None) in _FLOATS:
            yield helper.make_node("ConstantOfShape", node.input, [_probe_of(node)])


def _probe_of(node: onnx.NodeProto) -> str:
    return f"the size in {node.output[:1]}"


def _ask(name: str, why: str, where: Location) -> Diagnostic:
    return Diagnostic("onnx-unsupported", f"the size `{name}` is free, and {why}; give --dim {name}=N", where)


def _mixes(node: onnx.NodeProto, single: Shapes, double: Shapes, opset: int) -> bool:
    """The shapes are those for a batch of one and of two. A node that keeps images apart only doubles its work."""
    if single.get(_probe_of(node)) != double.get(_probe_of(node)):
        return True
    known = single.keys() & double.keys()
    sources = node.input if node.op_type == "Concat" else node.input[:1]
    source = next((name for name in sources if name in known and single[name] != double[name]), None)
    if source is None or not node.output or (result := node.output[0]) not in known:
        return False
    if len(single[source]) != len(double[source]) or node.op_type in ("Shape", "Size"):
        return False
    grown = [axis for axis, size in enumerate(single[source]) if size != double[source][axis]]
    along = _works_along(node, len(single[source]), opset)
    if node.op_type == "Tile" and any(single[result][axis] != single[source][axis] for axis in grown):
        return True
    return prod(double[result]) != 2 * prod(single[result]) or not set(along).isdisjoint(grown)


def _works_along(node: onnx.NodeProto, rank: int, opset: int) -> range:
    """Along these axes the work may only double, though it mixes or interleaves the elements."""
    axis = next((attribute.i for attribute in node.attribute if attribute.name == "axis"), None)
    if node.op_type in ("Softmax", "LogSoftmax"):
        first = (axis if axis is not None else -1 if opset >= 13 else 1) % rank
        return range(first, first + 1 if opset >= 13 else rank)
    if node.op_type == "Concat":
        return range((axis or 0) % rank, (axis or 0) % rank + 1)
    if node.op_type.endswith(("LayerNormalization", "RMSNormalization")):
        return range((-1 if axis is None else axis) % rank, rank)
    return range(1, rank) if node.op_type in ("Conv", "MaxPool", "AveragePool") else range(0)
