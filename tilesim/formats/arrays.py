"""A workload gives an array as a file, a list or a generator."""

from abc import ABC, abstractmethod
from dataclasses import field, replace
from functools import cached_property
from math import ceil, floor, prod
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationInfo

from tilesim.formats.files import read_samples
from tilesim.formats.npy import samples_of
from tilesim.formats.packets import read_packets
from tilesim.formats.samples import Samples, typed
from tilesim.machine.dtypes import DType
from tilesim.spec.diagnostics import Diagnostic, Invalid, Location, invalid
from tilesim.spec.document import Items, Node, Table, Text
from tilesim.spec.frozen import frozen
from tilesim.spec.paths import joined
from tilesim.spec.schema import Count, Flag, Natural, ReadBy, Real, Schema, Words, describe, read, scope_of
from tilesim.spec.scope import Scope

MAX_PRELOADED = 2**23  # elements of a kernel's weights, or of a memory's data
_CHUNK = 2**16  # elements to generate at once, as their 64-bit temporaries are large


class Series(ABC):
    """A series is an endless row of elements of one type."""

    samples: Samples | None = None  # of a file or a list, which the series cycles through

    @abstractmethod
    def take(self, start: int, count: int) -> NDArray[Any]: ...


@frozen
class Source(ABC):
    """A source is an array whose type and size are not known yet. It serves as a kernel's `dsl.Array`."""

    location: Location

    @abstractmethod
    def series(self, dtype: DType) -> Series: ...

    def iterations(self, dtype: DType, size: int) -> Series:
        """The series is checked to hold whole iterations of `size` elements."""
        series = self.series(dtype)
        if series.samples and ((count := len(series.samples.values)) == 0 or count % size):
            wanted = f"whole iterations of {size:,}"
            raise self._wrong_length(series.samples, dtype, max(1, round(count / size)) * size, wanted)
        return series

    def read(self, dtype: DType, shape: tuple[int, ...]) -> NDArray[Any]:
        count = prod(shape)
        if count > MAX_PRELOADED:
            message = (
                f"{count:,} elements are to be loaded into one memory, past the limit of {MAX_PRELOADED:,}"
            )
            raise Invalid(Diagnostic("limit", message, self.location, count, MAX_PRELOADED, "elements"))
        return self.exactly(dtype, shape).take(0, count).reshape(dtype.shaped(shape))

    def exactly(self, dtype: DType, shape: tuple[int, ...]) -> Series:
        """The series is checked to hold one array of this shape."""
        series, count = self.series(dtype), prod(shape)
        if series.samples and len(series.samples.values) != count:
            raise self._wrong_length(series.samples, dtype, count, f"{count:,}, for the shape {list(shape)}")
        return series

    def length(self, dtype: DType) -> int | None:
        samples = self.series(dtype).samples
        return len(samples.values) if samples else None

    def _wrong_length(self, samples: Samples, dtype: DType, needed: int, wanted: str) -> Invalid:
        found, where = len(samples.values), samples.end
        message = f"the data holds {found:,} {dtype} elements, but {self.location} needs {wanted}"
        if samples.widths and found:
            usual = samples.widths.usual
            if ragged := samples.beat_unlike(usual):
                where = ragged[0]
                message += f"; this line has {ragged[1]} numbers, where most have {usual}"
        return Invalid(Diagnostic("data-length", message, where, needed, found, "elements"))


class _Cycle(Series):
    def __init__(self, samples: Samples) -> None:
        self.samples = samples
        self._values = samples.values

    def take(self, start: int, count: int) -> NDArray[Any]:
        first = start % len(self._values)
        return self._values.take(np.arange(first, first + count), axis=0, mode="wrap")


@frozen
class File(Source):
    path: Path
    hexadecimal: bool = False
    first: int | None = None  # elements, if the rest are left out
    packets: bool = False

    @cached_property
    def _by_type(self) -> dict[DType, Series]:
        return {}

    def series(self, dtype: DType) -> Series:
        if dtype not in self._by_type:
            reader = read_packets if self.packets else read_samples
            samples = reader(self.path, dtype, self.hexadecimal, self.location)
            stalls = tuple(stall for stall in samples.stalls if not self.first or stall[0] <= self.first)
            self._by_type[dtype] = _Cycle(
                replace(samples, values=samples.values[: self.first], stalls=stalls)
            )
        return self._by_type[dtype]


@frozen
class Supplied(Source):
    """A Python caller gave this array, under a name."""

    name: str
    array: NDArray[Any] = field(compare=False)

    def series(self, dtype: DType) -> Series:
        return _Cycle(samples_of(np.asarray(self.array), dtype, Location(self.name)))


