"""This shows whether crowded designs map with no pins, and in how much CPU time.

python -m benchmarks.placer [--seeds N]
"""

import argparse
import time
from itertools import count, islice
from pathlib import Path

import tilesim
from benchmarks.layouts import Workload, cascades, laid_out, mesh, unpinned
from benchmarks.processes import show
from tilesim.machine.load import load_machine

CNN_WIDE = Path(__file__).parent / "workloads" / "cnn_wide.yaml"
MOST_SECONDS = 10
OCCUPANCY, LEAST_MAPPED = 0.9, 0.95


def timed(machine: str, workload: Workload | Path) -> tuple[bool, float]:
    began = time.process_time()
    return tilesim.check(machine, workload).status == "ok", time.process_time() - began


def named_designs() -> None:
    designs: dict[str, tuple[str, Workload | Path]] = {
        "cnn_wide": ("aie", CNN_WIDE),
        **{f"mesh of {columns} x 8": ("aie1", mesh(columns, 8)) for columns in (8, 12, 16, 25, 50)},
        "mesh of 38 x 8": ("aie", mesh(38, 8)),
        "72 cascades of four": ("aie", cascades(8, 9)),
        "the same, with full memories": ("aie", cascades(8, 9, 64, 224, 64)),
        "the same, in rows": ("aie1", cascades(8, 9)),
    }
    for name, (machine, workload) in designs.items():
        mapped, seconds = timed(machine, workload)
        figure = f"{seconds:.1f} s" if mapped else f"refused in {seconds:.1f} s"
        show(f"{name}, on {machine}", figure, f"target {MOST_SECONDS} s", mapped and seconds < MOST_SECONDS)


def seeded_graphs(machine: str, graphs: int) -> None:
    """A drawn layout counts only if it is legal with its kernels pinned."""
    drawn = (laid_out(load_machine(machine), seed, OCCUPANCY) for seed in count())
    legal = (workload for workload in drawn if timed(machine, workload)[0])
    results = [timed(machine, unpinned(workload)) for workload in islice(legal, graphs)]
    mapped, longest = sum(mapped for mapped, _ in results), max(seconds for _, seconds in results)
    figure, target = f"{mapped} of {graphs}, {longest:.1f} s at most", f"target {LEAST_MAPPED:.0%}"
    show(f"seeded graphs at {OCCUPANCY:.0%}, on {machine}", figure, target, mapped >= LEAST_MAPPED * graphs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20, help="graphs for each machine")
    graphs = parser.parse_args().seeds
    named_designs()
    for machine in "aie", "aie1", "npu2":
        seeded_graphs(machine, graphs)


if __name__ == "__main__":
    main()
