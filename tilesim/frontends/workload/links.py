"""Reads links, and checks that every port is connected."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from tilesim.design.patterns import PatternEntry, linear
from tilesim.frontends.workload.entries import LinkEntry
from tilesim.graph.model import (
    Buffer,
    End,
    Input,
    Kernel,
    Link,
    Node,
    Output,
    Port,
    Terminal,
    attachments,
    has_several,
    splits_packets,
)
from tilesim.kernel.ir import Operand
from tilesim.machine.dtypes import DType, uint32
from tilesim.spec import document
from tilesim.spec.diagnostics import Diagnostic, Faults, Location, invalid, suggest
from tilesim.spec.document import Items, Table, Text
from tilesim.spec.names import Budget, Namespace, copies
from tilesim.spec.schema import read
from tilesim.spec.scope import Scope

MAX_LINK_ENDS = 20_000
DEFAULT_DEPTH = 2

SENDING = ("out", "stream_out", "cascade_out")
RECEIVING = ("in", "stream_in", "cascade_in")


def read_links(
    written: Iterable[document.Node],
    scope: Scope,
    names: Namespace,
    faults: Faults,
) -> tuple[Link, ...]:
    """Faults that leave a link's meaning clear go to `faults`; others are raised."""
    budget, malformed = Budget(MAX_LINK_ENDS, "link ends"), Faults()
    links: dict[object, Link] = {}
    families = []
    for item in written:  # all are counted before any is read, which takes far longer
        with malformed.gathering():
            families.append(list(copies(_spelled_out(item), scope, budget)))
    for family in families if budget.holds else ():
        with malformed.gathering():
            for _, node, inner in family:
                link = _LinkReader(read(LinkEntry, node, inner), inner, names, faults).link()
                budget.spend(len(link.targets) - 1, link.location)
                key = _sender(link)
                links[key] = _joined(links[key], link) if key in links else link
    malformed.raise_if_failed()
    return tuple(links.values())


def _spelled_out(item: document.Node) -> document.Node:
    """Returns `a -> b, c` as a mapping."""
    if not isinstance(item, Text):
        return item
    source, arrow, targets = item.replace("\N{RIGHTWARDS ARROW}", "->").partition("->")
    if not arrow or "->" in targets:
        raise invalid(
            "value", f"a link is `a -> b`, or a mapping with `from` and `to`, not `{item}`", item.location
        )
    to = Items(item.location)
    to += [Text(name.strip(), item.location) for name in re.split(r",(?![^\[]*\])", targets)]
    table = Table(item.location)
    table.update({"from": Text(source.strip(), item.location), "to": to})
    return table


def _sender(link: Link) -> object:
    """Links with the same sender are one broadcast. A buffer or a DRAM port has a channel for each link."""
    node = link.source.node
    by_packet = isinstance(node, Terminal) or splits_packets(node)
    return link if has_several(node) else (link.source.name, link.packet if by_packet else None)


def _joined(first: Link, second: Link) -> Link:
    if first.source.pattern != second.source.pattern:
        message = (
            f"`{first.source.name}` is one stream, so its links share one `read` pattern "
            f"(the other is on line {first.location.line}); split the data in a buffer"
        )
        raise invalid("link", message, second.location)
    source = replace(first.source, depth=max(first.source.depth, second.source.depth))
    return replace(first, source=source, targets=first.targets + second.targets)


