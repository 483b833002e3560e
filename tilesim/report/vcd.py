"""trace.vcd: a waveform of each actor's state, each lock's value and each buffer's full copies."""

import re
from collections.abc import Iterable, Iterator
from heapq import merge
from io import TextIOWrapper
from typing import Any, BinaryIO

from vcd import VCDWriter

from tilesim.analysis.timelines import Timelines
from tilesim.analysis.topology import node_of

FORMAT = 1

_Change = tuple[int, int, str | int]  # a cycle, a signal's number and its value


def write_vcd(file: BinaryIO, timelines: Timelines) -> None:
    """One unit of time is one cycle, so that the cursor reads as the reports do."""
    text = TextIOWrapper(file, "ascii", newline="\n")
    comment = f"tilesim format {FORMAT}; 1 ns stands for 1 cycle"
    writer = VCDWriter(text, timescale="1 ns", date="", comment=comment, init_timestamp=timelines.start)
    signals = _Signals(writer)
    for actor in timelines.actors:
        states = ((start, reason) for start, _, reason in timelines.states(actor))
        signals.add(actor.owner, f"{actor.name}.state", "string", None, states)
        busy = ((start, int(reason == "busy")) for start, _, reason in timelines.states(actor))
        signals.add(actor.owner, f"{actor.name}.busy", "wire", 1, busy)
    for lock in timelines.locks:
        signals.add(lock.owner, lock.name, "integer", 32, timelines.value(lock))
    for owner in timelines.buffers:
        signals.add(owner, f"{owner}.occupancy", "integer", 32, timelines.occupancy(owner))
    for cycle, number, value in merge(*signals.changes):
        writer.change(signals.variables[number], cycle, value)
    writer.close(timelines.end)
    text.detach()


class _Signals:
    def __init__(self, writer: VCDWriter) -> None:
        self.variables: list[Any] = []
        self.changes: list[Iterator[_Change]] = []
        self._writer = writer
        self._taken: set[tuple[str, str]] = set()

    def add(
        self, owner: str, name: str, kind: str, bits: int | None, values: Iterable[tuple[int, str | int]]
    ) -> None:
        node, number = node_of(owner), len(self.variables)
        scope, name = _identifier(node), _identifier(name.removeprefix(node))
        if (scope, name) in self._taken:
            name = f"{name}_{number}"
        self._taken.add((scope, name))
        self.variables.append(self._writer.register_var(("tilesim", scope), name, kind, bits))
        self.changes.append((cycle, number, value) for cycle, value in values)


def _identifier(name: str) -> str:
    """A viewer reads brackets as a range of bits, and dots as scopes."""
    name = name.replace("->", "_to_").replace("<-", "_from_").encode("ascii", "backslashreplace").decode()
    return re.sub(r"\W+", "_", name).strip("_") or "value"
