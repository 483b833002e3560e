"""Blame is a claim about what a change would do, so each test makes the change and runs again."""

from copy import deepcopy
from itertools import count

import pytest

from tests.helpers import found, run, write
from tests.search.explain.graphs import chain, random_workload
from tilesim.analysis.timing import period_of
from tilesim.search.candidate import prepare
from tilesim.search.explain.hypotheses import faster_links
from tilesim.sim.engine import simulate


def period_with_faster(folder, workload, names, iterations):
    """Kernels and ports change in the workload's own text. No key speeds up a link, so that is in the Design."""
    workload = deepcopy(workload)
    for name in names:
        if kernel := workload["kernels"].get(name):
            kernel["cycles"] //= 2
        if "rate" in (port := (workload["inputs"] | workload["outputs"]).get(name, {})):
            port["rate"] += " * 2"
    design = prepare("aie", write(folder, workload), None, iterations).design
    return period_of(simulate(faster_links(design, names), values=False))


def finishing_workload(folder, seed):
    """About one in eight deadlocks, for want of depth at a join."""
    workloads = (random_workload(each) for each in count(seed, 1000))
    return next(
        w for w in workloads if simulate(prepare("aie", write(folder, w)).design, values=False).finished
    )


@pytest.mark.parametrize("seed", [*range(24), 143])  # in the last, two loops of waits equal a kernel's bound
def test_only_what_has_blame_shortens_the_period(explain, tmp_path, seed):
    workload = finishing_workload(tmp_path, seed)
    report = explain(workload, "--trials", "0")
    period, iterations = report["period_cycles"], report["iterations"]
    assert report["settled"] and report["bottleneck"] == report["tied"][0]
    assert period_with_faster(tmp_path, workload, report["tied"], iterations) < period

    steady, first_frame = report["critical_path"]["steady"], report["critical_path"]["first_frame"]
    assert sum(blame["cycles"] for blame in steady) == pytest.approx(period)
    assert sum(blame["cycles"] for blame in first_frame) == pytest.approx(report["latency_cycles"])
    assert max(bound["cycles"] for bound in report["bounds"]) <= period + 1

    nodes = {*workload["kernels"], *workload["inputs"], *workload["outputs"]}
    innocent = nodes - {blame["name"] for blame in steady}
    # A run's ends are whole cycles, so a period that isn't whole is known only to within one.
    assert period_with_faster(tmp_path, workload, innocent, iterations) == pytest.approx(period, abs=0.99)


def test_equal_stages_are_tied_and_neither_helps_alone(explain, tmp_path):
    workload = chain(500, 200, 500)
    report = explain(workload)
    assert report["tied"] == ["k0", "k2"]
    assert [blame["share"] for blame in report["critical_path"]["steady"]] == [0.5, 0.5]
    for name in report["tied"]:
        assert period_with_faster(tmp_path, workload, [name], 12) == report["period_cycles"]
    (remedy,) = report["remedies"]
    assert remedy["names"] == ["k0", "k2"] and remedy["period_cycles"] == report["period_cycles"] - 250


def test_equal_loops_of_waits_are_tied(explain, tmp_path):
    """Two lanes with single copies: neither kernel fills the period, and no bound ties one to the other."""
    workload = chain(500, depth=1)
    workload["inputs"]["u"], workload["outputs"]["v"] = dict(workload["inputs"]["x"]), {}
    workload["kernels"]["other"] = deepcopy(workload["kernels"]["k0"])
    workload["links"] += (
        {"from": "u", "to": "other.i", "depth": 1},
        {"from": "other.o", "to": "v", "depth": 1},
    )
    for lane, column in (("x", "k0", "y"), 10), (("u", "other", "v"), 20):
        for section, name, row in zip(("inputs", "kernels", "outputs"), lane, (0, 3, 0), strict=True):
            workload[section][name]["at"] = [column, row]
    report = explain(workload, "--trials", "0")
    assert sorted(report["tied"]) == ["k0", "other"]
    assert period_with_faster(tmp_path, workload, ["k0"], 12) == report["period_cycles"]


def test_the_first_frame_goes_through_every_stage_in_order(explain):
    path = explain(chain(300, 700, 100), "--trials", "0")["critical_path"]["first_frame"]
    assert [blame["name"] for blame in path] == ["x -> k0.i", "k0", "k1", "k2", "k2.o -> y"]
    assert [blame["causes"]["compute"] for blame in path[1:4]] == [300, 700, 100]


def single_copy():
    workload = chain(100, size=1024)
    workload["buffers"] = {"frame": {"dtype": "int32", "size": 1024}}
    workload["links"][:1] = "x -> frame", "frame -> k0.i"
    return workload


def slow_output():
    return chain(100) | {"outputs": {"y": {"rate": "50 MSa/s"}}}


def between_far_kernels():
    workload = chain(10, 10, size=1024)
    workload["inputs"]["x"]["size"] = workload["kernels"]["k0"]["in"]["i"]["size"] = 16
    workload["kernels"]["k1"]["out"]["o"]["size"] = 16
    workload["kernels"]["k0"]["at"], workload["kernels"]["k1"]["at"] = [10, 3], [14, 3]
    return workload


@pytest.mark.parametrize(
    ("workload", "options", "kind", "name", "words"),
    [
        (chain(100, 900), {}, "compute", "k1", "Compute-limited: `k1` takes 9"),
        # 64 samples at 50 MSa/s take 1,600 cycles of 1.25 GHz.
        (chain(100, rate="50 MSa/s"), {}, "input", "x", "Input-limited: `x` takes 1,600 cycles"),
        (slow_output(), {}, "output", "y", "Output-limited: `y` takes 1,600 cycles"),
        (between_far_kernels(), {}, "stream", "k0.o -> k1.i", "Stream-limited"),
        (single_copy(), {}, "buffer", "frame", "`frame` has one copy"),
        # 16 kB at 1 GB/s take 20,480 cycles.
        (
            chain(100, size=4096, via="dram"),
            {"set": {"machine.interface.dram.bandwidth": "1 GB/s"}},
            "dram",
            "x",
            "the traffic of `x` takes 20,480 cycles",
        ),
        (chain(100, 900), {"iterations": 2}, "unknown", "k1", "A steady state takes 4 or more"),
    ],
)
def test_a_run_ends_with_its_verdict(tmp_path, workload, options, kind, name, words):
    result = run(tmp_path, workload, timing_only=True, **options)
    assert result.report["limited_by"] == {"kind": kind, "names": [name]}
    assert words in result.report["verdict"] and str(result).splitlines()[-1] == result.report["verdict"]


def test_weights_that_are_sent_once_bound_nothing(tmp_path):
    workload = chain(100)
    workload["inputs"]["w"] = {"dtype": "int32", "size": 8192}
    workload["kernels"]["k0"]["in"]["w"] = {"dtype": "int32", "size": 8192}
    workload["links"].append({"from": "w", "to": "k0.w", "hold": "run"})
    assert run(tmp_path, workload, timing_only=True).report["limited_by"]["names"] == ["k0"]


def test_a_missed_sample_rate_is_warned_of(tmp_path):
    """1,024 samples in a little over 5,000 cycles of 1.25 GHz are about 255 MSa/s."""
    (warning,) = found(run(tmp_path, chain(5000, size=1024, rate="500 MSa/s")), "rate")
    assert (warning["severity"], warning["needed"]) == ("warning", 500e6) and "49% short" in warning[
        "message"
    ]
    assert warning["available"] == pytest.approx(255e6, rel=0.005)
    assert "rate" not in str(run(tmp_path, chain(5000, size=1024, rate="250 MSa/s")).report["diagnostics"])
