"""Each operation of the language against plain Python."""

import itertools
import operator
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tilesim import dsl
from tilesim.dsl import (
    acc32,
    acc64,
    accfloat,
    bfloat16,
    cacc64,
    cint16,
    cint32,
    concat,
    float32,
    int8,
    int16,
    int32,
    mac,
    maximum,
    minimum,
    mmul,
    mul,
    select,
    sliding_mac,
    uint4,
    uint8,
    uint16,
    uint32,
)

MODES = list(itertools.product(plain.ROUNDINGS, plain.SATURATIONS))
few = settings(max_examples=25)


def values_of(dtype, lanes):
    if dtype == bfloat16:
        return values_of(float32, lanes).map(lambda x: (x.view(np.uint32) & 0xFFFF0000).view(np.float32))
    return arrays(dtype.array, dtype.shaped((lanes,)), fill=st.nothing())


def apply(function, *operands):
    """A kernel that loads each (dtype, lanes), and gives each of the function's results a port."""

    def applied(k):
        loaded = [k.input(f"x{n}", dtype, lanes).load(0, lanes) for n, (dtype, lanes) in enumerate(operands)]
        for n, result in enumerate(function(*loaded)):
            if result.dtype in (acc32, acc64, cacc64, accfloat):
                result = result.view(float32 if result.dtype == accfloat else int32)
            k.output(f"y{n}", result.dtype, result.lanes).store(0, result, aligned=False)

    bench = Bench(applied)
    assert bench.cycles > 0
    return bench


def exact(result, accumulator):
    """The lanes of an integer accumulator, which `apply` stored as int32."""
    return result.view(accumulator.array).tolist()


