"""A Design records what its names stand for in the graph, so that later stages need no graph."""

from collections.abc import Iterable, Mapping

from tilesim.design.tables import Origin
from tilesim.graph.model import Graph, Kernel
from tilesim.mapping.wiring import Group


def origins(graph: Graph, families: Mapping[str, str], groups: Iterable[Group] = ()) -> dict[str, Origin]:
    """`families` has the family of each name that isn't a node's, a port's or a link's."""
    once, runs = graph.rates.once, graph.rates.runs
    found = {name: Origin(name, family) for name, family in {**graph.families, **families}.items()}
    for node in graph.nodes.values():
        found[node.name] = Origin(node.name, graph.family(node.name), node in once, runs.get(node))
        for operand in node.operands if isinstance(node, Kernel) else ():
            found[f"{node.name}.{operand}"] = Origin(node.name, f"{graph.family(node.name)}.{operand}")
    for link in graph.links:
        found[link.name] = Origin(link.name, link.called(graph.family), link in once)
    for group in groups:
        owner = found[group.memories[0].owner]
        found |= {lock: Origin(owner.node, f"{owner.family}.{use}") for lock, use in group.purposes.items()}
    return found
