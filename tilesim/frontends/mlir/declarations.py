"""Reads the operations at the top of an `aie.device`."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from tilesim.design.builder import unused
from tilesim.frontends.mlir import fifos
from tilesim.frontends.mlir.arithmetic import constant, typed
from tilesim.frontends.mlir.chains import ChainReader, packet, way
from tilesim.frontends.mlir.decode import parameters
from tilesim.frontends.mlir.literals import dense, integer, name, optional, read_type, unsupported
from tilesim.frontends.mlir.model import (
    Allocation,
    Buffer,
    Cascade,
    Channel,
    Core,
    Device,
    Flow,
    Function,
    Kind,
    Lock,
    Place,
    Port,
    kind_of,
)
from tilesim.frontends.mlir.scope import find
from tilesim.frontends.mlir.supported import is_trace
from tilesim.frontends.mlir.syntax import Group, Item, Items, Operation, split, words
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Faults, Refused

MAX_DECLARATIONS = 20_000
MAX_STREAMS = 2_048

_STREAMS = "aie.objectfifo", "aie.flow", "aie.packet_source"
SEQUENCES = "aie.runtime_sequence", "aiex.runtime_sequence"
_SKIPPED = "aie.end", *SEQUENCES
_KINDS: dict[str, Kind] = {"CoreTile": "compute", "MemTile": "memory", "ShimNOCTile": "interface"}
_PARTITION = re.compile(r"npu\d_(\d)col")


def read_device(op: Operation, outer: list[Operation], machine: Machine, faults: Faults) -> Device:
    """`outer` is the module's own functions and globals."""
    partition = _PARTITION.fullmatch(target(op))
    columns = min(machine.columns, int(partition[1])) if partition else machine.columns
    device = Device(machine, columns, op.location)
    ops = [inner for inner in (*outer, *op.inner()) if not is_trace(inner) and inner.name not in _SKIPPED]
    _check_size(op, ops)
    for inner in ops:
        if not any(inner.name in stage for stage in _STAGES):
            faults.diagnostics += unsupported(
                inner, f"`{inner.name}` outside a core or a sequence"
            ).diagnostics
    for stage in _STAGES:
        for inner in ops:
            with faults.gathering():
                if inner.name in stage:
                    device.values.update(dict.fromkeys(inner.results, stage[inner.name](device, inner)))
        faults.raise_if_failed()
    return device


def _check_size(device: Operation, ops: list[Operation]) -> None:
    names = Counter(inner.name for op in ops for inner in op.walk())
    for count, most, what in (
        (max(len(ops), names["aie.buffer"] + names["aie.lock"]), MAX_DECLARATIONS, "declarations"),
        (sum(names[key] for key in _STREAMS), MAX_STREAMS, "FIFOs and flows"),
    ):
        if count > most:
            raise device.error(f"the device has {count:,} {what}, past the limit of {most:,}", "limit")


def target(op: Operation) -> str:
    match op.items:
        case [Group("(", [kind]), *_]:
            return name(kind, op)
    raise op.malformed()


def symbol(op: Operation, default: str) -> str:
    """Returns the operation's `@` name."""
    given = [item for item in op.items if isinstance(item, str) and item.startswith("@")]
    return name(given[:1] or op.attributes.get("sym_name", [default]), op)


def _on_device(device: Device, tile: Tile, op: Operation) -> None:
    rows = device.machine.rows
    if not (0 <= tile.column < device.columns and 0 <= tile.row < rows):
        message = f"tile {tile} is not on the device, which has {device.columns} columns of {rows} rows"
        raise Refused(Diagnostic("placement", message, op.location))


def tile_at(device: Device, column: int, row: int, op: Operation) -> Place:
    _on_device(device, Tile(column, row), op)
    return device.place_at(Tile(column, row), op.location)


def _scheme(op: Operation) -> str | None:
    return name(op.attributes["allocation_scheme"], op) if "allocation_scheme" in op.attributes else None


def _tile(device: Device, op: Operation) -> Place:
    match op.items:
        case [Group("(", [column, ",", row])]:
            place = tile_at(device, integer(column, op), integer(row, op), op)
            place.scheme = _scheme(op)
            return place
    raise op.malformed()


