"""These layers need no sums across blocks. A column takes a block at a time, and each of its cores takes some rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.formats.arrays import Zeros
from tilesim.kernel.ir import Operand
from tilesim.kernel.library.common import ceil_div, pad_to, round_up
from tilesim.kernel.schedule import Schedule
from tilesim.machine.dtypes import bfloat16
from tilesim.machine.model import Machine
from tilesim.mapping.layers.network import ELEMENT, PAIR, Layer, RowWise, Window, with_finite_padding
from tilesim.mapping.layers.plan import (
    BLOCK_CYCLES,
    Axis,
    Blocks,
    Offsets,
    Plan,
    Relay,
    Round,
    Setup,
    Step,
    Target,
    Traffic,
    Use,
    axes_of,
    lengths,
    linear,
    origins,
    pitched,
    shares,
    starts,
)
from tilesim.mapping.layers.storage import Storage
from tilesim.spec.diagnostics import Location

_ELEMENTWISE = "activation", "arithmetic"  # the other kernels need whole rows
_MOST_ROWS = 256  # of a block
_WIDEST = 2048  # elements of a row that an elementwise kernel takes at once
_ROOMS = 9  # rows that a core holds at most for one: two each of it, its gain, its bias and its result, and a spare
_ZEROS = Zeros(Location(""))  # a kernel is traced once with these, and its real weights are streamed


class _Input(NamedTuple):
    """In a core, a block's rows lie `pitch` apart in a space of `room`. Each core starts `step` after the last."""

    blocks: Blocks
    pitch: int
    room: int
    step: int


class _Tables(NamedTuple):
    """The kernel's constants travel with each block. There are so many `sets`, and `chosen` has each block's."""

    values: Mapping[str, Callable[[int], NDArray[Any]]]
    sets: int
    chosen: Offsets


def longest_row(machine: Machine) -> int:
    """A core can take the softmax or the norm of a row of so many elements."""
    return (machine.compute.memory - machine.compute.stack) // ELEMENT // _ROOMS


def plan_rows(layer: RowWise, storage: Storage, target: Target) -> Plan:
    places = [storage.locate(view) for view in (layer.whole, *layer.inputs)]
    loops, width = [place.loops for place in places], round_up(layer.shape[-1], PAIR)
    narrow = [each.sizes[-1] < layer.shape[-1] for each in loops]
    outer, tiled = _tiled_axes(axes_of(loops, range(len(layer.shape) - 1)), layer, len(loops))
    shared = [not any(axis.strides[n] for axis in tiled) for n in range(len(loops))]

    constants, scratch = _beside_rows(layer, target)

    def sizes(sides: tuple[int, ...], across: int) -> tuple[int, int, list[int]]:
        """The result is the rows of each core, the pitch, and the room of each input."""
        each, pitch = ceil_div(prod(sides), target.rows), round_up(across, target.lanes)
        rows = round_up(prod(sides), each)
        rooms = [(1 if shared[n] else rows) * (PAIR if narrow[n] else pitch) for n in range(1, len(loops))]
        return each, pitch, [*map(target.aligned, rooms)]

    def cost(sides: tuple[int, ...], across: int) -> float:
        each, pitch, rooms = sizes(sides, across)
        cuts = [(axis.size, 1) for axis in outer] + [(width, across)]
        cuts += ((axis.size, side) for axis, side in zip(tiled, sides, strict=True))
        return _estimate(target, cuts, sum(rooms) + constants, scratch, each * pitch, each * pitch)

    widths = lengths(width, _WIDEST, target.lanes) if layer.kernel in _ELEMENTWISE else (width,)
    options = [
        (sides, across)
        for sides in product(*(_thinned(lengths(axis.size, _MOST_ROWS)) for axis in tiled))
        for across in _thinned(widths)
    ]
    sides, across = min(options, key=lambda option: cost(*option))
    if cost(sides, across) == np.inf:
        raise target.too_large(layer, "a row")
    each, pitch, rooms = sizes(sides, across)
    last = Axis(width, tuple(int(not is_narrow) for is_narrow in narrow))
    found = starts([*outer, last, *tiled], [*[1] * len(outer), across, *sides], len(loops))

    def blocks(n: int) -> Blocks:
        rows = [] if shared[n] else [(side, axis.strides[n]) for side, axis in zip(sides, tiled, strict=True)]
        block_sizes, strides = zip(*rows, (PAIR if narrow[n] else across, 1), strict=True)
        return Blocks(places[n].buffer, found[:, n] + loops[n].offset, block_sizes, strides)

    pitches = [PAIR if is_narrow else pitch for is_narrow in narrow]
    inputs = [
        _Input(blocks(n), pitches[n], room, 0 if shared[n] else each * pitches[n])
        for n, room in enumerate(rooms, 1)
    ]
    extents = [
        "column" if narrow[n] else "row" if shared[n] and each > 1 else "whole" for n in range(1, len(loops))
    ]
    arguments = {
        **with_finite_padding(layer.arguments, layer.shape[-1]),
        **_row_arguments(layer, each, pitch, extents),
    }
    code = target.code(layer.kernel, layer.location, **arguments)
    values = {name: lambda _, make=make: make() for name, make in layer.tables.items()}
    tables = _Tables(values, 1, np.zeros(len(found), np.int64))
    return _plan(layer, code, inputs, tables, blocks(0), each, pitch, 0, storage, target)


