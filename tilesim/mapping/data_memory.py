"""Puts kernels' blocks in the data memories that their cores reach, and gives them addresses."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations, product

from tilesim.design.ops import Binding
from tilesim.design.tables import Kernel, Memory
from tilesim.machine.model import Tile
from tilesim.mapping import banks
from tilesim.mapping.blocks import Blocks
from tilesim.mapping.layout import Layout
from tilesim.mapping.ledger import LOCKS, MEMORY, Ledger
from tilesim.spec.diagnostics import Diagnostic, Faults, listing

# A DMA channel fills one copy while the core works on another. That costs far less than a conflict
# within a bundle, so it only breaks ties.
_DMA_CONFLICT = 1e-3


def aligned(nbytes: int, ledger: Ledger) -> int:
    alignment = ledger.machine.compute.alignment
    return -(-nbytes // alignment) * alignment


def place_blocks(everything: list[Blocks], layout: Layout) -> None:
    """Largest first. A core's own memory serves its own blocks before any neighbour may borrow from it."""
    cores = {layout.tiles[kernel] for blocks in everything for kernel, _ in blocks.handles}
    homeless = []
    for blocks in sorted(everything, key=lambda b: -sum(memory.nbytes for memory in b.group.memories)):
        own, others = _homes(blocks, layout)
        roomiest = sorted(own, key=lambda tile: layout.ledger.used(tile, MEMORY))
        if not _put_first(blocks, roomiest, layout.ledger):
            homeless.append((blocks, roomiest[0], sorted(others, key=cores.__contains__)))
    # Cores borrow in the order that they were placed, so each finds the neighbour that was left free for it.
    turns = {tile: turn for turn, tile in enumerate(layout.tiles.values())}
    for blocks, own_tile, others in sorted(homeless, key=lambda entry: turns[entry[1]]):
        if not _put_first(blocks, others, layout.ledger):
            _put(blocks, own_tile, layout.ledger)


def _homes(blocks: Blocks, layout: Layout) -> tuple[list[Tile], list[Tile]]:
    """The tiles that all its cores reach: those cores' own, and any others that it may borrow."""
    cores = [layout.tiles[kernel] for kernel, _ in blocks.handles]
    common = [
        t for t in layout.machine.reach(cores[0]) if all(t in layout.machine.reach(core) for core in cores)
    ]
    others = [tile for tile in common if tile not in cores]
    return [tile for tile in common if tile in cores], others if layout.graph.borrow_neighbours else []


def _put_first(blocks: Blocks, tiles: list[Tile], ledger: Ledger) -> bool:
    for tile in tiles:
        mark = ledger.mark()
        _put(blocks, tile, ledger)
        if ledger.fits_since(mark):
            return True
        ledger.undo(mark)
    return False


def _put(blocks: Blocks, tile: Tile, ledger: Ledger) -> None:
    group = blocks.group
    depth = len(group.memories)
    for memory in group.memories:
        ledger.put(memory, tile, MEMORY, aligned(memory.nbytes, ledger), depth)
    for lock in group.locks:
        if ledger.machine.locks.binary:
            # Binary locks taken in turn behave as a counting pair, so only their number differs.
            ledger.put(lock, tile, LOCKS, lock.initial, depth)
        else:
            ledger.put(lock, tile, LOCKS)
    for actor in group.channels.values():
        ledger.put_channel(actor, tile, depth=depth)


def assign_addresses(
    memories: Iterable[Memory],
    kernels: Iterable[Kernel],
    stacks: Mapping[Tile, int],
    ledger: Ledger,
    faults: Faults,
) -> dict[Memory, int]:
    compute = ledger.machine.compute
    by_tile: dict[Tile, list[Memory]] = {}
    for memory in memories:
        if ledger.tiles[memory].row in ledger.machine.compute_rows:
            by_tile.setdefault(ledger.tiles[memory], []).append(memory)
    rivals = _rivals(kernels)
    addresses: dict[Memory, int] = {}
    for tile, here in by_tile.items():
        items = [banks.Item(aligned(memory.nbytes, ledger), memory.address) for memory in here]
        items += [banks.Item(stacks[tile], 0)] if stacks.get(tile) else []
        pairs = combinations(enumerate(memory.name for memory in here), 2)
        conflicts = {
            (i, j): cost
            for (i, a), (j, b) in pairs
            if (cost := rivals.get((a, b), 0) + rivals.get((b, a), 0))
        }
        fault = _clash(here, items, compute.memory)
        found = None if fault else banks.allocate(items, conflicts, compute.memory, compute.bank_pair)
        if found is None:
            names = listing(memory.name for memory in here if memory.address is not None)
            message = (
                f"the addresses of {names} leave no gap on tile {tile} for the rest; leave `address` out"
            )
            faults.add(fault or Diagnostic("address", message, here[-1].location))
        addresses.update(zip(here, found or (), strict=False))
    return addresses


def _clash(memories: list[Memory], items: list[banks.Item], capacity: int) -> Diagnostic | None:
    names = [*(f"`{memory.name}`" for memory in memories), "the stack"]
    fixed = sorted(
        (item.fixed, item.fixed + item.nbytes, n) for n, item in enumerate(items) if item.fixed is not None
    )
    for (_, stop, a), (start, _, b) in zip(fixed, [*fixed[1:], (capacity, 0, -1)], strict=False):
        if stop > start:
            other = names[b] if b >= 0 else "the end of the memory"
            message = f"{names[a]} ends at {stop:#x}, past {other} at {start:#x}"
            return Diagnostic(
                "address", message, memories[a if a < len(memories) else b].location, stop, start, "bytes"
            )
    return None


def _rivals(kernels: Iterable[Kernel]) -> Mapping[tuple[str, str], float]:
    """Cycles that a call loses if two memories share a bank pair."""
    costs: dict[tuple[str, str], float] = defaultdict(float)
    for kernel in kernels:
        bindings = {binding.operand: binding for binding in kernel.bindings}
        for (a, b), cycles in kernel.schedule.conflicts.items() if kernel.schedule else ():
            if a in bindings and b in bindings:
                pairs = used_together(bindings[a], bindings[b])
                for pair in pairs:
                    costs[pair] += cycles / len(pairs)
        for binding in kernel.bindings:
            for pair in zip(binding.copies, binding.copies[1:], strict=False):
                costs[pair] += _DMA_CONFLICT
    return costs


def used_together(a: Binding, b: Binding) -> list[tuple[str, str]]:
    in_step = len(a.copies) == len(b.copies) and a.hold == b.hold
    return list(zip(a.copies, b.copies, strict=True) if in_step else product(a.copies, b.copies))
