"""AIE1's intrinsics, with the offsets that make them matrix products, filters and shuffles, against NumPy."""

import numpy as np
from numpy.testing import assert_array_equal

from tests.kernel.bench import random
from tests.kernel.cpp.bench import CppBench, port
from tests.kernel.cpp.tables import bits, check, in_parts, slid
from tilesim.dsl import cfloat, cint16, cint32, float32, int8, int16, int32, uint32


def test_products_and_moves_of_shorts():
    a, b = (random(int16, 32, seed=seed, most=3000).astype(np.int64) for seed in (1, 2))
    z, words, small = "ext_w(b, 0)", a.astype(np.int16).view(np.int32), b.astype(np.int16).view(np.int8)
    products = {
        f"mul16(a, 2, 0x03020100, 0x07060504, 0x2110, {z}, n, 0, 0, 1)": slid(b, a, 16, 2, 3, 2),
        f"negmul8(a, 2 * n, 0x03020100, 2, 0x3221, {z}, 0, 0, 2)": -slid(b, a, 8, 4, 0, 7, 2),
        f"mul8_antisym(a, 0, 0x03020100, 2, 0x2110, 6, 0x1201, {z}, 0, 0, 1)": slid(
            [*b[:4], *-b[3::-1]], a, 8, 8
        ),
        f"mac16(ups({z}, 1), a, 0, 0x00000000, 0x01010101, 0x1010, {z}, 0, 0x76543210, 0x76543210, 8)": (
            2 * b[:16] + (a[:4].reshape(2, 2) @ b[:16].reshape(2, 8)).ravel()
        ),
        f"mul16(a, 0, 0x02020000, 0x06060404, 2, 0x1010, as_v32int8({z}), 0, 0x31203120, 0x31203120, 8, 0x3120)": (
            a[:16].reshape(4, 4) @ small[:16].reshape(4, 4)
        ),
        f"mul8(as_v16int32(a), n, 0x76543210, 4, {z}, 1, 0, 1)": slid(b, words, 8, 2, 1, 3, 1, 4),
    }
    in_order = "0x06040200, 0x0e0c0a08, 0x3210"
    table = {f"lsrs({row}, 0)": (int32, expected) for row, expected in products.items()} | {
        "srs(lmul8(as_v16int32(a), 0, 0x76543210, as_v8int32(ext_w(a, 1)), 0, 0), 32)": (
            int32,
            words[:8].astype(np.int64) * words[8] >> 32,
        ),
        "shuffle32(a, 0, 0x080a0c0e, 0x00020406, 0x0123)": a[::-1],
        "select32(0xaaaaaaaa, a, 0, 0x03020100, 0x07060504, 0x0100, b, 0, 0x03020100, 0x07060504, 0x1000)": (
            np.stack([a, b], 1)[:16]
        ),
        f"max32(concat(a, b), 0, {in_order}, 32, {in_order})": np.maximum(a, b),
        "sub32(abs32(a), b)": abs(a) - b,
        "lt32(a, b)": bits(a < b),
        "shuffle16(as_v16int32(a), n, 0x01234567, 0)": (int32, words[10:2:-1]),
        "upd_v(xset_w(0, ext_w(a, 1)), 1, ext_v(b, 3))": [*a[16:24], *b[24:]],
        "shft_elem(upd_hi(a, ext_lo(b)), 5)": [5, *a[:16], *b[:15]],
        "set_sat(); unpack(pack(a))": np.clip(a, -128, 127),
        "*cyclic_add(left + 6, n, left, 8)": a[1],
        "sincos(n << 29)": (
            cint16,
            np.round(2**15 * np.array([np.cos(3 * np.pi / 4), np.sin(3 * np.pi / 4)])),
        ),
        "float2fix(fix2float(n, 1), 4)": (uint32, 24),
    }
    check("aie1", int16, a, b, table)


def test_products_of_bytes():
    a, b = (random(int8, 128, seed=seed).astype(np.int64) for seed in (1, 2))
    table = {
        "mul16(ext_x(b, 0), 0, 0, 8, 0x3120, ext_w(a, 0), 0, 0xcc884400, 2, 0x3210)": (
            a[:32].reshape(4, 8) @ b[:32].reshape(8, 4)
        ),
        "mul8(b, 0, 0x11101110, 16, 0x3120, ext_w(a, 0), 0, 0, 2, 0x3210)": a[:16] @ b.reshape(16, 8),
    }
    check("aie1", int8, a, b, {f"lsrs({row}, 0)": (int32, expected) for row, expected in table.items()})


