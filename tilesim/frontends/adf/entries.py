"""The workload is built as plain values. They become a tree whose locations are lines of C++."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from tilesim.spec.diagnostics import Location
from tilesim.spec.document import Items, Node, Table, Text
from tilesim.spec.frozen import frozen

Entry = dict[str, Any]


@frozen
class Located:
    """This value comes from another line than the entry that holds it."""

    value: Any
    location: Location


@frozen
class Use:
    file: Path
    function: str


@frozen(eq=False)
class Array:
    name: str
    values: np.ndarray[Any, Any]


def stated(entry: Mapping[str, Any]) -> Entry:
    """Leaves out the keys that have no value."""
    return {
        key: value
        for key, value in entry.items()
        if value is not None and value is not False and value not in ({}, [])
    }


def as_tree(value: Any, where: Location, arrays: dict[str, Any]) -> Node:
    """An array goes into `arrays`, and its name into the tree."""
    match value:
        case Located():
            return as_tree(value.value, value.location, arrays)
        case Mapping():
            table = Table(where)
            for key, item in value.items():
                inner = item.location if isinstance(item, Located) else where
                table[Text(key, inner)] = as_tree(item, inner, arrays)
            return table
        case list() | tuple():
            items = Items(where)
            items += (as_tree(item, where, arrays) for item in value)
            return items
        case Array():
            arrays[value.name] = value.values
            return Text(value.name, where)
        case Use():
            return Text(f"{_seen_from(value.file, where)}:{value.function}", where)
        case Path():
            return Text(str(_seen_from(value, where)), where)
    return Text(str(value), where)


def _seen_from(path: Path, where: Location) -> Path:
    folder = Path(where.file).parent
    is_below = path.is_relative_to(folder) and path.is_absolute() == folder.is_absolute()
    return path.relative_to(folder) if is_below else path.absolute()
