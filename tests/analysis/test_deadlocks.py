"""Deadlocks: their cause, and the least depth that cures them."""

import pytest
import yaml

from tests.helpers import ROOT, WORKLOADS, assert_cycles_add_up, found, run, succeeded
from tests.random_designs import random_workload


def fork_join(depth=2, gather=512, block=64):
    workload = yaml.safe_load((ROOT / "docs/examples/fork_join.yaml").read_text())
    workload["links"][1] = {"from": "x", "to": "join.skip", "depth": depth}
    workload["inputs"]["x"]["size"] = 2 * gather
    workload["kernels"]["gather"]["with"]["size"] = gather
    workload["kernels"]["join"]["in"] = {port: {"dtype": "int32", "size": block} for port in ("main", "skip")}
    return workload


def test_a_wait_cycle_is_told_hop_by_hop(tmp_path):
    result = run(tmp_path, fork_join())
    assert result.status == "deadlock"
    assert_cycles_add_up(result.report)
    deadlock = result.report["deadlock"]
    assert [hop["actor"] for hop in deadlock["cause"]] == [
        "join.skip",
        "join",
        "join.main",
        "gather.out",
        "gather",
        "gather.in",
    ]
    assert (
        deadlock["cause"][0]["text"]
        == "channel `join.skip` waits for room in `join.skip` (depth 2), from `join`"
    )
    assert (
        "of 512 elements for `gather.in`, and `join.skip` holds up the broadcast"
        in deadlock["cause"][-1]["text"]
    )
    assert {"x", "y"} <= {hop["actor"] for hop in deadlock["victims"]}
    assert result.outputs == {} and result.report["period_cycles"] is None


@pytest.mark.parametrize(("gather", "block"), [(512, 64), (768, 128), (1024, 256)])
def test_the_cure_is_the_least_depth_that_finishes(gather, block, tmp_path):
    cure = run(tmp_path, fork_join(2, gather, block)).report["deadlock"]["cure"]
    assert cure["fits"] and cure["depths"] == {"join.skip": gather // block}
    cured = succeeded(run(tmp_path, fork_join(gather // block, gather, block)))
    assert cured.report["cycles"] == cure["cycles"]
    assert run(tmp_path, fork_join(gather // block - 1, gather, block)).status == "deadlock"


def test_a_cure_that_does_not_fit_says_so(tmp_path):
    result = run(tmp_path, fork_join(2, 4096, 128))
    assert result.report["deadlock"]["cure"]["depths"] == {"join.skip": 32}
    assert "doesn't fit" in found(result, "cure")[0]["message"]
    assert run(tmp_path, fork_join(32, 4096, 128)).status == "refused"


def test_no_depth_cures_a_loop_with_nothing_in_it(tmp_path):
    workload = """
        inputs: {x: {dtype: int32, size: 16}}
        kernels:
          sum: {use: add, with: {dtype: int32, size: 16}}
          back: {use: copy, with: {dtype: int32, size: 16}}
        outputs: {y: {}}
        links: [x -> sum.a, sum.out -> back.in, back.out -> sum.b, sum.out -> y]
    """
    result = run(tmp_path, workload)
    assert (result.status, result.report["deadlock"]["cure"]) == ("deadlock", None)
    assert "no depth helps" in found(result, "cure")[0]["message"]


def test_a_window_needs_as_many_copies_as_it_holds(tmp_path):
    result = run(tmp_path, (WORKLOADS / "sketch.yaml").read_text().replace("depth: 4", "depth: 2"))
    assert result.report["deadlock"]["cure"]["depths"] == {"blur.row": 3}
    assert "`blur` holds 2" in found(result, "deadlock")[0]["message"]


def test_an_endless_loop_elsewhere_does_not_hide_a_deadlock(tmp_path):
    workload = fork_join() | {
        "cores": {"spinner": {"at": [0, 3], "steps": [{"repeat": "forever", "steps": [{"cycles": 0}]}]}}
    }
    result = run(tmp_path, workload)
    assert result.status == "deadlock" and result.report["deadlock"]["cause"][0]["actor"] == "join.skip"


def test_a_lock_that_overflows_stops_the_run(tmp_path):
    workload, _ = random_workload(0)
    workload["locks"] = {"count": {"at": [0, 3]}}
    workload["cores"] = {
        "giver": {"at": [0, 3], "steps": [{"repeat": 8, "steps": [{"release": {"count": 8}}]}]}
    }
    result = run(tmp_path, workload)
    assert result.status == "failed" and found(result, "lock-value")[0]["needed"] == 64


def test_no_count_is_blamed_for_a_lock_that_nothing_releases(tmp_path):
    workload = """
        outputs: {y: {dtype: int32, size: 64}}
        memories: {m: {at: [6, 1], dtype: int32, size: 64, data: ramp}}
        locks: {go: {at: [6, 1]}}
        channels: {drain: {at: [6, 1], direction: mm2s, descriptors: {acquire: go, memory: m}}}
        links: [drain -> y]
    """
    message = found(run(tmp_path, workload), "deadlock")[0]["message"]
    assert "nothing ever releases it" in message and "asks for more" not in message
