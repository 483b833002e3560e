"""A real scheduler and workers on loopback. The workers are barred from the project's folder."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import tilesim
from tilesim.search.sweep import cluster as dispatch

pytest.importorskip("distributed")

# Every Python that a worker starts runs this first.
NO_SHARED_DISK = """
import os, sys

def bar(event, arguments):
    if event in ("open", "os.listdir", "os.scandir", "os.chdir") and isinstance(arguments[0], (str, os.PathLike)):
        if os.path.realpath(arguments[0]).startswith({root!r}):
            raise FileNotFoundError(2, "not on this disk")

sys.addaudithook(bar)
"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}

    def start(self, program, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *options]
        command += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        search = os.pathsep.join(filter(None, [str(self.folder), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": search, "TMPDIR": str(self.folder)}
        process = subprocess.Popen(command, cwd=self.folder, env=environment, stderr=subprocess.DEVNULL)
        self.processes[process.pid] = process
        return process

    def add_worker(self, threads=1):
        return self.start("worker", self.address, "--no-nanny", "--nthreads", str(threads))


@pytest.fixture
def cluster(project, tmp_path, until):
    made, card = Cluster(tmp_path / "cluster"), tmp_path / "cluster/scheduler.json"
    made.folder.mkdir()
    (made.folder / "sitecustomize.py").write_text(NO_SHARED_DISK.format(root=str(project.root)))
    try:
        made.scheduler = made.start("scheduler", "--port", "0", "--scheduler-file", card)
        until(lambda: card.exists() and card.read_text().endswith("}"))
        made.address = json.loads(card.read_text())["address"]
        yield made
    finally:
        for process in made.processes.values():
            process.kill()
            process.wait()


def figures(found):
    return [{key: value for key, value in point.items() if key != "reused"} for point in found.points]


def test_a_killed_worker_loses_no_point(project, cluster, until):
    vary, done = {"CYCLES": "100..800:100"}, []
    gates = [project.gate(tag) for tag in range(400, 900, 100)]
    cluster.add_worker()
    with ThreadPoolExecutor() as threads:
        running = threads.submit(
            project.sweep, vary, scheduler=cluster.address, progress=lambda count, _: done.append(count)
        )
        try:
            # The only worker holds the only copy of the files, and dies in the middle of a point.
            tag, _, worker = until(lambda: [trace for trace in project.traces() if trace[0] >= 400])[0]
            cluster.add_worker(), cluster.add_worker()
            cluster.processes[worker].kill()
            cluster.processes[worker].wait()
        finally:
            for gate in gates:
                gate.unlink()
        found = running.result()
    assert done == list(range(9))
    assert len({parent for traced, _, parent in project.traces() if traced == tag}) == 2
    assert {point["status"] for point in found.points} == {"ok"}
    assert all(point["reused"] for point in project.sweep(vary).points)
    assert figures(found) == figures(project.sweep(vary, fresh=True))


def test_tune_simulates_one_batch_after_another_on_the_workers(project, cluster):
    worker = cluster.add_worker()
    text = (project.root / "design/work.yaml").read_text()
    (project.root / "design/work.yaml").write_text(text.replace("size: SIZE, tag", "size: 16, tag"))
    tuned = tilesim.tune(*project.files, "tuned", tiles=4, seconds=600, scheduler=cluster.address)
    assert [design["compute_tiles"] for design in tuned.report["front"]] == [1, 2, 4]
    assert worker.pid in {parent for _, _, parent in project.traces()}


def test_a_worker_has_each_points_own_files_or_says_so(project, cluster, monkeypatch):
    cluster.add_worker(threads=2)
    (project.root / "shortcut").symlink_to(project.root / "design/kernels")
    project.files = "aie", project.root / "design/work.yaml"
    data = [
        "../data/x.npy",
        project.root / "data/other.npy",
        "../shortcut/../../data/other.npy",
        "absent.npy",
    ]
    vary = {"COPIES": [1000, 1], "DATA": data}
    found = project.sweep(vary, scheduler=cluster.address)
    assert [point["status"] for point in found.points] == ["refused"] * 4 + ["ok"] * 3 + ["invalid"]
    assert figures(found) == figures(project.sweep(vary, store="elsewhere"))

    (project.root / "design/kernels/helpers/amounts.py").write_text("AMOUNT = 2\n")
    edited = project.sweep({"COPIES": [1], "DATA": data[:1]}, scheduler=cluster.address)
    assert edited.points[0]["outputs_sha256"] not in (None, found.points[4]["outputs_sha256"])

    # A path that only the kernel's own code knows can't be led to the copy.
    with (project.root / "design/kernels/offset.py").open("a") as kernel:
        kernel.write(f"\nnp.load({str(data[1])!r})\n")
    (point,) = project.sweep({"COPIES": [1]}, scheduler=cluster.address).points
    assert point["status"] == "error"
    assert point["reason"] == "on the worker, FileNotFoundError: [Errno 2] not on this disk"

    monkeypatch.setattr(dispatch, "build", lambda: "another")
    (point,) = project.sweep({"COPIES": [1]}, scheduler=cluster.address).points
    assert point["status"] == "error"
    assert "another version of tilesim" in point["reason"]


def test_a_lost_scheduler_ends_the_sweep_and_keeps_its_points(project, cluster, monkeypatch):
    monkeypatch.setattr(dispatch, "CONNECT_SECONDS", 3)
    cluster.add_worker()
    vary = {"CYCLES": "1..30"}
    found = project.sweep(
        vary,
        timing_only=True,
        scheduler=cluster.address,
        progress=lambda done, _: done and cluster.scheduler.kill(),
    )
    assert (found.status, found.report["diagnostics"][0]["code"]) == ("invalid", "scheduler")
    assert any(point["reused"] for point in project.sweep(vary, timing_only=True).points)


def test_no_scheduler_is_a_clear_error(project, monkeypatch):
    monkeypatch.setattr(dispatch, "CONNECT_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        assert f"cannot reach {address}" in str(project.sweep({"COPIES": [1]}, scheduler=address))
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert "tilesim[cluster]" in str(project.sweep({"COPIES": [1]}, scheduler=address))