def _logical_tile(device: Device, op: Operation) -> Place:
    match op.items:
        case [Group("<", [kind]), Group("(", [across, ",", up])]:
            column, row = (None if item == "?" else integer(item, op) for item in (across, up))
        case _:
            raise op.malformed()
    if name(kind, op) not in _KINDS:
        raise unsupported(op, f"a logical `{name(kind, op)}`")
    place = Place("".join(op.results), _KINDS[name(kind, op)], column, row, op.location, True, _scheme(op))
    _on_device(device, Tile(column or 0, row or 0), op)
    if row is not None and kind_of(Tile(0, row), device.machine) != place.kind:
        raise Refused(Diagnostic("placement", f"row {row} has no {place.kind} tiles", op.location))
    device.places.append(place)
    return place


def _place(device: Device, op: Operation, *kinds: Kind) -> Place:
    """Returns the tile that is the operation's first operand."""
    match op.items:
        case [Group("(", [tile, *_]), *_]:
            place = find(device.values, tile, Place, op)
            if kinds and place.kind not in kinds:
                message = f"`{op.name}` is for {' or '.join(kinds)} tiles, and `{tile}` is not one"
                raise Refused(Diagnostic("placement", message, op.location))
            return place
    raise op.malformed()


def _new_name(device: Device, op: Operation) -> str:
    given = symbol(op, "".join(op.results).removeprefix("%") or "unnamed")
    if "sym_name" in op.attributes and isinstance(device.symbols.get(given), Buffer | Lock):
        raise op.error(f"`{given}` is defined twice")
    return given if "sym_name" in op.attributes else unused(given, device.symbols)


def _buffer(device: Device, op: Operation) -> Buffer:
    text = typed(op)[1]
    of, key = read_type(text[:2], op), _new_name(device, op)
    initial = text[3:] or op.attributes.get("initial_value")
    if of.container != "memref" or not of.size:
        raise op.error("a buffer is a memref of a fixed size")
    buffer = Buffer(key, key, _place(device, op, "compute", "memory"), of, op.location)
    buffer.address, buffer.bank = optional(op, "address"), optional(op, "mem_bank")
    buffer.aligned, buffer.initial = optional(op, "aligned") != 0, dense(initial, of, op) if initial else None
    device.buffers.append(buffer)
    device.symbols[key] = device.declared[op] = buffer
    return buffer


def _lock(device: Device, op: Operation) -> Lock:
    key = _new_name(device, op)
    lock = Lock(key, key, _place(device, op), optional(op, "init") or 0, op.location)
    match op.items:
        case [Group("(", [_, ",", identity])]:
            lock.id = integer(identity, op)
    if min(lock.initial, lock.id or 0) < 0:
        raise op.error("a lock's ID and its value can't be negative")
    device.locks.append(lock)
    device.symbols[key] = device.declared[op] = lock
    return lock


def _nested(device: Device, op: Operation) -> None:
    """A core or a DMA program may declare buffers and locks of its own."""
    for inner in op.walk():
        if inner.name in ("aie.buffer", "aie.lock"):
            _STAGES[1][inner.name](device, inner)


def _function(device: Device, op: Operation) -> None:
    match [item for item in op.items if item not in ("private", "public", "nested")]:
        case [key, Group("(", items), *rest]:
            returns = any(word != "->" for word in words(rest))
            link_with = name(op.attributes["link_with"], op) if "link_with" in op.attributes else None
            device.symbols[name(key, op)] = Function(
                name(key, op), op, tuple(parameters(items, op)), returns, link_with
            )
        case _:
            raise op.malformed()


def _symbol(device: Device, op: Operation) -> None:
    """Older files declare a `memref.global` for each FIFO too, under the same name."""
    device.symbols.setdefault(symbol(op, ""), op)


def _port(device: Device, items: Items, op: Operation) -> Port:
    match items:
        case [tile, ",", bundle, ":", channel]:
            return Port(find(device.values, tile, Place, op), name(bundle, op), integer(channel, op))
    raise op.malformed()


