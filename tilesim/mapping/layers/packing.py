"""Weights are packed ahead of time, as a compiler does: each block has all that `block_product` reads of it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tilesim.machine.dtypes import bfloat16, float32
from tilesim.mapping.layers.network import ELEMENT, Weights
from tilesim.mapping.layers.plan import Offsets, Target


class Sizes(NamedTuple):
    """A call multiplies [m, k] by [k, n], in the multiplier's tiles. Quantised weights have `groups` along k."""

    m: int
    k: int
    n: int
    groups: int
    tile: tuple[int, int, int]


class Packing:
    def __init__(self, weights: Weights, sizes: Sizes, target: Target) -> None:
        self.sizes, self._weights = sizes, weights
        fields = {
            "b": sizes.k * sizes.n * weights.bits // bfloat16.bits,
            "scales": sizes.groups * sizes.n if weights.scales else 0,
            "zeros": sizes.groups * sizes.n if weights.zeros else 0,
            "bias": sizes.n * float32.bytes // ELEMENT if weights.bias else 0,
        }
        self.offsets: dict[str, int] = {}
        self.size = 0
        for name, size in fields.items():
            if size:
                self.offsets[name] = self.size
                self.size += target.aligned(size)

    @property
    def arguments(self) -> dict[str, object]:
        weights = self._weights
        return (
            {"bits": weights.bits, "groups": self.sizes.groups, "zeros": bool(weights.zeros)}
            if weights.scales
            else {}
        )

    def packed(self, filters: Offsets, terms: Offsets) -> bytes:
        """`filters` [batch, block, core, n] and `terms` [chunk, k] index the weights, or are -1 for none."""
        weights, (_, k, n, groups, (_, s, t)) = self._weights, self.sizes
        rows, columns = filters[:, :, np.newaxis, :, np.newaxis, :], terms[:, np.newaxis, :, np.newaxis]
        values = weights.values()
        lead = np.broadcast_shapes(rows.shape, columns.shape)[:4]
        block = np.where((rows >= 0) & (columns >= 0), values[rows, columns], 0)
        fields: dict[str, NDArray[Any]] = {}
        if weights.scales:
            middle, group = 2 ** (weights.bits - 1), values.shape[1] // weights.groups
            owners = np.maximum(columns[:, :, :: k // groups], 0) // group
            fields["scales"] = bfloat16.pack(np.where(rows >= 0, weights.scales()[rows, owners], 0))
            if weights.zeros:
                zeros = weights.zeros()[rows, owners]
                block = np.where(columns >= 0, block, zeros.repeat(k // groups, axis=-2))
                fields["zeros"] = bfloat16.pack(zeros.astype(np.int16) + middle)
            block = (block.astype(np.int16) + middle).astype(np.uint8)
        tiles = block.reshape(*lead, k // s, s, n // t, t).swapaxes(-3, -2)
        if weights.bits == 4:
            tiles = tiles[..., ::2, :, :, :] | tiles[..., 1::2, :, :, :] << 4
        fields["b"] = tiles if weights.scales else bfloat16.pack(tiles)
        if weights.bias:
            fields["bias"] = float32.pack(
                np.broadcast_to(np.where(rows >= 0, weights.bias()[rows], 0), (*lead, 1, n))
            )
        packed = np.zeros((*lead, self.size * ELEMENT), np.uint8)
        for name, data in fields.items():
            start, own = self.offsets[name] * ELEMENT, data.reshape(*lead, -1)
            packed[..., start : start + own.shape[-1]] = own
        return packed.tobytes()
