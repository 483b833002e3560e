"""AMD's compilers reorder a block before they assign its registers. This module finds orders that need fewer.

In each, a shuffle or an instruction that only fills a register waits until another needs its result.
"""

from collections.abc import Iterator

from tilesim.kernel.schedule.code import Block, Instruction
from tilesim.kernel.schedule.dependences import edges
from tilesim.machine.core import Core


def orders(block: Block, core: Core) -> Iterator[list[Instruction]]:
    """Yields the program's own order of work, and then one in which all chains advance together."""
    code = block.instructions
    needs: list[list[int]] = [[] for _ in code]
    for edge in edges(block, core):
        if not edge.distance:
            needs[edge.target].append(edge.source)
    closing = [index for index, each in enumerate(code) if each.is_jump or each.purpose == "event"]
    needed = {source for sources in needs for source in sources}
    is_work = [
        index not in needed or not (each.is_feeder or each.kind == "shuffle")
        for index, each in enumerate(code)
    ]
    depths: list[int] = []
    for index, sources in enumerate(needs):
        depths.append(is_work[index] + max((depths[source] for source in sources), default=0))
    work = [index for index in range(len(code)) if is_work[index] and index not in closing]
    for roots in work, sorted(work, key=depths.__getitem__):
        rest = [index for index in range(len(code)) if index not in closing]
        yield [code[index] for index in _on_demand([*roots, *rest, *closing], needs)]


def _on_demand(roots: list[int], needs: list[list[int]]) -> list[int]:
    """Returns the roots in order, each behind all that it needs."""
    placed: dict[int, None] = {}
    waiting = roots[::-1]
    while waiting:
        if missing := [source for source in needs[waiting[-1]] if source not in placed]:
            waiting += sorted(missing, reverse=True)
        else:
            placed[waiting.pop()] = None
    return list(placed)
