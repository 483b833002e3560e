"""This module lays YAML out as a person would: in flow style, wrapped between items."""

from math import inf

import yaml

from tilesim.machine.dtypes import DType

LINE = 110


class _Dumper(yaml.SafeDumper):
    def represent_real(self, number: float) -> yaml.Node:
        if number.is_integer() and abs(number) < 2**31:
            return self.represent_int(int(number))
        return self.represent_float(float(f"{number:.9g}"))  # enough to give back any float32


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
