"""The draft is written as a workload for people to read and edit, with the files that it names."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from tilesim.formats.yaml_lines import LINE, entry_lines
from tilesim.frontends.onnx.layered.tensors import Entry, Read
from tilesim.frontends.onnx.workload import Workload
from tilesim.mapping.layers.network import PAIR, Strided

_LONGEST_NAME = 60  # of a node, in a comment

_HEADER = """\
# {title}.
# Edit it freely: `tilesim import` doesn't replace a file that has changed.
#
# The layers take turns on the array. Their tensors are bfloat16 and wait in DRAM; an image is
# [batch, row, col, channel]. Each comment gives the shape of a layer's result, and the model's node.
format: 1"""


def write(
    entries: list[Entry], outputs: Mapping[str, Read], title: str, top: Mapping[str, object]
) -> Workload:
    workload = Workload()
    lines = [
        _HEADER.format(title=title),
        *(row for key, value in top.items() for row in entry_lines(key, value, 0)),
    ]
    for section, wanted in ("inputs", True), ("layers", False):
        lines += ["", f"{section}:"]
        for entry in entries:
            lines += _lines(entry, workload) if (entry.use == "input") == wanted else []
    lines += [
        "",
        "outputs:",
        *(row for name, read in outputs.items() for row in entry_lines(name, _view(read), 2)),
    ]
    workload.text = "\n".join(lines) + "\n"
    return workload


def _lines(entry: Entry, workload: Workload) -> list[str]:
    keys: dict[str, Any] = {} if entry.use == "input" else {"use": entry.use}
    if views := [*map(_view, entry.inputs)]:
        keys["in"] = views if len(views) > 1 else views[0]
    for key, value in entry.keys.items():
        keys[key] = value
        if isinstance(value, np.ndarray):
            keys[key] = f"{entry.name}.npy" if key == "data" else f"{entry.name}.{key}.npy"
            workload.arrays[keys[key]] = value
        elif isinstance(value, onnx.ModelProto):
            keys[key] = f"{entry.name}.onnx"
            workload.others[keys[key]] = value.SerializeToString()
    lines = entry_lines(entry.name, keys, 2)
    comment = f"{list(entry.shape)}" + (f" {entry.origin[-_LONGEST_NAME:]!a}" if entry.origin else "")
    if entry.use == "input":
        return lines
    return (
        [f"{lines[0]}  # {comment}"]
        if len(lines) == 1 and len(lines[0] + comment) + 4 <= LINE
        else [f"  # {comment}", *lines]
    )


def _view(read: Read) -> str | dict[str, Any]:
    """What a pattern would say by default is left out."""
    entry, (offset, sizes, strides) = read
    usual = Strided.of(sizes).strides
    in_order = all(
        size == 1 or ours == theirs for size, ours, theirs in zip(sizes, strides, usual, strict=True)
    )
    in_order &= sizes[-1] == entry.shape[-1] or not (entry.shape[-1] % PAIR or sizes[-1] % PAIR)
    if in_order and not offset and sizes == entry.shape:
        return entry.name
    pattern = {"from": entry.name, "sizes": list(sizes)} | ({} if in_order else {"strides": list(strides)})
    return pattern | ({"offset": offset} if offset else {})
