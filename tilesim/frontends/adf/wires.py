"""A wire is a net between two nodes, with what its connections and constraints say about each end."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any

from tilesim.frontends.adf import netlist
from tilesim.frontends.adf.entries import Entry, Located, stated
from tilesim.frontends.adf.kernels import Kernel, Port
from tilesim.frontends.adf.netlist import Buffer, Net, Netlist, Node, PacketSwitch, Pin, Plio, unsupported
from tilesim.machine.dtypes import DTYPES, DType, int32
from tilesim.spec.diagnostics import Diagnostic, Faults, Invalid, Location, invalid
from tilesim.spec.frozen import frozen

_DEFAULT_COPIES = 2
_OTHER_PACKETS = "packets, except between a PLIO and kernels' buffers"


@frozen
class End:
    node: Node
    pin: Pin
    port: Port | None  # at a kernel
    nbytes: int | None = None  # of a kernel's block without its margin, or of a buffer
    margin: int = 0  # bytes
    copies: int = _DEFAULT_COPIES
    is_async: bool = False
    tilings: Located | None = None
    samples: int | None = None  # that a call moves on a stream, if the graph states it

    def count(self, dtype: DType) -> int | None:
        """Returns the elements of one block, or of one pass over a buffer."""
        if self.tilings:
            return sum(_count(tiling) for tiling in self.tilings.value)
        return self.nbytes // dtype.bytes if self.nbytes else self.samples


@frozen
class Wire:
    source: End
    target: End
    location: Location
    dtype: DType = int32
    fifo: Located | None = None  # words
    packet: int | None = None

    @property
    def ends(self) -> tuple[End, End]:
        return self.source, self.target


def read_wires(
    graph: Netlist, kernels: Mapping[int, Kernel], names: Mapping[int, str], faults: Faults
) -> list[Wire]:
    """Run-time parameters have no wires. Nor have kernels that couldn't be read."""
    reader = _Reader(graph, kernels, names)
    wires = []
    for net, packet in _switched(graph, faults):
        with faults.gathering():
            if wire := reader.wire(net, packet):
                wires.append(wire)
    return list(_typed(wires, faults))


def _switched(graph: Netlist, faults: Faults) -> Iterator[tuple[Net, int | None]]:
    """Joins the nets on the two sides of each packet switch. A packet's ID is the number of its way."""
    into: dict[int, list[Net]] = defaultdict(list)
    out_of: dict[int, list[Net]] = defaultdict(list)
    for net in graph.nets():
        sender, receiver = (
            isinstance(graph.nodes.get(pin.number), PacketSwitch) for pin in (net.source, net.target)
        )
        into[net.target.number] += [net] * receiver
        out_of[net.source.number] += [net] * sender
        if not (sender or receiver):
            yield net, None
    for switch in (node for node in graph.nodes.values() if isinstance(node, PacketSwitch)):
        for before, after in ((a, b) for a in into[switch.number] for b in out_of[switch.number]):
            is_split = switch.kind == "split"
            shared, way = (before.source, after.source) if is_split else (after.target, before.target)
            own = after.target if is_split else before.source
            where = (after if is_split else before).connections[-1].location
            if way.place >= switch.ways:
                faults.add(
                    Diagnostic("adf-graph", f"this `pkt{switch.kind}` has only {switch.ways} ways", where)
                )
            elif isinstance(graph.nodes.get(shared.number), Plio) and isinstance(
                graph.nodes.get(own.number), netlist.Kernel
            ):
                yield Net(before.connections + after.connections), way.place
            else:
                with faults.gathering():
                    raise Invalid(unsupported(_OTHER_PACKETS, where))


