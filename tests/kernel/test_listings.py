"""Loops with the work of those in llvm-aie's end-to-end tests, against the intervals in their listings."""

import pytest

from tests.kernel.cpp.bench import CppBench, port
from tests.kernel.test_compilers import intervals
from tests.kernel.test_emulation import kinds
from tests.kernel.validator import validate
from tilesim.dsl import bfloat16, float32, int8, int16

BLOCK_PRODUCT = """#define AIE_API_EMULATE_BFLOAT16_MMUL_WITH_BFP16
#include <aie_api/aie.hpp>
void kernel(bfloat16 *__restrict a, bfloat16 *__restrict b, float *__restrict c) {
    using Sum = aie::mmul<8, 8, 8, bfloat16, bfloat16>;
    Sum sums[4];
    #pragma unroll
    for (int n = 0; n < 4; n++) sums[n] = Sum(aie::load_v<64>(c + 64 * n));
    for (int i = 0; i < 2048; i += 128) {
        #pragma unroll
        for (int n = 0; n < 4; n++)
            sums[n].mac(aie::load_v<64>(a + i + n / 2 * 64), aie::load_v<64>(b + i + n % 2 * 64));
    }
    #pragma unroll
    for (int n = 0; n < 4; n++) aie::store_v(c + 64 * n, sums[n].to_vector<float>());
}"""

TABLE_KEYS = """#include <aie_api/aie.hpp>
void kernel(bfloat16 *__restrict x, int16 *__restrict y) {
    #pragma clang loop pipeline_initiation_interval(ASKED)
    for (int i = 0; i < 2048; i += 32) {
        auto v = aie::add(aie::load_v<32>(x + i), bfloat16(3));
        v = aie::mul(aie::mul(v, bfloat16(64)).to_vector<bfloat16>(), bfloat16(0.3f)).to_vector<bfloat16>();
        aie::store_v(y + i, aie::max(aie::min(aie::to_fixed<int16>(v), int16(99)), int16(0)));
    }
}"""

UNPACKING = """#include <aie_api/aie.hpp>
void kernel(int8 *__restrict x, int16 *__restrict y) {
    for (int i = 0; i < 2048; i += 32) aie::store_v(y + i, aie::load_v<32>(x + i).unpack());
}"""


def test_slow_results_get_registers_of_their_own():
    """gemm-bfp16.ll takes 8 cycles a pass, with two multiplies and four conversions beside its four products."""
    ports = {name: port("in", bfloat16, 2048) for name in "ab"}
    bench = CppBench(BLOCK_PRODUCT, "kernel", "npu2", **ports, c=port("out", float32, 256))
    assert (kinds(bench)["mac_float"], kinds(bench)["narrow_blocks"]) == (6, 4)
    assert intervals(bench) == [pytest.approx(8, abs=1)]
    validate(bench)


def table_keys(asked):
    ports = {"x": port("in", bfloat16, 2048), "y": port("out", int16, 2048)}
    return CppBench(TABLE_KEYS.replace("ASKED", str(asked)), "kernel", "npu2", **ports)


@pytest.mark.parametrize("asked", [7, 10])
def test_peano_takes_the_interval_that_a_pragma_asks_for(asked):
    """gelu-templated.ll asks for 7, and gets it with more than the usual three stages."""
    bench = table_keys(asked)
    assert intervals(bench) == [asked]
    validate(bench)


def test_an_impossible_interval_is_left_to_the_second_pipeliner():
    """Four conversions and a store share one slot."""
    assert intervals(table_keys(2))[0] >= 5


@pytest.mark.parametrize("machine", ["npu1", "npu2"])
def test_a_load_unpacks_bytes(machine):
    """sigmoid_int8_1.ll has one instruction for both."""
    bench = CppBench(UNPACKING, "kernel", machine, x=port("in", int8, 2048), y=port("out", int16, 2048))
    assert kinds(bench).keys() == {"load_unpack", "store"}
