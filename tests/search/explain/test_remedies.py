"""`tilesim explain` as a user sees it. Each remedy's figures are held to a run of the edited workload."""

from copy import deepcopy

import pytest

import tilesim
from tests.helpers import ROOT, run, write
from tests.search.explain.graphs import chain

COPIES = """
    params: {COPIES: 1, SIZE: 1024, EACH: SIZE / COPIES}
    iterations: 8
    inputs: {x: {dtype: int32, size: SIZE}}
    buffers:
      before: {dtype: int32, size: SIZE, depth: 2}
      after: {dtype: int32, size: SIZE, depth: 2}
    kernels:
      work:
        for: {n: COPIES}
        in: {i: {dtype: int32, size: 64}}
        out: {o: {dtype: int32, size: 64}}
        cycles: 220
    outputs: {y: {}}
    links:
      - x -> before
      - {for: {n: COPIES}, from: before, to: "work[n].i", read: &part {offset: EACH * n, sizes: [EACH], strides: [1]}}
      - {for: {n: COPIES}, from: "work[n].o", to: after, write: *part}
      - after -> y
"""


def only(report, kind):
    (remedy,) = (remedy for remedy in report["remedies"] if remedy["kind"] == kind)
    return remedy


def assert_same(remedy, report, edited):
    """The remedy's figures are those of an ordinary run."""
    assert edited["status"] == "ok" and not remedy["hypothetical"]
    assert [remedy[key] for key in ("period_cycles", "latency_cycles", "resources")] == [
        edited[key] for key in ("period_cycles", "latency_cycles", "resources")
    ]
    assert remedy["cost"] == {key: n - report["resources"][key] for key, n in edited["resources"].items()}


def test_limits_that_are_nearly_tied_move_together(explain):
    ports = {"in": {"i": {"dtype": "int32", "size": 64}}, "out": {"o": {"dtype": "int32", "size": 64}}}
    report = explain(
        {
            "inputs": {"x": {"dtype": "int32", "size": 512}},
            "kernels": {"a": ports | {"cycles": 1000}, "b": ports | {"cycles": 985}},
            "outputs": {"y": {}},
            "links": ["x -> a.i", "a.o -> b.i", "b.o -> y"],
        }
    )
    assert only(report, "kernel")["speedup"] < 1.02 and only(report, "tie")["speedup"] > 1.9
    rewrites = [remedy for remedy in report["remedies"] if remedy["kind"] == "rewrite"]
    assert [(remedy["names"], round(remedy["speedup"])) for remedy in rewrites] == [
        (["a", "b"], 4),
        (["a", "b"], 2),
    ]


def test_the_fft_needs_a_quarter_of_its_kernels(explain):
    report = explain("fft", "--set", "KER_ILV=1")
    assert (report["bottleneck"], report["limited_by"]["kind"]) == ("samples[0]", "input")
    assert [(each["name"], each["cores"], each["needed"]) for each in report["spare"]] == [("fft", 64, 16)]
    remedy = next(remedy for remedy in report["remedies"] if remedy["set"] == {"KER_ILV": "4"})
    assert_same(remedy, report, tilesim.run("aie", "fft", timing_only=True).report)
    assert remedy["period_cycles"] == report["period_cycles"] == 10_240
    last = report["text"].splitlines()[-1]
    assert last == "Smaller: --set KER_ILV=4 keeps the period on 16 cores instead of 64, a quarter of them."


def test_more_copies_are_tried_until_they_stop_helping(explain, tmp_path):
    report = explain(COPIES)
    remedies = [remedy for remedy in report["remedies"] if remedy["kind"] == "param"]
    assert [remedy["set"] for remedy in remedies] == [{"COPIES": "4"}, {"COPIES": "2"}]
    for remedy in remedies:
        assert_same(remedy, report, run(tmp_path, COPIES, set=remedy["set"], timing_only=True).report)
    assert remedies[0]["cost"]["compute_tiles"] == 3 and remedies[0]["limited_by"]["kind"] != "compute"


