"""A supply is what has been provided at one boundary so far: data for an input, or room for an output."""

from bisect import bisect_right
from collections import deque
from collections.abc import Iterator, Mapping
from math import gcd
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.arrays import Series, Source, Supplied
from tilesim.frontends.adf.dataflow import Boundary
from tilesim.frontends.adf.entries import Array, stated
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location


class Supply:
    """This plain one sets no limit, as at a PLIO that writes a file."""

    is_live = False  # whether `main` provides it as it goes

    def __init__(self, boundary: Boundary) -> None:
        self.boundary = boundary

    def provided(self) -> int | None:
        """Returns the bytes so far, or None if there is no limit."""
        return None

    def iterations(self) -> int | None:
        """Returns how many whole iterations it is enough for, or None if there is no limit."""
        if (nbytes := self.provided()) is None or (self.boundary.once and nbytes >= self.boundary.nbytes):
            return None
        return nbytes // self.boundary.nbytes

    def shortfall(self, iterations: int) -> str:
        raise NotImplementedError

    def data(self, iterations: int) -> object:
        """Returns an input's `data` for a workload."""
        return None

    def elements(self, iterations: int) -> int:
        return self.boundary.size * (1 if self.boundary.once else iterations)


class Stored(Supply):
    """A PLIO's data is in a file, or in an array from a Python caller."""

    def __init__(self, boundary: Boundary, source: Source) -> None:
        super().__init__(boundary)
        self._source = source
        self._samples = source.series(boundary.dtype).samples
        assert self._samples
        self._count = len(self._samples.values)

    def provided(self) -> int:
        return self._count * self.boundary.dtype.bytes

    def too_short(self, iterations: int) -> Invalid:
        name, needed = self.boundary.name, self.elements(iterations)
        data = f"{self.boundary.file.path}" if self.boundary.file else f"the array for `{name}`"
        message = (
            f"{data} holds {self._count:,} {self.boundary.dtype} elements, but `{name}` takes {needed:,} "
            f"in {iterations:,} iteration{'s' * (iterations > 1)}, so the graph would wait for ever"
        )
        return Invalid(
            Diagnostic("data-length", message, self.boundary.location, needed, self._count, "elements")
        )

    def data(self, iterations: int) -> object:
        count, file = self.elements(iterations), self.boundary.file
        if not file:
            assert isinstance(self._source, Supplied) and self._samples
            return Array(self.boundary.name, self._samples.values[:count])
        keys = stated(
            {"hex": file.hexadecimal, "packets": file.packets, "first": count < self._count and count}
        )
        return {"file": file.path, **keys} if keys else file.path


class Live(Supply, Series):
    """`main` provides this one. What it hasn't yet reads as zeros, and no run depends on that."""

    is_live = True
    step: int  # bytes, which divide an iteration and all that has been provided

    def data(self, iterations: int) -> object:
        return (
            Array(self.boundary.name, self.take(0, self.elements(iterations)))
            if self.boundary.is_input
            else None
        )

    def take(self, start: int, count: int) -> NDArray[Any]:
        raise NotImplementedError


class Receipt(NamedTuple):
    """`main` has asked for these bytes of an output to be written at an address."""

    address: int
    start: int
    stop: int


class Queue(Live):
    """Bytes pass in order, through a GMIO or a synchronous parameter."""

    def __init__(self, boundary: Boundary) -> None:
        super().__init__(boundary)
        self.step, self.total = boundary.nbytes, 0
        self.transfers = 0
        self.receipts: deque[Receipt] = deque()
        self._data = bytearray()

    def send(self, data: bytes) -> None:
        self._data += data
        self._count(len(data))

    def receive(self, address: int, nbytes: int) -> None:
        self.receipts.append(Receipt(address, self.total, self.total + nbytes))
        self._count(nbytes)

    def _count(self, nbytes: int) -> None:
        self.total += nbytes
        self.step, self.transfers = gcd(self.step, nbytes), self.transfers + 1

    def completed(self, delivered: int) -> Iterator[Receipt]:
        while self.receipts and self.receipts[0].stop <= delivered:
            yield self.receipts.popleft()

    def provided(self) -> int:
        return self.total

    def take(self, start: int, count: int) -> NDArray[Any]:
        width = self.boundary.dtype.bytes
        data = self._data[start * width : (start + count) * width].ljust(count * width, b"\0")
        return self.boundary.dtype.unpack(np.frombuffer(data, np.uint8))

    def shortfall(self, iterations: int) -> str:
        port = self.boundary
        needed = self.elements(iterations) * port.dtype.bytes
        if port.kind == "parameter":
            each, call = port.block * port.dtype.bytes, "`update`" if port.is_input else "`read`"
            calls = f"{self.total // each:,} of the {needed // each:,} calls of {call}"
            return f"`{port.name}` is synchronous, and has had {calls} that it needs"
        what = "been sent" if port.is_input else "been given room for"
        return f"`{port.name}` has {what} {self.total:,} of the {needed:,} bytes that it needs"


class Setting(Live):
    """An asynchronous parameter keeps each value until the next. The first counts from the start."""

    def __init__(self, boundary: Boundary) -> None:
        super().__init__(boundary)
        self.step = boundary.nbytes
        self._starts: list[int] = []  # the iteration in which each value takes effect
        self._values: list[bytes] = []

    def update(self, data: bytes, iteration: int) -> bool:
        """Returns whether that changes an earlier value."""
        if is_new := self._values[-1:] != [data]:
            self._starts.append(iteration if self._values else 0)
            self._values.append(data)
        return is_new and len(self._values) > 1

    def provided(self) -> int | None:
        return None if self._values else 0

    def is_constant(self, iterations: int) -> bool:
        return bisect_right(self._starts, 0) == bisect_right(self._starts, iterations - 1)

    def take(self, start: int, count: int) -> NDArray[Any]:
        size, values = self.boundary.size, [bytes(self.boundary.nbytes), *self._values]
        data = b"".join(
            values[bisect_right(self._starts, n)] for n in range(start // size, (start + count) // size)
        )
        return self.boundary.dtype.unpack(np.frombuffer(data, np.uint8))

    def shortfall(self, iterations: int) -> str:
        return f"`{self.boundary.name}` has had no `update`, which its kernel waits for"


def supply_for(boundary: Boundary, arrays: Mapping[str, NDArray[Any]]) -> Supply:
    if boundary.kind != "plio":
        if boundary.is_async:
            return Setting(boundary) if boundary.is_input else Supply(boundary)
        return Queue(boundary)
    if boundary.is_input and boundary.name in arrays:
        return Stored(boundary, Supplied(Location("inputs"), boundary.name, arrays[boundary.name]))
    return Stored(boundary, boundary.file) if boundary.file else Supply(boundary)
