"""Layers that take turns on the whole array give NumPy's values, at sizes that no tile divides."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tilesim
from tests.helpers import bfloat16, succeeded

RANDOM = np.random.default_rng(0)


def normal(*shape, spread=1.0):
    return bfloat16(RANDOM.normal(0, spread, shape)).astype(np.float32)


def computed(layers, machine="npu1", output=None, **inputs):
    """Each input is one iteration's array, and the result is that of the last layer."""
    workload = {
        "inputs": {name: {"shape": list(x.shape), "data": x} for name, x in inputs.items()},
        "layers": layers,
        "outputs": {"y": output or [*layers][-1]},
    }
    result = succeeded(tilesim.run(machine, workload))
    warnings = {each["code"] for each in result.report["diagnostics"] if each["severity"] != "note"}
    assert warnings <= {"unmodelled"}, str(result)  # small tensors have short rows in DRAM
    return result.outputs["y"][0]


def assert_close(found, expected, steps=1):
    """A bfloat16 has 8 bits, and the error is taken against the largest value."""
    assert found.shape == expected.shape
    assert np.abs(found - expected).max() <= steps * 2**-8 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("machine", "m", "k", "n"),
    [("npu1", 301, 203, 275), ("npu2", 1, 700, 1001), ("npu2", 5, 3, 1), ("aie", 70, 64, 130)],
)
def test_a_product_with_weights(machine, m, k, n):
    x, weights, bias = normal(m, k), normal(n, k), normal(n)
    layer = {"use": "matmul", "in": "x", "filters": n, "weights": weights, "bias": bias, "low": 0}
    assert_close(computed({"fc": layer}, machine, x=x), np.maximum(x @ weights.T + bias, 0))