def test_doing_less_work_is_no_remedy(explain):
    outcomes = {each["change"]: each["outcome"] for each in explain(COPIES)["rejected"]}
    assert outcomes["--set SIZE=512"] == "another job"


def test_fewer_macs_are_no_remedy(explain):
    workload = """
        params: {TAPS: 64}
        inputs: {x: {dtype: int16, size: 256}}
        kernels: {f: {use: fir, with: {dtype: int16, size: 256, length: TAPS, taps: zeros}}}
        outputs: {y: {}}
        links: [x -> f.in, f.out -> y]
    """
    report = explain(workload)
    assert report["exit"] == 0, report["diagnostics"]
    reasons = {each["change"]: each["reason"] for each in report["rejected"]}
    assert reasons["--set TAPS=32"] == "it makes fewer MACs"


def test_a_deeper_buffer(explain, tmp_path):
    workload = chain(100, size=1024)
    workload["buffers"] = {"frame": {"dtype": "int32", "size": 1024}}
    workload["links"][:1] = "x -> frame", "frame -> k0.i"
    report = explain(workload)
    remedy = only(report, "depth")
    assert (remedy["change"], remedy["cost"]["memory_bytes"]) == ("`depth: 2` for `frame`", 4096)
    workload["buffers"]["frame"]["depth"] = 2
    assert_same(remedy, report, run(tmp_path, workload).report)
    assert remedy["speedup"] == pytest.approx(2, rel=0.02)


def test_a_depth_that_does_not_fit_is_reported_and_not_offered(explain):
    workload = chain(3000, size=8192, depth=1) | {"borrow_neighbours": False}
    workload["kernels"]["k0"]["out"]["o"]["size"] = 16
    report = explain(workload)
    assert "depth" not in [remedy["kind"] for remedy in report["remedies"]]
    assert "`depth: 2` for `k0.i` does not fit: compute tile" in report["text"]


def test_a_faster_port(explain, tmp_path):
    workload = chain(100, size=256, bits=32, clock="250 MHz")
    report = explain(workload)
    remedy = only(report, "port")  # twice the clock gives the same design, so it isn't listed again
    assert remedy["change"] == "`bits: 64` for `x`"
    workload["inputs"]["x"]["bits"] = 64
    assert_same(remedy, report, run(tmp_path, workload).report)
    assert (report["period_cycles"], remedy["period_cycles"]) == (1280, 640)  # 1 kB at 1 and at 2 GB/s


def test_a_faster_kernel_is_marked_as_a_hypothesis(explain, tmp_path):
    report = explain(chain(100, 900))
    remedy = only(report, "kernel")
    assert remedy["hypothetical"] and remedy["names"] == ["k1"]
    assert remedy["period_cycles"] == run(tmp_path, chain(100, 450)).report["period_cycles"]


def test_a_faster_kernel_on_a_shared_core_leaves_its_neighbour_alone(explain, tmp_path):
    def shared(cycles):
        workload = chain(300, 0)
        del workload["kernels"]["k1"]["cycles"]
        workload["kernels"]["k1"]["steps"] = [{"cycles": cycles}]
        for kernel in workload["kernels"].values():
            kernel["at"] = [10, 3]
        return workload

    report = explain(shared(900))
    assert report["tied"] == ["k0", "k1"]
    shares = {blame["name"]: blame["share"] for blame in report["critical_path"]["steady"]}
    assert shares == pytest.approx({"k0": 0.25, "k1": 0.75}, abs=0.01)
    periods = {tuple(remedy["names"]): remedy["period_cycles"] for remedy in report["remedies"]}
    assert periods["k1",] == run(tmp_path, shared(450)).report["period_cycles"]


