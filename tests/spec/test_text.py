"""A user's text stays text in the terminal, in emitted YAML, in a plot, in a spreadsheet and on the page."""

import json
from xml.etree import ElementTree

import pytest

import tilesim
from tests.helpers import run, succeeded, write
from tilesim.cli import main
from tilesim.spec.text import printable

ODD = "a\x1b[31m\x9b\u202e\nlinks: <b>&é"
SHOWN = r"a\x1b[31m\x9b\u202e\nlinks: <b>&é"
WORKLOAD = {
    "name": ODD,
    "params": {"NOTE": "x"},
    "iterations": 4,
    "inputs": {"x": {"dtype": "int32", "size": 4}},
    "outputs": {"y": {}},
    "links": ["x -> y"],
}


def is_text(text):
    return all(line.isprintable() for line in text.splitlines())


def test_only_what_a_terminal_acts_on_is_escaped():
    assert printable(ODD) == SHOWN and printable("Größe 5 µs\\") == "Größe 5 µs\\"


@pytest.mark.parametrize("command", ["run", "check", "explain"])
@pytest.mark.parametrize("mistake", [{}, {ODD: 1}, {"links": [ODD]}, {"expect": {ODD: {"max": 1}}}])
def test_the_terminal(command, mistake, tmp_path, capsys):
    path = write(tmp_path, WORKLOAD | mistake, "w\x1b[1m.yaml")
    main([command, "aie", str(path)])
    text = "".join(capsys.readouterr())
    assert is_text(text) and r"\x1b" in text
    assert is_text(str(tilesim.check("aie", path)))


def test_emitted_yaml_runs_under_the_same_name(tmp_path):
    assert main(["check", "aie", str(write(tmp_path, WORKLOAD)), "--emit", str(tmp_path / "e.yaml")]) == 0
    assert is_text((tmp_path / "e.yaml").read_text())
    assert succeeded(tilesim.run("aie", tmp_path / "e.yaml")).report["workload"] == ODD


def test_a_sweeps_plot_and_table(tmp_path, capsys):
    path = write(tmp_path, WORKLOAD, "w\x1b[1m.yaml")
    files = [
        "--plot",
        str(tmp_path / "p.svg"),
        "--csv",
        str(tmp_path / "t.csv"),
        "--store",
        str(tmp_path / "s"),
    ]
    assert main(["sweep", "aie", str(path), "--vary", "NOTE=a\x1bb,c\x07d", "--jobs", "1", *files]) == 0
    assert r"w\x1b[1m" in "".join(ElementTree.parse(tmp_path / "p.svg").getroot().itertext())
    for text in (tmp_path / "t.csv").read_text(), capsys.readouterr().out:
        assert is_text(text) and r"a\x1bb" in text


def test_the_page(tmp_path):
    succeeded(run(tmp_path, WORKLOAD, out=tmp_path / "t", trace=True))
    assert json.dumps(SHOWN)[1:-1].replace("<", r"\u003c") in (tmp_path / "t/report.html").read_text()
