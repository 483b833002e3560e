"""These plain float32 kernels for an FPGA take an element at a time. Matrices are row-major."""

from collections.abc import Callable

from tilesim.dsl import Builder, Value, exp, float32, kernel, maximum, minimum
from tilesim.kernel.library.common import require_positive


@kernel
def matmul(k: Builder, rows: int, inner: int, columns: int) -> None:
    """Computes `out += a @ b`, in ascending order of the inner index. The host zeroes `out`."""
    require_positive(k, rows=rows, inner=inner, columns=columns)
    a, b = k.input("a", float32, rows * inner), k.input("b", float32, inner * columns)
    out = k.output("out", float32, rows * columns)
    for i in k.loop(rows):
        for j in k.loop(columns):
            for n in k.loop(inner):
                out[i * columns + j] += a[i * inner + n] * b[n * columns + j]


@kernel
def bias(k: Builder, rows: int, columns: int) -> None:
    """Adds `bias` to each row of `data`, in place."""
    _add_bias(k, rows, columns, lambda total: total)


@kernel
def relu6(k: Builder, size: int) -> None:
    """Clips `data` to 0..6, in place."""
    data = k.output("data", float32, size)
    for i in k.loop(size):
        data[i] = _relu6(data[i])


@kernel
def bias_relu6(k: Builder, rows: int, columns: int) -> None:
    """Adds `bias` to each row of `data` and clips it to 0..6, in place and in one pass."""
    _add_bias(k, rows, columns, _relu6)
    nbytes = rows * columns * float32.bytes
    k.note(f"doing `bias` and `relu6` together saves a launch and a pass over {nbytes:,} B")


@kernel
def bias_softmax(k: Builder, rows: int, columns: int) -> None:
    """Takes the softmax of each row of `data + bias`, in place. It subtracts no maximum, so 88.7 overflows."""
    require_positive(k, rows=rows, columns=columns)
    data, offsets = k.output("data", float32, rows * columns), k.input("bias", float32, columns)
    for row in k.loop(0, data.size, columns):
        total = k.variable(k.scalar(0, float32))
        for j in k.loop(columns):
            data[row + j] = power = exp(data[row + j] + offsets[j])
            total.set(total + power)
        for j in k.loop(columns):
            data[row + j] /= total


def _add_bias(k: Builder, rows: int, columns: int, then: Callable[[Value], Value]) -> None:
    require_positive(k, rows=rows, columns=columns)
    data, offsets = k.output("data", float32, rows * columns), k.input("bias", float32, columns)
    for row in k.loop(0, data.size, columns):
        for j in k.loop(columns):
            data[row + j] = then(data[row + j] + offsets[j])


def _relu6(value: Value) -> Value:
    return minimum(maximum(value, 0), 6)
