"""The solver finds how often each node runs, so that every link takes as many elements as it is given."""

from collections import deque
from collections.abc import Mapping
from fractions import Fraction
from math import ceil, lcm

from tilesim.graph.model import (
    Buffer,
    End,
    Input,
    Kernel,
    Link,
    Node,
    Output,
    Port,
    Rates,
    Stated,
    Terminal,
    attachments,
)
from tilesim.spec.diagnostics import Diagnostic, Faults
from tilesim.spec.expressions import show
from tilesim.spec.frozen import frozen


@frozen
class _Balance:
    """At one end: elements = `first` + `block` x blocks, and blocks = `per_run` x the node's runs."""

    block: int
    per_run: Fraction | None  # None where there is one block, however often the node runs
    first: int = 0

    def blocks(self, elements: Fraction) -> Fraction:
        return (elements - self.first) / self.block


def _balance(end: End) -> _Balance | None:
    """Returns None for an end that takes whatever comes."""
    node = end.node
    if end.pattern is None or (isinstance(node, Kernel) and node.by_hand):
        return None
    stepped = node.stepped.get(end.operand.name, 1) if isinstance(node, Kernel) and end.operand else 1
    per_run = None if end.hold is None or isinstance(node, Port) else Fraction(stepped, end.hold)
    return _Balance(end.pattern.count, per_run, end.overlap if end.restart else 0)


def solve(
    nodes: Mapping[str, Node],
    links: tuple[Link, ...],
    faults: Faults,
    moved: Mapping[str, Fraction] | None = None,
) -> Rates:
    """`moved` has the bytes that terminals send or take in an iteration, where that is known."""
    return _Solver(nodes, links, faults).rates(moved or {})