class _LinkReader:
    def __init__(self, entry: LinkEntry, scope: Scope, names: Namespace, faults: Faults) -> None:
        self._entry, self._scope, self._names, self._faults = entry, scope, names, faults

    def link(self) -> Link:
        entry = self._entry
        sources = self._ends(entry.source, "from")
        if len(sources) > 1:
            raise invalid("link", "a link has one sender; repeat it with `for`", entry.where("from"))
        source = self._patterned(sources[0], entry.read, "read")
        targets = tuple(self._target(end) for text in entry.to for end in self._ends(text, "to"))
        ends = source, *targets
        if entry.depth and not any(end.role in ("in", "out") for end in ends):
            message = "`depth` counts a kernel's blocks, and this link has none; a buffer has its own"
            raise invalid("link", message, entry.where("depth"))
        rtp = isinstance(source.node, Port) and source.node.via == "rtp"
        for end in targets:
            if rtp != (
                end.node.rtp
                if isinstance(end.node, Terminal)
                else rtp and end.role == "in" and not end.shaped
            ):
                message = (
                    "only a `via: rtp` input goes to an `rtp` channel, and it fills a kernel's block whole"
                )
                raise invalid("link", message, entry.where("to"))
        for end in (end for end in targets if isinstance(end.node, Output) and end.node.via == "rtp"):
            if source.role != "out" or source.shaped or targets[1:]:
                message = f"`{end.name}` is `via: rtp`, so it takes a kernel's block whole, and alone"
                raise invalid("link", message, entry.where("to"))
        if splits_packets(source.node) and entry.packet is None:
            raise invalid(
                "link", f"`{source.name}` sends packets, so this link needs a `packet`", entry.where()
            )
        if entry.arbiter and entry.packet is None:
            raise invalid("link", "`arbiter` is for a link with a `packet` ID", entry.where("arbiter"))
        return Link(source, targets, self._dtype(ends), entry.where(), entry.packet, entry.arbiter)

    def _ends(self, text: str, key: str) -> list[End]:
        where, sending = self._entry.where(key), key == "from"
        depth = (self._entry.depth or (DEFAULT_DEPTH,))[0 if sending else -1]
        ends = []
        for name, port in self._names.resolve(text, self._scope, where):
            node = self._names.nodes[name]
            if isinstance(node, Kernel):
                operand = _operand(node, port, sending, where)
                ends.append(
                    End(node, where, operand, depth=depth, hold=None if operand.is_kept else operand.calls)
                )
            elif port:
                raise invalid("link", f"`{name}` is not a kernel, so it has no port `{port}`", where)
            elif isinstance(node, Buffer | Port | Terminal) and (name, sending) in _terminals(node):
                ends.append(End(node, where))
            else:
                raise invalid(
                    "link", f"a link can't go {key} `{name}`, which doesn't {_VERBS[sending]}", where
                )
        return ends

    def _target(self, end: End) -> End:
        entry = self._entry
        stepped = isinstance(end.node, Kernel) and end.operand and end.operand.name in end.node.stepped
        if entry.hold != 1:
            held = isinstance(end.node, Buffer) or (end.role == "in" and not stepped)
            if not held and not (isinstance(end.node, Terminal) and entry.hold is None):
                message = f"`{end.name}` can't `hold`: that is for a buffer, or a block that no step acquires"
                raise invalid("link", message, entry.where("hold"))
        if entry.overlap:
            if not end.operand or end.role != "in" or entry.hold is None or entry.write:
                message = (
                    "`overlap` is for a kernel's `in` blocks, with no `write` pattern and no `hold: run`"
                )
                raise invalid("link", message, entry.where("overlap"))
            if entry.overlap >= end.operand.size:
                message = f"`overlap` is part of a block, so it must be under the {end.operand.size:,} of `{end.name}`"
                raise invalid("link", message, entry.where("overlap"))
        if end.hold != 1 and (entry.overlap or entry.hold not in (1, end.hold)):
            message = f"`{end.name}` keeps each block for several calls, so it takes no `hold` or `overlap`"
            raise invalid("link", message, entry.where())
        restart, hold = (
            entry.overlap > 0 and entry.history == "restart",
            entry.hold if end.hold == 1 else end.hold,
        )
        depth = 1 if hold is None else end.depth
        end = replace(end, depth=depth, hold=hold, overlap=entry.overlap, restart=restart, fifo=entry.fifo)
        return self._patterned(end, entry.write, "write")

    def _patterned(self, end: End, entry: PatternEntry | None, key: str) -> End:
        size = _size(end)
        if entry is None:
            bounded = size is not None and not (isinstance(end.node, Output) or splits_packets(end.node))
            return replace(end, pattern=linear(size, end.location, end.overlap)) if size and bounded else end
        if not (has_several(end.node) or end.role in ("in", "out")):
            message = f"`{end.name}` is one stream and takes no `{key}` pattern; reorder in a buffer"
            message += ", or give it `ports`" * isinstance(end.node, Port)
            raise invalid("link", message, entry.location)
        pattern = entry.over(size)
        if size is not None and pattern.extent > size:
            message = f"the pattern spans {pattern.extent:,} elements, but `{end.name}` holds {size:,}"
            self._faults.add(Diagnostic("bounds", message, entry.location, pattern.extent, size, "elements"))
        return replace(end, pattern=pattern, shaped=True)

    def _dtype(self, ends: tuple[End, ...]) -> DType:
        typed = [(end, dtype) for end in ends if (dtype := dtype_of(end))]
        for end, dtype in typed[1:]:
            if dtype != typed[0][1]:
                message = f"`{typed[0][0].name}` is {typed[0][1]}, but `{end.name}` is {dtype}; a link doesn't convert"
                self._faults.add(Diagnostic("type", message, self._entry.where()))
        return typed[0][1] if typed else uint32


