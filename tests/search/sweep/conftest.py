import os
import subprocess
import sys
import time

import numpy as np
import pytest

import tilesim

WORKLOAD = """
params: {COPIES: 1, CYCLES: 100, SIZE: 64, DATA: ../data/x.npy, FATE: live, NOTE: none}
iterations: 4
inputs:
  x: {for: {i: COPIES}, dtype: int32, size: SIZE, data: "{DATA}"}
kernels:
  work:
    for: {i: COPIES}
    use: kernels/offset.py:offset
    with: {size: SIZE, tag: CYCLES, fate: "{FATE}"}
    cycles: CYCLES
outputs:
  y: {for: {i: COPIES}, file: "y{i}.npy"}
links:
  - {for: {i: COPIES}, from: "x[i]", to: "work[i].x"}
  - {for: {i: COPIES}, from: "work[i].y", to: "y[i]"}
"""

# It signs a log each time that it is traced, and waits for as long as a test holds its gate.
KERNEL = """
import os, pathlib, time
import numpy as np
from helpers.amounts import AMOUNT
from tilesim.dsl import Builder
from tilesim.dsl import int32
from tilesim.dsl import kernel

TABLE = np.load(pathlib.Path(__file__).with_name("table.npy"))
CONTROL = pathlib.Path(os.environ["SWEEP_CONTROL"])

@kernel
def offset(k: Builder, size: int, tag: int, fate: str):
    print("chatter from the kernel")
    with open(CONTROL / "log", "a") as log:
        print(tag, os.getpid(), os.getppid(), file=log)
    while (CONTROL / f"gate{tag}").exists():
        time.sleep(0.02)
    if fate == "die":
        os._exit(7)
    x, y = k.input("x", int32, size), k.output("y", int32, size)
    for i in k.loop(0, size, 16):
        y.store(i, x.load(i, 16) + (AMOUNT + int(TABLE[0])))
"""


class Project:
    """A user's folder, with every kind of file that a point can depend on."""

    def __init__(self, root):
        self.root, self.control, self.store = root / "project", root / "control", root / "store"
        self.control.mkdir()
        (self.control / "log").touch()
        for name, text in {
            "design/machine.yaml": "extends: base.yaml\n",
            "design/base.yaml": "extends: aie\nclock: 1 GHz\n",
            "design/work.yaml": WORKLOAD,
            "design/kernels/offset.py": KERNEL,
            "design/kernels/helpers/amounts.py": "AMOUNT = 1\n",
        }.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        (self.root / "data").mkdir()
        np.save(self.root / "data/x.npy", np.arange(64))
        np.save(self.root / "data/other.npy", -np.arange(64))
        np.save(self.root / "design/kernels/table.npy", np.array([10]))
        self.files = "design/machine.yaml", "design/work.yaml"

    def sweep(self, vary, **options):
        return tilesim.sweep(*self.files, vary, **{"store": self.store, **options})

    def start(self, *options):
        command = [sys.executable, "-m", "tilesim", "sweep", *self.files, "--store", self.store, *options]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)

    def traces(self):
        """Each time that the kernel was traced: its tag, its process and that one's parent."""
        return [tuple(map(int, line.split())) for line in (self.control / "log").read_text().splitlines()]

    def gate(self, tag):
        (self.control / f"gate{tag}").touch()
        return self.control / f"gate{tag}"


@pytest.fixture
def project(tmp_path, monkeypatch):
    made = Project(tmp_path)
    monkeypatch.chdir(made.root)
    monkeypatch.setitem(os.environ, "SWEEP_CONTROL", str(made.control))
    return made


@pytest.fixture
def until():
    def wait(condition):
        deadline = time.monotonic() + 120
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    return wait