class _Solver:
    """The solver spreads known counts along links: from the inputs first, so that faults are named downstream."""

    def __init__(self, nodes: Mapping[str, Node], links: tuple[Link, ...], faults: Faults) -> None:
        self._links, self._faults = links, faults
        self._attached = attachments(nodes, links)
        self._balances = {end: balance for link in links for end in link.ends if (balance := _balance(end))}
        self._runs: dict[Node, Fraction] = {}
        self._elements: dict[Link, Fraction] = {}
        self._because: dict[Node | Link, str] = {}

    def rates(self, moved: Mapping[str, Fraction]) -> Rates:
        once = _once(self._attached, self._links, self._faults)
        self._spread([link for link in self._links if self._fix(link, (link.source,))])
        self._spread([link for link in self._links if self._fix(link, link.targets)])
        for node, ends in self._attached.items():
            if stated := _stated(node):
                self._assume(node, ends, stated)
        senders = [(link, link.source) for link in self._links]
        receivers = [(link, end) for link in self._links for end in link.targets]
        for link, end in senders + receivers:
            if end.name in moved and link not in self._elements and link.packet is None:
                self._elements[link], self._because[link] = (
                    moved[end.name] / link.dtype.bytes,
                    f"`{end.name}`",
                )
                self._spread([link])
        for node in self._attached:
            if isinstance(node, Kernel | Buffer) and node not in self._runs:
                self._least(node)
        self._check()
        return Rates(
            {node: max(1, ceil(runs)) for node, runs in self._runs.items()},
            {end: max(1, ceil(blocks)) for link in self._links for end, blocks in self._blocks(link)},
            {link: max(1, ceil(elements)) for link, elements in self._elements.items()},
            once,
        )

    def _blocks(self, link: Link) -> list[tuple[End, Fraction]]:
        ends = [end for end in link.ends if end in self._balances] if link in self._elements else []
        return [(end, self._balances[end].blocks(self._elements[link])) for end in ends]

    def _fix(self, link: Link, ends: tuple[End, ...]) -> bool:
        """Settles a link by an end that moves exactly one block."""
        for end in ends:
            if link not in self._elements and end in self._balances and self._balances[end].per_run is None:
                self._elements[link] = Fraction(self._balances[end].block)
                self._because[link] = f"`{end.name}`"
                return True
        return False

    def _spread(self, links: list[Link]) -> None:
        waiting = deque(links)
        while waiting:
            link = waiting.popleft()
            for end, blocks in self._blocks(link):
                per_run = self._balances[end].per_run
                if per_run and end.node not in self._runs:
                    waiting += self._settle(end.node, blocks / per_run, f"`{link.name}`")

    def _settle(self, node: Node, runs: Fraction, because: str) -> list[Link]:
        self._runs[node], self._because[node] = runs, because
        settled = []
        for link, end in self._attached[node]:
            balance = self._balances.get(end)
            if balance and balance.per_run and link not in self._elements:
                self._elements[link] = balance.first + balance.block * balance.per_run * runs
                self._because[link] = f"`{end.name}`"
                settled.append(link)
        return settled

    def _assume(self, node: Node, ends: list[tuple[Link, End]], stated: Stated) -> None:
        """A stated count is used only where nothing else decides."""
        if not isinstance(node, Output):
            if node not in self._runs:
                self._spread(self._settle(node, Fraction(stated.count), f"line {stated.location.line}"))
        elif len(ends) == 1 and ends[0][0] not in self._elements:
            self._elements[ends[0][0]], self._because[ends[0][0]] = Fraction(stated.count), f"`{node.name}`"
            self._spread([ends[0][0]])

    def _least(self, node: Node) -> None:
        """Where nothing sets the pace, an iteration is the least that balances."""
        known = dict(self._runs), dict(self._elements)
        self._spread(self._settle(node, Fraction(1), "default"))
        counts = [runs for other, runs in self._runs.items() if other not in known[0]]
        counts += [
            blocks for link in self._elements if link not in known[1] for _, blocks in self._blocks(link)
        ]
        if (scale := lcm(*(count.denominator for count in counts))) > 1:
            self._runs, self._elements = known
            self._spread(self._settle(node, Fraction(scale), "default"))
        ends = (end for link in self._elements if link not in known[1] for end in link.ends)
        if any(isinstance(end.node, Terminal) for end in ends):
            message = (
                f"nothing says how much passes `{node.name}` in an iteration, so it is taken to have "
                f"`{_word(node)}: {scale}`; state that if its hand-written channels move more"
            )
            self._faults.add(Diagnostic("rate", message, node.location, severity="note"))

    def _check(self) -> None:
        """Reports each fault where it starts, and not again at the nodes that inherit it."""
        spoiled: set[Node] = set()
        for link in self._elements:
            inherited = any(end.node in spoiled for end in link.ends)
            for end, blocks in self._blocks(link):
                fault = self._fault(link, end, blocks)
                if fault and not inherited:
                    self._faults.add(fault)
                if inherited or blocks.denominator != 1 or blocks < 1:
                    spoiled.add(end.node)
        for node, runs in self._runs.items():
            stated = _stated(node)
            if stated and stated.count != runs and node not in spoiled:
                key, advice = _word(node), f"{_word(node)}: {runs}"
                if stated.key:
                    key, advice = "repetitions", f"{stated.key}({node.name}) = {runs}"
                message = (
                    f"`{node.name}` states {stated.count:,} {key}, but {self._because[node]} gives it "
                    f"{show(runs)} an iteration; write `{advice}`, or leave it out"
                )
                self._faults.add(Diagnostic("rate", message, stated.location, stated.count, float(runs), key))

    def _fault(self, link: Link, end: End, blocks: Fraction) -> Diagnostic | None:
        balance, elements = self._balances[end], self._elements[link]
        verb = "sends" if end is link.source else "takes"
        carried = f"{self._because[link]} puts {show(elements)} elements on `{link.name}`"
        if balance.per_run is None:
            wanted, advice = Fraction(1), "make the two sizes equal"
            how = f"{verb} {balance.block:,} " + ("once" if end.hold is None else "an iteration")
        elif blocks.denominator != 1 or blocks < 1 or (blocks / balance.per_run).denominator != 1:
            stride = balance.per_run.numerator
            wanted = Fraction(max(1, round(blocks / stride)) * stride)
            how = f"{verb} {balance.block * stride:,} at a time, which makes {show(blocks / stride)}"
            advice = f"the nearest that balances is {show(balance.first + wanted * balance.block)}"
        else:
            runs = self._runs[end.node]
            wanted, advice = runs * balance.per_run, "change a size, or keep blocks longer with `hold`"
            how = (
                f"{verb} {show(balance.first + wanted * balance.block)} in the {show(runs)} {_word(end.node)} "
                f"that {self._because[end.node]} gives it"
            )
        if blocks == wanted:
            return None
        needed = float(balance.first + wanted * balance.block)
        message = f"rates don't balance: {carried}, but `{end.name}` {how}; {advice}"
        return Diagnostic("rate", message, link.location, needed, float(elements), "elements")


def _word(node: Node) -> str:
    return "passes" if isinstance(node, Buffer) else "firings"


def _stated(node: Node) -> Stated | None:
    if isinstance(node, Output):
        return node.size
    return node.firings if isinstance(node, Kernel) else node.passes if isinstance(node, Buffer) else None


def _once(
    attached: Mapping[Node, list[tuple[Link, End]]], links: tuple[Link, ...], faults: Faults
) -> frozenset[Node | Link]:
    """Finds what runs once in the whole run: the `hold: run` links, and all that only serves them."""
    once: set[Node | Link] = set()

    def lasts(end: End) -> bool:
        return end.hold is None or end.node in once

    def leaving(node: Node) -> list[Link]:
        return [link for link, end in attached[node] if end is link.source]

    waiting = [link for link in links if any(map(lasts, link.targets))]
    while waiting:
        link = waiting.pop()
        if link not in once and all(map(lasts, link.targets)):
            once.add(link)
            if once.issuperset(leaving(link.source.node)):
                once.add(link.source.node)
                waiting += [feed for feed, end in attached[link.source.node] if end is not feed.source]
    for link in links:
        node = link.source.node
        independent = isinstance(node, Input) and node.via == "dram" and link in once
        if any(map(lasts, link.targets)) and node not in once and not independent:
            message = (
                f"`{node.name}` can't send both once (`hold: run`) and in every iteration; give each a source"
            )
            faults.add(Diagnostic("rate", message, link.location))
    return frozenset(once)
