"""A Source is what the user asks to run: a file or a mapping, and the options that go with it."""

from collections.abc import Iterable, Mapping
from dataclasses import field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tilesim.spec import document
from tilesim.spec.bundled import locate
from tilesim.spec.diagnostics import Invalid, Location, invalid, suggest
from tilesim.spec.document import Document, Node, Table
from tilesim.spec.frozen import frozen

_NOT_YET_SOURCES = {
    **dict.fromkeys((".onnx", ".tflite"), "this is a model; `tilesim import` makes a workload of it"),
    ".py": "this is a script; have an IRON script print its MLIR, and give that as a .mlir file",
}


class CppOptions(TypedDict, total=False):
    kernels: Iterable[str | PathLike[str]]
    include: Iterable[str | PathLike[str]]
    defines: Mapping[str, object]


class Flags(CppOptions, total=False):
    """The Python functions take these keywords, which match the command line's flags."""

    args: Mapping[Any, object]
    expect: Mapping[Any, object]
    cycles: Mapping[str, object]
    device: str | None


class Options(Flags, total=False):
    inputs: Mapping[str, ArrayLike] | None


@frozen
class Source:
    design: str | Table  # a path, a bundled name, or a workload in memory
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # these stand in for files, by name
    inputs: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # these replace the inputs' `data`
    kernels: tuple[str, ...] = ()  # --kernel
    include: tuple[str, ...] = ()  # -I
    defines: Mapping[str, str] = field(default_factory=dict)  # -D
    args: Mapping[str, Node] = field(default_factory=dict)  # --arg; a value is an array, as in a workload
    expect: Mapping[str, Node] = field(default_factory=dict)  # --expect, likewise
    cycles: Mapping[str, Node] = field(default_factory=dict)  # --cycles
    device: str | None = None  # --device
    out: str | None = None  # --out, below which an ADF graph's files go

    @classmethod
    def of(cls, given: Document, options: Options | None = None) -> Self:
        """Makes a Source from the arguments of a Python function."""
        options = options or {}
        for name in options.keys() - Options.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument `{name}`{suggest(name, Options.__annotations__)}")
        arrays: dict[str, NDArray[Any]] = {}

        def paths(names: Iterable[str | PathLike[str]]) -> tuple[str, ...]:
            return tuple(map(str, [names] if isinstance(names, str | PathLike) else names))

        def nodes(values: Mapping[Any, object], flag: str) -> dict[str, Node]:
            return {str(n): document.option(value, f"{flag} {n}", arrays) for n, value in values.items()}

        return cls(
            design=document.given(given, "workload", arrays),
            arrays=arrays,
            inputs=_arrays(options.get("inputs")),
            kernels=paths(options.get("kernels", ())),
            include=paths(options.get("include", ())),
            defines={name: str(value) for name, value in options.get("defines", {}).items()},
            args=nodes(options.get("args", {}), "--arg"),
            expect=nodes(options.get("expect", {}), "--expect"),
            cycles=nodes(options.get("cycles", {}), "--cycles"),
            device=options.get("device"),
        )

    @property
    def path(self) -> Path:
        """Relative paths start from this file's folder. A workload in memory has one in name only."""
        if isinstance(self.design, Table):
            return Path(self.design.location.file)
        return locate(self.design, "workloads")

    def table(self) -> Table:
        """Reads the source as YAML."""
        if isinstance(self.design, Table):
            return self.design
        path = self.path
        try:
            return document.load(path)
        except Invalid:
            if (advice := _NOT_YET_SOURCES.get(path.suffix.lower())) and path.is_file():
                raise invalid("file", advice, Location(str(path))) from None
            raise

    def opened(self) -> Self:
        """Reads the YAML once, for a search that builds it many times."""
        return replace(self, design=self.table())

    def refuse_options(self, *names: str, reason: str) -> None:
        """A front end calls this with the options that it has no use for."""
        flags = {"args": "--arg", "kernels": "--kernel", "include": "-I", "defines": "-D"}
        for name in names:
            if getattr(self, name):
                raise invalid("option", reason, Location(flags.get(name, f"--{name}")))


def _arrays(inputs: Mapping[str, ArrayLike] | None) -> dict[str, NDArray[Any]]:
    if not isinstance(inputs, Mapping | None):
        raise invalid(
            "option", 'give each array under its input\'s name, as in {"x": array}', Location("inputs")
        )
    arrays = {}
    for name, values in (inputs or {}).items():
        try:
            arrays[str(name).replace(" ", "")] = np.asarray(values)
        except ValueError as error:
            raise invalid("value", f"this is no array: {error}", Location(f"inputs[{name!r}]")) from None
    return arrays
