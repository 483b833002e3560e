"""trace.json, trace.vcd and the CSV tables, read back by other code and held to the report's counters."""

import csv
import json
import shutil
import subprocess
import sys
import tracemalloc
from collections import Counter
from dataclasses import replace
from io import StringIO
from itertools import pairwise

import pytest
from vcdvcd import VCDVCD

import tilesim
from tests.helpers import ROOT, found, run, without_notes, write
from tests.search.explain.graphs import chain, random_workload
from tilesim.report.sheets import locks_csv, stalls_csv

FILES = {"report.json", "report.html", "trace.json", "trace.vcd", "stalls.csv", "locks.csv"}


def traced(folder, workload, machine="aie", **options):
    path = workload if isinstance(workload, str) else write(folder, workload)
    return tilesim.run(machine, path, timing_only=True, out=folder / "out", trace=True, **options)


def slices(folder):
    """Each event as its process, actor, name, start and end. A thread's must pair up, and never overlap."""
    processes, open_, now, events = {}, {}, Counter(), []
    for record in json.loads((folder / "out/trace.json").read_text()):
        thread = record["pid"], record.get("tid")
        if record["name"] == "process_name":
            processes[record["pid"]] = record["args"]["name"]
        if record["ph"] != "M":
            assert record["ts"] >= now[thread] and (thread in open_) == (record["ph"] == "E")
            now[thread] = record["ts"]
        if record["ph"] == "B":
            open_[thread] = record
        elif record["ph"] == "E":
            begin = open_.pop(thread)
            events.append(
                (processes[thread[0]], begin["args"]["actor"], begin["name"], begin["ts"], record["ts"])
            )
    assert not open_
    return events


def states(path, node, last):
    """Text signals are GTKWave's own addition to the format, which vcdvcd passes over."""
    text, changes, now = path.read_text(), [], 0
    code = VCDVCD(str(path)).references_to_ids[f"tilesim.{node}.state"]
    for line in text[text.index("$enddefinitions") :].splitlines():
        now = int(line[1:]) if line.startswith("#") else now
        changes += [(now, line.split()[0][1:])] if line[0] == "s" and line.split()[1] == code else []
    return tally([*changes, (last, None)])


def tally(changes):
    cycles = Counter()
    for (start, value), (end, _) in pairwise(changes):
        cycles[value] += end - start
    return +cycles


def durations(path, signal):
    """The cycles for which a signal has each value."""
    waves = VCDVCD(str(path))
    return tally([*waves[signal].tv, (waves.endtime, None)])


@pytest.mark.parametrize(
    ("workload", "machine"),
    [
        (random_workload(0), "aie"),
        (random_workload(5), "aie"),
        ("fc", "aie"),
        ("fc_fpga", "fpga"),
        ("torq_add", "torq"),
    ],
)
def test_perfetto_events_add_up_to_the_report(tmp_path, workload, machine):
    report, cycles = traced(tmp_path, workload, machine).report, Counter()
    assert {path.name for path in (tmp_path / "out").iterdir()} == FILES
    for _, actor, name, start, end in slices(tmp_path):
        cycles[actor, name] += end - start

    def total(actor, part):
        return sum(count for (who, name), count in cycles.items() if who == actor and part in name)

    for name, kernel in report["kernels"].items():
        stalls = kernel["stalls"]
        assert cycles[name, "ACTIVE"] == kernel["busy"] and cycles[name, "MEMORY_STALL"] == stalls["memory"]
        assert cycles[name, "LOCK_STALL"] == stalls["lock_input"] + stalls["lock_output"]
        assert cycles[name, "INSTR_EVENT_0"] == kernel["calls"]
    for name, channel in report["channels"].items():
        events = "PORT_RUNNING", "STALLED_LOCK", "STREAM_STARVATION", "STREAM_BACKPRESSURE"
        assert [total(name, event) for event in events] == [channel["busy"], *channel["stalls"].values()], (
            name
        )


def test_events_have_the_names_of_a_hardware_trace(tmp_path):
    workload = chain(500)
    workload["kernels"]["k0"]["at"] = [7, 3]
    traced(tmp_path, workload)
    names = {(process, name) for process, _, name, *_ in slices(tmp_path)}
    assert names >= {
        ("core_trace for tile3,7", "LOCK_STALL"),  # the row comes first
        ("core_trace for tile3,7", "INSTR_EVENT_1"),
        ("mem_trace for tile3,7", "DMA_S2MM_0_STALLED_LOCK"),
        ("mem_trace for tile3,7", "DMA_MM2S_0_FINISHED_BD"),
    }


@pytest.mark.parametrize("through_gtkwave", [False, True])
def test_waveforms_add_up_to_the_report(tmp_path, through_gtkwave):
    report, path = traced(tmp_path, chain(300, 700)).report, tmp_path / "out/trace.vcd"
    if through_gtkwave:
        if not shutil.which("vcd2fst"):
            pytest.skip("GTKWave's vcd2fst is not on PATH")
        subprocess.run(["vcd2fst", path, tmp_path / "trace.fst"], check=True)
        subprocess.run(
            ["fst2vcd", "-o", (path := tmp_path / "again.vcd"), tmp_path / "trace.fst"], check=True
        )
    for name, kernel in report["kernels"].items():
        assert durations(path, f"tilesim.{name}.busy")["1"] == kernel["busy"]
        expected = Counter(busy=kernel["busy"], idle=kernel["idle"], **kernel["stalls"])
        assert states(path, name, report["cycles"]) == +expected
    values = durations(path, "tilesim.k0.i_full")
    mean = sum(int(value, 2) * cycles for value, cycles in values.items()) / report["cycles"]
    assert mean == pytest.approx(report["locks"]["k0.i.full"]["mean_value"])
    # The slow stage keeps both copies of its input full, and is never ahead of its output.
    assert {int(value, 2) for value in durations(path, "tilesim.k0.o_occupancy")} == {0, 1, 2}
    assert {int(value, 2) for value in durations(path, "tilesim.k1.o_occupancy")} == {0, 1}


