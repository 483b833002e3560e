"""The command line, as a shell or a CI job sees it: exit codes, streams, files and signals."""

import json
import os
import resource
import select
import signal
import subprocess
import sys
import zipfile
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

from tests.design.test_diagnostics import GOOD
from tests.helpers import ROOT, write
from tilesim.cli import COMMANDS, common, main

WIRE = """
    params: {N: 4096, SEED: 1}
    inputs: {x: {dtype: int32, size: N, data: {random: SEED}}}
    outputs: {y: {}}
    links: [x -> y]
"""
OUTCOMES = {
    "ok": (0, GOOD),
    "invalid": (2, GOOD.replace("inputs", "inptus")),
    "refused": (3, GOOD.replace("size: 16", "size: 24")),
    "deadlock": (4, (ROOT / "docs/examples/fork_join.yaml").read_text()),
    "failed": (5, GOOD + "expect: {cycles: {max: 1}}"),
}


@pytest.fixture
def tilesim(capsys, tmp_path, monkeypatch):
    """Runs a command in this process and in an empty folder: its exit code, standard output and error."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: (main([str(word) for word in words]), *capsys.readouterr())


def start(*words, python=(), **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT} | options
    return subprocess.Popen([sys.executable, *python, "-m", "tilesim", *map(str, words)], **options)


def finish(process):
    out, err = process.communicate(timeout=300)
    return process.returncode, out, err


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("status", OUTCOMES)
def test_each_status_has_its_exit_code_and_its_report(status, tilesim, tmp_path):
    exit_code, workload = OUTCOMES[status]
    command = "run", "aie", write(tmp_path, workload), "--timing-only"
    code, out, err = tilesim(*command, "--json", "new/report.json", "--out", "out")
    report = json.loads((tmp_path / "new/report.json").read_text())
    assert (code, report["format"], report["status"]) == (exit_code, 1, status)
    assert status in out and "error:" not in out
    assert ("workload.yaml:" in err) == (status != "ok")
    assert json.loads((tmp_path / "out/report.json").read_text()) == report
    code, out, _ = tilesim(*command, "--json", "-")
    assert (code, json.loads(out)) == (exit_code, report)


@pytest.mark.parametrize(
    ("command", "code", "words"),
    [
        ("run aie", "option", "SOURCE"),
        ("rnu aie sketch", "option", "rnu"),
        ("run aie sketch --iter 2", "option", "--iter"),
        ("run aie sketch --engine warp", "option", "simpy"),
        ("run aie sketch --jitter often", "option", "often"),
        ("run aie sketch --set ROWS", "option", "not NAME=VALUE"),
        ("check aie sketch --emit", "option", "can't both use standard output"),
        ("kernel aie sketch blur", "option", "is a sketch"),
        ("run aie sketch --iterations 0", "value", "less than 1"),
        ("run aie sketch --set ROWS=many", "value", "`many` is not a number"),
        ("run aie sketch --set ROW=4", "unknown-name", "did you mean `ROWS`?"),
        ("check aie sketch --set machine.clok=1GHz", "unknown-name", "did you mean `clock`?"),
        ("kernel aie sketch blurr", "unknown-name", "did you mean `blur`?"),
        ("run aie scetch", "file", "did you mean `sketch`?"),
        ("run aie gone.yaml", "file", "No such file"),
        ("run aie .", "file", "cannot read"),
        (f"run {ROOT}/workloads/sketch.yaml aie", "file", "the machine comes first"),
    ],
)
def test_a_bad_option_is_invalid_and_still_gets_its_json(command, code, words, tilesim):
    exit_code, out, err = tilesim(*command.split(), "--json", "-")
    (fault,) = json.loads(out)["diagnostics"]
    assert (exit_code, fault["code"]) == (2, code) and words in fault["message"] and words in err


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [("model.onnx", b"\x08\x07\x00\x00", "tilesim import"), ("design.py", b"import aie\n", "print its MLIR")],
)
def test_a_model_or_a_script_is_told_its_next_step(name, content, advice, tilesim, tmp_path):
    (tmp_path / name).write_bytes(content)
    code, _, err = tilesim("run", "npu1", name)
    assert code == 2 and advice in err


def test_no_command_points_to_the_help(tilesim):
    code, _, err = tilesim()
    assert code == 2 and "tilesim --help" in err


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_every_command_has_help(command, tilesim, capsys):
    with pytest.raises(SystemExit) as stop:
        tilesim(*command.split(), "--help")
    assert stop.value.code == 0 and capsys.readouterr().out.startswith(f"usage: tilesim {command}")


def test_what_a_kernel_file_prints_stays_out_of_the_json(tilesim, tmp_path):
    (tmp_path / "my.py").write_text("print('hello')\nfrom tilesim.kernel.library.elementwise import copy\n")
    code, out, err = tilesim(
        "check", "aie", write(tmp_path, GOOD.replace("copy", '"my.py:copy"')), "--json", "-"
    )
    assert (code, json.loads(out)["status"], err) == (0, "ok", "hello\n")


def test_out_holds_the_report_and_the_arrays_that_it_hashes(tilesim, tmp_path):
    workload = write(tmp_path, WIRE.replace("{random: SEED}", "ramp"))
    assert tilesim("run", "aie", workload, "--out", "a/b", "--iterations", 3, "--set", "N=8")[0] == 0
    assert sorted(contents(tmp_path / "a/b")) == ["outputs.npz", "report.json"]
    y = np.load(tmp_path / "a/b/outputs.npz")["y"]
    np.testing.assert_array_equal(y, np.arange(24).reshape(3, 8))
    report = json.loads((tmp_path / "a/b/report.json").read_text())
    assert report["outputs"]["y"]["sha256"] == sha256(y.tobytes()).hexdigest()


@pytest.mark.parametrize("option", ["--out", "--json"])
def test_an_unwritable_path_is_named_and_the_result_is_still_shown(option, tilesim, tmp_path):
    (tmp_path / "file").write_text("mine")
    code, out, err = tilesim("run", "aie", write(tmp_path, WIRE), option, "file/under")
    assert code == 2 and "cannot write file/under" in err and "[write]" in err and "Latency" in out
    assert (tmp_path / "file").read_text() == "mine"


@pytest.mark.parametrize(
    "command",
    [
        "run --json machine.yaml workload.yaml",
        "run machine.yaml workload.yaml --json workload.yaml",
        "check machine.yaml workload.yaml --json kernels.py",
        "check machine.yaml workload.yaml --emit machine.yaml",
        "check machine.yaml workload.yaml --emit workload.yaml",
        "sweep machine.yaml workload.yaml --timing-only --vary DEPTH=1 --csv workload.yaml",
    ],
)
def test_a_slip_on_the_command_line_overwrites_no_source(command, tilesim, tmp_path):
    tilesim("init")
    sources = {
        name: (tmp_path / name).read_bytes() for name in ("machine.yaml", "workload.yaml", "kernels.py")
    }
    assert tilesim(*command.split())[0] == 2
    assert {name: (tmp_path / name).read_bytes() for name in sources} == sources


def test_a_full_disk_leaves_the_earlier_files_whole(tilesim, tmp_path):
    command = "run", "aie", write(tmp_path, WIRE), "--out", tmp_path / "out"
    tilesim(*command)
    before = contents(tmp_path / "out")

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    code, out, err = finish(start(*command, "--set", "SEED=2", python=["-B"], preexec_fn=fill_disk))
    assert code == 2 and err.count("[write]") == 2 and "Traceback" not in err and "Latency" in out
    assert contents(tmp_path / "out") == before


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_standard_output_on_a_full_disk():
    with Path("/dev/full").open("w") as full:
        code, _, err = finish(start("check", "aie", "sketch", "--json", "-", stdout=full))
    assert code == 2 and err.count("\n") == 1 and "No space left" in err


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "workload.yaml").write_text(f"name: Zo\u00eb\n{GOOD}", "utf-8")
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    code, out, _ = finish(start("check", "aie", tmp_path / "workload.yaml", env=ascii_only))
    assert code == 0 and out.startswith("Zo\\xeb on aie")


def test_a_closed_pipe_ends_the_run_quietly():
    process = start("check", "aie", "sketch")
    process.stdout.close()
    assert (process.stderr.read(), process.wait(300)) == ("", 141)


def test_an_internal_error_is_one_line(tilesim, monkeypatch):
    monkeypatch.delenv("TILESIM_DEBUG", raising=False)
    monkeypatch.setattr("tilesim.cli.check.verify", lambda *_, **__: 1 / 0)
    code, _, err = tilesim("check", "aie", "sketch")
    assert code == 1 and err.count("\n") == 1 and "internal error: ZeroDivisionError" in err


def test_two_runs_at_once_leave_whole_files(tilesim, tmp_path):
    commands = [("run", "aie", write(tmp_path, WIRE), "--set", f"SEED={seed}", "--out") for seed in (1, 2)]
    racing = [start(*command, tmp_path / "both") for command in commands]
    assert [(code, err) for code, _, err in map(finish, racing)] == [(0, "")] * 2
    for number, command in enumerate(commands):
        tilesim(*command, number)
    both, alone = contents(tmp_path / "both"), [contents(tmp_path / name) for name in "01"]
    assert both.keys() == alone[0].keys()
    assert both["report.json"] in [files["report.json"] for files in alone]
    arrays = [np.load(tmp_path / name / "outputs.npz")["y"].tolist() for name in ("both", "0", "1")]
    assert arrays[0] in arrays[1:]


def read_terminal(terminal, until=None):
    shown = b""
    while not (until and until in shown) and select.select([terminal], [], [], 120)[0]:
        try:
            shown += (chunk := os.read(terminal, 4096))
        except OSError:  # Linux's way to say that the other end has closed
            break
        if not chunk:
            break
    return shown.decode(errors="replace")


def test_a_long_run_shows_a_bar_on_a_terminal_and_ctrl_c_loses_nothing(tilesim, tmp_path):
    command = "run", "aie", "sketch", "--out", tmp_path / "out"  # with values, so that nothing is skipped
    tilesim(*command)
    before = contents(tmp_path / "out")
    ours, theirs = os.openpty()
    process = start(
        *(*command, "--iterations", 10**5),
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    os.close(theirs)
    try:
        shown = read_terminal(ours, until=b"%")
        process.send_signal(signal.SIGINT)
        shown += read_terminal(ours)
        assert finish(process)[:2] == (130, "")
    finally:
        process.kill()
        os.close(ours)
    assert "Simulating" in shown and "interrupted" in shown and "Traceback" not in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")  # the cursor is shown again
    assert contents(tmp_path / "out") == before


def test_a_terminal_is_told_of_the_engines_first_compilation(tmp_path):
    ours, theirs = os.openpty()
    cold = os.environ | {"TILESIM_CACHE": str(tmp_path)}
    process = start("run", "aie", "sketch", "--engine", "compiled", stderr=theirs, env=cold)
    os.close(theirs)
    shown = read_terminal(ours)
    os.close(ours)
    assert finish(process)[0] == 0 and "Compiling a part of tilesim" in shown


def test_no_bar_goes_to_a_file(tilesim, monkeypatch):
    monkeypatch.setattr(common, "_QUIET_SECONDS", -1)
    monkeypatch.setenv("FORCE_COLOR", "1")
    code, out, err = tilesim("run", "aie", "sketch", "--iterations", 200)
    assert (code, err) == (0, "") and "\x1b" not in out


@pytest.mark.parametrize(
    ("command", "absent"),
    [
        ("--help", {"numba", "numpy"}),
        ("check aie cnn", {"numba", "llvmlite"}),
        ("run aie conv_pool --timing-only --iterations 1", {"numba", "llvmlite"}),
    ],
)
def test_numba_is_loaded_only_for_values(command, absent):
    code, _, err = finish(start(*command.split(), python=["-X", "importtime"]))
    loaded = {line.rpartition("|")[2].strip() for line in err.splitlines()}
    assert code == 0 and "tilesim.cli" in loaded and not absent & loaded


def test_a_wheel_works_away_from_the_checkout(tmp_path):
    """The dependencies are this environment's, so that nothing is downloaded."""
    building = "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT
    subprocess.run([sys.executable, *building], check=True, capture_output=True)
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    installing = "-m", "pip", "install", "--no-deps", "--no-index", "--no-compile", "--target", site, wheel
    subprocess.run([sys.executable, *installing], check=True, capture_output=True)
    assert not [name for name in zipfile.ZipFile(wheel).namelist() if "__pycache__" in name]

    def installed(*words):
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(
            [site / "bin/tilesim", *words], cwd=tmp_path, env=environment, capture_output=True, check=True
        ).stdout

    report = json.loads(installed("run", "aie", "cnn", "--iterations", "1", "--json", "-"))
    assert report["status"] == "ok" and report["outputs"]["classes"]["sha256"]
    assert report["diagnostics"][0]["file"] == str(site / "tilesim/bundled/workloads/cnn.yaml")
    installed("init", "fc", "project")
    assert b"it fits" in installed("check", "project/machine.yaml", "project/workload.yaml")
    assert (tmp_path / "project/schemas/workload.schema.json").is_file()
