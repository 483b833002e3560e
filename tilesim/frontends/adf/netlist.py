"""The netlist is what a graph's constructor built, as the program told it. Each method takes one kind of message."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tilesim.spec.diagnostics import Diagnostic, Location, invalid

Values = tuple[str, str | None]  # the name of a type, and some bytes of it in hexadecimal


class Pin(NamedTuple):
    """A pin is a node's port. With no side, it is the node itself, a connection, or a graph's own port."""

    number: int
    side: str = ""
    place: int = 0  # among the ports on that side


@dataclass(eq=False)
class Node:
    number: int
    location: Location


@dataclass(eq=False)
class Kernel(Node):
    function: str  # as the demangler or REGISTER_FUNCTION spells it
    kind: str | None  # the class, if it is a method
    arguments: list[tuple[bool, Values]]  # of the constructor, each with whether it is an array


@dataclass(eq=False)
class Plio(Node):
    name: str
    bits: int
    file: str
    megahertz: float
    is_hex: bool


@dataclass(eq=False)
class Gmio(Node):
    name: str


@dataclass(eq=False)
class Buffer(Node):
    is_external: bool
    element: str
    shape: list[int]
    inputs: int
    outputs: int


@dataclass(eq=False)
class PacketSwitch(Node):
    kind: Literal["split", "merge"]
    ways: int


class Lacking(Node):
    """tilesim doesn't model this kind of node."""


class Connection(NamedTuple):
    number: int
    location: Location
    source: Pin
    target: Pin
    windows: tuple[list[int] | None, list[int] | None]  # the bytes and the margin that it states for each end


class Net(NamedTuple):
    """A net leads from one node's port to another's, through any ports of graphs."""

    connections: tuple[Connection, ...]

    @property
    def source(self) -> Pin:
        return self.connections[0].source

    @property
    def target(self) -> Pin:
        return self.connections[-1].target


class Setting(NamedTuple):
    value: Any
    location: Location


class Placement(NamedTuple):
    """A placement is one assignment to a `location`. locations.hpp has the form of its places."""

    subject: list[Any]
    places: list[list[Any]]
    location: Location


class Netlist:
    def __init__(self, home: Location) -> None:
        self.home = home
        self.graphs: dict[int, str] = {}  # the names of those that aren't part of another
        self.nodes: dict[int, Node] = {}
        self.connections: list[Connection] = []
        self.settings: dict[tuple[str, Pin], Setting] = {}
        self.placements: list[Placement] = []
        self.remarks: list[Diagnostic] = []

    def graph(self, _: None, number: int, name: str) -> None:
        self.graphs |= {number: name} if name else {}

    def kernel(self, where: Location | None, number: int, *description: Any) -> None:
        self.nodes[number] = Kernel(number, where or self.home, *description)

    def plio(self, where: Location | None, number: int, *description: Any) -> None:
        self.nodes[number] = Plio(number, where or self.home, *description)

    def gmio(self, where: Location, number: int, name: str) -> None:
        self.nodes[number] = Gmio(number, where, name)

    def buffer(self, where: Location, number: int, *description: Any) -> None:
        self.nodes[number] = Buffer(number, where, *description)

    def packet_switch(self, where: Location, number: int, *description: Any) -> None:
        self.nodes[number] = PacketSwitch(number, where, *description)

    def connect(self, where: Location, number: int, source: Any, target: Any, sent: Any, taken: Any) -> None:
        ends = pin_of(source, where), pin_of(target, where)
        self.connections.append(Connection(number, where, *ends, (sent, taken)))

    def constraint(self, where: Location, name: str, subject: Any, value: object) -> None:
        pin = pin_of(subject, where)
        self.settings[name, pin] = Setting(value, where)
        if name == "source" and (node := self.nodes.get(pin.number)) and node.location == self.home:
            node.location = where

    def location(self, where: Location, subject: list[Any], places: list[list[Any]]) -> None:
        self.placements.append(Placement(subject, places, where))

    def apart(self, where: Location, *_: object) -> None:
        message = (
            "`not_equal` is not enforced; the allocator keeps apart the buffers that a kernel uses together"
        )
        self.remarks.append(Diagnostic("adf-constraint", message, where, severity="note"))

    def lacking(self, where: Location, what: str) -> None:
        self.remarks.append(unsupported(what, where))

    def lacking_node(self, where: Location, number: int, what: str) -> None:
        self.nodes[number] = Lacking(number, where)
        self.lacking(where, what)

    def setting(self, name: str, *pins: Pin) -> Setting | None:
        """Returns the constraint on the first of the pins that has one."""
        return next((self.settings[name, pin] for pin in pins if (name, pin) in self.settings), None)

    def owner(self, node: Node) -> int | None:
        """Returns the graph whose constructor made the node."""
        return max((number for number in self.graphs if number < node.number), default=None)

    def nets(self) -> Iterator[Net]:
        """Yields every way from a node's output. One that no node takes ends at a graph's port."""
        onward: dict[Pin, list[Connection]] = defaultdict(list)
        for connection in self.connections:
            onward[connection.source].append(connection)
        paths: list[tuple[Connection, ...]] = [
            (connection,) for connection in reversed(self.connections) if connection.source.side
        ]
        fed: set[Pin] = set()
        while paths:
            last = (path := paths.pop())[-1]
            if last.target.side or last.target not in onward:
                yield Net(path)
            elif last.target in fed:
                raise invalid("overfed", "this port of a graph is fed by two connections", last.location)
            else:
                fed.add(last.target)
                paths += [(*path, connection) for connection in reversed(onward[last.target])]

    def joined_to(self, pin: Pin) -> list[Pin]:
        """Returns the ports of nodes that a graph's port stands for, whichever way the connections run."""
        reached, waiting = {pin: None}, [pin]
        while waiting:
            if not (here := waiting.pop()).side:
                ends = [(c.source, c.target) for c in self.connections if here in (c.source, c.target)]
                waiting += (fresh := [end for pair in ends for end in pair if end not in reached])
                reached |= dict.fromkeys(fresh)
        return [each for each in reached if each.side]


def pin_of(description: list[Any], where: Location) -> Pin:
    if not (pin := Pin(*description)).number:
        raise invalid("adf-graph", "this uses a kernel, a buffer or a port before it has been created", where)
    return pin


def unsupported(what: str, where: Location) -> Diagnostic:
    return Diagnostic("unsupported", f"tilesim does not model {what}", where)
