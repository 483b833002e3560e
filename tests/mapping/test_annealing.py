"""Crowded designs map with no pins, and compute what they should."""

import subprocess
import sys
from collections import Counter

import numpy as np
import pytest

import tilesim
from benchmarks.layouts import cascades, laid_out, mesh, unpinned
from benchmarks.placer import CNN_WIDE
from tests.helpers import ROOT, errors, succeeded, write
from tests.mapping.test_mapping import assert_routable
from tilesim.machine.load import load_machine
from tilesim.mapping import mapper
from tilesim.mapping.annealing import annealer, cooling, placer
from tilesim.mapping.annealing.ordering import along_length
from tilesim.search.candidate import prepare


@pytest.fixture
def annealed(monkeypatch):
    """Lists the annealer of each round."""
    rounds = []

    def cool(state, *schedule):
        rounds.append(state)
        cooling.cool(state, *schedule)

    monkeypatch.setattr(placer, "cool", cool)
    return rounds


def sketch(inputs, outputs, size, **keys):
    block = {"dtype": "int8", "size": size}
    return {"in": dict.fromkeys(inputs, block), "out": dict.fromkeys(outputs, block), "cycles": 10, **keys}


def crowded():
    """Its kernels fill a small array, and each reads three earlier ones, though a tile has two channels."""
    kernels = {
        f"k{n}": sketch("abc"[: 1 if n < 4 else 3], ["x", "y", "z"][: 1 if n > 11 else 3], 64)
        for n in range(16)
    }
    links = [f"x -> k{n}.a" for n in range(4)] + [f"k{n}.x -> y{n}" for n in range(12, 16)]
    for n in range(4, 16):
        links += [f"k{n - 4}.{source} -> k{n}.{target}" for source, target in zip("xyz", "abc", strict=True)]
    outputs = {f"y{n}": {} for n in range(12, 16)}
    return {
        "inputs": {"x": {"dtype": "int8", "size": 64}},
        "kernels": kernels,
        "outputs": outputs,
        "links": links,
    }


@pytest.mark.parametrize(
    ("workload", "cores"),
    [(CNN_WIDE, 109), (cascades(8, 9, 64, 224, 64), 288)],
    ids=["cnn_wide", "cascades whose ports fill their tiles"],
)
def test_a_wide_design_maps_in_one_round(workload, cores, annealed):
    mapped = prepare("aie", workload)
    assert len({kernel.tile for kernel in mapped.design.kernels.values()}) == cores
    assert_routable(mapped.design, mapped.machine)
    assert len(annealed) == 1


def test_a_mesh_on_every_core_adds_up_its_paths(annealed):
    result = succeeded(tilesim.run("aie", mesh(38, 8)))
    sums = [1] * 8
    for _ in range(38):
        sums = list(np.cumsum([1, *sums]))[1:]
    np.testing.assert_array_equal(result.outputs["y"][0], (sums[-1] * np.arange(256)).astype(np.int32))
    assert annealed and result.report["resources"]["compute_tiles"] == 304


@pytest.mark.parametrize(("machine", "seed"), [("aie", 10), ("aie", 11), *(("npu2", n) for n in range(1, 8))])
def test_a_legal_layout_maps_without_its_pins(machine, seed):
    pinned = laid_out(load_machine(machine), seed, 0.9)
    assert tilesim.check(machine, pinned).status == "ok"
    mapped = prepare(machine, unpinned(pinned))
    assert_routable(mapped.design, mapped.machine)


def test_pins_hold_among_annealed_kernels(annealed):
    workload = mesh(38, 8)
    pins = {"k0_0": [37, 3], "k20_4": [17, 7], "k37_7": [0, 10]}
    for name, at in pins.items():
        workload["kernels"][name]["at"] = at
    kernels = prepare("aie", workload).design.kernels
    assert annealed and {name: list(kernels[name].tile) for name in pins} == pins
    assert max(Counter(kernel.tile for kernel in kernels.values()).values()) == 1


def test_a_ports_copies_lie_in_different_neighbours():
    """Each copy is over half a tile's memory, so only a core above another can share the two."""
    kernels = {"a": sketch("i", "o", 64), "b": sketch("i", "o", 64)}
    kernels["a"]["out"]["o"] = kernels["b"]["in"]["i"] = {"dtype": "int8", "size": 40 * 1024}
    links = ["x -> a.i", "a.o -> b.i", "b.o -> y"]
    workload = {"inputs": {"x": {"dtype": "int8", "size": 64}}, "kernels": kernels, "outputs": {"y": {}}}
    mapped = prepare("aie", workload | {"links": links})
    tiles = {memory.tile for memory in mapped.design.memories.values() if memory.owner == "a.o"}
    assert len(tiles) == 2
    assert all(tiles <= set(mapped.machine.reach(kernel.tile)) for kernel in mapped.design.kernels.values())
    succeeded(tilesim.run("aie", workload | {"links": links}))


