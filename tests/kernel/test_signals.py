"""The library's signal-processing kernels against NumPy and against AMD's simulator."""

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import run, succeeded
from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.validator import validate
from tilesim.dsl import bfloat16, cint16, cint32, float32, int8, int16, int32, uint8

TUTORIAL = {"points": 1024, "rounding": "positive_inf", "saturation": "saturate"}


def samples(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("T")]
    return np.loadtxt(lines, dtype=int)


def stockham(x, dtypes, inverse, *how):
    """The stage formula of AMD's API, on exact integers. `dtypes` are the types between stages and of the result."""
    points, turn = len(x), np.array([0, 1 if inverse else -1], object)
    radices = [2] * (points.bit_length() % 2 == 0) + [4] * ((points.bit_length() - 1) // 2)
    groups = 1
    for stage, radix in enumerate(radices):
        legs = x.reshape(groups, radix, -1, 2).astype(object)
        angles = -2 * np.pi * np.outer(range(groups), range(radix)) / (groups * radix)
        w = np.trunc(32768 * np.stack([np.cos(angles), np.sin(angles)], axis=-1)).clip(max=32767).astype(int)
        w[:, 0] = 32768, 0
        terms = plain.complex_product(legs, (w * [1, -1 if inverse else 1])[:, :, np.newaxis])
        outputs = []
        for _ in range(radix):
            outputs.append(terms.sum(axis=1))
            for leg in range(radix):
                for _ in range(leg * 4 // radix):
                    terms[:, leg] = plain.complex_product(terms[:, leg], turn)
        x = plain.srs_all(np.array(outputs), how[0], dtypes[stage == len(radices) - 1], *how[1:]).reshape(
            points, 2
        )
        groups *= radix
    return x


def test_fft_of_the_tutorials_pulse_follows_the_stage_formula():
    x = np.zeros((2, 1024, 2), int)
    x[:, 496:528, 0] = 1023
    expected = stockham(x[0], (cint16, cint16), False, 15, "positive_inf", "saturate")
    assert_array_equal(Bench("fft", batch=2, **TUTORIAL)(x).reshape(2, 1024, 2), [expected] * 2)


def test_fft_gives_every_bin_of_amds_simulator(shared):
    x = np.zeros((2, 1024, 2))
    x[:, 496:528, 0] = 1023
    for spectrum in Bench("fft", batch=2, **TUTORIAL)(x).reshape(2, 1024, 2):
        assert_array_equal(spectrum, samples(shared / "data/plio/fft1k_out_bins.txt"))


@pytest.mark.parametrize(
    ("points", "batch", "dtype", "scratch", "inverse", "shift"),
    [
        (32, 3, cint16, cint16, False, 15),
        (64, 1, cint16, cint32, True, 16),
        (128, 2, cint32, cint32, True, 15),
        (512, 3, cint16, cint16, False, 16),
    ],
)
def test_fft_is_bit_exact_at_full_scale(points, batch, dtype, scratch, inverse, shift):
    x, modes = random(dtype, batch, points), {"rounding": "conv_even", "saturation": "saturate"}
    bench = Bench(
        "fft", points=points, batch=batch, dtype=dtype, scratch=scratch, inverse=inverse, shift=shift, **modes
    )
    wanted = [stockham(signal, (scratch, dtype), inverse, shift, *modes.values()) for signal in x]
    assert_array_equal(bench(x), np.concatenate(wanted))
    validate(bench)


@pytest.mark.parametrize(("machine", "parts"), [("aie", 3), ("aie1", 2)])
def test_ffts_in_a_pipeline_or_on_streams_give_the_same_bits(machine, parts):
    x = signal = random(cint16, 128, most=200)
    for part in range(parts):
        arguments = {"points": 128, "scratch": cint32, "part": (part, parts)}
        validate(Bench("fft", core(machine), io="stream", **arguments))
        signal = Bench("fft", core(machine), **arguments)(signal)
    assert_array_equal(Bench("fft", core(machine), points=128, scratch=cint32, io="stream")(x), signal)
    assert_array_equal(signal, stockham(x, (cint32, cint16), False, 15, "floor"))


@pytest.mark.parametrize(("points", "inverse"), [(2048, True), (4096, False)])
def test_fft_agrees_with_floating_point(points, inverse):
    """Each of six stages has twiddles that are short by up to 2**-15 in each part."""
    x = random(cint32, points, most=10_000)
    result = plain.as_complex(
        Bench("fft", points=points, dtype=cint32, inverse=inverse, rounding="conv_even")(x)
    )
    wanted = np.fft.ifft(plain.as_complex(x), norm="forward") if inverse else np.fft.fft(plain.as_complex(x))
    assert np.linalg.norm(result - wanted) < 6 * 2**-15 * np.linalg.norm(wanted)


def test_two_ffts_fit_a_quarter_of_a_frame():
    """A frame arrives in 10,240 cycles. Eight butterflies take six multiplies, so two transforms take 1,920."""
    schedule = Bench("fft", batch=2, **TUTORIAL).schedule
    pairs = {"in": 0, "scratch": 0, "out": 1, "twiddles": 2}
    cost = schedule.cost(
        {name: range(pair << 14, (pair << 14) + 8192) for name, pair in pairs.items()}, 1 << 14
    )
    assert cost.multiplier == 1920
    assert cost.busy + cost.memory < 10_240 / 4


@pytest.mark.parametrize("io", ["buffer", "stream"])
def test_fir_carries_its_history_from_block_to_block(io):
    taps, x = random(int16, 16, most=3000), random(cint16, 1024, most=9000)
    bench = Bench("fir", dtype=cint16, size=256, taps=taps, shift=15, io=io)
    expected = [np.convolve(part.astype(int), taps)[:1024] >> 15 for part in x.T]
    assert_array_equal(np.concatenate([bench(block) for block in x.reshape(4, 256, 2)]).T, expected)
    validate(bench)


@pytest.mark.parametrize("io", ["buffer", "stream"])
def test_fir_gives_every_sample_of_amds_simulator(shared, io):
    folder = shared / "data/plio"
    entry = next(
        each for each in yaml.safe_load((folder / "index.yaml").read_text())["files"] if "fir_taps" in each
    )
    bench = Bench("fir", dtype=cint16, size=256, taps=np.array(entry["fir_taps"]), shift=15, io=io)
    blocks = samples(folder / "fir16_in_cint16_plio32.txt").reshape(4, 256, 2)
    assert_array_equal(np.concatenate([bench(block) for block in blocks]), samples(folder / entry["file"]))
    validate(bench)


@pytest.mark.parametrize(
    ("dtype", "dtype_taps", "size", "length", "io"),
    [
        (int16, int16, 50, 7, "stream"),
        (int16, int16, 21, 150, "buffer"),
        (int8, int8, 64, 11, "buffer"),
        (int32, int16, 16, 1, "buffer"),
        (cint32, int16, 20, 5, "stream"),
        (cint16, cint16, 12, 9, "buffer"),
        (bfloat16, bfloat16, 37, 5, "buffer"),
        (float32, float32, 16, 5, "buffer"),
    ],
    ids=str,
)
def test_fir_keeps_its_history_between_calls(dtype, dtype_taps, size, length, io):
    x, taps, shift = random(dtype, 9 * size), random(dtype_taps, length), 0 if dtype.is_float else 7
    bench = Bench(
        "fir",
        dtype=dtype,
        dtype_taps=dtype_taps,
        size=size,
        taps=taps,
        shift=shift,
        io=io,
        rounding="conv_even",
    )
    result = np.concatenate([bench(block) for block in np.split(x, 9)])
    signal, response = (plain.as_complex(v) if v.ndim == 2 else v.astype(float) for v in (x, taps))
    wanted = np.convolve(signal, response)[: len(x)]  # exact for integers, whose sums stay below 2**53
    if dtype.is_float:
        assert_allclose(result, wanted, rtol=2**-8 if dtype == bfloat16 else 0, atol=1e-6)
    else:
        parts = np.stack([wanted.real, wanted.imag], axis=-1) if dtype.is_complex else wanted
        assert_array_equal(result, plain.srs_all(parts, shift, dtype, "conv_even"))
    validate(bench)


@pytest.mark.parametrize("machine", ["aie", "aie1"])
def test_a_cascade_of_firs_shares_the_taps(tmp_path, machine):
    taps, x = random(int16, 41, most=3000), random(cint16, 192, most=9000)
    arguments = {"dtype": "cint16", "size": 64, "taps": taps.tolist(), "shift": 15, "part": ["i", 3]}
    workload = {
        "iterations": 3,
        "inputs": {"x": {"dtype": "cint16", "size": 64}},
        "kernels": {"f": {"for": {"i": 3}, "use": "fir", "with": arguments}},
        "outputs": {"y": {}},
        "links": [
            "x -> f[*].in",
            {"for": {"i": 2}, "from": "f[i].cascade_out", "to": "f[i + 1].cascade_in"},
            "f[2].out -> y",
        ],
    }
    result = succeeded(run(tmp_path, workload, machine, inputs={"x": x}))
    expected = [np.convolve(part.astype(int), taps)[:192] >> 15 for part in x.T]
    assert_array_equal(result.outputs["y"].reshape(-1, 2).T, expected)


@pytest.mark.parametrize(
    ("dtype", "saturation"), [(int8, "none"), (uint8, "saturate"), (int32, "symmetric"), (cint16, "saturate")]
)
def test_add_and_multiply_integers(dtype, saturation):
    a, b = random(dtype, 75), random(dtype, 75, seed=1)
    product = plain.complex_product(a, b) if dtype.is_complex else a.astype(object) * b.astype(object)
    for name, shift, wanted in [("add", 0, a.astype(np.int64) + b), ("multiply", 5, product)]:
        bench = Bench(name, dtype=dtype, size=75, shift=shift, saturation=saturation)
        assert_array_equal(bench(a, b), plain.srs_all(wanted, shift, dtype, "floor", saturation))
        validate(bench)


def test_add_and_multiply_floats():
    a, b = random(bfloat16, 40), random(bfloat16, 40, seed=1)
    for name, wanted in [("add", a + b), ("multiply", a * b)]:
        assert_array_equal(
            Bench(name, dtype=bfloat16, size=40, rounding="conv_even")(a, b), plain.nearest_bfloat16(wanted)
        )
