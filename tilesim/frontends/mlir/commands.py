"""Reads the commands of a runtime sequence: transfers, tasks, waits and writes."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from tilesim.frontends.mlir import chains
from tilesim.frontends.mlir.chains import TASK_DIMENSIONS, ChainReader, memory, number, numbers
from tilesim.frontends.mlir.declarations import tile_at
from tilesim.frontends.mlir.decode import parameters
from tilesim.frontends.mlir.layout import layout
from tilesim.frontends.mlir.literals import WORD, integer, name, optional, required, unsupported
from tilesim.frontends.mlir.model import (
    Allocation,
    Await,
    Bd,
    Buffer,
    Chain,
    Channel,
    Command,
    Device,
    Iteration,
    Lock,
    Overwrite,
    Place,
    Slice,
    Start,
    Write,
)
from tilesim.frontends.mlir.registers import ALL_BITS, Registers
from tilesim.frontends.mlir.scope import find
from tilesim.frontends.mlir.splitting import within_fields
from tilesim.frontends.mlir.syntax import Group, Items, Operation, Region, split
from tilesim.machine.model import Tile
from tilesim.spec.diagnostics import Diagnostic, Faults, Refused

Names = Mapping[str, object]


@dataclass(eq=False)
class Task:
    """A task is a chain that has been written into a tile's descriptors."""

    channel: Channel
    chains: list[Chain]  # several, if it had to be split
    token: bool


