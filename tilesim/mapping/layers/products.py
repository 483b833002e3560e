"""A matrix product is cut into blocks. A row of cores shares a block of A, and a column shares one of B.

Where A has too few rows for the grid, every row of cores gets the same block of A, and a part of B's.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import product
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from tilesim.kernel.library.blocks import TALL, WIDE, Form
from tilesim.kernel.library.common import ceil_div, round_up
from tilesim.mapping.layers.network import PAIR, Product, Strided, View, with_finite_padding
from tilesim.mapping.layers.packing import Packing, Sizes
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

_MOST_ROWS = 128  # of a block of A
_WIDTHS = 8, 16, 32, 48, 64, 96, 128  # of a core's part of B
_DEPTHS = 16, 32, 48, 64, 96, 128, 256, 512  # the most terms of a sum that one call adds
_PROBE = 64  # terms of a call that is scheduled for an estimate
_SUM = 2  # a float32 takes the room of so many elements


class _Choice(NamedTuple):
    sides: tuple[int, ...]  # of a block of A, along its tiled axes
    depth: int  # terms in a chunk
    width: int  # columns of B for each core
    split: int  # cores that share a column's block of B, each taking `width` of it
    form: Form = "matrix"


class _Cut(NamedTuple):
    tiles: Offsets  # [tile, tensor]: where each block of rows starts, in the result and in A
    lefts: Offsets  # the first column of each block of B
    chunks: Offsets  # the first term of each, in a run
    terms: Offsets  # where each chunk of each run starts in A
    by_row: list[Offsets]  # the tiles of each row of cores
    by_column: list[Offsets]  # the blocks of B of each column
    times: Offsets  # [batch, tile, block of B, chunk]: the chunks that a core takes before each


class Products:
    """Layers of the same sizes are cut in the same way, which is chosen once."""

    def __init__(self, storage: Storage, target: Target) -> None:
        self._storage, self._target, self._chosen = storage, target, dict[object, _Choice]()

    def plan(self, layer: Product) -> Plan:
        return _Product(layer, self._storage, self._target, self._chosen).plan()


class _Product:
    def __init__(
        self, layer: Product, storage: Storage, target: Target, chosen: dict[object, _Choice]
    ) -> None:
        self._layer, self._storage, self._target, self._chosen = layer, storage, target, chosen
        self._a, self._c = storage.locate(layer.inputs[0]), storage.locate(View(layer, layer.target))
        self._b = None if layer.weights else storage.locate(layer.inputs[1])
        a, c, rank = self._a.loops, self._c.loops, len(layer.target.sizes) - 1
        self._tiles = {"matrix": target.tile, "elementwise": (1, 1, target.lanes)}
        batch = [
            Axis(c.sizes[n], (a.strides[n], c.strides[n], self._b.loops.strides[n] if self._b else 0))
            for n in range(layer.batch)
        ]
        self._batch = starts(batch, [1] * layer.batch, 3)
        rows = axes_of([c, a], range(layer.batch, rank))
        self._tiled = [axis for axis in rows if all(axis.strides)][-2:]
        self._outer = [axis for axis in rows if not any(axis is tiled for tiled in self._tiled)]
        # The terms of a sum lie in runs. The last taps join the run if they continue it.
        self._run, taps = a.sizes[-1], axes_of([a], range(rank, rank + layer.taps))
        if taps and taps[-1].strides == (self._run,) and self._run % PAIR == 0:
            self._run *= taps.pop().size
        elif taps and taps[-1].strides == (self._run + 1,) and self._run % PAIR:
            self._run = (self._run + 1) * taps.pop().size
        self._taps = starts(taps, [1] * len(taps), 1)[:, 0]
        self._n = round_up(c.sizes[-1], PAIR)

    def plan(self) -> Plan:
        layer, target, weights = self._layer, self._target, self._layer.weights
        packed = weights and (weights.bits, weights.groups, bool(weights.bias), bool(weights.zeros))
        sizes = len(self._batch), *self._tiled, len(self._taps), self._run, self._n, *self._outer
        key = sizes, packed, layer.transposed
        if key not in self._chosen:
            self._chosen[key] = self._best()
        choice = self._chosen[key]
        cut = self._cut(choice)
        _, lefts, chunks, terms, by_row, by_column, times = cut
        packing = Packing(weights, self._sizes(choice), target) if weights else None
        rights = (
            self._weights(packing, choice, lefts, chunks) if packing else self._rights(choice, lefts, terms)
        )
        columns = []
        for share in by_column:
            own = times[:, :, : len(share)]
            found = _spread(rights.starts[:, np.newaxis, share], own)
            columns.append(Traffic((rights._replace(starts=found),), own.reshape(-1)))
        rows = [self._row(choice, cut, share) for share in by_row]
        results = [self._results(choice, cut, share) for share in by_column]
        rounds = tuple(
            Round(sum(down < len(share) for share in by_row), sum(across < len(share) for share in by_column))
            for _, down, across in np.ndindex(*times.shape[:3])
        )
        macs = layer.target.count * prod(layer.inputs[0].shape[-1 - layer.taps :])
        return Plan(layer, self._setup(choice, packing, len(terms), rounds), rows, columns, results, macs)

    def _cut(self, choice: _Choice) -> _Cut:
        target, chunks = self._target, origins(round_up(self._run, PAIR), round_up(choice.depth, PAIR))
        terms = (self._taps[:, np.newaxis] + chunks).reshape(-1)
        tiles = starts([*self._outer, *self._tiled], [*[1] * len(self._outer), *choice.sides], 2)
        lefts = origins(self._n, choice.width * choice.split)
        by_row = (
            [np.arange(len(tiles))] * choice.split if choice.split > 1 else shares(len(tiles), target.rows)
        )
        by_column = shares(len(lefts), target.columns)
        shape = len(self._batch), len(by_row[0]), len(by_column[0]), len(terms)
        return _Cut(tiles, lefts, chunks, terms, by_row, by_column, np.arange(prod(shape)).reshape(shape))

    def _row(self, choice: _Choice, cut: _Cut, share: Offsets) -> Traffic:
        """A row of cores hears these blocks of A."""
        own, first = cut.times[:, : len(share)], self._a.loops.offset + self._batch[:, 0].reshape(-1, 1, 1, 1)
        found = first + cut.tiles[share, 1, np.newaxis, np.newaxis] + cut.terms
        sizes = *choice.sides, round_up(choice.depth, PAIR)
        strides = *(axis.strides[1] for axis in self._tiled), 1
        return Traffic((Blocks(self._a.buffer, _spread(found, own), sizes, strides),), own.reshape(-1))

    def _results(self, choice: _Choice, cut: _Cut, share: Offsets) -> Traffic:
        """A column sends these blocks, from each of its cores in turn."""
        takers = cut.by_row[:1] if choice.split > 1 else cut.by_row
        tops = np.full((len(takers[0]), 1, len(takers)), -1)
        for row, tiles in enumerate(takers):
            tops[: len(tiles), 0, row] = cut.tiles[tiles, 0]
        found = (
            self._c.loops.offset
            + self._batch[:, 1].reshape(-1, 1, 1, 1)
            + tops
            + cut.lefts[share, np.newaxis]
        )
        kept = np.broadcast_to(tops >= 0, found.shape)
        sizes = choice.split, *choice.sides, choice.width
        strides = choice.width, *(axis.strides[0] for axis in self._tiled), 1
        ends = np.broadcast_to(cut.times[:, :, : len(share), -1:], found.shape)[kept]
        return Traffic((Blocks(self._c.buffer, found[kept], sizes, strides),), ends)

    def _best(self) -> _Choice:
        """The host queues tasks while the array works. They take long to count, so only choices that may win are."""
        best, least, target = None, np.inf, self._target
        writes: dict[object, int] = {}

        def cycles(traffic: Traffic) -> int:
            (blocks,) = traffic.parts
            return target.tasks(blocks.starts, blocks.sizes, blocks.strides) * target.task_cycles

        for steady, ends, choice in sorted(
            map(self._estimate, self._choices()), key=lambda each: each[0] + each[1]
        ):
            key = choice.sides, choice.width, choice.split
            if steady + ends >= least:
                break
            if writes.get(key, 0) + ends >= least:
                continue
            cut = self._cut(choice)
            writes[key] = len(cut.by_column) * cycles(self._results(choice, cut, cut.by_column[0]))
            commands = writes[key] + len(cut.by_row) * cycles(self._row(choice, cut, cut.by_row[0]))
            if (total := max(steady, commands) + ends) < least:
                best, least = choice, total
        if best is None:
            raise self._target.too_large(
                self._layer, "a row of odd length" if self._run % PAIR else "a block"
            )
        return best

    def _choices(self) -> Iterator[_Choice]:
        r = self._target.tile[0]
        options = [lengths(axis.size, _MOST_ROWS, r if len(self._tiled) == 1 else 1) for axis in self._tiled]
        blocks = [sides for sides in product(*options) if prod(sides) <= _MOST_ROWS]
        fullest = max(map(prod, blocks))
        forms: list[Form] = ["matrix", "elementwise"]
        for form in forms if fullest <= r and not self._layer.transposed else forms[:1]:
            t, rows = self._tiles[form][2], self._target.rows
            widths = {min(self._n, round_up(width, t)) for width in _WIDTHS}
            for sides, depth, width in product(blocks, self._depths(), sorted(widths)):
                if prod(sides) >= min(fullest // 2, 2 * r):
                    yield _Choice(sides, depth, width, 1, form)
                if prod(sides) == fullest <= 2 * r and not width % t and self._n >= width * rows > width:
                    yield _Choice(sides, depth, width, rows, form)

    def _depths(self) -> set[int]:
        """Chunks of weights may overlap, as zeros cancel the repeats. Those of a tensor, or of groups, may not."""
        run, weights, multiple = round_up(self._run, PAIR), self._layer.weights, 2 * self._target.tile[1]
        if weights and weights.groups == 1:
            found = {lengths(run, most, multiple)[-1] for most in _DEPTHS if most >= multiple}
        elif weights:
            group = run // weights.groups
            found = {n for n in range(1, _DEPTHS[-1] + 1) if run % n == 0 and gcd(n, group) == min(n, group)}
            found = {n for n in found if n % multiple == 0}
        elif self._run % PAIR:
            found = {run}
        else:
            found = {max(n for n in range(PAIR, most + 1, PAIR) if run % n == 0) for most in _DEPTHS}
        return {self._run if depth == run else depth for depth in found}

    def _sizes(self, choice: _Choice) -> Sizes:
        (r, s, t), weights = self._tiles[choice.form], self._layer.weights
        stacked = 2 if weights and weights.bits == 4 else 1
        k, n = round_up(choice.depth, max(s * stacked, PAIR)), round_up(choice.width, t)
        groups = max(1, choice.depth * weights.groups // self._run) if weights else 1
        return Sizes(round_up(prod(choice.sides), r), k, n, groups, (r, s, t))

    def _rooms(self, choice: _Choice) -> tuple[int, int, int, int]:
        """The result is the room of a block of A, one of B, a result, and what stays in the core."""
        sizes, weights = self._sizes(choice), self._layer.weights
        right = Packing(weights, sizes, self._target).size if weights else sizes.k * sizes.n
        unpacked = sizes.k * sizes.n if weights and weights.bits < 16 else 0
        local = self._target.aligned(_SUM * sizes.m * sizes.n) + unpacked
        return sizes.m * sizes.k, right * choice.split, sizes.m * sizes.n, local

    def _estimate(self, choice: _Choice) -> tuple[float, float, _Choice]:
        """The layer works for about so many cycles, and takes so many to start and end; for ever, if it doesn't fit."""
        target, sizes = self._target, self._sizes(choice)
        left, right, result, local = self._rooms(choice)
        if target.footprint(left, right, result, 1, local) > target.room:
            return np.inf, 0, choice
        counts = (ceil_div(axis.size, side) for axis, side in zip(self._tiled, choice.sides, strict=True))
        tiles, lefts = (
            prod(counts) * prod(a.size for a in self._outer),
            ceil_div(self._n, choice.width * choice.split),
        )
        downs = tiles if choice.split > 1 else ceil_div(tiles, target.rows)
        rows, columns = choice.split * min(tiles, target.rows // choice.split), min(lefts, target.columns)
        acrosses, chunks = ceil_div(lefts, columns), len(self._taps) * ceil_div(self._run, choice.depth)
        call = self._call_cycles(choice, sizes) + BLOCK_CYCLES
        each_round = max(
            chunks * max(call, left / target.stream_rate, right / target.stream_rate) + result / target.lanes,
            rows * result / target.stream_rate,
        )
        moved = (
            tiles * choice.split * acrosses * prod(choice.sides) * sizes.k + downs * lefts * right
        ) * chunks
        steady = len(self._batch) * max(downs * acrosses * each_round, moved / target.dram_rate)
        ends = (2 * max(left, right) + (rows + 1) * result) / target.stream_rate
        return steady, ends + target.setup_cycles(columns, 2), choice

    def _call_cycles(self, choice: _Choice, sizes: Sizes) -> float:
        """Scheduling every choice would take long. So small calls are scheduled, and their cycles scaled."""
        (r, _, t), layer = sizes.tile, self._layer
        m, n, bits = (
            min(sizes.m, TALL * r),
            min(sizes.n, WIDE * t),
            layer.weights.bits if layer.weights else 16,
        )
        low, high, unpacking = (
            _probe(self._target, m, k, n, width, layer.transposed, choice.form)
            for k, width in ((_PROBE, 16), (2 * _PROBE, 16), (_PROBE, bits))
        )
        products = ceil_div(sizes.m, m) * (low + (high - low) * (sizes.k / _PROBE - 1))
        return sizes.n / n * (products + (unpacking - low) * sizes.k / _PROBE)

    def _rights(self, choice: _Choice, lefts: Offsets, terms: Offsets) -> Blocks:
        """The blocks of a tensor B start at [batch, block of columns, chunk]."""
        assert self._b
        buffer, loops = self._b
        depth, width, pitch = round_up(choice.depth, PAIR), choice.width * choice.split, loops.strides[-2]
        pitch = pitch or round_up(loops.sizes[-1], PAIR)  # it has one row
        across, down = (pitch, 1) if self._layer.transposed else (1, pitch)
        found = (
            loops.offset
            + self._batch[:, 2, np.newaxis, np.newaxis]
            + lefts[:, np.newaxis] * across
            + terms * down
        )
        sizes = (width, depth) if self._layer.transposed else (choice.depth, width)
        # An odd number of columns is rounded up, so a transposed B is read a row too far.
        buffer.size = max(buffer.size, int(found.max()) + pitched(*sizes, pitch).end)
        return Blocks(buffer, found, sizes, (pitch, 1))

    def _weights(self, packing: Packing, choice: _Choice, lefts: Offsets, chunks: Offsets) -> Blocks:
        """Weights lie in DRAM block by block, at [batch, block of columns, chunk], in the multiplier's tiles."""
        layer, size = self._layer, packing.size * choice.split
        shape = len(self._batch), len(lefts), len(self._taps) * len(chunks)
        outputs, inputs = layer.target.sizes[-1], layer.inputs[0].shape[-1]
        pitch = round_up(inputs, PAIR) if self._run > inputs else inputs  # of the taps in a run
        within = np.arange(packing.sizes.k)
        places = chunks[:, np.newaxis] + within
        is_new = places >= np.arange(len(chunks))[:, np.newaxis] * round_up(choice.depth, PAIR)
        is_term = is_new & (within < choice.depth) & (places < self._run) & (places % pitch < inputs)
        first = np.arange(len(self._taps))[:, np.newaxis, np.newaxis] * (self._run // pitch)
        terms = np.where(is_term, (first + places // pitch) * inputs + places % pitch, -1).reshape(
            shape[2], -1
        )
        within = np.arange(packing.sizes.n)
        places = (lefts[:, np.newaxis] + np.arange(choice.split) * choice.width)[..., np.newaxis] + within
        first = np.arange(shape[0]).reshape(-1, 1, 1, 1) * outputs
        filters = np.where((within < choice.width) & (places < outputs), first + places, -1)
        buffer = self._storage.add(
            f"{layer.name}.weights", layer, prod(shape) * size, lambda: packing.packed(filters, terms)
        )
        return Blocks(buffer, np.arange(prod(shape)).reshape(shape) * size, (size,), (1,))

    def _setup(
        self, choice: _Choice, packing: Packing | None, chunks: int, rounds: tuple[Round, ...]
    ) -> Setup:
        layer, target, (r, s, t) = self._layer, self._target, self._tiles[choice.form]
        m, k, n, *_ = self._sizes(choice)
        rows, depth = prod(choice.sides), round_up(choice.depth, PAIR)
        _, right, _, local = self._rooms(choice)
        part = right // choice.split
        arguments: dict[str, object] = {"m": m, "k": k, "n": n, "inner": choice.depth, "form": choice.form}
        fields = packing.offsets if packing else {"b": 0}
        if packing:
            column = Relay((linear(right),), (linear(right),))
            arguments |= packing.arguments
        elif layer.transposed:
            column = Relay(
                (pitched(choice.width * choice.split, depth, k),), (_tiles(n * choice.split, k, t, s),)
            )
            arguments["transposed"] = True
        else:
            parts = Strided(0, (choice.depth, choice.split, choice.width), (n, k * n, 1))
            column = Relay((parts,), (_tiles(k * choice.split, n, s, t),))
        uses = {
            name: Use(name, "column", offset, part * (choice.split > 1)) for name, offset in fields.items()
        }
        uses |= {
            "a": Use("a", "row"),
            "sums": Use("sums", "local"),
            "weights": Use("weights", "local", target.aligned(_SUM * m * n)),
            "out": Use("out", "result"),
        }

        def step(kernel: str, **given: object) -> Step:
            code = target.code(kernel, layer.location, **given)
            return Step(code, tuple(uses[operand.name] for operand in code.program.operands))

        return Setup(
            row=Relay((pitched(rows, depth, k),), (_tiles(m, k, r, s),)),
            column=column,
            result=Relay((_tiles(m, n, r, t),), (pitched(rows, choice.width, n),) * target.rows),
            result_copies=1,
            local=local,
            start=step("block_clear", size=m * n) if chunks > 1 else None,
            each=step("block_product", **arguments, accumulate=chunks > 1),
            finish=step(
                "block_finish",
                m=m,
                n=n,
                form=choice.form,
                bias="bias" in fields,
                **with_finite_padding(layer.finish, layer.shape[-1]),
            ),
            chunks=chunks,
            rounds=rounds,
        )


@lru_cache(maxsize=256)
def _probe(target: Target, m: int, k: int, n: int, bits: int, transposed: bool, form: Form) -> float:
    keys = {"m": m, "k": k, "n": n, "bits": bits, "transposed": transposed, "form": form}
    return target.code("block_product", Location("layers"), accumulate=True, **keys).ideal_cost.busy


def _tiles(rows: int, columns: int, tall: int, wide: int) -> Strided:
    """The loops visit a row-major matrix tile by tile."""
    return Strided(0, (rows // tall, columns // wide, tall, wide), (tall * columns, wide, columns, 1))


def _spread(found: Offsets, like: Offsets) -> Offsets:
    return np.broadcast_to(found, like.shape).reshape(-1)
