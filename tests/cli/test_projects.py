"""`tilesim init` and `tilesim list`."""

import re
import shlex

import numpy as np
import pytest

import tilesim
from tests.helpers import ROOT, WORKLOADS, succeeded
from tilesim.cli import main
from tilesim.kernel.library import LIBRARY
from tilesim.spec.bundled import bundled


def files(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("example", bundled("workloads"))
def test_a_project_has_all_that_its_example_needs(example, tmp_path, capsys):
    assert main(["init", example, str(tmp_path / "my project")]) == 0
    _, command, *paths = shlex.split(capsys.readouterr().out.rpartition("Next: ")[2])
    assert command == "run" and tilesim.check(*paths).status == "ok"
    for kind in ("machine", "workload") if paths[1].endswith(".yaml") else ("machine",):
        comment = (tmp_path / f"my project/{kind}.yaml").read_text().splitlines()[0]
        schema = comment.removeprefix("# yaml-language-server: $schema=")
        assert f'"tilesim {kind}"' in (tmp_path / "my project" / schema).read_text()


def test_the_default_project_runs_the_users_own_kernel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["init", "--machine", "npu1"]) == 0
    assert {name for name in files(tmp_path) if "/" not in name} == {
        "kernels.py",
        "machine.yaml",
        "workload.yaml",
    }
    result = succeeded(tilesim.run("machine.yaml", "workload.yaml"))
    samples = np.arange(8 * 16384).astype(np.int16).astype(int).reshape(8, -1)
    np.testing.assert_array_equal(result.outputs["louder[0]"], np.clip(samples * 384 // 256, -32768, 32767))
    assert result.report["machine"] == "npu1"


@pytest.mark.parametrize(("machine", "warned"), [("npu2", False), ("aie1", True), ("torq", True)])
def test_an_example_that_does_not_suit_the_machine_says_so(machine, warned, tmp_path, capsys):
    assert main(["init", "starter", str(tmp_path), "--machine", machine]) == 0
    assert ("needs changes" in capsys.readouterr().out) == warned


def test_data_comes_with_its_credit(tmp_path):
    main(["init", "fc", str(tmp_path)])
    assert {"mnist/README.md", "mnist/labels.npy"} <= files(tmp_path).keys()


@pytest.mark.parametrize("name", ["workload.yaml", "kernels.py"])
def test_nothing_is_overwritten(name, tmp_path, capsys):
    (tmp_path / name).write_text("mine")
    assert main(["init", "starter", str(tmp_path)]) == 2
    assert name in capsys.readouterr().err and files(tmp_path) == {name: b"mine"}


def test_a_dangling_link_is_not_written_through(tmp_path):
    (tmp_path / "workload.yaml").symlink_to(tmp_path / "elsewhere")
    assert main(["init", "starter", str(tmp_path)]) == 2 and not files(tmp_path)


def test_a_second_init_puts_back_what_is_missing(tmp_path):
    main(["init", "starter", str(tmp_path)])
    whole = files(tmp_path)
    (tmp_path / "kernels.py").unlink()
    assert main(["init", "starter", str(tmp_path)]) == 0 and files(tmp_path) == whole


@pytest.mark.parametrize(
    ("words", "hint"),
    [
        ("gem", "did you mean `gemm`?"),
        ("radar", "tilesim init starter radar"),
        ("--machine npu", "did you mean"),
    ],
)
def test_an_unknown_name_gets_a_hint(words, hint, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["init", *words.split()]) == 2 and hint in capsys.readouterr().err and not files(tmp_path)


def listed(capsys, *kind):
    assert main(["list", *kind]) == 0
    return capsys.readouterr().out


def test_list_describes_everything_that_is_bundled(capsys):
    described = set(re.findall(r"^  ([\w-]+) +\S", listed(capsys), re.MULTILINE))
    assert {
        path.stem for folder in (ROOT / "configs", WORKLOADS) for path in folder.glob("*.yaml")
    } <= described
    kernels = listed(capsys, "kernels")
    assert set(LIBRARY) <= set(re.findall(r"^  (\w+)", kernels, re.MULTILINE))
    assert "with: dtype, size, [rounding=floor], [saturation=none]" in kernels and "Machines" not in kernels
