import csv
import json
import os
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest

import tilesim
from tilesim.cli import main


def codes(report):
    return [diagnostic["code"] for diagnostic in report["diagnostics"]]


def test_the_fft_needs_16_kernels_for_125_msa(tmp_path):
    options = {"timing_only": True, "rate": "125 MSa/s", "samples": "POINTS", "store": tmp_path}
    found = tilesim.sweep("aie", "fft", {"KER_ILV": [1, 2, 4]}, **options)
    assert [point["compute_tiles"] for point in found.points] == [64, 32, 16]
    assert found.best["values"] == {"KER_ILV": "4"}
    assert found.best["rate"] == 125e6  # the ports allow no more
    slower = tilesim.sweep("aie", "fft", {"machine.clock": ["800 MHz"]}, **options)
    assert slower.best is None  # a stream carries a sample a cycle, and eight signals share it
    assert "No point reaches 125 MSa/s" in str(slower)


def test_a_sweep_can_use_the_compiled_engine(project):
    vary = {"CYCLES": [200, 400]}
    reference, compiled = (project.sweep(vary, engine=engine).points for engine in ("simpy", "compiled"))
    assert [point["cycles"] for point in compiled] == [point["cycles"] for point in reference]
    assert all("engine" in codes(point) and not point["reused"] for point in compiled)
    assert codes(project.sweep(vary, engine="fast").report) == ["option"]


def test_each_point_is_what_run_gives(project):
    seen = []
    vary = {"CYCLES": "200..400:200", "machine.clock": ["1 GHz", "500 MHz"]}
    found = project.sweep(vary, rate="150MSa/s", progress=lambda *counts: seen.append(counts))
    assert seen == [(done, 4) for done in range(5)]
    assert not list(project.root.rglob("y0.npy"))
    for point in found.points:
        report = tilesim.run(*project.files, set=point["values"]).report
        for key in "status", "period_cycles", "latency_cycles", "cycles", "clock_hz":
            assert point[key] == report[key]
        assert point["rate"] == pytest.approx(64 * report["clock_hz"] / report["period_cycles"])
    assert [point["pareto"] for point in found.points] == [True, False, False, False]


def test_the_command_keeps_failed_points_and_writes_every_file(project, capsys):
    options = "--vary COPIES=1,2,1000,0.5 --vary NOTE=$x$ --rate 1kfps --csv s.csv --json s.json --plot s.svg"
    assert main(["sweep", *project.files, "--store", str(project.store), *options.split()]) == 0
    printed = capsys.readouterr()
    assert "4 of 4 points done" in printed.err
    assert "COPIES=1000 NOTE=$x$: 1,000 kernels need a core each" in printed.out
    assert "Fewest tiles that reach 1,000 frames/s: COPIES=1 " in printed.out
    rows = list(csv.DictReader((project.root / "s.csv").read_text().splitlines()))
    assert list(rows[0])[:5] == ["COPIES", "NOTE", "status", "period_cycles", "latency_cycles"]
    assert [row["status"] for row in rows] == ["ok", "ok", "refused", "invalid"]
    assert [row["compute_tiles"] for row in rows] == ["1", "2", "", ""]
    assert "need a core each" in rows[2]["reason"]
    report = json.loads((project.root / "s.json").read_text())
    assert (report["format"], report["status"], report["best"]) == (1, "ok", report["points"][0])
    assert codes(report["points"][2]) == ["tiles"]
    words = list(ElementTree.parse("s.svg").getroot().itertext())
    assert {"tiles", "memory (kB)", "fewest tiles: COPIES=1 NOTE=$x$"} <= set(words)


