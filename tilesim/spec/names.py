"""A `for` makes copies of a node, and references pick them out by name."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction

from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid, suggest
from tilesim.spec.document import Items, Node, Table
from tilesim.spec.expressions import Quantity
from tilesim.spec.schema import Natural, describe, read, whole
from tilesim.spec.scope import Scope

_DECLARED = re.compile(r"[^\W\d]\w{0,127}(\[\d+(,\d+)*\])?")
_REFERENCE = re.compile(r"([^\W\d]\w*)\s*(?:\[([^\[\]]*)\])?(?:\.(\w+))?")


class Budget:
    """A budget is a size limit, which is spent before the things that it counts are made."""

    def __init__(self, limit: int, unit: str) -> None:
        self._limit, self._unit, self._spent = limit, unit, 0

    @property
    def holds(self) -> bool:
        return self._spent <= self._limit

    def spend(self, count: int, where: Location) -> None:
        self._spent += count
        if not self.holds:
            message = f"a workload has at most {self._limit:,} {self._unit}"
            raise Invalid(Diagnostic("limit", message, where, self._spent, self._limit, self._unit))


def copies(node: Node, scope: Scope, budget: Budget) -> Iterator[tuple[str, Node, Scope]]:
    """Each copy that a `for` asks for has its index as `[0,1]`, the rest of the mapping, and its scope."""
    if not isinstance(node, Table) or "for" not in node:
        budget.spend(1, node.location)
        yield "", node, scope
        return
    where = node.where("for")
    level: list[tuple[tuple[int, ...], Scope]] = [((), scope)]
    loops = _loops(node["for"], scope)
    for depth, (variable, count) in enumerate(loops):
        counts = [read(Natural, count, inner, f"for.{variable}") for _, inner in level]
        budget.spend(sum(counts) - (len(level) if depth else 0), where)
        level = [
            ((*index, value), inner.binding({variable: Quantity(Fraction(value))}))
            for (index, inner), count in zip(level, counts, strict=True)
            for value in range(count)
        ]
    body = node.without("for")
    for index, inner in level:
        yield f"[{','.join(map(str, index))}]", body, inner


def _loops(node: Node, scope: Scope) -> list[tuple[str, Node]]:
    loops: dict[str, Node] = {}
    for table in node if isinstance(node, Items) and node else [node]:
        if not isinstance(table, Table) or not table:
            raise invalid("value", f"`for` looks like `{{i: 4}}`, not {describe(table)}", table.location)
        for variable, count in table.items():
            if not variable.isidentifier():
                raise invalid("value", f"`{variable}` can't name a loop variable", table.where(variable))
            if variable in scope or variable in loops:
                message = f"the loop variable `{variable}` hides a param or variable of that name"
                raise invalid("duplicate", message, table.where(variable))
            loops[variable] = count
    return list(loops.items())


def check_declared(name: str, where: Location) -> None:
    if not _DECLARED.fullmatch(name):
        raise invalid("value", f"`{name[:200]}` can't be a name; use letters, digits and `_`", where)


def family(name: str) -> str:
    """Returns `conv` for `conv[2]`, and `conv.in` for `conv[2].in`."""
    return re.sub(r"\[[^\]]*\]", "", name)


class Namespace:
    """A namespace has every node of a workload, by name."""

    def __init__(self) -> None:
        self.nodes: dict[str, object] = {}
        self.families: dict[str, str] = {}  # `conv` for `conv[2]`
        self._indices: dict[str, list[tuple[str, ...]]] = {}

    def add(self, name: str, node: object) -> None:
        self.nodes[name] = node
        stem, _, index = name.rstrip("]").partition("[")
        self.families[name] = stem
        self._indices.setdefault(stem, []).append(tuple(index.split(",")) if index else ())

    def resolve(self, text: str, scope: Scope, where: Location) -> list[tuple[str, str | None]]:
        """`name[index].port` stands for these nodes, each with the port. `*` matches every index."""
        try:
            match = _REFERENCE.fullmatch(scope.text(text).strip())
            if not match:
                raise ValueError(f"`{text}` is not a reference such as `frame` or `conv[i].in`")
            stem, index, port = match.groups()
            parts = [] if index is None else [part.strip() for part in index.split(",")]
            wanted = [part if part == "*" else str(whole(part, scope)) for part in parts]
        except ValueError as error:
            raise invalid("value", str(error), where) from None
        return [(name, port) for name in self._matching(stem, wanted, where)]

    def one(self, text: str, scope: Scope, where: Location, kinds: Mapping[type, str]) -> str:
        """`text` must name a single node, of one of `kinds`."""
        (name, port), *more = self.resolve(text, scope, where)
        if port or more or type(self.nodes[name]) not in kinds:
            raise invalid("value", f"`{text}` must name one {' or '.join(kinds.values())}", where)
        return name

    def _matching(self, stem: str, wanted: list[str], where: Location) -> list[str]:
        if stem not in self._indices:
            raise invalid("unknown-name", f"there is no `{stem}`{suggest(stem, self._indices)}", where)
        if _spelled(stem, wanted) in self.nodes:
            return [_spelled(stem, wanted)]
        known = self._indices[stem]
        names = [_spelled(stem, index) for index in known if _matches(wanted, index)]
        if not names:
            there = " to ".join(dict.fromkeys(f"`{_spelled(stem, known[end])}`" for end in (0, -1)))
            raise invalid("unknown-name", f"there is no `{_spelled(stem, wanted)}`, only {there}", where)
        return names


def _spelled(stem: str, index: list[str] | tuple[str, ...]) -> str:
    return f"{stem}[{','.join(index)}]" if index else stem


def _matches(wanted: list[str], index: tuple[str, ...]) -> bool:
    if wanted == ["*"]:
        return bool(index)
    return len(wanted) == len(index) and all(
        want in ("*", has) for want, has in zip(wanted, index, strict=True)
    )
