"""The library's signal-processing kernels against NumPy and against AMD's simulator."""

import numpy as np
import pytest
import yaml
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import run, succeeded
from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.validator import validate
from tilesim.dsl import bfloat16, cfloat, cint16, cint32, float32, int8, int16, int32, uint8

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


def in_layers(x, dtypes, inverse, shift, *how):
    """AIE1's form: each stage of radix 4 is two of radix 2, with cint32 between them and only the second scaled."""
    points = len(x)
    layers, x = points.bit_length() - 1, x.astype(object)
    for layer in range(layers):
        groups, is_first = 2**layer, (layers - layer) % 2 == 0
        # The second layer has the twiddles of half its groups, and turns them a quarter for the rest.
        own = groups if is_first or not layer else groups // 2
        angles = -np.pi * np.arange(own) / groups
        w = np.trunc(32768 * np.stack([np.cos(angles), np.sin(angles)], axis=-1)).clip(max=32767).astype(int)
        w = np.concatenate([w, w[:, ::-1] * [1, -1]])[:groups] * [1, -1 if inverse else 1]
        legs = x.reshape(groups, 2, -1, 2).astype(object)
        first, second = 32768 * legs[:, 0], plain.complex_product(legs[:, 1], w[:, np.newaxis])
        form = (15, cint32) if is_first else (shift, dtypes[layer == layers - 1])
        sums = (np.array([first + second, first - second]) + 2**47) % 2**48 - 2**47
        x = plain.srs_all(sums, *form, *how).reshape(points, 2)
    return x


def as_numbers(values):
    return plain.as_complex(values) if values.ndim == 2 else values.astype(float)


def noise(dtype, size, **how):
    return random(float32, size, 2) if dtype == cfloat else random(dtype, size, **how)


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


@pytest.mark.parametrize(("machine", "formula"), [("aie", stockham), ("aie1", in_layers)])
@pytest.mark.parametrize(
    ("points", "batch", "dtype", "scratch", "inverse", "shift"),
    [
        (16, 2, cint16, cint32, True, 16),
        (32, 3, cint16, cint16, False, 15),
        (64, 1, cint16, cint32, True, 16),
        (128, 2, cint32, cint32, True, 15),
        (512, 3, cint16, cint16, False, 16),
    ],
)
def test_fft_is_bit_exact_at_full_scale(machine, formula, points, batch, dtype, scratch, inverse, shift):
    x, modes = random(dtype, batch, points), {"rounding": "conv_even", "saturation": "saturate"}
    bench = Bench(
        "fft",
        core(machine),
        points=points,
        batch=batch,
        dtype=dtype,
        scratch=scratch,
        inverse=inverse,
        shift=shift,
        **modes,
    )
    wanted = [formula(signal, (scratch, dtype), inverse, shift, *modes.values()) for signal in x]
    assert_array_equal(bench(x), np.concatenate(wanted))
    validate(bench)


@pytest.mark.parametrize(("machine", "parts", "formula"), [("aie", 3, stockham), ("aie1", 2, in_layers)])
def test_ffts_in_a_pipeline_or_on_streams_give_the_same_bits(machine, parts, formula):
    x = signal = random(cint16, 128, most=200)
    for part in range(parts):
        arguments = {"points": 128, "scratch": cint32, "part": (part, parts)}
        validate(Bench("fft", core(machine), io="stream", **arguments))
        signal = Bench("fft", core(machine), **arguments)(signal)
    assert_array_equal(Bench("fft", core(machine), points=128, scratch=cint32, io="stream")(x), signal)
    assert_array_equal(signal, formula(x, (cint32, cint16), False, 15, "floor"))


def test_two_streams_take_the_samples_in_turn():
    x = random(cint16, 256, most=100)
    one, two = (Bench("fft", core("aie1"), points=256, io="stream", streams=n) for n in (1, 2))
    whole = one(x)
    assert_array_equal(two(x[::2], x[1::2]), [whole[::2], whole[1::2]])
    assert one.cycles - two.cycles == pytest.approx(256, abs=16)  # half of a word a cycle, in and out


