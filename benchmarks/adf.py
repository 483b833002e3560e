"""Times the bundled ADF graph: with the compiler's one-time set-up, then cold, then warm.

python -m benchmarks.adf
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import ROOT, show, tilesim, warm
from benchmarks.speed import within

RUN = "run", "aie", ROOT / "workloads" / "vitis" / "graph.cpp"


def main(folder: Path) -> None:
    zig = {"ZIG_GLOBAL_CACHE_DIR": str(folder / "zig"), "ZIG_LOCAL_CACHE_DIR": str(folder / "zig")}
    first = tilesim(*RUN, TILESIM_CACHE=str(folder / "first"), **zig)
    show("the bundled graph, with the compiler's set-up", first, "", True)
    within("the bundled graph, cold", tilesim(*RUN, TILESIM_CACHE=str(folder / "cold"), **zig), 20)
    within("the bundled graph, warm", warm(*RUN), 3)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))
