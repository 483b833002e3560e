"""Scalar arithmetic and conversions of every type, against Python's own numbers."""

import itertools
import math
import operator

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.validator import validate
from tilesim.dsl import (
    Value,
    acc32,
    bfloat16,
    convert,
    exp,
    float32,
    int8,
    int16,
    int32,
    scalars,
    select,
    shuffle,
    sqrt,
    uint8,
    uint16,
    uint32,
)
from tilesim.kernel.elements import float64, int64, mask, uint64
from tilesim.kernel.ir import Access
from tilesim.kernel.schedule.loops import loops
from tilesim.spec.diagnostics import Invalid

COMPARISONS = dict(
    zip(
        scalars.COMPARISONS,
        (operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt),
        strict=False,
    )
)
FLOATS = [0.0, -0.0, 1.0, -1.5, 2.5, 0.3, 300.7, -7e4, 3e9, 1e30, math.inf, math.nan]


def tabulated(dtype, rows, results):
    """Runs `results(rec, *scalars)` on each row of numbers. Returns a column for each register that it gives."""
    arity, kinds = len(rows[0]), []

    def table(k):
        rec = k._recorder
        k.input("x", uint8, len(rows) * arity * dtype.bytes)
        for i in k.loop(len(rows)):
            inputs = [rec.register(dtype, 1, scalar=True) for _ in range(arity)]
            for place, register in enumerate(inputs):
                rec.record(
                    "load",
                    register,
                    (),
                    access=Access("x", dtype.bytes, ((i * arity + place) * dtype.bytes).affine),
                )
            for place, result in enumerate(results(rec, *inputs)):
                kinds.append(result.dtype)
                y = k.output(f"y{place}", uint8, len(rows) * result.dtype.bytes)
                rec.record(
                    "store",
                    None,
                    (result,),
                    access=Access(y.name, result.dtype.bytes, (i * result.dtype.bytes).affine),
                )

    bench = Bench(table)
    assert bench.cycles > 0
    return [
        kind.unpack(column)
        for kind, column in zip(kinds, bench(dtype.pack(np.array(rows, dtype.array))), strict=True)
    ]


def edges(dtype):
    info = np.iinfo(dtype.array)
    return [n for n in (info.min, -7, -1, 1, 2, 5, 100, info.max) if n and n >= info.min]


def rounded(dtype, values):
    with np.errstate(over="ignore"):
        return plain.nearest_bfloat16(values) if dtype == bfloat16 else np.array(values, dtype.array)


@pytest.mark.parametrize("dtype", [int8, uint16, int32, uint32, int64, uint64], ids=str)
def test_integer_arithmetic(dtype):
    def quotient(a, b):
        return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)

    bits = dtype.bits
    binary = {
        "add": operator.add, "subtract": operator.sub, "multiply": operator.mul, "divide": quotient,
        "remainder": lambda a, b: a - quotient(a, b) * b, "and": operator.and_, "or": operator.or_,
        "xor": operator.xor, "maximum": max, "minimum": min, **COMPARISONS,
        "shift_left": lambda a, b: a << min(max(b, 0), bits - 1),
    }  # fmt: skip
    unary = {
        "negate": operator.neg,
        "absolute": abs,
        "leading_zeros": lambda a: bits - (a % 2**bits).bit_length(),
        "trailing_zeros": lambda a: (a & -a).bit_length() - 1,
        "count_ones": lambda a: (a % 2**bits).bit_count(),
    }
    rows = [(a, b) for a, b in itertools.product(edges(dtype), repeat=2) if b < 2**63]
    columns = tabulated(
        dtype,
        rows,
        lambda rec, a, b: (
            [scalars.binary(rec, name, a, b) for name in binary]
            + [scalars.unary(rec, name, a) for name in unary]
        ),
    )
    exact = [[f(a, b) for a, b in rows] for f in binary.values()] + [
        [f(a) for a, _ in rows] for f in unary.values()
    ]
    for name, column, numbers in zip([*binary, *unary], columns, exact, strict=True):
        assert column.tolist() == [plain.wrap(n, bits, dtype.name.startswith("u")) for n in numbers], name


@pytest.mark.parametrize("dtype", [bfloat16, float32, float64], ids=str)
def test_float_arithmetic(dtype):
    binary = {
        "add": np.add, "subtract": np.subtract, "multiply": np.multiply, "divide": np.divide, "remainder": np.fmod,
        "power": np.power, "copysign": np.copysign, "unordered": lambda a, b: np.isnan(a) | np.isnan(b), **COMPARISONS,
    }  # fmt: skip
    unary = {
        name: getattr(np, name)
        for name in [
            "absolute",
            "sqrt",
            "floor",
            "ceil",
            "trunc",
            "exp",
            "exp2",
            "log",
            "log2",
            "log10",
            "tanh",
        ]
    }
    unary |= {"negate": np.negative, "round_even": np.rint, "erf": np.vectorize(math.erf), "sin": np.sin}
    unary |= {"inverse": lambda a: 1 / a, "inverse_sqrt": lambda a: 1 / np.sqrt(a)}
    unary |= {"round": lambda a: np.copysign(np.floor(abs(a) + 0.5), a)}
    rows = rounded(dtype, list(itertools.product(FLOATS, repeat=2)))
    columns = tabulated(
        dtype,
        rows,
        lambda rec, a, b: (
            [scalars.binary(rec, name, a, b) for name in binary]
            + [scalars.unary(rec, name, a) for name in unary]
        ),
    )
    a, b = rows.astype(np.float64).T
    with np.errstate(all="ignore"):
        exact = [f(a, b) for f in binary.values()] + [f(a) for f in unary.values()]
        for name, column, numbers in zip([*binary, *unary], columns, exact, strict=True):
            # NumPy's own functions of doubles may differ from the C library's in the last bit.
            np.testing.assert_allclose(column, rounded(dtype, numbers), rtol=2**-51, err_msg=name)


