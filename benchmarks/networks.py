"""Measures layers that take turns. docs/layers.md has the figures.

    python benchmarks/networks.py                  # matrix products and Llama 3.2 1B, beside published figures
    python benchmarks/networks.py MACHINE MODEL.onnx --input X.npy [--dim NAME=N]      # beside onnxruntime

A model is imported and run with values, as a user would, with an empty kernel cache unless `--warm` is given.
"""

import argparse
import json
import resource
import sys
import tempfile
from pathlib import Path

import numpy as np
from processes import measure

import tilesim

LLAMA = {
    "LAYERS": 16,
    "WIDTH": 2048,
    "HEADS": 32,
    "KV_HEADS": 8,
    "HEAD": 64,
    "HIDDEN": 8192,
    "VOCABULARY": 128256,
}

# Each has the machine, the context, the published tokens a second, and their source.
DECODERS = [
    ("krackan", 2048, 62.86, "Xilinx/mlir-air"),
    ("krackan", 1024, 64.5, "ROCm/FastFlowLM"),
    ("strix-halo", 100, 1000 / 14.8, "artlite-project/artlite"),
]
# Each has the machine, the most tiles, [m, k, n], the published seconds, and their source.
PRODUCTS = [
    ("krackan", 32, (1, 2048, 8192), 2 * 2048 * 8192 / 43.03e9, "amd/IRON"),
    ("krackan", 1, (1, 2048, 8192), 2 * 2048 * 8192 / 12.50e9, "amd/IRON"),
    ("npu1", 16, (1, 2048, 8192), 2 * 2048 * 8192 / 13.73e9, "amd/IRON"),
    ("npu1", 1, (1, 2048, 8192), 2 * 2048 * 8192 / 3.529e9, "amd/IRON"),
    ("krackan", 32, (2048, 2048, 2048), 7896.6e-6, "amd/IRON"),
    ("phoenix", 16, (1024, 1024, 1024), 2 * 1024**3 / 2072.54e9, "jdominick05/ignite-xdna"),
]


def timed(*arguments: object, **environment: str) -> tuple[float, float]:
    """Returns the seconds of CPU that a command takes, and its peak megabytes."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    cost = measure([sys.executable, "-m", "tilesim", *arguments], **environment)
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, cost.megabytes


def beside_published(folder: Path) -> None:
    for machine, tiles, (m, k, n), published, source in PRODUCTS:
        layer = {"use": "matmul", "in": "x", "filters": n, "weights": "zeros"}
        workload = {
            "tiles": tiles,
            "inputs": {"x": {"shape": [m, k]}},
            "layers": {"y": layer},
            "outputs": {"y": "y"},
        }
        report = tilesim.run(machine, workload, timing_only=True).report
        seconds = report["cycles"] / report["clock_hz"]
        print(
            f"{m}x{k}x{n} on {tiles} tiles of {machine}: {seconds * 1e6:,.0f} us; {source} {published * 1e6:,.0f} us"
        )
    for chip, context, published, source in DECODERS:
        settings = [f"--set={name}={size}" for name, size in (LLAMA | {"CONTEXT": context}).items()]
        seconds, megabytes = timed(
            "run", chip, "llm", "--timing-only", *settings, "--json", folder / "llm.json"
        )
        rate = json.loads((folder / "llm.json").read_text())["tokens_per_second"]
        print(
            f"Llama 3.2 1B at {context} on {chip}: {rate:.1f} tokens/s, {rate / published - 1:+.1%} from {source}; "
            f"{seconds:.1f} s of CPU, {megabytes:.0f} MB"
        )


def beside_onnxruntime(options: argparse.Namespace, folder: Path) -> None:
    import onnxruntime

    cache = {} if options.warm else {"TILESIM_CACHE": str(folder / "cache")}
    flags = [*(f"--input={path}" for path in options.input), *(f"--dim={each}" for each in options.dim)]
    costs = (
        timed(
            "import", options.model, "--machine", options.machine, "--out", folder / "model", *flags, **cache
        ),
        timed("run", options.machine, folder / "model/workload.yaml", "--out", folder / "run", **cache),
    )
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(options.model, settings)
    frames = zip(*map(np.load, options.input), strict=True)
    names = [port.name for port in session.get_inputs()]
    expected = np.float64(
        [session.run(None, dict(zip(names, each, strict=True)))[0].ravel() for each in frames]
    )
    ours = np.float64(next(iter(np.load(folder / "run/outputs.npz").values()))).reshape(expected.shape)
    cosines = (ours * expected).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(expected, axis=1)
    report = json.loads((folder / "run/report.json").read_text())
    print(
        f"{options.model.stem} on {options.machine}: {'layers' if report.get('layers') else 'pipeline'}, "
        f"{1000 / report['frames_per_second']:.3g} ms a frame; cosine {cosines.min():.5f}, "
        f"error {np.abs(ours - expected).max() / np.abs(expected).max():.1%} of the largest output, "
        f"top class {(ours.argmax(1) == expected.argmax(1)).sum()} of {len(ours)}; "
        f"{costs[0][0]:.0f} + {costs[1][0]:.0f} s of CPU, {max(cost[1] for cost in costs):.0f} MB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("machine", nargs="?")
    parser.add_argument("model", nargs="?", type=Path)
    parser.add_argument("--input", action="append", default=[], help="frames, stacked along a first axis")
    parser.add_argument("--dim", action="append", default=[])
    parser.add_argument("--warm", action="store_true")
    options = parser.parse_args()
    if options.machine and not (options.model and options.input):
        parser.error("give a model and its --input too")
    with tempfile.TemporaryDirectory() as folder:
        if options.model:
            beside_onnxruntime(options, Path(folder))
        else:
            beside_published(Path(folder))


if __name__ == "__main__":
    main()
