"""Complex floats, complex times real, block floating point and functions of vectors, against NumPy."""

import math
from fractions import Fraction

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.helpers import run, succeeded
from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.validator import validate
from tilesim.dsl import (
    Value,
    accfloat,
    bfloat16,
    cfloat,
    cint16,
    cint32,
    convert,
    float32,
    int8,
    int16,
    mac,
    sliding_mac,
    uint8,
    uint16,
)
from tilesim.dsl.functions import function
from tilesim.dsl.multiplier import mmul_blocks
from tilesim.kernel.elements import bfp16
from tilesim.kernel.ir import Access, Affine


def numbers(dtype, seed):
    values = (
        random(float32, *dtype.shaped((16,)), seed=seed) if dtype.is_float else random(dtype, 16, seed=seed)
    )
    return values, plain.as_complex(values.astype(float)) if dtype.is_complex else values.astype(float)


@pytest.mark.parametrize("machine", ["aie", "aie1"])
@pytest.mark.parametrize(
    ("left", "right"),
    [(cint16, int16), (int16, cint32), (cfloat, float32), (float32, cfloat), (cfloat, cfloat)],
    ids=str,
)
def test_complex_products(machine, left, right):
    def products(k):
        a, b = k.input("a", left, 16).load(0, 16), k.input("b", right, 16).load(0, 16)
        total = mac(mac(None, [a, a], [b, b]), a, b, sign=-1, conjugate=left.is_float)
        out = cfloat if left.is_float else cint32
        k.output("y", out, 16).store(0, total.narrow(out, 0 if left.is_float else 16))

    (a, x), (b, y), bench = numbers(left, 0), numbers(right, 1), Bench(products, core(machine))
    validate(bench)
    found = plain.as_complex(bench(a, b))
    if left.is_float:
        assert_allclose(found, 2 * x * y - x * y.conj(), atol=2e-6)
    else:
        assert_array_equal(found, (x * y).real // 2**16 + 1j * ((x * y).imag // 2**16))


def test_aie1_slides_real_taps_over_complex_samples():
    def slides(k):
        data, taps = k.input("x", cint16, 16).load(0, 16), k.input("taps", int16, 16).load(0, 4)
        k.output("y", cint32, 4).store(0, sliding_mac(None, data, taps, 4).narrow(cint32))

    x, taps = random(cint16, 16), random(int16, 16, most=9999)
    wanted = np.correlate(plain.as_complex(x)[:7], taps[:4])
    assert_array_equal(plain.as_complex(Bench(slides, core("aie1"))(x, taps)), wanted)


def encoded(block, rounding):
    """Eight floats as an exponent and their mantissas."""
    exponent = max(math.frexp(x)[1] + 126 if x else 0 for x in block)
    exact = [Fraction(float(x)) * Fraction(2) ** (133 - exponent) for x in block]
    floors = map(math.floor, exact)
    return [
        exponent,
        *(
            min(127, int(plain.choose(x, n, n + 1, n % 2 == 0, rounding)))
            for x, n in zip(exact, floors, strict=True)
        ),
    ]


def decoded(blocks):
    return blocks[:, 1:].astype(np.int8) * 2.0 ** (blocks[:, :1].astype(int) - 133)


@pytest.mark.parametrize("rounding", ["floor", "conv_even"])
def test_block_floating_point(rounding):
    def blocks(k):
        rec, x = k._recorder, k.input("x", float32, 64).load(0, 64).view(accfloat)
        k.input("b", uint8, 144), k.output("a", uint8, 72)
        a, b = convert.narrow(rec, x._read(), bfp16, 0, rounding, "none"), rec.register(bfp16, 64)
        rec.record("store", None, (a,), access=Access("a", 72))
        rec.record("load", b, (), access=Access("b", 72, Affine(72)))
        total = mmul_blocks(Value(rec, b).widen(), Value(rec, a), Value(rec, b), (8, 8, 8))
        k.output("y", float32, 64).store(0, total.narrow(float32))

    x = random(float32, 8, 8) * np.float32(2) ** random(int8, 8, 8, most=6)
    x[0], x[1, :3] = 0, [1023.9, 1e-20, -1e-20]
    b = np.array([encoded(row, "floor") for row in random(float32, 16, 8)]).astype(np.uint8)
    bench = Bench(blocks, core("npu2"))
    validate(bench)
    a, y = bench(x, b)
    assert_array_equal(a.reshape(8, 9), np.array([encoded(row, rounding) for row in x]).astype(np.uint8))
    assert_allclose(y.reshape(8, 8), decoded(b[8:]) + decoded(a.reshape(8, 9)) @ decoded(b[8:]).T, rtol=1e-6)


@pytest.mark.parametrize("machine", ["aie", "npu2"])
def test_functions_of_vectors_and_packing(machine):
    names = {"tanh": np.tanh, "exp2": np.exp2, "inverse": np.reciprocal}

    def applies(k):
        rec, x, whole = (
            k._recorder,
            k.input("x", float32, 16).load(0, 16),
            k.input("n", uint16, 32).load(0, 32),
        )
        for name in names:
            k.output(name, bfloat16, 16).store(0, Value(rec, function(rec, name, x._read(), bfloat16)))
        k.output("packed", uint8, 32).store(
            0, Value(rec, convert.pack(rec, whole._read(), uint8, "saturate"))
        )

    x, n, bench = (
        random(float32, 16) * 4,
        random(uint16, 32) >> np.arange(32) % 16,
        Bench(applies, core(machine)),
    )
    validate(bench)
    *results, packed = bench(x, n)
    for result, exact in zip(results, names.values(), strict=True):
        assert_array_equal(result, plain.nearest_bfloat16(exact(x.astype(float))))
    assert_array_equal(packed, np.minimum(n, 255))
    assert (len(bench.program.notes), bench.cycles < 300) == ((2, True) if machine == "npu2" else (0, False))


def test_cfloat_is_a_type_of_ports_and_no_other_of_amds_is_called_a_misspelling(tmp_path):
    (tmp_path / "x.txt").write_text("1.5 -2.25\n3 4\n")
    workload = """
        inputs: {x: {dtype: DTYPE, size: 2, data: x.txt}}
        kernels: {k: {use: multiply, with: {dtype: cfloat, size: 2}}}
        outputs: {y: {}}
        links: ["x -> k.a, k.b", k.out -> y]
    """
    squares = succeeded(run(tmp_path, workload.replace("DTYPE", "cfloat"), "aie1", iterations=1)).outputs["y"]
    assert plain.as_complex(squares[0]).tolist() == [(1.5 - 2.25j) ** 2, (3 + 4j) ** 2]
    for name in "bfp16", "float16", "cbfloat16", "cint8", "cint64":
        message = str(run(tmp_path, workload.replace("DTYPE", name), "aie1"))
        assert f"no buffers or ports of `{name}`" in message and "did you mean" not in message