def _beside_rows(layer: RowWise, target: Target) -> tuple[int, int]:
    """The kernel's constants and its scratch take so much room, however many rows it has."""
    if layer.kernel in _ELEMENTWISE:
        return 0, 0
    sizes = _row_arguments(layer, 1, round_up(layer.shape[-1], target.lanes), ["whole"] * len(layer.inputs))
    operands = target.code(layer.kernel, layer.location, **layer.arguments, **sizes).program.operands
    constants, scratch = (
        [each for each in operands if each.role == role] for role in ("constant", "scratch")
    )
    return _laid_out(constants, target)[1], _laid_out(scratch, target)[1]


def _tiled_axes(axes: list[Axis], layer: RowWise, tensors: int) -> tuple[list[Axis], list[Axis]]:
    """A block spans up to two axes. A descriptor can't stand still, so an input moves along both or neither."""
    may_stay = {"arithmetic": (1, 2), "rope": (2,)}.get(layer.kernel, ())
    narrow = [n for n, view in enumerate(layer.inputs, 1) if view.shape[-1] < layer.shape[-1]]

    def suits(chosen: tuple[int, ...]) -> bool:
        moves = [{bool(axes[axis].strides[n]) for axis in chosen} for n in range(tensors)]
        return all(
            move <= {True} or (move == {False} and n in may_stay and n not in narrow)
            for n, move in enumerate(moves)
        )

    choices = (
        chosen for count in range(3) for chosen in combinations(range(len(axes)), count) if suits(chosen)
    )
    best = max(
        choices,
        key=lambda chosen: (min(_MOST_ROWS, prod(axes[n].size for n in chosen)), -len(chosen), chosen),
    )
    return [axis for n, axis in enumerate(axes) if n not in best], [axes[n] for n in best]


def _row_arguments(layer: RowWise, rows: int, pitch: int, extents: list[str]) -> dict[str, object]:
    match layer.kernel:
        case "activation":
            return {"size": rows * pitch}
        case "arithmetic" if extents == ["whole", "whole"]:
            return {"size": rows * pitch}
        case "arithmetic":
            return {"size": pitch, "batch": rows, "extents": tuple(extents), "column_pitch": PAIR}
        case "rope":
            return {"size": layer.shape[-1], "batch": rows, "pitch": pitch, "shared": extents[1] == "row"}
    return {"size": layer.shape[-1], "batch": rows, "pitch": pitch}


