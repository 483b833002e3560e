"""An FPGA's values and pipelines, and what its host's queue costs."""

from math import ceil

import numpy as np
import pytest

import tilesim
from tests.helpers import check, found, run, succeeded, write
from tests.offload.support import mnist, one_launch, schedule, summed_in_order

# configs/fpga.yaml, in cycles at 250 MHz
READ, WRITE, ADD, MULTIPLY, DIVIDE, EXP, COMPARE = 64, 8, 4, 3, 12, 10, 1
ENQUEUE, LAUNCH, PCIE, PCIE_BYTES, COPY_BYTES = 500, 7500, 2500, 63, 40


def crossing(nbytes):
    """Cycles on PCIe, in bursts of 4 kB."""
    return sum(ceil(min(4096, nbytes - start) / PCIE_BYTES) for start in range(0, nbytes, 4096))


def timed(**settings):
    return succeeded(tilesim.run("fpga", "fc_fpga", set=settings, iterations=1, timing_only=True))


def mine(folder, body, inputs, outputs):
    """A workload of one kernel, whose ports are variables of their names."""
    ports = [f'{name} = k.input("{name}", {dtype}, {np.size(x)})' for name, (dtype, x) in inputs.items()]
    ports = [line for line in ports if line.split()[0] not in outputs]
    ports += [f'{name} = k.output("{name}", {dtype}, {size})' for name, (dtype, size) in outputs.items()]
    lines = "".join(f"    {line}\n" for line in [*ports, *body.splitlines()])
    (folder / "mine.py").write_text(f"from tilesim.dsl import *\n\n@kernel\ndef mine(k):\n{lines}")
    return one_launch("fpga", "mine.py:mine", {}, inputs, outputs)


@pytest.fixture(scope="module")
def network():
    return succeeded(tilesim.run("fpga", "fc_fpga"))


def test_the_network_equals_numpy_in_float32(network):
    x, w1, b1, w2, b2 = mnist("digits", "w1", "b1", "w2", "b2")
    logits = summed_in_order(np.clip(summed_in_order(x, w1) + b1, 0, 6), w2) + b2
    powers = np.exp(logits.astype(np.float64)).astype(np.float32)
    expected = powers / np.cumsum(powers, axis=1)[:, -1:]
    np.testing.assert_array_equal(network.outputs["predicted"].reshape(80, 10), expected)


@pytest.mark.parametrize(("machine", "workload"), [("aie", "fc"), ("torq", "fc_torq")])
def test_it_prints_the_digits_that_the_other_machines_do(machine, workload, network):
    ours, theirs = (
        [line for line in str(result).splitlines() if line.startswith("predicted:")]
        for result in (network, tilesim.run(machine, workload))
    )
    assert ours == theirs and len(ours) == 8


def test_matmul_dominates_at_under_one_mac_a_cycle(network):
    kernels = network.report["kernels"]
    assert {name: row["calls"] for name, row in kernels.items()} == dict.fromkeys(
        ["matmul1", "bias_relu6", "matmul2", "bias_softmax"], 8
    )
    assert kernels["matmul1"]["tile"] == kernels["matmul2"]["tile"] != kernels["bias_relu6"]["tile"]
    assert kernels["matmul1"]["busy"] > 0.95 * network.report["cycles"]
    assert network.report["latency_cycles"] > network.report["macs"] / 8 == 501_760 + 6_400
    assert found(network, "bound")[0]["message"].startswith("`matmul1` takes 98.3%")
    assert "saves a launch and a pass over 2,560 B" in found(network, "remark")[0]["message"]


def test_each_kernel_takes_depth_plus_interval_times_trips(network):
    depth, interval = READ + MULTIPLY + ADD + WRITE, ADD + 1  # the sum goes through memory
    powers, quotients = READ + ADD + EXP + WRITE + ADD * 10, READ + DIVIDE + WRITE + 10
    assert {name: row["cycles_per_call"] for name, row in network.report["kernels"].items()} == {
        "matmul1": 640 * (depth + interval * 784),
        "bias_relu6": 10 * (READ + ADD + 2 * COMPARE + WRITE + 64),
        "matmul2": 100 * (depth + interval * 64),
        "bias_softmax": 10 * (powers + quotients),
    }


