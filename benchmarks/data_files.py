"""Reading ten million samples of PLIO text is set beside `numpy.loadtxt` on the same file.

python -m benchmarks.data_files
"""

import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.processes import show
from tilesim.formats.files import read_samples
from tilesim.formats.plio import format_plio
from tilesim.machine.dtypes import DTYPES

SAMPLES = 10_000_000
PIECE = 100_000  # samples to format; the file repeats them
FILES = ("int32", 1), ("int16", 4), ("float32", 2)  # the type, and the numbers on a line


def cost(read: Callable[[], object]) -> tuple[float, float]:
    """The reader takes so many seconds of CPU time at best, and so many megabytes at its peak."""
    seconds = []
    for _ in range(2):
        began = time.process_time()
        read()
        seconds.append(time.process_time() - began)
    tracemalloc.start()
    read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(seconds), peak / 2**20


def compare(path: Path, name: str, numbers: int) -> None:
    dtype = DTYPES[name]
    values = np.random.default_rng(0).uniform(-30_000, 30_000, PIECE).astype(dtype.array)
    path.write_text("".join(format_plio(values, numbers)) * (SAMPLES // PIECE))
    ours = cost(lambda: read_samples(path, dtype))
    theirs = cost(lambda: np.loadtxt(path, dtype.array))
    slower, larger = ours[0] / theirs[0], ours[1] / theirs[1]
    figure = f"{ours[0]:.2f} s {ours[1]:,.0f} MB"
    ratios = f"{slower:.2f}x the time and {larger:.2f}x the memory of loadtxt; target 2x"
    show(f"{name}, {numbers} to a line", figure, ratios, max(slower, larger) <= 2)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        for case in FILES:
            compare(Path(folder, "data.txt"), *case)
