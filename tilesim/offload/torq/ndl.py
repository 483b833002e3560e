"""A slice's N-dimensional loops (NDLs) are derived from the loops around its instructions."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from math import prod
from typing import NamedTuple

from tilesim.kernel.instructions import Accumulate, Activate, Load, Ram, Site, Store, View
from tilesim.kernel.ir import Affine, Counter
from tilesim.machine.accelerators import Slice
from tilesim.machine.dtypes import int32
from tilesim.spec.diagnostics import Location
from tilesim.spec.frozen import frozen

# The NDLs that read each memory's data from LRAM, write it to the memory, and read it from there.
NAMES: dict[Ram, tuple[str, str, str]] = {
    "iram": ("DEDR", "CEDW", "CEDR"),
    "wram": ("DEWR", "CEWW", "CEWR"),
    "bram": ("DEBR", "ACBW", "ACBR"),
}
OUTPUT = "DEQW"
STRIDED, REPEATED = "SW", "MN"  # tags, innermost first


class Dimension(NamedTuple):
    tag: str  # empty in a memory NDL's time
    length: int
    stride: int | None = None  # bytes

    def __str__(self) -> str:
        return f"{self.tag}{self.length}" + ("" if self.stride is None else f":{self.stride}")


@frozen
class Ndl:
    name: str
    location: Location
    lanes: tuple[Dimension, ...]  # L: these move in one step
    time: tuple[Dimension, ...]  # H: these take a cycle each, innermost first
    operand: str | None = None  # in LRAM
    base: int = 0  # bytes into the operand

    @property
    def steps(self) -> int:
        return prod(dimension.length for dimension in self.time)

    @property
    def width(self) -> int:
        """A step moves so many bytes."""
        return prod(dimension.length for dimension in self.lanes)

    def addresses(self) -> Iterator[int]:
        """Each step of a memory NDL starts at one of these addresses in its operand."""
        return _walk(self.base, self.time)


def _walk(base: int, dimensions: Sequence[Dimension]) -> Iterator[int]:
    if not dimensions:
        yield base
        return
    innermost, *outer = dimensions
    offsets, stride = range(innermost.length), innermost.stride or 0
    for start in _walk(base, outer):
        for turn in offsets:
            yield start + turn * stride


def shared_loops(a: Site, b: Site) -> tuple[Counter, ...]:
    return tuple(takewhile(b.loops.__contains__, a.loops))


def ndls(loads: Mapping[Ram, Site], alu: Site, act: Site, store: Site, hardware: Slice) -> dict[str, Ndl]:
    product, rescale, output = alu.instruction, act.instruction, store.instruction
    assert isinstance(product, Accumulate) and isinstance(rescale, Activate) and isinstance(output, Store)
    data, weights, bias = product.data, product.weights, rescale.bias
    bias_bytes = bias.dtype.bytes * (1 if bias.dtype.is_float else 2)
    repeats, biases = max(1, product.parts // data.dtype.bytes), bias.nbytes // bias_bytes
    lanes_run = hardware.ndl.padded("CEDR", repeats * data.nbytes) // (repeats * data.dtype.bytes)
    if biases == rescale.sums.size:  # fewer biases repeat across the lanes, so they can't be padded
        biases = hardware.ndl.padded("ACBR", biases)
    reads: dict[
        Ram, tuple[Site, View, int, int, int]
    ] = {  # with an item's bytes, the items, and their copies
        "iram": (alu, data, data.dtype.bytes, lanes_run, repeats),
        "wram": (alu, weights, weights.dtype.bytes, weights.size, 1),
        "bram": (act, bias, bias_bytes, biases, 1),
    }
    found: list[Ndl] = []
    for memory, (reader, view, item, items, copies) in reads.items():
        load, (fetch, write, read) = loads[memory], NAMES[memory]
        assert isinstance(load.instruction, Load)
        fetched = _in_lram(fetch, load, load.instruction.source, getattr(hardware, memory).bus)
        pieces = _tagged("S", fetched.steps // load.runs, fetched.width) + _tagged("T", load.runs)
        written = _lanes(item if fetched.width % item == 0 else view.dtype.bytes, fetched.width)
        lanes = _tagged("I", copies) + _lanes(item, item * items)
        time = _reading(view, view.dtype.bytes, reader.loops, load.loops)
        found += fetched, Ndl(write, load.location, written, pieces), Ndl(read, reader.location, lanes, time)
    found += _partials(alu, act, product, rescale.sums, lanes_run, hardware)
    found.append(_in_lram(OUTPUT, store, output.target, hardware.activation.store_bus))
    return {ndl.name: ndl for ndl in found}


def _tagged(tag: str, length: int, stride: int | None = None) -> tuple[Dimension, ...]:
    return (Dimension(tag, length, stride),) if length > 1 else ()


def _lanes(item: int, nbytes: int) -> tuple[Dimension, ...]:
    return Dimension("B", item), Dimension("D", nbytes // item)


def _in_lram(name: str, site: Site, view: View, bus: int) -> Ndl:
    """What lies side by side moves in one step, or in equal steps if it is wider than the bus."""
    size, steps = view.dtype.bytes, dict(view.offset.terms)
    run, axes = view.runs()
    width = max(count for count in range(1, max(1, bus // size) + 1) if run % count == 0)
    axes = [
        (run // width, width),
        *axes,
        *((loop.trips, steps.get(loop, 0)) for loop in reversed(site.loops)),
    ]
    time = tuple(Dimension("", count, stride * size) for count, stride in axes if count > 1)
    return Ndl(
        name, site.location, _lanes(size, width * size), time, view.operand, view.offset.constant * size
    )


def _reading(
    view: View, size: int, loops: tuple[Counter, ...], filled_in: tuple[Counter, ...]
) -> tuple[Dimension, ...]:
    """A read of an internal memory sees only the loops inside its fill. Those that continue each other merge."""
    steps = dict(view.offset.terms)
    merged: list[tuple[int, int]] = []
    for loop in reversed(loops[len(filled_in) :]):
        stride = steps.get(loop, 0) * size
        if merged and stride == prod(merged[-1]):
            merged[-1] = merged[-1][0] * loop.trips, merged[-1][1]
        else:
            merged.append((loop.trips, stride))
    strided, repeated = iter(STRIDED), iter(REPEATED)
    inside = tuple(
        Dimension(next(strided, STRIDED[-1]), count, stride)
        if stride
        else Dimension(next(repeated, REPEATED[-1]), count)
        for count, stride in merged
    )
    return inside + _tagged("T", prod(loop.trips for loop in filled_in))


def _partials(
    alu: Site, act: Site, product: Accumulate, sums: View, lanes: int, hardware: Slice
) -> list[Ndl]:
    """The loops that close between the ALU and the activation unit are the reduction. The ALU runs so many `lanes`."""
    shared, word, parts = shared_loops(alu, act), int32.bytes, product.parts
    blocks = prod(loop.trips for loop in shared)
    rows = _tagged("G", product.weights.size if product.form == "outer" else 1)
    adding = _lanes(word, word * parts * lanes) + rows
    draining = _reading(_in_rows(sums, product.data.size, lanes), word * parts, act.loops, shared)
    drained = hardware.ndl.padded("ACPR", parts * sums.size)
    joining = (*_lanes(word, word * parts), Dimension("G", drained // parts))
    return [
        Ndl("CEPR", alu.location, adding, _tagged("N", alu.runs // blocks) + _tagged("T", blocks)),
        Ndl("ACPR", act.location, _lanes(word, word * drained), draining),
        Ndl("ACPW", act.location, joining, _tagged("T", act.runs)),
    ]


def _in_rows(sums: View, used: int, lanes: int) -> View:
    """A row of sums takes all the ALU's `lanes` in PRAM, though the kernel has `used` only the first."""
    terms = tuple((loop, step if step % used else step // used * lanes) for loop, step in sums.offset.terms)
    return sums._replace(offset=Affine(sums.offset.constant, terms))
