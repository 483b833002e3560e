"""The other bundled workloads, against NumPy and published figures."""

import runpy

import numpy as np
import pytest

import tilesim
from tests.helpers import WORKLOADS, bfloat16, random_bfloat16, random_integers, run, succeeded
from tests.kernel.test_signals import stockham
from tilesim.dsl import cint16


@pytest.mark.parametrize(("writers", "published"), [(1, 57_360), (3, 24_592)])
def test_handover_is_within_one_percent_of_amds_simulator(writers, published):
    result = succeeded(tilesim.run("aie", "handover", set={"WRITERS": writers}))
    assert result.report["period_cycles"] == pytest.approx(published, rel=0.01)
    frames = np.concatenate([result.outputs[f"y[{n}]"] for n in range(6)], axis=1)
    np.testing.assert_array_equal(frames, np.tile(np.arange(6 * 49152 // writers).reshape(6, -1), writers))


def test_the_sketch_is_paced_by_its_slow_stage():
    report = succeeded(tilesim.run("aie", "sketch")).report
    # 16 calls, each with four lock operations: three gaps of 4 cycles between them, and a stall after the last.
    assert report["period_cycles"] == 16 * (900 + 3 * 4 + 1)
    assert (report["kernels"]["blur"]["calls"], report["kernels"]["classify"]["cycles_per_call"]) == (4, 900)
    assert report["outputs"]["labels"] == {"elements": 4 * 16 * 8, "sha256": None, "printed": None}


def test_a_quarter_of_the_fft_kernels_keep_up():
    many, few = (succeeded(tilesim.run("aie", "fft", set={"KER_ILV": n})) for n in (1, 4))
    for result, kernels in (many, 64), (few, 16):
        assert len(result.report["kernels"]) == kernels
        assert result.report["period_cycles"] / result.report["clock_hz"] == pytest.approx(8.192e-6)
    assert all(kernel["steady_busy"] < 0.25 for kernel in many.report["kernels"].values())
    assert few.report["resources"]["memory_tiles"] == 6
    assert few.report["outputs"] == many.report["outputs"]

    signals = random_integers(3, -200, 200, 8, 1024, 8, 2) @ [1, 1j]
    error = np.abs(few.outputs["spectra[3]"] @ [1, 1j] - np.fft.fft(signals, axis=1))
    # Each of five stages rounds, and later stages double the noise: about 0.3 x 16 for each part.
    assert np.sqrt((error**2).mean()) < 10


def test_the_shared_fft_workload_gives_the_bundled_ones_outputs(shared):
    ours, theirs = (tilesim.run("aie", path) for path in ("fft", shared / "workloads/fft_many.yaml"))
    assert succeeded(theirs).report["outputs"] == ours.report["outputs"]


def test_the_fft_gives_the_stage_formulas_bins_from_plio_text(tmp_path):
    signal = random_integers(4, -30, 30, 1024, 2)
    text = (WORKLOADS / "fft.yaml").read_text().replace("PORTS: 16", "PORTS: 1")
    text = text.replace("{random: p, low: -200, high: 200}", "x.txt")
    np.savetxt(tmp_path / "x.txt", signal.repeat(8, axis=0).reshape(-1, 4), "%d")
    spectra = succeeded(run(tmp_path, text, iterations=1)).outputs["spectra[0]"][0]
    expected = stockham(signal, (cint16, cint16), False, 15, "positive_inf", "saturate")
    np.testing.assert_array_equal(spectra, expected[:, np.newaxis].repeat(8, axis=1))


def test_the_fir_gives_a_floored_convolution_and_writes_a_time_for_each_beat(tmp_path):
    taps, x = random_integers(5, -3000, 3000, 16), random_integers(6, -9000, 9000, 1024, 2)
    np.savetxt(tmp_path / "x.txt", x, "%d")
    plio = {"bits": 32, "clock": "250 MHz"}
    arguments = {"dtype": "cint16", "size": 256, "taps": taps.tolist(), "shift": 15}
    workload = {
        "iterations": 4,
        "inputs": {"x": {"dtype": "cint16", "size": 256, "data": "x.txt", **plio}},
        "kernels": {"fir": {"use": "fir", "with": arguments}},
        "outputs": {"y": {"file": "y.txt", **plio}},
        "links": ["x -> fir.in", "fir.out -> y"],
    }
    succeeded(run(tmp_path, workload))
    expected = []
    for n, parts in enumerate(zip(*(np.convolve(part, taps)[:1024] >> 15 for part in x.T), strict=True)):
        expected += ["T", *["TLAST"] * (n % 256 == 255), "{} {} ".format(*parts)]
    lines = (tmp_path / "y.txt").read_text().splitlines()
    assert ["T" if line[:2] == "T " else line for line in lines] == expected


def test_the_fft_gives_amds_bins_from_amds_files(shared, tmp_path):
    text = (WORKLOADS / "fft.yaml").read_text().replace("PORTS: 16", "PORTS: 1")
    text = text.replace(
        "{random: p, low: -200, high: 200}", str(shared / "data/plio/fft1k_in_cint16_plio64.txt")
    )
    spectra = succeeded(run(tmp_path, text, iterations=1)).outputs["spectra[0]"][0]
    for signal in range(8):
        np.testing.assert_array_equal(spectra[:, signal], np.loadtxt(shared / "data/plio/fft1k_out_bins.txt"))


def test_the_fir_gives_amds_output_and_writes_it_as_amd_does(shared, tmp_path):
    theirs = shared / "data/plio/fir16_aiesim_out_cint16_plio32.txt"
    half = [-29, -115, -122, 268, 1379, 3209, 5226, 6566]
    plio = {"bits": 32, "clock": "250 MHz"}
    workload = {
        "iterations": 4,
        "inputs": {
            "x": {
                "dtype": "cint16",
                "size": 256,
                "data": str(shared / "data/plio/fir16_in_cint16_plio32.txt"),
                **plio,
            }
        },
        "kernels": {
            "fir": {
                "use": "fir",
                "with": {"dtype": "cint16", "size": 256, "taps": half + half[::-1], "shift": 15},
            }
        },
        "outputs": {"y": {"expect": str(theirs), "file": "y.txt", **plio}},
        "links": ["x -> fir.in", "fir.out -> y"],
    }
    assert succeeded(run(tmp_path, workload)).report["expectations"][0]["status"] == "passed"
    ours, published = ((path.read_text().splitlines()) for path in (tmp_path / "y.txt", theirs))
    assert ["T" if line[:2] == "T " else line for line in ours] == [
        "T" if line[:2] == "T " else line for line in published
    ]


def network(digits):
    w1, b1, w2, b2 = (bfloat16(np.load(WORKLOADS / f"mnist/{name}.npy")) for name in ("w1", "b1", "w2", "b2"))
    logits = bfloat16(np.clip(bfloat16(digits) @ w1 + b1, 0, 6)) @ w2 + b2
    return logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))


def test_the_network_reads_held_out_digits(tmp_path):
    _, (digits, labels) = runpy.run_path(str(WORKLOADS / "mnist/train.py"))["split"]()
    np.testing.assert_array_equal(np.load(WORKLOADS / "mnist/digits.npy"), digits[:80])
    np.save(tmp_path / "digits.npy", digits)
    result = succeeded(tilesim.run("aie", "fc", set={"DIGITS": tmp_path / "digits.npy", "IMAGES": 500}))
    odds = result.outputs["predicted"].reshape(500, 10)
    assert (odds.argmax(axis=1) == labels).mean() >= 0.9
    np.testing.assert_allclose(odds, np.exp(network(digits)), atol=0.01)
    assert f"predicted: {' '.join(map(str, odds[:10].argmax(axis=1)))}" in str(result)


@pytest.mark.parametrize("batch", [1, 5, 16])
def test_log_softmax_at_any_batch_size(batch):
    result = succeeded(tilesim.run("aie", "fc", set={"BATCH": batch, "LOG": True}))
    expected = network(np.load(WORKLOADS / "mnist/digits.npy"))
    np.testing.assert_allclose(result.outputs["predicted"].reshape(80, 10), expected, rtol=2**-7, atol=0.01)


@pytest.mark.parametrize(
    ("workload", "dtype", "size"),
    [
        ("gemm", "int8", (512, 512, 512)),
        ("gemm", "int16", (256, 128, 512)),
        ("gemm", "bfloat16", (256, 192, 256)),
        ("gemm_cascade", "int8", (256, 512, 128)),
        ("gemm_cascade", "int16", (128, 512, 128)),
        ("gemm_cascade", "bfloat16", (128, 256, 128)),
    ],
)
def test_gemm_equals_numpy(workload, dtype, size):
    m, k, n = size
    c = succeeded(tilesim.run("aie", workload, set={"DTYPE": dtype, "M": m, "K": k, "N": n})).outputs["c"][0]
    generate = random_bfloat16 if dtype == "bfloat16" else random_integers
    a, b = (
        generate(seed, -128, 127, *shape).astype(np.float64) for seed, shape in [(1, (m, k)), (2, (k, n))]
    )
    # A float32 sum of k terms is off by at most k roundings of the sum of their magnitudes.
    bound = k * 2.0**-24 * (np.abs(a) @ np.abs(b)) if dtype == "bfloat16" else 0
    assert (np.abs(c - a @ b) <= bound).all()


def test_dram_ports_share_the_stated_bandwidth():
    settings = {"machine.interface.dram.bandwidth": "2.5 GB/s", "M": 256, "N": 256}
    report = tilesim.run("aie", "gemm", set=settings, timing_only=True).report
    moved = 256 * 512 + 512 * 256 + 256 * 256 * 4
    assert report["cycles"] == pytest.approx(moved / 2, rel=0.03) and report["cycles"] >= moved / 2
