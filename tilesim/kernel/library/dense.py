"""A dense layer connects every input to every output."""

from functools import reduce
from operator import add
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tilesim.dsl import (
    Array,
    Buffer,
    Builder,
    DType,
    Index,
    Rounding,
    Saturation,
    Value,
    bfloat16,
    concat,
    kernel,
    mac,
    maximum,
)
from tilesim.kernel.library.common import (
    Narrowing,
    batched,
    ceil_div,
    load,
    pad_to,
    padded,
    require_positive,
    store,
    strips,
)
from tilesim.kernel.library.layer import Layer, multipliable, read_bias, weight_type
from tilesim.kernel.library.slide import Slide

_SUMS_AT_ONCE = 4  # enough to hide the multiplier's latency


@kernel
def dense(
    k: Builder,
    inputs: int,
    outputs: int,
    weights: Array,
    bias: Array | None = None,
    dtype: DType = bfloat16,
    dtype_in: DType | None = None,
    dtype_weights: DType | None = None,
    batch: int = 1,
    relu: bool = False,
    shift: int = 0,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """Computes `weights @ x + bias` for each of `batch` rows x; `weights` are [output, input]."""
    require_positive(k, inputs=inputs, outputs=outputs, batch=batch)
    k.axis("batch", batch)
    slide = Slide(k, patch=(1, batch), channels=inputs, filters=outputs, window=(1, 1))
    source, target = slide.input(dtype_in or dtype), slide.output(dtype)
    dtype_weights = dtype_weights or weight_type(k, source.dtype, dtype)
    values = weights.read(dtype_weights, (outputs, inputs))
    narrow = Narrowing(dtype, shift, rounding, saturation)
    if outputs > _SUMS_AT_ONCE or inputs < 8 * k.lanes(dtype_weights):
        Layer(slide, source, dtype_weights, values[:, np.newaxis], bias).run(target, narrow, relu)
        return
    # A matrix tile would be mostly padding, so the lanes run along the inputs instead.
    products = _DotProducts(k, multipliable(k, source, dtype_weights), dtype_weights, values)
    offsets = k.constant("bias", *read_bias(bias, dtype_weights, outputs))
    for row in k.loop(batch):
        sums = products.of_row(row)
        result = narrow(sums + load(offsets, 0, outputs).widen(sums.dtype))
        store(target, row * outputs, maximum(result, 0) if relu else result)
    k.count_macs(slide.macs)


class _DotProducts:
    def __init__(self, k: Builder, source: Buffer, dtype: DType, weights: NDArray[Any]) -> None:
        self.k, self.source = k, source
        self.outputs, self.inputs = weights.shape
        (self.lanes, _), self.accumulator = next(iter(k.shapes("elementwise", source.dtype, dtype).items()))
        self.chains = 1 if dtype.bits == 32 else ceil_div(_SUMS_AT_ONCE, self.outputs)
        # Alternate vectors go in two operands, to feed both load units.
        vectors = (
            pad_to(weights, 1, 2 * self.lanes).reshape(self.outputs, -1, 2, self.lanes).transpose(2, 1, 0, 3)
        )
        self.weights = [
            k.constant(f"weights_{name}", dtype, v) for name, v in zip(("even", "odd"), vectors, strict=True)
        ]

    def of_row(self, row: Index) -> Value:
        """Returns an accumulator with one lane an output."""
        k, lanes = self.k, self.lanes
        sums = [
            [k.variable(k.zeros(self.accumulator, lanes)) for _ in range(self.chains)]
            for _ in range(self.outputs)
        ]
        for start, count in strips(k, self.inputs, 2 * lanes * self.chains):
            for chain, pair in enumerate(batched(range(0, count, lanes), 2)):
                xs = [self._inputs(row * self.inputs + start + at, min(lanes, count - at)) for at in pair]
                for output, chains in enumerate(sums):
                    place = (start // 2 + chain * lanes) * self.outputs + output * lanes
                    ws = [load(half, place, lanes) for half in self.weights[: len(xs)]]
                    chains[chain].set(mac(chains[chain], xs, ws))
        return concat(reduce(add, chains).sum() for chains in sums)

    def _inputs(self, index: Index, count: int) -> Value:
        return padded(load(self.source, index, count, self.lanes), count, 0)
