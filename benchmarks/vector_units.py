"""How fast the vector units run on one host thread, beside the best NumPy form of the same arithmetic.

Each kernel is called once for each firing: from native code, as the compiled engine calls it, and from Python, as
SimPy does. The targets are for the first.
"""

import os

os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["MKL_NUM_THREADS"] = "1"

import ctypes
import timeit
from dataclasses import dataclass

import numba
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tilesim.dsl import bfloat16, float32, int8, int32, uint8
from tilesim.dsl.trace import trace
from tilesim.kernel import vector
from tilesim.kernel.library import LIBRARY
from tilesim.machine.load import load_machine
from tilesim.spec.diagnostics import Location

RANDOM = np.random.default_rng(0)


@dataclass
class Weights:
    def read(self, dtype, shape):
        return RANDOM.uniform(-1, 1, shape).astype(np.float32)


def rates(macs, *works):
    """The GMAC/s of each in its best run. They take turns, so that a busy moment slows both."""
    rounds = [[timeit.timeit(work, number=1) for work in works] for _ in range(100)]
    return [macs / min(times) / 1e9 for times in zip(*rounds, strict=True)]


def repeat(function, frame, calls):
    for _ in range(calls):
        function(frame)


natively = numba.njit(repeat)


def firings(name, calls, **arguments):
    program = trace(LIBRARY[name], load_machine("aie").core, arguments, Location(__file__))
    memories = [np.zeros(operand.padded_bytes, np.uint8) for operand in program.operands]
    for operand, memory in zip(program.operands, memories, strict=True):
        if operand.role == "in":
            memory[: operand.nbytes] = operand.dtype.pack(RANDOM.integers(0, 100, operand.size))
        elif operand.initial:
            memory[: operand.nbytes] = np.frombuffer(operand.initial, np.uint8)
    compiled, regions = (
        vector.load(program),
        dict(zip((o.name for o in program.operands), memories, strict=True)),
    )
    constants = [operand.name for operand in program.operands if operand.role == "constant"]
    frame = compiled.frame(regions, vector.CoreState(), constants)
    pointer = ctypes.cast(compiled.function, ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64))
    return lambda: natively(pointer, frame.address, calls), lambda: repeat(
        compiled.function, frame.address, calls
    )


def convolution(dtype_in, rows, columns, channels):
    """16 filters of 6x6 at stride 2, with ReLU and 2x2 pooling."""
    image = RANDOM.integers(0, 100, (rows, columns, channels)).astype(dtype_in.array)
    weights = Weights().read(float32, (36 * channels, 16))
    height, width = (rows - 4) // 4, (columns - 4) // 4

    def with_numpy():
        windows = sliding_window_view(image.astype(np.float32), (6, 6, channels))[
            : 4 * height : 2, : 4 * width : 2
        ]
        sums = (windows.reshape(-1, 36 * channels) @ weights).reshape(height, 2, width, 2, 16)
        by_row = np.maximum(sums[:, 0], sums[:, 1])
        return np.maximum(np.maximum(by_row[:, :, 0], by_row[:, :, 1]), 0)

    shape = {"patch": (8, 8), "channels": channels, "filters": 16, "window": (6, 6), "stride": 2, "pool": 2}
    ours = firings("conv2d", height * width, dtype_in=dtype_in, relu=True, weights=Weights(), **shape)
    return rates(height * width * 4 * weights.size, *ours, with_numpy)


def gemm(dtype, dtype_out):
    """512x512x512. NumPy is fastest through float32 BLAS, which is exact for int8 at this size."""
    a, b = RANDOM.integers(-128, 128, (2, 512, 512)).astype(dtype.array)
    ours = firings("matmul", 512, m=64, k=64, n=64, dtype=dtype, dtype_out=dtype_out, accumulate=8)
    return rates(512**3, *ours, lambda: (a.astype(np.float32) @ b.astype(np.float32)).astype(dtype_out.array))


def main():
    cases = {
        "conv2d 580x196x1, uint8 to bfloat16": (1.5, convolution(uint8, 196, 580, 1)),
        "conv2d 144x48x16, bfloat16": (1.5, convolution(bfloat16, 48, 144, 16)),
        "matmul 512x512x512, int8": (1, gemm(int8, int32)),
        "matmul 512x512x512, bfloat16": (1, gemm(bfloat16, float32)),
    }
    print(f"{'GMAC/s on one thread':<38}{'native':>8}{'Python':>8}{'NumPy':>8}{'ratio':>8}  target")
    for name, (target, (native, python, numpy)) in cases.items():
        verdict = f"{target}x: {'met' if native >= target * numpy else 'missed'}"
        print(f"{name:<38}{native:>8.1f}{python:>8.1f}{numpy:>8.1f}{native / numpy:>7.2f}x  {verdict}")


if __name__ == "__main__":
    main()
