"""This module reads the frames that `--input` names."""

from collections.abc import Sequence
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.files import read_samples
from tilesim.machine.dtypes import DType, float32
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid, listing


class Input(NamedTuple):
    name: str
    shape: tuple[int, ...]
    dtype: DType


def read_frames(ports: Sequence[Input], paths: Sequence[Path]) -> dict[str, NDArray[Any]]:
    """Each input's array is [frame, *its shape]."""
    if paths and len(paths) != len(ports):
        message = (
            f"give --input once for each of the model's inputs, in order: {listing(p.name for p in ports)}"
        )
        raise invalid("option", message)
    frames = {port.name: _frames(port, path) for port, path in zip(ports, paths, strict=False)}
    if len(counts := {len(array) for array in frames.values()}) > 1:
        raise invalid("data-length", f"the inputs must have as many frames each, not {sorted(counts)}")
    return frames


def _frames(port: Input, path: Path) -> NDArray[Any]:
    values = read_samples(path, float32 if port.dtype.is_float else port.dtype).values
    where, size = Location(str(path)), prod(port.shape)
    if not len(values) or len(values) % size:
        message = f"its {len(values):,} values are not whole frames of `{port.name}`, {list(port.shape)}"
        raise Invalid(Diagnostic("data-length", message, where, size, len(values), "elements"))
    found = np.lib.format.open_memmap(path, mode="r").shape if path.suffix.lower() == ".npy" else ()
    if not _agree(found, port.shape):
        hint = "; transpose it" if sorted(found[-3:]) == sorted(port.shape[-3:]) else ""
        message = f"the file is {list(found)}, but each frame of `{port.name}` is {list(port.shape)}{hint}"
        raise invalid("data-length", message, where)
    return values.reshape(-1, *port.shape)


def _agree(found: Sequence[int], wanted: Sequence[int]) -> bool:
    """Shapes agree if one only joins or adds axes, so that no image is transposed or of another size."""
    size = prod(wanted)
    ours, theirs = ({prod(shape[n:]) for n in range(len(shape))} - {1} for shape in (found, wanted))
    inner = {stride for stride in ours - {prod(found)} if stride % size}
    return inner <= theirs or (inner | {size} >= theirs and size in ours)
