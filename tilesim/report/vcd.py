"""trace.vcd is a waveform of each actor's state, each lock's value and each buffer's full copies."""

import re
from collections.abc import Callable
from functools import cache, partial
from io import StringIO
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from vcd import VCDWriter

from tilesim.analysis.signals import Integers, Rows, merged, stretches
from tilesim.analysis.timelines import Timelines
from tilesim.design.tables import Design
from tilesim.sim.actor import REASONS

FORMAT = 1


def write_vcd(file: BinaryIO, timelines: Timelines) -> None:
    """One unit of time is one cycle, so that the cursor reads as the reports do."""
    header, comment = StringIO(), f"tilesim format {FORMAT}; 1 ns stands for 1 cycle"
    writer = VCDWriter(header, timescale="1 ns", date="", comment=comment, init_timestamp=timelines.start)
    signals = _Signals(writer, timelines.run.design)
    for actor, account in timelines.accounts():
        owner, states = (
            actor.owner if account == actor.name else account,
            partial(timelines.states, actor, account),
        )
        signals.add(owner, f"{account}.state", "string", None, states(), REASONS.__getitem__)
        busy = (np.column_stack([rows[:, 0], rows[:, 2] == REASONS.index("busy")]) for rows in states())
        signals.add(owner, f"{account}.busy", "wire", 1, stretches(busy, 0, timelines.start, timelines.end))
    for lock in timelines.locks:
        signals.add(lock.owner, lock.name, "integer", 32, timelines.value(lock))
    for owner in timelines.buffers:
        signals.add(owner, f"{owner}.occupancy", "integer", 32, timelines.occupancy(owner))
    # The library writes the header and the first values. It would take a call for each change after those.
    writer.close()
    file.write(header.getvalue().encode("ascii"))
    now = timelines.start
    for rows in merged(signals.changes):
        file.write(signals.lines(rows, now))
        now = rows[-1, 0]
    file.write(b"#%d\n" % timelines.end)


class _Signals:
    def __init__(self, writer: VCDWriter, design: Design) -> None:
        self.changes: list[Rows] = []  # of a cycle and a value
        self._writer, self._design = writer, design
        self._variables: list[tuple[Any, Callable[[int], object]]] = []
        self._taken: set[tuple[str, str]] = set()
        self._line = cache(self._format)

    def add(
        self,
        owner: str,
        name: str,
        kind: str,
        bits: int | None,
        timeline: Rows,
        shown: Callable[[int], Any] = int,
    ) -> None:
        node, number = self._design.node(owner), len(self._variables)
        scope, name = _identifier(node), _identifier(name.removeprefix(node))
        if (scope, name) in self._taken:
            name = f"{name}_{number}"
        self._taken.add((scope, name))
        first = next(timeline, np.zeros((1, 3), np.int64))
        variable = self._writer.register_var(("tilesim", scope), name, kind, bits, shown(first[0, 2]))
        self._variables.append((variable, shown))
        self.changes.append(rows[:, ::2] for rows in chain([first[1:]], timeline))

    def lines(self, rows: Integers, now: int) -> bytes:
        """Returns the text for rows of a cycle, a value and a signal, where the file is at cycle `now`."""
        cycles, keys = rows[:, 0], rows[:, 1] * len(self._variables) + rows[:, 2]
        distinct, places = np.unique(keys, return_inverse=True)
        later = np.diff(cycles, prepend=now) > 0
        lines, at = np.empty(len(rows) + later.sum(), object), np.arange(len(rows)) + np.cumsum(later)
        lines[at] = np.array([self._line(key) for key in distinct.tolist()], object)[places]
        lines[at[later] - 1] = [b"#%d\n" % cycle for cycle in cycles[later].tolist()]
        return b"".join(lines.tolist())

    def _format(self, key: int) -> bytes:
        value, number = divmod(key, len(self._variables))
        variable, shown = self._variables[number]
        return f"{variable.format_value(shown(value))}\n".encode("ascii")


def _identifier(name: str) -> str:
    """A viewer reads brackets as a range of bits, and dots as scopes."""
    name = name.replace("->", "_to_").replace("<-", "_from_").encode("ascii", "backslashreplace").decode()
    return re.sub(r"\W+", "_", name).strip("_") or "value"
