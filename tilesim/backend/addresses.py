"""Each memory gets an address in its tile, unless it has one or there is no room."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import combinations, pairwise, product

from tilesim.backend import banks
from tilesim.design.ops import Binding, Call
from tilesim.design.tables import Design, Kernel, Memory
from tilesim.design.verify.resources import stacks
from tilesim.machine.model import Machine, Tile

# A DMA channel fills one copy while the core works on another. That costs far less than a conflict
# within a bundle, so it only breaks ties.
_DMA_CONFLICT = 1e-3


def with_addresses(design: Design, machine: Machine) -> Design:
    placed = _in_data_memories(design, machine)
    return with_memory_tile_addresses(replace(design, memories={**design.memories, **placed}), machine)


def with_memory_tile_addresses(design: Design, machine: Machine) -> Design:
    rows = [
        [m for m in design.memories.values() if m.tile and m.tile.row == row] for row in machine.memory_rows
    ]
    placed = {memory.name: memory for row in rows for memory in _along_row(row, machine)}
    return replace(design, memories={**design.memories, **placed})


def _along_row(memories: list[Memory], machine: Machine) -> Iterator[Memory]:
    """A row of memory tiles is one line of addresses. In each tile, what may span comes last."""
    size = machine.memory_tile.memory
    tiles = {memory: memory.tile for memory in memories if memory.tile}
    lengths = {memory: machine.aligned(memory.nbytes, tile) for memory, tile in tiles.items()}
    starts = {m: tile.column * size + m.address for m, tile in tiles.items() if m.address is not None}
    for memory in sorted(tiles, key=lambda memory: (tiles[memory], memory.spans)):
        if memory in starts:
            continue
        start = base = tiles[memory].column * size
        for other in sorted(starts, key=starts.__getitem__):
            if starts[other] < start + lengths[memory]:
                start = max(start, machine.aligned(starts[other] + lengths[other], tiles[other]))
        if start + (1 if memory.spans else lengths[memory]) <= base + size:
            starts[memory] = start
            yield replace(memory, address=start - base)


def _in_data_memories(design: Design, machine: Machine) -> dict[str, Memory]:
    compute, stack_sizes, rivals = machine.compute, stacks(design, machine), _rivals(design)
    by_tile: dict[Tile, list[Memory]] = defaultdict(list)
    for memory in design.memories.values():
        if memory.tile and memory.tile.row in machine.compute_rows:
            by_tile[memory.tile].append(memory)
    placed: dict[str, Memory] = {}
    for tile, here in by_tile.items():
        items = [banks.Item(machine.aligned(m.nbytes, tile), m.address, m.bank) for m in here]
        items += [banks.Item(stack_sizes[tile], 0)] if stack_sizes.get(tile) else []
        conflicts = {
            (i, j): cost
            for (i, a), (j, b) in combinations(enumerate(memory.name for memory in here), 2)
            if (cost := rivals.get((a, b), 0) + rivals.get((b, a), 0))
        }
        found = banks.allocate(items, conflicts, compute.memory, compute.bank_pair, compute.alignment)
        placed |= {m.name: replace(m, address=address) for m, address in zip(here, found or (), strict=False)}
    return placed


def operand_sets(design: Design) -> list[tuple[Kernel, tuple[Binding, ...]]]:
    """Returns each kernel with each set of operands that it is called on."""
    calls = (op for _, op, _ in design.operations() if isinstance(op, Call))
    found = dict.fromkeys((design.kernels[call.kernel], design.operands(call)) for call in calls)
    order = {name: number for number, name in enumerate(design.kernels)}
    return sorted(found, key=lambda pair: order[pair[0].name])


def _rivals(design: Design) -> Mapping[tuple[str, str], float]:
    """Returns the cycles that a call loses if two memories share a bank pair."""
    costs: dict[tuple[str, str], float] = defaultdict(float)
    for kernel, operands in operand_sets(design):
        bindings = {binding.operand: binding for binding in operands}
        for (a, b), cycles in kernel.schedule.conflicts.items() if kernel.schedule else ():
            if a in bindings and b in bindings:
                pairs = used_together(bindings[a], bindings[b])
                for pair in pairs:
                    costs[pair] += cycles / len(pairs)
        for binding in operands:
            for pair in pairwise(binding.copies):
                costs[pair] += _DMA_CONFLICT
    return costs


def used_together(a: Binding, b: Binding) -> list[tuple[str, str]]:
    in_step = len(a.copies) == len(b.copies) and a.hold == b.hold
    return list(zip(a.copies, b.copies, strict=True) if in_step else product(a.copies, b.copies))
