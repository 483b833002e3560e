"""A failed `expect` names a cause that fits, and a deadlock names the count that asks for too much."""

import numpy as np
import pytest

import tilesim
from tests.helpers import bfloat16, found

RANDOM = np.random.default_rng(1)


def pair(use, a, b, dtype, expect, **arguments):
    out = "c" if use == "matmul" else "out"
    return {
        "inputs": {name: {"dtype": dtype, "size": x.size, "data": x} for name, x in {"a": a, "b": b}.items()},
        "kernels": {"k": {"use": use, "with": {"dtype": dtype, **arguments}}},
        "outputs": {"y": {"expect": expect}},
        "links": ["a -> k.a", "b -> k.b", f"k.{out} -> y"],
    }


def cause(workload):
    result = tilesim.run("aie", workload)
    assert result.status == "failed"
    return [each["message"] for each in result.report["diagnostics"] if each["code"] == "cause"]


def test_a_bfloat16_sum_that_rounds_down():
    a, b = bfloat16(RANDOM.uniform(-100, 100, (2, 64)))
    (text,) = cause(pair("add", a, b, "bfloat16", bfloat16(a + b), size=64))
    assert text == "every element matches with the rounding `conv_even` in `k`, instead of `floor`"


def test_a_shift_that_should_round_half_up():
    a, b = RANDOM.integers(-100, 100, (2, 64))
    assert "`positive_inf`" in cause(pair("multiply", a, b, "int16", (a * b + 2) >> 2, size=64, shift=2))[0]


@pytest.mark.parametrize("saturation", ["none", "saturate"])
def test_a_sum_that_wraps_on_one_side_only(saturation):
    a, b = RANDOM.integers(-30000, 30000, (2, 64))
    other = np.clip(a + b, -(2**15), 2**15 - 1) if saturation == "none" else (a + b).astype(np.int16)
    assert "saturation" in cause(pair("add", a, b, "int16", other, size=64, saturation=saturation))[0]


A, B = RANDOM.integers(-9, 9, (8, 16)), RANDOM.integers(-9, 9, (16, 32))


@pytest.mark.parametrize(
    ("b", "expect", "layout", "words"),
    [
        (B.T, A @ B, "rows", "layout of `b`: the transpose of its 32 x 16"),
        (B, (A @ B).T, "rows", "`y`, as 8 x 32, is its `expect` transposed"),
        (B, (A @ B)[::-1], "rows", "in another order"),
        (B, A @ B, "tiled", "with `layout: rows` for `k`"),
    ],
)
def test_a_matrix_in_another_layout(b, expect, layout, words):
    assert words in cause(pair("matmul", A, b, "int16", expect, m=8, k=16, n=32, layout=layout))[0]


def test_no_cause_is_made_up():
    a, b = RANDOM.integers(-100, 100, (2, 64))
    assert not cause(pair("add", a, b, "int16", a - b, size=64))


def test_a_deadlock_names_the_count_that_asks_for_too_much():
    at, fifo = [6, 3], {"memory": "m"}
    turn = [{"acquire": "full"}, {"cycles": 5, "reads": "m"}, {"release": "free"}]
    workload = {
        "inputs": {"x": {"dtype": "int32", "size": 4 * 16}},
        "outputs": {"y": {"dtype": "int32", "size": 16}},
        "memories": {name: {"at": at, "dtype": "int32", "size": 16} for name in ("m", "n")},
        "locks": {"free": {"at": at, "initial": 1}, "full": {"at": at}, "done": {"at": at}},
        "channels": {
            "fill": {"at": at, "direction": "s2mm", "repeat": "forever"}
            | {"descriptors": fifo | {"acquire": "free", "release": "full"}},
            "drain": {"at": at, "direction": "mm2s", "descriptors": {"acquire": "done", "memory": "n"}},
        },
        "cores": {"worker": {"at": at, "steps": [{"repeat": 6, "steps": turn}, {"release": "done"}]}},
        "links": ["x -> fill", "drain -> y"],
    }
    message = found(tilesim.run("aie", workload), "deadlock")[0]["message"]
    assert (
        "The count of `worker`" in message and "6 turns would take 6 credits of `full`, and 4 came" in message
    )
