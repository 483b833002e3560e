"""C++ kernels in whole workloads: the bundled ones, their reports, and their files."""

import subprocess

import numpy as np
from numpy.testing import assert_array_equal

import tilesim
from tests.helpers import WORKLOADS, random_integers, run, succeeded
from tests.kernel.bench import Bench
from tilesim.cli import main
from tilesim.dsl import int8, int32


def test_the_convolution_gives_the_librarys_features():
    ours, theirs = (succeeded(tilesim.run("aie", name, iterations=1)) for name in ("conv_cpp", "conv_pool"))
    assert_array_equal(ours.outputs["features"], theirs.outputs["features"])


def test_the_matrix_multiply_gives_the_librarys_product_and_its_loops_and_span():
    result = succeeded(tilesim.run("aie", "gemm_cpp", iterations=1))
    a, b = (random_integers(seed, -128, 127, 64, 64) for seed in (1, 2))
    library = Bench("matmul", m=64, k=64, n=64, dtype=int8, dtype_out=int32, layout="rows")(a, b)
    assert_array_equal(result.outputs["c"][0], library.reshape(64, 64))
    assert_array_equal(result.outputs["c"][0], a @ b)

    kernel, source = result.report["kernels"]["mm"], (WORKLOADS / "gemm_cpp/matmul.cc").read_text()
    [loop] = (each for each in kernel["loops"] if each["bound"] != "jump")
    assert "int k = 0" in source.splitlines()[loop["line"] - 1] and loop["file"].endswith("matmul.cc")
    assert (loop["interval"], loop["trips"]) == (4, 8)  # four multiplies a pass
    assert 64**3 // 256 <= kernel["span_cycles"] < kernel["cycles_per_call"]


def test_the_listing_and_the_page_show_cpp_lines(tmp_path, capsys):
    lines = (WORKLOADS / "gemm_cpp/matmul.cc").read_text().splitlines()
    first = next(number for number, line in enumerate(lines, 1) if ".mac(" in line)
    assert main(["kernel", "aie", "gemm_cpp", "mm"]) == 0
    assert f"mac :{first}" in capsys.readouterr().out
    assert main(["run", "aie", "gemm_cpp", "--trace", "--out", str(tmp_path)]) == 0
    assert lines[first - 1].strip() in (tmp_path / "report.html").read_text()


def test_the_cache_follows_headers_macros_and_linked_files_and_else_starts_no_compiler(tmp_path, monkeypatch):
    (tmp_path / "common").mkdir()
    (tmp_path / "common/gain.h").write_text("constexpr int gain = 2;")
    (tmp_path / "table.cc").write_text("int offset = 100;")
    # A byte-order mark, Windows' line ends and a Latin-1 comment change nothing.
    (tmp_path / "k.cc").write_bytes(
        b'\xef\xbb\xbf#include "gain.h"\r\nextern int offset; // \xb5s\r\n'
        b"void kernel(int *y, int n) { *y = offset + gain * n + EXTRA; }\r\n"
    )

    def value(extra=0):
        kernel = {"use": "k.cc:kernel", "out": {"y": {"size": 1}}, "with": {"n": 10}, "firings": 1}
        kernel |= {"include": ["common"], "link": ["table.cc"], "defines": {"EXTRA": extra}}
        workload = {"kernels": {"k": kernel}, "outputs": {"y": {}}, "links": ["k.y -> y"], "iterations": 1}
        return np.ravel(succeeded(run(tmp_path, workload)).outputs["y"])[0]

    assert value() == 120
    with monkeypatch.context() as patch:
        patch.delattr(subprocess, "run")
        assert value() == 120
    (tmp_path / "gain.h").write_text("constexpr int gain = 3;")  # This one is now found first.
    assert value() == 130
    (tmp_path / "table.cc").write_text("int offset = 200;")
    assert value() == 230
    assert value(extra=5) == 235
