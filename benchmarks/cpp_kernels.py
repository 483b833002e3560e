"""How long a C++ kernel takes to compile, and to run once compiled, beside its twin in Python.

Times are the CPU times of whole processes, with those of clang. Run it as `python -m benchmarks.cpp_kernels`.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml

from benchmarks.processes import ROOT, show, tilesim

COUNTING = """
import sys, tilesim
started = []
sys.addaudithook(lambda event, _: event == "subprocess.Popen" and started.append(event))
assert tilesim.run("aie", sys.argv[1], iterations=1).status == "ok"
print(len(started) + ("numba" in sys.modules))
"""


def children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def seconds(*arguments: object, **environment: str) -> float:
    before = children()
    tilesim(*arguments, **environment)
    return children() - before


def library_gemm(folder: Path) -> Path:
    """Returns `gemm_cpp` with the library's kernel in place of its own."""
    workload = yaml.safe_load((ROOT / "workloads/gemm_cpp/gemm_cpp.yaml").read_text())
    arguments = {"m": "M", "k": "K", "n": "N", "dtype": "int8", "dtype_out": "int32"}
    workload["kernels"]["mm"] = {"use": "matmul", "with": arguments}
    (folder / "gemm.yaml").write_text(yaml.safe_dump(workload))
    return folder / "gemm.yaml"


def compare(name: str, twin: object, iterations: int, cache: str) -> None:
    once = "run", "aie", name, "--iterations", 1
    cold, warm = (seconds(*once, TILESIM_CACHE=cache) for _ in range(2))
    show(f"{name}: compiling, for values and cycles", f"{cold - warm:.2f} s", "under 5 s", cold - warm < 5)

    command = [sys.executable, "-c", COUNTING, name]
    started = int(subprocess.check_output(command, env=os.environ | {"TILESIM_CACHE": cache}))
    show(f"{name}: compilers started when warm", started, "none", not started)

    runs = [("run", "aie", each, "--iterations", iterations) for each in (name, twin)]
    _, *rounds = ([seconds(*run, TILESIM_CACHE=cache) for run in runs] for _ in range(4))
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    figure = f"{ours:.2f} s, {ours / theirs:.2f}x"
    show(f"{name}: {iterations:,} iterations, beside Python", figure, "within 1.5x", ours <= 1.5 * theirs)


def main() -> None:
    with TemporaryDirectory() as scratch:
        compare("conv_cpp", "conv_pool", 4, f"{scratch}/conv")
        compare("gemm_cpp", library_gemm(Path(scratch)), 1000, f"{scratch}/gemm")


if __name__ == "__main__":
    main()
