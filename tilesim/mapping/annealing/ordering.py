"""Annealing can freeze a long graph folded over itself. An order along its length keeps it straight."""

from collections import deque
from statistics import fmean

_SWEEPS = 16

Neighbours = dict[int, list[int]]


def along_length(neighbours: Neighbours) -> list[int]:
    """Orders each connected part breadth first from one of its ends, and then by barycentres."""
    ranks: dict[int, int] = {}
    for node in neighbours:
        if node not in ranks:
            part = _breadth_first(_breadth_first(node, neighbours)[-1], neighbours)
            ranks |= {each: rank for rank, each in enumerate(part, len(ranks))}
    for _ in range(_SWEEPS):
        centres = {node: fmean([ranks[each] for each in (node, *neighbours[node])]) for node in ranks}
        ranks = {node: rank for rank, node in enumerate(sorted(ranks, key=centres.__getitem__))}
    return list(ranks)


def _breadth_first(start: int, neighbours: Neighbours) -> list[int]:
    reached, waiting = {start: None}, deque([start])
    while waiting:
        fresh = dict.fromkeys(each for each in neighbours[waiting.popleft()] if each not in reached)
        reached |= fresh
        waiting += fresh
    return list(reached)
