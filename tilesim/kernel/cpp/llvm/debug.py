"""This module reads debug information: source lines, names and C++ types."""

import re
from collections.abc import Iterator

from tilesim.kernel.cpp.llvm.reader import unescaped

Node = dict[str, str]

_NODE = re.compile(r"^(!\d+) = (?:distinct )?(!.*)$", re.MULTILINE)
_FIELD = re.compile(r'(\w+): ("[^"]*"|[^,)]+)')
_WRAPPERS = {f"DW_TAG_{tag}" for tag in ("typedef", "const_type", "volatile_type", "restrict_type")}


class Debug:
    """A node is referred to as `!12`. It is read as its fields, with its class under `class`."""

    def __init__(self, text: str) -> None:
        self._texts: dict[str, str] = dict(_NODE.findall(text))
        self._nodes: dict[str, Node] = {}

    def __getitem__(self, reference: str | None) -> Node:
        """Returns an empty node if there is no such one."""
        if reference not in self._texts:
            return {}
        if reference not in self._nodes:
            text = self._texts[reference]
            fields = {key: _plain(value) for key, value in _FIELD.findall(text)}
            self._nodes[reference] = fields | {"class": text[1:].partition("(")[0]}
        return self._nodes[reference]

    def items(self, reference: str | None) -> list[str]:
        """Returns the members of a list."""
        return re.findall(r'![0-9]+|!"[^"]*"|null', self._texts.get(reference or "", ""))

    def properties(self, loop: str | None) -> set[str]:
        """Returns the names of what is said of a loop, such as `llvm.loop.unroll.disable`."""
        return {name[2:-1] for item in self.items(loop) for name in self.items(item) if name.startswith('!"')}

    def number(self, loop: str | None, name: str) -> int | None:
        """Returns the value of a loop's property, if it has that one."""
        texts = (self._texts.get(item, "") for item in self.items(loop))
        return next((int(text.split()[-1].rstrip("}")) for text in texts if f'"{name}"' in text), None)

    def lines(self, location: str | None) -> Iterator[tuple[str, int]]:
        """Yields a location's file and line, and then those of each call that it was inlined at."""
        while node := self[location]:
            yield self.file(self[node.get("scope")]), int(node.get("line", 0))
            location = node.get("inlinedAt")

    def file(self, node: Node) -> str:
        return self[node.get("file")].get("filename", "<unknown>")

    def qualified(self, node: Node) -> str:
        """Returns a name with those of the namespaces, classes and functions that it is in."""
        scope = self[node.get("scope")]
        return f"{self.qualified(scope)}::{node['name']}" if "name" in scope else node["name"]

    def weights(self, profile: str | None) -> list[int]:
        """How likely each way of a jump is, if the source says."""
        return [int(weight) for weight in re.findall(r"i32 (\d+)", self._texts.get(profile or "", ""))]

    def bare(self, reference: str | None) -> tuple[Node, set[str]]:
        """Returns a type without its typedefs and qualifiers, and the tags of those."""
        node, tags = self[reference], set()
        while node.get("tag") in _WRAPPERS:
            tags.add(node["tag"])
            node = self[node.get("baseType")]
        return node, tags


def _plain(value: str) -> str:
    return unescaped(value[1:-1]).decode(errors="replace") if value.startswith('"') else value
