"""Vitis solves each node's repetition count from the sizes of buffers. Streams and asynchronous ports have no say."""

from collections.abc import Iterable, Mapping

from tilesim.design.patterns import linear
from tilesim.frontends.adf import wires
from tilesim.frontends.adf.netlist import Netlist, Pin
from tilesim.frontends.adf.wires import Wire
from tilesim.graph.model import Buffer, End, Link, Stated
from tilesim.graph.rates import solve
from tilesim.kernel.ir import Operand
from tilesim.machine.dtypes import int32
from tilesim.spec.diagnostics import Faults


def repetitions(
    graph: Netlist,
    counted: Iterable[int],
    everything: Iterable[Wire],
    names: Mapping[int, str],
    faults: Faults,
) -> dict[int, int]:
    """Returns the calls of each kernel and the passes over each buffer, in an iteration."""

    def node(number: int) -> Buffer:
        """To the solver, a kernel is like a buffer: each run moves one block at each end."""
        count = graph.setting("repetition_count", Pin(number))
        passes = count and Stated(count.value, count.location, "repetition_count")
        where = graph.nodes[number].location
        return Buffer(name=names[number], location=where, dtype=int32, size=0, depth=1, passes=passes)

    def end(side: wires.End, wire: Wire) -> End | None:
        if side.is_async or side.node.number not in nodes or not (size := side.count(wire.dtype)):
            return None
        operand = Operand(side.port.name, "in", wire.dtype, size, 0) if side.port else None
        return End(nodes[side.node.number], wire.location, operand, linear(size, wire.location))

    nodes = {number: node(number) for number in counted}
    links = [
        Link(source, (target,), wire.dtype, wire.location)
        for wire in everything
        if (source := end(wire.source, wire)) and (target := end(wire.target, wire))
    ]
    rates = solve({each.name: each for each in nodes.values()}, tuple(links), faults)
    return {number: rates.runs[each] for number, each in nodes.items()}