@pytest.mark.parametrize(
    ("bits", "group", "zeros", "m", "k"),
    [(4, 32, True, 1, 512), (8, None, False, 40, 150), (4, None, True, 3, 70)],
)
def test_quantised_weights(bits, group, zeros, m, k):
    n, groups = 200, k // (group or k)
    q, points = (RANDOM.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (n, size)) for size in (k, groups))
    x, scales = normal(m, k), normal(n, groups)
    layer = {"use": "matmul", "in": "x", "filters": n, "weights": q, "bits": bits, "scales": scales}
    layer |= ({"group": group} if group else {}) | ({"zeros": points} if zeros else {})
    weights = bfloat16((q - zeros * points.repeat(k // groups, 1)) * scales.repeat(k // groups, 1))
    assert_close(computed({"fc": layer}, "npu2", x=x), x @ weights.T)


@pytest.mark.parametrize(("machine", "tokens", "queries"), [("npu1", 37, 37), ("npu2", 300, 2)])
def test_attention_over_heads_that_a_pattern_picks(machine, tokens, queries):
    q, k, v, mask = normal(queries, 3, 20), normal(tokens, 3, 20), normal(tokens, 3, 20), normal(tokens)

    def heads(name, rows):
        return {"from": name, "sizes": [3, rows, 20], "strides": [20, 60, 1]}

    layers = {
        "scores": {
            "use": "matmul",
            "in": [heads("q", queries), heads("k", tokens)],
            "transposed": True,
            "scale": 0.25,
        },
        "masked": {"use": "add", "in": ["scores", "mask"]},
        "shares": {"use": "softmax", "in": "masked"},
        "mixed": {"use": "matmul", "in": ["shares", heads("v", tokens)]},
    }
    powers = np.exp(np.einsum("qhd,thd->hqt", q, k) / 4 + mask)
    expected = np.einsum("hqt,thd->hqd", powers / powers.sum(-1, keepdims=True), v)
    assert_close(computed(layers, machine, q=q, k=k, v=v, mask=mask), expected, steps=6)


def windows(x, window, stride, padding, fill=0, dilation=1):
    """The result is [batch, row, col, channel, tap row, tap col]."""
    padded = np.pad(x, [(0, 0), padding[::2], padding[1::2], (0, 0)], constant_values=fill)
    spans = [(side - 1) * dilation + 1 for side in window]
    return sliding_window_view(padded, spans, (1, 2))[:, ::stride, ::stride, :, ::dilation, ::dilation]


@pytest.mark.parametrize(
    ("shape", "filters", "window", "stride", "padding", "groups", "dilation"),
    [
        ((1, 37, 29, 3), 21, (7, 7), 2, (3, 3, 2, 2), 1, 1),
        ((2, 13, 13, 72), 36, (3, 3), 1, (2, 2, 2, 2), 3, 2),
        ((1, 1, 50, 40), 8, (1, 5), 1, (0, 0, 0, 0), 1, 1),
    ],
)
def test_a_convolution(shape, filters, window, stride, padding, groups, dilation):
    x, weights = normal(*shape), normal(filters, shape[-1] // groups, *window)
    layer = {
        "use": "conv",
        "in": "x",
        "filters": filters,
        "weights": weights,
        "window": window,
        "stride": stride,
    }
    layer |= {"padding": padding, "groups": groups, "dilation": dilation}
    patches = np.split(windows(x, window, stride, padding, 0, dilation), groups, 3)
    parts = [
        np.einsum("brckyx,fkyx->brcf", *pair) for pair in zip(patches, np.split(weights, groups), strict=True)
    ]
    assert_close(computed({"conv": layer}, x=x), np.concatenate(parts, -1))


def test_windows_over_each_channel():
    x, weights, bias = normal(1, 23, 19, 70), normal(70, 3, 3), normal(70)
    layers = {
        "filtered": {
            "use": "depthwise",
            "in": "x",
            "window": 3,
            "padding": 1,
            "weights": weights,
            "bias": bias,
        },
        "peaks": {"use": "max_pool", "in": "filtered", "window": 3, "stride": 2, "padding": 1},
        "means": {"use": "average_pool", "in": "peaks", "window": [12, 2]},
    }
    filtered = np.einsum("brckyx,kyx->brck", windows(x, (3, 3), 1, (1,) * 4), weights) + bias
    peaks = windows(filtered, (3, 3), 2, (1,) * 4, -np.inf).max((-2, -1))
    assert_close(computed(layers, "npu2", x=x), windows(peaks, (12, 2), 1, (0,) * 4).mean((-2, -1)), steps=2)


def test_tensors_are_joined_in_place_or_by_a_copy():
    x, column, table = normal(3, 70, 10), normal(3, 70, 1), normal(3, 70, 5)
    layers = {
        "scaled": {"use": "multiply", "in": ["x", "column"]},
        "table": {"use": "constant", "shape": table.shape, "data": table},
        "joined": {"use": "concat", "in": ["scaled", "x", "scaled", "table"], "axis": 2},
        "framed": {"use": "pad", "in": "joined", "before": [0, 1, 0], "after": [1, 0, 0], "value": 2},
        "normal": {"use": "rms_norm", "in": "framed"},
    }
    joined = np.concatenate([x * column, x, x * column, table], 2)
    framed = np.pad(joined, [(0, 1), (1, 0), (0, 0)], constant_values=2)
    found = computed(
        layers,
        output={"from": "normal", "sizes": [35, 4, 71], "strides": [1, 71 * 36, 36]},
        x=x,
        column=column,
    )
    assert_close(found, (framed / np.sqrt((framed**2).mean(-1, keepdims=True))).transpose(2, 0, 1), steps=3)


def test_rows_that_no_core_holds():
    x, gain, hidden = (
        bfloat16(normal(3, 5001, spread=3) + 1),
        normal(5001),
        np.float32([[0], [0], [-(2.0**122)]]),
    )
    layers = {
        "normal": {"use": "layer_norm", "in": "x", "gain": gain, "bias": gain},
        "masked": {"use": "add", "in": ["normal", "hidden"]},
        "shares": {"use": "softmax", "in": "masked"},
    }
    normals = computed(layers, output="normal", x=x, hidden=hidden)
    assert_close(normals, (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True) * gain + gain, steps=3)
    powers = np.exp(normals)
    assert_close(
        computed(layers, x=x, hidden=hidden), powers / powers.sum(1, keepdims=True) * (hidden == 0), steps=3
    )


def test_dividing_the_padding_of_odd_rows_by_zero_spoils_no_sum():
    x, spread, weights = normal(1, 5, 5, 3), bfloat16([0.2, 0.3, 0.4]), normal(4, 3, 3, 3)
    layers = {
        "scaled": {"use": "divide", "in": ["x", "spread"]},
        "conv": {"use": "conv", "in": "scaled", "filters": 4, "weights": weights, "window": 3},
    }
    expected = np.einsum("brckyx,fkyx->brcf", windows(x / spread, (3, 3), 1, (0,) * 4), weights)
    assert_close(computed(layers, x=x, spread=spread), expected, steps=3)
