"""What a data file holds, and the checks that its numbers fit their type."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location

MAX_ELEMENTS = 2**28


@dataclass(frozen=True)
class Samples:
    """`values` is a row of elements in the array form of their type."""

    values: NDArray[Any]
    end: Location  # of the last value
    beats: NDArray[np.int64] | None = None  # of a text file: how many numbers each beat holds
    lines: NDArray[np.int64] | None = None  # and the line that it is on
    tlast: tuple[int, ...] = ()  # beats that end a packet
    times: tuple[int, ...] = ()  # in picoseconds
    stalls: tuple[tuple[int, int], ...] = ()  # elements sent before each pause, and its PL clock cycles

    def beat_unlike(self, numbers: int) -> tuple[Location, int] | None:
        """The first beat that doesn't hold so many numbers, and what it holds. A packet may end short."""
        if self.beats is None or self.lines is None or not len(self.beats):
            return None
        odd = self.beats != numbers
        ends = [*self.tlast, len(odd) - 1]
        odd[ends] = self.beats[ends] > numbers
        if not odd.any():
            return None
        first = int(odd.argmax())
        return Location(self.end.file, int(self.lines[first])), int(self.beats[first])


def typed(numbers: NDArray[Any], dtype: DType, place: Callable[[int], Location]) -> NDArray[Any]:
    """A row of numbers as elements of `dtype`. `place` tells where the n-th number was written."""
    if len(numbers) % dtype.parts:
        count = len(numbers)
        message = f"a {dtype} is two numbers, real then imaginary, but there are {count:,}, not {count + 1:,}"
        raise Invalid(Diagnostic("data-length", message, place(count - 1), count + 1, count, "numbers"))
    with np.errstate(all="ignore"):
        values = dtype.unpack(dtype.pack(numbers))
        flat = values.reshape(-1)
        wrong = np.isinf(flat) & np.isfinite(numbers) if dtype.is_float else flat != numbers
    if wrong.any():
        index = int(wrong.argmax())
        raise Invalid(_misfit(numbers[index].item(), index, dtype, place(index)))
    return values


def _misfit(number: float, index: int, dtype: DType, where: Location) -> Diagnostic:
    shown = f"{number:.12g}" + ("" if where.line else f" (element {index // dtype.parts:,})")
    if dtype.is_float:
        return Diagnostic("data-range", f"{shown} is too large for {dtype}", where)
    if number % 1 != 0:
        return Diagnostic("data-type", f"{shown} is not a whole number, as {dtype} needs", where)
    limits = np.iinfo(dtype.array)
    message = f"{shown} is outside the range of {dtype}, {limits.min:,} to {limits.max:,}"
    return Diagnostic("data-range", message, where, number, limits.max if number > 0 else limits.min)


def too_many(count: int, where: Location | None, what: str = "the file holds") -> Invalid:
    message = f"{what} {count:,} elements, past the limit of {MAX_ELEMENTS:,}"
    return Invalid(Diagnostic("limit", message, where, count, MAX_ELEMENTS, "elements"))
