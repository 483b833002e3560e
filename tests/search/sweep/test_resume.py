import json
import os
import signal

import numpy as np
import psutil
import pytest

from tilesim.search.sweep import store


def reused(found):
    return [point["reused"] for point in found.points]


def is_gone(process):
    try:
        return psutil.Process(process).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_sweep_redoes_and_loses_nothing(project, until, stop, code):
    gate = project.gate(300)
    with project.start("--vary", "CYCLES=100..500:100", "--timing-only", "--jobs", "1") as first:
        try:
            until(lambda: len(project.traces()) == 3 and len(list(project.store.glob("*.json"))) == 2)
        finally:
            first.send_signal(stop)
        assert "Traceback" not in first.communicate()[1]
    assert first.returncode == code
    until(lambda: is_gone(project.traces()[-1][1]))
    gate.unlink()
    found = project.sweep({"CYCLES": "100..500:100"}, timing_only=True, jobs=1)
    assert [tag for tag, *_ in project.traces()] == [100, 200, 300, 300, 400, 500]
    assert reused(found) == [True, True, False, False, False]
    assert np.diff([point["period_cycles"] for point in found.points]).tolist() == [100] * 4


def test_every_edit_is_seen_though_size_and_time_stay(project):
    # Two points in one process: the second must not hide behind the first one's imports.
    before = project.sweep({"NOTE": "a,b"}, jobs=1)
    for file, old, new, figure in [
        ("design/base.yaml", b"1 GHz", b"2 GHz", "clock_hz"),
        ("design/work.yaml", b"CYCLES: 100", b"CYCLES: 900", "period_cycles"),
        ("design/kernels/offset.py", b"AMOUNT +", b"AMOUNT -", "outputs_sha256"),
        ("design/kernels/helpers/amounts.py", b"1", b"2", "outputs_sha256"),
        ("design/kernels/table.npy", b"\n\n", b"\n\x0c", "outputs_sha256"),
        ("data/x.npy", b"\x3f\0", b"\x40\0", "outputs_sha256"),
    ]:
        path = project.root / file
        times = path.stat()
        path.write_bytes(path.read_bytes().replace(old, new))
        os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))
        after = project.sweep({"NOTE": "a,b"}, jobs=1)
        assert reused(after) == [False, False], file
        assert after.points[0][figure] == after.points[1][figure] != before.points[1][figure], file
        before = after


def test_only_what_is_the_same_is_reused(project, monkeypatch):
    def sweep(vary, **options):
        return reused(project.sweep(vary, jobs=1, **{"timing_only": True, **options}))

    data = {"DATA": "../data/x.npy,../data/other.npy,../data/late.npy"}
    assert sweep(data) == [False, False, False]
    for name in "other", "late":
        np.save(f"data/{name}.npy", np.ones(64, int))
    assert sweep(data) == [True, False, False]
    assert sweep(data, rate="1fps") == [True, True, True]
    one = {"DATA": "../data/x.npy"}
    for change in {"iterations": 5}, {"timing_only": False}, {"set": {"COPIES": 2}}, {"fresh": True}:
        assert sweep(one, **change) == [False]
    monkeypatch.setattr(store, "build", lambda: "another version")
    assert sweep(one) == [False]


def test_a_damaged_or_newer_record_is_run_again(project):
    vary = {"COPIES": "1000..1003"}
    first = project.sweep(vary, jobs=1)
    cut, newer, foreign, _ = project.store.iterdir()
    record = json.loads(newer.read_text())
    assert record["format"] == 1
    newer.write_text(json.dumps(record | {"format": 2}))
    cut.write_text(cut.read_text()[:100])
    foreign.write_bytes(b"\xff[]")
    second = project.sweep(vary, jobs=1)
    assert sum(reused(second)) == 1
    assert [point["reason"] for point in second.points] == [point["reason"] for point in first.points]


def test_an_edit_during_a_sweep_is_reported(project):
    def edit(done, _):
        if done:
            np.save("data/x.npy", np.ones(64, int))

    (warning,) = project.sweep({"COPIES": [1]}, timing_only=True, progress=edit).report["diagnostics"]
    assert warning["code"] == "stale"
    assert "x.npy" in warning["message"]
