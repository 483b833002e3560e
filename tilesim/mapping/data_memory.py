"""Kernels' blocks go in the data memories that their cores reach."""

from tilesim.design.ledger import LOCKS, MEMORY, Ledger
from tilesim.machine.model import Tile
from tilesim.mapping.blocks import Blocks
from tilesim.mapping.layout import Layout


def place_blocks(everything: list[Blocks], layout: Layout) -> None:
    """The largest go first. A core's own memory serves its own blocks before any neighbour may borrow from it."""
    cores = {layout.tiles[kernel] for blocks in everything for kernel, _ in blocks.handles}
    homeless = []
    for blocks in sorted(everything, key=lambda b: -sum(memory.nbytes for memory in b.group.memories)):
        own, others = _homes(blocks, layout)
        roomiest = sorted(own, key=lambda tile: layout.ledger.used(tile, MEMORY))
        if not _put_first(blocks, roomiest, layout.ledger):
            homeless.append((blocks, roomiest, sorted(others, key=cores.__contains__)))
    # Cores borrow in the order that they were placed, so each finds the neighbour that was left free for it.
    turns = {tile: turn for turn, tile in enumerate(layout.tiles.values())}
    left = []
    for blocks, own, others in sorted(homeless, key=lambda entry: turns[entry[1][0]]):
        if not _put_first(blocks, others, layout.ledger):
            left.append((blocks, own + others))
    for blocks, tiles in left:
        if not (_put_apart(blocks, tiles, layout.ledger) or _put_for_stack(blocks, tiles, layout)):
            _put(blocks, tiles[0], layout.ledger)


def _homes(blocks: Blocks, layout: Layout) -> tuple[list[Tile], list[Tile]]:
    """Returns the tiles that all its cores reach: those cores' own, and any others that it may borrow."""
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


def _put(blocks: Blocks, tile: Tile, ledger: Ledger) -> None:
    group = blocks.group
    depth = len(group.memories)
    for memory in group.memories:
        ledger.put_memory(memory, tile, depth)
    for lock in group.locks:
        ledger.put_lock(lock, tile)
    for actor in group.channels.values():
        ledger.put_channel(actor, tile, depth=depth)
