"""This module reads and writes PLIO text as AMD's simulators do: a beat a line, with TLAST and time lines."""

import re
from collections.abc import Iterator
from fractions import Fraction
from itertools import accumulate, islice
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.beats import Beats
from tilesim.formats.cells import SPREADSHEET_ERROR
from tilesim.formats.spool import pieces
from tilesim.formats.table import Table
from tilesim.spec.diagnostics import Invalid, Location, invalid

_FIRST_BLOCK, _BLOCK = 2**10, 2**16  # characters to read at once
_PICOSECONDS = {"s": 10**12, "ms": 10**9, "us": 10**6, "ns": 10**3, "ps": 1}
_TIME = re.compile(r"T[\s,;]+(\d{1,20}(?:\.\d{1,20})?)[\s,;]*([munp]?s)", re.IGNORECASE)
_PLAIN_TIME = re.compile(r"^T (\d{1,12}) (ps|ns|us)\n", re.MULTILINE)
_COMMENT = re.compile(r"#.*|//.*")
_ERROR_AMONG_VALUES = re.compile(rf"(?:{SPREADSHEET_ERROR}|[-+.\d\s,;\"eE])+")
_DECLARATION = re.compile(r'"?sep=([,;|: \t])"?[,;\s]*')


def read_plio(file: TextIO, beats: Beats) -> None:
    reader = _Reader(beats)
    for block in _blocks(file):
        reader.read(block)
    reader.finish()


class _Reader:
    """Lines are read one by one. Once they have shown the file's form, NumPy reads the blocks that keep to it."""

    def __init__(self, beats: Beats) -> None:
        self._beats = beats
        self._table = Table(beats.dtype, beats.hexadecimal)
        self._line = 0
        self._tlast = False  # it marks the next beat
        self._lone_error: tuple[str, Location] | None = None

    def read(self, block: str) -> None:
        if self._line and self._read_at_once(block):
            return
        lines = ["", *block.split("\n")]
        for above, text, below in zip(lines, lines[1:], lines[2:], strict=False):
            self._line += 1
            # A rule of hashes beside a comment is part of it.
            if not (re.fullmatch(r"\s*#+\s*", text) and re.search(r"(?m)^\s*#+ ", f"{above}\n{below}")):
                self._read_line(text)
        self._beats.flush()

    def finish(self) -> None:
        self._table.check()
        if self._lone_error and self._table.separator is None:  # in a single column, it stands for a value
            cell, where = self._lone_error
            self._beats.add([cell], where.line or 0)

    def _read_line(self, text: str) -> None:
        where = self._beats.at(self._line)
        if self._table.separator is None and (declared := _DECLARATION.fullmatch(text)):
            return self._table.declare(declared[1])
        if re.fullmatch(SPREADSHEET_ERROR, text.strip()):
            self._lone_error = self._lone_error or (text.strip(), where)
            return
        if (comment := _COMMENT.search(text)) and not _ERROR_AMONG_VALUES.fullmatch(comment[0]):
            text = text[: comment.start()].rstrip(" ")
            text = "" if text == '"' else text  # a spreadsheet quotes a comment that holds a comma
        word = text.replace('"', "").strip().strip(",;").strip()
        if word.upper() == "TLAST":
            self._tlast = True
        elif re.match(r"[Tt]\b", word):
            self._beats.times.append(_picoseconds(word, where))
        elif cells := self._table.split(text, where, self._tlast):
            self._beats.add(cells, self._line, tlast=self._tlast)
            self._tlast = False

    def _read_at_once(self, block: str) -> bool:
        """The block is left unread, and False returned, if it holds anything that needs a closer look."""
        text, times, tlast = _without_marks(block) if "T" in block else (block, [], [])
        rows = None if self._beats.hexadecimal else _plain_rows(text, self._table.separator or " ")
        if rows is None or not self._table.has_seen(rows.shape[1], "." in text):
            return False
        ends = {*tlast, *[0] * self._tlast}
        last = self._line + len(rows) + len(times) + len(tlast)
        try:
            self._beats.add_rows(rows, last, sorted(ends))
        except Invalid:
            return False
        self._beats.times.extend(times)
        self._line, self._tlast = last, False
        return True