_VERBS = {True: "send", False: "receive"}


def _operand(kernel: Kernel, port: str | None, sending: bool, where: Location) -> Operand:
    ports = {name: operand for name, operand in kernel.operands.items() if is_linked(kernel, operand)}
    fitting = [name for name, operand in ports.items() if (operand.role in SENDING) == sending]
    if port is None:
        example = f", such as `{kernel.name}.{fitting[0]}`" if fitting else ""
        raise invalid("link", f"name a port of the kernel `{kernel.name}`{example}", where)
    if port not in ports:
        raise invalid("unknown-name", f"`{kernel.name}` has no port `{port}`{suggest(port, fitting)}", where)
    if port not in fitting:
        raise invalid(
            "link", f"`{kernel.name}.{port}` doesn't {_VERBS[sending]}; are the ends swapped?", where
        )
    return ports[port]


def is_linked(kernel: Kernel, operand: Operand) -> bool:
    """Says whether an operand gets its data from a link."""
    by_hand = kernel.by_hand and operand.role in ("in", "out")
    return operand.role in SENDING + RECEIVING and not by_hand


def _size(end: End) -> int | None:
    if end.operand:
        return end.operand.size
    if isinstance(end.node, Output):
        return end.node.size.count if end.node.size else None
    return end.node.size if isinstance(end.node, Input | Buffer) else None


def dtype_of(end: End) -> DType | None:
    if end.operand:
        return end.operand.dtype
    return end.node.dtype if isinstance(end.node, Input | Output | Buffer) else None


def check_connected(
    nodes: Mapping[str, Node], links: tuple[Link, ...], driven: Collection[str], faults: Faults
) -> None:
    """`driven` names the DRAM ports that hand-written descriptors use."""
    for node, ends in attachments(nodes, links).items():
        sent = {end.name for link, end in ends if end is link.source}
        received: dict[str, list[Link]] = {}
        for link, end in ends:
            if end is not link.source:
                received.setdefault(end.name, []).append(link)
        for name, sending in _terminals(node):
            if name not in (sent if sending else received) and name not in driven:
                code, verb = ("undrained", "takes from") if sending else ("unfed", "feeds")
                faults.add(Diagnostic(code, f"no link {verb} `{name}`", node.location, 1, 0, "links"))
        if isinstance(node, Port) and ends and node.ports not in (None, len(ends)):
            message = (
                f"`{node.name}` has {node.ports:,} `ports` but {len(ends):,} links, and each link takes one"
            )
            faults.add(Diagnostic("port", message, node.location, len(ends), node.ports, "ports"))
        if not has_several(node):
            for name, feeds in received.items():
                _check_single(name, feeds, node, faults)


def _terminals(node: Node) -> list[tuple[str, bool]]:
    """Returns the names that need a link, each with whether it sends."""
    if isinstance(node, Kernel):
        ports = [operand for operand in node.operands.values() if is_linked(node, operand)]
        return [(f"{node.name}.{port.name}", port.role in SENDING) for port in ports]
    if isinstance(node, Buffer):
        return [(node.name, False), (node.name, True)]
    if isinstance(node, Terminal):
        return [(node.name, node.sends)]
    return [(node.name, isinstance(node, Input))] if isinstance(node, Port) else []


def _check_single(name: str, feeds: list[Link], node: Node, faults: Faults) -> None:
    keeps_headers = isinstance(node, Output) and node.packets
    merging = isinstance(node, Terminal | Output) and all(
        link.packet is not None
        and (isinstance(link.source.node, Terminal) or (keeps_headers and link.source.role == "out"))
        and len(link.targets) == 1
        for link in feeds
    )
    if len(feeds) > 1 and not merging:
        message = (
            f"`{name}` takes one link, but has {len(feeds)} (the first is on line {feeds[0].location.line}); "
            "gather them in a buffer"
        )
        faults.add(Diagnostic("overfed", message, feeds[1].location, len(feeds), 1, "links"))
