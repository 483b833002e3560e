"""A dataflow is one top-level graph, with its rates solved and the ports by which data enters and leaves it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from math import gcd, lcm, prod
from typing import Literal

from tilesim.formats.arrays import File
from tilesim.frontends.adf import folders, netlist
from tilesim.frontends.adf.entries import Entry, stated
from tilesim.frontends.adf.kernels import Kernel, Port, read_kernel, translated_with_fewest
from tilesim.frontends.adf.names import fresh, named, plain
from tilesim.frontends.adf.netlist import Buffer, Gmio, Netlist, Node, Pin, Plio, unsupported
from tilesim.frontends.adf.placement import placed
from tilesim.frontends.adf.repetitions import repetitions
from tilesim.frontends.adf.wires import End, Wire, read_wires
from tilesim.frontends.source import Source
from tilesim.frontends.workload.cpp import CppKernels
from tilesim.frontends.workload.load import MAX_NODES
from tilesim.graph.model import Code
from tilesim.kernel.ir import Operand, operations
from tilesim.machine.dtypes import DType
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic, Faults, Invalid, Location, invalid
from tilesim.spec.frozen import frozen
from tilesim.spec.names import Budget


@frozen(eq=False)
class Boundary:
    """A boundary is a PLIO, a GMIO, an external buffer that `main` fills or reads, or a run-time parameter."""

    name: str
    location: Location
    pin: Pin  # the node, or the kernel's port of a parameter
    kind: Literal["plio", "memory", "parameter"]
    is_input: bool
    dtype: DType
    size: int  # elements in an iteration; with `once`, in the whole run
    once: bool = False
    is_async: bool = False
    block: int = 0  # elements of a parameter
    file: File | None = None

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.bytes


@dataclass(eq=False)
class Dataflow:
    name: str
    period: int  # of `main`'s iterations, which count as one here
    kernels: dict[int, Kernel] = field(default_factory=dict)
    buffers: list[Buffer] = field(default_factory=list)
    wires: list[Wire] = field(default_factory=list)
    boundaries: dict[Pin, Boundary] = field(default_factory=dict)


class Application:
    """An application is all of a program's graphs. Making one raises with every fault that they have."""

    def __init__(
        self,
        graph: Netlist,
        machine: Machine,
        source: Source,
        kernels: CppKernels,
        numbers: Mapping[Pin, float],
    ) -> None:
        """`numbers` are the first values that `main` has given to parameters."""
        Budget(MAX_NODES, "nodes").spend(len(graph.nodes), graph.home)
        self.netlist, self.machine, self.source = graph, machine, source
        self.names, faults = named(graph), Faults()
        self._taken = set(self.names.values())
        self._check_settings(faults)
        self.kernels: dict[int, Kernel] = {}
        for node in self._copies_until_one_fails(graph.nodes, self.kernels):
            with faults.gathering():
                self.kernels[node.number] = read_kernel(node, self.names[node.number], graph, source, kernels)
        wires = read_wires(graph, self.kernels, self.names, faults)
        self.places = placed(graph, machine, faults)
        self._ends = {end.pin: (end, wire) for wire in wires for end in wire.ends}
        self.codes: dict[int, Code] = {}
        self.fixed: dict[Pin, tuple[str, float]] = {}  # parameters that are compiled in, with their names
        is_sound = not faults.failed
        for node in self._copies_until_one_fails(self.kernels, self.codes):
            with faults.gathering():
                if self._add_ports(kernel := self.kernels[node.number], report=is_sound):
                    self.codes[node.number] = self._translated(kernel, kernels, numbers, faults)
        faults.raise_if_failed()
        wires = [self._widened(wire, faults) for wire in wires if self._carries_data(wire)]
        counted = [n for n, node in graph.nodes.items() if isinstance(node, netlist.Kernel | Buffer)]
        self.runs = repetitions(graph, counted, wires, self.names, faults)
        faults.raise_if_failed()
        periods = {number: self._period(number) for number in graph.graphs}
        self.runs = {
            n: runs * periods.get(graph.owner(graph.nodes[n]) or 0, 1) for n, runs in self.runs.items()
        }
        self.graphs = self._dataflows(wires, periods)
        self.remarks = list(dict.fromkeys(faults.diagnostics))

    def operand(self, port: Port) -> Operand:
        return next(each for each in self.codes[port.pin.number].program.operands if each.name == port.name)

    def _copies_until_one_fails(
        self, numbers: Iterable[int], done: Container[int]
    ) -> Iterator[netlist.Kernel]:
        """Yields kernels. If the caller doesn't add one to `done`, the other copies of its function are left out."""
        failed = set()
        for node in (self.netlist.nodes[number] for number in numbers):
            if isinstance(node, netlist.Kernel) and (node.kind, node.function) not in failed:
                yield node
                if node.number not in done:
                    failed.add((node.kind, node.function))

    def _translated(
        self, kernel: Kernel, kernels: CppKernels, numbers: Mapping[Pin, float], faults: Faults
    ) -> Code:
        code, fixed = translated_with_fewest(kernel, numbers, kernels)
        for port in fixed:
            self.fixed[port.pin] = port.name, numbers[port.pin]
            message = (
                f"`{port.name}` sets how much `{kernel.name}` moves on a stream, so its value, {numbers[port.pin]}, "
                "is compiled in; the kernel's loops may be quicker for that"
            )
            faults.add(Diagnostic("adf-timing", message, kernel.location, severity="warning"))
        return code

    def _carries_data(self, wire: Wire) -> bool:
        """AMD's DSP library gives a kernel scratch memory by a connection that neither end locks."""
        unlocked = [end.port for end in wire.ends if end.port and self.operand(end.port).role == "state"]
        if not unlocked:
            return True
        body = self.codes[unlocked[0].pin.number].program.body
        if len(unlocked) == 1 or any(
            op.access and op.access.operand == unlocked[0].name for op in operations(body)
        ):
            raise Invalid(
                unsupported("data in an asynchronous port that its kernel never acquires", wire.location)
            )
        return False

    def _widened(self, wire: Wire, faults: Faults) -> Wire:
        """The blocks that one call acquires of an asynchronous port are one long block."""

        def widened(end: End) -> End:
            if not (end.port and end.is_async and end.nbytes):
                return end
            if (blocks := self.operand(end.port).nbytes // (end.nbytes + end.margin)) == 1:
                return end
            what = (
                f"a call that acquires {blocks:,} blocks of `{self.names[end.node.number]}.{end.port.name}`"
            )
            nbytes, room = blocks * end.nbytes, self.machine.compute.memory
            if end.margin or end.tilings or (wire.packet is not None and end is wire.source) or nbytes > room:
                reason = "if they fill more than a tile's memory, or have a margin, a tiling or headers"
                raise Invalid(unsupported(f"{what}, {reason}", wire.location))
            message = f"{what} takes them all at its start, so it needs more memory and waits longer than on the chip"
            faults.add(Diagnostic("adf-timing", message, wire.location, severity="warning"))
            return replace(end, nbytes=nbytes, copies=end.copies if 2 * end.copies * nbytes <= room else 1)

        return replace(wire, source=widened(wire.source), target=widened(wire.target))

    def _check_settings(self, faults: Faults) -> None:
        for (name, _), (value, where) in self.netlist.settings.items():
            with faults.gathering():
                if name in ("repetition_count", "num_buffers", "samples_per_iteration") and value < 1:
                    raise invalid("value", f"`{name}` is at least 1, not {value:,}", where)
        for remark in self.netlist.remarks:
            with faults.gathering():
                if remark.severity == "error":
                    raise Invalid(remark)
                faults.add(remark)

    def _add_ports(self, kernel: Kernel, report: bool) -> bool:
        """Returns whether every port is connected. One that isn't is an error, unless another fault may be why."""
        sides: dict[str, Entry] = {"in": {}, "out": {}}
        for pin, port in kernel.ports.items():
            if not port.is_parameter and pin not in self._ends:
                if report:
                    message = (
                        f"`{kernel.name}.{port.name}`, which is `{pin.side}[{pin.place}]`, is not connected"
                    )
                    raise invalid("unfed" if pin.side == "in" else "undrained", message, kernel.location)
                return False
            sides["in" if pin.side == "in" else "out"][port.name] = self._port_entry(port) | self.places.get(
                pin, {}
            )
        kernel.entry |= stated(sides)
        return True

    def _port_entry(self, port: Port) -> Entry:
        if not port.is_block:
            return {"size": port.parameter.size or 1} if port.is_parameter else {}
        end, wire = self._ends[port.pin]
        size = ((end.nbytes or 0) + end.margin) // wire.dtype.bytes
        return stated({"dtype": wire.dtype.name, "size": size, "async": end.is_async})

    def _period(self, graph: int) -> int:
        """Returns the fewest iterations in which each asynchronous port takes whole blocks."""
        kernels = [n for n in self.kernels if self.netlist.owner(self.netlist.nodes[n]) == graph]
        held = [
            (n, each.calls) for n in kernels for each in self.codes[n].program.operands if not each.is_kept
        ]
        return lcm(*(calls // gcd(calls, self.runs[number]) for number, calls in held))

    def _dataflows(self, wires: list[Wire], periods: dict[int, int]) -> dict[int, Dataflow]:
        graph = self.netlist
        flows = {number: Dataflow(name, periods[number]) for number, name in graph.graphs.items()}

        def flow_of(node: Node) -> Dataflow:
            if (owner := graph.owner(node)) is None:
                raise invalid(
                    "adf-graph", f"`{self.names[node.number]}` is not made by a graph", node.location
                )
            return flows[owner]

        for number, kernel in self.kernels.items():
            flow = flow_of(graph.nodes[number])
            flow.kernels[number] = kernel
            flow.boundaries |= {each.pin: each for each in self._parameters(kernel)}
        for node in graph.nodes.values():
            if isinstance(node, Buffer) and not _is_boundary(node):
                flow_of(node).buffers.append(node)
        attached: dict[Node, list[Wire]] = defaultdict(list)
        for wire in wires:
            if not (inner := [end.node for end in wire.ends if not isinstance(end.node, Plio | Gmio)]):
                raise Invalid(
                    unsupported("a connection from one PLIO or GMIO straight to another", wire.location)
                )
            if len({graph.owner(node) for node in inner}) > 1:
                raise Invalid(unsupported("a connection between two top-level graphs", wire.location))
            flow_of(inner[0]).wires.append(wire)
            for node in (end.node for end in wire.ends if _is_boundary(end.node)):
                attached[node].append(wire)
        for node, own in attached.items():
            inner = [end.node for end in own[0].ends if not isinstance(end.node, Plio | Gmio)]
            flow_of(inner[0]).boundaries[Pin(node.number)] = self._boundary(node, own)
        return flows

    def _parameters(self, kernel: Kernel) -> Iterator[Boundary]:
        """An input is synchronous unless the graph says otherwise, and an `inout` is asynchronous."""
        for pin, port in kernel.ports.items():
            if port.is_parameter and port.dtype:
                is_input, locking = pin.side == "in", self.netlist.setting("async", pin)
                is_async = locking.value if locking else not is_input
                block, name = self.operand(port).size, fresh(f"{plain(kernel.name)}_{port.name}", self._taken)
                size = block * (1 if is_input and is_async else self.runs[pin.number])
                yield Boundary(
                    name,
                    kernel.location,
                    pin,
                    "parameter",
                    is_input,
                    port.dtype,
                    size,
                    False,
                    is_async,
                    block,
                )

    def _boundary(self, node: Node, wires: list[Wire]) -> Boundary:
        is_input, dtype, name = wires[0].source.node is node, wires[0].dtype, self.names[node.number]
        far = [wire.target if is_input else wire.source for wire in wires]
        amounts = [self._amount(end, dtype) for end in far]
        if isinstance(node, Buffer):
            size = prod(node.shape)
        elif wires[0].packet is None:
            size = amounts[0]
        else:
            size = sum(amounts) + (0 if is_input else sum(self.runs[end.node.number] for end in far))
        once = is_input and all(end.port and self.operand(end.port).is_kept for end in far)
        file = None
        if isinstance(node, Plio) and is_input and node.file and name not in self.source.inputs:
            file = File(
                node.location,
                folders.find(node.file, self.source, node.location),
                node.is_hex,
                packets=wires[0].packet is not None,
            )
        kind: Literal["plio", "memory"] = "plio" if isinstance(node, Plio) else "memory"
        return Boundary(name, node.location, Pin(node.number), kind, is_input, dtype, size, once, file=file)

    def _amount(self, end: End, dtype: DType) -> int:
        """Returns the elements that a kernel or a buffer moves at this end in an iteration."""
        runs = self.runs[end.node.number]
        if not end.port:
            return runs * (end.count(dtype) or 0)
        operand = self.operand(end.port)
        if end.port.is_stream:
            return runs * operand.size
        return (end.count(dtype) or 0) * (1 if operand.is_kept else runs // operand.calls)


def _is_boundary(node: Node) -> bool:
    is_open = isinstance(node, Buffer) and node.is_external and not (node.inputs and node.outputs)
    return is_open or isinstance(node, Plio | Gmio)
