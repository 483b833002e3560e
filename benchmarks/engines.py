"""The compiled engine against SimPy, fast-forward against a short run, and how time grows with a design.

python -m benchmarks.engines
"""

import time
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.processes import in_turns, show, tilesim, warm
from benchmarks.speed import CHAINS
from tilesim.design.tables import Design
from tilesim.search.candidate import prepare
from tilesim.sim.engine import ENGINES, simulate


def seconds(design: Design, engine: str) -> float:
    """Of simulating every event: the best of three."""
    times = []
    for _ in range(3):
        began = time.perf_counter()
        simulate(design, values=False, engine=engine, fast_forward=False)
        times.append(time.perf_counter() - began)
    return min(times)


def chains(count: int, iterations: int) -> Design:
    return prepare("aie", CHAINS, {"CHAINS": count}, iterations).design


def long_runs() -> None:
    for workload in "conv_pool", "fft", "cnn":
        run = "run", "aie", workload, "--timing-only", "--iterations"
        few, many = (warm(*run, count, runs=3) for count in (20, 1_000_000))
        time_ratio, memory_ratio = many.seconds / few.seconds, many.megabytes / few.megabytes
        show(f"{workload}, 20 iterations", few, "", True)
        verdict = f"{time_ratio:.2f}x the time, {memory_ratio:.2f}x the memory; target 2x"
        show(f"{workload}, 1,000,000 iterations", many, verdict, max(time_ratio, memory_ratio) <= 2)


def against_simpy(name: str, target: int, *arguments: object) -> None:
    run = partial(tilesim, "run", *arguments)
    default, simpy = in_turns(5, run, partial(run, "--engine", "simpy"))
    ratio = simpy.seconds / default.seconds
    show(f"{name}, simpy", simpy, "", True)
    show("  the default", default, f"{ratio:.1f}x; target {target}x", ratio >= target)


def whole_processes() -> None:
    size = [word for side in "MKN" for word in ("--set", f"{side}=4096")]
    against_simpy("cnn, 40 frames, with values", 10, "aie", "cnn", "--iterations", 40)
    against_simpy("GEMM 4096x4096x4096 on npu1, timing only", 15, "npu1", "gemm", *size, "--timing-only")
    with TemporaryDirectory() as out:
        against_simpy("cnn, 9 frames, traced", 5, "aie", "cnn", "--iterations", 9, "--trace", "--out", out)


def first_start() -> None:
    command = "run", "aie", "sketch", "--engine", "compiled"
    with TemporaryDirectory() as empty:
        cold, cached = (tilesim(*command, TILESIM_CACHE=empty) for _ in range(2))
    show("compiling the compiled engine", f"{cold.seconds - cached.seconds:.2f} s", "", True)


def long_outputs() -> None:
    with TemporaryDirectory() as out:
        few, many = (
            warm("run", "aie", "conv_pool", "--out", out, "--iterations", n, runs=1) for n in (100, 1000)
        )
    ratio = many.megabytes / few.megabytes
    show(
        "conv_pool with --out, 1,000 frames",
        many,
        f"{ratio:.2f}x the memory of 100; target 1.1x",
        ratio <= 1.1,
    )


def engines() -> None:
    for iterations in 4, 20:
        design = chains(38, iterations)
        simpy, compiled = (seconds(design, engine) for engine in ENGINES)
        show(f"304 kernels, {iterations} iterations, every event, simpy", f"{simpy:.2f} s", "", True)
        show(
            "  compiled", f"{compiled:.2f} s", f"{simpy / compiled:.1f}x; target 20x", simpy >= 20 * compiled
        )


def firings() -> None:
    few, many = (seconds(chains(3, iterations), "simpy") for iterations in (10, 100))
    show(
        "10x the firings, every event",
        f"{few:.2f} s, {many:.2f} s",
        f"{many / few:.1f}x; target 12x",
        many <= 12 * few,
    )


if __name__ == "__main__":
    long_runs()
    whole_processes()
    first_start()
    long_outputs()
    engines()  # last, as a child's peak memory counts from its parent's
    firings()