def test_complex_products():
    parts = [random(cint16, 16, seed=seed, most=3000) for seed in (1, 2)]
    a, b = (each @ [1, 1j] for each in parts)
    z, reals = "ext_w(b, 0)", parts[1].ravel()
    table = {
        f"mul4(a, n, 0x3210, 1, {z}, 0, 0, 1)": slid(b, a, 4, 2, 0, 3),
        f"mul8_cn(a, 0, 0x76543210, {z}, 0, 0x76543210)": a[:8].conj() * b[:8],
        f"msc8_cc(mul8_nc(a, 0, 0, {z}, 1, 0), a, 2, 0, {z}, 3, 0)": a[0] * b[1].conj()
        - (a[2] * b[3]).conj(),
        f"mul4_sym(a, 0, 0x6420, 1, 7, as_v16int16({z}), 0, 0, 1)": (
            slid(reals[[0, 1, 2, 3, 3, 2, 1, 0]], a, 4, 8, y_step=2)
        ),
        f"aie::sliding_mul_sym<4, 4>(as_v16int16({z}), 0, a, 0, a, 7)": slid(
            reals[[0, 1, 2, 3, 3, 2, 1, 0]], a, 4, 8
        ),
        f"mul4_sym_ct(a, 1, 0x3210, 1, a, 7, 3, as_v16int16({z}), 0, 0, 1)": (
            slid(reals[[0, 1, 2, 3, 2, 1, 0]], a, 4, 7, 0, 1)
        ),
    }
    check("aie1", cint16, *parts, in_parts({f"lsrs({row}, 0)": (cint32, z) for row, z in table.items()}))


def test_floats():
    a, b = (np.round(random(float32, 16, seed=seed) * 64).astype(float) for seed in (1, 2))
    z, p, q = "ext_w(b, 0)", a.view(complex), b.view(complex)
    conf = "false, false, fpadd_{}, 0, fpcmp_nrm".format
    table = {
        f"fpmac({z}, a, n, 0x76543210, {z}, 1, 0)": b[:8] + a[3:11] * b[1],
        f"fpmsc({z}, ext_w(a, 1), {z})": b[:8] - a[8:] * b[:8],
        "fpmul(a, 0, 0x76543210, 8, 0x01234567)": a[:8] * a[:7:-1],
        f"v8float s = {z}; for (int i = 0; i < n; i++) s = fpadd(s, a, i, 0); s": b[:8] + a[:3].sum(),
        f"ext_elem(fpmax(fpmul({z}, {z}), a, 8, 0x76543210), 2)": max(b[2] ** 2, a[10]),
        "aie::reduce_mul(ext_w(a, 0))": (float32, a[:8].prod(), 2**-20),
        "aie::cos(a[0] / 64)": (float32, np.cos(a[0] / 64), 2**-13),
        "fpselect16(0xff00, a, fpshuffle16(b, 0, 0, 0x01234567))": [*a[:8], *b[7::-1]],
    }
    table |= in_parts(
        {
            f"fpmul_nc(as_v8cfloat(a), 1, 0x3210, as_v4cfloat({z}), 0, 0x3210)": (
                cfloat,
                p[1:5] * q[:4].conj(),
            ),
            f"fpmac_conf(fpmul_conf(a, 0, 0, {z}, 0, 0x76543210, {conf('add')}),"
            f"a, 1, 0, {z}, 0, 0x67452301, {conf('mixsub')})": (cfloat, p[0] * q[:4]),
        }
    )
    check("aie1", float32, a, b, table)


def test_a_filter_on_a_window_and_the_cores_own_stream_multiplies_in_every_cycle():
    text = """
    void kernel(input_window_cint16 *x, const int16 (&taps)[16], output_stream_cint16 *y) {
        const v16int16 z = *(const v16int16 *)taps;
        for (int i = 0; i < 64; i++) {
            v32cint16 data = yset_w(0, *(v8cint16 *)x->ptr);
            window_incr(x, 8);
            data = upd_w(data, 1, window_readincr_v8(x));
            data = upd_v(data, 4, window_read_v4(x));
            window_decr(x, 12);
            v4cacc48 sum = mul4(data, 0, 0x3210, 1, z, 0, 0, 1);
            for (int tap = 4; tap < 16; tap += 4) chess_flatten_loop
                sum = mac4(sum, data, tap, 0x3210, 1, z, tap, 0, 1);
            put_wms(0, srs(sum, 15));
        }
    }"""
    x, taps = random(cint16, 272, most=3000), random(int16, 16, most=3000)
    ports = {"x": port("in", cint16, 272), "taps": port("in", int16, 16), "y": port("stream_out", cint16)}
    bench = CppBench(text, "kernel", "aie1", **ports)
    expected = [np.correlate(part.astype(int), taps)[:256] >> 15 for part in x.T]
    assert_array_equal(bench(x, taps).T, expected)
    # Four multiplies make each four outputs, and the stream takes one output in a cycle.
    assert 4 * 64 <= bench.cycles < 4 * 64 + 64
