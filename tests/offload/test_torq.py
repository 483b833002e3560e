"""A Torq slice's values, its NDLs and its cycles."""

from itertools import product

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

import tilesim
from tests.helpers import bfloat16, check, found, random_integers, run, succeeded, write
from tests.offload.support import EXAMPLES, cli, mnist, one_launch, schedule, summed_in_order
from tilesim.kernel.ir import Loop
from tilesim.machine.load import load_device
from tilesim.offload.commands.model import DeviceKernel
from tilesim.offload.torq import streams
from tilesim.offload.torq.rules import derive
from tilesim.search.candidate import prepare

# Traced by hand through the vendor's Kernel.cpp: L, H (count:stride, innermost first) and steps.
ADD_NDLS = {
    "DEWR": ("B2 D2", "-", 1),
    "CEWW": ("B2 D2", "-", 1),
    "DEBR": ("B4 D2", "-", 1),
    "ACBW": ("B8 D1", "-", 1),
    "DEDR": ("B1 D32", "2:4096, 32:32", 64),
    "CEDW": ("B1 D32", "T64", 64),
    "CEDR": ("I2 B1 D32", "T64", 64),
    "CEWR": ("B2 D1", "S2:2, M32", 64),
    "CEPR": ("B4 D64", "N2, T32", 64),
    "ACPR": ("B4 D16", "S4:64, T32", 128),
    "ACPW": ("B4 D2 G8", "T128", 128),
    "ACBR": ("B8 D1", "M128", 128),
    "DEQW": ("B2 D8", "4:16, 32:64", 128),
}


def rescaled(sums, bias, scale, shift, zero_point, low, high):
    exact = (np.asarray(sums, np.int64) + bias) * scale
    return np.clip(((exact + (1 << shift >> 1)) >> shift) + zero_point, low, high)


def bytes_of(seed, *shape):
    return random_integers(seed, -128, 127, *shape)


def convolved(image, weights):
    return np.einsum("crwyx,fcyx->frw", sliding_window_view(image, weights.shape[2:], axis=(1, 2)), weights)


def on_a_slice(folder, use, arguments, inputs, output):
    workload = one_launch("torq", use, arguments, inputs, {"out": output})
    return succeeded(run(folder, workload, "torq")).outputs["out_result"][0]


# Values


@pytest.mark.parametrize("settings", [{}, {"DISTANCE": 4099, "HOIST": False}])
def test_add_equals_numpy(settings):
    out = succeeded(tilesim.run("torq", "torq_add", set=settings)).outputs["out"][0]
    expected = rescaled(300 * bytes_of(1, 1024) - 170 * bytes_of(2, 1024), 8, 3, 4, -5, -9000, 9000)
    assert out.dtype == np.int16 and {-9000, 9000} < set(expected)
    np.testing.assert_array_equal(out, expected)


def test_the_documented_kernel_equals_numpy():
    out = succeeded(tilesim.run("torq", EXAMPLES / "torq_add.yaml")).outputs["out"][0]
    np.testing.assert_array_equal(out, [3, -2] @ bytes_of(1, 2, 1024))


def test_dense_equals_numpy():
    out = succeeded(tilesim.run("torq", "torq_dense")).outputs["y"]
    sums, bias = bytes_of(1, 4, 4, 256) @ bytes_of(2, 128, 256).T, random_integers(3, -20000, 20000, 128)
    np.testing.assert_array_equal(out, rescaled(sums, bias, 1500, 20, -128, -128, 127))
    assert len(np.unique(out)) > 200


def test_convolution_on_both_slices_equals_numpy():
    result = succeeded(tilesim.run("torq", "torq_conv"))
    sums, bias = (
        convolved(bytes_of(1, 8, 34, 66), bytes_of(2, 16, 8, 3, 3)),
        random_integers(3, -20000, 20000, 16, 1, 1),
    )
    np.testing.assert_array_equal(result.outputs["features"][0], rescaled(sums, bias, 900, 20, 0, -128, 127))
    assert [kernel["tile"] for kernel in result.report["kernels"].values()] == [[0, 1], [1, 1]]
    alone = tilesim.run("torq", "torq_conv", set={"SLICES": 1}, timing_only=True)
    assert result.report["cycles"] < 0.75 * alone.report["cycles"]


