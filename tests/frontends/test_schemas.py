"""The JSON Schemas are current, accept what tilesim accepts, and catch an editor's usual slips."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

from tests.analysis.test_hazards import BY_LUCK, TRANSPOSE
from tests.design.test_diagnostics import COPY, GOOD, PORTS
from tests.graph.test_links import PACKETS, PADDED
from tests.helpers import ROOT, WORKLOADS, write
from tilesim.cli import main
from tilesim.frontends.schemas import PUBLISHED
from tilesim.frontends.schemas.documents import text_of

FILES = [("machine", path) for path in sorted((ROOT / "configs").rglob("*.yaml"))]
FILES += [
    ("workload", path) for folder in (WORKLOADS, ROOT / "docs") for path in sorted(folder.rglob("*.yaml"))
]


def faults(kind, text):
    validator = Draft7Validator(json.loads(PUBLISHED[kind].read_text()))
    return [f"{error.json_path}: {error.message}" for error in validator.iter_errors(yaml.safe_load(text))]


@pytest.mark.parametrize("kind", PUBLISHED)
def test_the_published_schema_is_current(kind):
    current = PUBLISHED[kind].read_text() == text_of(kind)
    assert current, "a model or a kernel's arguments changed: run `python -m tilesim.frontends.schemas`"
    Draft7Validator.check_schema(json.loads(text_of(kind)))


@pytest.mark.parametrize(("kind", "path"), FILES, ids=[str(path.relative_to(ROOT)) for _, path in FILES])
def test_every_bundled_file_validates(kind, path):
    assert faults(kind, path.read_text()) == []


@pytest.mark.parametrize("workload", [BY_LUCK, TRANSPOSE, PACKETS, PADDED, GOOD.replace("int32", "INT32")])
def test_other_forms_validate(workload, tmp_path):
    assert faults("workload", write(tmp_path, workload).read_text()) == []


@pytest.mark.parametrize(("machine", "workload"), [("aie", "fc"), ("aie", "sketch"), ("npu1", "gemm")])
def test_what_check_emits_validates(machine, workload, capsys):
    assert main(["check", machine, workload, "--emit"]) == 0
    assert faults("workload", capsys.readouterr().out) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("inputs:", "input:"),
        ("size: N, data", "sise: N, data"),
        ("size: N, data", "data"),
        ("x: {dtype: int32", "x: {dtype: int23"),
        ("data: ramp", "data: {random: 1, hihg: 2}"),
        ("size: 16", "size: 16, rounding: upward"),
        ("size: 16", "length: 16"),
        ("size: N}", "size: N, at: [1]}"),
        ("x -> b", "x b"),
        ("x -> b", "{from: x, to: b, write: {sizes: [64], stride: [1]}}"),
        (COPY, PORTS + ", steps: [{repeat: 2, steps: [aquire: in]}]"),
    ],
)
def test_a_slip_in_a_workload_is_flagged(old, new):
    assert old in GOOD and not faults("workload", GOOD) and faults("workload", GOOD.replace(old, new, 1))


@pytest.mark.parametrize("change", ["compute: {memroy: 1 kB}", "compute: {reach: [up]}", "clock: [1 GHz]"])
def test_a_slip_in_a_machine_is_flagged(change):
    assert not faults("machine", "extends: aie\nclock: 1 GHz") and faults(
        "machine", f"extends: aie\n{change}"
    )


def test_a_slip_in_a_queue_is_flagged():
    assert faults("workload", (WORKLOADS / "fc_fpga.yaml").read_text().replace("after:", "afetr:"))
