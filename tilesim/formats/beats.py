"""Gathers the beats of a text or CSV file into samples."""

import re
from array import array
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.samples import Samples, typed
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid

MAX_NUMBERS = 2**26
MAX_FILE_BYTES = 2 * MAX_NUMBERS  # so only rows that repeat can pass the other limit

_HEX = re.compile(r"([-+]?)(?:0x)?([0-9a-f]{1,16})", re.IGNORECASE)


class Beats:
    """A row that repeats is kept once until the end, so a file past the limit is refused while it is small."""

    def __init__(self, path: Path, dtype: DType, hexadecimal: bool) -> None:
        self.file = str(path)
        self.dtype = dtype
        self.times: list[int] = []
        self._hexadecimal = hexadecimal
        self._numbers = array("d")
        self._rows = array("q")  # four values each: its width, line, repeats and TLAST
        self._total = 0
        self._stalls: list[tuple[int, int]] = []

    def add(self, cells: Sequence[str], line: int, repeat: int = 1, tlast: bool = False) -> None:
        self._total += len(cells) * repeat
        if self._total > MAX_NUMBERS:
            message = f"a text file holds at most {MAX_NUMBERS:,} numbers; use .npy for more"
            raise Invalid(Diagnostic("limit", message, self.at(line), self._total, MAX_NUMBERS, "numbers"))
        self._numbers.extend([self._number(cell, line) for cell in cells])
        self._rows.extend((len(cells), line, repeat, tlast))

    def stall(self, cycles: int) -> None:
        self._stalls.append((self._total // self.dtype.parts, cycles))

    def at(self, line: int) -> Location:
        return Location(self.file, line)

    def samples(self) -> Samples:
        *columns, repeats, tlast = np.array(self._rows, np.int64).reshape(-1, 4).T
        numbers = _repeated(np.array(self._numbers, np.float64), columns[0], repeats)
        widths, lines = (column.repeat(repeats) for column in columns)

        def place(index: int) -> Location:
            return self.at(int(lines[np.searchsorted(widths.cumsum(), index, side="right")]))

        values, end = typed(numbers, self.dtype, place), self.at(int(lines[-1]) if len(lines) else 1)
        ends = tuple(np.flatnonzero(tlast.repeat(repeats)).tolist())
        return Samples(values, end, widths, lines, ends, tuple(self.times), tuple(self._stalls))

    def _number(self, cell: str, line: int) -> float:
        if (self._hexadecimal or "x" in cell or "X" in cell) and (match := _HEX.fullmatch(cell)):
            return self._from_bits(int(match[1] + match[2], 16), line)
        try:
            if not self._hexadecimal:
                return float(cell.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            pass
        raise invalid("data-type", self._fault(cell), self.at(line))

    def _fault(self, cell: str) -> str:
        if not cell:
            return "a value on this line is empty"
        fault = f"`{cell[:40]}` is not a {'hexadecimal ' * self._hexadecimal}number"
        if "," in cell:
            return f"{fault}; write decimals with a point, and thousands with no mark"
        if cell.upper() in ("D", "TKEEP", "TLAST"):
            return f"{fault}; the header of a traffic file needs a `CMD` column"
        if _HEX.fullmatch(cell):
            return f"{fault}; for hexadecimal, write `{{file: ..., hex: true}}`"
        return fault

    def _from_bits(self, pattern: int, line: int) -> float:
        """Hexadecimal is the bit pattern of one number: two's complement, or a float's own bits."""
        part = self.dtype.bytes // self.dtype.parts
        if 0 <= pattern < 256**part:
            memory = np.frombuffer(pattern.to_bytes(self.dtype.bytes, "little"), np.uint8)
            return float(self.dtype.unpack(memory).flat[0])
        if self.dtype.is_float:
            raise invalid("data-range", f"{pattern:#x} is not the bits of a {self.dtype}", self.at(line))
        return float(pattern)


def _repeated(
    numbers: NDArray[np.float64], widths: NDArray[np.int64], repeats: NDArray[np.int64]
) -> NDArray[np.float64]:
    if (repeats == 1).all():
        return numbers
    rows = np.split(numbers, widths.cumsum()[:-1])
    return np.concatenate([np.tile(row, times) for row, times in zip(rows, repeats, strict=True)])