def test_the_network_in_bfloat16_equals_numpy():
    logits = succeeded(tilesim.run("torq", "fc_torq")).outputs["predicted"].reshape(80, 10)
    x, w1, w2 = map(bfloat16, mnist("digits", "w1", "w2"))
    b1, b2 = mnist("b1", "b2")
    hidden = bfloat16(np.clip(summed_in_order(x, w1) + b1, 0, 6))
    np.testing.assert_array_equal(logits, summed_in_order(hidden, w2) + b2)


@pytest.mark.parametrize(
    ("total", "arguments", "expected"),
    [
        (20000, {"bias": 8, "scale": 3, "shift": 4, "zero_point": -5}, 3747),
        (-24, {"shift": 4}, -1),  # a tie goes up
        (24, {"shift": 4}, 2),
        (-7, {}, -7),
        (30000, {"bias": 2**31 - 30001, "scale": 2**31 - 1, "shift": 50}, 4096),  # the product needs 62 bits
        (30000, {"scale": 2}, 32767),
    ],
)
def test_rescale_clamp_by_hand(total, arguments, expected, tmp_path):
    arguments = {"size": 32, "weights": [total, 0], **arguments}
    assert set(on_a_slice(tmp_path, "add", arguments, {"in": ("int8", [1] * 64)}, ("int16", 32))) == {
        expected
    }


def test_elementwise_product_equals_numpy(tmp_path):
    a, b = bytes_of(1, 120), bytes_of(2, 120)
    arguments = {"size": 120, "dtype_out": "int8", "scale": 5, "shift": 9, "zero_point": 3}
    out = on_a_slice(tmp_path, "multiply", arguments, {"a": ("int8", a), "b": ("int8", b)}, ("int8", 120))
    np.testing.assert_array_equal(out, rescaled(a * b, 0, 5, 9, 3, -128, 127))


def test_an_awkward_convolution_equals_numpy(tmp_path):
    image, weights = bytes_of(1, 2, 4, 35), bytes_of(2, 6, 2, 2, 6)
    arguments = {"patch": [4, 35], "channels": 2, "filters": 6, "window": [2, 6], "weights": {"random": 2}}
    out = on_a_slice(
        tmp_path, "conv2d", arguments | {"dtype_out": "int32"}, {"in": ("int8", image)}, ("int32", 540)
    )
    np.testing.assert_array_equal(out.reshape(6, 3, 30), convolved(image, weights))


def test_an_awkward_int16_layer_equals_numpy(tmp_path):
    x, weights = random_integers(1, -900, 900, 2, 7), random_integers(2, -900, 900, 7, 18)
    arguments = {"batch": 2, "inputs": 7, "outputs": 18, "dtype": "int16", "weights": weights.T.tolist()}
    out = on_a_slice(
        tmp_path, "dense", arguments | {"shift": 6, "low": 0}, {"in": ("int16", x)}, ("int16", 36)
    )
    np.testing.assert_array_equal(out.reshape(2, 18), rescaled(x @ weights, 0, 1, 6, 0, 0, 32767))


@pytest.mark.parametrize("size", [1, 29, 62, 97, 100, 384])
def test_the_library_keeps_the_rules_at_any_size(size, tmp_path):
    layer = {"inputs": size, "outputs": size, "weights": "zeros"}
    image = {"patch": [2, size + 1], "channels": 1, "filters": size, "window": [2, 2], "weights": "zeros"}
    for use, arguments, dtype, inputs, outputs in [
        ("dense", layer, "int8", {"in": size}, size),
        ("dense", layer | {"dtype": "bfloat16"}, "bfloat16", {"in": size}, size),
        ("conv2d", image, "int8", {"in": 2 * size + 2}, size * size),
        ("multiply", {"size": size, "dtype_out": "int8"}, "int8", {"a": size, "b": size}, size),
    ]:
        zeros = {name: (dtype, [0] * count) for name, count in inputs.items()}
        result = check(tmp_path, one_launch("torq", use, arguments, zeros, {"out": (dtype, outputs)}), "torq")
        assert result.status == "ok", str(result)