def _blocks(file: TextIO) -> Iterator[str]:
    """Each block is whole lines, and keeps a time or TLAST line with the beat after it."""
    size = _FIRST_BLOCK
    while block := file.read(size):
        size = min(2 * size, _BLOCK)
        lines = [block, file.readline()]
        if block.rfind("T") > block.rfind("\n") or lines[-1].startswith("T"):
            lines.append(file.readline())
        if lines[-1].startswith("T"):
            lines.append(file.readline())
        yield "".join(lines).removesuffix("\n") + "\n"


def _without_marks(block: str) -> tuple[str, list[int], list[int]]:
    """The result is the block's other lines, its times, and the rows that TLAST marks."""
    if block.startswith("T", block.rfind("\n", 0, -1) + 1):
        return block, [], []
    pieces = _PLAIN_TIME.split(block)
    times = [int(count) * _PICOSECONDS[unit] for count, unit in zip(pieces[1::3], pieces[2::3], strict=True)]
    packets = re.split(r"(?m)^TLAST\n", "".join(pieces[::3]))
    return "".join(packets), times, list(accumulate(packet.count("\n") for packet in packets[:-1]))


def _plain_rows(text: str, separator: str) -> NDArray[Any] | None:
    """The result is None unless each line holds the same count of plain decimal numbers, and nothing else."""
    raw = text.encode()
    others = raw.translate(None, b"0123456789-+ \n" + separator.encode())
    if others.translate(None, b".eE"):
        return None
    characters = np.frombuffer(raw, np.uint8)
    inside = (characters > ord(" ")) & (characters != ord(separator))
    number_ends = np.flatnonzero(inside[:-1] > inside[1:])
    line_ends = np.flatnonzero(characters == ord("\n"))
    if not len(number_ends) or len(number_ends) % len(line_ends):
        return None
    ends = number_ends.reshape(len(line_ends), -1)
    if (ends[:, -1] > line_ends).any() or (ends[1:, 0] < line_ends[:-1]).any():
        return None
    line = text[:-1].replace("\n", separator)  # NumPy reads one long line much faster than many short ones
    try:
        numbers = np.loadtxt([line], np.float64 if others else np.int64, None, separator.strip(" ") or None)
        return numbers.reshape(ends.shape)
    except ValueError:
        return None


def _picoseconds(text: str, where: Location) -> int:
    if time := _TIME.fullmatch(text):
        picoseconds = round(Fraction(time[1]) * _PICOSECONDS[time[2].lower()])
        if picoseconds < 2**63:
            return picoseconds
    raise invalid("data-type", "a time line looks like `T 2692 ns`", where)


def format_plio(
    values: NDArray[Any], numbers: int, times: Iterator[int] | None = None, packet: int = 0
) -> Iterator[str]:
    """Each line holds `numbers` values. `times` are picoseconds, a beat each; TLAST closes every `packet` values."""
    for row, is_last in _rows(values, numbers, packet):
        if times:
            time = next(times)
            unit = next(unit for unit, scale in _PICOSECONDS.items() if time % scale == 0)
            yield f"T {time // _PICOSECONDS[unit]} {unit}\n"
        if is_last:
            yield "TLAST\n"
        yield " ".join(row) + " \n"


def format_csv(
    values: NDArray[Any], numbers: int, times: Iterator[int] | None = None, packet: int = 0
) -> Iterator[str]:
    """Writes the same beats as `format_plio` does, in the rows of a traffic file."""
    yield f"CMD, {'D, ' * numbers}TLAST, TKEEP{', TIME_NS' * bool(times)}\n"
    for row, is_last in _rows(values, numbers, packet):
        time = f", {next(times) / 1000:.15g}" if times else ""
        yield f"DATA:1, {', '.join(row)}, {is_last:d}, -1{time}\n"


def _rows(values: NDArray[Any], numbers: int, packet: int) -> Iterator[tuple[list[str], bool]]:
    """Yields the numbers of each beat as text, and whether it closes a packet."""
    spec = ".9e" if values.dtype.kind == "f" else "d"
    flat = (value for _, piece in pieces(values.reshape(-1)) for value in piece)
    for start in range(0, values.size, numbers):
        row = [format(value, spec) for value in islice(flat, numbers)]
        yield row, packet > 0 and (start + len(row)) // packet > start // packet
