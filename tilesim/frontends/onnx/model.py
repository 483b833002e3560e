"""Reads an ONNX file, which may be corrupt, and the external data that it names."""

from collections.abc import Iterator
from pathlib import Path

import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from onnx import external_data_helper

from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.text import unreadable

MAX_FILE_BYTES = 2**31  # protobuf's own limit


def read_model(path: Path) -> onnx.ModelProto:
    where = Location(str(path))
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
    for tensor in _tensors(model.graph):
        if external_data_helper.uses_external_data(tensor):
            _load_external(tensor, path.parent, where)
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


def _load_external(tensor: onnx.TensorProto, folder: Path, where: Location) -> None:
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
            raise invalid("onnx-external", f"{subject}, and there is no such file beside the model", where)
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
