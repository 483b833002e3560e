"""Each choice of `core.scheduling` against hand calculations from the core's table."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.kernel.bench import Bench, core, random
from tests.kernel.cpp.bench import CppBench, port
from tests.kernel.validator import validate
from tilesim.dsl import acc32, bfloat16, cacc64, cint16, float32, int8, int16, int32, mac, mmul, mul
from tilesim.kernel.counting import known_counts
from tilesim.kernel.schedule.loops import loops

SCALE = """#include <aie_api/aie.hpp>
void kernel(int16 *__restrict x, int16 *__restrict y, int count) {
    HINT
    for (int i = 0; i < COUNT; i += 32)
        aie::store_v(y + i, aie::mul(aie::load_v<32>(x + i), int16(3)).to_vector<int16>(0));
}"""


def intervals(bench):
    return [loop.interval for loop in loops(bench.schedule)]


def scaling(machine, count, hint=""):
    source = SCALE.replace("HINT", hint and f"#pragma clang loop {hint}").replace("COUNT", count)
    return CppBench(
        source, "kernel", machine, x=port("in", int16, 1024), y=port("out", int16, 1024), count=1024
    )


@pytest.mark.parametrize(
    ("machine", "count", "hint", "interval"),
    [
        ("npu1", "1024", "", 2),  # two stores
        ("npu1", "1024", "pipeline(disable)", 2),  # Peano's second pipeliner still runs.
        ("npu1", "count", "", 15),  # two loads, 7 cycles to the multiply, and 5 to two stores
        ("aie", "count", "", 15),
        ("npu1", "count", "min_iteration_count(16)", 2),
        ("npu1", "count", "min_iteration_count(2)", 8),  # Two passes share the 15 cycles.
    ],
)
def test_a_compiler_pipelines_only_as_many_passes_as_it_can_count_on(machine, count, hint, interval):
    bench, x = scaling(machine, count, hint), random(int16, 1024, most=10_000)
    assert intervals(bench) == [interval]
    assert bench.schedule.core.scheduling == {"npu1": "peano", "aie": "chess"}[machine]
    assert_array_equal(bench(x), 3 * x)


def test_each_instance_of_a_template_keeps_its_own_hint():
    source = """#include <aie_api/aie.hpp>
    template <int Least> void scale(int16 *__restrict x, int16 *__restrict y, int count) {
        #pragma clang loop min_iteration_count(Least)
        for (int i = 0; i < count; i += 32)
            aie::store_v(y + i, aie::mul(aie::load_v<32>(x + i), int16(3)).to_vector<int16>(0));
    }
    void kernel(int16 *__restrict x, int16 *__restrict y, int count) {
        if (count >= 512) scale<16>(x, y, count);
        else scale<2>(x, y, count);
    }"""
    ports = {"x": port("in", int16, 1024), "y": port("out", int16, 1024)}
    assert sorted(intervals(CppBench(source, "kernel", "npu1", **ports, count=1024))) == [2, 8]


def test_peano_gives_each_step_of_a_sum_within_a_pass_its_own_accumulator():
    """An int32 product is four multiplies. In one accumulator, each would hold it for two cycles."""
    source = """#include <aie_api/aie.hpp>
    void kernel(int32 *__restrict x, int32 *__restrict y) {
        for (int i = 0; i < 512; i += 16) {
            auto v = aie::load_v<16>(x + i);
            aie::store_v(y + i, aie::mul(v, v).to_vector<int32>(0));
        }
    }"""
    (interval,) = intervals(
        CppBench(source, "kernel", "npu1", x=port("in", int32, 512), y=port("out", int32, 512))
    )
    assert 4 <= interval < 8


def test_an_ideal_compiler_sees_the_arguments():
    bench = scaling("npu1", "count")
    bench.core = core("npu1", scheduling="compiler")
    assert intervals(bench) == [2]


def test_the_timed_version_counts_what_a_call_does():
    program = scaling("npu1", "count").program
    assert known_counts(program.as_built)[-1] == 1024 // 32


def test_counts_that_the_data_decides_are_not_known():
    def branching(k):
        x, y = k.input("x", int32, 8), k.output("y", int32, 8)
        with k.when(x[0]):
            y[0] = 1

    assert known_counts(Bench(branching).program) is None


def scale(k):
    x, y = k.input("x", int16, 1024), k.output("y", int16, 1024)
    for i in k.loop(0, 1024, 32):
        y.store(i, mul(x.load(i, 32), 3).narrow(int16))


@pytest.mark.parametrize("interval", [1, 5, 40])
def test_a_given_interval_is_believed(interval):
    (own,) = loops(Bench(scale).schedule)
    given = Bench(scale, core().model_copy(update={"intervals": {f"test_compilers.py:{own.line}": interval}}))
    assert intervals(given) == [interval]
    assert 31 * interval < given.cycles - given.schedule.entry_cycles <= 32 * interval + 24


def blocks(k, dtype=bfloat16, tile=(4, 8, 4), tall=4, wide=4, keeps=True):
    (r, s, t), steps = tile, 8
    a, b = k.input("a", dtype, 2 * steps * tall * r * s), k.input("b", dtype, steps * wide * s * t)
    c = k.output("c", float32 if dtype.is_float else int32, 2 * tall * wide * r * t)
    for block in k.loop(2):
        places = [(block * tall * wide + n) * r * t for n in range(tall * wide)]
        sums = [k.variable(c.load(at, r * t).widen() if keeps else k.zeros(acc32, r * t)) for at in places]
        for step in k.loop(steps):
            lefts = [a.load(((block * tall + y) * steps + step) * r * s, r * s) for y in range(tall)]
            rights = [b.load((step * wide + x) * s * t, s * t) for x in range(wide)]
            for n, total in enumerate(sums):
                total.set(mmul(total, lefts[n // wide], rights[n % wide], tile))
        for at, total in zip(places, sums, strict=True):
            c.store(at, total.narrow(c.dtype))


@pytest.mark.parametrize(("scheduling", "interval"), [("chess", 16), ("peano", 32)])
def test_peano_loses_a_loop_whose_operands_fill_the_registers(scheduling, interval):
    """B's first tile arrives 16 cycles into the pass, behind A's four. Sixteen multiplies follow."""
    bench = Bench(blocks, core("npu1", scheduling=scheduling))
    assert intervals(bench)[-1] == pytest.approx(interval, abs=1)
    validate(bench)


def test_chess_starts_a_blocks_loads_under_the_stores_of_the_last():
    arguments = {"dtype": int8, "tile": (4, 8, 8), "tall": 2, "wide": 2, "keeps": False}
    peano, chess = (
        Bench(blocks, core("npu1", scheduling=name, control__pointer_setup=0), **arguments)
        for name in ("peano", "chess")
    )
    assert intervals(chess)[1] == intervals(peano)[1]
    assert 5 <= peano.cycles - chess.cycles <= 10  # about a load's latency, once
    validate(chess)


def test_a_later_loop_waits_for_its_pointers():
    def twice(k):
        x, y, between = k.input("x", int32, 256), k.output("y", int32, 256), k.scratch("s", int32, 256)
        for source, target in (x, between), (between, y):
            for i in k.loop(0, 256, 8):
                target.store(i, source.load(i, 8))

    slow, slower = (Bench(twice, core(control__pointer_setup=cycles)) for cycles in (10, 20))
    assert slower.cycles - slow.cycles == 2 * 10
    validate(slow)


def test_one_instruction_gives_a_butterflys_sum_and_difference():
    def butterflies(k):
        x, y = k.input("x", cint16, 256), k.output("y", cint16, 256)
        for i in k.loop(0, 256, 8):
            even, odd = x.load(i, 4).widen(cacc64), x.load(i + 4, 4)
            for half, sign in enumerate((1, -1)):
                y.store(i + 4 * half, mac(even, odd, 1j, sign=sign).narrow(cint16))

    bench, x = Bench(butterflies, core("aie1")), random(cint16, 32, 2, 4, most=9000)
    assert bench.schedule.ideal_cost.multiplier == 32
    assert Bench(butterflies, core("aie1", butterfly=False)).schedule.ideal_cost.multiplier == 64
    turned = x[:, 1, :, ::-1] * [-1, 1]
    assert_array_equal(bench(x), np.stack([x[:, 0] + turned, x[:, 0] - turned], 1).reshape(-1, 2))
    validate(bench)


def test_aie1_reads_two_streams_at_their_full_rate():
    def dot(k):
        a, b, y = k.stream_in("a", cint16), k.stream_in("b", cint16), k.output("y", cint16, 4)
        total = k.variable(k.zeros(cacc64, 4))
        for _ in k.loop(64):
            total.set(mac(total, a.get(4), b.get(4)))
        y.store(0, total.narrow(cint16))

    bench = Bench(dot, core("aie1"))
    assert intervals(bench) == [4]
    validate(bench)


@pytest.mark.parametrize(
    ("machine", "count", "is_unrolled"), [("npu1", 8, 1), ("npu1", 33, 0), ("aie", 8, 0)]
)
def test_peano_unrolls_a_short_scalar_loop(machine, count, is_unrolled):
    source = f"void kernel(int *x, int *y) {{ for (int i = 0; i < {count}; i++) y[i] = x[i] * x[i] + i; }}"
    bench = CppBench(source, "kernel", machine, x=port("in", int32, count), y=port("out", int32, count))
    assert (not bench.loops) == is_unrolled
    assert_array_equal(bench(np.arange(count)), np.arange(count) * np.arange(1, count + 1))


def test_peano_sets_up_only_the_pointers_that_it_must_rebuild():
    source = """#include <aie_api/aie.hpp>
    void kernel(int *__restrict x, int *__restrict y) {
        int *from = x, *to = y;
        for (int row = 0; row < 8; row++) {
            AIM
            for (int i = 0; i < 16; i++, from += 8, to += 8) aie::store_v(to, aie::load_v<8>(from));
        }
    }"""

    def cost_of_setup(aim):
        ports = {"x": port("in", int32, 1024), "y": port("out", int32, 1024)}
        benches = [CppBench(source.replace("AIM", aim), "kernel", "npu1", **ports) for _ in range(2)]
        for bench, cycles in zip(benches, (10, 20), strict=True):
            bench.core = core("npu1", control__pointer_setup=cycles)
        return benches[1].cycles - benches[0].cycles

    assert cost_of_setup("") == 0
    assert cost_of_setup("from = x + (row ^ 5) * 128;") == 8 * 10


def test_a_hand_coder_keeps_each_operand_to_one_load_unit():
    """B fills one unit, and A and C the other. The 256 multiplies then run unbroken, with one fill and drain."""

    def product(k):
        a, b, c = k.state("a", bfloat16, 2048), k.state("b", bfloat16, 4096), k.state("c", float32, 1024)
        for block in k.loop(8):
            sums = [c.load((8 * block + n) * 16, 16).widen() for n in range(8)]
            for step in range(4):
                lefts = [a.load((8 * block + 2 * step + y) * 32, 32) for y in range(2)]
                for x in range(4):
                    right = b.load((16 * block + 4 * step + x) * 32, 32)
                    for y in range(2):
                        sums[2 * x + y] = mmul(sums[2 * x + y], lefts[y], right, (4, 8, 4))
            for n, total in enumerate(sums):
                c.store((8 * block + n) * 16, total.narrow(float32))

    bench = Bench(product, core(scheduling="hand"))
    assert intervals(bench) == [32]
    assert bench.cycles - bench.schedule.entry_cycles <= 256 + 16 + 7 + 6 + 16  # C's loads and its stores


@pytest.mark.parametrize(("scheduling", "waits"), [("peano", True), ("compiler", False)])
def test_peano_keeps_a_lookup_behind_the_store_of_the_pass_before(scheduling, waits):
    """It cannot tell which memory a lookup reads. A lookup takes 7 cycles, so a pass then takes more."""

    def mapping(k):
        table = k.constant("table", int32, np.arange(256))
        x, y = k.input("x", int32, 1024), k.output("y", int32, 1024)
        for i in k.loop(0, 1024, 8):
            y.store(i, table.lookup(x.load(i, 8)))

    bench = Bench(mapping, core("npu1", scheduling=scheduling))
    assert (intervals(bench)[0] > 7) == waits
    validate(bench)
