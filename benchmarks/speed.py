"""How long a user waits: the bundled jobs, mapping a full array, and refusing files that are past a limit.

python -m benchmarks.speed
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import ROOT, Cost, show, tilesim, warm
from tilesim.mapping.mapper import map_graph
from tilesim.search.candidate import Candidate, load
from tilesim.spec.diagnostics import Faults

CHAINS = ROOT / "benchmarks" / "workloads" / "chains.yaml"
MOST_MEGABYTES = 300

_ENDS = "inputs: {x: {dtype: int32, size: 8}}\noutputs: {y: {}}\n"
PAST_A_LIMIT = {
    "file size": "#" * 5_000_000,
    "values": "a: [" + "1," * 2_000_000 + "]",
    "alias expansion": "a0: &a0 [x, x]\n"
    + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    "nesting": "a: " + "[" * 100_000,
    "nodes": _ENDS + "buffers: {b: {for: {i: 10**9}, dtype: int32, size: 8}}\nlinks: [x -> y]",
    "links": _ENDS + "links: [&l {for: {i: 19000}, from: x, to: y}, *l]",
    "unknown keys": "".join(f"k{n}: 1\n" for n in range(90_000)),
    "weights": _ENDS + "kernels: {k: {use: dense, with: {inputs: 16000, outputs: 16000, weights: ramp}}}",
    "expression size": _ENDS.replace("size: 8", "size: 9**9**9**9") + "links: [x -> y]",
    "elements": _ENDS.replace("size: 8", "size: 10**12") + "links: [x -> y]",
}


def within(name: str, cost: Cost, seconds: float) -> None:
    met = cost.seconds < seconds and cost.megabytes < MOST_MEGABYTES
    show(name, cost, f"target {seconds} s, {MOST_MEGABYTES} MB", met)


def jobs() -> None:
    frame = "run", "aie", "conv_pool", "--iterations", 1
    within("conv_pool, one frame", warm(*frame), 2)
    with TemporaryDirectory() as empty:
        within("conv_pool, one frame, cold cache", tilesim(*frame, TILESIM_CACHE=empty), 6)
    for workload in "cnn", "fft":
        within(workload, warm("run", "aie", workload), 5)


def seconds_to_map(chains: int) -> float:
    candidate, faults = Candidate.of("aie", CHAINS, {"CHAINS": chains}), Faults()
    machine = candidate.device()
    graph = load(candidate, machine, faults)
    began = time.perf_counter()
    map_graph(graph, machine, faults)
    return time.perf_counter() - began


def mapping() -> None:
    seconds = min(seconds_to_map(38) for _ in range(3))
    show("mapping 304 kernels", f"{seconds:.2f} s", "target 1 s", seconds < 1)


def scaling() -> None:
    few, many = (warm("run", "aie", CHAINS, "--timing-only", "--set", f"CHAINS={n}", runs=3) for n in (3, 30))
    show("24 kernels, timing only", few, "", True)
    ratio = many.seconds / few.seconds
    show("240 kernels, timing only", many, f"{ratio:.1f}x the time; target 12x", ratio <= 12)


def refusals() -> None:
    with TemporaryDirectory() as folder:
        path = Path(folder, "workload.yaml")
        for name, text in PAST_A_LIMIT.items():
            path.write_text(text)
            within(f"refusing: {name}", tilesim("run", "aie", path, expect=2), 2)


if __name__ == "__main__":
    jobs()
    refusals()
    scaling()
    mapping()  # last, as a child's peak memory counts from its parent's
