"""Kernels' blocks go in the data memories that their cores reach."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle

from tilesim.design.ledger import LOCKS, MEMORY, Ledger
from tilesim.design.verify.resources import stack_size
from tilesim.graph.model import Kernel
from tilesim.machine.model import Tile
from tilesim.mapping.blocks import Blocks, pinned_tile
from tilesim.mapping.layout import Layout, Stack
from tilesim.spec.diagnostics import Diagnostic, Faults


def stated_stack(kernels: list[Kernel]) -> int | None:
    return max((kernel.stack for kernel in kernels if kernel.stack is not None), default=None)


def stacks_of(layout: Layout) -> Iterator[Stack]:
    machine = layout.machine
    for tile, kernels in layout.cores().items():
        spills = max((kernel.code.schedule.stack_bytes for kernel in kernels if kernel.code), default=0)
        nbytes = machine.aligned(stack_size(stated_stack(kernels), spills, tile, machine), tile)
        stack = Stack(kernels[0], nbytes, tile)
        yield stack._replace(tile=layout.homes.get(stack.name, tile))


def place_blocks(everything: list[Blocks], layout: Layout, faults: Faults) -> None:
    """The largest go first. A core's own memory serves its own blocks before any neighbour may borrow from it."""
    cores = {layout.tiles[kernel] for blocks in everything for kernel, _ in blocks.handles}
    homeless, loose = [], []
    for blocks in everything:
        if tile := _pinned(blocks, layout, faults):
            put_blocks(blocks, [tile], layout.ledger)
        else:
            loose.append(blocks)
    for blocks in sorted(loose, key=lambda b: -sum(memory.nbytes for memory in b.group.memories)):
        own, others = _homes(blocks, layout)
        roomiest = sorted(own, key=lambda tile: layout.ledger.used(tile, MEMORY))
        if not (
            _put_at_homes(blocks, own + others, layout)
            if layout.homes
            else _put_first(blocks, roomiest, layout.ledger)
        ):
            homeless.append((blocks, roomiest, sorted(others, key=cores.__contains__)))
    # Cores borrow in the order that they were placed, so each finds the neighbour that was left free for it.
    turns = {tile: turn for turn, tile in enumerate(layout.tiles.values())}
    left = []
    for blocks, own, others in sorted(homeless, key=lambda entry: turns[entry[1][0]]):
        if not _put_first(blocks, own + others if layout.homes else others, layout.ledger):
            left.append((blocks, own + others))
    for blocks, tiles in left:
        if not (_put_apart(blocks, tiles, layout.ledger) or _put_for_stack(blocks, tiles, layout)):
            put_blocks(blocks, tiles[:1], layout.ledger)


def _pinned(blocks: Blocks, layout: Layout, faults: Faults) -> Tile | None:
    """Gives the copies the banks that the workload states, and returns the tile that it states."""
    home, memories = None, blocks.group.memories
    for kernel, operand in (key for key in blocks.handles if key[1] in key[0].pinned):
        _, banks, where = kernel.pinned[operand]
        tile, core = pinned_tile(kernel, operand, layout.tiles), layout.tiles[kernel]
        count = layout.machine.compute.memory // layout.machine.compute.bank_pair
        if max(banks, default=0) >= count:
            message = (
                f"`{kernel.name}.{operand}` is put in bank {max(banks):,}, and a tile has 0 to {count - 1}"
            )
            faults.add(Diagnostic("placement", message, where))
        elif tile and tile not in layout.machine.reach(core):
            message = (
                f"`{kernel.name}.{operand}` is put in {list(tile)}, out of reach of its core at {list(core)}"
            )
            faults.add(Diagnostic("placement", message, where))
        else:
            home = home or tile
            memories[:] = [replace(m, bank=bank) for m, bank in zip(memories, cycle(banks))] or memories
    return home


def _homes(blocks: Blocks, layout: Layout) -> tuple[list[Tile], list[Tile]]:
    """Returns the tiles that all its cores reach: those cores' own, and any others that it may borrow."""
    cores = [layout.tiles[kernel] for kernel, _ in blocks.handles]
    first, *rest = map(layout.machine.reach, cores)
    common = [tile for tile in first if all(tile in reach for reach in rest)]
    others = [tile for tile in common if tile not in cores]
    return [tile for tile in common if tile in cores], others if layout.graph.borrow_neighbours else []


def _put_at_homes(blocks: Blocks, within_reach: list[Tile], layout: Layout) -> bool:
    homes, mark = [layout.homes[user] for user in blocks.handles], layout.ledger.mark()
    if not set(homes) <= set(within_reach):
        return False
    put_blocks(blocks, homes, layout.ledger)
    return layout.ledger.keep_if_fits(mark)


def _put_first(blocks: Blocks, tiles: list[Tile], ledger: Ledger) -> bool:
    for tile in tiles:
        mark = ledger.mark()
        put_blocks(blocks, [tile], ledger)
        if ledger.keep_if_fits(mark):
            return True
    return False


def _put_apart(blocks: Blocks, tiles: list[Tile], ledger: Ledger) -> bool:
    """The copies may lie in different tiles, unless a DMA channel serves them: that reaches only its own."""
    group, mark = blocks.group, ledger.mark()
    if group.channels:
        return False
    for memory in group.memories:
        ledger.put_memory(memory, max(tiles, key=lambda tile: ledger.free(tile, MEMORY)), len(group.memories))
    for lock in group.locks:
        ledger.put_lock(lock, max(tiles, key=lambda tile: ledger.free(tile, LOCKS)))
    return ledger.keep_if_fits(mark)


def _put_for_stack(blocks: Blocks, tiles: list[Tile], layout: Layout) -> bool:
    """A core's stack may move to a neighbour, to make room for blocks that fill its tile."""
    ledger = layout.ledger
    for tile in tiles if layout.graph.borrow_neighbours else ():
        if (stack := layout.stacks.get(tile)) and stack.tile == tile:
            roomiest = max(layout.machine.reach(tile), key=lambda t: (t != tile, ledger.free(t, MEMORY)))
            if ledger.free(roomiest, MEMORY) >= stack.nbytes:
                layout.put_stack(stack._replace(tile=roomiest))
                if _put_first(blocks, [tile], ledger):
                    return True
                layout.put_stack(stack)
    return False


def put_blocks(blocks: Blocks, tiles: list[Tile], ledger: Ledger) -> None:
    """The copies go to the tiles in turn. The locks and channels go to the first."""
    group = blocks.group
    depth = len(group.memories)
    for memory, tile in zip(group.memories, cycle(tiles)):
        ledger.put_memory(memory, tile, depth)
    for lock in group.locks:
        ledger.put_lock(lock, tiles[0])
    for actor in group.channels.values():
        ledger.put_channel(actor, tiles[0], depth=depth)
