"""Loops, branches and checks that follow the data: their values against plain Python, and their cycles."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.helpers import run, succeeded
from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.validator import validate
from tilesim.dsl import Value, acc32, control, convert, int16, int32, mul
from tilesim.dsl.ports import Buffer
from tilesim.kernel.ir import Access, Affine, Operand
from tilesim.kernel.schedule.loops import loops
from tilesim.kernel.vector import CoreState, faults
from tilesim.spec.diagnostics import Invalid, Rejected


def cycles(bench):
    apart = {name: range(n, n + 1) for n, name in enumerate(bench.operands)}
    return bench.schedule.cost(apart, 1, bench.counts).busy


def fault(bench, *inputs):
    with pytest.raises(Invalid) as caught:
        bench(*inputs)
    return caught.value.diagnostics[0]


def declare(k, name, role, dtype, size, **options):
    """An operand of a kind that only other languages have."""
    operand = Operand(name, role, dtype, size, 8 if role == "scalar" else size * dtype.bytes, **options)
    k._operands[name] = Buffer(k._recorder, operand)
    return k._operands[name]


def triple(k, size=None, **hint):
    x, n, y = k.input("x", int16, 512), k.input("n", int32, 1), k.output("y", int16, 512)
    for i in k.loop(0, size or n[0], 32, **hint):
        y.store(i, mul(x.load(i, 32), 3).narrow(int16))


def test_a_run_time_count_is_pipelined_and_its_cycles_follow_the_data():
    bench, x = Bench(triple), random(int16, 512)
    validate(bench)
    ((_, _, interval, _, _),) = loops(Bench(triple, size=512).schedule)
    taken = {}
    for n in (-5, 0, 1, 96, 512):
        passes = len(range(0, n, 32))
        assert_array_equal(bench(x, [n])[: 32 * passes], (x * 3)[: 32 * passes])
        assert (bench.memories["y"][64 * passes :] == 0xFF).all()
        taken[passes] = cycles(bench)
    assert taken[0] < taken[1] == taken[3] - 2 * interval == taken[16] - 15 * interval
    assert [(each.interval, each.trips) for each in loops(bench.schedule, bench.counts)] == [(interval, 16)]
    assert bench.cycles == taken[16] and "makes 16 passes" in bench.schedule.assumption
    overrun = fault(bench, x, [513])
    assert overrun.code == "kernel-bounds" and "[543]" in overrun.message
    assert overrun.location.line == triple.__code__.co_firstlineno + 3


def test_a_hint_saves_the_guard_and_is_checked():
    plain_loop, hinted, x = Bench(triple), Bench(triple, least=2, most=8), random(int16, 512)
    validate(hinted)
    for bench in plain_loop, hinted:
        bench(x, [256])
    assert cycles(hinted) < cycles(plain_loop) and hinted.cycles == cycles(hinted)
    assert "makes 8 passes" in hinted.schedule.assumption
    for n, words in (32, "1 pass, but its hint promises at least 2"), (288, "at most 8"):
        broken = fault(hinted, x, [n])
        assert broken.code == "kernel-loop-hint" and words in broken.message
    with pytest.raises(Invalid, match="kernel-loop-hint"):
        Bench(triple, size=64, least=4)


def test_loops_with_run_time_ends_equal_range():
    def sums(k):
        ends, y = k.input("ends", int32, 2), k.output("y", int32, 3)
        for place, step in enumerate((3, -2)):
            total = k.variable(0)
            for i in k.loop(ends[0], ends[1], step):
                total.set(total * 2 + i)
            y[place] = total
        pairs = k.variable(0)
        for i in k.loop(5):
            for j in k.loop(i):
                pairs.set(pairs + i * j)
        y[2] = pairs

    bench = Bench(sums)
    validate(bench)
    for ends in (0, 0), (-4, 9), (9, -4), (1, 2), (3, 9):
        folded = [sum(i << n for n, i in enumerate(reversed(range(*ends, step)))) for step in (3, -2)]
        assert bench(ends).tolist() == [*folded, sum(i * j for i in range(5) for j in range(i))]


def collatz(k):
    x, y = k.input("x", int32, 4), k.output("y", int32, 4)
    for i in k.loop(4):
        n, steps = k.variable(x[i]), k.variable(0)
        with control.loop(k._recorder, None):
            k.break_if(n == 1)
            with k.when(n & 1):
                n.set(3 * n + 1)
            with k.otherwise():
                n.set(n >> 1)
            steps.set(steps + 1)
        y[i] = steps


def test_while_and_else():
    bench = Bench(collatz)
    validate(bench)
    assert bench([1, 6, 7, 27]).tolist() == [0, 8, 16, 111]
    starts, passes, breaks, odd = bench.counts
    assert (starts, passes, breaks, odd) == (4, 135 + 4, 4, 2 + 5 + 41)
    assert [each.trips for each in loops(bench.schedule, bench.counts)] == [4, 139 / 4]


def test_an_endless_loop_is_stopped_and_named(monkeypatch):
    monkeypatch.setattr(faults, "MAX_OPERATIONS", 10**6)

    def spins(k):
        n, y = k.input("n", int32, 1), k.output("y", int32, 1)
        with control.loop(k._recorder, None):
            for i in k.loop(n[0]):
                y[0] = i

    for function, data, line in (collatz, [1, 0, 1, 1], 4), (spins, [100], 2):
        stopped = fault(Bench(function), data)
        assert stopped.code == "kernel-endless-loop"
        assert stopped.location.line == function.__code__.co_firstlineno + line


@pytest.mark.parametrize("size", [1, 8])
def test_a_break_within_branches_leaves_only_its_own_loop(size):
    def search(k):
        x, y = k.input("x", int32, 3 * size), k.output("y", int32, 3)
        for row in k.loop(3):
            total = k.variable(0)
            for i in k.loop(size):
                value = x[row * size + i]
                with k.when(value < 0):
                    total.set(total + 100)
                    k.break_if(value < -5)
                    total.set(total - 1)
                with k.otherwise():
                    k.break_if(value == 0)
                total.set(total + value)
            y[row] = total

    def expected(row, total=0):
        for value in row:
            if value < -5 or value == 0:
                return total + 100 * (value < 0)
            total += value + 99 * (value < 0)
        return total

    bench = Bench(search)
    validate(bench)
    for seed in range(8):
        x = random(int32, 3, size, seed=seed, most=8)
        assert bench(x).tolist() == list(map(expected, x))


def streams_in_a_run_time_loop(k):
    out = k.stream_out("out", int32)
    for i in k.loop(k.input("n", int32, 1)[0]):
        out.put(i)


def streams_and_breaks(k):
    port = k.stream_in("in", int32)
    for _ in k.loop(4):
        k.break_if(port.get())


def breaks_outside_a_loop(k):
    k.break_if(k.input("n", int32, 1)[0])


def otherwise_alone(k):
    with k.otherwise():
        pass


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (streams_in_a_run_time_loop, "must move as much in every call"),
        (streams_and_breaks, "must move as much in every call"),
        (breaks_outside_a_loop, "no loop here"),
        (otherwise_alone, "straight after a `when`"),
    ],
)
def test_control_that_is_refused(function, words):
    with pytest.raises(Rejected, match=words):
        Bench(function)


def strided(k, padded=True):
    """Works in place on rows whose first byte is a scalar operand."""
    rec, start = k._recorder, declare(k, "start", "scalar", int32, 1)[0]._read()
    declare(k, "x", "inout", int16, 136, padded=padded)
    with control.loop(rec, 4) as counter:
        access, row = Access("x", 32, Affine(0, ((counter, 64),)), 32, scale=1), rec.register(int16, 16)
        rec.record("load", row, (start,), access=access)
        rec.record("store", None, ((Value(rec, row) + 1)._read(), start), access=access)


def test_work_in_place_at_a_run_time_address_is_checked_and_pipelined():
    def call(bench, start):
        bench.memories["start"].view(np.int64)[0] = start
        bench.memories["x"][:] = 0
        bench.compiled.bind(list(bench.memories.values()))()
        return bench.memories["x"].view(np.int16)

    bench = Bench(strided)
    validate(bench)
    assert loops(bench.schedule)[0].interval == 2
    assert call(bench, 32)[:128].tolist() == ([0] * 16 + [1] * 16) * 4
    call(bench, 64)
    for start, words in (
        (-32, r"used at \[-16\]"),
        (96, r"used at \[159\]"),
        (2, r"16 elements, not at \[1\]"),
    ):
        with pytest.raises(Invalid, match=words):
            call(bench, start)
    with pytest.raises(Invalid, match="kernel-bounds"):
        call(Bench(strided, padded=False), 64)


def test_operands_that_may_alias_keep_their_order():
    def shifted(k, may_alias):
        x, y = (
            declare(k, name, role, int32, 64, may_alias=may_alias)
            for name, role in (("x", "in"), ("y", "out"))
        )
        for i in k.loop(0, 56, 8):
            y.store(i + 8, x.load(i, 8) + 1)

    apart, aliased = (Bench(shifted, may_alias=flag) for flag in (False, True))
    assert [loops(bench.schedule)[0].bound for bench in (apart, aliased)] == ["slot", "recurrence"]
    memory = np.zeros(64, np.int32)
    aliased.compiled.bind([memory.view(np.uint8)] * 2)()
    assert_array_equal(memory, np.arange(64) // 8)


def test_modes_last_from_one_kernel_to_the_next_on_a_core():
    def sets(k):
        modes = k.input("modes", int32, 2)
        control.set_mode(k._recorder, "rounding", modes[0]._read())
        control.set_mode(k._recorder, "saturation", modes[1]._read())

    def narrows(k):
        sums = k.input("x", int32, 64).load(0, 64).view(acc32)._read()
        narrowed = convert.narrow(k._recorder, sums, int16, 2, None, None)
        k.output("y", int16, 64).store(0, Value(k._recorder, narrowed))

    def call(bench, state, data):
        first, *_ = bench.memories.values()
        first.view(np.int32)[: len(data)] = data
        bench.compiled.bind(list(bench.memories.values()), state)()

    setter, user, state = Bench(sets), Bench(narrows), CoreState()
    validate(setter)
    validate(user)
    x = np.r_[-16:16, random(int32, 32, most=2**18)]
    assert_array_equal(user(x), plain.srs_all(x, 2, int16, "floor", "none"))
    for r, rounding in enumerate(plain.ROUNDINGS):
        for s, saturation in enumerate(plain.SATURATIONS):
            call(setter, state, [r, s])
            call(user, state, x)
            assert_array_equal(
                user.memories["y"].view(np.int16), plain.srs_all(x, 2, int16, rounding, saturation)
            )
    assert "no rounding mode with the number 10" in fault(setter, [10, 0]).message
    assert "no rounding mode with the number 2" in fault(Bench(sets, core("aie1")), [2, 0]).message


def test_a_span_holds_only_what_lies_between_its_events():
    def timed(k, events=True):
        x, n, y = k.input("x", int32, 64), k.input("n", int32, 2), k.output("y", int32, 64)
        for part in range(2):
            if events and part:
                control.event(k._recorder, 0)
            for i in k.loop(n[part]):
                y[i] = x[i] + 1
        if events:
            control.event(k._recorder, 1)

    bench = Bench(timed)
    validate(bench)

    def span(*n):
        bench(np.zeros(64), n)
        return bench.schedule.span(bench.counts, 0)

    assert span(3, 10) == span(50, 10) == span(3, 30) - 20 * loops(bench.schedule)[1].interval < cycles(bench)
    assert Bench(timed, events=False).schedule.span(None, 0) is None


def test_a_check_costs_nothing_and_shows_its_value():
    def asserts(k, checked=True):
        x, y = k.input("x", int32, 1), k.output("y", int32, 1)
        if checked:
            control.check(k._recorder, (x[0] % 7 == 0)._read(), "kernel-error", "{} is odd", x[0]._read())
        y[0] = 1

    bench = Bench(asserts)
    assert bench([14]) == 1 and bench.cycles == Bench(asserts, checked=False).cycles
    assert fault(bench, [15]).message == "15 is odd"


@pytest.mark.parametrize("engine", ["simpy", "compiled"])
def test_the_report_has_each_loop_and_the_span_as_the_data_made_them(tmp_path, engine):
    (tmp_path / "k.py").write_text(
        "from tilesim.dsl import control, int32, kernel\n"
        "@kernel\n"
        "def fill(k):\n"
        "    n, y = k.input('in', int32, 1), k.output('out', int32, 64)\n"
        "    control.event(k._recorder, 0)\n"
        "    for i in k.loop(n[0]):\n"
        "        y[i] = i\n"
        "    control.event(k._recorder, 1)\n"
    )

    def timed(*counts):
        workload = {
            "iterations": 2,
            "inputs": {"n": {"dtype": "int32", "size": 1, "data": list(counts)}},
            "kernels": {"k": {"use": "k.py:fill"}},
            "outputs": {"y": {}},
            "links": ["n -> k.in", "k.out -> y"],
        }
        return succeeded(run(tmp_path, workload, engine=engine, values=True)).report["kernels"]["k"]

    few, many = timed(3, 10), timed(40, 64)
    assert few["loops"] == [
        {"file": str(tmp_path / "k.py"), "line": 6, "interval": 1, "trips": 6.5, "bound": "slot"}
    ]
    assert (
        many["span_cycles"] - few["span_cycles"]
        == many["cycles_per_call"] - few["cycles_per_call"]
        == 52 - 6.5
    )
    assert 52 < many["span_cycles"] < many["cycles_per_call"]
