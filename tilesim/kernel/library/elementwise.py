"""These kernels treat each element alone."""

from tilesim.dsl import (
    Array,
    Builder,
    DType,
    Rounding,
    Saturation,
    bfloat16,
    kernel,
    maximum,
    minimum,
    mul,
)
from tilesim.kernel.library.common import (
    Narrowing,
    elementwise_shapes,
    load,
    product_type,
    read_or_zeros,
    require_positive,
    store,
    strips,
)


@kernel
def copy(
    k: Builder, dtype: DType, size: int, rounding: Rounding = "floor", saturation: Saturation = "none"
) -> None:
    """Copies `in` to `out`, unchanged."""
    source, target = k.input("in", dtype, size), k.output("out", dtype, size)
    k.axis("size", size)
    for start, count in strips(k, size, k.lanes(dtype)):
        store(target, start, load(source, start, count))


@kernel
def add(
    k: Builder,
    dtype: DType,
    size: int,
    dtype_out: DType | None = None,
    shift: int = 0,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """Computes `a + b`, exact in the accumulator and then narrowed."""
    narrow = Narrowing(dtype_out or dtype, shift, rounding, saturation)
    a, b, out = k.input("a", dtype, size), k.input("b", dtype, size), k.output("out", narrow.dtype, size)
    wraps = not dtype.is_float and (narrow.dtype, shift, saturation) == (dtype, 0, "none")
    k.axis("size", size)
    for start, count in strips(k, size, k.lanes(dtype)):
        x, y = load(a, start, count), load(b, start, count)
        store(out, start, x + y if wraps else narrow(x.widen() + y.widen()))


@kernel
def multiply(
    k: Builder,
    dtype: DType,
    size: int,
    dtype_b: DType | None = None,
    dtype_out: DType | None = None,
    shift: int = 0,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """Computes `a * b`, narrowed. The output has the wider of the two types, unless `dtype_out` is given."""
    dtype_b = dtype_b or dtype
    narrow = Narrowing(dtype_out or product_type(dtype, dtype_b), shift, rounding, saturation)
    a, b, out = k.input("a", dtype, size), k.input("b", dtype_b, size), k.output("out", narrow.dtype, size)
    (lanes, _), into = next(iter(elementwise_shapes(k, dtype, dtype_b).items()))
    k.axis("size", size)
    for start, count in strips(k, size, lanes):
        store(out, start, narrow(mul(load(a, start, count), load(b, start, count), into)))


@kernel
def bias_relu6(
    k: Builder,
    size: int,
    bias: Array | None = None,
    batch: int = 1,
    dtype: DType = bfloat16,
    dtype_in: DType | None = None,
    rounding: Rounding = "floor",
    saturation: Saturation = "none",
) -> None:
    """Adds `bias` to each of `batch` rows, and clips to 0..6."""
    require_positive(k, size=size, batch=batch)
    k.axis("batch", batch)
    dtype_in = dtype_in or dtype
    k.require(dtype.is_float and dtype_in.is_float, "`dtype` and `dtype_in` must be bfloat16 or float32")
    source, target = k.input("in", dtype_in, batch * size), k.output("out", dtype, batch * size)
    offsets = k.constant("bias", dtype, read_or_zeros(bias, dtype, size))
    for row in k.loop(0, batch * size, size):
        for start, count in strips(k, size, k.lanes(bfloat16)):
            total = (load(source, row + start, count) + load(offsets, start, count)).narrow(
                dtype, 0, rounding
            )
            store(target, row + start, minimum(maximum(total, 0), 6))
