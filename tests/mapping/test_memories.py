"""Buffers may lie in DRAM, and blocks and stacks in neighbouring tiles."""

import numpy as np
import pytest

from tests.frontends.tiles.test_round_trip import round_trip
from tests.helpers import check, errors, found, run, succeeded, write
from tilesim.machine.model import Tile
from tilesim.search.candidate import prepare


def through_dram(side, writers=1, depth=1):
    part = side * side // writers
    return {
        "iterations": 5,
        "inputs": {"x": {"for": {"i": writers}, "dtype": "int32", "size": part, "data": "ramp"}},
        "buffers": {"b": {"dtype": "int32", "size": side * side, "depth": depth, "via": "dram"}},
        "outputs": {"y": {"shape": [side, side]}},
        "links": [
            {
                "for": {"i": writers},
                "from": "x[i]",
                "to": "b",
                "write": {"offset": f"i * {part}", "sizes": [part]},
            },
            {"from": "b", "to": "y", "read": {"sizes": [side, side], "strides": [1, side]}},
        ],
    }


@pytest.mark.parametrize(("machine", "writers", "depth"), [("npu1", 1, 1), ("npu2", 4, 2), ("aie", 2, 3)])
def test_a_buffer_in_dram_transposes(machine, writers, depth, tmp_path):
    result = round_trip(tmp_path, write(tmp_path, through_dram(32, writers, depth)), machine, {})
    parts = np.arange(5 * 1024 // writers).reshape(5, 1, -1).repeat(writers, 1)
    np.testing.assert_array_equal(result.outputs["y"], parts.reshape(5, 32, 32).transpose(0, 2, 1))
    assert result.report["resources"]["memory_bytes"] == 0


def test_a_buffer_in_dram_is_larger_than_any_tile_and_pays_the_latencies(tmp_path):
    settings = {"machine.host.command_cycles": 100, "machine.interface.dram.read_latency": 5000}
    settings["machine.interface.dram.read_efficiency"] = 1
    report = succeeded(run(tmp_path, through_dram(1000), "npu1", set=settings, timing_only=True)).report
    # Its one copy is written and then read, a word a cycle, and each read waits for DRAM anew.
    assert 2 * 10**6 + 5000 < report["period_cycles"] < 2 * 10**6 + 12_000


def sketch(at, inputs, outputs):
    def ports(sizes):
        return {name: {"dtype": "int8", "size": size * 1024} for name, size in sizes.items()}

    return {"at": at, "in": ports(inputs), "out": ports(outputs), "cycles": 10}


def test_a_stack_moves_next_door_when_three_ports_fill_the_tile(tmp_path):
    """The array is two tiles, and the other has room for the stack but for no port."""
    settings = {"machine.columns": 1, "machine.compute.rows": 2}
    workload = {
        "inputs": {name: {"dtype": "int8", "size": 14 * 1024} for name in "ab"},
        "kernels": {"k": sketch([0, 2], {"a": 14, "b": 14}, {"c": 4})},
        "memories": {"taken": {"at": [0, 3], "dtype": "int8", "size": 60 * 1024}},
        "outputs": {"c": {}},
        "links": ["a -> k.a", "b -> k.b", "k.c -> c"],
    }
    path = write(tmp_path, workload)
    assert prepare("npu1", path, settings).design.actors["k"].stack_tile == Tile(0, 3)
    round_trip(tmp_path, path, "npu1", settings)
    assert errors(check(tmp_path, workload | {"borrow_neighbours": False}, "npu1", set=settings)) == [
        "memory"
    ]


def test_the_copies_that_two_cores_share_may_lie_in_different_tiles(tmp_path):
    workload = {
        "inputs": {"x": {"dtype": "int8", "size": 1024}},
        "kernels": {"p": sketch([0, 2], {"x": 1}, {"y": 40}), "q": sketch([0, 3], {"x": 40}, {"y": 1})},
        "outputs": {"y": {}},
        "links": ["x -> p.x", "p.y -> q.x", "q.y -> y"],
    }
    path = write(tmp_path, workload)
    memories = prepare("npu1", path).design.memories
    assert {memories[f"p.y.{copy}"].tile for copy in (0, 1)} == {Tile(0, 2), Tile(0, 3)}
    round_trip(tmp_path, path, "npu1", {})


BETWEEN_CHANNELS = """
    iterations: 2
    inputs: {x: {dtype: int32, size: 256, data: ramp}}
    outputs: {y: {dtype: int32, size: 256, expect: ramp}}
    kernels: {k: {use: copy, with: {dtype: int32, size: 64}}}
    channels:
      send: {at: [0, 0], direction: mm2s}
      collect: {at: [0, 0], direction: s2mm}
    links: [send -> k.in, k.out -> collect]
    host: {steps: [{push: send, descriptors: {memory: x}}, {push: collect, descriptors: {memory: y}}, wait: collect]}
"""


def test_a_kernel_fires_as_often_as_the_host_feeds_it(tmp_path):
    assert succeeded(run(tmp_path, BETWEEN_CHANNELS, "npu1")).report["kernels"]["k"]["calls"] == 8


def test_endless_channels_leave_the_firings_to_the_user(tmp_path):
    workload = BETWEEN_CHANNELS.partition("    host:")[0]
    for way, memory in ("mm2s", "x"), ("s2mm", "y"):
        workload = workload.replace(way, f"{way}, repeat: forever, descriptors: {{memory: {memory}}}")
    stuck = run(tmp_path, workload, "npu1")
    assert stuck.status == "deadlock" and "`firings: 1`" in found(stuck, "rate")[0]["message"]
    succeeded(run(tmp_path, workload.replace("use: copy", "use: copy, firings: 4"), "npu1"))
