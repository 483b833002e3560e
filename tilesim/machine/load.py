"""This module reads a machine file, with the files it extends and the values set on top of it."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Annotated

from tilesim.machine.device import DATA_KEYS, NOUNS, Accelerator, Device
from tilesim.machine.model import Machine
from tilesim.spec import document
from tilesim.spec.bundled import locate
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, invalid, suggest
from tilesim.spec.document import Items, Node, Table, Text
from tilesim.spec.schema import Format, OneOrMore, Words, one_of, read

MAX_FILES = 32


def load_machine(name: str | PathLike[str] | Table, overrides: Mapping[str, Node] | None = None) -> Machine:
    """The machine must be a tile array."""
    device = load_device(name, overrides)
    if isinstance(device, Accelerator):
        message = f"this needs a tile array such as `aie`, and `{device.name}` is {NOUNS[device.kind]}"
        raise Refused(Diagnostic("machine-kind", message, device.where("kind")))
    return device


def load_device(name: str | PathLike[str] | Table, overrides: Mapping[str, Node] | None = None) -> Device:
    """`overrides` maps dotted paths such as `compute.memory` to their new values."""
    table = machine_table(name, overrides)
    kind = read(Annotated[str, one_of(*NOUNS)], table["kind"], name="kind") if "kind" in table else "array"
    if kind == "array":
        machine: Machine = read(Machine, table.without("kind"))
        return machine
    from tilesim.machine.accelerators import ACCELERATORS

    accelerator: Accelerator = read(ACCELERATORS[kind], table)
    return accelerator


def machine_table(name: str | PathLike[str] | Table, overrides: Mapping[str, Node] | None) -> Table:
    """The files and the overrides are merged, and no value is read yet."""
    table = _extended(name if isinstance(name, Table) else locate(name, "configs"), None, (), [])
    if "kernels" in table or any(isinstance(table.get(key), Items) for key in DATA_KEYS.values()):
        raise invalid("file", "this is a workload; the machine comes first", table.location)
    for dotted, value in (overrides or {}).items():
        table = _overridden(table, dotted.split("."), value, "machine")
    return table


def _extended(
    source: Path | Table, named_at: Location | None, children: tuple[Path, ...], seen: list[Path]
) -> Table:
    table = source.without() if isinstance(source, Table) else document.load(source, named_at)
    path = Path(table.location.file)
    seen.append(path)
    if path.resolve() in children:
        raise invalid("value", f"{path.name} extends itself", named_at)
    if len(seen) > MAX_FILES:
        raise invalid("limit", f"a machine is made of at most {MAX_FILES} files", named_at)
    if "format" in table:
        read(Format, table["format"], name="format")
    table.setdefault("name", Text(path.stem, table.location))
    merged, where = Table(table.location), table.where("extends")
    for name in read(OneOrMore[Words], table["extends"], name="extends") if "extends" in table else ():
        parent = locate(name, "configs", path.parent, where)
        merged = _merged(merged, _extended(parent, where, (*children, path.resolve()), seen))
    return _merged(merged, table.without("extends"))


def _merged(base: Table, changes: Table) -> Table:
    """Mappings merge key by key; anything else is replaced whole."""
    result = Table(changes.location)
    result.update(base.without(*changes))
    for key, value in changes.items():
        old = base.get(key)
        result[key] = _merged(old, value) if isinstance(old, Table) and isinstance(value, Table) else value
    return result


def _overridden(table: Node, path: list[str], value: Node, prefix: str) -> Table:
    key, *rest = path
    if not isinstance(table, Table) or key not in table:
        hint = suggest(key, table) if isinstance(table, Table) else ""
        raise invalid("unknown-name", f"`{prefix}` has no value `{key}`{hint}", value.location)
    changes = Table(table.location)
    if rest:
        changes[Text(key, table.where(key))] = _overridden(table[key], rest, value, f"{prefix}.{key}")
    else:
        changes[Text(key, value.location)] = value
    return _merged(table, changes)
