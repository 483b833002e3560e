"""The compiled engine and fast-forward change no figure. The reference is SimPy, run through every cycle."""

from dataclasses import fields, replace
from pathlib import Path

import pytest

import tilesim
from benchmarks.regression import cases
from tests.helpers import WORKLOADS, found, run, succeeded, without_notes
from tests.random_designs import random_design, random_workload
from tests.sim.steered_designs import steered_design
from tests.sim.wild_designs import wild_design
from tilesim.analysis.recording import Recording
from tilesim.search.candidate import prepare
from tilesim.sim import forward
from tilesim.sim.compiled import CompiledEngine
from tilesim.sim.engine import ENGINES, simulate
from tilesim.sim.reference import SimPyEngine
from tilesim.spec.diagnostics import Invalid, invalid

BUNDLED = {name: (machine, path) for name, machine, path in cases()}


def figures(run):
    kept = (field.name for field in fields(run) if field.name not in ("design", "notes", "engine", "outputs"))
    outputs = {name: rows.tobytes() for name, rows in (run.outputs or {}).items()}
    return {name: getattr(run, name) for name in kept} | {"outputs": outputs}


def skipped(run):
    return any(note.code == "fast-forward" for note in run.notes)


def fell_back(run):
    return run.engine != "compiled"


def compare(design):
    """The run of each engine with fast-forward, once all ways of running are seen to agree."""
    full = figures(simulate(design, values=False, fast_forward=False))
    assert figures(simulate(design, values=False, engine="compiled", fast_forward=False)) == full
    runs = {engine: simulate(design, values=False, engine=engine) for engine in ENGINES}
    for engine, each in runs.items():
        assert figures(each) == full, engine
    return runs


def compare_values(design):
    simpy, compiled = (simulate(design, engine=engine) for engine in ENGINES)
    assert figures(compiled) == figures(simpy) and not fell_back(compiled)


@pytest.fixture
def eager(monkeypatch):
    """Skips even where it doesn't pay, so that short runs test it."""
    monkeypatch.setattr(forward, "_LEAST_GAIN", 1)
    monkeypatch.setattr(forward, "_THRIFT", 0.2)
    monkeypatch.setattr(SimPyEngine, "snapshot_cost", 0.01)
    monkeypatch.setattr(CompiledEngine, "pause_cost", 5)
    monkeypatch.setattr(CompiledEngine, "snapshot_cost", 5)


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_workloads_give_one_report(name, monkeypatch):
    machine, path = BUNDLED[name]
    reports = [tilesim.run(machine, path, timing_only=True, engine=engine).report for engine in ENGINES]
    monkeypatch.setattr(forward.FastForward, "plan", lambda *_: None)
    full = tilesim.run(machine, path, timing_only=True).report
    assert full["diagnostics"] == without_notes(full)["diagnostics"]
    assert [without_notes(report) for report in reports] == [without_notes(full)] * 2
    assert [report["engine"] for report in reports] == [*ENGINES]


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_workloads_give_the_same_bytes(name):
    simpy, compiled = (tilesim.run(*BUNDLED[name], engine=each, values=True).report for each in ENGINES)
    assert without_notes(simpy) == without_notes(compiled)


@pytest.mark.parametrize(("machine", "source"), [("npu1", "iron/aie.mlir"), ("aie", "vitis/graph.cpp")])
def test_users_own_sources_give_the_same_bytes(machine, source):
    runs = (tilesim.run(machine, WORKLOADS / source, engine=each, values=True) for each in ENGINES)
    simpy, compiled = (result.report for result in runs)
    assert (simpy["status"], compiled["engine"]) == ("ok", "compiled")
    assert without_notes(simpy) == without_notes(compiled)


@pytest.mark.parametrize("seed", range(20))
def test_mapped_random_designs(seed, tmp_path, eager):
    design = random_design(seed, tmp_path)
    assert not fell_back(compare(design)["compiled"])
    compare_values(design)


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_wild_random_designs(first, eager):
    runs = [compare(wild_design(seed)) for seed in range(first, first + 30)]
    # Agreement would mean little if the paths under test were seldom taken.
    assert not any(fell_back(each["compiled"]) for each in runs)
    assert all(sum(skipped(each[engine]) for each in runs) >= 5 for engine in ENGINES)
    assert {each["simpy"].finished for each in runs} == {True, False}


