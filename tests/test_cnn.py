"""The convolutional workloads against NumPy."""

import numpy as np
import pytest
import yaml
from numpy.lib.stride_tricks import sliding_window_view

import tilesim
from tests.helpers import WORKLOADS, bfloat16, found, random_bfloat16, random_integers, run, succeeded

FRAMES = 2
ULP = 2.0**-7  # bfloat16 keeps 8 significant bits


def layer(images, weights, bias):
    """6x6 convolution at stride 2, ReLU and 2x2 max-pool, in float64 on [frame, row, column, channel]."""
    windows = sliding_window_view(images, (6, 6), axis=(1, 2))[:, ::2, ::2]
    sums = np.maximum(np.tensordot(windows, weights, axes=([3, 4, 5], [1, 2, 3])) + bias, 0)
    frames, rows, columns, filters = sums.shape
    return sums.reshape(frames, rows // 2, 2, columns // 2, 2, filters).max(axis=(2, 4))


def assert_rounded(got, exact, steps=0.5):
    """Within so many bfloat16 steps of the exact value, give or take the error of a float32 sum."""
    np.testing.assert_allclose(got, exact, rtol=steps * ULP, atol=1e-4)


@pytest.fixture(scope="module")
def features():
    images = random_integers(1, 0, 1, FRAMES, 196, 580, 1).astype(np.float64)
    return layer(images, random_bfloat16(2, -1, 1, 16, 1, 6, 6), random_bfloat16(3, -1, 1, 16))


@pytest.fixture(scope="module")
def fused():
    return succeeded(tilesim.run("aie", "conv_pool", iterations=1))


def test_every_layer_of_the_cnn(features, tmp_path):
    workload = yaml.safe_load((WORKLOADS / "cnn.yaml").read_text())
    for name, source in {"first": "pooled", "second": "conv2.out", "scores": "logits"}.items():
        workload["outputs"][name] = {}
        workload["links"].append(f"{source} -> {name}")
    got = succeeded(run(tmp_path, workload, iterations=FRAMES)).outputs
    first, second = got["first"].reshape(FRAMES, 48, 144, 16), got["second"].reshape(FRAMES, 11, 35, 16)

    assert_rounded(first, features)
    weights, bias = random_bfloat16(4, -1 / 16, 1 / 16, 16, 16, 6, 6), random_bfloat16(5, -1, 1, 16)
    assert_rounded(second, layer(first.astype(np.float64), weights, bias))
    weights = np.concatenate([random_bfloat16(10 + p, -1 / 64, 1 / 64, 2, 6160) for p in range(5)])
    bias = np.concatenate([random_bfloat16(20 + p, -1, 1, 2) for p in range(5)])
    assert_rounded(got["scores"], got["second"] @ weights.T + bias)
    powers = np.exp(got["scores"].astype(np.float64))
    assert_rounded(got["classes"], powers / powers.sum(axis=1, keepdims=True), steps=2)

    plain = succeeded(tilesim.run("aie", "cnn", iterations=FRAMES))
    np.testing.assert_array_equal(plain.outputs["classes"], got["classes"])
    assert (first > 0).mean() > 0.2 and (second > 0).mean() > 0.2 and got["classes"].max() < 0.99


def test_the_tuned_cnn_gives_the_same_classes_faster():
    plain, tuned = (succeeded(tilesim.run("aie", name)).report for name in ("cnn", "cnn_tuned"))
    assert tuned["outputs"] == plain["outputs"] and tuned["period_cycles"] < plain["period_cycles"] / 28


def test_the_reset_rounding_mode_floors(fused, features):
    got, exact = fused.outputs["features"], features[:1]
    assert_rounded(got, exact, steps=1)
    assert (got <= exact + 1e-4).all() and (got != bfloat16(exact)).any()


@pytest.mark.parametrize("copies", [1, 3, 4, 6])
def test_any_number_of_copies_gives_the_same_features(copies, fused):
    result = succeeded(tilesim.run("aie", "conv_pool", set={"COPIES": copies}, iterations=1))
    assert result.report["outputs"] == fused.report["outputs"]
    assert result.report["resources"]["compute_tiles"] == copies
    assert sum(kernel["calls"] for kernel in result.report["kernels"].values()) == 144 * 48


def test_fusing_saves_memory_and_time_and_changes_no_feature(fused):
    unfused = succeeded(tilesim.run("aie", "conv_unfused", iterations=1)).report
    assert unfused["outputs"] == fused.report["outputs"]
    assert (unfused["resources"]["memory_tiles"], fused.report["resources"]["memory_tiles"]) == (3, 2)
    assert unfused["latency_cycles"] > 2 * fused.report["latency_cycles"]


def test_the_binary_kernel_takes_longer_on_a_brighter_image(fused):
    lit, black = (succeeded(tilesim.run("aie", "conv_binary", set={"LIT": n}, iterations=1)) for n in (1, 0))
    assert lit.report["outputs"] == fused.report["outputs"]
    assert lit.report["cycles"] > black.report["cycles"]
    found(tilesim.run("aie", "conv_binary", iterations=1, timing_only=True), "assumed")


def test_timing_only_counts_the_same_cycles(fused):
    report = tilesim.run("aie", "conv_pool", iterations=1, timing_only=True).report
    for key in "cycles", "latency_cycles", "kernels", "channels", "locks":
        assert report[key] == fused.report[key]
    assert report["outputs"]["features"]["sha256"] is None
