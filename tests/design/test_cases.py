"""Each folder of cases/ restates a public bug report, beside a control that must run clean."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import yaml

from tilesim.cli import main

CASES = sorted((Path(__file__).parent / "cases").iterdir())


def command(case, source):
    if case.get("command") == "import":
        return ["import", source.with_suffix(".onnx").name, *case["args"][1:], "--out", "out"]
    return ["run", case["machine"], source.name, "--out", "out", *case.get("args", [])]


@pytest.fixture(params=CASES, ids=lambda folder: folder.name)
def case(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(request.param, tmp_path / "case"))
    return yaml.safe_load(Path("case.yaml").read_text())


def test_the_case_gives_what_the_report_found(case, capsys):
    expect = case["expect"]
    code = main(command(case, Path("model" if "command" in case else "workload.yaml")))
    printed = "".join(capsys.readouterr())
    assert code in expect["exit"], printed
    for pattern in expect.get("mentions", []):
        assert re.search(pattern, printed), printed
    for name, first in expect.get("values", {}).items():
        assert np.load("out/outputs.npz")[name].ravel()[: len(first)].tolist() == first
    if bounds := expect.get("period_cycles"):
        assert (
            bounds["min"] <= json.loads(Path("out/report.json").read_text())["period_cycles"] <= bounds["max"]
        )


def test_the_control_runs_clean(case, capsys):
    code = main(command(case, Path("control.yaml")))
    printed = "".join(capsys.readouterr())
    assert code == 0 and "[stack]" not in printed, printed
