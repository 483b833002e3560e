"""A faulty graph or `main` gets a diagnostic at its own line."""

import pytest

import tilesim
from tests.frontends.adf.cases import GRAPHS, X, lines_of, y_of
from tests.helpers import found
from tilesim.frontends.adf import folders, process


@pytest.mark.parametrize(
    ("name", "status", "code", "words"),
    [
        ("no_such_port", "invalid", "adf-graph", "has no port `in[1]`"),
        ("swapped", "invalid", "link", "are the ends swapped?"),
        ("no_size", "invalid", "adf-graph", "has no size"),
        ("no_source", "invalid", "adf-graph", "has no `source`"),
        ("unconnected", "invalid", "undrained", "`out[0]`, is not connected"),
        ("lacking", "invalid", "unsupported", "does not model"),
        ("outside", "refused", "bounds", "40 elements"),
        ("wrong_count", "refused", "rate", "48 elements"),
        ("off_the_array", "refused", "placement", "(70, 0)"),
        ("ignored_location", "ok", "adf-constraint", "stack"),
        ("no_init", "invalid", "adf-graph", "before its `init`"),
        ("no_address", "invalid", "adf-graph", "`setAddress`"),
        ("recounted", "invalid", "unsupported", "`count`"),
        ("never_acquired", "invalid", "unsupported", "never acquires"),
        ("wrong_length", "invalid", "data-length", "gives it 8 bytes"),
        ("too_few_updates", "deadlock", "adf-wait", "3 of the 4 calls of `update`"),
        ("gmio_starved", "deadlock", "adf-wait", "`gx` has been sent 0 of the 64 bytes"),
        ("race", "ok", "adf-race", "changes while the graph runs"),
        ("timed", "ok", "adf-timing", "after so many cycles"),
        ("crash", "invalid", "adf-crash", "last words"),
    ],
)
def test_the_diagnostic_is_at_the_line_that_is_marked(run, name, status, code, words):
    result = run(name)
    diagnostics = found(result, code)
    assert result.status == status, str(result)
    assert sorted((each["file"], each["line"]) for each in diagnostics) == [
        (str(GRAPHS), line) for line in lines_of(name)
    ]
    assert words in diagnostics[0]["message"]


def test_the_exit_code_of_main_counts_and_the_outputs_are_kept(run):
    result = run("fails")
    assert result.status == "failed"
    assert "returned 3" in found(result, "adf-exit")[0]["message"]
    assert result.outputs["y"].reshape(-1).tolist() == (3 * X).tolist()


@pytest.mark.parametrize(
    ("name", "limit", "value"), [("spin", "MOST_SECONDS", 1), ("chatter", "MOST_MESSAGES", 500)]
)
def test_a_program_that_never_ends_is_stopped(run, monkeypatch, name, limit, value):
    monkeypatch.setattr(process, limit, value)
    assert found(run(name), "adf-endless")[0]["available"] == value


def test_a_main_must_run_a_graph(run):
    assert "without running a graph" in found(run("no_run"), "adf-program")[0]["message"]


def test_a_file_with_no_main_is_not_a_graph():
    result = tilesim.check("aie", GRAPHS.with_name("kernels.cc"))
    assert "no `main`" in found(result, "adf-program")[0]["message"]


def test_a_data_file_may_be_longer_than_the_run_but_not_shorter_or_missing(case):
    data = case("template")
    data.write_text("\n".join(map(str, [*X, 65, 66, 67])))
    assert y_of(tilesim.run("aie", GRAPHS)) == (3 * X).tolist()
    data.write_text("\n".join(map(str, X[:-1])))
    (short,) = found(tilesim.run("aie", GRAPHS), "data-length")
    assert ([short["line"]], short["needed"], short["available"]) == (lines_of("short_file"), 64, 63)
    data.unlink()
    assert [found(tilesim.run("aie", GRAPHS), "file")[0]["line"]] == lines_of("missing_file")


def test_a_name_that_could_mean_two_files_is_warned_of(case, monkeypatch, tmp_path):
    case("template")
    monkeypatch.setenv("DATA", "x.txt")
    (tmp_path / "other").mkdir()
    (tmp_path / "other/x.txt").write_text("0\n" * 64)
    monkeypatch.setattr(folders, "searched", lambda _: [GRAPHS.parent, tmp_path, tmp_path / "other"])
    result = tilesim.run("aie", GRAPHS)
    assert y_of(result) == (3 * X).tolist()
    assert str(tmp_path / "other/x.txt") in found(result, "adf-data")[0]["message"]


def test_a_graph_needs_a_versal_array_and_takes_no_options_of_mlir(run):
    assert found(run("template", "npu1"), "machine-kind")
    assert found(run("template", args={0: "ramp"}), "option")
    assert "pl_freq" in found(run("template", set={"plfreq": 100}), "unknown-name")[0]["message"]
