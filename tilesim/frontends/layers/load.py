"""A workload's `layers` are read in order. A name stands for the latest layer that has it."""

from collections.abc import Mapping
from functools import partial
from math import prod
from typing import Any

from numpy.typing import NDArray

from tilesim.design.tables import Expectation, Port
from tilesim.formats.arrays import Series, Zeros, beside
from tilesim.frontends.layers.context import Context, check_size
from tilesim.frontends.layers.entries import GroupEntry, InputEntry, NetworkEntry, OutputEntry, ViewEntry
from tilesim.frontends.layers.operators import OPERATORS
from tilesim.frontends.source import Source
from tilesim.frontends.workload.load import open_workload
from tilesim.machine.model import Machine
from tilesim.mapping.layers.network import (
    PAIR,
    Layer,
    Network,
    OnHost,
    Output,
    Strided,
    View,
    dense_strides,
    padded_shape,
)
from tilesim.mapping.layers.rows import longest_row
from tilesim.spec.diagnostics import Diagnostic, Location, Refused, invalid, suggest
from tilesim.spec.document import Node, Table, Text
from tilesim.spec.names import Budget, check_declared, copies
from tilesim.spec.schema import Words, read
from tilesim.spec.scope import Scope

MAX_LAYERS = 10_000


def load_network(
    source: Source, machine: Machine, overrides: Mapping[str, Text], iterations: int | None
) -> Network:
    path, table, scope = open_workload(source, machine, overrides)
    entry: NetworkEntry = read(NetworkEntry, table, scope)
    reader = _Reader(longest_row(machine))
    for name, node in entry.inputs.items():
        reader.input(name, node, scope)
    reader.read(entry.layers, "", "", scope)
    outputs = tuple(reader.output(name, node, scope) for name, node in entry.outputs.items())
    return Network(
        entry.name or path.stem,
        Location(str(path)),
        iterations or entry.iterations,
        tuple(reader.layers),
        outputs,
        entry.tiles,
        tuple(Expectation(key, each.min, each.max, each.where()) for key, each in entry.expect.items()),
        entry.tokens or 0,
    )


class _Reader:
    def __init__(self, longest: int) -> None:
        self._longest = longest
        self.layers: list[Layer] = []
        self._latest: dict[str, Layer] = {}
        self._taken: set[str] = set()
        self._shared: dict[object, Layer] = {}
        self._budget = Budget(MAX_LAYERS, "layers")

    def input(self, name: str, node: Node, scope: Scope) -> None:
        entry: InputEntry = read(InputEntry, node, scope, name)
        where = self._declare(name, name, node)
        if entry.dtype.is_complex:
            raise invalid("value", f"layers work on real numbers, and `{name}` is {entry.dtype}", where)
        check_size(entry.shape, where)
        series = (entry.data or Zeros(where)).iterations(entry.dtype, prod(entry.shape))
        values = partial(_iteration, series, entry.shape)
        self._latest[name] = layer = OnHost(
            name=name,
            family=name,
            kind="input",
            location=where,
            shape=entry.shape,
            values=values,
            is_input=True,
        )
        self.layers.append(layer)

    def read(self, entries: Mapping[str, Node], prefix: str, family: str, scope: Scope) -> None:
        for name, written in entries.items():
            for index, node, inner in copies(written, scope, self._budget):
                full = f"{prefix}{name}{index}"
                where = self._declare(name, full, written)
                if isinstance(node, Table) and "layers" in node:
                    self.read(
                        read(GroupEntry, node, inner, name).layers, f"{full}.", f"{family}{name}.", inner
                    )
                    continue
                if not isinstance(node, Table) or "use" not in node:
                    raise invalid("missing-key", f"`{name}` needs a `use`, or `layers` of its own", where)
                use = read(Words, node["use"], inner, "use").lower()
                if use not in OPERATORS:
                    raise invalid(
                        "unknown-name", f"there is no layer `{use}`{suggest(use, OPERATORS)}", where
                    )
                kind, make = OPERATORS[use]
                entry = read(kind, node, inner, name)
                views = [self._view(each, inner) for each in entry.inputs]
                context = Context(
                    full,
                    f"{family}{name}",
                    use,
                    where,
                    views,
                    self.layers,
                    self._shared,
                    inner.arrays,
                    self._longest,
                )
                self._latest[name] = context.add(make(context, entry))

    def output(self, name: str, node: Node, scope: Scope) -> Output:
        check_declared(name, node.location)
        if not isinstance(node, Table):
            return Output(name, node.location, self._view(node, scope), Port())
        entry: OutputEntry = read(OutputEntry, node, scope, name)
        file = beside(node.location, entry.file) if entry.file else None
        if file and file.suffix.lower() not in (".npy", ".txt"):
            raise invalid(
                "value", "an output's `file` ends in .npy, or .txt for PLIO text", entry.where("file")
            )
        port = Port(expect=entry.expect, tolerance=entry.tolerance, file=file, print=entry.print)
        return Output(name, node.location, self._pattern(entry), port)

    def _declare(self, name: str, full: str, node: Node) -> Location:
        check_declared(name, node.location)
        if full in self._taken:
            raise invalid("duplicate", f"`{name}` is the name of an input already", node.location)
        self._taken.add(full)
        return node.location

    def _view(self, node: Node, scope: Scope) -> View:
        if isinstance(node, Table):
            return self._pattern(read(ViewEntry, node, scope, "in"))
        return self._named(read(Words, node, scope, "in"), node.location).whole

    def _named(self, name: str, where: Location) -> Layer:
        if name not in self._latest:
            raise invalid(
                "unknown-name", f"no earlier layer is called `{name}`{suggest(name, self._latest)}", where
            )
        return self._latest[name]

    def _pattern(self, entry: ViewEntry) -> View:
        layer, where = self._named(entry.source, entry.where("from")), entry.where()
        sizes = entry.sizes or layer.shape
        loops = Strided(entry.offset, sizes, entry.strides or dense_strides(padded_shape(sizes)))
        if len(loops.strides) != len(sizes):
            raise invalid(
                "value", f"there are {len(sizes)} `sizes` but {len(loops.strides)} `strides`", where
            )
        check_size(sizes, where)
        if (
            entry.strides is None
            and sizes[-1] != layer.shape[-1]
            and (sizes[-1] % PAIR or layer.shape[-1] % PAIR)
        ):
            raise invalid("value", "a row of odd length is padded, so give `strides` to reshape it", where)
        if loops.end > (size := prod(padded_shape(layer.shape))):
            message = f"the pattern reaches element {loops.end - 1:,}, and `{entry.source}` has {size:,}"
            raise Refused(Diagnostic("bounds", message, where))
        return View(layer, loops)


def _iteration(series: Series, shape: tuple[int, ...], iteration: int) -> NDArray[Any]:
    return series.take(iteration * prod(shape), prod(shape)).reshape(shape)