@pytest.mark.parametrize("size", [2, 3, 6, 10, 12, 28, 30, 100])
def test_awkward_sizes_give_numpys_values_through_ndls_that_the_hardware_encodes(size, tmp_path):
    x, weights = bytes_of(1, 2, 8), bytes_of(2, size, 8)
    layer = {"batch": 2, "inputs": 8, "outputs": size, "weights": {"random": 2}, "dtype_out": "int32"}
    out = on_a_slice(tmp_path, "dense", layer, {"in": ("int8", x)}, ("int32", 2 * size))
    np.testing.assert_array_equal(out.reshape(2, size), x @ weights.T)
    for workload, name, setting in ("torq_dense", "layer", "OUTPUTS"), ("torq_conv", "conv[0]", "COLUMNS"):
        kernel = derive(traced(workload, name, {setting: size}), load_device("torq"))
        data, sums, bias = (kernel.ndls[each] for each in ("CEDR", "ACPR", "ACBR"))
        # These are the assertions of the vendor's torq_api.c.
        assert data.width in (8, 16, 32, 64) and bias.lanes[-1].length in (1, 4, 8, 16)
        assert sums.lanes[-1].length in (2, 4, 8, 16)
        assert {each.stride for each in data.time if each.tag == "S"} <= {1, 2, 4}
        assert {each.stride for each in sums.time if each.tag == "S"} <= {16, 32, 64, 128, 256}


def traced(workload, name, settings):
    graph = prepare("torq", workload, settings).graph
    return next(kernel.program for kernel in graph.every(DeviceKernel) if kernel.name == name)


def test_constants_are_uploaded_in_each_iteration_unless_they_stay():
    nbytes, rate = 256 * 128 + 8 * 128, 8 * 0.65 * 16 / 17.5
    uploaded, kept = (
        tilesim.run("torq", "torq_dense", set={"BATCH": 1, "machine.sequencer.uploads_constants": flag})
        for flag in (True, False)
    )
    assert uploaded.report["outputs"] == kept.report["outputs"]
    assert uploaded.report["period_cycles"] - kept.report["period_cycles"] == pytest.approx(
        nbytes / rate, abs=8
    )
    for result in uploaded, kept:
        assert "33,792 B of constants" in found(result, "constants")[0]["message"]


# NDLs


def test_the_ndls_of_add_are_those_traced_by_hand():
    code, printed = cli("kernel", "torq", "torq_add", "add", "--set", "DISTANCE=4096")
    rows = [[cell.strip() for cell in line.split("  ") if cell] for line in printed.splitlines()]
    listed = {row[0]: (row[1], row[2], int(row[3])) for row in rows if len(row) > 4 and row[0] != "NDL"}
    assert (code, listed) == (0, ADD_NDLS)


def walked(ndl):
    """Every byte of a memory NDL of the JSON report, in order."""
    width = np.prod([dimension["count"] for dimension in ndl["l"]])
    turns = [[n * each["stride"] for n in range(each["count"])] for each in reversed(ndl["h"])]
    return [ndl["base"] + sum(offsets) + byte for offsets in product(*turns) for byte in range(width)]


def touched(body, found, counters):
    """Every byte of the loads and stores that are compiled for the values, by operand."""
    for statement in body:
        if isinstance(statement, Loop):
            for turn in range(statement.counter.trips):
                touched(statement.body, found, counters | {statement.counter: turn})
        elif access := statement.access:
            start = access.address.constant + sum(
                counters[each] * step for each, step in access.address.terms
            )
            found.setdefault(access.operand, []).extend(range(start, start + access.nbytes))
    return found


def assert_ndls_walk_the_kernel(workload, name, settings):
    ndls = [ndl for ndl in schedule("torq", workload, name, **settings)["ndls"].values() if ndl["operand"]]
    really = touched(prepare("torq", workload, settings).graph.every(DeviceKernel)[0].program.body, {}, {})
    assert len(ndls) == 4
    for ndl in ndls:
        assert walked(ndl) == really[ndl["operand"]]


@pytest.mark.parametrize(
    ("workload", "name", "settings"),
    [
        ("torq_add", "add", {"DISTANCE": 3000}),
        ("torq_add", "add", {"HOIST": False}),
        ("torq_dense", "layer", {"BATCH": 2, "INPUTS": 48, "OUTPUTS": 72}),
        ("torq_conv", "conv", {"ROWS": 4, "CHANNELS": 2, "FILTERS": 8, "COLUMNS": 128}),
    ],
)
def test_walking_the_ndls_gives_the_addresses_that_the_kernel_touches(workload, name, settings):
    assert_ndls_walk_the_kernel(workload, name, settings)


