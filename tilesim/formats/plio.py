"""PLIO text, as AMD's simulators read and write it: a beat a line, with TLAST and time lines."""

import re
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

from numpy.typing import NDArray

from tilesim.formats.beats import Beats
from tilesim.spec.diagnostics import invalid

_PICOSECONDS = {"s": 10**12, "ms": 10**9, "us": 10**6, "ns": 10**3, "ps": 1}
_TIME = re.compile(r"T\s+(\d{1,20}(?:\.\d{1,20})?)\s*([munp]?s)", re.IGNORECASE)
# A spreadsheet's `#DIV/0!` stands where a value should be, so it is no comment.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]{3,}[!?]).*|//.*|^\"?sep=.\"?$")


def read_plio(text: str, beats: Beats) -> None:
    tlast = False
    for line, content in enumerate(text.split("\n"), 1):
        cells = _cells(_COMMENT.sub("", content))
        if not cells:
            continue
        if cells[0].upper() == "TLAST" and len(cells) == 1:
            tlast = True  # it marks the next beat
        elif cells[0] in ("T", "t"):
            if not (time := _TIME.fullmatch(" ".join(cells))):
                raise invalid("data-type", "a time line looks like `T 2692 ns`", beats.at(line))
            beats.times.append(round(Fraction(time[1]) * _PICOSECONDS[time[2].lower()]))
        else:
            beats.add(cells, line, tlast=tlast)
            tlast = False


def _cells(content: str) -> list[str]:
    """A comma separates values, unless it is quoted or the line has another separator."""
    if marked := [cell for cell in content.split('"')[1::2] if "," in cell]:
        return marked  # a decimal or thousands mark, which is refused by name
    content = content.replace('"', " ")
    if "," not in content and ";" not in content:
        return content.split()
    if ";" not in content and re.search(r"[^\s,]\s+[^\s,]", content):
        return [cell.strip(",") for cell in content.split() if cell.strip(",")]
    row = content.rstrip(",; \t")
    cells = row.split(";" if ";" in content else ",") if row else []
    return [number for cell in cells for number in cell.split() or [""]]


def format_plio(
    values: NDArray[Any], numbers: int, times: Sequence[int] = (), packet: int = 0
) -> Iterator[str]:
    """Lines of `numbers` values. `times` are picoseconds, a beat each; TLAST closes every `packet` values."""
    flat = values.reshape(-1).tolist()
    spec = ".9e" if values.dtype.kind == "f" else "d"
    for beat, start in enumerate(range(0, len(flat), numbers)):
        row = flat[start : start + numbers]
        if times:
            time = times[beat]
            unit = next(unit for unit, scale in _PICOSECONDS.items() if time % scale == 0)
            yield f"T {time // _PICOSECONDS[unit]} {unit}\n"
        if packet and (start + len(row)) // packet > start // packet:
            yield "TLAST\n"
        yield "".join(f"{value:{spec}} " for value in row) + "\n"