@frozen
class Listed(Source):
    numbers: tuple[float, ...]

    def series(self, dtype: DType) -> Series:
        values = typed(np.array(self.numbers, np.float64), dtype, lambda _: self.location)
        return _Cycle(Samples(values, self.location))


@frozen
class Generator(Source):
    """Each number is a function of its position alone, so any iteration can be made on demand."""

    def series(self, dtype: DType) -> Series:
        return _Generated(self, dtype)

    @abstractmethod
    def numbers(self, positions: NDArray[np.uint64], dtype: DType) -> NDArray[Any]: ...


class _Generated(Series):
    def __init__(self, generator: Generator, dtype: DType) -> None:
        self._generator = generator
        self._dtype = dtype
        self.take(0, 1)  # a range that the type can't hold is reported now, not during the run

    def take(self, start: int, count: int) -> NDArray[Any]:
        if count > _CHUNK:
            firsts = range(start, start + count, _CHUNK)
            return np.concatenate([self.take(first, min(_CHUNK, start + count - first)) for first in firsts])
        dtype = self._dtype
        positions = np.arange(start * dtype.parts, (start + count) * dtype.parts, dtype=np.uint64)
        return dtype.unpack(dtype.pack(self._generator.numbers(positions, dtype).astype(dtype.array)))


@frozen
class Zeros(Generator):
    def numbers(self, positions: NDArray[np.uint64], dtype: DType) -> NDArray[Any]:
        return np.zeros_like(positions)


@frozen
class Ramp(Generator):
    def numbers(self, positions: NDArray[np.uint64], dtype: DType) -> NDArray[Any]:
        return positions


@frozen
class Random(Generator):
    seed: int
    low: float | None = None
    high: float | None = None
    whole: bool = False  # integers, even in a float type

    def numbers(self, positions: NDArray[np.uint64], dtype: DType) -> NDArray[Any]:
        low, high = self._range(dtype)
        bits = _splitmix64(self.seed, positions)
        if dtype.is_float and not self.whole:
            return low + (high - low) * ((bits >> np.uint64(11)) * 2.0**-53)
        return int(low) + (bits % np.uint64(high - low + 1)).astype(np.int64)

    def _range(self, dtype: DType) -> tuple[float, float]:
        least, most = (-1, 1) if dtype.is_float else (np.iinfo(dtype.array).min, np.iinfo(dtype.array).max)
        low, high = least if self.low is None else self.low, most if self.high is None else self.high
        if self.whole or not dtype.is_float:
            low, high = ceil(max(low, -(2**53))), floor(min(high, 2**53))
        if low > high:
            raise invalid("value", f"no {dtype} lies between `low` and `high`", self.location)
        typed(np.array([low, high], np.float64), dtype, lambda _: self.location)
        return low, high


def _splitmix64(seed: int, positions: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """These are the outputs of Steele, Lea and Flood's SplitMix64. Stored results depend on it: never change it."""
    z = (positions + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


class RandomEntry(Schema):
    random: Natural
    low: Real | None = None
    high: Real | None = None
    whole: Flag = False


class FileEntry(Schema):
    file: Words
    hex: Flag = False
    first: Count | None = None
    packets: Flag = False


def beside(where: Location, name: str) -> Path:
    """Paths are relative to the file that names them."""
    return joined(Path(where.file).parent, name.replace("\\", "/"))


def _source(node: Node, info: ValidationInfo) -> Source:
    scope, where = scope_of(info), node.location
    if isinstance(node, Items):
        return Listed(where, tuple(_flattened(node, scope)))
    if isinstance(node, Text):
        name = scope.text(node)
        if name in scope.arrays:
            return Supplied(where, name, scope.arrays[name])
        generator = {"zeros": Zeros, "ramp": Ramp}.get(name.lower())
        return generator(where) if generator else File(where, beside(where, name))
    if "file" in node:
        file = read(FileEntry, node, scope)
        return File(where, beside(where, file.file), file.hex, file.first, file.packets)
    if len(node) == 1 and "" in node.values():
        raise ValueError(f"expected an array, found {describe(node)}")
    entry = read(RandomEntry, node, scope)
    return Random(where, entry.random, entry.low, entry.high, entry.whole)


def _flattened(items: Items, scope: Scope) -> list[float]:
    numbers: list[float] = []
    for item in items:
        if isinstance(item, Table):
            raise ValueError(f"expected a number, found {describe(item)}")
        numbers += _flattened(item, scope) if isinstance(item, Items) else [float(scope.quantity(item).value)]
    return numbers


ArrayField = Annotated[Source, ReadBy(_source)]
