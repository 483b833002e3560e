"""Data hazards, and unmet expectations."""

import numpy as np
import pytest

from tests.helpers import check, errors, found, run, succeeded


def through_buffer(*writes, read=None):
    """Inputs of 8 elements each into a buffer of 16."""
    return {
        "iterations": 3,
        "inputs": {"x": {"for": {"i": len(writes)}, "dtype": "int32", "size": 8, "data": "ramp"}},
        "buffers": {"b": {"dtype": "int32", "size": 16}},
        "outputs": {"y": {}},
        "links": [
            *(
                {"from": f"x[{n}]", "to": "b", "write": {"offset": offset, "sizes": [8]}}
                for n, offset in enumerate(writes)
            ),
            {"from": "b", "to": "y", "read": read},
        ],
    }


def test_reading_what_no_link_writes(tmp_path):
    result = run(tmp_path, through_buffer(0))
    assert (result.status, errors(result)) == ("failed", ["unwritten"])
    assert "`b->y` read bytes 32 to 63 of `b` (elements 8 to 15) before `b<-x[0]` had written them" in str(
        result
    )
    assert errors(run(tmp_path, through_buffer(0), timing_only=True)) == ["unwritten"]
    succeeded(run(tmp_path, through_buffer(0, read={"sizes": [8]})))


def test_two_links_that_write_the_same_words(tmp_path):
    result = run(tmp_path, through_buffer(0, 4, read={"sizes": [12]}))
    assert set(errors(result)) == {"overwritten", "race"}
    assert (
        "`b<-x[1]` used bytes 16 to 31 of `b` (elements 4 to 7) while `b<-x[0]` did"
        in found(result, "race")[0]["message"]
    )


def test_words_that_nobody_reads_may_be_overwritten(tmp_path):
    succeeded(run(tmp_path, through_buffer(0, read={"sizes": [4]})))


def test_a_kernels_block_may_be_filled_in_part(tmp_path):
    workload = """
        inputs: {x: {dtype: int32, size: 32, data: ramp}}
        kernels: {k: {use: copy, with: {dtype: int32, size: 16}}}
        outputs: {y: {}}
        links: [{from: x, to: k.in, write: {offset: 4, sizes: [8]}}, k.out -> y]
    """
    np.testing.assert_array_equal(
        succeeded(run(tmp_path, workload)).outputs["y"].reshape(4, 16),
        np.pad(np.arange(32).reshape(4, 8), [(0, 0), (4, 4)]),
    )


BY_LUCK = """
    inputs: {x: {dtype: int32, size: 64, data: ramp}}
    outputs: {y: {dtype: int32, size: 64, expect: ramp}}
    memories: {m: {at: [6, 1], dtype: int32, size: 64}}
    locks: {go: {at: [6, 1]}}
    channels:
      fill: {at: [6, 1], direction: s2mm, descriptors: {memory: m}}
      drain: {at: [6, 1], direction: mm2s, descriptors: {acquire: go, memory: m}}
    links: [x -> fill, drain -> y]
    host: {steps: [cycles: 200, release: go]}
"""


def test_jitter_flushes_out_a_design_that_works_by_luck(tmp_path):
    succeeded(run(tmp_path, BY_LUCK))
    shaken = [run(tmp_path, BY_LUCK, jitter=seed) for seed in range(12)]
    assert any("unwritten" in errors(result) for result in shaken)
    assert run(tmp_path, BY_LUCK, jitter=3).report == shaken[3].report
    locked = BY_LUCK.replace("{memory: m}", "{memory: m, release: go}").replace(", release: go]", "]")
    for seed in range(12):
        succeeded(run(tmp_path, locked, jitter=seed))


def test_a_core_that_skips_a_block_has_still_consumed_it(tmp_path):
    workload = """
        inputs: {x: {dtype: int32, size: 64, data: ramp}}
        outputs: {y: {dtype: int32, size: 32}}
        memories: {m: {for: {i: 2}, at: [6, 3], dtype: int32, size: 16}}
        locks: {free: {for: {i: 2}, at: [6, 3], initial: 1}, full: {for: {i: 2}, at: [6, 3]}}
        kernels: {k: {use: copy, with: {dtype: int32, size: 16}, memories: {in: "m[0]", out: "m[1]"}}}
        channels:
          fill: {at: [6, 3], direction: s2mm, repeat: 4,
                 descriptors: {acquire: "free[0]", memory: "m[0]", release: "full[0]"}}
          drain: {at: [6, 3], direction: mm2s, repeat: 2,
                  descriptors: {acquire: "full[1]", memory: "m[1]", release: "free[1]"}}
        cores:
          decimate:
            at: [6, 3]
            steps:
              - repeat: 2
                steps:
                  - acquire: full[0]
                  - release: free[0]
                  - acquire: ["full[0]", "free[1]"]
                  - call: k
                  - release: ["free[0]", "full[1]"]
        links: [x -> fill, drain -> y]
    """
    assert succeeded(run(tmp_path, workload)).outputs["y"][0].tolist() == [*range(16, 32), *range(48, 64)]