def plan_windows(layer: Window, storage: Storage, target: Target) -> Plan:
    source, result = storage.locate(layer.inputs[0]), storage.locate(layer.whole)
    images, height, width, channels = layer.shape
    channels, taps = round_up(channels, PAIR), prod(layer.window)

    def span(outputs: int, axis: int) -> int:
        return (outputs - 1) * layer.stride + layer.window[axis]

    def sizes(down: int, across: int, deep: int) -> tuple[int, int, int]:
        """The result is the rows of each core, the pitch of a pixel, and the room of a patch."""
        each, pitch = ceil_div(down, target.rows), round_up(deep, target.lanes)
        return each, pitch, span(round_up(down, each), 0) * span(across, 1) * pitch

    def cost(down: int, across: int, deep: int) -> float:
        each, pitch, room = sizes(down, across, deep)
        cuts = [(images, 1), (channels, deep), (height, down), (width, across)]
        tables, results = (taps + 2) * pitch if layer.weights else target.alignment, each * across * pitch
        return _estimate(target, cuts, room + tables, 0, results, results * taps / target.lanes * 4)

    options = (
        lengths(height, _MOST_ROWS),
        lengths(width, _MOST_ROWS),
        lengths(channels, _WIDEST, target.lanes),
    )
    down, across, deep = min(product(*map(_thinned, options)), key=lambda option: cost(*option))
    if cost(down, across, deep) == np.inf:
        raise target.too_large(layer, "a window")
    each, pitch, room = sizes(down, across, deep)
    firsts = origins(channels, deep)
    (image, row, col, _), (*outer, _) = source.loops.strides, result.loops.strides
    axes = [
        Axis(images, (image, outer[0], 0)),
        Axis(channels, (1, 1, 1)),
        Axis(height, (row * layer.stride, outer[1], 0)),
        Axis(width, (col * layer.stride, outer[2], 0)),
    ]
    found = starts(axes, (1, deep, down, across), 3)
    patches = Blocks(
        source.buffer,
        found[:, 0] + source.loops.offset,
        (span(down, 0), span(across, 1), deep),
        (row, col, 1),
    )
    results = Blocks(result.buffer, found[:, 1] + result.loops.offset, (down, across, deep), (*outer[1:], 1))
    arguments = {"patch": (span(each, 0), span(across, 1)), "channels": pitch, "window": layer.window}
    values: dict[str, Callable[[int], NDArray[Any]]] = {}
    if weights := layer.weights:

        def part(array: NDArray[Any], n: int) -> NDArray[Any]:
            return pad_to(array[firsts[n] : firsts[n] + deep], pitch).T

        arguments["weights"] = _ZEROS
        values["weights"] = lambda n: part(weights.values(), n)
        if bias := weights.bias:
            values["bias"] = lambda n: part(bias(), n)
    code = target.code(
        layer.kernel, layer.location, dtype=bfloat16, stride=layer.stride, **arguments, **layer.arguments
    )
    tables = _Tables(values, len(firsts), np.searchsorted(firsts, found[:, 2]))
    inputs = [_Input(patches, pitch, room, each * layer.stride * span(across, 1) * pitch)]
    macs = prod(layer.shape) * taps if layer.weights else 0
    return _plan(layer, code, inputs, tables, results, each * across, pitch, macs, storage, target)


def _thinned(options: Sequence[int]) -> Iterator[int]:
    """Lengths that are much alike cost much the same, so only some are tried."""
    last = np.inf
    for length in reversed(options):
        if length <= 0.8 * last:
            yield (last := length)


