"""The script follows the calls of `main` that don't wait. Each public method takes one kind of message."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from tilesim.formats.samples import typed
from tilesim.frontends.adf.dataflow import Application, Boundary
from tilesim.frontends.adf.kernels import decoded
from tilesim.frontends.adf.netlist import Buffer, Netlist, Pin, Values, pin_of, unsupported
from tilesim.frontends.adf.process import Message
from tilesim.frontends.adf.runs import Runs
from tilesim.frontends.adf.supplies import Queue, Setting, Supply
from tilesim.frontends.source import Source
from tilesim.frontends.workload.cpp import CppKernels
from tilesim.machine.model import Machine
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, Rejected, invalid, suggest

_MOST_HELD = 4096  # messages


class Hang(Rejected):
    """`main` waits for something that it has not made possible."""

    status = "deadlock"

    @classmethod
    def at(cls, where: Location, reasons: list[str]) -> "Hang":
        return cls(Diagnostic("adf-wait", f"`main` waits here for ever: {'; '.join(reasons)}", where))


class Script:
    def __init__(self, machine: Machine, source: Source, kernels: CppKernels) -> None:
        self.netlist = Netlist(Location(str(source.path)))
        self.remarks: dict[Diagnostic, None] = {}
        self._machine, self._source, self._kernels = machine, source, kernels
        self._started: set[int] = set()
        self._ended: set[int] = set()
        self._joined: dict[Pin, list[Pin]] = {}
        self._held: list[Message] = []

    def take(self, message: Message) -> None:
        """The first calls of `main` are held until it waits, as a kernel may need a parameter's value to be read."""
        if "application" in vars(self) or not (self._held or message.name == "init"):
            return self._follow(message)
        self._held.append(message)
        if len(self._held) == _MOST_HELD:
            self.catch_up()

    def catch_up(self) -> None:
        for message in self._held:
            self._follow(message)
        self._held.clear()

    def _follow(self, message: Message) -> None:
        is_read = "application" in vars(self)
        if hasattr(self, message.name):
            getattr(self, message.name)(message.location, *message.arguments)
        elif is_read and message.name == "lacking":
            raise Invalid(unsupported(message.arguments[0], message.location or self.netlist.home))
        elif is_read:
            raise Invalid(
                unsupported(
                    "a graph that is built after another has run", message.location or self.netlist.home
                )
            )
        else:
            getattr(self.netlist, message.name)(message.location, *message.arguments)

    @cached_property
    def application(self) -> Application:
        """The graphs are read when `main` first uses one."""
        numbers: dict[Pin, float] = {}
        for _, where, arguments in (each for each in self._held if each.name == "update"):
            if (number := _as_number(arguments[2])) is not None:
                numbers = (
                    dict.fromkeys(self._pins(arguments[1], where or self.netlist.home), number) | numbers
                )
        return Application(self.netlist, self._machine, self._source, self._kernels, numbers)

    @cached_property
    def graphs(self) -> dict[int, Runs]:
        graphs = {number: Runs(flow, self.application) for number, flow in self.application.graphs.items()}
        ports = [each for runs in graphs.values() for each in runs.flow.boundaries.values()]
        known = [each.name for each in ports if each.kind == "plio" and each.is_input]
        for name in self._source.inputs.keys() - known:
            raise invalid(
                "unknown-name",
                f"the graph has no input PLIO `{name}`{suggest(name, known)}",
                Location("inputs"),
            )
        self._set_initial_values(graphs.values())
        return graphs

    def _set_initial_values(self, graphs: Iterable[Runs]) -> None:
        supplies = {pin: supply for runs in graphs for pin, supply in runs.supplies.items()}
        for (name, port), (values, where) in self.netlist.settings.items():
            for pin in self.netlist.joined_to(port) if name == "initial_value" else ():
                if not isinstance(supply := supplies.get(pin), Setting):
                    raise Invalid(
                        unsupported("an `initial_value`, except of an asynchronous input parameter", where)
                    )
                supply.update(_as_bytes(values, supply.boundary, where), 0)

    def runs_of(self, graph: int, where: Location) -> Runs:
        if graph not in self._started or graph in self._ended:
            when = "after its `end`" if graph in self._ended else "before its `init`"
            raise invalid("adf-graph", f"`main` uses a graph {when}", where)
        return self.graphs[graph]

    def supply_at(self, pin: Pin, where: Location) -> tuple[Runs, Supply]:
        for runs in self.graphs.values():
            if pin in runs.supplies:
                return runs, runs.supplies[pin]
        if isinstance(self.netlist.nodes.get(pin.number), Buffer):
            raise Invalid(unsupported("`main`'s use of a buffer that the graph both writes and reads", where))
        what = "a kernel's run-time parameter" if pin.side else "connected to a graph"
        raise invalid("adf-graph", f"this port is not {what}", where)

    def _pins(self, port: list[Any], where: Location) -> list[Pin]:
        if (pin := pin_of(port, where)) not in self._joined:
            self._joined[pin] = self.netlist.joined_to(pin)
        return self._joined[pin]

    def parameters(self, port: list[Any], is_input: bool, where: Location) -> list[tuple[Runs, Supply]]:
        """Returns the kernels' parameters that a port stands for, but for those that are compiled in."""
        pins = self._pins(port, where)
        found = [
            self.supply_at(each, where) for each in pins if not (is_input and each in self.application.fixed)
        ]
        if not pins or any(supply.boundary.is_input != is_input for _, supply in found):
            raise invalid(
                "adf-graph", f"this port leads to no `{'in' if is_input else 'inout'}` parameter", where
            )
        return found

    def warn(self, diagnostic: Diagnostic) -> None:
        self.remarks[replace(diagnostic, severity="warning")] = None

    def init(self, where: Location, graph: int) -> None:
        if graph not in self.netlist.graphs and "application" in vars(self):
            raise Invalid(unsupported("a second graph that is not a global variable", where))
        self.netlist.graphs.setdefault(graph, "graph")
        self._started.add(graph)

    def run(self, where: Location, graph: int, count: int | None) -> None:
        self.runs_of(graph, where).run(count, where)

    def resume(self, where: Location, graph: int) -> None:
        self.runs_of(graph, where)

    def ended(self, graph: int) -> None:
        self._ended.add(graph)

    def update(self, where: Location, graph: int, port: list[Any], values: Values) -> None:
        self.runs_of(graph, where)
        for name, number in filter(None, map(self.application.fixed.get, self._pins(port, where))):
            if _as_number(values) != number:
                what = f"a new value of `{name}`, which sets how much its kernel moves on a stream"
                raise Invalid(unsupported(what, where))
        for runs, supply in self.parameters(port, True, where):
            parameter, data = supply.boundary, _as_bytes(values, supply.boundary, where)
            if isinstance(supply, Queue):
                supply.send(data)
                # The parameter's two copies take two values ahead of the calls.
                if runs.asked is not None and supply.total > runs.asked * parameter.nbytes + 2 * len(data):
                    raise Hang.at(
                        where,
                        [f"`{parameter.name}` is synchronous, and holds two values that no call is to take"],
                    )
            elif isinstance(supply, Setting) and supply.update(data, runs.awaited) and runs.is_running:
                message = (
                    f"`{parameter.name}` changes while the graph runs, so on the chip it is a race; here the new "
                    "value counts from the first iteration that `main` has not waited for"
                )
                self.warn(Diagnostic("adf-race", message, where))

    def send(self, where: Location, node: int, data: str) -> None:
        self._queue(node, True, len(data) // 2, where).send(bytes.fromhex(data))

    def receive(self, where: Location, node: int, address: int, nbytes: int) -> None:
        self._queue(node, False, nbytes, where).receive(address, nbytes)

    def _queue(self, node: int, is_input: bool, nbytes: int, where: Location) -> Queue:
        runs, supply = self.supply_at(pin_of([node], where), where)
        port, runs.pauses = supply.boundary, runs.pauses or runs.awaited > 0
        if not isinstance(supply, Queue) or port.is_input != is_input:
            raise invalid("adf-graph", f"`{port.name}` is not an {'input' if is_input else 'output'}", where)
        if nbytes < 0 or nbytes % (unit := self._machine.dma.word):
            message = f"a transfer of `{port.name}` is a multiple of {unit:,} bytes, not {nbytes:,}"
            raise Invalid(Diagnostic("alignment", message, where, unit, nbytes, "bytes"))
        return supply


def _as_number(values: Values) -> float | None:
    numbers = decoded(values).reshape(-1).tolist() if values[1] else []
    return numbers[0] if len(numbers) == 1 else None


def _as_bytes(values: Values, parameter: Boundary, where: Location) -> bytes:
    """A single number is converted to the parameter's type. An array is taken as its bytes."""
    dtype, data = parameter.dtype, bytes.fromhex(values[1] or "")
    if values[1] is None:
        raise Invalid(unsupported(f"a run-time parameter of type `{values[0]}`", where))
    if parameter.block == 1 and values[0] != dtype.name and (numbers := decoded(values)).size == dtype.parts:
        # What doesn't fit may still have the right bits, as -1 has for an unsigned one.
        with suppress(Invalid):
            return dtype.pack(typed(numbers.reshape(-1).astype(np.float64), dtype, lambda _: where)).tobytes()
    if len(data) != (needed := parameter.block * dtype.bytes):
        message = (
            f"`{parameter.name}` holds {parameter.block:,} {dtype} in {needed:,} bytes, "
            f"and this gives it {len(data):,} bytes of {values[0]}"
        )
        raise Invalid(Diagnostic("data-length", message, where, needed, len(data), "bytes"))
    return data
