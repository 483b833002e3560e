"""A workload of layers is read, reported by layer, and refused where it makes no sense."""

import numpy as np
import pytest

import tilesim
from tests.helpers import check, found, random_bfloat16, random_integers, succeeded


def decoder_step(layers, width, heads, kv_heads, head, hidden, vocabulary, context):
    """This is llm.yaml with 4-bit weights, in NumPy."""

    def linear(x, seed, filters):
        scales = random_bfloat16(4, 0.1 / 7, 0.2 / 7, filters, len(x) // 32)
        return (random_integers(seed, -7, 7, filters, len(x)) * scales.repeat(32, 1)) @ x

    def norm(x, seed):
        return x / np.sqrt((x**2).mean() + 1e-5) * random_bfloat16(seed, 0.5, 1.5, width)

    (token,), turns = random_integers(1, 0, vocabulary - 1, 1), random_bfloat16(2, -1, 1, 2, head // 2)
    x, q, kv = random_bfloat16(3, -1, 1, vocabulary, width)[token], heads * head, kv_heads * head
    for seed in range(0, 100 * layers, 100):
        qkv = linear(norm(x, seed + 10), seed + 11, q + 2 * kv)
        turned = ([1, 1j] @ qkv[: q + kv].reshape(-1, 2, head // 2)) * ([1, 1j] @ turns)
        turned = np.concatenate([turned.real, turned.imag], 1)
        keys, values = (
            np.append(random_bfloat16(seed + n, -1, 1, context - 1, kv), new).reshape(context, kv_heads, head)
            for n, new in ((12, turned[heads:]), (13, qkv[q + kv :]))
        )
        powers = np.exp(
            np.einsum("gqd,tgd->gqt", turned[:heads].reshape(kv_heads, -1, head), keys) / head**0.5
        )
        mixed = np.einsum("gqt,tgd->gqd", powers / powers.sum(-1, keepdims=True), values)
        x = x + linear(mixed.ravel(), seed + 14, width)
        gate, up = (linear(norm(x, seed + 15), seed + n, hidden) for n in (16, 17))
        x = x + linear(gate / (1 + np.exp(-gate)) * up, seed + 18, width)
    return linear(norm(x, 5), 6, vocabulary)


@pytest.fixture(scope="module")
def llm():
    return succeeded(tilesim.run("npu2", "llm"))


def test_the_decoder_equals_numpy(llm):
    expected = decoder_step(2, 128, 4, 2, 32, 256, 512, 64)
    assert np.abs(llm.outputs["next"].ravel() - expected).max() < 0.02 * np.abs(expected).max()
    assert llm.report["outputs"]["next"]["printed"] == [[llm.outputs["next"].argmax()]]


def test_the_layers_add_up_to_the_run(llm):
    report, layers = llm.report, llm.report["layers"]
    assert sum(layer["cycles"] or 0 for layer in layers.values()) == pytest.approx(report["cycles"], abs=2)
    assert report["tokens_per_second"] == pytest.approx(report["clock_hz"] / report["cycles"])
    assert "tokens/s" in str(llm) and layers["x"]["host_bytes"] == 2 * 128
    assert layers["logits"]["macs"] == 128 * 512
    moved = sum(
        4 * channel["words"] for name, channel in report["channels"].items() if name.endswith(".dram")
    )
    assert sum(layer["dram_bytes"] for layer in layers.values()) == moved


def gemv(filters=4096):
    layer = {"use": "matmul", "in": "x", "filters": filters, "weights": {"random": 1}}
    return {"inputs": {"x": {"shape": 2048}}, "layers": {"y": layer}, "outputs": {"y": "y"}}


def test_a_matrix_that_is_read_once_goes_at_drams_pace():
    report = succeeded(
        tilesim.run("npu2", gemv(), timing_only=True, set={"machine.interface.dram.bandwidth": "10 GB/s"})
    ).report
    assert report["layers"]["y"]["bound"] == report["limited_by"]["kind"] == "dram"
    assert report["cycles"] / report["clock_hz"] == pytest.approx(2 * 2048 * 4096 / 10e9, rel=0.1)


def test_changing_over_costs_what_the_machine_says():
    free, dear = (
        tilesim.run("npu2", "llm", timing_only=True, set={"machine.host.descriptor_cycles": cycles}).report
        for cycles in (0, 1000)
    )
    costs = [sum(layer["changeover_cycles"] for layer in each["layers"].values()) for each in (free, dear)]
    assert costs[1] - costs[0] > 100_000 and dear["cycles"] > costs[1]


def test_kernels_that_do_not_fit_program_memory_together_are_reloaded():
    small = {"machine.core.program_memory": "6 kB", "machine.host.reload_time": "5 us"}
    roomy, cramped = (
        succeeded(tilesim.run("npu2", "llm", timing_only=True, set=each)).report for each in ({}, small)
    )
    extra = [
        a["changeover_cycles"] - b["changeover_cycles"]
        for a, b in zip(cramped["layers"].values(), roomy["layers"].values(), strict=True)
    ]
    assert max(extra) == 5 * 1800  # control packets are quicker than writing so many programs


def test_explain_gives_the_report_by_layer():
    result = succeeded(tilesim.explain("npu1", gemv(256)))
    assert result.report["layers"]["y"]["bound"] in str(result) and not result.report["remedies"]


def test_fewer_tiles_are_used_if_the_workload_says():
    assert (
        succeeded(tilesim.run("npu2", gemv(256) | {"tiles": 4}, timing_only=True)).report["resources"][
            "compute_tiles"
        ]
        <= 4
    )


@pytest.mark.parametrize(
    ("layer", "code", "words"),
    [
        ("{use: matmull, in: x}", "unknown-name", "did you mean `matmul`?"),
        ("{use: softmax, in: z}", "unknown-name", "no earlier layer is called `z`"),
        ("{use: add, in: x}", "value", "takes 2"),
        ("{use: add, in: [x, {from: x, sizes: [3, 4]}]}", "value", "don't broadcast"),
        ("{use: matmul, in: [x, x]}", "value", "can't multiply [4, 6] by [4, 6]"),
        ("{use: matmul, in: x, filters: 2, weights: [1, 2]}", "data-length", "for the shape [2, 6]"),
        ("{use: matmul, in: x, filters: 2, weights: zeros, bits: 4}", "value", "need `scales`"),
        ("{use: conv, in: x, filters: 2, weights: zeros, window: 1}", "value", "[batch, row, col, channel]"),
        ("{use: softmax, in: {from: x, sizes: [5, 6]}}", "bounds", "reaches element 29"),
        ("{use: softmax, in: {from: x, sizes: [6, 4], strides: [1, 6]}}", "alignment", "side by side"),
        ("{use: softmax, in: {from: x, sizes: [8, 3]}}", "value", "give `strides`"),
        ("{use: gather, in: x, shape: [2, 2], table: zeros}", "value", "reads only inputs"),
        ("{use: softmax, in: {from: x, sizes: [2, 40000], strides: [0, 0]}}", "alignment", "side by side"),
    ],
)
def test_a_mistake_is_reported_at_its_line(layer, code, words, tmp_path):
    text = f"inputs: {{i: {{shape: [4, 6]}}}}\nlayers:\n  x: {{use: activation, in: i}}\n  y: {layer}\n"
    text += "outputs: {y: y}"
    (fault,) = found(check(tmp_path, text, "npu1"), code)
    assert fault["line"] == 4 and words in fault["message"]


def test_a_row_that_no_core_holds_and_a_machine_with_no_memory_tiles():
    workload = gemv() | {
        "inputs": {"x": {"shape": 50_000}},
        "layers": {"y": {"use": "rope", "in": ["x", "x"]}},
    }
    assert "a row of `y`" in found(tilesim.check("npu1", workload), "memory")[0]["message"]
    assert found(tilesim.check("aie1", gemv()), "machine-kind")
