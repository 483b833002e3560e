"""`tilesim import` writes a graph as a workload that runs just as the graph does."""

import numpy as np
import pytest

import tilesim
from tests.frontends.adf.cases import GRAPHS
from tests.helpers import found
from tilesim.cli import main

CASES = (
    "window",
    "class",
    "cascade",
    "asynchronous",
    "asynchronous_parameter",
    "tiling",
    "located",
    "external",
)


@pytest.mark.parametrize("name", [*CASES, "two_graphs", "counted", "greedy"])
def test_the_workload_gives_the_same_cycles_and_values(case, tmp_path, name):
    np.savetxt(case(name), np.arange(1030), "%d")
    imported = tilesim.import_model(GRAPHS, tmp_path / "out", set={"pl_freq": 333.3})
    assert imported.status == "ok", str(imported)
    graph = tilesim.run("aie", GRAPHS, set={"pl_freq": 333.3}).report
    workload = tilesim.run("aie", tmp_path / "out/workload.yaml").report
    for key in "status", "cycles", "latency_cycles", "channels", "outputs":
        assert workload[key] == graph[key]


def test_the_command_keeps_its_flags_in_the_workload_and_spares_edits(case, tmp_path, capsys):
    case("template")
    command = ["import", str(GRAPHS), "--out", str(tmp_path / "out"), "-D", "UNUSED=2"]
    assert main(command) == 0
    assert "Run it with: tilesim run aie" in capsys.readouterr().out
    workload = tmp_path / "out/workload.yaml"
    assert "defines: {UNUSED: '2'}" in workload.read_text()
    assert "  - x -> triple.x\n" in workload.read_text()
    workload.write_text("mine")
    assert (main(command), workload.read_text()) == (2, "mine")


def test_options_of_the_other_kind_of_model_are_refused(tmp_path):
    assert found(tilesim.import_model(GRAPHS, tmp_path, tiles=4), "option")
    assert found(tilesim.import_model("model.onnx", tmp_path, defines={"A": 1}), "option")
