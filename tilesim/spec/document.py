"""This module reads YAML as a tree of text that remembers where each value was written.

Scalars stay text, so `010` and `on` are typed later by the field that reads them, and no tag runs code.
"""

import re
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import yaml

from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid
from tilesim.spec.text import read_text

MAX_FILE_BYTES = 4 * 2**20
MAX_VALUES = 200_000  # with aliases expanded
MAX_NESTING = 64

QUOTING_HINT = "inside [] or {}, put quotes around anything with brackets, braces or commas"


class Text(str):
    __slots__ = ("location",)
    location: Location

    def __new__(cls, text: str, location: Location) -> Self:
        self = super().__new__(cls, text)
        self.location = location
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return str(self), self.location


class Items(list["Node"]):
    def __init__(self, location: Location) -> None:
        self.location = location


class Table(dict[str, "Node"]):
    """A table is a mapping whose keys are `Text`."""

    def __init__(self, location: Location) -> None:
        self.location = location

    def where(self, key: str) -> Location:
        return next((name.location for name in self if name == key and isinstance(name, Text)), self.location)

    def without(self, *keys: str) -> "Table":
        rest, dropped = Table(self.location), set(keys)
        rest.update({key: value for key, value in self.items() if key not in dropped})
        return rest


Node = Text | Items | Table
Document = str | PathLike[str] | Mapping[str, Any]  # a path, a bundled name, or the contents themselves


def given(document: Document, name: str, arrays: dict[str, Any] | None = None) -> str | Table:
    """A path stays a path, and a mapping becomes a tree."""
    tree = of(document, name, arrays) if isinstance(document, Mapping) else None
    return tree if isinstance(tree, Table) else str(document)


def option(value: object, name: str, arrays: dict[str, Any] | None = None) -> Node:
    """This reads the value of an option. Text that opens with a bracket is YAML."""
    is_yaml = isinstance(value, str) and value.lstrip().startswith(("[", "{"))
    return parse(str(value), name) if is_yaml else of(value, name, arrays)


def of(value: Any, place: str, arrays: dict[str, Any] | None = None, depth: int = 0) -> Node:
    """Python's values become a tree. A NumPy array goes into `arrays`, and its name into the tree."""
    where = Location(place)
    if isinstance(value, Text | Items | Table):
        return value
    if depth > MAX_NESTING:
        raise invalid("limit", f"nested more than {MAX_NESTING} levels deep", where)
    if isinstance(value, Mapping):
        table = Table(where)
        for key, item in value.items():
            inner = f"{place}[{key!r}]"
            table[Text(str(key), Location(inner))] = of(item, inner, arrays, depth + 1)
        return table
    if isinstance(value, list | tuple | range):
        items = Items(where)
        items += (of(item, f"{place}[{n}]", arrays, depth + 1) for n, item in enumerate(value))
        return items
    if isinstance(value, type):  # such as `numpy.int16`
        return Text(value.__name__, where)
    if callable(value):
        message = (
            'a workload names a function as "file.py:function"; in a notebook, %%writefile makes the file'
        )
        raise invalid("value", message, where)
    if getattr(value, "ndim", 0) and arrays is not None:
        arrays[place] = value
        return Text(place, where)
    return Text("" if value is None else str(value).strip(), where)


def load(path: Path, named_at: Location | None = None) -> Table:
    return parse_table(read_text(path, MAX_FILE_BYTES, named_at), str(path))


def parse_table(source: str, file: str) -> Table:
    root = parse(source, file)
    if not isinstance(root, Table):
        problem = "is empty" if root == "" else "must be a mapping of `key: value` lines"
        raise invalid("syntax", f"the file {problem}", root.location)
    return root


def parse(source: str, file: str) -> Node:
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    # Pasted text often indents with no-break spaces.
    source = source.replace("\N{NO-BREAK SPACE}", " ")
    try:
        return _Composer(yaml.parse(source, loader), file).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, source, file) from None
    except yaml.reader.ReaderError as error:
        line = source.encode()[: error.position].count(b"\n") + 1
        raise invalid("syntax", "the file holds a control character", Location(file, line)) from None


