"""This module lays YAML out as a person would: in flow style, wrapped between items."""

from math import inf
from typing import Any

import yaml

from tilesim.machine.dtypes import DType
from tilesim.spec.document import Items, Table, Text

LINE = 110


class _Dumper(yaml.SafeDumper):
    def represent_real(self, number: float) -> yaml.Node:
        if number.is_integer() and abs(number) < 2**31:
            return self.represent_int(int(number))
        return self.represent_float(float(f"{number:.9g}"))  # enough to give back any float32

    def represent_text(self, text: Text) -> yaml.Node:
        """Text that a user wrote is typed by its field, so it needs no quotes to keep `8` from being a number."""
        resolver: Any = self
        return self.represent_scalar(resolver.resolve(yaml.ScalarNode, str(text), (True, False)), str(text))

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(Text, _Dumper.represent_text)
_Dumper.add_representer(Table, _Dumper.represent_dict)
_Dumper.add_representer(Items, _Dumper.represent_list)
_Dumper.add_representer(DType, lambda dumper, dtype: dumper.represent_str(dtype.name))
_Dumper.add_representer(float, _Dumper.represent_real)


def _flow(value: object) -> str:
    listed = yaml.dump([value], Dumper=_Dumper, default_flow_style=True, sort_keys=False, width=inf)
    return listed.strip()[1:-1]


def entry_lines(key: str, value: object, indent: int) -> list[str]:
    """`key: value` goes on one line if it fits."""
    start = f"{' ' * indent}{key}:"
    line = f"{start} {_flow(value)}"
    if len(line) <= LINE or not isinstance(value, dict):
        return [line]
    if any(isinstance(inner, dict) for inner in value.values()):
        return [
            start,
            *(row for name, inner in value.items() for row in entry_lines(name, inner, indent + 2)),
        ]
    first, *rest = (f"{name}: {_flow(inner)}," for name, inner in value.items())
    lines = [f"{start} {{{first}"]
    for item in rest:
        if len(lines[-1]) + len(item) >= LINE:
            lines.append(" " * (len(start) + 1))
        lines[-1] += f" {item}"
    return [*lines[:-1], lines[-1].removesuffix(",") + "}"]


def item_lines(item: str | dict[str, Any], indent: int) -> list[str]:
    """Writes an item of a list, on one line if it fits."""
    line = f"{' ' * indent}- {item if isinstance(item, str) else _flow(item)}"
    if len(line) <= LINE or isinstance(item, str):
        return [line]
    first, *rest = (row for key, value in item.items() for row in entry_lines(key, value, indent + 2))
    return [f"{' ' * indent}- {first.lstrip()}", *rest]
