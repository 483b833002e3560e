"""The cache of compiled kernels, across processes."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from tests.kernel.bench import Bench
from tilesim.kernel.vector.source import Source

SCRIPT = """
import sys
from tests.kernel.bench import Bench
from tilesim.dsl import int32

bench = Bench("add", dtype=int32, size=2)
bench.schedule
assert "numba" not in sys.modules
print(bench([1, 2], [30, 40]).tolist(), "compiled" if "numba" in sys.modules else "cached")
"""


def run(folder, copies=1):
    options = {
        "cwd": Path(__file__).parents[2],
        "env": os.environ | {"TILESIM_CACHE": str(folder)},
        "text": True,
    }
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    processes = [subprocess.Popen([sys.executable, "-c", SCRIPT], **options, **pipes) for _ in range(copies)]
    return {process.communicate()[0].strip() for process in processes}


def test_racing_runs_fill_the_cache_and_a_damaged_entry_is_made_again(tmp_path):
    assert "[31, 42] compiled" in (raced := run(tmp_path, copies=2)) and raced <= {
        "[31, 42] compiled",
        "[31, 42] cached",
    }
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".o", ".py"]
    (entry,) = tmp_path.glob("*.o")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run(tmp_path) == {"[31, 42] compiled"}
    assert run(tmp_path) == {"[31, 42] cached"}


def test_a_cache_that_cannot_be_written_is_only_slower(tmp_path):
    (tmp_path / "file").touch()
    assert run(tmp_path / "file" / "cache") == {"[31, 42] compiled"}


def test_weights_are_not_in_the_source_and_loops_stay_loops():
    first, second = (
        Source(Bench("dense", inputs=4096, outputs=2, weights=np.full((2, 4096), w)).program).text
        for w in (1, 2)
    )
    assert first == second
    assert "in range(64):" in first and first.count("\n") < 150
