"""A draft is written as a workload for people to read. An entry that no rewrite touched keeps its text."""

import re
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod
from typing import Any, NamedTuple

import numpy as np

from tilesim.design.patterns import Pattern, Tiling
from tilesim.formats.yaml_lines import LINE, entry_lines, item_lines
from tilesim.frontends.workload.links import DEFAULT_DEPTH
from tilesim.graph.model import Buffer, End, Link, Node, Port, has_several
from tilesim.search.rewrites.draft import SECTIONS, Draft, Family, size_of, unused
from tilesim.search.rewrites.orders import flattened, is_linear
from tilesim.search.rewrites.rolling import Roll, expression, rolled, variables

Entry = dict[str, Any]
Revise = Callable[[Family, Entry], Entry]


class _Number(int):
    """A `for` loop may vary this number of a link."""


class _Reference(NamedTuple):
    family: str
    counts: tuple[int, ...]
    stars: tuple[bool, ...]  # for each index, whether it stands for every copy
    port: str | None
    number: _Number  # of the first copy that is meant


def write(draft: Draft, comment: str = "", revise: Revise = lambda _, entry: entry) -> str:
    """`revise` has the last word on each node's entry."""
    families = dict(_renumbered(draft))
    sections: dict[str, list[str]] = {section: [] for section in SECTIONS}
    for name, family in families.items():
        entry = {key: value for key, value in _entry(draft, family).items() if value is not None}
        entry = {key: entry[key] for key in sorted(entry, key=lambda key: key != "for")}
        sections[family.section] += [
            *_comment(family.remark, 2),
            *entry_lines(name, revise(family, entry), 2),
        ]
    sections["links"] = [line for entry in _Links(draft, families).entries() for line in item_lines(entry, 2)]
    body = [line for key, lines in sections.items() if lines for line in ("", f"{key}:", *lines)]
    kept = {key: draft.table[key] for key in ("name", "borrow_neighbours") if key in draft.table}
    top: Entry = {
        "format": 1,
        **kept,
        "iterations": draft.iterations,
        "frames": draft.frames if draft.frames > 1 else None,
    }
    top["params"] = _params_used([*body, *map(str, kept.values())], draft.scope.params) or None
    head = [line for key, value in top.items() if value is not None for line in entry_lines(key, value, 0)]
    return "\n".join([*_comment(comment, 0), *head, *body]) + "\n"


def _comment(text: str, indent: int) -> list[str]:
    rows = (row for line in text.splitlines() for row in textwrap.wrap(line, LINE - indent - 2) or [""])
    return [f"{' ' * indent}# {row}".rstrip() for row in rows]


def _params_used(lines: Sequence[str], params: Mapping[str, str]) -> dict[str, str]:
    text, used = " ".join(line for line in lines if not line.lstrip().startswith("#")), dict[str, str]()
    while True:
        # Nested braces pick a param by another's value, so any of them may be meant.
        words = params.keys() if re.search(r"\{\w*\{", text) else set(re.findall(r"\w+", text))
        if used == (used := {name: value for name, value in params.items() if name in words}):
            return used
        text += " " + " ".join(used.values())


def _renumbered(draft: Draft) -> Iterator[tuple[str, Family]]:
    """Buffers that have no entry get one for each size."""
    taken = set(draft.families)
    variable = variables(draft.scope.params)[0]
    for name, family in draft.families.items():
        if family.entry is not None:
            yield name, family
            continue
        kinds: dict[object, list[Node]] = {}
        for node in family.nodes.values():
            assert isinstance(node, Buffer)
            kinds.setdefault((node.size, node.dtype, node.depth, node.at, node.via), []).append(node)
        for n, nodes in enumerate(kinds.values()):
            taken.add(own := unused(name, taken) if n else name)
            loops = {variable: len(nodes)} if nodes[1:] else {}
            yield (
                own,
                Family("buffers", None, loops, dict(enumerate(nodes)), remark="" if n else family.remark),
            )


def _entry(draft: Draft, family: Family) -> Entry:
    first = next(iter(family.nodes.values()), None)
    if family.entry is None:
        assert isinstance(first, Buffer)
        keys = {"dtype": first.dtype.name, "size": first.size, "depth": first.depth, "via": first.via}
        return {"for": dict(family.loops) or None, **keys, "at": first.at and list(first.at)}
    entry: Entry = {**family.entry, **family.changes}
    if isinstance(first, Port) and _takes_patterns(draft, first):
        entry["ports"] = draft.streams(first) if first.via == "plio" else None
        if not entry.keys() & {"size", "shape"}:
            entry["size"] = size_of(first)
    return entry


def _takes_patterns(draft: Draft, node: Node) -> bool:
    """A PLIO that is one stream in plain order has none."""
    if has_several(node) or not isinstance(node, Port):
        return has_several(node)
    ends = [link.source for link in draft.readers(node)] + [end for link, end in draft.writers(node)]
    return any(end.shaped for end in ends)