def test_other_banks(explain, tmp_path):
    """Written by hand, with the input and the output of a kernel in one bank pair."""
    workload = {
        "iterations": 8,
        "memories": {
            name: {"at": [10, 3], "dtype": "int32", "size": 1024, "address": address, "data": "ramp"}
            for name, address in (("a", 4096), ("b", 8192))
        },
        "locks": {"free": {"at": [10, 3], "initial": 1}, "full": {"at": [10, 3]}},
        "kernels": {
            "k": {
                "use": "copy",
                "with": {"dtype": "int32", "size": 1024},
                "memories": {"in": "a", "out": "b"},
            }
        },
        "cores": {
            "core": {
                "at": [10, 3],
                "steps": [
                    {"repeat": "forever", "steps": [{"acquire": "free"}, {"call": "k"}, {"release": "full"}]}
                ],
            }
        },
        "channels": {
            "out": {
                "at": [10, 3],
                "direction": "mm2s",
                "descriptors": [
                    {"acquire": "full", "memory": "b", "sizes": [16], "strides": [1], "release": "free"}
                ],
                "repeat": "forever",
            }
        },
        "outputs": {"y": {"dtype": "int32", "size": 16}},
        "links": ["out -> y"],
    }
    report = explain(workload)
    assert report["exit"] == 0, report["diagnostics"]
    remedy = next(r for r in report["remedies"] if r["kind"] == "banks" and not r["hypothetical"])
    edited = deepcopy(workload)
    for memory in edited["memories"].values():
        del memory["address"]
    assert_same(remedy, report, run(tmp_path, edited, timing_only=True).report)
    assert remedy["speedup"] > 1.3


def test_faster_dram_equals_a_machine_with_it(explain, tmp_path):
    workload, key = chain(100, size=1024, via="dram"), "machine.interface.dram.bandwidth"
    report = explain(workload, "--set", f"{key}=1 GB/s")
    edited = run(tmp_path, workload, set={key: "2 GB/s"}).report
    assert (
        only(report, "dram")["period_cycles"] == edited["period_cycles"] == report["period_cycles"] - 2560
    )  # 4 kB at 2 GB/s


@pytest.mark.parametrize(
    ("machine", "workload", "bottleneck"), [("fpga", "fc_fpga", "matmul1"), ("torq", "torq_add", "sums->out")]
)
def test_accelerators_are_explained_too(explain, machine, workload, bottleneck):
    """Their commands run one after another, so halving one takes half its time off the period."""
    report = explain(workload, "--trials", "4", machine=machine)
    best = next(remedy for remedy in report["remedies"] if remedy["kind"] != "tie")
    assert report["bottleneck"] == bottleneck and best["names"] == [bottleneck]
    half = next(bound["cycles"] for bound in report["bounds"] if bound["name"] == bottleneck) / 2
    assert report["period_cycles"] - best["period_cycles"] == pytest.approx(half, abs=1)


def test_a_run_of_one_iteration_is_lengthened_and_its_expectations_set_aside(explain):
    report = explain(chain(500) | {"iterations": 1, "expect": {"cycles": {"max": 1}}})
    assert (report["exit"], report["iterations"], report["bottleneck"]) == (0, 4, "k0")


def test_trials_beyond_the_budget_are_said_to_be_untried(explain):
    report = explain(COPIES, "--trials", "1")
    assert len(report["remedies"]) == 1 and "Changes left untried" in report["text"]


def test_a_deadlock_is_reported_as_by_run(explain):
    report = explain(ROOT / "docs/examples/fork_join.yaml")
    assert (report["exit"], report["bottleneck"], report["remedies"]) == (4, None, [])
    assert report["deadlock"]["cure"] and "deadlock in cycle" in report["text"]


def test_explaining_writes_no_output_file(explain, tmp_path):
    explain(write(tmp_path, COPIES.replace("y: {}", "y: {file: y.npy}")), "--trials", "2")
    assert not (tmp_path / "y.npy").exists()


@pytest.mark.parametrize("options", [("--iterations", "3"), ("--trials", "-1"), ("--set", "NONE=1")])
def test_bad_options(explain, options):
    report = explain(COPIES, *options)
    assert (report["exit"], report["status"]) == (2, "invalid")