def test_an_output_that_is_not_written_exactly_once_gets_a_warning(tmp_path):
    workload = through_buffer(0, 8)
    workload["outputs"]["y"] = {"via": "dram", "size": 16}
    workload["links"][-1]["write"] = {"sizes": [2, 8], "strides": [4, 1]}
    result = check(tmp_path, workload)
    assert [(found(result, code)[0]["severity"]) for code in ("unwritten", "overwritten")] == ["warning"] * 2


TRANSPOSE = """
    iterations: 2
    inputs: {x: {dtype: int32, size: 12, data: ramp}}
    buffers: {b: {dtype: int32, size: 12}}
    outputs: {y: {shape: [3, 4], expect: ramp, tolerance: TOLERANCE}}
    params: {TOLERANCE: 0}
    links:
      - x -> b
      - {from: b, to: y, read: {sizes: [4, 3], strides: [1, 4]}}
"""


def test_a_wrong_element_is_traced_to_its_input(tmp_path):
    result = run(tmp_path, TRANSPOSE)
    assert result.status == "failed"
    assert found(result, "expect")[0]["message"].splitlines() == [
        "`y` differs from its `expect` in 20 of 24 elements. The first is [0, 1] of iteration 0: 4, not 1. It came by",
        "  element 4 of `x` in iteration 0",
        "  element 4 of `b` in pass 0, by the `read` on line 8",
        "  `y`",
    ]
    assert [run(tmp_path, TRANSPOSE, set={"TOLERANCE": n}).status for n in (5.9, 6)] == ["failed", "ok"]
    assert (
        succeeded(run(tmp_path, TRANSPOSE, timing_only=True)).report["expectations"][0]["status"] == "skipped"
    )


@pytest.mark.parametrize(
    ("path", "bounds", "status", "outcome"),
    [
        ("resources.memory_tiles", {"min": 1, "max": 1}, "ok", "passed"),
        ("latency_cycles", {"max": 10}, "failed", "failed"),
        ("channels.b<-x[0].words", {"min": 25}, "failed", "failed"),
        ("period_cycles", {"max": 1}, "ok", "skipped"),
    ],
)
def test_bounds_on_the_report(path, bounds, status, outcome, tmp_path):
    result = run(tmp_path, through_buffer(0, 8) | {"expect": {path: bounds}})
    assert (result.status, result.report["expectations"][0]["status"]) == (status, outcome)


def test_a_bound_on_nothing_is_an_error(tmp_path):
    result = run(tmp_path, through_buffer(0, 8) | {"expect": {"latency_cycle": {"max": 1}}})
    assert result.status == "invalid" and "did you mean `latency_cycles`?" in str(result)


def read_back(*between, read=0, joined=False):
    """One pair of channels writes the first half of `middle`, and another reads a half of it. Each takes 64 cycles."""
    half = {"memory": "middle", "sizes": [64]}
    return {
        "inputs": {"x": {"dtype": "int32", "size": 64, "data": "ramp", "via": "dram"}},
        "outputs": {"y": {"dtype": "int32", "size": 64, "via": "dram"}},
        "memories": {
            "middle": {"via": "dram", "dtype": "int32", "size": 128, "data": "ramp", "hazards": False}
        },
        "channels": {
            name: {"at": [n // 2, 0], "direction": "s2mm" if n % 2 else "mm2s"}
            for n, name in enumerate(["send", "store", "fetch", "collect"])
        },
        "links": ["send -> collect", "fetch -> store"] if joined else ["send -> store", "fetch -> collect"],
        "host": {
            "steps": [
                {"push": "store", "descriptors": half},
                {"push": "send", "descriptors": {"memory": "x"}},
                {"push": "collect", "descriptors": {"memory": "y"}},
                *between,
                {"push": "fetch", "descriptors": half | {"offset": read}},
                {"wait": "collect"},
            ]
        },
    }


@pytest.mark.parametrize("between", [(), ({"wait": "send"},), ({"cycles": 100_000},)])
def test_dram_read_back_with_no_wait_fails_though_the_timing_is_lucky(between, tmp_path):
    result = run(tmp_path, read_back(*between, read=16), "npu2")
    assert (result.status, errors(result)) == ("failed", ["unordered"])
    message = found(result, "unordered")[0]["message"]
    assert "`fetch` reads elements 16 to 63 of `middle`, which a task of `store`" in message


@pytest.mark.parametrize(
    "workload", [read_back({"wait": "store"}), read_back(read=64), read_back(joined=True)]
)
def test_dram_may_be_read_after_a_wait_or_elsewhere_or_to_update_it_in_place(workload, tmp_path):
    succeeded(run(tmp_path, workload, "npu2"))