@pytest.mark.parametrize("engine", ENGINES)
def test_a_million_iterations_are_the_first_twenty_and_a_period_for_each_of_the_rest(engine):
    few, many = (
        succeeded(tilesim.run("aie", "sketch", iterations=count, timing_only=True, engine=engine))
        for count in (20, 1_000_000)
    )
    assert many.report["cycles"] == few.report["cycles"] + 999_980 * few.report["period_cycles"]
    assert many.report["kernels"]["classify"]["calls"] == 16_000_000
    assert "were skipped" in found(many, "fast-forward")[0]["message"]


@pytest.mark.parametrize("first", range(0, 60, 30))
def test_designs_that_follow_their_data(first, eager):
    for seed in range(first, first + 30):
        compare_values(steered_design(seed))
    runs = [compare(steered_design(seed, iterations=60, on_data=False)) for seed in range(first, first + 15)]
    assert all(sum(skipped(each[engine]) for each in runs) >= 5 for engine in ENGINES)


def test_both_engines_find_the_same_hazards(eager):
    runs = [compare(wild_design(seed, watched=True))["compiled"] for seed in range(10)]
    assert any(run.hazards for run in runs) and not any(map(fell_back, runs))


def test_both_engines_record_the_same_trace():
    designs = [each for seed in range(15) for each in (wild_design(seed, brief=True), steered_design(seed))]
    for design in designs:
        traces = []
        for engine in ENGINES:
            simulate(design, values=False, sink=(recording := Recording(design)), engine=engine)
            pages = (recording.changes(lock, actor) for lock in design.locks for actor in design.actors)
            changes = [[rows.tolist() for rows in each] for each in pages]
            calls = [[rows.tolist() for rows in recording.call_rows(actor)] for actor in design.actors]
            traces.append(([[*recording.spans(actor)] for actor in design.actors], changes, calls))
        assert traces[0] == traces[1]


def test_the_compiled_engine_alone_says_that_it_is_timing_only(tmp_path):
    result = succeeded(run(tmp_path, random_workload(1)[0], engine="compiled"))
    assert "timing-only" in found(result, "engine")[0]["message"] and not result.outputs


def test_values_and_timing_only_exclude_each_other():
    assert found(tilesim.run("aie", "sketch", timing_only=True, values=True), "option")


def test_auto_takes_simpy_for_the_main_job_and_compiles_a_long_run():
    engines = [tilesim.run("aie", "cnn", iterations=n, timing_only=True).report["engine"] for n in (None, 40)]
    assert engines == ["simpy", "compiled"]


def test_auto_compiles_sooner_for_a_design_with_many_actors():
    """SimPy takes about three times as long over these 370,000 events as over the main job's 290,000."""
    chains = Path(__file__).parents[2] / "benchmarks/workloads/chains.yaml"
    assert tilesim.run("aie", chains, set={"CHAINS": 30}, timing_only=True).report["engine"] == "compiled"


def test_a_count_past_64_bits_goes_to_simpy_with_a_warning():
    design = wild_design(0, brief=True)
    late = {name: replace(row, timing=row.timing._replace(wake=2**62)) for name, row in design.actors.items()}
    run = simulate(replace(design, actors=late), values=False, engine="compiled")
    assert run.engine == "simpy" and "64 bits" in run.notes[0].message and run.cycles > 2**62


@pytest.mark.parametrize("engine", ENGINES)
def test_an_exception_leaves_the_engine_whole(engine):
    class Full:
        def intervals(self, *_):
            def write(page):
                raise invalid("write", "the disk is full")

            return write

        lock_events = calls = intervals

    with pytest.raises(Invalid) as raised:
        simulate(prepare("aie", "conv_pool").design, values=False, sink=Full(), engine=engine)
    assert raised.value.diagnostics[0].message == "the disk is full"


def test_an_unknown_engine_is_refused():
    assert "compiled" in found(tilesim.run("aie", "sketch", engine="compild"), "option")[0]["message"]
