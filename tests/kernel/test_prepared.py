"""Factors that are widened ahead of their multiplies give the bits of a plain sum, and are never stale."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import run, succeeded
from tests.kernel.bench import Bench, random
from tests.kernel.plain import tiled
from tilesim.dsl import bfloat16, float32, int8, int32, uint8
from tilesim.kernel.vector import host


def summed_in_turn(a, b):
    """A product of two bfloat16 numbers is exact in float64, so only each sum rounds."""
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for column, row in zip(a.T, b, strict=True):
        total = (total + np.outer(column.astype(float), row)).astype(np.float32)
    return total


def test_an_input_is_prepared_again_in_each_call(monkeypatch):
    monkeypatch.setattr(host, "PAIRS_BFLOAT16", False)  # Or the factors would need no widening.
    bench = Bench("matmul", m=32, k=24, n=12, dtype=bfloat16, dtype_out=float32)
    assert list(bench.compiled.source.copies) == ["b"]
    for seed in range(2):
        a, b = random(bfloat16, 32, 24, seed=seed), random(bfloat16, 24, 12, seed=seed)
        assert_array_equal(bench(tiled(a, 4, 8), tiled(b, 8, 4)), tiled(summed_in_turn(a, b), 4, 4).ravel())


@pytest.mark.parametrize(
    ("left", "right"), [(0, 0), (-48, -48), (-62, -62), (-70, -70), (-128, 100), (100, -128), (60, 60)]
)
def test_tiny_factors_and_subnormal_sums_keep_their_bits(left, right):
    """The exponents are the factors'. Zeros follow, which a host's dot product would flush a subnormal sum with."""
    bench = Bench("matmul", m=16, k=32, n=16, dtype=bfloat16, dtype_out=float32)
    for seed in range(4):
        a, b = (
            bfloat16.unpack(bfloat16.pack(np.ldexp(random(bfloat16, *shape, seed=seed), exponent))).reshape(
                shape
            )
            for shape, exponent in (((16, 32), left), ((32, 16), right))
        )
        a[:, 16:], b[16:] = 0, 0
        found, expected = bench(tiled(a, 4, 8), tiled(b, 8, 4)), tiled(summed_in_turn(a, b), 4, 4).ravel()
        assert_array_equal(found, expected)


@pytest.mark.parametrize(("left", "right"), [(int8, int8), (uint8, int8), (int8, uint8)])
def test_bytes_are_prepared_in_pairs_with_their_own_signs(left, right):
    bench = Bench("matmul", m=32, k=24, n=64, dtype=left, dtype_b=right, dtype_out=int32)
    # A wider register holds two rows of `a`, which takes a shuffle whether or not it is prepared.
    assert set(bench.compiled.source.copies) == ({"a", "b"} if host.LANES == 8 else {"b"})
    a, b = random(left, 32, 24), random(right, 24, 64)
    assert_array_equal(bench(tiled(a, 4, 8), tiled(b, 8, 8)), tiled(a.astype(np.int32) @ b, 4, 8).ravel())


@pytest.mark.parametrize("engine", ["simpy", "compiled"])
def test_weights_that_arrive_in_a_run_are_not_taken_for_constants(tmp_path, engine):
    a, b = random(bfloat16, 3, 32, 24), random(bfloat16, 3, 24, 12)
    shape = {"m": 32, "k": 24, "n": 12, "dtype": "bfloat16", "dtype_out": "float32"}
    data = {"a": [tiled(each, 4, 8) for each in a], "b": [tiled(each, 8, 4) for each in b]}
    workload = {
        "iterations": 3,
        "inputs": {
            n: {"dtype": "bfloat16", "size": x[0].size, "data": np.ravel(x).tolist()} for n, x in data.items()
        },
        "kernels": {"k": {"use": "matmul", "with": shape}},
        "outputs": {"c": {}},
        "links": ["a -> k.a", "b -> k.b", "k.c -> c"],
    }
    found = succeeded(run(tmp_path, workload, engine=engine, values=True)).outputs["c"]
    assert_array_equal(
        found.ravel(), np.ravel([tiled(summed_in_turn(x, y), 4, 4) for x, y in zip(a, b, strict=True)])
    )
