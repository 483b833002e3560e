"""The ways in which nodes connect: rates, `hold`, `overlap`, run-time parameters, packets and padding."""

import numpy as np
import pytest
import yaml

import tilesim
from tests.helpers import WORKLOADS, check, errors, found, run, succeeded, write
from tests.random_designs import random_workload
from tilesim.frontends.tiles.writer import emit
from tilesim.search.candidate import prepare


def block(size, **more):
    return {"dtype": "int32", "size": size, **more}


def copying(size):
    return {"use": "copy", "with": block(size)}


def overlapping(history, depth, firings):
    return {
        "iterations": 5,
        "inputs": {"x": block(6 * firings + (10 if history == "restart" else 0), data="ramp")},
        "kernels": {"k": copying(16)},
        "outputs": {"y": {"shape": [firings, 16]}},
        "links": [
            {"from": "x", "to": "k.in", "overlap": 10, "history": history, "depth": depth},
            "k.out -> y",
        ],
    }


def holding(hold, blocks, through=None, **port):
    """Adds a held block `w` to each of 12 blocks of `x`."""
    links = [{"from": "w", "to": "k.b", "hold": hold}]
    if through:
        links = [{"from": "w", "to": "staged", "hold": hold}, "staged -> k.b"]
    return {
        "iterations": 3,
        "inputs": {"x": block(12 * 16), "w": block(blocks * 16, data="ramp", **port)},
        "buffers": {"staged": block(16, depth=through)} if through else {},
        "kernels": {"k": {"use": "add", "with": block(16)}},
        "outputs": {"y": {}},
        "links": ["x -> k.a", *links, "k.out -> y"],
    }


HOLDS = [
    holding(hold, blocks, through)
    for hold, blocks in [(4, 3), (12, 1), ("run", 1)]
    for through in (None, 1, 2)
]
HOLDS += [holding(4, 3, via="rtp"), holding("run", 1, via="rtp"), holding("run", 1, via="dram")]


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("firings", [1, 4, 5])
def test_overlap_repeats_the_end_of_the_block_before(depth, firings, tmp_path):
    carried = succeeded(run(tmp_path, overlapping("carry", depth, firings))).outputs["y"]
    stream = np.concatenate([np.zeros(10), np.arange(5 * 6 * firings)])
    np.testing.assert_array_equal(carried.reshape(-1, 16), [stream[6 * n :][:16] for n in range(5 * firings)])
    restarted = succeeded(run(tmp_path, overlapping("restart", depth, firings))).outputs["y"]
    frames = np.arange(5 * (10 + 6 * firings)).reshape(5, -1)
    np.testing.assert_array_equal(
        restarted, [[frame[6 * n :][:16] for n in range(firings)] for frame in frames]
    )


