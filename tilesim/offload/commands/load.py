"""This module reads a workload for the Torq NPU or an FPGA card."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from tilesim.design.tables import Expectation
from tilesim.formats.samples import MAX_ELEMENTS, too_many
from tilesim.frontends.source import Source
from tilesim.frontends.workload.functions import Tracer
from tilesim.frontends.workload.load import MAX_NODES, open_workload
from tilesim.frontends.workload.nodes import make_input, make_output
from tilesim.frontends.workload.overwrites import check_overwrites
from tilesim.graph.model import Graph, Input, Node, Output, Rates
from tilesim.kernel.library.accelerators import LIBRARIES
from tilesim.machine.accelerators import Fpga, Torq
from tilesim.machine.device import DATA_KEYS, Accelerator
from tilesim.offload.commands import entries
from tilesim.offload.commands.lists import ZEROS, Reader
from tilesim.offload.commands.model import Copy, DeviceBuffer, DeviceKernel, Launch, Script
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Faults, Invalid, Location, Refused, invalid, listing, suggest
from tilesim.spec.document import Text
from tilesim.spec.names import Budget, Namespace, check_declared, copies
from tilesim.spec.schema import Schema, Words, read
from tilesim.spec.scope import Scope

HOST = "host"


def load_queued(
    source: Source,
    machine: Accelerator,
    faults: Faults,
    overrides: Mapping[str, Text] | None = None,
    iterations: int | None = None,
) -> Graph:
    """The graph has no links: its `Script` says how the data moves."""
    path, table, scope = open_workload(source, machine, overrides or {})
    entry: entries.WorkloadEntry = read(entries.WorkloadEntry, table, scope)
    key = DATA_KEYS[machine.kind]
    if other := next((each for each in DATA_KEYS.values() if each != key and each in table), None):
        raise invalid(
            "unknown-key", f"`{machine.name}` takes its commands under `{key}` alone", table.where(other)
        )
    assert isinstance(machine, Torq | Fpga)
    builder = _Nodes(machine, scope, faults)
    nodes = builder.build(entry)
    check_overwrites(nodes.values())
    script = Script(
        name=HOST,
        location=entry.where(key),
        setup=builder.reader.commands(entry.setup, scope),
        iteration=builder.reader.commands(getattr(entry, key), scope),
    )
    _check_downloads(script, [node for node in nodes.values() if isinstance(node, Output)])
    launches = Counter[Node](command.kernel for command in script.iteration if isinstance(command, Launch))
    uploaded = {command.port for command in script.iteration if isinstance(command, Copy)}
    once = frozenset(node for node in nodes.values() if isinstance(node, Input) and node not in uploaded)
    return Graph(
        name=entry.name or path.stem,
        location=Location(str(path)),
        iterations=iterations or entry.iterations,
        borrow_neighbours=False,
        nodes=nodes | {HOST: script},
        links=(),
        rates=Rates(launches, {}, {}, once),
        expectations=tuple(Expectation(key, b.min, b.max, b.where()) for key, b in entry.expect.items()),
        families=builder.names.families,
    )


def _check_downloads(script: Script, outputs: list[Output]) -> None:
    if not outputs:
        raise invalid(
            "missing-key", "a workload needs an output, as that is what ends an iteration", script.location
        )
    for command in script.setup:
        if isinstance(command, Copy) and not command.upward:
            raise invalid(
                "value", "an output is made in each iteration, so `setup` can't download", command.location
            )
    filled = {command.port for command in script.iteration if isinstance(command, Copy)}
    for output in outputs:
        if output not in filled:
            message = f"nothing is downloaded to `{output.name}`, so its results would stay on the device"
            raise Refused(Diagnostic("unfed", message, output.location))


class _Nodes:
    def __init__(self, machine: Torq | Fpga, scope: Scope, faults: Faults) -> None:
        self._machine, self._scope, self._faults = machine, scope, faults
        self._nodes: dict[str, Node] = {}
        self.names, self._unaligned = Namespace(), set[str]()
        self.reader = Reader(self._nodes, self.names, self._unaligned)
        target = machine.slice if isinstance(machine, Torq) else machine.fabric
        self._tracer = Tracer(target, LIBRARIES[machine.kind])
        self._budget, self._malformed = Budget(MAX_NODES, "nodes"), Faults()

    def build(self, entry: entries.WorkloadEntry) -> dict[str, Node]:
        on_torq = isinstance(self._machine, Torq)
        self._add(entry.inputs, entries.HostInputEntry, self._port)
        self._add(entry.outputs, entries.HostOutputEntry, self._port)
        self._add(entry.buffers, entries.LramBufferEntry if on_torq else entries.DdrBufferEntry, _buffer)
        self._malformed.raise_if_failed()
        self._add(
            entry.kernels, entries.SliceKernelEntry if on_torq else entries.FpgaKernelEntry, self._kernel
        )
        self._malformed.raise_if_failed()
        return self._nodes

    def _add(
        self,
        section: Mapping[str, document.Node],
        schema: type[Schema],
        make: Callable[[str, Location, Any, Scope], Node],
    ) -> None:
        for stem, node in section.items():
            where = stem.location if isinstance(stem, Text) else node.location
            with self._malformed.gathering():
                for index, body, scope in copies(node, self._scope, self._budget):
                    check_declared(name := stem + index, where)
                    if name in self._nodes or name in (HOST, ZEROS):
                        raise invalid("duplicate", f"the name `{name}` is taken", where)
                    self._nodes[name] = make(name, where, read(schema, body, scope, name), scope)
                    self.names.add(name, self._nodes[name])

    def _port(
        self, name: str, where: Location, entry: entries.HostInputEntry | entries.HostOutputEntry, _: Scope
    ) -> Node:
        if not entry.aligned:
            if isinstance(self._machine, Torq):
                raise invalid("value", "`aligned` is about an FPGA host's pages", entry.where("aligned"))
            self._unaligned.add(name)
        if isinstance(entry, entries.HostInputEntry):
            return make_input(name, where, entry, self._machine, self._faults)
        return make_output(name, where, entry, self._machine)

    def _kernel(
        self,
        name: str,
        where: Location,
        entry: entries.SliceKernelEntry | entries.FpgaKernelEntry,
        scope: Scope,
    ) -> DeviceKernel:
        function, arguments, program = self._tracer.traced(
            entry.use, entry.arguments, scope, entry.where("use")
        )
        ports = {operand.name: operand for operand in program.operands if operand.role in ("in", "out")}
        buffers = {}
        for port, node in entry.buffers.items():
            if port not in ports:
                message = f"`{program.name}` has no port `{port}`{suggest(port, ports)}"
                raise invalid("unknown-name", message, node.location)
            text = read(Words, node, scope, port)
            buffer = buffers[str(port)] = self.reader.node(text, scope, node.location, DeviceBuffer)
            dtype, size = ports[port].dtype, ports[port].size
            if buffer.dtype != dtype:
                raise invalid(
                    "type",
                    f"`{name}.{port}` is {dtype}, and `{buffer.name}` is {buffer.dtype}",
                    node.location,
                )
            if buffer.size < size:
                message = f"`{name}.{port}` takes {size:,} elements, and `{buffer.name}` has {buffer.size:,}"
                raise Invalid(Diagnostic("bounds", message, node.location, size, buffer.size, "elements"))
        if missing := [port for port in ports if port not in buffers]:
            raise invalid(
                "missing-key", f"`{name}` needs {listing(missing)} under `buffers`", entry.where("buffers")
            )
        return DeviceKernel(
            name=name,
            location=where,
            program=program,
            function=function,
            arguments=arguments,
            unit=entry.unit,
            buffers=buffers,
            cycles=entry.cycles,
        )


def _buffer(name: str, where: Location, entry: entries.LramBufferEntry, _: Scope) -> DeviceBuffer:
    if entry.size > MAX_ELEMENTS:
        raise too_many(entry.size, entry.where("size"), f"`{name}` has")
    bank = entry.bank if isinstance(entry, entries.DdrBufferEntry) else 0
    return DeviceBuffer(name=name, location=where, dtype=entry.dtype, size=entry.size, bank=bank)
