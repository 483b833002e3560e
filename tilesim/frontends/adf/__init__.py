"""A Vitis ADF graph is a C++ program. It is run, and what it builds becomes a workload. See docs/adf.md."""

from tilesim.frontends.source import Source
from tilesim.spec.document import Table

SUFFIXES = ".cpp", ".cc", ".cxx"
PL_FREQ = "pl_freq"  # the one param, which stands for the Vitis option of that name


def is_graph(source: Source) -> bool:
    return not isinstance(source.design, Table) and source.path.suffix.lower() in SUFFIXES
