"""A mistake in a kernel is reported at its line, with a stable code and no traceback."""

import inspect

import numpy as np
import pytest

from tests.kernel.bench import USED_AT, Bench, random
from tilesim.dsl import (
    acc32,
    bfloat16,
    concat,
    float32,
    int8,
    int16,
    int32,
    mac,
    mmul,
    mul,
    select,
    uint8,
)
from tilesim.spec.diagnostics import Invalid, Location, Refused, Rejected


def rejection(function, **arguments):
    with pytest.raises(Rejected) as caught:
        _ = Bench(function, **arguments).schedule
    (diagnostic,) = caught.value.diagnostics
    return type(caught.value), diagnostic


def marked_line(function):
    lines, first = inspect.getsourcelines(function)
    return Location(
        __file__, first + next(n for n, line in enumerate(lines) if line.rstrip().endswith("# here"))
    )


ONE_LINERS = [
    ("kernel-bounds", "`x` has 64 elements, but this reaches [79]", lambda k, x, y: x.load(48, 32)),
    ("kernel-bounds", "reaches [-1]", lambda k, x, y: x[-1]),
    ("kernel-bounds", "reaches [64]", lambda k, x, y: [x[i + 1] for i in k.loop(64)]),
    ("kernel-bounds", "lanes 16 to 16 are not all in 16 lanes", lambda k, x, y: x.load(0, 16)[16]),
    (
        "kernel-alignment",
        "multiple of 16 elements",
        lambda k, x, y: [x.load(i, 16) for i in k.loop(0, 32, 8)],
    ),
    ("kernel-alignment", "multiples of 128 bits", lambda k, x, y: y.store(0, x.load(0, 3))),
    ("kernel-type", "`narrow` it first", lambda k, x, y: y.store(0, x.load(0, 16).widen())),
    ("kernel-type", "16 lanes of int16 and 32 lanes of int16", lambda k, x, y: x.load(0, 16) + x.load(0, 32)),
    ("kernel-type", "with `mul` or `mac`", lambda k, x, y: x.load(0, 16) * 2),
    ("kernel-type", "40000 is not a value of int16", lambda k, x, y: x.load(0, 16) + 40000),
    ("kernel-type", "0.5 is not a value of int16", lambda k, x, y: mul(x.load(0, 16), 0.5)),
    ("kernel-type", "an accumulator or None", lambda k, x, y: mac(x.load(0, 16), x.load(0, 16), 1)),
    (
        "kernel-type",
        "takes 16 lanes in `b`",
        lambda k, x, y: mmul(None, x.load(0, 16), x.load(0, 8), (4, 4, 4)),
    ),
    ("kernel-type", "mean `conv_even`", lambda k, x, y: k.zeros(acc32, 8).narrow(int8, 1, "conv_evn")),
    ("kernel-type", "from 0 to 31, not 32", lambda k, x, y: k.zeros(acc32, 8).narrow(int8, 32)),
    ("kernel-type", "not an accumulator for bfloat16", lambda k, x, y: k.zeros(acc32, 8).narrow(bfloat16)),
    ("kernel-type", "power of two", lambda k, x, y: concat([x.load(0, 3)] * 2)),
    ("kernel-type", "a mask of as many", lambda k, x, y: select([True], x.load(0, 16), 0)),
    ("kernel-type", "an index is an integer", lambda k, x, y: x[1.5]),
    ("kernel-type", "holds a scalar int32", lambda k, x, y: k.variable(0).set(x.load(0, 16))),
    ("kernel-type", "from -128 to 127", lambda k, x, y: k.constant("t", int8, [300])),
    ("kernel-type", "cannot hold 'int8'", lambda k, x, y: k.input("z", "int8", 4)),
    ("kernel-type", "whole words of 32 bits", lambda k, x, y: k.stream_in("s", int16).get()),
    ("kernel-port", "`x` is read-only", lambda k, x, y: x.store(0, x.load(0, 16))),
    ("kernel-port", "declared twice", lambda k, x, y: k.scratch("x", int8, 4)),
    ("kernel-port", "runs the other way", lambda k, x, y: k.stream_in("s", int32).put(1)),
    ("kernel-control", "k.when", lambda k, x, y: 1 if x[0] > 0 else 2),
    ("kernel-control", "known only at run time", lambda k, x, y: range(x[0])),
    ("kernel-control", "a loop that has ended", lambda k, x, y: x[list(k.loop(4))[-1]]),
    ("kernel-control", "k.variable", lambda k, x, y: [x[i] for i in k.loop(4)][-1] + 1),
    ("kernel-error", "ZeroDivisionError", lambda k, x, y: 1 // 0),
    ("kernel-error", "ValueError", lambda k, x, y: np.zeros(3).reshape(2)),
    (
        "kernel-unsupported",
        "cannot multiply uint8 x bfloat16",
        lambda k, x, y: mul(k.zeros(uint8, 8), k.zeros(bfloat16, 8)),
    ),
    (
        "kernel-unsupported",
        "`4x4x4 into acc64`",
        lambda k, x, y: mmul(None, x.load(0, 4), x.load(0, 4), (2, 2, 2)),
    ),
    ("kernel-unsupported", "`cast` it to an integer", lambda k, x, y: k.scalar(1, float32) >> 1),
    ("kernel-unsupported", "no `//`", lambda k, x, y: x.load(0, 16) // 3),
    ("kernel-program-size", "operations", lambda k, x, y: [x[0] for _ in range(10**9)]),
]


@pytest.mark.parametrize(("code", "words", "body"), ONE_LINERS, ids=[words for _, words, _ in ONE_LINERS])
def test_one_line_mistakes(code, words, body):
    verdict, diagnostic = rejection(lambda k: body(k, k.input("x", int16, 64), k.output("y", int16, 64)))
    assert (diagnostic.code, diagnostic.location) == (code, Location(__file__, body.__code__.co_firstlineno))
    assert words in diagnostic.message
    assert verdict is (Refused if code in ("kernel-unsupported", "kernel-program-size") else Invalid)


def rebinds_in_a_loop(k):
    x, total = k.input("x", int16, 64), k.zeros(acc32, 16)
    for i in k.loop(0, 64, 16):  # here
        total = mac(total, x.load(i, 16), 2)


def rebinds_a_variable(k):
    x, total = k.input("x", int32, 64), k.variable(0)
    for i in k.loop(64):  # here
        total += x[i]


def leaves_a_loop(k):
    for _ in k.loop(4):  # here
        for _ in k.loop(4):
            break


def moves_under_a_branch(k):
    out = k.stream_out("out", int32)
    with k.when(k.input("x", int32, 1)[0]):
        out.put(1)  # here


def never_uses_a_stream(k):  # here
    k.stream_in("in", int32)


def exits(k):
    raise SystemExit(3)  # here


@pytest.mark.parametrize(
    ("function", "code", "words"),
    [
        (rebinds_in_a_loop, "kernel-control", "`total` changes in this loop"),
        (rebinds_a_variable, "kernel-control", "`total` changes in this loop"),
        (leaves_a_loop, "kernel-control", "left early"),
        (moves_under_a_branch, "kernel-unsupported", "under a branch"),
        (never_uses_a_stream, "kernel-port", "nothing moves"),
        (exits, "kernel-error", "SystemExit"),
    ],
)
def test_mistakes_of_control(function, code, words):
    _, diagnostic = rejection(function)
    assert (diagnostic.code, diagnostic.location) == (code, marked_line(function))
    assert words in diagnostic.message


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        ("copy", {"dtype": int8, "size": 0}, "would have 0 elements"),
        ("copy", {"dtype": int8}, "missing a required argument: 'size'"),
        ("fft", {"points": 1000}, "power of two from 16 to 4,096"),
        ("fft", {"points": 64, "dtype": int16}, "cint16 or cint32"),
        ("matmul", {"m": 6, "k": 8, "n": 8, "dtype": int8}, "use `layout: rows`"),
        ("matmul", {"m": 8, "k": 8, "n": 8, "dtype": int8, "block": (3, 3, 3)}, "multiple of [4, 8, 8]"),
        ("matmul", {"m": 8, "k": 8, "n": 8, "dtype": bfloat16, "shift": 2}, "shift of accfloat is 0"),
        (
            "matmul",
            {"m": 8, "k": 8, "n": 8, "dtype": bfloat16, "dtype_b": int8},
            "cannot multiply bfloat16 x int8",
        ),
        (
            "conv2d",
            {"patch": (7, 8), "window": (6, 6), "stride": 2, "pool": 2, "filters": 1, "weights": None},
            "[8, 8]",
        ),
        (
            "conv2d",
            {"patch": (8, 8), "window": (6, 6), "stride": 0, "filters": 1, "weights": None},
            "`stride` must",
        ),
    ],
)
def test_a_library_kernels_faults_are_at_the_workloads_line(name, arguments, words):
    _, diagnostic = rejection(name, **arguments)
    assert diagnostic.location == USED_AT and diagnostic.code != "kernel-error"
    assert words in diagnostic.message


