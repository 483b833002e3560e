"""Placement, packing, routes, and the locks of shared buffers."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from tests.helpers import ROOT, check, found, run, succeeded, write
from tests.stepper import Stepper
from tilesim.analysis.outputs import arrays_of
from tilesim.design.ops import Acquire
from tilesim.frontends.tiles.writer import emit
from tilesim.machine.model import Tile
from tilesim.search.candidate import prepare
from tilesim.sim.engine import simulate

PART = 60


def shared_buffer(writers, readers, depth, **buffer):
    """Kernels write a part each; other kernels read across all the parts."""
    size = PART * writers

    def copies(count, block):
        return {"for": {"i": count}, "use": "copy", "with": {"dtype": "int32", "size": block}}

    return {
        "iterations": 7,
        "inputs": {"x": {"for": {"i": writers}, "dtype": "int32", "size": PART, "data": {"random": "i"}}},
        "buffers": {"b": {"dtype": "int32", "size": size, "depth": depth, **buffer}},
        "kernels": {"put": copies(writers, PART), "get": copies(readers, writers)},
        "outputs": {"y": {"for": {"i": readers}}},
        "links": [
            {"for": {"i": writers}, "from": "x[i]", "to": "put[i].in"},
            {
                "for": {"i": writers},
                "from": "put[i].out",
                "to": "b",
                "write": {"offset": f"{PART} * i", "sizes": [PART]},
            },
            {
                "for": {"i": readers},
                "from": "b",
                "to": "get[i].in",
                "read": {"offset": "i", "sizes": [writers], "strides": [PART]},
            },
            {"for": {"i": readers}, "from": "get[i].out", "to": "y[i]"},
        ],
    }


def assert_gathered(design, simulated, writers, readers):
    assert simulated.finished and not simulated.hazards
    parts = np.stack(
        [design.arrays[f"x[{n}]"].feed.take(0, 7 * PART).reshape(7, PART) for n in range(writers)], 1
    )
    for n in range(readers):
        np.testing.assert_array_equal(arrays_of(simulated)[f"y[{n}]"], parts[:, :, n])


def assert_routable(design, machine):
    edges = Counter(edge for stream in design.streams.values() for edge in stream.route)
    for edge, count in edges.items():
        assert count <= getattr(machine.kind(edge[0]).switch, Tile.direction(*edge)), edge


@pytest.mark.parametrize(
    ("writers", "readers", "depth"),
    [(1, 3, 2), (3, 1, 1), (3, 1, 3), (2, 2, 1), (3, 3, 2), (6, 6, 2), (8, 9, 1)],
)
def test_a_late_writer_or_reader_changes_no_data(writers, readers, depth, tmp_path):
    mapped = prepare("aie", write(tmp_path, shared_buffer(writers, readers, depth)))
    design = mapped.design
    assert_routable(design, mapped.machine)
    acquirers = {(op.lock, actor) for actor, op, _ in design.operations() if isinstance(op, Acquire)}
    assert len(acquirers) == len(design.locks)
    ports = [name for name, actor in design.actors.items() if actor.owner == "b"]
    for late in [ports[:1], ports[writers - 1 : writers], ports[-1:], [ports[writers - 1], ports[writers]]]:
        delayed = {
            name: replace(design.actors[name], timing=design.actors[name].timing._replace(wake=5000))
            for name in late
        }
        simulated = simulate(replace(design, actors={**design.actors, **delayed}))
        assert simulated.cycles > 5000
        assert_gathered(design, simulated, writers, readers)


def test_six_writers_take_a_way_round(tmp_path):
    design = prepare(
        "aie", write(tmp_path, shared_buffer(6, 1, 1, at=[10, 2]) | {"borrow_neighbours": False})
    ).design
    last_hops = [s.route[-1] for s in design.streams.values() if s.owner.endswith("-> b")]
    assert Counter(Tile.direction(*hop) for hop in last_hops) == {"south": 4, "north": 2}
    assert {actor.tile for actor in design.actors.values() if actor.owner == "b"} == {Tile(10, 2)}


def test_a_seventh_reader_borrows_a_channel_if_it_may(tmp_path):
    workload = shared_buffer(1, 7, 1)
    design = prepare("aie", write(tmp_path, workload)).design
    borrowed = [a for a in design.actors.values() if a.owner == "b" and a.tile != design.memories["b"].tile]
    assert len(borrowed) == 1 and borrowed[0].number < 4
    (fault,) = found(check(tmp_path, workload | {"borrow_neighbours": False}), "channels")
    assert (fault["needed"], fault["available"]) == (7, 6) and "`b->get[6].in`" in fault["message"]


def test_a_large_buffer_spans_neighbouring_tiles(tmp_path):
    workload = """
        params: {WORDS: 300000}
        inputs: {x: {dtype: int32, size: WORDS, data: ramp}}
        buffers: {b: {dtype: int32, size: WORDS}}
        outputs: {y: {expect: ramp}}
        links: [x -> b, b -> y]
    """
    assert succeeded(run(tmp_path, workload)).report["resources"]["memory_tiles"] == 3
    (fault,) = found(check(tmp_path, workload, set={"WORDS": 400_000}), "memory")
    assert (fault["needed"], fault["available"]) == (1_600_000, 3 * 512 * 1024)


def pipeline(sizes, at=(), depth=2, **top):
    names = [f"k{n}" for n in range(len(sizes))]
    kernels = {
        name: {"use": "copy", "with": {"dtype": "int32", "size": size}}
        for name, size in zip(names, sizes, strict=True)
    }
    for name, tile in zip(names, at, strict=False):
        kernels[name]["at"] = tile
    hops = zip(
        ["x", *(f"{name}.out" for name in names)], [*(f"{name}.in" for name in names), "y"], strict=True
    )
    return {
        "iterations": 4,
        "inputs": {"x": {"dtype": "int32", "size": int(np.lcm.reduce(sizes)) * 2, "data": "ramp"}},
        "kernels": kernels,
        "outputs": {"y": {"expect": "ramp"}},
        "links": [{"from": source, "to": target, "depth": depth} for source, target in hops],
        **top,
    }


@pytest.mark.parametrize(
    ("sizes", "at", "channels"),
    [
        ([64] * 12, [], 2),
        ([64, 64], [[5, 4], [6, 4]], 2),
        ([64, 64], [[5, 4], [4, 4]], 2),
        ([64, 64], [[5, 4], [7, 4]], 4),
        ([64, 96], [[5, 4], [6, 4]], 4),
    ],
)
def test_neighbours_with_equal_blocks_share_memory(sizes, at, channels, tmp_path):
    report = succeeded(run(tmp_path, pipeline(sizes, at))).report
    assert len(report["channels"]) == channels
    assert [kernel["tile"] for kernel in report["kernels"].values()][: len(at)] == at


def test_a_core_never_reaches_east(tmp_path):
    design = prepare("aie", write(tmp_path, pipeline([64, 64], [[6, 4], [5, 4]]))).design
    assert design.memories["k0.out.0"].tile == Tile(5, 4)


def test_large_blocks_borrow_a_neighbours_memory(tmp_path):
    resources = succeeded(run(tmp_path, pipeline([8192]))).report["resources"]
    assert (resources["compute_tiles"], resources["borrowed_tiles"]) == (1, 2)
    (fault,) = found(check(tmp_path, pipeline([4096], borrow_neighbours=False)), "memory")
    assert (fault["needed"], fault["available"]) == (65536 + 1024, 65536) and "`depth: 1`" in fault["message"]


def test_kernels_that_share_a_core_take_turns(tmp_path):
    workload = pipeline([64, 64, 96], [[5, 4]] * 3)
    for cycles, kernel in zip([1000, 2000, 3000], workload["kernels"].values(), strict=True):
        kernel["cycles"] = cycles
    report = succeeded(run(tmp_path, workload)).report
    assert report["resources"]["compute_tiles"] == 1
    assert [kernel["busy"] for kernel in report["kernels"].values()] == [24 * 1000, 24 * 2000, 16 * 3000]
    assert report["period_cycles"] == pytest.approx(6 * 1000 + 6 * 2000 + 4 * 3000, rel=0.02)


def test_operands_that_are_used_together_lie_in_different_banks(tmp_path):
    path = write(tmp_path, pipeline([1024]))
    design = prepare("aie", path).design
    for copy in "01":
        pairs = {design.memories[f"k0.{port}.{copy}"].address // 16384 for port in ("in", "out")}
        assert len(pairs) == 2
    apart, together = (
        succeeded(run(tmp_path, pipeline([1024]), set={"machine.compute.bank_pair": size})).report["kernels"][
            "k0"
        ]
        for size in ("16 kB", "64 kB")
    )
    assert together["stalls"]["memory"] > apart["stalls"]["memory"] + 100 * together["calls"]


def test_a_full_array_maps_and_routes(tmp_path):
    workload = """
        inputs: {x: {for: {p: 76}, dtype: int32, size: 96, data: ramp}}
        kernels: {k: {for: {p: 76, s: 4}, use: copy, with: {dtype: int32, size: 32 + 16 * (s % 2)}}}
        outputs: {y: {for: {p: 76}, expect: ramp}}
        links:
          - {for: {p: 76}, from: "x[p]", to: "k[p, 0].in"}
          - {for: {p: 76, s: 3}, from: "k[p, s].out", to: "k[p, s + 1].in"}
          - {for: {p: 76}, from: "k[p, 3].out", to: "y[p]"}
    """
    mapped = prepare("aie", write(tmp_path, workload))
    assert_routable(mapped.design, mapped.machine)
    assert succeeded(run(tmp_path, workload)).report["resources"]["compute_tiles"] == 304


def test_mapping_is_deterministic():
    first, second = (prepare("aie", "gemm") for _ in range(2))
    assert emit(first.design, None) == emit(second.design, None)
    assert [s.route for s in first.design.streams.values()] == [
        s.route for s in second.design.streams.values()
    ]


def test_a_route_takes_its_hops_time(tmp_path):
    def latency(row):
        workload = pipeline([16], [[10, row]])
        workload["inputs"]["x"]["at"] = workload["outputs"]["y"]["at"] = [10, 0]
        return run(tmp_path, workload).report["latency_cycles"]

    assert latency(8) - latency(3) == 2 * 5 * 4


def test_core_streams_keep_the_steppers_time(tmp_path):
    workload = """
        iterations: 2
        inputs: {x: {dtype: int16, size: 128, data: ramp, bits: 32, clock: 500 MHz}}
        kernels: {fir: {for: {i: 2}, use: fir, with: {dtype: int16, size: 64, taps: [1, 2, 3], io: stream}}}
        outputs: {y: {bits: 32, clock: 750 MHz}}
        links: ["x -> fir[0].in", "fir[0].out -> fir[1].in", "fir[1].out -> y"]
    """
    result = succeeded(run(tmp_path, workload))
    once = np.convolve(np.arange(256), [1, 2, 3])[:256]
    np.testing.assert_array_equal(result.outputs["y"].reshape(-1), np.convolve(once, [1, 2, 3])[:256])
    stepper = Stepper(prepare("aie", write(tmp_path, workload)).design)
    assert stepper.run()[-1] == result.report["cycles"]
    assert stepper.spent["fir[1]"]["stream"] == result.report["kernels"]["fir[1]"]["stalls"]["stream"] > 0


@pytest.mark.parametrize(
    ("workload", "settings", "cores"),
    [
        ("gemm", {"ROWS": 8, "COLS": 8}, 64),
        ("gemm", {"COLS": 16, "N": 1024}, 64),
        (ROOT / "benchmarks/workloads/chains.yaml", {}, 304),
    ],
)
def test_crowded_arrays_are_routed_within_the_switches_ports(workload, settings, cores):
    mapped = prepare("aie", workload, settings)
    assert len(mapped.design.kernels) == cores
    carried = Counter(edge for stream in mapped.design.streams.values() for edge in stream.route)
    for edge, streams in carried.items():
        assert streams <= getattr(mapped.machine.kind(edge[0]).switch, Tile.direction(*edge))


@pytest.mark.parametrize("file", ["gold.npy", "./in.npy", "z.npy"])
def test_an_output_never_overwrites_what_the_workload_uses(file, tmp_path):
    workload = {
        "inputs": {"x": {"dtype": "int32", "size": 8, "data": "in.npy"}},
        "outputs": {"z": {"file": "z.npy"}, "y": {"file": file, "expect": "gold.npy"}},
        "links": [{"from": "x", "to": ["y", "z"]}],
    }
    np.save(tmp_path / "in.npy", np.arange(8))
    np.save(tmp_path / "gold.npy", np.ones(8))
    assert "would overwrite" in found(run(tmp_path, workload), "duplicate")[0]["message"]
    assert np.load(tmp_path / "gold.npy").tolist() == [1] * 8


def test_a_packet_id_fits_five_bits(tmp_path):
    ports = {"inputs": {"x": {"dtype": "int32", "size": 8}}, "outputs": {"y": {}}}
    last, past = (
        check(tmp_path, ports | {"links": [{"from": "x", "to": "y", "packet": n}]}) for n in (31, 32)
    )
    assert last.status == "ok"
    assert [(each["needed"], each["available"]) for each in found(past, "field")] == [(32, 31)]
