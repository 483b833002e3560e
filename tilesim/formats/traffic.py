"""Traffic CSV: DATA rows that may repeat, and STALL rows that take time."""

import csv
import io
import re

from tilesim.formats.beats import Beats
from tilesim.spec.diagnostics import Diagnostic, Invalid, invalid, suggest

_COLUMNS = ("CMD", "D", "TLAST", "TKEEP", "TIME_NS")
_HEADER = re.compile(r'^(?:.{0,2000}?([,;\t|]))?[ "]*CMD[ "]*(?:([,;\t|])|$)', re.IGNORECASE | re.MULTILINE)
_COMMAND = re.compile(r"(DATA|STALL)\s*(?::\s*(\d{1,18}))?")


def is_traffic(text: str) -> bool:
    return _HEADER.search(text, 0, 4096) is not None


def read_traffic(text: str, beats: Beats) -> None:
    header = _HEADER.search(text)
    assert header
    above = text.count("\n", 0, header.start())
    separator = header[2] or header[1] or ","
    rows = csv.reader(io.StringIO(text[header.start() :]), delimiter=separator, skipinitialspace=True)
    try:
        names = [name.strip().upper() for name in next(rows)]
        for name in filter(None, names):
            if name not in _COLUMNS:
                message = f"unknown column `{name}`{suggest(name, _COLUMNS)}"
                raise invalid("data-type", message, beats.at(above + 1))
        for row in rows:
            if any(cells := [cell.strip() for cell in row]):
                _read_row(names, cells, above + rows.line_num, beats)
    except csv.Error as error:
        raise invalid("data-type", f"not valid CSV: {error}", beats.at(above + rows.line_num)) from None


def _read_row(names: list[str], cells: list[str], line: int, beats: Beats) -> None:
    named = dict(zip(names, cells, strict=False))
    word = named.get("CMD", "").upper()
    if word.startswith(("COMMENT", "#")) or word == "CMD":
        return
    if not (command := _COMMAND.fullmatch(word)):
        fault = f"`{' '.join(named['CMD'].split())[:40]}` is not a" if word else "this row has no"
        message = f"{fault} command; use DATA, DATA:n, STALL, STALL:n or COMMENT"
        raise invalid("data-type", message, beats.at(line))
    count = int(command[2] or 1)
    if command[1] == "STALL":
        beats.stall(count)
        return
    tlast = _tlast(named.get("TLAST", ""), line, beats)
    values = [cell for name, cell in zip(names, cells, strict=False) if name == "D"]
    while values and not values[-1]:
        values.pop()
    # A cell in a column with no name would otherwise be dropped in silence.
    stray = sum(bool(cell) and not (n < len(names) and names[n]) for n, cell in enumerate(cells))
    width, found = names.count("D"), len(values) + stray
    if stray or not values or (found < width and not tlast):
        message = f"this row has {found} values, but the header has {width} `D` columns"
        raise Invalid(Diagnostic("data-length", message, beats.at(line), width, found, "numbers"))
    _check_kept(named.get("TKEEP", ""), len(values), line, beats)
    beats.add(values, line, count, tlast)
    if re.fullmatch(r"\d{1,18}(\.\d*)?", named.get("TIME_NS", "")):
        beats.times.append(round(float(named["TIME_NS"]) * 1000))


def _tlast(cell: str, line: int, beats: Beats) -> bool:
    if not re.fullmatch(r"([01](\.0*)?|true|false)?", cell.lower()):
        raise invalid("data-type", f"TLAST is 0 or 1, not `{cell[:40]}`", beats.at(line))
    return cell.lower().startswith(("1", "t"))


def _check_kept(mask: str, numbers: int, line: int, beats: Beats) -> None:
    whole = 2 ** (numbers * beats.dtype.bytes // beats.dtype.parts) - 1
    if mask.lower().replace("\N{MINUS SIGN}", "-") not in ("", "-1", "-1.0", str(whole), hex(whole)):
        message = f"TKEEP `{mask[:40]}` doesn't keep the whole row; use -1, and leave dropped `D` cells empty"
        raise invalid("data-type", message, beats.at(line))