def _estimate(
    target: Target, cuts: list[tuple[int, int]], room: int, scratch: int, results: int, cycles: float
) -> float:
    """The layer takes about so many cycles, or for ever if its blocks don't fit. A block takes a core `cycles`.

    `cuts` has the size of each axis, and a block's share of it. One task moves the evenly spaced blocks of the last.
    """
    if target.footprint(0, room, results, 2, scratch + 4 * target.alignment) > target.room:
        return np.inf
    blocks = prod(ceil_div(*cut) for cut in cuts)
    size, side = next((cut for cut in reversed(cuts) if cut[0] > cut[1]), (1, 1))
    tasks = 2 * blocks // ceil_div(size, side) * (2 if size % side and size > 2 * side else 1)
    columns, moving = min(blocks, target.columns), room / target.stream_rate
    steady = max(
        ceil_div(blocks, columns) * (max(moving, cycles) + BLOCK_CYCLES),
        blocks * room / target.dram_rate,
        tasks * target.task_cycles,
    )
    return steady + 2 * moving + min(moving, cycles) + target.setup_cycles(columns, 2)


def _plan(
    layer: Layer,
    code: Schedule,
    inputs: list[_Input],
    tables: _Tables,
    results: Blocks,
    each: int,
    pitch: int,
    macs: int,
    storage: Storage,
    target: Target,
) -> Plan:
    """A core makes `each` of a block's rows of results, `pitch` apart."""
    operands = code.program.operands
    ports = [operand for operand in operands if operand.role == "in"]
    constants = [operand for operand in operands if operand.role == "constant"]
    (output,) = (operand for operand in operands if operand.role == "out")
    uses, writes, parts, end = [Use(output.name, "result")], [], [], 0
    for port, (blocks, step, room, advance) in zip(ports, inputs, strict=True):
        uses.append(Use(port.name, "column", end, advance))
        writes.append(pitched(prod(blocks.sizes[:-1]), blocks.sizes[-1], step, end))
        parts.append(blocks)
        end += target.aligned(room)
    if constants:
        offsets, size = _laid_out(constants, target)
        uses += (Use(name, "column", end + offset) for name, offset in offsets.items())
        writes.append(linear(size, end))
        packed = storage.add(
            f"{layer.name}.tables", layer, size * tables.sets, lambda: _packed(constants, tables, target)
        )
        parts.append(Blocks(packed, tables.chosen * size, (size,), (1,)))
        end += size
    offsets, local = _laid_out([operand for operand in operands if operand.role == "scratch"], target)
    uses += (Use(name, "local", offset) for name, offset in offsets.items())
    if target.footprint(0, end, each * pitch, 2, local) > target.room:
        raise target.too_large(layer, "a row")
    rows, width = prod(results.sizes[:-1]), results.sizes[-1]
    reads = tuple(pitched(min(each, rows - first), width, pitch) for first in range(0, rows, each))
    taken = shares(len(results.starts), target.columns)
    rounds = tuple(Round(len(reads), sum(n < len(share) for share in taken)) for n in range(len(taken[0])))
    relays = Relay(tuple(writes), (linear(end),)), Relay((linear(each * pitch),), reads)
    setup = Setup(None, *relays, 2, local, None, Step(code, tuple(uses)), None, 1, rounds)

    def traffic(parts: list[Blocks]) -> list[Traffic]:
        return [
            Traffic(tuple(part._replace(starts=part.starts[share]) for part in parts), np.arange(len(share)))
            for share in taken
        ]

    return Plan(layer, setup, [], traffic(parts), traffic([results]), macs)


def _laid_out(operands: list[Operand], target: Target) -> tuple[dict[str, int], int]:
    offsets, end = {}, 0
    for operand in operands:
        offsets[operand.name] = end
        end += target.aligned(ceil_div(operand.nbytes, ELEMENT))
    return offsets, end


def _packed(constants: list[Operand], tables: _Tables, target: Target) -> bytes:
    pieces = []
    for n, operand in product(range(tables.sets), constants):
        make = tables.values.get(operand.name)
        data = operand.dtype.pack(make(n)).tobytes() if make else operand.initial or b""
        pieces.append(data.ljust(target.aligned(ceil_div(operand.nbytes, ELEMENT)) * ELEMENT, b"\0"))
    return b"".join(pieces)