def _flow(device: Device, op: Operation) -> None:
    match op.items:
        case [Group("(", items)]:
            device.flows.append(
                Flow(_port(device, items[:5], op), (_port(device, items[6:], op),), op.location)
            )
        case _:
            raise op.malformed()


def _packet_flow(device: Device, op: Operation) -> None:
    ports: dict[str, list[Port]] = {"aie.packet_source": [], "aie.packet_dest": []}
    for inner in op.inner():
        match inner.items:
            case [Group("<", items)] if inner.name in ports:
                ports[inner.name].append(_port(device, items, inner))
            case _ if inner.name != "aie.end":
                raise inner.malformed()
    match op.items:
        case [Group("(", identity)] if all(ports.values()):
            targets, keeps = tuple(ports["aie.packet_dest"]), bool(optional(op, "keep_pkt_header"))
            for source in ports["aie.packet_source"]:
                device.flows.append(Flow(source, targets, op.location, None, integer(identity, op), keeps))
        case _:
            raise op.error("a packet flow needs an ID, a source and a destination")


def _cascade(device: Device, op: Operation) -> None:
    match op.items:
        case [Group("(", [_, ",", second])]:
            device.cascades.append(
                Cascade(_place(device, op), find(device.values, second, Place, op), op.location)
            )
        case _:
            raise op.malformed()


def _allocation(device: Device, op: Operation) -> None:
    key: Item = op.items[0] if op.items else ""
    match [split(item.items) for item in op.items[1:] if isinstance(item, Group)]:
        case [[["MM2S" | "S2MM" as direction], [channel], [column], *rest]]:
            place = tile_at(device, integer(column, op), 0, op)
        case [[[tile], [direction], [channel], *rest]]:
            place = find(device.values, tile, Place, op)
        case _:
            raise op.malformed()
    if place.kind != "interface":
        raise Refused(Diagnostic("placement", f"`{op.name}` is for interface tiles", op.location))
    allocation = Allocation(Channel(place, way(direction, op), integer(channel, op)))
    device.allocations[name(key, op)] = replace(allocation, packet=packet(rest[0], op) if rest else None)


def _programs(device: Device, op: Operation) -> None:
    place = _place(device, op, "compute" if op.name == "aie.mem" else "memory")
    device.programs += ChainReader(device, device.values, in_task=False).programs(op, place)


def _core(device: Device, op: Operation) -> None:
    linked = (op.attributes.get(key, ()) for key in ("link_with", "link_files", "link_merge_files"))
    objects = tuple(name(word, op) for items in linked for word in words(items) if word != ",")
    if "elf_file" in op.attributes and all(inner.name == "aie.end" for inner in op.inner()):
        raise unsupported(op, "a core whose code is only in its `elf_file`")
    stack = optional(op, "stack_size")
    if stack is not None and stack < 1:
        raise op.error("`stack_size` must be at least 1")
    if stack and stack >= (memory := device.machine.compute.memory):
        message = f"a stack of {stack:,} bytes leaves nothing of the tile's {memory:,}"
        raise Refused(Diagnostic("memory", message, op.location, stack + 1, memory, "bytes"))
    device.cores.append(
        Core(_place(device, op, "compute"), op, stack or device.machine.compute.stack, objects)
    )


# What a stage declares, the later ones may use, wherever it stands in the file.
_STAGES: tuple[dict[str, Callable[[Device, Operation], object]], ...] = (
    {"aie.tile": _tile, "aie.logical_tile": _logical_tile, "arith.constant": lambda _, op: constant(op)},
    {
        "aie.buffer": _buffer,
        "aie.lock": _lock,
        "aie.objectfifo": fifos.read_fifo,
        "func.func": _function,
        **dict.fromkeys(("aie.core", "aie.mem", "aie.memtile_dma"), _nested),
    },
    {
        "memref.global": _symbol,
        "aie.bd_chain": _symbol,
        "aie.objectfifo.link": fifos.read_link,
        "aie.objectfifo.allocate": fifos.read_allocate,
        "aie.flow": _flow,
        "aie.packet_flow": _packet_flow,
        "aie.cascade_flow": _cascade,
        "aie.shim_dma_allocation": _allocation,
        "aie.mem": _programs,
        "aie.memtile_dma": _programs,
        "aie.core": _core,
    },
)