@dataclass
class _Links:
    draft: Draft
    families: Mapping[str, Family]

    def __post_init__(self) -> None:
        self._places = {node: (name, n) for name, f in self.families.items() for n, node in f.nodes.items()}
        self._variables = variables(self.draft.scope.params)

    def entries(self) -> Iterator[Entry | str]:
        """Links that differ only in their numbers share an entry."""
        alike: dict[str, tuple[Entry, list[tuple[int, ...]]]] = {}
        for entry in (entry for link in self.draft.links for entry in self._entries_of(link)):
            numbers: list[Any] = []
            _mapped(entry, numbers.append)
            key = repr(_mapped(entry, lambda part: part[:-1] if isinstance(part, _Reference) else None))
            alike.setdefault(key, (entry, []))[1].append(
                tuple(int(getattr(part, "number", part)) for part in numbers)
            )
        for entry, rows in alike.values():
            for roll in rolled(rows):
                looped = self._looped(entry, roll)
                yield (
                    f"{looped['from']} -> {', '.join(looped['to'])}" if len(looped) == 2 else _tidied(looped)
                )

    def _entries_of(self, link: Link) -> Iterator[Entry]:
        """A link takes an entry for each way in which its receivers take it."""
        source = link.source
        for _, group in groupby(link.targets, lambda end: repr(self._keys(source, end))):
            targets = list(group)
            ends = {"from": self._reference(source), "to": list(self._references(targets))}
            keys = self._keys(source, targets[0]) | {"packet": link.packet, "arbiter": link.arbiter}
            yield ends | {key: value for key, value in keys.items() if value is not None}

    def _keys(self, source: End, target: End) -> Entry:
        blocks = [end.depth if end.role in ("in", "out") and end.hold else None for end in (source, target)]
        depths = list(dict.fromkeys(filter(None, blocks)))
        return {
            "read": self._pattern(source),
            "write": self._pattern(target),
            "depth": None if depths in ([], [DEFAULT_DEPTH]) else depths if depths[1:] else depths[0],
            "hold": None if target.hold == 1 else target.hold or "run",
            "overlap": target.overlap or None,
            "history": "restart" if target.restart else None,
            "fifo": target.fifo or None,
        }

    def _pattern(self, end: End) -> Entry | list[Entry] | None:
        if end.pattern is None or not (end.shaped or isinstance(end.node, Buffer)):
            return None
        if isinstance(end.node, Buffer) and is_linear(end.pattern, end.node.size):
            return None
        return _written(end.pattern)

    def _reference(self, end: End, stars: tuple[bool, ...] | None = None) -> _Reference:
        name, number = self._places[end.node]
        counts = tuple(self.families[name].loops.values())
        port = end.operand.name if end.operand else None
        return _Reference(name, counts, stars or (False,) * len(counts), port, _Number(number))

    def _references(self, targets: Sequence[End]) -> Iterator[_Reference]:
        """A star stands for every copy along an index."""
        listed = [self._reference(end) for end in targets]
        first = min(listed)
        if listed[1:] and all(each[:-1] == first[:-1] for each in listed):
            indices = np.transpose(np.unravel_index([each.number for each in listed], first.counts))
            stars = tuple(len(set(column)) > 1 for column in indices.T)
            if len(listed) == prod(count for count, star in zip(first.counts, stars, strict=True) if star):
                return iter([first._replace(stars=stars)])
        return iter(listed)

    def _looped(self, entry: Entry, roll: Roll) -> Entry:
        names, places = self._variables[: len(roll.counts)], iter(range(len(roll.start)))

        def written(part: _Number | _Reference) -> int | str | None:
            values = roll.column(next(places))
            if isinstance(part, _Number):
                return expression(values, names)
            indices = []
            for n, (count, star) in enumerate(zip(part.counts, part.stars, strict=True)):
                pitch = prod(part.counts[n + 1 :])
                index = "*" if star else expression(values // pitch % count, names)
                whole = (
                    f"({expression(values, names)})" + f" // {pitch}" * (pitch > 1) + f" % {count}" * (n > 0)
                )
                indices.append(whole if index is None else str(index))
            return (
                part.family
                + (f"[{', '.join(indices)}]" if indices else "")
                + (f".{part.port}" if part.port else "")
            )

        loops = {"for": dict(zip(names, roll.counts, strict=True))} if names else {}
        looped: Entry = loops | _mapped(entry, written)
        return looped


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """Applies a function to each part of an entry that a loop may vary."""
    if isinstance(value, _Number | _Reference):
        return change(value)
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    return [_mapped(item, change) for item in value] if isinstance(value, list) else value


def _tidied(entry: Entry) -> Entry:
    for pattern in entry.get("read"), entry.get("write"):
        if isinstance(pattern, dict) and pattern["offset"] == 0:
            del pattern["offset"]
    return entry if entry["to"][1:] else entry | {"to": entry["to"][0]}


def _written(pattern: Pattern) -> Entry | list[Entry]:
    tilings = [_iron(flattened(t)) if t.overhang() is None else _amd(t) for t in pattern.tilings]
    return tilings if tilings[1:] else tilings[0]


def _iron(tiling: Tiling) -> Entry:
    sizes, strides = [loop.wrap for loop in tiling.loops[::-1]], [loop.stride for loop in tiling.loops[::-1]]
    return {"offset": _Number(tiling.offset[0]), "sizes": sizes} | (
        {} if strides == [1] else {"strides": strides}
    )


def _amd(tiling: Tiling) -> Entry:
    """Only AMD's keys can pad. The first loops that step through successive dimensions make the tile."""
    loops, tile = [loop for loop in tiling.loops if loop.wrap > 1], []
    for dimension in range(len(tiling.shape)):
        tile.append(loops.pop(0).wrap if loops and loops[0][:2] == (dimension, 1) else 1)
    entry = {
        "buffer_dimension": list(tiling.shape),
        "tiling_dimension": tile,
        "offset": [*map(_Number, tiling.offset)],
    }
    entry |= {"tile_traversal": [loop._asdict() for loop in loops]} if loops else {}
    return entry | ({} if tiling.boundary == tiling.shape else {"boundary_dimension": list(tiling.boundary)})
