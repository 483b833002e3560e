"""A Design records what its names stand for in the graph, so that later stages need no graph."""

from collections.abc import Mapping
from dataclasses import replace

from tilesim.design.tables import Design, Origin
from tilesim.graph.model import Graph


def with_origins(design: Design, graph: Graph, families: Mapping[str, str]) -> Design:
    """`families` has the family of each name that isn't a node's, a port's or a link's."""
    once, runs = graph.rates.once, graph.rates.runs
    origins = {name: Origin(name, family) for name, family in {**graph.families, **families}.items()}
    for node in graph.nodes.values():
        origins[node.name] = Origin(node.name, graph.family(node.name), node in once, runs.get(node))
        for operand in getattr(node, "operands", ()):
            origins[f"{node.name}.{operand}"] = Origin(node.name, f"{graph.family(node.name)}.{operand}")
    for link in graph.links:
        origins[link.name] = Origin(link.name, link.called(graph.family), link in once)
    return replace(design, origins=origins, expectations=graph.expectations)