def _syntax_error(error: yaml.MarkedYAMLError, source: str, file: str) -> Invalid:
    lines = source.split("\n")
    row = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    message = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line != row:
        message += f" ({error.context} that starts on line {error.context_mark.line + 1})"
    if re.match(r" *\t", lines[row]):
        message += "; indent with spaces, not tabs"
    elif "flow" in (error.context or "") or "{" in lines[row]:
        message += f"; {QUOTING_HINT}"
    return invalid("syntax", message, Location(file, row + 1))


class _Composer:
    """The tree is built from parser events, so that the limits hold before anything large exists."""

    def __init__(self, events: Iterator[yaml.Event], file: str) -> None:
        self._events = events
        self._file = file
        self._last = Location(file)  # values on one line share it
        self._anchors: dict[str, tuple[Node, int, int]] = {}  # node, values in it, levels below it
        self._values = 0
        self._deepest = 0

    def document(self) -> Node:
        root: Node = Text("", Location(self._file, 1))
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                node = self._node(next(self._events), 0)
                if root != "" and node != "":
                    raise invalid("syntax", "a file holds one YAML document; remove `---`", self._at(event))
                root = root if node == "" else node
        return root

    def _at(self, event: yaml.Event) -> Location:
        line = event.start_mark.line + 1 if event.start_mark else None
        if line != self._last.line:
            self._last = Location(self._file, line)
        return self._last

    def _node(self, event: yaml.Event, depth: int) -> Node:
        where = self._at(event)
        if isinstance(event, yaml.ScalarEvent) and not event.anchor and not event.tag:  # most of any file
            self._count(1, depth, where)
            return Text(event.value.strip(), where)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise invalid("syntax", f"`*{event.anchor}` names no finished anchor above it", where)
            node, values, levels = self._anchors[event.anchor]
            self._count(values, depth + levels, where)
            return node
        values_before, deepest_before, self._deepest = self._values, self._deepest, depth
        self._count(1, depth, where)
        node = self._content(event, depth, where)
        if anchor := getattr(event, "anchor", None):
            self._anchors[anchor] = node, self._values - values_before, self._deepest - depth
        self._deepest = max(self._deepest, deepest_before)
        return node

    def _content(self, event: yaml.Event, depth: int, where: Location) -> Node:
        tag = getattr(event, "tag", None)
        if tag and not re.fullmatch(r"!|tag:yaml.org,2002:(str|int|float|bool|null|seq|map)", tag):
            raise invalid("syntax", f"the YAML tag `{tag}` has no meaning here", where)
        if isinstance(event, yaml.ScalarEvent):
            return Text(event.value.strip(), where)
        if isinstance(event, yaml.SequenceStartEvent):
            items = Items(where)
            items.extend(self._children(depth))
            return items
        return _table(self._children(depth), where)

    def _children(self, depth: int) -> Iterator[Node]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _count(self, values: int, depth: int, where: Location) -> None:
        self._values += values
        self._deepest = max(self._deepest, depth)
        if self._values > MAX_VALUES:
            message = f"more than {MAX_VALUES:,} values, aliases included; keep large arrays in .npy files"
            raise Invalid(Diagnostic("limit", message, where, self._values, MAX_VALUES, "values"))
        if depth > MAX_NESTING:
            message = f"nested more than {MAX_NESTING} levels deep"
            raise Invalid(Diagnostic("limit", message, where, depth, MAX_NESTING, "levels"))


def _table(children: Iterator[Node], where: Location) -> Table:
    table = Table(where)
    merged: list[Node] = []
    for key, value in zip(children, children, strict=True):
        if not isinstance(key, Text):
            raise invalid("syntax", f"a key must be plain text; {QUOTING_HINT}", key.location)
        if key in table:
            message = f"`{key}` is given twice; the first is on line {table.where(key).line}"
            raise invalid("duplicate", message, key.location)
        if key == "<<":
            merged += value if isinstance(value, Items) else [value]
        else:
            table[key] = value
    for defaults in merged:
        if not isinstance(defaults, Table):
            raise invalid("syntax", "`<<` merges mappings only", defaults.location)
        table.update({key: value for key, value in defaults.items() if key not in table})
    return table
