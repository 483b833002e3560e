"""Library kernels with seeded random arguments, on every machine and on cores of other widths, against NumPy."""

import os
from random import Random

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.test_layers import convolved, pooled
from tests.kernel.test_matmul import product
from tests.kernel.test_signals import stockham
from tests.kernel.validator import validate
from tilesim.dsl import bfloat16, cint16, cint32, float32, int8, int16, int32, uint8
from tilesim.spec.diagnostics import Refused

SEEDS = range(*map(int, os.environ.get("KERNEL_SEEDS", "16").split(":")))
MACHINES = ["aie", "aie1", "npu1", "npu2", "small"]
WIDTHS = [
    {},
    {"access_bits": 512},
    {"access_bits": 128},
    {"access_bits": 256, "short_access_bits": 256},
    {"short_access_bits": 64},
    {"vector_bits": 1024},
    {"vector_bits": 1024, "access_bits": 1024},
    {"vector_bits": 256, "access_bits": 256},
    {"stream_bits": 128},
    {"lookup_lanes": 8},
    {"registers__vector": 48, "registers__accumulator": 64},
]


def narrowing(draw, dtype):
    """The shift and the modes, as a kernel's arguments."""
    if dtype.is_float:
        return {"rounding": "conv_even"}
    modes = {"rounding": draw.choice(plain.ROUNDINGS[4:]), "saturation": draw.choice(plain.SATURATIONS)}
    return {"shift": draw.randrange(12), **modes}


def data(dtype, *shape, seed=0):
    """No sum of these passes the narrowest accumulator."""
    return random(dtype, *shape, seed=seed, most=2000)


def compare(found, exact, dtype, how):
    if dtype.is_float:
        assert_allclose(found.ravel(), np.ravel(exact), rtol=2**-8 if dtype == bfloat16 else 1e-5, atol=1e-4)
    else:
        wanted = plain.srs_all(exact, how["shift"], dtype, how["rounding"], how["saturation"])
        assert_array_equal(found.ravel(), wanted.ravel())


def elementwise(draw, make):
    name, dtype = (
        draw.choice(["add", "multiply"]),
        draw.choice([int8, uint8, int16, int32, cint16, bfloat16, float32]),
    )
    size, how = draw.randint(1, 150), narrowing(draw, dtype)
    a, b = data(dtype, size), data(dtype, size, seed=1)
    wide = a.astype(float)
    exact = wide + b if name == "add" else plain.complex_product(a, b) if dtype.is_complex else wide * b
    compare(make(name, dtype=dtype, size=size, **how)(a, b), exact, dtype, how)


def matmul(draw, make):
    dtype, (m, k, n) = (
        draw.choice([int8, int16, int32, cint16, bfloat16, float32]),
        draw.choices(range(1, 25), k=3),
    )
    a, b, how = data(dtype, m, k), data(dtype, k, n, seed=1), narrowing(draw, dtype)
    compare(make("matmul", m=m, k=k, n=n, dtype=dtype, layout="rows", **how)(a, b), product(a, b), dtype, how)


def fir(draw, make):
    dtype, io = (
        draw.choice([int8, int16, int32, cint16, bfloat16, float32]),
        draw.choice(["buffer", "stream"]),
    )
    dtype_taps = dtype if dtype.is_float or dtype == int8 else int16
    size, how = 4 * draw.randint(1, 20), narrowing(draw, dtype)
    x, taps = data(dtype, 3 * size), data(dtype_taps, draw.randint(1, 40))
    bench = make("fir", dtype=dtype, dtype_taps=dtype_taps, size=size, taps=taps, io=io, **how)
    exact = np.apply_along_axis(np.convolve, 0, x.astype(float), taps)[: len(x)]
    compare(np.concatenate([bench(block) for block in np.split(x, 3)]), exact, dtype, how)


def conv2d(draw, make):
    dtype, pool = draw.choice([int8, int16, bfloat16, float32]), draw.randint(1, 2)
    window, channels, filters = (
        tuple(draw.choices(range(1, 4), k=2)),
        draw.randint(1, 12),
        draw.randint(1, 20),
    )
    patch = tuple(side - 1 + pool * draw.randint(1, 3) for side in window)
    x, weights, how = (
        data(dtype, *patch, channels),
        data(dtype, filters, channels, *window),
        narrowing(draw, dtype),
    )
    shape = {"patch": patch, "channels": channels, "filters": filters, "window": window, "pool": pool}
    found = make("conv2d", dtype=dtype, weights=weights, **shape, **how | {"saturation": "saturate"})(x)
    compare(found, pooled(convolved(x, weights, 0, 1), pool), dtype, how | {"saturation": "saturate"})


def dense(draw, make):
    dtype, inputs, outputs = (
        draw.choice([int8, int16, bfloat16, float32]),
        draw.randint(1, 90),
        draw.randint(1, 20),
    )
    x, weights, how = data(dtype, inputs), data(dtype, outputs, inputs), narrowing(draw, dtype)
    found = make("dense", dtype=dtype, inputs=inputs, outputs=outputs, weights=weights, **how)(x)
    compare(found, weights.astype(float) @ x, dtype, how)


def maxpool(draw, make):
    dtype, patch = (
        draw.choice([int8, int16, bfloat16, float32]),
        (2 * draw.randint(1, 3), 2 * draw.randint(1, 9)),
    )
    x = data(dtype, *patch, draw.randint(1, 40))
    assert_array_equal(
        make("maxpool", dtype=dtype, patch=patch, channels=x.shape[2])(x), pooled(x, 2).ravel()
    )


def softmax(draw, make):
    x = 4 * data(float32, draw.randint(1, 3), draw.randint(1, 70))
    found = make("softmax", dtype=float32, batch=len(x), size=x.shape[1])(x)
    assert_allclose(found, (np.exp(x) / np.exp(x).sum(axis=1, keepdims=True)).ravel(), rtol=2**-7)


def fft(draw, make):
    dtype, points = draw.choice([cint16, cint32]), 2 ** draw.randint(5, 8)
    x = data(dtype, points)
    found = make("fft", points=points, dtype=dtype, scratch=dtype, shift=16)(x)
    assert_array_equal(found, stockham(x, (dtype, dtype), False, 16, "floor", "none"))


KERNELS = [elementwise, matmul, fir, conv2d, dense, maxpool, softmax, fft]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_kernel_is_right_on_any_core_that_has_its_types(seed):
    """KERNEL_SEEDS=100:400 tries other seeds."""
    draw = Random(seed)
    machine, widths = MACHINES[seed % len(MACHINES)], draw.choice(WIDTHS)
    if machine == "npu2" and widths.get("access_bits") == 128:
        widths = widths | {"short_access_bits": 128}

    def make(name, **arguments):
        print(
            machine,
            widths,
            name,
            {
                key: value
                for key, value in arguments.items()
                if np.ndim(value) == 0 or key in ("patch", "window")
            },
        )
        bench = Bench(name, core(machine, **widths), **arguments)
        validate(bench)
        return bench

    try:
        KERNELS[seed % len(KERNELS)](draw, make)
    except Refused as refusal:
        assert machine == "aie1" and "cannot multiply bfloat16" in str(refusal)
