"""This module splits the lines of a text file into cells, so that no cell is dropped, split or shifted."""

import csv
import re
from typing import NamedTuple

import numpy as np

from tilesim.formats.cells import HOW_TO_WRITE, NO_BREAK_SPACES
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Invalid, Location, invalid

# Pasted text has no-break spaces for spaces. Before three digits, one marks thousands instead.
_PASTED_SPACE = re.compile(rf"(?<!\d)[{NO_BREAK_SPACES}]|[{NO_BREAK_SPACES}](?!\d{{3}}(?!\d))")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_THOUSANDS_POINT = re.compile(r"[-+\N{MINUS SIGN}]?[1-9]\d{0,2}\.\d{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+),\d+([eE][-+]?\d+)?")
_OR_DECLARE = "or, if the commas separate values, start the file with the line `sep=,`"


class Shape(NamedTuple):
    """A row has so many empty cells, then so many values, out of so many cells in all."""

    indent: int
    values: int
    cells: int


class Points:
    """A point may mark thousands, so that `2.000` is 2000: beside semicolons, or beside integers with no point."""

    def __init__(self, dtype: DType) -> None:
        self._dtype = dtype
        self._are_decimal = False  # some number shows it, such as `2.5`
        self._are_optional = False  # some number has none
        self._doubtful: tuple[str, Location] | None = None

    def weigh(self, values: list[str], where: Location) -> None:
        for value in values:
            if _THOUSANDS_POINT.fullmatch(value):
                self._doubtful = self._doubtful or (value, where)
            elif "." in value:
                self._are_decimal = True
            else:
                self._are_optional = True

    def may_mark_thousands(self, separator: str | None) -> bool:
        return not self._are_decimal and (
            separator == ";" or (self._are_optional and not self._dtype.is_float)
        )

    def check(self, separator: str | None) -> None:
        if self._doubtful and self.may_mark_thousands(separator):
            value, where = self._doubtful
            fix = "write thousands with no mark or, if it marks decimals, add a fourth digit after it"
            raise invalid("data-type", f"the point in `{value}` could mark thousands; {fix}", where)


class Table:
    """A file has one separator: its `sep=` line names it, or else the first line that holds one does."""

    def __init__(self, dtype: DType, hexadecimal: bool) -> None:
        self.separator: str | None = None  # a space stands for any run of spaces and tabs
        self._dtype = dtype
        self._declared = False
        self._points = Points(dtype)
        self._shapes: dict[Shape, Location] = {}  # the first row of each
        self._latest: tuple[Shape, Location] | None = None  # the last row of a file may be short
        # A comma may be part of a number: `0,5` and `1,661`. Some row has to show that it is not.
        self._commas_separate = hexadecimal or dtype.is_complex
        self._doubtful: tuple[str, Location] | None = None  # the first row with a comma between digits

    def declare(self, separator: str) -> None:
        self.separator, self._declared, self._commas_separate = separator, True, True

    def split(self, text: str, where: Location, ends_packet: bool) -> list[str]:
        """The line's values are returned. An empty cell between them stays, for the reader to refuse."""
        if not text.isascii():
            text = _PASTED_SPACE.sub(" ", text)
        self.separator = self.separator or _separator_of(text)
        cells = self._cells(text, where)
        filled = [index for index, cell in enumerate(cells) if cell]
        if not filled:
            return [""] if text.strip() == '""' else []  # pandas writes a missing value so
        values = cells[filled[0] : filled[-1] + 1]
        if self._latest:
            self._shapes.setdefault(*self._latest)
        shape = Shape(filled[0], len(values), len(cells))
        self._latest = None if ends_packet and not shape.indent else (shape, where)
        self._points.weigh(values, where)
        if self.separator == ",":
            self._weigh_commas(text.strip(), where)
        return values

    def has_seen(self, width: int, points: bool) -> bool:
        """More rows of `width` values, with no empty cell, can't change what `check` finds."""
        if points and self._points.may_mark_thousands(self.separator):
            return False
        settled = self._commas_separate if self.separator == "," else self.separator or width == 1
        shape = Shape(0, width, width)
        return bool(settled) and shape in self._shapes and (not self._latest or self._latest[0] == shape)

    def check(self) -> None:
        """Faults that only the whole file shows are raised here."""
        self._points.check(self.separator)
        shapes = dict(self._shapes)
        if self._latest:
            shapes.setdefault(*self._latest)
        if self.separator in (None, " ") or not shapes:
            return
        widest = max(shapes, key=lambda shape: shape.values)
        indent = min(shape.indent for shape in shapes)
        for shape, where in shapes.items():
            short = shape in self._shapes and shape.values < widest.values
            if shape.indent > indent or (short and shape.cells >= widest.cells):
                raise invalid("data-type", "a value on this line is empty", where)
        if not self._doubtful or self._declared:
            return
        text, where = self._doubtful
        if not self._commas_separate:
            raise _ambiguous(f"`{text[:40]}` could be one number or several", where)
        if narrow := [shape for shape in self._shapes if shape.values < widest.values]:
            other = f"line {shapes[narrow[0]].line} has {narrow[0].values}"
            raise _ambiguous(f"this line has {widest.values} values, but {other}", shapes[widest])

    def _cells(self, text: str, where: Location) -> list[str]:
        if self.separator == " ":
            text = text.replace("\t", " ").strip()
        try:
            rows = csv.reader([text], delimiter=self.separator or "\t", skipinitialspace=True, strict=True)
            return [cell.strip() for cell in next(rows)]
        except csv.Error as error:
            raise invalid("data-type", csv_fault(error), where) from None

    def _weigh_commas(self, text: str, where: Location) -> None:
        if not self._doubtful and re.search(r"\d,\d", text):
            self._doubtful = text, where
        if "," in text and not self._commas_separate:
            self._commas_separate = not any(map(self._fits, _as_one_number(text)))

    def _fits(self, number: float) -> bool:
        if self._dtype.is_float:
            return True
        limits = np.iinfo(self._dtype.array)
        return number.is_integer() and limits.min <= number <= limits.max


def csv_fault(error: csv.Error) -> str:
    return (
        "a quote on this line is never closed" if "end of data" in str(error) else f"not valid CSV: {error}"
    )


def _separator_of(text: str) -> str | None:
    bare = re.sub(r'"[^"]*"', "0", text).strip()
    if ";" in bare:
        return ";"
    if re.search(r"[^\s,] +[^\s,]", bare):
        return " "
    if re.search(r"[^\s,] *\t\s*[^\s,]", bare):
        return "\t"
    return "," if "," in bare else None


def _as_one_number(text: str) -> list[float]:
    """The text has these values where a comma marks thousands, and where it marks decimals."""
    text = text.replace("\N{MINUS SIGN}", "-")
    thousands = [text.replace(",", "")] if _THOUSANDS.fullmatch(text) else []
    decimal = [text.replace(".", "").replace(",", ".")] if _DECIMAL_COMMA.fullmatch(text) else []
    return [float(number) for number in thousands + decimal]


def _ambiguous(finding: str, where: Location) -> Invalid:
    return invalid("data-type", f"{finding}; {HOW_TO_WRITE} {_OR_DECLARE}", where)
