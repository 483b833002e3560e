"""This module describes what a data file holds, and checks that its numbers fit their type."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.machine.dtypes import DType, float32
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location
from tilesim.spec.frozen import frozen

MAX_ELEMENTS = 2**28


@frozen
class Widths:
    """The beats of a text file hold so many numbers each."""

    file: str
    beats: Mapping[int, int]  # how many there are of each width
    first_lines: Mapping[tuple[int, bool], int]  # by width, and by whether the beat ends a packet or the file

    @property
    def usual(self) -> int:
        return max(self.beats, key=lambda width: (self.beats[width], width), default=0)

    def first_unlike(self, numbers: int) -> tuple[Location, int] | None:
        """This is the first beat that doesn't hold so many numbers, and its width. A packet may end short."""
        odd = [
            (line, width)
            for (width, ends), line in self.first_lines.items()
            if width > numbers or (width < numbers and not ends)
        ]
        return (Location(self.file, min(odd)[0]), min(odd)[1]) if odd else None


@frozen
class Samples:
    """`values` is a row of elements in the array form of their type."""

    values: NDArray[Any]
    end: Location  # of the last value
    widths: Widths | None = None  # of a text file
    tlast: tuple[int, ...] = ()  # beats that end a packet
    ends: tuple[int, ...] = ()  # the elements up to the end of each of those
    times: Sequence[int] = ()  # in picoseconds
    stalls: tuple[tuple[int, int], ...] = ()  # elements sent before each pause, and its PL clock cycles
    packets: tuple[
        tuple[int, int], ...
    ] = ()  # the ID and the length of each, once their headers are taken out

    def beat_unlike(self, numbers: int) -> tuple[Location, int] | None:
        return self.widths.first_unlike(numbers) if self.widths else None

    def width_warning(self, numbers: int, beat: str) -> Diagnostic | None:
        """Each line should hold the `numbers` of a port's `beat` or, if that is 0, what most lines hold."""
        usual = numbers or (self.widths.usual if self.widths else 0)
        if not (odd := self.beat_unlike(usual)):
            return None
        others = f"a {beat} has" if numbers else "most have"
        message = f"this line has {odd[1]} numbers, but {others} {usual}; they are read in order all the same"
        return Diagnostic("data-width", message, odd[0], usual, odd[1], "numbers", "warning")


def typed(numbers: NDArray[Any], dtype: DType, place: Callable[[int], Location]) -> NDArray[Any]:
    """A row of numbers becomes elements of `dtype`. `place` tells where the n-th number was written."""
    check_pairs(len(numbers), dtype, place(len(numbers) - 1))
    return converted(numbers, dtype, place).reshape(dtype.shaped((-1,)))


def check_pairs(count: int, dtype: DType, end: Location) -> None:
    if count % dtype.parts:
        message = f"a {dtype} is two numbers, real then imaginary, but there are {count:,}, not {count + 1:,}"
        raise Invalid(Diagnostic("data-length", message, end, count + 1, count, "numbers"))


def converted(numbers: NDArray[Any], dtype: DType, place: Callable[[int], Location]) -> NDArray[Any]:
    """Each number becomes an element of `dtype`, or one part of a complex element."""
    with np.errstate(all="ignore"):
        part = float32 if dtype.is_complex else dtype
        values = part.unpack(part.pack(numbers)) if dtype.is_float else numbers.astype(dtype.array)
        wrong = np.isinf(values) & np.isfinite(numbers) if dtype.is_float else values != numbers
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
