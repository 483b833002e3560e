"""trace.vcd is a waveform of each actor's state, each lock's value and each buffer's full copies."""

import re
from collections.abc import Callable
from functools import cache
from io import StringIO
from itertools import chain
from typing import Any, BinaryIO

import numpy as np
from vcd import VCDWriter

from tilesim.analysis.signals import Rows, distinct, merged
from tilesim.analysis.timelines import Timelines
from tilesim.design.tables import Design
from tilesim.native.loops import native
from tilesim.native.primitives import address_of, poke_byte
from tilesim.native.structs import Integers
from tilesim.report.typesetting import MOST_DIGITS, Texts, put_decimal, put_text
from tilesim.sim.actor import REASONS

FORMAT = 1

_BUSY = REASONS.index("busy")
_HASH, _NEWLINE = b"#\n"
_NO_ROW = np.zeros((1, 3), np.int64)  # It stands for the first of an empty timeline.


def write_vcd(file: BinaryIO, timelines: Timelines) -> None:
    """One unit of time is one cycle, so that the cursor reads as the reports do."""
    header, comment = StringIO(), f"tilesim format {FORMAT}; 1 ns stands for 1 cycle"
    writer = VCDWriter(header, timescale="1 ns", date="", comment=comment, init_timestamp=timelines.start)
    signals = _Signals(writer, timelines.run.design)
    for actor, account in timelines.accounts():
        owner = actor.owner if account == actor.name else account
        signals.add_actor(owner, account, timelines.states(actor, account))
    for lock in timelines.locks:
        signals.add_level(lock.owner, lock.name, timelines.value(lock))
    for owner in timelines.buffers:
        signals.add_level(owner, f"{owner}.occupancy", timelines.occupancy(owner))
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
        self._formats: list[Callable[[int], str]] = []  # Each gives the lines for a value of its signal.
        self._taken: set[tuple[str, str]] = set()
        self._text = cache(self._format)

    def add_level(self, owner: str, name: str, timeline: Rows) -> None:
        first = next(timeline, _NO_ROW)
        variable = self._register(owner, name, "integer", 32, int(first[0, 2]))
        self._formats.append(lambda value: f"{variable.format_value(value)}\n")
        self.changes.append(rows[:, ::2] for rows in chain([first[1:]], timeline))

    def add_actor(self, owner: str, account: str, timeline: Rows) -> None:
        """An actor has two variables, which change together: its state, and whether that is `busy`."""
        first = next(timeline, _NO_ROW)
        state = self._register(owner, f"{account}.state", "string", None, REASONS[first[0, 2]])
        busy = self._register(owner, f"{account}.busy", "wire", 1, int(first[0, 2] == _BUSY))

        def lines(transition: int) -> str:
            old, new = divmod(transition, len(REASONS))
            edge = f"{busy.format_value(int(new == _BUSY))}\n" if _BUSY in (old, new) else ""
            return f"{state.format_value(REASONS[new])}\n{edge}"

        self._formats.append(lines)
        self.changes.append(_transitions(first[0, 2], chain([first[1:]], timeline)))

    def lines(self, rows: Integers, now: int) -> memoryview:
        """Returns the text for rows of a cycle, a value and a signal, where the file is at cycle `now`."""
        keys, places = distinct(rows[:, 1] * len(self._formats) + rows[:, 2])
        texts = Texts([self._text(key) for key in keys])
        out = np.empty(len(rows) * (texts.lengths.max() + len("#\n") + MOST_DIGITS), np.uint8)
        return out.data[: _put_changes(address_of(out), texts.table, rows, places, now) - address_of(out)]

    def _register(self, owner: str, name: str, kind: str, bits: int | None, initial: int | str) -> Any:
        node = self._design.node(owner)
        scope, name = _identifier(node), _identifier(name.removeprefix(node))
        if (scope, name) in self._taken:
            name = f"{name}_{len(self._taken)}"
        self._taken.add((scope, name))
        return self._writer.register_var(("tilesim", scope), name, kind, bits, initial)

    def _format(self, key: int) -> bytes:
        value, signal = divmod(key, len(self._formats))
        return self._formats[signal](value).encode("ascii")


def _transitions(state: int, timeline: Rows) -> Rows:
    """Yields rows of a cycle, and a number that tells both the state that ends then and the one that begins."""
    for rows in filter(len, timeline):
        yield np.column_stack([rows[:, 0], np.append(state, rows[:-1, 2]) * len(REASONS) + rows[:, 2]])
        state = rows[-1, 2]


@native
def _put_changes(at: int, texts: Integers, rows: Integers, places: Integers, now: int) -> int:
    for row in range(len(rows)):
        if rows[row, 0] > now:
            now = rows[row, 0]
            poke_byte(at, _HASH)
            at = put_decimal(at + 1, now)
            poke_byte(at, _NEWLINE)
            at += 1
        at = put_text(at, texts, places[row])
    return at


def _identifier(name: str) -> str:
    """A viewer reads brackets as a range of bits, and dots as scopes."""
    name = name.replace("->", "_to_").replace("<-", "_from_").encode("ascii", "backslashreplace").decode()
    return re.sub(r"\W+", "_", name).strip("_") or "value"