class _Reader:
    def __init__(self, graph: Netlist, kernels: Mapping[int, Kernel], names: Mapping[int, str]) -> None:
        self._graph, self._kernels, self._names = graph, kernels, names

    def wire(self, net: Net, packet: int | None) -> Wire | None:
        nodes = [self._graph.nodes.get(pin.number) for pin in (net.source, net.target)]
        if any(isinstance(node, netlist.Kernel) and node.number not in self._kernels for node in nodes):
            return None
        if any(isinstance(node, netlist.Lacking) for node in nodes):
            return None
        source = self._end(net, sending=True)
        if not net.target.side:
            if source.port and source.port.is_parameter:
                return None
            message = (
                f"this connection leads from `{self._names[source.node.number]}` to a port that leads nowhere"
            )
            raise invalid("undrained", message, net.connections[-1].location)
        target = self._end(net, sending=False)
        where = net.connections[-1 if target.port or isinstance(target.node, Buffer) else 0].location
        if any(end.port and end.port.is_parameter for end in (source, target)):
            raise Invalid(unsupported("a run-time parameter that is not set or read by `main`", where))
        if packet is not None and not any(end.port and end.port.is_block for end in (source, target)):
            raise Invalid(unsupported(_OTHER_PACKETS, where))
        depths = [self._graph.setting("fifo_depth", Pin(each.number)) for each in net.connections]
        fifos = [depth for depth in depths if depth and depth.value]
        fifo = Located(sum(each.value for each in fifos), fifos[0].location) if fifos else None
        source, target = self._sized(source, target, where)
        return Wire(source, target, where, fifo=fifo, packet=packet)

    def _end(self, net: Net, sending: bool) -> End:
        graph, connections = self._graph, net.connections if sending else net.connections[::-1]
        pins = [each.source if sending else each.target for each in connections]
        pin, where = pins[0], connections[0].location
        node, name = graph.nodes[pin.number], self._names[pin.number]
        port = self._kernels[pin.number].ports.get(pin) if isinstance(node, netlist.Kernel) else None
        if not (port or (not isinstance(node, netlist.Kernel) and 0 <= pin.place < _ports_of(node, sending))):
            raise invalid("adf-graph", f"`{name}` has no port `{pin.side}[{pin.place}]`", where)
        if sending == (pin.side == "in") and not (port and port.is_parameter):
            message = f"`{name}.{pin.side}[{pin.place}]` doesn't {'send' if sending else 'receive'}"
            raise invalid("link", f"{message}; are the ends swapped?", where)
        access = graph.setting("read_access" if sending else "write_access", *pins)
        tilings = access and Located(
            [_tiling(each, access.location) for each in access.value], access.location
        )
        end = End(node, pin, port, tilings=tilings)
        if isinstance(node, Buffer):
            return replace(end, nbytes=prod(node.shape) * element_of(node).bytes)
        if port and port.is_block:
            windows = [window for each in connections if (window := each.windows[not sending])]
            return self._block(end, pins, windows[0] if windows else None)
        samples = graph.setting("samples_per_iteration", *pins)
        return replace(end, samples=samples.value if samples else None)

    def _block(self, end: End, pins: list[Pin], window: list[int] | None) -> End:
        assert end.port and end.port.dtype
        graph, parameter, width = self._graph, end.port.parameter, end.port.dtype.bytes
        shape, copies = graph.setting("dimensions", *pins), graph.setting("num_buffers", *pins)
        locking = graph.setting("async", *pins)
        if shape and parameter.size and prod(shape.value) != parameter.size:
            message = (
                f"`{parameter.name}` has {parameter.size:,} samples by its type, not {prod(shape.value):,}"
            )
            raise invalid("adf-graph", message, shape.location)
        size = parameter.size or (prod(shape.value) if shape else 0)
        nbytes, margin = window or (size * width, parameter.margin * width)
        return replace(
            end,
            nbytes=nbytes,
            margin=margin if end.pin.side == "in" else 0,
            copies=copies.value if copies else _DEFAULT_COPIES,
            is_async=bool(locking and locking.value) or parameter.is_async,
        )

    def _sized(self, source: End, target: End, where: Location) -> Iterator[End]:
        """A block whose size isn't stated takes that of the block at the other end."""
        for end, other in (source, target), (target, source):
            if end.port and end.nbytes == 0 and not (other.port and other.nbytes):
                name = f"{self._names[end.node.number]}.{end.port.name}"
                message = f"`{name}` has no size; give it `dimensions`, `extents` or a `window`"
                raise invalid("adf-graph", message, where)
            yield replace(end, nbytes=other.nbytes) if end.nbytes == 0 else end


def _ports_of(node: Node, sending: bool) -> int:
    return (node.outputs if sending else node.inputs) if isinstance(node, Buffer) else 1


def element_of(buffer: Buffer) -> DType:
    if buffer.element not in DTYPES:
        raise Invalid(unsupported(f"buffers of {buffer.element}", buffer.location))
    return DTYPES[buffer.element]


def _tiling(fields: list[Any], where: Location) -> Entry:
    shape, tile, offset, traversal, boundary, repetition, packet, phase = fields
    if packet != -1 or phase:
        raise Invalid(unsupported("a tiling's `packet_port_id` or `phase`", where))
    return stated(
        {
            "buffer_dimension": shape,
            "tiling_dimension": tile,
            "offset": offset if any(offset) else None,
            "tile_traversal": [
                dict(zip(("dimension", "stride", "wrap"), step, strict=True))
                for step in traversal
                if step[-1] != 1
            ],
            "boundary_dimension": boundary,
            "repetition": repetition if repetition != 1 else None,
        }
    )


def _count(tiling: Entry) -> int:
    wraps = [step["wrap"] for step in tiling.get("tile_traversal", ())]
    return int(prod([*tiling.get("tiling_dimension", ()), *wraps, tiling.get("repetition", 1)]))


def _own_type(end: End) -> DType | None:
    if isinstance(end.node, Buffer):
        return element_of(end.node)
    return end.port.dtype if end.port else None


def _typed(wires: list[Wire], faults: Faults) -> Iterator[Wire]:
    """All wires from one port have one type. A block can take any, so a buffer's or a stream's comes first."""
    groups: dict[Pin, list[Wire]] = defaultdict(list)
    for wire in wires:
        groups[wire.source.pin].append(wire)
    for group in groups.values():
        ends = sorted(
            (end for wire in group for end in wire.ends), key=lambda end: bool(end.port and end.port.is_block)
        )
        dtype = next(filter(None, map(_own_type, ends)), int32) if group[0].packet is None else int32
        for wire in group:
            if any(
                end.nbytes and (end.nbytes % dtype.bytes or end.margin % dtype.bytes) for end in wire.ends
            ):
                faults.add(
                    Diagnostic(
                        "type", f"a block of this connection is not whole {dtype} elements", wire.location
                    )
                )
            yield replace(wire, dtype=dtype)