def test_latency_is_the_copies_the_launches_and_the_kernels():
    report = timed().report
    uploads, download = crossing(31_360) + crossing(2_560) + PCIE, ENQUEUE + crossing(400) + PCIE
    kernels = sum(row["busy"] for row in report["kernels"].values())
    assert report["latency_cycles"] == pytest.approx(uploads + 4 * LAUNCH + kernels + download, abs=3)


def test_fusing_saves_a_launch_and_a_pass_and_changes_no_value(network):
    unfused = succeeded(tilesim.run("fpga", "fc_fpga", set={"FUSE": 0}))
    second_pass = READ + WRITE + 640 - 9 * 2 * COMPARE
    assert unfused.report["latency_cycles"] - network.report["latency_cycles"] == LAUNCH + second_pass
    assert unfused.report["outputs"] == network.report["outputs"]
    assert "saves a launch (7,500 cycles) and a pass over 2,560 B" in found(unfused, "fusion")[0]["message"]
    assert "[fusion]" not in str(network)


def test_an_unaligned_array_costs_a_copy_on_the_host():
    unaligned = timed(ALIGNED=False).report
    assert unaligned["channels"]["x<-digits.copy"]["busy"] == 31_360 / COPY_BYTES
    later = 31_360 / COPY_BYTES - crossing(2_560)  # the zeros now cross while the host copies
    assert unaligned["latency_cycles"] - timed().report["latency_cycles"] == pytest.approx(later, abs=3)


def test_unaligned_arrays_carry_the_same_values(tmp_path):
    workload = one_launch(
        "fpga", "relu6", {"size": 9}, {"data": ("float32", range(-1, 8))}, {"data": ("float32", 9)}
    )
    before = succeeded(run(tmp_path, workload, "fpga")).report["cycles"]
    workload["inputs"]["data_data"]["aligned"] = workload["outputs"]["data_result"]["aligned"] = False
    result = succeeded(run(tmp_path, workload, "fpga"))
    assert result.outputs["data_result"].tolist() == [[0, 0, 1, 2, 3, 4, 5, 6, 6]]
    assert result.report["cycles"] > before


X = {"x": ("float32", np.arange(4096))}
Y = {"y": ("float32", 4096)}
SUM = "t = k.variable(k.scalar(0, float32))\nfor i in k.loop(64):\n    t.set(t + x[i])\ny[0] = t"


@pytest.mark.parametrize(
    ("body", "interval", "cause"),
    [
        ("for i in k.loop(64):\n    y[i] = x[i] * 2", 1, "one pass a cycle"),
        (SUM, ADD, "a variable"),
        ("for i in k.loop(1, 64):\n    y[i] = y[i - 1] / x[i]", DIVIDE + 1, "through `y`"),
        ("for i in k.loop(4, 64):\n    y[i] = y[i - 4] / x[i]", 4, "through `y`"),  # 13 cycles in 4 passes
        ("for i in k.loop(64):\n    y[i] = y[i + 1] / x[i]", 1, "one pass a cycle"),
        ("for i in k.loop(64):\n    y[i] = x[i] + x[i + 1] + x[i + 2]", 3, "the port of `x`"),
        ("for i in k.loop(64):\n    y[64 * i] = x[64 * i]", 2, "DDR bank 0"),  # two lines, at 68 B a cycle
        ("for i in k.loop(0, 4096, 64):\n    y.store(i, x.load(i, 64))", 8, "DDR bank 0"),
        ("for i in k.loop(64, pipeline=False):\n    y[i] = x[i]", READ + WRITE, "`pipeline=False`"),
    ],
)
def test_what_sets_the_interval(body, interval, cause, tmp_path):
    stages = schedule("fpga", write(tmp_path, mine(tmp_path, body, X, Y)), "k")["stages"]
    (loop,) = [stage for stage in stages if stage["trips"]]
    assert loop["interval"] == interval and cause in loop["bound"]
    assert loop["cycles"] == loop["depth"] + interval * loop["trips"]


