"""Every plan gives the values that NumPy does, and runs no faster than its bound."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tilesim.design.patterns import Pattern, Tiling, TilingLoop
from tilesim.search.candidate import Candidate
from tilesim.search.evaluate import evaluate
from tilesim.search.rewrites.orders import Order
from tilesim.search.rewrites.rolling import rolled
from tilesim.search.rewrites.writing import write
from tilesim.search.tune.planner import Planner
from tilesim.search.tune.plans import Room
from tilesim.search.tune.start import Start
from tilesim.spec.diagnostics import Location

RANDOM = np.random.default_rng(7)
X = RANDOM.integers(-9, 9, (4, 24, 8, 2))  # frames, rows, columns, channels
W = RANDOM.integers(-9, 9, (2, 2, 3, 3))


def start_of(workload, machine="aie"):
    candidate = Candidate.of(machine, workload | {"iterations": 4})
    original = evaluate(candidate)
    return Start.of(candidate, original.mapped, original.findings.verdict.bounds)


def holds(plan, expected):
    draft = plan.draft()
    done = evaluate(plan.start.rewritten(write(draft)), values=True)
    assert done.findings.status == "ok", write(draft)
    got = done.arrays["y"].ravel()
    assert (got == np.resize(expected, got.size)).all(), write(draft)
    assert done.findings.timing.period_cycles / draft.frames >= 0.97 * plan.period
    assert done.findings.resources.compute_tiles == plan.cores
    return draft, done.findings


def padded_convolution():
    """Each call makes one row, and the memory tile adds the zeros round the image."""
    steps = [{"dimension": 1, "stride": 1, "wrap": 8}, {"dimension": 2, "stride": 1, "wrap": 24}]
    patches = {"buffer_dimension": [2, 8, 24], "tiling_dimension": [2, 3, 3], "offset": [0, -1, -1]}
    layer = {"dtype": "int16", "patch": [3, 3], "window": [3, 3], "channels": 2, "filters": 2, "weights": W}
    rows = {**patches, "tiling_dimension": [2, 10, 3], "tile_traversal": steps[1:]}
    return {
        "inputs": {"x": {"dtype": "int16", "size": X[0].size, "data": X}},
        "buffers": {"image": {"dtype": "int16", "size": X[0].size, "depth": 2}},
        "kernels": {"conv": {"use": "conv2d", "with": layer | {"patch": [3, 10]}}},
        "outputs": {"y": {}},
        "links": ["x -> image", {"from": "image", "to": "conv.in", "read": rows}, "conv.out -> y"],
    }


def test_copies_of_a_padded_convolution_read_from_bands():
    windows = sliding_window_view(np.pad(X, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    expected = np.einsum("nrcdyx,fdyx->nrcf", windows, W)
    plans = {plan.cores: plan for plan in Planner(start_of(padded_convolution()), 24).ladder()}
    assert {1, 2, 12, 24} <= plans.keys()
    holds(plans[2], expected)
    draft, _ = holds(plans[24], expected)
    assert len(draft.families["image_band"].nodes) > 1 and not draft.families["image"].nodes


def chain(machine_keys=None, size=64, **keys):
    """y = 2 a + b, in two additions."""
    port = {"dtype": "int16", "size": X[0].size, **(machine_keys or {})}
    add = {"use": "add", "with": {"dtype": "int16", "size": size}, **keys}
    return {
        "inputs": {"a": port | {"data": X}, "b": port | {"data": X[::-1]}},
        "kernels": {"first": add, "second": add},
        "outputs": {"y": dict(machine_keys or {})},
        "links": ["a -> first.a, first.b", "first.out -> second.a", "b -> second.b", "second.out -> y"],
    }


SUM = 2 * X + X[::-1]


@pytest.mark.parametrize(("machine", "keys"), [("aie", {}), ("aie", {"via": "dram"}), ("aie1", {})])
def test_a_chain_is_copied_whatever_feeds_it(machine, keys):
    *_, fastest = Planner(start_of(chain(keys, cycles=2000), machine), 6).ladder()
    draft, findings = holds(fastest, SUM)
    assert fastest.cores == 6 and findings.timing.period_cycles < 4100
    if machine == "aie":  # the copies pair up, with no buffer between them
        assert not draft.families["first_out"].nodes


def test_a_call_takes_more_work():
    plans = list(Planner(start_of(chain(size=16)), 2).ladder())
    draft, _ = holds(plans[-1], SUM)
    assert draft.families["first"].changes["with"]["size"] > 16 and plans[-1].period < plans[0].period


def test_a_kernel_that_runs_once_a_frame_is_copied_over_frames():
    start = start_of(chain(size=X[0].size, cycles=9000))
    assert [plan.cores for plan in Planner(start, 8).ladder()] == [2]
    *_, fastest = Planner(start.batched(4), 8).ladder()
    _, findings = holds(fastest, SUM)
    assert findings.timing.frames_per_second == pytest.approx(4 * 1.25e9 / 9000, rel=0.02)


def test_idle_kernels_share_a_core():
    (plan, *_) = Planner(start_of(chain(cycles=500)), 1).ladder()
    holds(plan, SUM)
    assert plan.cores == 1


def test_a_prime_number_of_calls_is_dealt_unevenly():
    workload = chain(cycles=2000, size=32)
    for port, data in zip("ab", (X, X[::-1]), strict=True):
        workload["inputs"][port] = {"dtype": "int16", "size": 7 * 32, "data": data.ravel()[: 4 * 7 * 32]}
    *_, fastest = Planner(start_of(workload), 8).ladder()
    _, findings = holds(fastest, SUM.ravel()[: 4 * 7 * 32])
    assert sorted(kernel.calls // 4 for kernel in findings.timing.kernels.values()) == [1, 1, *[2] * 6]


def test_a_buffer_too_large_to_double_is_handed_over_in_bands():
    size = 300_000  # over two memory tiles
    workload = {
        "inputs": {"x": {"dtype": "int32", "size": size, "data": "ramp"}},
        "buffers": {"frame": {"dtype": "int32", "size": size}},
        "outputs": {"y": {}},
        "links": ["x -> frame", "frame -> y"],
    }
    *_, fastest = Planner(start_of(workload), 1, ports=2).ladder()
    draft, findings = holds(fastest, np.arange(4 * size))
    (frame,) = draft.buffers("frame")
    assert frame.size * frame.depth == size and findings.timing.period_cycles == pytest.approx(size, rel=0.01)


def test_many_writers_send_their_parts_straight_to_the_ports():
    workload = {
        "inputs": {"x": {"dtype": "int32", "size": 16 * 256, "data": "ramp"}},
        "buffers": {"whole": {"dtype": "int32", "size": 16 * 256, "depth": 2}},
        "kernels": {"work": {"use": "copy", "with": {"dtype": "int32", "size": 256}, "cycles": 300}},
        "outputs": {"y": {}},
        "links": ["x -> work.in", "work.out -> whole", "whole -> y"],
    }
    *_, fastest = Planner(start_of(workload), 16).ladder()
    draft, findings = holds(fastest, np.arange(4 * 16 * 256))
    assert not draft.buffers("whole") and findings.timing.period_cycles < 350


def test_the_short_way_round_copied_kernels_gets_room():
    workload = chain(size=16)
    workload["kernels"]["first"] = workload["kernels"]["first"] | {"cycles": 2000}
    workload["links"] = ["a -> first.a, first.b, second.b", "first.out -> second.a", "second.out -> y"]
    del workload["inputs"]["b"]
    *_, fastest = Planner(start_of(workload), 7).ladder()
    crowded = evaluate(fastest.start.rewritten(write(fastest.draft()))).findings
    assert crowded.timing.period_cycles > 1.1 * fastest.period
    _, findings = holds(replace(fastest, room=Room.BALANCED), 3 * X)
    assert findings.timing.period_cycles < 1.05 * fastest.period


def test_a_product_that_accumulates_is_dealt_out_by_whole_sums():
    a, b = RANDOM.integers(-9, 9, (2, 4, 4, 3, 8, 8))  # frames, results, terms, rows, columns
    product = {
        "m": 8,
        "k": 8,
        "n": 8,
        "dtype": "int16",
        "dtype_out": "int32",
        "layout": "rows",
        "accumulate": 3,
    }
    workload = {
        "inputs": {
            name: {"dtype": "int16", "size": a[0].size, "data": data} for name, data in (("a", a), ("b", b))
        },
        "kernels": {"mm": {"use": "matmul", "with": product, "cycles": 500}},
        "outputs": {"y": {}},
        "links": ["a -> mm.a", "b -> mm.b", "mm.c -> y"],
    }
    *_, fastest = Planner(start_of(workload), 12).ladder()
    holds(fastest, (a @ b).sum(axis=2))
    assert fastest.cores == 4


def test_nodes_that_are_named_with_an_index_are_copied_too():
    """An imported ADF graph has such names."""
    workload = {
        "inputs": {"x[0]": {"dtype": "int16", "size": X[0].size, "data": X}},
        "kernels": {"work[0]": {"use": "copy", "with": {"dtype": "int16", "size": 64}, "cycles": 900}},
        "outputs": {"y": {}},
        "links": ["x[0] -> work[0].in", "work[0].out -> y"],
    }
    *_, fastest = Planner(start_of(workload), 3).ladder()
    holds(fastest, X)
    assert fastest.cores == 3


def test_a_kernel_with_state_is_left_alone():
    workload = {
        "inputs": {"x": {"dtype": "int16", "size": 256}},
        "kernels": {
            "f": {"use": "fir", "with": {"dtype": "int16", "size": 32, "taps": [1, 2]}, "cycles": 900}
        },
        "outputs": {"y": {}},
        "links": ["x -> f.in", "f.out -> y"],
    }
    planner = Planner(start_of(workload), 8)
    assert [plan.cores for plan in planner.ladder()] == [1] and "keeps state" in planner.stop


@pytest.mark.parametrize("seed", range(40))
def test_the_loops_of_any_pattern_are_found_again(seed):
    random, where = np.random.default_rng(seed), Location("test")
    shape = tuple(map(int, random.integers(2, 9, 3)))
    loops = tuple(TilingLoop(*map(int, random.integers([0, 0, 1], [3, 4, 5]))) for _ in range(4))
    pattern = Pattern((Tiling(shape, shape, tuple(map(int, random.integers(-1, 2, 3))), loops),), where)
    order = Order.of(pattern)
    assert (order.visiting(order.points, where).order() == pattern.order()).all()
    odd = order.visiting(order.rounds(loops[0].wrap)[:, -1], where).order()
    assert (odd == pattern.order()[loops[0].wrap - 1 :: loops[0].wrap]).all()


def test_links_are_rolled_into_loops():
    rows = [(4 * j + q, j, 10 * q) for j in range(5) for q in range(8)]
    (roll,) = rolled(rows)
    assert roll.counts == (5, 8) and roll.column(0).ravel().tolist() == [row[0] for row in rows]
    assert len(rolled([*rows, (0, 0, 7)])) == 2
