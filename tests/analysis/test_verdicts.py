"""A verdict is a claim about what a change would do, so each test makes the change and runs again."""

import re
from copy import deepcopy
from itertools import count
from random import Random

import pytest

import tilesim
from tests.helpers import ROOT, succeeded
from tests.search.explain.graphs import FRAME, chain, random_workload, shared_core
from tilesim.analysis.timing import period_of
from tilesim.search.candidate import prepare
from tilesim.search.explain.hypotheses import faster_links
from tilesim.sim.engine import simulate

BANDWIDTH = "machine.interface.dram.bandwidth"


def report_of(workload, machine="aie", **options):
    return succeeded(tilesim.run(machine, workload, timing_only=True, **options)).report


def crowded_workload(seed):
    """A random graph in which kernels are often nearly as slow as each other, and ports may share DRAM."""
    random, workload = Random(seed), random_workload(seed)
    slowest = random.randint(300, 1200)
    for kernel in workload["kernels"].values():
        if random.random() < 0.5:
            firings = FRAME // kernel["out"]["o0"]["size"]
            kernel["cycles"] = int(slowest * random.uniform(0.96, 1)) // firings
    for port in (workload["inputs"] | workload["outputs"]).values() if seed % 4 == 3 else ():
        port.pop("rate", None)
        port["via"] = "dram"
    return workload, {BANDWIDTH: f"{random.randint(2, 9)} GB/s"}


def finishing(seed):
    """About one graph in eight deadlocks, for want of depth at a join."""
    for each in count(seed, 1000):
        workload, settings = crowded_workload(each)
        if (result := tilesim.run("aie", workload, set=settings, timing_only=True)).status == "ok":
            return workload, settings, result.report


def period_with_faster(workload, settings, limits):
    """Kernels, ports and DRAM change in the user's own text. No key speeds up a link, so that is in the Design."""
    workload, settings = deepcopy(workload), dict(settings)
    parts = [limit for limit in limits if limit["kind"] != "dram"]
    names = {name for limit in parts for name in (limit["name"], *limit["users"])}
    if len(parts) < len(limits):
        settings[BANDWIDTH] += " * 2"
    for name in names:
        if kernel := workload["kernels"].get(name):
            kernel["cycles"] //= 2
        if "rate" in (port := (workload["inputs"] | workload["outputs"]).get(name, {})):
            port["rate"] += " * 2"
    return period_of(simulate(faster_links(prepare("aie", workload, settings).design, names), values=False))


@pytest.mark.parametrize("seed", [*range(12), 46, 108])  # In the last two, the busiest part isn't the limit.
def test_speeding_up_what_it_names_shortens_the_period(seed):
    workload, settings, report = finishing(seed)
    assert report["limited_by"]["names"] == list(dict.fromkeys(limit["name"] for limit in report["limits"]))
    assert period_with_faster(workload, settings, report["limits"]) < 0.98 * report["period_cycles"]


def test_near_ties_are_named_as_neither_helps_alone():
    workload = chain(1000, 300, 985)
    report = report_of(workload)
    first, second = report["limits"]
    assert (first["name"], second["name"]) == ("k0", "k2")
    assert re.search(r"^Compute-limited: `k0` .* Nearly tied with it: `k2` \(98\.\d%\)\.$", report["verdict"])
    assert period_with_faster(workload, {}, [first]) == report["period_cycles"] - 15


def test_the_verdict_says_why_a_core_is_busier_than_its_calls():
    report = report_of(chain(100))
    calls = report["kernels"]["k0"]["steady_busy"]
    assert f"100% of the period ({calls:.0%} in calls, and {1 - calls:.0%} overhead)" in report["verdict"]


def test_kernels_on_one_core_are_said_to_share_it():
    report = report_of(shared_core())
    assert "`k0` and `k1` share a core" in report["verdict"] and "tied" not in report["verdict"].lower()
    assert report["limited_by"] == {"kind": "compute", "names": ["k0", "k1"]}


def test_a_shared_engine_is_named_before_it_is_full():
    report = report_of("torq_conv", "torq")
    assert report["limited_by"]["names"] == ["dma.out"]
    assert f"for {report['locks']['dma.out']['utilisation']:.0%} of the run" in report["verdict"]


def test_dram_is_not_named_unless_something_waits_for_it():
    """The input and the output use it one after the other, each at its stream's rate."""
    workload = chain(100, size=4096, via="dram") | {"iterations": 1, "outputs": {"y": {"via": "dram"}}}
    for bandwidth, named in ("6 GB/s", False), ("2 GB/s", True):
        report, faster = (report_of(workload, set={BANDWIDTH: bandwidth + more}) for more in ("", " * 10"))
        assert ("DRAM" in report["verdict"]) == (faster["cycles"] < 0.98 * report["cycles"]) == named


def test_a_channels_own_rate_of_reading_is_not_put_down_to_dram():
    workload = chain(100, size=4096, via="dram") | {"outputs": {"y": {"via": "dram"}}}
    report = report_of(workload, "npu1")
    assert "DRAM" not in report["verdict"] and "x -> k0.i" in report["limited_by"]["names"]


def test_a_rate_that_dram_cannot_keep_up_says_so():
    short, long = (report_of("gemm", iterations=count) for count in (4, 32))
    # An iteration moves 2.5 MB, which take 102,400 cycles at 25.6 GB/s.
    assert short["period_cycles"] < 102_400 <= long["period_cycles"]
    assert not short["steady"] and "DRAM needs 102,400 cycles" in short["unsteady"]
    assert "\nNot steady  DRAM needs" in str(tilesim.run("aie", "gemm", iterations=4, timing_only=True))


@pytest.mark.parametrize("seed", range(4))
def test_a_rate_that_is_called_steady_lasts(seed):
    workload, settings, _ = finishing(seed)
    short, long = (report_of(workload, set=settings, iterations=count) for count in (4, 128))
    assert short["steady"] == (short["unsteady"] is None)
    assert not short["steady"] or short["period_cycles"] == pytest.approx(long["period_cycles"], rel=0.02)


@pytest.mark.parametrize(
    ("machine", "workload", "cause"),
    [
        (
            "aie",
            "fork_join",
            "Deadlock: `join.skip` is full, .* in a cycle. A depth of 8 for `join.skip` cures it.",
        ),
        ("fpga", "fpga_race", "Failed: `product` doesn't wait for the upload .* There is 1 more error."),
    ],
)
def test_a_run_that_goes_wrong_leads_with_its_cause(machine, workload, cause):
    result = tilesim.run(machine, ROOT / f"docs/examples/{workload}.yaml")
    assert re.fullmatch(cause, result.report["failure"])
    assert result._summary().splitlines()[1] == result.report["failure"]
    assert report_of(chain(100))["failure"] is None
