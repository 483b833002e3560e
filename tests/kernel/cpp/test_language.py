"""Ordinary C++: its values against the host's and Python's, and its cycles against its data and its hints."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.kernel.bench import random
from tests.kernel.cpp import random_programs
from tests.kernel.cpp.bench import CppBench, on_host, port
from tilesim.dsl import float32, int16, int32, uint32

KERNELS = """
#include <aie_api/aie.hpp>

void halve(const int *x, int *y) {
    int value = x[0], steps = 0;
    while (true) {
        if (value == 1) break;
        else if (value % 2) value = 3 * value + 1;
        else value /= 2;
        steps++;
    }
    *y = steps;
}

void copy(const int *__restrict x, int *__restrict y) {
    const int count = x[0];
#if defined(PEANO)
#pragma clang loop min_iteration_count(8)
#elif defined(UNPIPELINED)
#pragma clang loop pipeline(disable)
#elif defined(UNROLLED)
#pragma clang loop unroll_count(2)
#endif
    for (int i = 0; i < count; i++)
#ifdef CHESS
        chess_prepare_for_pipelining chess_loop_range(8, )
#endif
        aie::store_v(y + 8 * i, aie::load_v<8>(x + 8 * i));
}

template <int Gain>
struct Average {
    float level = 0;
    void run(const float *x, float *y) {
        static const float weights[] = {0.5f, 0.25f};
        static int calls;
        y[0] = level += (Gain * x[0] - level) * weights[calls++ % 2];
    }
};

void relay(input_stream<int32> *x, input_cascade<acc32> *sums, output_stream<int32> *y) {
    auto total = aie::add(readincr_v<16>(sums), aie::broadcast<int32, 16>(readincr(x)));
    writeincr(y, total.to_vector<int32>());
}

struct __attribute__((packed)) Record { uint8 tag; uint64 stamp : 40; };

void library(const int *x, float *y) {
    int exponent, sum;
    y[0] = atan2f(x[0], x[1]), y[1] = hypotf(x[0], x[1]), y[2] = frexpf(x[2], &exponent), y[3] = exponent;
    y[4] = memcmp(x, x + 1, x[3]) < 0;
    y[5] = __builtin_add_overflow(x[2] << 24, x[2] << 24, &sum);
    y[6] = ((const Record *)x)->stamp >> 24;
}

int twice(int value) { return 2 * value; }
int negated(int value) { return -value; }

void dispatch(const int *x, int *y) {
    static int (*const table[])(int) = {twice, negated};
    for (int i = 0; i < 4; i++) y[i] = table[x[i] & 1](x[i]);
}
"""


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_random_control_flow_computes_what_the_host_does(seed):
    text, size = random_programs.program(seed), random_programs.SIZE
    bench = CppBench(text, x=port("in", uint32, size), y=port("out", uint32, size))
    expected = np.full(size, 2**32 - 1, np.uint32)
    for call in range(20):
        x = random(uint32, size, seed=call, most=None if call % 2 else 20)
        on_host(text, x, expected)
        assert_array_equal(bench(x), expected)


def test_cycles_follow_the_data():
    bench = CppBench(KERNELS, "halve", x=port("in", int32, 1), y=port("out", int32, 1))
    steps, cycles = zip(*((bench([x])[0], bench.last_cycles) for x in (4, 16, 64, 27)), strict=True)
    assert steps == (2, 4, 6, 111)
    assert 0 < cycles[1] - cycles[0] == cycles[2] - cycles[1] and cycles[3] > 10 * cycles[2]


def test_both_compilers_hints_reach_the_schedule():
    def copier(*defines):
        ports = {"x": port("in", int32, 512), "y": port("out", int32, 512)}
        return CppBench(KERNELS, "copy", defines=defines, **ports)

    peano, chess, unrolled = copier("PEANO"), copier("CHESS"), copier("UNROLLED")
    assert peano.loops[0].hint.least == chess.loops[0].hint.least == 8
    assert peano.loops[0].pipeline and not copier("UNPIPELINED").loops[0].pipeline
    x = np.arange(33, 33 + 512)
    assert_array_equal(unrolled(x)[: 8 * 33], x[: 8 * 33])
    assert sum(getattr(each, "opcode", "") == "store" for each in unrolled.loops[0].body) == 2


def test_an_object_and_a_static_variable_last_from_call_to_call():
    bench = CppBench(KERNELS, "Average<2>::run", x=port("in", float32, 1), y=port("out", float32, 1))
    assert [bench([8])[0] for _ in range(3)] == [8, 10, 13]


def test_streams_and_the_cascade():
    ports = {"x": port("stream_in", int32), "sums": port("cascade_in", int32), "y": port("stream_out", int32)}
    assert_array_equal(CppBench(KERNELS, "relay", **ports)([100], np.arange(16)), 100 + np.arange(16))


def test_the_c_library_and_packed_fields():
    y = CppBench(KERNELS, "library", x=port("in", int32, 4), y=port("out", float32, 7))([3, 4, 96, 4])
    assert_allclose(y, [math.atan2(3, 4), 5, *math.frexp(96), 1, 1, 4], rtol=1e-7)


def test_a_call_through_a_table_of_functions():
    bench = CppBench(KERNELS, "dispatch", x=port("in", int32, 4), y=port("out", int32, 4))
    assert_array_equal(bench([1, 2, 4, 7]), [-1, 4, 8, -7])


def test_a_macro_may_have_the_name_of_a_parameter_in_our_headers():
    text = "void kernel(const T *x, T *y) { y[0] = x[N]; }"
    bench = CppBench(text, defines=["T=short", "N=2"], x=port("in", int16, 4), y=port("out", int16, 1))
    assert bench([5, 6, 7, 8]) == [7]
