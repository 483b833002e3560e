"""Memories must not overlap, and a core must reach those that its kernels use."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from tilesim.design.ledger import MEMORY, Ledger
from tilesim.design.ops import Binding
from tilesim.design.tables import Actor, Design, Kernel, Memory
from tilesim.design.verify.resources import kernels_by_tile, spilled, stacks
from tilesim.design.verify.uses import Uses, out_of_reach, pieces
from tilesim.machine.model import Machine, Tile
from tilesim.spec.diagnostics import Diagnostic, Location, listing


class _Extent(NamedTuple):
    start: int
    stop: int
    label: str
    location: Location | None


def check(design: Design, machine: Machine, uses: Uses, ledger: Ledger) -> Iterator[Diagnostic]:
    yield from _addresses(design, machine, ledger)
    for (kernel, binding), where in uses.bindings.items():
        for name in binding.copies:
            yield from _operand(kernel, binding, design.memories[name], where, machine)
    for core in design.actors_of("core"):
        for name, where in uses.elements[core].items():
            yield from _reach(core.name, core.tile, design.memories[name], where, machine)
    kernels = kernels_by_tile(design)
    for core in design.actors_of("core"):
        yield from _stack(core, kernels[core.tile], design, machine)


def _addresses(design: Design, machine: Machine, ledger: Ledger) -> Iterator[Diagnostic]:
    extents: dict[Tile, list[_Extent]] = defaultdict(list)
    homeless: dict[Tile, Memory] = {}
    for memory in design.memories.values():
        if memory.tile and memory.address is None:
            homeless[memory.tile] = memory
        elif memory.tile and memory.address is not None:
            yield from _start(memory, memory.address, memory.tile, machine)
            for tile, nbytes in pieces(memory, machine).items():
                start = memory.address if tile == memory.tile else 0
                stop = start + min(nbytes, memory.nbytes)
                extents[tile].append(_Extent(start, stop, f"`{memory.name}`", memory.location))
    stack_sizes = stacks(design, machine)
    for tile in dict.fromkeys([*extents, *homeless]):
        if ledger.free(tile, MEMORY) < 0:
            continue  # the ledger says by how much
        stack = [_Extent(0, stack_sizes[tile], "the stack", None)] if stack_sizes.get(tile) else []
        end = _Extent(machine.memory_of(tile), 0, "the end of the memory", None)
        ordered = [*sorted([*extents[tile], *stack], key=lambda extent: extent[:2]), end]
        if clash := next(((a, b) for a, b in pairwise(ordered) if a.stop > b.start), None):
            a, b = clash
            message = f"{a.label} ends at {a.stop:#x}, past {b.label} at {b.start:#x}"
            yield Diagnostic("address", message, a.location or b.location, a.stop, b.start, "bytes")
        elif tile in homeless:
            here = (memory for memory in design.memories.values() if memory.tile == tile)
            names = listing(memory.name for memory in here if (memory.address, memory.bank) != (None, None))
            message = (
                f"the addresses of {names} leave no gap on tile {tile} for the rest; leave `address` out"
            )
            yield Diagnostic("address", message, homeless[tile].location)


def _start(memory: Memory, address: int, tile: Tile, machine: Machine) -> Iterator[Diagnostic]:
    if address % (word := machine.dma.word):
        message = f"`{memory.name}` starts at {address:#x}, and a memory starts at a whole {word}-byte word"
        yield Diagnostic("alignment", message, memory.location, address + -address % word, address, "bytes")
    if memory.bank is not None and (bank := address // machine.compute.bank_pair) != memory.bank:
        message = f"`{memory.name}` is to lie in bank {memory.bank} of tile {tile}, but {address:#x} is in bank {bank}"
        yield Diagnostic("address", message, memory.location, memory.bank, bank)


def _reach(
    user: str, tile: Tile | None, memory: Memory, where: Location, machine: Machine
) -> Iterator[Diagnostic]:
    if memory.in_dram:
        yield Diagnostic("reach", f"`{user}` can't reach `{memory.name}`: a core has no path to DRAM", where)
    elif tile and memory.tile:
        yield from out_of_reach(user, machine.reach(tile), memory.name, memory.tile, where)


def _operand(
    kernel: Kernel, binding: Binding, memory: Memory, where: Location, machine: Machine
) -> Iterator[Diagnostic]:
    yield from _reach(kernel.owner, kernel.tile, memory, where, machine)
    operand = f"{kernel.name}.{binding.operand}"
    needed = (binding.nbytes or 0) + (binding.offset if isinstance(binding.offset, int) else 0)
    if needed > memory.nbytes:
        message = f"`{operand}` is {needed:,} bytes, but `{memory.name}` holds {memory.nbytes:,}"
        yield Diagnostic("bounds", message, where, needed, memory.nbytes, "bytes")
    address = memory.address or 0
    step = min(machine.compute.alignment, machine.core.alignment(memory.nbytes))
    if kernel.program and address % step:
        legal = address + -address % step
        message = (
            f"`{memory.name}` starts at {address:#x}, but the loads and stores of `{operand}` need a multiple of "
            f"{step} bytes, and would go to the wrong place; the next is {legal:#x}"
        )
        yield Diagnostic("alignment", message, memory.location, legal, address, "bytes")


def _stack(core: Actor, kernels: list[Kernel], design: Design, machine: Machine) -> Iterator[Diagnostic]:
    """This is only a warning, as the user's compiler may spill less than the schedule does."""
    size = machine.compute.stack if core.stack is None else core.stack
    if core.tile and (spills := spilled(kernels)) > size:
        kernel = max(kernels, key=lambda kernel: spilled([kernel]))
        needed = machine.aligned(machine.compute.stack + spills, core.tile)
        message = (
            f"`{design.family(kernel.owner)}` spills {spills:,} bytes of registers, past its stack of {size:,}; on the "
            f"chip they would overwrite what lies after it. Set the stack's size to {needed:,} (`stack: {needed}`)"
        )
        yield Diagnostic("stack", message, kernel.location, needed, size, "bytes", "warning")
