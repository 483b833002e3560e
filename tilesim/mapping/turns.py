"""Kernels that share a core take turns in a fixed order."""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from math import ceil, gcd

from tilesim.graph.model import Graph, Kernel, Node
from tilesim.spec.diagnostics import invalid

MAX_ROUND = 100_000  # firings before the order repeats


def take_turns(kernels: list[Kernel], graph: Graph) -> tuple[list[Kernel], int]:
    """Returns the firings of one round, and the rounds in an iteration.

    A producer fires only when a consumer needs it to, so that the fewest blocks wait between them.
    """
    rates = graph.rates
    if len(kernels) == 1:
        return kernels, rates.runs[kernels[0]]
    between = _reached(kernels, lambda node: _feeders(node, graph)) & _reached(
        kernels, lambda node: _fed(node, graph)
    )
    between &= rates.runs.keys()
    ends = [end for node in between for link, end in graph.attached[node] if link not in rates.once]
    counts = [rates.runs[node] for node in between] + [
        1 if end.restart else rates.blocks.get(end, 0) for end in ends
    ]
    rounds = gcd(*counts)
    if sum(rates.runs[node] for node in between) // rounds > MAX_ROUND:
        message = f"the kernels on this core take over {MAX_ROUND:,} turns before their order repeats"
        raise invalid("limit", message, kernels[0].location)
    demand = _Demand(graph, between)
    while waiting := [k for k in kernels if demand.fired[k] < rates.runs[k] // rounds]:
        behind = min(waiting, key=lambda kernel: Fraction(demand.fired[kernel] + 1, rates.runs[kernel]))
        demand.fire(behind)
    return [node for node in demand.order if isinstance(node, Kernel) and node in kernels], rounds


def _feeders(node: Node, graph: Graph) -> Iterator[Node]:
    return (link.source.node for link, end in graph.attached[node] if end is not link.source)


def _fed(node: Node, graph: Graph) -> Iterator[Node]:
    return (
        target.node for link, end in graph.attached[node] if end is link.source for target in link.targets
    )


def _reached(kernels: list[Kernel], onward: Callable[[Node], Iterator[Node]]) -> set[Node]:
    reached: set[Node] = set(kernels)
    waiting = list(reached)
    while waiting:
        fresh = set(onward(waiting.pop())) - reached
        reached |= fresh
        waiting += fresh
    return reached


class _Demand:
    def __init__(self, graph: Graph, nodes: set[Node]) -> None:
        self.order: list[Node] = []
        self.fired: Counter[Node] = Counter()
        self._graph, self._nodes = graph, nodes

    def fire(self, node: Node) -> None:
        """Fires a node once more, after whatever must fire to feed it. A loop in the graph is cut."""
        stack = [node]
        while stack:
            if lagging := next((feeder for feeder in self._lagging(stack[-1]) if feeder not in stack), None):
                stack.append(lagging)
            else:
                self.order.append(stack.pop())
                self.fired[self.order[-1]] += 1

    def _lagging(self, node: Node) -> Iterator[Node]:
        rates = self._graph.rates
        for link, end in self._graph.attached[node]:
            source = link.source
            if end is source or source.node not in self._nodes or not (end.pattern and source.pattern):
                continue
            blocks = ceil(Fraction((self.fired[node] + 1) * rates.blocks[end], rates.runs[node]))
            sent = self.fired[source.node] * rates.blocks[source] // rates.runs[source.node]
            if sent * source.pattern.count < blocks * end.pattern.count + end.restart * end.overlap:
                yield source.node
