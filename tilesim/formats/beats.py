"""Gathers the beats of a text or CSV file into samples."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tilesim.formats.samples import Samples, typed
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid

MAX_FILE_BYTES = 2**28
MAX_NUMBERS = 2**26

_HEX = re.compile(r"([-+]?)(?:0x)?([0-9a-f]{1,16})", re.IGNORECASE)


class Beats:
    def __init__(self, path: Path, dtype: DType, hexadecimal: bool) -> None:
        self.file = str(path)
        self.dtype = dtype
        self.count = 0
        self.times: list[int] = []
        self._hexadecimal = hexadecimal
        self._numbers: list[float] = []
        self._widths: list[int] = []
        self._lines: list[int] = []
        self._tlast: list[int] = []
        self._stalls: list[tuple[int, int]] = []

    def add(self, cells: Sequence[str], line: int, repeat: int = 1, tlast: bool = False) -> None:
        total = len(self._numbers) + len(cells) * repeat
        if total > MAX_NUMBERS:
            message = f"a text file holds at most {MAX_NUMBERS:,} numbers; use .npy for more"
            raise Invalid(Diagnostic("limit", message, self.at(line), total, MAX_NUMBERS, "numbers"))
        self._numbers += [self._number(cell, line) for cell in cells] * repeat
        self._widths += [len(cells)] * repeat
        self._lines += [line] * repeat
        if tlast:
            self._tlast += range(self.count, self.count + repeat)
        self.count += repeat

    def stall(self, cycles: int) -> None:
        self._stalls.append((len(self._numbers) // self.dtype.parts, cycles))

    def at(self, line: int) -> Location:
        return Location(self.file, line)

    def samples(self) -> Samples:
        widths, lines = np.array(self._widths, np.int64), np.array(self._lines, np.int64)

        def place(index: int) -> Location:
            return self.at(int(lines[np.searchsorted(widths.cumsum(), index, side="right")]))

        values = typed(np.array(self._numbers, np.float64), self.dtype, place)
        end = self.at(self._lines[-1] if self._lines else 1)
        return Samples(values, end, widths, lines, tuple(self._tlast), tuple(self.times), tuple(self._stalls))

    def _number(self, cell: str, line: int) -> float:
        if (self._hexadecimal or "x" in cell or "X" in cell) and (match := _HEX.fullmatch(cell)):
            return self._from_bits(int(match[1] + match[2], 16), line)
        try:
            if not self._hexadecimal:
                return float(cell.replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            pass
        hint = "; for hexadecimal, write `{file: ..., hex: true}`" if _HEX.fullmatch(cell) else ""
        if "," in cell:
            hint = "; write decimals with a point, and thousands with no mark"
        kind = "a hexadecimal number" if self._hexadecimal else "a number"
        raise invalid("data-type", f"`{cell[:40]}` is not {kind}{hint}", self.at(line))

    def _from_bits(self, pattern: int, line: int) -> float:
        """Hexadecimal is the bit pattern of one number: two's complement, or a float's own bits."""
        part = self.dtype.bytes // self.dtype.parts
        if 0 <= pattern < 256**part:
            memory = np.frombuffer(pattern.to_bytes(self.dtype.bytes, "little"), np.uint8)
            return float(self.dtype.unpack(memory).flat[0])
        if self.dtype.is_float:
            raise invalid("data-range", f"{pattern:#x} is not the bits of a {self.dtype}", self.at(line))
        return float(pattern)
