"""tilesim beside SCALE-Sim, on the same layers, each as a whole process.

    python -m benchmarks.peers [--environment DIR]

SCALE-Sim models a systolic array, not this architecture, and computes no values: this compares how long a
user waits, and nothing else. The first run installs it from PyPI into an environment of its own.
"""

import argparse
import configparser
import subprocess
import venv
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.processes import ROOT, Cost, in_turns, measure, show, tilesim, warm

# SCALE-Sim 3 fails under NumPy 2.
PACKAGES = "scalesim==3.0.0", "numpy<2", "pandas<3", "matplotlib<3.10", "contourpy<1.3.3"

# A 16x16 weight-stationary array with 64 kB memories.
_BANKS = {"CustomLayout": False, "SRAMBankBandwidth": 10, "SRAMBankNum": 10, "SRAMBankPort": 2}
SETTINGS = {
    "general": {"run_name": "peer"},
    "architecture_presets": {
        **{"ArrayHeight": 16, "ArrayWidth": 16, "Dataflow": "ws", "Bandwidth": 10, "MemoryBanks": 1},
        **{"IfmapSramSzkB": 64, "FilterSramSzkB": 64, "OfmapSramSzkB": 64},
        **{"IfmapOffset": 0, "FilterOffset": 10**7, "OfmapOffset": 2 * 10**7},
        **{"ReadRequestBuffer": 32, "WriteRequestBuffer": 32},
    },
    "layout": {memory + key: value for memory in ("Ifmap", "Filter") for key, value in _BANKS.items()},
    "sparsity": {"SparsitySupport": "false"},
    "run_presets": {"InterfaceBandwidth": "CALC", "UseRamulatorTrace": False},
}
LAYOUT = 2, 2, 1, 1, 16, 4, 0, 1, 2, 4, 5, 3, 3, 2, 1, 0, 4, 5, 6, 7
CONVOLUTION = 196, 580, 6, 6, 1, 16, 2  # image, window, channels, filters, stride
GEMM = 512, 512, 512

SCRIPT = """
import sys
from scalesim.scale_sim import scalesim
folder, kind = sys.argv[1:]
files = {name: f"{folder}/{name}" for name in ("config", "topology", "layout")}
scalesim(save_disk_space=True, verbose=False, input_type_gemm=kind == "gemm", **files).run_scale(top_path=folder)
"""


def installed(environment: Path) -> Path:
    python = environment / "bin" / "python"
    if not python.exists():
        venv.create(environment, with_pip=True)
    subprocess.run([python, "-m", "pip", "install", "--quiet", *PACKAGES], check=True)
    return python


def scalesim(python: Path, layer: tuple[int, ...]) -> Cost:
    with TemporaryDirectory() as folder:
        settings = configparser.ConfigParser()
        settings.read_dict(SETTINGS)
        with Path(folder, "config").open("w") as file:
            settings.write(file)
        for name, row in ("topology", layer), ("layout", LAYOUT):
            Path(folder, name).write_text(f"heading,\nL0,{','.join(map(str, row))},\n")
        return measure([python, "-c", SCRIPT, folder, "gemm" if layer == GEMM else "convolution"])


def compare(name: str, ours: Cost, theirs: Cost, target: int) -> None:
    ratio = theirs.seconds / ours.seconds
    show(f"  tilesim, {name}", ours, f"{ratio:.1f}x faster; target {target}x", ratio >= target)


def main() -> None:
    parser = argparse.ArgumentParser(description="tilesim beside SCALE-Sim")
    parser.add_argument("--environment", type=Path, default=ROOT / "build" / "scalesim", metavar="DIR")
    python = installed(parser.parse_args().environment)

    frame = partial(tilesim, "run", "aie", "conv_pool", "--iterations", 1)
    theirs, default, compiled, timing = in_turns(
        5,
        partial(scalesim, python, CONVOLUTION),
        frame,
        partial(frame, "--engine", "compiled", "--values"),
        partial(frame, "--timing-only"),
    )
    show("580x196 convolution: SCALE-Sim", theirs, "", True)
    compare("with values", default, theirs, 20)
    compare("with values, compiled engine", compiled, theirs, 20)
    compare("timing only", timing, theirs, 15)

    theirs, ours = scalesim(python, GEMM), warm("run", "aie", "gemm")
    show("GEMM 512x512x512: SCALE-Sim", theirs, "", True)
    compare("with values", ours, theirs, 40)
    share = ours.megabytes / theirs.megabytes
    show("  tilesim's share of its memory", f"{share:.0%}", "target 33%", share <= 1 / 3)


if __name__ == "__main__":
    main()
