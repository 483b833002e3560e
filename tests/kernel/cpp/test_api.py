"""Each operation of the AIE API against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.kernel import plain
from tests.kernel.bench import random
from tests.kernel.cpp.bench import CppBench, port
from tests.kernel.cpp.tables import bits, check, in_parts, slid
from tilesim.dsl import bfloat16, cint16, cint32, float32, int8, int16, int32, uint8, uint16, uint32
from tilesim.kernel.elements import MODES


def chunks(size, *vectors):
    return [vector.reshape(-1, size) for vector in vectors]


@pytest.mark.parametrize(
    ("machine", "dtype", "lanes"), [("aie", int16, 32), ("npu2", uint8, 128), ("aie1", int32, 8)]
)
def test_lane_by_lane(machine, dtype, lanes):
    a, b = (random(dtype, lanes, seed=seed).astype(np.int64) for seed in (1, 2))
    b[::5] = a[::5]
    low, high = np.iinfo(dtype.array).min, np.iinfo(dtype.array).max
    table = {
        "a + b": a + b,
        "aie::sub(a, T(7))": a - 7,
        "aie::sub(a[2], b)": a[2] - b,
        "aie::saturating_add(a, b)": np.clip(a + b, low, high),
        "aie::saturating_sub(a, b)": np.clip(a - b, low, high),
        "aie::max(a, b)": np.maximum(a, b),
        "aie::min(a, T(n))": np.minimum(a, 3),
        "aie::clamp(a, T(2), T(99))": np.clip(a, 2, 99),
        "aie::maxdiff(a, b)": np.maximum(a - b, 0),
        "aie::abs(a)": abs(a),
        "-a": -a,
        "(a & b) | (~a ^ b)": (a & b) | (~a ^ b),
        "a << 2": a << 2,
        "a >> n": a >> 3,
        "aie::logical_downshift(a, 1)": a % 2**dtype.bits >> 1,
        "(a < b).to_uint32()": bits(a < b),
        "(aie::le(a, b) & ~aie::eq(a, b)).to_uint32()": bits(a < b),
        "(aie::gt(a, T(50)) | aie::neq(a, b)).to_uint32()": bits((a > 50) | (a != b)),
        "aie::ge(a, b).count()": (uint32, (a >= b).sum()),
        "int(a == a) + 2 * int(a != b) + 4 * int(a == b)": (int32, 3),
        "aie::select(a, b, a > b)": np.minimum(a, b),
        "aie::mask<N> m; m.set(n); aie::select(T(1), T(9), m << 1)": np.where(np.arange(lanes) == 4, 9, 1),
        "aie::reduce_add(a)": a.sum(),
        "aie::reduce_max(a)": a.max(),
        "aie::reduce_min(a)": a.min(),
        "aie::reduce_add_v(a, b)": [a.sum(), b.sum()],
        "aie::zeros<T, N>()": 0 * a,
        "aie::broadcast<T, N>(n)": 0 * a + 3,
    }
    check(machine, dtype, a, b, table)


@pytest.mark.parametrize(("machine", "dtype", "lanes"), [("aie", int8, 64), ("aie1", int16, 32)])
def test_moving_lanes(machine, dtype, lanes):
    a, b = (random(dtype, lanes, seed=seed) for seed in (1, 2))
    half, join = lanes // 2, np.concatenate
    zipped, both = np.stack(chunks(2, a, b), 1).ravel(), join([a, b]).reshape(-1, 2, 4)
    table = {
        "aie::concat(a, b)": join([a, b]),
        "a.extract<N / 2>(1)": a[half:],
        "a.extract<N / 2>(n & 1)": a[half:],
        "a.split<N / 2>()[1]": a[half:],
        "auto v = a; v.insert(1, b.extract<N / 2>(0))": join([a[:half], b[:half]]),
        "auto v = a; v.insert(n - 3, b.extract<N / 2>(1))": join([b[half:], a[half:]]),
        "a.extract<N / 2>(0).grow<N>()": a[:half],
        "a.extract<N / 2>(0).grow_replicate<N>()": np.tile(a[:half], 2),
        "auto v = a; v[5] = b[n]; v[n] = 7; v": join([a[:3], [7, a[4], b[3]], a[6:]]),
        "auto v = a; v.push(9)": join([[9], a[:-1]]),
        "aie::vector<T, N>(T(4), T(n), b[0])": [4, 3, b[0]],
        "aie::shuffle_down(a, 5)": a[5:],
        "aie::shuffle_down(aie::shuffle_up(a, n), 3)": a[:-3],
        "aie::shuffle_down_fill(a, b, n)": join([a[3:], b[:3]]),
        "aie::shuffle_up_fill(a, b, 5)": join([b[-5:], a[:-5]]),
        "aie::shuffle_down_rotate(a, 5)": np.roll(a, -5),
        "aie::shuffle_up_rotate(a, n)": np.roll(a, 3),
        "aie::shuffle_down_replicate(a, 2)": np.pad(a[2:], (0, 2), "edge"),
        "aie::shuffle_up_replicate(a, 2)": np.pad(a[:-2], (2, 0), "edge"),
        "aie::reverse(a)": a[::-1],
        "aie::transpose(a, 4, N / 4)": a.reshape(4, -1).T,
        "aie::filter_even(a)": a[::2],
        "aie::filter_odd(a, 4)": a.reshape(-1, 2, 4)[:, 1],
        "aie::concat(aie::interleave_zip(a, b, 2))": zipped,
        "aie::concat(aie::interleave_unzip(a, b, 4))": both.transpose(1, 0, 2),
        "a.cast_to<uint32>()": (uint32, a.view(np.uint32)),
        "aie::load_unaligned_v<N / 2>(left + n)": a[3 : 3 + half],
        "aie::load_floor_v<N / 2>(left + N / 2 + n)": a[half:],
        "auto i = aie::cbegin_unaligned_vector<N / 4>(left + 1); *++i": a[1 + half // 2 : 1 + half],
        "auto i = aie::cbegin_pattern<2>(left, n, -1); i++, i++, ++i; *i": a[5],
        "aie::const_circular_iterator<T, 4> i(left); i += n + 2; *i": a[1],
        "aie::vector_input_buffer_stream<T, N / 2> s(left); s.pop(); s.pop()": a[half:],
        "auto s = aie::make_tensor_buffer_stream(left, aie::make_tensor_descriptor<T, N / 2>(aie::tensor_dim(2u, 0),"
        "aie::tensor_dim(2u, 1), aie::tensor_dim(1u, 0), aie::tensor_dim(2u, 0))); s.pop(); auto t = s.pop();"
        "t.pop(); auto u = t.pop(); aie::concat(u, s.pop().pop())": np.roll(a, half),
        "int sum = 0; aie::pipelined_loop<2>(n, [&](unsigned i) { sum += left[i]; }); sum": (
            int32,
            a[:3].sum(),
        ),
        "auto i = aie::cbegin_vector<N / 2>(left); i++; *i": a[half:],
        "auto i = aie::cbegin_vector_circular<N / 2, N>(left); i += n; *i": a[half:],
    }
    check(machine, dtype, a, b, table)


@pytest.mark.parametrize("machine", ["aie", "aie1"])
def test_conversions_follow_the_cores_modes(machine):
    a = random(int32, 16, most=2**20).astype(np.int64) // 4 * 4
    modes = [mode for mode in MODES["rounding"] if machine == "aie" or mode not in MODES["rounding"][2:4]]
    narrowed = "aie::accum<acc48, N>(a).to_vector<int16>"
    table = {f"{narrowed}(3)": (int16, a >> 3)}
    for place, rounding in enumerate(modes):
        saturation = MODES["saturation"][place % 3]
        setting = f"set_rounding(aie::rounding_mode::{rounding}); set_saturation(aie::saturation_mode::{saturation})"
        table[f"{setting}; {narrowed}(3)"] = int16, plain.srs_all(a, 3, int16, rounding, saturation)
    table |= {
        f"set_rnd(n - 2); set_sat(); {narrowed}(n)": (int16, np.clip(-(-a >> 3), -(2**15), 2**15 - 1)),
        "int(aie::swap_rounding(aie::rounding_mode::conv_odd))": (int32, 1),
        "int(aie::get_rounding()) + 100 * int(aie::get_saturation())": (int32, 113),
        "a.pack()": (int16, np.clip(a, -(2**15), 2**15 - 1)),
        "clr_sat(); a.pack().unpack()": a.astype(np.int16),
        "aie::accum<acc48, N>(a, n).to_vector<int32>()": a << 3,
        "aie::to_float(a, 2)": (float32, a / 4),
        "aie::to_fixed(aie::to_float(a, 2), 5)": a * 8,
        "aie::to_fixed(aie::to_float(left[1], n), 4)": a[1] * 2,
    }
    check(machine, int32, a, a, table)


def matrices(a, b, *shapes):
    return {
        f"aie::mmul<{m}, {k}, {n}, T, T> c; auto p = a.extract<{m * k}>(0); auto q = b.extract<{k * n}>(0);"
        "c.mul(p, q); c = decltype(c)(c.to_accum()); c.mac(p, q); c.to_vector<int32>()": (
            int32,
            2 * a[: m * k].reshape(m, k) @ b[: k * n].reshape(k, n),
        )
        for m, k, n in shapes
    }


@pytest.mark.parametrize("machine", ["aie", "npu2", "aie1"])
def test_integer_products(machine):
    a, b = (random(int16, 32, seed=seed, most=3000).astype(np.int64) for seed in (1, 2))
    products = {
        "aie::mul(a, b)": a * b,
        "aie::mul<acc64>(a, T(n))": a * 3,
        "aie::negmul(a, 70000 + n)": -a * 70003,
        "aie::msc(aie::mac(aie::mul_square(a), b, b[1]), a, b)": a * a + b * b[1] - a * b,
        "aie::mac(aie::op_zero(aie::mul(a, a), n == 3), a, b)": a * b,
        "aie::mac(aie::op_sub(aie::mul(a, a)), a, b)": a * a - a * b,
        "aie::sub(aie::add(aie::mul(a, b), a), aie::mul(b, b))": a * b + a - b * b,
        "aie::accumulate<N>(b, n, a, b, a)": b[3] * a + b[4] * b + b[5] * a,
        "aie::sliding_mul<16, 9>(b, 2, a, 5)": slid(b, a, 16, 9, 2, 5),
        "aie::sliding_mul<16, 4>(b, 0, a, n)": slid(b, a, 16, 4, 0, 3),
        "aie::sliding_mac<8, 4, 2, 3, 2>(aie::sliding_mul<8, 4>(b, 0, a, 0), b, 1, a, 20)": (
            slid(b, a, 8, 4) + slid(b, a, 8, 4, 1, 20, 2, 3, 2)
        ),
    }
    if machine == "aie1":
        for name, sign in ("sym", 1), ("antisym", -1):
            taps = np.concatenate([b[:4], sign * b[3::-1]])
            products[f"aie::sliding_mul_{name}<16, 8>(b, 0, a, 1)"] = slid(taps, a, 16, 8, 0, 1)
        products["aie::sliding_mul_sym<8, 5>(b, 0, a, 1)"] = slid(b[[0, 1, 2, 1, 0]], a, 8, 5, 0, 1)
    table = {f"{row}.to_vector<int32>()": (int32, expected) for row, expected in products.items()}
    check(machine, int16, a, b, table | matrices(a, b, (4, 4, 4), (2, 4, 8), (4, 2, 8), (8, 4, 8), (4, 8, 4)))


def test_products_of_bytes_and_nibbles():
    a, b = (random(int8, 128, seed=seed).astype(np.int64) for seed in (1, 2))
    nibbles = np.stack([b[:64] << 60 >> 60, b[:64] >> 4], 1).ravel()
    table = matrices(a, b, (4, 8, 8), (8, 8, 8), (4, 16, 4), (2, 8, 8), (8, 8, 4)) | {
        "b.cast_to<int4>().extract<64>(0).unpack()": nibbles[:64],
        "aie::mmul<4, 16, 8, int8, int4> c; c.mul(a.extract<64>(0), b.cast_to<int4>().extract<128>(0));"
        "c.to_vector<int32>()": (int32, a[:64].reshape(4, 16) @ nibbles.reshape(16, 8)),
        "aie::mul(a.extract<32>(0).cast_to<uint8>(), b.extract<32>(1)).to_vector<int32>()": (
            int32,
            a[:32] % 256 * b[32:64],
        ),
        "aie::sliding_mul_ch<4, 8, 8>(b, 1, a, n).to_vector<int32>()": (
            int32,
            sum(b.reshape(-1, 8)[1 + point] * a.reshape(-1, 8)[3 + point : 7 + point] for point in range(8)),
        ),
        "a.extract<64>(0).unpack_sign(n < 0)": (int16, a[:64] % 256),
        "aie::accum<acc32, 32> c; c.from_vector_sign(a.extract<32>(0), false, 1); c.to_vector<int16>()": (
            int16,
            a[:32] % 256 * 2,
        ),
        "aie::sliding_mul<32, 8>(b.extract<32>(0), 8, a.extract<64>(0), 1).to_vector<int32>()": (
            int32,
            slid(b[:32], a[:64], 32, 8, 8, 1),
        ),
    }
    check("aie", int8, a, b, table)


@pytest.mark.parametrize("machine", ["aie", "aie1"])
def test_complex_numbers(machine):
    parts = [random(cint16, 16, seed=seed, most=3000) for seed in (1, 2)]
    a, b = (each @ [1, 1j] for each in parts)
    table = {
        "aie::add(a, cint16(1, -2))": (cint16, a + 1 - 2j),
        "aie::conj(a)": (cint16, a.conj()),
        "aie::neg(a)": (cint16, -a),
        "aie::reduce_add(a)": (cint16, a.sum()),
        "a[n] - b[0]": (cint16, a[3] - b[0]),
        "aie::mul(a, b).to_vector<cint32>()": (cint32, a * b),
        "aie::mac(aie::mul(aie::op_conj(a), b), a, aie::op_conj(b)).to_vector<cint32>()": (
            cint32,
            2 * (a * b.conj()).real,
        ),
        "aie::mul(a, aie::real(b)).to_vector<cint32>()": (cint32, a * b.real),
        "aie::sliding_mul<8, 4>(aie::imag(b), 0, a, 2).to_vector<cint32>()": (
            cint32,
            slid(b.imag, a, 8, 4, 0, 2),
        ),
        "aie::mmul<2, 4, 4, T> c; c.mul(a.extract<8>(0), b); c.to_vector<cint32>()": (
            cint32,
            a[:8].reshape(2, 4) @ b.reshape(4, 4),
        ),
    }
    check(
        machine,
        cint16,
        *parts,
        in_parts(table) | {"aie::abs_square(a)": (int32, (parts[0].astype(int) ** 2).sum(1))},
    )


@pytest.mark.parametrize(("machine", "dtype"), [("aie", bfloat16), ("npu2", float32), ("aie1", float32)])
def test_floats(machine, dtype):
    a, b = (abs(random(dtype, 32, seed=seed)).astype(float) for seed in (1, 2))
    step = 2**-7 if dtype == bfloat16 else 2**-20
    table = {
        "aie::add(a, b)": (dtype, a + b, step),
        "aie::sub(a, 2.0f)": (dtype, a - 2, step),
        "aie::abs(aie::neg(a))": a,
        "aie::max(a, b)": np.maximum(a, b),
        "aie::lt(a, b).to_uint32()": bits(a < b),
        "aie::reduce_max(a)": a.max(),
        "aie::reduce_add(a)": (dtype, a.sum(), step),
        "aie::mac(aie::mul(a, b), a, T(n)).to_vector<float>()": (float32, a * b + 3 * a, 2**-20),
        "aie::invsqrt(aie::sqrt(a.extract<8>(0)))": (dtype, a[:8] ** -0.25, step),
        "aie::inv(a.extract<8>(0))": (dtype, 1 / a[:8], step),
        "aie::invsqrt(float(a[1])) + aie::sqrt(float(b[1]))": (float32, a[1] ** -0.5 + b[1] ** 0.5, 2**-20),
        "aie::mmul<4, 8, 4, T> c; c.mul(a, b); c.to_vector<float>()": (
            float32,
            a.reshape(4, 8) @ b.reshape(8, 4),
            2**-20,
        ),
        "aie::to_fixed(a, 6)": (int32, (np.floor if dtype == bfloat16 else np.rint)(a * 64)),
    }
    if machine == "aie":
        step = 2.0 ** (np.floor(np.log2(a[0] / 3)) - 7)
        table["T(a[0] / float(n))"] = np.floor(a[0] / 3 / step) * step
        table["set_rnd(rnd_ceil); T(a[0] / float(-n))"] = np.ceil(a[0] / -3 / step) * step
    if machine == "npu2":
        table |= {f"aie::{name}(a)": (bfloat16, getattr(np, name)(a), 2**-8) for name in ("tanh", "exp2")}
    check(machine, dtype, a, b, table)


def test_the_intrinsics_of_aie_ml():
    a, b = (random(int16, 32, seed=seed, most=3000).astype(np.int64) for seed in (1, 2))
    both = np.concatenate([a, b])
    table = {
        "v32int16 p = a, q = b; max(bor(p, q), sub(p, broadcast_to_v32int16(n)))": np.maximum(a | b, a - 3),
        "shuffle(a, b, T16_32x2_hi)": both[1::2],
        "shuffle(a, b, INTLV_lo_32o64)": np.stack(chunks(2, a, b), 1).ravel()[:32],
        "shuffle(a, T16_4x8)": a.reshape(4, 8).T,
        "shift_bytes(a, b, 6)": both[3:35],
        "sel(a, b, 0xf0)": np.where((np.arange(32) >> 2) == 1, b, a),
        "upd_elem(v32int16(a), 1, ext_elem(b, n))": [a[0], b[3], a[2]],
        "insert(set_v32int16(0, extract_v16int16(b, 1)), 1, extract_v16int16(a, 0))": [*b[16:], *a[:16]],
        "v16int32(a)": (int32, a.astype(np.int16).view(np.int32)),
        "lsrs(lups(a.extract<16>(0), 4), 2, 1)": (int32, a[:16] * 4),
        "lsrs(mac_elem_16_2(a, b, mul_elem_16_2(a, a)), 0)": (int32, (a * b + a * a).reshape(2, 16).sum(0)),
        "v32int16(a) ^ v32int16(b)": a ^ b,
        "sel(neg(a), abs(v32int16(b)), ::lt(a, b))": np.where(a < b, abs(b), -a),
        "lsrs(mul_conv_16x4(a, b), 0)": (int32, slid(b, a, 16, 4)),
        "aie::max(a, b, false)": np.maximum(a % 2**16, b % 2**16),
        "aie::vector_cast<int16>(aie::vector_cast<acc32>(a))": a,
        "auto d = dims_3d_from_steps(2, 1, n, 4, 16); auto v = a; auto *p = left;"
        "for (int i = 0; i < 8; i++, p = add_3d_ptr(p, d)) v[i] = *p; v": a[[0, 1, 4, 5, 8, 9, 16, 17]],
        "lsrs(mul_4x4_4x4(a, b), 0)": (int32, a[:16].reshape(4, 4) @ b[:16].reshape(4, 4)),
    }
    check("aie", int16, a, b, table)


def doubled(table, run):
    """A table as `aie::lut<4>` lays it out, in C++."""
    return ", ".join(map(str, np.repeat(np.reshape(table, (-1, run)), 2, axis=0).ravel()))


def test_lookups():
    keys, values, pairs = random(uint16, 32, most=300), random(int16, 32), random(bfloat16, 8, 2)
    x = (keys[:16] % 128).astype(float) / 16 - 4
    slope, offset = pairs[np.floor(x).astype(int) + 4].T
    shorts = (
        f"alignas(32) static const int16 t[] = {{{doubled(values, 8)}}}; aie::lut<4, int16> table(32, t, t);"
    )
    table = {
        f"{shorts} aie::parallel_lookup<T, decltype(table)>(table, 3).fetch(a)": (
            int16,
            values[np.minimum(keys >> 3, 31)],
        ),
        f"{shorts} aie::parallel_lookup<T, decltype(table), aie::lut_oor_policy::truncate>(table).fetch(a)": (
            int16,
            values[keys % 32],
        ),
        f"{shorts} v32int16 low, high; auto keys = a.extract<16>(0).unpack().cast_to<int>();"
        "load_lut_2x_int8(t, t, aie::bit_and(127, keys), "
        "low, high); shuffle(low, high, T16_16x4_lo)": (int16, values[keys[:16] % 128 // 4]),
        f"alignas(32) static const float t[] = {{{doubled(pairs, 4)}}}; aie::lut<4, float, bfloat16> table(8, t, t);"
        "auto x = aie::sub(aie::to_float<bfloat16>(aie::bit_and(T(127), a.extract<16>(0)), 4), 4.0f);"
        "aie::linear_approx<bfloat16, decltype(table)>(table, 0, 4).compute(x).to_vector<float>()": (
            float32,
            slope * x + offset,
            2**-20,
        ),
    }
    check("aie", uint16, keys, keys, table)


def test_block_floating_point_keeps_eight_bits_beside_a_shared_exponent():
    text = """
    void kernel(const float *x, bfp16ebs8 *blocks, float *y) {
        aie::block_vector_output_buffer_stream<bfp16ebs8, 64> out(blocks);
        for (int n = 0; n < 2; n++) out << aie::accum<accfloat, 64>(aie::load_v<64>(x + 64 * n)).to_vector<bfp16ebs8>();
        aie::block_vector_input_buffer_stream<bfp16ebs8, 64> in(blocks);
        const auto a = in.pop(), b = in.pop();
        aie::store_v(y, mac_8x8_8x8T(a, b, aie::accum<accfloat, 64>(b)).to_vector<float>());
    }"""
    x = random(float32, 16, 8)
    ports = {
        "x": port("in", float32, 128),
        "blocks": port("scratch", uint8, 144),
        "y": port("out", float32, 64),
    }
    step = 2 ** (np.floor(np.log2(abs(x).max(1, keepdims=True))) - 6)
    a, b = np.split(np.floor(x / step) * step, 2)
    assert_allclose(CppBench(text, "kernel", "npu2", **ports)(x).reshape(8, 8), b + a @ b.T, rtol=1e-6)


@pytest.mark.parametrize(("machine", "inverse"), [("aie", False), ("aie1", True)])
def test_fft_stages_round_each_exact_butterfly_once(machine, inverse):
    size, stages = 128, [(2, 64), (4, 16), (4, 4), (4, 1)]
    x = random(cint16, size, most=200)
    signal, lines = x @ [1, 1j], []
    for number, (radix, vectorization) in enumerate(stages):
        turns = np.outer(np.arange(radix), np.arange(size // vectorization // radix)) * vectorization / size
        parts = np.clip(np.round(np.exp(-2j * np.pi * turns).view(float) * 2**15), -(2**15), 2**15 - 1)
        names = [f"w{number}{q}" for q in ([1], [2, 1, 3])[radix == 4]]
        for q in range(1, radix):
            listed = ", ".join(f"{{{real:.0f}, {imag:.0f}}}" for real, imag in parts[q].reshape(-1, 2))
            lines.append(f"alignas(32) static const cint16 w{number}{q}[] = {{{listed}}};")
        source, target = ("x", "other", "y", "other")[number], ("other", "y")[number % 2]
        arguments = f"{source}, {', '.join(names)}, {size}, 15, 15, {inverse:d}, {target}"
        lines.append(f"aie::fft_dit_r{radix}_stage<{vectorization}>({arguments});")
        twiddles = np.vstack([np.full(parts.shape[1] // 2, 2**15), parts.view(complex)[1:]])
        butterfly = np.round(np.exp(-2j * np.pi * np.outer(range(radix), range(radix)) / radix))
        factors = (np.conj(each) if inverse else each for each in (butterfly, twiddles))
        sums = np.einsum("pq,qk,kqv->pkv", *factors, signal.reshape(-1, radix, vectorization))
        signal = np.floor(sums.ravel().view(float) / 2**15).view(complex)
    text = (
        f"void kernel(const cint16 *x, cint16 *y) {{ alignas(32) cint16 other[{size}]; {' '.join(lines)} }}"
    )
    bins = CppBench(text, "kernel", machine, x=port("in", cint16, size), y=port("out", cint16, size))(x) @ [
        1,
        1j,
    ]
    assert_array_equal(bins, signal)
    assert abs(bins - (np.fft.ifft(x @ [1, 1j]) * size if inverse else np.fft.fft(x @ [1, 1j]))).max() < 100
