"""Schedules against hand calculations from the core's table, and against published loops."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.kernel.bench import Bench, core, flat, moves
from tests.kernel.validator import validate
from tilesim.dsl import (
    acc32,
    accfloat,
    bfloat16,
    concat,
    float32,
    int8,
    int16,
    int32,
    mac,
    maximum,
    mmul,
    mul,
)
from tilesim.kernel.schedule import Move, Repeat, Run
from tilesim.kernel.schedule.segments import segments
from tilesim.spec.diagnostics import Refused

PAIR = 16 * 1024


def loop_of(bench):
    validate(bench)
    (loop,) = [segment for segment in segments(bench.schedule.pieces) if segment.block.counters]
    return loop


def scale(k, pipeline=True):
    x, y = k.input("x", int16, 1024), k.output("y", int16, 1024)
    for i in k.loop(0, 1024, 32, pipeline=pipeline):
        y.store(i, mul(x.load(i, 32), 3).narrow(int16))


def test_a_call_adds_up_by_hand():
    """Loads issue at 0 and 1, the multiply 7 later, and the stores 5 and 6 after that: a pass of 15."""
    bench = Bench(scale)
    loop = loop_of(bench)
    assert (loop.interval, loop.length) == (2, 15)
    # The loop's set-up and the constant share bundles with the prologue, and the return with the epilogue.
    assert bench.schedule.ideal_cost == (2 * 7 + 6 + 31 * 2 + 15, 0, 1024, 32)


def test_a_loop_with_no_prologue_or_epilogue_shares_no_bundle():
    entry, setup, leave = 2 * 7 + 6, 3, 6  # set-up is three writes, and two instructions for the constant
    assert Bench(scale, pipeline=False).cycles == entry + setup + 32 * 15 + leave
    assert Bench(scale, core(scheduling="unpipelined")).cycles == entry + setup + 32 * 15 + leave


def test_int32_factors_are_shuffled_into_halves():
    """The four products of 16-bit halves take two shuffles of each factor."""

    def product(k):
        x, y, z = k.input("x", int32, 1024), k.input("y", int32, 1024), k.output("z", int32, 1024)
        for i in k.loop(0, 1024, 16):
            z.store(i, mul(x.load(i, 16), y.load(i, 16)).narrow(int32))

    loop = loop_of(Bench(product))
    kinds = [each.kind for each in loop.block.instructions]
    assert (loop.interval, kinds.count("shuffle"), kinds.count("mac")) == (4, 4, 4)


def test_latencies_come_from_the_table():
    slower = core(instructions__load__latency=9, control__delay_slots=7)
    assert Bench(scale, slower).cycles == Bench(scale).cycles + 2 + 2


def chains(k, dtype, count):
    x, y = k.input("x", dtype, 1024), k.output("y", dtype, 16 * count)
    operand = x.load(0, 16)
    sums = [k.variable(operand.widen()) for _ in range(count)]
    for i in k.loop(0, 1024, 16):
        factor = x.load(i, 16)
        for total in sums:
            total.set(mac(total, operand, factor))
    for n, total in enumerate(sums):
        y.store(16 * n, total.narrow(dtype))


@pytest.mark.parametrize(
    ("dtype", "count", "interval", "bound"),
    [
        (int16, 1, 2, "recurrence"),
        (int16, 3, 3, "slot"),
        (bfloat16, 1, 4, "recurrence"),
        (bfloat16, 3, 4, "recurrence"),
        (bfloat16, 5, 5, "slot"),
    ],
)
def test_an_accumulator_takes_a_product_every_2_or_4_cycles(dtype, count, interval, bound):
    loop = loop_of(Bench(chains, dtype=dtype, count=count))
    assert (loop.interval, loop.bounds[0].kind) == (interval, bound)


@pytest.mark.parametrize(("lag", "interval"), [(1, 9), (3, 3), (9, 2), (-1, 2)])
def test_a_recurrence_through_memory(lag, interval):
    """Load 7, add 1 and store 1 make 9 cycles, shared by `lag` passes. The bank alone needs 2."""

    def running(k):
        x = k.state("x", int32, 100)
        for i in k.loop(10, 90):
            x[i] = x[i - lag] + 1

    assert loop_of(Bench(running)).interval == interval


def test_an_inner_counter_that_wraps_is_a_dependence_too():
    def revisit(k):
        x = k.state("x", int32, 3)
        for _ in k.loop(10):
            for i in k.loop(3):
                x[i] = x[i] + 1

    bench = Bench(revisit)
    assert (loop_of(bench).trips, loop_of(bench).interval) == (30, 9 // 3)
    bench()
    assert bench.memories["x"].view(np.int32)[:3].tolist() == [10] * 3


def test_a_byte_store_blocks_memory_for_7_cycles():
    def narrow_copy(k):
        x, y = k.input("x", int8, 64), k.output("y", int8, 64)
        for i in k.loop(64):
            y[i] = x[i]

    assert loop_of(Bench(narrow_copy)).interval == 7 + 1


def test_operands_in_one_bank_pair_stall_whenever_they_meet():
    schedule = Bench("add", dtype=int16, size=1024).schedule

    def stalls(a, b, out):
        return schedule.cost(
            {n: range(at, at + 2048) for n, at in {"a": a, "b": b, "out": out}.items()}, PAIR
        ).memory

    # 64 passes a cycle apart; a store comes 7 + 2 cycles after its loads, so 55 meet later loads.
    assert schedule.conflicts == {("a", "b"): 64, ("a", "out"): 55, ("b", "out"): 55}
    assert stalls(0, PAIR, 2 * PAIR) == 0
    assert stalls(0, 2048, PAIR) == 64
    assert stalls(0, 2048, 4096) == 64 + 55
    assert stalls(0, PAIR - 512, 2 * PAIR) == 64 // 4


def many_sums(k, count):
    x, y = k.input("x", int8, 32 * 40), k.output("y", int32, 32 * count)
    sums = [k.variable(k.zeros(acc32, 32)) for _ in range(count)]
    for i in k.loop(0, 32 * 20, 32):
        for n, total in enumerate(sums):
            total.set(mac(total, x.load(i + 32 * n, 32), 3))
    for n, total in enumerate(sums):
        y.store(32 * n, total.narrow(int32))


def test_a_tenth_accumulator_spills():
    fits, spills = Bench(many_sums, count=9), Bench(many_sums, count=10)
    assert (loop_of(fits).interval, fits.schedule.stack_bytes, fits.schedule.warnings) == (9, 0, ())
    (warning,) = spills.schedule.warnings
    assert (warning.code, warning.severity, warning.needed, warning.available) == (
        "kernel-registers",
        "warning",
        40,
        36,
    )
    assert warning.location.file == __file__
    assert spills.schedule.stack_bytes >= 128 and loop_of(spills).interval > 10


def test_too_few_registers_for_one_instruction_are_refused():
    with pytest.raises(Refused, match="kernel-registers"):
        _ = Bench(many_sums, core(registers__accumulator=2), count=1).schedule


def test_fewer_registers_stretch_the_interval():
    arguments = {"points": 64, "batch": 4}
    loops = []
    for registers in (24, 11):
        bench = Bench("fft", core(registers__vector=registers), **arguments)
        validate(bench)
        loops.append(max((s for s in segments(bench.schedule.pieces) if s.bounds), key=lambda s: s.interval))
    assert loops[0].interval == 6 < loops[1].interval
    assert loops[1].bounds[0][:2] == ("registers", "vector")


def test_scheduling_by_hand_finds_room_for_the_shortest_interval():
    cramped = core(registers__vector=11, scheduling="hand")
    pieces = Bench("fft", cramped, points=64, batch=4).schedule.pieces
    assert max(segment.interval for segment in segments(pieces) if segment.bounds) == 6


def test_a_transposition_shares_its_shuffles():
    """Each of 8 results takes from 4 registers: 2 rounds of 8 shuffles, where a tree for each has 3."""

    def transpose(k):
        x, y = k.input("x", int16, 1024), k.output("y", int16, 1024)
        for i in k.loop(0, 1024, 256):
            y.store(i, x.load(i, 256).transpose(8, 8))

    assert [issue.instruction.kind for issue in loop_of(Bench(transpose)).issues].count("shuffle") == 2 * 8


def test_a_program_over_16_kb_is_refused():
    def long(k, steps):
        x = k.state("x", int32, 1)
        for _ in range(steps):
            x[0] = x[0] + 1

    # Each step is 9 bundles, of which three hold an instruction: 6 * 2 + 3 * 6 bytes.
    assert Bench(long, steps=100).schedule.program_bytes == pytest.approx(100 * 30, rel=0.02)
    with pytest.raises(Refused) as refusal:
        _ = Bench(long, steps=600).schedule
    (diagnostic,) = refusal.value.diagnostics
    assert (diagnostic.code, diagnostic.available) == (
        "kernel-program-size",
        16384,
    ) and diagnostic.needed > 16384


def test_a_stream_kernels_timeline_is_its_pipeline():
    def increment(k):
        source, target = k.stream_in("in", int32), k.stream_out("out", int32)
        for _ in k.loop(100):
            target.put(source.get() + 1)

    bench = Bench(increment)
    assert bench(np.arange(100)).tolist() == list(range(1, 101))
    assert [(o.size, o.nbytes) for o in bench.program.operands] == [(100, 400)] * 2
    gets, puts = (
        [cycle for cycle, port in moves(bench.schedule.timeline) if port == name] for name in ("in", "out")
    )
    assert set(np.diff(gets)) == {1} and set(np.subtract(puts, gets)) == {7 + 1}
    assert Repeat(92, (Move("in", 4), Move("out", 4), Run(1))) in bench.schedule.timeline
    assert sum(step.cycles for step in flat(bench.schedule.timeline) if isinstance(step, Run)) == bench.cycles
    assert Bench(scale).schedule.timeline == ()


def test_a_kernel_resumes_inside_nested_loops_with_its_registers_intact():
    def running_sums(k):
        source, target = k.stream_in("in", int32), k.stream_out("out", int32)
        total = k.variable(source.get())
        for row in k.loop(3):
            header = source.get()
            target.put(header * row)
            for _ in k.loop(2):
                word = source.get()
                with k.when(word > 6):
                    total.set(total + word)
                target.put(total + header)

    bench = Bench(running_sums)
    assert bench([100, 1, 2, 3, 4, 5, 7, 8, 9, 10]).tolist() == [0, 101, 101, 4, 104, 111, 16, 124, 134]
    assert bench.counts == [3]
    validate(bench)


def test_a_take_before_its_data_is_an_error():
    call = Bench("fir", dtype=int16, size=16, taps=np.ones(1), io="stream")
    resumable = call.compiled.start(list(call.memories.values()))
    resumable.feed("in", np.zeros(28, np.uint8))
    with pytest.raises(ValueError, match="fed so far"):
        resumable.take("out", 4)


STEP = st.tuples(
    st.sampled_from(["load", "store", "max", "mac", "shift", "carry"]), *[st.integers(0, 30)] * 2
)


@settings(max_examples=60)
@given(
    st.lists(STEP, min_size=1, max_size=40),
    st.sampled_from([2, 3, 12]),
    st.sampled_from([6, 24]),
    st.booleans(),
)
def test_random_loops_get_legal_schedules(steps, trips, registers, pipeline):
    def arbitrary(k):
        x, y = k.input("x", int16, 2048), k.state("y", int16, 2048)
        carried = [k.variable(x.load(16 * n, 16)) for n in range(3)]
        for outer in k.loop(2):
            for i in k.loop(0, 16 * trips, 16, pipeline=pipeline):
                values = [each.get() for each in carried]
                for action, m, n in steps:
                    a, b = values[m % len(values)], values[n % len(values)]
                    if action == "store":
                        y.store(i + 8 * n, a, aligned=False)
                    elif action == "carry":
                        carried[n % 3].set(a)
                    elif action == "load":
                        values.append((x, y)[m % 2].load(i + 8 * n, 16, aligned=False))
                    elif action == "shift":
                        values.append(concat([a, b]).extract(n % 16, 16))
                    else:
                        values.append(
                            maximum(a, b) if action == "max" else mac(a.widen(), a, b).narrow(int16)
                        )
                y.store(1024 + i, values[-1])
            y.store(16 * outer, carried[0])

    validate(Bench(arbitrary, core(registers__vector=registers)))


def test_the_validator_notices_a_late_result():
    bench = Bench(scale)
    object.__setattr__(bench.schedule, "core", core(instructions__mac__latency=6))
    with pytest.raises(AssertionError, match="reads too early"):
        validate(bench)


def xor(k):
    a, b, c = k.input("a", int8, 1024), k.input("b", int8, 1024), k.output("c", int8, 1024)
    for i in k.loop(0, 1024, 64):
        c.store(i, a.load(i, 64) ^ b.load(i, 64))


def load_mac_store(k):
    x, y = k.input("x", bfloat16, 1024), k.output("y", bfloat16, 1024)
    offset, factor = k.full(accfloat, 16, 1), k.full(bfloat16, 16, 2)
    for i in k.loop(0, 1024, 32):
        y.store(i, mac(offset, x.load(i, 16), factor).narrow(bfloat16))
        y.store(i + 16, mac(offset, x.load(i + 16, 16), factor).narrow(bfloat16))


def pool(k):
    x, y = k.input("x", bfloat16, 52 * 256), k.output("y", bfloat16, 52 * 64)
    for i in k.loop(0, 52 * 64, 64):
        for half in (i, i + 32):
            a, b, c, d = (x.load(4 * half + 32 * n, 32) for n in range(4))
            y.store(half, maximum(maximum(a, b), maximum(c, d)))


@pytest.mark.parametrize(
    ("name", "function", "arguments"),
    [
        ("guide-scale.pipelined.ii", scale, {}),
        ("guide-scale.unpipelined.ii", scale, {"pipeline": False}),
        ("peano-schedules.xor.ii", xor, {}),
        ("peano-schedules.load-mac-store.ii", load_mac_store, {}),
        ("tut-mnist.pool1.ii", pool, {}),
        (
            "phoenix-core-micro.mac-chain-bfloat16.min_dependent_distance",
            chains,
            {"dtype": bfloat16, "count": 1},
        ),
    ],
)
def test_published_intervals(published, name, function, arguments):
    assert loop_of(Bench(function, **arguments)).interval == published[name]


def test_a_lone_multiply_lies_between_the_best_and_the_compilers(published):
    def single(k):
        a, b, c = k.input("a", bfloat16, 32), k.input("b", bfloat16, 32), k.output("c", float32, 16)
        c.store(0, mmul(c.load(0, 16).widen(), a.load(0, 32), b.load(0, 32), (4, 8, 4)).narrow(float32))

    # The factors load in 2 cycles, and the sum is read later. It is 7 to the multiply, and 6 to two stores.
    bench = Bench(single)
    assert (
        1 + 7 + 6 + 2
        <= bench.cycles - bench.schedule.entry_cycles
        <= published["hello-xdna.single-mac.kernel_cycles"]
    )
