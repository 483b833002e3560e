"""The Python interface, as a notebook or an editor meets it."""

import jedi
import nbformat
import numpy as np
import pytest
from nbclient import NotebookClient

import tilesim
from tests.helpers import ROOT, found, succeeded
from tilesim.kernel.library import LIBRARY

X = np.arange(512).reshape(2, 4, 64)


def copying(use="copy", dtype=np.int16):
    return {
        "iterations": 2,
        "inputs": {"x": {"dtype": dtype, "size": 256}},
        "kernels": {"k": {"use": use, "with": {"dtype": dtype, "size": np.int64(64)}}},
        "outputs": {"y": {"shape": (4, 64)}},
        "links": ["x -> k.in", "k.out -> y"],
    }


@pytest.mark.parametrize("x", [X, X.tolist(), np.asfortranarray(X).astype(">i2"), X.astype(float), X.ravel()])
def test_an_array_comes_back_however_it_is_stored(x):
    y = succeeded(tilesim.run("aie", copying(), inputs={"x": x})).outputs["y"]
    assert y.dtype == np.int16 and np.array_equal(y, X)


def test_a_machine_may_be_a_dict():
    machine = {"extends": "aie", "clock": "1 GHz"}
    assert succeeded(tilesim.run(machine, copying(dtype="int32"), inputs=None)).report["clock_hz"] == 1e9


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (X, "under its input's name"),
        ({"z": X}, "no input `z`"),
        ({"x": [[1], [1, 2]]}, "no array"),
        ({"x": X + 0.5}, "not a whole number"),
        ({"x": X * 100}, "outside the range of int16"),
        ({"x": X.ravel()[:100]}, "whole iterations of 256"),
    ],
)
def test_an_array_that_does_not_fit_is_invalid(inputs, words):
    result = tilesim.run("aie", copying(), inputs=inputs)
    assert result.status == "invalid" and words in str(result)


def test_a_function_in_a_workload_is_told_how_to_be_named():
    assert "%%writefile" in found(tilesim.run("aie", copying(LIBRARY["copy"])), "value")[0]["message"]


def test_dir_and_editors_find_every_function_and_its_keywords():
    functions = {"run", "check", "explain", "tune", "sweep", "import_model"}
    assert functions <= set(dir(tilesim)) and all(getattr(tilesim, name).__doc__ for name in functions)

    def completions(text):  # An editor reads the source, and runs none of it.
        script = jedi.Script(f"import tilesim\n{text}", project=jedi.Project(ROOT))
        return {each.name for each in script.complete()}

    assert functions | {"dsl"} <= completions("tilesim.")
    assert {"inputs=", "iterations="} <= completions("tilesim.run('aie', 'cnn', i")
    assert {"outputs", "report", "status"} <= completions("tilesim.run('aie', 'cnn').")


def test_the_notebook_runs(tmp_path, monkeypatch):
    """Its own cells compare the outputs with NumPy."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    notebook = nbformat.read(ROOT / "docs/examples/tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = [output.data for output in outputs if output.output_type == "execute_result"]
    results = [data for data in shown if "text/html" in data]
    assert [data["text/plain"] for data in results] == ["<tilesim.Result ok>"] * 4
    assert "Buffer-limited" in results[0]["text/html"]
    assert (tmp_path / "traced/report.html").exists()
