"""A run says which chip it assumed, what the host adds, and how far its cycles can be trusted."""

import json

import pytest

from tests.helpers import found, run, succeeded, write
from tilesim.analysis.confidence import ERRORS


def copying(size=1024, **link):
    return {
        "iterations": 4,
        "inputs": {"x": {"dtype": "int32", "size": size}},
        "kernels": {"k": {"use": "copy", "with": {"dtype": "int32", "size": 1024}}},
        "outputs": {"y": {}},
        "links": [{"from": "x", "to": "k.in", **link}, "k.out -> y"],
    }


def unmodelled(result):
    return [each["message"] for each in result.report["diagnostics"] if each["code"] == "unmodelled"]


def test_the_launch_is_apart_from_the_arrays_time(tmp_path):
    quick, slow = (
        succeeded(run(tmp_path, copying(), "npu2", set={"machine.host.launch_time": time})).report
        for time in ("10 us", "500 us")
    )
    assert quick["cycles"] == slow["cycles"]
    assert slow["launch"]["total_seconds"] == pytest.approx(500e-6 + slow["cycles"] / 1.8e9)
    assert 40e-6 < slow["launch"]["reconfiguration_seconds"] < 42e-6  # a reset, and under 1 kB of code


@pytest.mark.parametrize(("machine", "words"), [("npu2-powersaver", "powersaver"), ("phoenix", "Windows")])
def test_a_run_names_its_chip(tmp_path, machine, words):
    result = succeeded(run(tmp_path, copying(), machine))
    assert words in result.report["chip"] and result.report["chip"] in str(result)


def test_a_run_quotes_the_errors_of_its_device_and_kinds(tmp_path):
    known = {row["kind"]: row for row in json.loads(ERRORS.read_text())["devices"]["npu2"]}
    result = succeeded(run(tmp_path, copying(), "strix"))
    assert result.report["accuracy"] == [known["python"], known["transfers"]]
    assert f"Transfers: {known['transfers']['median']:.0%} median error" in str(result)


def test_a_made_up_device_has_no_measured_error(tmp_path):
    result = succeeded(run(tmp_path, copying(), "small"))
    assert result.report["launch"] is None and "not measured on this device" in str(result)
    assert unmodelled(result) == []


def test_an_interval_for_no_loop_is_warned_of(tmp_path):
    machine = write(tmp_path, {"extends": "aie", "core": {"intervals": {"mm.cc:120": 32}}}, "mine.yaml")
    assert "mm.cc:120" in found(run(tmp_path, copying(), machine), "unmodelled")[0]["message"]


@pytest.mark.parametrize(("row", "warnings"), [(16, 1), (512, 0)])
def test_short_rows_are_warned_of_when_dram_sets_the_pace(tmp_path, row, warnings):
    workload = copying(2048, read={"sizes": [1024 // row, row], "strides": [2 * row, 1]})
    result = run(tmp_path, workload, "npu1", set={"machine.interface.dram.bandwidth": "1 GB/s"})
    assert ["rows of only 64 B" in message for message in unmodelled(result)] == [True] * warnings


def test_a_kernel_that_lives_in_routines_is_warned_of(tmp_path):
    source = "void divide(float *x, float *y) { for (int i = 0; i < 8; i++) y[i] = x[i] / x[0]; }"
    write(tmp_path, source, "k.cc")
    floats = {"dtype": "float32", "size": 8}
    workload = {
        "inputs": {"x": floats},
        "kernels": {"k": {"use": "k.cc:divide", "in": {"x": floats}, "out": {"y": floats}}},
        "outputs": {"y": {}},
        "links": ["x -> k.x", "k.y -> y"],
    }
    result = run(tmp_path, workload, "npu1", timing_only=True)
    (message,) = unmodelled(result)
    assert "`float_divide`" in message and result.report["accuracy"][0]["kind"] == "cpp"