@cache
def narrower(accumulator, dtype):
    def narrow(raw, shift):
        return [raw.view(accumulator).narrow(dtype, shift[0], *mode) for mode in MODES]

    return apply(narrow, (int32, 4 * accumulator.bits // 32), (int32, 1))


@pytest.mark.parametrize(
    ("accumulator", "dtype"),
    [
        (acc32, int8),
        (acc32, uint8),
        (acc32, int16),
        (acc32, int32),
        (acc64, uint16),
        (acc64, int32),
        (acc64, uint32),
        (cacc64, cint16),
    ],
)
@few
@given(data=st.data())
def test_integers_narrow_in_every_mode(accumulator, dtype, data):
    bits = accumulator.bits // accumulator.parts
    shift = data.draw(st.integers(0, bits - 1))
    half = 2**shift // 2
    edges = st.sampled_from([0, 1, -1, 2, -2, np.iinfo(dtype.array).min, np.iinfo(dtype.array).max])
    near_a_tie = st.builds(
        lambda q, r: (q << shift) + r, edges, st.sampled_from([0, 1, -1, half - 1, half, half + 1, -half])
    )
    number = (near_a_tie | st.integers(-(2**bits), 2**bits)).map(lambda x: plain.wrap(x, bits))
    xs = data.draw(st.lists(number, min_size=4 * dtype.parts, max_size=4 * dtype.parts))
    results = narrower(accumulator, dtype)(np.array(xs, accumulator.array).view(np.int32), [shift])
    for mode, result in zip(MODES, results, strict=True):
        assert result.ravel().tolist() == [plain.srs(x, shift, dtype, *mode) for x in xs], mode


@cache
def float_narrower():
    return apply(lambda x: [x.widen().narrow(bfloat16, 0, *mode) for mode in MODES], (float32, 4))


@given(
    values_of(uint16, 4),
    arrays(np.uint32, 4, elements=st.sampled_from([0, 1, 0x7FFF, 0x8000, 0x8001, 0xFFFF])),
)
def test_floats_narrow_in_every_mode(high, low):
    xs = (high.astype(np.uint32) << 16 | low).view(np.float32)
    for (rounding, _), result in zip(MODES, float_narrower()(xs), strict=True):
        assert list(map(repr, result.tolist())) == [
            repr(plain.to_bfloat16(x, rounding)) for x in xs.tolist()
        ], rounding


def test_the_ends_of_the_floats_narrow_as_ieee_says():
    xs = np.array([0x7F7FFFFF, 0xFF7FFFFF, 0x7F800001, 0x80000001], np.uint32).view(np.float32)
    results = dict(zip(MODES, float_narrower()(xs), strict=True))
    assert_array_equal(results["conv_even", "none"], [np.inf, -np.inf, np.nan, 0])
    assert_array_equal(results["floor", "none"], [255 * 2.0**120, -np.inf, np.nan, -(2.0**-133)])


COMPARISONS = [operator.lt, operator.le, operator.eq, operator.ne, operator.ge, operator.gt]
INTEGER_OPERATORS = [operator.add, operator.sub, operator.and_, operator.or_, operator.xor]


@cache
def integer_lanes(dtype):
    def compute(a, b):
        return [
            *(op(a, b) for op in INTEGER_OPERATORS),
            *(select(op(a, b), a, 7) for op in COMPARISONS),
            *(maximum(a, b), minimum(a, 5), a << 3, a >> 3, 9 - a, select((a > b) & (a > 1), b, a)),
            *(a.sum(), a.max(), a.min(), a.cast(int16), a.widen(acc64, 5).narrow(int32, 2)),
        ]

    return apply(compute, (dtype, 8), (dtype, 8))


@pytest.mark.parametrize("dtype", [int8, uint8, int16, uint16, int32, uint32])
@few
@given(data=st.data())
def test_integer_lanes(dtype, data):
    a, b = data.draw(values_of(dtype, 8)), data.draw(values_of(dtype, 8))
    expected = [
        *(op(a, b) for op in INTEGER_OPERATORS),
        *(np.where(op(a, b), a, 7) for op in COMPARISONS),
        *(np.maximum(a, b), np.minimum(a, 5), a << 3, a >> 3, 9 - a, np.where((a > b) & (a > 1), b, a)),
        *(
            [a.sum(dtype=a.dtype)],
            [a.max()],
            [a.min()],
            a.astype(np.int16),
            (a.astype(np.int64) * 8).astype(np.int32),
        ),
    ]
    for result, wanted in zip(integer_lanes(dtype)(a, b), expected, strict=True):
        assert_array_equal(result, wanted)


@cache
def float_lanes(dtype):
    def compute(a, b):
        return [
            a + b,
            a - b,
            a + 1.5,
            maximum(a, b),
            minimum(a, b),
            a.sum(),
            *(select(op(a, b), a, 2) for op in COMPARISONS),
        ]

    return apply(compute, (dtype, 4), (dtype, 4))


@pytest.mark.parametrize("dtype", [bfloat16, float32])
@given(data=st.data())
def test_float_lanes(dtype, data):
    a, b = data.draw(values_of(dtype, 4)), data.draw(values_of(dtype, 4))
    with np.errstate(all="ignore"):
        expected = [
            a + b,
            a - b,
            a + 1.5,
            np.where(a > b, a, b),
            np.where(a < b, a, b),
            [(a[0] + a[2]) + (a[1] + a[3])],
        ]
    expected += [np.where(op(a, b), a, 2) for op in COMPARISONS]
    for result, wanted in zip(float_lanes(dtype)(a, b), expected, strict=True):
        assert_array_equal(result, wanted)


@pytest.mark.parametrize("dtype", [int8, uint8, int16, uint16])
def test_integers_become_floats_exactly(dtype):
    x = random(dtype, 32)
    x[:2] = np.iinfo(dtype.array).min, np.iinfo(dtype.array).max
    assert_array_equal(apply(lambda v: [v.to_float()], (dtype, 32))(x), x.astype(np.float32))


@pytest.mark.parametrize("dtype", [int8, bfloat16, cint16])
def test_shuffles(dtype):
    def shuffle(a, b):
        joined = concat([a, b, a])
        return [
            joined,
            joined.extract(5, 20),
            a.transpose(2, 4),
            a.transpose(8, 2),
            a[3].broadcast(8),
            b.extract(4, 2).broadcast(8),
            a.swap(),
        ]

    a, b = random(dtype, 16), random(dtype, 16, seed=1)
    joined, part = np.concatenate([a, b, a]), a.shape[1:]
    expected = [
        joined,
        joined[5:25],
        a.reshape(2, 4, 2, *part).swapaxes(0, 1),
        a.reshape(8, 2, *part).swapaxes(0, 1),
    ]
    expected += [np.stack([a[3]] * 8), np.concatenate([b[4:6]] * 4), a.reshape(-1, 2)[:, ::-1]]
    for result, wanted in zip(apply(shuffle, (dtype, 16), (dtype, 16))(a, b), expected, strict=True):
        assert_array_equal(result.ravel(), wanted.ravel())


def test_grown_lanes_hold_junk_that_shows():
    result = apply(lambda a: [a.grow(4)], (float32, 2))([1, 2])
    assert_array_equal(result, [1, 2, np.nan, np.nan])


def native_modes(form):
    for name, pair in core().multiplier.items():
        a, b = (getattr(dsl, each) for each in name.split("_"))
        yield from ((a, b, mode.shape, getattr(dsl, mode.accumulator)) for mode in pair.modes(form))


def in_memory(dtype, lanes):
    return (uint8, lanes // 2) if dtype.bits == 4 else (dtype, lanes)


def unpacked(dtype, stored):
    if dtype.bits != 4:
        return stored.astype(float if dtype.is_float else object)
    return np.array(
        [plain.wrap(byte >> at, 4, dtype == uint4) for byte in stored.tolist() for at in (0, 4)], object
    )


def check_sums(result, accumulator, start, products):
    """`products` are added to `start` in order: wrapping, or rounded to float32 at each step."""
    total = start.view(accumulator.array).astype(np.float32 if accumulator.is_float else object)
    for product in products:
        total = (total + product.ravel()).astype(total.dtype)
    if accumulator.is_float:
        assert_array_equal(result, total)
    else:
        assert exact(result, accumulator) == [
            plain.wrap(x, accumulator.bits // accumulator.parts) for x in total
        ]


def start_of(accumulator, lanes):
    return (float32, lanes) if accumulator.is_float else (int32, lanes * accumulator.bits // 32)


UNSIGNED = [
    (uint8, int8, (4, 8, 8), acc32),
    (uint8, uint8, (4, 8, 8), acc32),
    (int8, uint4, (4, 16, 8), acc32),
]
UNSIGNED += [
    (uint16, uint16, (4, 2, 8), acc32),
    (uint16, int8, (4, 4, 8), acc32),
    (uint32, uint16, (4, 2, 4), acc64),
]


@pytest.mark.parametrize(("a", "b", "shape", "accumulator"), [*native_modes("matrix"), *UNSIGNED], ids=str)
def test_matrix_multiplies(a, b, shape, accumulator):
    r, s, t = shape
    operands = [start_of(accumulator, r * t), (a, r * s), in_memory(b, s * t)]
    bench = apply(lambda c, x, y: [mmul(c.view(accumulator), x, y.view(b), shape)], *operands)
    assert bench.schedule.ideal_cost.macs == r * s * t

    @settings(max_examples=10)
    @given(*(values_of(*operand) for operand in operands))
    def agrees(c, x, y):
        with np.errstate(all="ignore"):
            left, right = unpacked(a, x).reshape(r, s, 1, a.parts), unpacked(b, y).reshape(s, t, 1)
            check_sums(bench(c, x, y), accumulator, c, [left[:, n] * right[n] for n in range(s)])

    agrees()


@pytest.mark.parametrize(("a", "b", "shape", "accumulator"), list(native_modes("elementwise")), ids=str)
def test_elementwise_multiplies(a, b, shape, accumulator):
    lanes = shape[0]
    operands = [start_of(accumulator, lanes), (a, lanes), (a, lanes), in_memory(b, lanes)]

    def compute(c, x, y, w):
        return [
            mac(c.view(accumulator), [x, y], [w.view(b)] * 2, sign=(1, -1), conjugate=flag)
            for flag in (False, True)
        ]

    bench = apply(compute, *operands)

    @settings(max_examples=10)
    @given(*(values_of(*operand) for operand in operands))
    def agrees(c, x, y, w):
        times = plain.complex_product if a.is_complex else operator.mul
        for conjugate, result in enumerate(bench(c, x, y, w)):
            with np.errstate(all="ignore"):
                factor = unpacked(b, w) * [1, -1] if conjugate and a.is_complex else unpacked(b, w)
                check_sums(
                    result, accumulator, c, [times(unpacked(a, x), factor), -times(unpacked(a, y), factor)]
                )

    agrees()


@pytest.mark.parametrize(("a", "b", "shape", "accumulator"), list(native_modes("sliding")), ids=str)
def test_sliding_multiplies(a, b, shape, accumulator):
    lanes, count = shape
    bench = apply(lambda x, taps: [sliding_mac(None, x, taps, lanes)], (a, 2 * lanes), (b, count))
    x, taps = random(a, 2 * lanes), random(b, count)
    data, times = unpacked(a, x), plain.complex_product if b.is_complex else operator.mul
    total = sum(times(data[n : n + lanes], tap) for n, tap in enumerate(unpacked(b, taps)))
    assert np.ravel(exact(bench(x, taps), accumulator)).tolist() == [
        plain.wrap(each, accumulator.bits // accumulator.parts) for each in total.ravel()
    ]


def test_wide_and_ragged_multiplies_are_cut_into_native_ones():
    bench = apply(lambda x, y: [mul(x, y).narrow(int32), mul(x, -3).narrow(int16)], (int16, 70), (int8, 70))
    x, y = random(int16, 70), random(int8, 70)
    product, scaled = bench(x, y)
    assert_array_equal(product, x.astype(np.int32) * y)
    assert_array_equal(scaled, x * np.int16(-3))
    assert bench.schedule.ideal_cost.multiplier == 2 * 3


@pytest.mark.parametrize(
    ("accuracy", "products", "error"), [("low", 3, 2**-15), ("fast", 6, 2**-22), ("safe", 9, 2**-23)]
)
def test_float32_is_emulated_in_three_accuracies(accuracy, products, error):
    """Low drops a product of 2**-16 and two remainders of 2**-17; safe has only the sum's roundings."""
    bench = apply(lambda x, y: [mul(x, y, accuracy=accuracy)], (float32, 256), (float32, 256))
    x, y = random(float32, 256), random(float32, 256, seed=1)
    assert np.abs(bench(x, y) / (x.astype(float) * y) - 1).max() <= error
    subtractions = 2 * (1 if accuracy == "low" else 2)
    assert bench.schedule.ideal_cost.multiplier == 16 * (products + subtractions)
    assert bench.schedule.peak_macs == 128 // products


@cache
def scalar_unit():
    def scalars(k):
        x, y = k.input("x", int32, 2), k.output("y", int32, 19)
        a, b = x[0], x[1]
        results = [op(a, b) for op in (*INTEGER_OPERATORS, operator.mul, *COMPARISONS)]
        results += [a // 8, a % 8, -a, a >> (b & 31), maximum(a, b), select(a & 1, b, 3), a.cast(int8) * 300]
        for n, result in enumerate(results):
            y[n] = result

    return Bench(scalars)


@given(values_of(int32, 2))
def test_scalars(x):
    a, b = x.tolist()
    expected = [op(a, b) for op in (*INTEGER_OPERATORS, operator.mul, *COMPARISONS)]
    expected += [a // 8, a % 8, -a, a >> (b & 31), max(a, b), b if a & 1 else 3, plain.wrap(a, 8) * 300]
    assert scalar_unit()(x).tolist() == [plain.wrap(value, 32) for value in expected]


@pytest.mark.parametrize("dtype", [int8, bfloat16, cint32])
def test_lookup(dtype):
    table, indices = random(dtype, 256), random(uint8, 16)

    def look(k):
        found = k.constant("table", dtype, table).lookup(k.input("in", uint8, 16).load(0, 16))
        k.output("out", dtype, 16).store(0, found)

    assert_array_equal(Bench(look)(indices), table[indices])


def test_run_time_scalars_multiply_and_shift():
    def scale(k):
        x, settings, y = k.input("x", int16, 32), k.input("settings", int32, 2), k.output("y", int16, 32)
        y.store(0, mul(x.load(0, 32), settings[0]).narrow(int16, settings[1], saturation="saturate"))

    x = random(int16, 32)
    assert_array_equal(Bench(scale)(x, [70001, 16]), np.clip(x.astype(np.int64) * 70001 >> 16, -32768, 32767))


def test_loop_counters_divide_and_serve_as_values():
    def counters(k):
        y = k.output("y", int32, 24)
        for i in k.loop(21, -1, -3):
            for j in k.loop(3):
                y[i + j] = (i + j) // 3 * 100 + (i + j) % 3 * 10 + (i + j) % 2

    assert Bench(counters)().tolist() == [n // 3 * 100 + n % 3 * 10 + n % 2 for n in range(24)]


def test_variables_state_and_branches():
    def tally(k):
        x, y, kept = k.input("x", int32, 8), k.output("y", int32, 3), k.state("kept", int32, 1, [100])
        total, older, newer = k.variable(kept[0]), k.variable(0), k.variable(1)
        for i in k.loop(8):
            was = older.get()
            older.set(newer)
            newer.set(was + newer)
            with k.when(x[i] > 0):
                total.set(total + x[i])
                with k.when(x[i] > 4):
                    total.set(total + 1000)
        kept[0], y[0], y[1], y[2] = total, total, older, newer

    bench = Bench(tally)
    assert bench([1, -2, 3, 0, 5, -6, 7, -8]).tolist() == [2116, 21, 34]
    assert bench.counts == [4, 2]
    assert bench([1] * 8).tolist() == [2124, 21, 34]
    assert bench.counts == [8, 0]
