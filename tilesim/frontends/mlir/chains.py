"""Reads the blocks of a DMA program or a task as a chain of buffer descriptors."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise
from math import prod

from tilesim.frontends.mlir.arithmetic import constant
from tilesim.frontends.mlir.code import Constant
from tilesim.frontends.mlir.decode import lock_use
from tilesim.frontends.mlir.literals import integer, name, optional, record, records, unsupported
from tilesim.frontends.mlir.model import (
    Bd,
    Buffer,
    Chain,
    Channel,
    Device,
    Iteration,
    Lock,
    LockUse,
    Packet,
    Pairs,
    Place,
    Program,
    Slice,
)
from tilesim.frontends.mlir.scope import find
from tilesim.frontends.mlir.syntax import Block, Group, Item, Items, Operation, Region, is_value, split
from tilesim.machine.model import DmaDirection
from tilesim.spec.diagnostics import Diagnostic, Refused

TASK_DIMENSIONS = 3  # in a task, a fourth dimension is the descriptor's iteration
_WAYS: dict[str, DmaDirection] = {"MM2S": "mm2s", "S2MM": "s2mm"}


def way(item: Item, op: Operation) -> DmaDirection:
    if name(item, op) not in _WAYS:
        raise op.malformed()
    return _WAYS[name(item, op)]


def packet(items: Items, op: Operation) -> Packet:
    return Packet(*record(items, op, "pkt_id", "pkt_type"))


def burst(op: Operation) -> int:
    return optional(op, "burst_length") or 0


def number(items: Item | Items, names: Mapping[str, object], op: Operation) -> int:
    """Reads an integer, which older spellings give as a literal and newer ones as a value."""
    items = [items] if isinstance(items, str | Group) else items
    if not items or not is_value(items[0]):
        return integer(items, op)
    if not isinstance(value := find(names, items[0], Constant, op).value, int):
        raise op.malformed()
    return value


def numbers(item: Item, names: Mapping[str, object], op: Operation) -> list[int]:
    if not isinstance(item, Group):
        raise op.malformed()
    return [number(part, names, op) for part in split(item.items)]


def memory(item: Item, names: Mapping[str, object], op: Operation) -> Slice:
    found = find(names, item, object, op)
    return Slice(found, 0, found.type) if isinstance(found, Buffer) else find(names, item, Slice, op)


def checked(bd: Bd, op: Operation) -> Bd:
    """No field of a descriptor holds a negative number, or a size of 0."""
    sizes = (bd.length, bd.iteration.size, *(size for size, _ in bd.dimensions))
    others = (bd.offset, *bd.iteration, *(n for pair in (*bd.dimensions, *bd.padding) for n in pair))
    if min(sizes) < 1 or min(others) < 0 or bd.iteration.current >= bd.iteration.size:
        raise op.error("a descriptor's sizes start at 1, and its offsets and strides at 0")
    if bd.padding and len(bd.padding) != len(bd.dimensions):
        raise op.error(f"the descriptor pads {len(bd.padding)} dimensions, and has {len(bd.dimensions)}")
    return bd


class ChainReader:
    """`names` gives constants as `Constant`s, and memories as `Buffer`s or `Slice`s."""

    def __init__(self, device: Device, names: Mapping[str, object], in_task: bool) -> None:
        self._device, self._in_task = device, in_task
        self._names: ChainMap[str, object] = ChainMap({}, names)  # type: ignore[arg-type]

    def programs(self, op: Operation, place: Place) -> Iterator[Program]:
        """Reads an `aie.mem` or an `aie.memtile_dma`."""
        if len(op.regions) != 1:
            raise op.malformed()
        region = op.regions[0]
        for block in region[:1]:
            self._define(block)
        for inner in op.inner():
            if inner.name == "aie.dma":
                yield self._listed(inner, place)
        block, seen = region[0], set()
        while block not in seen and block.operations and block.operations[-1].name == "aie.dma_start":
            seen.add(block)
            self._define(block)
            program, block = self._started(block.operations[-1], place, region)
            yield program

    def _started(self, op: Operation, place: Place, region: Region) -> tuple[Program, Block]:
        """Returns the channel's program, and the block that starts the next channel."""
        match op.items:
            case [Group("(", [direction, ",", channel, ",", first, ",", after, *rest])]:
                runs = 1 + (integer(rest[3:], op) if rest else 0)
                chain = self.chain(region, _block(region, [first], op), op)
                chain = replace(chain, runs=runs, pad_value=optional(op, "pad_value") or 0)
                return Program(
                    Channel(place, way(direction, op), integer(channel, op)), chain, op.location
                ), _block(region, [after], op)
        raise op.malformed()

    def _listed(self, op: Operation, place: Place) -> Program:
        match op.items:
            case [Group("(", [direction, ",", channel])] if op.regions:
                bds = tuple(bd for region in op.regions for bd in self.chain(region, region[0], op).bds)
                loop = None if optional(op, "loop") == 0 else 0
                chain = Chain(
                    bds, 1 + (optional(op, "repeat_count") or 0), loop, optional(op, "pad_value") or 0
                )
                if bds:
                    return Program(
                        Channel(place, way(direction, op), integer(channel, op)), chain, op.location
                    )
        raise op.malformed()

    def chain(self, region: Region, block: Block, op: Operation) -> Chain:
        """Follows `aie.next_bd` from a block, until the chain ends or comes round."""
        bds: dict[Block, Bd] = {}
        following: Block | None = block
        while following and following not in bds and (bd := self._descriptor(following)):
            bds[following], last = bd, following.operations[-1]
            following = _block(region, last.items[:1], last) if last.name == "aie.next_bd" else None
        after = [*list(bds.values())[1:], bds.get(following) if following else None]
        for each, bd in zip(bds, after, strict=False):
            for inner in each.operations:
                if optional(inner, "next_bd_id") not in (None, bd and bd.id):
                    message = "`next_bd_id` is not the ID of the descriptor that `aie.next_bd` leads to"
                    raise Refused(Diagnostic("descriptors", message, inner.location))
        return Chain(tuple(bds.values()), loop=list(bds).index(following) if following in bds else None)

    def _define(self, block: Block) -> None:
        for op in block.operations:
            if op.name == "arith.constant" or op in self._device.declared:
                self._names.update(dict.fromkeys(op.results, self._device.declared.get(op) or constant(op)))

    def _descriptor(self, block: Block) -> Bd | None:
        self._define(block)
        found = [op for op in block.operations if op.name == "aie.dma_bd"]
        if len(found) > 1:
            raise found[1].error("a block holds only one `aie.dma_bd`")
        bd = self._transfer(found[0]) if found else None
        for op in block.operations:
            match op.name, op.items:
                case "aie.use_lock", _ if bd:
                    lock, action, value = lock_use(op)
                    use = LockUse(find(self._names, lock, Lock, op), action, number(value, self._names, op))
                    if bd.release if action == "Release" else bd.acquire:
                        raise op.error("a descriptor has only one acquire and one release")
                    bd = replace(bd, release=use) if action == "Release" else replace(bd, acquire=use)
                case "aie.dma_bd_packet", [Group("(", [kind, ",", identity])] if bd:
                    bd = replace(bd, packet=Packet(integer(identity, op), integer(kind, op)))
                case "aie.dma_bd" | "aie.end" | "arith.constant" | "aie.buffer" | "aie.lock", _:
                    pass
                case "aie.next_bd", _ if bd:
                    pass
                case _:
                    raise unsupported(
                        op, f"`{op.name}` here, in a block {'with' if bd else 'without'} a descriptor"
                    )
        return bd

    def _transfer(self, op: Operation) -> Bd:
        match op.items:
            case [Group("(", [source, ":", "memref", Group("<"), *rest])]:
                view = memory(source, self._names, op)
            case _:
                raise op.malformed()
        offset, length, dimensions, padding = (self._by_position if "," in rest else self._by_name)(rest, op)
        iteration = Iteration()
        if "iteration" in op.attributes:
            iteration = Iteration(*record(op.attributes["iteration"], op, *Iteration._fields))
            if iteration.size > 1 and not iteration.stride:
                raise Refused(Diagnostic("field", "an `iteration` can't have a stride of 0", op.location))
        if self._in_task and len(dimensions) > TASK_DIMENSIONS:
            if len(dimensions) > TASK_DIMENSIONS + 1 or iteration.size > 1:
                raise op.error(
                    f"a task's descriptor has {TASK_DIMENSIONS} dimensions and one iteration at most"
                )
            iteration, dimensions, padding = (
                Iteration(*dimensions[0]),
                dimensions[1:],
                padding[-TASK_DIMENSIONS:],
            )
        covered = prod(size for size, _ in dimensions)
        if length is None:
            length = covered if self._in_task and dimensions and not padding else view.type.size
        elif self._in_task and dimensions and not padding and length != covered:
            raise op.error(f"`len` is {length:,}, and the lowest three dimensions hold {covered:,} elements")
        if optional(op, "len") not in (None, length):
            raise op.error(
                "compilers before 2026-07 obey a `len` attribute, and later ones don't; put it in the parentheses"
            )
        element = view.type.dtype.bytes
        bd = Bd(
            op.location,
            view.buffer,
            element,
            view.offset + offset * element,
            length,
            dimensions,
            padding,
            iteration,
        )
        header = packet(op.attributes["packet"], op) if "packet" in op.attributes else None
        return checked(replace(bd, packet=header, id=optional(op, "bd_id"), burst=burst(op)), op)

    def _by_position(self, items: Items, op: Operation) -> tuple[int, int | None, Pairs, Pairs]:
        """Reads `, 0, 64, [<size = 8, stride = 1>], [padding]`, the spelling before 2026-07."""
        parts = [part for part in split(items)[1:] if part]
        scalars = [integer(part, op) for part in parts if not isinstance(part[0], Group)]
        lists = [part[0] for part in parts if isinstance(part[0], Group)]
        dimensions = records(lists[0], op, "size", "stride") if lists else ()
        padding = records(lists[1], op, "const_pad_before", "const_pad_after") if lists[1:] else ()
        return scalars[0] if scalars else 0, scalars[1] if scalars[1:] else None, dimensions, padding

    def _by_name(self, items: Items, op: Operation) -> tuple[int, int | None, Pairs, Pairs]:
        row = [item for item in items if item != "="]
        fields = dict(list(pairwise(row))[::2])
        if len(row) != 2 * len(fields) or not fields.keys() <= {"offset", "len", "sizes", "strides", "pad"}:
            raise op.malformed()
        sizes, strides = (
            numbers(fields.get(key, Group("[")), self._names, op) for key in ("sizes", "strides")
        )
        if len(sizes) != len(strides):
            raise op.error(f"the descriptor has {len(sizes)} sizes and {len(strides)} strides")
        return (
            number(fields.get("offset", "0"), self._names, op),
            number(fields["len"], self._names, op) if "len" in fields else None,
            tuple(zip(sizes, strides, strict=True)),
            records(fields.get("pad", Group("[")), op, "const_pad_before", "const_pad_after"),
        )


def _block(region: Region, label: Items, op: Operation) -> Block:
    for block in region:
        if [block.label] == list(label):
            return block
    raise op.error(f"`{op.name}` names a block that isn't there", "unknown-name")