class Host:
    """The host turns each operation into `commands`. `arguments` is the sequence's memrefs, by position."""

    def __init__(self, device: Device, arguments: Mapping[int, Buffer], faults: Faults) -> None:
        self.commands: list[Command] = []
        self._device, self._arguments = device, arguments
        self._unstarted: dict[Task, Operation] = {}
        self._registers = Registers(device, faults)
        self._in_use: dict[Tile, dict[int, Task]] = defaultdict(dict)  # descriptor IDs

    def run(self, op: Operation, names: Names) -> Task | None:
        if op.name not in _COMMANDS:
            raise unsupported(op, f"`{op.name}` in a runtime sequence")
        return _COMMANDS[op.name](self, op, names)

    @property
    def unstarted(self) -> list[Start]:
        """The sequence configures these tasks and never starts them. Their descriptors must still be legal."""
        return [
            Start(task.channel, chain, task.token, op.location)
            for task, op in self._unstarted.items()
            for chain in task.chains
        ]

    def _allocation(self, symbol: Items, op: Operation) -> Allocation:
        if name(symbol, op) in self._device.symbols and name(symbol, op) not in self._device.allocations:
            raise op.error(f"`{name(symbol, op)}` has no end on an interface tile", "unknown-name")
        return find(self._device.allocations, name(symbol, op), Allocation, op)

    def _start(self, task: Task, op: Operation) -> None:
        """A descriptor that steps its address goes on from where its last run left it."""
        self._unstarted.pop(task, None)
        if self._device.traces_into(task.channel):
            return
        for n, chain in enumerate(task.chains):
            self.commands.append(
                Start(task.channel, chain, task.token and n == len(task.chains) - 1, op.location)
            )
            steps = [
                bd.iteration._replace(current=(bd.iteration.current + chain.runs) % bd.iteration.size)
                for bd in chain.bds
            ]
            task.chains[n] = replace(
                chain, bds=tuple(replace(bd, iteration=s) for bd, s in zip(chain.bds, steps, strict=True))
            )

    def _await(self, channel: Channel, op: Operation) -> None:
        if not self._device.traces_into(channel):
            self.commands.append(Await(channel, op.location))

    def memcpy(self, op: Operation, names: Names) -> None:
        """The outermost of the four sizes counts repeats. Before 2025-03 a column and a row came first."""
        parts = split(op.items[0].items) if op.items and isinstance(op.items[0], Group) else []
        match [part for part in parts if len(part) > 1]:
            case [[source, *lists], *rest] if len(lists) == 3:
                view = memory(source, names, op)
                offsets, sizes, strides = (numbers(item, names, op) for item in lists)
            case _:
                raise op.malformed()
        if not len(offsets) == len(sizes) == len(strides) == TASK_DIMENSIONS + 1:
            raise op.error(f"`{op.name}` takes {TASK_DIMENSIONS + 1} offsets, sizes and strides")
        allocation, element = self._allocation(required(op, "metadata"), op), view.type.dtype.bytes
        start = view.offset + element * sum(at * stride for at, stride in zip(offsets, strides, strict=True))
        outermost, *dimensions = zip(sizes, strides, strict=True)
        bd = Bd(
            op.location,
            view.buffer,
            element,
            start,
            prod(sizes[1:]),
            tuple(dimensions),
            (),
            Iteration(*outermost),
        )
        packet = chains.packet(rest[0][2:], op) if rest else allocation.packet
        identity = integer(required(op, "id"), op)
        bd = chains.checked(replace(bd, packet=packet, id=identity, burst=chains.burst(op)), op)
        channel = allocation.channel
        self._registers.forget(channel.place.tile, bd.id or 0)
        token = channel.way == "s2mm" or bool(optional(op, "issue_token"))
        self._start(Task(channel, self._split(channel, Chain((bd,), sizes[0])), token), op)

    def _split(self, channel: Channel, chain: Chain) -> list[Chain]:
        machine = self._device.machine
        return within_fields(chain, machine.kind(channel.place.tile).dma, machine.dma.word)

    def _target(self, items: Items, op: Operation, names: Names) -> Allocation:
        """Reads `@name`, or `(%tile, MM2S, 0)` with perhaps a packet."""
        if items and isinstance(items[0], str):
            return self._allocation(items[:1], op)
        match split(items[0].items) if items and isinstance(items[0], Group) else []:
            case [[tile], [direction], channel, *rest]:
                found = Channel(find(names, tile, Place, op), chains.way(direction, op), integer(channel, op))
                return Allocation(found, chains.packet(rest[0], op) if rest else None)
        raise op.malformed()

    def configure(self, op: Operation, names: Names) -> Task:
        if "bd_id" in op.items:
            raise unsupported(op, "a descriptor ID that is drawn as the sequence runs")
        return self._configured(self._target(op.items, op, names), op.regions, op, names)

    def start_chain(self, op: Operation, names: Names) -> Task:
        match op.items:
            case [symbol, Group("(", operands), ":", Group("("), "on" | "for", *target]:
                chain = find(self._device.symbols, name(symbol, op), Operation, op)
            case _:
                raise op.malformed()
        keys = [
            key for item in chain.items if isinstance(item, Group) for key, _ in parameters(item.items, chain)
        ]
        given = [find(names, item, object, op) for item in operands if item != ","]
        if len(keys) != len(given):
            raise op.error(f"`{name(symbol, op)}` takes {len(keys)} arguments, not {len(given)}")
        inner = self._device.values | dict(zip(keys, given, strict=True))
        task = self._configured(self._target(target, op, names), chain.regions, op, inner)
        self._start(task, op)
        return task

    def _configured(self, target: Allocation, regions: Sequence[Region], op: Operation, names: Names) -> Task:
        repeats = optional(op, "repeat_count") or 0
        if "repeat" in op.items:
            repeats = number(op.items[op.items.index("repeat") + 1 :], names, op)
        chain = (
            ChainReader(self._device, names, in_task=True).chain(regions[0], regions[0][0], op)
            if regions
            else None
        )
        if not chain or not chain.bds or repeats < 0:
            raise op.error("a task needs a descriptor, and a `repeat_count` of 0 or more")
        task = Task(target.channel, [], bool(optional(op, "issue_token")))
        bds = [replace(bd, packet=bd.packet or target.packet) for bd in chain.bds]
        for n, bd in sorted(enumerate(bds), key=lambda pair: pair[1].id is None):
            bds[n] = replace(bd, id=self._take_id(task, bd.id, op))
        task.chains = self._split(task.channel, replace(chain, bds=tuple(bds), runs=repeats + 1))
        self._unstarted[task] = op
        return task

    def _take_id(self, task: Task, wanted: int | None, op: Operation) -> int:
        """The compiler gives a descriptor the lowest free ID, until its task is awaited or freed."""
        tile, channel = task.channel.place.tile, task.channel.number
        in_use, dma = self._in_use[tile], self._device.machine.kind(tile).dma
        share = dma.descriptors // dma.pools
        pool = range(channel % dma.pools * share, (channel % dma.pools + 1) * share)
        chosen = next((n for n in pool if n not in in_use), None) if wanted is None else wanted
        if chosen is None or chosen in in_use:
            what = (
                f"all {share} descriptors of tile {tile} are" if chosen is None else f"descriptor {chosen} is"
            )
            message = f"{what} in use; `dma_await_task` or `dma_free_task` gives a task's back"
            raise Refused(Diagnostic("descriptors", message, op.location, share + 1, share, "descriptors"))
        in_use[chosen] = task
        self._registers.forget(tile, chosen)
        return chosen

    def _task(self, op: Operation, names: Names) -> Task:
        match op.items:
            case [Group("(", [task])]:
                return find(names, task, Task, op)
        raise op.malformed()

    def start_task(self, op: Operation, names: Names) -> None:
        self._start(self._task(op, names), op)

    def await_task(self, op: Operation, names: Names) -> None:
        if not (task := self._task(op, names)).token:
            raise op.error("this awaits a task that gives no token; give the task `issue_token = true`")
        self._await(task.channel, op)
        self.free_task(op, names)

    def free_task(self, op: Operation, names: Names) -> None:
        task = self._task(op, names)
        tile = task.channel.place.tile
        self._in_use[tile] = {n: user for n, user in self._in_use[tile].items() if user is not task}

    def wait(self, op: Operation, names: Names) -> None:
        self._await(self._allocation(required(op, "symbol"), op).channel, op)

    def sync(self, op: Operation, names: Names) -> None:
        keys = "column", "row", "direction", "channel", "column_num", "row_num"
        column, row, sends, channel, columns, rows = _operands(op, names, *keys)
        if (columns, rows) != (1, 1):
            raise unsupported(op, "a `sync` with several tiles")
        self._await(Channel(tile_at(self._device, column, row, op), "mm2s" if sends else "s2mm", channel), op)

    def set_lock(self, op: Operation, names: Names) -> None:
        match op.items:
            case [Group("(", [lock, ",", *value]), *_] if number(value, names, op) >= 0:
                self.commands.append(
                    Overwrite(find(names, lock, Lock, op), number(value, names, op), op.location)
                )
            case _:
                raise op.malformed()

    def rtp_write(self, op: Operation, names: Names) -> None:
        match split(op.items[0].items) if op.items and isinstance(op.items[0], Group) else []:
            case [symbol, position, value]:
                self._store(symbol, integer(position, op), [number(value, names, op)], ALL_BITS, op)
            case _:
                raise op.malformed()

    def _store(self, symbol: Items, first: int, values: Sequence[int], mask: int, op: Operation) -> None:
        """Positions count words, whatever the buffer's type."""
        buffer, width = find(self._device.symbols, name(symbol, op), Buffer, op), WORD.dtype.bytes
        if first < 0 or (first + len(values)) * width > buffer.type.nbytes:
            last = first + len(values) - 1
            message = f"this writes word {last:,} of `{buffer.name}`, which has {buffer.type.nbytes:,} bytes"
            raise Refused(Diagnostic("bounds", message, op.location))
        self.commands += (
            Write(buffer, n * width, v & mask, mask, op.location) for n, v in enumerate(values, first)
        )

    def _write(self, address: int, values: Sequence[int], mask: int, op: Operation) -> None:
        if "buffer" in op.attributes:
            self._store(op.attributes["buffer"], address, values, mask, op)
            return
        column, row = optional(op, "column"), optional(op, "row")
        if column is None or row is None:
            place, offset = self._registers.decoded(address, op)
        else:
            place, offset = tile_at(self._device, column, row, op), layout().offset.of(address)
        for n, value in enumerate(values):
            self.commands += self._registers.write(place, offset + n * WORD.dtype.bytes, value, mask, op)

    def write32(self, op: Operation, names: Names) -> None:
        address, value = _operands(op, names, "address", "value")
        self._write(address, [value], ALL_BITS, op)

    def maskwrite32(self, op: Operation, names: Names) -> None:
        address, value, mask = _operands(op, names, "address", "value", "mask")
        self._write(address, [value], mask & ALL_BITS, op)

    def blockwrite(self, op: Operation, names: Names) -> None:
        match op.items:
            case [Group("(", [source]), *_]:
                view = memory(source, names, op)
            case _:
                raise op.malformed()
        if view.buffer.place or not view.buffer.initial or view.type.bits != WORD.bits:
            raise unsupported(op, "a `blockwrite` of anything but a global's 32-bit words")
        values = np.frombuffer(view.buffer.initial[view.offset :][: view.type.nbytes], np.uint32).tolist()
        self._write(integer(required(op, "address"), op), values, ALL_BITS, op)

    def _argument(self, position: int, offset: int, op: Operation) -> Slice:
        """The driver may pass more buffers than the sequence declares, as it does one for trace."""
        buffer = self._arguments.get(position) or Buffer(
            f"arg{position}", f"arg{position}", None, WORD, op.location
        )
        if offset < 0:
            raise op.error("an argument's offset can't be negative")
        return Slice(buffer, offset, buffer.type)

    def address_patch(self, op: Operation, names: Names) -> None:
        if "addr" in op.items:
            raise unsupported(op, "a patch of a register that is chosen as the sequence runs")
        (offset,) = _operands(op, names, "arg_plus")
        argument = self._argument(integer(required(op, "arg_idx"), op), offset, op)
        self._registers.patch(*self._registers.decoded(integer(required(op, "addr"), op), op), argument, op)

    def writebd(self, op: Operation, names: Names) -> None:
        column, row, identity = _operands(op, names, "column", "row", "bd_id")
        values = {key: integer(value, op) for key, value in op.attributes.items() if "." not in key}
        self._registers.write_fields(tile_at(self._device, column, row, op), identity, values, op)

    def push_queue(self, op: Operation, names: Names) -> None:
        match op.items:
            case [Group("(", [column, ",", row, ",", direction, ":", channel]), *rest]:
                place = tile_at(self._device, integer(column, op), integer(row, op), op)
            case _:
                raise op.malformed()
        first, repeats = (
            number(rest[n : n + 1] or required(op, key), names, op)
            for n, key in ((1, "bd_id"), (3, "repeat_count"))
        )
        target = Channel(place, chains.way(direction, op), integer(channel, op))
        self.commands += self._registers.push(target, first, repeats, bool(optional(op, "issue_token")), op)

    def trace(self, op: Operation, names: Names) -> None:
        self._device.traced = self._device.traced or op.location


