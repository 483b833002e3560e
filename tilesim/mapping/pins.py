"""Checks that each `at` names a tile of the right kind."""

from tilesim.graph import handwritten as hand
from tilesim.graph.model import Buffer, Graph, Kernel, Node, Port
from tilesim.machine.model import Machine, Tile
from tilesim.mapping.interface_tiles import columns_of
from tilesim.spec.diagnostics import Diagnostic


def misplaced(graph: Graph, machine: Machine) -> list[Diagnostic]:
    faults = [fault for node in graph.nodes.values() if node.at and (fault := _check(node, node.at, machine))]
    cores: dict[Tile, Node] = {
        kernel.at: kernel for kernel in graph.every(Kernel) if kernel.at and kernel.rotations is None
    }
    for core in graph.every(hand.Core):
        if (other := cores.setdefault(core.at, core)) is not core:
            message = f"tile {core.at} has one core, and both `{other.name}` and `{core.name}` program it"
            faults.append(Diagnostic("placement", message, core.location, 2, 1, "cores"))
    return faults


def _check(node: Node, at: Tile, machine: Machine) -> Diagnostic | None:
    columns, rows, what = list(range(machine.columns)), range(machine.rows), "a tile"
    if isinstance(node, Kernel | hand.Core):
        rows, what = machine.compute_rows, "a compute tile"
    elif isinstance(node, Buffer):
        rows, what = machine.memory_rows, "a memory tile"
    elif isinstance(node, hand.Memory):
        rows, what = rows[1:], "a memory or compute tile"
    elif isinstance(node, Port) and node.via != "rtp":
        columns, rows, what = (
            columns_of(node.via, machine),
            range(1),
            f"an interface tile with `{node.via}` ports",
        )
    elif isinstance(node, hand.Channel) and at.row == 0:
        columns, rows, what = columns_of("dram", machine), range(1), "an interface tile with a DMA"
    if at.column in columns and at.row in rows:
        return None
    advice = f"`{machine.name}` has none"
    if columns and rows:
        nearest = min(columns, key=lambda c: abs(c - at.column)), min(rows, key=lambda r: abs(r - at.row))
        advice = f"the nearest is {list(nearest)}"
    return Diagnostic(
        "placement", f"`{node.name}` needs {what}, and {list(at)} is not one; {advice}", node.location
    )