@pytest.mark.parametrize("source", [int8, uint32, int64, bfloat16, float32, float64], ids=str)
def test_conversions(source):
    targets = [int8, uint16, int32, uint64, bfloat16, float32, float64]
    values = rounded(source, FLOATS).tolist() if source.is_float else edges(source)
    columns = tabulated(
        source, [[n] for n in values], lambda rec, a: [scalars.convert(rec, a, t) for t in targets]
    )
    for target, column in zip(targets, columns, strict=True):
        if target.is_float:
            assert_array_equal(column, rounded(target, values))
        elif source.is_float:
            info = np.iinfo(target.array)
            assert column.tolist() == [
                0 if math.isnan(x) else int(min(max(x, info.min), info.max)) for x in values
            ]
        else:
            assert column.tolist() == [
                plain.wrap(n, target.bits, target.name.startswith("u")) for n in values
            ]


def test_python_divides_toward_minus_infinity_and_names_a_zero_divisor():
    def divides(k):
        x, y = k.input("x", int32, 2), k.output("y", int32, 5)
        for place, result in enumerate([x[0] // x[1], x[0] % x[1], x[0] // 3, x[0] % -3, 50 // x[1]]):
            y[place] = result

    bench = Bench(divides)
    validate(bench)
    for a, b in itertools.product([-7, -6, 0, 7], [-3, -1, 2, 9]):
        assert bench([a, b]).tolist() == [a // b, a % b, a // 3, a % -3, 50 // b]
    with pytest.raises(Invalid, match="kernel-divide"):
        bench([1, 0])


def normalise(k):
    x, y = k.input("x", int16, 16), k.output("y", float32, 16)
    squares = k.variable(k.scalar(0.5, float32))
    for i in k.loop(16):
        squares.set(squares + x[i].cast(float32) * x[i])
    scale = exp(k.scalar(1)) / sqrt(squares / 16)
    for i in k.loop(16):
        y[i] = x[i] * scale


def test_scalar_floats_in_python_cost_their_routines():
    bench, x = Bench(normalise), random(int16, 16, most=100)
    validate(bench)
    squares = np.float32(0.5 + np.sum(x.astype(int) ** 2))
    assert_array_equal(bench(x), x * (np.float32(math.e) / np.sqrt(squares / np.float32(16))))
    slower = Bench(
        normalise, core(instructions__float_multiply__latency=81, instructions__float_sqrt__latency=250)
    )
    table = bench.core.instructions
    assert (
        slower.cycles - bench.cycles
        == 32 * (81 - table["float_multiply"].latency) + 250 - table["float_sqrt"].latency
    )
    assert {loop.bound for loop in loops(bench.schedule)} == {"jump"}


def test_vectors_convert_between_integers_and_floats():
    def casts(k):
        whole, real = k.input("whole", int32, 16).load(0, 16), k.input("real", float32, 16).load(0, 16)
        for place, value in enumerate([whole.cast(float32), real.cast(int16), real.cast(bfloat16)]):
            k.output(f"y{place}", value.dtype, 16).store(0, value)

    bench, whole, real = Bench(casts), random(int32, 16), random(float32, 16) * 40_000
    validate(bench)
    expected = (
        whole.astype(np.float32),
        np.clip(np.trunc(real), -(2**15), 2**15 - 1),
        plain.nearest_bfloat16(real),
    )
    for found, wanted in zip(bench(whole, real), expected, strict=True):
        assert_array_equal(found, wanted)


def test_masks_as_bits_lanes_chosen_at_run_time_and_saturating_upshifts():
    def moves(k):
        rec, x, at = k._recorder, k.input("x", int16, 32).load(0, 32), k.input("at", int16, 32).load(0, 32)
        bits = convert.view(rec, (x > 0)._read(), uint32)
        chosen = Value(rec, convert.view(rec, (Value(rec, bits) >> 1)._read(), mask))
        results = [
            Value(rec, bits),
            select(chosen, x, 0),
            Value(rec, shuffle.gather(rec, x._read(), at._read())),
            Value(rec, convert.widen(rec, x._read(), acc32, 20, "saturate")).view(int32),
        ]
        for place, value in enumerate(results):
            k.output(f"y{place}", value.dtype, value.lanes).store(0, value)

    bench, x, at = Bench(moves), random(int16, 32, most=4000), random(uint8, 32, most=63)
    validate(bench)
    bits, selected, gathered, widened = bench(x, at)
    assert bits.tolist() == [sum(1 << lane for lane in range(32) if x[lane] > 0)]
    assert_array_equal(selected, x * np.r_[x[1:] > 0, 0])
    assert_array_equal(gathered, x[at % 32])
    assert_array_equal(widened, np.clip(x.astype(np.int64) << 20, -(2**31), 2**31 - 1))
