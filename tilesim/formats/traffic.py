"""This module reads AMD's traffic CSV: DATA rows that may repeat, and STALL rows that take time."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple, TextIO

from tilesim.formats.beats import Beats
from tilesim.formats.cells import SPREADSHEET_ERROR, is_number
from tilesim.formats.table import Points, csv_fault
from tilesim.spec.diagnostics import Diagnostic, Invalid, invalid, suggest

_COLUMNS = ("CMD", "D", "TLAST", "TKEEP", "TIME_NS")
_HEADER = re.compile(
    r'^(?:.{0,2000}?([,;\t|]))?[ \xa0"]*CMD[ \xa0"]*(?:([,;\t|])|$)', re.IGNORECASE | re.MULTILINE
)
_COMMAND = re.compile(r"(DATA|STALL)\s*(?::\s*(\d{1,18}))?")
_ROW = re.compile(rf'(?:^|[,;\t|])[ "]*{_COMMAND.pattern}[ "]*(?:[,;\t|]|$)', re.IGNORECASE | re.MULTILINE)


class Header(NamedTuple):
    line: int
    separator: str


def traffic_header(file: TextIO) -> Header | None:
    """A traffic file has a `CMD` column in one of its first lines, which also settles the separator."""
    head = file.read(4096)
    file.seek(0)
    found = _HEADER.search(head)
    return Header(head.count("\n", 0, found.start()) + 1, found[2] or found[1] or ",") if found else None


def read_traffic(file: TextIO, header: Header, beats: Beats) -> None:
    for line in range(1, header.line):
        if _ROW.match(file.readline()):
            raise invalid("data-type", f"this row is above the header on line {header.line}", beats.at(line))
    rows = _rows(file, header, beats)
    columns, points = _Columns(*next(rows), beats), Points(beats.dtype)
    for line, cells in rows:
        word = columns.cell(cells, "CMD").upper()
        if word == "CMD":  # files were joined, or the header is repeated on each page
            columns = _Columns(line, cells, beats)
        elif not word.startswith(("COMMENT", "#")) or _is_broken_row(word, columns.values(cells)):
            _read_row(columns, cells, line, beats)
            points.weigh(columns.values(cells), beats.at(line))
    points.check(header.separator)


def _is_broken_row(word: str, values: list[str]) -> bool:
    return bool(values and re.fullmatch(SPREADSHEET_ERROR, word))


def _rows(file: TextIO, header: Header, beats: Beats) -> Iterator[tuple[int, list[str]]]:
    """Each row that isn't empty comes with the line that it starts on."""
    reader = csv.reader(file, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line
    try:
        for row in reader:
            if header.line + reader.line_num > line + 1 and _ROW.search("".join(row).partition("\n")[2]):
                raise invalid("data-type", "a quote on this line encloses the rows below it", beats.at(line))
            if any(cells := [cell.strip() for cell in row]):
                yield line, cells
            line = header.line + reader.line_num
    except csv.Error as error:
        raise invalid("data-type", csv_fault(error), beats.at(line)) from None


class _Columns:
    """Columns are matched by name. Any other column may hold remarks, but no number, which would be lost."""

    def __init__(self, line: int, titles: list[str], beats: Beats) -> None:
        self._line, self._titles, self._beats = line, titles, beats
        self._names = [title.upper() for title in titles]
        self.width = self._names.count("D")
        for name in _COLUMNS:
            if name != "D" and self._names.count(name) > 1:
                raise invalid("data-type", f"the header has more than one `{name}` column", beats.at(line))

    def cell(self, cells: list[str], name: str) -> str:
        return next((cell for each, cell in zip(self._names, cells, strict=False) if each == name), "")

    def values(self, cells: list[str]) -> list[str]:
        values = [cell for name, cell in zip(self._names, cells, strict=False) if name == "D"]
        while values and not values[-1]:
            values.pop()
        return values

    def strays(self, cells: list[str], line: int) -> list[int]:
        """These columns, counted from 1, have a number and no title. An unknown title is refused."""
        strays = []
        for index, cell in enumerate(cells):
            title = self._titles[index] if index < len(self._titles) else ""
            if title.upper() in _COLUMNS or not is_number(cell, self._beats.hexadecimal):
                continue
            if title:
                message = f"unknown column `{title}` holds a number, `{cell[:40]}` on line {line}"
                raise invalid("data-type", message + suggest(title, _COLUMNS), self._beats.at(self._line))
            strays.append(index + 1)
        return strays


def _read_row(columns: _Columns, cells: list[str], line: int, beats: Beats) -> None:
    word = columns.cell(cells, "CMD")
    if not (command := _COMMAND.fullmatch(word.upper())):
        fault = f"`{' '.join(word.split())[:40]}` is not a" if word else "this row has no"
        message = f"{fault} command; use DATA, DATA:n, STALL, STALL:n or COMMENT"
        raise invalid("data-type", message, beats.at(line))
    count = int(command[2] or 1)
    if command[1] == "STALL":
        beats.stall(count)
        return
    strays = columns.strays(cells, line)
    tlast = _tlast(columns.cell(cells, "TLAST"), line, beats)
    values = columns.values(cells)
    width, found = columns.width, len(values) + len(strays)
    if strays or not values or (found < width and not tlast):
        message = f"this row has {found} values, but the header has {width} `D` columns"
        message += f"; column {strays[0]} has no title" if strays else ""
        raise Invalid(Diagnostic("data-length", message, beats.at(line), width, found, "numbers"))
    _check_kept(columns.cell(cells, "TKEEP"), len(values), line, beats)
    beats.add(values, line, count, tlast)
    if re.fullmatch(r"\d{1,15}(\.\d*)?", time := columns.cell(cells, "TIME_NS")):
        beats.times.append(round(float(time) * 1000))


def _tlast(cell: str, line: int, beats: Beats) -> bool:
    if not re.fullmatch(r"([01](\.0*)?|true|false)?", cell.lower()):
        raise invalid("data-type", f"TLAST is 0 or 1, not `{cell[:40]}`", beats.at(line))
    return cell.lower().startswith(("1", "t"))


def _check_kept(mask: str, numbers: int, line: int, beats: Beats) -> None:
    whole = 2 ** (numbers * beats.dtype.bytes // beats.dtype.parts) - 1
    if mask.lower().replace("\N{MINUS SIGN}", "-") not in ("", "-1", "-1.0", str(whole), hex(whole)):
        message = f"TKEEP `{mask[:40]}` doesn't keep the whole row; use -1, and leave dropped `D` cells empty"
        raise invalid("data-type", message, beats.at(line))
