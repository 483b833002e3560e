"""Products that the AIE API builds from several instructions, against the counts in its headers."""

from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose

from tests.kernel.bench import Bench, core, random
from tests.kernel.cpp.bench import CppBench, port
from tests.kernel.test_compilers import blocks, intervals
from tests.kernel.validator import validate
from tilesim.dsl import acc64, bfloat16, float32, int16, int32, mac
from tilesim.kernel.schedule.segments import segments

SQUARES = """#include <aie_api/aie.hpp>
void kernel(float *__restrict x, float *__restrict y) {
    for (int i = 0; i < 1024; i += 16)
        aie::store_v(y + i, aie::mul(aie::load_v<16>(x + i), aie::load_v<16>(x + i)).to_vector<float>());
}"""


def kinds(bench):
    """Counts the instructions of the last hardware loop."""
    *_, loop = (each for each in segments(bench.schedule.pieces) if each.block.counters)
    return Counter(each.kind for each in loop.block.instructions)


def dot(k, left, right):
    a, b, c = k.input("a", left, 1024), k.input("b", right, 1024), k.output("c", int32, 16)
    total = k.variable(k.zeros(acc64, 16))
    for i in k.loop(0, 1024, 16):
        total.set(mac(total, a.load(i, 16), b.load(i, 16)))
    c.store(0, total.narrow(int32))


@pytest.mark.parametrize(
    ("left", "right", "passes"), [(int32, int32, 4), (int32, int16, 2), (int16, int32, 2)]
)
def test_only_the_last_pass_of_an_integer_product_waits_for_the_sum(left, right, passes):
    """A chain through all of the passes would take two cycles for each."""
    bench = Bench(dot, core(scheduling="chess"), left=left, right=right)
    assert kinds(bench)["mac"] == kinds(bench)["shuffle"] == passes
    assert intervals(bench) == [passes]
    validate(bench)


def test_a_crowded_block_is_reordered_before_it_spills():
    """In program order, all 16 pieces of B are held at once. A's 18 shuffles and B's 16 bound the loop."""
    bench = Bench(blocks, core("npu2", scheduling="peano"), dtype=bfloat16, tile=(4, 8, 8), tall=2, wide=2)
    assert (kinds(bench)["shuffle"], kinds(bench)["mac_float"]) == (34, 32)
    assert not bench.schedule.warnings
    assert 34 <= intervals(bench)[-1] <= 36
    validate(bench)


@pytest.mark.parametrize(
    ("machine", "products", "is_added_apart"), [("aie", 6, 0), ("npu1", 9, 0), ("npu2", 9, 1)]
)
def test_each_toolchain_has_its_own_float32_accuracy(machine, products, is_added_apart):
    bench = CppBench(SQUARES, "kernel", machine, x=port("in", float32, 1024), y=port("out", float32, 1024))
    count, x = kinds(bench), random(float32, 1024)
    splitting = 2  # Each piece after the first is what a multiply and subtract leaves.
    assert products <= count["mac_float"] <= products + 2 * splitting
    assert (count["accumulate_float"] >= products - 1) == is_added_apart
    assert_allclose(bench(x), np.square(x), rtol=1e-6)
