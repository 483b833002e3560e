"""A cell of a text or CSV file holds one number. This module reads it, or says what is wrong with it."""

import re

import numpy as np

from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Location, invalid

# A spreadsheet writes `#N/A`, `#WERT!` or `#####` where a value should be, so these start no comment.
SPREADSHEET_ERROR = r"#(?:#{2,}|(?i:n/a)|[¡¿]?[^\W\da-z][^\Wa-z]*(?:[/.][^\Wa-z]+)*[!?]?)(?![^\s,;|\"])"
NO_BREAK_SPACES = "\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}"
HOW_TO_WRITE = "write decimals with a point, and thousands with no mark"

_HEX = re.compile(r"([-+]?)(?:0x)?([0-9a-f]{1,16})", re.IGNORECASE)
_MARKED = re.compile(rf"[-+]?[\d.]+(?:[,'\u2019 {NO_BREAK_SPACES}][\d.]+)+(?:[eE][-+]?\d+)?")


def read_number(cell: str, dtype: DType, hexadecimal: bool, where: Location) -> float:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if (hexadecimal or "x" in cell or "X" in cell) and (match := _HEX.fullmatch(cell)):
        return _from_bits(int(match[1] + match[2], 16), dtype, where)
    try:
        if not hexadecimal:
            return float(cell)
    except ValueError:
        pass
    raise invalid("data-type", _fault(cell, hexadecimal), where)


def is_number(cell: str, hexadecimal: bool) -> bool:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    if _HEX.fullmatch(cell) and (hexadecimal or "x" in cell.lower()):
        return True
    return re.fullmatch(r"[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?", cell) is not None


def _fault(cell: str, hexadecimal: bool) -> str:
    if not cell:
        return "a value on this line is empty"
    fault = f"`{cell[:40]}` is not a {'hexadecimal ' * hexadecimal}number"
    if _MARKED.fullmatch(cell):
        return f"{fault}; {HOW_TO_WRITE}, and keep to one separator in a file"
    if re.fullmatch(SPREADSHEET_ERROR, cell):
        return f"{fault}, but a spreadsheet's error; if it is a comment, put a space after the `#`"
    if re.search(r"[\s,;]", cell):
        return f"{fault}; keep to one separator in a file"
    if cell.upper() in ("D", "TKEEP", "TLAST"):
        return f"{fault}; the header of a traffic file needs a `CMD` column"
    if _HEX.fullmatch(cell):
        return f"{fault}; for hexadecimal, write `{{file: ..., hex: true}}`"
    return fault


def _from_bits(pattern: int, dtype: DType, where: Location) -> float:
    """Hexadecimal is the bit pattern of one number: two's complement, or a float's own bits."""
    if 0 <= pattern < 256 ** (dtype.bytes // dtype.parts):
        memory = np.frombuffer(pattern.to_bytes(dtype.bytes, "little"), np.uint8)
        return float(dtype.unpack(memory).flat[0])
    if dtype.is_float:
        raise invalid("data-range", f"{pattern:#x} is not the bits of a {dtype}", where)
    return float(pattern)
