"""This module reads an ONNX file, which may be corrupt, and the external data that it names."""

import shlex
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from graphlib import CycleError, TopologicalSorter
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from numpy.typing import NDArray
from onnx import external_data_helper, helper, inliner, numpy_helper

from tilesim.formats.samples import MAX_ELEMENTS
from tilesim.spec.diagnostics import Location, invalid, listing
from tilesim.spec.text import unreadable

MAX_FILE_BYTES = 2**31  # protobuf's own limit


def read_model(path: Path, seed: int | None = None) -> onnx.ModelProto:
    """With a `seed`, weights that have a shape but no data get random values."""
    where = Location(str(path))
    if path.suffix.lower() == ".tflite":
        command = f"python -m tf2onnx.convert --tflite {shlex.quote(path.name)} --output model.onnx"
        raise invalid("onnx-file", f"this is a TensorFlow Lite model; make it ONNX with `{command}`", where)
    try:
        if path.exists() and not path.is_file():
            raise invalid("file", "this is not a file; name the model's .onnx file", where)
        if path.stat().st_size > MAX_FILE_BYTES:
            raise invalid("limit", f"an ONNX file holds at most {MAX_FILE_BYTES:,} bytes", where)
        model = onnx.load_model_from_string(path.read_bytes())
    except (DecodeError, UnicodeError):
        raise invalid(
            "onnx-file", "this is not an ONNX model, or it is cut short or corrupt", where
        ) from None
    except (OSError, ValueError) as error:
        raise unreadable(path, error, None) from None
    if not model.graph.output or opset_of(model) is None:
        message = "this is not a whole ONNX model: it has no outputs, or no operator set"
        raise invalid("onnx-file", message, where)
    if not all(isinstance(text, str) for text in _names(model.graph)):
        raise invalid("onnx-file", "the model is corrupt: a name in it is not text", where)
    model = _in_plain_form(model, where)
    missing = [tensor for tensor in _tensors(model.graph) if not _has_data(tensor, path.parent, where)]
    if missing:
        _make_up(missing, seed, where)
    return model


def opset_of(model: onnx.ModelProto) -> int | None:
    return next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), None)


def _names(graph: onnx.GraphProto) -> Iterator[object]:
    """protobuf gives bytes for a name that is not UTF-8."""
    yield from (entry.name for entry in (*graph.input, *graph.output, *graph.initializer))
    for node in graph.node:
        yield from (node.name, node.op_type, node.domain, *node.input, *node.output)
        yield from (attribute.name for attribute in node.attribute)


def _tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    yield from graph.initializer
    yield from (attribute.t for node in graph.node for attribute in node.attribute if attribute.HasField("t"))


def _in_plain_form(model: onnx.ModelProto, where: Location) -> onnx.ModelProto:
    """The standard allows several ways to say one thing, of which the importer reads one."""
    try:
        model = inliner.inline_local_functions(model) if model.functions else model
        graph = model.graph
        graph.initializer.extend(map(_dense, graph.sparse_initializer))
        del graph.sparse_initializer[:]
        for node in graph.node:
            node.domain = "" if node.domain == "ai.onnx" else node.domain
            for attribute in node.attribute:
                if attribute.name == "sparse_value":
                    attribute.CopyFrom(helper.make_attribute("value", _dense(attribute.sparse_tensor)))
    except (ValueError, TypeError, LookupError, RuntimeError, onnx.checker.ValidationError) as error:
        raise invalid("onnx-file", f"a function or a sparse tensor is malformed: {error}", where) from None
    for entry in model.opset_import:
        entry.domain = "" if entry.domain == "ai.onnx" else entry.domain
    _sort_nodes(model.graph)
    return model


def _sort_nodes(graph: onnx.GraphProto) -> None:
    """Some tools put a node after those that read it, and runtimes accept that. A cycle is reported later."""
    makers = {name: n for n, node in enumerate(graph.node) for name in node.output if name}
    needs = {n: [makers[name] for name in node.input if name in makers] for n, node in enumerate(graph.node)}
    if any(maker > n for n, own in needs.items() for maker in own):
        with suppress(CycleError):
            nodes = [deepcopy(graph.node[n]) for n in TopologicalSorter(needs).static_order()]
            del graph.node[:]
            graph.node.extend(nodes)


