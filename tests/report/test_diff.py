"""`tilesim diff`, and the bounds that a workload's `expect` sets."""

import json
import re

import pytest

import tilesim
from tests.helpers import ROOT, found
from tilesim.cli import main

WORKLOAD = ROOT / "docs/examples/guarded.yaml"


@pytest.fixture(scope="module")
def report():
    return tilesim.run("aie", WORKLOAD).report


@pytest.fixture
def diff(tmp_path, capsys):
    def compare(old, new, *options):
        for name, data in ("old", old), ("new", new):
            (tmp_path / name).write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())
        code = main(["diff", str(tmp_path / "old"), str(tmp_path / "new"), *options])
        return code, *capsys.readouterr()

    return compare


def test_a_report_equals_itself_however_it_was_saved(diff, report):
    saved = json.dumps(report | {"a_later_key": [1]}, indent=1).replace("\n", "\r\n").encode("utf-16")
    assert diff(report, saved, "--max-slowdown", "0") == (
        0,
        "No figure changed.\n\nValues not computed in both: `y`\n",
        "",
    )


def test_a_real_slowdown_is_shown_with_its_cause(diff, report):
    slower = tilesim.run("aie", WORKLOAD, set={"CYCLES": 3000}).report | {"status": "ok"}
    code, out, _ = diff(report, slower)
    assert code == 0
    assert re.search(r"Kernels .*\nfilter: cycles_per_call +2,000 +3,000 +\+50.0%", out)
    assert diff(report, slower, "--max-slowdown", "10%")[0] == 5
    assert diff(slower, report, "--max-slowdown", "0")[0] == 0


@pytest.mark.parametrize("key", ["period_cycles", "latency_cycles", "cycles"])
def test_the_threshold_is_exact(diff, report, key):
    old = report | {key: 1000}
    assert diff(old, report | {key: 1070}, "--max-slowdown", "7")[0] == 0
    code, _, err = diff(old, report | {key: 1071}, "--max-slowdown", "7")
    assert code == 5 and "7.1% longer, past the limit of 7% [slowdown]" in err


def test_a_slower_clock_is_a_slowdown_and_a_longer_run_is_not(diff, report):
    assert diff(report, report | {"clock_hz": 1e9}, "--max-slowdown", "24")[0] == 5
    assert diff(report, report | {"clock_hz": 1e9}, "--max-slowdown", "25")[0] == 0
    assert diff(report, tilesim.run("aie", WORKLOAD, iterations=32).report, "--max-slowdown", "1")[0] == 0


def test_a_run_that_stops_early_is_not_faster(diff, report):
    stuck = tilesim.run("aie", ROOT / "docs/examples/fork_join.yaml").report
    code, out, err = diff(report, stuck, "--max-slowdown", "1000")
    assert code == 5 and "`deadlock`" in err and re.search(r"filter: copies +1 +0", out)


def test_changed_values_are_shown(diff):
    old = tilesim.run("aie", "conv_pool", iterations=1, timing_only=True).report
    old["outputs"]["features"]["sha256"] = "a" * 64
    new = old | {"outputs": {"features": old["outputs"]["features"] | {"sha256": "b" * 64}}}
    assert "Values different: `features`" in diff(old, new)[1]
    assert "Values identical: `features`" in diff(new, new)[1]


def test_a_threshold_with_nothing_to_bound_does_not_pass(diff, report):
    checked = tilesim.check("aie", WORKLOAD).report
    short = tilesim.run("aie", WORKLOAD, iterations=1).report
    assert diff(report, checked)[0] == 0
    assert (
        diff(report, checked, "--max-slowdown", "1")[0] == diff(report, short, "--max-slowdown", "1")[0] == 2
    )


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"", "not valid JSON"),
        (b'{"format": 1,\n"status": }', "new:2: error: not valid JSON"),
        (b"[" * 100_000, "not valid JSON"),
        ([1], "not a report"),
        ({"format": 2, "status": "ok"}, "needs a newer one"),
        ({"format": 1, "status": "ok", "cycles": "many"}, "`cycles`"),
        ({"format": 1, "status": "ok", "kernels": {"k": 3}}, "`kernels.k`"),
    ],
    ids=range(7),
)
def test_a_bad_report_names_its_cause(diff, report, bad, cause):
    code, _, err = diff(report, bad)
    assert code == 2 and cause in err


@pytest.mark.parametrize("percent", ["-1", "nan", "much", ""])
def test_a_bad_threshold(diff, report, percent):
    assert diff(report, report, f"--max-slowdown={percent}")[0] == 2


def test_expect_bounds_period_latency_and_tiles(report):
    assert [each["status"] for each in report["expectations"]] == ["passed"] * 3
    slower = tilesim.run("aie", WORKLOAD, set={"CYCLES": 3000})
    assert slower.status == "failed"
    assert [each["needed"] for each in found(slower, "expect")] == [2100, 4500]
