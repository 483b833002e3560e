"""The tuned workload goes into a folder of its own. It names the user's files from there, and changes none."""

import os
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np

from tilesim.formats.arrays import File, Supplied
from tilesim.formats.files import replacing
from tilesim.graph.model import Input, Kernel, Node, Output
from tilesim.search.candidate import Candidate
from tilesim.search.rewrites.draft import Draft, Family
from tilesim.search.rewrites.writing import Entry, write
from tilesim.spec import document
from tilesim.spec.diagnostics import Location, invalid
from tilesim.spec.expressions import Quantity

WORKLOAD = "workload.yaml"

Place = tuple[Any, ...]  # a key of an entry, and perhaps a key or an index within its value


class Folder:
    def __init__(self, path: Path, original: Candidate, force: bool) -> None:
        """Checks, before any search, that nothing of the user's would be lost."""
        self.path, self._original, self._force = path, original, force
        # An array that a Python caller gave is saved beside the workload.
        self._files = {name: f"array{n}.npy" for n, name in enumerate(original.source.arrays)}
        self._arrays = {self._files[name]: array for name, array in original.source.arrays.items()}
        if any(self.workload.resolve() == file.resolve() for file in original.files()):
            raise invalid("option", f"--out would overwrite {self.workload}, which is being tuned")
        self._check_free()
        try:
            path.mkdir(parents=True, exist_ok=True)
        except (OSError, ValueError) as error:
            raise invalid(
                "write", f"cannot write {path}: {getattr(error, 'strerror', None) or error}"
            ) from None

    @property
    def workload(self) -> Path:
        return self.path / WORKLOAD

    def text(self, draft: Draft, comment: str = "") -> str:
        def revise(family: Family, entry: Entry) -> Entry:
            for key, *inner in {place for node in family.nodes.values() for place in _paths(node, entry)}:
                if inner:
                    entry[key] = dict(entry[key]) if isinstance(entry[key], dict) else list(entry[key])
                holder, last = (entry[key], inner[0]) if inner else (entry, key)
                holder[last] = self._moved(holder[last], draft, family)
            return entry

        named = draft.table.without()
        named.setdefault("name", document.of(self._original.source.path.stem, "name"))
        return write(replace(draft, table=named), comment, revise)

    def candidate(self, draft: Draft) -> Candidate:
        """The draft runs as it will once it is saved."""
        saved = replace(self._original, source=replace(self._original.source, arrays=self._arrays))
        return saved.rewritten(document.parse_table(self.text(draft), str(self.workload)))

    def save(self, text: str) -> None:
        self._check_free()
        for name, array in self._arrays.items():
            with replacing(self.path / name) as file:
                np.save(file, array, allow_pickle=False)
        with replacing(self.workload) as file:
            file.write(text.encode())

    def _check_free(self) -> None:
        for name in () if self._force else (WORKLOAD, *self._arrays):
            if os.path.lexists(self.path / name):
                message = f"{self.path / name} would be replaced; give another --out, or --force"
                raise invalid("write", message, Location("--out"))

    def _moved(self, value: Any, draft: Draft, family: Family) -> Any:
        """Rewrites a path, or each of a list of them, so that it starts from this folder."""
        if isinstance(value, list):
            return [self._moved(item, draft, family) for item in value]
        if isinstance(value, dict):
            key = "data" if "data" in value else "file"
            return {**value, key: self._moved(value[key], draft, family)}
        scope = draft.scope.binding(dict.fromkeys(family.loops, Quantity(Fraction(0))))
        if value in self._files or Path(scope.text(value)).is_absolute():
            return self._files.get(value, value)
        home = os.path.relpath(Path(draft.table.location.file).parent.resolve(), self.path.resolve())
        return value if home == "." else f"{Path(home).as_posix()}/{value}"


def _paths(node: Node, entry: Entry) -> Iterator[Place]:
    """Finds the keys of a node's entry that name files to read."""
    arrays: dict[Place, object] = {}
    if isinstance(node, Input | Output):
        arrays = {("data",): node.source} if isinstance(node, Input) else {("expect",): node.expect}
    elif isinstance(node, Kernel) and node.code:
        constructor = node.code.keys.get("constructor")
        arrays = {("with", name): value for name, value in node.code.arguments.items()}
        arrays |= {
            ("constructor", n): v for n, v in enumerate(constructor if isinstance(constructor, tuple) else ())
        }
        yield from [("use",)] * (not isinstance(node.code.use, str))
        yield from ((key,) for key in ("include", "link") if key in entry)
    for place, given in arrays.items():
        source = (
            given.get("data") if isinstance(given, dict) else given
        )  # a C++ kernel's array has a type too
        if isinstance(source, File) or (isinstance(source, Supplied) and place[0] in entry):
            yield place
