"""Who waits, who holds, calls and the first sample, each against a count by hand."""

import pytest

import tilesim
from tests.helpers import succeeded
from tests.search.explain.graphs import chain, random_workload, shared_core


def report_of(workload, machine="aie", **options):
    return succeeded(tilesim.run(machine, workload, timing_only=True, **options)).report


def test_a_wait_names_its_port_and_lock_and_the_lock_names_both_sides():
    report = report_of(chain(700, 300))
    (wait,) = report["kernels"]["k1"]["waits"]
    assert (wait["port"], wait["wants"]) == ("i", "data")
    lock = report["locks"][wait["lock"]]
    assert lock["waiters"] == {"k1": wait["cycles"]} and list(lock["releasers"]) == ["k0"]
    # In each of 11 more iterations, it waits for the 400 cycles that `k0` takes longer, less the hand-over.
    longer = report_of(chain(700, 300), iterations=23)["locks"][wait["lock"]]
    assert 390 <= (longer["waiting"] - lock["waiting"]) / 11 <= 400
    assert 300 <= (longer["holders"]["k1"] - lock["holders"]["k1"]) / 11 <= 330


def test_a_free_lock_costs_overhead_and_is_no_wait():
    kernel = report_of(chain(700))["kernels"]["k0"]
    assert kernel["stalls"]["lock_output"] > 0 and [wait["wants"] for wait in kernel["waits"]] == ["data"]


def test_launching_is_overhead():
    """The FPGA takes 7,500 cycles to launch a kernel, and this one is launched 8 times."""
    assert report_of("fc_fpga", "fpga")["kernels"]["matmul1"]["overhead"] == 8 * 7500


@pytest.mark.parametrize("workload", [random_workload(0), random_workload(5), shared_core()])
def test_waits_and_overhead_add_up_and_locks_are_ranked_by_them(workload):
    result = succeeded(tilesim.run("aie", workload, timing_only=True))
    locks = result.report["locks"]
    for name, kernel in result.report["kernels"].items():
        waited = sum(lock["waiters"].get(name, 0) for lock in locks.values())
        assert waited == sum(wait["cycles"] for wait in kernel["waits"])
        assert waited + kernel["overhead"] == kernel["stalls"]["lock_input"] + kernel["stalls"]["lock_output"]
    ranked = sorted(locks, key=lambda name: locks[name]["rank"])
    assert [locks[name]["waiting"] for name in ranked] == sorted(each["waiting"] for each in locks.values())[
        ::-1
    ]
    table = str(result).partition("Lock utilisation")[2].splitlines()
    assert [line.split()[0] for line in table[1:4]] == ranked[:3]


def test_the_users_of_an_engine_each_hold_it_for_their_own_time():
    report = report_of("torq_conv", "torq")
    holders = report["locks"]["dma.out"]["holders"]
    assert holders == {name: pytest.approx(report["channels"][name]["busy"], abs=2) for name in holders}
    assert len(holders) == 2


def test_a_core_that_calls_two_kernels_has_figures_for_each():
    block = {"dtype": "int32", "size": 16}
    workload = chain(300) | {"memories": {"table": {**block, "at": [20, 5], "data": "zeros"}}}
    workload["kernels"] |= {
        name: {"in": {"x": block}, "memories": {"x": "table"}, "cycles": cycles}
        for name, cycles in (("short", 20), ("long", 70))
    }
    steps = [{"repeat": 3, "steps": [{"call": "short"}]}, {"call": "long"}]
    workload["cores"] = {"both": {"at": [20, 5], "steps": steps}}
    result = succeeded(tilesim.run("aie", workload))
    assert result.report["kernels"]["both"]["called"] == {
        "short": {"calls": 3, "mean": 20, "longest": 20},
        "long": {"calls": 1, "mean": 70, "longest": 70},
    }
    assert "Calls, with their stalls" in str(result)


def test_the_first_sample_comes_a_block_before_the_end_of_the_frame():
    """The output takes 64 samples at 50 MSa/s, which is one in 25 cycles."""
    report = report_of(chain(100) | {"outputs": {"y": {"rate": "50 MSa/s"}}})
    assert report["latency_cycles"] - report["first_sample_cycles"] == 63 * 25
