"""`tilesim tune` writes a workload that runs as it says, within its limits, and loses nothing of the user's."""

import json

import numpy as np
import pytest

import tilesim
from tests.helpers import errors, found, succeeded
from tilesim.cli import main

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
    command = [
        "tune",
        "aie",
        "mine/work.yaml",
        "--out",
        "deep/tuned",
        "--tiles",
        "5",
        "--jobs",
        "1",
        "--seconds",
        "600",
        "--json",
        "r.json",
    ]
    assert main(command) == 0
    assert "work x4" in capsys.readouterr().out
    report = json.loads((project / "r.json").read_text())
    ran = succeeded(tilesim.run("aie", "deep/tuned/workload.yaml"))
    assert (ran.outputs["y"] == X + 1).all() and ran.report["resources"]["compute_tiles"] == 4
    # Sixteen calls of 2,000 cycles go to four cores.
    assert ran.report["period_cycles"] == report["period_cycles"] == pytest.approx(8000, rel=0.02)
    assert [report["front"][n]["compute_tiles"] for n in (0, -1)] == [1, 4]
    assert report["bound"]["cycles"] <= report["period_cycles"] and report["proved"]["outputs"] == ["y"]

    (project / "deep/tuned/workload.yaml").write_text("mine")
    assert main(command) == 2 and (project / "deep/tuned/workload.yaml").read_text() == "mine"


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
    from tilesim.search.tune.search import Search

    def stop(search):
        if len(search.trials) > 1:
            raise KeyboardInterrupt
        return 0

    monkeypatch.setattr(Search, "_elapsed", stop)
    result = tune()
    assert "interrupted" in found(result, "tune")[0]["message"] and 1.5 < result.report["speedup"] < 8
    succeeded(tilesim.run("aie", "deep/tuned/workload.yaml"))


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