def test_strided_wide_and_reversed_loads(tmp_path):
    source = """
        from tilesim.dsl import *

        @kernel
        def rows(k):
            x = k.tensor(k.input("in", int8, 1000), (3, 2, 96), strides=(-300, 120, 1), offset=605)
            out = k.tensor(k.output("out", int32, 3 * 4 * 48), (3, 4, 3, 16))
            w = k.tensor(k.constant("w", int8, [9, 7]), (2,))[1].load("wram")
            pair = k.tensor(k.constant("pair", int32, [0, 1]), (2,)).load("bram")
            for i in k.loop(3):
                data = x[i].load("iram").reshape(192).windows(48)
                for j in k.loop(4):
                    sums = scalar_product_accumulate(data[j], w).reshape(3, 16)
                    for n in k.loop(3):
                        out[2 - i, j, n].store(rescale_clamp(sums[n], pair, int32))
    """
    write(tmp_path, source, "mine.py")
    x = bytes_of(1, 1000)
    out = on_a_slice(tmp_path, "mine.py:rows", {}, {"in": ("int8", x)}, ("int32", 576))
    starts = [row + shift for row in (5, 305, 605) for shift in range(4)]
    np.testing.assert_array_equal(out, 7 * np.concatenate([x[start : start + 48] for start in starts]))
    assert_ndls_walk_the_kernel(tmp_path / "workload.yaml", "k", {})


# Cycles

ROOMY = {"machine.lram.ports": 4, "machine.lram.banks": 256}
FILL = 2 + 2 + 1  # LRAM's latency, the first block's two products, and the last result's store


def test_add_takes_128_cycles_plus_fill_and_is_bound_by_the_activation_unit():
    result = succeeded(tilesim.run("torq", "torq_add", timing_only=True))
    kernel = result.report["kernels"]["add"]
    # Three loads want two ports in the first cycle.
    assert (kernel["calls"], kernel["busy"], kernel["stalls"]["memory"]) == (1, 128 + FILL, 1)
    assert "bound by the activation unit: 128 steps" in found(result, "bound")[0]["message"]
    assert [row["busy"] for row in result.report["channels"].values()] == [
        216,
        216,
        1,  # the weights
        2,  # the bias
        431,
    ]  # at 4.754 B a cycle


def test_with_one_pram_bank_the_alu_and_the_activation_unit_take_turns():
    time = schedule("torq", "torq_add", "add", **{"machine.slice.pram.banks": 1}, **ROOMY)
    assert time["steps"] + time["fill"] == 2 + 32 * (2 + 4) + 1


def test_loads_in_the_inner_loops_contend_for_lram():
    inner, roomy = (schedule("torq", "torq_add", "add", HOIST=False, **more) for more in ({}, ROOMY))
    accesses = 64 + 64 + 128 + 128
    assert (inner["steps"], inner["fill"], inner["bound"]) == (128, FILL, "LRAM's ports")
    assert accesses / 2 <= inner["cycles"] <= accesses / 2 + FILL
    assert roomy["bound"] == "the activation unit" and roomy["contention"] < inner["contention"] / 4


def test_one_bank_serves_one_access_a_cycle():
    settings = {"machine.lram.banks": 1, "machine.lram.bank_width": "64 B", "machine.lram.ports": 4}
    assert 194 <= schedule("torq", "torq_add", "add", **settings)["cycles"] <= 194 + FILL


def test_slices_contend_only_if_they_can_run_together(tmp_path):
    def calls(*commands):
        workload = one_launch(
            "torq", "add", {"size": 1024}, {"in": ("int8", [0] * 2048)}, {"out": ("int16", 1024)}
        )
        workload["buffers"]["more"] = workload["buffers"]["out"]
        workload["kernels"]["other"] = {
            **workload["kernels"]["k"],
            "slice": 1,
            "buffers": {"in": "in", "out": "more"},
        }
        workload["sequencer"][2:2] = commands
        workload["sequencer"].insert(-1, "finish")
        settings = {"machine.lram.banks": 1, "machine.lram.bank_width": "64 B"}
        report = succeeded(run(tmp_path, workload, "torq", set=settings, timing_only=True)).report
        return [kernel["cycles_per_call"] for kernel in report["kernels"].values()]

    assert max(calls({"launch": "other", "after": "k"})) <= 194 + FILL
    assert 2 * 194 <= max(calls({"launch": "other"})) <= 2 * 194 + FILL


def test_a_long_call_is_extrapolated_closely_and_says_so(monkeypatch):
    whole = schedule("torq", "torq_conv", "conv")
    monkeypatch.setattr(streams, "MAX_INSTRUCTIONS", 2500)
    part = schedule("torq", "torq_conv", "conv")
    assert (whole["extrapolated"], part["extrapolated"]) == (False, True)
    assert part["cycles"] == pytest.approx(whole["cycles"], rel=0.03)