@pytest.mark.parametrize("workload", HOLDS)
def test_hold_keeps_a_block(workload, tmp_path):
    hold = workload["links"][1]["hold"]
    got = succeeded(run(tmp_path, workload)).outputs["y"].reshape(36, 16)
    np.testing.assert_array_equal(
        got, np.arange(36 * 16).reshape(36, 16)[np.arange(36) // (36 if hold == "run" else hold)]
    )


def test_weights_may_pass_through_a_kernel_once(tmp_path):
    workload = holding("run", 1)
    workload["kernels"]["stage"] = copying(8)
    workload["links"][1:2] = ["w -> stage.in", {"from": "stage.out", "to": "k.b", "hold": "run"}]
    result = succeeded(run(tmp_path, workload))
    assert result.report["kernels"]["stage"]["calls"] == 2
    np.testing.assert_array_equal(result.outputs["y"].reshape(36, 16), [np.arange(16)] * 36)


def test_a_run_time_parameter_takes_no_channel_and_need_not_be_a_word(tmp_path):
    (tmp_path / "gain.py").write_text(
        "from tilesim.dsl import *\n"
        "@kernel\n"
        "def scale(k):\n"
        "    x, gain, y = k.input('x', int16, 32), k.input('gain', int16, 1), k.output('y', int16, 32)\n"
        "    y.store(0, mul(x.load(0, 32), gain.load(0, 1).broadcast(32)).narrow(int16))\n"
    )
    workload = """
        iterations: 3
        inputs:
          x: {dtype: int16, size: 64, data: ramp}
          gain: {dtype: int16, size: 1, data: [2, -3, 5], via: rtp}
        kernels: {k: {use: "gain.py:scale"}}
        outputs: {y: {}}
        links: [x -> k.x, {from: gain, to: k.gain, hold: 2}, k.y -> y]
    """
    result = succeeded(run(tmp_path, workload))
    np.testing.assert_array_equal(result.outputs["y"], np.arange(192).reshape(3, 64) * [[2], [-3], [5]])
    assert list(result.report["channels"]) == ["k.x", "k.y"]
    assert_same_when_emitted(tmp_path, write(tmp_path, workload))


PADDED = """
    iterations: 2
    inputs: {x: {dtype: int8, size: 5, pad: 3, data: ramp}}
    kernels: {k: {use: copy, with: {dtype: int8, size: 8}}}
    outputs: {y: {shape: [7], pad: 1}}
    links: [x -> k.in, k.out -> y]
"""


def test_ports_pad_to_whole_words(tmp_path):
    assert succeeded(run(tmp_path, PADDED)).outputs["y"].tolist() == [
        [0, 1, 2, 3, 4, 0, 0],
        [5, 6, 7, 8, 9, 0, 0],
    ]


PACKETS = """
    memories: {m: {for: {i: 2}, at: [5, 3 + i], dtype: int32, size: 4, data: [i, i, i, i]}}
    channels:
      send:
        for: {i: 2}
        at: [5, 3 + i]
        direction: mm2s
        descriptors: [{memory: "m[i]", packet: 0}, {memory: "m[i]", sizes: 2, packet: 1}]
    outputs: {y: {for: {p: 2}, dtype: int32, size: 8 - 4 * p}}
    links: [{for: {i: 2, p: 2}, from: "send[i]", to: "y[p]", packet: p}]
"""


def test_packets_merge_and_split(tmp_path):
    outputs = succeeded(run(tmp_path, PACKETS)).outputs
    assert (outputs["y[0]"].tolist(), outputs["y[1]"].tolist()) == ([[0] * 4 + [1] * 4], [[0, 0, 1, 1]])


def test_rates_follow_from_the_sizes(tmp_path):
    workload = """
        inputs: {x: {dtype: int32, size: 384}}
        kernels:
          a: {use: copy, with: {dtype: int32, size: 128}, firings: 3}
          b: {use: copy, with: {dtype: int32, size: 192}}
          source: {out: {y: {dtype: int32, size: 6}}, cycles: 1}
          sink: {use: copy, with: {dtype: int32, size: 4}}
        outputs: {y: {}, z: {}}
        links: [x -> a.in, a.out -> b.in, b.out -> y, source.y -> sink.in, sink.out -> z]
    """
    nodes = check(tmp_path, workload).report["nodes"]
    assert {name: node["runs"] for name, node in nodes.items()} == {"a": 3, "b": 2, "source": 2, "sink": 3}


def test_a_fraction_is_refused_once_and_names_both_sizes(tmp_path):
    workload = {
        "inputs": {"x": block(100)},
        "buffers": {"b": block(64)},
        "kernels": {"k": copying(64)},
        "outputs": {"y": {}},
        "links": ["x -> b", "b -> k.in", "k.out -> y"],
    }
    result = check(tmp_path, workload)
    assert (result.status, errors(result)) == ("refused", ["rate"])
    assert found(result, "rate")[0]["message"] == (
        "rates don't balance: `x` puts 100 elements on `x -> b`, but `b` takes 64 at a time, which makes 1.5625; "
        "the nearest that balances is 128"
    )


def test_two_inputs_must_agree_on_the_firings(tmp_path):
    (fault,) = found(check(tmp_path, holding(1, 3)), "rate")
    assert (fault["needed"], fault["available"]) == (192, 48) and "`hold`" in fault["message"]


def assert_same_when_emitted(folder, path, settings=None):
    settings = settings or {}
    mapped = prepare("aie", path, settings)
    text = emit(mapped.design, folder)
    assert "buffers" not in yaml.safe_load(text)
    machine = {name: value for name, value in settings.items() if name.startswith("machine.")}

    before = succeeded(tilesim.run("aie", path, set=settings)).report
    after = succeeded(tilesim.run("aie", write(folder, text, "emitted.yaml"), set=machine)).report
    for key in "cycles", "latency_cycles", "period_cycles", "outputs", "resources":
        assert after[key] == before[key], key


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("cnn", {}),
        ("fc", {}),
        ("sketch", {}),
        ("handover", {"WRITERS": 3}),
        ("fft", {"KER_ILV": 1, "PORTS": 4}),
        ("gemm", {"M": 256, "N": 512, "K": 128, "DTYPE": "int16"}),
        ("gemm_cascade", {"M": 128, "N": 128}),
    ],
)
def test_emitted_workloads_give_the_same_cycles_and_data(name, settings, tmp_path):
    assert_same_when_emitted(tmp_path, WORKLOADS / f"{name}.yaml", settings)


SPANNING = {
    "inputs": {"x": block(100_000, data="ramp")},
    "buffers": {"b": block(100_000, depth=3)},
    "outputs": {"y": {}},
    "links": ["x -> b", {"from": "b", "to": "y", "read": {"tiling_dimension": [40], "offset": [-8]}}],
}


@pytest.mark.parametrize(
    "workload", [*HOLDS, overlapping("restart", 2, 5), overlapping("carry", 3, 4), PADDED, PACKETS, SPANNING]
)
def test_every_kind_of_link_can_be_emitted(workload, tmp_path):
    assert_same_when_emitted(tmp_path, write(tmp_path, workload))


@pytest.mark.parametrize("seed", range(10))
def test_random_designs_can_be_emitted(seed, tmp_path):
    workload, settings = random_workload(seed)
    assert_same_when_emitted(tmp_path, write(tmp_path, workload), settings)
