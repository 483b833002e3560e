"""A recorded graph is written out as a workload. Its sources and data files stay where they are."""

import os
from collections.abc import Iterator, Mapping
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np

from tilesim.formats.yaml_lines import entry_lines, item_lines
from tilesim.frontends.adf.entries import Array, Entry, Located, Use, stated
from tilesim.frontends.adf.names import plain
from tilesim.frontends.source import Source
from tilesim.spec.diagnostics import Location
from tilesim.spec.document import Text


def as_files(workload: Entry, source: Source, machine: str, path: Path) -> dict[str, bytes]:
    """Returns the text of the workload at `path`, and a .npy file for each array that the graph's program made."""
    writer = _Writer(path.parent)
    kernels = {name: _with_flags(each.value, source) for name, each in workload.get("kernels", {}).items()}
    heading = f"# The ADF graph {source.path.name!a}, as `tilesim import` wrote it.", f"# Machines: {machine}"
    sections = writer.plain(stated({"format": 1, **workload, "kernels": kernels}))
    return writer.arrays | {path.name: "\n".join([*heading, *_lines(sections), ""]).encode()}


def _with_flags(kernel: Entry, source: Source) -> Entry:
    """A kernel states what `-I`, `-D` and `--kernel` gave it."""
    flags = {
        "include": list(dict.fromkeys([*map(Path, source.include), *kernel.get("include", ())])),
        "defines": dict(source.defines),
        "link": list(map(Path, source.kernels)),
    }
    return stated(kernel | flags)


def _lines(sections: Entry) -> Iterator[str]:
    for key, section in sections.items():
        if isinstance(section, dict):
            yield f"\n{key}:"
            for name, entry in section.items():
                yield from entry_lines(name, entry, 2)
        elif isinstance(section, list):
            yield f"\n{key}:"
            for link in section:
                yield from item_lines(link, 2)
        else:
            yield from entry_lines(key, section, 0)


class _Writer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self.arrays: dict[str, bytes] = {}
        self._names: dict[bytes, str] = {}

    def plain(self, value: Any) -> Any:
        match value:
            case Located():
                return self.plain(value.value)
            case Mapping():
                return {key: self.plain(item) for key, item in value.items()}
            case list() | tuple():
                return [self.plain(item) for item in value]
            case Array():
                return self._saved(value)
            case Use():
                return f"{self.plain(value.file)}:{value.function}"
            case Path():
                return Path(os.path.relpath(value.resolve(), self._folder)).as_posix()
            case float():
                return Text(repr(value), Location(str(self._folder)))  # with every digit
        return value

    def _saved(self, array: Array) -> str:
        """Equal arrays share a file."""
        np.save(file := BytesIO(), array.values)
        if (content := file.getvalue()) not in self._names:
            self._names[content] = f"{len(self._names)}_{plain(array.name)}.npy"
            self.arrays[self._names[content]] = content
        return self._names[content]