def test_a_cascade_finds_neighbours_to_lend_it_memory():
    """Each of six kernels has two ports that fill a tile each, and a stack."""
    product, stages = {"m": 64, "k": 512, "n": 64, "dtype": "int8"}, ["first", *["middle"] * 4, "last"]
    links = [f"{port} -> k{n}.{port}" for port in "ab" for n in range(6)]
    links += [f"k{n}.cascade_out -> k{n + 1}.cascade_in" for n in range(5)]
    workload = {
        "inputs": {port: {"dtype": "int8", "size": 64 * 512} for port in "ab"},
        "kernels": {
            f"k{n}": {"use": "matmul", "with": product | {"cascade": s}} for n, s in enumerate(stages)
        },
        "outputs": {"y": {}},
        "links": [*links, "k5.c -> y"],
    }
    assert tilesim.check("aie", workload).status == "ok"


def test_a_block_that_fits_no_tile_is_refused_with_no_annealing(annealed):
    workload = mesh(10, 8)
    for kernel in workload["kernels"].values():
        kernel["with"]["size"] = 16 * 1024
    workload["inputs"]["x"]["size"] = 16 * 1024
    assert "memory" in errors(tilesim.check("aie", workload)) and not annealed


@pytest.mark.parametrize(
    ("machine", "source"),
    [
        ("aie", "handover"),
        ("aie", "sketch"),
        ("npu1", ROOT / "tests/design/cases/five-packet-rules-on-one-port/control.yaml"),
        ("npu2", ROOT / "tests/design/cases/intermediate-through-dram/control.yaml"),
    ],
)
def test_a_design_that_is_annealed_without_need_gives_the_same_outputs(machine, source, monkeypatch):
    packed = succeeded(tilesim.run(machine, source))
    monkeypatch.setattr(mapper, "_packed", lambda *_: ())
    assert succeeded(tilesim.run(machine, source)).report["outputs"] == packed.report["outputs"]


def test_the_layout_is_the_same_in_every_process(annealed, tmp_path):
    path = write(tmp_path, crowded())
    assert tilesim.check("npu1", path).status == "ok" and annealed
    command = [sys.executable, "-m", "tilesim", "check", "npu1", path, "--emit"]
    first, second = (subprocess.run(command, capture_output=True, check=True, cwd=ROOT).stdout for _ in "ab")
    assert b"cores:" in first and first == second


def test_python_makes_the_same_moves_and_the_loads_stay_true(annealed):
    prepare("npu1", crowded())
    state = annealed[-1]
    image = cooling.Image(state)
    schedule = 2000, 10 * annealer.WIRE, 3
    cooling.routine(annealer.sweep)(image.address(state), *schedule)
    before = [cell.tile for cell in state.cells]
    annealer.sweep(state, *schedule)
    tiles = [cell.tile for cell in state.cells]
    assert before != tiles == [image.words[image.index(cell, "tile")] for cell in state.cells]
    supplies = [supply for each in state.supplies for supply in each]
    loads = [supply.load for supply in supplies]
    for supply in supplies:
        supply.load = 0
    state._lay_everything()
    assert loads == [supply.load for supply in supplies]


def test_a_shuffled_ladder_is_ordered_along_its_length():
    names = np.random.default_rng(0).permutation(60).reshape(30, 2).tolist()
    neighbours = {name: [] for name in range(60)}
    for rung, (left, right) in enumerate(names):
        for a, b in [(left, right), *zip((left, right), names[rung - 1] if rung else (), strict=False)]:
            neighbours[a].append(b)
            neighbours[b].append(a)
    rungs = [next(n for n, rung in enumerate(names) if name in rung) for name in along_length(neighbours)]
    assert rungs in (sorted(rungs), sorted(rungs, reverse=True))


@pytest.mark.parametrize(("machine", "points", "kernels"), [("aie", 4096, 2), ("aie1", 2048, 3)])
def test_kernels_that_borrow_memory_still_share_their_blocks(machine, points, kernels):
    """The input takes a cycle for each cint16. A DMA channel between two parts would take two for each cint32."""
    settings = {"POINTS": points, "KERNELS": kernels}
    pipeline = ROOT / "benchmarks/accuracy/workloads/fft.yaml"
    report = succeeded(tilesim.run(machine, pipeline, set=settings, timing_only=True)).report
    assert points <= report["period_cycles"] < 1.1 * points
