"""What the tests of the Torq NPU and the FPGA share."""

import json
from contextlib import redirect_stdout
from io import StringIO

import numpy as np

from tests.helpers import ROOT, WORKLOADS
from tilesim.cli import main

EXAMPLES = ROOT / "docs/examples"


def cli(*arguments):
    """The exit code and the standard output."""
    with redirect_stdout(StringIO()) as printed:
        return main([str(argument) for argument in arguments]), printed.getvalue()


def schedule(machine, workload, kernel, **settings):
    """What `tilesim kernel --json` says of it."""
    options = [f"--set={name}={value}" for name, value in settings.items()]
    code, printed = cli("kernel", machine, workload, kernel, "--json", "-", *options)
    assert code == 0, printed
    return json.loads(printed)["schedule"]


def one_launch(machine, use, arguments, inputs, outputs):
    """A workload that uploads each of `inputs` to the port of its name, launches, and downloads `outputs`.

    An input is (dtype, array) and an output (dtype, size).
    """
    sizes = {name: (dtype, np.size(values)) for name, (dtype, values) in inputs.items()} | outputs
    return {
        "inputs": {
            f"{name}_data": {"dtype": dtype, "size": np.size(values), "data": np.ravel(values).tolist()}
            for name, (dtype, values) in inputs.items()
        },
        "buffers": {name: {"dtype": dtype, "size": size} for name, (dtype, size) in sizes.items()},
        "kernels": {"k": {"use": use, "with": arguments, "buffers": {name: name for name in sizes}}},
        "outputs": {f"{name}_result": {} for name in outputs},
        "sequencer" if machine == "torq" else "queue": [
            *({"upload": f"{name}_data", "to": name} for name in inputs),
            {"launch": "k", "after": list(inputs)},
            *({"download": name, "to": f"{name}_result", "after": "k"} for name in outputs),
        ],
    }


def mnist(*names):
    return [np.load(WORKLOADS / f"mnist/{name}.npy").astype(np.float32) for name in names]


def summed_in_order(a, b):
    """`a @ b` in float32, with each product added in turn."""
    total = np.zeros((len(a), b.shape[1]), np.float32)
    for n in range(len(b)):
        total += np.outer(a[:, n], b[n]).astype(np.float32)
    return total
