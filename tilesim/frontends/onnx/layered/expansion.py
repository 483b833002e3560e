"""The standard defines many operators by simpler ones. Such a definition stands in for a node that has no kernel."""

from collections.abc import Sequence

import onnx
from onnx import helper, inliner

_LOCAL = "tilesim"  # the domain in which a definition is a function of a model's own


def expanded(
    node: onnx.NodeProto, types: Sequence[onnx.TypeProto], opset: int
) -> tuple[list[onnx.NodeProto], int] | None:
    """The result is the nodes and their operator set, or None if there is no definition. `types` are the inputs'."""
    if node.domain or not (function := _definition(node, types, opset)):
        return None
    function.domain, function.name = _LOCAL, node.op_type
    call = helper.make_node(node.op_type, node.input, node.output, domain=_LOCAL)
    given = {attribute.name for attribute in node.attribute}
    defaults = (each.default_value for each in onnx.defs.get_schema(node.op_type, opset).attributes.values())
    call.attribute.extend(
        [*node.attribute, *(each for each in defaults if each.type and each.name not in given)]
    )
    version = next(entry.version for entry in function.opset_import if not entry.domain)
    model = helper.make_model(
        helper.make_graph([call], "call", [], []),
        opset_imports=[helper.make_opsetid("", version), helper.make_opsetid(_LOCAL, 1)],
        functions=[function],
    )
    nodes, outer = [*inliner.inline_local_functions(model).graph.node], {"", *node.input, *node.output}
    stem = next(filter(None, node.output))
    for inner in nodes:
        inner.name = node.name
        for names in inner.input, inner.output:
            names[:] = [name if name in outer else f"{stem}/{name}" for name in names]
    return nodes, version


def _definition(
    node: onnx.NodeProto, types: Sequence[onnx.TypeProto], opset: int
) -> onnx.FunctionProto | None:
    schema = onnx.defs.get_schema(node.op_type, opset)
    if versions := schema.context_dependent_function_opset_versions:  # type: ignore[attr-defined]
        written = schema.get_context_dependent_function_with_opset_version(  # type: ignore[attr-defined]
            min(versions), node.SerializeToString(), [each.SerializeToString() for each in types]
        )
    elif versions := schema.function_opset_versions:  # type: ignore[attr-defined]
        written = schema.get_function_with_opset_version(min(versions))  # type: ignore[attr-defined]
    else:
        return None
    return onnx.FunctionProto.FromString(written) if written else None
