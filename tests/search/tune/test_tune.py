"""`tilesim tune` writes a workload that runs as it says, within its limits, and loses nothing of the user's."""

import json

import numpy as np
import pytest

import tilesim
from tests.helpers import errors, found, succeeded
from tests.search.tune.random_graphs import RandomGraph
from tilesim.cli import main
from tilesim.search.tune import proof, tuning
from tilesim.search.tune.search import Search

WORKLOAD = """
params: {KERNEL: offset}
iterations: 4
inputs: {x: {dtype: int32, size: 1024, data: data/x.npy}}
kernels: {work: {use: "kernels.py:{KERNEL}", with: {size: 64}, cycles: 2000}}
outputs: {y: {expect: data/y.npy}}
links: [x -> work.in, work.out -> y]
"""
KERNELS = """
from tilesim.dsl import Builder, int32, kernel

@kernel
def offset(k: Builder, size: int):
    x, y = k.input("in", int32, size), k.output("out", int32, size)
    for i in k.loop(0, size, 16):
        y.store(i, x.load(i, 16) + 1)

@kernel
def boastful(k: Builder, size: int):
    k.axis("size", size, 16)  # but each result depends on the size
    x, y = k.input("in", int32, size), k.output("out", int32, size)
    for i in k.loop(0, size, 16):
        y.store(i, x.load(i, 16) + size)
"""
X = np.arange(1024)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "mine/data").mkdir(parents=True)
    (tmp_path / "mine/work.yaml").write_text(WORKLOAD)
    (tmp_path / "mine/kernels.py").write_text(KERNELS)
    np.save(tmp_path / "mine/data/x.npy", X)
    np.save(tmp_path / "mine/data/y.npy", X + 1)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def tune(**options):
    return tilesim.tune("aie", "mine/work.yaml", "deep/tuned", jobs=1, seconds=600, **options)


def test_the_command_writes_a_workload_that_runs_as_it_says(project, capsys):
    command = "tune aie mine/work.yaml --out deep/tuned --tiles 4 --jobs 1 --seconds 600 --json r.json"
    assert main(command.split()) == 0
    assert "work x4" in capsys.readouterr().out
    report = json.loads((project / "r.json").read_text())
    ran = succeeded(tilesim.run("aie", "deep/tuned/workload.yaml"))
    assert (ran.outputs["y"] == X + 1).all() and ran.report["resources"]["compute_tiles"] == 4
    # Sixteen calls of 2,000 cycles go to four cores.
    assert ran.report["period_cycles"] == report["period_cycles"] == pytest.approx(8000, rel=0.02)
    assert [report["front"][n]["compute_tiles"] for n in (0, -1)] == [1, 4]
    assert report["bound"]["cycles"] <= report["period_cycles"] and report["proved"]["outputs"] == ["y"]

    (project / "deep/tuned/workload.yaml").write_text("mine")
    assert main(command.split()) == 2 and (project / "deep/tuned/workload.yaml").read_text() == "mine"


def test_a_rate_gets_the_fewest_tiles_that_reach_it(project, in_this_process):
    assert tune(rate=1.25e9 / 17_000).report["resources"]["compute_tiles"] == 2


def test_a_rate_out_of_reach_says_what_is_in_the_way(project, in_this_process):
    result = tune(rate="1 MHz", tiles=2)
    assert errors(result) == ["tune-rate"] and "more than 2 cores" in str(result)
    assert not (project / "deep/tuned/workload.yaml").exists()


def test_ports_are_spread_only_as_far_as_allowed(tmp_path, in_this_process):
    wire = {
        "inputs": {"x": {"dtype": "int32", "size": 1024, "data": X}},
        "buffers": {"b": {"dtype": "int32", "size": 1024, "depth": 2}},
        "outputs": {"y": {}},
        "links": ["x -> b", "b -> y"],
    }
    assert tilesim.tune("aie", wire, tmp_path, ports=5, jobs=1).status == "ok"
    ran = succeeded(tilesim.run("aie", tmp_path / "workload.yaml", iterations=4))
    assert len(ran.report["ports"]) == 4 and ran.report["period_cycles"] == pytest.approx(512, rel=0.05)
    assert (ran.outputs["y"] == X).all()


def test_a_port_keeps_the_pace_of_its_own_clock_unless_ports_are_offered(tmp_path, in_this_process):
    wire = {
        "inputs": {"x": {"dtype": "int32", "size": 1024, "bits": 32, "clock": "250 MHz"}},
        "buffers": {"b": {"dtype": "int32", "size": 1024, "depth": 2}},
        "outputs": {"y": {}},
        "links": ["x -> b", "b -> y"],
    }
    kept = tilesim.tune("aie", wire, tmp_path / "kept")
    assert kept.report["speedup"] == 1 and "--ports" in str(kept)
    assert tilesim.tune("aie", wire, tmp_path / "more", ports=3).report["speedup"] == pytest.approx(
        2, rel=0.02
    )


def test_a_design_that_only_waits_gets_deeper_blocks(tmp_path, in_this_process):
    """The filters keep state, so they can't be copied. The short way round them is too shallow."""
    port = {"dtype": "int16", "size": 512}
    filters = {name: {"use": "fir", "with": port | {"taps": [1, 2]}, "cycles": 500} for name in "fgh"}
    workload = {
        "inputs": {"x": {"dtype": "int16", "size": 16 * 512, "data": "ramp"}},
        "kernels": filters | {"sum": {"use": "add", "with": port}},
        "outputs": {"y": {}},
        "links": ["x -> f.in, sum.b", "f.out -> g.in", "g.out -> h.in", "h.out -> sum.a", "sum.out -> y"],
    }
    report = tilesim.tune("aie", workload, tmp_path).report
    assert report["speedup"] > 1.2 and report["period_cycles"] < 16 * 550