def scatters(k):
    where, y = k.input("where", int32, 1), k.output("y", int16, 40)
    y.store(where[0], k.full(int16, 16, 5))  # here


def looks_up(k):
    table, y = k.constant("table", int32, range(10)), k.output("y", int32, 8)
    y.store(0, table.lookup(k.input("where", int32, 8).load(0, 8)))  # here


@pytest.mark.parametrize(
    ("function", "where", "code"),
    [
        *((scatters, [index], "kernel-bounds") for index in (48, -16, 2**31 - 16, -(2**31))),
        (scatters, [3], "kernel-alignment"),
        (looks_up, [0] * 7 + [10], "kernel-bounds"),
        (looks_up, [9, -1] * 4, "kernel-bounds"),
    ],
)
def test_an_index_from_the_data_is_checked_before_it_is_used(function, where, code):
    bench = Bench(function)
    with pytest.raises(Invalid) as caught:
        bench(where)
    (diagnostic,) = caught.value.diagnostics
    assert (diagnostic.code, diagnostic.location) == (code, marked_line(function))
    assert (bench.memories["y"].base == 0xFF).all()


def test_a_vector_may_end_in_an_operands_padding():
    assert Bench(scatters)([32]).tolist() == [-1] * 32 + [5] * 8


def test_memory_that_is_too_short_is_not_bound():
    with pytest.raises(ValueError, match="`out` needs 64"):
        Bench("copy", dtype=int8, size=33).compiled.bind([random(uint8, 64), random(uint8, 33)])
