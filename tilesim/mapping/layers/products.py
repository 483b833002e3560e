"""A matrix product is cut into blocks. A row of cores shares a block of A, and a column shares one of B.

Where A has too few rows for the grid, every row of cores gets the same block of A, and a part of B's.
"""

from collections.abc import Iterator
from itertools import product
from math import gcd, prod
from typing import NamedTuple

import numpy as np

from tilesim.mapping.layers.network import PAIR, Product, Strided, View, round_up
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
    ceil_div,
    lengths,
    linear,
    origins,
    pitched,
    shares,
    starts,
)
from tilesim.mapping.layers.storage import Storage

_MOST_ROWS = 128  # of a block of A
_WIDTHS = 8, 16, 32, 48, 64, 128  # of a core's part of B
_DEPTHS = 16, 32, 48, 64, 96, 128, 256, 512  # the most terms of a sum that one call adds
_SUM = 2  # a float32 takes the room of so many elements


class _Choice(NamedTuple):
    sides: tuple[int, ...]  # of a block of A, along its tiled axes
    depth: int  # terms in a chunk
    width: int  # columns of B for each core
    split: int  # cores that share a column's block of B, each taking `width` of it


def plan_product(layer: Product, storage: Storage, target: Target) -> Plan:
    return _Product(layer, storage, target).plan()


