"""Kernels that take turns on one core share its channels and its blocks."""

import numpy as np
import pytest

import tilesim
from tests.helpers import found, succeeded

RANDOM = np.random.default_rng(0)
ITERATIONS, SIDE = 3, 32
SIZE = SIDE * SIDE


def layers(count, blocks=1, hold=1, depth=2):
    """Each layer multiplies the last one's blocks by its weights, and a buffer holds all the blocks between two."""
    x = RANDOM.integers(-3, 4, (ITERATIONS, blocks, SIDE, SIDE))
    shape = (1, 1) if hold == "run" else (ITERATIONS, blocks // hold)
    weights = RANDOM.integers(-3, 4, (count, *shape, SIDE, SIDE))
    kernel = {"at": [0, 2], "use": "matmul", "with": {"m": SIDE, "k": SIDE, "n": SIDE, "dtype": "int8"}}
    stages = ["x", *(f"h{n}" for n in range(1, count)), "y"]
    workload = {
        "borrow_neighbours": False,
        "iterations": ITERATIONS,
        "inputs": {"x": {"dtype": "int8", "size": blocks * SIZE, "data": x}}
        | {f"w{n}": {"dtype": "int8", "size": shape[1] * SIZE, "data": w} for n, w in enumerate(weights)},
        "buffers": {name: {"dtype": "int8", "size": blocks * SIZE} for name in stages[1:-1]},
        "kernels": {f"mm{n}": kernel for n in range(count)},
        "outputs": {"y": {}},
        "links": [
            link
            for n in range(count)
            for link in (
                {"from": stages[n], "to": f"mm{n}.a", "depth": depth},
                {"from": f"w{n}", "to": f"mm{n}.b", "hold": hold},
                f"mm{n}.c -> {stages[n + 1]}",
            )
        ],
    }
    return workload


def apart(workload):
    """The same kernels have a core each."""
    kernels = {name: kernel | {"at": [n, 2]} for n, (name, kernel) in enumerate(workload["kernels"].items())}
    return workload | {"kernels": kernels}


@pytest.mark.parametrize(
    "options",
    [
        {"count": 2},
        {"count": 4, "depth": 3},
        {"count": 3, "blocks": 5, "hold": "run"},
        {"count": 2, "blocks": 6, "hold": 2},
    ],
)
def test_layers_on_one_core_give_what_they_give_apart(options):
    workload = layers(**options)
    shared, separate = (succeeded(tilesim.run("npu1", each)) for each in (workload, apart(workload)))
    assert shared.report["resources"]["compute_tiles"] == 1
    assert not [each for each in shared.report["diagnostics"] if each["severity"] != "note"]
    assert shared.outputs["y"].any()
    np.testing.assert_array_equal(shared.outputs["y"], separate.outputs["y"])


def sketches(*sizes):
    ports = [{"dtype": "int8", "size": size} for size in sizes]
    return {
        "borrow_neighbours": False,
        "inputs": {f"x{n}": port for n, port in enumerate(ports)},
        "kernels": {
            f"k{n}": {"at": [7, 3], "in": {"x": p}, "out": {"y": p}, "cycles": 99}
            for n, p in enumerate(ports)
        },
        "outputs": {f"y{n}": {} for n in range(len(ports))},
        "links": [link for n in range(len(ports)) for link in (f"x{n} -> k{n}.x", f"k{n}.y -> y{n}")],
    }


def test_blocks_that_would_not_fit_together_share_the_memory():
    usage = succeeded(tilesim.run("aie", sketches(12288, 8192), iterations=5)).report["usage"]
    memory = next(each for each in usage if (each["tile_kind"], each["resource"]) == ("compute", "memory"))
    assert memory["total"] == 4 * 12288 + 1024  # two copies in and out, and the stack


def test_a_machine_with_no_memory_tile_cannot_share():
    assert found(tilesim.run("aie1", sketches(64, 64, 64)), "channels")


def test_ports_that_fit_keep_their_own_channels():
    channels = succeeded(tilesim.run("aie", sketches(64, 64))).report["channels"]
    assert {"k0.x", "k1.x"} <= channels.keys() and not any("relay" in name for name in channels)
