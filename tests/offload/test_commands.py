"""Lists of commands: their order, their hazards, their faults, and the tools on top of them."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import tilesim
from tests.helpers import ROOT, WORKLOADS, check, errors, found, random_integers, run, succeeded, write
from tests.offload.support import EXAMPLES, cli

BUNDLED = [("torq", "torq_add"), ("torq", "torq_conv"), ("fpga", "fc_fpga")]

GOOD = """\
inputs:
  x: {dtype: float32, size: 64, data: ramp}
buffers:
  a: {dtype: float32, size: 64}
  c: {dtype: float32, size: 64}
kernels:
  square: {use: matmul, with: {rows: 8, inner: 8, columns: 8}, buffers: {a: a, b: a, out: c}}
outputs:
  y: {shape: [8, 8]}
queue:
  - {upload: x, to: a}
  - {upload: zeros, to: c}
  - {launch: square, after: [a, c]}
  - {download: c, to: y, after: square}
"""
UPLOAD, ZERO, LAUNCH, DOWNLOAD = GOOD.splitlines(keepends=True)[-4:]
RAMP = np.arange(64).reshape(8, 8)


def edited(old, new, text=GOOD):
    assert text.count(old) == 1
    return text.replace(old, new)


# Hazards

HAZARDS = [
    ("[a, c]", "c", "unordered", 13, "doesn't wait for the upload `a<-x` of line 11"),
    ("[a, c]", "a", "unordered", 13, "add `c` to its `after`"),
    (", after: square", "", "unordered", 14, "doesn't wait for the launch `square`"),
    (ZERO, "\n", "unwritten", 13, "adds into or updates elements 0 to 63 of `c`"),
    ("zeros, to: c", "zeros, to: c, offset: 8", "unwritten", 13, "elements 0 to 7 of `c`"),
    ("x, to: a", "x, to: a, read: {sizes: 63}", "unwritten", 13, "reads element 63 of `a`"),
    (DOWNLOAD, DOWNLOAD + UPLOAD, "unordered", 15, "doesn't wait for the launch `square`"),
    (DOWNLOAD, DOWNLOAD + "  - {launch: square, after: square}", "unordered", 15, "the download `c->y`"),
]


@pytest.mark.parametrize(("old", "new", "code", "line", "cause"), HAZARDS)
def test_a_hazard_is_reported_whatever_the_timing(old, new, code, line, cause, tmp_path):
    for result in check(tmp_path, edited(old, new), "fpga"), run(tmp_path, edited(old, new), "fpga"):
        assert (result.status, errors(result)) == ("failed", [code])
        (fault,) = found(result, code)
        assert fault["line"] == line and cause in fault["message"]


def test_a_race_that_luck_hides_is_still_reported_and_one_that_is_lost_gives_wrong_data():
    lucky = tilesim.run("fpga", EXAMPLES / "fpga_race.yaml")
    assert (lucky.status, errors(lucky)) == ("failed", ["unordered", "unwritten"])
    np.testing.assert_array_equal(lucky.outputs["result"][0], RAMP @ RAMP)
    unlucky = tilesim.run("fpga", EXAMPLES / "fpga_race.yaml", set={"machine.host.launch": "0 us"})
    assert not unlucky.outputs["result"].any()
    assert cli("run", "fpga", EXAMPLES / "fpga_race.yaml")[0] == 5


@pytest.mark.parametrize(
    "commands",
    [
        UPLOAD + ZERO + "  - finish\n  - {launch: square}\n  - finish\n  - {download: c, to: y}",
        UPLOAD + "  - {upload: zeros, to: c, after: a}\n  - {launch: square, after: c}\n" + DOWNLOAD,
        "  - {for: {i: 4}, upload: x, to: a, offset: 16 * i, read: {offset: 16 * i, sizes: 16}}\n"
        "  - {for: {i: 4}, upload: zeros, to: c, offset: 16 * i, read: {sizes: 16}}\n" + LAUNCH + DOWNLOAD,
    ],
)
def test_barriers_chains_and_disjoint_copies_are_no_hazard(commands, tmp_path):
    result = succeeded(
        run(tmp_path, edited(UPLOAD + ZERO + LAUNCH + DOWNLOAD, commands), "fpga", iterations=2)
    )
    np.testing.assert_array_equal(result.outputs["y"], [RAMP @ RAMP, (RAMP + 64) @ (RAMP + 64)])


def test_a_sum_that_only_setup_zeroes_carries_on_and_is_warned_of(tmp_path):
    workload = edited(ZERO, "") + "setup:\n" + ZERO
    result = succeeded(run(tmp_path, workload, "fpga", iterations=2))
    assert found(result, "unwritten")[0]["severity"] == "warning"
    np.testing.assert_array_equal(result.outputs["y"][1], RAMP @ RAMP + (RAMP + 64) @ (RAMP + 64))
    assert "[unwritten]" not in str(run(tmp_path, workload, "fpga"))


def test_a_slice_that_does_not_wait_for_the_dma_is_a_hazard_too(tmp_path):
    workload = edited(", after: both", "", (WORKLOADS / "torq_add.yaml").read_text())
    assert errors(run(tmp_path, workload, "torq")) == ["unordered"]


# Order


def test_launches_of_one_kernel_share_its_row(tmp_path):
    workload = edited(LAUNCH, LAUNCH + "  - {for: {i: 2}, launch: square, after: square}\n")
    result = succeeded(run(tmp_path, workload, "fpga", iterations=2))
    assert [(name, row["calls"]) for name, row in result.report["kernels"].items()] == [("square", 6)]
    np.testing.assert_array_equal(result.outputs["y"][0], 3 * RAMP @ RAMP)


def two_kernels(unit):
    """A slow kernel, and then a quick one that nothing orders after it."""
    return f"""
        buffers: {{a: {{dtype: float32, size: 100000}}, b: {{dtype: float32, size: 100000}}}}
        kernels:
          slow: {{use: relu6, with: {{size: 100000}}, buffers: {{data: a}}}}
          quick: {{use: relu6, with: {{size: 50000}}, buffers: {{data: b}}, unit: {unit}}}
        outputs: {{y: {{size: 1}}, z: {{size: 1}}}}
        setup: [{{upload: zeros, to: a}}, {{upload: zeros, to: b}}]
        queue:
          - {{launch: slow}}
          - {{download: a, to: y, after: slow}}
          - {{launch: quick}}
          - {{download: b, to: z, after: quick}}
    """


def test_a_later_launch_overtakes_unless_it_needs_the_same_compute_unit(tmp_path):
    shared, apart = (
        succeeded(run(tmp_path, two_kernels(n), "fpga", timing_only=True)).report for n in (0, 1)
    )
    assert (shared["resources"]["compute_tiles"], apart["resources"]["compute_tiles"]) == (1, 2)
    assert shared["cycles"] - apart["cycles"] == shared["kernels"]["quick"]["busy"] + 7500


def test_a_sequencer_waits_in_order(tmp_path):
    """Nothing overtakes: an upload that is listed after a wait for the kernel starts only then."""
    workload = (WORKLOADS / "torq_add.yaml").read_text()
    workload = edited("buffers:\n", "buffers:\n  spare: {dtype: int8, size: 4096}\n", workload)
    spare, download = "  - {upload: zeros, to: spare}\n", "  - {download: sums"
    early, late = (
        succeeded(run(tmp_path, text, "torq", timing_only=True, iterations=4)).report["period_cycles"]
        for text in (edited(download, spare + download, workload), workload + spare)
    )
    assert late - early == pytest.approx(134, abs=2)  # the kernel


def test_ping_pong_buffers_hide_the_kernel_and_one_of_the_copies():
    result = succeeded(tilesim.run("torq", EXAMPLES / "torq_ping_pong.yaml"))
    vectors = random_integers(1, -128, 127, 16, 2, 1024)
    np.testing.assert_array_equal(result.outputs["out"].reshape(16, 1024), vectors.sum(axis=1))
    upload = download = 431
    assert 16 * upload + download < result.report["cycles"] < 1.05 * (16 * upload + 134 + download)


@pytest.mark.parametrize(("machine", "workload"), BUNDLED)
def test_timing_only_gives_the_same_cycles_and_jitter_the_same_values(machine, workload):
    full, timed, shaken = (
        succeeded(tilesim.run(machine, workload, iterations=2, **options)).report
        for options in ({}, {"timing_only": True}, {"jitter": 5})
    )
    assert [timed[key] == full[key] for key in ("cycles", "kernels", "channels", "locks")] == [True] * 4
    assert shaken["outputs"] == full["outputs"] and shaken["cycles"] != full["cycles"]


# Faults

INVALID = [
    ("launch: square", "lunch: square", "value", 13, "did you mean `launch`?"),
    (DOWNLOAD, DOWNLOAD + "  - finsh", "value", 15, "did you mean `finish`?"),
    ("launch: square", "launch: a", "value", 13, "must name one kernel"),
    ("launch: square", "launch: sqare", "unknown-name", 13, "did you mean `square`?"),
    ("[a, c]", "[x, c]", "wait-list", 13, "`x`, an input"),
    ("[a, c]", "[a, c, y]", "wait-list", 13, "line 14 is the first"),
    ("x, to: a", "x, to: a, offset: 1", "bounds", 11, "needs 65 elements of `a`"),
    ("x, to: a", "x, to: a, read: {offset: 1, sizes: 64}", "bounds", 11, "needs 65 elements of `x`"),
    ("x: {dtype: float32", "x: {dtype: int32", "type", 11, "a copy converts nothing"),
    ("c: {dtype: float32", "c: {dtype: int32", "type", 7, "`square.out` is float32"),
    ("c: {dtype: float32, size: 64", "c: {dtype: float32, size: 8", "bounds", 7, "takes 64 elements"),
    ("b: a, ", "", "missing-key", 7, "needs `b` under `buffers`"),
    ("out: c", "otu: c", "unknown-name", 7, "did you mean `out`?"),
    ("use: matmul", "use: fft", "unknown-name", 7, "the library has no kernel `fft`"),
    ("data: ramp", "data: ramp, via: plio", "unknown-key", 2, "`via`"),
    ("  a: {", "  host: {", "duplicate", 4, "is taken"),
    (DOWNLOAD, DOWNLOAD + "setup:\n" + DOWNLOAD, "value", 16, "`setup` can't download"),
    (DOWNLOAD, DOWNLOAD + "sequencer: []", "unknown-key", 15, "under `queue` alone"),
    ("{launch:", "{for: {i: 10000}, launch:", "limit", 13, "at most 2,000 commands"),
]
WARNED = [
    (DOWNLOAD, DOWNLOAD * 2, "overwritten", 15, "twice"),
    ("to: y,", "to: y, write: {sizes: 60},", "unwritten", 9, "no download writes elements 60 to 63"),
]
REFUSED = [
    (DOWNLOAD, "", "unfed", 9, "would stay on the device"),
    ("  c: {", "  c: {bank: 4, ", "placement", 5, "they run from 0 to 3"),
    (
        "x, to: a",
        "x, to: a, read: {sizes: [2, 2, 2, 2], strides: [1, 4, 2, 16]}",
        "descriptors",
        11,
        "needs 4",
    ),
]


@pytest.mark.parametrize(
    ("status", "old", "new", "code", "line", "cause"),
    [
        (status, *case)
        for status, cases in [("invalid", INVALID), ("refused", REFUSED), ("ok", WARNED)]
        for case in cases
    ],
)
def test_a_fault_is_reported_at_its_line(status, old, new, code, line, cause, tmp_path):
    result = check(tmp_path, edited(old, new), "fpga")
    (fault,) = found(result, code)
    assert (result.status, fault["line"]) == (status, line) and cause in fault["message"]


@pytest.mark.parametrize(
    ("settings", "code", "figures"),
    [
        ({"machine.lram.size": "32 kB"}, "memory", (53_056, 32_768)),
        ({"machine.slices": 1}, "placement", (2, 1)),
        ({"machine.dma.dimensions": 1}, "descriptors", (2, 1)),
    ],
)
def test_what_does_not_fit_the_npu_is_refused(settings, code, figures):
    result = tilesim.check("torq", "torq_conv", set=settings)
    fault = found(result, code)[0]
    assert (result.status, fault["needed"], fault["available"]) == ("refused", *figures)


@pytest.mark.parametrize(("meant", "workload"), [("aie", "fc"), ("torq", "fc_torq"), ("fpga", "fc_fpga")])
def test_a_workload_on_the_wrong_kind_of_machine_is_refused_by_every_command(meant, workload):
    for machine in sorted({"aie", "torq", "fpga"} - {meant}):
        for command, *more in ["run"], ["check"], ["explain"], ["kernel", "layer1"]:
            code, printed = cli(command, machine, workload, *more, "--json", "-")
            (fault,) = json.loads(printed)["diagnostics"]
            assert (code, fault["code"]) == (3, "machine-kind") and f"run it on `{meant}`" in fault["message"]


def test_files_in_the_wrong_order_and_options_for_arrays_are_invalid():
    machine, workload = ROOT / "configs/torq.yaml", WORKLOADS / "torq_add.yaml"
    assert "the machine comes first" in str(tilesim.check(workload, workload))
    assert "the workload comes second" in str(tilesim.check(machine, machine))
    assert cli("check", machine, workload, "--emit")[0] == 2


def test_a_machine_may_extend_an_accelerator(tmp_path):
    machine = write(tmp_path, "extends: torq\nslices: 4\nclock: 1 GHz", "big.yaml")
    report = succeeded(tilesim.run(machine, "torq_conv", set={"SLICES": 4}, timing_only=True)).report
    assert (report["machine"], report["clock_hz"], report["resources"]["compute_tiles"]) == ("big", 10**9, 4)


# The tools


def test_explain_names_the_matmul():
    code, printed = cli("explain", "fpga", "fc_fpga", "--json", "-")
    assert (code, json.loads(printed)["bottleneck"]) == (0, "matmul1")


@pytest.mark.parametrize(
    ("machine", "workload", "kernel"), [("torq", "torq_add", "add"), ("fpga", "fc_fpga", "matmul1")]
)
def test_a_trace_shows_the_kernels(machine, workload, kernel, tmp_path):
    assert cli("run", machine, workload, "--timing-only", "--trace", "--out", tmp_path)[0] == 0
    for name in "report.html", "trace.json", "trace.vcd":
        assert kernel in (tmp_path / name).read_text()


def test_a_sweep_varies_the_machine(tmp_path):
    options = "--vary", "machine.fabric.latencies.float_add=4,9", "--csv", tmp_path / "points.csv"
    assert cli("sweep", "fpga", "fc_fpga", *options)[0] == 0
    with (tmp_path / "points.csv").open() as file:
        latencies = sorted(float(row["latency_cycles"]) for row in csv.DictReader(file))
    assert latencies[1] / latencies[0] == pytest.approx((9 + 1) / (4 + 1), rel=0.02)


def test_a_run_on_an_array_loads_none_of_this():
    script = "import sys, tilesim; tilesim.run('aie', 'fc', timing_only=True); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, cwd=ROOT
    ).stdout.split()
    ours = "accelerators", "offload", "torq", "hls", "tensor", "slice"
    assert "tilesim.kernel.library.matmul" in modules
    assert [name for name in modules if name.startswith("tilesim") and set(name.split(".")) & set(ours)] == []


@pytest.mark.parametrize("file", ["mnist/w1.npy", "mnist/digits.npy"])
def test_an_output_cannot_replace_what_the_workload_reads(file, tmp_path):
    shutil.copytree(WORKLOADS / "mnist", tmp_path / "mnist")
    workload = (WORKLOADS / "fc_torq.yaml").read_text().replace("print: argmax", f"file: {file}")
    assert "would overwrite" in found(run(tmp_path, workload, "torq"), "duplicate")[0]["message"]
    assert (tmp_path / file).read_bytes() == (WORKLOADS / file).read_bytes()