class _Product:
    def __init__(self, layer: Product, storage: Storage, target: Target) -> None:
        self._layer, self._storage, self._target = layer, storage, target
        self._a, self._c = storage.locate(layer.inputs[0]), storage.locate(View(layer, layer.target))
        self._b = None if layer.weights else storage.locate(layer.inputs[1])
        a, c, rank = self._a.loops, self._c.loops, len(layer.target.sizes) - 1
        self._tile = target.tile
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
        choice = min(self._choices(), key=self._estimate, default=None)
        if choice is None or self._estimate(choice) == np.inf:
            raise self._target.too_large(
                self._layer, "a row of odd length" if self._run % PAIR else "a block"
            )
        layer, target = self._layer, self._target
        depth, chunks = (
            round_up(choice.depth, PAIR),
            origins(round_up(self._run, PAIR), round_up(choice.depth, PAIR)),
        )
        terms = (self._taps[:, np.newaxis] + chunks).reshape(-1)
        tiles = starts([*self._outer, *self._tiled], [*[1] * len(self._outer), *choice.sides], 2)
        lefts = origins(self._n, choice.width * choice.split)
        by_row = (
            [np.arange(len(tiles))] * choice.split if choice.split > 1 else shares(len(tiles), target.rows)
        )
        by_column = shares(len(lefts), target.columns)
        shape = len(self._batch), len(by_row[0]), len(by_column[0]), len(terms)
        times = np.arange(prod(shape)).reshape(shape)
        batch = self._batch[:, np.newaxis, np.newaxis, np.newaxis]
        c_strides, a_strides = ([axis.strides[n] for axis in self._tiled] for n in range(2))

        rows = []
        for share in by_row:
            own = times[:, : len(share)]
            found = self._a.loops.offset + batch[..., 0] + tiles[share, 1, np.newaxis, np.newaxis] + terms
            blocks = Blocks(self._a.buffer, _spread(found, own), (*choice.sides, depth), (*a_strides, 1))
            rows.append(Traffic((blocks,), own.reshape(-1)))

        packing = Packing(layer.weights, self._sizes(choice), target) if layer.weights else None
        rights = (
            self._weights(packing, choice, lefts, by_column, chunks)
            if packing
            else self._rights(choice, lefts, terms)
        )
        columns, results = [], []
        takers = by_row[:1] if choice.split > 1 else by_row
        tops = np.full((shape[1], len(takers)), -1)
        for row, share in enumerate(takers):
            tops[: len(share), row] = tiles[share, 0]
        for share in by_column:
            own = times[:, :, : len(share)]
            found = _spread(rights.starts[:, np.newaxis, share], own)
            columns.append(Traffic((rights._replace(starts=found),), own.reshape(-1)))
            found = self._c.loops.offset + batch[..., 1] + tops[:, np.newaxis] + lefts[share, np.newaxis]
            kept = np.broadcast_to(tops[:, np.newaxis] >= 0, found.shape)
            sizes, strides = (choice.split, *choice.sides, choice.width), (choice.width, *c_strides, 1)
            ends = np.broadcast_to(own[..., -1:], found.shape)[kept]
            results.append(Traffic((Blocks(self._c.buffer, found[kept], sizes, strides),), ends))

        rounds = tuple(
            Round(sum(down < len(share) for share in by_row), sum(across < len(share) for share in by_column))
            for _, down, across in np.ndindex(*shape[:3])
        )
        macs = layer.target.count * prod(layer.inputs[0].shape[-1 - layer.taps :])
        return Plan(layer, self._setup(choice, packing, len(terms), rounds), rows, columns, results, macs)

    def _choices(self) -> Iterator[_Choice]:
        r, _, t = self._tile
        options = [lengths(axis.size, _MOST_ROWS, r if len(self._tiled) == 1 else 1) for axis in self._tiled]
        blocks = [sides for sides in product(*options) if prod(sides) <= _MOST_ROWS]
        fullest = max(map(prod, blocks))
        widths = {min(self._n, round_up(width, t)) for width in _WIDTHS}
        for sides, depth, width in product(blocks, self._depths(), sorted(widths)):
            if prod(sides) >= min(fullest // 2, 2 * r):
                yield _Choice(sides, depth, width, 1)
            if (
                prod(sides) == fullest <= 2 * r
                and not width % t
                and self._n >= width * self._target.rows > width
            ):
                yield _Choice(sides, depth, width, self._target.rows)

    def _depths(self) -> set[int]:
        """Chunks of weights may overlap, as zeros cancel the repeats. Those of a tensor, or of groups, may not."""
        run, weights = round_up(self._run, PAIR), self._layer.weights
        if weights and weights.groups == 1:
            found = {
                lengths(run, most, 2 * self._tile[1])[-1] for most in _DEPTHS if most >= 2 * self._tile[1]
            }
        elif weights:
            group = run // weights.groups
            found = {n for n in range(1, _DEPTHS[-1] + 1) if run % n == 0 and gcd(n, group) == min(n, group)}
            found = {n for n in found if n % (2 * self._tile[1]) == 0}
        elif self._run % PAIR:
            found = {run}
        else:
            found = {max(n for n in range(PAIR, most + 1, PAIR) if run % n == 0) for most in _DEPTHS}
        return {self._run if depth == run else depth for depth in found}

    def _sizes(self, choice: _Choice) -> Sizes:
        (r, s, t), weights = self._tile, self._layer.weights
        stacked = 2 if weights and weights.bits == 4 else 1
        k, n = round_up(choice.depth, s * stacked), round_up(choice.width, t)
        groups = max(1, choice.depth * weights.groups // self._run) if weights else 1
        return Sizes(round_up(prod(choice.sides), r), k, n, groups, self._tile)

    def _rooms(self, choice: _Choice) -> tuple[int, int, int, int]:
        """The result is the room of a block of A, one of B, a result, and what stays in the core."""
        sizes, weights = self._sizes(choice), self._layer.weights
        right = Packing(weights, sizes, self._target).size if weights else sizes.k * sizes.n
        unpacked = sizes.k * sizes.n if weights and weights.bits < 16 else 0
        local = self._target.aligned(_SUM * sizes.m * sizes.n) + unpacked
        return sizes.m * sizes.k, right * choice.split, sizes.m * sizes.n, local

    def _estimate(self, choice: _Choice) -> float:
        """The layer takes about so many cycles, or for ever if its blocks don't fit."""
        target, sizes = self._target, self._sizes(choice)
        left, right, result, local = self._rooms(choice)
        if target.footprint(left, right, result, 1, local) > target.room:
            return np.inf
        counts = (ceil_div(axis.size, side) for axis, side in zip(self._tiled, choice.sides, strict=True))
        tiles, lefts = (
            prod(counts) * prod(a.size for a in self._outer),
            ceil_div(self._n, choice.width * choice.split),
        )
        downs = tiles if choice.split > 1 else ceil_div(tiles, target.rows)
        rows, columns = choice.split * min(tiles, target.rows // choice.split), min(lefts, target.columns)
        acrosses, chunks = ceil_div(lefts, columns), len(self._taps) * ceil_div(self._run, choice.depth)
        multiplies = sizes.m * sizes.k * sizes.n / target.core_macs
        call = multiplies + 4 * local / target.lanes + BLOCK_CYCLES
        each_round = max(
            chunks * max(call, left / target.stream_rate, right / target.stream_rate) + result / target.lanes,
            rows * result / target.stream_rate,
        )
        moved = (
            tiles * choice.split * acrosses * prod(choice.sides) * sizes.k + downs * lefts * right
        ) * chunks
        steady = len(self._batch) * max(downs * acrosses * each_round, moved / target.dram_rate)
        ends = (2 * max(left, right) + (rows + 1) * result) / target.stream_rate
        return steady + ends + target.setup_cycles(columns, 2)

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

    def _weights(
        self, packing: Packing, choice: _Choice, lefts: Offsets, by_column: list[Offsets], chunks: Offsets
    ) -> Blocks:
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
        layer, target, (r, s, t) = self._layer, self._target, self._tile
        m, k, n, *_ = self._sizes(choice)
        rows, depth = prod(choice.sides), round_up(choice.depth, PAIR)
        _, right, _, local = self._rooms(choice)
        part = right // choice.split
        arguments: dict[str, object] = {"m": m, "k": k, "n": n, "inner": choice.depth}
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
            first=step("block_product", **arguments),
            further=step("block_product", **arguments, accumulate=True) if chunks > 1 else None,
            finish=step("block_finish", m=m, n=n, bias="bias" in fields, **layer.finish),
            chunks=chunks,
            rounds=rounds,
        )


def _tiles(rows: int, columns: int, tall: int, wide: int) -> Strided:
    """The loops visit a row-major matrix tile by tile."""
    return Strided(0, (rows // tall, columns // wide, tall, wide), (tall * columns, wide, columns, 1))


def _spread(found: Offsets, like: Offsets) -> Offsets:
    return np.broadcast_to(found, like.shape).reshape(-1)
