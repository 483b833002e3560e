"""A machine, a workload and its data may be Python's own values, and the user's modules are read afresh."""

import os
import sys

import numpy as np
import pytest

import tilesim
from tests.helpers import errors, succeeded
from tilesim.cli import main

SUM = {
    "params": {"COPIES": 2},
    "iterations": 2,
    "inputs": {"x": {"for": {"i": "COPIES"}, "dtype": "int16", "size": 32, "data": np.arange(32)}},
    "kernels": {"sum": {"use": "add", "with": {"dtype": "int16", "size": 32}}},
    "outputs": {"y": None},
    "links": ["x[0] -> sum.a", "x[1] -> sum.b", {"from": "sum.out", "to": "y"}],
}

KERNEL = """
import helper
from tilesim.dsl import Builder, int32, kernel

@kernel
def offset(k: Builder):
    from package import late
    k.output("out", int32, 16).store(0, k.input("in", int32, 16).load(0, 16) + (helper.V + late.V))
"""
WORKLOAD = """
inputs: {x: {dtype: int32, size: 16}}
kernels: {k: {use: "k.py:offset"}}
outputs: {y: {}}
links: [x -> k.in, k.out -> y]
"""


def test_a_machine_and_a_workload_may_be_dicts():
    result = succeeded(tilesim.run({"extends": "aie", "clock": "1 GHz"}, SUM))
    assert result.report["clock_hz"] == 10**9
    assert (result.outputs["y"] == 2 * np.arange(32)).all()


def test_inputs_replace_the_workloads_data():
    a, b = np.arange(64).reshape(2, 32), np.full(32, 100)
    assert (tilesim.run("aie", SUM, inputs={"x[0]": a, "x[1]": b}).outputs["y"] == a + b).all()


@pytest.mark.parametrize(
    ("inputs", "code"),
    [
        ({"z": [1]}, "unknown-name"),
        ({"x[0]": np.ones(32)}, "option"),
        ({"x[0]": np.ones(33), "x[1]": np.ones(32)}, "data-length"),
        ({"x[0]": np.full(32, 0.5), "x[1]": np.ones(32)}, "data-type"),
        ({"x[0]": ["a"] * 32, "x[1]": np.ones(32)}, "data-type"),
    ],
)
def test_wrong_inputs_are_named(inputs, code):
    assert errors(tilesim.run("aie", SUM, inputs=inputs)) == [code]


def test_a_fault_in_a_dict_names_its_place():
    wrong = SUM | {"kernels": {"sum": {"use": "ad"}}}
    assert "workload['kernels']['sum']['use']: error" in str(tilesim.check("aie", wrong))


def test_a_sweep_of_a_dict_is_stored_by_its_contents(tmp_path):
    def sweep(value):
        inputs = {"x[0]": np.full(32, value), "x[1]": np.ones(32)}
        (point,) = tilesim.sweep(
            {"extends": "aie"}, SUM, {"COPIES": [2]}, store=tmp_path, inputs=inputs
        ).points
        return point["status"], point["reused"]

    assert [sweep(1), sweep(1), sweep(2)] == [("ok", False), ("ok", True), ("ok", False)]


def test_explain_is_a_function_too():
    result = tilesim.explain("aie", SUM, trials=0)
    assert result.report["critical_path"]["steady"] and "Bottleneck" in str(result)


def test_a_workload_refuses_the_options_of_mlir(capsys):
    assert main(["check", "aie", "sketch", "--arg", "0=ramp"]) == 2
    assert "--arg: error: this option is for a .mlir file" in capsys.readouterr().err


def test_a_kernels_modules_are_its_own_and_are_read_afresh(tmp_path, monkeypatch):
    def project(name, early, late):
        folder = tmp_path / name
        (folder / "package").mkdir(parents=True, exist_ok=True)
        files = {
            "k.py": KERNEL,
            "w.yaml": WORKLOAD,
            "helper.py": f"V = {early}",
            "package/late.py": f"V = {late}",
        }
        for file, text in files.items():
            (folder / file).write_text(text)
            os.utime(folder / file, (0, 0))  # Python would now trust bytecode of the same size
        return int(succeeded(tilesim.run("aie", folder / "w.yaml")).outputs["y"][0, 0])

    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    assert project("a", 1, 10) == 11
    monkeypatch.syspath_prepend(tmp_path / "a")
    own = __import__("helper")  # the user's script imports it too
    try:
        assert project("a", 2, 20) == 22
        assert project("b", 3, 30) == 33
        assert sys.modules["helper"] is own and "package" not in sys.modules
    finally:
        del sys.modules["helper"]


def test_a_run_that_exhausts_memory_says_what_to_do(monkeypatch):
    monkeypatch.setattr("tilesim.search.evaluate.simulate", lambda *_, **__: np.zeros(2**60, np.uint8))
    result = tilesim.run("aie", SUM)
    assert errors(result) == ["out-of-memory"] and "--timing-only" in str(result)


def test_a_full_disk_for_the_events_is_a_write_error(tmp_path, monkeypatch):
    monkeypatch.setattr("tilesim.analysis.recording.TemporaryFile", lambda **_: open("/dev/full", "w+b", 0))  # noqa: PTH123, SIM115
    result = tilesim.run("aie", "sketch", iterations=100, timing_only=True, trace=True, out=tmp_path)
    assert errors(result) == ["write"] and "TMPDIR" in str(result)
