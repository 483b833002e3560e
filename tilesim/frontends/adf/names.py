"""A node is named by its logical name if it has one, or else by the variable on the line that made it."""

import re
from collections import Counter
from contextlib import suppress
from functools import cache
from pathlib import Path

from tilesim.frontends.adf.netlist import Gmio, Kernel, Netlist, Node, Plio
from tilesim.spec.diagnostics import Invalid
from tilesim.spec.text import read_text

_MOST_SOURCE_BYTES = 2**24
_LONGEST = 100
_INDEXED = re.compile(r"(.*?)(\[\d{1,9}\])?", re.DOTALL)
_CREATED = re.compile(r"(\w+)\s*(?:\[[^=]*\])?\s*=[^=;]*(?:create|new)\b")
_SOURCED = re.compile(r"\bsource\s*\(\s*(?:\w+(?:\.|->))*(\w+)")


def named(netlist: Netlist) -> dict[int, str]:
    """Returns a name for each node, by its number. Nodes that would share one get indices."""

    @cache
    def lines(file: str) -> list[str]:
        with suppress(Invalid):
            return read_text(Path(file), _MOST_SOURCE_BYTES).split("\n")
        return []

    def wanted(node: Node) -> str:
        if isinstance(node, Plio | Gmio) and node.name:
            return node.name
        line = "".join(lines(node.location.file)[(node.location.line or 0) - 1 : node.location.line or 0])
        found = _CREATED.search(line) or (_SOURCED.search(line) if isinstance(node, Kernel) else None)
        return found[1] if found else type(node).__name__.lower()

    # Ports choose first, as outputs go by their names.
    nodes = sorted(netlist.nodes.values(), key=lambda node: not isinstance(node, Plio | Gmio))
    stems = {node.number: identifier(wanted(node)) for node in nodes}
    counts, seen = Counter(stems.values()), Counter[str]()
    names: dict[int, str] = {}
    taken: set[str] = set()
    for number, stem in stems.items():
        name = stem if counts[stem] == 1 else f"{plain(stem)}[{seen[stem]}]"
        seen[stem] += 1
        names[number] = fresh(name, taken)
    return names


def identifier(text: str) -> str:
    """Returns the text as a workload's name, which may end with an index."""
    found = _INDEXED.fullmatch(text)
    assert found
    return plain(found[1]) + (found[2] or "")


def plain(text: str) -> str:
    word = re.sub(r"\W+", "_", text.rstrip("]"))[:_LONGEST]
    return word if re.match(r"[^\W\d]", word) else f"_{word}"


def fresh(name: str, taken: set[str]) -> str:
    """Returns the name, changed if it is taken, and takes it."""
    while name in taken:
        name = f"{plain(name)}_"
    taken.add(name)
    return name