@pytest.mark.parametrize(
    ("machine", "points", "inverse"), [("aie1", 16, False), ("aie1", 128, True), ("aie", 32, False)]
)
def test_fft_of_floats(machine, points, inverse):
    x, bench = (
        noise(cfloat, points),
        Bench("fft", core(machine), points=points, dtype=cfloat, inverse=inverse),
    )
    wanted = np.fft.ifft(as_numbers(x), norm="forward") if inverse else np.fft.fft(as_numbers(x))
    assert_allclose(as_numbers(bench(x)), wanted, atol=2e-5)
    validate(bench)


@pytest.mark.parametrize(("dtype", "multiplies"), [(cint32, 4 * 64 * 5), (cfloat, 4 * 128 * 10)], ids=str)
def test_the_first_generation_takes_four_multiplies_for_four_butterflies(dtype, multiplies):
    """1,024 points are 5 stages of 256 butterflies of radix 4, or 10 of 512 of radix 2."""
    bench = Bench("fft", core("aie1"), points=1024, dtype=dtype)
    assert bench.schedule.ideal_cost.multiplier == multiplies
    assert bench.cycles < 1.3 * multiplies


@pytest.mark.parametrize(
    ("machine", "points", "inverse"), [("aie", 2048, True), ("aie", 4096, False), ("aie1", 1024, False)]
)
def test_fft_agrees_with_floating_point(machine, points, inverse):
    """Each of six stages has twiddles that are short by up to 2**-15 in each part."""
    x = random(cint32, points, most=10_000)
    result = plain.as_complex(
        Bench("fft", core(machine), points=points, dtype=cint32, inverse=inverse, rounding="conv_even")(x)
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


def assert_filters(
    machine, dtype, dtype_taps, size, length, symmetric=False, decimate=1, interpolate=1, **more
):
    """Zeros go between the samples, NumPy convolves them, and every so many results are kept."""
    x, shift = (
        noise(dtype, 9 * size, most=None if dtype_taps.bits // dtype_taps.parts <= 16 else 2**14),
        7 * (not dtype.is_float),
    )
    given = noise(dtype_taps, (length + 1) // 2 if symmetric else length)
    taps = np.concatenate([given, given[::-1][length % 2 :]]) if symmetric else given
    forms = {
        "symmetric": symmetric,
        "decimate": decimate,
        "interpolate": interpolate,
        "rounding": "conv_even",
    }
    bench = Bench(
        "fir",
        core(machine),
        dtype=dtype,
        dtype_taps=dtype_taps,
        size=size,
        taps=given,
        length=length,
        shift=shift,
        **forms,
        **more,
    )
    result = np.concatenate([bench(block) for block in np.split(x, 9)])
    spaced = np.kron(as_numbers(x), np.arange(interpolate) == 0)
    wanted = np.convolve(spaced, as_numbers(taps))[
        : len(spaced) : decimate
    ]  # exact, as sums stay below 2**53
    parts = np.stack([wanted.real, wanted.imag], axis=-1) if dtype.is_complex else wanted
    if dtype.is_float:
        assert_allclose(result, parts, rtol=2**-8 if dtype == bfloat16 else 0, atol=1e-6 * max(1, length / 5))
    else:
        assert_array_equal(result, plain.srs_all(parts, shift, dtype, "conv_even"))
    validate(bench)
    return bench


@pytest.mark.parametrize(
    ("machine", "dtype", "dtype_taps", "size", "length", "io"),
    [
        ("aie", int16, int16, 50, 7, "stream"),
        ("aie", int16, int16, 21, 150, "buffer"),
        ("aie", int16, int16, 40, 530, "buffer"),
        ("aie", int16, int32, 40, 9, "buffer"),
        ("aie", int8, int8, 64, 11, "buffer"),
        ("aie", int32, int16, 16, 1, "buffer"),
        ("aie", int32, int32, 20, 6, "stream"),
        ("aie", cint32, int16, 20, 5, "stream"),
        ("aie", cint32, int32, 20, 5, "buffer"),
        ("aie", cint16, cint16, 12, 9, "buffer"),
        ("aie", cint16, cint32, 12, 3, "buffer"),
        ("aie", cint16, int8, 12, 3, "buffer"),
        ("aie", bfloat16, bfloat16, 37, 5, "buffer"),
        ("aie", float32, float32, 16, 5, "buffer"),
        ("aie", cfloat, cfloat, 8, 3, "buffer"),
        ("aie1", int16, int32, 20, 7, "buffer"),
        ("aie1", cint16, cint32, 12, 5, "stream"),
        ("aie1", cfloat, float32, 12, 15, "buffer"),
        ("npu2", int16, int16, 70, 9, "buffer"),
    ],
    ids=str,
)
def test_fir_keeps_its_history_between_calls(machine, dtype, dtype_taps, size, length, io):
    assert_filters(machine, dtype, dtype_taps, size, length, io=io)


@pytest.mark.parametrize("machine", ["aie", "aie1"])
@pytest.mark.parametrize(
    ("length", "forms"),
    [
        (13, {"symmetric": True}),
        (22, {"symmetric": True, "decimate": 2}),
        (23, {"symmetric": True, "decimate": 3}),
        (17, {"decimate": 3, "io": "stream"}),
        (3, {"interpolate": 4}),
        (20, {"interpolate": 2, "decimate": 3}),
    ],
    ids=str,
)
def test_fir_mirrors_its_taps_and_changes_the_rate(machine, length, forms):
    assert_filters(machine, cint16, int16, 42, length, **forms)


@pytest.mark.parametrize(
    ("dtype", "length", "forms", "cycles"),
    [
        (cint16, 64, {}, 32),
        (cint16, 64, {"symmetric": True}, 16),
        (cint16, 64, {"decimate": 2}, 16),
        (cint16, 64, {"interpolate": 2}, 32),
        (float32, 16, {}, 16),
        (float32, 64, {}, 128),
    ],
    ids=str,
)
def test_a_first_generation_fir_takes_its_multipliers_time(dtype, length, forms, cycles):
    """Eight samples meet two int16 taps or one float in a cycle. A lone float sum takes a tap every other cycle."""
    taps = noise(dtype if dtype.is_float else int16, length // (2 if "symmetric" in forms else 1))
    short, long = (Bench("fir", core("aie1"), dtype=dtype, size=n, taps=taps, **forms) for n in (256, 512))
    assert long.cycles - short.cycles == 32 * cycles


@pytest.mark.parametrize(
    ("machine", "symmetric", "io"),
    [("aie", False, "buffer"), ("aie", False, "stream"), ("aie1", False, "stream"), ("aie1", True, "buffer")],
)
def test_a_cascade_of_firs_shares_the_taps(tmp_path, machine, symmetric, io):
    taps, x = random(int16, 41, most=3000), random(cint16, 192, most=9000)
    arguments = {
        "dtype": "cint16",
        "size": 64,
        "taps": taps.tolist(),
        "shift": 15,
        "part": ["i", 5],
        "io": io,
    }
    arguments["symmetric"], taps = symmetric, np.concatenate([taps, taps[::-1]]) if symmetric else taps
    workload = {
        "iterations": 3,
        "inputs": {"x": {"dtype": "cint16", "size": 64}},
        "kernels": {"f": {"for": {"i": 5}, "use": "fir", "with": arguments}},
        "outputs": {"y": {}},
        "links": [
            "x -> f[*].in",
            {"for": {"i": 4}, "from": "f[i].cascade_out", "to": "f[i + 1].cascade_in"},
            "f[4].out -> y",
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


@pytest.mark.parametrize("machine", ["aie", "aie1"])
@pytest.mark.parametrize(("real", "other"), [(int16, cint16), (int32, cint16), (int16, cint32)], ids=str)
def test_a_real_factor_meets_both_parts(machine, real, other):
    a, b = random(real, 40, most=100), random(other, 40, most=100)
    bench = Bench("multiply", core(machine), dtype=real, dtype_b=other, size=40)
    assert_array_equal(bench(a, b), a[:, np.newaxis] * b)


def test_add_and_multiply_floats():
    a, b = random(bfloat16, 40), random(bfloat16, 40, seed=1)
    for name, wanted in [("add", a + b), ("multiply", a * b)]:
        assert_array_equal(
            Bench(name, dtype=bfloat16, size=40, rounding="conv_even")(a, b), plain.nearest_bfloat16(wanted)
        )