def _operands(op: Operation, names: Names, *keys: str) -> list[int]:
    """Reads numbers that are operands since 2026-07, and were attributes before."""
    match op.items:
        case []:
            return [integer(required(op, key), op) for key in keys]
        case [Group("(", items), *_] if len(split(items)) == len(keys):
            return [number(part, names, op) for part in split(items)]
    raise op.malformed()


_COMMANDS: dict[str, Callable[[Host, Operation, Names], Task | None]] = {
    "aiex.npu.dma_memcpy_nd": Host.memcpy,
    "aiex.npu.dma_wait": Host.wait,
    "aiex.npu.sync": Host.sync,
    "aiex.dma_configure_task": Host.configure,
    "aiex.dma_configure_task_for": Host.configure,
    "aiex.dma_start_bd_chain": Host.start_chain,
    "aiex.dma_start_bd_chain_for": Host.start_chain,
    "aiex.dma_start_task": Host.start_task,
    "aiex.dma_await_task": Host.await_task,
    "aiex.dma_free_task": Host.free_task,
    "aiex.set_lock": Host.set_lock,
    "aiex.npu.rtp_write": Host.rtp_write,
    "aiex.npu.write32": Host.write32,
    "aiex.npu.maskwrite32": Host.maskwrite32,
    "aiex.npu.blockwrite": Host.blockwrite,
    "aiex.npu.address_patch": Host.address_patch,
    "aiex.npu.writebd": Host.writebd,
    "aiex.npu.push_queue": Host.push_queue,
    "aie.trace.host_config": Host.trace,
    "aie.trace.start_config": Host.trace,
}