def _dense(sparse: onnx.SparseTensorProto) -> onnx.TensorProto:
    """An index counts through the whole tensor, or is a row of coordinates."""
    values, indices = numpy_helper.to_array(sparse.values), numpy_helper.to_array(sparse.indices)
    if prod(sparse.dims) > MAX_ELEMENTS:
        raise ValueError(f"`{sparse.values.name}` has more than {MAX_ELEMENTS:,} elements")
    dense = np.zeros(tuple(sparse.dims), values.dtype)
    dense.flat[indices if indices.ndim == 1 else np.ravel_multi_index(tuple(indices.T), dense.shape)] = values
    return numpy_helper.from_array(dense, sparse.values.name)


def _make_up(missing: list[onnx.TensorProto], seed: int | None, where: Location) -> None:
    """Exploration tools save a model's shapes without its weights. That is enough to time it."""
    files = [entry.value for tensor in missing for entry in tensor.external_data if entry.key == "location"]
    lack = (
        f"; they should be in {listing(files)}, and there is no such file beside the model" if files else ""
    )
    message = f"the weights {listing(tensor.name for tensor in missing)} have shapes but no data{lack}"
    code = "onnx-external" if files else "onnx-file"
    if sizes := [tensor.name for tensor in missing if tensor.data_type == onnx.TensorProto.INT64]:
        raise invalid(code, f"{message}. {listing(sizes)} hold sizes or axes, which can't be made up", where)
    if seed is None:
        raise invalid(code, f"{message}. To time it with random weights, give --random-weights SEED", where)
    if not 0 <= sum(prod(tensor.dims) for tensor in missing) <= MAX_ELEMENTS:
        raise invalid("limit", f"{message}, and at most {MAX_ELEMENTS:,} can be made up", where)
    random = np.random.default_rng(seed)
    values: NDArray[Any]
    for tensor in missing:
        try:
            dtype, shape = helper.tensor_dtype_to_np_dtype(tensor.data_type), tuple(tensor.dims)
            if dtype.kind in "iu":
                values = random.integers(0, 8, shape) - 4 * (dtype.kind == "i")
            elif len(shape) < 2:  # it may be a variance or a scale
                values = random.uniform(0.5, 1, shape)
            else:
                values = random.normal(0, prod(shape[1:]) ** -0.5, shape)
        except (KeyError, ValueError):
            raise invalid("onnx-file", f"`{tensor.name}` has no valid type and shape", where) from None
        tensor.CopyFrom(numpy_helper.from_array(np.asarray(values).astype(dtype), tensor.name))


def _has_data(tensor: onnx.TensorProto, folder: Path, where: Location) -> bool:
    """Data that lies in a file of its own is loaded here."""
    if external_data_helper.uses_external_data(tensor):
        return _load_external(tensor, folder, where)
    lists = tensor.float_data, tensor.int32_data, tensor.int64_data, tensor.double_data, tensor.uint64_data
    return not prod(tensor.dims) or any([*lists, tensor.string_data]) or bool(tensor.raw_data)


def _load_external(tensor: onnx.TensorProto, folder: Path, where: Location) -> bool:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name = entries.get("location", "")
    subject = f"the data of `{tensor.name}` is in {name!r}"
    try:
        file = (folder / name).resolve()
        if Path(name).is_absolute() or not file.is_relative_to(folder.resolve()):
            message = (
                f"{subject}, which is outside the model's folder; save the model with its data beside it"
            )
            raise invalid("onnx-external", message, where)
        if not file.is_file():
            return False
        size, offset = file.stat().st_size, int(entries.get("offset", 0))
        length = int(entries.get("length", size - offset))
        if not 0 <= offset <= offset + length <= size or length > MAX_FILE_BYTES:
            message = f"{subject}, at bytes {offset:,} to {offset + length:,}, but the file has {size:,}"
            raise invalid("onnx-external", message, where)
        with file.open("rb") as data:
            data.seek(offset)
            tensor.raw_data = data.read(length)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise invalid("onnx-external", f"{subject}, which can't be read: {error}", where) from None
    tensor.data_location = onnx.TensorProto.DEFAULT
    del tensor.external_data[:]
    return True