def test_frames_are_put_together_only_on_request(project, in_this_process):
    (project / "mine/work.yaml").write_text(
        WORKLOAD.replace("size: 64", "size: 1024").replace("2000", "9000")
    )
    alone = tune(tiles=2)
    assert alone.report["speedup"] == 1 and "--frames" in str(alone)
    np.save(project / "mine/data/x.npy", np.tile(X, 2))
    np.save(project / "mine/data/y.npy", np.tile(X + 1, 2))
    assert tune(tiles=4, frames=4, force=True).report["speedup"] == pytest.approx(2, rel=0.02)
    assert succeeded(tilesim.run("aie", "deep/tuned/workload.yaml")).outputs["y"].shape == (4, 2, 1024)


@pytest.mark.parametrize("seed", [2, 4, 12, 16])
def test_a_random_graph_gets_faster_and_keeps_its_values(seed, tmp_path, in_this_process):
    graph = RandomGraph(seed)
    report = tilesim.tune("aie", graph.workload, tmp_path, tiles=12, ports=8, seconds=600).report
    assert report["speedup"] > 3 and all("ports" in each["reason"] for each in report["rejected"])
    ran = succeeded(tilesim.run("aie", tmp_path / "workload.yaml", iterations=16))
    assert ran.report["period_cycles"] == pytest.approx(report["steps"][-1]["period_cycles"], rel=0.02)
    for name, expected in graph.expected.items():
        assert (ran.outputs[name].ravel()[: expected.size] == expected).all()


CPP = """
#include <stdint.h>
void offset(const int32_t *x, int32_t *y, const int32_t *by, int count) {
  for (int i = 0; i < count; i++) y[i] = x[i] + by[0];
}
void total(const int32_t *x, int32_t *y) {
  static int32_t sum;
  for (int i = 0; i < SIZE; i++) y[i] = sum += x[i] & 1;
}
"""
CPP_WORKLOAD = """
iterations: 4
inputs: {x: {dtype: int32, size: 1024, data: data/x.npy}}
kernels:
  offset:
    use: k.cc:offset
    in: {x: {size: 4}}
    out: {y: {size: 4}}
    with: {count: 4, by: {size: 1, data: data/by.npy}}
    defines: {SIZE: 256}
    axis: {count: 4}
  total: {use: "k.cc:total", in: {x: {size: 256}}, out: {y: {size: 256}}, defines: {SIZE: 256}}
outputs: {y: {}}
links: [x -> offset.x, offset.y -> total.x, total.y -> y]
"""


def test_a_cpp_kernel_takes_more_work_and_one_with_state_stays_alone(project, in_this_process):
    (project / "mine/k.cc").write_text(CPP)
    (project / "mine/work.yaml").write_text(CPP_WORKLOAD)
    np.save(project / "mine/data/by.npy", [3])
    report = tune(tiles=4).report
    assert report["speedup"] > 1.5 and "count" in str(report["steps"]) and not report["rejected"]
    ran = succeeded(tilesim.run("aie", "deep/tuned/workload.yaml"))
    assert (ran.outputs["y"].ravel() == np.cumsum(np.tile(X + 3, 4) & 1)).all()
    assert sum(name.startswith("total") for name in ran.report["kernels"]) == 1


@pytest.mark.parametrize("axis", ["{width: 16}", "{size: 48}"])
def test_an_axis_that_cuts_no_argument_evenly_is_an_error(axis, project):
    (project / "mine/work.yaml").write_text(WORKLOAD.replace("cycles: 2000", f"axis: {axis}"))
    assert errors(tilesim.check("aie", "mine/work.yaml")) == ["value"]


def test_a_design_with_other_values_is_never_the_winner(project, in_this_process):
    text = (
        WORKLOAD.replace(", cycles: 2000", "")
        .replace("expect: data/y.npy", "")
        .replace("size: 64", "size: 16")
    )
    (project / "mine/work.yaml").write_text(text.replace(", data: data/x.npy", ""))
    result = tune(set={"KERNEL": "boastful"}, tiles=1, ports=2)
    assert any("not the original's" in each["reason"] for each in result.report["rejected"])
    assert (tilesim.run("aie", "deep/tuned/workload.yaml").outputs["y"] == 16).all()


def test_an_interrupt_keeps_the_best_so_far(project, monkeypatch, in_this_process):
    def stop(search):
        if len(search.trials) > 1:
            raise KeyboardInterrupt
        return 0

    monkeypatch.setattr(Search, "_elapsed", stop)
    result = tune()
    assert "interrupted" in found(result, "tune")[0]["message"] and 1.5 < result.report["speedup"] < 8
    succeeded(tilesim.run("aie", "deep/tuned/workload.yaml"))


def test_an_interrupt_during_the_proof_loses_nothing(project, monkeypatch, in_this_process):
    proofs = iter([KeyboardInterrupt, None])

    def prove(*arguments):
        if interrupt := next(proofs):
            raise interrupt
        return proof.prove(*arguments)

    monkeypatch.setattr(tuning, "prove", prove)
    assert tune(tiles=2).report["speedup"] == pytest.approx(2, rel=0.02)


@pytest.mark.parametrize(
    ("machine", "workload", "options", "code"),
    [
        ("torq", "torq_add", {}, "unsupported"),
        ("aie", "sketch", {"tiles": 0}, "option"),
        ("aie", "sketch", {"rate": "3 MSa/s"}, "option"),
        ("aie", "sketch", {"ports": 1}, "port"),
    ],
)
def test_what_cannot_be_tuned_is_named(machine, workload, options, code, tmp_path, in_this_process):
    assert errors(tilesim.tune(machine, workload, tmp_path, jobs=1, **options)) == [code]
