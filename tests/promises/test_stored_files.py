"""What users stored still opens. The files in format1/ never change; a new format gets a folder of its own."""

import csv
import json
from pathlib import Path

import pytest

import tilesim
from tests.helpers import succeeded
from tilesim.cli import main

STORED = Path(__file__).parent / "format1"


def keys(data, path=()):
    """The path of every key, at any depth."""
    if isinstance(data, dict):
        return {found for key, value in data.items() for found in {(*path, key), *keys(value, (*path, key))}}
    return set().union(*(keys(each, path) for each in data)) if isinstance(data, list) else set()


@pytest.mark.parametrize(
    ("machine", "workload"), [("aie", "sketch"), ("torq", "torq_add"), ("fpga", "square")]
)
def test_a_stored_design_runs_and_compares_with_its_stored_report(machine, workload, tmp_path):
    old = STORED / f"{workload}.report.json"
    result = succeeded(tilesim.run(STORED / f"{machine}.yaml", STORED / f"{workload}.yaml", out=tmp_path))
    stored = json.loads(old.read_text())
    assert keys(stored) <= keys(result.report)
    for name, output in stored["outputs"].items():
        assert result.report["outputs"][name]["sha256"] == output["sha256"]
    assert main(["diff", str(old), str(tmp_path)]) == 0


def test_a_sweep_keeps_its_keys_and_columns(tmp_path):
    table = tmp_path / "sweep.csv"
    design = STORED / "aie.yaml", STORED / "fft.yaml"
    found = tilesim.sweep(*design, {"KER_ILV": "3,4"}, rate=1000, timing_only=True, csv=table, store=tmp_path)
    assert keys(json.loads((STORED / "fft.sweep.json").read_text())) <= keys(found.report)
    old, new = (next(csv.reader(path.read_text().splitlines())) for path in (STORED / "fft.sweep.csv", table))
    assert set(old) <= set(new)
