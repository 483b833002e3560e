"""This module writes a plan as a workload for people to read and edit, with the arrays that it names."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from io import BytesIO
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.yaml_lines import LINE, entry_lines
from tilesim.frontends.onnx.calls import call_of
from tilesim.frontends.onnx.folder import WORKLOAD
from tilesim.frontends.onnx.layers import Layer, Mean, Move, Pattern, Port, Skip, Tensor, divisors
from tilesim.frontends.onnx.plan import Plan
from tilesim.frontends.onnx.splits import Split
from tilesim.kernel.library.common import pad_to

_LONGEST_NAME = 60  # of a node, in a comment
_RANDOM_FRAMES = 4  # the fewest that give a period

_HEADER = """\
# {title}, on {tiles} compute tiles.
# Edit it freely: `tilesim import` doesn't replace a file that has changed.
#
# Between layers, an image waits whole in a buffer as [row, col, channel], its channels padded to whole words.
# Each kernel reads it in bands of rows, and the memory tile adds the zeros round the edge. A pattern's lists
# run the other way: [channel, col, row]. A buffer's `depth` is the frames that it can hold.
format: 1"""


@dataclass
class Workload:
    text: str = ""
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)  # by file name
    others: dict[str, bytes] = field(default_factory=dict)
    comments: dict[str, str] = field(default_factory=dict)  # on the nodes, by name
    title: str = ""

    @property
    def files(self) -> dict[str, bytes]:
        arrays = {name: _npy(array) for name, array in self.arrays.items()}
        return arrays | self.others | {WORKLOAD: self.text.encode()}


def _npy(array: NDArray[Any]) -> bytes:
    np.save(file := BytesIO(), np.ascontiguousarray(array))
    return file.getvalue()


def frames_file(port: str) -> str:
    return f"{port}.npy"


def describe(layer: Layer) -> str:
    source, target = layer.inputs[0], layer.output
    steps = ", ".join(layer.steps) or f"{source.dtype} to {target.dtype}"
    rows, cols = (source.rows, source.cols) if isinstance(layer, Mean) else layer.image
    return f"{steps}: {rows}x{cols}x{source.channels} -> {_shape(target)}"


def write(plan: Plan, name: str, title: str, data: Mapping[str, NDArray[Any]]) -> Workload:
    """`data` has the frames of those inputs that were given some."""
    return _Writer(plan, data).workload(name, title)


def _shape(tensor: Tensor) -> str:
    return f"{tensor.rows}x{tensor.cols}x{tensor.channels}"


def _sum(constant: int, **terms: int) -> int | str:
    """The sum is an expression in loop variables."""
    parts = [name if factor == 1 else f"{factor} * {name}" for name, factor in terms.items() if factor]
    return (
        " + ".join(parts) + (f" {'-+'[constant > 0]} {abs(constant)}" if constant else "")
        if parts
        else constant
    )


def _box(shape: list[int], corner: list[Any], sides: list[int]) -> Pattern:
    """A box is part of an image. Each list is channels, columns, rows."""
    return {"buffer_dimension": shape, "tiling_dimension": sides} | (
        {"offset": corner} if any(corner) else {}
    )


class _Writer:
    def __init__(self, plan: Plan, data: Mapping[str, NDArray[Any]]) -> None:
        self._plan, self._data, self._result = plan, data, Workload()
        self._sections: dict[str, list[str]] = {
            key: [] for key in ("inputs", "buffers", "kernels", "outputs", "links")
        }

    def workload(self, name: str, title: str) -> Workload:
        network = self._plan.network
        for seed, port in enumerate(network.inputs, 1):
            self._input(port, seed)
        for layer in network.layers:
            if isinstance(layer, Skip):
                self._skip(layer)
            elif isinstance(layer, Move):
                self._move(layer)
            else:
                self._layer(self._plan.splits[layer])
        for port in network.outputs:
            self._output(port)
        frames = max((len(array) for array in self._data.values()), default=_RANDOM_FRAMES)
        lines = [
            _HEADER.format(title=title, tiles=self._plan.tiles),
            f"name: {name}",
            f"iterations: {frames}",
        ]
        for key, rows in self._sections.items():
            lines += ["", f"{key}:", *rows] if rows else []
        self._result.title = title
        self._result.text = "\n".join(lines) + "\n"
        return self._result

    def _node(self, section: str, name: str, entry: dict[str, Any], comment: str) -> None:
        lines, self._result.comments[name] = entry_lines(name, entry, 2), comment
        beside = len(lines) == 1 and len(lines[0]) + len(comment) + 4 <= LINE
        self._sections[section] += [f"{lines[0]}  # {comment}"] if beside else [f"  # {comment}", *lines]

    def _link(self, source: str, target: str, loops: Mapping[str, int] | None = None, **keys: Any) -> None:
        given = {key: value for key, value in keys.items() if value}
        if not loops and not given:
            self._sections["links"].append(f"  - {source} -> {target}")
            return
        entry = ({"for": dict(loops)} if loops else {}) | {"from": source, "to": target} | given
        first, *rest = (row for key, value in entry.items() for row in entry_lines(key, value, 4))
        self._sections["links"] += [f"  - {first.lstrip()}", *rest]

    def _buffer(self, tensor: Tensor, remark: str = "") -> None:
        sides = [side for side in (tensor.rows, tensor.cols) if side > 1] + [self._plan.pitch(tensor)]
        size = " * ".join(map(str, sides)) if len(sides) > 1 else sides[0]
        entry = {"dtype": tensor.dtype, "size": size, "depth": self._plan.depths[tensor]}
        if remark:
            self._node("buffers", tensor.name, entry, remark)
        else:
            self._sections["buffers"] += entry_lines(tensor.name, entry, 2)

    def _whole(self, tensor: Tensor) -> Pattern | None:
        pitch, image = self._plan.pitch(tensor), [tensor.cols, tensor.rows]
        return None if pitch == tensor.channels else _box([pitch, *image], [], [tensor.channels, *image])

    def _input(self, port: Port, seed: int) -> None:
        entry = {
            "dtype": port.tensor.dtype,
            "size": prod(port.shape),
            **_padding(port),
            "data": {"random": seed},
        }
        if port.name in self._data:
            entry["data"] = file = frames_file(port.name)
            self._result.arrays[file] = self._data[port.name]
        self._node("inputs", port.name, entry, f"{list(port.shape)}, in the model's own order")
        self._buffer(port.tensor)
        self._link(port.name, port.tensor.name)

    def _output(self, port: Port) -> None:
        entry = {"shape": list(port.shape) or [1], **({} if port.pattern else _padding(port))}
        self._sections["outputs"] += entry_lines(port.name, entry, 2)
        self._link(port.tensor.name, port.name, read=port.pattern or self._whole(port.tensor))

    def _skip(self, layer: Skip) -> None:
        source, count = layer.inputs[0], self._plan.carriers(layer)
        self._buffer(layer.output, f"{source.name}, until the longer path catches up")
        count = divisors(source.pixels, count)[-1]
        if count == 1:
            self._link(source.name, layer.output.name, read=self._whole(source))
            return
        corner, sides = [0, _sum(0, n=source.pixels // count)], [source.channels, source.pixels // count]
        read, write = (
            _box([pitch, source.pixels], corner, sides) for pitch in (self._plan.pitch(source), sides[0])
        )
        self._link(source.name, layer.output.name, {"n": count}, read=read, write=write)

    def _move(self, layer: Move) -> None:
        source, target, (top, left) = layer.inputs[0], layer.output, layer.padding
        shape = [self._plan.pitch(source), *layer.image[::-1]]
        pattern = layer.pattern or _box(shape, [0, -left, -top], [target.channels, target.cols, target.rows])
        self._buffer(target, f"{source.name}, as {_shape(target)}")
        self._link(source.name, target.name, read=pattern)

    def _layer(self, split: Split) -> None:
        layer, call = split.layer, call_of(split)
        counts = {"r": split.rows, "c": split.cols, "g": split.groups, "f": split.filters}
        loops = {name: count for name, count in counts.items() if count > 1}
        files = {key: self._save(split, key, array) for key, array in call.arrays.items()}
        entry = ({"for": loops} if loops else {}) | {"use": call.use, "with": call.arguments | files}
        self._node("kernels", layer.name, entry, _origin(layer) + describe(layer) + _parts(loops))
        self._buffer(layer.output)
        kernel = f"{layer.name}[{','.join(loops)}]" if loops else layer.name
        receivers = re.sub(r"f\]$", "*]", kernel)  # the sets of filters share one broadcast
        readers = {name: count for name, count in loops.items() if name != "f"}
        depth = split.depth if split.depth == 1 else None
        for port, tensor in zip(("in",) if len(layer.inputs) == 1 else "ab", layer.inputs, strict=True):
            self._link(
                tensor.name, f"{receivers}.{port}", readers, depth=depth, read=self._read(split, tensor)
            )
        self._write(split, f"{kernel}.out", loops, depth)

    def _save(self, split: Split, key: str, array: NDArray[Any]) -> str:
        """Each set of channels has a file of its own."""
        index = ".{g}" * (split.groups > 1) + ".{f}" * (split.filters > 1)
        name = f"{split.layer.name}.{key}{index}.npy"
        for n, part in enumerate(np.split(pad_to(array, split.pitch), split.groups * split.filters)):
            self._result.arrays[name.format(g=n // split.filters, f=n % split.filters)] = part
        return name

    def _read(self, split: Split, tensor: Tensor) -> Pattern | None:
        layer, (rows, cols) = split.layer, split.patch
        down, across = (layer.pool * stride for stride in layer.stride)
        shape = [self._plan.pitch(tensor), layer.image[1], layer.image[0]]
        corner = [
            _sum(0, g=split.slices.channel_step * (split.groups > 1)),
            _sum(-layer.padding[1], c=split.block[1] * across * (split.cols > 1)),
            _sum(-layer.padding[0], r=split.block[0] * down * (split.rows > 1), g=split.slices.row_step),
        ]
        advance = split.advance if split.calls > 1 else rows
        if advance == rows:  # the bands follow each other, so they are one box
            sides = [split.channels, cols, rows * split.calls]
            return None if sides == shape and not any(corner) else _box(shape, corner, sides)
        traversal = [{"dimension": 2, "stride": advance, "wrap": split.calls}]
        return _box(shape, corner, [split.channels, cols, rows]) | {"tile_traversal": traversal}

    def _write(self, split: Split, sender: str, loops: Mapping[str, int], depth: int | None) -> None:
        output = split.layer.output
        rows, cols = output.rows // split.rows, output.cols // split.cols
        image, sides = [output.cols, output.rows], [split.width, cols, rows]
        place = [_sum(0, c=cols * (split.cols > 1)), _sum(0, r=rows * (split.rows > 1))]
        sets = {"g": split.filters * (split.groups > 1), "f": int(split.filters > 1)}
        if not split.gathered:
            first = _sum(0, **{name: factor * split.width for name, factor in sets.items()})
            pattern = _box([split.pitch, *image], [first, *place], sides) if loops else None
            self._link(sender, output.name, loops, depth=depth, write=pattern)
            return
        name, number, width = f"{output.name}_part", _sum(0, **sets), split.gathered * split.width
        entry = {"for": {"p": split.writers}, "dtype": output.dtype, "size": output.pixels * width}
        entry["depth"] = min(2, self._plan.depths[output])
        self._node("buffers", name, entry, "too many kernels for one buffer's channels")
        pattern = _box([width, *image], [f"({number}) % {split.gathered} * {split.width}", *place], sides)
        self._link(sender, f"{name}[({number}) // {split.gathered}]", loops, depth=depth, write=pattern)
        pattern = _box([split.pitch, *image], [_sum(0, p=width), 0, 0], [width, *image])
        self._link(f"{name}[p]", output.name, {"p": split.writers}, write=pattern)


def _padding(port: Port) -> dict[str, int]:
    surplus = port.tensor.size - prod(port.shape)
    return {"pad": surplus} if surplus > 0 else {}


def _origin(layer: Layer) -> str:
    return f"{layer.origin[:_LONGEST_NAME]!a} " if layer.origin else ""


def _parts(loops: Mapping[str, int]) -> str:
    words = {"r": "rows", "c": "columns", "g": "channels", "f": "filters"}
    return "".join(f"; {words[name]} in {count}" for name, count in loops.items())
