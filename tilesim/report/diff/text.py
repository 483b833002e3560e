"""Changes as tables of text."""

from collections.abc import Mapping
from math import isfinite

from tilesim.report.diff.changes import Change, Value
from tilesim.report.layout import number, table
from tilesim.spec.diagnostics import listing

MOST_ROWS = 8


def changes_text(
    tables: Mapping[str, list[Change]], values: Mapping[str, list[str]], everything: bool
) -> str:
    sections = []
    for title, changes in tables.items():
        shown = changes if everything or title in ("Whole run", "Outputs") else changes[:MOST_ROWS]
        rows = [(each.name, _value(each.old), _value(each.new), _growth(each.growth)) for each in shown]
        lines = table((title, "old", "new", "change"), rows)
        if hidden := len(changes) - len(shown):
            lines.append(f"and {hidden:,} smaller (--all shows them)")
        sections.append("\n".join(lines))
    verdicts = [f"Values {verdict}: {listing(names)}" for verdict, names in values.items()]
    return "\n\n".join(filter(None, [*(sections or ["No figure changed."]), "\n".join(verdicts)]))


def _value(value: Value) -> str:
    return value if isinstance(value, str) else number(value)


def _growth(share: float | None) -> str:
    return "" if share is None or not isfinite(share) else f"{share:+,.1%}"