def test_a_deadlock_is_kept_with_its_cause(tmp_path):
    (tmp_path / "fork.yaml").write_text("""
params: {DEPTH: 1}
inputs: {x: {dtype: int32, size: 1024, data: ramp}}
kernels:
  slow: {in: {x: {dtype: int32, size: 1024}}, out: {y: {dtype: int32, size: 1024}}, cycles: 10}
  join:
    in: {a: {dtype: int32, size: 256}, b: {dtype: int32, size: 256}}
    out: {y: {dtype: int32, size: 256}}
    cycles: 10
outputs: {y: {}}
links:
  - {from: x, to: [slow.x, join.a], depth: DEPTH}
  - slow.y -> join.b
  - join.y -> y
""")
    found = tilesim.sweep("aie", tmp_path / "fork.yaml", {"DEPTH": [1, 4]}, store=tmp_path, timing_only=True)
    stuck, fine = found.points
    assert (found.status, stuck["status"], fine["status"]) == ("ok", "deadlock", "ok")
    assert "join" in stuck["reason"]
    assert (stuck["latency_cycles"], stuck["pareto"]) == (None, False)
    assert codes(found.report) == ["short-run"]


def test_a_crash_costs_one_point_and_is_not_stored(project):
    found = project.sweep({"FATE": ["die", "live"]}, jobs=1, timing_only=True)
    assert [point["status"] for point in found.points] == ["error", "ok"]
    assert (codes(found.points[0]), found.points[0]["reason"]) == (["point"], "its process exited with 7")
    assert len(list(project.store.iterdir())) == 1


def test_a_point_that_hangs_times_out(project):
    project.gate(1)
    (point,) = project.sweep({"CYCLES": [1]}, timeout=0.5).points
    assert (point["status"], point["reason"]) == ("error", "it ran past the --timeout of 0.5 s")


def test_every_core_gets_a_point(project, until, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    gates = [project.gate(tag) for tag in (1, 2, 3)]
    with ThreadPoolExecutor() as threads:
        running = threads.submit(project.sweep, {"CYCLES": "1..4"}, timing_only=True)
        try:
            until(lambda: len(project.traces()) == 3)
        finally:
            for gate in gates:
                gate.unlink()
    assert running.result().status == "ok"
    assert len({process for _, process, _ in project.traces()}) == 3


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "--vary"),
        ("--vary COPIS=1", "did you mean `COPIES`"),
        ("--vary machine.clok=1GHz", "did you mean `clock`"),
        ("--vary COPIES=1 --set SIZ=1", "did you mean `SIZE`"),
        ("--vary COPIES=1 COPIES=2", "varied twice"),
        ("--vary COPIES=1 --set COPIES=2", "both --vary and --set"),
        ("--vary COPIES=1,2 --set machine.clock=fast", "fast"),
        ("--vary COPIES=1 --iterations 0", "--iterations"),
        ("--vary COPIES=1 --rate 3kB", "is not a rate"),
        ("--vary COPIES=1 --rate 30 --samples SIZE", "--samples goes with"),
        ("--vary COPIES=1 --rate 1MSa/s --samples SIZ", "did you mean `SIZE`"),
        ("--vary COPIES=1 --plot p.txt", "`.svg`"),
        ("--vary COPIES=1 --jobs 0", "--jobs"),
        ("--vary COPIES=1 --timeout nan", "--timeout"),
        ("--vary COPIES=1 --scheduler=", "needs an address"),
    ],
)
def test_a_slip_is_invalid_and_runs_no_kernel(project, capsys, options, words):
    assert (
        main(["sweep", *project.files, "--store", str(project.store), "--json", "-", *options.split()]) == 2
    )
    printed = capsys.readouterr()
    assert words in printed.err
    assert json.loads(printed.out)["status"] == "invalid"
    assert not project.traces()


def test_files_that_cannot_be_written_lose_no_result(project):
    before = (project.root / "data/x.npy").read_bytes()
    found = project.sweep(
        {"COPIES": [1]}, csv="data/x.npy", plot="data/x.npy/p.svg", store="data/x.npy/store"
    )
    assert (project.root / "data/x.npy").read_bytes() == before
    assert (found.status, codes(found.report)) == ("invalid", ["write", "option", "write"])
    assert found.points[0]["status"] == "ok"
