"""Whether crowded designs map with no pins, and in how much CPU time.

python -m benchmarks.placer [--seeds N]
"""

import argparse
import time
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import tilesim
from benchmarks.processes import show
from tilesim.machine.load import load_machine

Workload = dict[str, Any]

CNN_WIDE = Path(__file__).parent / "workloads" / "cnn_wide.yaml"
MOST_SECONDS = 10
OCCUPANCY, LEAST_MAPPED = 0.9, 0.95


def mesh(columns: int, rows: int) -> Workload:
    """Each kernel adds what its west and south neighbours send. The edges get the input."""
    kernels, links = {}, []
    for c in range(columns):
        for r in range(rows):
            kernels[f"k{c}_{r}"] = {"use": "add", "with": {"dtype": "int32", "size": 256}}
            links.append((f"k{c - 1}_{r}.out" if c else "x") + f" -> k{c}_{r}.a")
            links.append((f"k{c}_{r - 1}.out" if r else "x") + f" -> k{c}_{r}.b")
    links.append(f"k{columns - 1}_{rows - 1}.out -> y")
    inputs = {"x": {"dtype": "int32", "size": 256, "data": "ramp"}}
    return {"inputs": inputs, "kernels": kernels, "outputs": {"y": {}}, "links": links}


def cascades(rows: int, columns: int, m: int = 32, k: int = 32, n: int = 32) -> Workload:
    """A product in `rows` x `columns` cascades of four. Each block of A goes to a row, and each of B to a column."""
    product = {"m": m, "k": k, "n": n, "dtype": "int8"}
    grid, stages = {"r": rows, "c": columns}, ["first", "middle", "middle", "last"]
    links: list[Any] = [{"for": grid, "from": "mm3[r, c].c", "to": "y[r, c]"}]
    for s in range(4):
        links.append({"for": {"r": rows}, "from": f"a[r, {s}]", "to": f"mm{s}[r, *].a"})
        links.append({"for": {"c": columns}, "from": f"b[c, {s}]", "to": f"mm{s}[*, c].b"})
        links += [{"for": grid, "from": f"mm{s - 1}[r, c].cascade_out", "to": f"mm{s}[r, c].cascade_in"}] * (
            s > 0
        )
    return {
        "inputs": {
            "a": {"for": {"r": rows, "s": 4}, "dtype": "int8", "size": m * k},
            "b": {"for": {"c": columns, "s": 4}, "dtype": "int8", "size": k * n},
        },
        "kernels": {
            f"mm{s}": {"for": grid, "use": "matmul", "with": {**product, "cascade": stage}}
            for s, stage in enumerate(stages)
        },
        "outputs": {"y": {"for": grid}},
        "links": links,
    }


def laid_out(machine_name: str, seed: int) -> Workload:
    """Pins sketches to most of the cores. Each reads one to three earlier kernels nearby, or an input."""
    random, machine = Random(seed), load_machine(machine_name)
    cores = machine.tiles(machine.compute_rows)
    tiles = sorted(random.sample(cores, round(OCCUPANCY * len(cores))))
    block = {"dtype": "int32", "size": random.choice([64, 512, 1024])}
    radius, names = (
        random.choice([2, 3, 4]),
        {tile: f"k{n}" for tile, n in zip(tiles, random.sample(range(len(tiles)), len(tiles)), strict=True)},
    )
    workload: Workload = {"inputs": {}, "kernels": {}, "outputs": {}, "links": []}
    unread = set(tiles)
    for number, tile in enumerate(tiles):
        nearby = [other for other in tiles[:number] if tile.distance(other) <= radius]
        nearby.sort(key=lambda other: (other not in unread, random.random()))
        feeders = nearby[: random.choice([1, 2, 2])]
        unread -= set(feeders)
        sources = [f"{names[feeder]}.out" for feeder in feeders] or [f"x{number}"]
        workload["inputs"] |= {} if feeders else {sources[0]: block}
        ports = {f"in{n}": block for n in range(len(sources))}
        workload["kernels"][names[tile]] = {
            "at": list(tile),
            "in": ports,
            "out": {"out": block},
            "cycles": 100,
        }
        workload["links"] += [
            f"{source} -> {names[tile]}.{port}" for source, port in zip(sources, ports, strict=True)
        ]
    for number, tile in enumerate(sorted(unread)):
        workload["outputs"][f"y{number}"] = {}
        workload["links"].append(f"{names[tile]}.out -> y{number}")
    workload["kernels"] = dict(sorted(workload["kernels"].items()))  # so that their order says nothing
    random.shuffle(workload["links"])
    return workload


def unpinned(workload: Workload) -> Workload:
    kernels = {name: {**entry, "at": None} for name, entry in workload["kernels"].items()}
    return workload | {"kernels": kernels}


def timed(machine: str, workload: Workload | Path) -> tuple[bool, float]:
    began = time.process_time()
    return tilesim.check(machine, workload).status == "ok", time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10, help="graphs for each machine")
    seeds = parser.parse_args().seeds
    designs: dict[str, tuple[str, Workload | Path]] = {
        "cnn_wide": ("aie", CNN_WIDE),
        **{f"mesh of {columns} x 8": ("aie1", mesh(columns, 8)) for columns in (8, 12, 16, 25, 50)},
        "mesh of 38 x 8": ("aie", mesh(38, 8)),
        "72 cascades of four": ("aie", cascades(8, 9)),
        "the same, with full memories": ("aie", cascades(8, 9, 64, 224, 64)),
    }
    for name, (machine, workload) in designs.items():
        mapped, seconds = timed(machine, workload)
        figure = f"{seconds:.1f} s" if mapped else f"refused in {seconds:.1f} s"
        show(f"{name}, on {machine}", figure, f"target {MOST_SECONDS} s", mapped and seconds < MOST_SECONDS)
    for machine in "aie", "aie1", "npu2":
        legal = (each for seed in range(100 * seeds) if timed(machine, each := laid_out(machine, seed))[0])
        results = [timed(machine, unpinned(workload)) for workload in islice(legal, seeds)]
        count, longest = sum(mapped for mapped, _ in results), max(seconds for _, seconds in results)
        figure, target = f"{count} of {len(results)}, {longest:.1f} s at most", f"target {LEAST_MAPPED:.0%}"
        show(
            f"seeded graphs at {OCCUPANCY:.0%}, on {machine}",
            figure,
            target,
            count >= LEAST_MAPPED * len(results),
        )


if __name__ == "__main__":
    main()
