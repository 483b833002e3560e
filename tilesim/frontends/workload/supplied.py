"""A Python caller may supply the inputs' data as arrays, in place of the workload's own."""

from collections.abc import Mapping
from typing import Any

from tilesim.spec.diagnostics import Location, invalid, listing, suggest
from tilesim.spec.document import Items, Table, Text
from tilesim.spec.names import Budget, copies
from tilesim.spec.scope import Scope

_WHERE = Location("inputs")


def with_inputs(
    table: Table, supplied: Mapping[str, Any], scope: Scope, budget: Budget
) -> tuple[Table, dict[str, Any]]:
    """Returns a workload whose `data` keys name the arrays, and the arrays under those names."""
    written = table.get("inputs")
    if not supplied or not isinstance(written, Table):
        return table, {}
    inputs, known = written.without(), list[str]()
    for family, entry in written.items():
        names = [family + index for index, _, _ in copies(entry, scope, budget)]
        known += names
        if isinstance(entry, Table) and supplied.keys() & names:
            if missing := [name for name in names if name not in supplied]:
                raise invalid("option", f"give every copy of `{family}`: {listing(missing)} too", _WHERE)
            inputs[family] = changed = entry.without("data")
            changed["data"] = Text(_label(family + _index(entry)), _WHERE)
    for name in supplied.keys() - known:
        raise invalid("unknown-name", f"the workload has no input `{name}`{suggest(name, known)}", _WHERE)
    table = table.without()
    table["inputs"] = inputs
    return table, {_label(name): array for name, array in supplied.items()}


def _label(name: str) -> str:
    return f"inputs[{name!r}]"


def _index(entry: Table) -> str:
    """Returns the text in which each copy finds its own index, such as `[{r},{c}]`."""
    loops = entry.get("for", Items(entry.location))
    variables = [f"{{{name}}}" for loop in (loops if isinstance(loops, Items) else [loops]) for name in loop]
    return f"[{','.join(variables)}]" if variables else ""
