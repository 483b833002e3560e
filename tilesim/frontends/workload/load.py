"""Reads a workload file into a graph with balanced rates."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tilesim.design.builder import Builder
from tilesim.design.tables import Expectation, Part
from tilesim.frontends.source import Source
from tilesim.frontends.tiles import entries as hand
from tilesim.frontends.tiles.reader import Reader, bytes_moved
from tilesim.frontends.workload.entries import (
    BufferEntry,
    InputEntry,
    KernelEntry,
    OutputEntry,
    WorkloadEntry,
)
from tilesim.frontends.workload.functions import Functions
from tilesim.frontends.workload.links import check_connected, read_links
from tilesim.frontends.workload.nodes import make_buffer, make_input, make_kernel, make_output
from tilesim.frontends.workload.overwrites import check_overwrites
from tilesim.frontends.workload.supplied import with_inputs
from tilesim.graph.model import Graph, Kernel, Node, Output
from tilesim.graph.rates import solve
from tilesim.machine.device import DATA_KEYS, NOUNS, Device, kind_of
from tilesim.machine.model import Machine
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, Refused, invalid, suggest
from tilesim.spec.document import Table, Text
from tilesim.spec.names import Budget, Namespace, check_declared, copies
from tilesim.spec.schema import Format, Schema, describe, read
from tilesim.spec.scope import Scope

MAX_NODES = 20_000
MAX_STEPS = 50_000

Copy = tuple[str, Location, document.Node, Scope]


def load_workload(
    source: Source,
    machine: Machine,
    faults: Faults,
    overrides: Mapping[str, Text] | None = None,
    iterations: int | None = None,
    functions: Functions | None = None,
) -> Graph:
    """A malformed file raises. Reasons to refuse it go to `faults`, so that the mapper can add its own."""
    path, table, scope = open_workload(source, machine, overrides or {})
    entry: WorkloadEntry = read(WorkloadEntry, table, scope)
    name, iterations = entry.name or path.stem, iterations or entry.iterations
    reading = _Nodes(
        Builder(machine, name, iterations, faults), scope, functions or Functions(machine.core, source)
    )
    nodes, names = reading.build(entry), reading.names
    links = read_links(entry.links, scope, names, faults)
    if not any(isinstance(node, Output) for node in nodes.values()):
        raise invalid(
            "missing-key", "a workload needs an output, as that is what ends an iteration", table.location
        )
    check_overwrites(names.nodes.values())
    taken = reading.by_hand.finish(links)
    check_connected(nodes, links, taken.arrays if taken else (), faults)
    return Graph(
        name=name,
        location=Location(str(path)),
        iterations=iterations,
        borrow_neighbours=entry.borrow_neighbours,
        nodes=nodes,
        links=links,
        rates=solve(nodes, links, faults, bytes_moved(taken) if taken else {}),
        expectations=tuple(Expectation(key, b.min, b.max, b.where()) for key, b in entry.expect.items()),
        families=names.families,
        taken=taken,
        frames=entry.frames,
    )


def open_workload(
    source: Source, machine: Device, overrides: Mapping[str, Text]
) -> tuple[Path, Table, Scope]:
    """Returns the file and its params, once it is known to be a workload for this kind of machine."""
    source.refuse_options("args", "expect", "cycles", "device", reason="this option is for a .mlir file")
    path, table = source.path, source.table()
    if "format" in table:
        read(Format, table["format"], name="format")
    if "extends" in table or "compute" in table or ("kind" in table and "clock" in table):
        raise invalid("file", "this is a machine; the workload comes second", table.location)
    given, meant = kind_of(machine), [kind for kind, key in DATA_KEYS.items() if key in table]
    meant += ["array"] * ("channels" in table)  # hand-written, with no links
    if meant and given not in meant:
        message = (
            f"this workload is for {NOUNS[meant[0]]}, and `{machine.name}` is {NOUNS[given]}, whose workloads "
            f"move their data under `{DATA_KEYS[given]}`; run it on `{meant[0].replace('array', 'aie')}`"
        )
        raise Refused(Diagnostic("machine-kind", message, table.where(DATA_KEYS[meant[0]])))
    params = _params(table, overrides)
    table, supplied = with_inputs(table, source.inputs, Scope(params), Budget(MAX_NODES, "nodes"))
    return path, table, Scope(params, {**source.arrays, **supplied})


def _params(table: Table, overrides: Mapping[str, Text]) -> dict[str, Text]:
    written = table.get("params") or Table(table.location)
    if not isinstance(written, Table):
        raise invalid("value", f"`params` is a mapping, not {describe(written)}", written.location)
    params: dict[str, Text] = {}
    for name, value in written.items():
        if not name.isidentifier():
            raise invalid(
                "value", f"`{name}` can't name a param; use letters, digits and `_`", written.where(name)
            )
        if not isinstance(value, Text):
            raise invalid(
                "value", f"param `{name}` is a number or text, not {describe(value)}", value.location
            )
        params[name] = value
    for name, value in overrides.items():
        if name not in params:
            raise invalid(
                "unknown-name", f"the workload has no param `{name}`{suggest(name, params)}", value.location
            )
    return params | dict(overrides)


class _Nodes:
    def __init__(self, builder: Builder, scope: Scope, functions: Functions) -> None:
        self.names = Namespace()
        self._machine, self._scope, self._faults = builder.machine, scope, builder.faults
        self._declared: dict[str, Node | Part] = {}
        self._functions = functions
        self._steps = Budget(MAX_STEPS, "steps and descriptors")
        self.by_hand = Reader(builder, self.names, self._steps)
        self._malformed = Faults()

    def build(self, entry: WorkloadEntry) -> dict[str, Node]:
        machine, reader = self._machine, self.by_hand
        keys = "inputs", "buffers", "outputs", "memories", "locks", "kernels", "channels", "cores"
        budget = Budget(MAX_NODES, "nodes")
        written = {key: list(self._families(getattr(entry, key), budget)) for key in keys}
        self._check_core_count(written["kernels"], entry.where("kernels"))
        self._add(
            written["inputs"], InputEntry, lambda n, at, e, _: make_input(n, at, e, machine, self._faults)
        )
        self._add(written["buffers"], BufferEntry, lambda n, at, e, _: make_buffer(n, at, e))
        self._add(written["memories"], hand.MemoryEntry, reader.memory)
        self._add(written["locks"], hand.LockEntry, reader.lock)
        self._add(written["kernels"], KernelEntry, self._kernel)
        self._add(written["outputs"], OutputEntry, lambda n, at, e, _: make_output(n, at, e, machine))
        self._malformed.raise_if_failed()
        self._add(written["channels"], hand.ChannelEntry, reader.channel)
        self._add(written["cores"], hand.CoreEntry, reader.core)
        self._malformed.raise_if_failed()
        if entry.host is not None:
            self._add([[("host", entry.where("host"), entry.host, self._scope)]], hand.HostEntry, reader.host)
        self._malformed.raise_if_failed()
        return {name: node for name, node in self._declared.items() if isinstance(node, Node)}

    def _families(self, section: Mapping[str, document.Node], budget: Budget) -> Iterator[list[Copy]]:
        for name, node in section.items():
            where = name.location if isinstance(name, Text) else node.location
            yield [
                (name + index, where, body, scope) for index, body, scope in copies(node, self._scope, budget)
            ]

    def _check_core_count(self, families: list[list[Copy]], where: Location) -> None:
        """Before any is traced, which would take long for thousands."""
        bodies = [body for family in families for _, _, body, _ in family]
        needed = sum(
            isinstance(body, Table) and "at" not in body and "memories" not in body for body in bodies
        )
        available = self._machine.columns * self._machine.compute.rows
        if needed > available:
            message = (
                f"{needed:,} kernels need a core each, and `{self._machine.name}` has {available:,}; "
                "use fewer, or let some share a core by giving them the same `at`"
            )
            raise Refused(Diagnostic("tiles", message, where, needed, available, "compute tiles"))

    def _add(
        self,
        families: list[list[Copy]],
        schema: type[Schema],
        make: Callable[[str, Location, Any, Scope], Node | Part],
    ) -> None:
        for family in families:
            with self._malformed.gathering():
                for name, where, body, scope in family:
                    check_declared(name, where)
                    if name in self._declared:
                        first = self._declared[name].location.line
                        raise invalid("duplicate", f"`{name}` also names the node on line {first}", where)
                    self._declared[name] = make(name, where, read(schema, body, scope, name), scope)
                    self.names.add(name, self._declared[name])

    def _kernel(self, name: str, where: Location, entry: KernelEntry, scope: Scope) -> Kernel:
        if entry.memories is not None:
            self.by_hand.kernel(name, where, entry.memories, scope)
        kernel = make_kernel(name, where, entry, scope, self._functions, self._steps)
        for warning in kernel.code.schedule.warnings if kernel.code else ():
            self._faults.add(warning)
        return kernel
