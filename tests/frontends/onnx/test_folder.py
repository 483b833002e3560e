"""An import's folder is written whole or not at all, and never over a person's work."""

import errno
from pathlib import Path

import numpy as np
import pytest

from tests.frontends.onnx.models import Net
from tilesim.cli import main
from tilesim.frontends.onnx.folder import RECORD, save
from tilesim.spec.diagnostics import Invalid

OLD = {"a.npy": b"old a", "stale.npy": b"old", "workload.yaml": b"old workload"}
NEW = {"a.npy": b"new a", "b.npy": b"new b", "workload.yaml": b"new workload"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != RECORD}


def test_an_import_replaces_its_own_files_and_leaves_others(tmp_path):
    save(OLD, tmp_path)
    (tmp_path / "notes.txt").write_bytes(b"mine")
    save(NEW, tmp_path)
    assert contents(tmp_path) == NEW | {"notes.txt": b"mine"}


@pytest.mark.parametrize("name", NEW)
def test_an_edited_or_foreign_file_is_replaced_only_by_force(name, tmp_path):
    save(OLD, tmp_path)
    (tmp_path / name).write_bytes(b"mine")
    with pytest.raises(Invalid, match=rf"`{name}` would be replaced.*\[import-overwrite\]"):
        save(NEW, tmp_path)
    assert contents(tmp_path) == OLD | {name: b"mine"}
    save(NEW, tmp_path, force=True)
    assert contents(tmp_path) == NEW


def test_an_edited_file_that_is_no_longer_needed_stays(tmp_path):
    save(OLD, tmp_path)
    (tmp_path / "stale.npy").write_bytes(b"mine")
    save(NEW, tmp_path)
    assert contents(tmp_path) == NEW | {"stale.npy": b"mine"}


@pytest.mark.parametrize("record", [b"", b"[1]", b'{"sha256": 3}'])
def test_with_a_damaged_record_every_file_is_a_persons(record, tmp_path):
    save(OLD, tmp_path)
    (tmp_path / RECORD).write_bytes(record)
    with pytest.raises(Invalid, match="import-overwrite"):
        save(NEW, tmp_path)


@pytest.mark.parametrize("failure", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(("method", "turn"), [("write_bytes", 2), ("replace", 1), ("replace", 3)])
@pytest.mark.parametrize("existing", [False, True])
def test_a_failure_leaves_things_as_they_were(failure, method, turn, existing, tmp_path, monkeypatch):
    folder, original, turns = tmp_path / "deep/design", getattr(Path, method), iter(range(100))
    if existing:
        save(OLD, folder)
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def failing(*arguments):
        if next(turns) == turn:
            raise failure
        return original(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises((Invalid, KeyboardInterrupt)):
        save(NEW, folder)
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_frames_given_from_inside_the_folder_are_left_alone(tmp_path):
    net = Net([1, 4])
    net.gemm(2)
    np.save(tmp_path / "x.npy", np.arange(8.0))
    given, command = (
        (tmp_path / "x.npy").read_bytes(),
        ["import", str(net.save(tmp_path)), "--out", str(tmp_path)],
    )
    assert main([*command, "--input", str(tmp_path / "x.npy")]) == 0
    assert "data: x.npy" in (tmp_path / "workload.yaml").read_text()
    assert main(command) == 0
    assert (tmp_path / "x.npy").read_bytes() == given
