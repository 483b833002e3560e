"""One kernel evaluates a whole table of C++ expressions, so that the tests start clang seldom."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from tests.kernel.cpp.bench import CppBench, port
from tests.kernel.validator import validate
from tilesim.dsl import int32, uint8, uint32

SLOT = 256  # bytes for each result
KERNEL = """
#include <aie_api/operators.hpp>
using namespace aie::operators;

template <class R> void put(uint8 *y, const R &result) {{
    if constexpr (aie::Vector<R>) aie::store_v((typename R::value_type *)y, result);
    else *(R *)y = result;
}}

void kernel(const {T} *left, const {T} *right, const int *three, uint8 *__restrict y) {{
    using T = {T};
    constexpr unsigned N = {N};
    const aie::vector<T, N> a = aie::load_v<N>(left), b = aie::load_v<N>(right);
    const int n = *three;
    {statements}
}}
"""


def check(machine, dtype, a, b, table):
    """Each row is C++, and the first lanes of its result: as integers of its own type, or with a type and a tolerance.

    What comes before a semicolon runs first.
    """
    parts = [row.rpartition(";") for row in table]
    statements = "\n".join(
        f"{{ {first}; put(y + {SLOT * n}, {last}); }}" for n, (first, _, last) in enumerate(parts)
    )
    text = KERNEL.format(T=dtype.name.replace("float32", "float"), N=len(a), statements=statements)
    vector, results = port("in", dtype, len(a)), port("out", uint8, SLOT * len(table))
    bench = CppBench(
        text, "kernel", machine, left=vector, right=vector, three=port("in", int32, 1), y=results
    )
    validate(bench)
    for (row, expected), stored in zip(table.items(), bench(a, b, [3]).reshape(-1, SLOT), strict=True):
        kind, wanted, *tolerance = expected if isinstance(expected, tuple) else (dtype, expected)
        wanted = np.asarray(wanted)
        got = kind.unpack(stored).ravel()[: wanted.size]
        if kind.is_float:
            assert_allclose(got, wanted.ravel(), rtol=[*tolerance, 0][0], err_msg=row)
        else:
            assert_array_equal(got, wanted.ravel().astype(kind.array), err_msg=row)


def bits(flags):
    return uint32, sum(int(flag) << lane for lane, flag in enumerate(flags[:32]))


def slid(taps, data, lanes, points, first_tap=0, first=0, tap_step=1, x_step=1, y_step=1):
    lane = np.arange(lanes) * y_step
    return sum(
        taps[(first_tap + point * tap_step) % len(taps)] * data[(first + lane + point * x_step) % len(data)]
        for point in range(points)
    )


def in_parts(table):
    """The same table, with each complex number as its two parts."""
    return {
        row: (kind, np.stack([np.real(z), np.imag(z)], -1).astype(float if kind.is_float else int), *rest)
        for row, (kind, z, *rest) in table.items()
    }
