"""The compiled engine and fast-forward change no figure. The reference is SimPy, run through every cycle."""

from dataclasses import fields

import pytest

import tilesim
from benchmarks.regression import cases
from tests.helpers import found, run, succeeded, without_notes
from tests.random_designs import random_design, random_workload
from tests.sim.wild_designs import wild_design
from tilesim.sim.compiled.engine import CompiledEngine
from tilesim.sim.engine import ENGINES, simulate
from tilesim.sim.forward import search
from tilesim.sim.reference import SimPyEngine

BUNDLED = {name: (machine, path) for name, machine, path in cases()}


def figures(run):
    return {
        field.name: getattr(run, field.name) for field in fields(run) if field.name not in ("design", "notes")
    }


def skipped(run):
    return any(note.code == "fast-forward" for note in run.notes)


def fell_back(run):
    return any(note.code == "engine" for note in run.notes)


def compare(design):
    """The run of each engine with fast-forward, once all ways of running are seen to agree."""
    full = figures(simulate(design, values=False, fast_forward=False))
    assert figures(simulate(design, values=False, engine="compiled", fast_forward=False)) == full
    runs = {engine: simulate(design, values=False, engine=engine) for engine in ENGINES}
    for engine, each in runs.items():
        assert figures(each) == full, engine
    return runs


@pytest.fixture
def eager(monkeypatch):
    """Skips even where it doesn't pay, so that short runs test it."""
    monkeypatch.setattr(search, "_LEAST_GAIN", 1)
    monkeypatch.setattr(search, "_THRIFT", 0.2)
    monkeypatch.setattr(SimPyEngine, "snapshot_cost", 0.01)
    monkeypatch.setattr(CompiledEngine, "pause_cost", 5)
    monkeypatch.setattr(CompiledEngine, "snapshot_cost", 5)


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_workloads_give_one_report(name, monkeypatch):
    machine, path = BUNDLED[name]
    reports = [tilesim.run(machine, path, timing_only=True, engine=engine).report for engine in ENGINES]
    monkeypatch.setattr(search.Search, "plan", lambda *_: None)
    full = tilesim.run(machine, path, timing_only=True).report
    assert full == without_notes(full)
    assert [without_notes(report) for report in reports] == [full, full]
    assert "engine" not in [found["code"] for found in reports[1]["diagnostics"]]


@pytest.mark.parametrize("seed", range(20))
def test_mapped_random_designs(seed, tmp_path, eager):
    assert not fell_back(compare(random_design(seed, tmp_path))["compiled"])


@pytest.mark.parametrize("first", range(0, 120, 30))
def test_wild_random_designs(first, eager):
    runs = [compare(wild_design(seed)) for seed in range(first, first + 30)]
    # Agreement would mean little if the paths under test were seldom taken.
    assert sum(not fell_back(each["compiled"]) for each in runs) >= 20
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


def test_the_compiled_engine_says_that_it_computes_no_values(tmp_path):
    result = succeeded(run(tmp_path, random_workload(1)[0], engine="compiled"))
    assert "timing-only" in found(result, "engine")[0]["message"]


def test_a_trace_goes_to_simpy_with_a_warning(tmp_path):
    result = succeeded(tilesim.run("aie", "sketch", engine="compiled", trace=True, out=tmp_path))
    assert "records no trace" in found(result, "engine")[-1]["message"]
    assert (tmp_path / "trace.json").stat().st_size


def test_a_design_with_possible_hazards_goes_to_simpy():
    runs = compare(wild_design(3, watched=True))
    assert "data hazards" in runs["compiled"].notes[0].message


def test_an_unknown_engine_is_refused():
    assert "compiled" in found(tilesim.run("aie", "sketch", engine="compild"), "option")[0]["message"]