def test_a_second_bank_doubles_the_bandwidth(tmp_path):
    workload = mine(tmp_path, "for i in k.loop(0, 4096, 16):\n    y.store(i, x.load(i, 16))", X, Y)
    one = succeeded(run(tmp_path, workload, "fpga", timing_only=True)).report["kernels"]["k"]
    workload["buffers"]["y"]["bank"] = 3
    two = succeeded(run(tmp_path, workload, "fpga", timing_only=True)).report["kernels"]["k"]
    assert [(row["busy"], row["stalls"]["memory"]) for row in (one, two)] == [(328, 256), (328, 0)]


def test_vectors_integers_branches_and_tensors_equal_numpy(tmp_path):
    body = """\
rows = k.tensor(x, (4, 6), strides=(5, 1), offset=1)
for i in k.loop(4):
    v = rows[i].read()
    k.tensor(y, (4, 6))[i].store(select(v > 0, exp(v / 4), 1 / (v - 0.5)) * x[0])
    z.store(3 * i, n.load(3 * i, 3) * n.load(0, 3))
    with k.when(x[i] < 0):
        y[6 * i] = select(x[i] < -3, -x[i], 2.5)"""
    x, n = np.arange(-4, 18, dtype=np.float32), np.arange(2, 14)
    workload = mine(
        tmp_path, body, {"x": ("float32", x), "n": ("int32", n)}, {"y": ("float32", 24), "z": ("int32", 12)}
    )
    outputs = succeeded(run(tmp_path, workload, "fpga")).outputs
    v = x[1 + 5 * np.arange(4)[:, None] + np.arange(6)]
    expected = np.where(v > 0, np.exp(v / 4), 1 / (v - 0.5)) * -4
    expected[:, 0] = 4, 2.5, 2.5, 2.5
    np.testing.assert_allclose(outputs["y_result"].reshape(4, 6), expected, rtol=2e-7)
    np.testing.assert_array_equal(outputs["z_result"].reshape(4, 3), n.reshape(4, 3) * n[:3])


@pytest.mark.parametrize(
    ("body", "code", "cause"),
    [
        ("mul(x.load(0, 16), x.load(0, 16))", "kernel-unsupported", "the kernel is on an FPGA"),
        ("k.stream_in('s', int32).get()", "kernel-unsupported", "the kernel is on an FPGA"),
        ("y[0] = x[0] & x[1]", "kernel-type", "no `and` of float32"),
        ("k.scratch('s', int8, 4).load(0, 8)", "kernel-bounds", "reaches [7]"),
    ],
)
def test_what_a_fabric_cannot_do(body, code, cause, tmp_path):
    (fault,) = found(check(tmp_path, mine(tmp_path, body, X, Y), "fpga"), code)
    assert fault["line"] == 7 and cause in fault["message"]


@pytest.mark.parametrize(
    ("body", "unwritten"),
    [
        ("y[0] = x[0]\nfor i in k.loop(1, 8):\n    y[i] = y[i - 1] + x[i]", None),
        ("y[7] = x[0]\nfor i in k.loop(6, -1, -1):\n    y[i] = y[i + 1] + x[i]", None),
        ("for i in k.loop(8):\n    y[i] = 0\n    for j in k.loop(8):\n        y[i] += x[j]", None),
        ("y[0] = x[0]\nfor i in k.loop(2, 8):\n    y[i] = y[i - 2]\ny[1] = 0", "element 1 "),
        ("for i in k.loop(7):\n    y[i] = 0\n    y[i + 1] += x[i]", "elements 1 to 7 "),
        ("for i in k.loop(8):\n    y[x[i].view(int32) & 7] += 1", "elements 0 to 7 "),
    ],
)
def test_a_kernel_may_load_what_it_has_stored_and_nothing_else(body, unwritten, tmp_path):
    result = check(tmp_path, mine(tmp_path, body, {"x": ("float32", [0] * 8)}, {"y": ("float32", 8)}), "fpga")
    assert result.status == ("failed" if unwritten else "ok"), str(result)
    assert not unwritten or unwritten in found(result, "unwritten")[0]["message"]
