"""The kernels of whole networks are held to NumPy, within two steps of a bfloat16."""

from math import erf

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.helpers import bfloat16
from tests.kernel.bench import Bench, core

RANDOM = np.random.default_rng(0)
ROUNDING = 2 * 2**-7  # two steps of a bfloat16, where they are widest


def normal(*shape, spread=1.0):
    return bfloat16(RANDOM.normal(0, spread, shape))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ERF = np.vectorize(erf)
FUNCTIONS = {
    "abs": np.abs,
    "leaky_relu": lambda x: np.where(x < 0, 0.01 * x, x),
    "hard_swish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "sigmoid": sigmoid,
    "silu": lambda x: x * sigmoid(x),
    "gelu": lambda x: x / 2 * (1 + ERF(x / np.sqrt(2))),
    "tanh": np.tanh,
    "erf": ERF,
    "elu": lambda x: np.where(x < 0, 0.01 * np.expm1(x), x),
    "softplus": lambda x: np.logaddexp(0, x),
    "mish": lambda x: x * np.tanh(np.logaddexp(0, x)),
    "exp": np.exp,
    "log": np.log,
    "sqrt": np.sqrt,
    "rsqrt": lambda x: x**-0.5,
    "reciprocal": np.reciprocal,
}


@pytest.mark.parametrize("function", FUNCTIONS)
def test_each_function(function):
    x = bfloat16(np.geomspace(1e-6, 80, 150))
    x = x if function in ("sqrt", "rsqrt", "log") else np.concatenate([x, -x])
    bench = Bench("activation", size=len(x), function=function)
    assert_allclose(bench(x), FUNCTIONS[function](x), ROUNDING, 1e-3 if function == "gelu" else 1e-7)
    assert not bench.schedule.warnings


def test_an_activation_scales_clips_and_rounds_to_steps():
    x = normal(40, spread=3)
    found = Bench("activation", size=40, scale=2, offset=1, low=-2.25, high=6, step=0.75)(x)
    assert_allclose(found, np.rint(np.clip(2 * x + 1, -2.25, 6) / 0.75) * 0.75)


@pytest.mark.parametrize(
    ("operation", "extents"),
    [("add", ("whole", "row")), ("subtract", ("column", "whole")), ("divide", ("whole", "column"))],
)
def test_arithmetic_broadcasts(operation, extents):
    a, b = (normal(*{"whole": (3, 20), "row": (20,), "column": (3, 1)}[extent]) for extent in extents)
    found = Bench("arithmetic", operation=operation, size=20, batch=3, extents=extents)(a, b)
    assert_allclose(found.reshape(3, 20), getattr(np, operation)(a, b), ROUNDING)


@pytest.mark.parametrize("name", ["layer_norm", "rms_norm"])
def test_normalisation(name):
    x, gain, bias = bfloat16(normal(3, 37) + 5), normal(37), normal(37)
    centred = x - x.mean(1, keepdims=True) * (name == "layer_norm")
    expected = centred / np.sqrt((centred**2).mean(1, keepdims=True) + 1e-5) * gain + bias
    found = Bench(name, size=37, batch=3, gain=gain, bias=bias)(x)
    assert_allclose(found.reshape(3, 37), expected, ROUNDING, 0.02)


def test_rope_multiplies_by_complex_turns():
    x, turns = normal(2, 2, 24), normal(2, 2, 24)
    expected = (x[:, 0] + 1j * x[:, 1]) * (turns[:, 0] + 1j * turns[:, 1])
    found = Bench("rope", size=48, batch=2)(x, turns).reshape(2, 2, 24)
    assert_allclose(found, np.stack([expected.real, expected.imag], 1), ROUNDING, 1e-6)


def tiled(matrix, rows, columns):
    return matrix.reshape(-1, rows, matrix.shape[1] // columns, columns).swapaxes(1, 2)


@pytest.mark.parametrize(("machine", "width"), [("npu1", 4), ("npu2", 8)])
def test_a_block_product_ignores_what_lies_past_its_inner_size(machine, width):
    a, b = normal(12, 24), normal(24, 40)
    expected = a[:, :19] @ b[:19]
    a[:, 19:] = b[19:] = np.nan
    bench = Bench("block_product", core(machine), m=12, k=24, n=40, inner=19)
    assert_allclose(bench(tiled(a, 4, 8), tiled(b, 8, width)), tiled(expected, 4, width).ravel(), atol=1e-5)