def test_a_window_is_the_whole_trace_clipped(tmp_path):
    traced(tmp_path, chain(300, 700))
    whole = [(*head, max(start, 2000), min(end, 4000)) for *head, start, end in slices(tmp_path)]
    traced(tmp_path, chain(300, 700), trace_window=(2000, 4000))
    assert sorted(slices(tmp_path)) == sorted(event for event in whole if event[-2] < event[-1])
    waves = VCDVCD(str(tmp_path / "out/trace.vcd"))
    assert (waves.begintime, waves.endtime) == (2000, 4000)


def test_nodes_cut_every_file(tmp_path):
    traced(tmp_path, "fc", trace_nodes=["layer1[2], softmax"])
    owners = {actor.partition(".")[0] for _, actor, *_ in slices(tmp_path)}
    assert owners == {"layer1[2]", "softmax"}
    scopes = {signal.split(".")[1] for signal in VCDVCD(str(tmp_path / "out/trace.vcd")).signals}
    assert scopes == {"layer1_2", "softmax", "layer2"}  # softmax reads its input in layer2's memory


def test_tracing_changes_no_figure(tmp_path):
    workload = random_workload(1)
    plain = run(tmp_path, workload, timing_only=True).report
    assert without_notes(traced(tmp_path, workload).report) == without_notes(plain)


def test_a_deadlock_can_be_traced(tmp_path):
    result = traced(tmp_path, str(ROOT / "docs/examples/fork_join.yaml"))
    assert result.status == "deadlock"
    assert max(end for *_, end in slices(tmp_path)) >= result.report["cycles"]


@pytest.mark.parametrize(
    ("options", "code", "words"),
    [
        ({"trace_window": "9:3"}, "option", "must end after it starts"),
        ({"trace_window": "soon"}, "option", "is not START:END"),
        ({"trace_window": (-5, None)}, "option", "is not START:END"),
        ({"trace_window": "1,000,000:"}, "option", "the run ended in"),
        ({"trace_nodes": "kO"}, "unknown-name", "no node `kO`"),
        ({"out": None}, "option", "add --out DIR"),
    ],
)
def test_bad_options(tmp_path, options, code, words):
    result = run(tmp_path, chain(300), **{"out": tmp_path / "out", "trace": True, **options})
    assert result.status == "invalid" and words in found(result, code)[0]["message"]


def test_memory_does_not_grow_with_the_trace(tmp_path, monkeypatch):
    monkeypatch.setattr("tilesim.report.page.tracks.MAX_STATES", 500)
    monkeypatch.setattr("tilesim.report.page.tracks.MAX_LEVELS", 500)
    monkeypatch.setattr("tilesim.report.page.tracks.MAX_MARKS", 50)
    monkeypatch.setattr("tilesim.analysis.recording.PAGES_AT_ONCE", 1)

    def peak(iterations):
        tracemalloc.start()
        traced(tmp_path, chain(300), iterations=iterations)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most, (tmp_path / "out/trace.json").stat().st_size

    traced(tmp_path, chain(300))
    (short, small), (long, large) = peak(900), peak(1800)  # Each is several pages long.
    assert long - short < (large - small) / 20


def test_the_tables_are_the_reports(tmp_path):
    report = traced(tmp_path, chain(300, 700)).report
    stalls, locks = (
        {row["name"]: row for row in csv.DictReader((tmp_path / "out" / name).read_text().splitlines())}
        for name in ("stalls.csv", "locks.csv")
    )
    rows = report["kernels"] | report["channels"] | report["ports"]
    assert stalls.keys() == rows.keys() and locks.keys() == report["locks"].keys()
    for name, row in rows.items():
        figures = {"busy": row["busy"], "idle": row["idle"], **row["stalls"]}
        assert {key: int(stalls[name][key]) for key in figures} == figures
    for name, lock in report["locks"].items():
        for key, value in lock.items():
            if isinstance(value, dict):
                assert locks[name][key].split() == list(value)
            elif key != "tile":
                assert float(locks[name][key]) == value


@pytest.mark.parametrize("name", ["=1+1", "+SUM(A1)", "-2", "@cmd", "\t=1", " =1", '=A1,"=B1"\n=C1'])
def test_no_name_becomes_a_formula(tmp_path, name):
    """A workload can't spell such a name today, so it is put in after the run."""
    timing = run(tmp_path, chain(300))._findings.timing
    timing = replace(timing, kernels={name: timing.kernels["k0"]}, locks={name: timing.locks["k0.i.full"]})
    for sheet in stalls_csv, locks_csv:
        assert list(csv.reader(StringIO(sheet(timing))))[1][0] == f"'{name}"


def test_a_notebook_shows_the_summary_as_text(tmp_path):
    shown = run(tmp_path, chain(300) | {"name": "<script>alert(1)</script>"})._repr_html_()
    assert "&lt;script&gt;" in shown and "<script>" not in shown and "Compute-limited: `k0`" in shown
    assert "unknown key" in run(tmp_path, {"inptus": {}})._repr_html_()


def test_an_ordinary_run_loads_no_writer():
    script = "import sys, tilesim; tilesim.run('aie', 'sketch'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True, cwd=ROOT
    )
    assert "tilesim.analysis.verdict" in loaded.stdout.split()
    assert not {"vcd", "tilesim.report.page", "tilesim.analysis.critical"} & set(loaded.stdout.split())
