"""Each buffer, and each kernel's own memory, gets an address on the device."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from tilesim.design.tables import Memory, Usage
from tilesim.graph.model import Graph, Node
from tilesim.kernel.ir import Operand, Program
from tilesim.offload.commands.model import DeviceBuffer, DeviceKernel
from tilesim.offload.lowering.target import Space, Target
from tilesim.spec.diagnostics import Diagnostic, listing


class Layout:
    """Things lie in the order in which they are written: the buffers, then the kernels'."""

    def __init__(self, graph: Graph, target: Target) -> None:
        self.memories: dict[str, Memory] = {}
        self._target = target
        self._ends: dict[Space, int] = defaultdict(int)
        self._contents: dict[Space, list[Memory]] = defaultdict(list)
        self._constants: dict[tuple[Program, str], Memory] = {}  # kernels with equal arguments share theirs
        for buffer in graph.every(DeviceBuffer):
            nbytes, space = buffer.size * buffer.dtype.bytes, target.space(buffer)
            self._add(buffer.name, buffer, space, dtype=buffer.dtype, nbytes=nbytes)
        self.operands = {
            kernel: {operand.name: self._operand(kernel, operand) for operand in kernel.program.operands}
            for kernel in graph.every(DeviceKernel)
        }

    def _operand(self, kernel: DeviceKernel, operand: Operand) -> Memory:
        if operand.name in kernel.buffers:
            return self.memories[kernel.buffers[operand.name].name]
        if memory := self._constants.get((kernel.program, operand.name)):
            return memory
        # A slice's own memories were checked with their loads.
        space = None if operand.internal else self._target.space(None)
        name = f"{kernel.name}.{operand.name}"
        memory = self._add(
            name, kernel, space, dtype=operand.dtype, nbytes=operand.nbytes, initial=operand.initial
        )
        if operand.role == "constant":
            self._constants[kernel.program, operand.name] = memory
        return memory

    def _add(self, name: str, owner: Node, space: Space | None, **rest: Any) -> Memory:
        if space:
            rest |= {
                "tile": space.tile,
                "address": -(-self._ends[space] // space.alignment) * space.alignment,
            }
        memory = self.memories[name] = Memory(name=name, owner=owner.name, location=owner.location, **rest)
        if space:
            self._ends[space] = rest["address"] + memory.nbytes
            self._contents[space].append(memory)
        return memory

    @property
    def usage(self) -> tuple[Usage, ...]:
        return tuple(
            Usage(
                space.tile, "memory", self._ends[space], space.size, tuple(memory.name for memory in contents)
            )
            for space, contents in self._contents.items()
        )

    def overflows(self) -> Iterator[Diagnostic]:
        for space, contents in self._contents.items():
            if (needed := self._ends[space]) > space.size:
                largest = sorted(contents, key=lambda memory: -memory.nbytes)
                message = (
                    f"{space.name} holds {space.size:,} B, and {listing(memory.name for memory in largest)} need "
                    f"{needed:,} B; use smaller buffers, and copy a part at a time"
                )
                yield Diagnostic("memory", message, largest[0].location, needed, space.size, "bytes")
