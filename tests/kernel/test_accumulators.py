"""AIE1's accumulators sum in 48 or 80 bits, whatever a kernel calls them."""

import numpy as np
import pytest

from tests.helpers import run, succeeded
from tests.kernel import plain
from tests.kernel.bench import Bench, core, random
from tests.kernel.test_matmul import check, product
from tilesim.dsl import Value, acc64, cint32, convert, float32, int16, int32, mac, mul
from tilesim.kernel.elements import acc48
from tilesim.spec.diagnostics import Rejected


@pytest.mark.parametrize(
    ("machine", "dtype_b", "bits"), [("aie1", int32, 80), ("aie1", int16, 48), ("aie", int32, 64)], ids=str
)
def test_a_matmul_wraps_at_the_width_of_the_chip(machine, dtype_b, bits):
    a, b = np.full((8, 8), 2_000_000_000), np.full((8, 8), min(2_000_000_000, 2 ** (dtype_b.bits - 1) - 1))
    shape = {"m": 8, "k": 8, "n": 8, "dtype": int32, "dtype_b": dtype_b, "layout": "rows"}
    exact = 8 * int(a[0, 0]) * int(b[0, 0])
    assert set(Bench("matmul", core(machine), shift=40, **shape)(a, b)) == {plain.wrap(exact, bits) >> 40}


def test_each_sum_of_a_kernel_has_its_own_width():
    def sums(k):
        short, long = k.input("short", int16, 16).load(0, 16), k.stream_in("long", cint32)
        small = k.variable(short.widen(acc64, 32))
        large = k.variable(mul(first := long.get(4), first))
        for _ in k.loop(7):
            small.set(mac(small + small, short, short))
            large.set(mac(large, each := long.get(4), each, conjugate=True))
        k.output("small", int32, 16).store(0, small.narrow(int32, 20, "conv_even", "saturate"))
        k.output("large", cint32, 4).store(0, large.swap().narrow(cint32, 38, "conv_even", "saturate"))

    short, long = random(int16, 16), random(cint32, 8, 4) | 2**30
    small, large = Bench(sums, core("aie1"))(short, long)
    doubled = [plain.wrap((int(x) << 39) + 127 * int(x) ** 2, 48) for x in short]
    assert (
        small.tolist()
        == plain.srs_all(np.array(doubled, object), 20, int32, "conv_even", "saturate").tolist()
    )
    exact = plain.complex_product(long[0], long[0]) + plain.complex_product(long[1:], long[1:] * [1, -1]).sum(
        0
    )
    assert abs(exact).max() > 2**63
    assert large.tolist() == plain.srs_all(exact[:, ::-1], 38, cint32, "conv_even", "saturate").tolist()


def test_a_stated_width_holds_where_words_would_choose_the_widest():
    def shifts(k):
        x, y = k.input("x", int32, 8).load(0, 8), k.output("y", int32, 16)
        y.store(0, x.widen(shift=40).narrow(int32, 40))
        y.store(8, Value(k._recorder, convert.widen(k._recorder, x._read(), acc48, 40)).narrow(int32, 40))

    x = random(int32, 8)
    assert Bench(shifts, core("aie1"))(x).tolist() == [*x, *x.astype(np.int8)]


@pytest.mark.parametrize(("dtype", "shift"), [(int32, 40), (int16, 5), (float32, 0)], ids=str)
def test_the_cascade_carries_a_whole_sum(tmp_path, dtype, shift):
    a, b = random(dtype, 8, 8), random(dtype, 8, 8, seed=1)
    a[0] = b[:, 0] = a.max()
    shape = {"m": 8, "k": 8, "n": 8, "dtype": dtype.name, "shift": shift, "layout": "rows"}
    workload = {
        "inputs": {
            name: {"dtype": dtype.name, "size": 64, "data": x.tolist()} for name, x in (("a", a), ("b", b))
        },
        "kernels": {end: {"use": "matmul", "with": shape | {"cascade": end}} for end in ("first", "last")},
        "outputs": {"c": {}},
        "links": [
            "a -> first.a, last.a",
            "b -> first.b, last.b",
            "first.cascade_out -> last.cascade_in",
            "last.c -> c",
        ],
    }
    check(
        succeeded(run(tmp_path, workload, "aie1", iterations=1)).outputs["c"], 2 * product(a, b), dtype, shift
    )


def test_aie1_lacks_two_roundings_and_aligns_any_vector_to_16_bytes():
    def half_aligned(k):
        k.output("y", int16, 16).store(0, k.input("x", int16, 32).load(8, 16))

    assert Bench(half_aligned, core("aie1"))(np.arange(32)).tolist() == list(range(8, 24))
    with pytest.raises(Rejected, match="kernel-alignment"):
        Bench(half_aligned)
    for rounding in "symmetric_floor", "symmetric_ceil":
        with pytest.raises(Rejected, match=f"no rounding mode `{rounding}`"):
            Bench("multiply", core("aie1"), dtype=int16, size=64, shift=2, rounding=rounding)
